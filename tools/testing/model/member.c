// SPDX-License-Identifier: GPL-2.0
/* Applications that join a group and read from it. */
#include "group.h"

static struct peer *get_peer(const struct member *member)
{
	return to_subscription(member->core.subscription)->peer;
}

u32 rdg_env_member_get_buffer_size(const struct rdg_member *member)
{
	return to_member(member)->rcvbuf;
}

static void wake_reader(struct member *member)
{
	event_schedule_if_idle(&member->wake_event,
			       get_time_ns() + max(sim.config.wakeup_ns, member->interval_ns));
}

/*
 * The cgroup limit does not apply to a member with an empty queue, because the payload being
 * delivered may be what fills the cgroup.
 */
static bool should_fail_clone(const struct member *member)
{
	return should_inject(sim.fault_rates.alloc_failure) ||
	       (member->in_cgroup && member->unread_bytes && cgroup_is_full(&member->node->cgroup));
}

bool rdg_env_member_deliver(struct rdg_member *member, struct rdg_msg *msg, bool more)
{
	struct subscription *subscription = to_subscription(member->subscription);
	struct member *model_member = to_member(member);
	struct clone *clone;

	sim.visit_count++;
	if (should_fail_clone(model_member)) {
		subscription->alloc_failed = true;
		return false;
	}
	clone = model_alloc(sizeof(*clone));
	clone->truesize = rdg_msg_truesize(msg->len);
	clone->delivered_at_ns = get_time_ns();
	list_add_tail(&clone->node, &model_member->unread);
	model_member->unread_bytes += clone->truesize;
	model_member->max_truesize = max(model_member->max_truesize, clone->truesize);
	model_member->received_count++;
	subscription->delivered_at_ns = get_time_ns();
	member_check_delivery(model_member, to_datagram(msg));
	wake_reader(model_member);
	return true;
}

/* Free the oldest unread datagram, and return its truesize. */
static u32 pop_clone(struct member *member)
{
	struct clone *clone = list_first_entry(&member->unread, struct clone, node);
	u32 truesize = clone->truesize;

	list_del(&clone->node);
	model_free(clone);
	member->unread_bytes -= truesize;
	return truesize;
}

static void end_membership(struct member *member)
{
	while (member->unread_bytes)
		pop_clone(member);
	event_cancel(&member->wake_event);
	member->state = MEMBER_NOT_JOINED;
}

void rdg_env_member_report_error(struct rdg_member *member, int error)
{
	struct member *model_member = to_member(member);

	trace_event(model_member->node, "member of n%u:%u gets error: %s", model_member->source->id,
		    model_member->group_port, strerror(error));
	if (!member->active) {
		sim.visit_count++;
		member_check_drop(model_member, error);
		model_member->last_error = error;
		end_membership(model_member);
	} else if (model_member->state == MEMBER_JOINED) {
		model_member->notified_at_ns = get_time_ns();
		model_member->gap_count++;
	}
}

static void finish_join(struct member *member)
{
	const struct node_groups *groups = groups_get(member->source);

	trace_event(member->node, "member joined n%u:%u", member->source->id, member->group_port);
	member->state = MEMBER_JOINED;
	for (u32 i = 0; i < groups->publisher_count; i++)
		member->cursors[i].first_expected = groups->publishers[i]->publication_count;
}

static void run_reader(struct event *event)
{
	struct member *member = container_of(event, struct member, wake_event);
	struct peer *peer = get_peer(member);

	if (member->state == MEMBER_JOINING && !member->core.subscription->status)
		finish_join(member);
	if (member->stopped || !member->unread_bytes)
		return;
	peer_lock(peer);
	do {
		rdg_member_consume(&member->core, pop_clone(member));
	} while (member->unread_bytes && !member->interval_ns);
	peer_unlock(peer);
	if (member->unread_bytes)
		wake_reader(member);
}

struct member *member_new(struct node *node, struct node *source, u16 group_port)
{
	struct member *member = model_alloc(sizeof(*member));

	member->node = node;
	member->source = source;
	member->group_port = group_port;
	member->rcvbuf = sim.config.rcvbuf;
	member->wake_event.handler = run_reader;
	INIT_LIST_HEAD(&member->unread);
	list_add_tail(&member->node_link, &groups_get(node)->members);
	return member;
}

/* Datagrams that the subscription has already admitted may exceed a new buffer size. */
static void raise_unread_limit(struct member *member)
{
	const struct subscription *subscription = to_subscription(member->core.subscription);
	u64 admitted_bytes = subscription->socket->charged_bytes +
			     subscription->socket->rx_queue.used_bytes;

	member->max_unread_bytes = max(member->max_unread_bytes, member->rcvbuf + admitted_bytes);
}

static void add_to_subscription(struct member *member, struct subscription *subscription)
{
	memset(&member->core, 0, sizeof(member->core));
	memset(member->cursors, 0, sizeof(member->cursors));
	member->state = MEMBER_JOINING;
	member->notified_at_ns = 0;
	member->max_unread_bytes = 0;
	rdg_member_add(&member->core, &subscription->core);
	raise_unread_limit(member);
	event_schedule(&member->wake_event, get_time_ns() + sim.config.wakeup_ns);
}

/* On allocation failure, @member stays in MEMBER_NOT_JOINED. */
void member_join(struct member *member)
{
	struct subscription *subscription;
	struct peer *peer;

	if (member->state != MEMBER_NOT_JOINED || member->node->state != NODE_UP)
		return;
	peer = peer_get(member->node, member->source);
	if (!peer)
		return;
	peer_lock(peer);
	subscription = subscription_get(peer, member->group_port);
	if (subscription)
		add_to_subscription(member, subscription);
	peer_unlock(peer);
}

void member_leave(struct member *member)
{
	struct peer *peer;

	if (member->state == MEMBER_NOT_JOINED)
		return;
	trace_event(member->node, "member leaves n%u:%u", member->source->id, member->group_port);
	peer = get_peer(member);
	peer_lock(peer);
	rdg_member_remove(&member->core);
	end_membership(member);
	peer_unlock(peer);
}

void member_set_stopped(struct member *member, bool stopped)
{
	member->stopped = stopped;
	if (member->state != MEMBER_NOT_JOINED)
		wake_reader(member);
}

void member_resize(struct member *member, u32 rcvbuf)
{
	member->rcvbuf = rcvbuf;
	if (member->state != MEMBER_NOT_JOINED)
		raise_unread_limit(member);
}
