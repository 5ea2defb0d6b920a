// SPDX-License-Identifier: GPL-2.0
/* Scenarios with peers that crash, restart, unload or send invalid frames. */
#include "mock_peer.h"
#include "sim.h"

#define IDLE_PEER_LIMIT	(512 * KIB)

static u64 measure_latency(struct sender *sender)
{
	sender->checker.max_latency_ns = 0;
	sender_write(sender, 1000, 64);
	run_for(1001 * sender->interval_ns);
	require(sender->checker.arrived_count == sender->checker.sent_count,
		"%u of %u datagrams reached the healthy peer", sender->checker.arrived_count,
		sender->checker.sent_count);
	return sender->checker.max_latency_ns;
}

static void dead_peers_delay_no_other_peer(struct config *config)
{
	struct sender *healthy;
	u64 baseline_ns;

	config->node_count = 500;
	simulation_start(config, 0);
	healthy = start_stream(0, 1, 1, 64);
	healthy->interval_ns = 10 * MS;
	require_all_delivered(SECOND);
	baseline_ns = measure_latency(healthy);
	for (u32 id = 2; id < config->node_count; id++) {
		node_crash(get_node(id));
		start_stream(0, id, 1, KIB);
	}
	require(measure_latency(healthy) <= baseline_ns + US,
		"latency to the healthy peer is %llu ns, expected at most %llu",
		healthy->checker.max_latency_ns, baseline_ns + US);
	require(get_node(0)->connect_count < 15ULL * config->node_count,
		"%llu connection attempts, expected under 15 per node", get_node(0)->connect_count);
	require(run_until_complete(60 * SECOND) &&
		get_totals().failed_count == config->node_count - 2 &&
		sim.error_mask == get_error_bit(EHOSTUNREACH),
		"%llu datagrams failed, expected %u with EHOSTUNREACH", get_totals().failed_count,
		config->node_count - 2);
}

static void restart_in_mid_stream(struct config *config, void (*stop)(struct node *node))
{
	struct sender *sender;
	u32 arrived_count;

	config->bandwidth_bps = GBIT;
	simulation_start(config, 0);
	sender = start_stream(0, 1, UNLIMITED, 100 * KIB);
	run_for(50 * MS);
	stop(get_node(1));
	run_for(300 * MS);
	arrived_count = sender->checker.arrived_count;
	node_boot(get_node(1));
	run_for(SECOND);
	require(sim.error_mask == get_error_bit(ECONNRESET),
		"error_mask is %#x, expected only ECONNRESET", sim.error_mask);
	require(sender->checker.arrived_count > arrived_count,
		"no datagram arrived after the restart");
}

static void reboot_in_mid_stream(struct config *config)
{
	restart_in_mid_stream(config, node_crash);
}

static void reload_in_mid_stream(struct config *config)
{
	restart_in_mid_stream(config, node_unload);
}

static void unload_acks_what_arrived(struct config *config)
{
	struct sender *sender;

	simulation_start(config, 0);
	sender = start_stream(0, 1, 10, 64);
	while (sender->checker.arrived_count < 10)
		require(run_next_event(get_time_ns() + SECOND), "%u datagrams arrived, expected 10",
			sender->checker.arrived_count);
	require(sender->checker.completed_count < 10, "all datagrams were acked before the unload");
	node_unload(get_node(1));
	require_all_delivered(MS);
}

static void peer_crashes_while_window_is_closed(struct config *config)
{
	struct sender *sender;

	config->rcvbuf = 64 * KIB;
	config->max_retries = U32_MAX;
	simulation_start(config, 0);
	sender = start_stream(0, 1, 100, 8 * KIB);
	receiver_set_stopped(get_node(1)->receivers[0], true);
	require(!run_until_complete(200 * SECOND) && !sender->checker.failed_count,
		"traffic to a stopped receiver completed or failed, expected it to block");
	node_crash(get_node(1));
	require(run_until_complete((config->tunables.peer_timeout_ms + 1000) * MS) &&
		sender->checker.last_error == EHOSTUNREACH,
		"sender got error %d, expected EHOSTUNREACH", sender->checker.last_error);
}

