// SPDX-License-Identifier: GPL-2.0
/* Lingering: delivery of queued datagrams after close(), within per-user limits. */
#include "base/event.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/trace.h"
#include "base/workqueue.h"
#include "socket/flow.h"
#include "socket/flush.h"
#include "socket/linger.h"
#include "socket/netns.h"
#include "socket/operation.h"

#define UNLOAD_DRAIN_JIFFIES	(2 * HZ)
#define OPERATION_GRACE_JIFFIES	(5UL * HZ)
/* Longer than a failover or a reconnect takes. */
#define STALL_TIMEOUT_JIFFIES	(2 * HZ)
#define POLL_PERIOD_JIFFIES	(HZ / 20)

static LIST_HEAD(lingering);
static DEFINE_MUTEX(lingering_lock);
static DECLARE_WAIT_QUEUE_HEAD(linger_end_wait);

enum cancel {
	CANCEL_NONE,
	CANCEL_OPERATIONS,	/* only flows that have operations */
	CANCEL_ALL,
};

/* Returns how many datagrams were cancelled. */
static u64 close_flows(struct rdg_sock *rs, enum cancel cancel)
{
	struct rdg_flow *flow;
	u64 cancelled = 0;

	mutex_lock(&rs->state_lock);
	rdg_for_each_flow(flow, rs) {
		rdg_peer_lock(flow->peer);
		rdg_txflow_set_timeout(&flow->tx, READ_ONCE(rs->opts.peer_timeout_ms));
		if (cancel == CANCEL_ALL || (cancel && !list_empty(&flow->tx.ops))) {
			cancelled += flow->tx.nr_msgs;
			rdg_txflow_fail(&flow->tx, ECANCELED);
		}
		if (!flow->is_released)
			rdg_txflow_close(&flow->tx);
		rdg_peer_transmit(flow->peer);
		rdg_peer_unlock(flow->peer);
	}
	mutex_unlock(&rs->state_lock);
	return cancelled;
}

static void discard_datagrams(struct rdg_sock *rs, enum cancel cancel)
{
	u64 datagrams = close_flows(rs, cancel);

	if (!datagrams)
		return;
	rdg_stat_add(RDG_STAT_LINGER_DISCARDS, datagrams);
	trace_rdgram_linger_discard(rs->binding.local.port, datagrams);
	rdg_event_emit(rdg_sock_net(rs), &(struct rdg_event){
		.type = RDGRAM_EVENT_LINGER_DISCARD,
		.local = &rs->binding.local,
		.socket = rdg_sock_get_event_id(rs),
		.datagrams = datagrams,
	});
}

static void put_sock_net(struct rdg_sock *rs)
{
	if (!rs->is_kernel_sock)
		rdg_net_put(rdg_sock_net(rs));
}

/* The linger work item. Runs after linger_ms, or as soon as the last flow is freed. */
void rdg_linger_end(struct work_struct *work)
{
	struct rdg_sock *rs = container_of(work, struct rdg_sock, linger.work.work);

	mutex_lock(&lingering_lock);
	spin_lock_bh(&rs->lock);
	rs->linger.is_active = false;
	spin_unlock_bh(&rs->lock);
	mutex_unlock(&lingering_lock);
	cancel_delayed_work(&rs->linger.work);

	discard_datagrams(rs, CANCEL_ALL);
	atomic_long_sub(rs->linger.charged_bytes, &rs->user->linger_bytes);
	put_sock_net(rs);
	mutex_lock(&lingering_lock);
	list_del(&rs->linger.node);
	mutex_unlock(&lingering_lock);
	wake_up_all(&linger_end_wait);
	sock_put(&rs->sk);
}

static long get_queued_truesize(struct rdg_sock *rs)
{
	u64 datagrams, payload = rdg_sock_get_queued_bytes(rs, &datagrams);

	return min_t(u64, payload + datagrams * RDG_MSG_OVERHEAD, LONG_MAX);
}

/*
 * Return true if new bytes were sent since the last call, and reset the flows' counters.
 * @has_path is set if any non-empty flow has a usable path.
 */
static bool sample_progress(struct rdg_sock *rs, bool *has_path)
{
	struct rdg_flow *flow;
	bool has_sent = false;

	*has_path = false;
	rdg_for_each_flow(flow, rs) {
		struct rdg_assoc *assoc = &flow->peer->assoc;

		rdg_peer_lock(flow->peer);
		has_sent |= rdg_txflow_take_sent_bytes(&flow->tx) != 0;
		*has_path |= flow->tx.nr_msgs &&
			     (assoc->is_loopback || rdg_assoc_find_up_conn(assoc));
		rdg_peer_unlock(flow->peer);
	}
	return has_sent;
}

