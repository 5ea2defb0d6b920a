// SPDX-License-Identifier: GPL-2.0
/* The size command: run one workload on the given cluster, and print its rate and memory usage. */
#include <stdio.h>

#include "sim.h"

#define RUN_TIMEOUT_NS	(3600 * SECOND)
#define MAX_SENDERS	65536

static double ns_to_ms(u64 duration_ns)
{
	return (double)duration_ns / MS;
}

static void print_traffic(u64 start_ns)
{
	struct totals sum = get_totals();
	u64 duration_ns = sum.last_arrival_at_ns - start_ns;
	u64 frame_count = 0, max_bytes = 0;

	for_each_node(node) {
		frame_count += node->frame_count;
		if (node->receivers[0])
			max_bytes = max(max_bytes, node->receivers[0]->bytes);
	}
	printf("datagrams delivered        %llu\n", sum.arrived_count);
	printf("time, including setup      %.3f ms\n", ns_to_ms(duration_ns));
	printf("rate into the busiest node %.1f Gb/s\n", 8.0 * max_bytes / duration_ns);
	printf("maximum latency            %.3f ms\n", ns_to_ms(sum.max_latency_ns));
	printf("connection attempts        %llu\n", get_total_connects());
	printf("frames per datagram        %.3f\n", (double)frame_count / sum.arrived_count);
	printf("bytes resent               %.1f%%\n",
	       100.0 * sim.counters[RDG_COUNT_TX_RESENT_BYTES] /
	       (sum.bytes + sum.arrived_count * RDG_MSG_OVERHEAD));
}

static void print_resource_usage(void)
{
	u64 state = 0, buffers = 0, queued = 0, connect_count = 0;

	for_each_node(node) {
		state = max(state, node->state_bytes.peak);
		buffers = max(buffers, node->buffer_bytes.peak);
		queued = max(queued, node->queue_bytes.peak);
		connect_count = max(connect_count, node->connect_count);
	}
	puts("peak on any node:");
	printf("  protocol state           %llu KiB\n", state / KIB);
	printf("  receive buffers          %llu KiB\n", buffers / KIB);
	printf("  receive queue            %llu KiB\n", queued / KIB);
	printf("  connection attempts      %llu\n", connect_count);
}

static void run_outage(const struct options *options)
{
	u64 restored_at_ns;

	set_all_ports_down(true);
	set_all_remaining(1);
	run_for(options->outage_ns);
	set_all_ports_down(false);
	restored_at_ns = get_time_ns();
	require_all_delivered(RUN_TIMEOUT_NS);
	printf("every flow resumed within  %.3f ms\n",
	       ns_to_ms(get_totals().last_arrival_at_ns - restored_at_ns));
}

bool run_size_command(const struct options *options)
{
	u64 start_ns;

	require(options->pattern != PATTERN_ALL_TO_ALL ||
		options->flows * options->config.node_count <= MAX_SENDERS,
		"--flows times --nodes is %u, expected at most %u",
		options->flows * options->config.node_count, MAX_SENDERS);
	simulation_start(&options->config, options->seed);
	start_ns = get_time_ns();
	start_pattern(options->pattern, options->flows, options->count, options->size);
	for_each_node(node)
		if (node->receivers[0])
			node->receivers[0]->interval_ns = options->read_time_ns;
	require_all_delivered(RUN_TIMEOUT_NS);
	print_traffic(start_ns);
	if (options->outage_ns)
		run_outage(options);
	print_resource_usage();
	simulation_end();
	return true;
}
