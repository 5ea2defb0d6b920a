// SPDX-License-Identifier: GPL-2.0
/* Scenarios for groups whose source is node 0. group_checker.c verifies each delivery. */
#include "sim.h"

#define GROUP_PORT	1

static struct publisher *start_cluster(struct config *config)
{
	struct publisher *publisher;

	config->rcvbuf = 256 * KIB;
	simulation_start(config, 0);
	publisher = publisher_new(get_node(0), GROUP_PORT);
	publisher->min_len = 8 * KIB;
	publisher->max_len = 8 * KIB;
	return publisher;
}

static struct member *add_member(u32 id)
{
	struct member *member = member_new(get_node(id), get_node(0), GROUP_PORT);

	member_join(member);
	return member;
}

static struct member *join_group(u32 id)
{
	struct member *member = add_member(id);

	run_for(10 * MS);
	require(member->state == MEMBER_JOINED, "join did not return within 10 ms");
	return member;
}

static void publish_and_wait(struct publisher *publisher, u32 count)
{
	publisher_write(publisher, count);
	require(run_until_complete(10 * SECOND), "group traffic did not complete within 10 s");
	run_for(10 * MS);
}

static void require_received(const struct member *member, u64 count, u32 gap_count)
{
	require(member->state == MEMBER_JOINED && member->received_count == count &&
		member->gap_count == gap_count,
		"a member in state %d has %llu datagrams and %u gaps, expected %llu and %u",
		member->state, member->received_count, member->gap_count, count, gap_count);
}

static void group_survives_an_outage_within_its_timeout(struct config *config)
{
	struct publisher *publisher = start_cluster(config);
	struct member *member = join_group(1);

	publisher->timeout_ms = U32_MAX;
	member_set_stopped(member, true);
	publisher_write(publisher, 100);
	run_for(MS);
	set_all_ports_down(true);
	member_set_stopped(member, false);
	run_for(1000 * SECOND);
	set_all_ports_down(false);
	publish_and_wait(publisher, 0);
	require_received(member, 100, 0);
}

static void member_gets_error_after_a_longer_outage(struct config *config)
{
	struct publisher *publisher = start_cluster(config);
	struct member *member = join_group(1);

	set_all_ports_down(true);
	publisher_write(publisher, 10);
	run_for(200 * SECOND);
	require(publisher->last_error == EHOSTUNREACH,
		"publisher got error %d, expected EHOSTUNREACH", publisher->last_error);
	set_all_ports_down(false);
	run_for(SECOND);
	require(member->last_error == ETIMEDOUT, "member got error %d, expected ETIMEDOUT",
		member->last_error);
	member_join(member);
	run_for(10 * MS);
	publish_and_wait(publisher, 5);
	require_received(member, 5, 0);
}

static void membership_survives_a_source_restart(struct config *config)
{
	struct publisher *publisher = start_cluster(config);
	struct member *member = join_group(1);

	node_crash(get_node(0));
	node_boot(get_node(0));
	publish_and_wait(publisher, 10);
	run_for(5 * SECOND);
	publish_and_wait(publisher, 5);
	require_received(member, 5, 1);
}

static void cancelled_datagrams_are_a_reported_gap(struct config *config)
{
	struct publisher *publisher = start_cluster(config);
	struct member *member = join_group(1);

	set_all_ports_down(true);
	publisher_write(publisher, 10);
	run_for(5 * SECOND);
	publisher_cancel(publisher);
	set_all_ports_down(false);
	publish_and_wait(publisher, 5);
	require_received(member, 5, 1);
}

/* The first blocked datagram is sent long after those that filled the slow member's queue. */
static void slow_member_is_dropped_and_others_miss_nothing(struct config *config)
{
	for (u32 id = 0; id < 2; id++) {
		struct publisher *publisher = start_cluster(config);
		struct member *slow = join_group(id), *healthy = join_group(id);

		publisher->member_timeout_ms = 500;
		publisher->interval_ns = 10 * MS;
		member_set_stopped(slow, true);
		publish_and_wait(publisher, 100);
		require(slow->last_error == ETIMEDOUT,
			"slow member got error %d, expected ETIMEDOUT", slow->last_error);
		require(get_node(0)->groups->drop_notice_count == 1,
			"source got %u drop notices, expected 1",
			get_node(0)->groups->drop_notice_count);
		require_received(healthy, 100, 0);
	}
}

/* Each datagram takes longer to transmit than a subscription is allowed to block a flow. */
static void rate_limited_publisher_expels_no_subscriber(struct config *config)
{
	struct publisher *publishers[2];
	struct member *member;

	config->tunables.peer_timeout_ms = 500;
	publishers[0] = start_cluster(config);
	publishers[1] = publisher_new(get_node(0), GROUP_PORT);
	member = join_group(1);
	get_node(0)->classes.class[0].max_rate = MIB;
	for (u32 i = 0; i < ARRAY_SIZE(publishers); i++) {
		publishers[i]->min_len = 4 * MIB;
		publishers[i]->max_len = 4 * MIB;
		publisher_write(publishers[i], 1);
	}
	publish_and_wait(publishers[0], 1);
	require_received(member, 2, 0);
}

static void refused_join_is_retried(struct config *config)
{
	struct member *member;

	start_cluster(config);
	get_node(0)->max_rxflows = 0;
	member = add_member(1);
	run_for(SECOND);
	require(member->state == MEMBER_JOINING, "member is in state %d, expected MEMBER_JOINING",
		member->state);
	get_node(0)->max_rxflows = U32_MAX;
	run_for(6 * SECOND);
	require_received(member, 0, 0);
}

/* The source's association is reset after its reply is queued, but before that is transmitted. */
static void join_ignores_a_reply_from_before_a_reset(struct config *config)
{
	struct member *member;
	struct peer *peer;

	start_cluster(config);
	member = add_member(1);
	while (!event_is_pending(&get_node(0)->groups->control_work))
		require(run_next_event(get_time_ns() + SECOND),
			"no join request arrived within 1 s");
	peer = get_node(0)->peers[1];
	peer_lock(peer);
	rdg_assoc_start_close(&peer->assoc);
	peer_unlock(peer);
	/* The join that follows the reset is refused. */
	get_node(0)->max_rxflows = 0;
	run_for(3 * SECOND);
	require(member->state == MEMBER_JOINING, "join returned, but the source has no subscriber");
}

static void large_group_is_served_in_batches(struct config *config)
{
	struct publisher *publisher = start_cluster(config);
	struct member *member;

	for (u32 i = 1; i < 10000; i++)
		add_member(1);
	join_group(1);
	publish_and_wait(publisher, 50);
	list_for_each_entry(member, &get_node(1)->groups->members, node_link)
		require_received(member, 50, 0);
	require(get_node(0)->ports[0].tx_bytes < 2 * 50 * publisher->max_len,
		"%llu bytes were sent, expected one copy of each datagram",
		get_node(0)->ports[0].tx_bytes);
}

const struct scenario group_scenarios[] = {
	SCENARIO(group_survives_an_outage_within_its_timeout),
	SCENARIO(member_gets_error_after_a_longer_outage),
	SCENARIO(membership_survives_a_source_restart),
	SCENARIO(cancelled_datagrams_are_a_reported_gap),
	SCENARIO(slow_member_is_dropped_and_others_miss_nothing),
	SCENARIO(rate_limited_publisher_expels_no_subscriber),
	SCENARIO(refused_join_is_retried),
	SCENARIO(join_ignores_a_reply_from_before_a_reset),
	SCENARIO(large_group_is_served_in_batches),
	{}
};
