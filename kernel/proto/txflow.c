// SPDX-License-Identifier: GPL-2.0
/* The life cycle of a sending flow: its datagrams, its flow queue, failures and timeouts. */
#include "proto/internal.h"

/* How soon a change to the peer_timeout_ms tunable reaches the flows that are sending. */
#define SENDING_SCAN_PERIOD_NS	(1000 * RDG_MS)
/* The longest time until a connection with a stuck frame is marked silent. */
#define MAX_SILENCE_DETECTION_NS		(2000 * RDG_MS)
/* Longer than a receiver lets a cancelled datagram hold space that other flows wait for. */
#define MIN_BLOCKED_MS		2000ULL
/* A flow that becomes ready with no more than this to send is sparse. */
#define MAX_SPARSE_BYTES	(RDG_MAX_SHORT_FRAME / 2)

/* Start a new stream. The receiver discards the old one at the first DATA record of this. */
void rdg_txflow_start_generation(struct rdg_txflow *flow)
{
	flow->generation = ++flow->assoc->flows.last_generation;
	flow->epoch = 0;
	flow->orphaned = false;
	flow->pinned = false;
	flow->write_seq -= flow->completed_seq;
	flow->completed_seq = 0;
	flow->snd_max = 0;
	flow->window_end = RDG_INITIAL_WINDOW;
	rdg_txflow_seek(flow, 0);
	if (flow->flow_queue)
		rdg_txflow_schedule(flow);
}

/**
 * rdg_txflow_open() - Initialize a sending flow, and give it a slot.
 * @flow: The flow.
 * @assoc: The association.
 * @src_port: The sender's port.
 * @dst_port: The receiver's port.
 *
 * Context: The association's lock is held.
 * Return: 0, -ENOBUFS at a limit on flows, or -ENOMEM.
 */
int rdg_txflow_open(struct rdg_txflow *flow, struct rdg_assoc *assoc,
		    __be16 src_port, __be16 dst_port)
{
	int err;

	memset(flow, 0, sizeof(*flow));
	err = xa_alloc(&assoc->flows.tx, &flow->slot, flow, XA_LIMIT(0, RDG_MAX_SLOTS - 1),
		       GFP_ATOMIC | __GFP_NOWARN);
	if (err)
		return err == -EBUSY ? -ENOBUFS : err;

	flow->assoc = assoc;
	err = assoc->is_loopback ? rdg_loopback_open(flow) : 0;
	if (err) {
		xa_erase(&assoc->flows.tx, flow->slot);
		return err;
	}
	flow->src_port = src_port;
	flow->dst_port = dst_port;
	flow->recently_used = true;
	INIT_LIST_HEAD(&flow->msgs);
	flow->next_deadline_ns = RDG_NEVER;
	INIT_LIST_HEAD(&flow->deadline_node);
	INIT_LIST_HEAD(&flow->ops);
	INIT_LIST_HEAD(&flow->chunks);
	list_add_tail(&flow->node, &assoc->flows.idle_scan.entries);
	assoc->slots.count = max(assoc->slots.count, flow->slot + 1);
	rdg_txflow_start_generation(flow);
	if (!assoc->flows.nr_tx++)
		rdg_arm_timer(assoc, 0);
	return 0;
}

static void release_txflow(struct rdg_txflow *flow)
{
	struct rdg_assoc *assoc = flow->assoc;

	if (assoc->is_loopback)
		rdg_loopback_close(flow);
	list_del(&flow->node);
	list_del(&flow->deadline_node);
	xa_erase(&assoc->flows.tx, flow->slot);
	rdg_slots_schedule_report(assoc);
	if (!--assoc->flows.nr_tx)
		rdg_arm_timer(assoc, 0);
	rdg_env_release_txflow(flow);
}

/*
 * A prefix may extend just beyond the window, which is how a flow requests space. The payload
 * follows only once the window covers the whole datagram.
 */
static u32 get_sendable_bytes(const struct rdg_txflow *flow)
{
	const struct rdg_msg *msg = flow->cursor;

	if (!msg || msg->waits_for_op || flow->snd_nxt > flow->window_end)
		return 0;
	if (flow->snd_nxt - flow->cursor_offset + rdg_msg_truesize(msg->len) > flow->window_end)
		return flow->cursor_offset ? 0 : RDG_MSG_OVERHEAD;
	return min_t(u64, min(flow->write_seq, flow->window_end) - flow->snd_nxt, U32_MAX);
}

static struct list_head *get_ready_list(const struct rdg_txflow *flow)
{
	struct rdg_flow_queue *queue = flow->flow_queue;

