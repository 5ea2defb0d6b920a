// SPDX-License-Identifier: GPL-2.0
/* Keeping a flow on its association: route lookups, and migration to a new route or lane. */
#include "proto/env.h"
#include "socket/address.h"
#include "socket/error.h"
#include "socket/flow.h"
#include "socket/flush.h"
#include "socket/options.h"
#include "socket/ports.h"
#include "socket/sndbuf.h"

/* Address and interface changes have notifiers. Route changes are found by this expiry. */
#define ROUTE_LIFETIME_JIFFIES (HZ / 10)

/* What moves from a flow to its replacement, which is on @lane_handle unless that is 0. */
struct rdg_migration {
	const struct rdg_flow *from;
	u32 lane_handle;
	struct list_head msgs;
	bool is_closing;
};

/* A local receiver must get neither zero-copy pages nor the payload of a ping. */
static bool can_move_to_loopback(struct rdg_flow *flow)
{
	struct rdg_buf *buf;

	list_for_each_entry(buf, &flow->tx.msgs, msg.node)
		if (buf->kind == RDG_BUF_ZEROCOPY || (!flow->key.dst.port && buf->msg.len))
			return false;
	return true;
}

/*
 * A move would fail the operations of @flow. A further lane that closed while it was idle connects
 * again, unless the peer has rejected it.
 */
static bool must_wait_for_lane(const struct rdg_flow *flow, const struct rdg_path *path)
{
	return !list_empty(&flow->tx.ops) && rdg_peer_has_path(flow->peer, path) &&
	       flow->peer->last_error != ECONNRESET;
}

/*
 * Decide whether @flow can move to @path. If only the preferred route or lane has changed, the
 * old path still works, and datagrams on the new one could overtake those in flight. Returns 0
 * if @flow can move now, -EBUSY if it must stay, or RDG_RETRY_LATER if it must drain first, in
 * which case an ack is requested.
 */
static int prepare_migration(struct rdg_flow *flow, const struct rdg_path *path)
{
	struct rdg_peer *peer = flow->peer;

	lockdep_assert_held(&peer->lock);
	if (!flow->tx.nr_msgs || peer->assoc.is_loopback || path->is_loopback ||
	    rdg_peer_has_lost_addr(peer) ||
	    !rdg_peer_is_on_interface(peer, READ_ONCE(flow->key.rs->sk.sk_bound_dev_if)))
		return 0;
	if (!rdg_assoc_find_up_conn(&peer->assoc))
		return peer->assoc.session.peer_nonce || must_wait_for_lane(flow, path) ?
		       -EBUSY : 0;
	if (rdg_txflow_is_congested(&flow->tx))
		return -EBUSY;
	rdg_txflow_request_ack(&flow->tx);
	flow->has_waiter = true;
	return RDG_RETRY_LATER;
}

/*
 * As prepare_migration(), for a move that is only an optimization. After a failure, datagrams may
 * still arrive that only this association would discard.
 */
static int prepare_lane_change(struct rdg_flow *flow, const struct rdg_path *path)
{
	int err;

	if (flow->tx.pinned || rdg_env_now_ns() < flow->tx.keep_until_ns)
		return -EBUSY;
	err = prepare_migration(flow, path);
	return !err && flow->tx.nr_msgs ? -EBUSY : err;
}

static int release_old_flow(struct rdg_flow *flow, const struct rdg_path *path,
			    struct rdg_migration *migration)
{
	int err;

	rdg_peer_lock(flow->peer);
	if (migration->lane_handle)
		err = prepare_lane_change(flow, path);
	else
		err = prepare_migration(flow, path);
	if (!err && !flow->is_released) {
		int error = path->is_loopback && !can_move_to_loopback(flow) ? ECONNRESET : 0;

		migration->is_closing = rdg_txflow_extract_unsent(&flow->tx, error,
								  &migration->msgs);
		rdg_txflow_close(&flow->tx);
	}
	rdg_peer_transmit(flow->peer);
	rdg_peer_unlock(flow->peer);
	return err;
}

