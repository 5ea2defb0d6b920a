/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Groups. The members on one host share a subscription, and the source keeps a subscriber for
 * each subscription. A datagram goes to each subscriber on an ordinary flow, and the
 * subscription clones it for every member.
 *
 * The association's lock guards every struct in this file, and is held around every call. The
 * environment allocates the structs, and carries the control messages as datagrams from port 0
 * to port 0.
 */
#ifndef RDG_PROTO_GROUP_H
#define RDG_PROTO_GROUP_H

#include "proto/assoc.h"

/* Maximum number of subscriptions between two hosts, in each direction. */
#define RDG_MAX_SUBSCRIPTIONS		16384U
#define RDG_GROUP_TIMEOUT_CHECK_MS	40

/**
 * struct rdg_group_addr - The address of a group.
 * @ip: A multicast address.
 * @port: The group's port.
 */
struct rdg_group_addr {
	struct rdg_ip ip;
	__be16 port;
};

/**
 * struct rdg_subscriber - The source's record of one subscription of the peer.
 * @node: In the association's tree of subscribers.
 * @expelled_node: On expel_unsent or expel_unacked, once @expelled is set.
 * @group: The group.
 * @last_progress_ns: When any flow last sent it new data.
 * @handle: The peer's handle for the subscription.
 * @loss_count: Incremented when datagrams to it fail.
 * @expelled: It gets no more datagrams. May be read without the lock.
 *
 * It is freed when the peer leaves the group or refuses its datagrams, or when the association
 * is reset.
 */
struct rdg_subscriber {
	struct rb_node node;
	struct list_head expelled_node;
	struct rdg_group_addr group;
	u64 last_progress_ns;
	__be32 handle;
	u16 loss_count;
	bool expelled;
};

/**
 * struct rdg_subscription - This host's subscription to one group of one source.
 * @assoc: The association with the source.
 * @handle_node: In the association's tree by handle.
 * @group_node: In the association's tree by group, until @status is a failure.
 * @joining_node: On the association's pending_joins, while @status is -EINPROGRESS.
 * @group: The group.
 * @handle: Identifies it in control messages and DATA records.
 * @status: -EINPROGRESS, 0 once the source has confirmed, or a failure. Read without the lock.
 * @pending_msgs: A bit for each &enum rdg_group_msg_type to send.
 * @loss_count: The subscriber's loss count, as last received.
 * @gap_count: Number of times that datagrams may have been missed.
 * @notify_members: A gap or @status must be reported to the members.
 * @rx_queue: Receives the source's datagrams. Set by the environment.
 * @rx_queue_limit: Points to the limit of @rx_queue, which follows the buffer of the member
 *	with the least free space. Set by the environment.
 * @members: The members, newest first.
 * @members_by_window: The members, by window_end.
 * @write_seq: The total truesize of the datagrams taken from @rx_queue.
 * @current_msg: The datagram that is being cloned, or NULL.
 * @next_to_deliver: The next member of the current delivery round, or NULL.
 * @next_to_check: The next member for rdg_fanout_drop_slow_members(), or NULL.
 * @no_memory_since_ns: Since when delivery has been blocked for lack of memory, or 0.
 *
 * The environment frees it after rdg_subscription_close(), once its members are freed.
 *
 * After rdg_env_subscription_kick(), the environment runs these steps, and may drop the lock
 * between any two calls:
 *
 * 1. Call rdg_fanout_drop_slow_members() until it returns false.
 *
 * 2. Send each message that rdg_subscription_dequeue_msg() returns.
 *
 * 3. If there are no members, close the subscription and send RDG_GROUP_LEAVE.
 *
 * 4. Otherwise call rdg_fanout_run() while it returns -EAGAIN.
 */
struct rdg_subscription {
	struct rdg_assoc *assoc;
	struct rb_node handle_node;
	struct rb_node group_node;
	struct list_head joining_node;
	struct rdg_group_addr group;
	__be32 handle;
	int status;
	u8 pending_msgs;
	u16 loss_count;
	u32 gap_count;
	bool notify_members;

	struct rdg_rx_queue *rx_queue;
	int *rx_queue_limit;

