// SPDX-License-Identifier: GPL-2.0
/* A floating address: a service address that moves between nodes, as in IP failover. */
#include "model.h"

/* A sender that still reaches the former owner on another rail retries the first rail every 2 s. */
#define DISCOVERY_NS	(4 * SECOND)

static void update_suspension(struct peer *peer)
{
	if (peer->index == get_index_from_floating(peer->remote))
		rdg_assoc_set_suspended(&peer->assoc, !peer->node->has_floating_address);
}

static void configure_address(struct node *node, bool present)
{
	if (node->has_floating_address == present)
		return;
	trace_event(node, "%s the floating address", present ? "adds" : "deletes");
	node->has_floating_address = present;
	sim.floating.moved_at_ns = get_time_ns();
	node_visit_peers(node, update_suspension);
	for (u32 port = 0; port < node->nr_senders; port++)
		sender_follow_address(node->senders[port]);
}

/* Delete the address from @node, which must not be the owner. */
void floating_delete(struct node *node)
{
	configure_address(node, false);
}

static void record_state_loss(struct peer *peer)
{
	if (peer->index == get_index_from_floating(peer->remote))
		peer_record_state_loss(peer);
}

/*
 * Move the address to @owner. Unless @deletes is set, it stays configured on the former owner, but
 * is unreachable there.
 */
void floating_move(struct node *owner, bool deletes)
{
	struct node *former_owner = sim.floating.owner;

	if (former_owner == owner)
		return;
	trace_event(owner, "owns the floating address");
	sim.floating.owner = owner;
	sim.floating.moved_at_ns = get_time_ns();
	owner->floating_gained_at_ns = get_time_ns();
	for_each_node(node)
		for (u32 port = 0; port < node->nr_senders; port++)
			if (node->senders[port]->to_floating)
				node->senders[port]->to = owner;
	if (former_owner)
		node_visit_peers(former_owner, record_state_loss);
	if (former_owner && deletes)
		floating_delete(former_owner);
	configure_address(owner, true);
}

/*
 * Create the address in the first rail's subnet. It is lower than all others if @is_lowest, and
 * otherwise higher, which decides the end that leads each association.
 */
void floating_create(struct node *owner, bool is_lowest)
{
	u8 host = is_lowest ? 0 : 0xff;

	require(sim.config.node_count <= 32,
		"node_count is %u, expected at most 32 with a floating address",
		sim.config.node_count);
	sim.floating.ip = (struct rdg_ip){ { [10] = 0xff, 0xff, 10, 0, host, host } };
	for_each_node(node)
		node->ports[FLOATING_PORT].ip = sim.floating.ip;
	floating_move(owner, false);
}

/*
 * Return the bitmap of nodes that must not receive a datagram that @sender writes now. A former
 * owner that still has the address configured is included only after the path to the new owner has
 * been stable for DISCOVERY_NS.
 */
u32 floating_get_former_owners(const struct sender *sender)
{
	const struct floating_address *floating = &sim.floating;
	bool is_known = !sender->node->has_floating_address &&
			path_is_stable(sender->node, floating->owner, floating->moved_at_ns,
				       DISCOVERY_NS);
	u32 nodes = 0;

	for_each_node(node)
		if (node != floating->owner && (is_known || !node->has_floating_address))
			nodes |= BIT(node->id);
	return nodes;
}
