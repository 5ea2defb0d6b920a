// SPDX-License-Identifier: GPL-2.0
/*
 * Send buffer accounting. SO_SNDBUF limits each destination, so that a stalled one blocks no
 * other. The budget, MAX_STALLED_FLOWS + 1 times SO_SNDBUF, limits the socket. A destination's
 * last datagram may exceed SO_SNDBUF; the bytes beyond it are the excess.
 */
#include <linux/poll.h>

#include "base/stats.h"
#include "base/trace.h"
#include "socket/cork.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/flow.h"
#include "socket/flush.h"
#include "socket/operation.h"
#include "socket/rds.h"
#include "socket/sndbuf.h"
#include "socket/udp.h"

#define MAX_STALLED_FLOWS	64
#define ACKS_PER_BUFFER		4

static u32 get_sndbuf(const struct rdg_sock *rs)
{
	return READ_ONCE(rs->sk.sk_sndbuf);
}

static s64 get_budget(const struct rdg_sock *rs)
{
	return (s64)get_sndbuf(rs) * (MAX_STALLED_FLOWS + 1);
}

static bool has_few_busy_flows(const struct rdg_sock *rs, bool is_busy)
{
	return atomic_read(&rs->tx.nr_busy_flows) - is_busy <= MAX_STALLED_FLOWS;
}

/* The flow count covers the case where SO_SNDBUF was reduced after the flows were filled. */
static bool is_within_budget(const struct rdg_sock *rs, bool is_busy)
{
	return atomic_long_read(&rs->tx.budgeted_bytes) < get_budget(rs) ||
	       has_few_busy_flows(rs, is_busy);
}

/* One flow may always have an excess, so that a datagram of any size can be sent. */
static bool has_space_for_excess(const struct rdg_flow *flow, u32 len)
{
	const struct rdg_sock *rs = flow->key.rs;
	long excess_used;

	if (likely((u64)READ_ONCE(flow->queued_bytes) + rdg_msg_truesize(len) <= get_sndbuf(rs)))
		return true;
	excess_used = atomic_long_read(&rs->tx.excess_bytes);
	return !excess_used || (s64)atomic_long_read(&rs->tx.budgeted_bytes) + excess_used +
			       rdg_msg_truesize(len) <= get_budget(rs);
}

/*
 * The control socket may exceed its budget if @flow is empty or is addressed to port 0, so
 * that unread ping replies cannot block other replies or group control messages.
 */
static bool has_buffer_space(const struct rdg_flow *flow)
{
	const struct rdg_sock *rs = flow->key.rs;
	u32 queued = READ_ONCE(flow->queued_bytes);

	return queued < get_sndbuf(rs) &&
	       (is_within_budget(rs, queued) ||
		(rs->is_kernel_sock && (!queued || !flow->key.dst.port)));
}

/* A hint, which needs no lock. If it is false, rdg_flow_check_space() decides. */
bool rdg_flow_has_space(const struct rdg_flow *flow, u32 len)
{
	return has_buffer_space(flow) && has_space_for_excess(flow, len);
}

void rdg_flow_update_accounting(struct rdg_flow *flow)
{
	struct rdg_sock *rs = flow->key.rs;
	u32 queued = rdg_txflow_get_queued_bytes(&flow->tx);
	u32 budgeted = min(queued, get_sndbuf(rs));
	long excess_change = (long)(queued - budgeted) -
			     (long)(flow->queued_bytes - flow->budgeted_bytes);

	lockdep_assert_held(&flow->peer->lock);
	if (!queued != !flow->queued_bytes)
		atomic_add(queued ? 1 : -1, &rs->tx.nr_busy_flows);
	if (budgeted != flow->budgeted_bytes)
		atomic_long_add((long)budgeted - (long)flow->budgeted_bytes,
				&rs->tx.budgeted_bytes);
	if (unlikely(excess_change))
		atomic_long_add(excess_change, &rs->tx.excess_bytes);
	WRITE_ONCE(flow->queued_bytes, queued);
	flow->budgeted_bytes = budgeted;
}

/* Return true if @flow has space. Otherwise request a wake-up, and check once more. */
static bool check_space_or_arm_wakeup(struct rdg_flow *flow)
{
	if (likely(has_buffer_space(flow)))
		return true;
	flow->has_waiter = true;
	if (flow->queued_bytes < get_sndbuf(flow->key.rs))
		set_bit(RDG_SOCK_OVER_BUDGET, &flow->key.rs->tx.flags);
	/* Pairs with the barrier in test_and_clear_over_budget(). */
	smp_mb();
	return has_buffer_space(flow);
}

static bool test_and_clear_over_budget(struct rdg_sock *rs)
{
	/* Pairs with the barrier in check_space_or_arm_wakeup(). */
	smp_mb();
	return test_bit(RDG_SOCK_OVER_BUDGET, &rs->tx.flags) && is_within_budget(rs, true) &&
	       test_and_clear_bit(RDG_SOCK_OVER_BUDGET, &rs->tx.flags);
}

