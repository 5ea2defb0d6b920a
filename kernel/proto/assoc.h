/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Associations, and the calls that the environment (the module or the simulator) makes on
 * them.
 *
 * Nothing under proto/ does I/O, sleeps or refers to a socket or a queue pair, so the same
 * files run in the kernel and in userspace. The environment holds one lock for each
 * association, with bottom halves disabled, around every call unless its comment says
 * otherwise. That lock guards every struct here, in flow.h and in conn.h. After any call that
 * changes state, the environment calls rdg_assoc_transmit() before it unlocks.
 *
 * Times are in nanoseconds of rdg_env_now_ns(), unless the name gives another unit. A
 * parameter named error is a positive errno, or 0.
 */
#ifndef RDG_PROTO_ASSOC_H
#define RDG_PROTO_ASSOC_H

#include "proto/conn.h"
#include "proto/flow.h"

#define RDG_MS		1000000ULL
#define RDG_NEVER	(~0ULL)
#define RDG_MAX_RAILS	8
/* Maximum number of flows or members that one call visits under the association's lock. */
#define RDG_WORK_BUDGET	256U

/**
 * struct rdg_tunables - The protocol's settings. The environment may change them at any time.
 * @peer_timeout_ms: How long datagrams wait for a path, unless their flow has its own timeout.
 * @heartbeat_ms: Time without a received frame after which a busy connection is probed.
 * @dead_ms: Time after which a silent connection is closed.
 * @idle_ms: Time after which an unused association or class connection is closed.
 * @eager_frames: With fewer frames than this in flight, a frame is sent even if it is not full.
 * @coalesce_us: The longest time for which a stream's datagram waits for others.
 * @inflight_frames: Maximum number of frames in flight on a connection.
 * @receive_frames: Maximum number of receive buffers posted on a connection.
 * @transfer_bytes: A connection requests no more chunks while this many bytes are outstanding.
 *	If it is 0, the limit follows the connection's rate.
 * @port_bytes: Limit on the bytes in flight on an RDMA port while classes compete.
 * @ack_timeout: The device retransmits a packet after 4096 ns << @ack_timeout.
 */
struct rdg_tunables {
	u32 peer_timeout_ms;
	u32 heartbeat_ms;
	u32 dead_ms;
	u32 idle_ms;
	u32 eager_frames;
	u32 coalesce_us;
	u32 inflight_frames;
	u32 receive_frames;
	u32 transfer_bytes;
	u32 port_bytes;
	u32 ack_timeout;
};

#define RDG_TUNABLES_DEFAULT {		\
	.peer_timeout_ms = 60000,	\
	.heartbeat_ms = 50,		\
	.dead_ms = 3000,		\
	.idle_ms = 60000,		\
	.eager_frames = 2,		\
	.coalesce_us = 500,		\
	.inflight_frames = 16,		\
	.receive_frames = 32,		\
	.port_bytes = 256U << 10,	\
	.ack_timeout = 16,		\
}

/**
 * struct rdg_scan - A list that the timer visits in passes, RDG_WORK_BUDGET entries per tick.
 * @entries: New entries, and those that the current pass has visited.
 * @pending: Entries that the current pass has not visited.
 * @next_pass_ns: When the next pass starts.
 */
struct rdg_scan {
	struct list_head entries;
	struct list_head pending;
	u64 next_pass_ns;
};

enum rdg_assoc_state {
	RDG_ASSOC_OPEN,
	RDG_ASSOC_CLOSE_REQUESTED,	/* sent CLOSE_REQUEST; sends no data meanwhile */
	RDG_ASSOC_CLOSING,		/* sends CLOSE; accepts no more records */
};

enum rdg_peer_event {
	RDG_PEER_NONE,
	RDG_PEER_UP,
	RDG_PEER_DOWN,
	RDG_PEER_RESTARTED,
};

/**
 * struct rdg_addr_list - The addresses of one host's RDMA ports.
 * @serial: Incremented on each change.
 * @count: Number of entries in @addrs.
 * @addrs: The addresses.
 */
struct rdg_addr_list {
	u32 serial;
	u32 count;
	struct rdg_wire_addr addrs[RDG_MAX_ADDRS];
};

/**
 * struct rdg_session - Identifies the state of both ends. A reset replaces the nonces.
 * @nonce: This end's nonce.
 * @peer_nonce: The peer's nonce, or 0 before the first handshake.
 * @pending_peer_nonce: The nonce of the last connection request that did not match @peer_nonce.
 * @is_confirmed: The peer has @nonce and may not discard it, so losing it means a restart.
 * @peer_handle: The peer's handle for the association, or 0.
 * @reset_count: Number of resets. A group message received before a reset is ignored.
 */
