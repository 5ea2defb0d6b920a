// SPDX-License-Identifier: GPL-2.0
/* Sending frames: when one is sent, what it holds, and the credits that it uses and returns. */
#include "proto/internal.h"

/* A DATA record is not started in less space than this, since it would be mostly header. */
#define MIN_DATA_SPACE	(sizeof(struct rdg_wire_data) + 32)
/* A stream's datagrams wait for at most this many round trips. */
#define COALESCE_RTTS	2

static u32 get_pending_credits(const struct rdg_conn *conn)
{
	return conn->rx_posted - conn->rx_granted;
}

static bool has_data(const struct rdg_conn *conn)
{
	return rdg_flow_queue_has_ready_flow(&conn->flow_queue) &&
	       conn->assoc->state == RDG_ASSOC_OPEN;
}

/*
 * An idle connection sends any data immediately. A busy one sends only full frames, and the
 * rest accumulates until a completion.
 */
static bool is_idle(const struct rdg_conn *conn)
{
	return conn->tx_inflight < rdg_get_tunable(conn->assoc, eager_frames);
}

/*
 * True if a frame must be sent even without data. The threshold for credits is low enough that
 * the reply to a credit-only frame does not trigger another one, which would never end.
 */
static bool has_urgent_control(const struct rdg_conn *conn)
{
	return conn->flags_pending || conn->records_pending ||
	       (conn->results_pending && is_idle(conn)) ||
	       (!conn->flow_queue.ack_deadline_ns && !list_empty(&conn->flow_queue.ack_pending)) ||
	       (conn->rx_granted < conn->rx_target / 2 && get_pending_credits(conn));
}

/* True if frames must be as short as the scheduler's grants. */
static bool is_constrained(const struct rdg_conn *conn)
{
	return conn->sched.is_active && !conn->sched.is_unconstrained;
}

/* Long frames cost less per byte, but delay other traffic, so only bulk traffic uses them. */
static bool is_bulk(const struct rdg_conn *conn)
{
	return conn->queue_limit.allow_long_frames &&
	       conn->flow_queue.backlog >= conn->short_frame_bytes && !is_constrained(conn) &&
	       !conn->queue_limit.limited_until;
}

/* True if the next frame should have a buffer of long_frame_bytes. */
static bool has_long_frame(const struct rdg_conn *conn)
{
	return !conn->tx_short_credits && is_bulk(conn);
}

static u32 get_frame_size(const struct rdg_conn *conn)
{
	return has_long_frame(conn) ? conn->long_frame_bytes : conn->short_frame_bytes;
}

/* Return true if there are DATA or REQUEST records to send now. May call prepare_mrs(). */
static bool poll_traffic(const struct rdg_conn *conn)
{
	if (is_idle(conn))
		return has_data(conn) || rdg_conn_poll_requests(conn);
	return has_data(conn) && conn->flow_queue.backlog >= get_frame_size(conn);
}

static u32 get_sendable_frames(const struct rdg_conn *conn)
{
	u32 max_inflight = rdg_conn_get_max_inflight(conn);
	/* The last credit is only for a frame that grants credits, or both ends could run out. */
	u32 reserved = !get_pending_credits(conn);

	if (!rdg_conn_is_connected(conn) || conn->tx_inflight >= max_inflight ||
	    conn->tx_credits <= reserved)
		return 0;
	return min(max_inflight - conn->tx_inflight, conn->tx_credits - reserved);
}

static bool request_grant(struct rdg_conn *conn, u32 max_frames)
{
	u64 backlog_frames = 1 + div64_u64(conn->flow_queue.backlog, conn->short_frame_bytes);

	return rdg_sched_request_grant(conn, min_t(u64, max_frames, backlog_frames));
}

/* Return true if @conn should send a frame now. Sets can_send_data, and updates its grants. */
static bool prepare_frame(struct rdg_conn *conn)
{
	u32 max_frames = get_sendable_frames(conn);
	bool has_traffic = max_frames && poll_traffic(conn);

	if (!has_traffic && conn->sched.is_active)
		rdg_sched_deactivate(conn, false);
	if (!has_traffic && (!max_frames || !has_urgent_control(conn)))
		return false;
	/* Control frames never wait for a grant. */
	conn->can_send_data = !rdg_sched_is_required(conn) ||
			      (has_traffic && request_grant(conn, max_frames));
	return (has_traffic && conn->can_send_data) || has_urgent_control(conn);
}

/**
 * rdg_conn_needs_tx_completion() - Test whether a connection needs prompt send completions.
 * @conn: The connection.
 *
 * It does if sending may be waiting for one, or if a probe is pending and so must see errors.
 *
 * Context: The association's lock is held.
 * Return: False if the transport may delay rdg_conn_complete_frame().
 */
