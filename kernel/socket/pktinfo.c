// SPDX-License-Identifier: GPL-2.0
/* IP_PKTINFO and IPV6_PKTINFO: the local address that a datagram arrived at, or is sent from. */
#include "socket/address.h"
#include "socket/udp.h"

static int parse_pktinfo(struct rdg_flow_source *source, const struct cmsghdr *cmsg)
{
	const struct in6_pktinfo *info6 = CMSG_DATA(cmsg);
	const struct in_pktinfo *info4 = CMSG_DATA(cmsg);
	bool is_v4 = cmsg->cmsg_level == SOL_IP;

	if (cmsg->cmsg_len < CMSG_LEN(is_v4 ? sizeof(*info4) : sizeof(*info6)))
		return -EINVAL;
	source->ifindex = is_v4 ? info4->ipi_ifindex : info6->ipi6_ifindex;
	if (is_v4)
		ipv6_addr_set_v4mapped(info4->ipi_spec_dst.s_addr, &source->ip);
	else
		source->ip = info6->ipi6_addr;
	if (rdg_ip_is_any(&source->ip))
		source->ip = in6addr_any;
	return 0;
}

static int check_interface(const struct rdg_binding *binding, int ifindex)
{
	bool exists;

	rcu_read_lock();
	exists = dev_get_by_index_rcu(binding->net, ifindex);
	rcu_read_unlock();
	if (!exists)
		return -ENODEV;
	if (binding->ifindex && binding->ifindex != ifindex &&
	    binding->ifindex != rdg_get_l3_domain(binding->net, ifindex).vrf)
		return -EINVAL;
	return 0;
}

/*
 * Set @key->source from @cmsg. It must be within the binding of the socket, which is bound. UDP
 * allows any local address, but another user's socket may have the port there.
 */
int rdg_pktinfo_apply(struct rdg_flow_key *key, const struct cmsghdr *cmsg)
{
	struct rdg_binding binding = rdg_sock_get_binding(key->rs);
	struct rdg_flow_source *source = &key->source;
	int err = parse_pktinfo(source, cmsg);

	if (err)
		return err;
	if (rdg_ip_is_multicast(&key->dst.ip))
		return -EOPNOTSUPP;
	if (ipv6_addr_equal(&source->ip, &binding.addr.ip))
		source->ip = in6addr_any;
	else if (!ipv6_addr_any(&source->ip) &&
		 (!rdg_ip_is_any(&binding.addr.ip) ||
		  rdg_ip_is_v4(&source->ip) != rdg_ip_is_v4(&key->dst.ip)))
		return -EINVAL;
	return source->ifindex ? check_interface(&binding, source->ifindex) : 0;
}

/* The interface is the one that has the address, whichever rail carried the datagram. */
void rdg_pktinfo_write(struct rdg_sock *rs, const struct rdg_buf *buf, struct msghdr *msg)
{
	struct rdg_addr local = rdg_addr_make(&buf->local_ip, buf->addr.scope_id, 0);
	int ifindex = rdg_addr_get_ifindex(rdg_get_l3_domain(rdg_sock_net(rs),
							     READ_ONCE(rs->sk.sk_bound_dev_if)),
					   &local);
	struct in6_pktinfo info6 = { local.ip, ifindex };
	struct in_pktinfo info4 = {
		.ipi_ifindex = ifindex,
		.ipi_spec_dst.s_addr = ifindex ? rdg_ip_to_v4(&local.ip) : 0,
		.ipi_addr.s_addr = rdg_ip_to_v4(&local.ip),
	};

	if (READ_ONCE(rs->opts.pktinfo6) && rs->binding.family == AF_INET6)
		put_cmsg(msg, SOL_IPV6, IPV6_PKTINFO, sizeof(info6), &info6);
	if (READ_ONCE(rs->opts.pktinfo4) && rdg_ip_is_v4(&local.ip))
		put_cmsg(msg, SOL_IP, IP_PKTINFO, sizeof(info4), &info4);
}
