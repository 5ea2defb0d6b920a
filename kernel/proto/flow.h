/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Flows: the ordered stream of datagrams from one socket to one port, at its sending and its
 * receiving end. The association's lock guards every struct here.
 */
#ifndef RDG_PROTO_FLOW_H
#define RDG_PROTO_FLOW_H

#include "proto/op.h"
#include "proto/rx_queue.h"

struct rdg_assoc;

/**
 * struct rdg_flow_queue - The flows that use one connection, or that wait for any.
 * @ready: Sending flows that can send, served round-robin.
 * @sparse: Sending flows that have just become ready with little data. Served before @ready.
 * @serve_ready_first: The last frame had no data from @ready, so the next starts with it.
 * @blocked: Sending flows that wait for the receiver or for an operation.
 * @ack_pending: Receiving flows that must send a STATUS.
 * @ack_sent: The other receiving flows.
 * @nr_sending: Number of flows on @ready, @sparse and @blocked.
 * @backlog: Bytes that those flows may send now.
 * @busy_since_ns: When @nr_sending became non-zero.
 * @ack_deadline_ns: When @ack_pending must be sent: 0 for immediately, or RDG_NEVER.
 */
struct rdg_flow_queue {
	struct list_head ready;
	struct list_head sparse;
	bool serve_ready_first;
	struct list_head blocked;
	struct list_head ack_pending;
	struct list_head ack_sent;
	u32 nr_sending;
	u64 backlog;
	u64 busy_since_ns;
	u64 ack_deadline_ns;
};

/* How long a flow with a fallback waits for a first connection. */
#define RDG_FALLBACK_TIMEOUT_MS	1000

/**
 * struct rdg_txflow_options - The only part of a sending flow that its socket writes.
 * @continue_on_op_error: A refused operation or a restart of the peer does not fail the
 *	datagrams that are queued behind.
 * @has_fallback: Unsent datagrams soon fail with ECONNREFUSED if the peer seems to lack rdgram.
 * @group_handle: The receiver's handle for a subscription, or 0 for unicast.
 * @member_timeout_ms: How long a slow member may block the group; 0 for the tunable.
 * @ack_interval_bytes: An immediate ack is requested after this many bytes.
 * @timeout_ms: How long datagrams wait for a path; 0 for the tunable.
 */
struct rdg_txflow_options {
	bool continue_on_op_error;
	bool has_fallback;
	__be32 group_handle;
	u32 member_timeout_ms;
	u32 ack_interval_bytes;
	u32 timeout_ms;
};

/**
 * struct rdg_txflow - The sending end of a flow.
 * @assoc: The association that it belongs to.
 * @flow_queue: The queue that it is on. NULL while it has no datagrams, and for loopback.
 * @node: On a list of @flow_queue, or else on the association's idle_scan.
 * @sending_node: On the association's sending_scan, while @flow_queue is set.
 * @msgs: Datagrams that have not completed, oldest first.
 * @cursor: The datagram that contains @snd_nxt, or NULL if all are sent.
 * @cursor_offset: Sequence numbers of @cursor that are sent.
 * @nr_msgs: Number of @msgs.
 * @completed_seq: The sequence number at which the first of @msgs starts.
 * @snd_nxt: The next sequence number to send.
 * @snd_max: The highest @snd_nxt in this generation.
 * @write_seq: The sequence number at which the last of @msgs ends.
 * @window_end: The end of the receiver's window.
 * @ack_requested_seq: The sequence number at which an ack was last requested.
 * @generation: Distinguishes the stream from earlier ones in @slot.
 * @slot: Its index in the association.
 * @epoch: The latest epoch received in a STATUS.
 * @backlog: Its part of the backlog of @flow_queue.
 * @src_port: The sender's port.
 * @dst_port: The receiver's port.
 * @last_progress_ns: When it became active or, for a group, last sent new data.
 * @keep_until_ns: Frames of failed datagrams may arrive until then, so it keeps @slot.
 * @ready: It is on the ready or the sparse list of @flow_queue.
 * @ack_request_pending: Request an immediate ack.
 * @recently_used: It was used since the last pass of idle_scan.
 * @closing: Release it when @msgs is empty.
 * @orphaned: RDG_STATUS_ORPHANED was received in this generation.
 * @pinned: RDG_STATUS_PINNED was received in this generation.
 * @read_report_count: How often the receiver has reported RDG_STATUS_READING.
 * @loss_count: For a group, the subscriber's loss count when a datagram was last queued.
 * @class: Its traffic class.
 * @deadlines_unsorted: The deadlines of @msgs are not in ascending order.
 * @next_deadline_ns: No unsent datagram has an earlier deadline. RDG_NEVER if none has one.
 * @deadline_node: On the association's deadline_scan, unless @next_deadline_ns is RDG_NEVER.
 * @new_bytes_sent: Bytes sent for the first time since rdg_txflow_take_sent_bytes().
 * @ops: Operations that have not completed, oldest first.
 * @chunks: The outstanding chunks of @ops, oldest first.
 * @op_node: In the association's channel table, while it has @ops.
 * @next_op: The first operation that has chunks left to issue, or NULL.
 * @op_failed: An operation has failed, and everything queued behind it will fail too.
 * @options: Set by the socket.
 *
 * Always completed_seq <= snd_nxt <= snd_max <= write_seq. The environment allocates the flow,
 * and may free it after rdg_env_release_txflow(), which follows rdg_txflow_close() or a few
 * idle seconds.
 */
