// SPDX-License-Identifier: GPL-2.0
/* The life cycle of a remote operation in its flow: submission, completion and abort. */
#include "proto/internal.h"

/* Loopback operations are not split into chunks, and run one at a time. */
static void start_loopback_op(struct rdg_txflow *flow)
{
	struct rdg_op *op = list_first_entry_or_null(&flow->ops, struct rdg_op, node);

	if (!op || op->issued_bytes)
		return;
	op->issued_bytes = op->request.len;
	op->nr_chunks = 1;
	rdg_env_op_run_loopback(op);
}

/**
 * rdg_txflow_submit_op() - Queue an operation and its datagram on a flow.
 * @flow: The flow.
 * @op: The operation, zeroed except for the members that the environment sets.
 * @msg: As for rdg_txflow_send(), but it is sent only after @op has completed.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_submit_op(struct rdg_txflow *flow, struct rdg_op *op, struct rdg_msg *msg)
{
	struct rdg_assoc *assoc = flow->assoc;

	op->request.id = ++assoc->flows.last_generation;
	op->flow = flow;
	op->msg = msg;
	msg->waits_for_op = true;
	if (list_empty(&flow->ops))
		list_add_tail(&flow->op_node, &assoc->channels.flows);
	list_add_tail(&op->node, &flow->ops);
	if (!flow->next_op)
		flow->next_op = op;
	if (assoc->is_loopback)
		start_loopback_op(flow);
	rdg_txflow_send(flow, msg);
}

/* Create no more chunks for @op. */
void rdg_op_mark_issued(struct rdg_op *op)
{
	struct rdg_txflow *flow = op->flow;

	op->issued_bytes = op->request.len;
	if (!flow || flow->next_op != op)
		return;
	flow->next_op = list_is_last(&op->node, &flow->ops) ? NULL : list_next_entry(op, node);
}

static void detach_op(struct rdg_op *op)
{
	struct rdg_txflow *flow = op->flow;

	rdg_op_mark_issued(op);
	list_del(&op->node);
	op->flow = NULL;
	if (!list_empty(&flow->ops))
		return;
	list_del(&flow->op_node);
	flow->op_failed = false;
}

/*
 * Abort the operations of @flow, whose datagrams are about to fail. Those with outstanding
 * chunks complete later.
 */
void rdg_ops_abort(struct rdg_txflow *flow, int error)
{
	struct rdg_op *op, *next;

	rdg_chunks_abort(flow, error);
	list_for_each_entry_safe(op, next, &flow->ops, node) {
		if (!op->error && (op->nr_chunks || op->issued_bytes < op->request.len))
			op->error = error;
		detach_op(op);
		if (!op->nr_chunks)
			rdg_env_op_complete(op);
	}
}

/*
 * Record the result of one chunk of @op. The first failed @status sets the operation's error
 * and stops further chunks.
 */
void rdg_op_record_status(struct rdg_op *op, enum rdg_op_status status, u64 value)
{
	static const u8 errors[RDG_OP_STATUS_COUNT] = {
		[RDG_OP_STATUS_NO_REGION] = ENOKEY,
		[RDG_OP_STATUS_OUT_OF_RANGE] = ERANGE,
		[RDG_OP_STATUS_MISALIGNED] = EINVAL,
		[RDG_OP_STATUS_UNMAPPABLE] = EIO,
		[RDG_OP_STATUS_READ_ONLY] = EROFS,
	};

	op->atomic_result = value;
	if (status == RDG_OP_STATUS_OK || op->error)
		return;
	op->error = errors[status];
	op->is_remote_error = true;
	rdg_op_mark_issued(op);
	op->flow->op_failed = !op->flow->options.continue_on_op_error;
}

static void complete_op(struct rdg_op *op)
{
	struct rdg_txflow *flow = op->flow;
	bool drop_following = op->error && flow->op_failed;
	struct rdg_msg *msg = op->msg;
	bool drop = op->error || op->silent;
	int error = op->error;

	detach_op(op);
	rdg_env_op_complete(op);
	if (drop_following)
		rdg_ops_abort(flow, ECANCELED);
	msg->waits_for_op = false;
	if (drop)
		rdg_txflow_drop_unsent(flow, msg, drop_following, error);
}

/* Operations complete in order. @flow may be freed on return. */
static void complete_finished_ops(struct rdg_txflow *flow)
{
	bool closing = flow->closing;
	struct rdg_op *op;

	/* Prevent the release of @flow while this function uses it. */
	flow->closing = false;
	while ((op = list_first_entry_or_null(&flow->ops, struct rdg_op, node)) && !op->nr_chunks &&
	       op->issued_bytes == op->request.len)
		complete_op(op);

	if (flow->flow_queue) {
		rdg_txflow_schedule(flow);
	} else if (flow->nr_msgs) {
		start_loopback_op(flow);
		rdg_loopback_deliver(flow);
	}
	if (closing)
		rdg_txflow_close(flow);
}

/* One chunk of @op has finished. @op and its flow may be freed on return. */
void rdg_op_complete_chunk(struct rdg_op *op)
{
	if (--op->nr_chunks)
		return;
	if (op->flow)
		complete_finished_ops(op->flow);
	else
		rdg_env_op_complete(op);
}

/**
 * rdg_op_complete_loopback() - Report the result of rdg_env_op_run_loopback().
 * @op: The operation.
 * @status: The operation's status.
 * @value: For an atomic, the word's previous value.
 *
 * Context: The association's lock is held.
 */
void rdg_op_complete_loopback(struct rdg_op *op, enum rdg_op_status status, u64 value)
{
	rdg_op_record_status(op, status, value);
	rdg_op_complete_chunk(op);
}
