// SPDX-License-Identifier: GPL-2.0
/*
 * Node-wide events: port and class changes, unload, crash and boot. Applications restart on boot.
 */
#include "group.h"

/* Call @visit on each peer of @node, with the peer locked. @visit may destroy the peer. */
void node_visit_peers(struct node *node, void (*visit)(struct peer *peer))
{
	for (u32 index = 0; index <= get_index_to_floating(); index++) {
		struct peer *peer = node->peers[index];

		if (!peer)
			continue;
		peer_lock(peer);
		visit(peer);
		if (node->peers[index])
			peer_unlock(peer);
	}
}

/* Advertise the first @count ports, as if devices were added or removed. @count is at least 1. */
void node_set_ports(struct node *node, u32 count)
{
	trace_event(node, "has %u ports", count);
	node->nr_ports = count;
	node_visit_peers(node, peer_set_ports);
}

static void reclassify_peer(struct peer *peer)
{
	rdg_assoc_reclassify(&peer->assoc);
}

/* Call this after any change to @node->classes. */
void node_reclassify(struct node *node)
{
	trace_event(node, "changes its classes");
	node_visit_peers(node, reclassify_peer);
}

static void stop_applications(struct node *node)
{
	node_visit_peers(node, peer_record_state_loss);
	groups_stop(node);
	for (u32 port = 0; port < node->nr_senders; port++) {
		sender_cancel(node->senders[port]);
		sender_set_target_rate(node->senders[port], 0);
		sender_close(node->senders[port]);
		event_cancel(&node->senders[port]->write_event);
	}
	for (u32 port = 0; port < MAX_RECEIVERS; port++)
		if (node->receivers[port])
			receiver_close(node->receivers[port]);
	for_each_node(remote)
		peer_watch(node, remote, false);
}

static void close_association(struct peer *peer)
{
	rdg_assoc_start_close(&peer->assoc);
}

void node_unload(struct node *node)
{
	if (node->state != NODE_UP)
		return;
	trace_event(node, "unloads");
	node->state = NODE_UNLOADED;
	stop_applications(node);
	node_visit_peers(node, close_association);
}

void node_crash(struct node *node)
{
	trace_event(node, "crashes");
	if (node->state != NODE_MOCK)
		node->state = NODE_CRASHED;
	stop_applications(node);
	node_visit_peers(node, peer_destroy);
}

void node_boot(struct node *node)
{
	if (node->state == NODE_UP)
		return;
	trace_event(node, "boots");
	node_visit_peers(node, peer_destroy);
	node->state = NODE_UP;
	for (u32 port = 0; port < MAX_RECEIVERS; port++)
		if (node->receivers[port])
			receiver_open(node->receivers[port]);
	for (u32 port = 0; port < node->nr_senders; port++)
		event_schedule(&node->senders[port]->write_event, get_time_ns());
	groups_resume(node);
}
