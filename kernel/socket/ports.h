/* SPDX-License-Identifier: GPL-2.0 */
/* The tables of bound sockets. */
#ifndef RDG_SOCKET_PORTS_H
#define RDG_SOCKET_PORTS_H

#include "socket/sock.h"

int rdg_port_bind(struct rdg_sock *rs, const struct rdg_addr *addr, sa_family_t family);
int rdg_port_bind_source(struct rdg_sock *rs);
void rdg_port_connect(struct rdg_sock *rs, const struct rdg_addr *remote,
		      const struct rdg_addr *source);
void rdg_port_unbind(struct rdg_sock *rs);
bool rdg_sock_is_interface_allowed(const struct rdg_sock *rs, const struct rdg_peer *peer);
struct rdg_sock *rdg_port_lookup(const struct rdg_peer *peer, const struct rdg_addr *to,
				 const struct rdg_addr *from);
extern atomic_t rdg_connect_generation;

#endif
