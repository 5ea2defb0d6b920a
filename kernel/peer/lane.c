// SPDX-License-Identifier: GPL-2.0
/* A peer's further lanes: their limit, their loads, and which one a flow should move to. */
#include <linux/math64.h>

#include "base/settings.h"
#include "peer/peer.h"

static atomic_long_t total_further_lanes;

/*
 * Charge a new further @lane, and return false at the limit. That is separate from the limit on
 * peers, so that lanes keep no host out. The namespaces other than the initial one share it.
 */
bool rdg_lane_charge(struct rdg_peer *lane)
{
	atomic_long_t *held = &lane->peer_net->nr_further_lanes;
	long nr_held = net_eq(lane->net, &init_net) ? 0 : atomic_long_read(held);

	if (!rdg_account_charge_fair_share(&total_further_lanes, 1, nr_held,
					   rdg_get_setting(max_peers) / 4))
		return false;
	atomic_long_inc(held);
	return true;
}

void rdg_lane_uncharge(struct rdg_peer *lane)
{
	atomic_long_dec(&total_further_lanes);
	atomic_long_dec(&lane->peer_net->nr_further_lanes);
}

/* Begin a new period if the current one is long enough. */
static void sample_loads(struct rdg_peer *primary)
{
	unsigned long period_jiffies = msecs_to_jiffies(RDG_LOAD_PERIOD_MS);
	struct rdg_lane_table *table = &primary->lane_table;
	unsigned long elapsed_jiffies = jiffies - table->sample_jiffies;
	int i;

	lockdep_assert_held(&primary->lock);
	if (elapsed_jiffies < period_jiffies)
		return;
	table->sample_jiffies += elapsed_jiffies;
	for (i = 0; i < RDG_LANES; i++) {
		const struct rdg_peer *lane = i ? table->lanes[i] : primary;
		u64 size = lane ? rdg_peer_get_sent_size(lane) : 0;
		u64 load = div64_ul((size - table->sampled_sizes[i]) * period_jiffies,
				    elapsed_jiffies);

		table->loads.loads[i] = min_t(u64, load, U32_MAX);
		table->sampled_sizes[i] = size;
	}
}

static u32 get_min_load(void)
{
	return rdg_get_setting(lane_rate_bytes) / (MSEC_PER_SEC / RDG_LOAD_PERIOD_MS);
}

static u8 get_usable_lane_count(const struct rdg_peer *primary)
{
	if (!rdg_assoc_supports_lanes(&primary->assoc))
		return 1;
	return min(rdg_get_setting(max_lanes), num_online_cpus());
}

/* Return the index of the lane for a flow that has sent @flow_size of its lane's @lane_size. */
static u8 select_index(struct rdg_peer *primary, u8 current_index, u64 flow_size, u64 lane_size)
{
	struct rdg_lane_loads *loads = &primary->lane_table.loads;
	u32 flow_load;
	u8 index;

	rdg_peer_lock(primary);
	sample_loads(primary);
	flow_load = mul_u64_u64_div_u64(loads->loads[current_index], flow_size,
					max3(lane_size, flow_size, 1ULL));
	index = rdg_lanes_select(loads, get_usable_lane_count(primary), get_min_load(),
				 current_index, flow_load);
	rdg_lanes_move_load(loads, current_index, index, flow_load);
	rdg_peer_unlock(primary);
	return index;
}

/**
 * rdg_lane_select() - Find a better lane for a flow, and connect that lane if necessary.
 * @current_lane: The flow's lane, which is not a loopback peer.
 * @flow_size: How much the flow has recently added to rdg_peer_get_sent_size() of that lane.
 * @lane_size: How much all flows have added in the same time.
 * @class: The flow's traffic class.
 *
 * Context: May sleep.
 * Return: The handle of a connected lane that the flow should move to, or 0.
 */
u32 rdg_lane_select(struct rdg_peer *current_lane, u64 flow_size, u64 lane_size, u8 class)
{
	struct rdg_peer *lane, *primary = current_lane->primary;
	u32 min_flow_size = get_min_load() / RDG_BUSY_FLOW_DIVISOR, handle = 0;
	u8 index;

	if (current_lane == primary &&
	    (flow_size < min_flow_size || lane_size < flow_size + min_flow_size))
		return 0;
	index = select_index(primary, current_lane->assoc.lane, flow_size, lane_size);
	if (index == current_lane->assoc.lane)
		return 0;
	lane = rdg_peer_get_or_create_lane(primary, index);
	if (!lane)
		return 0;
	if (rdg_peer_lock(lane) && rdg_lane_prepare(&lane->assoc, class))
		handle = lane->assoc.handle;
	rdg_peer_transmit(lane);
	rdg_peer_unlock(lane);
	rdg_peer_put(lane);
	return handle;
}

/**
 * rdg_lanes_get_all() - Get the further lanes of a peer.
 * @primary: Lane 0, whose lock the caller holds.
 * @lanes: Receives a reference to each. It has space for RDG_LANES.
 *
 * Return: Their number.
 */
u32 rdg_lanes_get_all(struct rdg_peer *primary, struct rdg_peer **lanes)
{
	u32 count = 0, i;

	lockdep_assert_held(&primary->lock);
	for (i = 1; i < RDG_LANES; i++)
		if (primary->lane_table.lanes[i])
			lanes[count++] = rdg_peer_hold(primary->lane_table.lanes[i]);
	return count;
}

static void probe_lane(struct rdg_peer *lane)
{
	if (rdg_peer_lock(lane) && lane->assoc.session.is_confirmed)
		rdg_assoc_probe_peer(&lane->assoc);
	rdg_peer_transmit(lane);
	rdg_peer_unlock(lane);
}

/*
 * One lane of @primary has found that the peer restarted or moved. Make the others find it too.
 * The caller is a work item of @primary, and may have no reference to it.
 */
void rdg_lanes_probe(struct rdg_peer *primary)
{
	struct rdg_peer *lanes[RDG_LANES];
	u32 count;

	rdg_peer_lock(primary);
	count = rdg_lanes_get_all(primary, lanes);
	rdg_peer_unlock(primary);
	probe_lane(primary);
	while (count--) {
		probe_lane(lanes[count]);
		rdg_peer_put(lanes[count]);
	}
}
