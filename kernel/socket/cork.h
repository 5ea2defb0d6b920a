/* SPDX-License-Identifier: GPL-2.0 */
/* Deferring a transmission, so that a socket's consecutive sends share frames and a doorbell. */
#ifndef RDG_SOCKET_CORK_H
#define RDG_SOCKET_CORK_H

#include "socket/flow.h"

struct rdg_operation;

enum rdg_cork_reason {
	RDG_CORK_NONE,
	RDG_CORK_BATCH,		/* another send or a transmission is certain to follow */
	RDG_CORK_STREAM,	/* another send is likely to follow */
};

enum rdg_cork_reason rdg_cork_get_reason(struct rdg_flow *flow,
					 const struct rdg_operation *operation, bool has_more);
void rdg_cork_and_unlock(struct rdg_flow *flow, enum rdg_cork_reason reason, u32 len)
	__releases(&flow->peer->lock);
void rdg_cork_transmit_to_peer(struct rdg_sock *rs, u32 handle);

/* Transmit what @rs has deferred. No peer may be locked. */
static inline void rdg_cork_flush(struct rdg_sock *rs)
{
	if (unlikely(READ_ONCE(rs->tx.cork.corked_handle)))
		rdg_cork_transmit_to_peer(rs, xchg(&rs->tx.cork.corked_handle, 0));
}

/* A program that receives may be waiting for a reply, so its sends are no stream. */
static inline void rdg_cork_handle_receive(struct rdg_sock *rs)
{
	if (READ_ONCE(rs->tx.cork.stream_score))
		WRITE_ONCE(rs->tx.cork.stream_score, 0);
	rdg_cork_flush(rs);
}

#endif
