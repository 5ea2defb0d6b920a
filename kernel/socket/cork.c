// SPDX-License-Identifier: GPL-2.0
/*
 * A socket is corked while it has queued something without transmitting, since another send is
 * about to follow. That is known in sendmmsg(). It is expected when a program has read several
 * completions, as it then starts an operation for each, and in a stream: a long series of sends
 * with no pause or receive among them.
 *
 * The socket's next send, receive or poll ends the delay, as does any other transmission to that
 * peer. If there is none, a timer does.
 */
#include <linux/sizes.h>

#include "memory/operation.h"
#include "proto/env.h"
#include "socket/cork.h"

/* A doorbell costs little beside a longer transfer, and a delay could leave the link idle. */
#define MAX_DEFERRED_OP_BYTES	SZ_64K
/* A stream needs this many sends to begin, and three datagrams in each frame to continue. */
#define MIN_STREAM_SCORE	16
#define MAX_STREAM_SCORE	32
#define NEW_FRAME_PENALTY	2U
/* A stream also ends if it starts no frame for this long. */
#define STREAM_TIMEOUT_NS	RDG_MS

/* The prediction may be wrong, so @flow must await a result, whose arrival transmits. */
static bool expect_another_operation(struct rdg_flow *flow)
{
	struct rdg_cork *cork = &flow->key.rs->tx.cork;
	u32 count = READ_ONCE(cork->nr_expected_ops);

	if (!count)
		return false;
	WRITE_ONCE(cork->nr_expected_ops, count - 1);
	return count > 1 && !list_empty(&flow->tx.chunks);
}

/* Return the score of @cork, which has @score, after a send that starts a frame. */
static u32 score_new_frame(struct rdg_cork *cork, u32 score)
{
	u64 now_ns = rdg_env_now_ns();
	bool has_paused = now_ns > READ_ONCE(cork->stream_expiry_ns);

	WRITE_ONCE(cork->stream_expiry_ns, now_ns + STREAM_TIMEOUT_NS);
	if (has_paused)
		return 1;
	if (score < MIN_STREAM_SCORE)
		return score + 1;
	return score - NEW_FRAME_PENALTY < MIN_STREAM_SCORE ? 1 : score - NEW_FRAME_PENALTY;
}

/*
 * Score a send on @flow, and return whether it is part of a stream. The first send after a receive
 * does not read the clock, so requests and replies cost little.
 */
static bool update_stream_score(struct rdg_flow *flow)
{
	struct rdg_cork *cork = &flow->key.rs->tx.cork;
	u32 score = READ_ONCE(cork->stream_score);

	if (flow->tx.backlog || !score)
		score += score < MAX_STREAM_SCORE;
	else
		score = score_new_frame(cork, score);
	WRITE_ONCE(cork->stream_score, score);
	return score >= MIN_STREAM_SCORE;
}

/*
 * Return why the send on @flow that is about to be queued should not be transmitted yet. Sends
 * that alternate between peers are not deferred, since they cannot share a doorbell.
 */
enum rdg_cork_reason rdg_cork_get_reason(struct rdg_flow *flow,
					 const struct rdg_operation *operation, bool has_more)
{
	struct rdg_cork *cork = &flow->key.rs->tx.cork;
	u32 handle = flow->peer->assoc.handle;

	lockdep_assert_held(&flow->peer->lock);
	if (operation)
		has_more = (expect_another_operation(flow) || has_more) && !operation->is_sync &&
			   operation->op.request.len <= MAX_DEFERRED_OP_BYTES;
	if (unlikely(READ_ONCE(cork->last_handle) != handle)) {
		WRITE_ONCE(cork->last_handle, handle);
		return RDG_CORK_NONE;
	}
	if (has_more)
		return RDG_CORK_BATCH;
	if (operation || flow->peer->assoc.is_loopback)
		return RDG_CORK_NONE;
	return update_stream_score(flow) ? RDG_CORK_STREAM : RDG_CORK_NONE;
}

static bool try_defer(struct rdg_flow *flow, enum rdg_cork_reason reason, u32 len)
{
	u64 delay_ns;

	if (reason != RDG_CORK_STREAM)
		return reason == RDG_CORK_BATCH && rdg_txflow_defer_transmit(&flow->tx, len);
	delay_ns = rdg_txflow_get_coalesce_ns(&flow->tx);
	if (!delay_ns || !rdg_txflow_defer_transmit(&flow->tx, len))
		return false;
	rdg_peer_schedule_transmit(flow->peer, delay_ns);
	return true;
}

/*
 * Call after each send of @len bytes on @flow, in place of rdg_peer_transmit() and
 * rdg_peer_unlock(). At most one peer stays corked, so this transmits to any other that was.
 */
void rdg_cork_and_unlock(struct rdg_flow *flow, enum rdg_cork_reason reason, u32 len)
	__releases(&flow->peer->lock)
{
	u32 handle = flow->peer->assoc.handle, corked_handle = handle;
	struct rdg_cork *cork = &flow->key.rs->tx.cork;

	WRITE_ONCE(flow->merge_len, reason == RDG_CORK_NONE ? 0 : len);
	if (!try_defer(flow, reason, len)) {
		rdg_peer_transmit(flow->peer);
		corked_handle = 0;
	}
	if (unlikely(READ_ONCE(cork->corked_handle) != corked_handle))
		corked_handle = xchg(&cork->corked_handle, corked_handle);
	rdg_peer_unlock(flow->peer);
	if (unlikely(corked_handle && corked_handle != handle))
		rdg_cork_transmit_to_peer(flow->key.rs, corked_handle);
}

/* No peer may be locked. */
void rdg_cork_transmit_to_peer(struct rdg_sock *rs, u32 handle)
{
	struct rdg_peer *peer = rdg_peer_get_by_handle(rdg_sock_net(rs), handle);

	if (!peer)
		return;
	rdg_peer_lock(peer);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	rdg_peer_put(peer);
}