/* End the oldest lingering socket of @user that has no path. Returns false if there is none. */
static bool evict_unreachable_sock(const struct rdg_user *user)
{
	struct rdg_sock *rs;
	bool has_path = true;

	mutex_lock(&lingering_lock);
	list_for_each_entry_reverse(rs, &lingering, linger.node) {
		if (rs->user != user || !rs->linger.is_active)
			continue;
		sample_progress(rs, &has_path);
		if (!has_path) {
			mod_delayed_work(rdg_slow_wq, &rs->linger.work, 0);
			break;
		}
	}
	mutex_unlock(&lingering_lock);
	return !has_path;
}

/*
 * Charge the queued bytes to the user's linger_bytes. While they exceed the limit, wait as
 * long as the socket makes progress, for up to linger_ms. Signals do not end the wait, since
 * process exit must not cancel datagrams. Returns false if nothing remains queued, or if the
 * remainder must be discarded.
 */
static bool charge_linger_bytes(struct rdg_sock *rs)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(rdg_get_setting(linger_ms));
	unsigned long last_progress = jiffies;
	long previous_bytes = LONG_MAX, bytes;
	bool has_path;

	for (; (bytes = get_queued_truesize(rs)); previous_bytes = bytes) {
		if (rdg_account_charge(&rs->user->linger_bytes, bytes,
				       rdg_get_setting(linger_bytes))) {
			rs->linger.charged_bytes = bytes;
			return true;
		}
		if (sample_progress(rs, &has_path) || bytes < previous_bytes)
			last_progress = jiffies;
		if (time_after_eq(jiffies, deadline))
			break;
		if (time_after(jiffies, last_progress + STALL_TIMEOUT_JIFFIES) &&
		    !(has_path && bytes <= rdg_get_setting(linger_bytes) &&
		      evict_unreachable_sock(rs->user)))
			break;
		schedule_timeout_idle(POLL_PERIOD_JIFFIES);
	}
	return false;
}

static void schedule_linger_end(struct rdg_sock *rs)
{
	unsigned long timeout = msecs_to_jiffies(rdg_get_setting(linger_ms));

	mutex_lock(&lingering_lock);
	list_add(&rs->linger.node, &lingering);
	spin_lock_bh(&rs->lock);
	rs->linger.is_active = true;
	queue_delayed_work(rdg_slow_wq, &rs->linger.work, list_empty(&rs->tx.flows) ? 0 : timeout);
	spin_unlock_bh(&rs->lock);
	mutex_unlock(&lingering_lock);
}

/* The user may reuse its buffers once close() returns, so operations cannot linger. */
static void end_operations(struct rdg_sock *rs)
{
	unsigned long linger_jiffies = msecs_to_jiffies(rdg_get_setting(linger_ms));

	rdg_operations_wait_all(rs, min(OPERATION_GRACE_JIFFIES, linger_jiffies));
	discard_datagrams(rs, CANCEL_OPERATIONS);
	rdg_operations_fence(rs);
}

/* Close the flows of @rs, and linger if datagrams remain. Consumes the caller's reference. */
void rdg_linger_start(struct rdg_sock *rs)
{
	struct sock *sk = &rs->sk;
	bool has_linger = sock_flag(sk, SOCK_LINGER) && rs->protocol != RDGRAM_PROTO_UDP;

	close_flows(rs, has_linger && !sk->sk_lingertime ? CANCEL_ALL : CANCEL_NONE);
	if (has_linger && sk->sk_lingertime && !(current->flags & PF_EXITING))
		rdg_flush_wait(rs, sk->sk_lingertime);
	if (!list_empty(&rs->ops.pending))
		end_operations(rs);
	if (charge_linger_bytes(rs)) {
		schedule_linger_end(rs);
		return;
	}
	discard_datagrams(rs, CANCEL_ALL);
	put_sock_net(rs);
	sock_put(sk);
}

/**
 * rdg_linger_exit() - End all lingering sockets at module unload
 *
 * Context: Sleeps. Allows UNLOAD_DRAIN_JIFFIES for delivery, then discards the rest.
 */
void rdg_linger_exit(void)
{
	struct rdg_sock *rs;

	wait_event_timeout(linger_end_wait, list_empty(&lingering), UNLOAD_DRAIN_JIFFIES);
	mutex_lock(&lingering_lock);
	list_for_each_entry(rs, &lingering, linger.node)
		if (rs->linger.is_active)
			mod_delayed_work(rdg_slow_wq, &rs->linger.work, 0);
	mutex_unlock(&lingering_lock);
	wait_event(linger_end_wait, list_empty(&lingering));
}
