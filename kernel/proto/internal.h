/* SPDX-License-Identifier: GPL-2.0 */
/* Declarations and helpers that only the protocol's own files use. */
#ifndef RDG_PROTO_INTERNAL_H
#define RDG_PROTO_INTERNAL_H

#include "proto/env.h"
#include "proto/lane.h"

/* How long a STATUS may be delayed, so that it can share a frame with other records. */
#define RDG_ACK_DELAY_NS	(4 * RDG_MS)

/* Added to a flow's timeout, so that a path that has just recovered has time to connect. */
#define RDG_TIMEOUT_GRACE_NS	(500 * RDG_MS)
#define RDG_MAX_SWEEP_PERIOD_MS	5000U

#define RDG_MIN_QUEUE_LIMIT		4U
#define RDG_QUEUE_LIMIT_HOLD_NS		(250 * RDG_MS)

#define rdg_get_tunable(assoc, name)	READ_ONCE((*(assoc)->tunables).name)

/* Make the association's timer expire no later than @time_ns. */
static inline void rdg_arm_timer(struct rdg_assoc *assoc, u64 time_ns)
{
	if (time_ns < assoc->timer_expiry_ns) {
		assoc->timer_expiry_ns = time_ns;
		rdg_env_set_timer(assoc, time_ns);
	}
}

/* Return true if @time_ns has been reached. Otherwise arm the timer for it. */
static inline bool rdg_check_or_arm_timer(struct rdg_assoc *assoc, u64 time_ns, u64 now_ns)
{
	if (time_ns > now_ns)
		rdg_arm_timer(assoc, time_ns);
	return time_ns <= now_ns;
}

/* Start a pass over @scan no later than @time_ns. */
static inline void rdg_scan_schedule(struct rdg_assoc *assoc, struct rdg_scan *scan, u64 time_ns)
{
	scan->next_pass_ns = min(scan->next_pass_ns, time_ns);
	rdg_arm_timer(assoc, time_ns);
}

static inline bool rdg_scan_is_empty(const struct rdg_scan *scan)
{
	return list_empty(&scan->entries) && list_empty(&scan->pending);
}

static inline bool rdg_flow_queue_has_ready_flow(const struct rdg_flow_queue *queue)
{
	return !list_empty(&queue->ready) || !list_empty(&queue->sparse);
}

static inline bool rdg_assoc_is_in_use(const struct rdg_assoc *assoc)
{
	return assoc->flows.nr_tx || assoc->nr_watchers;
}

/* The connection of @flow, or NULL if it has no datagrams or no path. */
static inline const struct rdg_conn *rdg_txflow_get_conn(const struct rdg_txflow *flow)
{
	if (!flow->flow_queue || flow->flow_queue == &flow->assoc->flows.unassigned)
		return NULL;
	return container_of(flow->flow_queue, struct rdg_conn, flow_queue);
}

/* True if @assoc is a further lane that must try to connect, although no flow uses it yet. */
static inline bool rdg_lane_is_requested(const struct rdg_assoc *assoc)
{
	return assoc->lane && rdg_env_now_ns() < assoc->paths.connect_until_ns;
}

/* The minimum time for which an unused flow, or the peer's state for it, is kept. */
static inline u64 rdg_get_sweep_period_ns(const struct rdg_assoc *assoc)
{
	return min_t(u32, rdg_get_tunable(assoc, idle_ms), RDG_MAX_SWEEP_PERIOD_MS) * RDG_MS;
}

static inline bool rdg_conn_is_connected(const struct rdg_conn *conn)
{
	return conn->state == RDG_CONN_UP || conn->state == RDG_CONN_SILENT;
}

/* True if the environment has not yet sent the connection request of @conn. */
static inline bool rdg_conn_is_in_setup(const struct rdg_conn *conn)
{
	return conn->state == RDG_CONN_CONNECTING && !conn->connect_sent;
}

static inline bool rdg_conn_is_base(const struct rdg_conn *conn)
{
	return !conn->class && !conn->tos;
}

static inline struct rdg_msg *rdg_txflow_get_next_msg(const struct rdg_txflow *flow,
						      struct rdg_msg *msg)
{
	return list_is_last(&msg->node, &flow->msgs) ? NULL : list_next_entry(msg, node);
}

