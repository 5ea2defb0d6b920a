// SPDX-License-Identifier: GPL-2.0
/*
 * The source's side of a group: the peer's subscriptions, and their lost datagrams.
 *
 * A subscriber whose host was unreachable is expelled. It is kept until that host replies to
 * RDG_GROUP_EXPELLED, which is retransmitted after each outage.
 */
#include "proto/internal.h"

static int compare_handle(const void *handle, const struct rb_node *node)
{
	return memcmp(handle, &rb_entry(node, struct rdg_subscriber, node)->handle, sizeof(__be32));
}

static bool has_lower_handle(struct rb_node *a, const struct rb_node *b)
{
	return compare_handle(&rb_entry(a, struct rdg_subscriber, node)->handle, b) < 0;
}

static struct rdg_subscriber *find_subscriber(struct rdg_assoc *assoc, __be32 handle)
{
	struct rb_node *node = rb_find(&handle, &assoc->groups.subscribers, compare_handle);

	return node ? rb_entry(node, struct rdg_subscriber, node) : NULL;
}

/* Handle RDG_GROUP_JOIN, and return the reply. */
enum rdg_group_msg_type rdg_subscriber_add(struct rdg_assoc *assoc,
					   const struct rdg_group_addr *group, __be32 handle)
{
	struct rdg_subscriber *subscriber = find_subscriber(assoc, handle);

	if (subscriber)
		return subscriber->expelled ? RDG_GROUP_EXPELLED : RDG_GROUP_JOINED;
	if (!assoc->is_loopback && assoc->groups.nr_subscribers == RDG_MAX_SUBSCRIPTIONS)
		return RDG_GROUP_FULL;
	subscriber = rdg_env_subscriber_alloc(assoc, group, handle);
	if (!subscriber)
		return RDG_GROUP_FULL;
	subscriber->group = *group;
	subscriber->handle = handle;
	INIT_LIST_HEAD(&subscriber->expelled_node);
	rb_add(&subscriber->node, &assoc->groups.subscribers, has_lower_handle);
	assoc->groups.nr_subscribers++;
	return RDG_GROUP_JOINED;
}

static void free_subscriber(struct rdg_assoc *assoc, struct rdg_subscriber *subscriber)
{
	rb_erase(&subscriber->node, &assoc->groups.subscribers);
	list_del(&subscriber->expelled_node);
	assoc->groups.nr_subscribers--;
	rdg_env_subscriber_free(subscriber);
}

void rdg_subscriber_remove(struct rdg_assoc *assoc, __be32 handle)
{
	struct rdg_subscriber *subscriber = find_subscriber(assoc, handle);

	if (subscriber)
		free_subscriber(assoc, subscriber);
}

void rdg_subscribers_free(struct rdg_assoc *assoc)
{
	struct rb_node *node;

	while ((node = rb_first(&assoc->groups.subscribers)))
		free_subscriber(assoc, rb_entry(node, struct rdg_subscriber, node));
}

/**
 * rdg_txflow_sync_subscriber() - Copy the subscriber's loss count to a group's flow.
 * @flow: The flow.
 *
 * Call this before each datagram is queued on @flow.
 *
 * Context: The association's lock is held.
 * Return: False if the subscriber is gone or expelled, so that the datagram must not be
 *	queued.
 */
bool rdg_txflow_sync_subscriber(struct rdg_txflow *flow)
{
	struct rdg_subscriber *subscriber = find_subscriber(flow->assoc,
							    flow->options.group_handle);

	if (!subscriber || subscriber->expelled)
		return false;
	flow->loss_count = subscriber->loss_count;
	return true;
}

/**
 * rdg_subscriber_count_loss() - Record that a datagram will not reach a subscriber.
 * @assoc: The association.
 * @handle: The subscription's handle.
 *
 * Later datagrams carry the new count, which reports a gap to the members.
 *
 * Context: The association's lock is held.
 */
void rdg_subscriber_count_loss(struct rdg_assoc *assoc, __be32 handle)
{
	struct rdg_subscriber *subscriber = find_subscriber(assoc, handle);

	/* 0 means that nothing was ever lost. */
	if (subscriber && !++subscriber->loss_count)
		subscriber->loss_count = 1;
}

/* @flow, which belongs to a group, has sent new data. */
void rdg_subscriber_record_progress(const struct rdg_txflow *flow)
{
	struct rdg_subscriber *subscriber = find_subscriber(flow->assoc,
							    flow->options.group_handle);

	if (subscriber)
		subscriber->last_progress_ns = rdg_env_now_ns();
}

/* Flows to one subscription share its queue, so the progress of any counts for all. */
u64 rdg_subscriber_get_progress_ns(const struct rdg_txflow *flow)
{
	const struct rdg_subscriber *subscriber = find_subscriber(flow->assoc,
								  flow->options.group_handle);

	return max(flow->last_progress_ns, subscriber ? subscriber->last_progress_ns : 0);
}

static void expel_subscriber(struct rdg_assoc *assoc, __be32 handle)
{
	struct rdg_subscriber *subscriber = find_subscriber(assoc, handle);

	if (!subscriber || subscriber->expelled)
		return;
	WRITE_ONCE(subscriber->expelled, true);
	list_add_tail(&subscriber->expelled_node, &assoc->groups.expel_unsent);
	if (rdg_assoc_find_up_conn(assoc))
		rdg_env_subscribers_kick(assoc);
}

/* Datagrams of a group's @flow have failed. A missed deadline does not count as a loss. */
void rdg_subscriber_handle_error(struct rdg_txflow *flow, int error)
{
	struct rdg_subscriber *subscriber;

	if (error == ECONNREFUSED)
		rdg_subscriber_remove(flow->assoc, flow->options.group_handle);
	else if (error == EHOSTUNREACH || error == EACCES)
		expel_subscriber(flow->assoc, flow->options.group_handle);
	else if (error != ETIME)
		rdg_subscriber_count_loss(flow->assoc, flow->options.group_handle);
	/* Datagrams that stay queued under continue_on_op_error must carry the new count too. */
	subscriber = find_subscriber(flow->assoc, flow->options.group_handle);
	if (subscriber)
		flow->loss_count = subscriber->loss_count;
}

/**
 * rdg_subscribers_dequeue_expel_msg() - Get the next RDG_GROUP_EXPELLED message to send.
 * @assoc: The association.
 * @message: Output.
 *
 * Context: The association's lock is held.
 * Return: False if there is none.
 */
bool rdg_subscribers_dequeue_expel_msg(struct rdg_assoc *assoc, struct rdg_wire_group_msg *message)
{
	struct rdg_subscriber *subscriber;

	subscriber = list_first_entry_or_null(&assoc->groups.expel_unsent, struct rdg_subscriber,
					      expelled_node);
	if (!subscriber)
		return false;
	list_move_tail(&subscriber->expelled_node, &assoc->groups.expel_unacked);
	rdg_group_write_control(message, RDG_GROUP_EXPELLED, &subscriber->group,
				subscriber->handle);
	return true;
}

/**
 * rdg_subscribers_resend_expel_msgs() - Requeue the RDG_GROUP_EXPELLED messages with no reply.
 * @assoc: The association.
 *
 * Context: The association's lock is held.
 */
void rdg_subscribers_resend_expel_msgs(struct rdg_assoc *assoc)
{
	list_splice_init(&assoc->groups.expel_unacked, &assoc->groups.expel_unsent);
	if (!list_empty(&assoc->groups.expel_unsent))
		rdg_env_subscribers_kick(assoc);
}
