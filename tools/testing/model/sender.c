// SPDX-License-Identifier: GPL-2.0
/* Applications that write to a socket, and the send side of that socket. */
#include "remote_memory.h"

#define MEMORY_RETRY_NS		MS
/* Longer than any frame can be delayed. */
#define FRAME_LIFETIME_NS	(1500 * MS)

static void sender_wake(struct sender *sender)
{
	if (sender->remaining_count && sender->node->state == NODE_UP)
		event_schedule_if_idle(&sender->write_event,
				       max(sender->reopen_at_ns,
					   get_time_ns() + sim.config.wakeup_ns));
}

static void handle_completed(struct flow *flow, struct list_head *msgs, int error)
{
	struct sender *sender = flow->owner;
	struct delivery_checker *checker = &sender->checker;
	u32 queued_count = flow->tx.nr_msgs + sender->moving_count;

	if (sender->is_moving && list_empty(msgs))
		return;
	if (flow->tx.assoc->is_loopback && list_empty(msgs))
		checker_record_loopback(sender, checker->sent_count - checker->completed_count -
					queued_count);
	else
		checker_record_completion(sender, msgs, error);
	require(checker->sent_count - checker->completed_count == queued_count,
		"flow has %u queued datagrams, expected %u", queued_count,
		checker->sent_count - checker->completed_count);
	sender_wake(sender);
}

static void handle_released(struct flow *flow)
{
	struct sender *sender = flow->owner;

	sender->flow = NULL;
	if (sender->is_moving)
		return;
	require(sender->checker.completed_count == sender->checker.sent_count,
		"flow was released with %u of %u datagrams completed",
		sender->checker.completed_count, sender->checker.sent_count);
	/*
	 * Datagrams of two sockets are unordered, but the checker treats them as one sequence.
	 * Delay the next socket until the frames of this one can no longer arrive.
	 */
	if (sender->closing && sender->checker.outcome_unknown) {
		sender->reopen_at_ns = get_time_ns() + FRAME_LIFETIME_NS;
		event_cancel(&sender->write_event);
	}
	sender->closing = false;
	sender_wake(sender);
}

/*
 * Set @sender->flow, unless allocation fails. @peer must be locked. The source port on the wire is
 * @sender->port + 1, because port 0 is reserved for the kernel.
 */
static void open_flow(struct sender *sender, struct peer *peer)
{
	struct flow *flow = flow_open(peer, sender->port + 1, sender->to_port);

	if (!flow)
		return;
	flow->tx.options.ack_interval_bytes = sender->sndbuf / 4;
	flow->tx.options.timeout_ms = sender->timeout_ms;
	flow->tx.options.continue_on_op_error = sender->continue_on_op_error;
	rdg_txflow_set_class(&flow->tx, sender->rate_control.class);
	flow->handle_completed = handle_completed;
	flow->handle_released = handle_released;
	flow->owner = sender;
	sender->flow = flow;
}

/* Return the sender whose datagrams @flow receives, or NULL if they are from a mock peer. */
struct sender *sender_find(const struct rdg_rxflow *flow)
{
	struct node *node = to_peer(flow->assoc)->remote;

	if (node->state == NODE_MOCK)
		return nullptr;
	return node->senders[be16_to_cpu(flow->src_port) - 1];
}

static u32 choose_peer_index(const struct sender *sender)
{
	const struct node *node = sender->node;

	if (sender->to_floating)
		return node->has_floating_address ? node->id : get_index_to_floating();
	if (sender->from_floating && node->has_floating_address && sender->to != node)
		return get_index_from_floating(sender->to);
	return sender->to->id;
}

static void detach_unsent(struct sender *sender, struct list_head *msgs)
{
	struct peer *peer = sender->flow->peer;

	peer_lock(peer);
	sender->is_moving = true;
	rdg_txflow_extract_unsent(&sender->flow->tx, 0, msgs);
	rdg_txflow_close(&sender->flow->tx);
	sender->is_moving = false;
	peer_unlock(peer);
}

/* Queue @msgs on a new flow. The module can sleep here, so no allocation failure is injected. */
static void reopen_flow(struct sender *sender, struct list_head *msgs)
{
	u32 alloc_failure = sim.fault_rates.alloc_failure;
	struct rdg_msg *msg, *next;
	struct peer *peer;

	sim.fault_rates.alloc_failure = 0;
	peer = peer_get_by_index(sender->node, choose_peer_index(sender));
	peer_lock(peer);
	open_flow(sender, peer);
	sim.fault_rates.alloc_failure = alloc_failure;
	sender->moving_count = sender->checker.sent_count - sender->checker.completed_count;
	list_for_each_entry_safe(msg, next, msgs, node) {
		list_del(&msg->node);
		sender->moving_count--;
		rdg_txflow_send(&sender->flow->tx, msg);
	}
	if (sender->closing)
		rdg_txflow_close(&sender->flow->tx);
	peer_unlock(peer);
}

