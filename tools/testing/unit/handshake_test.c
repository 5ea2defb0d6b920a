// SPDX-License-Identifier: GPL-2.0
/* Tests of hellos, nonces and the closing of an idle association. */
#include "unit.h"

static enum rdg_hello_status connect_with_nonces(u64 from, u64 to)
{
	struct rdg_wire_hello hello = mock_peer_make_hello();

	hello.src_nonce = cpu_to_be64(from);
	hello.dst_nonce = cpu_to_be64(to);
	return mock_peer_connect(&mock_peer, &hello);
}

static void accept_carries_both_nonces(void **state)
{
	connect_mock_peer();
	assert_int_equal(be64_to_cpu(mock_peer.hello.dst_nonce), MOCK_PEER_NONCE);
	assert_int_equal(be64_to_cpu(mock_peer.hello.src_nonce), get_assoc()->session.nonce);
	assert_int_equal(mock_peer.qp->conn.state, RDG_CONN_UP);
	assert_int_equal(mock_peer.records[RDG_RECORD_ADDR_LIST], 1);
}

static void newer_peer_with_a_common_version_is_accepted(void **state)
{
	struct rdg_wire_hello hello = mock_peer_make_hello();

	hello.version_max = RDG_WIRE_VERSION_MAX + 1;
	hello.features = cpu_to_be32(U32_MAX);
	assert_int_equal(mock_peer_connect(&mock_peer, &hello), RDG_HELLO_OK);
	assert_int_equal(mock_peer.hello.version_max, RDG_WIRE_VERSION_MAX);
}

static void invalid_hello_is_refused_without_allocation(void **state)
{
	struct rdg_wire_hello hellos[9];

	for (u32 i = 0; i < ARRAY_SIZE(hellos); i++)
		hellos[i] = mock_peer_make_hello();
	hellos[0].magic = 0;
	hellos[1].version_min = RDG_WIRE_VERSION_MAX + 1;
	hellos[2].version_max = RDG_WIRE_VERSION_MIN - 1;
	hellos[3].src_nonce = 0;
	hellos[4].frame_bytes = cpu_to_be32(RDG_MIN_FRAME - 1);
	hellos[5].credits = cpu_to_be16(RDG_MIN_CREDITS - 1);
	hellos[6].credits = cpu_to_be16(RDG_MAX_CREDITS + 1);
	hellos[7].lane_and_class = RDG_CLASSES;
	hellos[8].lane_and_class = RDG_LANES * RDG_HELLO_LANE_UNIT;
	for (u32 i = 0; i < ARRAY_SIZE(hellos); i++)
		assert_int_equal(mock_peer_connect(&mock_peer, &hellos[i]), RDG_HELLO_BAD_VERSION);
	assert_int_equal(node_under_test->state_bytes.peak, 0);
}

static void hello_to_an_old_nonce_is_stale(void **state)
{
	assert_int_equal(connect_with_nonces(MOCK_PEER_NONCE, 1), RDG_HELLO_STALE);
	assert_null(node_under_test->peers[1]);
}

static void new_nonce_cannot_replace_a_responsive_peer(void **state)
{
	connect_mock_peer();
	for (u32 i = 0; i < 5; i++) {
		assert_int_equal(connect_with_nonces(7, 0), RDG_HELLO_BUSY);
		run_with_keepalive(200 * MS);
	}
	assert_int_equal(get_assoc()->session.peer_nonce, MOCK_PEER_NONCE);
}

static void new_nonce_replaces_a_peer_that_fails_its_probe(void **state)
{
	u64 old_nonce;

	connect_mock_peer();
	run_with_keepalive(MS);
	old_nonce = get_assoc()->session.nonce;
	assert_int_equal(connect_with_nonces(7, 0), RDG_HELLO_BUSY);
	assert_int_equal(connect_with_nonces(7, 0), RDG_HELLO_BUSY);
	run_for(200 * MS);
	assert_int_equal(connect_with_nonces(7, 0), RDG_HELLO_OK);
	assert_int_not_equal(get_assoc()->session.nonce, old_nonce);
}

static void one_delayed_request_causes_no_reset(void **state)
{
	connect_mock_peer();
	qp_close(mock_peer.qp, EIO);
	assert_int_equal(connect_with_nonces(7, 0), RDG_HELLO_BUSY);
	assert_int_equal(connect_with_nonces(MOCK_PEER_NONCE, get_assoc()->session.nonce),
			 RDG_HELLO_OK);
}

static void requests_to_an_old_nonce_cause_no_reset(void **state)
{
	connect_mock_peer();
	qp_close(mock_peer.qp, EIO);
	assert_int_equal(connect_with_nonces(7, 1), RDG_HELLO_STALE);
	assert_int_equal(connect_with_nonces(7, 1), RDG_HELLO_STALE);
	assert_int_equal(get_assoc()->session.peer_nonce, MOCK_PEER_NONCE);
}

static void reconnect_just_before_the_timeout_succeeds(void **state)
{
	connect_mock_peer();
	qp_close(mock_peer.qp, EIO);
	run_for((sim.config.tunables.peer_timeout_ms - 1) * MS);
	assert_int_equal(connect_with_nonces(MOCK_PEER_NONCE, get_assoc()->session.nonce),
			 RDG_HELLO_OK);
	run_for(10 * MS);
	assert_non_null(mock_peer.qp);
}

