// SPDX-License-Identifier: GPL-2.0
/*
 * The initiator's channels: sending REQUEST records and handling RESULT records.
 *
 * A flow's operations take effect in order because its outstanding chunks are all of one kind
 * and on one connection, where the target executes them in order of arrival. Chunks that are
 * lost with a connection are retransmitted in the same order, once the transport reports that
 * their old keys are invalid.
 */
#include "proto/internal.h"

static bool is_chunk_lost(const struct rdg_chunk *chunk)
{
	return !chunk->has_result && !chunk->conn;
}

static void free_chunk(struct rdg_assoc *assoc, struct rdg_chunk *chunk)
{
	list_del_init(&chunk->node);
	chunk->op = NULL;
	assoc->channels.busy_mask &= ~BIT(chunk - assoc->channels.chunks);
}

/*
 * Free @chunk if it needs no result, invalidation or retransmission. Its operation and its
 * flow may be freed on return.
 */
static void complete_chunk_if_done(struct rdg_assoc *assoc, struct rdg_chunk *chunk)
{
	struct rdg_op *op = chunk->op;

	if (chunk->mr_registered || chunk->conn || (is_chunk_lost(chunk) && op->flow))
		return;
	free_chunk(assoc, chunk);
	rdg_op_complete_chunk(op);
}

/**
 * rdg_chunk_handle_mr_invalidated() - Report that the key of a chunk is invalid.
 * @assoc: The association. This call is also allowed after rdg_assoc_destroy().
 * @channel: The chunk's channel. The device must no longer access its memory.
 *
 * Context: The association's lock is held.
 */
void rdg_chunk_handle_mr_invalidated(struct rdg_assoc *assoc, u32 channel)
{
	assoc->channels.chunks[channel].mr_registered = false;
	complete_chunk_if_done(assoc, &assoc->channels.chunks[channel]);
}

static void detach_chunk_from_conn(struct rdg_chunk *chunk)
{
	chunk->conn->requested_bytes -= chunk->len;
	chunk->conn = NULL;
}

/* Detach the chunks of @conn, which is closed. The transport invalidates their keys. */
void rdg_chunks_orphan(struct rdg_conn *conn)
{
	struct rdg_assoc *assoc = conn->assoc;
	struct rdg_chunk *chunk;

	for (chunk = assoc->channels.chunks; chunk < assoc->channels.chunks + RDG_CHANNELS;
	     chunk++) {
		if (chunk->conn != conn)
			continue;
		detach_chunk_from_conn(chunk);
		complete_chunk_if_done(assoc, chunk);
	}
}

/* Stop retransmitting the chunks of @flow, and free those that only waited for that. */
void rdg_chunks_abort(struct rdg_txflow *flow, int error)
{
	struct rdg_chunk *chunk, *next;

	list_for_each_entry_safe(chunk, next, &flow->chunks, node) {
		list_del_init(&chunk->node);
		if (!is_chunk_lost(chunk) || chunk->mr_registered)
			continue;
		if (!chunk->op->error)
			chunk->op->error = error;
		chunk->op->nr_chunks--;
		free_chunk(flow->assoc, chunk);
	}
}

static bool is_same_kind(enum rdg_op_kind a, enum rdg_op_kind b)
{
	return a == b || (rdg_op_is_atomic(a) && rdg_op_is_atomic(b));
}

/* The lost chunk or the free channel that @flow can send on @conn now, or NULL. */
static struct rdg_chunk *find_next_chunk(const struct rdg_txflow *flow, const struct rdg_conn *conn)
{
	struct rdg_assoc *assoc = flow->assoc;
	struct rdg_chunk *chunk;
	bool has_other_kind = false;

	if (flow->flow_queue != &conn->flow_queue)
		return NULL;
	list_for_each_entry(chunk, &flow->chunks, node) {
		if (chunk->conn && chunk->conn != conn)
			return NULL;
		if (is_chunk_lost(chunk))
			return chunk->mr_registered ? NULL : chunk;
		has_other_kind |= flow->next_op &&
				  !is_same_kind(chunk->op->request.kind,
						flow->next_op->request.kind);
	}
	if (!flow->next_op || flow->op_failed || has_other_kind ||
	    assoc->channels.busy_mask == U32_MAX)
		return NULL;
	return &assoc->channels.chunks[__builtin_ctz(~assoc->channels.busy_mask)];
}

/* True if any channel is free, or holds a chunk that can be retransmitted. */
static bool has_usable_channel(const struct rdg_assoc *assoc)
{
	const struct rdg_chunk *chunk;

	for (chunk = assoc->channels.chunks; chunk < assoc->channels.chunks + RDG_CHANNELS; chunk++)
		if (!chunk->op || (is_chunk_lost(chunk) && !chunk->mr_registered))
			return true;
	return false;
}

/* Find a flow that can send a request on @conn, and its @chunk. May call prepare_mrs(). */
static struct rdg_txflow *select_op_flow(const struct rdg_conn *conn, struct rdg_chunk **chunk)
{
	struct rdg_assoc *assoc = conn->assoc;
	struct rdg_txflow *flow;
	struct rdg_op *op;

