// SPDX-License-Identifier: GPL-2.0
/* Registered memory regions, and the target's handling of requests. */
#include <stdlib.h>

#include "remote_memory.h"

/* Cookies count from 1. */
struct region *region_new(struct node *node, u32 cell_bytes)
{
	struct region *region = model_alloc(sizeof(*region));

	sim.regions = array_extend(sim.regions, sim.nr_regions, sizeof(void *));
	sim.regions[sim.nr_regions++] = region;
	region->node = node;
	region->cookie = sim.nr_regions;
	region->cell_bytes = cell_bytes;
	return region;
}

static struct region *region_find(u64 cookie)
{
	u32 index = cookie - 1;

	return index < sim.nr_regions ? sim.regions[index] : NULL;
}

/* Return the region of @request, which must already have been validated. */
struct region *region_get(const struct rdg_op_request *request)
{
	struct region *region = region_find(request->cookie);

	require(region, "transfer for cookie %#llx, which matches no region", request->cookie);
	return region;
}

void regions_free(void)
{
	for (u32 i = 0; i < sim.nr_regions; i++) {
		struct region *region = sim.regions[i];

		require(region->oldest_pending == region->nr_operations,
			"operation %u on region %u did not complete", region->oldest_pending,
			region->cookie);
		while (region->nr_operations)
			model_free(region->operations[--region->nr_operations]);
		free(region->operations);
		model_free(region);
	}
	free(sim.regions);
}

/* Return the bitmap of cells that the first @len bytes of the valid @request cover. */
u32 region_get_cell_mask(const struct rdg_op_request *request, u64 len)
{
	u32 cell_bytes = region_get(request)->cell_bytes;

	return BIT((request->offset + len - 1) / cell_bytes + 1) -
	       BIT(request->offset / cell_bytes);
}

void copy_cells(u64 *to, const u64 *from, u32 cell_mask)
{
	for (u32 cell = 0; cell < CELL_COUNT; cell++)
		if (cell_mask & BIT(cell))
			to[cell] = from[cell];
}

static void record_effect(struct peer *peer, const struct rdg_op_request *request, u32 cell_mask)
{
	if (peer->remote->state != NODE_MOCK)
		operation_record_effect(region_get(request)->operations[request->cookie >> 32],
					cell_mask);
}

/* Validate @request. If it is an atomic, also apply it and store the old value in @value. */
enum rdg_op_status region_start_request(struct peer *peer, const struct rdg_op_request *request,
					u64 *value)
{
	struct region *region = region_find(request->cookie);
	struct rdg_region_attrs attrs;
	enum rdg_op_status status;
	u64 *word;

	if (!region || region->node != peer->node || region->revoked)
		return RDG_OP_STATUS_NO_REGION;
	attrs = (struct rdg_region_attrs){
		.len = (u64)CELL_COUNT * region->cell_bytes,
		.is_read_only = region->read_only,
	};
	status = rdg_region_check_request(&attrs, request);
	if (status != RDG_OP_STATUS_OK || !rdg_op_is_atomic(request->kind))
		return status;
	record_effect(peer, request, 0);
	word = &region->cells[request->offset / region->cell_bytes];
	*value = *word;
	*word = rdg_atomic_compute_result(request, *word);
	return RDG_OP_STATUS_OK;
}

/* Store the data of a write: copy the @cells in @cell_mask to the region. */
void region_store(struct peer *peer, const struct rdg_op_request *request, const u64 *cells,
		  u32 cell_mask)
{
	record_effect(peer, request, cell_mask);
	copy_cells(region_get(request)->cells, cells, cell_mask);
}