	return flow->write_seq - flow->snd_nxt <= MAX_SPARSE_BYTES ? &queue->sparse : &queue->ready;
}

/* Update the backlog of @flow, and move it to the ready or the blocked flows of its queue. */
void rdg_txflow_schedule(struct rdg_txflow *flow)
{
	struct rdg_flow_queue *queue = flow->flow_queue;
	u32 backlog = get_sendable_bytes(flow);
	bool ready = backlog || flow->ack_request_pending;

	queue->backlog = queue->backlog - flow->backlog + backlog;
	flow->backlog = backlog;
	if (ready == flow->ready)
		return;
	list_move_tail(&flow->node, ready ? get_ready_list(flow) : &queue->blocked);
	flow->ready = ready;
	if (!ready && rdg_txflow_is_congested(flow))
		rdg_env_trace_flow(flow, RDG_FLOW_WINDOW_STALL, flow->write_seq - flow->snd_nxt);
}

/* Continue sending @offset sequence numbers into the oldest datagram. */
void rdg_txflow_seek(struct rdg_txflow *flow, u32 offset)
{
	struct rdg_msg *msg = list_first_entry_or_null(&flow->msgs, struct rdg_msg, node);

	flow->snd_nxt = flow->completed_seq + offset;
	flow->ack_requested_seq = flow->completed_seq;
	if (msg && offset == rdg_msg_truesize(msg->len)) {
		msg = rdg_txflow_get_next_msg(flow, msg);
		offset = 0;
	}
	flow->cursor = msg;
	flow->cursor_offset = offset;
}

static void join_flow_queue(struct rdg_txflow *flow, struct rdg_flow_queue *queue, u64 now_ns)
{
	struct rdg_assoc *assoc = flow->assoc;

	flow->flow_queue = queue;
	list_move_tail(&flow->node, &queue->blocked);
	assoc->flows.nr_sending++;
	if (!queue->nr_sending++) {
		queue->busy_since_ns = now_ns;
		rdg_arm_timer(assoc, now_ns + rdg_get_tunable(assoc, heartbeat_ms) * RDG_MS);
	}
}

static void leave_flow_queue(struct rdg_txflow *flow)
{
	flow->flow_queue->backlog -= flow->backlog;
	flow->flow_queue->nr_sending--;
	flow->assoc->flows.nr_sending--;
	flow->backlog = 0;
	flow->ready = false;
	flow->flow_queue = NULL;
	list_move_tail(&flow->node, &flow->assoc->flows.idle_scan.entries);
}

/* Move @flow to @queue. Data on the old connection may be lost, so rewind to the last ack. */
void rdg_txflow_move(struct rdg_txflow *flow, struct rdg_flow_queue *queue)
{
	leave_flow_queue(flow);
	join_flow_queue(flow, queue, rdg_env_now_ns());
	rdg_txflow_seek(flow, 0);
	rdg_txflow_schedule(flow);
}

static void activate_txflow(struct rdg_txflow *flow)
{
	struct rdg_assoc *assoc = flow->assoc;
	u64 now_ns = rdg_env_now_ns();

	/* New datagrams were not meant for the closed socket, so any user's may receive them. */
	if (flow->orphaned)
		rdg_txflow_start_generation(flow);
	flow->last_progress_ns = now_ns;
	join_flow_queue(flow, rdg_flow_queue_select(assoc, flow->class, now_ns), now_ns);
	list_add_tail(&flow->sending_node, &assoc->flows.sending_scan.entries);
	if (flow->flow_queue == &assoc->flows.unassigned) {
		if (assoc->flows.nr_sending == 1)
			rdg_rails_delay_secondary(assoc, now_ns);
		rdg_rails_connect(assoc, now_ns);
		rdg_scan_schedule(assoc, &assoc->flows.sending_scan, now_ns);
	}
}

/**
 * rdg_txflow_send() - Queue a datagram on a flow.
 * @flow: The flow.
 * @msg: The datagram. The flow owns it until it is delivered, or until
 *	rdg_env_complete_msgs(), which may be called before this returns.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_send(struct rdg_txflow *flow, struct rdg_msg *msg)
{
	if (msg->deadline_ns)
		rdg_deadline_track_msg(flow, msg);
	list_add_tail(&msg->node, &flow->msgs);
	flow->write_seq += rdg_msg_truesize(msg->len);
	flow->nr_msgs++;
	flow->recently_used = true;
	if (flow->assoc->is_loopback) {
		rdg_loopback_deliver(flow);
		return;
	}
	if (!flow->cursor)
		flow->cursor = msg;
	if (!flow->flow_queue)
		activate_txflow(flow);
	rdg_queue_limit_check_msg(flow, msg);
	rdg_txflow_schedule(flow);
}

/**
 * rdg_txflow_get_extensible_msg() - Get the last message, if another datagram may make it a run.
 * @flow: The flow.
 * @len: The datagram's length.
 *
 * Context: The association's lock is held.
 * Return: The message, or NULL if some of it was sent, its datagrams have another length, or the
 *	peer would not take the run at once.
 */
