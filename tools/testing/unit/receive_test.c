// SPDX-License-Identifier: GPL-2.0
/* Tests of receiving: the mock peer sends DATA, and the node under test replies with STATUS. */
#include "unit.h"

static void assert_status(u32 epoch, u64 delivered, u32 partial)
{
	assert_int_equal(be32_to_cpu(mock_peer.status.epoch), epoch);
	assert_int_equal(be64_to_cpu(mock_peer.status.delivered_seq), delivered);
	assert_int_equal(be32_to_cpu(mock_peer.status.partial_len), partial);
}

static void send_first_fragment(u32 len, u32 bytes)
{
	struct data_record data;

	data_record_init(&data, 1, 0, 0);
	data_record_add_prefix(&data, len);
	data_record_add_payload(&data, bytes);
	data_record_send(&data);
}

static void datagram_is_queued_and_acked(void **state)
{
	connect_mock_peer();
	send_datagram(1, 0, 0, 100);
	assert_status(0, rdg_msg_truesize(100), 0);
	assert_int_equal(read_all(), 1);
}

static void packed_empty_datagrams_keep_their_boundaries(void **state)
{
	struct data_record data;

	connect_mock_peer();
	data_record_init(&data, 1, 0, 0);
	for (u32 i = 0; i < 3; i++)
		data_record_add_prefix(&data, 0);
	data_record_send(&data);
	assert_status(0, 3 * RDG_MSG_OVERHEAD, 0);
	assert_int_equal(read_all(), 3);
}

static void partial_datagram_is_not_readable(void **state)
{
	struct data_record data;

	connect_mock_peer();
	send_first_fragment(100, 99);
	assert_int_equal(read_all(), 0);
	data_record_init(&data, 1, 0, rdg_msg_truesize(99));
	data_record_add_payload(&data, 1);
	data_record_send(&data);
	assert_int_equal(read_all(), 1);
}

static void duplicate_is_dropped_and_starts_an_epoch(void **state)
{
	connect_mock_peer();
	send_datagram(1, 0, 0, 100);
	send_datagram(1, 0, 0, 100);
	assert_status(1, rdg_msg_truesize(100), 0);
	assert_int_equal(read_all(), 1);
}

static void gap_starts_one_epoch_only(void **state)
{
	connect_mock_peer();
	send_datagram(1, 0, 500, 100);
	send_datagram(1, 0, 0, 100);
	assert_status(1, 0, 0);
	assert_int_equal(read_all(), 0);
}

static void late_frame_of_an_old_generation_is_ignored(void **state)
{
	connect_mock_peer();
	send_datagram(2, 0, 0, 100);
	send_datagram(1, 0, rdg_msg_truesize(100), 100);
	assert_int_equal(read_all(), 1);
}

static void new_generation_drops_a_partial_datagram(void **state)
{
	connect_mock_peer();
	send_first_fragment(RCVBUF / 2, 1);
	send_datagram(2, 0, 0, 0);
	assert_int_equal(node_under_test->queue_bytes.value, RDG_MSG_OVERHEAD);
}

static void refusal_lasts_for_the_generation(void **state)
{
	connect_mock_peer();
	receiver_close(receiver);
	send_datagram(1, 0, 0, 100);
	assert_true(mock_peer.status.record.flags & RDG_STATUS_REFUSED);
	receiver_open(receiver);
	send_datagram(1, 0, 0, 100);
	assert_int_equal(read_all(), 0);
	send_datagram(2, 0, 0, 100);
	assert_int_equal(read_all(), 1);
}

static void full_queue_closes_the_window_until_read(void **state)
{
	const u32 len = RCVBUF * 3 / 4;

	connect_mock_peer();
	send_datagram(1, 0, 0, len);
	send_datagram(1, 0, rdg_msg_truesize(len), len);
	assert_status(1, rdg_msg_truesize(len), RDG_MSG_OVERHEAD);
	assert_int_equal(mock_peer.status.window, 0);
	assert_int_equal(read_all(), 1);
	run_with_keepalive(MS);
	assert_true(be32_to_cpu(mock_peer.status.window) >= rdg_msg_truesize(len));
}

