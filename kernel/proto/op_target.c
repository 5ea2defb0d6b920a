// SPDX-License-Identifier: GPL-2.0
/* The target's channels: handling REQUEST records and sending RESULT records. */
#include "proto/internal.h"

/**
 * rdg_region_check_request() - Check a request's access, range and alignment.
 * @attrs: The region that the request's cookie names.
 * @request: The request.
 *
 * Context: Needs no lock.
 * Return: %RDG_OP_STATUS_OK if the request may proceed, or the status to refuse it with.
 */
enum rdg_op_status rdg_region_check_request(const struct rdg_region_attrs *attrs,
					    const struct rdg_op_request *request)
{
	if (attrs->is_read_only && request->kind != RDG_OP_READ)
		return RDG_OP_STATUS_READ_ONLY;
	if (request->offset > attrs->len || request->len > attrs->len - request->offset)
		return RDG_OP_STATUS_OUT_OF_RANGE;
	if (rdg_op_is_atomic(request->kind) && (attrs->page_offset + request->offset) % sizeof(u64))
		return RDG_OP_STATUS_MISALIGNED;
	return RDG_OP_STATUS_OK;
}

/**
 * rdg_atomic_compute_result() - Compute the value that an atomic stores.
 * @request: A fetch-and-add or a compare-and-swap.
 * @old: The word's current value.
 *
 * Context: Needs no lock.
 * Return: The word's new value.
 */
u64 rdg_atomic_compute_result(const struct rdg_op_request *request, u64 old)
{
	const u64 *operand = request->operand;
	u64 carry_mask = operand[RDG_OPERAND_MASK];

	/* There is no carry out of a bit that is set in @carry_mask. */
	if (request->kind == RDG_OP_FADD)
		return ((old & ~carry_mask) + (operand[RDG_OPERAND_VALUE] & ~carry_mask)) ^
		       ((old ^ operand[RDG_OPERAND_VALUE]) & carry_mask);
	if ((old ^ operand[RDG_OPERAND_COMPARE]) & operand[RDG_OPERAND_COMPARE_MASK])
		return old;
	return (old & ~operand[RDG_OPERAND_MASK]) |
	       (operand[RDG_OPERAND_VALUE] & operand[RDG_OPERAND_MASK]);
}

/**
 * rdg_conn_complete_request() - Complete a request that returned %RDG_OP_STATUS_PENDING.
 * @conn: The request's connection, which must not be closed.
 * @channel: The request's channel.
 * @status: The status to send.
 *
 * The data must have arrived, or be queued ahead of any further frame.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_complete_request(struct rdg_conn *conn, u32 channel, enum rdg_op_status status)
{
	struct rdg_response_slot *slot = &conn->assoc->channels.response_slots[channel];

	slot->in_progress = false;
	slot->status = status;
	conn->results_pending |= BIT(channel);
}

/* @conn is closed. Its incomplete requests are executed again when they are retransmitted. */
void rdg_response_slots_orphan(struct rdg_conn *conn)
{
	struct rdg_response_slot *slots = conn->assoc->channels.response_slots, *slot;

	for (slot = slots; slot < slots + RDG_CHANNELS; slot++) {
		if (slot->conn != conn)
			continue;
		slot->is_cached &= !slot->in_progress;
		slot->in_progress = false;
		slot->conn = NULL;
	}
}

/* Decode @wire into @request and @segment. Returns false if it is invalid. */
static bool parse_request(const struct rdg_wire_request *wire, struct rdg_op_request *request,
			  struct rdg_rdma_segment *segment)
{
	int i;

	request->kind = wire->kind;
	request->id = be64_to_cpu(wire->id);
	request->cookie = be64_to_cpu(wire->cookie);
	request->offset = be64_to_cpu(wire->offset);
	request->len = be64_to_cpu(wire->remaining_len);
	for (i = 0; i < RDG_OPERANDS; i++)
		request->operand[i] = be64_to_cpu(wire->operand[i]);
	segment->addr = be64_to_cpu(wire->addr);
	segment->key = be32_to_cpu(wire->key);
	segment->len = be32_to_cpu(wire->length);

	if (wire->channel >= RDG_CHANNELS || wire->kind >= RDG_OP_KINDS || !request->id)
		return false;
	if (rdg_op_is_atomic(request->kind))
		return request->len == sizeof(u64);
	return segment->len && segment->len <= RDG_MAX_CHUNK && segment->len <= request->len;
}

static int execute_request(struct rdg_conn *conn, u32 channel, const struct rdg_op_request *request,
			   const struct rdg_rdma_segment *segment)
{
	struct rdg_response_slot *slot = &conn->assoc->channels.response_slots[channel];
	int status = rdg_env_execute_request(conn, channel, request, segment,
					     &slot->atomic_result);

	/* A read is not cached: if its result was lost, its data may have been lost too. */
	slot->is_cached = request->kind != RDG_OP_READ && status >= 0;
	if (status < 0)
		return status;
	slot->in_progress = true;
	if (status != RDG_OP_STATUS_PENDING)
		rdg_conn_complete_request(conn, channel, status);
	return 0;
}

int rdg_conn_handle_request(struct rdg_conn *conn, const struct rdg_wire_request *wire)
{
	u64 serial = be64_to_cpu(wire->serial);
	struct rdg_op_request request;
	struct rdg_rdma_segment segment;
	struct rdg_response_slot *slot;

	if (!parse_request(wire, &request, &segment))
		return -EPROTO;
	slot = &conn->assoc->channels.response_slots[wire->channel];
	if (serial < slot->serial)
		return 0;
	if (slot->in_progress && slot->conn == conn)
		return -EPROTO;
	/* The initiator has abandoned that connection, whose transfer must not follow this one. */
	if (slot->in_progress)
		rdg_conn_close(slot->conn, ECONNRESET);
	slot->conn = conn;
	if (serial == slot->serial && slot->is_cached) {
		conn->results_pending |= BIT(wire->channel);
		return 0;
	}
	slot->serial = serial;
	slot->atomic_result = 0;
	return execute_request(conn, wire->channel, &request, &segment);
}

/* Results go in serial order, so a read is never retransmitted without the later ones. */
static u32 find_oldest_result(const struct rdg_conn *conn)
{
	const struct rdg_response_slot *slots = conn->assoc->channels.response_slots;
	u32 pending = conn->results_pending, oldest = __builtin_ctz(pending);

	while (pending &= pending - 1)
		if (slots[__builtin_ctz(pending)].serial < slots[oldest].serial)
			oldest = __builtin_ctz(pending);
	return oldest;
}

void rdg_conn_write_results(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct rdg_wire_result *result;

	while (conn->results_pending && rdg_frame_get_space(frame) >= sizeof(*result)) {
		u32 channel = find_oldest_result(conn);
		const struct rdg_response_slot *slot =
			&conn->assoc->channels.response_slots[channel];

		result = rdg_frame_add_record(frame, RDG_RECORD_RESULT, sizeof(*result));
		result->serial = cpu_to_be64(slot->serial);
		result->value = cpu_to_be64(slot->atomic_result);
		result->channel = channel;
		result->status = slot->status;
		if (slot->status == RDG_OP_STATUS_READ_ONLY) {
			result->status = RDG_OP_STATUS_NO_REGION;
			result->record.flags = RDG_RESULT_READ_ONLY;
		}
		result->reserved = 0;
		conn->results_pending &= ~BIT(channel);
	}
}
