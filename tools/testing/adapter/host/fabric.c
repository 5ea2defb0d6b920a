// SPDX-License-Identifier: GPL-2.0
/* The network between the ports: addressing, partitions, loss, delay and rate limits. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapter.h"

#define PKEY_FULL_MEMBER	0x8000

const struct emu_gid *get_source_gid(const struct port *source, const struct emu_address *address)
{
	return &source->gids[address->source_gid_index % EMU_GID_COUNT];
}

static bool has_address(const struct route *route, const struct emu_address *destination,
			uint16_t vlan_id)
{
	const struct emu_gid *entry = &route->port->gids[route->gid_index];

	if (is_infiniband)
		return route->port->shared->lid == destination->lid;
	return entry->vlan_id == vlan_id && !memcmp(entry->gid, destination->gid, 16) &&
	       !memcmp(entry->mac, destination->mac, sizeof(entry->mac));
}

static bool search_fabric(unsigned int fabric, const struct emu_address *destination,
			  uint16_t vlan_id, struct route *route)
{
	unsigned int gid_count = is_infiniband ? 1 : EMU_GID_COUNT;

	STAILQ_FOREACH(route->port, &ports, node) {
		if (route->port->fabric != fabric || !route->port->is_active)
			continue;
		for (route->gid_index = 0; route->gid_index < gid_count; route->gid_index++)
			if (has_address(route, destination, vlan_id))
				return true;
	}
	return false;
}

/*
 * Set @route to the port on @source's fabric that has @destination; its previous value is tried
 * first. Returns false if no active port has it, or if the source GID has been deleted.
 */
bool resolve_route(const struct port *source, const struct emu_address *destination,
		   struct route *route)
{
	static const struct emu_gid unused_entry;
	const struct emu_gid *entry = get_source_gid(source, destination);

	if (!memcmp(entry, &unused_entry, sizeof(*entry)))
		return false;
	if (route->port && route->port->is_active &&
	    has_address(route, destination, entry->vlan_id))
		return true;
	return search_fabric(source->fabric, destination, entry->vlan_id, route);
}

/* Decide at random whether a message from @port gets through. Returns false if it is lost. */
bool draw_transmission(const struct port *port)
{
	uint32_t loss = port->impairment.loss;

	return port->is_active && (!loss || lrand48() % EMU_LOSS_SCALE >= loss);
}

/* Queue @length bytes behind @port's rate limit. Returns the time at which they arrive. */
uint64_t reserve_transmission(struct port *port, size_t length)
{
	const struct emu_impairment *impairment = &port->impairment;
	uint64_t departure_ns = now_ns;

	if (impairment->bytes_per_second) {
		departure_ns = MAX(now_ns, port->busy_until_ns) +
			       length * NS_PER_SECOND / impairment->bytes_per_second;
		port->busy_until_ns = departure_ns;
	}
	return departure_ns + impairment->delay_us * NS_PER_US;
}

/* Both must be in one partition, and at least one must be a full member. */
bool are_pkeys_compatible(uint16_t first, uint16_t second)
{
	return !((first ^ second) & ~PKEY_FULL_MEMBER) && ((first | second) & PKEY_FULL_MEMBER);
}

/* Returns the index of the P_Key of @port that accepts @pkey, or -1. */
int find_pkey_index(const struct port *port, uint16_t pkey)
{
	for (int index = 0; index < EMU_PKEY_COUNT; index++)
		if (are_pkeys_compatible(port->shared->pkeys[index], pkey))
			return index;
	return -1;
}
