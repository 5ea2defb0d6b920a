// SPDX-License-Identifier: GPL-2.0
/* Conversion between struct rdg_addr and socket addresses. */
#include "base/addr.h"

/**
 * rdg_addr_from_sockaddr() - Parse an IPv4 or IPv6 socket address.
 * @addr: Receives the address and port.
 * @sockaddr: The socket address, in kernel memory.
 * @len: Its length in bytes.
 *
 * Return: 0, -EINVAL if @len is too short, or -EAFNOSUPPORT.
 */
int rdg_addr_from_sockaddr(struct rdg_addr *addr, const void *sockaddr, int len)
{
	const union rdg_sockaddr *input = sockaddr;
	u32 scope_id;

	if (len < (int)sizeof(sa_family_t))
		return -EINVAL;
	if (input->sa.sa_family == AF_INET) {
		if (len < sizeof(input->v4))
			return -EINVAL;
		*addr = (struct rdg_addr){ .port = input->v4.sin_port };
		ipv6_addr_set_v4mapped(input->v4.sin_addr.s_addr, &addr->ip);
		return 0;
	}
	if (input->sa.sa_family != AF_INET6)
		return -EAFNOSUPPORT;
	if (len < SIN6_LEN_RFC2133)
		return -EINVAL;
	scope_id = len < sizeof(input->v6) ? 0 : input->v6.sin6_scope_id;
	*addr = rdg_addr_make(&input->v6.sin6_addr, scope_id, input->v6.sin6_port);
	return 0;
}

/**
 * rdg_addr_to_sockaddr() - Convert an address to a socket address.
 * @addr: The address and port.
 * @family: The preferred family. AF_INET6 is used unless this is AF_INET and @addr is IPv4.
 * @sockaddr: Receives the result.
 *
 * Return: The length of @sockaddr in bytes.
 */
int rdg_addr_to_sockaddr(const struct rdg_addr *addr, sa_family_t family,
			 union rdg_sockaddr *sockaddr)
{
	if (family == AF_INET && rdg_ip_is_v4(&addr->ip)) {
		sockaddr->v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = addr->port,
			.sin_addr.s_addr = rdg_ip_to_v4(&addr->ip),
		};
		return sizeof(sockaddr->v4);
	}
	sockaddr->v6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = addr->port,
		.sin6_addr = addr->ip,
		.sin6_scope_id = addr->scope_id,
	};
	return sizeof(sockaddr->v6);
}
