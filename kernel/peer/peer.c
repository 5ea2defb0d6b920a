// SPDX-License-Identifier: GPL-2.0
/* The peer table, and each peer's creation, accounting, timer and destruction. */
#include <linux/hashtable.h>
#include <linux/wait_bit.h>
#include <net/net_namespace.h>
#include <net/netns/hash.h>

#include "base/event.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/trace.h"
#include "base/workqueue.h"
#include "compat/compat.h"
#include "peer/peer.h"

/* The number of receiving flows that each peer may have without using the shared quota. */
#define RESERVED_RXFLOWS RDG_MAX_LANE_FLOWS

/*
 * The peer table, which is searched only when a flow or a connection starts. The lock of
 * peers_by_handle also guards peers_by_remote and next_handle.
 */
static DEFINE_XARRAY_FLAGS(peers_by_handle, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_BH);
static DEFINE_HASHTABLE(peers_by_remote, 10);
static u32 next_handle;

const struct rdg_peer_notifier *rdg_peer_notifier __ro_after_init;

static atomic_long_t total_remote_peers;
static atomic_long_t nr_shared_rxflows;
static atomic_t nr_allocated_peers;

static u32 hash_remote(struct net *net, const struct rdg_addr *remote)
{
	return jhash2((__force const u32 *)remote->ip.s6_addr32, 4, net_hash_mix(net));
}

static void uncharge_user(struct rdg_peer *peer)
{
	if (!peer->charged_user)
		return;
	atomic_long_dec(peer->assoc.is_loopback ? &peer->charged_user->nr_loopback_peers :
						  &peer->charged_user->nr_unconfirmed_peers);
	rdg_user_put(peer->charged_user);
	peer->charged_user = NULL;
}

/*
 * Charge @peer against max_peers, and return false at the limit. Remote peers share that limit,
 * with the namespace and @charged_user as holders. Loopback peers share no limit: each is
 * charged to @charged_user, and its memory to the caller's cgroup.
 */
static bool charge_peer(struct rdg_peer *peer, struct rdg_user *charged_user)
{
	bool is_init_net = net_eq(peer->net, &init_net);
	long held = is_init_net ? 0 : atomic_long_read(&peer->peer_net->nr_remote_peers);
	u32 limit = rdg_get_setting(max_peers);

	if (peer->assoc.lane)
		return rdg_lane_charge(peer);
	if (peer->assoc.is_loopback) {
		if (!charged_user ||
		    !rdg_account_charge(&charged_user->nr_loopback_peers, 1,
					DIV_ROUND_UP(limit, 2)))
			return false;
	} else {
		if (charged_user)
			held = max(held, atomic_long_read(&charged_user->nr_unconfirmed_peers));
		if (!rdg_account_charge_fair_share(&total_remote_peers, 1, held, limit))
			return false;
		atomic_long_inc(&peer->peer_net->nr_remote_peers);
		if (charged_user)
			atomic_long_inc(&charged_user->nr_unconfirmed_peers);
	}
	peer->charged_user = charged_user ? rdg_user_hold(charged_user) : NULL;
	return true;
}

static void uncharge_peer(struct rdg_peer *peer)
{
	uncharge_user(peer);
	if (peer->assoc.lane) {
		rdg_lane_uncharge(peer);
	} else if (!peer->assoc.is_loopback) {
		atomic_long_dec(&peer->peer_net->nr_remote_peers);
		atomic_long_dec(&total_remote_peers);
	}
}

static void free_peer(struct work_struct *work)
{
	struct rdg_peer *peer = container_of(work, struct rdg_peer, free_work);

	timer_delete_sync(&peer->timer);
	hrtimer_cancel(&peer->transmit_timer);
	cancel_work_sync(&peer->resume_work);
	cancel_work_sync(&peer->revalidate_work);
	if (peer->assoc.lane)
		rdg_peer_put(peer->primary);
	put_net(peer->net);
	kfree_rcu(peer, rcu);
	rdg_stat_dec(RDG_STAT_LIVE_PEERS);
	if (atomic_dec_and_test(&nr_allocated_peers))
		wake_up_var(&nr_allocated_peers);
}

/**
 * rdg_peer_put() - Drop a reference to a peer.
 * @peer: The peer.
 *
 * Context: Does not sleep. A work item frees the peer.
 */
