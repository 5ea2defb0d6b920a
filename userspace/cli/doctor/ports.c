// SPDX-License-Identifier: GPL-2.0
/* Checks that each RDMA port is up, has a working IP address, and has a large enough MTU. */
#include <infiniband/verbs.h>
#include <unistd.h>

#include "doctor.h"

/* The maximum RoCE payload, plus the header size that the kernel reserves. */
constexpr unsigned int FULL_ROCE_MTU = 4096 + 96;
constexpr int PKEY_IN_BROADCAST_OFFSET = 8;

static void diagnose_admin_down(const struct port *port, const struct interface *interface,
				enum severity severity)
{
	char quoted[QUOTED_LEN];

	add_finding(severity, "port-down",
		    "%s, on %s port %u, is unusable while it is administratively down.",
		    interface->name, port->device, port->number);
	add_advice("Set it up:");
	add_fix_command("ip link set dev %s up", quote_for_shell(interface->name, quoted));
}

static void advise_subnet_manager(void)
{
	add_advice("Run one, on a switch or on any host of the fabric:");
	add_fix_command("systemctl enable --now opensm");
}

static bool is_admin_down(const struct interface *interface)
{
	return interface && !(interface->flags & IFF_UP);
}

static void diagnose_inactive_port(const struct port *port, enum severity severity)
{
	if (port->state == IBV_PORT_INIT) {
		add_finding(severity, "no-subnet-manager",
			    "%s port %u has a link, but no subnet manager has set it up.",
			    port->device, port->number);
		advise_subnet_manager();
	} else if (!port->infiniband && is_admin_down(port->interface)) {
		diagnose_admin_down(port, port->interface, severity);
	} else {
		add_finding(severity, "no-link", "%s port %u is down: it has no link.",
			    port->device, port->number);
		add_advice("Check its cable, and the port at the other end.");
	}
}

static void diagnose_failed_gsi(const struct port *port, enum severity severity)
{
	char device_text[QUOTED_LEN], quoted[QUOTED_LEN];
	const char *device = quote_for_shell(port->device, device_text);

	add_finding(severity, "gsi-error",
		    "%s port %u can make no new connections, since its GSI queue pair is in the error state.",
		    port->device, port->number);
	if (!is_soft_roce(port) || !port->interface) {
		add_advice("Reload the device's driver. 'dmesg' may say what failed.");
		return;
	}
	add_advice("Soft-RoCE does that after it fails to transmit a packet. Recreate the device:");
	add_fix_command("rdma link delete %s", device);
	add_fix_command("rdma link add %s type rxe netdev %s", device,
			quote_for_shell(port->interface->name, quoted));
}

/* IPoIB has carrier once the port is in its partition, and has joined its broadcast group. */
static void diagnose_no_ipoib_carrier(const struct interface *interface, enum severity severity)
{
	const __u8 *bytes = interface->broadcast + PKEY_IN_BROADCAST_OFFSET;
	const struct port *port = interface->port;
	__u16 pkey = bytes[0] << 8 | bytes[1];

	if (has_partition(port, pkey)) {
		add_finding(severity, "no-subnet-manager",
			    "%s has no carrier, since no subnet manager has let it join the broadcast group of partition %#06x.",
			    interface->name, pkey);
		advise_subnet_manager();
		return;
	}
	add_finding(severity, "no-partition", "%s is in partition %#06x, but %s port %u is not.",
		    interface->name, pkey, port->device, port->number);
	add_advice("Correct the P_Key, or have the subnet manager add the port to the partition.");
}

/* Check an interface that has an address on an active port. */
static void check_interface(const struct interface *interface, enum severity severity)
{
	const struct port *port = interface->port;

	if (is_interface_usable(interface)) {
		add_finding(SEVERITY_OK, "port", "%s port %u is up, and serves the address of %s.",
			    port->device, port->number, interface->name);
	} else if (is_admin_down(interface)) {
		diagnose_admin_down(port, interface, severity);
	} else if (port->infiniband) {
		diagnose_no_ipoib_carrier(interface, severity);
	} else {
		add_finding(severity, "no-link", "%s, on %s port %u, has no carrier.",
			    interface->name, port->device, port->number);
		add_advice("Check the interfaces between it and the port.");
	}
}

/* Return the bond that @port's interface is in, or nullptr. */
static const struct interface *find_bond(const struct fabric *fabric, const struct port *port)
{
	if (!port->interface || !(port->interface->flags & IFF_SLAVE))
		return nullptr;
	return find_interface(fabric, port->interface->master_index);
}

