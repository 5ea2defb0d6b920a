/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks that connect the protocol to sockets: flows, receive queues, datagrams, groups and
 * remote operations. env.h states the rules for all hooks.
 */
#ifndef RDG_PROTO_ENV_SOCKET_H
#define RDG_PROTO_ENV_SOCKET_H

#include "proto/group.h"

/**
 * rdg_env_complete_msgs() - Take back datagrams that a flow has finished with.
 * @flow: The flow.
 * @msgs: The datagrams. Empty if they were moved to a receive queue or to another flow.
 * @error: The positive errno with which they failed, or 0.
 */
void rdg_env_complete_msgs(struct rdg_txflow *flow, struct list_head *msgs, int error);

/**
 * rdg_env_release_txflow() - Take back a sending flow that the protocol no longer references.
 * @flow: The flow.
 */
void rdg_env_release_txflow(struct rdg_txflow *flow);

/**
 * rdg_env_rxflow_charge() - Count a new receiving flow against the host's limit.
 * @assoc: The association. Its flows.nr_rx does not include the flow.
 *
 * Return: False if the limit is reached.
 */
bool rdg_env_rxflow_charge(struct rdg_assoc *assoc);

/**
 * rdg_env_rxflow_uncharge() - Undo rdg_env_rxflow_charge().
 * @assoc: The association. Its flows.nr_rx does not include the flow.
 */
void rdg_env_rxflow_uncharge(struct rdg_assoc *assoc);

/**
 * rdg_env_rx_queue_lookup() - Find the receive queue for a flow's port or subscription.
 * @flow: The flow. The environment may write its lookup_generation and pinned.
 *
 * Return: The queue, with a reference for rdg_env_rx_queue_put(), or NULL.
 */
struct rdg_rx_queue *rdg_env_rx_queue_lookup(struct rdg_rxflow *flow);

/**
 * rdg_env_rx_queue_accepts_flow() - Check that a flow may still use its receive queue.
 * @rx_queue: The receive queue.
 * @flow: The flow. The environment may write its lookup_generation.
 *
 * Return: False if the flow must detach, as when the socket has connected to another
 *	address.
 */
bool rdg_env_rx_queue_accepts_flow(struct rdg_rx_queue *rx_queue, struct rdg_rxflow *flow);

/**
 * rdg_env_rx_queue_put() - Drop the reference from rdg_env_rx_queue_lookup().
 * @rx_queue: The receive queue.
 */
void rdg_env_rx_queue_put(struct rdg_rx_queue *rx_queue);

/**
 * rdg_env_prepare_delivery() - Set the metadata of datagrams that are about to be queued.
 * @flow: The flow that received them.
 * @msgs: Complete datagrams.
 */
void rdg_env_prepare_delivery(const struct rdg_rxflow *flow, struct list_head *msgs);

/**
 * rdg_env_wake_reader() - Wake the reader of a queue that has new datagrams.
 * @rx_queue: The receive queue.
 */
void rdg_env_wake_reader(struct rdg_rx_queue *rx_queue);

/**
 * rdg_env_msg_alloc() - Allocate a datagram that is starting to arrive.
 * @rx_queue: The queue to charge.
 * @len: Its length. The payload's memory may be left to rdg_env_msg_fill().
 *
 * Return: The datagram, or NULL if out of memory.
 */
struct rdg_msg *rdg_env_msg_alloc(struct rdg_rx_queue *rx_queue, u32 len);

/**
 * rdg_env_msg_fill() - Append a fragment to an arriving datagram.
 * @flow: The flow, whose msg is the datagram. Its receive queue is charged.
 * @offset: The fragment's offset in the payload. Fragments come in order.
 * @data: The fragment.
 * @len: Its length in bytes.
 * @remaining_record_len: The bytes from @data to the end of its record, which are all for @flow.
 *
 * Return: False if out of memory.
 */
bool rdg_env_msg_fill(const struct rdg_rxflow *flow, u32 offset, const u8 *data, u32 len,
		      u32 remaining_record_len);

/**
 * rdg_env_rx_queue_schedule_alloc() - Retry a failed allocation in the background.
 * @rx_queue: The queue for which rdg_env_msg_alloc() or rdg_env_msg_fill() failed.
 *
 * The environment reports the result with rdg_rx_queue_complete_alloc().
 */
