/* SPDX-License-Identifier: GPL-2.0 */
/* The receive path: recvmsg(), poll() and socket filters. */
#ifndef RDG_SOCKET_RECEIVE_H
#define RDG_SOCKET_RECEIVE_H

#include "socket/sock.h"

/* One datagram of a receive queue: @len bytes from @offset in the payload of @buf. */
struct rdg_datagram {
	struct rdg_buf *buf;
	u32 offset;
	u32 len;
};

/* dequeue.c */
int rdg_sock_peek_size(struct rdg_sock *rs, gfp_t gfp);
int rdg_sock_receive_datagrams(struct rdg_sock *rs, struct msghdr *msg, int flags);

/* filter.c */
int rdg_filter_run(struct rdg_sock *rs, const struct rdg_datagram *datagram, gfp_t gfp);

/* receive.c */
int rdg_sock_consume_error(struct rdg_sock *rs);
bool rdg_sock_is_readable(const struct rdg_sock *rs);
void rdg_sock_prepare_poll(struct rdg_sock *rs);
int rdg_sock_get_next_size(struct rdg_sock *rs);
int rdg_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags);

#endif
