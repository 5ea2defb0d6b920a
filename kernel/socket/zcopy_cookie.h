/* SPDX-License-Identifier: GPL-2.0 */
/* RDS's form of zero-copy completions. */
#ifndef RDG_SOCKET_ZCOPY_COOKIE_H
#define RDG_SOCKET_ZCOPY_COOKIE_H

#include "socket/sock.h"

/* Once a socket has sent a cookie, its completions are notifications, and not errors. */
static inline bool rdg_sock_uses_zcopy_cookies(const struct rdg_sock *rs)
{
	return READ_ONCE(rs->zcopy.is_used);
}

static inline bool rdg_has_zcopy_completions(const struct rdg_sock *rs)
{
	return unlikely(rdg_sock_uses_zcopy_cookies(rs)) &&
	       (READ_ONCE(rs->zcopy.nr_unread) ||
		!skb_queue_empty_lockless(&rs->sk.sk_error_queue));
}

int rdg_zcopy_store_cookie(struct rdg_sock *rs, struct ubuf_info *uarg, const u32 *cookie);
bool rdg_zcopy_can_receive(const struct rdg_sock *rs, const struct msghdr *msg);
int rdg_zcopy_receive_completions(struct rdg_sock *rs, struct msghdr *msg);
void rdg_zcopy_free_cookies(struct rdg_sock *rs);

#endif
