// SPDX-License-Identifier: GPL-2.0
/* A socket's flows: lookup, creation and release. */
#include <linux/rhashtable.h>

#include "base/settings.h"
#include "base/stats.h"
#include "base/workqueue.h"
#include "socket/flow.h"

static const struct rhashtable_params table_params = {
	.key_len = sizeof(struct rdg_flow_key),
	.key_offset = offsetof(struct rdg_flow, key),
	.head_offset = offsetof(struct rdg_flow, hash_node),
	.automatic_shrinking = true,
};

static struct rhashtable flow_table;

void rdg_flow_free(struct rdg_flow *flow)
{
	struct rdg_sock *rs = flow->key.rs;

	spin_lock_bh(&rs->lock);
	if (rcu_access_pointer(rs->tx.last_flow) == flow)
		RCU_INIT_POINTER(rs->tx.last_flow, NULL);
	list_del(&flow->node);
	if (rs->linger.is_active && list_empty(&rs->tx.flows))
		mod_delayed_work(rdg_slow_wq, &rs->linger.work, 0);
	spin_unlock_bh(&rs->lock);

	atomic_long_dec(&rs->user->nr_flows);
	rdg_stat_dec(RDG_STAT_LIVE_FLOWS);
	sock_put(&rs->sk);
	if (flow->peer)
		rdg_peer_put(flow->peer);
	kfree_rcu(flow, rcu);
}

/* Whether @key names a flow of the control socket that carries ping replies. */
static bool is_reply_flow(const struct rdg_flow_key *key)
{
	return key->rs->is_kernel_sock && key->dst.port;
}

void rdg_env_release_txflow(struct rdg_txflow *tx)
{
	struct rdg_flow *flow = container_of(tx, struct rdg_flow, tx);

	lockdep_assert_held(&flow->peer->lock);
	rhashtable_remove_fast(&flow_table, &flow->hash_node, table_params);
	WRITE_ONCE(flow->is_released, true);
	flow->peer->nr_reply_flows -= is_reply_flow(&flow->key);
	rdg_flow_put(flow);
}

/* Put @previous, unless NULL, and return a reference to the next flow of @rs, or NULL. */
struct rdg_flow *rdg_flow_get_next(struct rdg_sock *rs, struct rdg_flow *previous)
{
	struct rdg_flow *flow = list_prepare_entry(previous, &rs->tx.flows, node), *next = NULL;

	spin_lock_bh(&rs->lock);
	list_for_each_entry_continue(flow, &rs->tx.flows, node) {
		if (refcount_inc_not_zero(&flow->refs)) {
			next = flow;
			break;
		}
	}
	spin_unlock_bh(&rs->lock);
	if (previous)
		rdg_flow_put(previous);
	cond_resched();
	return next;
}

/* Returns a reference to the peer's first flow from @slot on, and moves @slot past it. */
struct rdg_flow *rdg_peer_get_next_flow(struct rdg_peer *peer, unsigned long *slot)
{
	struct rdg_txflow *tx = NULL;
	struct rdg_flow *flow = NULL;

	cond_resched();
	if (rdg_peer_lock(peer))
		tx = xa_find(&peer->assoc.flows.tx, slot, ULONG_MAX, XA_PRESENT);
	if (tx) {
		flow = container_of(tx, struct rdg_flow, tx);
		refcount_inc(&flow->refs);
		++*slot;
	}
	rdg_peer_unlock(peer);
	return flow;
}

/*
 * Whether one more flow is within the fair share. Users share an association's RDG_MAX_SLOTS
 * slots, and peers share the control socket's max_flows reply flows.
 */
static bool is_within_share(const struct rdg_flow_key *key, const struct rdg_peer *peer)
{
	long nr_flows = atomic_long_read(&key->rs->user->nr_flows) - 1;

	if (is_reply_flow(key))
		return rdg_is_within_fair_share(peer->nr_reply_flows, nr_flows,
						rdg_get_setting(max_flows));
	return key->rs->is_kernel_sock ||
	       rdg_is_within_fair_share(nr_flows, peer->assoc.flows.nr_tx, RDG_MAX_SLOTS);
}

struct flow_request {
	struct rdg_flow *flow;
	struct rdg_migration *migration;
};

/* Open the flow in @context, a struct flow_request, on the locked @peer, and publish it. */
static int attach_flow(struct rdg_peer *peer, void *context)
{
	const struct flow_request *request = context;
	struct rdg_flow *flow = request->flow;
	struct rdg_sock *rs = flow->key.rs;
	int err;

	if (!is_within_share(&flow->key, peer) || !rdg_lane_has_space(&peer->assoc))
		return -ENOBUFS;
	err = rdg_txflow_open(&flow->tx, &peer->assoc, rs->binding.source.port, flow->key.dst.port);
	if (err)
		return err;
	peer->nr_reply_flows += is_reply_flow(&flow->key);
	flow->tx.options.group_handle = flow->key.group_handle;
	flow->tx.options.continue_on_op_error = rs->protocol == RDGRAM_PROTO_RDS;
	flow->peer = rdg_peer_hold(peer);
	flow->balance.lane_size = rdg_peer_get_sent_size(peer);
	refcount_inc(&flow->refs);
	spin_lock(&rs->lock);
	list_add_tail(&flow->node, &rs->tx.flows);
	spin_unlock(&rs->lock);
	if (rhashtable_insert_fast(&flow_table, &flow->hash_node, table_params)) {
		rdg_txflow_close(&flow->tx);
		return -ENOMEM;
	}
	if (request->migration)
		rdg_flow_finish_migration(flow, request->migration);
	return 0;
}

