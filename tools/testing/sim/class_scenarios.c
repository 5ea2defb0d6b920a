// SPDX-License-Identifier: GPL-2.0
/* Scenarios for classes, rate limits, target rates and deadlines, all on node 0's port. */
#include <stdlib.h>

#include "sim.h"

#define MB		1000000ULL
#define LINK_RATE	(1200 * MB)	/* payload bytes per second at 10 Gb/s */
#define CHANGE_LIMIT_NS	(200 * MS)
#define SAMPLE_NS	(100 * MS)

/* Bytes per second, by each sender's base class. */
struct rates {
	u64 class[RDG_CLASSES];
	u64 total;
};

static void start_cluster(struct config *config, u32 nodes)
{
	config->node_count = nodes;
	config->bandwidth_bps = 10 * GBIT;
	simulation_start(config, 0);
}

static struct sender *start_bulk_stream(u32 to, u8 class)
{
	struct sender *sender = start_stream(0, to, UNLIMITED, 64 * KIB);

	sender_set_class(sender, class);
	return sender;
}

static struct rdg_class *get_class(u8 class)
{
	return &get_node(0)->classes.class[class];
}

static struct rates measure_rates(u64 duration_ns)
{
	struct rates rates = {};

	for_each_sender(sender, get_node(0))
		rates.class[sender->rate_control.base_class] -= sender->checker.bytes;
	run_for(duration_ns);
	for_each_sender(sender, get_node(0))
		rates.class[sender->rate_control.base_class] += sender->checker.bytes;
	for (u32 class = 0; class < RDG_CLASSES; class++) {
		rates.class[class] = rates.class[class] * (SECOND / MS) / (duration_ns / MS);
		rates.total += rates.class[class];
	}
	return rates;
}

/* Require @rate to be within @percent of @expected, and return the deviation in percent. */
static double require_near(u64 rate, u64 expected, u32 percent)
{
	double error = 100.0 * (double)llabs((long long)(rate - expected)) / (double)expected;

	require(error <= percent, "rate is %llu B/s, expected within %u%% of %llu", rate, percent,
		expected);
	return error;
}

/* Require a saturated port, shared by classes 0 to 2 in the ratio @first:@second:@third. */
static void require_shares(u32 first, u32 second, u32 third)
{
	const u32 shares[] = { first, second, third };
	struct rates rates = measure_rates(SAMPLE_NS);
	double max_error = 0;

	require_near(rates.total, LINK_RATE * (sim.config.bandwidth_bps / (10 * GBIT)), 5);
	for (u32 class = 0; class < ARRAY_SIZE(shares); class++) {
		u64 expected = rates.total * shares[class] / (first + second + third);

		if (expected)
			max_error = max(max_error, require_near(rates.class[class], expected, 10));
	}
	tap_print_comment("%u:%u:%u within %.1f%%, of %llu MB/s", first, second, third, max_error,
			  rates.total / MB);
}

/* The class with the lowest weight has the most peers and flows, which must not raise its share. */
static void weights_hold_across_peers(struct config *config)
{
	for (u32 peers = 1; peers <= 6; peers += 5) {
		start_cluster(config, peers + 1);
		for (u32 class = 0; class < 3; class++)
			for (u32 i = 0; i < 6U >> class; i++)
				start_bulk_stream(1 + (i + class) % peers, class);
		run_for(SAMPLE_NS);
		require_shares(1, 2, 4);
		require_all_delivered(SECOND);
	}
}

static void weights_hold_on_a_fast_port(struct config *config)
{
	config->node_count = 4;
	simulation_start(config, 0);
	for (u32 class = 0; class < 3; class++)
		start_bulk_stream(1 + class, class);
	run_for(10 * MS);
	require_shares(1, 2, 4);
}

static void idle_share_is_redistributed(struct config *config)
{
	struct sender *heaviest;

	start_cluster(config, 4);
	start_bulk_stream(1, 0);
	start_bulk_stream(2, 1);
	heaviest = start_bulk_stream(3, 2);
	run_for(SAMPLE_NS);
	sender_set_remaining(heaviest, 0);
	run_for(10 * MS);
	require_shares(1, 2, 0);
	sender_set_remaining(heaviest, UNLIMITED);
	run_for(10 * MS);
	require_shares(1, 2, 4);
}