struct rdg_msg *rdg_txflow_get_extensible_msg(struct rdg_txflow *flow, u32 len)
{
	const struct rdg_conn *conn = rdg_txflow_get_conn(flow);
	struct rdg_msg *msg;

	if (!conn || !(conn->features & RDG_FEATURE_RUNS) ||
	    flow->write_seq + len > flow->window_end)
		return NULL;
	msg = list_last_entry(&flow->msgs, struct rdg_msg, node);
	if (flow->write_seq - rdg_msg_truesize(msg->len) < flow->snd_max)
		return NULL;
	return (msg->segment_len ? msg->segment_len : msg->len) == len ? msg : NULL;
}

/**
 * rdg_txflow_extend_msg() - Queue a datagram as part of the last message.
 * @flow: The flow.
 * @msg: The result of rdg_txflow_get_extensible_msg(), whose payload the datagram now follows.
 * @len: The datagram's length.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_extend_msg(struct rdg_txflow *flow, struct rdg_msg *msg, u32 len)
{
	msg->segment_len = len;
	msg->len += len;
	flow->write_seq += len;
	rdg_txflow_schedule(flow);
}

/**
 * rdg_txflow_request_ack() - Ask the receiver not to delay its next ack.
 * @flow: A flow for whose completions a caller is waiting.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_request_ack(struct rdg_txflow *flow)
{
	if (!flow->flow_queue)
		return;
	flow->ack_request_pending = true;
	rdg_txflow_schedule(flow);
}

/**
 * rdg_txflow_set_timeout() - Set how long a flow's datagrams wait for a path.
 * @flow: The flow.
 * @timeout_ms: The timeout, or 0 for peer_timeout_ms. Also applies to queued datagrams.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_set_timeout(struct rdg_txflow *flow, u32 timeout_ms)
{
	flow->options.timeout_ms = timeout_ms;
	if (flow->flow_queue)
		rdg_scan_schedule(flow->assoc, &flow->assoc->flows.sending_scan, 0);
}

/* Dequeue the oldest datagram. rdg_txflow_complete() must follow. */
struct rdg_msg *rdg_txflow_pop(struct rdg_txflow *flow)
{
	struct rdg_msg *msg = list_first_entry(&flow->msgs, struct rdg_msg, node);

	list_del(&msg->node);
	flow->completed_seq += rdg_msg_truesize(msg->len);
	flow->nr_msgs--;
	return msg;
}

/* Pass the dequeued @msgs to the environment. @flow may be freed on return. */
void rdg_txflow_complete(struct rdg_txflow *flow, struct list_head *msgs, int error)
{
	if (!flow->nr_msgs) {
		flow->ack_request_pending = false;
		flow->recently_used = true;
		if (flow->flow_queue) {
			list_del(&flow->sending_node);
			leave_flow_queue(flow);
		}
	}
	if (error && flow->options.group_handle)
		rdg_subscriber_handle_error(flow, error);
	rdg_env_complete_msgs(flow, msgs, error);
	if (flow->closing && !flow->nr_msgs)
		release_txflow(flow);
}

/* Move @msg, of which nothing was ever sent, to @removed. It consumes no sequence numbers. */
void rdg_txflow_remove_unsent(struct rdg_txflow *flow, struct rdg_msg *msg,
			      struct list_head *removed)
{
	if (flow->cursor == msg)
		flow->cursor = rdg_txflow_get_next_msg(flow, msg);
	list_move_tail(&msg->node, removed);
	flow->write_seq -= rdg_msg_truesize(msg->len);
	flow->nr_msgs--;
}

/* Complete the unsent @msg with @error and, if @drop_following, all datagrams behind it. */
void rdg_txflow_drop_unsent(struct rdg_txflow *flow, struct rdg_msg *msg, bool drop_following,
			    int error)
{
	LIST_HEAD(dropped);

	do {
		struct rdg_msg *next = rdg_txflow_get_next_msg(flow, msg);

		rdg_txflow_remove_unsent(flow, msg, &dropped);
		msg = next;
	} while (msg && drop_following);
	if (flow->assoc->is_loopback && !flow->nr_msgs)
		rdg_loopback_cancel_reservation(flow);
	rdg_txflow_complete(flow, &dropped, error);
}

