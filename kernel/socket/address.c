// SPDX-License-Identifier: GPL-2.0
/* bind(), connect() and getname(), and parsing of destination addresses. */
#include <net/ip.h>

#include "peer/route.h"
#include "socket/address.h"
#include "socket/fallback.h"
#include "socket/options.h"
#include "socket/ports.h"

static sa_family_t get_sockaddr_family(const void *name)
{
	return ((const struct sockaddr *)name)->sa_family;
}

int rdg_bind(struct socket *sock, struct sockaddr_unsized *name, int len)
{
	struct rdg_sock *rs = rdg_sock(sock->sk);
	struct net *net = rdg_sock_net(rs);
	struct rdg_addr addr;
	int err = rdg_addr_from_sockaddr(&addr, name, len);

	if (!err)
		err = rdg_sock_check_options(rs);
	if (err)
		return err;
	if (rdg_ip_is_scoped(&addr.ip) && !addr.scope_id)
		return -EINVAL;
	if (!rdg_ip_is_any(&addr.ip) && !rdg_ip_is_multicast(&addr.ip) &&
	    !rdg_addr_is_local(rdg_get_l3_domain(net, READ_ONCE(rs->sk.sk_bound_dev_if)), &addr))
		return -EADDRNOTAVAIL;
	if (addr.port && inet_port_requires_bind_service(net, ntohs(addr.port)) &&
	    !ns_capable(net->user_ns, CAP_NET_BIND_SERVICE))
		return -EACCES;

	mutex_lock(&rs->state_lock);
	err = rs->binding.is_bound ? -EINVAL : rdg_port_bind(rs, &addr, get_sockaddr_family(name));
	mutex_unlock(&rs->state_lock);
	return err;
}

static int bind_if_unbound(struct rdg_sock *rs, sa_family_t family)
{
	struct rdg_addr any = rdg_addr_make_any(family == AF_INET);
	int err;

	mutex_lock(&rs->state_lock);
	err = rs->binding.is_bound ? 0 : rdg_port_bind(rs, &any, family);
	mutex_unlock(&rs->state_lock);
	return err == -EADDRINUSE ? -EAGAIN : err;
}

/* As in UDP, a wildcard in @to means the socket's source address, or else loopback. */
static void replace_wildcard_address(const struct rdg_sock *rs, struct rdg_addr *to)
{
	if (!rdg_ip_is_any(&rs->binding.source.ip))
		*to = rdg_addr_make(&rs->binding.source.ip, rs->binding.source.scope_id, to->port);
	else if (rdg_ip_is_v4(&to->ip))
		ipv6_addr_set_v4mapped(htonl(INADDR_LOOPBACK), &to->ip);
	else
		to->ip = (struct in6_addr)IN6ADDR_LOOPBACK_INIT;
}

/* Parse and validate the sockaddr @name into @to. Binds the socket if it is unbound. */
int rdg_sock_parse_destination(struct rdg_sock *rs, const void *name, int len, struct rdg_addr *to)
{
	int err = rdg_addr_from_sockaddr(to, name, len);
	bool bound = rdg_sock_is_bound(rs);

	if (err)
		return err;
	if (rdg_ip_is_scoped(&to->ip) && !to->scope_id) {
		if (!bound || !rs->binding.local.scope_id)
			return -EINVAL;
		to->scope_id = rs->binding.local.scope_id;
	}
	err = bound ? 0 : bind_if_unbound(rs, get_sockaddr_family(name));
	if (err)
		return err;
	if (rdg_ip_is_v4(&rs->binding.local.ip) && !rdg_ip_is_v4(&to->ip))
		return -EAFNOSUPPORT;
	if (rs->binding.v6only && rdg_ip_is_v4(&to->ip))
		return -ENETUNREACH;
	if (rdg_ip_is_any(&to->ip))
		replace_wildcard_address(rs, to);
	return 0;
}

