// SPDX-License-Identifier: GPL-2.0
/* Tests of remote memory: the results of atomics, and the REQUEST and RESULT records. */
#include "proto/internal.h"
#include "remote_memory.h"
#include "unit.h"

#define ROUNDS	100000

/* Each bit is set with probability 2^-@sparseness. */
static u64 get_random_bits(u32 sparseness)
{
	u64 bits = ~0ULL;

	while (sparseness--)
		bits &= rdg_env_get_random();
	return bits;
}

static struct rdg_op_request make_random_atomic(enum rdg_op_kind kind)
{
	struct rdg_op_request request = { .kind = kind };

	for (u32 i = 0; i < RDG_OPERANDS; i++)
		request.operand[i] = get_random_bits(get_random_below(8));
	return request;
}

static u64 add_by_bits(const u64 *operand, u64 old)
{
	u64 result = 0, carry = 0;

	for (u32 bit = 0; bit < 64; bit++) {
		u64 sum = (old >> bit & 1) + (operand[RDG_OPERAND_VALUE] >> bit & 1) + carry;

		result |= (sum & 1) << bit;
		carry = operand[RDG_OPERAND_MASK] >> bit & 1 ? 0 : sum / 2;
	}
	return result;
}

static u64 swap_by_bits(const u64 *operand, u64 old)
{
	u64 result = 0;

	for (u64 bit = 1; bit; bit <<= 1) {
		if ((operand[RDG_OPERAND_COMPARE_MASK] & bit) &&
		    (old & bit) != (operand[RDG_OPERAND_COMPARE] & bit))
			return old;
		if (operand[RDG_OPERAND_MASK] & bit)
			result |= operand[RDG_OPERAND_VALUE] & bit;
		else
			result |= old & bit;
	}
	return result;
}

static void assert_matches_reference(enum rdg_op_kind kind,
				     u64 (*reference)(const u64 *operand, u64 old))
{
	for (u32 i = 0; i < ROUNDS; i++) {
		struct rdg_op_request request = make_random_atomic(kind);
		u64 old = get_random_bits(get_random_below(4));

		assert_int_equal(rdg_atomic_compute_result(&request, old),
				 reference(request.operand, old));
	}
}

static void masked_add_matches_reference(void **state)
{
	assert_matches_reference(RDG_OP_FADD, add_by_bits);
}

static void masked_swap_matches_reference(void **state)
{
	assert_matches_reference(RDG_OP_CSWP, swap_by_bits);
}

/* Return a request for the first word of the first region. RDG_OP_FADD adds 1. */
static struct rdg_wire_request make_request(enum rdg_op_kind kind, u8 channel, u64 serial)
{
	return (struct rdg_wire_request){
		.record = make_record(RDG_RECORD_REQUEST, sizeof(struct rdg_wire_request)),
		.serial = cpu_to_be64(serial),
		.id = cpu_to_be64(1),
		.cookie = cpu_to_be64(1),
		.remaining_len = cpu_to_be64(sizeof(u64)),
		.operand[RDG_OPERAND_VALUE] = cpu_to_be64(1),
		.length = cpu_to_be32(sizeof(u64)),
		.channel = channel,
		.kind = kind,
	};
}

static void send_request(enum rdg_op_kind kind, u8 channel, u64 serial)
{
	struct rdg_wire_request request = make_request(kind, channel, serial);

	mock_peer_send(&mock_peer, &request, sizeof(request));
}

static void assert_request_is_rejected(struct rdg_wire_request *request)
{
	connect_mock_peer();
	mock_peer_send(&mock_peer, request, sizeof(*request));
	assert_protocol_error();
	*request = make_request(RDG_OP_WRITE, 0, 1);
}