/* Timers are as coarse as the kernel's. Other classes must use the remaining bandwidth. */
static void max_rate_holds(struct config *config)
{
	double max_error = 0;

	for (u64 limit = MB / 2; limit <= 500 * MB; limit *= 10) {
		struct rates rates;

		start_cluster(config, 4);
		sim.fault_rates.timer_granularity_ns = 4 * MS;
		get_class(2)->max_rate = limit;
		for (u32 to = 1; to <= 3; to++)
			sender_write(start_bulk_stream(to, 2), UNLIMITED, 8 * KIB);
		start_bulk_stream(1, 0);
		run_for(CHANGE_LIMIT_NS);
		rates = measure_rates(SECOND);
		max_error = max(max_error, require_near(rates.class[2], limit, 5));
		require_near(rates.total, LINK_RATE, 5);
	}
	tap_print_comment("within %.1f%%", max_error);
}

static void require_on_tos(struct sender *sender, u8 tos)
{
	require(container_of(sender_get_txflow(sender)->flow_queue, struct rdg_conn, flow_queue)
				->tos == tos,
		"the flow is not on a connection with tos %u", tos);
}

static void apply_class_change(void)
{
	node_reclassify(get_node(0));
	run_for(CHANGE_LIMIT_NS);
}

static void changes_apply_to_running_traffic(struct config *config)
{
	struct sender *first, *second;

	start_cluster(config, 3);
	first = start_bulk_stream(1, 0);
	second = start_bulk_stream(2, 1);
	run_for(SAMPLE_NS);
	get_class(0)->weight = 6;
	apply_class_change();
	require_shares(6, 2, 0);
	sender_set_class(second, 2);
	run_for(CHANGE_LIMIT_NS);
	require_shares(6, 0, 4);
	for (u8 tos = 32; tos <= 192; tos += 32) {
		get_class(0)->tos = tos;
		get_class(2)->tos = tos + 4;
		apply_class_change();
		require_on_tos(first, tos);
		require_on_tos(second, tos + 4);
	}
	get_class(2)->max_rate = 50 * MB;
	apply_class_change();
	require_near(measure_rates(SAMPLE_NS).class[2], 50 * MB, 5);
	get_class(2)->max_rate = 0;
	apply_class_change();
	require_shares(6, 0, 4);
	require_all_delivered(SECOND);
	require(get_totals().max_stall_ns < 10 * MS,
		"traffic stalled for %llu ms, expected under 10", get_totals().max_stall_ns / MS);
}

static void test_target_rate(struct config *config, u64 target, u8 competing_class)
{
	struct sender *controlled, *competing;
	u32 change_count;

	config->node_count = 3;
	config->bandwidth_bps = GBIT;
	simulation_start(config, 0);
	controlled = start_bulk_stream(1, 0);
	controlled->forbidden_classes = BIT(7);
	sender_set_target_rate(controlled, target);
	run_for(SECOND + get_random_below(SAMPLE_NS));
	require(!controlled->class_change_count,
		"%u class changes without competing traffic, expected 0",
		controlled->class_change_count);
	competing = start_bulk_stream(2, competing_class);
	run_for(SECOND - SAMPLE_NS);
	change_count = controlled->class_change_count;
	for (u32 i = 0; i < 100; i++)
		require(measure_rates(SAMPLE_NS).class[0] >= target - target / 10,
			"rate in sample %u is below 90%% of %llu B/s", i, target);
	change_count = controlled->class_change_count - change_count;
	tap_print_comment("%llu MB/s against class %u: class %u, and %u more changes in 10 s",
			  target / MB, competing_class, controlled->rate_control.class,
			  change_count);
	require(change_count <= 2, "%u class changes in 10 s, expected at most 2", change_count);
	sender_set_remaining(competing, 0);
	run_for(10 * SECOND);
	require(!controlled->rate_control.class,
		"class is %u after the competing traffic ended, expected 0",
		controlled->rate_control.class);
}

static void target_rate_is_held(struct config *config)
{
	test_target_rate(config, 30 * MB, 3);
	test_target_rate(config, 70 * MB, 1);
	test_target_rate(config, 100 * MB, 3);
}

