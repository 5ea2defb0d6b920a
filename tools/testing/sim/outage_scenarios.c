// SPDX-License-Identifier: GPL-2.0
/* Scenarios with long outages, slow connection setup, and state that only one end has kept. */
#include "sim.h"

#define HOUR	(3600 * SECOND)

/* Take all ports down in the middle of a stream from node 0 to node 1. */
static struct sender *start_stream_and_outage(struct config *config, u32 timeout_ms)
{
	struct sender *sender;

	config->bandwidth_bps = GBIT;
	simulation_start(config, 0);
	sender = start_stream(0, 1, 100, 16 * KIB);
	sender->timeout_ms = timeout_ms;
	run_for(5 * MS);
	require(sender->checker.arrived_count && sender->checker.arrived_count < 100,
		"%u datagrams arrived, expected 1 to 99", sender->checker.arrived_count);
	set_all_ports_down(true);
	return sender;
}

static void outage_shorter_than_the_timeout_loses_nothing(struct config *config)
{
	const u32 timeouts_ms[] = { 300000, U32_MAX };
	const u64 outages_ns[] = { 299 * SECOND, 5 * HOUR };

	for (u32 i = 0; i < ARRAY_SIZE(outages_ns); i++) {
		start_stream_and_outage(config, timeouts_ms[i]);
		run_for(outages_ns[i]);
		require(get_node(1)->dormant_count == 1,
			"receiver has %u dormant associations, expected 1",
			get_node(1)->dormant_count);
		set_all_ports_down(false);
		require_all_delivered(SECOND);
		require(!sim.counters[RDG_COUNT_PEER_RESETS],
			"a restart was reported, expected none");
	}
}

/* Vary the timeout, so that the outage ends at different points between connection attempts. */
static void outage_that_ends_just_before_the_timeout_loses_nothing(struct config *config)
{
	for (u32 timeout_ms = 100; timeout_ms < 5000; timeout_ms += 70) {
		simulation_start(config, timeout_ms);
		set_all_ports_down(true);
		start_stream(0, 1, 1, KIB)->timeout_ms = timeout_ms;
		run_for((timeout_ms - 1) * MS);
		set_all_ports_down(false);
		require_all_delivered(SECOND);
	}
}

static void dormant_association_is_freed(struct config *config)
{
	u64 connect_count;

	start_stream_and_outage(config, 0);
	node_crash(get_node(0));
	run_for(24 * HOUR);
	connect_count = get_node(1)->connect_count;
	tap_print_comment("%llu attempts to connect in a day", connect_count);
	require(get_node(1)->dormant_count == 1 && connect_count < 40,
		"%u dormant associations and %llu attempts, expected 1 and under 40",
		get_node(1)->dormant_count, connect_count);
	set_all_ports_down(false);
	node_boot(get_node(0));
	sender_set_remaining(get_node(0)->senders[0], 0);
	run_for(HOUR + SECOND);
	require(!get_node(1)->state_bytes.value, "the association was not freed");
}

static void eviction_is_reported_as_a_restart(struct config *config)
{
	struct sender *sender = start_stream_and_outage(config, U32_MAX);

	get_node(1)->max_dormant = 0;
	run_for(100 * SECOND);
	require(!get_node(1)->state_bytes.value, "the association was not evicted");
	set_all_ports_down(false);
	require(run_until_complete(SECOND) && sender->checker.last_error == ECONNRESET,
		"sender got error %d, expected ECONNRESET", sender->checker.last_error);
}

static void continue_on_error_keeps_unsent_datagrams(struct config *config)
{
	struct sender *sender;

	simulation_start(config, 0);
	sender = start_stream(0, 1, 1, KIB);
	sender->continue_on_op_error = true;
	require_all_delivered(SECOND);
	node_crash(get_node(1));
	sender_set_remaining(sender, 1);
	run_for(4 * SECOND);
	sender_set_remaining(sender, 10);
	run_for(SECOND);
	node_boot(get_node(1));
	require(run_until_complete(SECOND), "traffic did not complete within 1 s");
	require(sender->checker.failed_count == 1 && sender->checker.arrived_count == 11,
		"%u datagrams failed and %u arrived, expected 1 and 11",
		sender->checker.failed_count, sender->checker.arrived_count);
}

