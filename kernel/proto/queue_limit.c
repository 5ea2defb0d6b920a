// SPDX-License-Identifier: GPL-2.0
/*
 * Limits the frames and chunks that a connection has in flight. A posted frame can be neither
 * overtaken nor dropped. So while small datagrams share the connection with bulk traffic, or any
 * datagram has a deadline, it posts only enough frames to fill the path.
 */
#include "proto/internal.h"

/* A queue that drains this soon is not worth shortening. */
#define MIN_DRAIN_TIME_NS	(RDG_MS / 10)
#define TRANSFER_PERIOD_NS	(10 * RDG_MS)
#define MIN_REQUESTED_BYTES	(4 * RDG_MAX_CHUNK)
#define MAX_REQUESTED_BYTES	(16 * RDG_MAX_CHUNK)

/*
 * Record whether @flow alone can fill the send queue. Without such a flow a limit gains
 * nothing: many small flows would wait for each other instead.
 */
void rdg_queue_limit_check_saturation(struct rdg_conn *conn, const struct rdg_txflow *flow)
{
	u64 saturation_bytes = (u64)rdg_get_tunable(conn->assoc,
						    inflight_frames) * conn->short_frame_bytes;

	if (rdg_txflow_get_queued_bytes(flow) >= saturation_bytes)
		conn->queue_limit.saturated_until = conn->last_rx_ns + RDG_QUEUE_LIMIT_HOLD_NS;
}

/* Allow long frames only at a rate where a queue of them drains before a probe times out. */
static void update_long_frame_rate(struct rdg_conn *conn, u32 len)
{
	u64 max_inflight = rdg_get_tunable(conn->assoc, inflight_frames);
	u64 min_bytes = max_inflight * conn->long_frame_bytes / 2;
	u64 now_ns = rdg_env_now_ns(), period_ns = rdg_conn_get_heartbeat_ns(conn);
	struct rdg_queue_limit *limit = &conn->queue_limit;

	if (now_ns >= limit->period_end_ns) {
		limit->allow_long_frames = limit->period_bytes >= min_bytes &&
					   now_ns < limit->period_end_ns + period_ns;
		limit->period_end_ns = now_ns + period_ns;
		limit->period_bytes = 0;
	}
	limit->period_bytes += len;
	limit->allow_long_frames |= limit->period_bytes >= min_bytes;
}

/*
 * A frame of @len bytes was posted. One frame is timed at a time: either one that is alone in
 * flight or, while the limit applies, one that is behind a queue.
 */
void rdg_queue_limit_account_post(struct rdg_conn *conn, u32 len)
{
	struct rdg_queue_limit *limit = &conn->queue_limit;

	if (len > conn->short_frame_bytes / 2 && conn->long_frame_bytes > conn->short_frame_bytes)
		update_long_frame_rate(conn, len);
	if (limit->sample_remaining ||
	    (conn->tx_inflight > 1 &&
	     (!limit->limited_until || conn->tx_inflight < RDG_MIN_QUEUE_LIMIT)))
		return;
	limit->sample_frames = conn->tx_inflight;
	limit->sample_remaining = limit->sample_frames;
	limit->sample_start_ns = rdg_env_now_ns();
}

/* When the timed frame completes, set the limit to what the device sends in two round trips. */
void rdg_queue_limit_account_completion(struct rdg_conn *conn)
{
	struct rdg_queue_limit *limit = &conn->queue_limit;
	u64 now_ns, elapsed_ns, drain_ns, max_frames;

	if (!limit->sample_remaining || --limit->sample_remaining)
		return;
	now_ns = rdg_env_now_ns();
	elapsed_ns = now_ns - limit->sample_start_ns + 1;
	limit->min_completion_ns = min(limit->min_completion_ns ?: elapsed_ns, elapsed_ns);
	if (now_ns >= limit->limited_until) {
		limit->limited_until = 0;
		limit->max_frames = 0;
	} else if (limit->sample_frames >= RDG_MIN_QUEUE_LIMIT) {
		drain_ns = max(2 * limit->min_completion_ns, MIN_DRAIN_TIME_NS);
		max_frames = div64_u64(limit->sample_frames * drain_ns, elapsed_ns);
		limit->max_frames = max_t(u64, min_t(u64, max_frames, U32_MAX),
					  RDG_MIN_QUEUE_LIMIT);
	}
}

/*
 * A chunk of @len bytes has succeeded. The results of a window of chunks arrive together, so a
 * fast link idles with a small window, but a large one delays the datagrams on a slow link. So
 * the window is what the connection transfers in a quarter of TRANSFER_PERIOD_NS.
 */
void rdg_queue_limit_account_chunk(struct rdg_conn *conn, u32 len)
{
	struct rdg_queue_limit *limit = &conn->queue_limit;

	if (conn->last_rx_ns >= limit->transfer_period_end_ns) {
		limit->max_requested_bytes = min_t(u64, limit->transferred_bytes / 4,
						   MAX_REQUESTED_BYTES);
		limit->transfer_period_end_ns = conn->last_rx_ns + TRANSFER_PERIOD_NS;
		limit->transferred_bytes = 0;
	}
	limit->transferred_bytes += len;
}

bool rdg_queue_limit_allows_request(const struct rdg_conn *conn)
{
	u32 max_bytes = rdg_get_tunable(conn->assoc, transfer_bytes);

	if (!max_bytes)
		max_bytes = max(conn->queue_limit.max_requested_bytes, MIN_REQUESTED_BYTES);
	return conn->requested_bytes < max_bytes;
}
