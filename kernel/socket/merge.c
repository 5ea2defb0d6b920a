// SPDX-License-Identifier: GPL-2.0
/*
 * Merging a corked socket's small datagrams of equal length into a run, as if the program had used
 * UDP_SEGMENT. Both hosts then allocate, queue and free one buffer for many datagrams.
 */
#include <linux/sizes.h>

#include "base/stats.h"
#include "socket/cork.h"
#include "socket/send.h"
#include "socket/sndbuf.h"

/* This bounds the copy that is made under the peer's lock. */
#define MAX_RUN_BYTES	(SZ_4K - offsetof(struct rdg_buf, data))

/* The datagrams of a run share one token, deadline and notification. */
static bool is_mergeable(const struct rdg_send_context *send)
{
	return send->len && send->len <= MAX_RUN_BYTES / 2 && send->key.dst.port &&
	       !send->msg->msg_controllen && !(send->msg->msg_flags & MSG_ZEROCOPY) &&
	       !send->cmsgs.deadline_us && !send->cmsgs.segment_len && !send->resources.buf;
}

/* Return the buffer of @flow that a datagram of @len bytes may join, or NULL. */
static struct rdg_buf *find_run(struct rdg_flow *flow, u32 len)
{
	struct rdg_msg *msg = rdg_txflow_get_extensible_msg(&flow->tx, len);

	lockdep_assert_held(&flow->peer->lock);
	if (!msg || !rdg_msg_to_buf(msg)->is_mergeable || flow->error_pending ||
	    flow->tx.class != READ_ONCE(flow->key.rs->qos.class) || !rdg_flow_has_space(flow, len))
		return NULL;
	return rdg_msg_to_buf(msg);
}

/*
 * Append the datagram of @send to the last buffer of @flow. If that fails, the caller queues it in
 * a new buffer of @send->run_capacity, which at most doubles, so that little memory stays unused.
 */
bool rdg_send_try_merge(struct rdg_send_context *send, struct rdg_flow *flow)
{
	enum rdg_cork_reason reason;
	struct rdg_buf *buf;

	if (!is_mergeable(send))
		return false;
	rdg_peer_lock(flow->peer);
	buf = find_run(flow, send->len);
	if (!buf || !rdg_buf_try_copy_to_tail(buf, &send->msg->msg_iter)) {
		send->run_capacity = min_t(u32, 2 * flow->last_buf_len, MAX_RUN_BYTES);
		rdg_peer_unlock(flow->peer);
		return false;
	}
	reason = rdg_cork_get_reason(flow, NULL, send->submit_flags & RDG_SUBMIT_MORE);
	rdg_txflow_extend_msg(&flow->tx, &buf->msg, send->len);
	flow->last_buf_len = buf->msg.len;
	rdg_flow_count_send(flow, 1, send->len);
	rdg_flow_update_accounting(flow);
	rdg_cork_and_unlock(flow, reason, send->len);
	return true;
}
