// SPDX-License-Identifier: GPL-2.0
/*
 * Verifies the guarantees of groups, using only what applications can observe. A member that
 * misses a datagram gets an error before it reads a later one, and a member is dropped only if it
 * has blocked its group.
 */
#include "group.h"

static void require_datagram(const struct member *member, u32 number, bool condition,
			     const char *message)
{
	require(condition, "datagram %u of group n%u:%u, for a member on n%u, %s", number,
		member->source->id, member->group_port, member->node->id, message);
}

/* Return true if @member missed a datagram below number @end whose deadline had not expired. */
static bool has_gap(const struct member *member, const struct publisher *publisher, u32 end)
{
	const struct member_cursor *cursor = &member->cursors[publisher->index];

	for (u32 number = max(cursor->next_number, cursor->first_expected); number < end;
	     number++)
		if (!(publisher->publications[number].expired_nodes & BIT(member->node->id)))
			return true;
	return false;
}

/*
 * Return true if @member got a gap error after the last datagram that it received from @publisher
 * was sent. The error may overtake datagrams in flight, so this compares with the send time, not
 * the arrival time.
 */
static bool was_notified(const struct member *member, const struct publisher *publisher)
{
	u32 next_number = member->cursors[publisher->index].next_number;

	return member->notified_at_ns &&
	       (!next_number ||
		member->notified_at_ns >= publisher->publications[next_number - 1].sent_at_ns);
}

static void check_order(struct member *member, const struct datagram *datagram)
{
	u32 number = datagram->tag % BIT(PUBLISHER_SHIFT), index = datagram->tag >> PUBLISHER_SHIFT;
	const struct node_groups *groups = groups_get(member->source);
	const struct publisher *publisher;

	trace_event(member->node, "member receives datagram %u of n%u's publisher %u", number,
		    member->source->id, index);
	require_datagram(member, number, index < groups->publisher_count,
			 "has an invalid publisher index");
	publisher = groups->publishers[index];
	require_datagram(member, number,
			 number < publisher->publication_count && !datagram->corrupt &&
			 publisher->group_port == member->group_port &&
			 publisher->publications[number].len == datagram->msg.len,
			 "arrived corrupted");
	require_datagram(member, number, number >= member->cursors[index].next_number,
			 "arrived twice or out of order");
	require_datagram(member, number,
			 member->state != MEMBER_JOINED || !has_gap(member, publisher, number) ||
			 was_notified(member, publisher),
			 "follows a gap that was not reported");
	member->cursors[index].next_number = number + 1;
}

void member_check_delivery(struct member *member, const struct datagram *datagram)
{
	require(member->unread_bytes <= member->max_unread_bytes + member->max_truesize,
		"member queue with a limit of %llu bytes holds %llu", member->max_unread_bytes,
		member->unread_bytes);
	if (member->source->state != NODE_MOCK)
		check_order(member, datagram);
}

static u64 get_shortest_timeout(const struct member *member)
{
	const struct node_groups *groups = groups_get(member->source);
	u32 timeout_ms = U32_MAX;

	for (u32 i = 0; i < groups->publisher_count; i++)
		if (groups->publishers[i]->group_port == member->group_port)
			timeout_ms = min(timeout_ms, groups->publishers[i]->member_timeout_ms ?:
							     sim.config.tunables.peer_timeout_ms);
	return timeout_ms * MS;
}

void member_check_drop(const struct member *member, int error)
{
	const struct subscription *subscription = to_subscription(member->core.subscription);
	const struct clone *oldest = list_first_entry_or_null(&member->unread, struct clone, node);
	u64 timeout_ns = get_shortest_timeout(member);

	/* If the whole subscription failed, the error was already verified at the source. */
	if (subscription->core.status == -error || member->source->state == NODE_MOCK)
		return;
	require(error == ETIMEDOUT &&
		((oldest && get_time_ns() >= oldest->delivered_at_ns + timeout_ns) ||
		 (subscription->alloc_failed &&
		  get_time_ns() >= subscription->delivered_at_ns + timeout_ns)),
		"member on n%u was dropped before it had blocked its group for %llu ms",
		member->node->id, timeout_ns / MS);
}

/* With no traffic pending, a joined @member must have received each publisher's last datagram. */
void member_require_up_to_date(const struct member *member)
{
	const struct node_groups *groups = groups_get(member->source);

	require(member->state != MEMBER_JOINING, "join on n%u did not return", member->node->id);
	for (u32 i = 0; i < groups->publisher_count && member->state == MEMBER_JOINED; i++) {
		const struct publisher *publisher = groups->publishers[i];
		const struct member_cursor *cursor = &member->cursors[i];

		require_datagram(member, publisher->publication_count - 1,
				 publisher->group_port != member->group_port ||
				 max(cursor->next_number, cursor->first_expected) ==
				 publisher->publication_count,
				 "did not arrive");
	}
}
