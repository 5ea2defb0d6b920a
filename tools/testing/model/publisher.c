// SPDX-License-Identifier: GPL-2.0
/* Applications that write to a group, and the source's list of subscribers. */
#include <stdlib.h>

#include "group.h"

/* Identifies a subscriber without pointing to it, since sending may free it. */
struct target {
	struct peer *peer;
	__be32 handle;
};

struct rdg_subscriber *rdg_env_subscriber_alloc(struct rdg_assoc *assoc,
						const struct rdg_group_addr *group, __be32 handle)
{
	struct subscriber *subscriber = kzalloc(sizeof(*subscriber), GFP_ATOMIC);

	if (!subscriber)
		return nullptr;
	subscriber->peer = to_peer(assoc);
	list_add_tail(&subscriber->node_link, &groups_get(subscriber->peer->node)->subscribers);
	return &subscriber->core;
}

void rdg_env_subscriber_free(struct rdg_subscriber *subscriber)
{
	struct subscriber *model_subscriber = container_of(subscriber, struct subscriber, core);

	list_del(&model_subscriber->node_link);
	kfree(model_subscriber);
}

static void wake_publisher(struct publisher *publisher)
{
	if (publisher->remaining_count && publisher->node->state == NODE_UP)
		event_schedule_if_idle(&publisher->write_event,
				       get_time_ns() + sim.config.wakeup_ns);
}

static void record_failure(struct flow *flow, struct rdg_msg *msg, int error)
{
	struct publisher *publisher = flow->owner;
	u32 number = to_datagram(msg)->tag % BIT(PUBLISHER_SHIFT);
	struct publication *publication = &publisher->publications[number];

	trace_event(publisher->node, "publisher %u: datagram %u fails for n%u: %s",
		    publisher->index, number, flow->peer->remote->id, strerror(error));
	publisher->failed_count++;
	publisher->last_error = error;
	if (error != ETIME)
		return;
	require(publication->deadline_ns && publication->deadline_ns <= get_time_ns(),
		"group datagram %u was dropped before its deadline", number);
	publication->expired_nodes |= BIT(flow->peer->remote->id);
}

static void handle_completed(struct flow *flow, struct list_head *msgs, int error)
{
	struct rdg_msg *msg;

	/* ECONNREFUSED only means that the subscription no longer exists. */
	if (error && error != ECONNREFUSED)
		require_flow_error_allowed(flow, error);
	list_for_each_entry(msg, msgs, node)
		if (error)
			record_failure(flow, msg, error);
	sim.pending_count -= flow->pending_count - flow->tx.nr_msgs;
	flow->pending_count = flow->tx.nr_msgs;
	wake_publisher(flow->owner);
}

static void handle_released(struct flow *flow)
{
	list_del(&flow->node);
}

/* Find or open the flow to @target, whose peer is locked. Returns NULL on allocation failure. */
static struct flow *get_flow(struct publisher *publisher, const struct target *target)
{
	struct flow *flow;

	list_for_each_entry(flow, &publisher->flows, node)
		if (flow->peer == target->peer && flow->tx.options.group_handle == target->handle)
			return flow;
	flow = flow_open(target->peer, publisher->index + 1, publisher->group_port);
	if (!flow)
		return nullptr;
	flow->tx.options.group_handle = target->handle;
	flow->tx.options.member_timeout_ms = publisher->member_timeout_ms;
	flow->tx.options.timeout_ms = publisher->timeout_ms;
	flow->tx.options.continue_on_op_error = publisher->continue_on_op_error;
	flow->tx.options.ack_interval_bytes = publisher->sndbuf / 4;
	flow->handle_completed = handle_completed;
	flow->handle_released = handle_released;
	flow->owner = publisher;
	list_add_tail(&flow->node, &publisher->flows);
	return flow;
}

static void send_to_target(struct publisher *publisher, const struct target *target, u32 number)
{
	const struct publication *publication = &publisher->publications[number];
	struct flow *flow = get_flow(publisher, target);
	struct datagram *datagram;

	if (!flow)
		rdg_subscriber_count_loss(&target->peer->assoc, target->handle);
	if (!flow || !rdg_txflow_sync_subscriber(&flow->tx))
		return;
	datagram = datagram_new(publication->len, publisher->index << PUBLISHER_SHIFT | number);
	datagram->filled_bytes = publication->len;
	datagram->msg.deadline_ns = publication->deadline_ns;
	flow->pending_count++;
	sim.pending_count++;
	rdg_txflow_send(&flow->tx, &datagram->msg);
}

