// SPDX-License-Identifier: GPL-2.0
/*
 * Verifies that operations take effect in order and at most once. A region's contents, and all
 * values read from it, must match a sequential replay of its operations. The comparison stops once
 * the outcome of one operation is unknown.
 */
#include "remote_memory.h"

static void require_operation(const struct operation *operation, bool condition,
			      const char *message)
{
	require(condition, "operation %u on region %u %s", operation->number,
		operation->region->cookie, message);
}

/*
 * Record that @operation changed memory at either end: the cells in @cell_mask, or an atomic's
 * word.
 */
void operation_record_effect(struct operation *operation, u32 cell_mask)
{
	trace_event(operation->sender->node, "operation %u on region %u takes effect, cells %#x",
		    operation->number, operation->region->cookie, cell_mask);
	require_operation(operation, !operation->expected_error, "took effect, but is invalid");
	require_operation(operation, operation->op || operation->error,
			  "took effect after it completed successfully");
	operation->last_effect = ++sim.effect_count;
	if (!rdg_op_is_atomic(operation->request.kind))
		operation->applied |= cell_mask;
	else
		require_operation(operation, !operation->applied++, "was applied twice");
}

static void replay_atomic(const struct operation *operation, u64 old_value)
{
	struct region *region = operation->region;
	u64 *word = &region->expected[operation->request.offset / region->cell_bytes];

	require_operation(operation, operation->applied, "succeeded, but was never applied");
	require_operation(operation, region->outcome_unknown || old_value == *word,
			  "returned a value that differs from sequential replay");
	*word = rdg_atomic_compute_result(&operation->request, *word);
}

static void replay_transfer(const struct operation *operation)
{
	u32 cell_mask = region_get_cell_mask(&operation->request, operation->request.len);
	struct region *region = operation->region;

	require_operation(operation, operation->applied == cell_mask,
			  "succeeded, but did not copy exactly its cells");
	if (operation->request.kind == RDG_OP_WRITE)
		copy_cells(region->expected, operation->cells, cell_mask);
	for (u32 cell = 0; cell < CELL_COUNT && !region->outcome_unknown; cell++)
		require_operation(operation,
				  !(cell_mask & BIT(cell)) ||
				  operation->cells[cell] == region->expected[cell],
				  "read data that differs from sequential replay");
}

static void check_result(const struct operation *operation, const struct rdg_op *op)
{
	struct region *region = operation->region;

	if (op->is_remote_error) {
		require_operation(operation,
				  op->error == operation->expected_error ||
					  (op->error == ENOKEY &&
					   (region->revoked || operation->sender->to_floating)),
				  "was refused with an unexpected error");
	} else if (!op->error) {
		require_operation(operation, !operation->expected_error,
				  "succeeded, but is invalid");
		require_operation(operation,
				  operation->last_effect > region->last_effect ||
				  region->outcome_unknown,
				  "took effect before an earlier operation");
		region->last_effect = operation->last_effect;
		if (rdg_op_is_atomic(op->request.kind))
			replay_atomic(operation, op->atomic_result);
		else
			replay_transfer(operation);
	}
}

/* Verify the result in @op, and the region's contents if no other operation is pending. */
void operation_record_completion(struct operation *operation, const struct rdg_op *op)
{
	struct region *region = operation->region;

	trace_event(operation->sender->node, "operation %u on region %u completes, error %d",
		    operation->number, region->cookie, op->error);
	require_operation(operation, !operation->key_count,
			  "completed while a key to its buffer is valid");
	operation->op = NULL;
	operation->error = op->error;
	operation->refused = op->is_remote_error;
	/* It may overtake only failed operations, which wait for key invalidation. */
	if (operation->number != region->oldest_pending) {
		require_operation(operation, region->operations[region->oldest_pending]->op->error,
				  "completed out of order");
		region->outcome_unknown = true;
	}
	region->outcome_unknown |= (op->error && !operation->expected_error) ||
				   region->node->state == NODE_MOCK;
	if (region->node->state != NODE_MOCK)
		check_result(operation, op);

	while (region->oldest_pending < region->nr_operations &&
	       !region->operations[region->oldest_pending]->op)
		region->oldest_pending++;
	if (region->oldest_pending == region->nr_operations && !region->outcome_unknown)
		require_operation(operation,
				  !memcmp(region->cells, region->expected, sizeof(region->cells)),
				  "left the region different from sequential replay");
}
