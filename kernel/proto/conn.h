/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Rails, the connections on them, and the frames that a connection carries. The association's
 * lock guards every struct here.
 */
#ifndef RDG_PROTO_CONN_H
#define RDG_PROTO_CONN_H

#include "proto/class.h"
#include "proto/flow.h"

/**
 * struct rdg_ip - An IP address.
 * @bytes: An IPv6 address, or a v4-mapped one.
 */
struct rdg_ip {
	u8 bytes[16];
};

enum rdg_rail_role {
	RDG_RAIL_UNUSED,
	RDG_RAIL_ACTIVE,
	RDG_RAIL_SPARE,		/* shares a port with an active rail; used if none is up */
};

/**
 * struct rdg_rail - A path between a local and a remote RDMA port.
 * @local: The local port's address.
 * @remote: The remote port's address.
 * @role: Whether it is kept connected.
 * @next_connect_ns: The earliest time of the next connection attempt.
 * @last_failure_ns: When its base connection last failed or became silent.
 * @retry_count: Failed attempts since the path was confirmed. Sets the back-off.
 * @flap_count: Recent failures. Sets the hold-down time.
 * @max_mtu: The path MTU that the peer requested, or 0.
 */
struct rdg_rail {
	struct rdg_ip local;
	struct rdg_ip remote;
	enum rdg_rail_role role;
	u64 next_connect_ns;
	u64 last_failure_ns;
	u8 retry_count;
	u8 flap_count;
	u8 max_mtu;
};

enum rdg_conn_state {
	RDG_CONN_NEW,
	RDG_CONN_CONNECTING,
	RDG_CONN_ACCEPTING,
	RDG_CONN_UP,
	RDG_CONN_SILENT,	/* a probe has timed out; it may still recover */
	RDG_CONN_CLOSED,
};

/**
 * struct rdg_queue_limit - Limits a connection's frames and chunks in flight; see queue_limit.c.
 * @max_frames: The limit, or 0 for none.
 * @sample_frames: Frames in flight when the timed frame was posted, including it.
 * @sample_remaining: Those of @sample_frames that have not completed.
 * @sample_start_ns: When the timed frame was posted.
 * @min_completion_ns: The shortest time in which any timed frame has completed.
 * @limited_until: The limit applies until this time; 0 if it does not apply.
 * @saturated_until: Until this time, a flow counts as having enough data to fill the send queue.
 * @period_end_ns: The end of the current heartbeat period.
 * @period_bytes: Bytes of large frames posted in that period.
 * @allow_long_frames: The connection is fast enough for long frames.
 * @transfer_period_end_ns: The end of the period in which @transferred_bytes is counted.
 * @transferred_bytes: Total length of the chunks that have succeeded in that period.
 * @max_requested_bytes: The limit on outstanding chunks that the last period's rate gives.
 */
struct rdg_queue_limit {
	u32 max_frames;
	u32 sample_frames;
	u32 sample_remaining;
	u64 sample_start_ns;
	u64 min_completion_ns;
	u64 limited_until;
	u64 saturated_until;
	u64 period_end_ns;
	u64 period_bytes;
	bool allow_long_frames;
	u64 transfer_period_end_ns;
	u64 transferred_bytes;
	u32 max_requested_bytes;
};

