// SPDX-License-Identifier: GPL-2.0
/* RDMA READs and WRITEs that the target issues. They share a send queue with its frames. */
#include "remote_memory.h"

#define DRAIN_POLL_NS	MS

int rdg_env_execute_request(struct rdg_conn *conn, u32 channel,
			    const struct rdg_op_request *request,
			    const struct rdg_rdma_segment *segment, u64 *value)
{
	struct transfer transfer = { .request = *request, .segment = *segment, .channel = channel };
	enum packet_type type = request->kind == RDG_OP_READ ? PACKET_RDMA_WRITE : PACKET_RDMA_READ;
	struct qp *qp = to_qp(conn);
	enum rdg_op_status status = region_start_request(qp->peer, request, value);

	if (status != RDG_OP_STATUS_OK || rdg_op_is_atomic(request->kind))
		return status;
	if (should_inject(sim.fault_rates.alloc_failure / 8))
		return -ENOMEM;
	packet_queue_push(&rdma_context_get(qp)->pending_transfers,
			  packet_new(type, &transfer, sizeof(transfer)),
			  get_time_ns() + sim.config.wakeup_ns + get_random_delay());
	return RDG_OP_STATUS_PENDING;
}

/* Send the response to an RDMA READ that @qp issued. Takes ownership of @packet. */
void transfer_respond(struct qp *qp, struct packet *packet)
{
	const struct transfer *transfer = (void *)packet->bytes;

	if (qp->rdma)
		packet_queue_push(&qp->rdma->read_responses, packet,
				  fabric_transmit(qp->to, qp->from, transfer->segment.len) +
				  get_random_delay());
	else
		model_free(packet);
}

/* A mock peer has no memory: writes to it are discarded, and reads from it return zeroes. */
static void transfer_start(struct qp *qp, struct packet *packet)
{
	struct transfer *transfer = (void *)packet->bytes;
	struct region *region = region_get(&transfer->request);

	if (region->revoked) {
		rdg_conn_complete_request(&qp->conn, transfer->channel, RDG_OP_STATUS_NO_REGION);
		model_free(packet);
	} else if (packet->type == PACKET_RDMA_WRITE) {
		memcpy(transfer->cells, region->cells, sizeof(transfer->cells));
		rdg_conn_complete_request(&qp->conn, transfer->channel, RDG_OP_STATUS_OK);
		if (qp->mock_peer)
			model_free(packet);
		else
			qp_transmit(qp, packet, transfer->segment.len);
	} else {
		qp->rdma->pending_read_count++;
		if (qp->mock_peer)
			transfer_respond(qp, packet);
		else
			qp_transmit(qp, packet, 0);
	}
}

/* Start a batch of transfers under one lock, so that their results can share frames. */
static void start_pending_transfers(struct event *event)
{
	struct rdma_context *context = container_of(event, struct rdma_context,
						    pending_transfers.event);

	if (context->peer->draining_count) {
		event_schedule(event, get_time_ns() + DRAIN_POLL_NS);
		return;
	}
	peer_lock(context->peer);
	do {
		transfer_start(context->qp, packet_queue_pop(&context->pending_transfers));
	} while (!list_empty(&context->pending_transfers.packets) && get_random_bool(900));
	peer_unlock(context->peer);
}

static void handle_read_response(struct event *event)
{
	struct rdma_context *context = container_of(event, struct rdma_context,
						    read_responses.event);
	struct qp *qp = context->qp;
	struct transfer *transfer;
	struct packet *packet;

	if (!fabric_is_reachable(qp->to, qp->from) || should_inject(sim.fault_rates.packet_loss)) {
		event_schedule(event, get_time_ns() + sim.config.retry_timeout_ns);
		return;
	}
	packet = packet_queue_pop(&context->read_responses);
	transfer = (void *)packet->bytes;
	region_store(context->peer, &transfer->request, transfer->cells,
		     region_get_cell_mask(&transfer->request, transfer->segment.len));
	qp_complete(qp, PACKET_READ_COMPLETION, transfer->channel);
	model_free(packet);
}

/* The peer must be locked. */
void transfer_complete(struct qp *qp, u32 channel)
{
	qp->rdma->pending_read_count--;
	rdg_conn_complete_request(&qp->conn, channel, RDG_OP_STATUS_OK);
}

void transfers_init(struct rdma_context *context)
{
	packet_queue_init(&context->pending_transfers, start_pending_transfers);
	packet_queue_init(&context->read_responses, handle_read_response);
}