/* Copy the subscribers into @targets, since a send may free them. The caller frees the array. */
static u32 list_targets(const struct publisher *publisher, struct target **targets)
{
	const struct subscriber *subscriber;
	u32 count = 0;

	list_for_each_entry(subscriber, &publisher->node->groups->subscribers, node_link) {
		if (subscriber->core.group.port != cpu_to_be16(publisher->group_port))
			continue;
		*targets = array_extend(*targets, count, sizeof(**targets));
		(*targets)[count++] = (struct target){
			peer_hold(subscriber->peer), subscriber->core.handle
		};
	}
	return count;
}

static u32 add_publication(struct publisher *publisher)
{
	u32 number = publisher->publication_count++;
	u32 len = publisher->min_len +
		  get_random_below(publisher->max_len - publisher->min_len + 1);

	publisher->publications = array_extend(publisher->publications, number,
					       sizeof(*publisher->publications));
	publisher->publications[number] = (struct publication){
		.sent_at_ns = get_time_ns(),
		.deadline_ns = publisher->deadline_ns ? get_time_ns() + publisher->deadline_ns : 0,
		.len = max_t(u32, len, sizeof(u32)),
	};
	trace_event(publisher->node, "publisher %u writes datagram %u, of %u bytes",
		    publisher->index, number, len);
	return number;
}

static void publish_datagram(struct publisher *publisher)
{
	struct target *targets = nullptr;
	u32 count = list_targets(publisher, &targets), number = add_publication(publisher);

	for (u32 i = 0; i < count; i++) {
		peer_lock(targets[i].peer);
		if (!targets[i].peer->is_destroyed)
			send_to_target(publisher, &targets[i], number);
		peer_unlock(targets[i].peer);
		peer_put(targets[i].peer);
	}
	free(targets);
}

static void write_next(struct event *event)
{
	struct publisher *publisher = container_of(event, struct publisher, write_event);
	const struct flow *flow;

	if (!publisher->remaining_count || publisher->node->state != NODE_UP)
		return;
	list_for_each_entry(flow, &publisher->flows, node)
		if (rdg_txflow_get_queued_bytes(&flow->tx) >= publisher->sndbuf)
			return;
	sim.pending_count -= !--publisher->remaining_count;
	publish_datagram(publisher);
	if (publisher->remaining_count)
		event_schedule(event, get_time_ns() + max(publisher->interval_ns, 1ULL));
}

struct publisher *publisher_new(struct node *node, u16 group_port)
{
	struct publisher *publisher = model_alloc(sizeof(*publisher));
	struct node_groups *groups = groups_get(node);

	require(groups->publisher_count < MAX_PUBLISHERS && sim.config.node_count <= 32,
		"n%u has %u publishers among %u nodes, expected under %d among at most 32",
		node->id, groups->publisher_count, sim.config.node_count, MAX_PUBLISHERS);
	publisher->node = node;
	publisher->index = groups->publisher_count++;
	publisher->group_port = group_port;
	publisher->sndbuf = sim.config.sndbuf;
	publisher->write_event.handler = write_next;
	INIT_LIST_HEAD(&publisher->flows);
	groups->publishers[publisher->index] = publisher;
	return publisher;
}

/* Set the number of datagrams still to write to @count. */
void publisher_write(struct publisher *publisher, u32 count)
{
	sim.pending_count += !!count - !!publisher->remaining_count;
	publisher->remaining_count = count;
	wake_publisher(publisher);
}

static void visit_flows(struct publisher *publisher, void (*visit)(struct flow *flow))
{
	struct flow *flow, *next;

	list_for_each_entry_safe(flow, next, &publisher->flows, node) {
		struct peer *peer = flow->peer;

		peer_lock(peer);
		visit(flow);
		peer_unlock(peer);
	}
}

void publisher_cancel(struct publisher *publisher)
{
	visit_flows(publisher, flow_cancel);
}

void publisher_close(struct publisher *publisher)
{
	visit_flows(publisher, flow_abort);
}