static void watcher_gets_events_for_idle_peer(struct config *config)
{
	struct peer *peer;

	simulation_start(config, 0);
	peer_watch(get_node(0), get_node(1), true);
	peer = get_node(0)->peers[1];
	run_for(200 * SECOND);
	require(peer->last_event == RDG_PEER_UP && get_node(0)->connect_count == 1,
		"last event is %d after %llu connection attempts, expected RDG_PEER_UP after 1",
		peer->last_event, get_node(0)->connect_count);
	node_crash(get_node(1));
	run_for(3 * SECOND);
	require(peer->last_event == RDG_PEER_DOWN, "last event is %d, expected RDG_PEER_DOWN",
		peer->last_event);
	node_boot(get_node(1));
	run_for(SECOND);
	require(peer->last_event == RDG_PEER_UP && peer->restart_count == 1,
		"last event is %d after %u restarts, expected RDG_PEER_UP after 1",
		peer->last_event, peer->restart_count);
}

static u64 get_memory_usage(const struct node *node)
{
	return node->state_bytes.value + node->buffer_bytes.value;
}

static void idle_peer_memory_is_reclaimed(struct config *config)
{
	config->rail_count = 2;
	simulation_start(config, 0);
	start_pattern(PATTERN_ALL_TO_ALL, 4, 20, MIB);
	require_all_delivered(SECOND);
	require(get_memory_usage(get_node(0)) > IDLE_PEER_LIMIT,
		"memory usage under load is %llu bytes, expected over %u",
		get_memory_usage(get_node(0)), IDLE_PEER_LIMIT);
	run_for(10 * SECOND);
	tap_print_comment("an idle peer on two rails holds %llu KiB",
			  get_memory_usage(get_node(0)) / KIB);
	for_each_node(node)
		require(get_memory_usage(node) <= IDLE_PEER_LIMIT,
			"idle peer uses %llu bytes, expected at most %u", get_memory_usage(node),
			IDLE_PEER_LIMIT);
	run_for(config->tunables.idle_ms * MS + 10 * SECOND);
	for_each_node(node)
		require(!get_memory_usage(node), "%llu bytes remain after idle_ms, expected 0",
			get_memory_usage(node));
}

/* Send a record of a random type with small random fields, and usually a correct length. */
static void send_random_record(struct mock_peer *mock_peer)
{
	u8 bytes[200] = {};
	struct rdg_wire_record *record = (void *)bytes;
	u32 len = sizeof(*record) + get_random_below(sizeof(bytes) - sizeof(*record));

	for (u32 i = 3; i < len; i += 4)
		bytes[i] = get_random_bool(500) ? get_random_below(4) : 0;
	record->type = get_random_below(RDG_RECORD_TYPES + 1);
	record->length = cpu_to_be32(get_random_bool(900) ? len : get_random_below(2 * len));
	mock_peer_send(mock_peer, bytes, len);
}

static void invalid_frames_affect_no_other_peer(struct config *config)
{
	struct rdg_wire_hello hello;
	struct mock_peer mock_peer;
	u32 protocol_error_count = 0;

	config->node_count = 3;
	simulation_start(config, 0);
	start_stream(1, 0, UNLIMITED, KIB)->interval_ns = 100 * US;
	mock_peer_init(&mock_peer, get_node(2), get_node(0));
	hello = mock_peer_make_hello();
	for (u32 i = 0; i < 20000; i++) {
		if (!mock_peer.qp) {
			protocol_error_count += mock_peer.error == EPROTO;
			mock_peer_connect(&mock_peer, &hello);
		}
		send_random_record(&mock_peer);
		run_for(20 * US);
	}
	require(protocol_error_count, "no invalid frame closed its connection with EPROTO");
	require_all_delivered(SECOND);
	require(get_totals().max_latency_ns < 2 * MS,
		"latency of the other peer is %llu us, expected under 2000",
		get_totals().max_latency_ns / US);
	node_crash(get_node(0));
}

const struct scenario peer_scenarios[] = {
	SCENARIO(dead_peers_delay_no_other_peer),
	SCENARIO(reboot_in_mid_stream),
	SCENARIO(reload_in_mid_stream),
	SCENARIO(unload_acks_what_arrived),
	SCENARIO(peer_crashes_while_window_is_closed),
	SCENARIO(watcher_gets_events_for_idle_peer),
	SCENARIO(idle_peer_memory_is_reclaimed),
	SCENARIO(invalid_frames_affect_no_other_peer),
	{}
};
