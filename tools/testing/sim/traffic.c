// SPDX-License-Identifier: GPL-2.0
/* Helpers that start workloads and sum their statistics. */
#include "sim.h"

/* Start a sender from node @from to port 0 of node @to, and bind that port if necessary. */
struct sender *start_stream(u32 from, u32 to, u64 count, u32 len)
{
	struct sender *sender = sender_new(get_node(from), get_node(to), 0);

	if (!get_node(to)->receivers[0])
		receiver_new(get_node(to), 0);
	sender_write(sender, count, len);
	return sender;
}

static bool pattern_has_pair(enum pattern pattern, u32 from, u32 to)
{
	if (pattern == PATTERN_PAIR)
		return from % 2 && to == from - 1;
	return pattern == PATTERN_ALL_TO_ALL || !to;
}

/* Each node starts with a different destination, as collective operations do. */
void start_pattern(enum pattern pattern, u32 flows, u64 count, u32 len)
{
	u32 nodes = sim.config.node_count;

	for (u32 step = 1; step < nodes; step++)
		for (u32 from = 0; from < nodes; from++)
			for (u32 i = 0; i < flows; i++)
				if (pattern_has_pair(pattern, from, (from + step) % nodes))
					start_stream(from, (from + step) % nodes, count, len);
}

/* Set the number of datagrams that each sender has still to write to @count. */
void set_all_remaining(u64 count)
{
	for_each_node(node)
		for_each_sender(sender, node)
			sender_set_remaining(sender, count);
}

void set_all_ports_down(bool is_down)
{
	for_each_node(node)
		for (u32 rail = 0; rail < sim.config.rail_count; rail++)
			node->ports[rail].is_down = is_down;
}

static void add_to_totals(struct totals *sum, const struct delivery_checker *checker)
{
	sum->sent_count += checker->sent_count;
	sum->arrived_count += checker->arrived_count;
	sum->failed_count += checker->failed_count;
	sum->bytes += checker->bytes;
	sum->max_latency_ns = max(sum->max_latency_ns, checker->max_latency_ns);
	sum->max_stall_ns = max(sum->max_stall_ns, checker->max_stall_ns);
	sum->last_arrival_at_ns = max(sum->last_arrival_at_ns, checker->last_arrival_at_ns);
}

struct totals get_totals(void)
{
	struct totals sum = {};

	for_each_node(node)
		for_each_sender(sender, node)
			add_to_totals(&sum, &sender->checker);
	return sum;
}

u64 get_total_connects(void)
{
	u64 connect_count = 0;

	for_each_node(node)
		connect_count += node->connect_count;
	return connect_count;
}

/* Stop the UNLIMITED senders, then require all datagrams to arrive within @timeout_ns. */
void require_all_delivered(u64 timeout_ns)
{
	struct totals sum;

	for_each_node(node)
		for_each_sender(sender, node)
			if (sender->remaining_count == UNLIMITED)
				sender_set_remaining(sender, 0);
	require(run_until_complete(timeout_ns), "traffic did not complete within %llu ms",
		timeout_ns / MS);
	sum = get_totals();
	require(sum.arrived_count && sum.arrived_count == sum.sent_count && !sum.failed_count,
		"of %llu datagrams, %llu arrived and %llu failed; expected all to arrive",
		sum.sent_count, sum.arrived_count, sum.failed_count);
}