static void oversize_datagram_does_not_block_small_ones(void **state)
{
	connect_mock_peer();
	send_datagram(1, 0, 0, RCVBUF + 1);
	send_datagram(1, 0, rdg_msg_truesize(RCVBUF + 1), RCVBUF / 2);
	assert_int_equal(read_all(), 2);
}

static void allocation_failure_requests_a_resend(void **state)
{
	struct data_record data;

	connect_mock_peer();
	send_datagram(1, 0, 0, 0);
	sim.fault_rates.alloc_failure = 1000;
	send_datagram(1, 0, RDG_MSG_OVERHEAD, 100);
	assert_status(1, RDG_MSG_OVERHEAD, RDG_MSG_OVERHEAD);
	assert_int_equal(mock_peer.status.window, 0);
	sim.fault_rates.alloc_failure = 0;
	run_with_keepalive(100 * MS);
	assert_true(be32_to_cpu(mock_peer.status.window) >= rdg_msg_truesize(100));
	data_record_init(&data, 1, 1, 2 * RDG_MSG_OVERHEAD);
	data_record_add_payload(&data, 100);
	data_record_send(&data);
	assert_int_equal(read_all(), 2);
}

static void partial_datagram_times_out(void **state)
{
	connect_mock_peer();
	peer_watch(node_under_test, mock_peer.node, true);
	send_first_fragment(RDG_MAX_DATAGRAM, 1);
	run_with_keepalive(50 * SECOND);
	assert_int_equal(node_under_test->queue_bytes.value, rdg_msg_truesize(RDG_MAX_DATAGRAM));
	run_with_keepalive(20 * SECOND);
	assert_int_equal(node_under_test->queue_bytes.value, 0);
}

static void overlong_datagram_is_rejected(void **state)
{
	connect_mock_peer();
	send_first_fragment(RDG_MAX_DATAGRAM + 1, 0);
	assert_protocol_error();
}

static void send_run(u32 length, u16 segment_len, u32 record_bytes)
{
	struct rdg_wire_run_prefix prefix = {
		{ cpu_to_be32(length | RDG_PREFIX_RUN) }, cpu_to_be16(segment_len)
	};
	struct data_record data;

	connect_mock_peer();
	data_record_init(&data, 1, 0, 0);
	data_record_add_payload(&data, record_bytes);
	memcpy(data.body, &prefix, sizeof(prefix));
	data_record_send(&data);
}

static void run_is_queued_whole(void **state)
{
	send_run(100, 30, sizeof(struct rdg_wire_run_prefix) + 100);
	assert_status(0, rdg_msg_truesize(100), 0);
	assert_int_equal(rdg_rx_queue_peek(&receiver->socket->rx_queue)->segment_len, 30);
}

static void invalid_run_prefixes_are_rejected(void **state)
{
	const u32 size = sizeof(struct rdg_wire_run_prefix);
	const u32 cases[][3] = {
		{ 100, 0, size }, { 100, 100, size }, { 100, 30, size - 1 },
		{ 100 | RDG_PREFIX_COOKIE_HEADER, 30, size }, { RDG_MAX_DATAGRAM + 1, 30, size },
	};

	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		send_run(cases[i][0], cases[i][1], cases[i][2]);
		assert_protocol_error();
	}
}

static void split_prefix_is_rejected(void **state)
{
	connect_mock_peer();
	send_first_fragment(0, sizeof(struct rdg_wire_prefix) - 1);
	assert_protocol_error();
}

static void slot_out_of_range_is_rejected(void **state)
{
	struct data_record data;

	connect_mock_peer();
	data_record_init(&data, 1, 0, 0);
	data.header.slot = cpu_to_be32(RDG_MAX_SLOTS);
	data_record_send(&data);
	assert_protocol_error();
}

