// SPDX-License-Identifier: GPL-2.0
/*
 * The life cycle of an association: its timer, resets, loss of the path, and the close
 * handshake.
 */
#include "proto/internal.h"

/* How long to wait for a CLOSE_REQUEST to be answered, or for a CLOSE to arrive. */
#define CLOSE_TIMEOUT_NS		(500 * RDG_MS)
/* A shorter outage is not reported to watchers. */
#define PEER_DOWN_DELAY_NS		(1000 * RDG_MS)
#define PATH_REQUEST_DURATION_NS	(1000 * RDG_MS)
#define MAX_PROBE_INTERVAL_NS		(3600000 * RDG_MS)

static void init_scan(struct rdg_scan *scan)
{
	INIT_LIST_HEAD(&scan->entries);
	INIT_LIST_HEAD(&scan->pending);
}

/*
 * Visit up to RDG_WORK_BUDGET entries of @scan, which bounds the time under the association's
 * lock. Continues the current pass, or starts one if it is due; the following pass then starts
 * by @next_pass_ns. @visit may add and remove any entry.
 */
void rdg_scan_run(struct rdg_assoc *assoc, struct rdg_scan *scan, u64 now_ns, u64 next_pass_ns,
		  void (*visit)(struct list_head *node, u64 now_ns))
{
	u32 budget = RDG_WORK_BUDGET;

	if (list_empty(&scan->pending) && scan->next_pass_ns <= now_ns) {
		scan->next_pass_ns = next_pass_ns;
		list_splice_init(&scan->entries, &scan->pending);
	}
	for (; budget && !list_empty(&scan->pending); budget--) {
		struct list_head *node = scan->pending.next;

		list_move_tail(node, &scan->entries);
		visit(node, now_ns);
	}
	rdg_arm_timer(assoc, list_empty(&scan->pending) ? scan->next_pass_ns : now_ns);
}

static void set_assoc_state(struct rdg_assoc *assoc, enum rdg_assoc_state state)
{
	if (assoc->state == state)
		return;
	assoc->state = state;
	if (state != RDG_ASSOC_OPEN)
		assoc->session.is_confirmed = false;
	assoc->state_since_ns = rdg_env_now_ns();
	rdg_arm_timer(assoc, 0);
}

static void reset_nonces(struct rdg_assoc *assoc)
{
	assoc->session.nonce = rdg_env_get_random() ?: 1;
	assoc->session.peer_nonce = 0;
	assoc->session.is_confirmed = false;
}

/**
 * rdg_assoc_init() - Initialize an association.
 * @assoc: The association.
 * @tunables: The settings, which must outlive @assoc.
 * @local: The local address.
 * @remote: The peer's address.
 * @frame_bytes: The longest frame that this end accepts.
 *
 * The environment then sets the members handle, classes, is_loopback and lane.
 *
 * Context: Needs no lock.
 */
void rdg_assoc_init(struct rdg_assoc *assoc, const struct rdg_tunables *tunables,
		    const struct rdg_ip *local, const struct rdg_ip *remote, u32 frame_bytes)
{
	memset(assoc, 0, sizeof(*assoc));
	assoc->tunables = tunables;
	assoc->frame_bytes = frame_bytes;
	assoc->is_leader = memcmp(local, remote, sizeof(*local)) < 0;
	assoc->paths.rails[0].local = *local;
	assoc->paths.rails[0].remote = *remote;
	assoc->paths.rails[0].role = RDG_RAIL_ACTIVE;
	assoc->timer_expiry_ns = RDG_NEVER;
	assoc->slots.next_report_ns = RDG_NEVER;
	assoc->last_used_ns = rdg_env_now_ns();
	assoc->paths.down_since_ns = assoc->last_used_ns;
	reset_nonces(assoc);

	xa_init_flags(&assoc->flows.tx, XA_FLAGS_ALLOC);
	xa_init_flags(&assoc->flows.rx, 0);
	init_llist_head(&assoc->flows.resume_list);
	init_scan(&assoc->flows.idle_scan);
	init_scan(&assoc->flows.sending_scan);
	init_scan(&assoc->flows.reclaim_scan);
	init_scan(&assoc->flows.deadline_scan);
	INIT_LIST_HEAD(&assoc->conns);
	INIT_LIST_HEAD(&assoc->channels.flows);
	INIT_LIST_HEAD(&assoc->groups.expel_unsent);
	INIT_LIST_HEAD(&assoc->groups.expel_unacked);
	INIT_LIST_HEAD(&assoc->groups.pending_joins);
	rdg_flow_queue_init(&assoc->flows.unassigned);
}

