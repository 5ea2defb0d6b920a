/* SPDX-License-Identifier: GPL-2.0 */
/* Allocation of buffers for a socket's receive queue. */
#ifndef RDG_SOCKET_RX_QUEUE_H
#define RDG_SOCKET_RX_QUEUE_H

#include "socket/sock.h"

struct rdg_buf *rdg_sock_alloc_buf(struct rdg_sock *rs, u32 len);
struct rdg_buf *rdg_sock_clone_buf(struct rdg_sock *rs, struct rdg_buf *original);
bool rdg_sock_is_sender_allowed(struct rdg_sock *rs, const struct rdg_addr *from);
void rdg_sock_mark_reader_waiting(struct rdg_sock *rs);
void rdg_cgroup_serve_waiters(struct work_struct *work);

#endif
