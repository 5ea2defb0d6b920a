// SPDX-License-Identifier: GPL-2.0
/*
 * Allocators that count objects to detect leaks. The protocol's allocations are also charged to a
 * node, and are subject to fault injection.
 */
#include <stdlib.h>

#include "model.h"

/* The header in front of each kzalloc() allocation. */
struct charge {
	struct node *node;
	long size;
};

void gauge_add(struct gauge *gauge, long amount)
{
	gauge->value += amount;
	gauge->peak = max(gauge->peak, gauge->value);
}

void *model_alloc(size_t size)
{
	void *memory = calloc(1, size);

	require(memory, "cannot allocate %zu bytes", size);
	sim.object_count++;
	return memory;
}

void model_free(void *memory)
{
	sim.object_count -= !!memory;
	free(memory);
}

/* Grow @array, which has @count elements of @size bytes, to hold one more. Release with free(). */
void *array_extend(void *array, u32 count, size_t size)
{
	if (count & (count - 1))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, size);
	require(array, "cannot grow an array of %u elements", count);
	return array;
}

void *kzalloc(size_t size, int flags)
{
	struct charge *charge;

	if (should_inject(sim.fault_rates.alloc_failure))
		return NULL;
	charge = model_alloc(sizeof(*charge) + size);
	*charge = (struct charge){ sim.current_node, size };
	gauge_add(&charge->node->state_bytes, charge->size);
	return charge + 1;
}

bool rdg_env_rxflow_charge(struct rdg_assoc *assoc)
{
	struct node *node = to_peer(assoc)->node;

	if (!assoc->is_loopback && assoc->flows.nr_rx >= node->max_rxflows) {
		node->rxflow_refused_at_ns = get_time_ns();
		return false;
	}
	node->rxflow_count++;
	return true;
}

void rdg_env_rxflow_uncharge(struct rdg_assoc *assoc)
{
	to_peer(assoc)->node->rxflow_count--;
}

void kfree(void *memory)
{
	struct charge *charge = memory;

	if (!charge)
		return;
	charge--;
	gauge_add(&charge->node->state_bytes, -charge->size);
	model_free(charge);
}

bool cgroup_is_full(const struct cgroup *cgroup)
{
	return cgroup && cgroup->limit && cgroup->usage.value >= cgroup->limit;
}

/*
 * Charge @bytes to the cgroup of @datagram, or return false. Only a preallocated datagram may
 * exceed the limit, and only if the usage was below the limit before.
 */
bool datagram_charge(struct datagram *datagram, u32 bytes)
{
	struct cgroup *cgroup = datagram->cgroup;

	if (!cgroup)
		return true;
	if (cgroup_is_full(cgroup))
		return false;
	if (!datagram->preallocated && cgroup->limit && cgroup->usage.value + bytes > cgroup->limit)
		return false;
	gauge_add(&cgroup->usage, bytes);
	datagram->cgroup_bytes += bytes;
	return true;
}
