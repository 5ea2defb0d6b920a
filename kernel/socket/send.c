// SPDX-License-Identifier: GPL-2.0
/* sendmsg(): argument parsing, the retry loop, and tracking of sendmmsg() batches. */
#include "base/stats.h"
#include "socket/address.h"
#include "socket/cork.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/flow.h"
#include "socket/operation.h"
#include "socket/rds.h"
#include "socket/send.h"
#include "socket/sndbuf.h"
#include "socket/udp.h"

/*
 * A batch marks a thread that is past the first datagram of a sendmmsg(). That call discards
 * any error from then on, so a pending error must stay recorded.
 *
 * MSG_BATCH is set on all datagrams but the last. If a batch ends on an error outside this
 * module, the thread's next error is at worst reported twice.
 */

struct batch {
	struct list_head node;
	const struct task_struct *task;	/* only compared */
};

static struct batch *find_current_batch(struct rdg_sock *rs)
{
	struct batch *batch;

	lockdep_assert_held(&rs->lock);
	list_for_each_entry(batch, &rs->tx.batches, node)
		if (batch->task == current)
			return batch;
	return NULL;
}

static bool is_in_batch(struct rdg_sock *rs)
{
	bool found;

	spin_lock_bh(&rs->lock);
	found = find_current_batch(rs);
	spin_unlock_bh(&rs->lock);
	return found;
}

static int begin_batch(struct rdg_sock *rs)
{
	struct batch *batch = kmalloc(sizeof(*batch), GFP_KERNEL_ACCOUNT);

	if (!batch)
		return -ENOMEM;
	batch->task = current;
	spin_lock_bh(&rs->lock);
	list_add(&batch->node, &rs->tx.batches);
	spin_unlock_bh(&rs->lock);
	return 0;
}

static void end_batch(struct rdg_sock *rs)
{
	struct batch *batch;

	spin_lock_bh(&rs->lock);
	batch = find_current_batch(rs);
	if (batch)
		list_del(&batch->node);
	spin_unlock_bh(&rs->lock);
	kfree(batch);
}

/* Called at close, when no sender remains, so it takes no lock. */
void rdg_batches_free(struct rdg_sock *rs)
{
	struct batch *batch, *next;

	list_for_each_entry_safe(batch, next, &rs->tx.batches, node)
		kfree(batch);
	INIT_LIST_HEAD(&rs->tx.batches);
}

/* A send that fits in one segment is no run. A run can be neither a ping nor carry a cookie. */
static int check_segment_len(struct rdg_send_context *send)
{
	struct rdg_send_cmsgs *cmsgs = &send->cmsgs;

	if (send->len <= cmsgs->segment_len)
		cmsgs->segment_len = 0;
	else if (!send->key.dst.port || cmsgs->operation || cmsgs->rdma_map ||
		 cmsgs->offered_cookie)
		return -EINVAL;
	return 0;
}

/* The checks that need the destination. */
static int check_arguments(struct rdg_send_context *send)
{
	int err = send->cmsgs.segment_len ? check_segment_len(send) : 0;

	if (!err && send->cmsgs.pktinfo)
		err = rdg_pktinfo_apply(&send->key, send->cmsgs.pktinfo);
	if (!err && send->key.rs->protocol == RDGRAM_PROTO_UDP)
		err = rdg_udp_check_send(send);
	return err;
}

static int read_arguments(struct rdg_send_context *send)
{
	struct rdg_sock *rs = send->key.rs;
	struct msghdr *msg = send->msg;
	int err;

	if (send->len > RDGRAM_MAX_DATAGRAM)
		return -EMSGSIZE;
	if (msg->msg_flags & (MSG_OOB | MSG_PROBE))
		return -EOPNOTSUPP;
	err = msg->msg_controllen ? rdg_cmsgs_parse(&send->cmsgs, rs, msg) : 0;
	if (err)
		return err;
	/* sendmmsg() would discard the operation's error. */
	if (send->cmsgs.wait_for_op && (send->submit_flags & RDG_SUBMIT_KEEP_ERROR))
		return -EINVAL;
	if (msg->msg_name)
		err = rdg_sock_parse_destination(rs, msg->msg_name, msg->msg_namelen,
						 &send->key.dst);
	else if (!rdg_sock_get_remote(rs, &send->key.dst))
		err = -EDESTADDRREQ;
	return err ? err : check_arguments(send);
}

