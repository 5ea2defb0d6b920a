// SPDX-License-Identifier: GPL-2.0
/* Joins the interfaces with the RDMA ports, by asking the module which port serves each address. */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "doctor.h"

/* Return @array, which has @count elements, with space for one more. */
void *grow_array(void *array, size_t count, size_t element_size)
{
	array = reallocarray(array, count + 1, element_size);
	if (!array)
		errx(EXIT_FAILURE, "out of memory");
	return array;
}

/*
 * Return true for an IP address other than the IPv6 link-local one, which every interface gets
 * automatically.
 */
bool is_assigned_address(const struct ifaddrs *entry)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)entry->ifa_addr;

	return in6 && (in6->sin6_family == AF_INET ||
		       (in6->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr)));
}

/* Return true if connections can be made from an address of @interface. */
bool is_interface_usable(const struct interface *interface)
{
	const struct port *port = interface->port;

	return port && port->state == IBV_PORT_ACTIVE && !port->has_failed_gsi &&
	       interface->flags & IFF_RUNNING;
}

/* Record the port that serves the address @entry. Return false if the module cannot tell. */
static bool map_address(struct fabric *fabric, const struct ifaddrs *entry)
{
	struct interface *interface = find_interface_by_name(fabric, entry->ifa_name);
	struct port_id id;
	int error;

	if (!interface || interface->port || !is_assigned_address(entry))
		return true;
	error = netlink_get_port(interface->index, entry->ifa_addr, &id);
	interface->is_outside_soft_roce |= error == EXDEV;
	for (size_t i = 0; !error && i < fabric->nr_ports; i++) {
		struct port *port = &fabric->ports[i];

		if (port->number == id.number && !strcmp(port->device, id.device)) {
			interface->port = port;
			port->has_address = true;
		}
	}
	/* An older module lacks the command. */
	return error != EOPNOTSUPP;
}

void fabric_read(struct fabric *fabric, bool is_module_loaded)
{
	*fabric = (struct fabric){ .has_address_map = is_module_loaded };
	read_interfaces(fabric);
	read_ports(fabric);
	if (getifaddrs(&fabric->addresses))
		err(EXIT_FAILURE, "cannot list the addresses");
	for (struct ifaddrs *entry = fabric->addresses; entry; entry = entry->ifa_next) {
		entry->ifa_name[strcspn(entry->ifa_name, ":")] = '\0';
		fabric->has_address_map = fabric->has_address_map && map_address(fabric, entry);
	}
}

void fabric_free(struct fabric *fabric)
{
	freeifaddrs(fabric->addresses);
	free(fabric->ports);
	free(fabric->interfaces);
}
