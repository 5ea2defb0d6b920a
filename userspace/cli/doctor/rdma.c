// SPDX-License-Identifier: GPL-2.0
/* Lists the RDMA ports through RDMA netlink, which needs no verbs provider. */
#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <net/if_arp.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"

#define DEVICES_DIR "/sys/class/infiniband/"

constexpr int REQUEST_BYTES = 64;
constexpr int GUID_BYTES = 8;
constexpr __u16 PKEY_MASK = 0x7fff;

static struct nlmsghdr *init_request(char buffer[REQUEST_BYTES], int command, __u16 flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	return request;
}

static const struct nlattr *find_attr(const struct nlmsghdr *message, __u16 type)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, 0)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return nullptr;
}

/* Return the 8-bit or 32-bit attribute @type of @message, or 0 if it has none. */
static __u32 get_number(const struct nlmsghdr *message, __u16 type)
{
	const struct nlattr *attr = find_attr(message, type);

	if (!attr)
		return 0;
	return mnl_attr_get_payload_len(attr) == 1 ? mnl_attr_get_u8(attr) : mnl_attr_get_u32(attr);
}

/* A device's RDMA_NLDEV_ATTR_PORT_INDEX is the number of its last port. */
static int add_device_ports(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *name = find_attr(message, RDMA_NLDEV_ATTR_DEV_NAME);
	__u32 port_count = get_number(message, RDMA_NLDEV_ATTR_PORT_INDEX);
	struct fabric *fabric = context;
	struct port port = {
		.device_index = get_number(message, RDMA_NLDEV_ATTR_DEV_INDEX),
		.iwarp = get_number(message, RDMA_NLDEV_ATTR_DEV_NODE_TYPE) == IBV_NODE_RNIC,
	};

	snprintf(port.device, sizeof(port.device), "%s", name ? mnl_attr_get_str(name) : "");
	while (port.number++ < port_count) {
		fabric->ports = grow_array(fabric->ports, fabric->nr_ports, sizeof(port));
		fabric->ports[fabric->nr_ports++] = port;
	}
	return MNL_CB_OK;
}

struct port_query {
	const struct fabric *fabric;
	struct port *port;
};

static int handle_port(const struct nlmsghdr *message, void *context)
{
	const struct port_query *query = context;
	struct port *port = query->port;

	port->state = get_number(message, RDMA_NLDEV_ATTR_PORT_STATE);
	port->infiniband = find_attr(message, RDMA_NLDEV_ATTR_SUBNET_PREFIX);
	port->interface = find_interface(query->fabric,
					 get_number(message, RDMA_NLDEV_ATTR_NDEV_INDEX));
	return MNL_CB_OK;
}

static int handle_gsi(const struct nlmsghdr *message, void *context)
{
	struct port *port = context;

	port->has_failed_gsi = get_number(message, RDMA_NLDEV_ATTR_RES_STATE) == IBV_QPS_ERR;
	return MNL_CB_OK;
}

static struct nlmsghdr *init_port_request(char buffer[REQUEST_BYTES], int command,
					  const struct port *port)
{
	struct nlmsghdr *request = init_request(buffer, command, NLM_F_ACK);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, port->device_index);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, port->number);
	return request;
}

/*
 * Errors are ignored: the device may be gone, and iWARP has no GSI queue pair. Only that one is
 * requested, since a dump runs a firmware command for each queue pair.
 */
static void query_port(const struct fabric *fabric, struct port *port)
{
	alignas(NLMSG_ALIGNTO) char buffer[REQUEST_BYTES] = {};
	struct nlmsghdr *request = init_port_request(buffer, RDMA_NLDEV_CMD_PORT_GET, port);

	netlink_transact(NETLINK_RDMA, request, handle_port, &(struct port_query){ fabric, port });
	request = init_port_request(buffer, RDMA_NLDEV_CMD_RES_QP_GET, port);
	/* Each port has a queue pair 1, so ib_core indexes those by port too. */
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_RES_LQPN, port->number << 24 | 1);
	netlink_transact(NETLINK_RDMA, request, handle_gsi, port);
}

/* Return the first IPoIB interface whose hardware address ends in @port's GUID, or nullptr. */
static const struct interface *find_ipoib_interface(const struct fabric *fabric,
						    const struct port *port)
{
	char text[FIELD_LEN];
	struct in6_addr gid;

	read_file(text, sizeof(text), DEVICES_DIR "%s/ports/%u/gids/0", port->device, port->number);
	if (inet_pton(AF_INET6, text, &gid) != 1)
		return nullptr;
	for_each_interface(interface, fabric)
		if (interface->type == ARPHRD_INFINIBAND && !(interface->flags & IFF_MASTER) &&
		    !memcmp(interface->address + IPOIB_ADDRESS_LEN - GUID_BYTES,
			    gid.s6_addr + sizeof(gid) - GUID_BYTES, GUID_BYTES))
			return interface;
	return nullptr;
}

void read_ports(struct fabric *fabric)
{
	alignas(NLMSG_ALIGNTO) char buffer[REQUEST_BYTES] = {};

	/* Opening the socket would load ib_core. */
	if (access(DEVICES_DIR, F_OK))
		return;
	netlink_transact(NETLINK_RDMA, init_request(buffer, RDMA_NLDEV_CMD_GET, NLM_F_DUMP),
			 add_device_ports, fabric);
	for (size_t i = 0; i < fabric->nr_ports; i++) {
		struct port *port = &fabric->ports[i];

		query_port(fabric, port);
		if (port->infiniband)
			port->interface = find_ipoib_interface(fabric, port);
	}
}

bool has_partition(const struct port *port, __u16 pkey)
{
	char text[FIELD_LEN];

	for (unsigned int i = 0; *read_file(text, sizeof(text), DEVICES_DIR "%s/ports/%u/pkeys/%u",
					    port->device, port->number, i); i++)
		if (!((strtoul(text, nullptr, 16) ^ pkey) & PKEY_MASK))
			return true;
	return false;
}

bool is_soft_roce(const struct port *port)
{
	char text[FIELD_LEN];

	return !strcmp(read_file(text, sizeof(text), DEVICES_DIR "%s/node_desc", port->device),
		       "rxe");
}
