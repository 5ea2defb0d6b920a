// SPDX-License-Identifier: GPL-2.0
/*
 * The state machine of a connection, and its heartbeat.
 *
 * Moving flows off a connection is cheap and always safe, so after a short probe timeout it is
 * marked silent and its flows move. One lost packet causes that too, so the silence counts as an
 * outage only once the device has had time to retransmit. The connection is closed only after
 * the much longer dead_ms, since it may just be busy.
 */
#include "proto/internal.h"

#define HANDSHAKE_TIMEOUT_NS	(15000 * RDG_MS)
#define IDLE_HEARTBEAT_NS	(1000 * RDG_MS)
#define DATA_IDLE_TIMEOUT_NS	(1000 * RDG_MS)
/* A conforming leader never leaves more duplicates than this open on one rail. */
#define MAX_DUPLICATE_CONNS	3
#define ACK_TIMEOUT_UNIT_NS	4096ULL

static const u8 valid_old_states[] = {
	[RDG_CONN_CONNECTING] = BIT(RDG_CONN_NEW),
	[RDG_CONN_ACCEPTING] = BIT(RDG_CONN_NEW),
	[RDG_CONN_UP] = BIT(RDG_CONN_CONNECTING) | BIT(RDG_CONN_ACCEPTING) | BIT(RDG_CONN_SILENT),
	[RDG_CONN_SILENT] = BIT(RDG_CONN_UP),
	[RDG_CONN_CLOSED] = BIT(RDG_CONN_CONNECTING) | BIT(RDG_CONN_ACCEPTING) | BIT(RDG_CONN_UP) |
			    BIT(RDG_CONN_SILENT),
};

static void set_conn_state(struct rdg_conn *conn, enum rdg_conn_state new_state, int error)
{
	enum rdg_conn_state old_state = conn->state;
	struct rdg_assoc *assoc = conn->assoc;
	u64 now_ns = rdg_env_now_ns();

	if (WARN_ON_ONCE(!(valid_old_states[new_state] & BIT(old_state))))
		return;
	if (new_state == RDG_CONN_UP && !rdg_assoc_find_up_conn(assoc))
		rdg_assoc_handle_path_restored(assoc);
	conn->state = new_state;
	conn->state_since_ns = now_ns;

	if (new_state != RDG_CONN_UP)
		rdg_sched_deactivate(conn, true);
	if (new_state == RDG_CONN_UP && (old_state != RDG_CONN_SILENT || conn->in_outage)) {
		conn->hold_down_end_ns = now_ns + rdg_rail_get_hold_down_ns(conn->rail);
		conn->in_outage = false;
	} else if (new_state == RDG_CONN_CLOSED) {
		list_del(&conn->node);
		rdg_flow_queue_migrate_all(assoc, &conn->flow_queue);
		rdg_chunks_orphan(conn);
		rdg_response_slots_orphan(conn);
	}
	rdg_assoc_handle_path_change(assoc);
	rdg_env_handle_conn_state(conn, old_state, error);
}

static void begin_outage(struct rdg_conn *conn, u64 now_ns)
{
	if (!conn->in_outage && rdg_conn_is_base(conn))
		rdg_rail_record_flap(conn, now_ns);
	conn->in_outage = true;
}

/**
 * rdg_conn_close() - Close a connection, and move its flows to the others.
 * @conn: The connection. Nothing happens if it is closed already.
 * @error: A positive errno, or 0 for an orderly close.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_close(struct rdg_conn *conn, int error)
{
	bool rail_failed = error && rdg_conn_is_base(conn);
	enum rdg_conn_state old_state = conn->state;
	u64 now_ns = rdg_env_now_ns();

	if (old_state == RDG_CONN_CLOSED)
		return;
	if (error && rdg_conn_is_connected(conn))
		begin_outage(conn, now_ns);
	/* Time spent resolving the address counts towards the back-off. */
	if (rail_failed && old_state != RDG_CONN_ACCEPTING)
		rdg_rail_back_off(conn->assoc, conn->rail,
				  rdg_conn_is_in_setup(conn) ? conn->state_since_ns : now_ns);
	if (rdg_conn_is_connected(conn)) {
		conn->rail->max_mtu = 0;
		rdg_slots_schedule_report(conn->assoc);
	}
	set_conn_state(conn, RDG_CONN_CLOSED, error);
}

/**
 * rdg_assoc_close_conns() - Close all connections of an association.
 * @assoc: The association.
 * @error: As for rdg_conn_close().
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_close_conns(struct rdg_assoc *assoc, int error)
{
	while (!list_empty(&assoc->conns))
		rdg_conn_close(list_first_entry(&assoc->conns, struct rdg_conn, node), error);
}

/**
 * rdg_assoc_find_up_conn() - Find a connection that is up.
 * @assoc: The association.
 *
 * Context: The association's lock is held.
 * Return: The oldest connection in state %RDG_CONN_UP, or NULL.
 */
