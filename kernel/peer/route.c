// SPDX-License-Identifier: GPL-2.0
/* Address and route lookups in the IP layer, for IPv4 and IPv6 and with VRFs. */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/l3mdev.h>
#include <net/route.h>

#include "peer/route.h"

/**
 * rdg_get_l3_domain() - Get the routing domain of an interface.
 * @net: The namespace.
 * @ifindex: An interface, a VRF's master device, or 0 for the default VRF.
 *
 * Return: The domain.
 */
struct rdg_l3_domain rdg_get_l3_domain(struct net *net, int ifindex)
{
	int vrf = ifindex ? l3mdev_master_ifindex_by_index(net, ifindex) : 0;

	return (struct rdg_l3_domain){ net, vrf };
}

static bool has_address(struct net_device *dev, const struct in6_addr *ip)
{
	struct in_device *in_dev = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;

	if (!rdg_ip_is_v4(ip))
		return ipv6_chk_addr(dev_net(dev), ip, dev, 1);
	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev)
		if (ifa->ifa_local == rdg_ip_to_v4(ip))
			return true;
	return false;
}

/* Return the interface of @domain that has @addr, or NULL. Needs the RCU read lock. */
struct net_device *rdg_addr_find_interface(struct rdg_l3_domain domain, const struct rdg_addr *addr)
{
	const struct in6_addr *ip = &addr->ip;
	struct net_device *dev;

	if (!rdg_ip_is_v4(ip) && !ipv6_mod_enabled())
		return NULL;
	if (addr->scope_id) {
		dev = dev_get_by_index_rcu(domain.net, addr->scope_id);
		return dev && has_address(dev, ip) ? dev : NULL;
	}
	if (!domain.vrf) {
		dev = rdg_ip_is_v4(ip) ? __ip_dev_find(domain.net, rdg_ip_to_v4(ip), false) :
					 ipv6_dev_find(domain.net, ip, NULL);
		if (!dev || !l3mdev_master_ifindex_rcu(dev))
			return dev;
	}
	/* Several VRFs may have the same address, and the hash lookups above find only one. */
	for_each_netdev_rcu(domain.net, dev)
		if (l3mdev_master_ifindex_rcu(dev) == domain.vrf && has_address(dev, ip))
			return dev;
	return NULL;
}

/**
 * rdg_addr_get_ifindex() - Find the interface that has a local address.
 * @domain: The routing domain.
 * @addr: The address.
 *
 * Return: The interface index, or 0 if @addr is not local.
 */
int rdg_addr_get_ifindex(struct rdg_l3_domain domain, const struct rdg_addr *addr)
{
	struct net_device *dev;
	int ifindex;

	rcu_read_lock();
	dev = rdg_addr_find_interface(domain, addr);
	ifindex = dev ? dev->ifindex : 0;
	rcu_read_unlock();
	return ifindex;
}

/*
 * Query the FIB directly. Given an output interface, ip_route_output_key() treats a destination
 * without a route as on-link.
 */
static bool has_v4_route(struct net *net, struct flowi4 flow)
{
	struct fib_result result;
	int err;

	flow.flowi4_iif = LOOPBACK_IFINDEX;
	rcu_read_lock();
	err = fib_lookup(net, &flow, &result, 0);
	rcu_read_unlock();
	return !err;
}

static int find_v4_route(struct net *net, int ifindex, __be32 from, __be32 to,
			 struct rdg_route *route)
{
	struct flowi4 flow = { .saddr = from, .daddr = to, .flowi4_oif = ifindex };
	struct rtable *rt;
	int err;

	if (ifindex && !has_v4_route(net, flow))
		return -ENETUNREACH;
	rt = ip_route_output_key(net, &flow);
	if (IS_ERR(rt))
		return -ENETUNREACH;
	err = rt->rt_type == RTN_UNICAST ? 0 : -ENETUNREACH;
	ipv6_addr_set_v4mapped(flow.saddr, &route->source);
	ipv6_addr_set_v4mapped(inet_select_addr(rt->dst.dev, to, RT_SCOPE_LINK),
			       &route->egress_addr);
	route->ifindex = rt->dst.dev->ifindex;
	route->is_on_link = !rt->rt_uses_gateway;
	ip_rt_put(rt);
	return err;
}

/* Return the "src" attribute of @rt, or @fallback if it has none. */
static struct in6_addr get_preferred_source(struct rt6_info *rt, const struct in6_addr *fallback)
{
	const struct fib6_info *entry;
	struct in6_addr source;

	rcu_read_lock();
	entry = rcu_dereference(rt->from);
	source = entry && entry->fib6_prefsrc.plen ? entry->fib6_prefsrc.addr : *fallback;
	rcu_read_unlock();
	return source;
}