static void malformed_request_is_rejected(void **state)
{
	struct rdg_wire_request request = make_request(RDG_OP_WRITE, RDG_CHANNELS, 1);

	assert_request_is_rejected(&request);
	request.kind = RDG_OP_KINDS;
	assert_request_is_rejected(&request);
	request.id = 0;
	assert_request_is_rejected(&request);
	request.length = 0;
	assert_request_is_rejected(&request);
	request.length = cpu_to_be32(sizeof(u64) + 1);
	assert_request_is_rejected(&request);
	request.remaining_len = cpu_to_be64(MIB);
	request.length = cpu_to_be32(RDG_MAX_CHUNK + 1);
	assert_request_is_rejected(&request);
	request.kind = RDG_OP_FADD;
	request.remaining_len = cpu_to_be64(2 * sizeof(u64));
	assert_request_is_rejected(&request);
}

static void request_on_a_busy_channel_is_rejected(void **state)
{
	region_new(node_under_test, sizeof(u64));
	connect_mock_peer();
	send_request(RDG_OP_WRITE, 0, 1);
	assert_non_null(mock_peer.qp);
	send_request(RDG_OP_WRITE, 0, 2);
	assert_protocol_error();
}

static void duplicate_atomic_gets_the_cached_result(void **state)
{
	struct region *region = region_new(node_under_test, sizeof(u64));

	region->cells[0] = 40;
	connect_mock_peer();
	send_request(RDG_OP_FADD, 3, 7);
	peer_fail_connections(node_under_test, mock_peer.node);
	connect_mock_peer();
	send_request(RDG_OP_FADD, 3, 7);
	send_request(RDG_OP_FADD, 3, 6);
	run_with_keepalive(MS);
	assert_int_equal(mock_peer.records[RDG_RECORD_RESULT], 2);
	assert_int_equal(be64_to_cpu(mock_peer.result.value), 40);
	assert_int_equal(region->cells[0], 41);
}

/* Otherwise a lost frame could cause only the earlier of two reads to be repeated. */
static void results_are_sent_in_serial_order(void **state)
{
	struct rdg_wire_request requests[] = {
		make_request(RDG_OP_FADD, 1, 1), make_request(RDG_OP_FADD, 0, 2)
	};

	connect_mock_peer();
	mock_peer_send(&mock_peer, requests, sizeof(requests));
	assert_int_equal(mock_peer.records[RDG_RECORD_RESULT], 2);
	assert_int_equal(be64_to_cpu(mock_peer.result.serial), 2);
}

/* Reconnect, wait for a request from the node under test, and return a valid result for it. */
static struct rdg_wire_result wait_for_request(void)
{
	connect_mock_peer();
	if (!node_under_test->nr_senders) {
		sender_new(node_under_test, mock_peer.node, 0)->operation_rate = 1000;
		sender_write(node_under_test->senders[0], 1, 0);
	}
	mock_peer.request.serial = 0;
	run_with_keepalive(ACK_DELAY_NS);
	assert_true(mock_peer.request.serial);
	return (struct rdg_wire_result){
		.record = make_record(RDG_RECORD_RESULT, sizeof(struct rdg_wire_result)),
		.serial = mock_peer.request.serial,
		.channel = mock_peer.request.channel,
	};
}

static void assert_result_is_rejected(struct rdg_wire_result *result)
{
	mock_peer_send(&mock_peer, result, sizeof(*result));
	assert_protocol_error();
	*result = wait_for_request();
}

static void malformed_result_is_rejected(void **state)
{
	struct rdg_wire_result result = wait_for_request();

	result.channel += RDG_CHANNELS;
	assert_result_is_rejected(&result);
	result.channel = RDG_CHANNELS - 1;
	assert_result_is_rejected(&result);
	result.serial = ~result.serial;
	assert_result_is_rejected(&result);
	result.status = RDG_OP_STATUS_UNMAPPABLE + 1;
	assert_result_is_rejected(&result);

	mock_peer_send(&mock_peer, &result, sizeof(result));
	assert_non_null(mock_peer.qp);
	mock_peer_send(&mock_peer, &result, sizeof(result));
	assert_protocol_error();
}