/* Fill the new @flow, whose peer is locked. */
void rdg_flow_finish_migration(struct rdg_flow *flow, struct rdg_migration *migration)
{
	const struct rdg_flow *from = migration->from;
	struct rdg_msg *msg;

	flow->last_serial = from->last_serial;
	rdg_txflow_copy_settings(&flow->tx, &from->tx);
	while ((msg = list_first_entry_or_null(&migration->msgs, struct rdg_msg, node))) {
		list_del(&msg->node);
		rdg_txflow_send(&flow->tx, msg);
		/* On loopback a refusal is synchronous, and resets write_seq to 0. */
		if (!flow->tx.write_seq)
			break;
	}
	rdg_flow_update_accounting(flow);
	rdg_flush_add_flow(flow);
	if (migration->is_closing)
		rdg_txflow_close(&flow->tx);
}

/* getsockname() shows the source address that a connected socket uses. */
static void update_connected_source(const struct rdg_flow_key *key, const struct rdg_path *path)
{
	struct rdg_addr remote;

	if (!rdg_flow_key_has_source(key) && rdg_sock_get_remote(key->rs, &remote) &&
	    rdg_addr_equal(&remote, &key->dst))
		rdg_port_connect(key->rs, &remote, &path->local);
}

/* A lane is only an optimization, so lane 0 is the fallback. */
static struct rdg_flow *create_successor(const struct rdg_path *path,
					 struct rdg_migration *migration)
{
	const struct rdg_flow_key *key = &migration->from->key;
	struct rdg_flow *flow = rdg_flow_create(key, path, migration->lane_handle, migration);

	return IS_ERR(flow) && migration->lane_handle ? rdg_flow_create(key, path, 0, migration) :
							flow;
}

/*
 * Returns a reference to the replacement on @path, or to @flow if it stays, or an ERR_PTR().
 * @lane_handle is a lane of @path, or 0 for lane 0.
 */
static struct rdg_flow *migrate_flow(struct rdg_flow *flow, const struct rdg_path *path,
				     u32 lane_handle)
{
	struct rdg_migration migration = { flow, lane_handle, LIST_HEAD_INIT(migration.msgs) };
	const struct rdg_flow_key *key = &flow->key;
	struct rdg_flow *successor;
	int err;

	rdg_flush_hold(key->rs);
	err = release_old_flow(flow, path, &migration);
	flow->balance.target_handle = err == RDG_RETRY_LATER ? lane_handle : 0;
	if (err)
		successor = err == -EBUSY ? rdg_flow_hold(flow) : ERR_PTR(err);
	else
		successor = create_successor(path, &migration);
	if (!err)
		update_connected_source(key, path);
	if (!list_empty(&migration.msgs))
		rdg_errors_record(key->rs, &key->dst, &key->dst, &migration.msgs,
				  IS_ERR(successor) ? -PTR_ERR(successor) : ECONNREFUSED);
	rdg_buf_free_list(&migration.msgs);
	rdg_flush_release(key->rs);
	return successor;
}

/*
 * Return the handle of the lane that @flow should move to, or 0. A decision lasts for one period,
 * which limits the time for which a drain stops the sender.
 */
static u32 select_lane(struct rdg_flow *flow)
{
	struct rdg_flow_balance previous = flow->balance;

	/* prepare_lane_change() tests @pinned again, under the lock. */
	if (flow->peer->assoc.is_loopback || !flow->key.dst.port || data_race(flow->tx.pinned))
		return 0;
	if (time_before(jiffies, previous.sample_jiffies + msecs_to_jiffies(RDG_LOAD_PERIOD_MS)))
		return previous.target_handle;
	flow->balance = (struct rdg_flow_balance){
		.sample_jiffies = jiffies,
		/* A stale value only skews the estimate. */
		.write_seq = data_race(flow->tx.write_seq),
		.lane_size = rdg_peer_get_sent_size(flow->peer),
	};
	/* The flow must be able to drain in a period. A failure restarts write_seq. */
	if (previous.target_handle ||
	    flow->balance.write_seq < previous.write_seq + READ_ONCE(flow->queued_bytes))
		return 0;
	return rdg_lane_select(flow->peer, flow->balance.write_seq - previous.write_seq,
			       flow->balance.lane_size - previous.lane_size,
			       READ_ONCE(flow->key.rs->qos.class));
}

