// SPDX-License-Identifier: GPL-2.0
/*
 * RDS_CMSG_ZCOPY_COOKIE and RDS_CMSG_ZCOPY_COMPLETION. A send completes on the error queue, as any
 * with MSG_ZEROCOPY, and a receive translates the IDs there to the cookies.
 */
#include <linux/errqueue.h>

#include "proto/env_socket.h"
#include "socket/rds.h"
#include "socket/zcopy_cookie.h"

static void wake_reader(struct sock *sk)
{
	struct rdg_sock *rs = rdg_sock(sk);

	rdg_env_wake_reader(&rs->rx.queue);
	rs->zcopy.error_report(sk);
}

/* Record the @cookie of the send with @uarg, or with NULL that it has none. May sleep. */
int rdg_zcopy_store_cookie(struct rdg_sock *rs, struct ubuf_info *uarg, const u32 *cookie)
{
	u32 *copy;
	void *old;

	lockdep_assert_held(&rs->tx.zerocopy_lock);
	if (!cookie)
		return rdg_sock_uses_zcopy_cookies(rs) ? -EINVAL : 0;
	copy = kmemdup(cookie, sizeof(*cookie), GFP_KERNEL_ACCOUNT);
	if (!copy)
		return -ENOMEM;
	/* A send that fails gives its ID back, and leaves its cookie to be replaced here. */
	old = xa_store(&rs->zcopy.cookies, uarg_to_msgzc(uarg)->id, copy, GFP_KERNEL_ACCOUNT);
	if (xa_is_err(old)) {
		kfree(copy);
		return xa_err(old);
	}
	kfree(old);
	if (rdg_sock_uses_zcopy_cookies(rs))
		return 0;
	WRITE_ONCE(rs->sk.sk_error_report, wake_reader);
	WRITE_ONCE(rs->zcopy.is_used, true);
	return 0;
}

/* Make the next range of IDs on the error queue the unread one. Returns false if there is none. */
static bool dequeue_range(struct rdg_sock *rs)
{
	struct sk_buff *skb = sock_dequeue_err_skb(&rs->sk);

	if (!skb)
		return false;
	rs->zcopy.first_unread_id = SKB_EXT_ERR(skb)->ee.ee_info;
	WRITE_ONCE(rs->zcopy.nr_unread,
		   SKB_EXT_ERR(skb)->ee.ee_data - rs->zcopy.first_unread_id + 1);
	consume_skb(skb);
	return true;
}

/* As in RDS, a receive without space for the completions passes them over. */
bool rdg_zcopy_can_receive(const struct rdg_sock *rs, const struct msghdr *msg)
{
	return rdg_has_zcopy_completions(rs) &&
	       rdg_has_cmsg_space(msg, sizeof(struct rds_zcopy_cookies));
}

/* Write the cookies of completed sends to @msg. Returns -EAGAIN if there are none. */
int rdg_zcopy_receive_completions(struct rdg_sock *rs, struct msghdr *msg)
{
	struct rds_zcopy_cookies completed = {};

	lockdep_assert_held(&rs->rx.lock);
	while (completed.num < RDS_MAX_ZCOOKIES && (rs->zcopy.nr_unread || dequeue_range(rs))) {
		u32 *cookie = xa_erase(&rs->zcopy.cookies, rs->zcopy.first_unread_id++);

		WRITE_ONCE(rs->zcopy.nr_unread, rs->zcopy.nr_unread - 1);
		if (cookie)
			completed.cookies[completed.num++] = *cookie;
		kfree(cookie);
		cond_resched();
	}
	if (!completed.num)
		return -EAGAIN;
	return put_cmsg(msg, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(completed), &completed);
}

/* Called at close. */
void rdg_zcopy_free_cookies(struct rdg_sock *rs)
{
	unsigned long id;
	u32 *cookie;

	xa_for_each(&rs->zcopy.cookies, id, cookie)
		kfree(cookie);
	xa_destroy(&rs->zcopy.cookies);
}
