// SPDX-License-Identifier: GPL-2.0
/* Scenarios for the floating address. Node 0 sends to it, and node 1 is its first owner. */
#include "sim.h"

static struct sender *start_cluster(struct config *config, u32 rails, bool address_is_lowest)
{
	struct sender *sender;

	config->node_count = 3;
	config->rail_count = rails;
	simulation_start(config, 0);
	for_each_node(node)
		receiver_new(node, 0);
	floating_create(get_node(1), address_is_lowest);
	sender = start_stream(0, 1, 1, KIB);
	sender->to_floating = true;
	sender->interval_ns = MS;
	require_all_delivered(SECOND);
	run_for(100 * MS);
	return sender;
}

static u64 get_received_count(u32 id)
{
	return get_node(id)->receivers[0]->datagram_count;
}

/* Move the address to node 2, and return the time until the first datagram arrives there. */
static u64 move_under_traffic(struct sender *sender, bool deletes)
{
	u64 moved_at_ns;

	sender_set_remaining(sender, UNLIMITED);
	run_for(100 * MS);
	floating_move(get_node(2), deletes);
	moved_at_ns = get_time_ns();
	while (!get_received_count(2))
		require(run_next_event(moved_at_ns + 5 * SECOND),
			"the new owner received nothing within 5 s");
	return get_time_ns() - moved_at_ns;
}

static void require_move_within(struct config *config, bool deletes, u64 limit_ns)
{
	u64 max_ns = 0;

	for (u32 variant = 0; variant < 4; variant++) {
		struct sender *sender = start_cluster(config, 1 + variant % 2, variant / 2);

		max_ns = max(max_ns, move_under_traffic(sender, deletes));
	}
	tap_print_comment("the new owner receives after %llu ms at worst", max_ns / MS);
	require(max_ns < limit_ns, "failover took %llu ms, expected under %llu", max_ns / MS,
		limit_ns / MS);
}

static void deleted_address_fails_over(struct config *config)
{
	require_move_within(config, true, SECOND);
}

static void unreachable_address_fails_over(struct config *config)
{
	require_move_within(config, false, 1500 * MS);
}

/* The sender has no open flow, and its second rail still reaches the former owner. */
static void idle_sender_finds_the_new_owner(struct config *config)
{
	for (u32 address_is_lowest = 0; address_is_lowest < 2; address_is_lowest++) {
		struct sender *sender = start_cluster(config, 2, address_is_lowest);

		sender_close(sender);
		floating_move(get_node(2), false);
		run_for(5 * SECOND);
		sender_set_remaining(sender, 1);
		require_all_delivered(SECOND);
		require(get_received_count(2) == 1, "node 2 received %llu datagrams, expected 1",
			get_received_count(2));
	}
}

/* The new owner accepts later than the former one, because it first requests a smaller MTU. */
static void sender_with_no_connection_tries_the_address_first(struct config *config)
{
	struct sender *sender = start_cluster(config, 2, false);
	struct peer *peer = get_node(0)->peers[get_index_to_floating()];

	peer_lock(peer);
	rdg_assoc_close_conns(&peer->assoc, EIO);
	peer_unlock(peer);
	get_node(2)->path_mtu--;
	floating_move(get_node(2), false);
	run_for(5 * SECOND);
	sender_set_remaining(sender, 1);
	require_all_delivered(SECOND);
	require(get_received_count(2) == 1, "node 2 received %llu datagrams, expected 1",
		get_received_count(2));
}

static void unsent_datagrams_follow_the_address_to_their_own_host(struct config *config)
{
	struct sender *sender = start_cluster(config, 1, false);

	node_crash(get_node(1));
	run_for(4 * SECOND);
	sender_set_remaining(sender, 10);
	run_for(SECOND);
	floating_move(get_node(0), true);
	require_all_delivered(MS);
	run_for(MS);
	require(get_received_count(0) == 10, "node 0 received %llu datagrams, expected 10",
		get_received_count(0));
}

static void waiting_datagrams_follow_the_address_from_their_own_host(struct config *config)
{
	struct sender *sender = start_cluster(config, 1, false);

	floating_move(get_node(0), true);
	receiver_resize(get_node(0)->receivers[0], 2 * KIB);
	receiver_set_stopped(get_node(0)->receivers[0], true);
	sender_set_remaining(sender, 10);
	run_for(SECOND);
	floating_move(get_node(2), true);
	require_all_delivered(SECOND);
	require(get_received_count(2) == 9, "node 2 received %llu datagrams, expected 9",
		get_received_count(2));
}

static void address_failback_loses_nothing(struct config *config)
{
	struct sender *sender = start_cluster(config, 2, false);

	node_crash(get_node(2));
	sender_set_remaining(sender, 1000);
	run_for(100 * MS);
	floating_move(get_node(2), true);
	run_for(30 * SECOND);
	require(sender->checker.arrived_count < 200,
		"%u datagrams arrived, expected under 200 once the address was deleted",
		sender->checker.arrived_count);
	floating_move(get_node(1), true);
	require_all_delivered(SECOND);
}

const struct scenario address_scenarios[] = {
	SCENARIO(deleted_address_fails_over),
	SCENARIO(unreachable_address_fails_over),
	SCENARIO(idle_sender_finds_the_new_owner),
	SCENARIO(sender_with_no_connection_tries_the_address_first),
	SCENARIO(unsent_datagrams_follow_the_address_to_their_own_host),
	SCENARIO(waiting_datagrams_follow_the_address_from_their_own_host),
	SCENARIO(address_failback_loses_nothing),
	{}
};
