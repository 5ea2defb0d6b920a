// SPDX-License-Identifier: GPL-2.0
/* Assignment of flows to connections: selection, failover and load balancing. */
#include "proto/internal.h"

/* Round-trip times count as equal unless they differ by more than 50% plus this. */
#define RTT_NOISE_NS	(RDG_MS / 50)

void rdg_flow_queue_init(struct rdg_flow_queue *queue)
{
	INIT_LIST_HEAD(&queue->ready);
	INIT_LIST_HEAD(&queue->sparse);
	INIT_LIST_HEAD(&queue->blocked);
	INIT_LIST_HEAD(&queue->ack_pending);
	INIT_LIST_HEAD(&queue->ack_sent);
	queue->ack_deadline_ns = RDG_NEVER;
}

static bool is_stable(const struct rdg_conn *conn, u64 now_ns)
{
	return conn->state == RDG_CONN_UP && conn->hold_down_end_ns <= now_ns;
}

/* Best is an exact match, then the same class with another tos, then class 0. */
static int get_class_match_score(const struct rdg_conn *conn, u8 class)
{
	return rdg_conn_matches_class(conn, class) + 2 * (conn->class == class) + !conn->class;
}

/* Compare by class match, then end of the hold-down, then fewer flows, then lower RTT. */
static bool is_better_conn(const struct rdg_conn *conn, const struct rdg_conn *other, u8 class,
			   u64 now_ns)
{
	if (get_class_match_score(conn, class) != get_class_match_score(other, class))
		return get_class_match_score(conn, class) > get_class_match_score(other, class);
	if (is_stable(conn, now_ns) != is_stable(other, now_ns))
		return is_stable(conn, now_ns);
	if (conn->flow_queue.nr_sending != other->flow_queue.nr_sending)
		return conn->flow_queue.nr_sending < other->flow_queue.nr_sending;
	return conn->srtt_ns && conn->srtt_ns + conn->srtt_ns / 2 + RTT_NOISE_NS < other->srtt_ns;
}

static struct rdg_conn *find_best_conn(struct rdg_assoc *assoc, u8 class, u64 now_ns)
{
	struct rdg_conn *conn, *best = NULL;

	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->state == RDG_CONN_UP &&
		    (!best || is_better_conn(conn, best, class, now_ns)))
			best = conn;
	return best;
}

/*
 * Return the best queue for a flow of @class. If its connection does not match @class, also
 * request one that does.
 */
struct rdg_flow_queue *rdg_flow_queue_select(struct rdg_assoc *assoc, u8 class, u64 now_ns)
{
	struct rdg_conn *conn = find_best_conn(assoc, class, now_ns);

	if (!conn)
		return &assoc->flows.unassigned;
	if (!rdg_conn_matches_class(conn, class))
		rdg_class_request_conn(assoc, class);
	return &conn->flow_queue;
}

static struct rdg_txflow *get_first_txflow(struct rdg_flow_queue *queue)
{
	struct list_head *flows = list_empty(&queue->sparse) ? &queue->blocked : &queue->sparse;

	return list_first_entry(list_empty(&queue->ready) ? flows : &queue->ready,
				struct rdg_txflow, node);
}

void rdg_flow_queue_move_rxflows(struct rdg_flow_queue *from, struct rdg_flow_queue *to)
{
	struct rdg_rxflow *flow, *next;

	if (from == to)
		return;
	list_splice_tail_init(&from->ack_sent, &from->ack_pending);
	list_for_each_entry_safe(flow, next, &from->ack_pending, node)
		rdg_rxflow_set_flow_queue(flow, to);
	from->ack_deadline_ns = RDG_NEVER;
}

/*
 * Move all flows off @queue, which is either that of a connection that is not up, or the
 * unassigned queue while some connection is up.
 */
void rdg_flow_queue_migrate_all(struct rdg_assoc *assoc, struct rdg_flow_queue *queue)
{
	u64 now_ns = rdg_env_now_ns();
	struct rdg_conn *default_conn = find_best_conn(assoc, 0, now_ns);

	if (queue->nr_sending && queue != &assoc->flows.unassigned && default_conn) {
		rdg_env_add_counter(RDG_COUNT_FAILOVERS, 1);
		rdg_env_trace_failover(container_of(queue, struct rdg_conn, flow_queue));
	}
	while (queue->nr_sending) {
		struct rdg_txflow *flow = get_first_txflow(queue);

		rdg_txflow_move(flow, rdg_flow_queue_select(assoc, flow->class, now_ns));
	}
	if (default_conn)
		rdg_flow_queue_move_rxflows(queue, &default_conn->flow_queue);
	else
		rdg_flow_queue_move_rxflows(queue, &assoc->flows.unassigned);
}

/*
 * A flow selects a connection again each time that it has been empty. One that is always
 * backlogged never does, so move those here, for example to a rail that has recovered.
 */
void rdg_flow_queues_balance(struct rdg_assoc *assoc, u64 now_ns)
{
	struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node) {
		while (conn->flow_queue.nr_sending > 1 &&
		       rdg_flow_queue_has_ready_flow(&conn->flow_queue)) {
			struct rdg_txflow *flow = get_first_txflow(&conn->flow_queue);
			struct rdg_conn *best = find_best_conn(assoc, flow->class, now_ns);

			if (!best || !rdg_conn_matches_class(best, flow->class) ||
			    !is_stable(best, now_ns) ||
			    best->flow_queue.nr_sending + 1 >= conn->flow_queue.nr_sending ||
			    best->flow_queue.backlog)
				break;
			rdg_txflow_move(flow, &best->flow_queue);
		}
	}
}