/**
 * rdg_assoc_destroy() - Close an association's connections, and free its receiving state.
 * @assoc: An association whose sending flows have all been released.
 *
 * A tick or a kick may still be pending on return.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_destroy(struct rdg_assoc *assoc)
{
	WARN_ON_ONCE(assoc->flows.nr_tx);
	rdg_assoc_close_conns(assoc, 0);
	rdg_rxflows_free(assoc);
	rdg_subscribers_free(assoc);
	xa_destroy(&assoc->flows.tx);
}

static void set_dormant(struct rdg_assoc *assoc, bool dormant)
{
	if (assoc->dormant == dormant)
		return;
	assoc->dormant = dormant;
	rdg_env_handle_dormancy_change(assoc);
}

/* Discard all state that is shared with the peer, and generate a new nonce. */
void rdg_assoc_reset(struct rdg_assoc *assoc)
{
	rdg_assoc_close_conns(assoc, 0);
	rdg_rxflows_free(assoc);
	memset(assoc->channels.response_slots, 0, sizeof(assoc->channels.response_slots));
	reset_nonces(assoc);
	assoc->session.reset_count++;
	rdg_rails_clear_peer_addrs(assoc);
	rdg_subscribers_free(assoc);
	rdg_subscriptions_reset(assoc);
	rdg_txflows_restart(assoc, 0);
	set_dormant(assoc, false);
	assoc->paths.rails[0].next_connect_ns = 0;
	set_assoc_state(assoc, RDG_ASSOC_OPEN);
}

static void report_peer_event(struct rdg_assoc *assoc, enum rdg_peer_event event)
{
	if (assoc->last_event == event)
		return;
	rdg_env_report_peer_event(assoc, event);
	assoc->last_event = event;
	assoc->last_event_ns = rdg_env_now_ns();
}

/*
 * Reset @assoc, since the peer has lost its state. That is not reported as a restart if the
 * peer only abandoned a handshake, or accepted this end's CLOSE_REQUEST.
 */
void rdg_assoc_handle_peer_restart(struct rdg_assoc *assoc)
{
	bool confirmed = assoc->session.is_confirmed;

	rdg_assoc_reset(assoc);
	if (!confirmed)
		return;
	if (!assoc->lane)
		rdg_env_add_counter(RDG_COUNT_PEER_RESETS, 1);
	report_peer_event(assoc, RDG_PEER_RESTARTED);
}

/* A connection has changed state. Move stranded flows to one that is up, if there is any. */
void rdg_assoc_handle_path_change(struct rdg_assoc *assoc)
{
	struct rdg_conn *conn;

	rdg_scan_schedule(assoc, &assoc->flows.sending_scan, 0);
	if (!rdg_assoc_find_up_conn(assoc)) {
		assoc->paths.down_since_ns = min(assoc->paths.down_since_ns, rdg_env_now_ns());
		return;
	}
	rdg_flow_queue_migrate_all(assoc, &assoc->flows.unassigned);
	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->state == RDG_CONN_SILENT)
			rdg_flow_queue_migrate_all(assoc, &conn->flow_queue);
	report_peer_event(assoc, RDG_PEER_UP);
}

/* The first connection is coming up. Group messages may have timed out while none was. */
void rdg_assoc_handle_path_restored(struct rdg_assoc *assoc)
{
	set_dormant(assoc, false);
	rdg_groups_resend_msgs(assoc);
}

static void cancel_close_request(struct rdg_assoc *assoc)
{
	if (assoc->state != RDG_ASSOC_CLOSE_REQUESTED)
		return;
	assoc->last_used_ns = rdg_env_now_ns();
	set_assoc_state(assoc, RDG_ASSOC_OPEN);
}

/**
 * rdg_assoc_start_close() - Send the pending acks and a CLOSE record, and then reset.
 * @assoc: The association.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_start_close(struct rdg_assoc *assoc)
{
	struct rdg_conn *close_conn = rdg_assoc_find_up_conn(assoc);
	struct rdg_conn *conn, *next;

	assoc->paths.connect_until_ns = 0;
	if (assoc->is_loopback || assoc->state == RDG_ASSOC_CLOSING)
		return;
	set_assoc_state(assoc, RDG_ASSOC_CLOSING);
	/* A handshake that completed now would confirm a session that is about to be discarded. */
	list_for_each_entry_safe(conn, next, &assoc->conns, node)
		if (!rdg_conn_is_connected(conn))
			rdg_conn_close(conn, 0);
	if (!close_conn)
		return;
	list_for_each_entry(conn, &assoc->conns, node)
		rdg_flow_queue_move_rxflows(&conn->flow_queue, &close_conn->flow_queue);
	close_conn->records_pending |= BIT(RDG_RECORD_CLOSE);
}