static inline u32 rdg_frame_get_space(const struct rdg_frame *frame)
{
	return frame->size - frame->len;
}

static inline u64 rdg_conn_get_heartbeat_ns(const struct rdg_conn *conn)
{
	return rdg_get_tunable(conn->assoc, heartbeat_ms) * RDG_MS;
}

static inline u32 rdg_conn_get_max_inflight(const struct rdg_conn *conn)
{
	u32 max_frames = rdg_get_tunable(conn->assoc, inflight_frames);

	return min(conn->queue_limit.max_frames ?: max_frames, max_frames);
}

/*
 * Enable the queue limit of @flow's connection if @msg is sensitive to latency: it has a
 * deadline, or it is a small datagram of a nearly empty flow that shares the connection with
 * bulk traffic.
 */
static inline void rdg_queue_limit_check_msg(const struct rdg_txflow *flow,
					     const struct rdg_msg *msg)
{
	struct rdg_conn *conn = container_of(flow->flow_queue, struct rdg_conn, flow_queue);

	if (flow->flow_queue == &flow->assoc->flows.unassigned ||
	    conn->tx_inflight < RDG_MIN_QUEUE_LIMIT)
		return;
	if (msg->deadline_ns ||
	    (conn->flow_queue.nr_sending > 1 && msg->len <= conn->short_frame_bytes / 2 &&
	     flow->cursor == msg && rdg_txflow_get_queued_bytes(flow) <= conn->short_frame_bytes &&
	     conn->last_rx_ns < conn->queue_limit.saturated_until))
		conn->queue_limit.limited_until = rdg_env_now_ns() + RDG_QUEUE_LIMIT_HOLD_NS;
}

/* assoc.c */
void rdg_scan_run(struct rdg_assoc *assoc, struct rdg_scan *scan, u64 now_ns, u64 next_pass_ns,
		  void (*visit)(struct list_head *node, u64 now_ns));
void rdg_assoc_reset(struct rdg_assoc *assoc);
void rdg_assoc_handle_peer_restart(struct rdg_assoc *assoc);
void rdg_assoc_handle_path_change(struct rdg_assoc *assoc);
void rdg_assoc_handle_path_restored(struct rdg_assoc *assoc);
void rdg_assoc_handle_close_record(struct rdg_conn *conn, enum rdg_record_type type);

/* class_conn.c */
bool rdg_conn_matches_class(const struct rdg_conn *conn, u8 class);
void rdg_class_request_conn(struct rdg_assoc *assoc, u8 class);
void rdg_txflow_move_to_class_conn(struct rdg_txflow *flow, u64 now_ns);
void rdg_classes_tick(struct rdg_assoc *assoc, u64 now_ns);

/* deadline.c */
void rdg_deadline_track_msg(struct rdg_txflow *flow, const struct rdg_msg *msg);
bool rdg_deadline_drop_expired(struct rdg_txflow *flow, u64 now_ns);
void rdg_deadlines_tick(struct rdg_assoc *assoc, u64 now_ns);

/* sched.c */
bool rdg_sched_is_required(const struct rdg_conn *conn);
bool rdg_sched_request_grant(struct rdg_conn *conn, u32 frames);
u32 rdg_sched_get_frame_size(const struct rdg_conn *conn);
void rdg_sched_consume_grant(struct rdg_conn *conn, u32 len, u32 requested_bytes);
void rdg_sched_complete_frame(struct rdg_conn *conn, u32 len);
void rdg_sched_tick(struct rdg_conn *conn, u64 now_ns);
void rdg_sched_deactivate(struct rdg_conn *conn, bool discard_inflight);

/* conn.c */
void rdg_conn_start(struct rdg_conn *conn, struct rdg_assoc *assoc, struct rdg_rail *rail,
		    enum rdg_conn_state state);
void rdg_conn_handle_rx_activity(struct rdg_conn *conn, u8 flags, u64 now_ns);
void rdg_conn_confirm_path(struct rdg_conn *conn);
void rdg_conn_probe(struct rdg_conn *conn, u64 now_ns);
void rdg_conn_tick(struct rdg_conn *conn, u64 now_ns);