void rdg_peer_put(struct rdg_peer *peer)
{
	if (refcount_dec_and_test(&peer->refs))
		queue_work(rdg_slow_wq, &peer->free_work);
}

static void destroy_peer(struct rdg_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	peer->is_dead = true;
	rdg_assoc_destroy(&peer->assoc);
	uncharge_peer(peer);

	xa_lock(&peers_by_handle);
	__xa_erase(&peers_by_handle, peer->assoc.handle);
	hash_del(&peer->hash_node);
	xa_erase(&peer->peer_net->peers, peer->assoc.handle);
	xa_unlock(&peers_by_handle);
}

/* Remove the dead @lane from lane 0, whose timer then destroys that too if it is unused. */
static void detach_lane(const struct rdg_peer *lane)
{
	struct rdg_peer *primary = lane->primary;
	struct rdg_lane_table *table = &primary->lane_table;

	spin_lock_bh(&primary->lock);
	table->lanes[lane->assoc.lane] = NULL;
	table->sampled_sizes[lane->assoc.lane] = 0;
	table->sampled_sizes[0] += rdg_peer_get_sent_size(lane);
	rdg_traffic_stats_add(&primary->tx_stats, &lane->tx_stats);
	rdg_traffic_stats_add(&primary->rx_stats, &lane->rx_stats);
	rdg_assoc_update_lane_count(&primary->assoc, false);
	spin_unlock_bh(&primary->lock);
}

/**
 * rdg_peer_unlock() - Unlock a peer, and destroy its association if that is no longer needed.
 * @peer: The peer, which this may mark as dead.
 *
 * The association is destroyed if it has no users and the remote host has no state for it.
 */
void rdg_peer_unlock(struct rdg_peer *peer) __releases(&peer->lock)
{
	bool should_destroy = !peer->is_dead && rdg_assoc_can_destroy(&peer->assoc);

	if (should_destroy)
		destroy_peer(peer);
	spin_unlock_bh(&peer->lock);
	if (likely(!should_destroy))
		return;
	if (peer->assoc.lane)
		detach_lane(peer);
	rdg_peer_put(peer);
}

u64 rdg_env_now_ns(void)
{
	return ktime_get_ns();
}

u64 rdg_env_get_random(void)
{
	return get_random_u64();
}

void rdg_env_set_timer(struct rdg_assoc *assoc, u64 expires_ns)
{
	struct rdg_peer *peer = rdg_assoc_to_peer(assoc);
	u64 now_ns = rdg_env_now_ns();
	unsigned long delay_jiffies = 0;

	if (peer->is_dead)
		return;
	if (expires_ns > now_ns)
		delay_jiffies = nsecs_to_jiffies(expires_ns - now_ns) + 1;
	mod_timer(&peer->timer, jiffies + delay_jiffies);
}

static void handle_timer(struct timer_list *timer)
{
	struct rdg_peer *peer = container_of(timer, struct rdg_peer, timer);

	if (rdg_peer_lock(peer))
		rdg_assoc_tick(&peer->assoc);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
}

/**
 * rdg_peer_schedule_transmit() - Have rdg_peer_transmit() called soon.
 * @peer: The peer, whose lock the caller holds.
 * @delay_ns: The delay, unless a call is scheduled already.
 */
void rdg_peer_schedule_transmit(struct rdg_peer *peer, u64 delay_ns)
{
	lockdep_assert_held(&peer->lock);
	if (!hrtimer_is_queued(&peer->transmit_timer))
		hrtimer_start(&peer->transmit_timer, delay_ns, HRTIMER_MODE_REL_PINNED_SOFT);
}

static enum hrtimer_restart handle_transmit_timer(struct hrtimer *timer)
{
	struct rdg_peer *peer = container_of(timer, struct rdg_peer, transmit_timer);

	rdg_peer_lock(peer);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	return HRTIMER_NORESTART;
}

void rdg_env_kick(struct rdg_assoc *assoc)
{
	queue_work(rdg_fast_wq, &rdg_assoc_to_peer(assoc)->resume_work);
}

static void resume_rxflows(struct work_struct *work)
{
	struct rdg_peer *peer = container_of(work, struct rdg_peer, resume_work);

	if (rdg_peer_lock(peer))
		rdg_assoc_resume_rxflows(&peer->assoc);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
}

/*
 * A loopback receiving flow is exempt, since it lasts only as long as its sending flow, which
 * is charged to a user.
 */