/* Run @callback under @peer's lock, then put @peer. Returns -ESTALE if @peer is dead. */
static int call_with_locked_peer(struct rdg_peer *peer,
				 int (*callback)(struct rdg_peer *, void *), void *context)
{
	int err = rdg_peer_lock(peer) ? callback(peer, context) : -ESTALE;

	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	rdg_peer_put(peer);
	return err;
}

/* Get or create the peer for @path and run @callback under its lock. Retries if it is dead. */
int rdg_call_with_peer(const struct rdg_path *path, struct rdg_user *charged_user,
		       int (*callback)(struct rdg_peer *, void *), void *context)
{
	int err;

	do {
		struct rdg_peer *peer = rdg_peer_get_or_create(path, charged_user);

		err = IS_ERR(peer) ? PTR_ERR(peer) : call_with_locked_peer(peer, callback, context);
	} while (err == -ESTALE);
	return err;
}

static int attach_flow_by_handle(u32 handle, struct flow_request *request)
{
	struct rdg_peer *peer = rdg_peer_get_by_handle(rdg_sock_net(request->flow->key.rs), handle);
	int err = peer ? call_with_locked_peer(peer, attach_flow, request) : -ESTALE;

	return err == -ESTALE ? -ENOLINK : err;
}

/*
 * Create the flow for @key, on the peer with @peer_handle, or if that is 0 on @path. @migration,
 * unless NULL, is finished before any sender can queue. The caller holds state_lock.
 */
struct rdg_flow *rdg_flow_create(const struct rdg_flow_key *key, const struct rdg_path *path,
				 u32 peer_handle, struct rdg_migration *migration)
{
	struct rdg_flow *flow = kzalloc(sizeof(*flow), GFP_KERNEL_ACCOUNT);
	struct flow_request request = { flow, migration };
	struct rdg_sock *rs = key->rs;
	int err;

	if (!flow)
		return ERR_PTR(-ENOMEM);
	/* The flow that a migration replaces is still charged. */
	if (!rdg_account_charge(&rs->user->nr_flows, 1,
				rs->is_kernel_sock || migration ? LONG_MAX :
								  rdg_get_setting(max_flows))) {
		kfree(flow);
		return ERR_PTR(-ENOBUFS);
	}
	flow->key = *key;
	flow->error_pending = true;
	flow->route_expiry_jiffies = jiffies;
	flow->balance.sample_jiffies = jiffies;
	refcount_set(&flow->refs, 1);
	INIT_LIST_HEAD(&flow->node);
	sock_hold(&rs->sk);
	rdg_stat_inc(RDG_STAT_LIVE_FLOWS);

	err = peer_handle ? attach_flow_by_handle(peer_handle, &request) :
			    rdg_call_with_peer(path, rs->user, attach_flow, &request);
	if (!err)
		return flow;
	rdg_flow_put(flow);
	return ERR_PTR(err);
}

static inline bool is_matching_flow(const struct rdg_flow *flow, const struct rdg_flow_key *key)
{
	return flow && rdg_addr_equal(&flow->key.dst, &key->dst) &&
	       ipv6_addr_equal(&flow->key.source.ip, &key->source.ip) &&
	       flow->key.source.ifindex == key->source.ifindex &&
	       flow->key.peer_handle == key->peer_handle &&
	       flow->key.group_handle == key->group_handle && !READ_ONCE(flow->is_released);
}

static inline struct rdg_flow *find_flow(const struct rdg_flow_key *key)
{
	struct rdg_flow *flow, *last;

	rcu_read_lock();
	last = rcu_dereference(key->rs->tx.last_flow);
	if (is_matching_flow(last, key))
		flow = last;
	else
		flow = rhashtable_lookup(&flow_table, key, table_params);
	if (flow && !refcount_inc_not_zero(&flow->refs))
		flow = NULL;
	/* Our reference ensures that rdg_flow_free(), which clears last_flow, runs later. */
	if (flow && flow != last)
		rcu_assign_pointer(key->rs->tx.last_flow, flow);
	rcu_read_unlock();
	return flow;
}

static inline bool is_route_current(const struct rdg_flow *flow)
{
	return time_before(jiffies, READ_ONCE(flow->route_expiry_jiffies)) &&
	       READ_ONCE(flow->route_ifindex) == READ_ONCE(flow->key.rs->sk.sk_bound_dev_if) &&
	       READ_ONCE(flow->route_generation) == atomic_read(&flow->peer->peer_net->generation);
}

/* Get a reference to the flow for @key, creating or rerouting it. The socket must be bound. */
struct rdg_flow *rdg_flow_get(const struct rdg_flow_key *key)
{
	struct rdg_flow *flow = find_flow(key);

	if (likely(flow && is_route_current(flow)))
		return flow;
	if (flow)
		rdg_flow_put(flow);
	mutex_lock(&key->rs->state_lock);
	flow = rdg_flow_route(key, find_flow(key));
	mutex_unlock(&key->rs->state_lock);
	return flow;
}

/**
 * rdg_flows_init() - Create the hash table of flows
 *
 * Return: 0, or a negative errno.
 */
int rdg_flows_init(void)
{
	return rhashtable_init(&flow_table, &table_params);
}

/**
 * rdg_flows_exit() - Destroy the hash table of flows, which must be empty
 */
void rdg_flows_exit(void)
{
	rhashtable_destroy(&flow_table);
}
