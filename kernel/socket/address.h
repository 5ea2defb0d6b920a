/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's local and remote addresses. */
#ifndef RDG_SOCKET_ADDRESS_H
#define RDG_SOCKET_ADDRESS_H

#include "socket/sock.h"

/**
 * rdg_sock_is_bound() - Test whether a socket has a local address
 * @rs: the socket
 *
 * Return: true if @rs is bound, in which case @rs->binding may be read without a lock.
 */
static inline bool rdg_sock_is_bound(const struct rdg_sock *rs)
{
	/* Pairs with the release in ports.c. */
	return smp_load_acquire(&rs->binding.is_bound);
}

static inline struct rdg_binding rdg_sock_get_binding(const struct rdg_sock *rs)
{
	return (struct rdg_binding){
		.net = rdg_sock_net(rs),
		.addr = rdg_addr_make(&rs->binding.source.ip, rs->binding.source.scope_id, 0),
		.ifindex = READ_ONCE(rs->sk.sk_bound_dev_if),
	};
}

int rdg_bind(struct socket *sock, struct sockaddr_unsized *name, int len);
int rdg_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags);
int rdg_getname(struct socket *sock, struct sockaddr *name, int peer);
bool rdg_sock_get_remote(struct rdg_sock *rs, struct rdg_addr *remote);
int rdg_sock_parse_destination(struct rdg_sock *rs, const void *name, int len, struct rdg_addr *to);
void rdg_sock_write_msg_name(const struct rdg_sock *rs, const struct rdg_addr *addr,
			     struct msghdr *msg);

#endif