static bool should_use_shared_quota(const struct rdg_assoc *assoc)
{
	return !assoc->is_loopback && assoc->flows.nr_rx >= RESERVED_RXFLOWS;
}

bool rdg_env_rxflow_charge(struct rdg_assoc *assoc)
{
	if (should_use_shared_quota(assoc) &&
	    (assoc->lane || !rdg_account_charge_fair_share(&nr_shared_rxflows, 1,
							   assoc->flows.nr_rx - RESERVED_RXFLOWS,
							   8ULL * rdg_get_setting(max_flows))))
		return false;
	rdg_stat_inc(RDG_STAT_LIVE_RX_FLOWS);
	return true;
}

void rdg_env_rxflow_uncharge(struct rdg_assoc *assoc)
{
	if (should_use_shared_quota(assoc))
		atomic_long_dec(&nr_shared_rxflows);
	rdg_stat_dec(RDG_STAT_LIVE_RX_FLOWS);
}

static void emit_peer_event(const struct rdg_peer *peer, enum rdg_peer_event event)
{
	static const u8 types[] = {
		[RDG_PEER_UP] = RDGRAM_EVENT_PEER_UP,
		[RDG_PEER_DOWN] = RDGRAM_EVENT_PEER_DOWN,
		[RDG_PEER_RESTARTED] = RDGRAM_EVENT_PEER_RESTARTED,
	};

	rdg_event_emit(peer->net, &(struct rdg_event){
		.type = types[event], .local = &peer->local, .remote = &peer->remote,
	});
}

void rdg_env_report_peer_event(struct rdg_assoc *assoc, enum rdg_peer_event event)
{
	struct rdg_peer *peer = rdg_assoc_to_peer(assoc);

	if (event == RDG_PEER_UP) {
		uncharge_user(peer);
		queue_work(rdg_slow_wq, &peer->revalidate_work);
	}
	if (event == RDG_PEER_RESTARTED && (assoc->lane || assoc->nr_further_lanes)) {
		WRITE_ONCE(peer->primary->has_restarted_lane, true);
		queue_work(rdg_slow_wq, &peer->primary->revalidate_work);
	}
	/* Watches are on lane 0, which they keep connected. */
	if (assoc->lane)
		return;
	trace_rdgram_peer_event(&peer->remote, event);
	emit_peer_event(peer, event);
	rdg_peer_notifier->handle_event(peer, event);
}

static struct rdg_peer *alloc_peer(const struct rdg_path *path)
{
	struct rdg_peer *peer = kzalloc(sizeof(*peer),
					path->is_loopback ? GFP_KERNEL_ACCOUNT : GFP_KERNEL);

	if (!peer)
		return NULL;
	spin_lock_init(&peer->lock);
	rdg_assoc_init(&peer->assoc, &rdg_settings.proto, rdg_addr_get_ip(&path->local),
		       rdg_addr_get_ip(&path->remote), rdg_get_setting(frame_bytes));
	peer->assoc.classes = &rdg_classes;
	peer->assoc.is_loopback = path->is_loopback;
	peer->net = path->domain.net;
	peer->peer_net = rdg_peer_net_get(peer->net);
	peer->primary = peer;
	peer->vrf = path->domain.vrf;
	peer->local = rdg_addr_make(&path->local.ip, path->local.scope_id, 0);
	peer->remote = rdg_addr_make(&path->remote.ip, path->remote.scope_id, 0);
	peer->ifindex = rdg_addr_get_ifindex(path->domain,
					     path->is_loopback ? &peer->remote : &peer->local);
	/* An index of 0 would match a socket that is not bound to any interface. */
	if (!peer->ifindex)
		peer->ifindex = -1;
	INIT_LIST_HEAD(&peer->watches);
	INIT_LIST_HEAD(&peer->dormant_node);
	refcount_set(&peer->refs, 1);
	timer_setup(&peer->timer, handle_timer, 0);
	hrtimer_setup(&peer->transmit_timer, handle_transmit_timer, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_SOFT);
	INIT_WORK(&peer->resume_work, resume_rxflows);
	INIT_WORK(&peer->revalidate_work, rdg_peer_revalidate);
	INIT_DELAYED_WORK(&peer->notification_work, rdg_peer_notifier->send_group_notifications);
	INIT_WORK(&peer->free_work, free_peer);
	return peer;
}

static struct rdg_peer *lookup_peer(const struct rdg_path *path)
{
	struct rdg_peer *peer;