struct rdg_txflow {
	struct rdg_assoc *assoc;
	struct rdg_flow_queue *flow_queue;
	struct list_head node;
	struct list_head sending_node;
	struct list_head msgs;
	struct rdg_msg *cursor;
	u32 cursor_offset;
	u32 nr_msgs;

	u64 completed_seq;
	u64 snd_nxt;
	u64 snd_max;
	u64 write_seq;
	u64 window_end;
	u64 ack_requested_seq;

	u64 generation;
	u32 slot;
	u32 epoch;
	u32 backlog;
	__be16 src_port;
	__be16 dst_port;
	u64 last_progress_ns;
	u64 keep_until_ns;
	bool ready;
	bool ack_request_pending;
	bool recently_used;
	bool closing;
	bool orphaned;
	bool pinned;
	u32 read_report_count;
	u16 loss_count;

	u8 class;
	bool deadlines_unsorted;
	u64 next_deadline_ns;
	struct list_head deadline_node;
	u64 new_bytes_sent;

	struct list_head ops;
	struct list_head chunks;
	struct list_head op_node;
	struct rdg_op *next_op;
	bool op_failed;

	struct rdg_txflow_options options;
};

/**
 * struct rdg_rxflow - The receiving end of the flow in one slot.
 * @assoc: The association that it belongs to.
 * @flow_queue: The queue of the connection that carries its STATUS records.
 * @node: On a list of @flow_queue.
 * @reclaim_node: On the association's reclaim_scan, while it may hold receive queue space.
 * @resume_node: On the association's resume_list, while @resume_pending is set.
 * @resume_pending: It was woken. Set under the receive queue's lock alone.
 * @reservation: Its state in the receive queue.
 * @generation: The generation of the current stream.
 * @delivered_seq: The sequence number at which the last delivered datagram ends.
 * @window_end: The highest window end advertised in this epoch.
 * @slot: Its index in the association.
 * @epoch: Incremented to make the sender retransmit.
 * @backlog: Bytes that the sender has queued behind the arriving datagram.
 * @src_port: The sender's port.
 * @dst_port: The receiver's port.
 * @group_handle: The handle of its subscription, or 0 for unicast.
 * @member_timeout_ms: From the last DATA record.
 * @loss_count: From the last DATA record.
 * @refusal_flags: The RDG_STATUS_* flags that refuse this generation, or 0.
 * @ack_pending: It must send a STATUS.
 * @transient: It was not admitted, and exists only until its refusal is written.
 * @released: Free it once @resume_pending is clear.
 * @requires_same_uid: Its socket is gone, and only a queue of @owner_uid may receive the rest.
 * @owner_uid: The owner of its previous receive queue.
 * @pinned: Another lookup could find another receive queue. Set by the environment.
 * @report_reading: Its next STATUS has RDG_STATUS_READING.
 * @sampled_read_count: The read_count of its receive queue at the last sweep.
 * @lookup_generation: For the environment's use.
 * @partial_len: Sequence numbers received of the arriving datagram, or 0 if there is none.
 * @msg_len: The length of the arriving datagram.
 * @segment_len: If that is a run, the length of its datagrams, and otherwise 0.
 * @has_cookie_header: The arriving datagram starts with a cookie header.
 * @msg: The arriving datagram, or NULL while it waits for space or memory.
 * @stalled_sweeps: Passes of reclaim_scan since it last made progress.
 * @revocation_count: How often the arriving datagram's space was revoked.
 *
 * It is freed when the sender reports the slot unused, or when the association is reset.
 */