static int find_v6_route(struct net *net, int ifindex, const struct rdg_addr *from,
			 const struct rdg_addr *to, struct rdg_route *route)
{
	struct flowi6 flow = { .saddr = from->ip, .daddr = to->ip, .flowi6_oif = ifindex };
	struct dst_entry *dst = ip6_route_output_flags(net, NULL, &flow,
						       ifindex ? RT6_LOOKUP_F_IFACE : 0);
	struct rt6_info *rt = container_of(dst, struct rt6_info, dst);
	int err = dst->error;

	if (!err)
		err = ipv6_dev_get_saddr(net, dst->dev, &to->ip, 0, &route->egress_addr);
	route->source = from->ip;
	if (ipv6_addr_any(&from->ip))
		route->source = get_preferred_source(rt, &route->egress_addr);
	route->ifindex = dst->dev->ifindex;
	route->is_on_link = !(rt->rt6i_flags & RTF_GATEWAY);
	dst_release(dst);
	return err ? -ENETUNREACH : 0;
}

/*
 * Look up the route to the remote host @to through the interface or VRF @ifindex, or any if
 * that is 0. @from is a wildcard or has the family of @to. Returns 0 or -ENETUNREACH.
 */
int rdg_route_find_by_ifindex(struct net *net, int ifindex, const struct rdg_addr *from,
			      const struct rdg_addr *to, struct rdg_route *route)
{
	u32 scope_id = to->scope_id ? to->scope_id : from->scope_id;

	if (rdg_ip_is_v4(&to->ip))
		return find_v4_route(net, ifindex, rdg_ip_to_v4(&from->ip), rdg_ip_to_v4(&to->ip),
				     route);
	if (!ipv6_mod_enabled() || ipv6_addr_is_multicast(&to->ip))
		return -ENETUNREACH;
	return find_v6_route(net, scope_id ? scope_id : ifindex, from, to, route);
}

/**
 * rdg_route_find() - Look up the route that a connection to another host takes.
 * @domain: The routing domain.
 * @from: The source address: a wildcard, or of the same family as @to.
 * @to: The destination.
 * @route: Receives the route.
 *
 * rdma_cm uses the interface that has @from, so a route through that interface takes precedence
 * over the domain's preferred route, unless only the preferred route has no gateway.
 *
 * Context: Does not sleep.
 * Return: 0 or -ENETUNREACH.
 */
int rdg_route_find(struct rdg_l3_domain domain, const struct rdg_addr *from,
		   const struct rdg_addr *to, struct rdg_route *route)
{
	int ifindex = rdg_ip_is_any(&from->ip) ? 0 : rdg_addr_get_ifindex(domain, from);
	int err = ifindex ? rdg_route_find_by_ifindex(domain.net, ifindex, from, to, route) :
			    -ENETUNREACH;
	struct rdg_route preferred;

	if (!err && route->is_on_link)
		return 0;
	if (rdg_route_find_by_ifindex(domain.net, domain.vrf, from, to, &preferred) ||
	    (!err && !preferred.is_on_link))
		return err;
	*route = preferred;
	return 0;
}

static void probe_neighbour(struct dst_entry *dst, const void *ip)
{
	struct neighbour *neighbour = dst->error ? NULL : dst_neigh_lookup(dst, ip);

	if (neighbour) {
		neigh_event_send(neighbour, NULL);
		neigh_release(neighbour);
	}
	dst_release(dst);
}

/**
 * rdg_route_probe_next_hop() - Have the kernel verify a route's neighbour entry, if it is stale.
 * @net: The namespace.
 * @ifindex: The route's egress interface.
 * @from: The source address.
 * @to: The destination.
 *
 * rdma_cm accepts a stale entry, and an adapter's packets bypass it. So the entry would
 * otherwise keep the old link-layer address after an IP address moves to another port.
 *
 * Context: Does not sleep.
 */
void rdg_route_probe_next_hop(struct net *net, int ifindex, const struct rdg_addr *from,
			      const struct rdg_addr *to)
{
	if (rdg_ip_is_v4(&to->ip)) {
		struct flowi4 flow = { .saddr = rdg_ip_to_v4(&from->ip),
				       .daddr = rdg_ip_to_v4(&to->ip), .flowi4_oif = ifindex };
		struct rtable *rt = ip_route_output_key(net, &flow);

		if (!IS_ERR(rt))
			probe_neighbour(&rt->dst, &flow.daddr);
	} else {
		struct flowi6 flow = { .saddr = from->ip, .daddr = to->ip, .flowi6_oif = ifindex };

		probe_neighbour(ip6_route_output_flags(net, NULL, &flow, RT6_LOOKUP_F_IFACE),
				&to->ip);
	}
}
