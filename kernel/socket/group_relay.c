// SPDX-License-Identifier: GPL-2.0
/* Relays: this host's subscriptions to groups, and delivery to their local members. */
#include "base/stats.h"
#include "base/workqueue.h"
#include "proto/env.h"
#include "socket/flow.h"
#include "socket/group.h"

/* Calls of rdg_fanout_run() after which the work item checks for slow members again. */
#define MAX_FANOUT_CALLS 64

void rdg_relay_put(struct rdg_relay *relay)
{
	if (!refcount_dec_and_test(&relay->refs))
		return;
	if (relay->peer)
		rdg_peer_put(relay->peer);
	rdg_user_put(relay->user);
	kfree(relay);
	rdg_stat_dec(RDG_STAT_LIVE_SUBSCRIPTIONS);
}

void rdg_env_subscription_kick(struct rdg_subscription *subscription, bool urgent)
{
	struct rdg_relay *relay = rdg_relay(subscription);

	lockdep_assert_held(&relay->peer->lock);
	if (relay->is_closed)
		return;
	if (urgent)
		mod_delayed_work(rdg_slow_wq, &relay->work, 0);
	else if (!delayed_work_pending(&relay->work))
		queue_delayed_work(rdg_slow_wq, &relay->work,
				   msecs_to_jiffies(RDG_GROUP_TIMEOUT_CHECK_MS));
}

void rdg_env_subscription_report_status(struct rdg_subscription *subscription)
{
	wake_up_all(&rdg_relay(subscription)->join_wait);
}

/* Return a reference to the cgroup that should be charged for payloads: the oldest member's. */
static struct rdg_cgroup *get_charged_cgroup(struct rdg_relay *relay)
{
	struct rdg_member *member = rdg_subscription_get_charged_member(&relay->subscription);

	lockdep_assert_held(&relay->peer->lock);
	return rdg_cgroup_hold(rdg_membership(member)->rs->cgroup);
}

/* Charge new payloads to @cgroup. Only the work item may call this. */
static void set_charged_cgroup(struct rdg_relay *relay, struct rdg_cgroup *cgroup)
{
	struct rdg_pool *pool = rdg_pool_create(cgroup, relay->user);
	struct rdg_cgroup *old_cgroup = relay->rs->cgroup;

	rdg_peer_lock(relay->peer);
	WRITE_ONCE(relay->rs->cgroup, rdg_cgroup_hold(cgroup));
	swap(relay->rs->pool, pool);
	rdg_peer_unlock(relay->peer);
	rdg_pool_close(pool);
	rdg_pool_put(pool);
	rdg_cgroup_put(old_cgroup);
}

/* sk_data_ready() of a relay. A small group is delivered to here, before the ack is sent. */
static void handle_arrival(struct sock *sk)
{
	struct rdg_subscription *subscription = sk->sk_user_data;

	/* A round in progress belongs to the work item, which is queued or running. */
	if (subscription && !subscription->next_to_deliver && rdg_fanout_run(subscription))
		rdg_env_subscription_kick(subscription, true);
}

/* Call rdg_fanout_run() under the peer's lock. On -ENOMEM, reclaim in the member's cgroup. */
int rdg_relay_run_fanout(struct rdg_relay *relay)
{
	struct rdg_subscription *subscription = &relay->subscription;
	struct rdg_cgroup *cgroup = NULL;
	int err;

	rdg_peer_lock(relay->peer);
	err = relay->is_closed ? 0 : rdg_fanout_run(subscription);
	if (err == -ENOMEM)
		cgroup = rdg_cgroup_hold(rdg_membership(subscription->next_to_deliver)->rs->cgroup);
	rdg_peer_transmit(relay->peer);
	rdg_peer_unlock(relay->peer);
	if (cgroup) {
		if (!rdg_cgroup_has_space(cgroup, 0, RDG_HEADROOM_REDUCED) &&
		    rdg_cgroup_reclaim_space(cgroup, 0, RDG_HEADROOM_REDUCED))
			err = -EAGAIN;
		rdg_cgroup_put(cgroup);
	}
	cond_resched();
	return err;
}

static void deliver_to_members(struct rdg_relay *relay)
{
	int budget = MAX_FANOUT_CALLS, err;

	do {
		err = rdg_relay_run_fanout(relay);
	} while (err == -EAGAIN && --budget);
	if (!err)
		return;
	rdg_peer_lock(relay->peer);
	rdg_env_subscription_kick(&relay->subscription, err == -EAGAIN);
	rdg_peer_transmit(relay->peer);
	rdg_peer_unlock(relay->peer);
}

