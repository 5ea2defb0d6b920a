/* SPDX-License-Identifier: GPL-2.0 */
/* Lanes: further associations between the same two addresses, which let flows use several CPUs. */
#ifndef RDG_PROTO_LANE_H
#define RDG_PROTO_LANE_H

#include "proto/assoc.h"

/* The shortest time over which a load is measured. */
#define RDG_LOAD_PERIOD_MS	100
/* A flow is busy if it has this fraction of the load at which flows are spread. */
#define RDG_BUSY_FLOW_DIVISOR	32

/**
 * struct rdg_lane_loads - The load of each lane of a peer.
 * @loads: The rdg_msg_truesize() of the datagrams that each lane queues in RDG_LOAD_PERIOD_MS.
 *
 * The lock of lane 0 guards it, and the environment embeds it beside that lane.
 */
struct rdg_lane_loads {
	u32 loads[RDG_LANES];
};

u8 rdg_lanes_select(const struct rdg_lane_loads *lanes, u8 nr_lanes, u32 min_load,
		    u8 current_lane, u32 flow_load);
void rdg_lanes_move_load(struct rdg_lane_loads *lanes, u8 from, u8 to, u32 flow_load);
void rdg_assoc_update_lane_count(struct rdg_assoc *assoc, bool add);
bool rdg_assoc_supports_lanes(const struct rdg_assoc *assoc);
bool rdg_lane_prepare(struct rdg_assoc *assoc, u8 class);

/**
 * rdg_lane_has_space() - Test whether a lane may have another sending flow.
 * @assoc: The lane.
 *
 * Return: False if it is a further lane with RDG_MAX_LANE_FLOWS.
 */
static inline bool rdg_lane_has_space(const struct rdg_assoc *assoc)
{
	return !assoc->lane || assoc->flows.nr_tx < RDG_MAX_LANE_FLOWS;
}

#endif
