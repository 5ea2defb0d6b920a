// SPDX-License-Identifier: GPL-2.0
/*
 * Reassembly of DATA records into datagrams.
 *
 * A flow accepts only the next sequence number of its stream. Any other sequence number, and
 * any payload for which there is no space or no memory, starts a new epoch, which makes the
 * sender retransmit from the flow's current sequence number.
 */
#include "proto/internal.h"

/* The unparsed part of one DATA record, and the datagrams that it has completed. */
struct data_parser {
	const u8 *data;
	u32 remaining;
	struct list_head completed;
	bool urgent;
};

/* Start a new epoch, which makes the sender retransmit what @flow has not accepted. */
void rdg_rxflow_rewind(struct rdg_rxflow *flow, bool urgent)
{
	if (flow->assoc->is_loopback)
		return;
	flow->epoch++;
	flow->window_end = flow->delivered_seq;
	rdg_env_add_counter(RDG_COUNT_RX_REWINDS, 1);
	rdg_rxflow_schedule_ack(flow, urgent);
}

void rdg_rxflow_drop_partial(struct rdg_rxflow *flow)
{
	if (flow->msg) {
		rdg_rx_reservation_cancel(&flow->reservation, rdg_msg_truesize(flow->msg_len),
					  flow->msg->oversize);
		rdg_env_msg_free(flow->msg);
	}
	/*
	 * The sender still has the datagram; rdg_rxflow_detach_if_stale() tests @backlog for
	 * that.
	 */
	if (flow->partial_len)
		flow->backlog = max(flow->backlog, rdg_msg_truesize(flow->msg_len));
	flow->msg = NULL;
	flow->partial_len = 0;
}

/* Free the arriving datagram but keep its space, until the environment allocates all of it. */
static void restart_datagram(struct rdg_rxflow *flow)
{
	bool oversize = flow->msg->oversize;

	rdg_env_msg_free(flow->msg);
	flow->msg = NULL;
	flow->partial_len = RDG_MSG_OVERHEAD;
	rdg_rx_reservation_defer_alloc(&flow->reservation, rdg_msg_truesize(flow->msg_len),
				       oversize);
	rdg_rxflow_rewind(flow, true);
}

static void finish_msg_if_complete(struct rdg_rxflow *flow, struct data_parser *parser)
{
	if (flow->partial_len < rdg_msg_truesize(flow->msg_len))
		return;
	list_add_tail(&flow->msg->node, &parser->completed);
	flow->delivered_seq += flow->partial_len;
	flow->partial_len = 0;
	flow->msg = NULL;
}

/* Get space and memory for the datagram whose prefix has arrived. If either fails, @flow waits. */
static void admit_msg(struct rdg_rxflow *flow, struct data_parser *parser)
{
	u32 truesize = rdg_msg_truesize(flow->msg_len);
	bool oversize;

	if (!rdg_rx_reservation_admit(&flow->reservation, truesize, &oversize))
		return;
	flow->msg = rdg_rx_reservation_alloc_msg(&flow->reservation, flow->msg_len);
	if (!flow->msg) {
		rdg_rx_reservation_defer_alloc(&flow->reservation, truesize, oversize);
		return;
	}
	flow->msg->oversize = oversize;
	flow->msg->segment_len = flow->segment_len;
	flow->msg->has_cookie_header = flow->has_cookie_header;
	/* Beyond the window, the sender waits for a STATUS before it sends the payload. */
	if (flow->delivered_seq + truesize > flow->window_end)
		parser->urgent = true;
	finish_msg_if_complete(flow, parser);
}

/* Set the arriving datagram's attributes from a run's prefix. Returns false if it is invalid. */
static bool parse_run_prefix(struct rdg_rxflow *flow, const struct data_parser *parser)
{
	const struct rdg_wire_run_prefix *prefix = (const void *)parser->data;

	if (parser->remaining < sizeof(*prefix))
		return false;
	flow->segment_len = be16_to_cpu(prefix->segment_len);
	return flow->segment_len && flow->segment_len < flow->msg_len && !flow->has_cookie_header;
}

static int read_prefix(struct rdg_rxflow *flow, struct data_parser *parser)
{
	const struct rdg_wire_prefix *prefix = (const void *)parser->data;
	u32 length, header_len, prefix_len;

	if (parser->remaining < sizeof(*prefix))
		return -EPROTO;
	length = be32_to_cpu(prefix->length);
	flow->has_cookie_header = length & RDG_PREFIX_COOKIE_HEADER;
	flow->msg_len = length & ~(RDG_PREFIX_COOKIE_HEADER | RDG_PREFIX_RUN);
	flow->segment_len = 0;
	header_len = flow->has_cookie_header ? sizeof(struct rdg_wire_cookie_header) : 0;
	if (flow->msg_len < header_len || flow->msg_len - header_len > RDG_MAX_DATAGRAM ||
	    ((length & RDG_PREFIX_RUN) && !parse_run_prefix(flow, parser)))
		return -EPROTO;
	prefix_len = flow->segment_len ? sizeof(struct rdg_wire_run_prefix) : sizeof(*prefix);
	flow->partial_len = RDG_MSG_OVERHEAD;
	parser->data += prefix_len;
	parser->remaining -= prefix_len;
	admit_msg(flow, parser);
	return 0;
}

