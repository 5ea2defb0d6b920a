// SPDX-License-Identifier: GPL-2.0
/* Ports on a lossless switch that queues only at its ports. Port R of node N is 10.R.0.1 + N. */
#include "model.h"

/* The headers of RoCE v2 over Ethernet, for each packet. */
#define MTU		4096
#define PACKET_OVERHEAD	82

void port_init(struct node *node, u32 rail)
{
	u32 host = node->id + 1;

	node->ports[rail] = (struct port){
		.node = node,
		.device = &node->ports[rail].own_device,
		.ip.bytes = { [10] = 0xff, 0xff, 10, rail, host >> 8, host & 0xff },
	};
	rdg_port_sched_init(&node->ports[rail].sched);
	device_init(&node->ports[rail].own_device);
}

/* Returns NULL if no port has address @ip. */
struct port *port_find(const struct rdg_ip *ip)
{
	u32 id = (ip->bytes[14] << 8 | ip->bytes[15]) - 1, rail = ip->bytes[13];
	struct port *port;

	if (sim.floating.owner && !memcmp(ip, &sim.floating.ip, sizeof(*ip)))
		return &sim.floating.owner->ports[FLOATING_PORT];
	if (id >= sim.config.node_count || rail >= sim.config.rail_count)
		return NULL;
	port = &get_node(id)->ports[rail];
	return memcmp(&port->ip, ip, sizeof(*ip)) ? NULL : port;
}

u8 port_get_prefix_len(void)
{
	if (sim.config.routed)
		return 128;
	return 96 + (sim.config.one_subnet ? 8 : 16);
}

/* The floating address uses the link of its owner's first port. */
static bool is_port_down(const struct port *port)
{
	const struct node *node = port->node;

	if (port == &node->ports[FLOATING_PORT])
		return node != sim.floating.owner || node->ports[0].is_down;
	return port->is_down;
}

bool fabric_is_reachable(const struct port *from, const struct port *to)
{
	return !is_port_down(from) && !is_port_down(to) &&
	       from->node->partition == to->node->partition && to->node->state != NODE_CRASHED;
}

/* Serialize @len bytes through both ports, and return the arrival time of the last byte. */
u64 fabric_transmit(struct port *from, struct port *to, u32 len)
{
	u64 bits = 8ULL * (len + (len + MTU - 1) / MTU * PACKET_OVERHEAD);
	u64 duration_ns = (bits * SECOND + sim.config.bandwidth_bps / 2) / sim.config.bandwidth_bps;
	u64 arrival_ns;

	from->tx_bytes += len;
	from->tx_idle_at_ns = max(from->tx_idle_at_ns, get_time_ns()) + duration_ns;
	to->rx_idle_at_ns = max(to->rx_idle_at_ns, get_time_ns()) + duration_ns;
	arrival_ns = max(from->tx_idle_at_ns, to->rx_idle_at_ns);
	return arrival_ns + sim.config.delay_ns;
}
