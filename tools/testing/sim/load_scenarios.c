// SPDX-License-Identifier: GPL-2.0
/* Scenarios with small receive buffers, few credits, high rates and many nodes. */
#include "sim.h"

/* Node 0's loopback sender has no round-trip delay, but must not get a larger share. */
static void tiny_buffer_starves_no_sender(struct config *config)
{
	u32 min_count = U32_MAX, max_count = 0;

	config->node_count = 9;
	config->rcvbuf = 2 * KIB;
	config->sndbuf = 16 * KIB;
	simulation_start(config, 0);
	for_each_node(node)
		start_stream(node->id, 0, UNLIMITED, 600);
	get_node(0)->receivers[0]->interval_ns = 10 * US;
	run_for(SECOND);
	for_each_node(node) {
		min_count = min(min_count, node->senders[0]->checker.arrived_count);
		max_count = max(max_count, node->senders[0]->checker.arrived_count);
	}
	tap_print_comment("each sender delivered from %u to %u", min_count, max_count);
	require(min_count > 1000 && max_count < 2 * min_count,
		"senders delivered %u to %u, expected over 1000 and within a factor of 2",
		min_count, max_count);
	require_all_delivered(SECOND);
	require(get_totals().max_stall_ns < 10 * MS,
		"a sender stalled for %llu ms, expected under 10", get_totals().max_stall_ns / MS);
}

/* Space reserved for a sender with no more data must be released without waiting for a timer. */
static void finished_senders_hold_no_reservation(struct config *config)
{
	config->node_count = 9;
	config->rcvbuf = 64 * KIB;
	for (u32 seed = 0; seed < 200; seed++) {
		simulation_start(config, seed);
		for_each_node(node)
			start_stream(node->id, 0, 1 + get_random_below(4), 60 * KIB)->min_len = 0;
		get_node(0)->receivers[0]->interval_ns = 100 * US;
		require_all_delivered(10 * SECOND);
		require(get_totals().max_latency_ns < 20 * MS,
			"latency is %llu ms, expected under 20", get_totals().max_latency_ns / MS);
	}
}

static void minimum_credits_both_ways_then_close(struct config *config)
{
	config->frame_bytes = RDG_MIN_FRAME;
	config->rcvbuf = 1;
	config->sndbuf = 64 * KIB;
	config->tunables.receive_frames = RDG_MIN_CREDITS;
	simulation_start(config, 0);
	start_pattern(PATTERN_ALL_TO_ALL, 30, UNLIMITED, 5000);
	run_for(100 * MS);
	set_all_remaining(0);
	for_each_node(node)
		for_each_sender(sender, node)
			sender_close(sender);
	require_all_delivered(SECOND);
	for_each_node(node)
		require(!node->peers[!node->id]->assoc.flows.nr_tx,
			"node %u did not release its closed flows", node->id);
}

static void stopped_receiver_delays_no_other_socket(struct config *config)
{
	struct sender *small;

	simulation_start(config, 0);
	start_stream(0, 1, 3, RDG_MAX_DATAGRAM);
	receiver_set_stopped(get_node(1)->receivers[0], true);
	receiver_new(get_node(1), 1);
	small = sender_new(get_node(0), get_node(1), 1);
	small->interval_ns = 20 * US;
	sender_write(small, 1000, 64);
	run_for(SECOND);
	require(small->checker.arrived_count == 1000 && small->checker.max_stall_ns < 2 * MS,
		"%u small datagrams arrived, expected 1000 with no stall of 2 ms",
		small->checker.arrived_count);
	receiver_set_stopped(get_node(1)->receivers[0], false);
	require_all_delivered(SECOND);
}

static void dead_senders_reservation_is_revoked(struct config *config)
{
	struct sender *healthy;

	config->node_count = 3;
	config->bandwidth_bps = GBIT;
	simulation_start(config, 0);
	start_stream(1, 0, 1, 3 * MIB);
	run_for(5 * MS);
	node_crash(get_node(1));
	healthy = start_stream(2, 0, 1, 3 * MIB);
	run_for(2 * SECOND);
	require(healthy->checker.arrived_count && sim.counters[RDG_COUNT_RX_REVOKED],
		"the reservation for a partial datagram was not revoked");
}