static void additional_rail_needs_both_nonces(void **state)
{
	struct rdg_wire_hello hello = mock_peer_make_hello();

	connect_mock_peer();
	hello.handle = cpu_to_be32(get_assoc()->handle);
	assert_int_equal(mock_peer_connect(&mock_peer, &hello), RDG_HELLO_STALE);
	hello.dst_nonce = cpu_to_be64(get_assoc()->session.nonce);
	assert_int_equal(mock_peer_connect(&mock_peer, &hello), RDG_HELLO_OK);
}

static void lower_address_wins_simultaneous_connects(void **state)
{
	peer_watch(node_under_test, mock_peer.node, true);
	run_for(10 * US);
	assert_int_equal(node_under_test->connect_count, 1);
	assert_int_equal(connect_with_nonces(MOCK_PEER_NONCE, 0), RDG_HELLO_BUSY);
}

static void assert_refusal_reported(enum rdg_hello_status status, int error)
{
	struct sender *sender = sender_new(node_under_test, mock_peer.node, 0);
	struct rdg_wire_hello hello;

	sender_write(sender, 3, 10);
	run_for(10 * US);
	rdg_hello_init(&hello, status);
	assert_true(mock_peer_reply(&mock_peer, PACKET_REJECT, &hello));
	assert_int_equal(sender->checker.failed_count, 3);
	assert_int_equal(sender->checker.last_error, error);
}

static void denial_is_eacces(void **state)
{
	assert_refusal_reported(RDG_HELLO_DENIED, EACCES);
}

static void no_common_version_is_eproto(void **state)
{
	assert_refusal_reported(RDG_HELLO_BAD_VERSION, EPROTO);
}

static void close_request_is_accepted_when_idle(void **state)
{
	connect_mock_peer();
	run_with_keepalive(SECOND);
	send_empty_record(RDG_RECORD_CLOSE_REQUEST);
	run_with_keepalive(SECOND);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE], 1);
	assert_null(node_under_test->peers[1]);
}

static void close_request_is_declined_on_a_new_connection(void **state)
{
	connect_mock_peer();
	send_empty_record(RDG_RECORD_CLOSE_REQUEST);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE_REJECT], 1);
}

static void close_request_is_declined_on_a_silent_connection(void **state)
{
	connect_mock_peer();
	run_for(SECOND);
	assert_int_equal(mock_peer.qp->conn.state, RDG_CONN_SILENT);
	send_empty_record(RDG_RECORD_CLOSE_REQUEST);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE_REJECT], 1);
}

static void close_request_is_declined_while_watched(void **state)
{
	connect_mock_peer();
	run_with_keepalive(SECOND);
	peer_watch(node_under_test, mock_peer.node, true);
	send_empty_record(RDG_RECORD_CLOSE_REQUEST);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE_REJECT], 1);
	assert_int_equal(mock_peer.records[RDG_RECORD_CLOSE], 0);
}

static void close_and_assert_no_conns(struct peer *peer)
{
	rdg_assoc_start_close(&peer->assoc);
	assert_true(list_empty(&peer->assoc.conns));
}

static void close_abandons_connection_attempts(void **state)
{
	peer_watch(node_under_test, mock_peer.node, true);
	run_for(10 * US);
	assert_false(list_empty(&get_assoc()->conns));
	node_visit_peers(node_under_test, close_and_assert_no_conns);
}

static void late_first_pong_does_not_lengthen_the_probe_timeout(void **state)
{
	struct rdg_wire_frame pong = { .flags = RDG_FRAME_PONG };

	connect_mock_peer();
	run_for(900 * MS);
	mock_peer_send_frame(&mock_peer, &pong, sizeof(pong));
	assert_int_equal(mock_peer.qp->conn.state, RDG_CONN_UP);
	run_for(500 * MS);
	assert_int_equal(mock_peer.qp->conn.state, RDG_CONN_SILENT);
}

int run_handshake_tests(void)
{
	const struct CMUnitTest handshake[] = {
		UNIT(accept_carries_both_nonces),
		UNIT(newer_peer_with_a_common_version_is_accepted),
		UNIT(invalid_hello_is_refused_without_allocation),
		UNIT(hello_to_an_old_nonce_is_stale),
		UNIT(new_nonce_cannot_replace_a_responsive_peer),
		UNIT(new_nonce_replaces_a_peer_that_fails_its_probe),
		UNIT(one_delayed_request_causes_no_reset),
		UNIT(requests_to_an_old_nonce_cause_no_reset),
		UNIT(reconnect_just_before_the_timeout_succeeds),
		UNIT(additional_rail_needs_both_nonces),
		UNIT(lower_address_wins_simultaneous_connects),
		UNIT(denial_is_eacces),
		UNIT(no_common_version_is_eproto),
		UNIT(close_request_is_accepted_when_idle),
		UNIT(close_request_is_declined_on_a_new_connection),
		UNIT(close_request_is_declined_on_a_silent_connection),
		UNIT(close_request_is_declined_while_watched),
		UNIT(close_abandons_connection_attempts),
		UNIT(late_first_pong_does_not_lengthen_the_probe_timeout),
	};

	return RUN(handshake);
}