static void read_payload(struct rdg_rxflow *flow, struct data_parser *parser)
{
	u32 offset = flow->partial_len - RDG_MSG_OVERHEAD;
	u32 len = min(parser->remaining, flow->msg_len - offset);

	if (!flow->msg) {
		rdg_rxflow_rewind(flow, true);
		parser->remaining = 0;
	} else if (!rdg_env_msg_fill(flow, offset, parser->data, len, parser->remaining)) {
		restart_datagram(flow);
		parser->remaining = 0;
	} else {
		parser->data += len;
		parser->remaining -= len;
		flow->partial_len += len;
		finish_msg_if_complete(flow, parser);
	}
}

/* True if the sender has a backlog, and a STATUS now would more than double its window. */
static bool is_window_low(struct rdg_rxflow *flow)
{
	u64 admitted_seq = flow->delivered_seq + (flow->msg ? rdg_msg_truesize(flow->msg_len) : 0);
	u64 next_seq = flow->delivered_seq + flow->partial_len;

	if (!flow->backlog || (flow->partial_len && !flow->msg) || flow->window_end < next_seq)
		return false;
	return admitted_seq + rdg_rx_reservation_get_window(&flow->reservation) - next_seq >
	       2 * (flow->window_end - next_seq);
}

/* Exclude the rest of the arriving datagram from @unsent, since it already has its space. */
static u32 get_backlog_after_partial(const struct rdg_rxflow *flow, u32 unsent)
{
	u32 missing = flow->partial_len ? rdg_msg_truesize(flow->msg_len) - flow->partial_len : 0;

	return unsent - min(unsent, missing);
}

static int read_stream(struct rdg_rxflow *flow, const struct rdg_wire_data *data, u32 len)
{
	struct data_parser parser = {
		.data = (const u8 *)(data + 1),
		.remaining = len - sizeof(*data),
		.urgent = data->record.flags & RDG_DATA_ACK_NOW,
	};
	u32 epoch = flow->epoch;
	int err = 0;

	INIT_LIST_HEAD(&parser.completed);
	while (parser.remaining && !err) {
		if (flow->partial_len)
			read_payload(flow, &parser);
		else
			err = read_prefix(flow, &parser);
	}
	flow->backlog = get_backlog_after_partial(flow, be32_to_cpu(data->backlog));
	rdg_rxflow_commit(flow, &parser.completed);
	if (flow->epoch == epoch)
		rdg_rxflow_schedule_ack(flow, parser.urgent || is_window_low(flow));
	return err;
}

/* Return true if @data continues @flow's stream. A wrong seq in the current epoch rewinds. */
static bool accept_seq_or_rewind(struct rdg_rxflow *flow, const struct rdg_wire_data *data)
{
	if (flow->refusal_flags || flow->released || be32_to_cpu(data->epoch) != flow->epoch)
		return false;
	if (be64_to_cpu(data->seq) == flow->delivered_seq + flow->partial_len)
		return true;
	rdg_rxflow_rewind(flow, true);
	return false;
}

/* A transient flow is replaced, so that a later generation does not inherit its refusal. */
static struct rdg_rxflow *find_or_create_flow(struct rdg_assoc *assoc, u32 slot, u64 generation)
{
	struct rdg_rxflow *flow = xa_load(&assoc->flows.rx, slot);

	if (flow && flow->transient && generation > flow->generation) {
		rdg_rxflow_release(flow);
		flow = NULL;
	}
	return flow ? flow : rdg_rxflow_create(assoc, slot, generation);
}

int rdg_rxflow_handle_data(struct rdg_conn *conn, const struct rdg_wire_data *data, u32 len)
{
	u64 generation = be64_to_cpu(data->generation);
	u32 slot = be32_to_cpu(data->slot);
	struct rdg_rxflow *flow;

	if (slot >= RDG_MAX_SLOTS || !generation)
		return -EPROTO;
	flow = find_or_create_flow(conn->assoc, slot, generation);
	if (!flow)
		return -ENOMEM;
	if (generation < flow->generation)
		return 0;
	if (generation > flow->generation)
		rdg_rxflow_start_generation(flow, generation, data->src_port, data->dst_port,
					    data->group_handle);
	flow->member_timeout_ms = be32_to_cpu(data->member_timeout_ms);
	flow->loss_count = be16_to_cpu(data->record.loss_count);

	rdg_rxflow_set_flow_queue(flow, &conn->flow_queue);
	if (flow->transient)
		rdg_rxflow_schedule_ack(flow, true);
	if (!accept_seq_or_rewind(flow, data))
		return 0;
	/* An empty record only requests an ack, so it is never refused. */
	if (len == sizeof(*data)) {
		rdg_rxflow_schedule_ack(flow, true);
		return 0;
	}
	if (!rdg_rxflow_attach(flow)) {
		flow->refusal_flags = RDG_STATUS_REFUSED;
		rdg_rxflow_schedule_ack(flow, true);
		return 0;
	}
	/* Check again: a change of receive queue in the middle of a datagram starts an epoch. */
	return accept_seq_or_rewind(flow, data) ? read_stream(flow, data, len) : 0;
}

/* The receive queue now has space, or memory, for the datagram that waits. */
void rdg_rxflow_retry_admission(struct rdg_rxflow *flow)
{
	struct data_parser parser = {};

	INIT_LIST_HEAD(&parser.completed);
	admit_msg(flow, &parser);
	if (flow->partial_len && !flow->msg)
		return;
	rdg_rxflow_commit(flow, &parser.completed);
	rdg_rxflow_schedule_ack(flow, true);
}
