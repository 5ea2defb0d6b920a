// SPDX-License-Identifier: GPL-2.0
/* Tests of malformed frames, credits and the heartbeat. */
#include "unit.h"

static void frame_shorter_than_its_header_is_rejected(void **state)
{
	connect_mock_peer();
	mock_peer_send_frame(&mock_peer, "\0\0", sizeof(struct rdg_wire_frame) - 1);
	assert_protocol_error();
}

static void excess_credit_is_rejected(void **state)
{
	connect_mock_peer();
	mock_peer.credits = RDG_MAX_CREDITS;
	mock_peer_send(&mock_peer, NULL, 0);
	assert_protocol_error();
}

static void assert_record_is_rejected(enum rdg_record_type type, u32 length_field, u32 sent_len)
{
	struct data_record data = { .header.record = make_record(type, length_field) };

	connect_mock_peer();
	mock_peer_send(&mock_peer, &data, sent_len);
	assert_protocol_error();
}

static void record_of_wrong_length_is_rejected(void **state)
{
	const u32 header = sizeof(struct rdg_wire_record);

	assert_record_is_rejected(RDG_RECORD_CLOSE_REJECT, 0, header);
	assert_record_is_rejected(RDG_RECORD_CLOSE_REJECT, header + 1, header);
	assert_record_is_rejected(RDG_RECORD_CLOSE_REJECT, U32_MAX, header);
	assert_record_is_rejected(RDG_RECORD_CLOSE_REJECT, header, header + 1);
}

static void record_too_short_for_its_type_is_rejected(void **state)
{
	const u32 sizes[] = {
		[RDG_RECORD_DATA] = sizeof(struct rdg_wire_data),
		[RDG_RECORD_STATUS] = sizeof(struct rdg_wire_status),
		[RDG_RECORD_ADDR_LIST] = sizeof(struct rdg_wire_addr_list),
		[RDG_RECORD_REQUEST] = sizeof(struct rdg_wire_request),
		[RDG_RECORD_RESULT] = sizeof(struct rdg_wire_result),
		[RDG_RECORD_SLOTS] = sizeof(struct rdg_wire_slots),
	};

	for (u32 type = RDG_RECORD_DATA; type < ARRAY_SIZE(sizes); type++)
		if (sizes[type])
			assert_record_is_rejected(type, sizes[type] - 1, sizes[type] - 1);
}

static void unknown_record_is_rejected(void **state)
{
	connect_mock_peer();
	send_empty_record(RDG_RECORD_TYPES);
	assert_protocol_error();
}

static void send_ports(u8 count, u8 prefix_len)
{
	struct rdg_wire_addr_list ports = {
		.record = make_record(RDG_RECORD_ADDR_LIST, sizeof(ports)),
		.handle = cpu_to_be32(1),
		.serial = cpu_to_be32(1),
		.count = count,
		.addrs[0].prefix_len = prefix_len,
	};

	memcpy(ports.addrs[0].addr, &mock_peer.node->ports[1].ip, sizeof(ports.addrs[0].addr));
	connect_mock_peer();
	mock_peer_send(&mock_peer, &ports, sizeof(ports));
	run_with_keepalive(MS);
}

static void port_on_a_shared_subnet_is_connected(void **state)
{
	send_ports(1, port_get_prefix_len());
	assert_int_equal(node_under_test->connect_count, 1);
}

static void invalid_ports_are_rejected(void **state)
{
	send_ports(RDG_MAX_ADDRS + 1, 0);
	assert_protocol_error();
	send_ports(1, 129);
	assert_protocol_error();
}

static void silent_connection_is_marked_then_closed(void **state)
{
	connect_mock_peer();
	run_for(101 * MS);
	assert_int_equal(mock_peer.qp->conn.state, RDG_CONN_SILENT);
	mock_peer_send(&mock_peer, NULL, 0);
	assert_int_equal(mock_peer.qp->conn.state, RDG_CONN_UP);
	run_for(5 * SECOND);
	assert_int_equal(mock_peer.error, ETIMEDOUT);
}

static void credit_requests_add_buffers_up_to_the_limit(void **state)
{
	const struct rdg_wire_frame credit_request = { .flags = RDG_FRAME_CREDIT_REQUEST };

	connect_mock_peer();
	for (u32 i = 0; i < 10; i++) {
		mock_peer_send_frame(&mock_peer, &credit_request, sizeof(credit_request));
		run_with_keepalive(MS);
	}
	assert_int_equal(mock_peer.qp->posted_count, sim.config.tunables.receive_frames);
}

static void wire_structs_have_their_documented_sizes(void **state)
{
	assert_int_equal(sizeof(struct rdg_wire_hello), 40);
	assert_int_equal(sizeof(struct rdg_wire_frame), 4);
	assert_int_equal(sizeof(struct rdg_wire_data), 48);
	assert_int_equal(sizeof(struct rdg_wire_status), 40);
	assert_int_equal(sizeof(struct rdg_wire_addr_list), 85);
	assert_int_equal(sizeof(struct rdg_wire_request), 100);
	assert_int_equal(sizeof(struct rdg_wire_result), 28);
	assert_int_equal(sizeof(struct rdg_wire_slots), 52);
	assert_int_equal(sizeof(struct rdg_wire_group_msg), 24);
}

int run_frame_tests(void)
{
	const struct CMUnitTest frame[] = {
		UNIT(frame_shorter_than_its_header_is_rejected),
		UNIT(excess_credit_is_rejected),
		UNIT(record_of_wrong_length_is_rejected),
		UNIT(record_too_short_for_its_type_is_rejected),
		UNIT(unknown_record_is_rejected),
		UNIT(port_on_a_shared_subnet_is_connected),
		UNIT(invalid_ports_are_rejected),
		UNIT(silent_connection_is_marked_then_closed),
		UNIT(credit_requests_add_buffers_up_to_the_limit),
		UNIT(wire_structs_have_their_documented_sizes),
	};

	return RUN(frame);
}
