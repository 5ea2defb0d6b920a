// SPDX-License-Identifier: GPL-2.0
/*
 * Fuzzes frames on an established connection. Sends raw bytes, and records whose fields are close
 * to the values that the node under test last sent, so that they pass validation and reach deeper
 * code.
 */
#include "input.h"

static void send_record(struct rdg_wire_record *record, enum rdg_record_type type, u32 len)
{
	record->type = type;
	record->flags = consume_byte();
	record->length = cpu_to_be32(len);
	mock_peer_send(&mock_peer, record, len);
}

static void send_data(void)
{
	const struct rdg_wire_status *last = &mock_peer.status;
	u64 next = be64_to_cpu(last->delivered_seq) + be32_to_cpu(last->partial_len);
	u8 bytes[4 * KIB] = {};
	struct rdg_wire_data *data = (void *)bytes;
	struct rdg_wire_prefix *prefix = (void *)(data + 1);

	data->slot = cpu_to_be32(consume_number());
	data->generation = cpu_to_be64(consume_number() ^ 1);
	data->epoch = last->epoch ^ cpu_to_be32(consume_number());
	data->seq = cpu_to_be64((consume_byte() % 2 ? next : 0) + consume_number());
	data->backlog = cpu_to_be32(consume_number());
	data->dst_port = cpu_to_be16(consume_number());
	data->group_handle = consume_byte() % 4 ? 0 : consume_group_handle();
	data->record.loss_count = cpu_to_be16(consume_number());
	data->member_timeout_ms = cpu_to_be32(consume_number());
	prefix->length = cpu_to_be32(consume_number() |
				     (consume_byte() % 4 ? 0 : RDG_PREFIX_COOKIE_HEADER));
	send_record(&data->record, RDG_RECORD_DATA, sizeof(*data) + consume_number() % (3 * KIB));
}

static void send_status(void)
{
	struct rdg_wire_status status = {};

	status.slot = mock_peer.data.slot ^ cpu_to_be32(consume_number());
	status.generation = mock_peer.data.generation ^ cpu_to_be64(consume_number());
	status.epoch = cpu_to_be32(be32_to_cpu(mock_peer.data.epoch) + consume_number());
	status.delivered_seq = consume_byte() % 2 ? mock_peer.data.seq :
						    cpu_to_be64(consume_number());
	status.partial_len = cpu_to_be32(consume_number());
	status.window = cpu_to_be32(consume_number());
	send_record(&status.record, RDG_RECORD_STATUS, sizeof(status));
}

static void send_ports(void)
{
	struct rdg_wire_addr_list ports = {};

	ports.handle = cpu_to_be32(consume_number());
	ports.serial = cpu_to_be32(consume_number());
	ports.count = consume_byte() % (RDG_MAX_ADDRS + 2);
	for (u32 i = 0; i < RDG_MAX_ADDRS; i++) {
		struct rdg_wire_addr *port = &ports.addrs[i];

		memcpy(port->addr, &mock_peer.node->ports[i % 2].ip, sizeof(port->addr));
		port->addr[12] ^= consume_number();
		port->addr[14] ^= consume_number();
		port->prefix_len = port_get_prefix_len() ^ consume_number();
	}
	send_record(&ports.record, RDG_RECORD_ADDR_LIST, sizeof(ports));
}

static void send_request(void)
{
	struct rdg_wire_request request = {};

	request.channel = consume_number();
	request.kind = consume_number();
	request.serial = cpu_to_be64(be64_to_cpu(mock_peer.result.serial) + consume_number() - 1);
	request.id = cpu_to_be64(consume_number() ^ 1);
	request.cookie = cpu_to_be64(consume_number() ^ 1);
	request.offset = cpu_to_be64(consume_number());
	request.remaining_len = cpu_to_be64(consume_number() ^ sizeof(u64));
	request.length = cpu_to_be32(consume_number() ^ sizeof(u64));
	for (u32 i = 0; i < RDG_OPERANDS; i++)
		request.operand[i] = cpu_to_be64(consume_number());
	send_record(&request.record, RDG_RECORD_REQUEST, sizeof(request));
}

/* Send a result for the last request of the node under test, or for a slightly earlier one. */
static void send_result(void)
{
	struct rdg_wire_result result = {};

	result.channel = mock_peer.request.channel - consume_number();
	result.serial = cpu_to_be64(be64_to_cpu(mock_peer.request.serial) - consume_number());
	result.status = consume_number();
	result.value = cpu_to_be64(consume_number());
	send_record(&result.record, RDG_RECORD_RESULT, sizeof(result));
}

static void send_slots(void)
{
	struct rdg_wire_slots slots = {};

	slots.generation = cpu_to_be64(consume_number());
	slots.first_slot = cpu_to_be32(consume_number());
	slots.in_use[0] = consume_byte();
	send_record(&slots.record, RDG_RECORD_SLOTS, sizeof(slots));
}

static void send_group_msg(void)
{
	struct rdg_wire_group_msg message = { .port = cpu_to_be16(GROUP_PORT) };

	message.type = consume_byte() % (RDG_GROUP_EXPELLED + 2);
	message.handle = consume_group_handle();
	mock_peer_send_group_msg(&mock_peer, &message);
}

static void send_empty_record(void)
{
	struct rdg_wire_record record = {};

	send_record(&record, RDG_RECORD_CLOSE_REQUEST + consume_byte() % 4, sizeof(record));
}

static void run_step(void)
{
	static void (*const actions[])(void) = {
		send_data,	  send_data,	    send_status,      send_ports, send_empty_record,
		send_raw_frame,	  send_request,	    send_result,      send_slots, send_group_msg,
		run_local_action, run_local_action, run_group_action,
	};
	struct rdg_wire_hello hello = mock_peer_make_hello();

	if (!mock_peer.qp) {
		hello.lane_and_class = consume_number();
		hello.tos = consume_number();
		mock_peer_connect(&mock_peer, &hello);
	}
	actions[consume_byte() % ARRAY_SIZE(actions)]();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	run_script(data, size, run_step);
	return 0;
}
