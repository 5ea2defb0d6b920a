// SPDX-License-Identifier: GPL-2.0
/* Route lookup through rtnetlink, equivalent to 'ip route get'. */
#include <linux/rtnetlink.h>
#include <string.h>

#include "doctor.h"

static void *get_ip_bytes(struct rdgram_addr *addr, size_t *len)
{
	bool v4 = addr->sa.sa_family == AF_INET;

	*len = v4 ? sizeof(addr->in.sin_addr) : sizeof(addr->in6.sin6_addr);
	return v4 ? (void *)&addr->in.sin_addr : &addr->in6.sin6_addr;
}

/* Add the IP address of @addr to @request as attribute @type. Return its length in bits. */
static __u8 add_ip_attr(struct nlmsghdr *request, __u16 type, struct rdgram_addr addr)
{
	size_t len;
	const void *ip = get_ip_bytes(&addr, &len);

	mnl_attr_put(request, type, len, ip);
	return 8 * len;
}

static int handle_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	struct route *route = context;
	const struct nlattr *attr;
	size_t len;
	void *source = get_ip_bytes(&route->source, &len);

	route->unicast = header->rtm_type == RTN_UNICAST;
	mnl_attr_for_each(attr, message, sizeof(*header)) {
		__u16 type = mnl_attr_get_type(attr);

		if (type == RTA_OIF)
			route->interface = mnl_attr_get_u32(attr);
		else if (type == RTA_PREFSRC && mnl_attr_get_payload_len(attr) == len)
			memcpy(source, mnl_attr_get_payload(attr), len);
		route->uses_gateway |= type == RTA_GATEWAY || type == RTA_VIA;
	}
	return MNL_CB_OK;
}

/*
 * Look up the route to @to from @from, which may be nullptr, through the interface or VRF with
 * the index @interface, which may be 0. Return 0 or a positive errno.
 */
int find_route(const struct rdgram_addr *from, const struct rdgram_addr *to, unsigned int interface,
	       struct route *route)
{
	alignas(NLMSG_ALIGNTO) char buffer[256] = {};
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct rtmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = RTM_GETROUTE;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	header->rtm_family = to->sa.sa_family;
	header->rtm_dst_len = add_ip_attr(request, RTA_DST, *to);
	if (from)
		header->rtm_src_len = add_ip_attr(request, RTA_SRC, *from);
	if (to->sa.sa_family == AF_INET6 && to->in6.sin6_scope_id)
		interface = to->in6.sin6_scope_id;
	if (interface)
		mnl_attr_put_u32(request, RTA_OIF, interface);
	*route = (struct route){ .source.len = to->len };
	route->source.sa.sa_family = to->sa.sa_family;
	return netlink_transact(NETLINK_ROUTE, request, handle_route, route);
}