/* Return true if another port of @bond serves an address. */
static bool has_serving_port(const struct fabric *fabric, const struct interface *bond)
{
	for_each_port(port, fabric)
		if (port->has_address && find_bond(fabric, port) == bond)
			return true;
	return false;
}

/* Check an active port that is not known to serve an address. */
static void check_unused_port(const struct fabric *fabric, const struct port *port,
			      enum severity severity)
{
	const struct interface *bond = find_bond(fabric, port);
	const struct interface *interface = bond ?: port->interface;
	char quoted[QUOTED_LEN];

	if (!interface) {
		add_finding(severity, "no-ipoib",
			    "%s port %u has no IPoIB interface, which this host needs for its IP address.",
			    port->device, port->number);
		add_advice("Load IPoIB, and give the new interface an address:");
		add_fix_command("modprobe ib_ipoib");
	} else if (is_admin_down(port->interface)) {
		diagnose_admin_down(port, port->interface, severity);
	} else if (!fabric->has_address_map) {
		add_finding(SEVERITY_OK, "port", "%s port %u is up.", port->device, port->number);
	} else if (bond && has_serving_port(fabric, bond)) {
		add_finding(SEVERITY_OK, "port", "%s port %u is up, as a backup port of %s.",
			    port->device, port->number, bond->name);
	} else {
		add_finding(severity, "no-address",
			    "%s, the %sinterface of %s port %u, has no IP address, or only a link-local one.",
			    interface->name, port->infiniband ? "IPoIB " : "", port->device,
			    port->number);
		add_advice("Give it one, on the subnet of the other hosts:");
		add_fix_command("ip address add ADDRESS/PREFIX dev %s",
				quote_for_shell(interface->name, quoted));
	}
}

/*
 * Return the interface that limits the MTU of @port, or nullptr. A lower one takes precedence,
 * since it limits those above it.
 */
static const struct interface *find_small_mtu(const struct fabric *fabric, const struct port *port)
{
	const struct interface *lower = find_bond(fabric, port) ?: port->interface;

	if (lower && lower->mtu < FULL_ROCE_MTU)
		return lower;
	for_each_interface(interface, fabric)
		if (interface->port == port && interface->mtu < FULL_ROCE_MTU)
			return interface;
	return nullptr;
}

/* Ethernet only: the subnet manager sets the InfiniBand MTU, and the IPoIB MTU is unused. */
static void check_mtu(const struct fabric *fabric, const struct port *port)
{
	const struct interface *interface = find_small_mtu(fabric, port);
	char quoted[QUOTED_LEN];

	if (port->infiniband || !interface)
		return;
	add_finding(SEVERITY_WARNING, "small-mtu",
		    "%s has an MTU of %u. Below %u, each 4 KiB takes several packets, which is slower.",
		    interface->name, interface->mtu, FULL_ROCE_MTU);
	add_advice("Raise it on the switches, and then on every host:");
	add_fix_command("ip link set dev %s mtu 9000", quote_for_shell(interface->name, quoted));
}

static void check_port(const struct fabric *fabric, const struct port *port, enum severity severity)
{
	if (port->state != IBV_PORT_ACTIVE) {
		diagnose_inactive_port(port, severity);
	} else if (port->has_failed_gsi) {
		diagnose_failed_gsi(port, severity);
	} else if (!port->has_address) {
		check_unused_port(fabric, port, severity);
	} else {
		for_each_interface(interface, fabric)
			if (interface->port == port)
				check_interface(interface, severity);
		check_mtu(fabric, port);
	}
}

/* IPoIB gives every InfiniBand port an interface, so one that has none here has it elsewhere. */
static bool is_in_this_namespace(const struct port *port)
{
	return port->interface || port->has_address ||
	       (port->infiniband && access("/sys/module/ib_ipoib", F_OK));
}

void check_ports(const struct fabric *fabric)
{
	/* Without the module, it is unknown whether a port is needed. */
	enum severity unusable_severity = fabric->has_address_map ? SEVERITY_ERROR :
								    SEVERITY_WARNING;
	bool has_port = false;

	/* Many adapters have an unused port, so a bad port is only a warning if another works. */
	for_each_interface(interface, fabric)
		if (is_interface_usable(interface))
			unusable_severity = SEVERITY_WARNING;
	for_each_port(port, fabric) {
		if (!is_in_this_namespace(port))
			continue;
		has_port = true;
		check_port(fabric, port, unusable_severity);
	}
	if (!has_port && (fabric->has_address_map || !fabric->nr_ports))
		diagnose_no_port(fabric);
}
