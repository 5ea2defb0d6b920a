// SPDX-License-Identifier: GPL-2.0
/*
 * Lists the network interfaces through rtnetlink. A container's sysfs may show those of another
 * namespace.
 */
#include <err.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "doctor.h"

static bool is_vrf_info(const struct nlattr *link_info)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, link_info)
		if (mnl_attr_get_type(attr) == IFLA_INFO_KIND)
			return !strcmp(mnl_attr_get_str(attr), "vrf");
	return false;
}

static void copy_payload(void *destination, size_t size, const struct nlattr *attr)
{
	memcpy(destination, mnl_attr_get_payload(attr), MIN(size, mnl_attr_get_payload_len(attr)));
}

static int add_interface(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	struct fabric *fabric = context;
	struct interface interface = {
		.index = header->ifi_index, .flags = header->ifi_flags, .type = header->ifi_type,
	};
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, sizeof(*header)) {
		__u16 type = mnl_attr_get_type(attr);

		if (type == IFLA_IFNAME)
			copy_payload(interface.name, sizeof(interface.name) - 1, attr);
		else if (type == IFLA_ADDRESS)
			copy_payload(interface.address, sizeof(interface.address), attr);
		else if (type == IFLA_BROADCAST)
			copy_payload(interface.broadcast, sizeof(interface.broadcast), attr);
		else if (type == IFLA_MTU)
			interface.mtu = mnl_attr_get_u32(attr);
		else if (type == IFLA_MASTER)
			interface.master_index = mnl_attr_get_u32(attr);
		else if (type == IFLA_LINKINFO)
			interface.is_vrf = is_vrf_info(attr);
	}
	fabric->interfaces = grow_array(fabric->interfaces, fabric->nr_interfaces,
					sizeof(interface));
	fabric->interfaces[fabric->nr_interfaces++] = interface;
	return MNL_CB_OK;
}

void read_interfaces(struct fabric *fabric)
{
	alignas(NLMSG_ALIGNTO) char buffer[64] = {};
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	int error;

	request->nlmsg_type = RTM_GETLINK;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, sizeof(struct ifinfomsg));
	error = netlink_transact(NETLINK_ROUTE, request, add_interface, fabric);
	if (error)
		errx(EXIT_FAILURE, "cannot list the interfaces: %s", strerror(error));
}

struct interface *find_interface(const struct fabric *fabric, unsigned int index)
{
	for (size_t i = 0; i < fabric->nr_interfaces; i++)
		if (fabric->interfaces[i].index == index)
			return &fabric->interfaces[i];
	return nullptr;
}

struct interface *find_interface_by_name(const struct fabric *fabric, const char *name)
{
	for (size_t i = 0; i < fabric->nr_interfaces; i++)
		if (!strcmp(fabric->interfaces[i].name, name))
			return &fabric->interfaces[i];
	return nullptr;
}

/* Return the index of the VRF that @interface is in, or 0 for the default VRF. */
unsigned int get_vrf_index(const struct fabric *fabric, const struct interface *interface)
{
	const struct interface *master = find_interface(fabric, interface->master_index);

	return master && master->is_vrf ? master->index : 0;
}