struct rdg_session {
	u64 nonce;
	u64 peer_nonce;
	u64 pending_peer_nonce;
	bool is_confirmed;
	u32 peer_handle;
	u32 reset_count;
};

/**
 * struct rdg_flow_table - The flows of an association, in both directions.
 * @tx: Sending flows, by slot.
 * @rx: Receiving flows, by slot.
 * @last_generation: The last value used as a generation, an operation id or a chunk serial.
 * @nr_tx: Number of sending flows.
 * @nr_rx: Number of receiving flows, without the transient ones.
 * @nr_sending: Number of sending flows that are on a flow queue.
 * @nr_transient: Number of transient receiving flows.
 * @idle_scan: Sending flows that are on no flow queue.
 * @sending_scan: Sending flows that are on a flow queue.
 * @reclaim_scan: Receiving flows that may hold receive queue space.
 * @deadline_scan: Sending flows that have datagrams with deadlines.
 * @resume_list: Receiving flows that were woken. Adding to it needs no lock.
 * @resume_batch: Flows taken from @resume_list and not yet resumed.
 * @unassigned: The flow queue for flows that have no connection.
 */
struct rdg_flow_table {
	struct xarray tx;
	struct xarray rx;
	u64 last_generation;
	u32 nr_tx;
	u32 nr_rx;
	u32 nr_sending;
	u32 nr_transient;
	struct rdg_scan idle_scan;
	struct rdg_scan sending_scan;
	struct rdg_scan reclaim_scan;
	struct rdg_scan deadline_scan;
	struct llist_head resume_list;
	struct llist_node *resume_batch;
	struct rdg_flow_queue unassigned;
};

/**
 * struct rdg_slot_reports - State for SLOTS records, which let a receiver free unused flows.
 * @count: One more than the highest slot that the peer may have state for.
 * @next_report_slot: The first slot of the next record.
 * @next_report_ns: When the next report starts, or RDG_NEVER.
 * @expired_generation: An unknown receiving flow is refused if its generation is not above this.
 */
struct rdg_slot_reports {
	u32 count;
	u32 next_report_slot;
	u64 next_report_ns;
	u64 expired_generation;
};

/**
 * struct rdg_group_table - The subscribers and subscriptions between the two hosts.
 * @subscribers: The peer's subscriptions to this host's groups, by handle.
 * @nr_subscribers: Number of @subscribers.
 * @expel_unsent: Expelled subscribers to which RDG_GROUP_EXPELLED must be sent.
 * @expel_unacked: Expelled subscribers that have not replied to it.
 * @subscriptions: This host's subscriptions to the peer's groups, by handle.
 * @subscriptions_by_group: Those that have not failed, by group address.
 * @nr_subscriptions: Number of @subscriptions.
 * @pending_joins: Subscriptions that the peer has not confirmed.
 * @next_resend_ns: When group messages without a reply are next retransmitted.
 */
struct rdg_group_table {
	struct rb_root subscribers;
	u32 nr_subscribers;
	struct list_head expel_unsent;
	struct list_head expel_unacked;
	struct rb_root subscriptions;
	struct rb_root subscriptions_by_group;
	u32 nr_subscriptions;
	struct list_head pending_joins;
	u64 next_resend_ns;
};

/**
 * struct rdg_channel_table - The channels that carry remote operations, in both directions.
 * @flows: Sending flows that have operations, served round-robin.
 * @busy_mask: A bit for each of @chunks that is in use.
 * @chunks: The initiator's end of each outgoing channel.
 * @response_slots: The target's end of each incoming channel.
 */
struct rdg_channel_table {
	struct list_head flows;
	u32 busy_mask;
	struct rdg_chunk chunks[RDG_CHANNELS];
	struct rdg_response_slot response_slots[RDG_CHANNELS];
};

/**
 * struct rdg_rail_table - The rails of an association, and when to connect them.
 * @rails: The rails. The first has the association's own addresses.
 * @local_addrs: This host's addresses.
 * @peer_addrs: The peer's addresses.
 * @down_since_ns: When the last path was lost, or RDG_NEVER once a path is confirmed.
 * @connect_until_ns: Until then, connect even if there is nothing to send.
 * @fast_retry_until_ns: Until then, retry more often, since a flow is about to time out.
 * @no_listener_until_ns: Until then, the peer is known to have no listener.
 * @next_probe_ns: When a dormant association next tries to connect.
 */
struct rdg_rail_table {
	struct rdg_rail rails[RDG_MAX_RAILS];
	struct rdg_addr_list local_addrs;
	struct rdg_addr_list peer_addrs;
	u64 down_since_ns;
	u64 connect_until_ns;
	u64 fast_retry_until_ns;
	u64 no_listener_until_ns;
	u64 next_probe_ns;
};