/**
 * struct rdg_conn - One connection attempt, and the queue pair that results from it.
 * @ops: The transport's operations. Set by the transport.
 * @has_queues: Buffers and frames can be posted. Set by the transport.
 * @assoc: The association that it belongs to.
 * @rail: The rail that it is on.
 * @node: On the association's list of connections.
 * @state: Its state.
 * @flow_queue: The flows that use it.
 * @class: Its traffic class.
 * @tos: Its type of service.
 * @is_initiator: This end sent the connection request.
 * @connect_sent: The request was handed to the device, so the handshake timeout runs.
 * @is_queued_at_peer: The peer has reported that the request waits for its device.
 * @features: The RDG_FEATURE_* bits that both ends have.
 * @can_send_data: The frame being prepared may carry DATA and REQUEST records.
 * @sched: Its state in the port's scheduler.
 * @queue_limit: Limits @tx_inflight.
 * @short_frame_bytes: The longest frame that fits any receive buffer of both ends.
 * @long_frame_bytes: The longest frame that fits a long buffer.
 * @tx_credits: Receive buffers that the peer has granted.
 * @tx_short_credits: Credits to use before all the remaining ones are long.
 * @tx_inflight: Frames posted and not completed.
 * @rx_posted: Receive buffers posted.
 * @rx_granted: Those of @rx_posted that were granted to the peer.
 * @rx_target: Number of receive buffers to keep posted.
 * @rx_long_remaining: Buffers to fill before all the remaining ones are short.
 * @rx_long_expiry_ns: When a frame that does not request long buffers clears @rx_long_requested.
 * @rx_long_requested: The peer has requested long buffers.
 * @has_ungranted_short: A buffer that is posted and not yet granted is short.
 * @requested_bytes: Total length of the chunks that wait for a RESULT on it.
 * @results_pending: A bit for each channel with a RESULT to send.
 * @records_pending: A bit for each type of control record to send.
 * @flags_pending: RDG_FRAME_PING and RDG_FRAME_PONG, to send.
 * @pong_count: The number of probes that have got their PONG, up to 2.
 * @in_outage: It is silent, and a lost packet does not explain that.
 * @data_idle: It has carried no data recently, so it needs few receive buffers.
 * @state_since_ns: When @state was entered.
 * @last_rx_ns: When the last frame was received.
 * @last_data_ns: When the last traffic record was received.
 * @last_probe_ns: When the last probe started.
 * @probe_pending_since_ns: When the unanswered probe started, or RDG_NEVER.
 * @hold_down_end_ns: Until then, flows prefer other rails.
 * @srtt_ns: The smoothed round-trip time, or 0 if unknown.
 *
 * The environment allocates it, and may free it once the call that closed it has returned.
 */
struct rdg_conn {
	const struct rdg_conn_ops *ops;
	bool has_queues;
	struct rdg_assoc *assoc;
	struct rdg_rail *rail;
	struct list_head node;
	enum rdg_conn_state state;
	struct rdg_flow_queue flow_queue;
	u8 class;
	u8 tos;
	bool is_initiator;
	bool connect_sent;
	bool is_queued_at_peer;
	u32 features;
	bool can_send_data;
	struct rdg_sched_entity sched;
	struct rdg_queue_limit queue_limit;

	u32 short_frame_bytes;
	u32 long_frame_bytes;
	u32 tx_credits;
	u32 tx_short_credits;
	u32 tx_inflight;
	u32 rx_posted;
	u32 rx_granted;
	u32 rx_target;
	u32 rx_long_remaining;
	u64 rx_long_expiry_ns;
	bool rx_long_requested;
	bool has_ungranted_short;
	u32 requested_bytes;
	u32 results_pending;
	u16 records_pending;
	u8 flags_pending;
	u8 pong_count;
	bool in_outage;
	bool data_idle;

	u64 state_since_ns;
	u64 last_rx_ns;
	u64 last_data_ns;
	u64 last_probe_ns;
	u64 probe_pending_since_ns;
	u64 hold_down_end_ns;
	u64 srtt_ns;
};

/**
 * struct rdg_frame - A frame that is being built.
 * @buf: Its buffer. The transport may leave holes in it for payload that it maps.
 * @len: Bytes written so far.
 * @size: Its maximum length.
 * @sched_bytes: The value to pass to rdg_conn_complete_frame().
 */
struct rdg_frame {
	u8 *buf;
	u32 len;
	u32 size;
	u32 sched_bytes;
};

