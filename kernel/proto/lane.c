// SPDX-License-Identifier: GPL-2.0
/*
 * Which lane a flow uses.
 *
 * One lock serializes an association, so it can use only one CPU. When several flows to a peer are
 * busy, some move to further lanes. Each is a complete association, with its own lock, nonces and
 * connections, so lanes share no state. A flow moves only while it is empty, and only to a lane
 * that is connected, so a move neither reorders its datagrams nor fails them.
 */
#include "proto/internal.h"

static u8 find_least_loaded(const struct rdg_lane_loads *lanes, u8 nr_lanes)
{
	u8 best = 0, i;

	for (i = 1; i < nr_lanes; i++)
		if (lanes->loads[i] < lanes->loads[best])
			best = i;
	return best;
}

/**
 * rdg_lanes_select() - Select the lane for a flow.
 * @lanes: The loads.
 * @nr_lanes: The number of lanes that may be used, from 1 to RDG_LANES.
 * @min_load: The load from which a lane's flows are spread.
 * @current_lane: The flow's lane.
 * @flow_load: The flow's part of that lane's load.
 *
 * Context: The lock of lane 0 is held.
 * Return: The lane. It is 0 once flows no longer compete, so that the other lanes become idle.
 */
u8 rdg_lanes_select(const struct rdg_lane_loads *lanes, u8 nr_lanes, u32 min_load,
		    u8 current_lane, u32 flow_load)
{
	u32 min_flow_load = min_load / RDG_BUSY_FLOW_DIVISOR;
	u64 current_load = lanes->loads[current_lane], total_load = 0;
	u8 best = find_least_loaded(lanes, nr_lanes), i;

	for (i = 0; i < RDG_LANES; i++)
		total_load += lanes->loads[i];
	if (total_load < min_load / 2 ||
	    min_t(u64, flow_load, total_load - flow_load) < min_flow_load / 2)
		return 0;
	if (current_lane >= nr_lanes)
		return best;
	if (flow_load < min_flow_load || current_load < min_load)
		return current_lane;
	/* A move drains the flow, so it must gain more than the noise in the loads. */
	if ((u64)lanes->loads[best] + flow_load >= current_load - current_load / 4)
		return current_lane;
	return best;
}

/**
 * rdg_lanes_move_load() - Anticipate a flow's move, so that others do not select the same lane.
 * @lanes: The loads.
 * @from: The flow's lane.
 * @to: The lane that it is about to move to.
 * @flow_load: Its load.
 *
 * Context: The lock of lane 0 is held.
 */
void rdg_lanes_move_load(struct rdg_lane_loads *lanes, u8 from, u8 to, u32 flow_load)
{
	lanes->loads[from] -= min(lanes->loads[from], flow_load);
	lanes->loads[to] += min(flow_load, U32_MAX - lanes->loads[to]);
}

/**
 * rdg_assoc_update_lane_count() - Count a further lane that has been created or destroyed.
 * @assoc: Lane 0.
 * @add: True if it was created.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_update_lane_count(struct rdg_assoc *assoc, bool add)
{
	assoc->nr_further_lanes += add ? 1 : -1;
	rdg_arm_timer(assoc, 0);
}

/**
 * rdg_assoc_supports_lanes() - Test whether further lanes may be opened.
 * @assoc: Lane 0.
 *
 * Context: The association's lock is held.
 * Return: True if the peer is connected, and has the feature.
 */
bool rdg_assoc_supports_lanes(const struct rdg_assoc *assoc)
{
	const struct rdg_conn *conn = rdg_assoc_find_up_conn(assoc);

	return conn && (conn->features & RDG_FEATURE_LANES);
}

/**
 * rdg_lane_prepare() - Test whether a flow can move to a lane, and connect the lane if not.
 * @assoc: The lane, which may be lane 0.
 * @class: The flow's traffic class.
 *
 * Context: The association's lock is held.
 * Return: True if the lane has space for the flow, and a connection of @class that is up.
 */
bool rdg_lane_prepare(struct rdg_assoc *assoc, u8 class)
{
	struct rdg_flow_queue *queue = rdg_flow_queue_select(assoc, class, rdg_env_now_ns());

	if (queue == &assoc->flows.unassigned) {
		rdg_assoc_request_path(assoc);
		return false;
	}
	return assoc->state == RDG_ASSOC_OPEN && rdg_lane_has_space(assoc) &&
	       rdg_conn_matches_class(container_of(queue, struct rdg_conn, flow_queue), class);
}