/* @inner_source is the source address of the fallback's route, or NULL without a fallback. */
static int connect_to_remote(struct rdg_sock *rs, const struct rdg_addr *remote,
			     const struct rdg_addr *inner_source)
{
	struct rdg_binding binding = rdg_sock_get_binding(rs);
	struct rdg_path path = { .local = binding.addr };
	int err = rdg_port_bind_source(rs);

	if (!err && !rdg_ip_is_multicast(&remote->ip))
		err = rdg_path_resolve(&binding, remote, NULL, &path);
	if (!err)
		rdg_port_connect(rs, remote, &path.local);
	if (err != -ENETUNREACH || !inner_source)
		return err;
	rdg_port_connect(rs, remote, inner_source);
	return 0;
}

/* Connect @rs to @remote, or with NULL disconnect it. */
static int set_remote(struct rdg_sock *rs, const struct rdg_addr *remote,
		      const struct rdg_addr *inner_source)
{
	int err = 0;

	mutex_lock(&rs->state_lock);
	if (remote)
		err = connect_to_remote(rs, remote, inner_source);
	else
		rdg_port_connect(rs, NULL, NULL);
	mutex_unlock(&rs->state_lock);
	return err;
}

static int set_remote_with_fallback(struct rdg_sock *rs, struct rdg_fallback *fallback,
				    const struct rdg_addr *remote)
{
	struct rdg_addr source, previous;
	int err = rdg_fallback_connect(fallback, remote, &source);

	if (!err)
		err = set_remote(rs, remote, &source);
	if (err)
		rdg_fallback_connect(fallback,
				     rdg_sock_get_remote(rs, &previous) ? &previous : NULL,
				     &source);
	return err;
}

int rdg_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags)
{
	bool connecting = len < (int)sizeof(sa_family_t) || get_sockaddr_family(name) != AF_UNSPEC;
	struct rdg_sock *rs = rdg_sock(sock->sk);
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	struct rdg_addr addr, *remote = connecting ? &addr : NULL;
	int err = connecting ? rdg_sock_parse_destination(rs, name, len, &addr) : 0;

	if (err)
		return err;
	return fallback ? set_remote_with_fallback(rs, fallback, remote) :
			  set_remote(rs, remote, NULL);
}

/* Copy @field, a member of @rs->remote, under the seqlock. Returns true if @rs is connected. */
static bool read_if_connected(struct rdg_sock *rs, const struct rdg_addr *field,
			      struct rdg_addr *copy)
{
	unsigned int sequence;
	bool connected;

	do {
		sequence = read_seqbegin(&rs->remote.lock);
		connected = rs->remote.is_connected;
		*copy = *field;
	} while (read_seqretry(&rs->remote.lock, sequence));
	return connected;
}

/**
 * rdg_sock_get_remote() - Get the destination that connect() set
 * @rs: the socket
 * @remote: receives the address; valid only if true is returned
 *
 * Return: true if @rs is connected.
 */
bool rdg_sock_get_remote(struct rdg_sock *rs, struct rdg_addr *remote)
{
	return READ_ONCE(rs->remote.is_connected) &&
	       read_if_connected(rs, &rs->remote.addr, remote);
}

int rdg_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct rdg_sock *rs = rdg_sock(sock->sk);
	struct rdg_addr addr = rdg_addr_make_any(true);
	sa_family_t family = AF_INET;

	if (peer && !rdg_sock_get_remote(rs, &addr))
		return -ENOTCONN;
	if (rdg_sock_is_bound(rs)) {
		family = rs->binding.family;
		if (!peer && !read_if_connected(rs, &rs->remote.route_source, &addr))
			addr = rs->binding.local;
		if (!peer)
			addr.port = rs->binding.local.port;
	}
	return rdg_addr_to_sockaddr(&addr, family, (union rdg_sockaddr *)name);
}

void rdg_sock_write_msg_name(const struct rdg_sock *rs, const struct rdg_addr *addr,
			     struct msghdr *msg)
{
	if (msg->msg_name)
		msg->msg_namelen = rdg_addr_to_sockaddr(addr, rs->binding.family, msg->msg_name);
}
