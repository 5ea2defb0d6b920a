// SPDX-License-Identifier: GPL-2.0
/* Code common to the sending flows of senders, publishers and group control messages. */
#include "model.h"

/* @peer must be locked. Returns NULL on allocation failure. The caller sets the handlers. */
struct flow *flow_open(struct peer *peer, u16 src_port, u16 dst_port)
{
	struct flow *flow = kzalloc(sizeof(*flow), GFP_ATOMIC);

	if (!flow || rdg_txflow_open(&flow->tx, &peer->assoc, cpu_to_be16(src_port),
				     cpu_to_be16(dst_port))) {
		kfree(flow);
		return nullptr;
	}
	flow->peer = peer;
	flow->opened_at_ns = get_time_ns();
	return flow;
}

void free_msgs(struct list_head *msgs)
{
	struct rdg_msg *msg, *next;

	list_for_each_entry_safe(msg, next, msgs, node)
		rdg_env_msg_free(msg);
}

void rdg_env_complete_msgs(struct rdg_txflow *flow, struct list_head *msgs, int error)
{
	struct flow *model_flow = container_of(flow, struct flow, tx);

	/* A closing flow that is now empty is counted when it is released. */
	sim.visit_count += !flow->closing || flow->nr_msgs;
	model_flow->handle_completed(model_flow, msgs, error);
	model_flow->is_cancelling = false;
	free_msgs(msgs);
}

void rdg_env_release_txflow(struct rdg_txflow *flow)
{
	struct flow *model_flow = container_of(flow, struct flow, tx);

	sim.visit_count++;
	model_flow->handle_released(model_flow);
	kfree(model_flow);
}

/* Fail all queued datagrams with ECANCELED, which frees a closing @flow. Its peer is locked. */
void flow_cancel(struct flow *flow)
{
	flow->is_cancelling = flow->tx.nr_msgs;
	rdg_txflow_fail(&flow->tx, ECANCELED);
}

/* Cancel, close and free @flow, which must not be closing. Its peer is locked. */
void flow_abort(struct flow *flow)
{
	flow_cancel(flow);
	rdg_txflow_close(&flow->tx);
}
