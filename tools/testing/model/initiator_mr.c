// SPDX-License-Identifier: GPL-2.0
/* The initiator's memory keys: registration, invalidation, and RDMA access by the target. */
#include "remote_memory.h"

u32 mr_get_segment_len(const struct rdg_conn *conn, struct rdg_op *op, u64 offset, u32 max_len)
{
	return min(max_len, to_operation(op)->bytes_per_key);
}

bool mr_prepare(const struct rdg_conn *conn)
{
	return !event_is_pending(&rdma_context_get(container_of(conn, struct qp, conn))
					  ->ready_event);
}

void mr_register(struct rdg_conn *conn, u32 channel, const struct rdg_chunk *chunk,
		 struct rdg_rdma_segment *segment)
{
	struct operation *operation = to_operation(chunk->op);
	struct qp *qp = to_qp(conn);

	require(!qp->rdma->mrs[channel].operation, "channel %u already has a registered key",
		channel);
	segment->addr = chunk->op_offset;
	segment->key = ++sim.last_key;
	qp->rdma->mrs[channel].operation = operation;
	qp->rdma->mrs[channel].key = segment->key;
	operation->key_count++;
	if (should_inject(sim.fault_rates.alloc_failure / 8))
		qp->failed = true;
}

void mr_invalidate(struct rdg_conn *conn, u32 channel)
{
	struct qp *qp = to_qp(conn);

	require(qp->rdma->mrs[channel].key, "channel %u has no valid key to invalidate", channel);
	qp->rdma->mrs[channel].key = 0;
	qp_complete(qp, PACKET_INVALIDATE_COMPLETION, channel);
}

/* Complete the invalidation of the key on @channel. The peer must be locked. */
void mr_release(struct rdma_context *context, u32 channel)
{
	context->mrs[channel].operation->key_count--;
	context->mrs[channel].operation = NULL;
	rdg_chunk_handle_mr_invalidated(&context->peer->assoc, channel);
}

/* Execute an RDMA READ or WRITE at @qp, which may be closed. Takes ownership of @packet. */
void mr_handle_access(struct qp *qp, struct packet *packet)
{
	struct transfer *transfer = (void *)packet->bytes;
	struct operation *operation = qp->rdma->mrs[transfer->channel].operation;
	u32 cell_mask = region_get_cell_mask(&transfer->request, transfer->segment.len);

	require(operation && qp->rdma->mrs[transfer->channel].key == transfer->segment.key,
		"RDMA access with an invalidated key on channel %u", transfer->channel);
	require(transfer->request.offset == operation->request.offset + transfer->segment.addr,
		"chunk has offset %llu, expected %llu", transfer->request.offset,
		operation->request.offset + transfer->segment.addr);
	if (packet->type == PACKET_RDMA_READ) {
		copy_cells(transfer->cells, operation->cells, cell_mask);
		transfer_respond(qp->remote, packet);
		return;
	}
	operation_record_effect(operation, cell_mask);
	copy_cells(operation->cells, transfer->cells, cell_mask);
	model_free(packet);
}
