// SPDX-License-Identifier: GPL-2.0
/*
 * Traffic within one host. The two ends of a flow share a slot of one association, and
 * datagrams move from the sending flow to the receive queue without a copy. A loopback flow is
 * never on a flow queue, and its partial_len only shows that it waits for space.
 */
#include "proto/internal.h"

static struct rdg_rxflow *get_rxflow(const struct rdg_txflow *flow)
{
	return xa_load(&flow->assoc->flows.rx, flow->slot);
}

/* Create the receiving end of @flow now, so that no accepted datagram fails for lack of it. */
int rdg_loopback_open(struct rdg_txflow *flow)
{
	struct rdg_rxflow *rx = get_rxflow(flow);

	/* The receiving end of the slot's previous flow remains while its resume is pending. */
	if (!rx)
		rx = rdg_rxflow_create(flow->assoc, flow->slot, 0);
	if (!rx)
		return -ENOMEM;
	rx->released = false;
	if (!rx->transient)
		return 0;
	rdg_rxflow_release(rx);
	return -ENOBUFS;
}

void rdg_loopback_close(struct rdg_txflow *flow)
{
	rdg_rxflow_release(get_rxflow(flow));
}

static void move_msgs_to_rx_queue(struct rdg_txflow *flow, struct rdg_rxflow *rx)
{
	u32 waiting_bytes = 0;
	LIST_HEAD(msgs);

	while (flow->nr_msgs) {
		struct rdg_msg *msg = list_first_entry(&flow->msgs, struct rdg_msg, node);

		if (msg->waits_for_op)
			break;
		if (!rdg_rx_reservation_admit(&rx->reservation, rdg_msg_truesize(msg->len),
					      &msg->oversize)) {
			waiting_bytes = rdg_msg_truesize(msg->len);
			break;
		}
		list_add_tail(&rdg_txflow_pop(flow)->node, &msgs);
	}
	rx->partial_len = waiting_bytes ? RDG_MSG_OVERHEAD : 0;
	rx->backlog = min_t(u64, rdg_txflow_get_queued_bytes(flow) - waiting_bytes, U32_MAX);
	rdg_rxflow_commit(rx, &msgs);
	rdg_txflow_complete(flow, &msgs, 0);
}

/* Deliver the datagrams that fit. @flow must not be empty, and may be freed on return. */
void rdg_loopback_deliver(struct rdg_txflow *flow)
{
	struct rdg_rxflow *rx = get_rxflow(flow);

	if (list_first_entry(&flow->msgs, struct rdg_msg, node)->waits_for_op)
		return;
	if (rx->generation != flow->generation)
		rdg_rxflow_start_generation(rx, flow->generation, flow->src_port, flow->dst_port,
					    flow->options.group_handle);
	rx->member_timeout_ms = flow->options.member_timeout_ms;
	rx->loss_count = flow->loss_count;
	if (rdg_rxflow_attach(rx))
		move_msgs_to_rx_queue(flow, rx);
	else
		rdg_txflow_fail(flow, ECONNREFUSED);
}

void rdg_loopback_resume(struct rdg_rxflow *rx)
{
	struct rdg_txflow *flow = xa_load(&rx->assoc->flows.tx, rx->slot);

	if (flow->nr_msgs && (flow->next_deadline_ns == RDG_NEVER ||
			      rdg_deadline_drop_expired(flow, rdg_env_now_ns())))
		rdg_loopback_deliver(flow);
}

void rdg_loopback_report_reading(const struct rdg_rxflow *rx)
{
	struct rdg_txflow *flow = xa_load(&rx->assoc->flows.tx, rx->slot);

	flow->read_report_count++;
}

/* The first datagram of @flow was removed. Its reservation does not apply to the next. */
void rdg_loopback_cancel_reservation(struct rdg_txflow *flow)
{
	struct rdg_rxflow *rx = get_rxflow(flow);

	rdg_rxflow_detach_if_stale(rx);
	rdg_rxflow_detach(rx);
	if (!flow->nr_msgs)
		rx->requires_same_uid = false;
}