/*
 * Only a flow to a reachable host may have excess beyond the budget, so that unreachable hosts
 * cannot block the others.
 */
static int admit_excess(struct rdg_flow *flow, u32 len)
{
	struct rdg_assoc *assoc = &flow->peer->assoc;

	if (has_space_for_excess(flow, len))
		return 0;
	if (!assoc->is_loopback && !rdg_assoc_find_up_conn(assoc)) {
		rdg_assoc_request_path(assoc);
		return RDG_RETRY_LATER;
	}
	return has_few_busy_flows(flow->key.rs, flow->queued_bytes) ? 0 : RDG_RETRY_LATER;
}

/* A group never falls back. */
static struct rdg_fallback *get_fallback(const struct rdg_flow *flow)
{
	return flow->key.group_handle ? NULL : rdg_sock_get_fallback(flow->key.rs);
}

/* Return the error that the send which follows a failure of @flow gets, or 0. */
static int take_pending_error(struct rdg_flow *flow, unsigned int flags)
{
	struct rdg_fallback *fallback = get_fallback(flow);
	int error;

	if (fallback && rdg_fallback_is_selected(fallback, &flow->key.dst))
		return -ESTALE;
	error = rdg_errors_dequeue(flow->key.rs, &flow->key.dst, flags & RDG_SUBMIT_KEEP_ERROR);
	if (!error)
		WRITE_ONCE(flow->error_pending, false);
	return -error;
}

/*
 * Decide whether @flow accepts a datagram of @len bytes. Errors are recorded under the same
 * peer lock, so no datagram can be queued after an unreported failure.
 */
static int admit_datagram(struct rdg_flow *flow, u32 len, unsigned int flags)
{
	int err;

	if (unlikely(flow->is_released))
		return -ESTALE;
	if (flow->key.group_handle && !rdg_txflow_sync_subscriber(&flow->tx))
		return -ENOLINK;
	if (unlikely(flags & RDG_SUBMIT_FORCE))
		return 0;
	err = unlikely(flow->error_pending) ? take_pending_error(flow, flags) : 0;
	if (err)
		return err;
	if (check_space_or_arm_wakeup(flow))
		return admit_excess(flow, len);
	if ((flags & RDG_SUBMIT_MAY_DROP) && flow->tx.nr_msgs)
		return rdg_udp_check_stall(flow);
	if (!(flags & RDG_SUBMIT_REPORT_CONGESTION) || !rdg_txflow_is_congested(&flow->tx))
		return -EAGAIN;
	flow->is_congested = true;
	return -EBUSY;
}

/* How long datagrams wait for a path while the socket is open. 0 selects the global setting. */
u32 rdg_flow_get_timeout_ms(const struct rdg_flow *flow)
{
	const struct rdg_sock *rs = flow->key.rs;
	u32 timeout_ms = min_not_zero(READ_ONCE(rs->opts.peer_timeout_ms),
				      flow->tx.options.member_timeout_ms);

	return !timeout_ms && rs->protocol == RDGRAM_PROTO_RDS ? U32_MAX : timeout_ms;
}

/* Add @count datagrams with @len bytes in all to the counters and the trace. */
void rdg_flow_count_send(struct rdg_flow *flow, u32 count, u32 len)
{
	lockdep_assert_held(&flow->peer->lock);
	trace_rdgram_send(flow->key.rs->binding.local.port, &flow->key.dst, len, 0);
	rdg_stat_add(RDG_STAT_TX_DATAGRAMS, count);
	rdg_stat_add(RDG_STAT_TX_BYTES, len);
	flow->peer->tx_stats.datagrams += count;
	flow->peer->tx_stats.bytes += len;
}

static void enqueue_datagram(struct rdg_flow *flow, struct rdg_buf *buf,
			     struct rdg_operation *operation)
{
	struct rdg_sock *rs = flow->key.rs;

	rdg_flow_count_send(flow, rdg_buf_count_datagrams(buf), rdg_buf_get_user_len(buf));
	flow->last_buf_len = buf->msg.len;
	flow->tx.options.ack_interval_bytes = get_sndbuf(rs) / ACKS_PER_BUFFER;
	flow->tx.options.member_timeout_ms =
		flow->key.group_handle ? READ_ONCE(rs->opts.member_timeout_ms) : 0;
	flow->tx.options.has_fallback = get_fallback(flow);
	flow->tx.options.timeout_ms = rdg_flow_get_timeout_ms(flow);
	if (flow->tx.class != READ_ONCE(rs->qos.class))
		rdg_txflow_set_class(&flow->tx, READ_ONCE(rs->qos.class));
	if (buf->deadline_us)
		buf->msg.deadline_ns = rdg_env_now_ns() + (u64)buf->deadline_us * NSEC_PER_USEC;
	buf->serial = ++flow->last_serial;
	if (operation)
		rdg_operation_submit(operation, flow, buf);
	else
		rdg_txflow_send(&flow->tx, &buf->msg);
	rdg_flow_update_accounting(flow);
}

