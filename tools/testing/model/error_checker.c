// SPDX-License-Identifier: GPL-2.0
/*
 * Verifies that each error, and each reported peer restart, was caused by a fault that permits it.
 * For example, an outage shorter than the timeout must cause no error. A run that sets
 * verify_errors must call paths_update() after each fault, before time advances.
 */
#include <stdlib.h>

#include "remote_memory.h"

#define MAX_NODES	8
/* A path must be usable for this long for the outages before and after to count separately. */
#define RECONNECT_NS	(2 * SECOND)
/* The error is reported this long after the timeout, so that a shorter outage causes none. */
#define GRACE_NS	(500 * MS)

/* The state of the path between the first ports of two nodes. */
struct path {
	u64 usable_since_ns;	/* 0 while unusable */
	u64 stable_until_ns;	/* end of the last usable period of at least RECONNECT_NS */
};

static struct path paths[MAX_NODES][MAX_NODES];
/* The longest delay that the current fault rates can inject, and when all injected delays end. */
static u64 fault_delay_ns, delayed_until_ns;
/* Nonces of the associations that were lost to a crash, unload, eviction or address move. */
static u64 *lost_nonces;
static u32 lost_nonce_count;

void error_checker_reset(void)
{
	memset(paths, 0, sizeof(paths));
	fault_delay_ns = 0;
	delayed_until_ns = 0;
	free(lost_nonces);
	lost_nonces = nullptr;
	lost_nonce_count = 0;
}

static struct path *get_path(const struct node *a, const struct node *b)
{
	require(sim.config.node_count <= MAX_NODES,
		"node_count is %u, expected at most %d with verify_errors", sim.config.node_count,
		MAX_NODES);
	return &paths[min(a->id, b->id)][max(a->id, b->id)];
}

static bool is_path_usable(const struct node *a, const struct node *b)
{
	const struct fault_rates *fault_rates = &sim.fault_rates;

	return a->state == NODE_UP && b->state == NODE_UP && !a->denies_connections &&
	       !b->denies_connections && fabric_is_reachable(a->ports, b->ports) &&
	       !fault_rates->packet_loss && !fault_rates->alloc_failure &&
	       !fault_rates->event_delay && !fault_rates->mtu && !fault_rates->max_setup_delay_ns;
}

/* Return true if the path has been usable for the last @duration_ns, all after @since_ns. */
bool path_is_stable(const struct node *a, const struct node *b, u64 since_ns, u64 duration_ns)
{
	u64 usable_since_ns = sim.config.verify_errors ? get_path(a, b)->usable_since_ns : 0;

	return usable_since_ns && get_time_ns() >= max(usable_since_ns, since_ns) + duration_ns;
}

void path_interrupt(const struct node *a, const struct node *b)
{
	if (!sim.config.verify_errors)
		return;
	if (path_is_stable(a, b, 0, RECONNECT_NS))
		get_path(a, b)->stable_until_ns = get_time_ns();
	get_path(a, b)->usable_since_ns = 0;
}

void paths_update(void)
{
	delayed_until_ns = max(delayed_until_ns, get_time_ns() + fault_delay_ns);
	fault_delay_ns = sim.fault_rates.max_setup_delay_ns +
			 2 * sim.fault_rates.max_event_delay_ns;
	for_each_node(a)
		for_each_node(b)
			if (!is_path_usable(a, b))
				path_interrupt(a, b);
			else if (!get_path(a, b)->usable_since_ns)
				get_path(a, b)->usable_since_ns = delayed_until_ns;
}

static bool is_nonce_lost(u64 nonce)
{
	for (u32 i = 0; i < lost_nonce_count; i++)
		if (lost_nonces[i] == nonce)
			return true;
	return false;
}

/* Allow the other end of @peer, which is locked, to report a restart from now on. */
void peer_record_state_loss(struct peer *peer)
{
	if (!sim.config.verify_errors)
		return;
	lost_nonces = array_extend(lost_nonces, lost_nonce_count, sizeof(*lost_nonces));
	lost_nonces[lost_nonce_count++] = peer->nonce_before;
}

