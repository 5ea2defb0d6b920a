// SPDX-License-Identifier: GPL-2.0
/* Deadlines: a datagram is dropped whole if its transmission has not started in time. */
#include "proto/internal.h"

static u64 get_deadline_ns(const struct rdg_msg *msg)
{
	return msg->deadline_ns ?: RDG_NEVER;
}

static void set_next_deadline(struct rdg_txflow *flow, u64 deadline_ns)
{
	if (deadline_ns == RDG_NEVER)
		list_del_init(&flow->deadline_node);
	else if (list_empty(&flow->deadline_node))
		list_add_tail(&flow->deadline_node, &flow->assoc->flows.deadline_scan.entries);
	flow->next_deadline_ns = deadline_ns;
	rdg_scan_schedule(flow->assoc, &flow->assoc->flows.deadline_scan, deadline_ns);
}

/* Account for the deadline of @msg, which is about to be appended to @flow. */
void rdg_deadline_track_msg(struct rdg_txflow *flow, const struct rdg_msg *msg)
{
	u64 deadline_ns = get_deadline_ns(msg);

	if (!flow->nr_msgs)
		flow->deadlines_unsorted = false;
	else if (deadline_ns < get_deadline_ns(list_last_entry(&flow->msgs, struct rdg_msg, node)))
		flow->deadlines_unsorted = true;
	if (deadline_ns < flow->next_deadline_ns)
		set_next_deadline(flow, deadline_ns);
}

/* The first datagram of which nothing was ever sent. Earlier ones may have arrived. */
static struct rdg_msg *find_first_unsent(struct rdg_txflow *flow)
{
	u64 seq = flow->snd_nxt - flow->cursor_offset;
	struct rdg_msg *msg = flow->cursor;

	if (flow->assoc->is_loopback)
		return list_first_entry_or_null(&flow->msgs, struct rdg_msg, node);
	for (; msg && seq < flow->snd_max; msg = rdg_txflow_get_next_msg(flow, msg))
		seq += rdg_msg_truesize(msg->len);
	return msg;
}

/* Drop the expired datagrams. Returns false if @flow is then empty, and so may be freed. */
bool rdg_deadline_drop_expired(struct rdg_txflow *flow, u64 now_ns)
{
	struct rdg_msg *first = find_first_unsent(flow), *msg, *next;
	u64 deadline_ns = RDG_NEVER;
	LIST_HEAD(expired);
	bool has_msgs;

	for (msg = first; msg; msg = next) {
		next = rdg_txflow_get_next_msg(flow, msg);
		if (msg->deadline_ns && msg->deadline_ns <= now_ns) {
			rdg_txflow_remove_unsent(flow, msg, &expired);
			continue;
		}
		deadline_ns = min(deadline_ns, get_deadline_ns(msg));
		if (!flow->deadlines_unsorted)
			break;
	}
	set_next_deadline(flow, deadline_ns);
	has_msgs = flow->nr_msgs;
	if (list_empty(&expired))
		return has_msgs;
	if (flow->flow_queue)
		rdg_txflow_schedule(flow);
	if (flow->assoc->is_loopback && first != find_first_unsent(flow))
		rdg_loopback_cancel_reservation(flow);
	rdg_txflow_complete(flow, &expired, ETIME);
	return has_msgs;
}

static void enforce_deadlines(struct list_head *node, u64 now_ns)
{
	struct rdg_txflow *flow = container_of(node, struct rdg_txflow, deadline_node);
	struct rdg_assoc *assoc = flow->assoc;

	if (flow->next_deadline_ns > now_ns)
		rdg_scan_schedule(assoc, &assoc->flows.deadline_scan, flow->next_deadline_ns);
	else if (rdg_deadline_drop_expired(flow, now_ns) && assoc->is_loopback)
		rdg_loopback_deliver(flow);
}

void rdg_deadlines_tick(struct rdg_assoc *assoc, u64 now_ns)
{
	rdg_scan_run(assoc, &assoc->flows.deadline_scan, now_ns, RDG_NEVER, enforce_deadlines);
}