static void one_flow_fills_400g(struct config *config)
{
	const u64 duration_ns = 5 * MS;
	u64 rate;

	config->bandwidth_bps = 400 * GBIT;
	simulation_start(config, 0);
	start_stream(0, 1, UNLIMITED, 64 * KIB);
	run_for(2 * MS);
	rate = get_totals().bytes;
	run_for(duration_ns);
	rate = (get_totals().bytes - rate) * 8 / duration_ns;
	tap_print_comment("%llu Gb/s", rate);
	require(rate >= 380, "rate is %llu Gb/s, expected at least 380", rate);
}

static void long_buffers_are_allocated_and_freed(struct config *config)
{
	simulation_start(config, 0);
	start_stream(0, 1, 200, 500 * KIB);
	require_all_delivered(SECOND);
	require(get_totals().bytes / get_node(0)->frame_count > 3ULL * RDG_MAX_SHORT_FRAME,
		"frames average %llu bytes, expected over 3 * RDG_MAX_SHORT_FRAME",
		get_totals().bytes / get_node(0)->frame_count);
	run_for(5 * SECOND);
	require(get_node(1)->buffer_bytes.value == (u64)RDG_MIN_CREDITS * RDG_MAX_SHORT_FRAME,
		"idle connection has %llu bytes of receive buffers, expected the minimum",
		get_node(1)->buffer_bytes.value);
}

static void long_buffers_are_freed_under_light_traffic(struct config *config)
{
	struct sender *sender;
	u64 bulk_bytes;

	simulation_start(config, 0);
	sender = start_stream(0, 1, 200, 500 * KIB);
	require_all_delivered(SECOND);
	bulk_bytes = get_node(1)->buffer_bytes.value;
	for (int i = 0; i < 200; i++) {
		sender_write(sender, 1, 64);
		run_for(5 * MS);
	}
	require(get_node(1)->buffer_bytes.value <= bulk_bytes / 2,
		"receive buffers have %llu bytes, expected at most half of %llu",
		get_node(1)->buffer_bytes.value, bulk_bytes);
}

/* Returns node 0's peak memory usage in bytes. */
static u64 run_at_scale(struct config *config, enum pattern pattern, u32 nodes, u32 len)
{
	config->node_count = nodes;
	simulation_start(config, 0);
	start_pattern(pattern, 1, 4, len);
	require_all_delivered(SECOND);
	set_all_ports_down(true);
	set_all_remaining(1);
	run_for(SECOND);
	set_all_ports_down(false);
	require_all_delivered(SECOND);
	return get_node(0)->state_bytes.peak + get_node(0)->buffer_bytes.peak;
}

static void require_linear_cost(struct config *config, enum pattern pattern, u32 nodes, u32 len)
{
	u64 small_cluster_bytes = run_at_scale(config, pattern, nodes / 4, len) / (nodes / 4 - 1);
	u64 large_cluster_bytes = run_at_scale(config, pattern, nodes, len) / (nodes - 1);

	tap_print_comment("%llu KiB for each peer among %u nodes, and %llu among %u",
			  small_cluster_bytes / KIB, nodes / 4, large_cluster_bytes / KIB, nodes);
	require(large_cluster_bytes <= small_cluster_bytes + small_cluster_bytes / 10,
		"memory per peer grew from %llu to %llu bytes, expected at most 10%%",
		small_cluster_bytes, large_cluster_bytes);
}

static void incast_cost_is_linear(struct config *config)
{
	require_linear_cost(config, PATTERN_INCAST, 1024, 64 * KIB);
}

static void all_to_all_cost_is_linear(struct config *config)
{
	require_linear_cost(config, PATTERN_ALL_TO_ALL, 64, KIB);
}

const struct scenario load_scenarios[] = {
	SCENARIO(tiny_buffer_starves_no_sender),
	SCENARIO(finished_senders_hold_no_reservation),
	SCENARIO(minimum_credits_both_ways_then_close),
	SCENARIO(stopped_receiver_delays_no_other_socket),
	SCENARIO(dead_senders_reservation_is_revoked),
	SCENARIO(one_flow_fills_400g),
	SCENARIO(long_buffers_are_allocated_and_freed),
	SCENARIO(long_buffers_are_freed_under_light_traffic),
	SCENARIO(incast_cost_is_linear),
	SCENARIO(all_to_all_cost_is_linear),
	{}
};
