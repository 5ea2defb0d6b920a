// SPDX-License-Identifier: GPL-2.0
/* Associations: creation, destruction, timers, and transmission after each protocol call. */
#include "model.h"

/* For each rail and class: two attempts each way, one connection, and one that it replaces. */
#define MAX_CONNS		(6 * RDG_MAX_RAILS * RDG_CLASSES)
/* A tick scans sending flows, idle flows and deadlines. The last may visit a flow twice. */
#define SCANS_PER_TICK		4
/* Keeps the clock advancing even if a timer is always rearmed for the current time. */
#define TIMER_LATENCY_NS	US

struct peer *peer_hold(struct peer *peer)
{
	peer->refcount++;
	return peer;
}

void peer_put(struct peer *peer)
{
	if (!--peer->refcount)
		kfree(peer);
}

/* Call before entering the protocol. There is no real lock: this only checks for reentry. */
void peer_lock(struct peer *peer)
{
	require(!sim.current_node, "%s() called while n%u holds a lock", __func__,
		sim.current_node->id);
	sim.current_node = peer->node;
	sim.visit_count = 0;
	peer->nonce_before = peer->assoc.session.nonce;
	peer->peer_nonce_before = peer->assoc.session.peer_nonce;
	peer->is_denied = false;
	peer->transmit_pass_count = 0;
}

/* Destroy and unlock @peer. All of its closed flows must have been released. */
void peer_destroy(struct peer *peer)
{
	trace_event(peer->node, "destroys its association with n%u", peer->remote->id);
	rdg_assoc_destroy(&peer->assoc);
	peer->node->dormant_count -= peer->assoc.dormant;
	event_cancel(&peer->timer);
	event_cancel(&peer->kick);
	peer->node->peers[peer->index] = NULL;
	peer->is_destroyed = true;
	peer_put(peer);
	sim.current_node = NULL;
}

static void check_conn_count(const struct peer *peer)
{
	const struct rdg_conn *conn;
	u32 conn_count = 0;

	list_for_each_entry(conn, &peer->assoc.conns, node)
		conn_count++;
	require(conn_count <= MAX_CONNS, "an association has %u connections, expected at most %u",
		conn_count, MAX_CONNS);
}

/* Transmit what is pending, and unlock @peer. Destroys @peer if it is no longer needed. */
void peer_unlock(struct peer *peer)
{
	if (peer->assoc.session.nonce != peer->nonce_before)
		peer_record_reset(peer);
	if (!peer->is_destroyed && rdg_assoc_can_destroy(&peer->assoc)) {
		peer_destroy(peer);
		return;
	}
	check_conn_count(peer);
	rdg_assoc_transmit(&peer->assoc);
	sim.current_node = NULL;
}

static void require_within_budget(u32 budget_count, const char *function)
{
	require(sim.visit_count <= budget_count * RDG_WORK_BUDGET,
		"%s() visited %u flows, above its budget", function, sim.visit_count);
}

static void handle_timer(struct event *event)
{
	struct peer *peer = container_of(event, struct peer, timer);

	peer_lock(peer);
	rdg_assoc_tick(&peer->assoc);
	/* A reset fails all flows at once. */
	if (peer->assoc.session.nonce == peer->nonce_before)
		require_within_budget(SCANS_PER_TICK, "rdg_assoc_tick");
	peer_unlock(peer);
}

static void handle_kick(struct event *event)
{
	struct peer *peer = container_of(event, struct peer, kick);

	peer_lock(peer);
	rdg_assoc_resume_rxflows(&peer->assoc);
	/* A loopback flow may be visited twice: for expired deadlines, then for deliveries. */
	require_within_budget(2, "rdg_assoc_resume_rxflows");
	peer_unlock(peer);
}

void rdg_env_set_timer(struct rdg_assoc *assoc, u64 time_ns)
{
	u64 granularity_ns = sim.fault_rates.timer_granularity_ns ?: 1;

	time_ns = max(time_ns, get_time_ns()) + TIMER_LATENCY_NS + get_random_delay();
	event_schedule(&to_peer(assoc)->timer,
		       (time_ns + granularity_ns - 1) / granularity_ns * granularity_ns);
}

void rdg_env_kick(struct rdg_assoc *assoc)
{
	event_schedule_if_idle(&to_peer(assoc)->kick,
			       get_time_ns() + sim.config.wakeup_ns + get_random_delay());
}

