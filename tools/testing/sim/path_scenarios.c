// SPDX-License-Identifier: GPL-2.0
/* Scenarios for link failures, and for failover between rails. */
#include "sim.h"

#define FAILOVER_LIMIT_NS	(250 * MS)
#define RESUME_LIMIT_NS		SECOND

static struct sender *start_slow_stream(u32 from, u32 to)
{
	struct sender *sender = start_stream(from, to, UNLIMITED, KIB);

	sender->interval_ns = MS;
	return sender;
}

static void require_stall_below(u64 limit_ns)
{
	require_all_delivered(SECOND);
	require(get_totals().max_stall_ns < limit_ns,
		"traffic stalled for %llu ms, expected under %llu", get_totals().max_stall_ns / MS,
		limit_ns / MS);
}

static void both_connect_during_resets(struct config *config)
{
	simulation_start(config, 0);
	start_slow_stream(0, 1);
	start_slow_stream(1, 0);
	for (u32 i = 0; i < 500; i++) {
		run_for(get_random_below(i % 10 ? 3 * config->cm_delay_ns : 600 * MS));
		peer_fail_connections(get_node(0), get_node(1));
		peer_fail_connections(get_node(1), get_node(0));
	}
	require_all_delivered(RESUME_LIMIT_NS);
}

/* Take the link down at every stage of the handshake, from the request to the first frames. */
static void link_down_during_handshake(struct config *config)
{
	for (u64 offset_ns = 0; offset_ns < 2 * config->cm_delay_ns + 8 * config->delay_ns;
	     offset_ns += 2 * US) {
		simulation_start(config, offset_ns);
		start_stream(0, 1, 10, 64 * KIB);
		run_for(offset_ns);
		set_all_ports_down(true);
		run_for(get_random_log_uniform(MS, 20 * SECOND));
		set_all_ports_down(false);
		require_all_delivered(3 * SECOND);
	}
}

static void staggered_flaps_limit_attempts(struct config *config)
{
	const u32 seconds = 20, per_second = 5;
	u64 connect_count, rails;

	config->node_count = 6;
	config->rail_count = 2;
	config->max_retries = 1;
	simulation_start(config, 0);
	start_pattern(PATTERN_ALL_TO_ALL, 1, UNLIMITED, 64);
	for_each_node(node)
		for_each_sender(sender, node)
			sender->interval_ns = 20 * MS;
	for (u32 i = 0; i < seconds * 20; i++) {
		struct port *port = &get_node(i % config->node_count)->ports[get_random_below(2)];

		port->is_down = !port->is_down;
		run_for(SECOND / 20);
	}
	set_all_ports_down(false);
	rails = config->node_count * (config->node_count - 1) * config->rail_count;
	tap_print_comment("%.2f attempts a second on each rail",
			  (double)get_total_connects() / rails / seconds);
	require(get_total_connects() > rails && get_total_connects() < rails * seconds * per_second,
		"%llu connection attempts, outside the expected range", get_total_connects());
	run_for(5 * SECOND);
	connect_count = get_total_connects();
	run_for(20 * SECOND);
	require(get_total_connects() == connect_count,
		"%llu connection attempts on stable links, expected 0",
		get_total_connects() - connect_count);
	require_all_delivered(SECOND);
}

/* Vary which rail fails, and when in the heartbeat interval. */
static void silent_rail_stalls_briefly(struct config *config)
{
	u64 max_ns = 0;

	config->rail_count = 2;
	config->max_retries = U32_MAX;
	for (u32 seed = 0; seed < 80; seed++) {
		config->one_subnet = seed & 4;
		simulation_start(config, seed);
		for (u32 i = 0; i < 4; i++)
			sender_set_class(start_slow_stream(i % 2, !(i % 2)), seed & 8 ? i : 0);
		run_for(100 * MS + get_random_below(SECOND));
		get_node(seed & 1)->ports[seed >> 1 & 1].is_down = true;
		run_for(SECOND);
		require_stall_below(FAILOVER_LIMIT_NS);
		max_ns = max(max_ns, get_totals().max_stall_ns);
	}
	tap_print_comment("the longest stall was %llu ms", max_ns / MS);
}

static void failover_uses_crossed_ports(struct config *config)
{
	config->rail_count = 2;
	config->one_subnet = true;
	simulation_start(config, 0);
	start_slow_stream(0, 1);
	run_for(100 * MS);
	get_node(0)->ports[0].is_down = true;
	get_node(1)->ports[1].is_down = true;
	run_for(2 * SECOND);
	require_stall_below(RESUME_LIMIT_NS);
}

