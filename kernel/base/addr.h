/* SPDX-License-Identifier: GPL-2.0 */
/* The module's address type, which holds an IPv4 or IPv6 address and a port. */
#ifndef RDG_BASE_ADDR_H
#define RDG_BASE_ADDR_H

#include <linux/in.h>
#include <net/ipv6.h>

/**
 * struct rdg_addr - An address of either family. It has no implicit padding, so it can be a key.
 * @ip: The IP address. IPv4 addresses are v4-mapped.
 * @scope_id: The interface index of a link-local address, or 0.
 * @port: The port.
 * @pad: Always 0.
 */
struct rdg_addr {
	struct in6_addr ip;
	u32 scope_id;
	__be16 port;
	u16 pad;
};

/**
 * union rdg_sockaddr - Storage for a socket address of either family.
 * @sa: Gives the family.
 * @v4: For AF_INET.
 * @v6: For AF_INET6.
 */
union rdg_sockaddr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

int rdg_addr_from_sockaddr(struct rdg_addr *addr, const void *sockaddr, int len);
int rdg_addr_to_sockaddr(const struct rdg_addr *addr, sa_family_t family,
			 union rdg_sockaddr *sockaddr);

/**
 * rdg_ip_is_v4() - Test for an IPv4 address.
 * @ip: The address.
 *
 * Return: True if @ip is v4-mapped.
 */
static inline bool rdg_ip_is_v4(const struct in6_addr *ip)
{
	return ipv6_addr_v4mapped(ip);
}

/**
 * rdg_ip_to_v4() - Extract an IPv4 address.
 * @ip: A v4-mapped address.
 *
 * Return: Its last 32 bits.
 */
static inline __be32 rdg_ip_to_v4(const struct in6_addr *ip)
{
	return ip->s6_addr32[3];
}

/**
 * rdg_ip_is_any() - Test for a wildcard address.
 * @ip: The address.
 *
 * Return: True for 0.0.0.0 and for the unspecified IPv6 address.
 */
static inline bool rdg_ip_is_any(const struct in6_addr *ip)
{
	return rdg_ip_is_v4(ip) ? !rdg_ip_to_v4(ip) : ipv6_addr_any(ip);
}

/**
 * rdg_ip_is_multicast() - Test for a multicast address.
 * @ip: The address.
 *
 * Return: True if @ip is an IPv4 or IPv6 multicast address.
 */
static inline bool rdg_ip_is_multicast(const struct in6_addr *ip)
{
	return rdg_ip_is_v4(ip) ? ipv4_is_multicast(rdg_ip_to_v4(ip)) : ipv6_addr_is_multicast(ip);
}

/**
 * rdg_ip_is_scoped() - Test whether an address needs a scope ID.
 * @ip: The address.
 *
 * A multicast address only identifies a group and is never routed, so it has no scope.
 *
 * Return: True for a link-local IPv6 unicast address.
 */
static inline bool rdg_ip_is_scoped(const struct in6_addr *ip)
{
	return !rdg_ip_is_v4(ip) && !rdg_ip_is_multicast(ip) &&
	       __ipv6_addr_needs_scope_id(__ipv6_addr_type(ip));
}

/**
 * rdg_addr_make() - Build an address in canonical form.
 * @ip: The IP address.
 * @scope_id: An interface index, which is ignored unless @ip needs a scope.
 * @port: The port.
 *
 * Return: The address.
 */
static inline struct rdg_addr rdg_addr_make(const struct in6_addr *ip, u32 scope_id, __be16 port)
{
	return (struct rdg_addr){
		.ip = *ip,
		.scope_id = scope_id && rdg_ip_is_scoped(ip) ? scope_id : 0,
		.port = port,
	};
}

/**
 * rdg_addr_make_any() - Build a wildcard address.
 * @is_v4: Selects IPv4 instead of IPv6.
 *
 * Return: The address, with port 0.
 */
static inline struct rdg_addr rdg_addr_make_any(bool is_v4)
{
	struct rdg_addr any = {};

	if (is_v4)
		ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &any.ip);
	return any;
}

/**
 * rdg_addr_is_same_host() - Compare two addresses, ignoring their ports.
 * @a: The first address.
 * @b: The second address.
 *
 * Return: True if the IP addresses and scope IDs are equal.
 */
static inline bool rdg_addr_is_same_host(const struct rdg_addr *a, const struct rdg_addr *b)
{
	return ipv6_addr_equal(&a->ip, &b->ip) && a->scope_id == b->scope_id;
}

/**
 * rdg_addr_equal() - Compare two addresses, including their ports.
 * @a: The first address.
 * @b: The second address.
 *
 * Return: True if the IP addresses, scope IDs and ports are equal.
 */
static inline bool rdg_addr_equal(const struct rdg_addr *a, const struct rdg_addr *b)
{
	return a->port == b->port && rdg_addr_is_same_host(a, b);
}

#endif