bool rdg_conn_needs_tx_completion(const struct rdg_conn *conn)
{
	return conn->tx_inflight > 1 || conn->sched.inflight_bytes || !is_idle(conn) ||
	       conn->tx_inflight >= rdg_conn_get_max_inflight(conn) ||
	       conn->probe_pending_since_ns != RDG_NEVER;
}

/**
 * rdg_conn_complete_frame() - Report that the device has finished with a frame.
 * @conn: The connection.
 * @sched_bytes: The frame's member of that name.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_complete_frame(struct rdg_conn *conn, u32 sched_bytes)
{
	conn->tx_inflight--;
	rdg_queue_limit_account_completion(conn);
	if (sched_bytes)
		rdg_sched_complete_frame(conn, sched_bytes);
}

/* Append a record of @size bytes with only its header set. @frame must have the space. */
void *rdg_frame_add_record(struct rdg_frame *frame, enum rdg_record_type type, u32 size)
{
	struct rdg_wire_record *record = (void *)(frame->buf + frame->len);

	*record = (struct rdg_wire_record){ .type = type, .length = cpu_to_be32(size) };
	frame->len += size;
	return record;
}

static void write_statuses(struct rdg_flow_queue *queue, struct rdg_frame *frame)
{
	const u32 size = sizeof(struct rdg_wire_status);
	struct rdg_rxflow *flow, *next;

	list_for_each_entry_safe(flow, next, &queue->ack_pending, node) {
		/* Leave half of the frame for other records, so that neither kind starves. */
		if (frame->len + size > frame->size / 2)
			return;
		rdg_rxflow_write_status(flow, rdg_frame_add_record(frame, RDG_RECORD_STATUS, size));
	}
	queue->ack_deadline_ns = RDG_NEVER;
}

static void write_control_records(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct rdg_wire_slots *slots;
	enum rdg_record_type type;

	/* Acks must precede the close handshake, or delivered datagrams would fail. */
	if (!list_empty(&conn->flow_queue.ack_pending))
		return;
	if (conn->records_pending & BIT(RDG_RECORD_ADDR_LIST))
		rdg_assoc_write_addr_list(conn->assoc,
					  rdg_frame_add_record(frame, RDG_RECORD_ADDR_LIST,
							       sizeof(struct rdg_wire_addr_list)));
	for (type = RDG_RECORD_CLOSE_REQUEST; type <= RDG_RECORD_CLOSE; type++)
		if (conn->records_pending & BIT(type))
			rdg_frame_add_record(frame, type, sizeof(struct rdg_wire_record));
	conn->records_pending &= BIT(RDG_RECORD_SLOTS);
	if (!conn->records_pending)
		return;
	slots = rdg_frame_add_record(frame, RDG_RECORD_SLOTS, sizeof(*slots));
	if (!rdg_slots_write_report(conn->assoc, slots))
		conn->records_pending = 0;
}

/* Returns false if @flow is then no longer ready, in which case it may have been freed. */
static bool drop_expired_msgs(struct rdg_txflow *flow)
{
	u64 now_ns = rdg_env_now_ns();

	return flow->next_deadline_ns > now_ns ||
	       (rdg_deadline_drop_expired(flow, now_ns) && flow->ready);
}

/*
 * Flows are served round-robin, so a large datagram delays others by one frame. Sparse flows
 * go before backlogged ones, but do not exclude them from two consecutive frames.
 */
static void write_data(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct rdg_flow_queue *queue = &conn->flow_queue;
	bool served_ready = false;

	while (has_data(conn) && rdg_frame_get_space(frame) >= MIN_DATA_SPACE) {
		bool use_ready = list_empty(&queue->sparse) ||
				 (queue->serve_ready_first && !served_ready &&
				  !list_empty(&queue->ready));
		struct list_head *flows = use_ready ? &queue->ready : &queue->sparse;
		struct rdg_txflow *flow = list_first_entry(flows, struct rdg_txflow, node);

		if ((flow->next_deadline_ns != RDG_NEVER && !drop_expired_msgs(flow)) ||
		    rdg_txflow_fail_unsupported_run(flow, conn))
			continue;
		served_ready |= use_ready;
		list_move_tail(&flow->node, &queue->ready);
		rdg_txflow_write_data(flow, conn, frame);
		rdg_queue_limit_check_saturation(conn, flow);
		conn->data_idle = false;
	}
	queue->serve_ready_first = !served_ready;
}

static void write_traffic(struct rdg_conn *conn, struct rdg_frame *frame)
{
	u32 requested = conn->requested_bytes;

	if (is_constrained(conn))
		frame->size = max(frame->len, rdg_sched_get_frame_size(conn));
	rdg_conn_write_requests(conn, frame);
	write_data(conn, frame);
	if (!conn->sched.is_active)
		return;
	frame->sched_bytes = frame->len;
	rdg_sched_consume_grant(conn, frame->len, conn->requested_bytes - requested);
}

