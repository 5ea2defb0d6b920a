// SPDX-License-Identifier: GPL-2.0
/* Scenarios in which a resource limit must affect only the flows that reach it. */
#include "sim.h"

static struct sender *start_stream_to_port(u16 port, u64 count, u32 len)
{
	struct sender *sender = sender_new(get_node(0), get_node(1), port);

	if (!get_node(1)->receivers[port])
		receiver_new(get_node(1), port);
	sender_write(sender, count, len);
	return sender;
}

static void senders_wait_at_the_memory_limit(struct config *config)
{
	const u32 limit = MIB, len = 300 * KIB;
	struct node *node;

	simulation_start(config, 0);
	node = get_node(1);
	node->cgroup.limit = limit;
	for (u16 port = 0; port < MAX_RECEIVERS; port++) {
		start_stream_to_port(port, 40, len);
		node->receivers[port]->in_cgroup = true;
		receiver_rebind(node->receivers[port], 0);
		receiver_set_stopped(node->receivers[port], true);
	}
	require(!run_until_complete(200 * SECOND) && !get_totals().failed_count,
		"traffic completed or failed, expected it to block");
	require(sim.counters[RDG_COUNT_TX_RESENT_BYTES] < 4 * MIB,
		"%llu bytes were resent, expected under 4 MiB",
		sim.counters[RDG_COUNT_TX_RESENT_BYTES]);
	for (u16 port = 0; port < MAX_RECEIVERS; port++)
		receiver_set_stopped(node->receivers[port], false);
	require_all_delivered(10 * SECOND);
	require(node->queue_bytes.peak && node->cgroup.usage.peak <= limit + rdg_msg_truesize(len),
		"cgroup usage peaked at %llu bytes, expected at most the limit plus one datagram",
		node->cgroup.usage.peak);
}

static void only_the_flow_over_the_limit_fails(struct config *config)
{
	struct sender *admitted, *refused;

	simulation_start(config, 0);
	get_node(1)->max_rxflows = 1;
	admitted = start_stream(0, 1, 1000, KIB);
	admitted->interval_ns = MS;
	run_for(100 * MS);
	refused = start_stream(0, 1, 1, KIB);
	require(run_until_complete(2 * SECOND) && refused->checker.last_error == ENOBUFS,
		"second flow got error %d, expected ENOBUFS", refused->checker.last_error);
	require(!admitted->checker.failed_count && admitted->checker.max_stall_ns < 2 * MS &&
		get_node(0)->connect_count == 1,
		"first flow failed, stalled or reconnected");
}

/* Uses more flows than one SLOTS record covers. */
static void receiver_frees_released_flows(struct config *config)
{
	simulation_start(config, 0);
	for (u32 i = 0; i < 1000; i++)
		start_stream(0, 1, 1, 64);
	require_all_delivered(SECOND);
	require(get_node(1)->rxflow_count == 1000, "%u receiving flows, expected 1000",
		get_node(1)->rxflow_count);
	start_stream(0, 1, UNLIMITED, 64)->interval_ns = 100 * MS;
	run_for(20 * SECOND);
	require(get_node(1)->rxflow_count == 1, "%u receiving flows, expected 1",
		get_node(1)->rxflow_count);
	require_all_delivered(SECOND);
}

/* Fill a socket on node 1, so that 9 datagrams from node @from are waiting for it. */
static struct sender *fill_socket(struct config *config, u32 from)
{
	struct sender *sender;

	config->rcvbuf = 2 * KIB;
	simulation_start(config, 0);
	sender = start_stream(from, 1, 10, KIB);
	receiver_set_stopped(get_node(1)->receivers[0], true);
	run_for(SECOND);
	receiver_set_stopped(get_node(1)->receivers[0], false);
	return sender;
}

static void waiting_datagrams_stay_with_their_user(struct config *config)
{
	for (u32 from = 0; from < 2; from++) {
		struct sender *sender = fill_socket(config, from);

		receiver_rebind(get_node(1)->receivers[0], 1);
		require(run_until_complete(SECOND) && sender->checker.failed_count == 9 &&
			sender->checker.last_error == ECONNREFUSED,
			"%u datagrams failed with error %d, expected 9 with ECONNREFUSED",
			sender->checker.failed_count, sender->checker.last_error);
		sender_set_remaining(sender, 1);
		require(run_until_complete(SECOND) && sender->checker.arrived_count == 2,
			"%u datagrams arrived, expected 2", sender->checker.arrived_count);

		fill_socket(config, from);
		receiver_rebind(get_node(1)->receivers[0], 0);
		require_all_delivered(SECOND);
	}
}

