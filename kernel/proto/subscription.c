// SPDX-License-Identifier: GPL-2.0
/* The receiver's side of a group: a subscription's state, and the control messages. */
#include "proto/internal.h"

#define RESEND_PERIOD_NS	(5000 * RDG_MS)

static int compare_handle(const void *handle, const struct rb_node *node)
{
	return memcmp(handle, &rb_entry(node, struct rdg_subscription, handle_node)->handle,
		      sizeof(__be32));
}

static bool has_lower_handle(struct rb_node *a, const struct rb_node *b)
{
	return compare_handle(&rb_entry(a, struct rdg_subscription, handle_node)->handle, b) < 0;
}

static int compare_group(const void *group, const struct rb_node *node)
{
	return memcmp(group, &rb_entry(node, struct rdg_subscription, group_node)->group,
		      sizeof(struct rdg_group_addr));
}

static bool has_lower_group(struct rb_node *a, const struct rb_node *b)
{
	return compare_group(&rb_entry(a, struct rdg_subscription, group_node)->group, b) < 0;
}

/**
 * rdg_subscription_find() - Look up a subscription by its handle.
 * @assoc: The association.
 * @handle: The subscription's handle.
 *
 * Context: The association's lock is held.
 * Return: The subscription, or NULL.
 */
struct rdg_subscription *rdg_subscription_find(struct rdg_assoc *assoc, __be32 handle)
{
	struct rb_node *node = rb_find(&handle, &assoc->groups.subscriptions, compare_handle);

	return node ? rb_entry(node, struct rdg_subscription, handle_node) : NULL;
}

/**
 * rdg_subscription_find_group() - Look up the subscription that a new member can join.
 * @assoc: The association.
 * @group: The group address.
 *
 * Context: The association's lock is held.
 * Return: The subscription to @group that has not failed, or NULL.
 */
struct rdg_subscription *rdg_subscription_find_group(struct rdg_assoc *assoc,
						     const struct rdg_group_addr *group)
{
	struct rb_node *node = rb_find(group, &assoc->groups.subscriptions_by_group, compare_group);

	return node ? rb_entry(node, struct rdg_subscription, group_node) : NULL;
}

static bool has_failed(const struct rdg_subscription *subscription)
{
	return subscription->status && subscription->status != -EINPROGRESS;
}

static void set_status(struct rdg_subscription *subscription, int status)
{
	struct rdg_assoc *assoc = subscription->assoc;

	if (has_failed(subscription))
		return;
	WRITE_ONCE(subscription->status, status);
	list_del_init(&subscription->joining_node);
	if (status == -EINPROGRESS)
		list_add_tail(&subscription->joining_node, &assoc->groups.pending_joins);
	else if (status)
		rb_erase(&subscription->group_node, &assoc->groups.subscriptions_by_group);
	rdg_env_subscription_report_status(subscription);
}

static void request_join(struct rdg_subscription *subscription)
{
	subscription->pending_msgs |= BIT(RDG_GROUP_JOIN);
	rdg_env_subscription_kick(subscription, true);
}

/**
 * rdg_subscription_open() - Start to subscribe to a group, and add a watcher to the association.
 * @subscription: Zeroed except for its receive queue. The caller adds the first member
 *	before it unlocks.
 * @assoc: The association with the source.
 * @group: The group address.
 *
 * Context: The association's lock is held.
 */
void rdg_subscription_open(struct rdg_subscription *subscription, struct rdg_assoc *assoc,
			   const struct rdg_group_addr *group)
{
	subscription->assoc = assoc;
	subscription->group = *group;
	/* Random, so that it does not match an earlier subscription that the source still has. */
	do {
		subscription->handle = cpu_to_be32(rdg_env_get_random());
	} while (!subscription->handle || rdg_subscription_find(assoc, subscription->handle));
	INIT_LIST_HEAD(&subscription->members);
	INIT_LIST_HEAD(&subscription->joining_node);
	rb_add(&subscription->handle_node, &assoc->groups.subscriptions, has_lower_handle);
	rb_add(&subscription->group_node, &assoc->groups.subscriptions_by_group, has_lower_group);
	assoc->groups.nr_subscriptions++;
	rdg_assoc_update_watchers(assoc, true);
	set_status(subscription, -EINPROGRESS);
	request_join(subscription);
}

/**
 * rdg_subscription_close() - Remove a subscription from its association.
 * @subscription: A subscription with no members.
 *
 * The environment then sends RDG_GROUP_LEAVE, and removes the subscription's watcher with
 * rdg_assoc_update_watchers().
 *
 * Context: The association's lock is held.
 */
void rdg_subscription_close(struct rdg_subscription *subscription)
{
	set_status(subscription, -ESHUTDOWN);
	rb_erase(&subscription->handle_node, &subscription->assoc->groups.subscriptions);
	subscription->assoc->groups.nr_subscriptions--;
	if (subscription->current_msg)
		rdg_env_msg_free(subscription->current_msg);
	subscription->current_msg = NULL;
}

/**
 * rdg_subscription_dequeue_msg() - Dequeue the next control message to send.
 * @subscription: The subscription.
 *
 * Context: The association's lock is held.
 * Return: Its type, or %RDG_GROUP_NONE.
 */