static void datagram_shorter_than_its_cookie_header_is_rejected(void **state)
{
	struct data_record data;

	connect_mock_peer();
	data_record_init(&data, 1, 0, 0);
	data_record_add_prefix(&data, RDG_PREFIX_COOKIE_HEADER |
					      (sizeof(struct rdg_wire_cookie_header) - 1));
	data_record_send(&data);
	assert_protocol_error();
}

/* A peer that does not support the flag reports ENOKEY. */
static void read_only_region_refuses_with_a_flag(void **state)
{
	struct region *region = region_new(node_under_test, sizeof(u64));

	region->read_only = true;
	connect_mock_peer();
	send_request(RDG_OP_FADD, 0, 1);
	run_with_keepalive(MS);
	assert_int_equal(mock_peer.result.status, RDG_OP_STATUS_NO_REGION);
	assert_int_equal(mock_peer.result.record.flags, RDG_RESULT_READ_ONLY);
	send_request(RDG_OP_READ, 0, 2);
	run_with_keepalive(MS);
	assert_int_equal(mock_peer.result.status, RDG_OP_STATUS_OK);
	assert_int_equal(mock_peer.result.record.flags, 0);
	assert_int_equal(region->cells[0], 0);
}

static void read_only_refusal_is_erofs(void **state)
{
	struct rdg_wire_result result = wait_for_request();

	result.status = RDG_OP_STATUS_NO_REGION;
	result.record.flags = RDG_RESULT_READ_ONLY;
	mock_peer_send(&mock_peer, &result, sizeof(result));
	run_with_keepalive(MS);
	assert_int_equal(node_under_test->senders[0]->checker.last_error, EROFS);
}

/* Return how many chunks may be outstanding after 30 ms at @chunks_per_ms. */
static u32 measure_chunk_limit(u32 transfer_bytes, u32 chunks_per_ms)
{
	struct rdg_tunables tunables = { .transfer_bytes = transfer_bytes };
	struct rdg_assoc assoc = { .tunables = &tunables };
	struct rdg_conn conn = { .assoc = &assoc };

	for (; conn.last_rx_ns < 30 * MS; conn.last_rx_ns += MS)
		for (u32 i = 0; i < chunks_per_ms; i++)
			rdg_queue_limit_account_chunk(&conn, RDG_MAX_CHUNK);
	while (rdg_queue_limit_allows_request(&conn))
		conn.requested_bytes += RDG_MAX_CHUNK;
	return conn.requested_bytes / RDG_MAX_CHUNK;
}

static void chunk_limit_follows_the_rate_unless_it_is_set(void **state)
{
	assert_int_equal(measure_chunk_limit(0, 0), 4);
	assert_int_equal(measure_chunk_limit(0, 1), 4);
	assert_int_equal(measure_chunk_limit(0, 4), 10);
	assert_int_equal(measure_chunk_limit(0, 100), 16);
	assert_int_equal(measure_chunk_limit(MIB, 100), 4);
	assert_int_equal(measure_chunk_limit(8 * MIB, 0), 32);
}

int run_operation_tests(void)
{
	const struct CMUnitTest operation[] = {
		UNIT(masked_add_matches_reference),
		UNIT(masked_swap_matches_reference),
		UNIT(malformed_request_is_rejected),
		UNIT(request_on_a_busy_channel_is_rejected),
		UNIT(duplicate_atomic_gets_the_cached_result),
		UNIT(results_are_sent_in_serial_order),
		UNIT(malformed_result_is_rejected),
		UNIT(datagram_shorter_than_its_cookie_header_is_rejected),
		UNIT(read_only_region_refuses_with_a_flag),
		UNIT(read_only_refusal_is_erofs),
		UNIT(chunk_limit_follows_the_rate_unless_it_is_set),
	};

	return RUN(operation);
}
