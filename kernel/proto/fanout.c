// SPDX-License-Identifier: GPL-2.0
/*
 * Delivery from a subscription to its members, in rounds. Each round clones one datagram for
 * every member, and may take many calls. The subscription's receive queue counts a datagram in
 * forwarded_bytes until the member with the least free space has read it.
 */
#include "proto/internal.h"

static bool has_lower_window(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct rdg_member, window_node)->window_end <
	       rb_entry(b, struct rdg_member, window_node)->window_end;
}

static void insert_window(struct rdg_member *member)
{
	member->buffer_size = rdg_env_member_get_buffer_size(member);
	member->window_end = member->read_seq + member->buffer_size;
	rb_add(&member->window_node, &member->subscription->members_by_window, has_lower_window);
}

static void update_window(struct rdg_member *member)
{
	rb_erase(&member->window_node, &member->subscription->members_by_window);
	insert_window(member);
}

/* Give the receive queue the buffer size and unread bytes of the member with least space. */
static void update_rx_queue_limit(struct rdg_subscription *subscription)
{
	struct rb_node *node = rb_first(&subscription->members_by_window);
	struct rdg_member *member;

	if (!node)
		return;
	member = rb_entry(node, struct rdg_member, window_node);
	WRITE_ONCE(*subscription->rx_queue_limit, member->buffer_size);
	rdg_rx_queue_set_forwarded(subscription->rx_queue,
				   min_t(u64, subscription->write_seq - member->read_seq, U32_MAX));
}

static struct rdg_member *get_first_member(struct rdg_subscription *subscription)
{
	return list_first_entry_or_null(&subscription->members, struct rdg_member, node);
}

static struct rdg_member *get_next_member(struct rdg_member *member)
{
	if (list_is_last(&member->node, &member->subscription->members))
		return NULL;
	return list_next_entry(member, node);
}

/**
 * rdg_member_add() - Add a member to a subscription.
 * @member: A zeroed member. It skips the round in progress, and starts with the next.
 * @subscription: The subscription.
 *
 * Context: The association's lock is held.
 */
void rdg_member_add(struct rdg_member *member, struct rdg_subscription *subscription)
{
	member->subscription = subscription;
	member->active = true;
	member->gap_count = subscription->gap_count;
	member->delivered_seq = subscription->write_seq;
	member->read_seq = subscription->write_seq;
	list_add(&member->node, &subscription->members);
	insert_window(member);
	update_rx_queue_limit(subscription);
}

/**
 * rdg_member_remove() - Remove a member from its subscription.
 * @member: An active member. Datagrams that were delivered to it stay in its queue.
 *
 * The subscription's work then recomputes the free space.
 *
 * Context: The association's lock is held.
 */
void rdg_member_remove(struct rdg_member *member)
{
	struct rdg_subscription *subscription = member->subscription;

	if (subscription->next_to_deliver == member)
		subscription->next_to_deliver = get_next_member(member);
	if (subscription->next_to_check == member)
		subscription->next_to_check = get_next_member(member);
	list_del(&member->node);
	rb_erase(&member->window_node, &subscription->members_by_window);
	WRITE_ONCE(member->active, false);
	rdg_env_subscription_kick(subscription, true);
}

static void drop_member(struct rdg_member *member, int error)
{
	rdg_member_remove(member);
	rdg_env_member_report_error(member, error);
}

/**
 * rdg_member_consume() - Account for a datagram that a member has read or discarded.
 * @member: The member.
 * @truesize: The datagram's rdg_msg_truesize().
 *
 * Context: The association's lock is held.
 */
void rdg_member_consume(struct rdg_member *member, u32 truesize)
{
	member->read_seq += truesize;
	if (!member->active)
		return;
	update_window(member);
	update_rx_queue_limit(member->subscription);
}

/* Schedule a round, even without a datagram, to report a gap or a failure. */
void rdg_fanout_notify_members(struct rdg_subscription *subscription)
{
	subscription->notify_members = true;
	rdg_env_subscription_kick(subscription, true);
}

/* Returns false if there is neither a datagram nor a notification to deliver. */
static bool start_round(struct rdg_subscription *subscription)
{
	struct rdg_msg *msg = rdg_rx_queue_peek(subscription->rx_queue);

	if (subscription->current_msg)
		rdg_env_msg_free(subscription->current_msg);
	subscription->current_msg = msg;
	if (msg)
		subscription->write_seq += rdg_msg_truesize(msg->len);
	/* Before the consume, so that the space which it frees is not advertised to a sender. */
	update_rx_queue_limit(subscription);
	if (msg)
		rdg_rx_queue_consume(subscription->rx_queue, msg);
	else if (subscription->notify_members)
		subscription->notify_members = false;
	else
		return false;
	subscription->next_to_deliver = get_first_member(subscription);
	return true;
}