/*
 * Queue @buf and its @operation, if any. Returns -ESTALE if the caller must look up the flow
 * again, -EAGAIN if it must wait for tx.wakeup_seq to change, and -ENOLINK if the flow's
 * subscriber no longer exists.
 */
int rdg_flow_submit(struct rdg_flow *flow, struct rdg_buf *buf, struct rdg_operation *operation,
		    unsigned int flags)
{
	enum rdg_cork_reason reason = RDG_CORK_NONE;
	u32 len = buf->msg.len;
	int err;

	rdg_peer_lock(flow->peer);
	err = admit_datagram(flow, len, flags);
	if (!err) {
		reason = rdg_cork_get_reason(flow, operation, flags & RDG_SUBMIT_MORE);
		enqueue_datagram(flow, buf, operation);
	}
	rdg_cork_and_unlock(flow, reason, len);
	return err;
}

/* What rdg_flow_submit() would return for a datagram of @len bytes. */
int rdg_flow_check_space(struct rdg_flow *flow, u32 len, unsigned int flags)
{
	int err;

	rdg_peer_lock(flow->peer);
	err = admit_datagram(flow, len, flags);
	rdg_peer_transmit(flow->peer);
	rdg_peer_unlock(flow->peer);
	return err;
}

/* ECONNREFUSED on a group flow means that the host has left the group, which is not an error. */
static void record_flow_error(struct rdg_flow *flow, struct list_head *msgs, int error)
{
	struct rdg_fallback *fallback = get_fallback(flow);

	if (flow->key.group_handle && error == ECONNREFUSED)
		return;
	WRITE_ONCE(flow->error_pending, true);
	if (fallback && error == ECONNREFUSED) {
		rdg_fallback_handle_refusal(fallback, &flow->key.dst, msgs);
		if (list_empty(msgs))
			return;
	}
	rdg_errors_record(flow->key.rs, &flow->key.dst, &flow->peer->remote, msgs, error);
}

void rdg_env_complete_msgs(struct rdg_txflow *tx, struct list_head *msgs, int error)
{
	struct rdg_flow *flow = container_of(tx, struct rdg_flow, tx);
	struct rdg_sock *rs = flow->key.rs;
	bool had_budgeted_bytes = flow->budgeted_bytes;
	bool wake;

	if (unlikely(error))
		record_flow_error(flow, msgs, error);
	rdg_buf_free_list(msgs);
	rdg_flow_update_accounting(flow);
	if (flow->is_flushing)
		rdg_flush_update_flow(flow);

	wake = flow->has_waiter && flow->queued_bytes < get_sndbuf(rs);
	if (wake && flow->is_congested)
		rdg_congestion_queue_update(rs, flow->key.dst.port);
	if (wake) {
		flow->has_waiter = false;
		flow->is_congested = false;
	}
	if ((had_budgeted_bytes && test_and_clear_over_budget(rs)) || wake)
		rdg_write_space(&rs->sk);
}

void rdg_write_space(struct sock *sk)
{
	struct rdg_sock *rs = rdg_sock(sk);
	struct socket_wq *wq;

	atomic_inc(&rs->tx.wakeup_seq);
	/* Pairs with the barrier in rdg_backoff_start(). */
	smp_mb__after_atomic();
	clear_bit(RDG_SOCK_IN_BACKOFF, &rs->tx.flags);
	if (wq_has_sleeper(&rs->tx.wait)) {
		rdg_stat_inc(RDG_STAT_WAKEUPS);
		wake_up_interruptible_all(&rs->tx.wait);
	}
	rcu_read_lock();
	wq = rcu_dereference(sk->sk_wq);
	if (skwq_has_sleeper(wq))
		wake_up_interruptible_poll(&wq->wait, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	sk_wake_async(sk, SOCK_WAKE_SPACE, POLL_OUT);
	rcu_read_unlock();
}

/*
 * Clear POLLOUT after a send fails with EAGAIN, until the next wake-up or for
 * RDG_BACKOFF_JIFFIES. @wakeup_seq was read before the failed attempt.
 */
void rdg_backoff_start(struct rdg_sock *rs, int wakeup_seq)
{
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, &rs->sk);
	set_bit(RDG_SOCK_IN_BACKOFF, &rs->tx.flags);
	/* Pairs with the barrier in rdg_write_space(). */
	smp_mb__after_atomic();
	if (atomic_read(&rs->tx.wakeup_seq) != wakeup_seq)
		rdg_write_space(&rs->sk);
	else
		timer_reduce(&rs->tx.backoff_timer, jiffies + RDG_BACKOFF_JIFFIES);
}

void rdg_backoff_handle_timeout(struct timer_list *timer)
{
	struct rdg_sock *rs = container_of(timer, struct rdg_sock, tx.backoff_timer);

	if (test_bit(RDG_SOCK_IN_BACKOFF, &rs->tx.flags))
		rdg_write_space(&rs->sk);
}