void rdg_env_report_peer_event(struct rdg_assoc *assoc, enum rdg_peer_event event)
{
	static const char * const names[] = { "unknown", "up", "down", "restarted" };
	struct peer *peer = to_peer(assoc);

	trace_event(peer->node, "reports peer n%u as %s", peer->remote->id, names[event]);
	if (event == RDG_PEER_RESTARTED)
		require_restart_allowed(peer);
	peer->last_event = event;
	peer->restart_count += event == RDG_PEER_RESTARTED;
}

void rdg_env_handle_dormancy_change(struct rdg_assoc *assoc)
{
	struct node *node = to_peer(assoc)->node;

	trace_event(node, "n%u is %sdormant", to_peer(assoc)->remote->id,
		    assoc->dormant ? "" : "not ");
	node->dormant_count += assoc->dormant ? 1 : -1;
	if (node->dormant_count > node->max_dormant)
		event_schedule_if_idle(&node->evict_event, get_time_ns() + sim.config.wakeup_ns);
}

static void evict_if_over_limit(struct peer *peer)
{
	if (!peer->assoc.dormant || peer->node->dormant_count <= peer->node->max_dormant)
		return;
	rdg_assoc_evict(&peer->assoc);
	if (peer->assoc.session.nonce != peer->nonce_before)
		peer_record_state_loss(peer);
}

void peer_evict_dormant(struct event *event)
{
	node_visit_peers(container_of(event, struct node, evict_event), evict_if_over_limit);
}

void peer_set_ports(struct peer *peer)
{
	struct rdg_wire_addr ports[RDG_MAX_ADDRS] = {};

	for (u32 i = 0; i < peer->node->nr_ports; i++) {
		memcpy(ports[i].addr,
		       i ? &peer->node->ports[i].ip : &peer->assoc.paths.rails[0].local,
		       sizeof(ports[i].addr));
		ports[i].prefix_len = port_get_prefix_len();
	}
	rdg_assoc_set_local_addrs(&peer->assoc, ports, peer->node->nr_ports);
}

/*
 * Find or create the peer at @index. Returns NULL on allocation failure. A new peer is destroyed
 * by its first peer_unlock(), unless it is in use by then.
 */
struct peer *peer_get_by_index(struct node *node, u32 index)
{
	bool to_floating = index == get_index_to_floating();
	bool from_floating = !to_floating && index >= sim.config.node_count;
	struct node *remote = to_floating ? sim.floating.owner :
					    get_node(index % sim.config.node_count);
	struct peer *peer = node->peers[index];

	if (peer)
		return peer;
	sim.current_node = node;
	peer = kzalloc(sizeof(*peer), GFP_ATOMIC);
	sim.current_node = NULL;
	if (!peer)
		return NULL;
	peer->refcount = 1;
	peer->node = node;
	peer->remote = remote;
	peer->index = index;
	peer->timer.handler = handle_timer;
	peer->kick.handler = handle_kick;
	rdg_assoc_init(&peer->assoc, &sim.config.tunables,
		       &node->ports[from_floating ? FLOATING_PORT : 0].ip,
		       &remote->ports[to_floating ? FLOATING_PORT : 0].ip, node->frame_bytes);
	peer->assoc.handle = ++sim.last_handle;
	peer->assoc.classes = &node->classes;
	peer->assoc.is_loopback = index == node->id;
	peer_set_ports(peer);
	node->peers[index] = peer;
	return peer;
}

struct peer *peer_get(struct node *node, struct node *remote)
{
	return peer_get_by_index(node, remote->id);
}

/* Start or stop watching @remote. A node has at most one watcher per remote node. */
void peer_watch(struct node *node, struct node *remote, bool on)
{
	struct peer *peer = on ? peer_get(node, remote) : node->peers[remote->id];

	if (!peer)
		return;
	peer_lock(peer);
	if (peer->watched != on)
		rdg_assoc_update_watchers(&peer->assoc, on);
	peer->watched = on;
	peer_unlock(peer);
}

/* Close all connections from @node to @remote with EIO. */
void peer_fail_connections(struct node *node, struct node *remote)
{
	struct peer *peer = node->peers[remote->id];

	if (!peer)
		return;
	path_interrupt(node, remote);
	peer_lock(peer);
	rdg_assoc_close_conns(&peer->assoc, EIO);
	peer_unlock(peer);
}
