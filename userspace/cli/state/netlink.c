// SPDX-License-Identifier: GPL-2.0
/* Requests to the module's generic netlink family, and its events. */
#include <err.h>
#include <errno.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"

constexpr __u64 EVENT_BUFFER_BYTES = 4 * MIB;

static struct family {
	__u16 id;
	__u32 event_group;
} family;

static alignas(NLMSG_ALIGNTO) char buffer[32 * KIB];

static struct nlmsghdr *init_request(__u16 type, __u8 command, __u16 flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	header->cmd = command;
	header->version = RDGRAM_FAMILY_VERSION;
	return request;
}

/*
 * Handle NLMSG_ERROR and NLMSG_DONE. libmnl's default handler ignores the errno in NLMSG_DONE,
 * and so would treat a failed dump as complete.
 */
static int handle_status(const struct nlmsghdr *message, void *)
{
	errno = -*(const int *)mnl_nlmsg_get_payload(message);
	return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

/*
 * Send @request, and call @callback for each reply. Return 0 or a positive errno. @request
 * must have NLM_F_DUMP or NLM_F_ACK, so that the replies have an end marker.
 */
int netlink_transact(int protocol, const struct nlmsghdr *request, mnl_cb_t callback, void *context)
{
	static mnl_cb_t control_callbacks[] = { [NLMSG_ERROR] = handle_status,
						[NLMSG_DONE] = handle_status };
	struct mnl_socket *nl = mnl_socket_open2(protocol, SOCK_CLOEXEC);
	int result = MNL_CB_OK;

	if (!nl || mnl_socket_sendto(nl, request, request->nlmsg_len) < 0)
		err(EXIT_FAILURE, "netlink");
	while (result == MNL_CB_OK) {
		ssize_t len = mnl_socket_recvfrom(nl, buffer, sizeof(buffer));

		result = len < 0 ? MNL_CB_ERROR :
				   mnl_cb_run2(buffer, len, 0, 0, callback, context,
					       control_callbacks, ARRAY_SIZE(control_callbacks));
	}
	result = result == MNL_CB_ERROR ? errno : 0;
	mnl_socket_close(nl);
	return result;
}

/* Return the ID of the first multicast group in @groups, which carries the events. */
static __u32 get_first_group_id(const struct nlattr *groups)
{
	const struct nlattr *first = mnl_attr_get_payload(groups), *attr;

	mnl_attr_for_each_nested(attr, first)
		if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_ID)
			return mnl_attr_get_u32(attr);
	return 0;
}

static int handle_family(const struct nlmsghdr *message, void *context)
{
	struct family *found = context;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, sizeof(struct genlmsghdr)) {
		if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
			found->id = mnl_attr_get_u16(attr);
		else if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GROUPS)
			found->event_group = get_first_group_id(attr);
	}
	return MNL_CB_OK;
}

/* Look up the family's IDs. They are not cached, because a module reload changes them. */
static __u16 resolve_family(void)
{
	struct nlmsghdr *request = init_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	int error;

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, RDGRAM_FAMILY_NAME);
	error = netlink_transact(NETLINK_GENERIC, request, handle_family, &family);
	if (error)
		errx(EXIT_FAILURE, "%s", rdgram_explain(error == ENOENT ? EAFNOSUPPORT : error));
	return family.id;
}

static int add_item(const struct nlmsghdr *message, void *items)
{
	decode_message(json_append_object(items), message);
	return MNL_CB_OK;
}

/* Return the results of the dump @command as a JSON array. */
json_object *netlink_dump(__u8 command)
{
	json_object *items = json_object_new_array();
	int error = netlink_transact(NETLINK_GENERIC,
				     init_request(resolve_family(), command, NLM_F_DUMP), add_item,
				     items);

	if (error)
		errx(EXIT_FAILURE, "cannot read the module's state: %s", strerror(error));
	return items;
}

/* Send @command for the address @host. Return 0 or a positive errno. */
int netlink_send_peer_command(__u8 command, const struct rdgram_addr *host)
{
	struct nlmsghdr *request = init_request(resolve_family(), command, NLM_F_ACK);

	mnl_attr_put(request, RDGRAM_A_HOST_ADDRESS, host->len, &host->sa);
	return netlink_transact(NETLINK_GENERIC, request, nullptr, nullptr);
}

static int handle_port(const struct nlmsghdr *message, void *context)
{
	struct port_id *port = context;
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, sizeof(struct genlmsghdr)) {
		if (mnl_attr_get_type(attr) == RDGRAM_A_PORT_DEVICE)
			snprintf(port->device, sizeof(port->device), "%s", mnl_attr_get_str(attr));
		else if (mnl_attr_get_type(attr) == RDGRAM_A_PORT_NUMBER)
			port->number = mnl_attr_get_u32(attr);
	}
	return MNL_CB_OK;
}

/* Get the RDMA port that serves @address on @interface. Return 0 or a positive errno. */
int netlink_get_port(unsigned int interface, const struct sockaddr *address, struct port_id *port)
{
	struct nlmsghdr *request = init_request(resolve_family(), RDGRAM_CMD_PORT_GET, NLM_F_ACK);
	size_t len = address->sa_family == AF_INET ? sizeof(struct sockaddr_in) :
						     sizeof(struct sockaddr_in6);

	*port = (struct port_id){};
	mnl_attr_put_u32(request, RDGRAM_A_PORT_IFINDEX, interface);
	mnl_attr_put(request, RDGRAM_A_PORT_ADDRESS, len, address);
	return netlink_transact(NETLINK_GENERIC, request, handle_port, port);
}

static void join_multicast_group(struct mnl_socket *nl, __u32 group)
{
	if (mnl_socket_setsockopt(nl, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)))
		err(EXIT_FAILURE, "cannot listen for events");
}

/*
 * Open a socket that receives the module's events. It also joins the generic netlink
 * controller's multicast group, whose ID is GENL_ID_CTRL, to detect a module unload.
 */
struct mnl_socket *netlink_open_events(void)
{
	struct mnl_socket *nl = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);

	if (!nl || mnl_socket_bind(nl, 0, MNL_SOCKET_AUTOPID))
		err(EXIT_FAILURE, "netlink");
	set_int_option(mnl_socket_get_fd(nl), SOL_SOCKET, SO_RCVBUF, EVENT_BUFFER_BYTES);
	join_multicast_group(nl, GENL_ID_CTRL);
	resolve_family();
	join_multicast_group(nl, family.event_group);
	return nl;
}

static bool is_unload_notification(const struct nlmsghdr *message)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	struct family removed = {};

	if (message->nlmsg_type != GENL_ID_CTRL || header->cmd != CTRL_CMD_DELFAMILY)
		return false;
	handle_family(message, &removed);
	return removed.id == family.id;
}

/* Wait for the next event. If the kernel has dropped events, return one of type "lost". */
json_object *netlink_read_event(struct mnl_socket *nl)
{
	const struct nlmsghdr *message = (const struct nlmsghdr *)buffer;
	json_object *event = json_object_new_object();

	while (mnl_socket_recvfrom(nl, buffer, sizeof(buffer)) >= 0) {
		if (is_unload_notification(message))
			errx(EXIT_FAILURE, "the module has been unloaded");
		if (message->nlmsg_type != family.id)
			continue;
		decode_message(event, message);
		return event;
	}
	if (errno != ENOBUFS)
		err(EXIT_FAILURE, "netlink");
	json_add_string(event, "type", "lost");
	return event;
}
