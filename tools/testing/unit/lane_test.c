// SPDX-License-Identifier: GPL-2.0
/* Tests of lanes: which one a flow selects, and how a lane differs from lane 0. */
#include "proto/lane.h"
#include "unit.h"

#define MIN_LOAD	3200U
#define FLOW_COUNT	40

static u8 select_lane(u32 load0, u32 load1, u8 current_lane, u32 flow_load)
{
	return rdg_lanes_select(&(struct rdg_lane_loads){ { load0, load1 } }, 2, MIN_LOAD,
				current_lane, flow_load);
}

static void only_competing_busy_flows_leave_lane_0(void **state)
{
	assert_int_equal(select_lane(MIN_LOAD, 0, 0, MIN_LOAD / 2), 1);
	assert_int_equal(select_lane(MIN_LOAD - 1, 0, 0, MIN_LOAD / 2), 0);
	assert_int_equal(select_lane(U32_MAX, 0, 0, U32_MAX), 0);
	assert_int_equal(select_lane(MIN_LOAD, 0, 0, MIN_LOAD / RDG_BUSY_FLOW_DIVISOR - 1), 0);
}

static void flow_returns_once_it_does_not_compete(void **state)
{
	assert_int_equal(select_lane(MIN_LOAD, MIN_LOAD, 1, MIN_LOAD), 1);
	assert_int_equal(select_lane(0, MIN_LOAD, 1, MIN_LOAD), 0);
	assert_int_equal(select_lane(MIN_LOAD / 5, MIN_LOAD / 5, 1, MIN_LOAD / 5), 0);
}

static void flow_leaves_a_lane_that_is_no_longer_allowed(void **state)
{
	struct rdg_lane_loads lanes = { { 2 * MIN_LOAD, MIN_LOAD, MIN_LOAD } };

	assert_int_equal(rdg_lanes_select(&lanes, 2, MIN_LOAD, 2, MIN_LOAD), 1);
}

/* Let each flow select a lane, and return the number that moved. */
static u32 run_balancing_round(struct rdg_lane_loads *lanes, u8 *flow_lanes)
{
	u32 move_count = 0;

	for (u32 i = 0; i < FLOW_COUNT; i++) {
		u32 load = MIN_LOAD + i * 100;
		u8 lane = rdg_lanes_select(lanes, RDG_LANES, MIN_LOAD, flow_lanes[i], load);

		rdg_lanes_move_load(lanes, flow_lanes[i], lane, load);
		move_count += lane != flow_lanes[i];
		flow_lanes[i] = lane;
	}
	return move_count;
}

static void many_flows_settle_on_all_lanes(void **state)
{
	u32 total_load = FLOW_COUNT * (MIN_LOAD + (FLOW_COUNT - 1) * 50);
	struct rdg_lane_loads lanes = { { total_load } };
	u8 flow_lanes[FLOW_COUNT] = {};

	assert_in_range(run_balancing_round(&lanes, flow_lanes), FLOW_COUNT / 2, FLOW_COUNT);
	run_balancing_round(&lanes, flow_lanes);
	assert_int_equal(run_balancing_round(&lanes, flow_lanes), 0);
	for (u32 i = 0; i < RDG_LANES; i++)
		assert_in_range(lanes.loads[i], total_load / RDG_LANES / 2,
				total_load / RDG_LANES * 3 / 2);
}

static void lanes_need_the_feature(void **state)
{
	mock_peer.features = RDG_WIRE_FEATURES & ~RDG_FEATURE_LANES;
	connect_mock_peer();
	assert_false(rdg_assoc_supports_lanes(get_assoc()));
	rdg_assoc_find_up_conn(get_assoc())->features |= RDG_FEATURE_LANES;
	assert_true(rdg_assoc_supports_lanes(get_assoc()));
}

static void hello_for_another_lane_is_stale(void **state)
{
	struct rdg_wire_hello hello = mock_peer_make_hello();

	hello.lane_and_class = RDG_HELLO_LANE_UNIT;
	assert_int_equal(mock_peer_connect(&mock_peer, &hello), RDG_HELLO_STALE);
}

static void lane_0_stays_open_while_it_has_lanes(void **state)
{
	connect_mock_peer();
	peer_lock(to_peer(get_assoc()));
	rdg_assoc_update_lane_count(get_assoc(), true);
	peer_unlock(to_peer(get_assoc()));
	run_with_keepalive(2 * MS * sim.config.tunables.idle_ms);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE_REQUEST], 0);

	peer_lock(to_peer(get_assoc()));
	rdg_assoc_update_lane_count(get_assoc(), false);
	peer_unlock(to_peer(get_assoc()));
	run_with_keepalive(100 * MS);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE_REQUEST], 1);
}

static void request_lane(void)
{
	struct peer *peer = peer_get(node_under_test, mock_peer.node);

	peer_lock(peer);
	peer->assoc.lane = 1;
	assert_false(rdg_lane_prepare(&peer->assoc, 0));
	peer_unlock(peer);
	run_for(10 * US);
}

static void requested_lane_connects_and_expires(void **state)
{
	struct rdg_wire_hello hello;

	request_lane();
	rdg_conn_write_hello(list_first_entry(&get_assoc()->conns, struct rdg_conn, node), &hello);
	assert_int_equal(rdg_hello_get_lane(&hello), 1);
	run_for(1100 * MS);
	assert_null(node_under_test->peers[1]);
}

/* The environment then moves the flow to lane 0, where the peer's version is known. */
static void version_reject_of_a_lane_fails_no_unsent_datagram(void **state)
{
	struct sender *sender = sender_new(node_under_test, mock_peer.node, 0);
	struct rdg_wire_hello reject;

	request_lane();
	sender_write(sender, 1, 100);
	run_for(US);
	rdg_hello_init(&reject, RDG_HELLO_BAD_VERSION);
	assert_true(mock_peer_reply(&mock_peer, PACKET_REJECT, &reject));
	run_for(10 * MS);
	assert_int_equal(sender_get_txflow(sender)->nr_msgs, 1);
}

int run_lane_tests(void)
{
	const struct CMUnitTest tests[] = {
		UNIT(only_competing_busy_flows_leave_lane_0),
		UNIT(flow_returns_once_it_does_not_compete),
		UNIT(flow_leaves_a_lane_that_is_no_longer_allowed),
		UNIT(many_flows_settle_on_all_lanes),
		UNIT(lanes_need_the_feature),
		UNIT(hello_for_another_lane_is_stale),
		UNIT(lane_0_stays_open_while_it_has_lanes),
		UNIT(requested_lane_connects_and_expires),
		UNIT(version_reject_of_a_lane_fails_no_unsent_datagram),
	};

	return RUN(tests);
}