struct rdg_conn *rdg_assoc_find_up_conn(const struct rdg_assoc *assoc)
{
	struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->state == RDG_CONN_UP)
			return conn;
	return NULL;
}

static bool are_duplicate_conns(const struct rdg_conn *a, const struct rdg_conn *b)
{
	return a != b && a->rail == b->rail && a->class == b->class &&
	       rdg_conn_is_base(a) == rdg_conn_is_base(b);
}

/*
 * Keep two attempts per rail and direction: the oldest, which succeeds however slow the peer
 * is, and @newest, which succeeds as soon as a failed path recovers.
 */
static void limit_connect_attempts(const struct rdg_conn *newest)
{
	struct rdg_conn *conn, *next;
	bool oldest = true;

	list_for_each_entry_safe(conn, next, &newest->assoc->conns, node) {
		if (!are_duplicate_conns(conn, newest) || conn->state != newest->state)
			continue;
		if (!oldest)
			rdg_conn_close(conn, 0);
		oldest = false;
	}
}

void rdg_conn_start(struct rdg_conn *conn, struct rdg_assoc *assoc, struct rdg_rail *rail,
		    enum rdg_conn_state state)
{
	conn->assoc = assoc;
	conn->rail = rail;
	conn->is_initiator = state == RDG_CONN_CONNECTING;
	conn->rx_target = RDG_MIN_CREDITS;
	conn->rx_granted = RDG_MIN_CREDITS;
	conn->probe_pending_since_ns = RDG_NEVER;
	conn->data_idle = true;
	rdg_flow_queue_init(&conn->flow_queue);
	list_add_tail(&conn->node, &assoc->conns);
	set_conn_state(conn, state, 0);
	limit_connect_attempts(conn);
}

/*
 * A rail needs one base connection. Only the leader closes duplicates that the peer may have
 * accepted: if both ends did, each could close the one that the other keeps.
 */
static void close_duplicate_conns(const struct rdg_conn *established)
{
	bool close_all = established->assoc->is_leader && rdg_conn_is_base(established);
	struct rdg_conn *conn, *next;
	u32 kept_count = 0;

	list_for_each_entry_safe(conn, next, &established->assoc->conns, node)
		if (are_duplicate_conns(conn, established) &&
		    (close_all || conn->state == RDG_CONN_SILENT || rdg_conn_is_in_setup(conn) ||
		     (conn->state == RDG_CONN_UP && ++kept_count > MAX_DUPLICATE_CONNS)))
			rdg_conn_close(conn, 0);
}

static void establish_conn(struct rdg_conn *conn, u64 now_ns)
{
	if (conn->assoc->state == RDG_ASSOC_OPEN)
		conn->assoc->session.is_confirmed = true;
	conn->assoc->last_handshake_ns = now_ns;
	set_conn_state(conn, RDG_CONN_UP, 0);
	close_duplicate_conns(conn);
	conn->last_data_ns = now_ns;
	conn->records_pending |= BIT(RDG_RECORD_ADDR_LIST);
	rdg_conn_probe(conn, now_ns);
}

/* The path of @conn is known to carry data. Reset the back-off and the outage start time. */
void rdg_conn_confirm_path(struct rdg_conn *conn)
{
	conn->rail->retry_count = 0;
	conn->assoc->paths.down_since_ns = RDG_NEVER;
}

static void handle_pong(struct rdg_conn *conn, u64 now_ns)
{
	u64 rtt_ns = now_ns - conn->last_probe_ns;

	/* Queueing or an outage can only lengthen a sample, so adopt a lower one immediately. */
	if (!conn->srtt_ns || rtt_ns < conn->srtt_ns)
		conn->srtt_ns = rtt_ns;
	else
		conn->srtt_ns += min(rtt_ns - conn->srtt_ns, conn->srtt_ns) / 4;

	/* The first probe can pass ahead of large frames that the path then drops. */
	if (conn->pong_count)
		rdg_conn_confirm_path(conn);
	if (conn->pong_count < 2)
		conn->pong_count++;
}

/* The peer has sent a frame with @flags, or an accept. Either answers a pending probe. */
void rdg_conn_handle_rx_activity(struct rdg_conn *conn, u8 flags, u64 now_ns)
{
	conn->last_rx_ns = now_ns;
	conn->probe_pending_since_ns = RDG_NEVER;
	if (conn->state == RDG_CONN_SILENT)
		set_conn_state(conn, RDG_CONN_UP, 0);
	else if (conn->state != RDG_CONN_UP)
		establish_conn(conn, now_ns);

	if (flags & RDG_FRAME_PING)
		conn->flags_pending |= RDG_FRAME_PONG;
	if (flags & RDG_FRAME_PONG)
		handle_pong(conn, now_ns);
}

/* A single sample of the round-trip time may span an outage, so it is not used. */
static u64 get_probe_timeout_ns(const struct rdg_conn *conn)
{
	u64 rtt_ns = conn->pong_count > 1 ? conn->srtt_ns : 0;

	return conn->probe_pending_since_ns + max(2 * rdg_conn_get_heartbeat_ns(conn), 4 * rtt_ns);
}

