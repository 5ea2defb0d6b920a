// SPDX-License-Identifier: GPL-2.0
/* Flush: wait for the datagrams queued so far, while other threads continue to send. */
#include "socket/flow.h"
#include "socket/flush.h"

/* Add @delta to nr_pending, and complete the flush at 0. Returns the previous generation. */
static u32 update_pending_count(struct rdg_sock *rs, int delta)
{
	u32 generation;

	spin_lock_bh(&rs->lock);
	generation = rs->flush.generation;
	rs->flush.nr_pending += delta;
	if (!rs->flush.nr_pending) {
		WRITE_ONCE(rs->flush.generation, generation + 1);
		wake_up_interruptible_all(&rs->tx.wait);
	}
	spin_unlock_bh(&rs->lock);
	return generation;
}

/* Delay all flushes until rdg_flush_release(), while datagrams move between flows. */
void rdg_flush_hold(struct rdg_sock *rs)
{
	update_pending_count(rs, 1);
}

void rdg_flush_release(struct rdg_sock *rs)
{
	update_pending_count(rs, -1);
}

/* Remove @flow from the flush once its datagrams up to flush_serial have completed. */
void rdg_flush_update_flow(struct rdg_flow *flow)
{
	struct rdg_buf *oldest = list_first_entry_or_null(&flow->tx.msgs, struct rdg_buf, msg.node);

	lockdep_assert_held(&flow->peer->lock);
	if (oldest && (s32)(oldest->serial - flow->flush_serial) <= 0)
		return;
	flow->is_flushing = false;
	update_pending_count(flow->key.rs, -1);
}

/* Make flushes wait for every datagram that is now queued on @flow. */
void rdg_flush_add_flow(struct rdg_flow *flow)
{
	lockdep_assert_held(&flow->peer->lock);
	if (!flow->tx.nr_msgs)
		return;
	if (!flow->is_flushing)
		update_pending_count(flow->key.rs, 1);
	flow->is_flushing = true;
	flow->flush_serial = flow->last_serial;
	rdg_txflow_request_ack(&flow->tx);
}

int rdg_flush_wait(struct rdg_sock *rs, long timeout)
{
	struct rdg_flow *flow;
	long remaining;
	u32 generation;

	update_pending_count(rs, 1);
	rdg_for_each_flow(flow, rs) {
		rdg_peer_lock(flow->peer);
		rdg_flush_add_flow(flow);
		rdg_peer_transmit(flow->peer);
		rdg_peer_unlock(flow->peer);
	}
	generation = update_pending_count(rs, -1);

	remaining = wait_event_interruptible_timeout(rs->tx.wait,
						     READ_ONCE(rs->flush.generation) != generation,
						     timeout);
	if (remaining < 0)
		return sock_intr_errno(timeout);
	return remaining ? 0 : -EAGAIN;
}

/* Return the payload bytes that are queued and not completed. @datagrams gets their count. */
u64 rdg_sock_get_queued_bytes(struct rdg_sock *rs, u64 *datagrams)
{
	struct rdg_flow *flow;
	u64 truesize = 0;

	*datagrams = 0;
	/* Keeps datagrams from moving between flows. */
	mutex_lock(&rs->state_lock);
	rdg_for_each_flow(flow, rs) {
		rdg_peer_lock(flow->peer);
		truesize += rdg_txflow_get_queued_bytes(&flow->tx);
		*datagrams += flow->tx.nr_msgs;
		rdg_peer_unlock(flow->peer);
	}
	mutex_unlock(&rs->state_lock);
	return truesize - *datagrams * RDG_MSG_OVERHEAD;
}
