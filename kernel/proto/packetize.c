// SPDX-License-Identifier: GPL-2.0
/* The wire side of a sending flow: writing DATA records and handling STATUS records. */
#include "proto/internal.h"

static void advance_cursor(struct rdg_txflow *flow, u32 seq_count)
{
	struct rdg_msg *msg = flow->cursor;

	flow->snd_nxt += seq_count;
	flow->cursor_offset += seq_count;
	if (flow->cursor_offset < rdg_msg_truesize(msg->len))
		return;
	flow->cursor = rdg_txflow_get_next_msg(flow, msg);
	flow->cursor_offset = 0;
}

static bool is_unsupported_run(const struct rdg_msg *msg, const struct rdg_conn *conn)
{
	return msg->segment_len && !(conn->features & RDG_FEATURE_RUNS);
}

/*
 * Fail @flow if its oldest datagram is a run that the peer cannot parse, so that nothing which
 * fails has been delivered. Returns true if it did, and @flow may then have been freed.
 */
bool rdg_txflow_fail_unsupported_run(struct rdg_txflow *flow, const struct rdg_conn *conn)
{
	if (!is_unsupported_run(list_first_entry(&flow->msgs, struct rdg_msg, node), conn))
		return false;
	rdg_txflow_fail(flow, EPROTO);
	return true;
}

static bool write_prefix(struct rdg_txflow *flow, const struct rdg_conn *conn,
			 struct rdg_frame *frame)
{
	struct rdg_wire_run_prefix *wire = (void *)(frame->buf + frame->len);
	const struct rdg_msg *msg = flow->cursor;
	u32 prefix_len = msg->segment_len ? sizeof(*wire) : sizeof(wire->prefix);
	u32 flags = msg->has_cookie_header ? RDG_PREFIX_COOKIE_HEADER : 0;

	/* Close the window until the STATUS that acks the datagrams before the run. */
	if (is_unsupported_run(msg, conn))
		flow->window_end = min(flow->window_end, flow->snd_nxt - 1);
	if (msg->waits_for_op || flow->snd_nxt > flow->window_end ||
	    rdg_frame_get_space(frame) < prefix_len)
		return false;
	if (msg->segment_len) {
		wire->segment_len = cpu_to_be16(msg->segment_len);
		flags |= RDG_PREFIX_RUN;
	}
	wire->prefix.length = cpu_to_be32(msg->len | flags);
	frame->len += prefix_len;
	advance_cursor(flow, RDG_MSG_OVERHEAD);
	return true;
}

static bool write_payload(struct rdg_txflow *flow, const struct rdg_conn *conn,
			  struct rdg_frame *frame)
{
	u32 remaining = rdg_msg_truesize(flow->cursor->len) - flow->cursor_offset;
	u32 len = min(remaining, rdg_frame_get_space(frame));
	u32 written;

	if (!len || flow->snd_nxt + remaining > flow->window_end)
		return false;
	written = conn->ops->write_payload(frame, flow->cursor,
					   flow->cursor_offset - RDG_MSG_OVERHEAD, len);
	frame->len += written;
	if (written < len)
		frame->size = frame->len;
	advance_cursor(flow, written);
	return true;
}

/*
 * Return true if this record must request an ack, and record where the ack interval restarts.
 * Only complete datagrams are acked, so only those count towards the interval.
 */
static bool update_ack_request(struct rdg_txflow *flow)
{
	u64 msg_end_seq = flow->snd_nxt - flow->cursor_offset;

	if (msg_end_seq > flow->ack_requested_seq &&
	    msg_end_seq - flow->ack_requested_seq >= flow->options.ack_interval_bytes) {
		flow->ack_requested_seq = msg_end_seq;
		return true;
	}
	return flow->ack_request_pending;
}

static void count_retransmission(const struct rdg_txflow *flow, u64 bytes)
{
	rdg_env_add_counter(RDG_COUNT_TX_RESENT_BYTES, bytes);
	rdg_env_trace_flow(flow, RDG_FLOW_RETRANSMIT, bytes);
}

/* Write one DATA record with as much of @flow, which is ready, as its window and @frame allow. */
void rdg_txflow_write_data(struct rdg_txflow *flow, const struct rdg_conn *conn,
			   struct rdg_frame *frame)
{
	u32 record_offset = frame->len;
	u64 start_seq = flow->snd_nxt;
	struct rdg_wire_data *data;

	data = rdg_frame_add_record(frame, RDG_RECORD_DATA, sizeof(*data));
	while (flow->cursor && (flow->cursor_offset ? write_payload(flow, conn, frame) :
						      write_prefix(flow, conn, frame)))
		;

