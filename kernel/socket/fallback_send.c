// SPDX-License-Identifier: GPL-2.0
/* Sending through the inner socket: a program's datagram, or those that rdgram has had refused. */
#include "base/stats.h"
#include "base/workqueue.h"
#include "peer/blocklist.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/flush.h"
#include "socket/sndbuf.h"

/* RDS rejects the first four, and the outer socket reports zero-copy sends itself. */
#define OUTER_FLAGS	(MSG_BATCH | MSG_EOR | MSG_MORE | MSG_NOSIGNAL | MSG_ZEROCOPY)

static int send_to_inner(struct rdg_fallback *fallback, const struct rdg_addr *to,
			 struct msghdr *msg)
{
	int result;

	if (rdg_is_blocked(rdg_sock_net(fallback->rs), to))
		return -EACCES;
	result = sock_sendmsg(fallback->inner, msg);
	if (result < 0)
		return result;
	rdg_stat_inc(RDG_STAT_TX_FALLBACK);
	rdg_fallback_record_send(fallback, to);
	return 0;
}

static int resend_datagram(struct rdg_fallback *fallback, const struct rdg_addr *to,
			   struct rdg_buf *buf, u32 offset, u32 len)
{
	struct kvec vector = { kvmalloc(len, GFP_KERNEL_ACCOUNT), len };
	union rdg_sockaddr name;
	struct msghdr msg = {
		.msg_name = &name,
		.msg_namelen = rdg_addr_to_sockaddr(to, fallback->rs->binding.family, &name),
		.msg_flags = MSG_DONTWAIT,
	};
	int err;

	if (!vector.iov_base)
		return -ENOMEM;
	iov_iter_kvec(&msg.msg_iter, READ, &vector, 1, len);
	rdg_buf_copy_to_iter(buf, offset, len, &msg.msg_iter);
	iov_iter_kvec(&msg.msg_iter, WRITE, &vector, 1, len);
	err = send_to_inner(fallback, to, &msg);
	kvfree(vector.iov_base);
	return err;
}

/* Send the rest of @buf, which may be a run. */
static int resend_buf(struct rdg_fallback *fallback, struct rdg_fallback_dest *dest,
		      struct rdg_buf *buf)
{
	do {
		u32 remaining = buf->msg.len - dest->resent_bytes;
		u32 len = min_not_zero(remaining, (u32)buf->msg.segment_len);
		int err = resend_datagram(fallback, &dest->addr, buf, dest->resent_bytes, len);

		if (err)
			return err;
		dest->resent_bytes += len;
		cond_resched();
	} while (dest->resent_bytes < buf->msg.len);
	return 0;
}

static struct rdg_buf *get_first_buf(struct rdg_fallback *fallback, struct rdg_fallback_dest *dest)
{
	struct rdg_buf *buf;

	lockdep_assert_held(&fallback->resend_lock);
	xa_lock_bh(&fallback->dests);
	buf = list_first_entry(&dest->refused, struct rdg_buf, msg.node);
	xa_unlock_bh(&fallback->dests);
	return buf;
}

/* Free @buf, the first of @dest, and report it if @error. Returns false if that was the last. */
static bool complete_buf(struct rdg_fallback *fallback, struct rdg_fallback_dest *dest,
			 struct rdg_buf *buf, int error)
{
	u32 truesize = rdg_msg_truesize(buf->msg.len);
	struct rdg_addr to = dest->addr;
	bool has_more, is_flushed;
	LIST_HEAD(bufs);

	dest->resent_bytes = 0;
	xa_lock_bh(&fallback->dests);
	list_move(&buf->msg.node, &bufs);
	WRITE_ONCE(fallback->refused_bytes, fallback->refused_bytes - truesize);
	is_flushed = !fallback->refused_bytes;
	has_more = !list_empty(&dest->refused);
	if (!has_more)
		__xa_clear_mark(&fallback->dests, dest->id, RDG_FALLBACK_HAS_REFUSED);
	xa_unlock_bh(&fallback->dests);
	if (error)
		rdg_errors_record(fallback->rs, &to, &to, &bufs, error);
	rdg_buf_free_list(&bufs);
	if (is_flushed)
		rdg_flush_release(fallback->rs);
	return has_more;
}

