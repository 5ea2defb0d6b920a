/* SPDX-License-Identifier: GPL-2.0 */
/* Address and route lookups in the IP layer. */
#ifndef RDG_PEER_ROUTE_H
#define RDG_PEER_ROUTE_H

#include "base/addr.h"

/**
 * struct rdg_l3_domain - A routing domain.
 * @net: The network namespace.
 * @vrf: The interface index of a VRF's master device, or 0 for the default VRF.
 */
struct rdg_l3_domain {
	struct net *net;
	int vrf;
};

/**
 * struct rdg_route - The result of a route lookup.
 * @source: The source address.
 * @egress_addr: An address of the egress interface.
 * @ifindex: The index of the egress interface.
 * @is_on_link: The route has no gateway.
 */
struct rdg_route {
	struct in6_addr source;
	struct in6_addr egress_addr;
	int ifindex;
	bool is_on_link;
};

struct rdg_l3_domain rdg_get_l3_domain(struct net *net, int ifindex);
struct net_device *rdg_addr_find_interface(struct rdg_l3_domain domain,
					   const struct rdg_addr *addr);
int rdg_addr_get_ifindex(struct rdg_l3_domain domain, const struct rdg_addr *addr);
int rdg_route_find_by_ifindex(struct net *net, int ifindex, const struct rdg_addr *from,
			      const struct rdg_addr *to, struct rdg_route *route);
int rdg_route_find(struct rdg_l3_domain domain, const struct rdg_addr *from,
		   const struct rdg_addr *to, struct rdg_route *route);
void rdg_route_probe_next_hop(struct net *net, int ifindex, const struct rdg_addr *from,
			      const struct rdg_addr *to);

/**
 * rdg_addr_is_local() - Test whether an address belongs to this host.
 * @domain: The routing domain.
 * @addr: The address.
 *
 * Return: True if an interface of @domain has @addr.
 */
static inline bool rdg_addr_is_local(struct rdg_l3_domain domain, const struct rdg_addr *addr)
{
	return rdg_addr_get_ifindex(domain, addr);
}

#endif