/* If @peer was reset because an address moved, the former owner may later report a restart. */
void peer_record_reset(struct peer *peer)
{
	if (is_nonce_lost(peer->peer_nonce_before))
		peer_record_state_loss(peer);
}

void require_restart_allowed(const struct peer *peer)
{
	require(!sim.config.verify_errors || is_nonce_lost(peer->peer_nonce_before),
		"n%u reported a restart of n%u, which has lost no state", peer->node->id,
		peer->remote->id);
}

/* Return true if @peer may have had no working connection for the last @timeout_ns. */
static bool had_outage(const struct peer *peer, u64 timeout_ns)
{
	const struct floating_address *floating = &sim.floating;
	const struct node *remote = peer->remote;

	if (peer->index >= sim.config.node_count &&
	    get_time_ns() < floating->moved_at_ns + RECONNECT_NS + timeout_ns)
		return true;
	if (peer->index == get_index_to_floating())
		remote = floating->owner;
	else if (peer->index >= sim.config.node_count &&
		 (peer->node != floating->owner || remote->has_floating_address))
		return true;
	return !path_is_stable(peer->node, remote, 0, GRACE_NS) &&
	       get_time_ns() >= get_path(peer->node, remote)->stable_until_ns + timeout_ns;
}

/* A group's flow also times out on a working connection, if the receive window stays closed. */
static bool has_timed_out(const struct flow *flow)
{
	u64 default_ms = sim.config.tunables.peer_timeout_ms;
	const struct rdg_conn *conn;
	u64 timeout_ns;

	if (!flow->tx.options.group_handle || !rdg_assoc_find_up_conn(flow->tx.assoc))
		return had_outage(flow->peer, (flow->tx.options.timeout_ms ?: default_ms) * MS);
	timeout_ns = (default_ms + (flow->tx.options.member_timeout_ms ?: default_ms)) * MS;
	list_for_each_entry(conn, &flow->tx.assoc->conns, node)
		if (conn->state == RDG_CONN_UP &&
		    get_time_ns() >= conn->state_since_ns + timeout_ns)
			return had_outage(flow->peer, 0);
	return false;
}

static bool is_flow_error_allowed(const struct flow *flow, int error)
{
	const struct peer *peer = flow->peer;

	switch (error) {
	case EHOSTUNREACH:
		return has_timed_out(flow);
	case ECONNRESET:
		return is_nonce_lost(peer->peer_nonce_before) || peer->is_denied;
	case EACCES:
		return peer->is_denied;
	case ENOBUFS:
		return peer->remote->rxflow_refused_at_ns >= flow->opened_at_ns;
	case ECANCELED:
		return flow->is_cancelling;
	default:
		return error == ETIME;
	}
}

/* The caller checks ETIME against the deadlines, and does not pass ECONNREFUSED. */
void require_flow_error_allowed(const struct flow *flow, int error)
{
	require(!sim.config.verify_errors || is_flow_error_allowed(flow, error),
		"flow from n%u to n%u in slot %u failed with no fault to explain it: %s",
		flow->peer->node->id, flow->peer->remote->id, flow->tx.slot, strerror(error));
}

static bool can_refuse(const struct flow *flow, u64 sent_at_ns)
{
	const struct receiver *receiver =
		flow->peer->remote->receivers[be16_to_cpu(flow->tx.dst_port)];

	return !receiver || !receiver->socket || receiver->is_refusing ||
	       receiver->available_since_ns >= sent_at_ns ||
	       receiver->uid_changed_at_ns >= flow->opened_at_ns;
}

/* Verify @error for @sender. @first is the oldest datagram that failed. */
void require_sender_error_allowed(const struct sender *sender, const struct delivery_record *first,
				  int error)
{
	if (!sim.config.verify_errors ||
	    (first->operation && first->operation->error == error && first->operation->refused))
		return;
	if (error == ECONNREFUSED)
		require(can_refuse(sender->flow, first->sent_at_ns),
			"n%u:%u got ECONNREFUSED from a port that was bound", sender->node->id,
			sender->port);
	else if (error != ECONNRESET || !sender->is_moving)
		require_flow_error_allowed(sender->flow, error);
}
