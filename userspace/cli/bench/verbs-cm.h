/* SPDX-License-Identifier: GPL-2.0 */
/* Setup of one RC connection with librdmacm. Every wait has a timeout. */
#ifndef BENCH_VERBS_CM_H
#define BENCH_VERBS_CM_H

#include <rdma/rdma_cma.h>

#include "error-message.h"

/* Address and rkey of a send ring, exchanged as the connection's private data. */
struct cm_region {
	__be64 addr, rkey;
};

struct cm {
	struct cm_region local, remote;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener;	/* nullptr on the client */
	struct rdma_cm_id *id;
};

int cm_open(struct cm *cm, const struct rdgram_addr *local, struct error_message *error);
int cm_listen(struct cm *cm, struct error_message *error);
/* Resolve the route to @peer, or wait for its request. A QP can then be created on @cm->id. */
int cm_resolve_peer(struct cm *cm, const struct rdgram_addr *peer, struct error_message *error);
int cm_establish(struct cm *cm, struct error_message *error);
void cm_close(struct cm *cm);

#endif /* BENCH_VERBS_CM_H */