/* Send the refused datagrams of @dest. Returns false if some remain, which needs @can_wait. */
static bool resend_to_dest(struct rdg_fallback *fallback, struct rdg_fallback_dest *dest,
			   bool can_wait)
{
	struct rdg_buf *buf;
	int err;

	do {
		buf = get_first_buf(fallback, dest);
		err = resend_buf(fallback, dest, buf);
		if (can_wait && (err == -EAGAIN || err == -ENOBUFS || err == -ENOMEM))
			return false;
	} while (complete_buf(fallback, dest, buf, err ? ECONNREFUSED : 0));
	return true;
}

/* RDS_CANCEL_SENT_TO, for the datagrams that have not reached the inner socket. */
void rdg_fallback_cancel(struct rdg_fallback *fallback, const struct rdg_addr *to)
{
	struct rdg_fallback_dest *dest;

	mutex_lock(&fallback->resend_lock);
	dest = rdg_fallback_find_refused(fallback, to);
	while (dest && complete_buf(fallback, dest, get_first_buf(fallback, dest), ECANCELED))
		;
	mutex_unlock(&fallback->resend_lock);
}

static bool resend_to_all(struct rdg_fallback *fallback, bool can_wait)
{
	struct rdg_fallback_dest *dest;
	bool is_complete = true;
	unsigned long id;

	mutex_lock(&fallback->resend_lock);
	xa_for_each_marked(&fallback->dests, id, dest, RDG_FALLBACK_HAS_REFUSED)
		is_complete &= resend_to_dest(fallback, dest, can_wait);
	mutex_unlock(&fallback->resend_lock);
	return is_complete;
}

/* The function of resend_work. */
void rdg_fallback_resend(struct work_struct *work)
{
	struct rdg_fallback *fallback = container_of(work, struct rdg_fallback, resend_work.work);

	if (!resend_to_all(fallback, true))
		queue_delayed_work(rdg_resend_wq, &fallback->resend_work, RDG_BACKOFF_JIFFIES);
}

/* At close, send or fail the refused datagrams, and take no more. */
void rdg_fallback_end_resends(struct rdg_fallback *fallback)
{
	xa_lock_bh(&fallback->dests);
	fallback->is_closed = true;
	xa_unlock_bh(&fallback->dests);
	cancel_delayed_work_sync(&fallback->resend_work);
	resend_to_all(fallback, false);
}

/* Send the datagrams that a new one to @to must not overtake. Returns false if some remain. */
static bool resend_earlier(struct rdg_fallback *fallback, const struct rdg_addr *to)
{
	struct rdg_fallback_dest *dest;
	bool is_complete;

	if (!rdg_fallback_find_refused(fallback, to))
		return true;
	mutex_lock(&fallback->resend_lock);
	dest = rdg_fallback_find_refused(fallback, to);
	is_complete = !dest || resend_to_dest(fallback, dest, true);
	mutex_unlock(&fallback->resend_lock);
	return is_complete;
}

/* Pass @send to the inner socket, which blocks if the program's flags say so. */
int rdg_fallback_send(struct rdg_fallback *fallback, struct rdg_send_context *send)
{
	struct msghdr msg;
	int err;

	if (send->cmsgs.operation || send->cmsgs.rdma_map || send->cmsgs.offered_cookie)
		return -EOPNOTSUPP;
	rdg_send_release_resources(send);
	if (!resend_earlier(fallback, &send->key.dst))
		return RDG_RETRY_LATER;
	msg = *send->msg;
	msg.msg_flags &= ~OUTER_FLAGS;
	if (fallback->protocol == RDGRAM_PROTO_RDS)
		msg.msg_controllen = 0;
	err = rdg_send_skip_payload(send);
	if (!err)
		err = send_to_inner(fallback, &send->key.dst, &msg);
	if (err == -EAGAIN)
		send->timeout_jiffies = 0;
	/* RDS sends its own congestion update. */
	if (err == -ENOBUFS)
		return -EBUSY;
	return err;
}