	data->record.flags = update_ack_request(flow) ? RDG_DATA_ACK_NOW : 0;
	data->record.loss_count = cpu_to_be16(flow->loss_count);
	data->record.length = cpu_to_be32(frame->len - record_offset);
	data->generation = cpu_to_be64(flow->generation);
	data->seq = cpu_to_be64(start_seq);
	data->slot = cpu_to_be32(flow->slot);
	data->epoch = cpu_to_be32(flow->epoch);
	data->backlog = cpu_to_be32(min_t(u64, flow->write_seq - flow->snd_nxt, U32_MAX));
	data->src_port = flow->src_port;
	data->dst_port = flow->dst_port;
	data->group_handle = flow->options.group_handle;
	data->member_timeout_ms = cpu_to_be32(flow->options.member_timeout_ms);

	if (start_seq < flow->snd_max)
		count_retransmission(flow, min(flow->snd_max, flow->snd_nxt) - start_seq);
	if (flow->options.group_handle && flow->snd_nxt > flow->snd_max) {
		flow->last_progress_ns = rdg_env_now_ns();
		rdg_subscriber_record_progress(flow);
	}
	flow->new_bytes_sent += max(flow->snd_max, flow->snd_nxt) - flow->snd_max;
	flow->snd_max = max(flow->snd_max, flow->snd_nxt);
	if (flow->snd_nxt == flow->write_seq || flow->snd_nxt == start_seq)
		flow->ack_request_pending = false;
	rdg_txflow_schedule(flow);
}

/* True if @delivered_seq is the end of a sent datagram, and @partial_len is within the next. */
static bool is_status_valid(const struct rdg_txflow *flow, u64 delivered_seq, u32 partial_len)
{
	u64 seq = flow->completed_seq;
	const struct rdg_msg *msg;

	if (delivered_seq > flow->snd_max || partial_len > flow->snd_max - delivered_seq)
		return false;
	if (partial_len && partial_len < RDG_MSG_OVERHEAD)
		return false;
	list_for_each_entry(msg, &flow->msgs, node) {
		if (seq >= delivered_seq)
			return seq == delivered_seq && partial_len <= rdg_msg_truesize(msg->len);
		seq += rdg_msg_truesize(msg->len);
	}
	return seq == delivered_seq;
}

/*
 * STATUS records arrive on any rail and in any order. That is harmless, since their fields
 * only increase within an epoch. A later epoch resets the window and rewinds @flow.
 */
static void update_send_window(struct rdg_txflow *flow, const struct rdg_wire_status *status)
{
	u64 window_end = flow->completed_seq + be32_to_cpu(status->window);
	u32 epoch = be32_to_cpu(status->epoch);

	if ((s32)(epoch - flow->epoch) > 0) {
		flow->epoch = epoch;
		flow->window_end = window_end;
		rdg_txflow_seek(flow, be32_to_cpu(status->partial_len));
	} else if (epoch == flow->epoch) {
		flow->window_end = max(flow->window_end, window_end);
	}
	flow->window_end = max(flow->window_end, flow->completed_seq);
	if (flow->snd_nxt <= flow->completed_seq)
		rdg_txflow_seek(flow, 0);
	if (flow->flow_queue)
		rdg_txflow_schedule(flow);
}

static void handle_refusal(struct rdg_txflow *flow, u8 flags)
{
	if (flags & RDG_STATUS_EXPIRED)
		rdg_txflow_start_generation(flow);
	else
		rdg_txflow_fail(flow, flags & RDG_STATUS_FLOW_LIMIT ? ENOBUFS : ECONNREFUSED);
}

int rdg_txflow_handle_status(struct rdg_conn *conn, const struct rdg_wire_status *status)
{
	struct rdg_txflow *flow = xa_load(&conn->assoc->flows.tx, be32_to_cpu(status->slot));
	u64 delivered_seq = be64_to_cpu(status->delivered_seq);
	bool refused;
	LIST_HEAD(acked);

	if (!flow || flow->generation != be64_to_cpu(status->generation) ||
	    delivered_seq < flow->completed_seq)
		return 0;
	if (!is_status_valid(flow, delivered_seq, be32_to_cpu(status->partial_len)))
		return -EPROTO;

	if (flow->completed_seq < delivered_seq)
		rdg_env_trace_flow(flow, RDG_FLOW_ACK, delivered_seq - flow->completed_seq);
	while (flow->completed_seq < delivered_seq)
		list_add_tail(&rdg_txflow_pop(flow)->node, &acked);
	update_send_window(flow, status);
	if (status->record.flags & RDG_STATUS_ORPHANED)
		flow->orphaned = true;
	if (status->record.flags & RDG_STATUS_PINNED)
		flow->pinned = true;
	if (status->record.flags & RDG_STATUS_READING)
		flow->read_report_count++;

	refused = (status->record.flags & RDG_STATUS_REFUSED) && flow->nr_msgs;
	if (!list_empty(&acked)) {
		rdg_conn_confirm_path(conn);
		rdg_txflow_complete(flow, &acked, 0);
	}
	if (refused)
		handle_refusal(flow, status->record.flags);
	return 0;
}
