// SPDX-License-Identifier: GPL-2.0
/* Generates random remote memory operations, and executes those whose target is the local node. */
#include "remote_memory.h"

/* The compare mask has a single bit, so that half of the comparisons succeed. */
static void choose_operands(u64 *operand)
{
	operand[RDG_OPERAND_VALUE] = rdg_env_get_random();
	operand[RDG_OPERAND_MASK] = rdg_env_get_random();
	operand[RDG_OPERAND_COMPARE] = rdg_env_get_random();
	operand[RDG_OPERAND_COMPARE_MASK] = BIT(get_random_below(64));
}

static void choose_request(struct operation *operation)
{
	struct rdg_op_request *request = &operation->request;
	struct region *region = operation->region;
	u64 first = get_random_below(CELL_COUNT);

	/* Usually repeat the last kind: only operations of one kind can be in flight together. */
	request->kind = operation->number && get_random_bool(800) ?
				region->operations[operation->number - 1]->request.kind :
				get_random_below(RDG_OP_KINDS);
	request->cookie = (u64)operation->number << 32 | region->cookie;
	request->offset = first * region->cell_bytes;
	request->len = (1 + get_random_below(CELL_COUNT - first)) * region->cell_bytes;
	if (rdg_op_is_atomic(request->kind)) {
		request->offset = first % 2 * region->cell_bytes;
		request->len = sizeof(u64);
		choose_operands(request->operand);
	}
}

/* Make the request invalid, and set the error that it must be refused with. */
static void corrupt_request(struct operation *operation)
{
	struct rdg_op_request *request = &operation->request;

	if (get_random_bool(300)) {
		operation->expected_error = ENOKEY;
		request->cookie -= operation->region->cookie;
	} else if (rdg_op_is_atomic(request->kind) && get_random_bool(500)) {
		operation->expected_error = EINVAL;
		request->offset++;
	} else {
		operation->expected_error = ERANGE;
		request->offset = (u64)CELL_COUNT * operation->region->cell_bytes;
	}
}

/*
 * Create a random operation. Use a new region if the old one is unusable or its contents unknown.
 */
static struct operation *operation_new(struct sender *sender)
{
	struct operation *operation = model_alloc(sizeof(*operation));
	struct region *region = sender->region;
	struct node *target = sender->flow->tx.assoc->is_loopback ? sender->node : sender->to;

	if (!region || region->outcome_unknown || region->revoked || region->node != target ||
	    (region->read_only && !sim.fault_rates.invalid_request)) {
		region = region_new(target, sender->cell_bytes);
		region->read_only = should_inject(sim.fault_rates.invalid_request);
	}
	sender->region = region;
	operation->region = region;
	operation->sender = sender;
	operation->number = region->nr_operations++;
	region->operations = array_extend(region->operations, operation->number, sizeof(void *));
	region->operations[operation->number] = operation;

	operation->bytes_per_key = region->cell_bytes << get_random_below(5);
	operation->silent = get_random_bool(300);
	for (u32 cell = 0; cell < CELL_COUNT; cell++)
		operation->cells[cell] = rdg_env_get_random();
	choose_request(operation);
	if (should_inject(sim.fault_rates.invalid_request))
		corrupt_request(operation);
	if (region->read_only && operation->request.kind != RDG_OP_READ &&
	    operation->expected_error != ENOKEY)
		operation->expected_error = EROFS;
	return operation;
}

static void copy_locally(struct peer *peer, struct operation *operation)
{
	const struct rdg_op_request *request = &operation->request;
	u32 cell_mask = region_get_cell_mask(request, request->len);

	if (request->kind == RDG_OP_WRITE) {
		region_store(peer, request, operation->cells, cell_mask);
	} else {
		operation_record_effect(operation, cell_mask);
		copy_cells(operation->cells, operation->region->cells, cell_mask);
	}
}

static void run_loopback_operation(struct event *event)
{
	struct submission *submission = container_of(event, struct submission, run_event);
	struct peer *peer = submission->peer;
	struct rdg_op *op = &submission->op;
	enum rdg_op_status status;
	u64 value = 0;

	status = region_start_request(peer, &op->request, &value);
	if (status == RDG_OP_STATUS_OK && !rdg_op_is_atomic(op->request.kind))
		copy_locally(peer, submission->operation);
	peer_lock(peer);
	rdg_op_complete_loopback(op, status, value);
	peer_unlock(peer);
	peer_put(peer);
}

void rdg_env_op_run_loopback(struct rdg_op *op)
{
	struct submission *submission = container_of(op, struct submission, op);

	submission->peer = peer_hold(container_of(op->flow->assoc, struct peer, assoc));
	submission->run_event.handler = run_loopback_operation;
	event_schedule(&submission->run_event,
		       get_time_ns() + sim.config.wakeup_ns + get_random_delay());
}

/* Return a random operation for @sender to submit on its flow. */
struct rdg_op *operation_prepare(struct sender *sender)
{
	struct submission *submission = model_alloc(sizeof(*submission));
	struct operation *operation = operation_new(sender);

	trace_event(sender->node, "operation %u on region %u: kind %d, %llu bytes at %llu",
		    operation->number, operation->region->cookie, operation->request.kind,
		    operation->request.len, operation->request.offset);
	submission->operation = operation;
	submission->op.request = operation->request;
	submission->op.silent = operation->silent;
	operation->op = &submission->op;
	sim.pending_count++;
	return &submission->op;
}

void rdg_env_op_complete(struct rdg_op *op)
{
	struct submission *submission = container_of(op, struct submission, op);

	require(!event_is_pending(&submission->run_event),
		"loopback operation completed before it ran");
	operation_record_completion(submission->operation, op);
	sim.pending_count--;
	sim.succeeded_op_count += !op->error;
	model_free(submission);
}
