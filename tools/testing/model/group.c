// SPDX-License-Identifier: GPL-2.0
/* Lifetime of a node's group state, from first use to a crash or the end of the run. */
#include <stdlib.h>

#include "group.h"

struct node_groups *groups_get(struct node *node)
{
	struct node_groups *groups = node->groups;

	if (groups)
		return groups;
	groups = model_alloc(sizeof(*groups));
	groups->node = node;
	groups->control_work.handler = control_run;
	INIT_LIST_HEAD(&groups->members);
	INIT_LIST_HEAD(&groups->subscribers);
	node->groups = groups;
	return groups;
}

static void stop_peer(struct peer *peer)
{
	struct rb_node *node;

	while ((node = rb_first(&peer->assoc.groups.subscriptions)))
		subscription_free(rb_entry(node, struct subscription, core.handle_node));
	if (peer->control_flow)
		flow_abort(peer->control_flow);
}

/* Close all group state when @node crashes or unloads. No RDG_GROUP_LEAVE is sent. */
void groups_stop(struct node *node)
{
	struct node_groups *groups = node->groups;
	struct member *member;

	if (!groups)
		return;
	for (u32 i = 0; i < groups->publisher_count; i++)
		publisher_close(groups->publishers[i]);
	list_for_each_entry(member, &groups->members, node_link)
		member_leave(member);
	node_visit_peers(node, stop_peer);
	event_cancel(&groups->control_work);
	if (groups->control)
		sim_socket_close(groups->control);
	groups->control = nullptr;
}

/* Restart the publishers after @node boots. */
void groups_resume(struct node *node)
{
	for (u32 i = 0; node->groups && i < node->groups->publisher_count; i++)
		publisher_write(node->groups->publishers[i],
				node->groups->publishers[i]->remaining_count);
}

void groups_free(struct node *node)
{
	struct node_groups *groups = node->groups;
	struct member *member, *next;

	if (!groups)
		return;
	for (u32 i = 0; i < groups->publisher_count; i++) {
		free(groups->publishers[i]->publications);
		model_free(groups->publishers[i]);
	}
	list_for_each_entry_safe(member, next, &groups->members, node_link)
		model_free(member);
	model_free(groups);
}