/* A further lane without a session may never get one, as when the peer has been downgraded. */
static bool must_leave_peer(const struct rdg_peer *peer, const struct rdg_path *path)
{
	return !rdg_peer_has_path(peer, path) ||
	       (peer->assoc.lane && !READ_ONCE(peer->assoc.session.peer_nonce));
}

static struct rdg_binding apply_source(const struct rdg_flow_key *key, struct rdg_binding binding)
{
	if (key->source.ifindex)
		binding.ifindex = key->source.ifindex;
	if (!ipv6_addr_any(&key->source.ip))
		binding.addr = rdg_addr_make(&key->source.ip,
					     key->dst.scope_id ?: binding.ifindex, 0);
	return binding;
}

/* Look up the route for @key, and create, migrate or keep @flow. Returns a new reference. */
static struct rdg_flow *resolve_flow(const struct rdg_flow_key *key,
				     const struct rdg_binding *sock_binding, struct rdg_flow *flow)
{
	struct rdg_binding binding = apply_source(key, *sock_binding);
	int err = rdg_sock_check_options(key->rs);
	struct rdg_path path;
	u32 lane_handle;

	if (!err)
		err = rdg_port_bind_source(key->rs);
	if (!err && !ipv6_addr_any(&key->source.ip) &&
	    !rdg_addr_is_local(rdg_get_l3_domain(binding.net, binding.ifindex), &binding.addr))
		err = -ENETUNREACH;
	if (!err && !key->peer_handle)
		err = rdg_path_resolve(&binding, &key->dst, flow ? flow->peer->primary : NULL,
				       &path);
	if (err)
		return ERR_PTR(err);
	if (!flow)
		return rdg_flow_create(key, &path, key->peer_handle, NULL);
	if (key->peer_handle)
		return rdg_flow_hold(flow);
	if (must_leave_peer(flow->peer, &path))
		return migrate_flow(flow, &path, 0);
	lane_handle = select_lane(flow);
	return lane_handle ? migrate_flow(flow, &path, lane_handle) : rdg_flow_hold(flow);
}

/*
 * Put @flow, the current flow for @key or NULL, and return a reference to the flow for the
 * current route, or an ERR_PTR(). The caller holds state_lock.
 */
struct rdg_flow *rdg_flow_route(const struct rdg_flow_key *key, struct rdg_flow *flow)
{
	struct rdg_binding binding = rdg_sock_get_binding(key->rs);
	int generation = atomic_read_acquire(&rdg_peer_net_get(binding.net)->generation);
	struct rdg_flow *routed = resolve_flow(key, &binding, flow);

	if (flow)
		rdg_flow_put(flow);
	if (IS_ERR(routed))
		return routed;
	WRITE_ONCE(routed->route_generation, generation);
	WRITE_ONCE(routed->route_ifindex, binding.ifindex);
	WRITE_ONCE(routed->route_expiry_jiffies, jiffies + ROUTE_LIFETIME_JIFFIES);
	return routed;
}

/* After an address of @peer has moved, migrate its non-empty flows without waiting for a send. */
void rdg_flows_reroute(struct rdg_peer *peer)
{
	struct rdg_flow *flow, *routed;
	unsigned long slot = 0;

	for (; (flow = rdg_peer_get_next_flow(peer, &slot)); rdg_flow_put(flow)) {
		if (flow->key.peer_handle || !READ_ONCE(flow->queued_bytes))
			continue;
		mutex_lock(&flow->key.rs->state_lock);
		if (!READ_ONCE(flow->is_released)) {
			routed = rdg_flow_route(&flow->key, rdg_flow_hold(flow));
			if (!IS_ERR(routed))
				rdg_flow_put(routed);
		}
		mutex_unlock(&flow->key.rs->state_lock);
	}
}
