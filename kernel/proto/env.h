/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks that the protocol needs from its environment: the module, or the simulator. They
 * are bound at link time. This file has the clock, timers, counters, traces, associations and
 * connections. It includes the rest: env_socket.h, and the transport's operations.
 *
 * No hook may sleep. Each runs under the association's lock, with bottom halves disabled,
 * unless its comment says otherwise. A hook may call the protocol's functions that change
 * nothing, such as rdg_subscription_find(), and no others, with one exception:
 * rdg_env_member_deliver() calls rdg_rx_queue_push().
 */
#ifndef RDG_PROTO_ENV_H
#define RDG_PROTO_ENV_H

#include "proto/env_socket.h"
#include "proto/transport.h"

enum rdg_proto_counter {
	RDG_COUNT_TX_RESENT_BYTES,
	RDG_COUNT_RX_REWINDS,
	RDG_COUNT_RX_REVOKED,
	RDG_COUNT_RX_REFUSED,
	RDG_COUNT_FAILOVERS,
	RDG_COUNT_PEER_RESETS,
	RDG_PROTO_COUNTERS
};

/* What a sending flow reports to rdg_env_trace_flow(), with a number of bytes. */
enum rdg_flow_event {
	RDG_FLOW_ACK,			/* newly acknowledged */
	RDG_FLOW_RETRANSMIT,		/* sent again in one record */
	RDG_FLOW_WINDOW_STALL,		/* queued beyond the receiver's window */
};

/**
 * rdg_env_trace_flow() - Trace an event of a sending flow.
 * @flow: The flow.
 * @event: The event.
 * @bytes: The number of bytes that @event applies to.
 */
void rdg_env_trace_flow(const struct rdg_txflow *flow, enum rdg_flow_event event, u64 bytes);

/**
 * rdg_env_trace_failover() - Trace that sending flows are about to move to other connections.
 * @conn: The connection that they leave, which is no longer up.
 */
void rdg_env_trace_failover(const struct rdg_conn *conn);

/**
 * rdg_env_add_counter() - Add to a statistics counter.
 * @counter: The counter.
 * @amount: The increment.
 */
void rdg_env_add_counter(enum rdg_proto_counter counter, u64 amount);

/**
 * rdg_env_now_ns() - Read the monotonic clock.
 *
 * Context: Any lock, or none, may be held.
 * Return: The time in nanoseconds.
 */
u64 rdg_env_now_ns(void);

/**
 * rdg_env_get_random() - Generate a random number.
 *
 * Context: Any lock, or none, may be held.
 * Return: 64 unpredictable bits.
 */
u64 rdg_env_get_random(void);

/**
 * rdg_env_set_timer() - Schedule rdg_assoc_tick(), replacing any earlier request.
 * @assoc: The association.
 * @time_ns: When to call it. A time in the past means as soon as possible.
 *
 * Context: The association's lock is held, and perhaps that of &struct rdg_classes.
 */
void rdg_env_set_timer(struct rdg_assoc *assoc, u64 time_ns);

/**
 * rdg_env_kick() - Schedule rdg_assoc_resume_rxflows(), followed by rdg_assoc_transmit().
 * @assoc: The association.
 *
 * Context: The lock of @assoc need not be held. Another association's may be, and so may
 *	that of a receive queue or of &struct rdg_classes.
 */
void rdg_env_kick(struct rdg_assoc *assoc);

/**
 * rdg_env_report_peer_event() - Report that the peer is up, is down or has restarted.
 * @assoc: The association.
 * @event: The event. @assoc->last_event still holds the previous one.
 */
void rdg_env_report_peer_event(struct rdg_assoc *assoc, enum rdg_peer_event event);

/**
 * rdg_env_handle_dormancy_change() - Handle a change of @assoc->dormant.
 * @assoc: The association.
 *
 * The environment limits the number of dormant associations with rdg_assoc_evict().
 */
void rdg_env_handle_dormancy_change(struct rdg_assoc *assoc);

/**
 * rdg_env_connect() - Allocate an outgoing connection.
 * @assoc: The association.
 * @rail: The rail to connect.
 *
 * The environment sets the connection up later, when it has capacity, and then calls
 * rdg_conn_handle_connect_sent() or rdg_conn_close().
 *
 * Return: A connection that is zeroed except for its ops, or NULL.
 */
struct rdg_conn *rdg_env_connect(struct rdg_assoc *assoc, const struct rdg_rail *rail);

/**
 * rdg_env_handle_conn_state() - Handle a change of @conn->state.
 * @conn: The connection. Once it is closed, nothing more is posted on it.
 * @old_state: Its previous state.
 * @error: The positive errno that closed it, or 0.
 */
void rdg_env_handle_conn_state(struct rdg_conn *conn, enum rdg_conn_state old_state, int error);

#endif
