/* SPDX-License-Identifier: GPL-2.0 */
/* Attribute types that netlink events and dumps share. */
#ifndef RDG_BASE_NETLINK_H
#define RDG_BASE_NETLINK_H

#include <net/genetlink.h>

#include "base/addr.h"

/* The type of the padding attribute, in every attribute set that has 64-bit attributes. */
#define RDG_NLA_PAD 1

/**
 * rdg_nla_put_u64() - Append an aligned 64-bit attribute.
 * @skb: The netlink message.
 * @type: The attribute type.
 * @value: The payload.
 *
 * Return: 0 or -EMSGSIZE.
 */
static inline int rdg_nla_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDG_NLA_PAD);
}

/**
 * rdg_nla_put_addr() - Append an attribute that holds a sockaddr_in or sockaddr_in6.
 * @skb: The netlink message.
 * @type: The attribute type.
 * @addr: The address.
 *
 * Return: 0 or -EMSGSIZE.
 */
static inline int rdg_nla_put_addr(struct sk_buff *skb, int type, const struct rdg_addr *addr)
{
	union rdg_sockaddr sockaddr;

	return nla_put(skb, type, rdg_addr_to_sockaddr(addr, AF_INET, &sockaddr), &sockaddr);
}

#endif