/* Run the current round for @member, and advance to the next. Returns false if out of memory. */
static bool deliver_to_member(struct rdg_member *member)
{
	struct rdg_subscription *subscription = member->subscription;
	int status = subscription->status;

	if (!subscription->current_msg && status && status != -EINPROGRESS) {
		drop_member(member, -status);
		return true;
	}
	if (member->gap_count != subscription->gap_count) {
		member->gap_count = subscription->gap_count;
		rdg_env_member_report_error(member, ECONNRESET);
	}
	if (subscription->current_msg) {
		if (!rdg_env_member_deliver(member, subscription->current_msg,
					    subscription->rx_queue->first_msg))
			return false;
		member->delivered_seq = subscription->write_seq;
	}
	subscription->no_memory_since_ns = 0;
	if (member->buffer_size != rdg_env_member_get_buffer_size(member))
		update_window(member);
	subscription->next_to_deliver = get_next_member(member);
	return true;
}

/**
 * rdg_fanout_run() - Deliver the datagrams in a subscription's receive queue to its members.
 * @subscription: The subscription.
 *
 * Context: The association's lock is held.
 * Return: 0 when the queue is empty, -EAGAIN after RDG_WORK_BUDGET steps, or -ENOMEM if a
 *	clone for @subscription->next_to_deliver cannot be allocated.
 */
int rdg_fanout_run(struct rdg_subscription *subscription)
{
	u32 budget;

	for (budget = RDG_WORK_BUDGET; budget; budget--) {
		if (!subscription->next_to_deliver) {
			if (!start_round(subscription))
				return 0;
		} else if (!deliver_to_member(subscription->next_to_deliver)) {
			return -ENOMEM;
		}
	}
	return -EAGAIN;
}

static void drop_slow_member(struct rdg_member *member)
{
	member->subscription->pending_msgs |= BIT(RDG_GROUP_DROPPED);
	drop_member(member, ETIMEDOUT);
}

/*
 * Track how long @member has blocked the group. Returns true if, after @timeout_ns, it has
 * still not read the datagrams that it had when it started to block.
 */
static bool update_blocking_time(struct rdg_member *member, u64 timeout_ns, u64 now_ns)
{
	struct rdg_subscription *subscription = member->subscription;
	u32 forwarded_bytes = subscription->rx_queue->forwarded_bytes;

	if (member->read_seq >= member->blocking_end_seq)
		member->blocking_since_ns = 0;
	/* It blocks the group only if it has about as little free space as the slowest member. */
	if (!forwarded_bytes || member->read_seq == member->delivered_seq ||
	    member->window_end + forwarded_bytes / 2 >=
	    subscription->write_seq + *subscription->rx_queue_limit)
		return false;
	if (!member->blocking_since_ns) {
		member->blocking_end_seq = member->delivered_seq;
		member->blocking_since_ns = now_ns;
	}
	return now_ns - member->blocking_since_ns >= timeout_ns;
}

/* Drop a member whose allocations have failed for @timeout_ns, as when its cgroup is full. */
static void enforce_memory_timeout(struct rdg_subscription *subscription, u64 timeout_ns,
				   u64 now_ns)
{
	struct rdg_member *member = subscription->next_to_deliver;

	if (!member && rdg_rx_queue_get_alloc_size(subscription->rx_queue))
		member = rdg_subscription_get_charged_member(subscription);
	if (!member) {
		subscription->no_memory_since_ns = 0;
	} else if (!subscription->no_memory_since_ns) {
		subscription->no_memory_since_ns = now_ns;
	} else if (now_ns - subscription->no_memory_since_ns >= timeout_ns) {
		subscription->no_memory_since_ns = 0;
		drop_slow_member(member);
	}
}

/**
 * rdg_fanout_drop_slow_members() - Drop the members that have blocked senders for too long.
 * @subscription: The subscription.
 *
 * Context: The association's lock is held.
 * Return: True if RDG_WORK_BUDGET ran out before the last member, so that another call is
 *	needed.
 */
bool rdg_fanout_drop_slow_members(struct rdg_subscription *subscription)
{
	u32 default_ms = rdg_get_tunable(subscription->assoc, peer_timeout_ms);
	u64 timeout_ns = rdg_rx_queue_get_member_timeout_ms(subscription->rx_queue, default_ms) *
			 RDG_MS;
	u64 now_ns = rdg_env_now_ns();
	u32 budget;

	if (list_empty(&subscription->members) ||
	    !rdg_rx_queue_has_waiters(subscription->rx_queue)) {
		subscription->next_to_check = NULL;
		subscription->no_memory_since_ns = 0;
		return false;
	}
	rdg_env_subscription_kick(subscription, false);
	if (!subscription->next_to_check) {
		enforce_memory_timeout(subscription, timeout_ns, now_ns);
		subscription->next_to_check = get_first_member(subscription);
	}
	for (budget = RDG_WORK_BUDGET; budget && subscription->next_to_check; budget--) {
		struct rdg_member *member = subscription->next_to_check;

		subscription->next_to_check = get_next_member(member);
		if (member->buffer_size != rdg_env_member_get_buffer_size(member))
			update_window(member);
		if (update_blocking_time(member, timeout_ns, now_ns))
			drop_slow_member(member);
	}
	return subscription->next_to_check;
}