static void drop_slow_members(struct rdg_relay *relay)
{
	bool more;

	do {
		rdg_peer_lock(relay->peer);
		more = rdg_fanout_drop_slow_members(&relay->subscription);
		rdg_peer_transmit(relay->peer);
		rdg_peer_unlock(relay->peer);
		cond_resched();
	} while (more);
}

static int send_control(struct rdg_relay *relay, enum rdg_group_msg_type type)
{
	struct rdg_subscription *subscription = &relay->subscription;
	struct rdg_wire_group_msg message;

	rdg_group_write_control(&message, type, &subscription->group, subscription->handle);
	return rdg_group_send_control(relay->peer, &message);
}

static void send_pending_control(struct rdg_relay *relay)
{
	enum rdg_group_msg_type type;
	int err = 0;

	rdg_peer_lock(relay->peer);
	while (!err && (type = rdg_subscription_dequeue_msg(&relay->subscription))) {
		rdg_peer_transmit(relay->peer);
		rdg_peer_unlock(relay->peer);
		err = send_control(relay, type);
		rdg_peer_lock(relay->peer);
		if (err)
			rdg_subscription_retry_msg(&relay->subscription, type);
	}
	rdg_peer_transmit(relay->peer);
	rdg_peer_unlock(relay->peer);
}

/* On loopback, make both addresses equal, so that one association serves both directions. */
static int resolve_source(const struct rdg_binding *binding, const struct rdg_addr *source,
			  const struct rdg_peer *current_peer, struct rdg_path *path)
{
	int err = rdg_path_resolve(binding, source, current_peer, path);

	if (!err && path->is_loopback)
		path->local = path->remote;
	return err;
}

/* If the route to the source has changed, drop all members. They may join again. */
static void check_route(struct rdg_relay *relay)
{
	struct rdg_peer *peer = relay->peer;
	struct rdg_path path;
	bool has_moved;

	rdg_peer_lock(peer);
	has_moved = relay->route_check_pending;
	relay->route_check_pending = false;
	rdg_peer_unlock(peer);
	if (!has_moved)
		return;
	if (resolve_source(&relay->binding, &peer->remote, peer, &path))
		has_moved = peer->assoc.is_loopback;
	else
		has_moved = !rdg_peer_has_path(peer, &path);
	rdg_peer_lock(peer);
	if (has_moved)
		rdg_subscription_fail(&relay->subscription, ETIMEDOUT);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
}

void rdg_relays_reroute(struct rdg_peer *peer)
{
	struct rb_node *node;

	rdg_peer_lock(peer);
	for (node = rb_first(&peer->assoc.groups.subscriptions); node; node = rb_next(node)) {
		struct rdg_relay *relay;

		relay = rb_entry(node, struct rdg_relay, subscription.handle_node);
		relay->route_check_pending = true;
		rdg_env_subscription_kick(&relay->subscription, true);
	}
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
}

/* Return a reference to the cgroup to charge. If @relay has no member, close it and return NULL. */
static struct rdg_cgroup *get_cgroup_or_close(struct rdg_relay *relay)
{
	struct rdg_cgroup *cgroup = NULL;

	rdg_peer_lock(relay->peer);
	if (list_empty(&relay->subscription.members)) {
		relay->is_closed = true;
		relay->rs->sk.sk_user_data = NULL;
		rdg_subscription_close(&relay->subscription);
	} else {
		cgroup = get_charged_cgroup(relay);
	}
	rdg_peer_transmit(relay->peer);
	rdg_peer_unlock(relay->peer);
	return cgroup;
}

static void destroy_relay(struct rdg_relay *relay)
{
	struct rdg_peer *peer = relay->peer;

	cancel_delayed_work(&relay->work);
	send_control(relay, RDG_GROUP_LEAVE);
	rdg_sock_close(relay->rs);
	rdg_peer_lock(peer);
	rdg_assoc_update_watchers(&peer->assoc, false);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	if (!peer->assoc.is_loopback)
		atomic_long_dec(&relay->user->nr_subscriptions);
	rdg_relay_put(relay);
}

