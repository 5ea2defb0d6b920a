// SPDX-License-Identifier: GPL-2.0
/* The environment's side of a subscription: its receive queue, and its worker (proto/group.h). */
#include "group.h"

struct sim_socket *subscription_find_socket(struct peer *peer, __be32 handle)
{
	struct rdg_subscription *core = rdg_subscription_find(&peer->assoc, handle);

	return core ? to_subscription(core)->socket : nullptr;
}

/* Return the cgroup that payloads are charged to, or NULL. */
struct cgroup *subscription_get_cgroup(struct subscription *subscription)
{
	if (list_empty(&subscription->core.members) ||
	    !to_member(rdg_subscription_get_charged_member(&subscription->core))->in_cgroup)
		return nullptr;
	return &subscription->peer->node->cgroup;
}

void rdg_env_subscription_kick(struct rdg_subscription *subscription, bool urgent)
{
	struct subscription *model_subscription = to_subscription(subscription);

	if (urgent && !model_subscription->is_urgent)
		event_schedule(&model_subscription->work,
			       get_time_ns() + sim.config.wakeup_ns + get_random_delay());
	else
		event_schedule_if_idle(&model_subscription->work,
				       get_time_ns() + RDG_GROUP_TIMEOUT_CHECK_MS * MS);
	model_subscription->is_urgent |= urgent;
}

void rdg_env_subscription_report_status(struct rdg_subscription *subscription)
{
	struct member *member;

	list_for_each_entry(member, &subscription->members, core.node)
		if (member->state == MEMBER_JOINING)
			event_schedule_if_idle(&member->wake_event,
					       get_time_ns() + sim.config.wakeup_ns);
}

/* The peer must be locked. */
void subscription_run_fanout(struct subscription *subscription)
{
	u32 flow_count = sim.visit_count;
	int err = rdg_fanout_run(&subscription->core);

	require(sim.visit_count - flow_count <= RDG_WORK_BUDGET,
		"rdg_fanout_run() visited %u members, above its budget",
		sim.visit_count - flow_count);
	sim.visit_count = flow_count;
	if (err)
		rdg_env_subscription_kick(&subscription->core, err == -EAGAIN);
}

static bool send_message(struct subscription *subscription, enum rdg_group_msg_type type)
{
	struct rdg_wire_group_msg message;

	rdg_group_write_control(&message, type, &subscription->core.group,
				subscription->core.handle);
	return control_send(subscription->peer, &message);
}

static void send_pending_messages(struct subscription *subscription)
{
	enum rdg_group_msg_type type;

	while ((type = rdg_subscription_dequeue_msg(&subscription->core)) != RDG_GROUP_NONE) {
		if (!send_message(subscription, type)) {
			rdg_subscription_retry_msg(&subscription->core, type);
			return;
		}
	}
}

/* The peer must be locked, and @subscription must have no members. */
void subscription_free(struct subscription *subscription)
{
	rdg_subscription_close(&subscription->core);
	if (subscription->peer->node->state == NODE_UP)
		send_message(subscription, RDG_GROUP_LEAVE);
	event_cancel(&subscription->work);
	sim_socket_close(subscription->socket);
	rdg_assoc_update_watchers(&subscription->peer->assoc, false);
	kfree(subscription);
}

static void run_locked_work(struct subscription *subscription)
{
	bool has_more = rdg_fanout_drop_slow_members(&subscription->core);

	/* One more member may be dropped for an allocation failure. */
	require(sim.visit_count <= RDG_WORK_BUDGET + 1,
		"rdg_fanout_drop_slow_members() dropped %u members, above its budget",
		sim.visit_count);
	if (has_more) {
		rdg_env_subscription_kick(&subscription->core, true);
		return;
	}
	send_pending_messages(subscription);
	if (list_empty(&subscription->core.members))
		subscription_free(subscription);
	else
		subscription_run_fanout(subscription);
}

static void run_work(struct event *event)
{
	struct subscription *subscription = container_of(event, struct subscription, work);
	struct peer *peer = subscription->peer;

	subscription->is_urgent = false;
	peer_lock(peer);
	run_locked_work(subscription);
	peer_unlock(peer);
}

/*
 * Find or create the subscription to @group_port on @peer, which is locked. Returns NULL on
 * allocation failure. The caller must add a member before it unlocks @peer.
 */
struct subscription *subscription_get(struct peer *peer, u16 group_port)
{
	const struct rdg_group_addr group = { .port = cpu_to_be16(group_port) };
	struct rdg_subscription *core = rdg_subscription_find_group(&peer->assoc, &group);
	struct subscription *subscription;

	if (core)
		return to_subscription(core);
	subscription = kzalloc(sizeof(*subscription), GFP_ATOMIC);
	if (!subscription)
		return nullptr;
	subscription->peer = peer;
	subscription->work.handler = run_work;
	subscription->socket = sim_socket_open(peer->node, &subscription->limit);
	subscription->socket->subscription = subscription;
	subscription->core.rx_queue = &subscription->socket->rx_queue;
	subscription->core.rx_queue_limit = &subscription->limit;
	rdg_subscription_open(&subscription->core, &peer->assoc, &group);
	return subscription;
}