static bool is_link_only(const struct rdg_send_context *send)
{
	return (send->msg->msg_flags & MSG_DONTROUTE) ||
	       sock_flag(&send->key.rs->sk, SOCK_LOCALROUTE);
}

/* Space is checked first, so that a rejected send does not copy its payload. */
static int try_send_on_flow(struct rdg_send_context *send, struct rdg_flow *flow)
{
	struct rdg_send_resources *resources = &send->resources;
	int err = 0;

	if (unlikely(is_link_only(send)) && !rdg_peer_is_on_link(flow->peer))
		return -ENETUNREACH;
	if (send->len == READ_ONCE(flow->merge_len) && rdg_send_try_merge(send, flow))
		return 0;
	if (!resources->buf && !rdg_flow_has_space(flow, send->len))
		err = rdg_flow_check_space(flow, send->len, send->submit_flags);
	else if (resources->buf && send->is_loopback != flow->peer->assoc.is_loopback)
		/* The address has moved while the send waited. */
		rdg_send_release_resources(send);
	send->is_loopback = flow->peer->assoc.is_loopback;
	if (!err && !resources->buf)
		err = rdg_send_acquire_resources(send, !send->is_loopback);
	if (!err)
		err = rdg_flow_submit(flow, resources->buf, resources->operation,
				      send->submit_flags);
	return err;
}

static int try_send_unicast(struct rdg_send_context *send)
{
	struct rdg_flow *flow = rdg_flow_get(&send->key);
	int err;

	if (IS_ERR(flow))
		return PTR_ERR(flow);
	err = try_send_on_flow(send, flow);
	rdg_flow_put(flow);
	return err;
}

static int try_send_or_fall_back(struct rdg_send_context *send, struct rdg_fallback *fallback)
{
	int err;

	if (!rdg_fallback_select(fallback, &send->key)) {
		/* Refused datagrams are outside the budget of the flows. */
		if (READ_ONCE(fallback->refused_bytes) >= READ_ONCE(send->key.rs->sk.sk_sndbuf))
			return RDG_RETRY_LATER;
		err = try_send_unicast(send);
		if (err != -ENETUNREACH)
			return err;
	}
	return rdg_fallback_send(fallback, send);
}

static int drop_datagram(struct rdg_send_context *send)
{
	u16 segment_len = send->cmsgs.segment_len;

	rdg_stat_add(RDG_STAT_TX_DROPPED, segment_len ? DIV_ROUND_UP(send->len, segment_len) : 1);
	rdg_send_release_resources(send);
	return rdg_send_skip_payload(send);
}

static int try_send(struct rdg_send_context *send)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(send->key.rs);
	int err;

	if (rdg_ip_is_multicast(&send->key.dst.ip))
		err = is_link_only(send) ? -EOPNOTSUPP : rdg_group_try_send(send);
	else
		err = unlikely(fallback) ? try_send_or_fall_back(send, fallback) :
					   try_send_unicast(send);
	if (unlikely(err == RDG_DROP_DATAGRAM) && (send->submit_flags & RDG_SUBMIT_MAY_DROP))
		return drop_datagram(send);
	/* The payload may be partly consumed, so rewind the iterator. */
	if (unlikely(err == RDG_RETRY_LATER))
		rdg_send_release_resources(send);
	return err;
}

/*
 * Release the resources after every failed attempt. Only the socket's newest MSG_ZEROCOPY id
 * can be rolled back, and the next attempt may find a flow that needs a copy instead.
 */
static int try_send_zerocopy(struct rdg_send_context *send)
{
	struct rdg_sock *rs = send->key.rs;
	int err;

	if (mutex_lock_interruptible(&rs->tx.zerocopy_lock))
		return sock_intr_errno(send->timeout_jiffies);
	err = try_send(send);
	if (err)
		rdg_send_release_resources(send);
	mutex_unlock(&rs->tx.zerocopy_lock);
	return err;
}

