// SPDX-License-Identifier: GPL-2.0
/* The fixture, the helper functions and main() of the unit tests. */
#include <stdlib.h>

#include "unit.h"

struct mock_peer mock_peer;
struct node *node_under_test;
struct receiver *receiver;

void model_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vprint_error(format, args);
	va_end(args);
	/* The state may be corrupt, so keep the next test from calling simulation_end(). */
	sim.nodes = NULL;
	fail();
	abort();
}

int unit_setup(void **state)
{
	struct config config = default_config;

	config.rcvbuf = RCVBUF;
	config.rail_count = 2;
	simulation_start(&config, 0);
	node_under_test = get_node(0);
	receiver = receiver_new(node_under_test, 0);
	receiver_set_stopped(receiver, true);
	mock_peer_init(&mock_peer, get_node(1), node_under_test);
	return 0;
}

int unit_teardown(void **state)
{
	if (sim.nodes)
		simulation_end();
	return 0;
}

struct rdg_assoc *get_assoc(void)
{
	assert_non_null(node_under_test->peers[1]);
	return &node_under_test->peers[1]->assoc;
}

/* Connect the mock peer, and send its first frame. */
void connect_mock_peer(void)
{
	struct rdg_wire_hello hello = mock_peer_make_hello();

	hello.features = cpu_to_be32(mock_peer.features);
	assert_int_equal(mock_peer_connect(&mock_peer, &hello), RDG_HELLO_OK);
	mock_peer_send(&mock_peer, NULL, 0);
}

/* Run for @duration_ns, while the mock peer answers probes and returns credits. */
void run_with_keepalive(u64 duration_ns)
{
	for (u64 end_ns = get_time_ns() + duration_ns; get_time_ns() < end_ns; run_for(MS))
		if (mock_peer.credits)
			mock_peer_send(&mock_peer, NULL, 0);
}

struct rdg_wire_record make_record(enum rdg_record_type type, u32 length)
{
	return (struct rdg_wire_record){ .type = type, .length = cpu_to_be32(length) };
}

void send_empty_record(enum rdg_record_type type)
{
	struct rdg_wire_record record = make_record(type, sizeof(record));

	mock_peer_send(&mock_peer, &record, sizeof(record));
}

void data_record_init(struct data_record *data, u64 generation, u32 epoch, u64 seq)
{
	*data = (struct data_record){
		.header.record = make_record(RDG_RECORD_DATA, sizeof(data->header)),
		.header.generation = cpu_to_be64(generation),
		.header.epoch = cpu_to_be32(epoch),
		.header.seq = cpu_to_be64(seq),
	};
}

void data_record_add_payload(struct data_record *data, u32 len)
{
	data->header.record.length = cpu_to_be32(be32_to_cpu(data->header.record.length) + len);
}

void data_record_add_prefix(struct data_record *data, u32 len)
{
	struct rdg_wire_prefix prefix = { cpu_to_be32(len) };

	memcpy((u8 *)data + be32_to_cpu(data->header.record.length), &prefix, sizeof(prefix));
	data_record_add_payload(data, sizeof(prefix));
}

/* Send @data, and wait long enough for a delayed STATUS. */
void data_record_send(const struct data_record *data)
{
	mock_peer_send(&mock_peer, data, be32_to_cpu(data->header.record.length));
	run_with_keepalive(ACK_DELAY_NS);
}

void send_datagram(u64 generation, u32 epoch, u64 seq, u32 len)
{
	struct data_record data;

	data_record_init(&data, generation, epoch, seq);
	data_record_add_prefix(&data, len);
	data_record_add_payload(&data, len);
	data_record_send(&data);
}

/* Drain the receive queue, and return the number of datagrams read. */
u32 read_all(void)
{
	u64 old_count = receiver->datagram_count;

	receiver_set_stopped(receiver, false);
	run_for(sim.config.wakeup_ns);
	receiver_set_stopped(receiver, true);
	return receiver->datagram_count - old_count;
}

/* Assert that the node under test closed the connection with EPROTO. */
void assert_protocol_error(void)
{
	assert_null(mock_peer.qp);
	assert_int_equal(mock_peer.error, EPROTO);
}

int main(void)
{
	return !!(run_handshake_tests() + run_frame_tests() + run_receive_tests() +
		  run_send_tests() + run_operation_tests() + run_lane_tests());
}
