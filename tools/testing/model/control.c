// SPDX-License-Identifier: GPL-2.0
/* Group control messages. They are datagrams from port 0 to port 0, handled by a worker. */
#include "group.h"

struct sim_socket *control_get_socket(struct node *node)
{
	static const int limit = 64 * KIB;
	struct node_groups *groups = groups_get(node);

	if (!groups->control && node->state == NODE_UP)
		groups->control = sim_socket_open(node, &limit);
	return groups->control;
}

void control_wake(struct node *node)
{
	if (node->state == NODE_UP)
		event_schedule_if_idle(&groups_get(node)->control_work,
				       get_time_ns() + sim.config.wakeup_ns + get_random_delay());
}

void rdg_env_subscribers_kick(struct rdg_assoc *assoc)
{
	control_wake(to_peer(assoc)->node);
}

/* Errors are only traced, because the protocol retries the messages that need delivery. */
static void handle_completed(struct flow *flow, struct list_head *msgs, int error)
{
	if (error)
		trace_event(flow->peer->node, "control messages fail: %s", strerror(error));
}

static void handle_released(struct flow *flow)
{
	flow->peer->control_flow = nullptr;
}

static bool queue_message(struct peer *peer, const struct rdg_wire_group_msg *message)
{
	u32 tag = sim.control_message_count;

	if (!peer->control_flow)
		peer->control_flow = flow_open(peer, 0, 0);
	if (!peer->control_flow)
		return false;
	peer->control_flow->handle_completed = handle_completed;
	peer->control_flow->handle_released = handle_released;
	sim.control_messages = array_extend(sim.control_messages, tag, sizeof(*message));
	sim.control_messages[sim.control_message_count++] = *message;
	rdg_txflow_send(&peer->control_flow->tx, &datagram_new(sizeof(*message), tag)->msg);
	return true;
}

/*
 * Handle @message and overwrite it with the reply, whose type is RDG_GROUP_NONE if there is none.
 */
static void process_message(struct peer *peer, struct rdg_wire_group_msg *message)
{
	trace_event(peer->node, "handles group message %u from n%u, handle %#x", message->type,
		    peer->remote->id, be32_to_cpu(message->handle));
	groups_get(peer->node)->drop_notice_count += message->type == RDG_GROUP_DROPPED;
	message->type = rdg_group_handle_control(&peer->assoc, message);
}

/* Send @message to @peer, which is locked. Returns false on allocation failure. */
bool control_send(struct peer *peer, const struct rdg_wire_group_msg *message)
{
	struct rdg_wire_group_msg reply = *message;

	if (!peer->assoc.is_loopback)
		return queue_message(peer, message);
	while (reply.type != RDG_GROUP_NONE)
		process_message(peer, &reply);
	return true;
}

/* Handle @message from @peer, which is remote and locked, and queue any reply. */
void control_handle(struct peer *peer, const struct rdg_wire_group_msg *message)
{
	struct rdg_wire_group_msg reply = *message;

	process_message(peer, &reply);
	if (reply.type != RDG_GROUP_NONE)
		queue_message(peer, &reply);
}

static void handle_datagram(const struct datagram *datagram)
{
	struct peer *peer = datagram->peer;

	if (peer->is_destroyed || peer->assoc.session.reset_count != datagram->reset_count)
		return;
	peer_lock(peer);
	control_handle(peer, &sim.control_messages[datagram->tag]);
	peer_unlock(peer);
}

static void send_notices(struct peer *peer)
{
	struct rdg_wire_group_msg message;

	while (rdg_subscribers_dequeue_expel_msg(&peer->assoc, &message))
		control_send(peer, &message);
}

/* The control worker: handle the received messages, then send pending notices to subscribers. */
void control_run(struct event *event)
{
	struct node_groups *groups = container_of(event, struct node_groups, control_work);
	struct rdg_msg *msg;

	while (groups->control && (msg = rdg_rx_queue_peek(&groups->control->rx_queue))) {
		rdg_rx_queue_consume(&groups->control->rx_queue, msg);
		handle_datagram(to_datagram(msg));
		rdg_env_msg_free(msg);
	}
	node_visit_peers(groups->node, send_notices);
}
