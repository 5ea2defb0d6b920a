// SPDX-License-Identifier: GPL-2.0
/* A port's identity, link state, reset and failure. */
#include <endian.h>
#include <string.h>

#include "adapter.h"

#define GUID_BASE	0x0200000000000000ULL

/* Full membership of the default partition and of partition 1; limited membership of 2. */
static const uint16_t pkeys[EMU_PKEY_COUNT] = { 0xffff, 0x8001, 0x0002 };

void init_port(struct port *port)
{
	/* The address that rdlab/qemu.py gives the guest's interface on this rail. */
	const uint8_t mac[] = { 2, 0, 0, 0, port->rail, port->guest };
	struct emu_shared *shared = port->shared;

	shared->guid = htobe64(GUID_BASE | port->rail << 8 | port->guest);
	shared->rail = port->rail;
	shared->vector_count = vector_count;
	shared->lid = is_infiniband ? port->rail << 8 | port->guest : 0;
	memcpy(shared->pkeys, pkeys, sizeof(pkeys));
	memcpy(shared->mac, mac, sizeof(mac));
	port->has_cable = true;
	reset_port(port);
}

/* A port whose link comes up stays in INIT until a subnet manager runs. */
void update_port_state(struct port *port)
{
	bool has_link = port->has_cable && port->is_enabled && !port->has_failed;
	bool is_active = has_link && (port->is_active || !port->is_sa_stopped);
	enum ibv_port_state inactive_state = has_link ? IBV_PORT_INIT : IBV_PORT_DOWN;

	store_release(&port->shared->port_state, is_active ? IBV_PORT_ACTIVE : inactive_state);
	if (is_active == port->is_active)
		return;
	port->is_active = is_active;
	raise_async_event(port, is_active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR, 0);
}

static void reset_gids(struct port *port)
{
	union ibv_gid gid = { .global = { htobe64(EMU_SUBNET_PREFIX), port->shared->guid } };

	memset(port->gids, 0, sizeof(port->gids));
	if (is_infiniband) {
		memcpy(port->gids[0].gid, gid.raw, sizeof(gid));
		port->gids[0].vlan_id = EMU_NO_VLAN;
	}
}

/* Destroy every object of @port. It accesses no guest memory until the driver creates more. */
void reset_port(struct port *port)
{
	for (uint32_t number = 0; number < EMU_MAX_OBJECTS; number++) {
		if (port->qps[number])
			destroy_qp(port->qps[number]);
		destroy_mr(port, number);
	}
	for (uint32_t number = 0; number < EMU_MAX_OBJECTS; number++)
		destroy_cq(port, number);
	reset_gids(port);
	port->impairment = (struct emu_impairment){};
	port->busy_until_ns = 0;
	port->is_enabled = false;
	port->has_failed = false;
	update_port_state(port);
}

/* A fatal error: every QP moves to ERR, and the port is down until reset_port(). */
void fail_port(struct port *port)
{
	port->has_failed = true;
	raise_async_event(port, IBV_EVENT_DEVICE_FATAL, 0);
	update_port_state(port);
	for (uint32_t number = 0; number < EMU_MAX_OBJECTS; number++)
		if (port->qps[number])
			fail_qp(port->qps[number]);
}