/* Fail the datagrams that start before @end_seq. The rest start a new generation. */
static void fail_msgs_before(struct rdg_txflow *flow, u64 end_seq, int error)
{
	LIST_HEAD(failed);

	/* Keep the slot: only a later generation in the same slot invalidates delayed frames. */
	if (flow->snd_max > flow->completed_seq)
		flow->keep_until_ns = rdg_env_now_ns() + MAX_SILENCE_DETECTION_NS +
				      rdg_get_tunable(flow->assoc, dead_ms) * RDG_MS;
	while (flow->completed_seq < end_seq)
		list_add_tail(&rdg_txflow_pop(flow)->node, &failed);
	if (flow->assoc->is_loopback)
		rdg_loopback_cancel_reservation(flow);
	rdg_txflow_start_generation(flow);
	rdg_txflow_complete(flow, &failed, error);
}

/**
 * rdg_txflow_fail() - Fail all queued datagrams and operations, so that none passes a gap.
 * @flow: The flow. If it is closing, it may be freed on return.
 * @error: A positive errno.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_fail(struct rdg_txflow *flow, int error)
{
	if (!flow->nr_msgs)
		return;
	rdg_ops_abort(flow, error);
	fail_msgs_before(flow, flow->write_seq, error);
}

/**
 * rdg_txflow_close() - Release a flow once its datagrams have completed.
 * @flow: A flow on which nothing more is sent. It may be freed on return.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_close(struct rdg_txflow *flow)
{
	flow->closing = true;
	if (flow->nr_msgs)
		rdg_txflow_request_ack(flow);
	else
		release_txflow(flow);
}

static bool has_started_msgs(struct rdg_txflow *flow)
{
	const struct rdg_op *op = list_first_entry_or_null(&flow->ops, struct rdg_op, node);

	return flow->snd_max > flow->completed_seq || (op && op->issued_bytes);
}

/* Fail the datagrams that may or may not have arrived. @flow may be freed on return. */
static void fail_started_msgs(struct rdg_txflow *flow)
{
	if (flow->options.continue_on_op_error && list_empty(&flow->ops))
		fail_msgs_before(flow, flow->snd_max, ECONNRESET);
	else
		rdg_txflow_fail(flow, ECONNRESET);
}

/**
 * rdg_txflow_extract_unsent() - Empty a flow whose address now leads to another association.
 * @flow: The flow. It is open on return, even if it was closing.
 * @error: If not 0, every datagram fails with this errno.
 * @msgs: Receives the datagrams that can move to the other association.
 *
 * Datagrams that were partly or fully sent fail with ECONNRESET. So do operations, since they
 * refer to memory of the address's former owner.
 *
 * Return: Whether @flow was closing.
 */
bool rdg_txflow_extract_unsent(struct rdg_txflow *flow, int error, struct list_head *msgs)
{
	bool was_closing = flow->closing;
	LIST_HEAD(no_msgs);

	flow->closing = false;
	if (error)
		rdg_txflow_fail(flow, error);
	if (has_started_msgs(flow) || !list_empty(&flow->ops))
		fail_started_msgs(flow);
	while (flow->nr_msgs)
		list_add_tail(&rdg_txflow_pop(flow)->node, msgs);
	rdg_txflow_start_generation(flow);
	rdg_txflow_complete(flow, &no_msgs, 0);
	return was_closing;
}

/**
 * rdg_txflow_copy_settings() - Give an empty flow the class and options of the one it replaces.
 * @flow: The new flow.
 * @from: The old flow, for the same socket and destination.
 */
void rdg_txflow_copy_settings(struct rdg_txflow *flow, const struct rdg_txflow *from)
{
	flow->class = from->class;
	flow->options = from->options;
}

/* Group messages refer to state that a reset discards. Those still needed are sent again. */
static bool is_group_control_flow(const struct rdg_txflow *flow)
{
	return !flow->src_port && !flow->dst_port;
}

/*
 * The peer will never acknowledge the datagrams that were sent, so fail them. A flow with only
 * unsent datagrams fails with @unsent_error, or continues if that is 0.
 */
void rdg_txflows_restart(struct rdg_assoc *assoc, int unsent_error)
{
	struct rdg_txflow *flow;
	unsigned long slot;

	xa_for_each(&assoc->flows.tx, slot, flow) {
		flow->loss_count = 0;
		if (flow->nr_msgs && is_group_control_flow(flow))
			rdg_txflow_fail(flow, ECONNRESET);
		else if (has_started_msgs(flow))
			fail_started_msgs(flow);
		else if (flow->nr_msgs && unsent_error)
			rdg_txflow_fail(flow, unsent_error);
		else
			rdg_txflow_start_generation(flow);
	}
}

