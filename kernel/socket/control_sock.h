/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's socket on port 0, for pings and group control messages. */
#ifndef RDG_SOCKET_CONTROL_SOCK_H
#define RDG_SOCKET_CONTROL_SOCK_H

#include "socket/sock.h"

struct rdg_sock *rdg_control_sock_open(struct net *net);
void rdg_control_sock_close(struct rdg_sock *rs);
int rdg_control_sock_send(struct rdg_peer *peer, const void *data, u32 len);

#endif