/* queue_limit.c */
void rdg_queue_limit_check_saturation(struct rdg_conn *conn, const struct rdg_txflow *flow);
void rdg_queue_limit_account_post(struct rdg_conn *conn, u32 len);
void rdg_queue_limit_account_completion(struct rdg_conn *conn);
void rdg_queue_limit_account_chunk(struct rdg_conn *conn, u32 len);
bool rdg_queue_limit_allows_request(const struct rdg_conn *conn);

/* transmit.c */
void *rdg_frame_add_record(struct rdg_frame *frame, enum rdg_record_type type, u32 size);

/* fanout.c */
void rdg_fanout_notify_members(struct rdg_subscription *subscription);

/* subscriber.c */
enum rdg_group_msg_type rdg_subscriber_add(struct rdg_assoc *assoc,
					   const struct rdg_group_addr *group, __be32 handle);
void rdg_subscriber_remove(struct rdg_assoc *assoc, __be32 handle);
void rdg_subscriber_record_progress(const struct rdg_txflow *flow);
u64 rdg_subscriber_get_progress_ns(const struct rdg_txflow *flow);
void rdg_subscriber_handle_error(struct rdg_txflow *flow, int error);
void rdg_subscribers_free(struct rdg_assoc *assoc);

/* subscription.c */
void rdg_subscription_update_loss_count(const struct rdg_rxflow *flow);
void rdg_subscription_arm_timeout_check(const struct rdg_rxflow *flow);
void rdg_groups_resend_msgs(struct rdg_assoc *assoc);
void rdg_groups_tick(struct rdg_assoc *assoc, u64 now_ns);
void rdg_subscriptions_reset(struct rdg_assoc *assoc);

/* slots.c */
void rdg_slots_schedule_report(struct rdg_assoc *assoc);
void rdg_slots_tick(struct rdg_conn *conn, u64 now_ns);
bool rdg_slots_write_report(struct rdg_assoc *assoc, struct rdg_wire_slots *wire);
int rdg_slots_handle_report(struct rdg_assoc *assoc, const struct rdg_wire_slots *wire);

/* flow_queue.c */
void rdg_flow_queue_init(struct rdg_flow_queue *queue);
struct rdg_flow_queue *rdg_flow_queue_select(struct rdg_assoc *assoc, u8 class, u64 now_ns);
void rdg_flow_queue_move_rxflows(struct rdg_flow_queue *from, struct rdg_flow_queue *to);
void rdg_flow_queue_migrate_all(struct rdg_assoc *assoc, struct rdg_flow_queue *queue);
void rdg_flow_queues_balance(struct rdg_assoc *assoc, u64 now_ns);

/* loopback.c */
int rdg_loopback_open(struct rdg_txflow *flow);
void rdg_loopback_close(struct rdg_txflow *flow);
void rdg_loopback_deliver(struct rdg_txflow *flow);
void rdg_loopback_resume(struct rdg_rxflow *rx);
void rdg_loopback_report_reading(const struct rdg_rxflow *rx);
void rdg_loopback_cancel_reservation(struct rdg_txflow *flow);

/* op.c */
void rdg_op_mark_issued(struct rdg_op *op);
void rdg_op_record_status(struct rdg_op *op, enum rdg_op_status status, u64 value);
void rdg_op_complete_chunk(struct rdg_op *op);
void rdg_ops_abort(struct rdg_txflow *flow, int error);

/* op_initiator.c */
void rdg_chunks_orphan(struct rdg_conn *conn);
void rdg_chunks_abort(struct rdg_txflow *flow, int error);
bool rdg_conn_poll_requests(const struct rdg_conn *conn);
void rdg_conn_write_requests(struct rdg_conn *conn, struct rdg_frame *frame);
int rdg_conn_handle_result(struct rdg_conn *conn, const struct rdg_wire_result *result);

/* op_target.c */
void rdg_response_slots_orphan(struct rdg_conn *conn);
int rdg_conn_handle_request(struct rdg_conn *conn, const struct rdg_wire_request *wire);
void rdg_conn_write_results(struct rdg_conn *conn, struct rdg_frame *frame);

