// SPDX-License-Identifier: GPL-2.0
/* The life cycle of a receiving flow: its slot, its receive queue and its STATUS records. */
#include "proto/internal.h"

#define RECLAIM_PERIOD_NS	(250 * RDG_MS)
/* Sweeps for which a partial datagram may stall: MIN if other flows wait, and otherwise MAX. */
#define MIN_STALL_SWEEPS	4U
#define MAX_STALL_SHIFT		5
#define MAX_STALL_SWEEPS	256
/* More flows than a conforming sender can start with the default number of credits. */
#define MAX_TRANSIENT_FLOWS	32768

/* Returns the RDG_STATUS_* flags that refuse a new flow, or 0 if it has been charged. */
static u8 admit_flow(struct rdg_assoc *assoc, u64 generation)
{
	if (!rdg_env_rxflow_charge(assoc)) {
		/* The refusal must also hold for any copy of the flow's frames. */
		assoc->slots.expired_generation = max(assoc->slots.expired_generation, generation);
		return RDG_STATUS_REFUSED | RDG_STATUS_FLOW_LIMIT;
	}
	if (assoc->is_loopback || generation > assoc->slots.expired_generation)
		return 0;
	rdg_env_rxflow_uncharge(assoc);
	return RDG_STATUS_REFUSED | RDG_STATUS_EXPIRED;
}

/*
 * Create the flow for an empty @slot. If it is not admitted, it is transient and has
 * refusal_flags set. Returns NULL if out of memory, or at MAX_TRANSIENT_FLOWS.
 */
struct rdg_rxflow *rdg_rxflow_create(struct rdg_assoc *assoc, u32 slot, u64 generation)
{
	struct rdg_rxflow *flow;

	if (assoc->flows.nr_transient == MAX_TRANSIENT_FLOWS)
		return NULL;
	flow = kzalloc(sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);
	if (!flow || xa_insert(&assoc->flows.rx, slot, flow, GFP_ATOMIC | __GFP_NOWARN)) {
		kfree(flow);
		return NULL;
	}
	flow->assoc = assoc;
	flow->slot = slot;
	INIT_LIST_HEAD(&flow->node);
	INIT_LIST_HEAD(&flow->reclaim_node);
	flow->refusal_flags = admit_flow(assoc, generation);
	flow->transient = flow->refusal_flags;
	if (flow->transient) {
		flow->generation = generation;
		assoc->flows.nr_transient++;
	} else {
		assoc->flows.nr_rx++;
	}
	return flow;
}

/* @flow must be detached, and not on the resume list. */
static void free_rxflow(struct rdg_rxflow *flow)
{
	struct rdg_assoc *assoc = flow->assoc;

	assoc->slots.expired_generation = max(assoc->slots.expired_generation, flow->generation);
	xa_erase(&assoc->flows.rx, flow->slot);
	list_del(&flow->node);
	if (flow->transient) {
		assoc->flows.nr_transient--;
	} else {
		assoc->flows.nr_rx--;
		rdg_env_rxflow_uncharge(assoc);
	}
	kfree(flow);
}

void rdg_rxflow_detach(struct rdg_rxflow *flow)
{
	struct rdg_rx_queue *rx_queue = flow->reservation.rx_queue;

	if (!rx_queue)
		return;
	rdg_rxflow_drop_partial(flow);
	list_del_init(&flow->reclaim_node);
	rdg_rx_reservation_detach(&flow->reservation);
	rdg_env_rx_queue_put(rx_queue);
}

/* The sender no longer uses @flow, which may be freed on return. */
void rdg_rxflow_release(struct rdg_rxflow *flow)
{
	rdg_rxflow_detach(flow);
	flow->released = true;
	/* A woken flow is on the resume list, so rdg_assoc_resume_rxflows() frees it. */
	if (!atomic_read(&flow->resume_pending))
		free_rxflow(flow);
}

/* Reset @flow for a new stream in its slot. */
void rdg_rxflow_start_generation(struct rdg_rxflow *flow, u64 generation, __be16 src_port,
				 __be16 dst_port, __be32 group_handle)
{
	rdg_rxflow_detach(flow);
	flow->generation = generation;
	flow->src_port = src_port;
	flow->dst_port = dst_port;
	flow->group_handle = group_handle;
	flow->delivered_seq = 0;
	flow->backlog = 0;
	flow->window_end = RDG_INITIAL_WINDOW;
	flow->epoch = 0;
	flow->revocation_count = 0;
	flow->refusal_flags = 0;
	flow->released = false;
	flow->requires_same_uid = false;
}

static bool has_path(const struct rdg_rxflow *flow)
{
	if (flow->assoc->is_loopback)
		return true;
	return flow->flow_queue != &flow->assoc->flows.unassigned &&
	       container_of(flow->flow_queue, struct rdg_conn, flow_queue)->state == RDG_CONN_UP;
}

