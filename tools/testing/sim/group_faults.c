// SPDX-License-Identifier: GPL-2.0
/* Groups in a random run: their publishers and members, their faults, and the recovery checks. */
#include "sim.h"

/* More members than one call may visit. */
#define LARGE_GROUP	(RDG_WORK_BUDGET + 50)
/* Longer than the retry interval of unanswered control messages. */
#define CONTROL_NS	(12 * SECOND)

static struct node *choose_node(void)
{
	return get_node(get_random_below(sim.config.node_count));
}

static void add_publisher(struct node *source, u16 group_port)
{
	struct publisher *publisher = publisher_new(source, group_port);

	publisher->max_len = get_random_log_uniform(4, 512 * KIB);
	publisher->interval_ns = get_random_bool(500) ? get_random_log_uniform(US, 100 * MS) : 0;
	publisher->sndbuf = get_random_log_uniform(KIB, 2 * MIB);
	publisher->timeout_ms = choose_timeout_ms();
	publisher->member_timeout_ms = get_random_bool(700) ? get_random_log_uniform(10, 4000) : 0;
	publisher->continue_on_op_error = get_random_bool(300);
}

static void add_member(struct node *node, struct node *source, u16 group_port)
{
	struct member *member = member_new(node, source, group_port);

	member->rcvbuf = get_random_log_uniform(256, 2 * MIB);
	member->interval_ns = get_random_bool(300) ? get_random_log_uniform(US, 8 * MS) : 0;
	member->in_cgroup = get_random_bool(300);
	if (get_random_bool(800))
		member_join(member);
}

void groups_populate(void)
{
	for (u16 group_port = get_random_bool(300) ? 2 : 1; group_port; group_port--) {
		struct node *source = choose_node();
		struct node *large_group_node = get_random_bool(10) ? choose_node() : nullptr;

		for (u32 count = 1 + get_random_bool(400); count; count--)
			add_publisher(source, group_port);
		for (u32 count = get_random_log_uniform(1, 8); count; count--)
			add_member(choose_node(), source, group_port);
		for (u32 count = large_group_node ? LARGE_GROUP : 0; count; count--)
			add_member(large_group_node, source, group_port);
	}
}

void groups_write(u32 per_thousand)
{
	for_each_node(node) {
		for (u32 i = 0; node->groups && i < node->groups->publisher_count; i++) {
			struct publisher *publisher = node->groups->publishers[i];
			u32 max_count = min(20U, 2 + 256 * KIB / publisher->max_len);

			if (get_random_bool(per_thousand))
				publisher_write(publisher, 1 + get_random_below(max_count));
		}
	}
}

/* Return a random member on @node. May return NULL even if there are members. */
static struct member *choose_member(struct node *node)
{
	struct member *member;

	list_for_each_entry(member, &groups_get(node)->members, node_link)
		if (get_random_bool(500))
			return member;
	return nullptr;
}

void group_toggle_membership(struct node *node)
{
	struct member *member = choose_member(node);

	if (member && get_random_bool(500))
		member_leave(member);
	if (member && get_random_bool(800))
		member_join(member);
}

void group_inject_member_fault(struct node *node)
{
	struct member *member = choose_member(node);

	if (member && get_random_bool(700))
		member_set_stopped(member, !member->stopped);
	else if (member)
		member_resize(member, get_random_log_uniform(256, 2 * MIB));
}

void group_inject_publisher_fault(struct node *node)
{
	struct node_groups *groups = groups_get(node);
	struct publisher *publisher;

	if (!groups->publisher_count)
		return;
	publisher = groups->publishers[get_random_below(groups->publisher_count)];
	if (get_random_bool(700))
		publisher_cancel(publisher);
	else
		publisher->deadline_ns = get_random_log_uniform(US, SECOND);
}

void groups_clear_faults(struct node *node)
{
	struct node_groups *groups = groups_get(node);
	struct member *member;

	for (u32 i = 0; i < groups->publisher_count; i++)
		groups->publishers[i]->deadline_ns = 0;
	list_for_each_entry(member, &groups->members, node_link)
		member_set_stopped(member, false);
}

static void visit_members(void (*visit)(struct member *member))
{
	struct member *member;

	for_each_node(node)
		list_for_each_entry(member, &groups_get(node)->members, node_link)
			visit(member);
}

static void require_up_to_date(struct member *member)
{
	member_require_up_to_date(member);
}

/* Once the faults are cleared, every member must receive new datagrams or have been dropped. */
void groups_require_recovery(u64 timeout_ns)
{
	run_for(CONTROL_NS);
	groups_write(1000);
	require(run_until_complete(timeout_ns), "new group traffic did not complete within %llu s",
		timeout_ns / SECOND);
	run_for(2 * SECOND);
	visit_members(require_up_to_date);
}

/* Make all members leave, and return the number of datagrams that they received. */
u64 groups_leave_all(void)
{
	struct member *member;
	u64 count = 0;

	visit_members(member_leave);
	for_each_node(node)
		list_for_each_entry(member, &node->groups->members, node_link)
			count += member->received_count;
	return count;
}
