// SPDX-License-Identifier: GPL-2.0
/* Selecting the local addresses that are advertised to a peer for additional rails. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/l3mdev.h>
#include <rdma/ib_addr.h>

#include "peer/transport.h"

#define MAX_CANDIDATES	64
#define PKEY_MASK	0x7fff

/*
 * Combine the link type of @dev with its VLAN ID or InfiniBand partition key. Only interfaces
 * with the same result may serve one association.
 */
static u32 get_segment_id(const struct net_device *dev)
{
	u16 tag = rdma_vlan_dev_vlan_id(dev);

	if (dev->type == ARPHRD_INFINIBAND)
		tag = (dev->broadcast[8] << 8 | dev->broadcast[9]) & PKEY_MASK;
	return dev->type << 16 | tag;
}

/* Store @ip in @candidate if that is still empty, or if @ip is the association's @local_ip. */
static void select_addr(struct rdg_wire_addr *candidate, const struct in6_addr *ip, u8 prefix_len,
			const struct in6_addr *local_ip)
{
	if (candidate->prefix_len && !ipv6_addr_equal(ip, local_ip))
		return;
	memcpy(candidate->addr, ip, sizeof(candidate->addr));
	candidate->prefix_len = prefix_len;
}

static void select_v4_addr(struct net_device *dev, const struct in6_addr *local_ip,
			   struct rdg_wire_addr *candidate)
{
	struct in_device *in_dev = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;
	struct in6_addr ip;

	if (!in_dev)
		return;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		ipv6_addr_set_v4mapped(ifa->ifa_local, &ip);
		select_addr(candidate, &ip, 96 + ifa->ifa_prefixlen, local_ip);
	}
}

static void select_v6_addr(struct net_device *dev, const struct in6_addr *local_ip,
			   struct rdg_wire_addr *candidate)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *in_dev = __in6_dev_get(dev);
	const struct inet6_ifaddr *ifa;

	if (!in_dev)
		return;
	list_for_each_entry_rcu(ifa, &in_dev->addr_list, if_list) {
		u32 flags = READ_ONCE(ifa->flags);

		if (rdg_ip_is_scoped(&ifa->addr) || (flags & (IFA_F_TEMPORARY | IFA_F_DADFAILED)))
			continue;
		if (!(flags & IFA_F_TENTATIVE))
			select_addr(candidate, &ifa->addr, ifa->prefix_len, local_ip);
		else if (netif_running(dev) && netif_oper_up(dev))
			/* No notifier reports the end of duplicate address detection. */
			rdg_peer_net_invalidate(rdg_peer_net_get(dev_net(dev)));
	}
#endif
}

/*
 * Fill @candidates with one address for each interface in the segment and VRF of @peer->local,
 * and return their number. That is 0 if no interface has @peer->local.
 */
static u32 list_candidates(const struct rdg_peer *peer, struct rdg_wire_addr *candidates)
{
	const struct in6_addr *local_ip = &peer->local.ip;
	struct net_device *local_dev, *dev;
	u32 count = 0;

	rcu_read_lock();
	local_dev = rdg_addr_find_interface(rdg_peer_get_domain(peer), &peer->local);
	for_each_netdev_rcu(peer->net, dev) {
		if (!local_dev || count == MAX_CANDIDATES)
			break;
		if (get_segment_id(dev) != get_segment_id(local_dev) ||
		    l3mdev_master_ifindex_rcu(dev) != peer->vrf)
			continue;
		if (rdg_ip_is_v4(local_ip))
			select_v4_addr(dev, local_ip, &candidates[count]);
		else
			select_v6_addr(dev, local_ip, &candidates[count]);
		count += !!candidates[count].prefix_len;
	}
	rcu_read_unlock();
	return count;
}

/* Add to @entry the candidate addresses that the transport can use. May sleep. */
static void fill_cache_entry(const struct rdg_peer *peer, struct rdg_addr_cache_entry *entry)
{
	struct rdg_wire_addr *candidates = kcalloc(MAX_CANDIDATES, sizeof(*candidates),
						   GFP_KERNEL | __GFP_NOFAIL);
	u32 count = list_candidates(peer, candidates), i;

	for (i = 0; i < count && entry->nr_addrs < RDG_MAX_ADDRS; i++) {
		struct rdg_addr addr = rdg_peer_get_rail_addr(peer,
							      (struct rdg_ip *)candidates[i].addr);

		if (rdg_transport_has_address(rdg_peer_get_domain(peer), &addr))
			entry->addrs[entry->nr_addrs++] = candidates[i];
	}
	kfree(candidates);
}

/*
 * Return the addresses to advertise to @peer. They are cached, since probing the interfaces is
 * slow and gives the same result for all peers with one local address.
 */
static const struct rdg_addr_cache_entry *get_cache_entry(const struct rdg_peer *peer)
{
	struct rdg_peer_net *peer_net = peer->peer_net;
	int generation = atomic_read_acquire(&peer_net->generation);
	struct rdg_addr_cache_entry *entry, *cache = peer_net->addr_cache;

	lockdep_assert_held(&peer_net->addr_cache_lock);
	for (entry = cache; entry < cache + RDG_ADDR_CACHE_SIZE; entry++)
		if (entry->generation == generation && entry->vrf == peer->vrf &&
		    ipv6_addr_equal(&entry->local, &peer->local.ip))
			return entry;
	entry = &cache[peer_net->next_cache_index++ % RDG_ADDR_CACHE_SIZE];
	*entry = (struct rdg_addr_cache_entry){ peer->local.ip, peer->vrf, generation };
	fill_cache_entry(peer, entry);
	return entry;
}

/*
 * Give the association its current local addresses. A link-local address is valid on only one
 * link, so a peer that has one keeps a single rail. May sleep.
 */
void rdg_peer_update_local_addrs(struct rdg_peer *peer)
{
	const struct rdg_addr_cache_entry *entry;

	if (peer->local.scope_id || peer->remote.scope_id)
		return;
	mutex_lock(&peer->peer_net->addr_cache_lock);
	entry = get_cache_entry(peer);
	if (rdg_peer_lock(peer) && entry->nr_addrs)
		rdg_assoc_set_local_addrs(&peer->assoc, entry->addrs, entry->nr_addrs);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	mutex_unlock(&peer->peer_net->addr_cache_lock);
}
