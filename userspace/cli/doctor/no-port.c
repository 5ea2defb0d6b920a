// SPDX-License-Identifier: GPL-2.0
/* Finds out why this network namespace has no RDMA port. */
#include <net/if_arp.h>
#include <string.h>

#include "doctor.h"

constexpr int MAX_SUGGESTED_INTERFACES = 8;

/*
 * Return true for an Ethernet interface that is backed by a device, or that has an IP address,
 * as a container's virtual interface does.
 */
static bool is_soft_roce_candidate(const struct fabric *fabric, const struct interface *interface)
{
	char text[FIELD_LEN];

	if (interface->type != ARPHRD_ETHER)
		return false;
	for (const struct ifaddrs *entry = fabric->addresses; entry; entry = entry->ifa_next)
		if (is_assigned_address(entry) && !strcmp(entry->ifa_name, interface->name))
			return true;
	return *read_file(text, sizeof(text), "/sys/class/net/%s/device/uevent", interface->name);
}

static void diagnose_no_device(const struct fabric *fabric)
{
	char quoted[QUOTED_LEN];
	int count = 0;

	add_finding(SEVERITY_ERROR, "no-device",
		    "There is no RDMA device here, so only traffic inside this host works.");
	add_advice("Load the adapter's driver, or else add soft-RoCE to one Ethernet port:");
	add_fix_command("modprobe rdma_rxe");
	for_each_interface(interface, fabric)
		if (count < MAX_SUGGESTED_INTERFACES && is_soft_roce_candidate(fabric, interface))
			add_fix_command("rdma link add rxe%d type rxe netdev %s", count++,
					quote_for_shell(interface->name, quoted));
	if (!count)
		add_fix_command("rdma link add rxe0 type rxe netdev INTERFACE");
}

void diagnose_no_port(const struct fabric *fabric)
{
	if (!fabric->nr_ports) {
		diagnose_no_device(fabric);
		return;
	}
	for_each_interface(interface, fabric) {
		if (!interface->is_outside_soft_roce)
			continue;
		add_finding(SEVERITY_ERROR, "soft-roce-namespace",
			    "%s is on a soft-RoCE device, which does not work in this network namespace.",
			    interface->name);
		add_advice("Use the host's network namespace, or an RDMA adapter.");
		return;
	}
	add_finding(SEVERITY_ERROR, "other-namespace",
		    "This host has RDMA ports, but no address in this network namespace is on one. RDMA needs a virtual function, or a macvlan, ipvlan or IPoIB child of a port's interface, and does not cross a veth pair.");
	add_advice("Add such an interface with an address, or use the host's namespace.");
}
