// SPDX-License-Identifier: GPL-2.0
/*
 * SLOTS records, by which a sender lets the receiver free the state of released flows.
 *
 * A delayed frame of such a flow must not start a new one, so the receiver raises its
 * expired_generation as it frees them.
 */
#include "proto/internal.h"

/* A flow was released, or a connection closed that may have lost a report. */
void rdg_slots_schedule_report(struct rdg_assoc *assoc)
{
	if (assoc->is_loopback || !assoc->slots.count || assoc->slots.next_report_ns != RDG_NEVER)
		return;
	assoc->slots.next_report_ns = rdg_env_now_ns() + rdg_get_sweep_period_ns(assoc);
	rdg_arm_timer(assoc, assoc->slots.next_report_ns);
}

/* Start a report on @conn, which is up, if one is due. */
void rdg_slots_tick(struct rdg_conn *conn, u64 now_ns)
{
	struct rdg_assoc *assoc = conn->assoc;

	if (!rdg_check_or_arm_timer(assoc, assoc->slots.next_report_ns, now_ns))
		return;
	assoc->slots.next_report_ns = RDG_NEVER;
	assoc->slots.next_report_slot = 0;
	if (conn->features & RDG_FEATURE_SLOTS)
		conn->records_pending |= BIT(RDG_RECORD_SLOTS);
}

/* Describe the next range of slots. Returns whether more ranges follow. */
bool rdg_slots_write_report(struct rdg_assoc *assoc, struct rdg_wire_slots *wire)
{
	u32 first_slot = assoc->slots.next_report_slot, i;

	wire->generation = cpu_to_be64(assoc->flows.last_generation);
	wire->first_slot = cpu_to_be32(first_slot);
	memset(wire->in_use, 0, sizeof(wire->in_use));
	for (i = 0; i < RDG_SLOTS_PER_RECORD; i++)
		if (xa_load(&assoc->flows.tx, first_slot + i))
			wire->in_use[i / 8] |= BIT(i % 8);
	if (first_slot + RDG_SLOTS_PER_RECORD >= assoc->slots.count)
		return false;
	assoc->slots.next_report_slot += RDG_SLOTS_PER_RECORD;
	return true;
}

int rdg_slots_handle_report(struct rdg_assoc *assoc, const struct rdg_wire_slots *wire)
{
	u32 first_slot = be32_to_cpu(wire->first_slot), i;

	if (first_slot > RDG_MAX_SLOTS - RDG_SLOTS_PER_RECORD)
		return -EPROTO;
	for (i = 0; i < RDG_SLOTS_PER_RECORD; i++) {
		struct rdg_rxflow *flow = xa_load(&assoc->flows.rx, first_slot + i);

		if (!flow || (wire->in_use[i / 8] & BIT(i % 8)) ||
		    flow->generation > be64_to_cpu(wire->generation))
			continue;
		rdg_rxflow_release(flow);
	}
	return 0;
}