enum rdg_group_msg_type rdg_subscription_dequeue_msg(struct rdg_subscription *subscription)
{
	enum rdg_group_msg_type type;

	if (!subscription->pending_msgs)
		return RDG_GROUP_NONE;
	type = __builtin_ctz(subscription->pending_msgs);
	subscription->pending_msgs &= ~BIT(type);
	return type;
}

/**
 * rdg_subscription_retry_msg() - Requeue a control message that could not be sent.
 * @subscription: The subscription.
 * @type: What rdg_subscription_dequeue_msg() returned.
 *
 * Context: The association's lock is held.
 */
void rdg_subscription_retry_msg(struct rdg_subscription *subscription,
				enum rdg_group_msg_type type)
{
	subscription->pending_msgs |= BIT(type);
	rdg_env_subscription_kick(subscription, false);
}

/* Retransmit the control messages that have no reply. */
void rdg_groups_resend_msgs(struct rdg_assoc *assoc)
{
	struct rdg_subscription *subscription;

	assoc->groups.next_resend_ns = rdg_env_now_ns() + RESEND_PERIOD_NS;
	rdg_subscribers_resend_expel_msgs(assoc);
	list_for_each_entry(subscription, &assoc->groups.pending_joins, joining_node)
		request_join(subscription);
}

/*
 * Called while a connection is up, whose heartbeat keeps the timer running. A message or its
 * reply can still fail: at a limit, for lack of memory, or in an outage that only the peer has
 * detected.
 */
void rdg_groups_tick(struct rdg_assoc *assoc, u64 now_ns)
{
	if (now_ns >= assoc->groups.next_resend_ns)
		rdg_groups_resend_msgs(assoc);
}

static void record_gap(struct rdg_subscription *subscription)
{
	subscription->gap_count++;
	rdg_fanout_notify_members(subscription);
}

/* The source has lost its subscribers, so what it sends until the new join is missed. */
void rdg_subscriptions_reset(struct rdg_assoc *assoc)
{
	struct rb_node *node;

	for (node = rb_first(&assoc->groups.subscriptions); node; node = rb_next(node)) {
		struct rdg_subscription *subscription;

		subscription = rb_entry(node, struct rdg_subscription, handle_node);
		subscription->loss_count = 0;
		record_gap(subscription);
		set_status(subscription, -EINPROGRESS);
	}
}

/* @flow is about to deliver datagrams. Record a gap if its loss count has advanced. */
void rdg_subscription_update_loss_count(const struct rdg_rxflow *flow)
{
	struct rdg_subscription *subscription = rdg_subscription_find(flow->assoc,
								      flow->group_handle);

	if (!subscription || (s16)(flow->loss_count - subscription->loss_count) <= 0)
		return;
	subscription->loss_count = flow->loss_count;
	record_gap(subscription);
}

/* @flow waits for space, so schedule the check for members that block it. */
void rdg_subscription_arm_timeout_check(const struct rdg_rxflow *flow)
{
	struct rdg_subscription *subscription = rdg_subscription_find(flow->assoc,
								      flow->group_handle);

	if (subscription)
		rdg_env_subscription_kick(subscription, false);
}

/**
 * rdg_subscription_fail() - End a subscription.
 * @subscription: The subscription.
 * @error: A positive errno. Members get the datagrams that have arrived, and then this error.
 *
 * Context: The association's lock is held.
 */
void rdg_subscription_fail(struct rdg_subscription *subscription, int error)
{
	set_status(subscription, -error);
	rdg_fanout_notify_members(subscription);
}

static enum rdg_group_msg_type handle_reply(struct rdg_assoc *assoc,
					    const struct rdg_wire_group_msg *message)
{
	struct rdg_subscription *subscription = rdg_subscription_find(assoc, message->handle);

	if (!subscription)
		return message->type == RDG_GROUP_EXPELLED ? RDG_GROUP_LEAVE : RDG_GROUP_NONE;
	if (message->type == RDG_GROUP_JOINED)
		set_status(subscription, 0);
	else
		rdg_subscription_fail(subscription,
				      message->type == RDG_GROUP_FULL ? ENOBUFS : ETIMEDOUT);
	return RDG_GROUP_NONE;
}

/**
 * rdg_group_handle_control() - Handle a group control message from the peer.
 * @assoc: The association.
 * @message: The message. RDG_GROUP_DROPPED, which the environment handles, and unknown types
 *	are ignored.
 *
 * Context: The association's lock is held.
 * Return: The type of the reply, which has the same group and handle, or %RDG_GROUP_NONE.
 */
enum rdg_group_msg_type rdg_group_handle_control(struct rdg_assoc *assoc,
						 const struct rdg_wire_group_msg *message)
{
	struct rdg_group_addr group = { .port = message->port };

	memcpy(&group.ip, message->group_ip, sizeof(group.ip));
	switch (message->type) {
	case RDG_GROUP_JOIN:
		return rdg_subscriber_add(assoc, &group, message->handle);
	case RDG_GROUP_LEAVE:
		rdg_subscriber_remove(assoc, message->handle);
		return RDG_GROUP_NONE;
	case RDG_GROUP_JOINED:
	case RDG_GROUP_FULL:
	case RDG_GROUP_EXPELLED:
		return handle_reply(assoc, message);
	default:
		return RDG_GROUP_NONE;
	}
}