/* Return the sum of the maximum latencies in the two directions, over 50 ms. */
static u64 measure_round_trip(struct sender **pair)
{
	pair[0]->checker.max_latency_ns = 0;
	pair[1]->checker.max_latency_ns = 0;
	run_for(50 * MS);
	return pair[0]->checker.max_latency_ns + pair[1]->checker.max_latency_ns;
}

/* The model's ports are FIFO, so a small frame waits for all bytes in flight. */
static void higher_class_has_low_latency_under_bulk(struct config *config)
{
	struct sender *pair[2];
	u64 idle_ns, loaded_ns;

	config->node_count = 6;
	simulation_start(config, 0);
	for (u32 id = 0; id < 2; id++) {
		pair[id] = start_stream(id, !id, UNLIMITED, 64);
		pair[id]->interval_ns = 97 * US;
		sender_set_class(pair[id], 4);
	}
	run_for(10 * MS);
	idle_ns = measure_round_trip(pair);
	for (u32 to = 2; to < config->node_count; to++)
		start_stream(to % 2, to, UNLIMITED, 64 * KIB);
	run_for(10 * MS);
	loaded_ns = measure_round_trip(pair);
	tap_print_comment("round trip of %llu ns when idle, and at most %llu under bulk traffic",
			  idle_ns, loaded_ns);
	require(loaded_ns <= 4 * idle_ns, "round trip is %llu ns under load, expected at most %llu",
		loaded_ns, 4 * idle_ns);
}

static void sparse_flow_limits_queue_depth(struct config *config)
{
	u64 full_queue_ns = SECOND * config->tunables.inflight_frames * RDG_MAX_SHORT_FRAME /
			    LINK_RATE;
	struct sender *probe;

	start_cluster(config, 2);
	start_stream(0, 1, UNLIMITED, 64 * KIB);
	probe = start_stream(0, 1, UNLIMITED, 64);
	probe->interval_ns = 997 * US;
	run_for(SAMPLE_NS);
	probe->checker.max_latency_ns = 0;
	require_near(measure_rates(SAMPLE_NS).total, LINK_RATE, 5);
	tap_print_comment("latency of at most %llu us; a full queue takes %llu",
			  probe->checker.max_latency_ns / US, full_queue_ns / US);
	require(probe->checker.max_latency_ns < full_queue_ns / 2,
		"latency is %llu us, expected under %llu", probe->checker.max_latency_ns / US,
		full_queue_ns / 2 / US);
}

static void deadlines_at_twice_the_capacity(struct config *config)
{
	struct sender *sender;
	struct totals sum;

	config->sndbuf = 64 * MIB;
	start_cluster(config, 2);
	sim.fault_rates.timer_granularity_ns = 4 * MS;
	sender = start_stream(0, 1, 100000, 8 * KIB);
	sender->interval_ns = 8 * SECOND * KIB / (2 * LINK_RATE);
	sender->deadline_ns = 5 * MS;
	run_for(SAMPLE_NS);
	require_near(measure_rates(SAMPLE_NS).total, LINK_RATE, 5);
	require(run_until_complete(SECOND), "traffic did not complete within 1 s");
	sum = get_totals();
	tap_print_comment("%llu arrived and %llu expired; the maximum latency was %llu us",
			  sum.arrived_count, sum.failed_count, sum.max_latency_ns / US);
	require(sum.arrived_count + sum.failed_count == sum.sent_count &&
		sim.error_mask == get_error_bit(ETIME),
		"of %llu datagrams, not all arrived or failed with ETIME", sum.sent_count);
	require(sum.max_latency_ns < sender->deadline_ns * 11 / 10,
		"latency is %llu us, expected under 110%% of the deadline",
		sum.max_latency_ns / US);
}

static void deadline_expires_with_no_path(struct config *config)
{
	start_cluster(config, 2);
	set_all_ports_down(true);
	start_stream(0, 1, 10, KIB)->deadline_ns = 5 * MS;
	require(run_until_complete(6 * MS) && get_totals().failed_count == 10,
		"%llu datagrams failed within 6 ms, expected 10", get_totals().failed_count);
}