static void abandoned_handshake_is_not_a_restart(struct config *config)
{
	struct sender *sender;

	simulation_start(config, 0);
	sender = start_stream(0, 1, 1, KIB);
	while (!get_node(1)->peers[0])
		require(run_next_event(get_time_ns() + SECOND),
			"no connection request arrived within 1 s");
	set_all_ports_down(true);
	sender_cancel(sender);
	run_for(20 * SECOND);
	require(!get_node(0)->peers[1] && get_node(1)->peers[0],
		"expected only node 1 to have kept the association");
	set_all_ports_down(false);
	sender_set_remaining(sender, 1);
	require(run_until_complete(SECOND) && sender->checker.arrived_count == 1,
		"%u datagrams arrived, expected 1", sender->checker.arrived_count);
	require(!get_node(1)->peers[0]->restart_count, "a restart was reported, expected none");
}

/* Connection setup may take longer than the handshake timeout. */
static void delayed_setup_is_not_repeated(struct config *config)
{
	for (u32 seed = 0; seed < 20; seed++) {
		simulation_start(config, seed);
		sim.fault_rates.max_setup_delay_ns = 50 * SECOND;
		start_stream(0, 1, 1, KIB);
		require_all_delivered(51 * SECOND);
		require(get_node(0)->connect_count == 1, "%llu connection attempts, expected 1",
			get_node(0)->connect_count);
	}
}

static void smaller_mtu_is_tried_at_once(struct config *config)
{
	simulation_start(config, 0);
	get_node(1)->path_mtu = MAX_PATH_MTU - 2;
	start_stream(0, 1, 1, 60 * KIB);
	require_all_delivered(10 * MS);
	require(get_node(0)->connect_count == 2, "%llu connection attempts, expected 2",
		get_node(0)->connect_count);
}

/* Each datagram is sent on an idle association, and expires before the second rail connects. */
static void second_rail_connects_despite_short_deadlines(struct config *config)
{
	struct sender *sender;

	config->rail_count = 2;
	simulation_start(config, 0);
	sender = start_stream(0, 1, 1, KIB);
	require_all_delivered(SECOND);
	get_node(0)->ports[0].is_down = true;
	peer_fail_connections(get_node(0), get_node(1));
	run_for(5 * SECOND);
	sender->deadline_ns = 5 * MS;
	sender->interval_ns = 300 * MS;
	sender_set_remaining(sender, 10);
	require(run_until_complete(5 * SECOND) && sender->checker.failed_count == 1,
		"%u datagrams missed their deadlines, expected 1", sender->checker.failed_count);
}

static void routed_rails_fail_over(struct config *config)
{
	config->rail_count = 2;
	config->routed = true;
	simulation_start(config, 0);
	start_stream(0, 1, UNLIMITED, KIB)->interval_ns = MS;
	run_for(100 * MS);
	get_node(0)->ports[0].is_down = true;
	run_for(SECOND);
	require_all_delivered(SECOND);
	require(get_totals().max_stall_ns < 250 * MS,
		"traffic stalled for %llu ms, expected under 250", get_totals().max_stall_ns / MS);
}

const struct scenario outage_scenarios[] = {
	SCENARIO(outage_shorter_than_the_timeout_loses_nothing),
	SCENARIO(outage_that_ends_just_before_the_timeout_loses_nothing),
	SCENARIO(dormant_association_is_freed),
	SCENARIO(eviction_is_reported_as_a_restart),
	SCENARIO(continue_on_error_keeps_unsent_datagrams),
	SCENARIO(abandoned_handshake_is_not_a_restart),
	SCENARIO(delayed_setup_is_not_repeated),
	SCENARIO(smaller_mtu_is_tried_at_once),
	SCENARIO(second_rail_connects_despite_short_deadlines),
	SCENARIO(routed_rails_fail_over),
	{}
};