/* With no connection, the receiver must assume that datagrams were waiting for the old socket. */
static void port_rebound_in_an_outage_receives_later_datagrams(struct config *config)
{
	struct sender *sender;

	simulation_start(config, 0);
	sender = start_stream(0, 1, 1, KIB);
	require_all_delivered(SECOND);
	peer_watch(get_node(0), get_node(1), true);
	peer_fail_connections(get_node(1), get_node(0));
	receiver_rebind(get_node(1)->receivers[0], 1);
	run_for(SECOND);
	sender_set_remaining(sender, 1);
	require_all_delivered(SECOND);
}

static void slow_large_datagram_does_not_block_small_ones(struct config *config)
{
	struct sender *small;

	config->node_count = 3;
	simulation_start(config, 0);
	get_node(0)->classes.class[0].max_rate = 2 * MIB;
	start_stream(0, 1, 1, config->rcvbuf - RDG_MSG_OVERHEAD - 1);
	small = start_stream(2, 1, 1000, 64);
	small->interval_ns = MS;
	require_all_delivered(5 * SECOND);
	require(small->checker.max_latency_ns < 2 * MS,
		"latency of small datagrams is %llu ms, expected under 2",
		small->checker.max_latency_ns / MS);
}

static void incast_of_large_datagrams_needs_few_resends(struct config *config)
{
	config->node_count = 9;
	simulation_start(config, 0);
	start_pattern(PATTERN_INCAST, 1, 100, MIB);
	require_all_delivered(SECOND);
	require(sim.counters[RDG_COUNT_TX_RESENT_BYTES] < get_totals().bytes / 100,
		"%llu bytes were resent, expected under 1%%",
		sim.counters[RDG_COUNT_TX_RESENT_BYTES]);
	require(get_totals().max_latency_ns < 4 * MS, "latency is %llu us, expected under 4000",
		get_totals().max_latency_ns / US);
}

static void sparse_flow_overtakes_backlogged_flows(struct config *config)
{
	struct sender *sparse;

	config->bandwidth_bps = 10 * GBIT;
	config->rcvbuf = 512 * MIB;
	config->sndbuf = 256 * KIB;
	simulation_start(config, 0);
	for (u32 i = 0; i < 1000; i++)
		start_stream(0, 1, UNLIMITED, 64 * KIB);
	run_for(100 * MS);
	sparse = start_stream_to_port(1, 100, 64);
	sparse->interval_ns = MS;
	run_for(200 * MS);
	tap_print_comment("latency of at most %llu us with 1,000 bulk flows",
			  sparse->checker.max_latency_ns / US);
	require(sparse->checker.arrived_count == 100 && sparse->checker.max_latency_ns < 2 * MS,
		"%u sparse datagrams arrived, expected 100 with a latency under 2 ms",
		sparse->checker.arrived_count);
}

/* peer.c verifies that each call stays within its work budget. */
static void many_flows_are_visited_in_batches(struct config *config)
{
	const u32 flow_count = 10 * RDG_WORK_BUDGET;

	config->rcvbuf = 1;
	simulation_start(config, 0);
	set_all_ports_down(true);
	for (u32 i = 0; i < flow_count; i++)
		start_stream(0, 1, 1, 64);
	require(run_until_complete(61 * SECOND) && get_totals().failed_count == flow_count,
		"%llu flows timed out, expected %u", get_totals().failed_count, flow_count);
	for (u32 i = 0; i < flow_count; i++)
		start_stream(0, 0, 1, 64);
	receiver_set_stopped(get_node(0)->receivers[0], true);
	run_for(MS);
	receiver_close(get_node(0)->receivers[0]);
	require(run_until_complete(SECOND),
		"flows are still waiting 1 s after their socket closed");
	run_for(15 * SECOND);
	require(!get_node(0)->state_bytes.value, "%llu bytes of state remain, expected 0",
		get_node(0)->state_bytes.value);
}

const struct scenario isolation_scenarios[] = {
	SCENARIO(senders_wait_at_the_memory_limit),
	SCENARIO(only_the_flow_over_the_limit_fails),
	SCENARIO(receiver_frees_released_flows),
	SCENARIO(waiting_datagrams_stay_with_their_user),
	SCENARIO(port_rebound_in_an_outage_receives_later_datagrams),
	SCENARIO(slow_large_datagram_does_not_block_small_ones),
	SCENARIO(incast_of_large_datagrams_needs_few_resends),
	SCENARIO(sparse_flow_overtakes_backlogged_flows),
	SCENARIO(many_flows_are_visited_in_batches),
	{}
};