	struct list_head members;
	struct rb_root members_by_window;
	u64 write_seq;
	struct rdg_msg *current_msg;
	struct rdg_member *next_to_deliver;
	struct rdg_member *next_to_check;
	u64 no_memory_since_ns;
};

/**
 * struct rdg_member - One socket's membership in a subscription.
 * @subscription: The subscription.
 * @node: On its list of members.
 * @window_node: In its members_by_window.
 * @active: It is in the subscription. The environment may free it once this is false.
 * @gap_count: The subscription's gap count, as last reported to it.
 * @buffer_size: Bytes of unread datagrams that it may hold.
 * @delivered_seq: The subscription's write_seq after the last datagram queued for it.
 * @read_seq: The subscription's write_seq after the last datagram that it has read.
 * @window_end: @read_seq + @buffer_size.
 * @blocking_end_seq: It counts as blocking the group until @read_seq reaches this.
 * @blocking_since_ns: When it started to block the group, or 0.
 */
struct rdg_member {
	struct rdg_subscription *subscription;
	struct list_head node;
	struct rb_node window_node;
	bool active;
	u32 gap_count;
	u32 buffer_size;
	u64 delivered_seq;
	u64 read_seq;
	u64 window_end;
	u64 blocking_end_seq;
	u64 blocking_since_ns;
};

/* fanout.c */
void rdg_member_add(struct rdg_member *member, struct rdg_subscription *subscription);
void rdg_member_remove(struct rdg_member *member);
void rdg_member_consume(struct rdg_member *member, u32 truesize);
int rdg_fanout_run(struct rdg_subscription *subscription);
bool rdg_fanout_drop_slow_members(struct rdg_subscription *subscription);

/* subscriber.c */
bool rdg_txflow_sync_subscriber(struct rdg_txflow *flow);
void rdg_subscriber_count_loss(struct rdg_assoc *assoc, __be32 handle);
bool rdg_subscribers_dequeue_expel_msg(struct rdg_assoc *assoc, struct rdg_wire_group_msg *message);
void rdg_subscribers_resend_expel_msgs(struct rdg_assoc *assoc);

/* subscription.c */
struct rdg_subscription *rdg_subscription_find(struct rdg_assoc *assoc, __be32 handle);
struct rdg_subscription *rdg_subscription_find_group(struct rdg_assoc *assoc,
						     const struct rdg_group_addr *group);
void rdg_subscription_open(struct rdg_subscription *subscription, struct rdg_assoc *assoc,
			   const struct rdg_group_addr *group);
void rdg_subscription_fail(struct rdg_subscription *subscription, int error);
void rdg_subscription_close(struct rdg_subscription *subscription);
enum rdg_group_msg_type rdg_subscription_dequeue_msg(struct rdg_subscription *subscription);
void rdg_subscription_retry_msg(struct rdg_subscription *subscription,
				enum rdg_group_msg_type type);
enum rdg_group_msg_type rdg_group_handle_control(struct rdg_assoc *assoc,
						 const struct rdg_wire_group_msg *message);

/**
 * rdg_group_write_control() - Fill in a group control message.
 * @message: Output.
 * @type: The message type.
 * @group: The group address.
 * @handle: The subscription's handle.
 */
static inline void rdg_group_write_control(struct rdg_wire_group_msg *message,
					   enum rdg_group_msg_type type,
					   const struct rdg_group_addr *group, __be32 handle)
{
	*message = (struct rdg_wire_group_msg){
		.type = type,
		.port = group->port,
		.handle = handle,
	};
	memcpy(message->group_ip, &group->ip, sizeof(message->group_ip));
}

/**
 * rdg_member_ignore_past_gaps() - Do not report earlier gaps to a member.
 * @member: A member whose join has just completed.
 */
static inline void rdg_member_ignore_past_gaps(struct rdg_member *member)
{
	member->gap_count = member->subscription->gap_count;
}

/**
 * rdg_subscription_get_charged_member() - Get the member that is charged for shared payloads.
 * @subscription: A subscription with at least one member.
 *
 * Return: The oldest member.
 */
static inline struct rdg_member *
rdg_subscription_get_charged_member(struct rdg_subscription *subscription)
{
	return list_last_entry(&subscription->members, struct rdg_member, node);
}

#endif