/* rail.c */
struct rdg_rail *rdg_rail_find(struct rdg_assoc *assoc, const struct rdg_ip *local,
			       const struct rdg_ip *remote);
void rdg_rail_back_off(struct rdg_assoc *assoc, struct rdg_rail *rail, u64 start_ns);
void rdg_rail_delay_connect(struct rdg_assoc *assoc, struct rdg_rail *rail, u64 now_ns);
u64 rdg_rail_get_hold_down_ns(const struct rdg_rail *rail);
void rdg_rail_record_flap(const struct rdg_conn *conn, u64 now_ns);
void rdg_rails_delay_secondary(struct rdg_assoc *assoc, u64 now_ns);
void rdg_rails_connect(struct rdg_assoc *assoc, u64 now_ns);
void rdg_rails_clear_peer_addrs(struct rdg_assoc *assoc);
void rdg_assoc_write_addr_list(const struct rdg_assoc *assoc, struct rdg_wire_addr_list *wire);
int rdg_assoc_handle_addr_list(struct rdg_assoc *assoc, const struct rdg_wire_addr_list *wire);

/* rxflow.c */
struct rdg_rxflow *rdg_rxflow_create(struct rdg_assoc *assoc, u32 slot, u64 generation);
void rdg_rxflow_start_generation(struct rdg_rxflow *flow, u64 generation, __be16 src_port,
				 __be16 dst_port, __be32 group_handle);
void rdg_rxflow_detach_if_stale(struct rdg_rxflow *flow);
bool rdg_rxflow_attach(struct rdg_rxflow *flow);
void rdg_rxflow_detach(struct rdg_rxflow *flow);
void rdg_rxflow_release(struct rdg_rxflow *flow);
void rdg_rxflow_commit(struct rdg_rxflow *flow, struct list_head *msgs);
void rdg_rxflow_schedule_ack(struct rdg_rxflow *flow, bool urgent);
void rdg_rxflow_set_flow_queue(struct rdg_rxflow *flow, struct rdg_flow_queue *queue);
void rdg_rxflow_write_status(struct rdg_rxflow *flow, struct rdg_wire_status *status);
void rdg_rxflows_sweep(struct rdg_assoc *assoc, u64 now_ns);
void rdg_rxflows_free(struct rdg_assoc *assoc);

/* reassemble.c */
int rdg_rxflow_handle_data(struct rdg_conn *conn, const struct rdg_wire_data *data, u32 len);
void rdg_rxflow_retry_admission(struct rdg_rxflow *flow);
void rdg_rxflow_drop_partial(struct rdg_rxflow *flow);
void rdg_rxflow_rewind(struct rdg_rxflow *flow, bool urgent);

/* txflow.c */
void rdg_txflow_start_generation(struct rdg_txflow *flow);
void rdg_txflow_schedule(struct rdg_txflow *flow);
void rdg_txflow_seek(struct rdg_txflow *flow, u32 offset);
void rdg_txflow_move(struct rdg_txflow *flow, struct rdg_flow_queue *queue);
struct rdg_msg *rdg_txflow_pop(struct rdg_txflow *flow);
void rdg_txflow_complete(struct rdg_txflow *flow, struct list_head *msgs, int error);
void rdg_txflow_remove_unsent(struct rdg_txflow *flow, struct rdg_msg *msg,
			      struct list_head *removed);
void rdg_txflow_drop_unsent(struct rdg_txflow *flow, struct rdg_msg *msg, bool drop_following,
			    int error);
void rdg_txflows_restart(struct rdg_assoc *assoc, int unsent_error);
void rdg_txflows_sweep(struct rdg_assoc *assoc, u64 now_ns);

/* packetize.c */
bool rdg_txflow_fail_unsupported_run(struct rdg_txflow *flow, const struct rdg_conn *conn);
void rdg_txflow_write_data(struct rdg_txflow *flow, const struct rdg_conn *conn,
			   struct rdg_frame *frame);
int rdg_txflow_handle_status(struct rdg_conn *conn, const struct rdg_wire_status *status);

#endif
