// SPDX-License-Identifier: GPL-2.0
/* A sender's traffic class, which is set explicitly or by rate control to reach a target rate. */
#include "model.h"

#define PERIOD_NS	(RDG_RATE_CONTROL_PERIOD_MS * MS)
#define ANY_CLASS	0xff

static void apply_class(struct sender *sender)
{
	struct rdg_txflow *tx = sender_get_txflow(sender);
	struct peer *peer;

	trace_event(sender->node, "port %u is in class %u", sender->port,
		    sender->rate_control.class);
	if (!tx)
		return;
	peer = container_of(tx->assoc, struct peer, assoc);
	peer_lock(peer);
	rdg_txflow_set_class(tx, sender->rate_control.class);
	peer_unlock(peer);
}

void sender_set_class(struct sender *sender, u8 class)
{
	sender->rate_control.base_class = class;
	sender->rate_control.class = class;
	apply_class(sender);
}

static void run_rate_control(struct event *event)
{
	struct sender *sender = container_of(event, struct sender, rate_control_event);
	struct rdg_txflow *tx = sender_get_txflow(sender);
	u8 old_class = sender->rate_control.class;

	rdg_rate_control_update(&sender->rate_control, &sender->node->classes,
				ANY_CLASS & ~sender->forbidden_classes,
				tx ? rdg_txflow_take_sent_bytes(tx) * (SECOND / PERIOD_NS) : 0,
				tx && tx->backlog);
	event_schedule(event, get_time_ns() + PERIOD_NS);
	if (sender->rate_control.class == old_class)
		return;
	require(!(sender->forbidden_classes & BIT(sender->rate_control.class)) ||
		sender->rate_control.class == sender->rate_control.base_class,
		"rate control selected forbidden class %u", sender->rate_control.class);
	sender->class_change_count++;
	apply_class(sender);
}

/* @target_rate is in bytes per second. 0 turns rate control off. */
void sender_set_target_rate(struct sender *sender, u64 target_rate)
{
	sender->rate_control.target_rate = target_rate;
	sender->rate_control_event.handler = run_rate_control;
	if (target_rate)
		event_schedule(&sender->rate_control_event, get_time_ns() + PERIOD_NS);
	else
		event_cancel(&sender->rate_control_event);
}

/* Once all connections are closed, no port may have bytes in flight or waiting connections. */
void node_require_ports_idle(const struct node *node)
{
	for (u32 rail = 0; rail < ARRAY_SIZE(node->ports); rail++) {
		const struct rdg_port_sched *port = &node->ports[rail].sched;

		for (u32 class = 0; class < RDG_CLASSES; class++)
			require(!port->inflight_bytes && !port->class[class].inflight_bytes &&
				list_empty(&port->class[class].waiters),
				"node %u has bytes in flight or waiters on an idle port", node->id);
	}
}