/*
 * A peer whose CLOSE_REQUEST gets no reply reconnects, and the request may still arrive: soon
 * after that handshake, or when the silent connection that holds it recovers. Return true if a
 * request that arrives on @conn now may be such a one.
 */
static bool is_close_request_stale(const struct rdg_conn *conn)
{
	return rdg_env_now_ns() <
	       max(conn->assoc->last_handshake_ns, conn->state_since_ns) + CLOSE_TIMEOUT_NS;
}

void rdg_assoc_handle_close_record(struct rdg_conn *conn, enum rdg_record_type type)
{
	struct rdg_assoc *assoc = conn->assoc;

	if (type == RDG_RECORD_CLOSE) {
		/* A CLOSE that this end requested does not mean that the peer is down. */
		if (assoc->state == RDG_ASSOC_OPEN)
			report_peer_event(assoc, RDG_PEER_DOWN);
		rdg_assoc_reset(assoc);
	} else if (type == RDG_RECORD_CLOSE_REJECT) {
		assoc->session.is_confirmed = true;
		cancel_close_request(assoc);
	} else if (assoc->flows.nr_sending || assoc->nr_watchers || is_close_request_stale(conn)) {
		conn->records_pending |= BIT(RDG_RECORD_CLOSE_REJECT);
	} else {
		rdg_assoc_start_close(assoc);
	}
}

/**
 * rdg_assoc_update_watchers() - Add or remove a watcher, which keeps the association connected.
 * @assoc: The association.
 * @add: True to add one, false to remove one.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_update_watchers(struct rdg_assoc *assoc, bool add)
{
	if (add && !assoc->nr_watchers && !assoc->flows.nr_sending &&
	    !rdg_assoc_find_up_conn(assoc)) {
		/* No connection was being attempted, so last_event may be out of date. */
		assoc->last_event = RDG_PEER_NONE;
		assoc->paths.down_since_ns = rdg_env_now_ns();
	}
	assoc->nr_watchers += add ? 1 : -1;
	rdg_arm_timer(assoc, 0);
}

/**
 * rdg_assoc_set_suspended() - Report that the local address was removed or has returned.
 * @assoc: The association.
 * @suspended: True if this host no longer has the address.
 *
 * A host must not receive on any rail for an address that it does not have. The association
 * keeps its state, so nothing is lost if the address returns.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_set_suspended(struct rdg_assoc *assoc, bool suspended)
{
	assoc->suspended = suspended;
	if (suspended)
		rdg_assoc_close_conns(assoc, 0);
	else
		assoc->paths.rails[0].next_connect_ns = 0;
	rdg_arm_timer(assoc, 0);
}

/**
 * rdg_assoc_request_path() - Try to connect for the next second, even if nothing is queued.
 * @assoc: The association.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_request_path(struct rdg_assoc *assoc)
{
	assoc->paths.connect_until_ns = rdg_env_now_ns() + PATH_REQUEST_DURATION_NS;
	rdg_arm_timer(assoc, 0);
}

/**
 * rdg_assoc_evict() - End an association's dormancy, and reset it if it is unused.
 * @assoc: The association.
 *
 * Called when there are too many dormant associations. The peer sees a restart.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_evict(struct rdg_assoc *assoc)
{
	if (assoc->dormant && !rdg_assoc_is_in_use(assoc))
		rdg_assoc_reset(assoc);
	set_dormant(assoc, false);
}

/**
 * rdg_assoc_can_destroy() - Test whether rdg_assoc_destroy() may be called.
 * @assoc: The association.
 *
 * Context: The association's lock is held.
 * Return: True if it has no sending flow, no watcher and no state shared with the peer, and is not
 *	kept for a lane.
 */
bool rdg_assoc_can_destroy(const struct rdg_assoc *assoc)
{
	return !assoc->session.peer_nonce && !rdg_assoc_is_in_use(assoc) &&
	       !assoc->nr_further_lanes && !rdg_lane_is_requested(assoc);
}

/*
 * The peer may be waiting to retransmit, with a timeout of any length, so the state is kept
 * until the peer agrees to close or has restarted. To detect either, mark @assoc dormant and
 * try to connect at growing intervals.
 */