struct rdg_rxflow {
	struct rdg_assoc *assoc;
	struct rdg_flow_queue *flow_queue;
	struct list_head node;
	struct list_head reclaim_node;
	struct llist_node resume_node;
	atomic_t resume_pending;
	struct rdg_rx_reservation reservation;

	u64 generation;
	u64 delivered_seq;
	u64 window_end;
	u32 slot;
	u32 epoch;
	u32 backlog;
	__be16 src_port;
	__be16 dst_port;
	__be32 group_handle;
	u32 member_timeout_ms;
	u16 loss_count;
	u8 refusal_flags;
	bool ack_pending;
	bool transient;
	bool released;
	bool requires_same_uid;
	u32 owner_uid;
	bool pinned;
	bool report_reading;
	u32 sampled_read_count;
	u32 lookup_generation;

	u32 partial_len;
	u32 msg_len;
	u16 segment_len;
	bool has_cookie_header;
	struct rdg_msg *msg;
	u16 stalled_sweeps;
	u8 revocation_count;
};

/* class_conn.c */
void rdg_txflow_set_class(struct rdg_txflow *flow, u8 class);

/* txflow.c */
int rdg_txflow_open(struct rdg_txflow *flow, struct rdg_assoc *assoc,
		    __be16 src_port, __be16 dst_port);
void rdg_txflow_send(struct rdg_txflow *flow, struct rdg_msg *msg);
struct rdg_msg *rdg_txflow_get_extensible_msg(struct rdg_txflow *flow, u32 len);
void rdg_txflow_extend_msg(struct rdg_txflow *flow, struct rdg_msg *msg, u32 len);
void rdg_txflow_request_ack(struct rdg_txflow *flow);
void rdg_txflow_set_timeout(struct rdg_txflow *flow, u32 timeout_ms);
void rdg_txflow_fail(struct rdg_txflow *flow, int error);
bool rdg_txflow_extract_unsent(struct rdg_txflow *flow, int error, struct list_head *msgs);
void rdg_txflow_copy_settings(struct rdg_txflow *flow, const struct rdg_txflow *from);
void rdg_txflow_close(struct rdg_txflow *flow);

/* op.c */
void rdg_txflow_submit_op(struct rdg_txflow *flow, struct rdg_op *op, struct rdg_msg *msg);
void rdg_op_complete_loopback(struct rdg_op *op, enum rdg_op_status status, u64 value);

/* rxflow.c */
void rdg_assoc_resume_rxflows(struct rdg_assoc *assoc);
void rdg_rxflow_wake(struct rdg_rx_reservation *resv);

/**
 * rdg_txflow_get_queued_bytes() - Get the amount of data that a flow holds.
 * @flow: The flow.
 *
 * Return: The sum of rdg_msg_truesize() over its datagrams that have not completed.
 */
static inline u64 rdg_txflow_get_queued_bytes(const struct rdg_txflow *flow)
{
	return flow->write_seq - flow->completed_seq;
}

/**
 * rdg_txflow_take_sent_bytes() - Read and reset a flow's count of sent bytes.
 * @flow: The flow.
 *
 * Return: The bytes sent since the last call, without retransmissions.
 */
static inline u64 rdg_txflow_take_sent_bytes(struct rdg_txflow *flow)
{
	u64 bytes = flow->new_bytes_sent;

	flow->new_bytes_sent = 0;
	return bytes;
}

#endif