/* Wait until tx.wakeup_seq differs from @wakeup_seq, for at most @max_jiffies. */
static int wait_for_send_space(struct rdg_send_context *send, int wakeup_seq, long max_jiffies)
{
	long timeout = min(send->timeout_jiffies, max_jiffies), remaining = 0;
	struct rdg_sock *rs = send->key.rs;
	atomic_t *seq = &rs->tx.wakeup_seq;

	rdg_cork_flush(rs);
	if (timeout)
		remaining = wait_event_interruptible_timeout(rs->tx.wait,
							     atomic_read(seq) != wakeup_seq,
							     timeout);
	if (remaining < 0)
		return sock_intr_errno(send->timeout_jiffies);
	if (!remaining && timeout == send->timeout_jiffies) {
		rdg_backoff_start(rs, wakeup_seq);
		return send->timeout_jiffies ? rdg_sock_get_timeout_errno(rs) : -EAGAIN;
	}
	if (send->timeout_jiffies != MAX_SCHEDULE_TIMEOUT)
		send->timeout_jiffies -= timeout - remaining;
	return 0;
}

static int send_or_wait(struct rdg_send_context *send)
{
	struct rdg_sock *rs = send->key.rs;

	for (;;) {
		int wakeup_seq = atomic_read_acquire(&rs->tx.wakeup_seq);
		int err;

		if (READ_ONCE(rs->sk.sk_shutdown) & SEND_SHUTDOWN)
			return -EPIPE;
		if (rdg_has_max_error_reports(rs) || rdg_has_max_op_completions(rs))
			return -ENOBUFS;
		if (send->msg->msg_flags & MSG_ZEROCOPY)
			err = try_send_zerocopy(send);
		else
			err = try_send(send);
		if (err == -EAGAIN)
			err = wait_for_send_space(send, wakeup_seq, MAX_SCHEDULE_TIMEOUT);
		else if (err == RDG_RETRY_LATER)
			err = wait_for_send_space(send, wakeup_seq, RDG_BACKOFF_JIFFIES);
		else if (err == -ESTALE)
			err = 0;
		else
			return err;
		if (err)
			return err;
	}
}

/* An RDS program treats any ENOBUFS as congestion, and waits for a congestion update. */
static int handle_send_error(struct rdg_send_context *send, int err)
{
	struct rdg_sock *rs = send->key.rs;

	rdg_cork_flush(rs);
	rdg_send_release_resources(send);
	if (err == -ENOBUFS && rs->protocol == RDGRAM_PROTO_RDS)
		rdg_congestion_queue_update(rs, send->key.dst.port);
	return err == -EBUSY ? -ENOBUFS : err;
}

int rdg_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct rdg_sock *rs = rdg_sock(sock->sk);
	bool mid_batch = !list_empty(&rs->tx.batches) && is_in_batch(rs);
	bool more = msg->msg_flags & MSG_BATCH;
	struct rdg_send_context send = {
		.key.rs = rs,
		.msg = msg,
		.len = len,
		.timeout_jiffies = sock_sndtimeo(&rs->sk, msg->msg_flags & MSG_DONTWAIT),
		.cmsgs.deadline_us = READ_ONCE(rs->opts.deadline_us),
		.cmsgs.segment_len = READ_ONCE(rs->opts.segment_len),
		.submit_flags = (mid_batch ? RDG_SUBMIT_KEEP_ERROR : 0) |
				(more ? RDG_SUBMIT_MORE : 0),
	};
	int err = more && !mid_batch ? begin_batch(rs) : 0;

	if (rs->protocol == RDGRAM_PROTO_RDS && !send.timeout_jiffies)
		send.submit_flags |= RDG_SUBMIT_REPORT_CONGESTION;
	if (!err)
		err = read_arguments(&send);
	if (!err)
		err = send_or_wait(&send);
	if (err ? more || mid_batch : !more && mid_batch)
		end_batch(rs);
	if (unlikely(err))
		return handle_send_error(&send, err);
	/* A send to a group may have had no flow. */
	if (mid_batch && !more)
		rdg_cork_flush(rs);
	rdg_send_commit_resources(&send.resources);
	if (test_bit(RDG_SOCK_IN_BACKOFF, &rs->tx.flags))
		rdg_write_space(&rs->sk);
	if (unlikely(send.cmsgs.wait_for_op))
		return rdg_operation_wait(send.resources.operation);
	return len;
}