/*
 * Move unsent datagrams to the right association after the node gains or loses the floating
 * address.
 */
void sender_follow_address(struct sender *sender)
{
	LIST_HEAD(msgs);

	if (!sender->flow || sender->flow->peer->index == choose_peer_index(sender))
		return;
	detach_unsent(sender, &msgs);
	reopen_flow(sender, &msgs);
}

static bool can_write(const struct sender *sender)
{
	return sender->remaining_count && !sender->closing && sender->node->state == NODE_UP &&
	       (!sender->flow || rdg_txflow_get_queued_bytes(&sender->flow->tx) < sender->sndbuf);
}

static void submit_datagram(struct sender *sender, u32 len)
{
	struct rdg_op *op = get_random_bool(sender->operation_rate) ? operation_prepare(sender) :
								      NULL;
	struct datagram *datagram = checker_record_send(sender, len, op ? to_operation(op) : NULL);

	if (op)
		rdg_txflow_submit_op(&sender->flow->tx, op, &datagram->msg);
	else
		rdg_txflow_send(&sender->flow->tx, &datagram->msg);
}

static bool write_datagram(struct sender *sender)
{
	u32 len = sender->min_len + get_random_below(sender->max_len - sender->min_len + 1);
	struct peer *peer = peer_get_by_index(sender->node, choose_peer_index(sender));

	if (!peer)
		return false;
	peer_lock(peer);
	if (!sender->flow)
		open_flow(sender, peer);
	if (sender->flow) {
		trace_event(sender->node, "port %u writes datagram %u, of %u bytes", sender->port,
			    sender->checker.sent_count, len);
		if (sender->remaining_count != UNLIMITED && !--sender->remaining_count)
			sim.pending_count--;
		submit_datagram(sender, len);
	}
	peer_unlock(peer);
	return sender->flow;
}

static void write_next(struct event *event)
{
	struct sender *sender = container_of(event, struct sender, write_event);

	if (!can_write(sender))
		return;
	if (!write_datagram(sender))
		event_schedule(event, get_time_ns() + MEMORY_RETRY_NS);
	else if (sender->remaining_count)
		event_schedule(event, get_time_ns() + max(sender->interval_ns, 1ULL));
}

struct sender *sender_new(struct node *node, struct node *to, u16 to_port)
{
	struct sender *sender = model_alloc(sizeof(*sender));

	sender->node = node;
	sender->to = to;
	sender->port = node->nr_senders;
	sender->to_port = to_port;
	sender->sndbuf = sim.config.sndbuf;
	sender->cell_bytes = sizeof(u64);
	sender->write_event.handler = write_next;
	node->senders = array_extend(node->senders, node->nr_senders, sizeof(void *));
	node->senders[node->nr_senders++] = sender;
	return sender;
}

void sender_set_remaining(struct sender *sender, u64 count)
{
	sim.pending_count += !!count - !!sender->remaining_count;
	sender->remaining_count = count;
	sender_wake(sender);
}

/* Set @sender to write @count more datagrams of @len bytes. */
void sender_write(struct sender *sender, u64 count, u32 len)
{
	sender->min_len = len;
	sender->max_len = len;
	sender_set_remaining(sender, count);
}

struct rdg_txflow *sender_get_txflow(const struct sender *sender)
{
	return sender->flow ? &sender->flow->tx : NULL;
}

static void call_with_flow(struct sender *sender, void (*action)(struct rdg_txflow *tx))
{
	struct peer *peer;

	if (!sender->flow)
		return;
	peer = sender->flow->peer;
	peer_lock(peer);
	action(&sender->flow->tx);
	peer_unlock(peer);
}

static void cancel_txflow(struct rdg_txflow *tx)
{
	flow_cancel(container_of(tx, struct flow, tx));
}

void sender_flush(struct sender *sender)
{
	call_with_flow(sender, rdg_txflow_request_ack);
}

void sender_cancel(struct sender *sender)
{
	call_with_flow(sender, cancel_txflow);
}

/* Close the socket. If @sender has more to write, it opens another once this one has drained. */
void sender_close(struct sender *sender)
{
	if (sender->closing)
		return;
	sender->closing = sender->flow;
	call_with_flow(sender, rdg_txflow_close);
}