	lockdep_assert_held(&peers_by_handle.xa_lock);
	hash_for_each_possible(peers_by_remote, peer, hash_node,
			       hash_remote(path->domain.net, &path->remote))
		if (rdg_peer_has_path(peer, path))
			return rdg_peer_hold(peer);
	return NULL;
}

static int insert_peer(struct rdg_peer *peer, struct rdg_user *charged_user)
{
	const gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	int err;

	if (!charge_peer(peer, charged_user))
		return -ENOBUFS;
	peer->is_passive = !charged_user;
	/* Reserve the handle. The peer is stored under it once no step can fail. */
	err = __xa_alloc_cyclic(&peers_by_handle, &peer->assoc.handle, NULL, xa_limit_31b,
				&next_handle, gfp);
	if (err < 0)
		goto uncharge;
	err = xa_insert(&peer->peer_net->peers, peer->assoc.handle, peer, gfp);
	if (err)
		goto erase;

	__xa_store(&peers_by_handle, peer->assoc.handle, peer, gfp);
	if (!peer->assoc.lane)
		hash_add(peers_by_remote, &peer->hash_node, hash_remote(peer->net, &peer->remote));
	get_net(peer->net);
	atomic_inc(&nr_allocated_peers);
	rdg_stat_inc(RDG_STAT_LIVE_PEERS);
	return 0;

erase:
	__xa_erase(&peers_by_handle, peer->assoc.handle);
uncharge:
	uncharge_peer(peer);
	return err;
}

/*
 * Fill @peers with references to the non-loopback peers for @remote whose local address is
 * @local, or any if @local is NULL. Return their number, which is at most @max_count.
 */
u32 rdg_peers_find(struct rdg_l3_domain domain, const struct rdg_addr *remote,
		   const struct rdg_addr *local, struct rdg_peer **peers, u32 max_count)
{
	struct rdg_peer *peer;
	u32 count = 0;

	xa_lock_bh(&peers_by_handle);
	hash_for_each_possible(peers_by_remote, peer, hash_node, hash_remote(domain.net, remote))
		if (count < max_count && peer->net == domain.net && peer->vrf == domain.vrf &&
		    !peer->assoc.is_loopback && rdg_addr_is_same_host(&peer->remote, remote) &&
		    (!local || rdg_addr_is_same_host(&peer->local, local)))
			peers[count++] = rdg_peer_hold(peer);
	xa_unlock_bh(&peers_by_handle);
	return count;
}

/**
 * rdg_peer_get_or_create() - Find or create the peer for a path.
 * @path: The path.
 * @charged_user: The user to charge for a new peer, or NULL for an incoming connection.
 *
 * The caller must then lock the peer, since only rdg_peer_unlock() destroys an unused one. If
 * rdg_peer_lock() returns false, drop the reference and call this again.
 *
 * Context: May sleep.
 * Return: A reference, or an ERR_PTR(): -ENOBUFS at the max_peers limit, or -ENOMEM.
 */
struct rdg_peer *rdg_peer_get_or_create(const struct rdg_path *path, struct rdg_user *charged_user)
{
	struct rdg_peer *peer, *new_peer = NULL;
	int err;

	for (;;) {
		xa_lock_bh(&peers_by_handle);
		peer = lookup_peer(path);
		if (!peer && new_peer) {
			err = insert_peer(new_peer, charged_user);
			peer = err ? ERR_PTR(err) : rdg_peer_hold(new_peer);
		}
		xa_unlock_bh(&peers_by_handle);
		if (peer)
			break;
		new_peer = alloc_peer(path);
		if (!new_peer)
			return ERR_PTR(-ENOMEM);
	}
	if (peer != new_peer)
		kfree(new_peer);
	return peer;
}

static bool attach_lane(struct rdg_peer *primary, struct rdg_peer *lane, u8 index)
{
	int err;

	lockdep_assert_held(&primary->lock);
	lane->assoc.lane = index;
	lane->primary = primary;
	xa_lock(&peers_by_handle);
	err = insert_peer(lane, NULL);
	if (!err) {
		/* Any CPU that finds @lane may destroy it once this lock is dropped. */
		rdg_peer_hold(lane);
		rdg_peer_hold(primary);
	}
	xa_unlock(&peers_by_handle);
	if (err)
		return false;
	primary->lane_table.lanes[index] = lane;
	rdg_assoc_update_lane_count(&primary->assoc, true);
	return true;
}