/* While any connection is up, each sending flow is on one that is. */
static const struct rdg_conn *get_conn(const struct rdg_txflow *flow)
{
	return container_of(flow->flow_queue, struct rdg_conn, flow_queue);
}

/* When @flow times out, unless it makes progress. */
static u64 get_expiry_ns(const struct rdg_txflow *flow, bool has_path)
{
	const struct rdg_assoc *assoc = flow->assoc;
	u64 default_ms = rdg_get_tunable(assoc, peer_timeout_ms);
	u64 member_timeout_ms = flow->options.member_timeout_ms ?: default_ms;

	if (!has_path)
		return max(assoc->paths.down_since_ns, flow->last_progress_ns) +
		       (flow->options.timeout_ms ?: default_ms) * RDG_MS;
	/* The peer should drop its slow members. If it does not, it must not block the group. */
	if (flow->options.group_handle && !flow->ready)
		return max(rdg_subscriber_get_progress_ns(flow), get_conn(flow)->state_since_ns) +
		       (max(default_ms, MIN_BLOCKED_MS) + member_timeout_ms) * RDG_MS;
	return RDG_NEVER;
}

/* When @flow, which has no path, takes its peer to lack rdgram. An outage is no such case. */
static u64 get_fallback_ns(const struct rdg_txflow *flow, u64 now_ns)
{
	const struct rdg_assoc *assoc = flow->assoc;

	if (!flow->options.has_fallback || assoc->lane)
		return RDG_NEVER;
	if (now_ns < assoc->paths.no_listener_until_ns)
		return now_ns;
	if (assoc->session.peer_nonce)
		return RDG_NEVER;
	return max(assoc->paths.down_since_ns, flow->last_progress_ns) +
	       RDG_FALLBACK_TIMEOUT_MS * RDG_MS;
}

/* Refuse the unsent datagrams of @flow, which may be freed on return. */
static void fall_back(struct rdg_txflow *flow)
{
	if (!has_started_msgs(flow)) {
		rdg_txflow_fail(flow, ECONNREFUSED);
		return;
	}
	rdg_scan_schedule(flow->assoc, &flow->assoc->flows.sending_scan, 0);
	fail_started_msgs(flow);
}

/* Fail the flow if it has timed out, and otherwise move it to a connection of its class. */
static void service_sending_flow(struct list_head *node, u64 now_ns)
{
	struct rdg_txflow *flow = container_of(node, struct rdg_txflow, sending_node);
	struct rdg_assoc *assoc = flow->assoc;
	bool has_path = rdg_assoc_find_up_conn(assoc);
	u64 fallback_ns = has_path ? RDG_NEVER : get_fallback_ns(flow, now_ns);
	u64 expiry_ns = get_expiry_ns(flow, has_path);

	if (fallback_ns <= now_ns) {
		fall_back(flow);
		return;
	}
	/* The path may have recovered since the last connection attempt. */
	if (expiry_ns <= now_ns && !has_path) {
		expiry_ns += RDG_TIMEOUT_GRACE_NS;
		assoc->paths.fast_retry_until_ns = max(assoc->paths.fast_retry_until_ns, expiry_ns);
	}
	if (expiry_ns <= now_ns) {
		rdg_txflow_fail(flow, EHOSTUNREACH);
		return;
	}
	rdg_scan_schedule(assoc, &assoc->flows.sending_scan, min(expiry_ns, fallback_ns));
	if (has_path && assoc->state == RDG_ASSOC_OPEN)
		rdg_txflow_move_to_class_conn(flow, now_ns);
}

/* Release the flow if it has been idle for a whole period. */
static void release_if_idle(struct list_head *node, u64 now_ns)
{
	struct rdg_txflow *flow = container_of(node, struct rdg_txflow, node);

	if (flow->recently_used || flow->nr_msgs || now_ns < flow->keep_until_ns)
		flow->recently_used = false;
	else
		release_txflow(flow);
}

void rdg_txflows_sweep(struct rdg_assoc *assoc, u64 now_ns)
{
	if (assoc->flows.nr_sending)
		rdg_scan_run(assoc, &assoc->flows.sending_scan, now_ns,
			     now_ns + SENDING_SCAN_PERIOD_NS, service_sending_flow);
	if (assoc->flows.nr_tx)
		rdg_scan_run(assoc, &assoc->flows.idle_scan, now_ns,
			     now_ns + rdg_get_sweep_period_ns(assoc), release_if_idle);
}