/* @in_use applies to the record's first slot. All other slots are reported as unused. */
static struct rdg_wire_slots make_slots(u64 generation, u32 first_slot, bool in_use)
{
	return (struct rdg_wire_slots){
		.record = make_record(RDG_RECORD_SLOTS, sizeof(struct rdg_wire_slots)),
		.generation = cpu_to_be64(generation),
		.first_slot = cpu_to_be32(first_slot),
		.in_use[0] = in_use,
	};
}

static void send_slots(u64 generation, u32 first_slot, bool in_use)
{
	struct rdg_wire_slots slots = make_slots(generation, first_slot, in_use);

	mock_peer_send(&mock_peer, &slots, sizeof(slots));
}

static void slots_record_frees_only_unused_flows_that_it_covers(void **state)
{
	connect_mock_peer();
	send_datagram(2, 0, 0, 100);
	send_slots(2, 0, true);
	send_slots(1, 0, false);
	assert_int_equal(node_under_test->rxflow_count, 1);
	send_slots(2, 0, false);
	assert_int_equal(node_under_test->rxflow_count, 0);
}

static void late_frame_of_a_freed_flow_is_not_delivered_again(void **state)
{
	connect_mock_peer();
	send_datagram(1, 0, 0, 100);
	send_slots(1, 0, false);
	send_datagram(1, 0, 0, 100);
	assert_int_equal(mock_peer.status.record.flags, RDG_STATUS_REFUSED | RDG_STATUS_EXPIRED);
	assert_int_equal(get_assoc()->flows.nr_transient, 0);
	assert_int_equal(read_all(), 1);
}

static void flow_limit_refusal_lasts_for_the_generation(void **state)
{
	connect_mock_peer();
	node_under_test->max_rxflows = 0;
	send_datagram(1, 0, 0, 100);
	assert_int_equal(mock_peer.status.record.flags, RDG_STATUS_REFUSED | RDG_STATUS_FLOW_LIMIT);
	node_under_test->max_rxflows = 1;
	send_datagram(1, 0, 0, 100);
	assert_int_equal(read_all(), 0);
	send_datagram(2, 0, 0, 100);
	assert_int_equal(read_all(), 1);
}

static void invalid_slots_records_are_rejected(void **state)
{
	const struct rdg_wire_slots records[] = {
		make_slots(1, 0, false), make_slots(1, 0, false)
	};

	connect_mock_peer();
	send_slots(1, RDG_MAX_SLOTS - RDG_SLOTS_PER_RECORD + 1, false);
	assert_protocol_error();
	connect_mock_peer();
	mock_peer_send(&mock_peer, records, sizeof(records));
	assert_protocol_error();
}

int run_receive_tests(void)
{
	const struct CMUnitTest receive[] = {
		UNIT(datagram_is_queued_and_acked),
		UNIT(packed_empty_datagrams_keep_their_boundaries),
		UNIT(partial_datagram_is_not_readable),
		UNIT(duplicate_is_dropped_and_starts_an_epoch),
		UNIT(gap_starts_one_epoch_only),
		UNIT(late_frame_of_an_old_generation_is_ignored),
		UNIT(new_generation_drops_a_partial_datagram),
		UNIT(refusal_lasts_for_the_generation),
		UNIT(full_queue_closes_the_window_until_read),
		UNIT(oversize_datagram_does_not_block_small_ones),
		UNIT(allocation_failure_requests_a_resend),
		UNIT(partial_datagram_times_out),
		UNIT(overlong_datagram_is_rejected),
		UNIT(run_is_queued_whole),
		UNIT(invalid_run_prefixes_are_rejected),
		UNIT(split_prefix_is_rejected),
		UNIT(slot_out_of_range_is_rejected),
		UNIT(slots_record_frees_only_unused_flows_that_it_covers),
		UNIT(late_frame_of_a_freed_flow_is_not_delivered_again),
		UNIT(flow_limit_refusal_lasts_for_the_generation),
		UNIT(invalid_slots_records_are_rejected),
	};

	return RUN(receive);
}
