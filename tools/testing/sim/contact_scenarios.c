// SPDX-License-Identifier: GPL-2.0
/* Scenarios of first contact with many nodes, on devices whose control commands take 1 ms. */
#include "sim.h"

#define NODE_COUNT		1024
#define STREAM_INTERVAL_NS	(5 * MS)
#define CONTACT_TIMEOUT_NS	(40 * SECOND)

/* Start the cluster, with an established stream from node 0 to node 1, and return that. */
static struct sender *start_cluster(struct config *config)
{
	struct sender *stream;

	config->node_count = NODE_COUNT;
	config->command_ns = MS;
	simulation_start(config, 0);
	stream = start_stream(0, 1, 1, 64);
	require_all_delivered(SECOND);
	stream->checker.max_stall_ns = 0;
	stream->interval_ns = STREAM_INTERVAL_NS;
	sender_set_remaining(stream, UNLIMITED);
	return stream;
}

static void send_to_other_nodes(void)
{
	for (u32 id = 2; id < NODE_COUNT; id++)
		start_stream(0, id, 1, KIB);
}

/* Run until only @stream has data left. Require under @attempt_limit attempts for each peer. */
static void require_contact_completes(const struct sender *stream, u64 start_ns,
				      double attempt_limit)
{
	double attempts_per_peer;

	while (get_totals().arrived_count - stream->checker.arrived_count < NODE_COUNT - 2) {
		require(get_time_ns() - start_ns < CONTACT_TIMEOUT_NS,
			"first contact did not complete within %llu ms", CONTACT_TIMEOUT_NS / MS);
		run_for(50 * MS);
	}
	require_all_delivered(SECOND);
	attempts_per_peer = (double)get_total_connects() / (NODE_COUNT - 1);
	tap_print_comment("%.2f attempts for each peer in %llu ms; the stream stalled for %llu us",
			  attempts_per_peer, (get_time_ns() - start_ns) / MS,
			  stream->checker.max_stall_ns / US);
	require(attempts_per_peer < attempt_limit,
		"%.2f attempts for each peer, expected under %.2f", attempts_per_peer,
		attempt_limit);
}

static void require_stall_below(const struct sender *stream, u64 limit_ns)
{
	require(stream->checker.max_stall_ns < limit_ns,
		"the stream stalled for %llu us, expected under %llu",
		stream->checker.max_stall_ns / US, limit_ns / US);
}

static void one_node_contacts_all(struct config *config)
{
	struct sender *stream = start_cluster(config);

	send_to_other_nodes();
	require_contact_completes(stream, get_time_ns(), 1.1);
	require_stall_below(stream, MS);
}

/* All the addresses are on one device, which accepts more slowly than admissions time out. */
static void slow_listener_paces_first_contacts(struct config *config)
{
	struct sender *stream = start_cluster(config);
	struct device *device = get_node(2)->ports[0].device;

	device->command_ns = 5 * MS;
	for (u32 id = 3; id < NODE_COUNT; id++)
		get_node(id)->ports[0].device = device;
	send_to_other_nodes();
	require_contact_completes(stream, get_time_ns(), 1.1);
	require_stall_below(stream, MS);
}

static void all_nodes_contact_one(struct config *config)
{
	struct sender *stream = start_cluster(config);

	for (u32 id = 2; id < NODE_COUNT; id++)
		start_stream(id, 0, 1, KIB);
	require_contact_completes(stream, get_time_ns(), 2);
	require_stall_below(stream, MS);
}

/* The reconnect waits for the attempts that are admitted, and not for all that are queued. */
static void reconnect_overtakes_first_contacts(struct config *config)
{
	struct sender *stream = start_cluster(config);
	u64 start_ns = get_time_ns();

	send_to_other_nodes();
	run_for(SECOND);
	peer_fail_connections(get_node(0), get_node(1));
	require_contact_completes(stream, start_ns, 1.1);
	require_stall_below(stream, 250 * MS);
}

/* Both ends of each pair make an attempt, unless the other's request arrives before admission. */
static void simultaneous_contacts_are_not_repeated(struct config *config)
{
	const u32 pair_count = 64 * 63 / 2;

	config->node_count = 64;
	config->command_ns = MS;
	simulation_start(config, 0);
	start_pattern(PATTERN_ALL_TO_ALL, 1, 1, KIB);
	require_all_delivered(SECOND);
	tap_print_comment("%.2f attempts for each pair", (double)get_total_connects() / pair_count);
	require(get_total_connects() < pair_count * 7ULL / 4,
		"%llu attempts for %u pairs, expected under 1.75 for each", get_total_connects(),
		pair_count);
}

const struct scenario contact_scenarios[] = {
	SCENARIO(one_node_contacts_all),
	SCENARIO(slow_listener_paces_first_contacts),
	SCENARIO(all_nodes_contact_one),
	SCENARIO(reconnect_overtakes_first_contacts),
	SCENARIO(simultaneous_contacts_are_not_repeated),
	{}
};
