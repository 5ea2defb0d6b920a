// SPDX-License-Identifier: GPL-2.0
/*
 * Tracking changes to addresses and interfaces. A change revalidates only the peers of the
 * namespace in which it occurs.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/l3mdev.h>
#include <net/netns/generic.h>

#include "base/workqueue.h"
#include "peer/peer.h"
#include "peer/transport.h"

/* Changes come in bursts, so revalidation is delayed to cover a whole burst. */
#define REVALIDATE_DELAY_JIFFIES (HZ / 10)

static unsigned int net_id __read_mostly;

/**
 * rdg_peer_net_get() - Get the peer layer's state for a network namespace.
 * @net: The namespace.
 *
 * Return: The state, which lasts as long as @net. No reference is taken.
 */
struct rdg_peer_net *rdg_peer_net_get(const struct net *net)
{
	return net_generic(net, net_id);
}

/* Update @peer->ifindex and @peer->vrf_changed. Return true if @peer->remote is local. */
static bool update_interface(struct rdg_peer *peer)
{
	struct rdg_l3_domain domain = rdg_peer_get_domain(peer);
	int remote_ifindex = rdg_addr_get_ifindex(domain, &peer->remote);
	int ifindex = peer->assoc.is_loopback ? remote_ifindex :
						rdg_addr_get_ifindex(domain, &peer->local);
	struct net_device *dev;

	if (ifindex)
		WRITE_ONCE(peer->ifindex, ifindex);
	rcu_read_lock();
	dev = peer->assoc.is_loopback ? NULL : dev_get_by_index_rcu(peer->net, peer->ifindex);
	WRITE_ONCE(peer->vrf_changed, dev && l3mdev_master_ifindex_rcu(dev) != peer->vrf);
	rcu_read_unlock();
	return remote_ifindex != 0;
}

/*
 * The function of a peer's revalidate_work. Suspend or resume the association, check its MTUs,
 * update its local addresses, and report an address that has moved to or from this host. A
 * further lane without a session counts as moved, since the peer may not accept it again.
 */
void rdg_peer_revalidate(struct work_struct *work)
{
	struct rdg_peer *peer = container_of(work, struct rdg_peer, revalidate_work);
	bool has_moved = update_interface(peer) != peer->assoc.is_loopback;
	bool is_alive = rdg_peer_lock(peer);
	bool has_session = peer->assoc.session.peer_nonce;

	if (is_alive && peer->assoc.suspended != rdg_peer_has_lost_addr(peer))
		rdg_assoc_set_suspended(&peer->assoc, !peer->assoc.suspended);
	rdg_peer_check_mtu(peer);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	if (!is_alive)
		return;
	if (READ_ONCE(peer->has_restarted_lane)) {
		WRITE_ONCE(peer->has_restarted_lane, false);
		rdg_lanes_probe(peer);
	}
	if (has_session)
		rdg_peer_update_local_addrs(peer);
	if (has_moved || rdg_peer_has_lost_addr(peer) || (peer->assoc.lane && !has_session))
		rdg_peer_notifier->handle_address_move(peer);
}

static bool is_running_dad(struct net_device *dev)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *in_dev = __in6_dev_get(dev);
	const struct inet6_ifaddr *ifa;

	if (!in_dev || !netif_running(dev) || !netif_oper_up(dev))
		return false;
	list_for_each_entry_rcu(ifa, &in_dev->addr_list, if_list)
		if (READ_ONCE(ifa->flags) & IFA_F_TENTATIVE &&
		    !(READ_ONCE(ifa->flags) & IFA_F_DADFAILED))
			return true;
#endif
	return false;
}

/*
 * A new IPv6 address is unusable during duplicate address detection (DAD). No notifier reports
 * the end of DAD, so poll by scheduling another revalidation.
 */
static void invalidate_if_dad_running(struct rdg_peer_net *peer_net)
{
	struct net_device *dev;

	rcu_read_lock();
	for_each_netdev_rcu(peer_net->net, dev)
		if (is_running_dad(dev))
			rdg_peer_net_invalidate(peer_net);
	rcu_read_unlock();
}

static void revalidate_peers(struct work_struct *work)
{
	struct rdg_peer_net *peer_net = container_of(work, struct rdg_peer_net,
						     revalidate_work.work);
	struct rdg_peer *peer;

	invalidate_if_dad_running(peer_net);
	rdg_listener_schedule_update(peer_net->net, 0);
	rdg_for_each_net_peer(peer, peer_net->net)
		queue_work(rdg_slow_wq, &peer->revalidate_work);
}

/**
 * rdg_peer_net_invalidate() - Report a change of a namespace's addresses or interfaces.
 * @peer_net: The namespace's state.
 *
 * Invalidates its cached routes, and schedules the update of its listener and its peers.
 *
 * Context: Does not sleep.
 */
void rdg_peer_net_invalidate(struct rdg_peer_net *peer_net)
{
	/* Order the change before the increment. Pairs with acquire reads of @generation. */
	smp_mb__before_atomic();
	atomic_inc(&peer_net->generation);
	if (READ_ONCE(peer_net->listener) || !xa_empty(&peer_net->peers))
		queue_delayed_work(rdg_slow_wq, &peer_net->revalidate_work,
				   REVALIDATE_DELAY_JIFFIES);
}