static void update_credits(struct rdg_conn *conn, struct rdg_wire_frame *header)
{
	header->credits = cpu_to_be16(get_pending_credits(conn));
	if (get_pending_credits(conn) && !conn->has_ungranted_short)
		header->flags |= RDG_FRAME_LONG_CREDITS;
	conn->rx_granted = conn->rx_posted;
	conn->has_ungranted_short = false;
	conn->tx_short_credits -= !!conn->tx_short_credits;
	if (--conn->tx_credits < 2 && (has_data(conn) || conn->requested_bytes))
		header->flags |= RDG_FRAME_CREDIT_REQUEST;
}

/* Fill @frame. prepare_frame() must have returned true. */
static void build_frame(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct rdg_wire_frame *header = (void *)frame->buf;
	bool bulk = conn->can_send_data && is_bulk(conn);

	frame->size = min(frame->size, get_frame_size(conn));
	frame->len = sizeof(*header);
	frame->sched_bytes = 0;
	write_statuses(&conn->flow_queue, frame);
	if (conn->records_pending)
		write_control_records(conn, frame);
	rdg_conn_write_results(conn, frame);
	if (conn->can_send_data)
		write_traffic(conn, frame);

	*header = (struct rdg_wire_frame){ .flags = conn->flags_pending };
	if (bulk)
		header->flags |= RDG_FRAME_LONG_REQUEST;
	update_credits(conn, header);
	conn->flags_pending = 0;
	conn->tx_inflight++;
	rdg_queue_limit_account_post(conn, frame->len);
}

static int transmit_on_conn(struct rdg_conn *conn)
{
	const struct rdg_conn_ops *ops = conn->ops;
	int err;

	/* Receive buffers are posted first, so that the frames carry their credits. */
	err = ops->begin_transmit(conn);
	if (err)
		return err;
	while (prepare_frame(conn)) {
		struct rdg_frame *frame = ops->alloc_frame(conn, has_long_frame(conn));

		if (!frame)
			break;
		build_frame(conn, frame);
		ops->queue_frame(conn, frame);
	}
	return ops->end_transmit(conn);
}

/* Returns true if a connection failed, since its flows have then moved to the others. */
static bool transmit_on_all_conns(struct rdg_assoc *assoc)
{
	struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node) {
		int err = conn->has_queues ? transmit_on_conn(conn) : 0;

		if (err) {
			rdg_conn_close(conn, -err);
			return true;
		}
	}
	return false;
}

/**
 * rdg_assoc_transmit() - Post every receive buffer and frame that an association has ready.
 * @assoc: The association.
 *
 * No other call sends anything, so this must follow each call that changes state, unless
 * rdg_txflow_defer_transmit() allows otherwise.
 */
void rdg_assoc_transmit(struct rdg_assoc *assoc)
{
	assoc->is_transmit_deferred = false;
	do {
		assoc->sched_grant_pending = false;
	} while (transmit_on_all_conns(assoc) || assoc->sched_grant_pending);
}

/**
 * rdg_txflow_defer_transmit() - Omit rdg_assoc_transmit() after a send, if that may save a frame.
 * @flow: The flow that the caller has just queued to, and is about to queue to again.
 * @next_len: The expected length of that next datagram.
 *
 * Context: The association's lock is held.
 * Return: True if the call may be omitted. The timer then makes it, unless it is made sooner.
 */
bool rdg_txflow_defer_transmit(struct rdg_txflow *flow, u32 next_len)
{
	const struct rdg_conn *conn = rdg_txflow_get_conn(flow);
	struct rdg_assoc *assoc = flow->assoc;
	u64 backlog;

	if (!conn || flow->next_deadline_ns != RDG_NEVER)
		return false;
	/* Long frames are requested only by a connection that has more than fits a short one. */
	backlog = conn->flow_queue.backlog;
	if (has_long_frame(conn) ? backlog + next_len >= conn->long_frame_bytes :
				   backlog >= conn->short_frame_bytes)
		return false;
	if (!assoc->is_transmit_deferred)
		rdg_arm_timer(assoc, rdg_env_now_ns() + RDG_ACK_DELAY_NS);
	assoc->is_transmit_deferred = true;
	return true;
}

/**
 * rdg_txflow_get_coalesce_ns() - Get how long a datagram may wait for one that is only predicted.
 * @flow: The flow.
 *
 * A datagram on a busy connection waits about a round trip for a completion anyway.
 *
 * Context: The association's lock is held.
 * Return: The time, or 0 if it may not wait.
 */
u64 rdg_txflow_get_coalesce_ns(const struct rdg_txflow *flow)
{
	const struct rdg_conn *conn = rdg_txflow_get_conn(flow);

	if (!conn)
		return 0;
	return min(COALESCE_RTTS * conn->srtt_ns,
		   rdg_get_tunable(flow->assoc, coalesce_us) * (RDG_MS / 1000));
}