/* Detach @flow if its receive queue has closed, or no longer accepts its sender. */
void rdg_rxflow_detach_if_stale(struct rdg_rxflow *flow)
{
	struct rdg_rx_queue *rx_queue = flow->reservation.rx_queue;
	bool has_partial = flow->partial_len;

	if (!rx_queue ||
	    (!READ_ONCE(rx_queue->closed) && rdg_env_rx_queue_accepts_flow(rx_queue, flow)))
		return;
	/* Without a path, the sender may have queued datagrams that it could not report. */
	flow->requires_same_uid = has_partial || flow->backlog || !has_path(flow);
	flow->owner_uid = rx_queue->owner_uid;
	rdg_rxflow_detach(flow);
	if (has_partial)
		rdg_rxflow_rewind(flow, true);
	else if (flow->requires_same_uid && !flow->assoc->is_loopback)
		rdg_rxflow_schedule_ack(flow, false);
}

/* Keep @flow's receive queue if it is valid, or look one up. Returns false if there is none. */
bool rdg_rxflow_attach(struct rdg_rxflow *flow)
{
	struct rdg_rx_queue *rx_queue;

	rdg_rxflow_detach_if_stale(flow);
	if (flow->reservation.rx_queue)
		return true;
	rx_queue = rdg_env_rx_queue_lookup(flow);
	if (rx_queue && (!flow->requires_same_uid || rx_queue->owner_uid == flow->owner_uid) &&
	    rdg_rx_reservation_attach(&flow->reservation, rx_queue)) {
		flow->requires_same_uid = false;
		return true;
	}
	if (rx_queue)
		rdg_env_rx_queue_put(rx_queue);
	rdg_env_add_counter(RDG_COUNT_RX_REFUSED, 1);
	return false;
}

/* @flow has made progress. Deliver @msgs, which may be empty, and update its reservation. */
void rdg_rxflow_commit(struct rdg_rxflow *flow, struct list_head *msgs)
{
	struct rdg_assoc *assoc = flow->assoc;
	u32 arriving = flow->msg && !flow->msg->oversize ? rdg_msg_truesize(flow->msg_len) : 0;
	bool has_msgs = !list_empty(msgs);

	if (has_msgs) {
		flow->revocation_count = 0;
		if (flow->loss_count)
			rdg_subscription_update_loss_count(flow);
		rdg_env_prepare_delivery(flow, msgs);
	}
	rdg_rx_reservation_commit(&flow->reservation, msgs, flow->backlog, arriving);
	if (has_msgs)
		rdg_env_wake_reader(flow->reservation.rx_queue);
	if (flow->group_handle && flow->partial_len && !flow->msg)
		rdg_subscription_arm_timeout_check(flow);

	flow->stalled_sweeps = 0;
	if (list_empty(&flow->reclaim_node) && (flow->partial_len || flow->backlog)) {
		list_add_tail(&flow->reclaim_node, &assoc->flows.reclaim_scan.entries);
		rdg_arm_timer(assoc, assoc->flows.reclaim_scan.next_pass_ns);
	}
}

void rdg_rxflow_schedule_ack(struct rdg_rxflow *flow, bool urgent)
{
	struct rdg_flow_queue *queue = flow->flow_queue;

	if (!flow->ack_pending)
		list_move_tail(&flow->node, &queue->ack_pending);
	flow->ack_pending = true;
	if (urgent) {
		queue->ack_deadline_ns = 0;
	} else if (queue->ack_deadline_ns == RDG_NEVER) {
		queue->ack_deadline_ns = rdg_env_now_ns() + RDG_ACK_DELAY_NS;
		rdg_arm_timer(flow->assoc, queue->ack_deadline_ns);
	}
}

/* The last STATUS may be lost with the old connection, so repeat it on @queue. */
void rdg_rxflow_set_flow_queue(struct rdg_rxflow *flow, struct rdg_flow_queue *queue)
{
	if (flow->flow_queue == queue)
		return;
	flow->flow_queue = queue;
	flow->ack_pending = false;
	rdg_rxflow_schedule_ack(flow, false);
}

/* Fill in @status. A transient @flow is freed. */
void rdg_rxflow_write_status(struct rdg_rxflow *flow, struct rdg_wire_status *status)
{
	u32 window = 0;

	if (flow->msg)
		window = rdg_msg_truesize(flow->msg_len);
	if (flow->reservation.rx_queue && (flow->msg || !flow->partial_len))
		window += rdg_rx_reservation_get_window(&flow->reservation);
	flow->window_end = max(flow->window_end, flow->delivered_seq + window);

	status->record.flags = flow->refusal_flags | (flow->pinned ? RDG_STATUS_PINNED : 0) |
			       (flow->requires_same_uid ? RDG_STATUS_ORPHANED : 0) |
			       (flow->report_reading ? RDG_STATUS_READING : 0);
	flow->report_reading = false;
	status->generation = cpu_to_be64(flow->generation);
	status->delivered_seq = cpu_to_be64(flow->delivered_seq);
	status->slot = cpu_to_be32(flow->slot);
	status->epoch = cpu_to_be32(flow->epoch);
	status->partial_len = cpu_to_be32(flow->partial_len);
	status->window = cpu_to_be32(flow->window_end - flow->delivered_seq);

	flow->ack_pending = false;
	list_move_tail(&flow->node, &flow->flow_queue->ack_sent);
	if (flow->transient)
		free_rxflow(flow);
}

