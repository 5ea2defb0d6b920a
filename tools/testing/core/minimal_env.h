/* SPDX-License-Identifier: GPL-2.0 */
/* A minimal environment for benchmarking the protocol: two endpoints for each thread. */
#ifndef CORE_MINIMAL_ENV_H
#define CORE_MINIMAL_ENV_H

#include "proto/env.h"

#define FRAME_BYTES	(32U << 10)
#define MAX_PAYLOAD	FRAME_BYTES

struct datagram {
	struct rdg_msg msg;
	u8 payload[];
};

struct endpoint {
	struct rdg_assoc assoc;
	struct rdg_conn conn;
	u64 timer_at_ns;
};

extern thread_local struct rdg_rx_queue socket_rx_queue;
extern thread_local u64 clock_ns;
extern thread_local struct list_head free_datagrams;

/* All datagrams of a run must have the same @len, because freed ones are reused. */
struct rdg_msg *datagram_alloc(u32 len);
void abort_unimplemented(void);

static inline u8 *get_payload(struct rdg_msg *msg)
{
	return container_of(msg, struct datagram, msg)->payload;
}

#endif