/**
 * struct rdg_assoc - The traffic of one lane between one local and one remote address.
 * @tunables: The settings.
 * @classes: The host's traffic classes. Set by the environment.
 * @state: Progress of the close handshake.
 * @is_loopback: Both addresses belong to this host. Set by the environment.
 * @lane: 0, or its index among the further lanes; see lane.c. Set by the environment.
 * @nr_further_lanes: In lane 0, the number of other lanes, which keep it open.
 * @is_leader: This end has the lower address, and breaks ties.
 * @suspended: This host no longer has the local address.
 * @dormant: It has been unused and without a path for a long time.
 * @frame_bytes: The longest frame that this end accepts.
 * @handle: Identifies it in connection requests on secondary rails. Set by the environment.
 * @classes_needing_conn: A bit for each class with flows on a connection that does not match it.
 * @sched_grant_pending: A connection has got a grant, so rdg_assoc_transmit() must loop again.
 * @is_transmit_deferred: The timer is armed for rdg_txflow_defer_transmit().
 * @class_next_connect_ns: For each class, the earliest time of its next connection attempt.
 * @conns: The connections that are not closed, oldest first.
 * @nr_watchers: Number of sockets and subscriptions that keep it connected.
 * @last_event: The last event reported to the environment.
 * @last_event_ns: When @last_event was reported.
 * @timer_expiry_ns: When the timer expires, or RDG_NEVER.
 * @state_since_ns: When @state was entered.
 * @last_used_ns: Time of the last received traffic or handshake.
 * @last_handshake_ns: When a connection was last accepted or established.
 * @session: The nonces.
 * @flows: The flows.
 * @slots: State for SLOTS records.
 * @groups: Subscribers and subscriptions.
 * @channels: Channels for remote operations.
 * @paths: The rails.
 *
 * The environment allocates it, and may call rdg_assoc_destroy() once rdg_assoc_can_destroy()
 * returns true.
 */
struct rdg_assoc {
	const struct rdg_tunables *tunables;
	struct rdg_classes *classes;
	enum rdg_assoc_state state;
	bool is_loopback;
	u8 lane;
	u8 nr_further_lanes;
	bool is_leader;
	bool suspended;
	bool dormant;
	u32 frame_bytes;
	u32 handle;

	u8 classes_needing_conn;
	bool sched_grant_pending;
	bool is_transmit_deferred;
	u64 class_next_connect_ns[RDG_CLASSES];

	struct list_head conns;

	u32 nr_watchers;
	enum rdg_peer_event last_event;
	u64 last_event_ns;

	u64 timer_expiry_ns;
	u64 state_since_ns;
	u64 last_used_ns;
	u64 last_handshake_ns;

	struct rdg_session session;
	struct rdg_flow_table flows;
	struct rdg_slot_reports slots;
	struct rdg_group_table groups;
	struct rdg_channel_table channels;
	struct rdg_rail_table paths;
};

/* assoc.c */
void rdg_assoc_init(struct rdg_assoc *assoc, const struct rdg_tunables *tunables,
		    const struct rdg_ip *local, const struct rdg_ip *remote, u32 frame_bytes);
void rdg_assoc_destroy(struct rdg_assoc *assoc);
void rdg_assoc_tick(struct rdg_assoc *assoc);
void rdg_assoc_start_close(struct rdg_assoc *assoc);
void rdg_assoc_update_watchers(struct rdg_assoc *assoc, bool add);
void rdg_assoc_set_suspended(struct rdg_assoc *assoc, bool suspended);
void rdg_assoc_request_path(struct rdg_assoc *assoc);
void rdg_assoc_evict(struct rdg_assoc *assoc);
bool rdg_assoc_can_destroy(const struct rdg_assoc *assoc);

/* rail.c */
void rdg_assoc_set_local_addrs(struct rdg_assoc *assoc, const struct rdg_wire_addr *addrs,
			       u32 count);

/* class_conn.c */
void rdg_assoc_reclassify(struct rdg_assoc *assoc);

/* op_initiator.c */
void rdg_chunk_handle_mr_invalidated(struct rdg_assoc *assoc, u32 channel);

/* op_target.c */
void rdg_conn_complete_request(struct rdg_conn *conn, u32 channel, enum rdg_op_status status);

/**
 * rdg_txflow_is_congested() - Test whether a flow is blocked by the receiver's queue.
 * @flow: The flow.
 *
 * Return: True if the next datagram waits for receive space, not for the path or an
 *	operation.
 */
static inline bool rdg_txflow_is_congested(const struct rdg_txflow *flow)
{
	if (flow->assoc->is_loopback)
		return flow->nr_msgs &&
		       !list_first_entry(&flow->msgs, struct rdg_msg, node)->waits_for_op;
	return flow->cursor && !flow->cursor->waits_for_op && !flow->backlog;
}

#endif