/*
 * Schedule a resume of the flow of @resv: it got space or memory, or must check its receive
 * queue. Needs only that queue's lock.
 */
void rdg_rxflow_wake(struct rdg_rx_reservation *resv)
{
	struct rdg_rxflow *flow = container_of(resv, struct rdg_rxflow, reservation);
	struct rdg_assoc *assoc = flow->assoc;

	if (!atomic_xchg(&flow->resume_pending, 1) &&
	    llist_add(&flow->resume_node, &assoc->flows.resume_list))
		rdg_env_kick(assoc);
}

static void resume_rxflow(struct rdg_rxflow *flow)
{
	rdg_rxflow_detach_if_stale(flow);
	if (flow->released)
		free_rxflow(flow);
	else if (flow->assoc->is_loopback)
		rdg_loopback_resume(flow);
	else if (flow->partial_len && !flow->msg)
		rdg_rxflow_retry_admission(flow);
}

/**
 * rdg_assoc_resume_rxflows() - Resume the receiving flows that their receive queues have woken.
 * @assoc: The association.
 *
 * Handles up to RDG_WORK_BUDGET flows, and calls rdg_env_kick() if more remain.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_resume_rxflows(struct rdg_assoc *assoc)
{
	u32 budget = RDG_WORK_BUDGET;

	if (!assoc->flows.resume_batch)
		assoc->flows.resume_batch =
			llist_reverse_order(llist_del_all(&assoc->flows.resume_list));
	for (; budget && assoc->flows.resume_batch; budget--) {
		struct rdg_rxflow *flow = container_of(assoc->flows.resume_batch, struct rdg_rxflow,
						       resume_node);

		assoc->flows.resume_batch = flow->resume_node.next;
		/* Ordered after the read of the next node, which a new wake overwrites. */
		atomic_xchg(&flow->resume_pending, 0);
		resume_rxflow(flow);
	}
	if (assoc->flows.resume_batch || !llist_empty(&assoc->flows.resume_list))
		rdg_env_kick(assoc);
}

/* The timeout doubles with each revocation, so that a slow sender eventually succeeds. */
static bool has_stall_timed_out(const struct rdg_rxflow *flow, bool contended)
{
	u32 max_sweeps = MIN_STALL_SWEEPS << flow->revocation_count;

	if (!contended)
		return flow->stalled_sweeps >= MAX_STALL_SWEEPS;
	return !has_path(flow) || flow->stalled_sweeps > max_sweeps;
}

/* Space is granted in large steps, so tell the waiting sender if the reader is only slow. */
static void report_reader_progress(struct rdg_rxflow *flow)
{
	u32 read_count = READ_ONCE(flow->reservation.rx_queue->read_count);

	if (read_count == flow->sampled_read_count)
		return;
	flow->sampled_read_count = read_count;
	if (flow->assoc->is_loopback) {
		rdg_loopback_report_reading(flow);
	} else {
		flow->report_reading = true;
		rdg_rxflow_schedule_ack(flow, true);
	}
}

static void reclaim_space(struct list_head *node, u64 now_ns)
{
	struct rdg_rxflow *flow = container_of(node, struct rdg_rxflow, reclaim_node);
	bool contended;

	if (flow->partial_len && !flow->msg)
		report_reader_progress(flow);
	if (!flow->stalled_sweeps) {
		flow->stalled_sweeps = 1;
		return;
	}
	/* It was woken, and the pending resume will use its space. */
	if (atomic_read(&flow->resume_pending))
		return;
	contended = rdg_rx_reservation_release_unused(&flow->reservation);
	if (!flow->partial_len) {
		list_del_init(&flow->reclaim_node);
	} else if (flow->msg) {
		flow->stalled_sweeps++;
		if (!has_stall_timed_out(flow, contended))
			return;
		if (flow->revocation_count < MAX_STALL_SHIFT)
			flow->revocation_count++;
		rdg_env_add_counter(RDG_COUNT_RX_REVOKED, 1);
		rdg_rxflow_drop_partial(flow);
		rdg_rxflow_rewind(flow, true);
	}
}

/* Reclaim receive queue space from the flows that have stopped using it. */
void rdg_rxflows_sweep(struct rdg_assoc *assoc, u64 now_ns)
{
	if (!rdg_scan_is_empty(&assoc->flows.reclaim_scan))
		rdg_scan_run(assoc, &assoc->flows.reclaim_scan, now_ns, now_ns + RECLAIM_PERIOD_NS,
			     reclaim_space);
}

void rdg_rxflows_free(struct rdg_assoc *assoc)
{
	struct rdg_rxflow *flow;
	unsigned long slot;

	/* Only an attached flow can be woken, so after this loop the list stays empty. */
	xa_for_each(&assoc->flows.rx, slot, flow)
		rdg_rxflow_detach(flow);
	llist_del_all(&assoc->flows.resume_list);
	assoc->flows.resume_batch = NULL;

	xa_for_each(&assoc->flows.rx, slot, flow)
		free_rxflow(flow);
	xa_destroy(&assoc->flows.rx);
	assoc->slots.expired_generation = 0;
}