void rdg_env_rx_queue_schedule_alloc(struct rdg_rx_queue *rx_queue);

/**
 * rdg_env_msg_free() - Free a datagram.
 * @msg: The datagram.
 *
 * Context: Any lock, or none, may be held.
 */
void rdg_env_msg_free(struct rdg_msg *msg);

/**
 * rdg_env_subscriber_alloc() - Allocate a subscriber, and register it with a group.
 * @assoc: The association.
 * @group: The group address.
 * @handle: The subscription's handle.
 *
 * Senders to @group can use it once the association's lock is dropped.
 *
 * Return: A zeroed subscriber, or NULL if out of memory or at a limit.
 */
struct rdg_subscriber *rdg_env_subscriber_alloc(struct rdg_assoc *assoc,
						const struct rdg_group_addr *group, __be32 handle);

/**
 * rdg_env_subscriber_free() - Unregister and free a subscriber.
 * @subscriber: The subscriber.
 */
void rdg_env_subscriber_free(struct rdg_subscriber *subscriber);

/**
 * rdg_env_subscribers_kick() - Schedule the sending of RDG_GROUP_EXPELLED messages.
 * @assoc: The association.
 *
 * rdg_subscribers_dequeue_expel_msg() returns them.
 */
void rdg_env_subscribers_kick(struct rdg_assoc *assoc);

/**
 * rdg_env_subscription_kick() - Schedule the steps that &struct rdg_subscription lists.
 * @subscription: The subscription.
 * @urgent: Run them as soon as possible. Otherwise run them within RDG_GROUP_TIMEOUT_CHECK_MS.
 */
void rdg_env_subscription_kick(struct rdg_subscription *subscription, bool urgent);

/**
 * rdg_env_subscription_report_status() - Report that @subscription->status was set.
 * @subscription: The subscription.
 */
void rdg_env_subscription_report_status(struct rdg_subscription *subscription);

/**
 * rdg_env_member_get_buffer_size() - Get a member's share of its socket's receive buffer.
 * @member: The member.
 *
 * Return: The bytes of unread datagrams that @member may hold, at least 1.
 */
u32 rdg_env_member_get_buffer_size(const struct rdg_member *member);

/**
 * rdg_env_member_deliver() - Queue a clone of a datagram for a member.
 * @member: The member.
 * @msg: The datagram.
 * @more: Another datagram follows, so waking the reader may be left to that one.
 *
 * Return: False if out of memory.
 */
bool rdg_env_member_deliver(struct rdg_member *member, struct rdg_msg *msg, bool more);

/**
 * rdg_env_member_report_error() - Report an error to a member, ahead of further datagrams.
 * @member: The member. If it is not active, the error is the reason why it was dropped.
 * @error: A positive errno.
 */
void rdg_env_member_report_error(struct rdg_member *member, int error);

/**
 * rdg_env_op_run_loopback() - Schedule an operation whose target is this host.
 * @op: The operation.
 *
 * The environment executes it later, and then calls rdg_op_complete_loopback().
 */
void rdg_env_op_run_loopback(struct rdg_op *op);

/**
 * rdg_env_op_complete() - Take back an operation that the protocol and the device no longer use.
 * @op: The operation. It has succeeded if its error is 0.
 */
void rdg_env_op_complete(struct rdg_op *op);

/**
 * rdg_env_execute_request() - Execute one chunk of the peer's operation.
 * @conn: The connection of the request.
 * @channel: Its channel.
 * @request: Its parameters.
 * @segment: The initiator's memory for a read or a write.
 * @value: Output: for an atomic, the word's previous value.
 *
 * Pending transfers start in order, and only when no transfer on a closed connection of the
 * association can still access memory.
 *
 * Return: An &enum rdg_op_status, or a negative errno to close @conn. After
 *	%RDG_OP_STATUS_PENDING the environment calls rdg_conn_complete_request().
 */
int rdg_env_execute_request(struct rdg_conn *conn, u32 channel,
			    const struct rdg_op_request *request,
			    const struct rdg_rdma_segment *segment, u64 *value);

#endif