/* Return a reference to lane @index of @primary. If there is none, @new_lane may become it. */
static struct rdg_peer *find_or_attach_lane(struct rdg_peer *primary, u8 index,
					    struct rdg_peer *new_lane)
{
	bool is_alive = rdg_peer_lock(primary);
	struct rdg_peer *lane = primary->lane_table.lanes[index];

	if (lane)
		rdg_peer_hold(lane);
	else if (is_alive && new_lane && attach_lane(primary, new_lane, index))
		lane = new_lane;
	/* Not rdg_peer_unlock(), which would destroy a new @primary before it has its lane. */
	spin_unlock_bh(&primary->lock);
	return lane;
}

/**
 * rdg_peer_get_or_create_lane() - Find or create one lane of a peer.
 * @primary: Lane 0, which is not a loopback peer.
 * @index: The lane, below RDG_LANES.
 *
 * As after rdg_peer_get_or_create(), the caller must then lock the result, which may be dead.
 *
 * Context: May sleep.
 * Return: A reference, or NULL if the lane does not exist and cannot be created.
 */
struct rdg_peer *rdg_peer_get_or_create_lane(struct rdg_peer *primary, u8 index)
{
	struct rdg_path path = { rdg_peer_get_domain(primary), primary->local, primary->remote };
	struct rdg_peer *lane, *new_lane;

	lane = index ? find_or_attach_lane(primary, index, NULL) : rdg_peer_hold(primary);
	if (lane)
		return lane;
	new_lane = alloc_peer(&path);
	lane = find_or_attach_lane(primary, index, new_lane);
	if (lane != new_lane)
		kfree(new_lane);
	/* Destroy @primary if it was created only for this lane. */
	rdg_peer_lock(primary);
	rdg_peer_unlock(primary);
	return lane;
}

/**
 * rdg_peer_get_by_handle() - Look up a peer by its association's handle.
 * @net: The namespace that the peer must belong to.
 * @handle: The handle.
 *
 * Return: A reference, or NULL.
 */
struct rdg_peer *rdg_peer_get_by_handle(struct net *net, u32 handle)
{
	struct rdg_peer *peer;

	rcu_read_lock();
	peer = xa_load(&peers_by_handle, handle);
	if (peer && (peer->net != net || !refcount_inc_not_zero(&peer->refs)))
		peer = NULL;
	rcu_read_unlock();
	return peer;
}

/**
 * rdg_peer_get_first_from() - Find the first peer at or after a handle.
 * @net: The namespace, or NULL for all.
 * @handle: The lowest handle to consider.
 *
 * Context: May sleep.
 * Return: A reference, or NULL.
 */
struct rdg_peer *rdg_peer_get_first_from(const struct net *net, unsigned long handle)
{
	struct xarray *peers = net ? &rdg_peer_net_get(net)->peers : &peers_by_handle;
	struct rdg_peer *peer;

	cond_resched();
	xa_lock_bh(&peers_by_handle);
	peer = xa_find(peers, &handle, ULONG_MAX, XA_PRESENT);
	if (peer)
		rdg_peer_hold(peer);
	xa_unlock_bh(&peers_by_handle);
	return peer;
}

/* Drop the reference to @previous, unless it is NULL, and return one to the next peer. */
struct rdg_peer *rdg_peer_get_next(const struct net *net, struct rdg_peer *previous)
{
	unsigned long handle = previous ? previous->assoc.handle + 1UL : 0;

	if (previous)
		rdg_peer_put(previous);
	return rdg_peer_get_first_from(net, handle);
}

/**
 * rdg_peers_shutdown() - Start closing every association of a namespace.
 * @net: The namespace.
 *
 * Associations without flows are destroyed within a second.
 *
 * Context: May sleep.
 */
void rdg_peers_shutdown(struct net *net)
{
	struct rdg_peer *peer;

	rdg_for_each_net_peer(peer, net) {
		if (rdg_peer_lock(peer))
			rdg_assoc_start_close(&peer->assoc);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	}
}

/**
 * rdg_peers_exit() - Wait until every peer has been freed.
 *
 * Context: Module unload. Sleeps.
 */
void rdg_peers_exit(void)
{
	wait_var_event(&nr_allocated_peers, !atomic_read(&nr_allocated_peers));
	rdg_dormant_exit();
}
