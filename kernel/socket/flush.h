/* SPDX-License-Identifier: GPL-2.0 */
/* Waiting for the completion of the datagrams that a socket has queued. */
#ifndef RDG_SOCKET_FLUSH_H
#define RDG_SOCKET_FLUSH_H

#include "socket/sock.h"

int rdg_flush_wait(struct rdg_sock *rs, long timeout);
void rdg_flush_hold(struct rdg_sock *rs);
void rdg_flush_release(struct rdg_sock *rs);
void rdg_flush_add_flow(struct rdg_flow *flow);
void rdg_flush_update_flow(struct rdg_flow *flow);
u64 rdg_sock_get_queued_bytes(struct rdg_sock *rs, u64 *datagrams);

#endif
