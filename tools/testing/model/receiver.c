// SPDX-License-Identifier: GPL-2.0
/* Applications that read from a socket. */
#include "model.h"

void receiver_wake(struct receiver *receiver)
{
	if (receiver->socket)
		event_schedule_if_idle(&receiver->read_event,
				       get_time_ns() +
				       max(sim.config.wakeup_ns, receiver->interval_ns));
}

static void read_datagrams(struct event *event)
{
	struct receiver *receiver = container_of(event, struct receiver, read_event);
	struct rdg_rx_queue *rx_queue = &receiver->socket->rx_queue;
	struct rdg_msg *msg;

	while (!receiver->stopped && (msg = rdg_rx_queue_peek(rx_queue))) {
		receiver->datagram_count++;
		receiver->bytes += msg->len;
		rdg_rx_queue_consume(rx_queue, msg);
		rdg_env_msg_free(msg);
		if (receiver->interval_ns) {
			event_schedule(event, get_time_ns() + receiver->interval_ns);
			return;
		}
	}
}

void receiver_open(struct receiver *receiver)
{
	struct node *node = receiver->node;

	if (receiver->socket || node->state != NODE_UP)
		return;
	receiver->socket = sim_socket_open(node, &receiver->rcvbuf);
	receiver->socket->receiver = receiver;
	receiver->socket->cgroup = receiver->in_cgroup ? &node->cgroup : nullptr;
	receiver->socket->rx_queue.owner_uid = receiver->uid;
	receiver->available_since_ns = get_time_ns();
}

static void record_orphans(struct list_head *reservations)
{
	struct rdg_rxflow *flow;

	list_for_each_entry(flow, reservations, reservation.node)
		if (flow->partial_len && sender_find(flow))
			checker_record_orphans(sender_find(flow), flow);
}

void receiver_close(struct receiver *receiver)
{
	struct sim_socket *socket = receiver->socket;

	if (!socket)
		return;
	receiver->socket = NULL;
	event_cancel(&receiver->read_event);
	socket->refcount++;
	sim_socket_close(socket);
	/* Closing has also moved the waiting flows to this list. */
	record_orphans(&socket->rx_queue.reservations);
	rdg_env_rx_queue_put(&socket->rx_queue);
}

/* Close the socket, and bind its port again as user @uid. */
void receiver_rebind(struct receiver *receiver, u32 uid)
{
	trace_event(receiver->node, "rebinds a port as user %u", uid);
	receiver_close(receiver);
	if (receiver->uid != uid)
		receiver->uid_changed_at_ns = get_time_ns();
	receiver->uid = uid;
	receiver_open(receiver);
}

void receiver_set_refusing(struct receiver *receiver, bool is_refusing)
{
	if (receiver->is_refusing)
		receiver->available_since_ns = get_time_ns();
	receiver->is_refusing = is_refusing;
}

struct receiver *receiver_new(struct node *node, u16 port)
{
	struct receiver *receiver = model_alloc(sizeof(*receiver));

	receiver->node = node;
	receiver->rcvbuf = sim.config.rcvbuf;
	receiver->read_event.handler = read_datagrams;
	node->receivers[port] = receiver;
	receiver_open(receiver);
	return receiver;
}

void receiver_resize(struct receiver *receiver, u32 rcvbuf)
{
	struct sim_socket *socket = receiver->socket;

	receiver->rcvbuf = rcvbuf;
	if (socket)
		socket->max_limit = max(socket->max_limit, rcvbuf);
}

void receiver_set_stopped(struct receiver *receiver, bool stopped)
{
	receiver->stopped = stopped;
	receiver_wake(receiver);
}

/* Long after all traffic has ended, no bytes may be unread, reserved or granted as window. */
void receiver_require_idle(const struct receiver *receiver)
{
	const struct sim_socket *socket = receiver->socket;

	require(!socket->charged_bytes && !socket->rx_queue.used_bytes &&
		!socket->rx_queue.oversize_in_use && !socket->rx_queue.arriving_bytes &&
		!socket->rx_queue.nr_backlogged,
		"idle receive queue on node %u still has bytes charged or reserved",
		receiver->node->id);
}