static void probe_if_dormant(struct rdg_assoc *assoc, u64 now_ns)
{
	u32 idle_ms = rdg_get_tunable(assoc, idle_ms);
	u64 interval_ns = max(rdg_get_tunable(assoc, peer_timeout_ms), idle_ms) * RDG_MS;
	u64 idle_since_ns = max(assoc->paths.down_since_ns, assoc->last_used_ns);
	u64 probe_ns = assoc->dormant ? assoc->paths.next_probe_ns : idle_since_ns + interval_ns;

	if (!rdg_check_or_arm_timer(assoc, probe_ns, now_ns))
		return;
	set_dormant(assoc, true);
	assoc->paths.connect_until_ns = max(assoc->paths.connect_until_ns, now_ns + 1);
	interval_ns = max(interval_ns, min(now_ns - idle_since_ns, MAX_PROBE_INTERVAL_NS));
	assoc->paths.next_probe_ns = now_ns + interval_ns;
	rdg_arm_timer(assoc, assoc->paths.next_probe_ns);
}

static void handle_no_path(struct rdg_assoc *assoc, u64 now_ns)
{
	u64 since_ns = max(assoc->paths.down_since_ns, assoc->last_event_ns);

	/* The delay restarts at last_event_ns, since a restart event shows that the peer was up. */
	if (assoc->nr_watchers && assoc->last_event != RDG_PEER_DOWN &&
	    rdg_check_or_arm_timer(assoc, since_ns + PEER_DOWN_DELAY_NS, now_ns))
		report_peer_event(assoc, RDG_PEER_DOWN);
	if (rdg_lane_is_requested(assoc))
		rdg_arm_timer(assoc, assoc->paths.connect_until_ns);
	if (!rdg_assoc_is_in_use(assoc) && assoc->session.peer_nonce)
		probe_if_dormant(assoc, now_ns);
}

static void request_close_if_idle(struct rdg_assoc *assoc, struct rdg_conn *conn, u64 now_ns)
{
	u64 timeout_ns = rdg_get_tunable(assoc, idle_ms) * RDG_MS;

	if (rdg_assoc_is_in_use(assoc) || assoc->nr_further_lanes ||
	    assoc->state != RDG_ASSOC_OPEN ||
	    !rdg_check_or_arm_timer(assoc, assoc->last_used_ns + timeout_ns, now_ns))
		return;
	conn->records_pending |= BIT(RDG_RECORD_CLOSE_REQUEST);
	set_assoc_state(assoc, RDG_ASSOC_CLOSE_REQUESTED);
}

static void check_close_timeout(struct rdg_assoc *assoc, u64 now_ns)
{
	if (assoc->state == RDG_ASSOC_OPEN)
		return;
	if (rdg_assoc_find_up_conn(assoc) &&
	    !rdg_check_or_arm_timer(assoc, assoc->state_since_ns + CLOSE_TIMEOUT_NS, now_ns))
		return;
	if (assoc->state == RDG_ASSOC_CLOSING) {
		rdg_assoc_reset(assoc);
		return;
	}
	/*
	 * The CLOSE_REQUEST got no reply. The peer may be discarding records, so these
	 * connections must carry no more data. The next hello shows whether it still has the
	 * association's state.
	 */
	rdg_assoc_close_conns(assoc, 0);
	cancel_close_request(assoc);
}

/**
 * rdg_assoc_tick() - Run an association's timers.
 * @assoc: The association.
 *
 * Each step arms the timer for its own next deadline. An early or extra call is harmless.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_tick(struct rdg_assoc *assoc)
{
	u64 now_ns = rdg_env_now_ns();
	struct rdg_conn *conn, *next;

	assoc->timer_expiry_ns = RDG_NEVER;
	rdg_deadlines_tick(assoc, now_ns);
	list_for_each_entry_safe(conn, next, &assoc->conns, node)
		rdg_conn_tick(conn, now_ns);
	check_close_timeout(assoc, now_ns);
	rdg_txflows_sweep(assoc, now_ns);
	rdg_rxflows_sweep(assoc, now_ns);
	if (assoc->is_loopback)
		return;

	if (rdg_assoc_find_up_conn(assoc) && assoc->state == RDG_ASSOC_OPEN)
		rdg_classes_tick(assoc, now_ns);
	conn = rdg_assoc_find_up_conn(assoc);
	if (conn) {
		rdg_flow_queues_balance(assoc, now_ns);
		rdg_slots_tick(conn, now_ns);
		rdg_groups_tick(assoc, now_ns);
		request_close_if_idle(assoc, conn, now_ns);
	} else {
		handle_no_path(assoc, now_ns);
	}
	rdg_rails_connect(assoc, now_ns);
}
