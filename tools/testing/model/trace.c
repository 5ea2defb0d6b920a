// SPDX-License-Identifier: GPL-2.0
/* The output of --trace: one line per event, for debugging a failed run. */
#include <stdarg.h>
#include <stdio.h>

#include "model.h"

void trace_event(const struct node *node, const char *format, ...)
{
	va_list args;

	if (!sim.config.trace)
		return;
	printf("%llu.%09llu n%u ", get_time_ns() / SECOND, get_time_ns() % SECOND, node->id);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static void trace_data(const struct node *node, const struct rdg_wire_data *data)
{
	trace_event(node, "    DATA slot %u generation %lu epoch %u seq %lu bytes %zu backlog %u%s",
		    be32_to_cpu(data->slot), be64_to_cpu(data->generation),
		    be32_to_cpu(data->epoch), be64_to_cpu(data->seq),
		    be32_to_cpu(data->record.length) - sizeof(*data), be32_to_cpu(data->backlog),
		    data->record.flags ? " ack-now" : "");
	if (data->group_handle)
		trace_event(node, "         group %#x loss_count %u",
			    be32_to_cpu(data->group_handle), be16_to_cpu(data->record.loss_count));
}

static void trace_status(const struct node *node, const struct rdg_wire_status *status)
{
	trace_event(node,
		    "    STATUS slot %u generation %lu epoch %u acked %lu+%u window %u flags %#x",
		    be32_to_cpu(status->slot), be64_to_cpu(status->generation),
		    be32_to_cpu(status->epoch), be64_to_cpu(status->delivered_seq),
		    be32_to_cpu(status->partial_len), be32_to_cpu(status->window),
		    status->record.flags);
}

static void trace_request(const struct node *node, const struct rdg_wire_request *request)
{
	trace_event(node,
		    "    REQUEST channel %u serial %lu kind %u cookie %#lx offset %lu bytes %u",
		    request->channel, be64_to_cpu(request->serial), request->kind,
		    be64_to_cpu(request->cookie), be64_to_cpu(request->offset),
		    be32_to_cpu(request->length));
}

static void trace_result(const struct node *node, const struct rdg_wire_result *result)
{
	trace_event(node, "    RESULT channel %u serial %lu status %u flags %#x", result->channel,
		    be64_to_cpu(result->serial), result->status, result->record.flags);
}

static void trace_slots(const struct node *node, const struct rdg_wire_slots *slots)
{
	u32 in_use_count = 0;

	for (u32 i = 0; i < sizeof(slots->in_use); i++)
		in_use_count += __builtin_popcount(slots->in_use[i]);
	trace_event(node, "    SLOTS from %u generation %lu in use %u",
		    be32_to_cpu(slots->first_slot), be64_to_cpu(slots->generation), in_use_count);
}

static void trace_frame(const struct node *node, const struct packet *packet)
{
	static const char * const names[] = {
		[RDG_RECORD_ADDR_LIST] = "ADDR_LIST", "CLOSE_REQUEST", "CLOSE_REJECT", "CLOSE"
	};
	const struct rdg_wire_frame *header = (const void *)packet->bytes;
	const struct rdg_wire_record *record;

	trace_event(node, "    credits %u flags %#x", be16_to_cpu(header->credits), header->flags);
	for (u32 offset = sizeof(*header); offset < packet->len;
	     offset += be32_to_cpu(record->length)) {
		record = (const void *)(packet->bytes + offset);
		if (record->type == RDG_RECORD_DATA)
			trace_data(node, (const void *)record);
		else if (record->type == RDG_RECORD_STATUS)
			trace_status(node, (const void *)record);
		else if (record->type == RDG_RECORD_REQUEST)
			trace_request(node, (const void *)record);
		else if (record->type == RDG_RECORD_RESULT)
			trace_result(node, (const void *)record);
		else if (record->type == RDG_RECORD_SLOTS)
			trace_slots(node, (const void *)record);
		else
			trace_event(node, "    %s", names[record->type]);
	}
}

/* @packet must have been built by the protocol, since it is parsed without validation. */
void trace_packet(const struct qp *qp, const char *verb, const struct packet *packet)
{
	static const char * const names[] = {
		"frame", "request", "accept", "reject", "disconnect"
	};
	const struct rdg_wire_hello *hello = (const void *)packet->bytes;
	const struct node *node = qp->from->node;

	if (!sim.config.trace)
		return;
	trace_event(node, "port %td, n%u port %td: %s %s", qp->from - node->ports, qp->to->node->id,
		    qp->to - qp->to->node->ports, verb, names[packet->type]);
	if (packet->type == PACKET_FRAME)
		trace_frame(node, packet);
	else if (packet->len)
		trace_event(node, "    from %016lx to %016lx status %u max_mtu %u",
			    be64_to_cpu(hello->src_nonce), be64_to_cpu(hello->dst_nonce),
			    hello->status, hello->max_mtu);
}

void rdg_env_trace_flow(const struct rdg_txflow *flow, enum rdg_flow_event event, u64 bytes)
{
	static const char * const names[] = {
		[RDG_FLOW_ACK] = "ack",
		[RDG_FLOW_RETRANSMIT] = "retransmit",
		[RDG_FLOW_WINDOW_STALL] = "window stall",
	};

	trace_event(to_peer(flow->assoc)->node, "slot %u: %s, %llu bytes", flow->slot, names[event],
		    bytes);
}

void rdg_env_trace_failover(const struct rdg_conn *conn)
{
	trace_event(to_peer(conn->assoc)->node, "failover of %u flows",
		    conn->flow_queue.nr_sending);
}