static void dead_peer_does_not_block_the_port(struct config *config)
{
	struct sender *healthy;

	config->max_retries = U32_MAX;
	start_cluster(config, 3);
	healthy = start_bulk_stream(1, 0);
	start_bulk_stream(2, 2);
	run_for(SAMPLE_NS);
	node_crash(get_node(2));
	run_for(2 * CHANGE_LIMIT_NS);
	tap_print_comment("the healthy flow stalled for %llu ms",
			  healthy->checker.max_stall_ns / MS);
	require(healthy->checker.max_stall_ns < 25 * MS,
		"the healthy flow stalled for 25 ms or more");
	require_shares(1, 0, 0);
}

/* Otherwise a failover would first try the failed rail's base connection. */
static void class_in_use_stays_on_every_rail(struct config *config)
{
	struct sender *sender;
	u64 connect_count;

	config->rail_count = 2;
	config->tunables.idle_ms = 1000;
	start_cluster(config, 2);
	sender = start_stream(0, 1, UNLIMITED, 64);
	sender->interval_ns = 70 * MS;
	sender_set_class(sender, 3);
	run_for(SECOND);
	connect_count = get_node(0)->connect_count;
	run_for(20 * SECOND);
	require(get_node(0)->connect_count == connect_count,
		"%llu connection attempts in steady state, expected 0",
		get_node(0)->connect_count - connect_count);
	require(get_node(0)->buffer_bytes.value == 4ULL * RDG_MIN_CREDITS * RDG_MAX_SHORT_FRAME,
		"%llu bytes of receive buffers, expected those of 4 connections",
		get_node(0)->buffer_bytes.value);
}

/* A closing association cannot connect for a new class, and must not keep rearming its timer. */
static void timer_does_not_spin_while_closing(struct config *config)
{
	struct sender *sender;
	struct peer *peer;
	u64 event_count;

	start_cluster(config, 2);
	sender = start_stream(0, 1, 1, 64);
	require_all_delivered(SECOND);
	set_all_ports_down(true);
	peer = get_node(0)->peers[1];
	peer_lock(peer);
	rdg_assoc_start_close(&peer->assoc);
	peer_unlock(peer);
	sender_set_class(sender, 1);
	sender_write(sender, 1, 64);
	event_count = get_event_count();
	run_for(SAMPLE_NS);
	require(get_event_count() - event_count < 100, "%llu events ran, expected under 100",
		get_event_count() - event_count);
}

/* Return the bytes of @sender for each frame that node 0 sends. */
static u64 measure_frame_payload(const struct sender *sender)
{
	u64 bytes = sender->checker.bytes, frame_count = get_node(0)->frame_count;

	run_for(20 * MS);
	return (sender->checker.bytes - bytes) / (get_node(0)->frame_count - frame_count);
}

static void class_has_long_frames_unless_it_competes(struct config *config)
{
	struct sender *sender;
	u64 payload;

	config->frame_bytes = 128 * KIB;
	start_cluster(config, 2);
	sender = start_bulk_stream(1, 3);
	run_for(50 * MS);
	payload = measure_frame_payload(sender);
	require(payload > RDG_MAX_SHORT_FRAME, "alone, frames have only %llu B", payload);
	sender_set_class(start_stream(0, 1, UNLIMITED, 64), 0);
	run_for(5 * MS);
	payload = measure_frame_payload(sender);
	require(payload < RDG_MAX_SHORT_FRAME, "beside class 0, frames have %llu B", payload);
}

const struct scenario class_scenarios[] = {
	SCENARIO(weights_hold_across_peers),
	SCENARIO(weights_hold_on_a_fast_port),
	SCENARIO(idle_share_is_redistributed),
	SCENARIO(max_rate_holds),
	SCENARIO(class_has_long_frames_unless_it_competes),
	SCENARIO(changes_apply_to_running_traffic),
	SCENARIO(target_rate_is_held),
	SCENARIO(higher_class_has_low_latency_under_bulk),
	SCENARIO(sparse_flow_limits_queue_depth),
	SCENARIO(deadlines_at_twice_the_capacity),
	SCENARIO(deadline_expires_with_no_path),
	SCENARIO(dead_peer_does_not_block_the_port),
	SCENARIO(class_in_use_stays_on_every_rail),
	SCENARIO(timer_does_not_spin_while_closing),
	{}
};