static void busy_rail_is_not_dead(struct config *config)
{
	config->node_count = 5;
	config->bandwidth_bps = GBIT / 4;
	simulation_start(config, 0);
	start_pattern(PATTERN_ALL_TO_ALL, 2, UNLIMITED, MIB);
	run_for(5 * SECOND);
	require_all_delivered(10 * SECOND);
	require(!sim.silent_conn_count, "%llu connections were marked silent, expected 0",
		sim.silent_conn_count);
}

static void first_connect_soon_after_outage(struct config *config)
{
	u64 max_ns = 0;

	for (u32 seed = 0; seed < 100; seed++) {
		u64 restored_at_ns;

		simulation_start(config, seed);
		set_all_ports_down(true);
		start_stream(seed & 1, !(seed & 1), 1, KIB);
		run_for(get_random_log_uniform(100 * MS, 40 * SECOND));
		set_all_ports_down(false);
		restored_at_ns = get_time_ns();
		require_all_delivered(RESUME_LIMIT_NS);
		max_ns = max(max_ns, get_totals().last_arrival_at_ns - restored_at_ns);
	}
	tap_print_comment("the slowest took %llu ms", max_ns / MS);
}

/* Keys registered on the failed rail must be invalidated before their chunks are retried. */
/* They move only once the silence has outlasted a retransmission. */
static void operations_survive_a_silent_rail(struct config *config)
{
	u64 limit_ns = FAILOVER_LIMIT_NS + 2 * config->retry_timeout_ns;
	u64 max_ns = 0;

	config->rail_count = 2;
	config->max_retries = U32_MAX;
	for (u32 seed = 0; seed < 20; seed++) {
		simulation_start(config, seed);
		for (u32 i = 0; i < 4; i++)
			start_slow_stream(i % 2, !(i % 2))->operation_rate = 500;
		run_for(100 * MS + get_random_below(SECOND));
		get_node(seed & 1)->ports[seed >> 1 & 1].is_down = true;
		run_for(SECOND);
		set_all_remaining(0);
		require(run_until_complete(SECOND) && !get_totals().failed_count,
			"operations failed, or did not complete within 1 s");
		max_ns = max(max_ns, get_totals().max_stall_ns);
	}
	tap_print_comment("the longest stall was %llu ms", max_ns / MS);
	require(max_ns < limit_ns, "operations stalled for %llu ms, expected under %llu",
		max_ns / MS, limit_ns / MS);
}

/* The second rail fails before the outage. Only one of the two rails recovers. */
static void resumes_soon_after_outage(struct config *config)
{
	u64 max_ns = 0;

	config->rail_count = 2;
	for (u32 seed = 0; seed < 100; seed++) {
		u64 restored_at_ns;

		config->max_retries = seed & 2 ? U32_MAX : default_config.max_retries;
		simulation_start(config, seed);
		start_stream(seed >> 2 & 1, !(seed >> 2 & 1), 1, KIB);
		run_for(100 * MS);
		get_node(0)->ports[1].is_down = true;
		run_for(get_random_below(10 * SECOND));
		set_all_ports_down(true);
		set_all_remaining(1);
		run_for(get_random_log_uniform(100 * MS, 40 * SECOND));
		for_each_node(node)
			node->ports[seed & 1].is_down = false;
		restored_at_ns = get_time_ns();
		require_all_delivered(RESUME_LIMIT_NS);
		max_ns = max(max_ns, get_totals().last_arrival_at_ns - restored_at_ns);
	}
	tap_print_comment("the slowest took %llu ms", max_ns / MS);
}

/* Every handshake succeeds, but the path drops the data frames. */
static void path_that_drops_long_frames_is_reported(struct config *config)
{
	struct sender *sender;

	simulation_start(config, 0);
	sim.fault_rates.mtu = 1500;
	sender = start_stream(0, 1, 1, 8 * KIB);
	require(run_until_complete((config->tunables.peer_timeout_ms + 1000) * MS) &&
		sender->checker.last_error == EHOSTUNREACH,
		"sender got error %d, expected EHOSTUNREACH", sender->checker.last_error);
	require(get_total_connects() < 60ULL * 5,
		"%llu connection attempts, outside the expected range", get_total_connects());
}