	if (assoc->state != RDG_ASSOC_OPEN || !rdg_queue_limit_allows_request(conn) ||
	    !has_usable_channel(assoc))
		return NULL;
	list_for_each_entry(flow, &assoc->channels.flows, op_node) {
		*chunk = find_next_chunk(flow, conn);
		if (!*chunk)
			continue;
		op = (*chunk)->op ?: flow->next_op;
		if (op && (rdg_op_is_atomic(op->request.kind) || conn->ops->prepare_mrs(conn)))
			return flow;
	}
	return NULL;
}

/* Return true if a REQUEST can be sent. May make the transport start to allocate MRs. */
bool rdg_conn_poll_requests(const struct rdg_conn *conn)
{
	struct rdg_chunk *chunk;

	return !list_empty(&conn->assoc->channels.flows) && select_op_flow(conn, &chunk);
}

static void init_next_chunk(struct rdg_txflow *flow, const struct rdg_conn *conn,
			    struct rdg_chunk *chunk)
{
	struct rdg_assoc *assoc = flow->assoc;
	struct rdg_op *op = flow->next_op;
	u32 len = min_t(u64, op->request.len - op->issued_bytes, RDG_MAX_CHUNK);

	if (!rdg_op_is_atomic(op->request.kind))
		len = conn->ops->get_segment_len(conn, op, op->issued_bytes, len);
	*chunk = (struct rdg_chunk){
		.op = op,
		.serial = ++assoc->flows.last_generation,
		.op_offset = op->issued_bytes,
		.len = len,
	};
	list_add_tail(&chunk->node, &flow->chunks);
	assoc->channels.busy_mask |= BIT(chunk - assoc->channels.chunks);
	op->nr_chunks++;
	op->issued_bytes += chunk->len;
	if (op->issued_bytes == op->request.len)
		rdg_op_mark_issued(op);
}

static void write_request(struct rdg_conn *conn, struct rdg_chunk *chunk,
			  struct rdg_wire_request *wire)
{
	const struct rdg_op_request *request = &chunk->op->request;
	u32 channel = chunk - conn->assoc->channels.chunks;
	struct rdg_rdma_segment segment = { .len = chunk->len };
	int i;

	chunk->conn = conn;
	conn->requested_bytes += chunk->len;
	chunk->mr_registered = !rdg_op_is_atomic(request->kind);
	if (chunk->mr_registered)
		conn->ops->register_mr(conn, channel, chunk, &segment);

	wire->serial = cpu_to_be64(chunk->serial);
	wire->id = cpu_to_be64(request->id);
	wire->cookie = cpu_to_be64(request->cookie);
	wire->offset = cpu_to_be64(request->offset + chunk->op_offset);
	wire->remaining_len = cpu_to_be64(request->len - chunk->op_offset);
	wire->addr = cpu_to_be64(segment.addr);
	wire->key = cpu_to_be32(segment.key);
	wire->length = cpu_to_be32(segment.len);
	for (i = 0; i < RDG_OPERANDS; i++)
		wire->operand[i] = cpu_to_be64(request->operand[i]);
	wire->channel = channel;
	wire->kind = request->kind;
	wire->reserved = 0;
}

/* Flows are served round-robin, so a long operation delays the others by one chunk. */
void rdg_conn_write_requests(struct rdg_conn *conn, struct rdg_frame *frame)
{
	const u32 size = sizeof(struct rdg_wire_request);
	struct rdg_txflow *flow;
	struct rdg_chunk *chunk;

	while (rdg_frame_get_space(frame) >= size && (flow = select_op_flow(conn, &chunk))) {
		if (!chunk->op)
			init_next_chunk(flow, conn, chunk);
		write_request(conn, chunk, rdg_frame_add_record(frame, RDG_RECORD_REQUEST, size));
		list_move_tail(&flow->op_node, &conn->assoc->channels.flows);
		conn->data_idle = false;
	}
}

int rdg_conn_handle_result(struct rdg_conn *conn, const struct rdg_wire_result *result)
{
	struct rdg_chunk *chunk = &conn->assoc->channels.chunks[result->channel % RDG_CHANNELS];
	enum rdg_op_status status = result->status;

	if (result->channel >= RDG_CHANNELS || status > RDG_OP_STATUS_UNMAPPABLE ||
	    chunk->conn != conn || chunk->serial != be64_to_cpu(result->serial))
		return -EPROTO;
	rdg_conn_confirm_path(conn);
	detach_chunk_from_conn(chunk);
	chunk->has_result = true;
	if (status == RDG_OP_STATUS_OK)
		rdg_queue_limit_account_chunk(conn, chunk->len);
	if (status == RDG_OP_STATUS_NO_REGION && (result->record.flags & RDG_RESULT_READ_ONLY))
		status = RDG_OP_STATUS_READ_ONLY;
	rdg_op_record_status(chunk->op, status, be64_to_cpu(result->value));
	if (chunk->mr_registered)
		conn->ops->invalidate_mr(conn, result->channel);
	else
		complete_chunk_if_done(conn->assoc, chunk);
	return 0;
}