/**
 * rdg_peer_nets_invalidate() - Schedule revalidation of the peers of every namespace.
 *
 * Call this when an RDMA device's addresses or ports change, since it may serve any namespace.
 *
 * Context: Does not sleep.
 */
void rdg_peer_nets_invalidate(void)
{
	struct net *net;

	rcu_read_lock();
	for_each_net_rcu(net) {
		rdg_peer_net_invalidate(rdg_peer_net_get(net));
		rdg_listener_schedule_update(net, 0);
	}
	rcu_read_unlock();
}

/*
 * Update @local_addr_deleted in the peers whose local address is @ip. This takes no peer's
 * lock, since it cannot sleep and there may be max_peers of them.
 */
static void update_local_addr_deleted(struct net_device *dev, const struct in6_addr *ip,
				      bool is_added)
{
	struct rdg_l3_domain domain = rdg_get_l3_domain(dev_net(dev), dev->ifindex);
	struct rdg_addr addr = rdg_addr_make(ip, dev->ifindex, 0);
	bool is_deleted = !is_added && !rdg_addr_is_local(domain, &addr);
	struct rdg_peer *peer;
	unsigned long handle;

	rcu_read_lock();
	xa_for_each(&rdg_peer_net_get(domain.net)->peers, handle, peer)
		if (!peer->assoc.is_loopback && peer->vrf == domain.vrf &&
		    rdg_addr_is_same_host(&peer->local, &addr))
			WRITE_ONCE(peer->local_addr_deleted, is_deleted);
	rcu_read_unlock();
}

/*
 * An address that is removed only because its interface is down or unregistered
 * (@is_interface_down) still belongs to this host, and the other rails continue to serve it. An
 * explicitly deleted address does not.
 */
static int handle_address_event(struct net_device *dev, const struct in6_addr *ip,
				unsigned long event, bool is_interface_down)
{
	struct rdg_peer_net *peer_net = rdg_peer_net_get(dev_net(dev));

	if (event == NETDEV_UP || !is_interface_down)
		update_local_addr_deleted(dev, ip, event == NETDEV_UP);
	rdg_peer_net_invalidate(peer_net);
	rdg_listener_schedule_update(dev_net(dev), 0);
	if (!xa_empty(&peer_net->peers))
		mod_delayed_work(rdg_slow_wq, &peer_net->revalidate_work, 0);
	return NOTIFY_DONE;
}

static int handle_v4_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct in_ifaddr *ifa = data;
	struct in6_addr ip;

	ipv6_addr_set_v4mapped(ifa->ifa_local, &ip);
	return handle_address_event(ifa->ifa_dev->dev, &ip, event, ifa->ifa_dev->dead);
}

static int handle_v6_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct inet6_ifaddr *ifa = data;
	struct net_device *dev = ifa->idev->dev;

	return handle_address_event(dev, &ifa->addr, event, ifa->idev->dead || !netif_running(dev));
}

static int handle_link_event(struct notifier_block *block, unsigned long event, void *data)
{
	rdg_peer_net_invalidate(rdg_peer_net_get(dev_net(netdev_notifier_info_to_dev(data))));
	return NOTIFY_DONE;
}

static struct notifier_block link_notifier = { .notifier_call = handle_link_event };
static struct notifier_block v4_notifier = { .notifier_call = handle_v4_event };
static struct notifier_block v6_notifier = { .notifier_call = handle_v6_event };

static int __net_init init_peer_net(struct net *net)
{
	struct rdg_peer_net *peer_net = rdg_peer_net_get(net);

	peer_net->net = net;
	xa_init(&peer_net->peers);
	mutex_init(&peer_net->addr_cache_lock);
	mutex_init(&peer_net->listener_lock);
	INIT_DELAYED_WORK(&peer_net->listener_work, rdg_listener_update);
	INIT_DELAYED_WORK(&peer_net->revalidate_work, revalidate_peers);
	return 0;
}

/* The namespace has no peers and no listener left, so no event can queue the work again. */
static void __net_exit exit_peer_net(struct net *net)
{
	cancel_delayed_work_sync(&rdg_peer_net_get(net)->revalidate_work);
	cancel_delayed_work_sync(&rdg_peer_net_get(net)->listener_work);
}

static struct pernet_operations peer_net_ops = {
	.init = init_peer_net,
	.exit = exit_peer_net,
	.id = &net_id,
	.size = sizeof(struct rdg_peer_net),
};

/**
 * rdg_peer_nets_init() - Register the per-namespace state and the address and link notifiers.
 *
 * Return: 0 or a negative errno.
 */
int rdg_peer_nets_init(void)
{
	int err = register_pernet_subsys(&peer_net_ops);

	if (err)
		return err;
	err = register_netdevice_notifier(&link_notifier);
	if (err) {
		unregister_pernet_subsys(&peer_net_ops);
		return err;
	}
	register_inetaddr_notifier(&v4_notifier);
	register_inet6addr_notifier(&v6_notifier);
	return 0;
}

/**
 * rdg_peer_nets_exit() - Undo rdg_peer_nets_init(). No peer may exist.
 */
void rdg_peer_nets_exit(void)
{
	unregister_inet6addr_notifier(&v6_notifier);
	unregister_inetaddr_notifier(&v4_notifier);
	unregister_netdevice_notifier(&link_notifier);
	unregister_pernet_subsys(&peer_net_ops);
}