static u64 measure_bytes(u64 duration_ns)
{
	u64 before = get_totals().bytes;

	run_for(duration_ns);
	return get_totals().bytes - before;
}

/* Measure again after the second rail has failed and recovered, and its flows have moved back. */
static void two_rails_carry_twice_one(struct config *config)
{
	u64 two_rail_bytes, one_rail_bytes, failback_bytes;

	config->rail_count = 2;
	config->bandwidth_bps = GBIT;
	simulation_start(config, 0);
	start_pattern(PATTERN_PAIR, 4, UNLIMITED, 64 * KIB);
	run_for(200 * MS);
	two_rail_bytes = measure_bytes(500 * MS);
	get_node(0)->ports[1].is_down = true;
	run_for(SECOND);
	one_rail_bytes = measure_bytes(500 * MS);
	set_all_ports_down(false);
	run_for(5 * SECOND);
	failback_bytes = measure_bytes(500 * MS);
	tap_print_comment("%.2f times one rail, and %.2f after failback",
			  (double)two_rail_bytes / one_rail_bytes,
			  (double)failback_bytes / one_rail_bytes);
	require(one_rail_bytes && 10 * min(two_rail_bytes, failback_bytes) >= 18 * one_rail_bytes,
		"two rails carry less than 1.8 times one rail");
	require_all_delivered(SECOND);
}

static void flap_second_rail(u32 count, u64 down_ns)
{
	for (u32 i = 0; i < count; i++) {
		get_node(0)->ports[1].is_down = true;
		run_for(down_ns);
		set_all_ports_down(false);
		run_for(250 * MS);
	}
}

static void hold_down_doubles_with_each_outage(struct config *config)
{
	u64 two_rail_bytes;

	config->rail_count = 2;
	config->bandwidth_bps = GBIT / 4;
	config->max_retries = U32_MAX;
	simulation_start(config, 0);
	start_pattern(PATTERN_PAIR, 4, UNLIMITED, 64 * KIB);
	run_for(200 * MS);
	two_rail_bytes = measure_bytes(200 * MS);
	for (u64 hold_down_ns = SECOND; hold_down_ns <= 4 * SECOND; hold_down_ns *= 2) {
		flap_second_rail(3, 750 * MS);
		run_for(hold_down_ns - 500 * MS);
		require(3 * measure_bytes(200 * MS) < 2 * two_rail_bytes,
			"rail was used before its hold-down of %llu s ended",
			hold_down_ns / SECOND);
		run_for(500 * MS);
		require(3 * measure_bytes(200 * MS) > 2 * two_rail_bytes,
			"rail is unused after its hold-down of %llu s", hold_down_ns / SECOND);
	}
}

/* The connection falls silent each time, since the retransmission takes longer than a probe. */
static void lost_packet_is_no_outage(struct config *config)
{
	u64 two_rail_bytes, connect_count;

	config->rail_count = 2;
	config->bandwidth_bps = GBIT / 4;
	simulation_start(config, 0);
	start_pattern(PATTERN_PAIR, 4, UNLIMITED, 64 * KIB);
	start_slow_stream(0, 1)->operation_rate = 1000;
	start_slow_stream(0, 1)->operation_rate = 1000;
	run_for(500 * MS);
	two_rail_bytes = measure_bytes(200 * MS);
	connect_count = get_node(0)->connect_count + get_node(1)->connect_count;
	flap_second_rail(8, 100 * MS);
	run_for(200 * MS);
	require(sim.silent_conn_count, "no connection fell silent");
	require(get_node(0)->connect_count + get_node(1)->connect_count == connect_count,
		"a connection was replaced");
	require(3 * measure_bytes(200 * MS) > 2 * two_rail_bytes, "the rail is held down");
}

const struct scenario path_scenarios[] = {
	SCENARIO(both_connect_during_resets),
	SCENARIO(link_down_during_handshake),
	SCENARIO(staggered_flaps_limit_attempts),
	SCENARIO(silent_rail_stalls_briefly),
	SCENARIO(failover_uses_crossed_ports),
	SCENARIO(busy_rail_is_not_dead),
	SCENARIO(first_connect_soon_after_outage),
	SCENARIO(operations_survive_a_silent_rail),
	SCENARIO(resumes_soon_after_outage),
	SCENARIO(path_that_drops_long_frames_is_reported),
	SCENARIO(two_rails_carry_twice_one),
	SCENARIO(hold_down_doubles_with_each_outage),
	SCENARIO(lost_packet_is_no_outage),
	{}
};