/* Send a PING unless one is pending. Any frame is a reply, so a busy connection passes. */
void rdg_conn_probe(struct rdg_conn *conn, u64 now_ns)
{
	if (conn->probe_pending_since_ns != RDG_NEVER)
		return;
	conn->flags_pending |= RDG_FRAME_PING;
	conn->last_probe_ns = now_ns;
	conn->probe_pending_since_ns = now_ns;
	rdg_arm_timer(conn->assoc, now_ns + rdg_conn_get_heartbeat_ns(conn));
}

/**
 * rdg_conn_handle_link_down() - Report that the local port of a connection has lost its link.
 * @conn: The connection, in any state. It recovers if the link returns in time.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_handle_link_down(struct rdg_conn *conn)
{
	u64 now_ns = rdg_env_now_ns();

	if (!rdg_conn_is_connected(conn))
		return;
	rdg_conn_probe(conn, now_ns);
	begin_outage(conn, now_ns);
	if (conn->state == RDG_CONN_UP)
		set_conn_state(conn, RDG_CONN_SILENT, 0);
	rdg_arm_timer(conn->assoc, 0);
}

static u64 get_next_probe_ns(const struct rdg_conn *conn)
{
	u64 heartbeat_ns = rdg_conn_get_heartbeat_ns(conn);
	u64 next_ns = conn->last_probe_ns + max(IDLE_HEARTBEAT_NS, heartbeat_ns);
	u64 last_activity_ns = max(conn->last_rx_ns, conn->flow_queue.busy_since_ns);

	/* A posted buffer cannot be withdrawn, so probes also serve to consume surplus ones. */
	if (conn->flow_queue.nr_sending || conn->rx_posted > conn->rx_target ||
	    (conn->rx_long_remaining && !conn->rx_long_requested))
		next_ns = min(next_ns, last_activity_ns + heartbeat_ns);
	return next_ns;
}

/*
 * Return true if @conn, which is silent, must be closed, and otherwise arm the timer. With
 * outstanding chunks it is closed in any outage, if another connection is up: they cannot be
 * retransmitted while their keys are valid, and only closing invalidates those.
 */
static bool check_dead_timeout(const struct rdg_conn *conn, u64 now_ns)
{
	struct rdg_assoc *assoc = conn->assoc;
	u64 timeout_ns = rdg_get_tunable(assoc, dead_ms) * RDG_MS;

	if (conn->in_outage && conn->requested_bytes && rdg_assoc_find_up_conn(assoc))
		return true;
	return rdg_check_or_arm_timer(assoc, conn->state_since_ns + timeout_ns, now_ns);
}

static void run_silent_timers(struct rdg_conn *conn, u64 now_ns)
{
	/* A device's timer may expire late, so allow twice its timeout. */
	u64 retransmit_ns = 2 * ACK_TIMEOUT_UNIT_NS << rdg_get_tunable(conn->assoc, ack_timeout);

	if (rdg_check_or_arm_timer(conn->assoc, conn->state_since_ns + retransmit_ns, now_ns))
		begin_outage(conn, now_ns);
	if (check_dead_timeout(conn, now_ns))
		rdg_conn_close(conn, ETIMEDOUT);
}

static void run_connected_timers(struct rdg_conn *conn, u64 now_ns)
{
	struct rdg_flow_queue *queue = &conn->flow_queue;
	struct rdg_assoc *assoc = conn->assoc;

	rdg_sched_tick(conn, now_ns);
	if (rdg_check_or_arm_timer(assoc, queue->ack_deadline_ns, now_ns))
		queue->ack_deadline_ns = list_empty(&queue->ack_pending) ? RDG_NEVER : 0;
	if (now_ns >= conn->last_data_ns + DATA_IDLE_TIMEOUT_NS) {
		conn->data_idle = true;
		conn->rx_target = RDG_MIN_CREDITS;
		conn->rx_long_requested = false;
	}

	if (conn->probe_pending_since_ns == RDG_NEVER) {
		if (rdg_check_or_arm_timer(assoc, get_next_probe_ns(conn), now_ns))
			rdg_conn_probe(conn, now_ns);
	} else if (conn->state == RDG_CONN_UP) {
		if (rdg_check_or_arm_timer(assoc, get_probe_timeout_ns(conn), now_ns))
			set_conn_state(conn, RDG_CONN_SILENT, 0);
	} else {
		run_silent_timers(conn, now_ns);
	}
}

void rdg_conn_tick(struct rdg_conn *conn, u64 now_ns)
{
	if (rdg_conn_is_connected(conn))
		run_connected_timers(conn, now_ns);
	else if (!rdg_conn_is_in_setup(conn) &&
		 rdg_check_or_arm_timer(conn->assoc, conn->state_since_ns + HANDSHAKE_TIMEOUT_NS,
					now_ns))
		rdg_conn_close(conn, ETIMEDOUT);
}