/* All of a subscription's control messages are sent here, and so in order. */
static void run_relay_work(struct work_struct *work)
{
	struct rdg_relay *relay = container_of(work, struct rdg_relay, work.work);
	struct rdg_cgroup *cgroup;

	check_route(relay);
	drop_slow_members(relay);
	/* Notify senders of a dropped member before delivery unblocks them. */
	send_pending_control(relay);
	cgroup = get_cgroup_or_close(relay);
	if (!cgroup) {
		destroy_relay(relay);
		return;
	}
	if (cgroup != relay->rs->cgroup)
		set_charged_cgroup(relay, cgroup);
	rdg_cgroup_put(cgroup);
	deliver_to_members(relay);
}

static struct rdg_relay *alloc_relay(struct rdg_sock *rs, const struct rdg_binding *binding,
				     const struct rdg_addr *group)
{
	struct rdg_relay *relay = kzalloc(sizeof(*relay), GFP_KERNEL_ACCOUNT);

	if (!relay)
		return NULL;
	relay->rs = rdg_sock_alloc(binding->net, NULL, false);
	if (!relay->rs) {
		kfree(relay);
		return NULL;
	}
	rdg_cgroup_put(relay->rs->cgroup);
	relay->rs->cgroup = rdg_cgroup_hold(rs->cgroup);
	/* Without a pool, the relay only recycles and shares nothing. */
	relay->rs->pool = rdg_pool_create(rs->cgroup, rs->user);
	relay->rs->binding.local = *group;
	relay->rs->sk.sk_data_ready = handle_arrival;
	relay->rs->sk.sk_user_data = &relay->subscription;
	relay->subscription.rx_queue = &relay->rs->rx.queue;
	relay->subscription.rx_queue_limit = &relay->rs->sk.sk_rcvbuf;
	refcount_set(&relay->refs, 1);
	relay->user = rdg_user_hold(rs->user);
	relay->binding = *binding;
	relay->group = *group;
	init_waitqueue_head(&relay->join_wait);
	INIT_DELAYED_WORK(&relay->work, run_relay_work);
	rdg_stat_inc(RDG_STAT_LIVE_SUBSCRIPTIONS);
	return relay;
}

/* The source limits subscriptions for each host, so each local user gets a fair share. */
static int open_relay(struct rdg_relay *relay, struct rdg_peer *peer,
		      const struct rdg_group_addr *group)
{
	struct rdg_assoc *assoc = &peer->assoc;

	if (!assoc->is_loopback) {
		if (!rdg_is_within_fair_share(atomic_long_read(&relay->user->nr_subscriptions),
					      assoc->groups.nr_subscriptions,
					      RDG_MAX_SUBSCRIPTIONS))
			return -ENOBUFS;
		atomic_long_inc(&relay->user->nr_subscriptions);
	}
	relay->peer = rdg_peer_hold(peer);
	rdg_subscription_open(&relay->subscription, assoc, group);
	return 0;
}

/*
 * Add the membership in @context to the group's relay on the locked @peer. On entry its relay
 * is a preallocated one, which is opened only if the group has none.
 */
static int attach_member(struct rdg_peer *peer, void *context)
{
	struct rdg_membership *membership = context;
	struct rdg_relay *new_relay = membership->relay;
	struct rdg_group_addr group = {
		*rdg_addr_get_ip(&new_relay->group), new_relay->group.port
	};
	struct rdg_subscription *subscription = rdg_subscription_find_group(&peer->assoc, &group);
	int err = subscription ? 0 : open_relay(new_relay, peer, &group);

	if (err)
		return err;
	membership->relay = subscription ? rdg_relay(subscription) : new_relay;
	refcount_inc(&membership->relay->refs);
	rdg_member_add(&membership->member, &membership->relay->subscription);
	return 0;
}

/* Add @membership, whose rs is set, to the relay for @group and @source. */
int rdg_relay_add_member(struct rdg_membership *membership, const struct rdg_binding *binding,
			 const struct rdg_addr *group, const struct rdg_addr *source)
{
	struct rdg_relay *new_relay;
	struct rdg_path path;
	int err = resolve_source(binding, source, NULL, &path);

	if (err)
		return err;
	new_relay = alloc_relay(membership->rs, binding, group);
	if (!new_relay)
		return -ENOMEM;
	membership->relay = new_relay;
	err = rdg_call_with_peer(&path, membership->rs->user, attach_member, membership);
	if (err || membership->relay != new_relay) {
		sock_put(&new_relay->rs->sk);
		rdg_relay_put(new_relay);
	}
	return err;
}