/**
 * struct rdg_conn_request - An incoming connection request.
 * @hello: Its private data.
 * @local: The address that it was sent to.
 * @remote: The address that it came from.
 * @source_error: 0 if @remote may connect; -ENETUNREACH if that cannot be decided now;
 *	any other negative errno if it may not.
 * @max_mtu: The largest path MTU that this end carries if the request names a larger
 *	one, and otherwise 0.
 */
struct rdg_conn_request {
	struct rdg_wire_hello hello;
	const struct rdg_ip *local;
	const struct rdg_ip *remote;
	int source_error;
	u8 max_mtu;
};

/* handshake.c */
enum rdg_hello_status rdg_conn_request_check(const struct rdg_conn_request *request);
void rdg_conn_request_write_reject(const struct rdg_conn_request *request,
				   enum rdg_hello_status status, struct rdg_wire_hello *reject);
void rdg_hello_init(struct rdg_wire_hello *hello, enum rdg_hello_status status);
void rdg_conn_write_hello(const struct rdg_conn *conn, struct rdg_wire_hello *hello);
enum rdg_hello_status rdg_assoc_accept(struct rdg_assoc *assoc, struct rdg_conn *conn,
				       const struct rdg_conn_request *request);
void rdg_assoc_probe_peer(struct rdg_assoc *assoc);
void rdg_conn_handle_connect_sent(struct rdg_conn *conn);
void rdg_conn_handle_accept(struct rdg_conn *conn, const struct rdg_wire_hello *hello);
void rdg_conn_record_missing_listener(struct rdg_conn *conn);
void rdg_conn_handle_reject(struct rdg_conn *conn, const struct rdg_wire_hello *hello);

/* conn.c */
void rdg_conn_close(struct rdg_conn *conn, int error);
void rdg_conn_handle_link_down(struct rdg_conn *conn);
void rdg_assoc_close_conns(struct rdg_assoc *assoc, int error);
struct rdg_conn *rdg_assoc_find_up_conn(const struct rdg_assoc *assoc);

/* receive.c */
void rdg_conn_receive_frame(struct rdg_conn *conn, const u8 *buf, u32 len);

/* transmit.c */
void rdg_assoc_transmit(struct rdg_assoc *assoc);
bool rdg_txflow_defer_transmit(struct rdg_txflow *flow, u32 next_len);
u64 rdg_txflow_get_coalesce_ns(const struct rdg_txflow *flow);
bool rdg_conn_needs_tx_completion(const struct rdg_conn *conn);
void rdg_conn_complete_frame(struct rdg_conn *conn, u32 sched_bytes);

/**
 * rdg_hello_get_lane() - Get the lane of the association that a hello is for.
 * @hello: The hello.
 *
 * Return: The lane, which is below RDG_LANES if rdg_conn_request_check() has passed.
 */
static inline u8 rdg_hello_get_lane(const struct rdg_wire_hello *hello)
{
	return hello->lane_and_class / RDG_HELLO_LANE_UNIT;
}

/**
 * rdg_conn_needs_rx_buffer() - Test whether a connection needs another receive buffer.
 * @conn: The connection.
 *
 * Return: True if the transport should post one.
 */
static inline bool rdg_conn_needs_rx_buffer(const struct rdg_conn *conn)
{
	return conn->state != RDG_CONN_CLOSED && conn->rx_posted < conn->rx_target;
}

/**
 * rdg_conn_account_rx_buffer() - Count a receive buffer that the transport has posted.
 * @conn: The connection.
 * @len: Its size: long_frame_bytes if rx_long_requested is set and memory allows.
 *
 * The first RDG_MIN_CREDITS buffers must be posted before the hello is sent.
 */
static inline void rdg_conn_account_rx_buffer(struct rdg_conn *conn, u32 len)
{
	conn->rx_posted++;
	if (len > RDG_MAX_SHORT_FRAME)
		conn->rx_long_remaining = conn->rx_posted;
	else if (conn->rx_posted > conn->rx_granted)
		conn->has_ungranted_short = true;
}

#endif
