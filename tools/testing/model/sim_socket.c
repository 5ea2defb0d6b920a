// SPDX-License-Identifier: GPL-2.0
/* The receive side of a socket: lookup by flow, datagram allocation and memory limits. */
#include "group.h"

#define MAX_ALLOC_RETRY_NS	(64 * MS)

void rdg_env_rx_queue_put(struct rdg_rx_queue *rx_queue)
{
	if (!--to_sim_socket(rx_queue)->refcount)
		model_free(to_sim_socket(rx_queue));
}

static struct sim_socket *find_socket(struct rdg_rxflow *flow)
{
	struct peer *peer = to_peer(flow->assoc);
	u16 port = be16_to_cpu(flow->dst_port);
	struct receiver *receiver = port < MAX_RECEIVERS ? peer->node->receivers[port] : nullptr;

	if (flow->group_handle)
		return subscription_find_socket(peer, flow->group_handle);
	if (!flow->src_port && peer->remote->state != NODE_MOCK)
		return control_get_socket(peer->node);
	return receiver && !receiver->is_refusing ? receiver->socket : nullptr;
}

struct rdg_rx_queue *rdg_env_rx_queue_lookup(struct rdg_rxflow *flow)
{
	struct sim_socket *socket = find_socket(flow);

	if (!socket)
		return nullptr;
	socket->refcount++;
	return &socket->rx_queue;
}

bool rdg_env_rx_queue_accepts_flow(struct rdg_rx_queue *rx_queue, struct rdg_rxflow *flow)
{
	const struct receiver *receiver = to_sim_socket(rx_queue)->receiver;

	return !receiver || !receiver->is_refusing;
}

static void charge_socket(struct sim_socket *socket, struct datagram *datagram)
{
	u32 truesize = rdg_msg_truesize(datagram->msg.len);

	datagram->socket = socket;
	socket->refcount++;
	socket->charged_bytes += truesize;
	socket->max_truesize = max(socket->max_truesize, truesize);
	gauge_add(&socket->node->queue_bytes, truesize);
	/* A subscription is exempt: the limit applies to each member's queue instead. */
	require(!socket->receiver ||
		socket->charged_bytes <= (u64)socket->max_limit + socket->max_truesize,
		"receive queue with a limit of %u bytes holds %llu", socket->max_limit,
		socket->charged_bytes);
}

static struct rdg_msg *allocate_msg(struct sim_socket *socket, u32 len, bool preallocated)
{
	struct datagram *datagram = datagram_new(len, 0);
	struct subscription *subscription = socket->subscription;

	require(len <= RDG_MAX_DATAGRAM + sizeof(struct rdg_wire_cookie_header),
		"admitted a datagram of %u bytes, above the maximum", len);
	datagram->preallocated = preallocated;
	datagram->cgroup = subscription ? subscription_get_cgroup(subscription) : socket->cgroup;
	if (should_inject(sim.fault_rates.alloc_failure) ||
	    !datagram_charge(datagram, rdg_msg_truesize(preallocated ? len : 0))) {
		model_free(datagram);
		return nullptr;
	}
	charge_socket(socket, datagram);
	return &datagram->msg;
}

struct rdg_msg *rdg_env_msg_alloc(struct rdg_rx_queue *rx_queue, u32 len)
{
	return allocate_msg(to_sim_socket(rx_queue), len, false);
}

void rdg_env_msg_free(struct rdg_msg *msg)
{
	struct datagram *datagram = to_datagram(msg);
	struct sim_socket *socket = datagram->socket;

	if (datagram->cgroup)
		gauge_add(&datagram->cgroup->usage, -(long)datagram->cgroup_bytes);
	if (datagram->peer)
		peer_put(datagram->peer);
	if (socket) {
		socket->charged_bytes -= rdg_msg_truesize(msg->len);
		gauge_add(&socket->node->queue_bytes, -(long)rdg_msg_truesize(msg->len));
		rdg_env_rx_queue_put(&socket->rx_queue);
	}
	model_free(datagram);
}

/* Allocate the datagram that the receive queue is waiting for, with exponential backoff. */
static void retry_allocation(struct event *event)
{
	struct sim_socket *socket = container_of(event, struct sim_socket, alloc_event);
	u32 truesize = rdg_rx_queue_get_alloc_size(&socket->rx_queue);
	struct rdg_msg *msg;

	if (!truesize)
		return;
	msg = allocate_msg(socket, truesize - RDG_MSG_OVERHEAD, true);
	rdg_rx_queue_complete_alloc(&socket->rx_queue, msg);
	socket->alloc_retry_ns = msg ? 0 : min(2 * socket->alloc_retry_ns + MS, MAX_ALLOC_RETRY_NS);
	event_schedule(event, get_time_ns() + socket->alloc_retry_ns);
}

void rdg_env_rx_queue_schedule_alloc(struct rdg_rx_queue *rx_queue)
{
	struct sim_socket *socket = to_sim_socket(rx_queue);

	if (socket->subscription)
		socket->subscription->alloc_failed = true;
	event_schedule_if_idle(&socket->alloc_event,
			       get_time_ns() + sim.config.wakeup_ns + get_random_delay());
}

void rdg_env_prepare_delivery(const struct rdg_rxflow *flow, struct list_head *msgs)
{
	struct sim_socket *socket = to_sim_socket(flow->reservation.rx_queue);
	struct sender *sender = socket->receiver ? sender_find(flow) : nullptr;
	struct rdg_msg *msg;

	list_for_each_entry(msg, msgs, node) {
		struct datagram *datagram = to_datagram(msg);

		if (flow->assoc->is_loopback)
			charge_socket(socket, datagram);
		require(datagram->filled_bytes == msg->len, "queued a datagram with %u of %u bytes",
			datagram->filled_bytes, msg->len);
		if (sender)
			checker_record_arrival(sender, datagram, flow);
		if (!socket->receiver && !flow->group_handle) {
			datagram->peer = peer_hold(to_peer(flow->assoc));
			datagram->reset_count = flow->assoc->session.reset_count;
		}
	}
}

void rdg_env_wake_reader(struct rdg_rx_queue *rx_queue)
{
	struct sim_socket *socket = to_sim_socket(rx_queue);

	if (rx_queue->closed)
		return;
	if (socket->receiver)
		receiver_wake(socket->receiver);
	else if (socket->subscription)
		subscription_run_fanout(socket->subscription);
	else
		control_wake(socket->node);
}

struct sim_socket *sim_socket_open(struct node *node, const int *limit)
{
	struct sim_socket *socket = model_alloc(sizeof(*socket));

	rdg_rx_queue_init(&socket->rx_queue, limit);
	socket->node = node;
	socket->alloc_event.handler = retry_allocation;
	socket->refcount = 1;
	socket->max_limit = *limit;
	return socket;
}

void sim_socket_close(struct sim_socket *socket)
{
	static const int zero_limit;

	event_cancel(&socket->alloc_event);
	rdg_rx_queue_close(&socket->rx_queue);
	/* The old limit is part of the owner, which may now be freed. */
	socket->rx_queue.limit = &zero_limit;
	socket->subscription = nullptr;
	rdg_env_rx_queue_put(&socket->rx_queue);
}
