/* SPDX-License-Identifier: GPL-2.0 */
/* One end of a loopback connection. */
#ifndef EMU_CHECK_ENDPOINT_H
#define EMU_CHECK_ENDPOINT_H

#include <rdma/ib_verbs.h>

#define QUEUE_DEPTH	4
#define MESSAGE_SIZE	128
#define NO_COMPLETION	(-1)

/*
 * Only the thread that loads the module uses it, except that the event handler sets bits in
 * @events. destroy_endpoint() frees the members, also after create_endpoint() has failed.
 */
struct endpoint {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	u8 *buffer;			/* one page */
	dma_addr_t buffer_address;
	unsigned long events;		/* a bit for each enum ib_event_type */

	/* Set before create_endpoint(). */
	enum ib_qp_state state;
	unsigned int qp_access;
	unsigned int pkey_index;
	unsigned int cq_size;
	unsigned int max_sges;
	unsigned int read_depth;
};

int create_endpoint(struct endpoint *endpoint, struct ib_device *device);
void destroy_endpoint(struct endpoint *endpoint);
int connect_endpoint(struct endpoint *endpoint, const struct endpoint *peer);
int register_buffer(struct endpoint *endpoint, unsigned int access);
int invalidate_buffer(struct endpoint *endpoint);
int wait_for_completion_status(struct endpoint *endpoint, unsigned int timeout_ms);

#endif
