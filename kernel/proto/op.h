/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Operations on remote memory. The association's lock guards every struct here.
 *
 * The initiator splits an operation into chunks, and requests each on one of RDG_CHANNELS
 * channels, with a key to its own memory that is valid only for that connection and that
 * chunk. The target's device moves the data, and the target sends a result. A channel carries
 * one chunk at a time, so the target detects a retransmission by keeping only the last result
 * of each channel.
 */
#ifndef RDG_PROTO_OP_H
#define RDG_PROTO_OP_H

#include "proto/msg.h"

/**
 * struct rdg_op_request - The parameters of a whole operation, or of one chunk of it.
 * @kind: Read, write or an atomic.
 * @id: The same for all chunks of an operation.
 * @cookie: Identifies the target's region.
 * @offset: The offset in the region.
 * @len: Bytes from @offset to the end of the operation.
 * @operand: For an atomic, indexed by &enum rdg_operand.
 */
struct rdg_op_request {
	enum rdg_op_kind kind;
	u64 id;
	u64 cookie;
	u64 offset;
	u64 len;
	u64 operand[RDG_OPERANDS];
};

/**
 * struct rdg_rdma_segment - The initiator's memory for one chunk.
 * @addr: Its RDMA address.
 * @key: Its remote key.
 * @len: Its length in bytes.
 */
struct rdg_rdma_segment {
	u64 addr;
	u32 key;
	u32 len;
};

/**
 * struct rdg_op - An operation, at its initiator.
 * @request: Set by the environment, except for the id.
 * @silent: Drop @msg instead of sending it. Set by the environment.
 * @flow: Its flow, or NULL once the flow has aborted or completed it.
 * @msg: Its datagram, which blocks the flow's queue until the operation completes.
 * @node: On the operations of @flow.
 * @issued_bytes: Bytes for which chunks have been created.
 * @nr_chunks: Number of outstanding chunks.
 * @error: A positive errno, or 0.
 * @is_remote_error: @error is from the target's result.
 * @atomic_result: The value that an atomic found in the word.
 *
 * The environment allocates it, and may free it after rdg_env_op_complete().
 */
struct rdg_op {
	struct rdg_op_request request;
	bool silent;

	struct rdg_txflow *flow;
	struct rdg_msg *msg;
	struct list_head node;
	u64 issued_bytes;
	u32 nr_chunks;
	int error;
	bool is_remote_error;
	u64 atomic_result;
};

/**
 * struct rdg_chunk - The initiator's end of a channel.
 * @op: The operation, or NULL if the channel is free.
 * @node: On the chunks of its flow.
 * @conn: The connection on which it waits for its result, or NULL.
 * @serial: Identifies it in REQUEST and RESULT records.
 * @op_offset: Its offset in the operation.
 * @len: Its length in bytes.
 * @mr_registered: Its key may be valid. Cleared by rdg_chunk_handle_mr_invalidated().
 * @has_result: Its result has arrived.
 */
struct rdg_chunk {
	struct rdg_op *op;
	struct list_head node;
	struct rdg_conn *conn;
	u64 serial;
	u64 op_offset;
	u32 len;
	bool mr_registered;
	bool has_result;
};

/**
 * struct rdg_response_slot - The target's end of a channel.
 * @conn: The connection of the last request, or NULL if that has closed.
 * @serial: The serial of the last request.
 * @atomic_result: The value that an atomic found in the word.
 * @status: The status of the last request.
 * @in_progress: The environment is executing the request.
 * @is_cached: A retransmitted request gets the same result, and is not executed again.
 */
struct rdg_response_slot {
	struct rdg_conn *conn;
	u64 serial;
	u64 atomic_result;
	enum rdg_op_status status;
	bool in_progress;
	bool is_cached;
};

/**
 * rdg_op_is_atomic() - Test whether an operation is an atomic.
 * @kind: The operation's kind.
 *
 * Return: True for fetch-and-add and compare-and-swap.
 */
static inline bool rdg_op_is_atomic(enum rdg_op_kind kind)
{
	return kind == RDG_OP_FADD || kind == RDG_OP_CSWP;
}

/**
 * struct rdg_region_attrs - What decides whether a request fits a region.
 * @len: The region's length in bytes.
 * @page_offset: The offset of its first byte in its first page.
 * @is_read_only: Writes and atomics are refused.
 */
struct rdg_region_attrs {
	u64 len;
	u32 page_offset;
	bool is_read_only;
};

enum rdg_op_status rdg_region_check_request(const struct rdg_region_attrs *attrs,
					    const struct rdg_op_request *request);
u64 rdg_atomic_compute_result(const struct rdg_op_request *request, u64 old);

#endif
