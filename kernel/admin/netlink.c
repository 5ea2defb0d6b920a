// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family, and its commands other than dumps. */
#include <linux/module.h>

#include "admin/admin.h"
#include "base/event.h"
#include "base/netlink.h"
#include "peer/blocklist.h"
#include "peer/transport.h"

static bool is_initialized;

/* Close the connections of all peers in @net at @host. Returns -ENOENT if there is no peer. */
static int reset_host(struct net *net, const struct rdg_addr *host)
{
	struct rdg_peer *peer;
	int err = -ENOENT;

	rdg_for_each_net_peer(peer, net) {
		if (!rdg_addr_is_same_host(&peer->remote, host))
			continue;
		rdg_peer_lock(peer);
		rdg_assoc_close_conns(&peer->assoc, ECONNABORTED);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
		err = 0;
	}
	return err;
}

static int block_host(struct net *net, const struct rdg_addr *host)
{
	int err = rdg_blocklist_add(net, host);

	if (!err)
		rdg_event_emit_for_host(net, RDGRAM_EVENT_BLOCKED, host);
	return err;
}

static int unblock_host(struct net *net, const struct rdg_addr *host)
{
	int err = rdg_blocklist_remove(net, host);

	if (!err)
		rdg_event_emit_for_host(net, RDGRAM_EVENT_UNBLOCKED, host);
	return err;
}

static int handle_host_command(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *name = info->attrs[RDGRAM_A_HOST_ADDRESS];
	u8 command = info->genlhdr->cmd;
	struct net *net = genl_info_net(info);
	struct rdg_addr host;
	int err = name ? rdg_addr_from_sockaddr(&host, nla_data(name), nla_len(name)) : -EINVAL;

	if (err)
		return err;
	host.port = 0;
	if (command == RDGRAM_CMD_PEER_UNBLOCK)
		return unblock_host(net, &host);
	if (rdg_ip_is_any(&host.ip) || (rdg_ip_is_scoped(&host.ip) && !host.scope_id) ||
	    rdg_addr_is_local(rdg_get_l3_domain(net, 0), &host)) {
		GENL_SET_ERR_MSG(info, "not the address of another host");
		return -EINVAL;
	}
	return command == RDGRAM_CMD_PEER_BLOCK ? block_host(net, &host) : reset_host(net, &host);
}

static int send_port_reply(struct genl_info *info, const struct rdg_port_id *port)
{
	struct sk_buff *reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &rdg_genl_family, 0, RDGRAM_CMD_PORT_GET);
	if (!header || nla_put_string(reply, RDGRAM_A_PORT_DEVICE, port->device) ||
	    nla_put_u32(reply, RDGRAM_A_PORT_NUMBER, port->number)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static int handle_port_get(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *name = info->attrs[RDGRAM_A_PORT_ADDRESS];
	struct net *net = genl_info_net(info);
	struct rdg_port_id port;
	struct rdg_addr addr;
	int ifindex, err;

	/* While the module is loading, there may be no transport. */
	if (!READ_ONCE(is_initialized))
		return -EAGAIN;
	if (GENL_REQ_ATTR_CHECK(info, RDGRAM_A_PORT_IFINDEX) ||
	    GENL_REQ_ATTR_CHECK(info, RDGRAM_A_PORT_ADDRESS))
		return -EINVAL;
	err = rdg_addr_from_sockaddr(&addr, nla_data(name), nla_len(name));
	if (err)
		return err;
	ifindex = nla_get_u32(info->attrs[RDGRAM_A_PORT_IFINDEX]);
	addr = rdg_addr_make(&addr.ip, ifindex, 0);
	if (!rdg_addr_is_local(rdg_get_l3_domain(net, ifindex), &addr))
		return -EADDRNOTAVAIL;
	err = rdg_transport->find_port(net, ifindex, &addr, &port);
	return err ? err : send_port_reply(info, &port);
}

/*
 * Refuse dumps until module initialization can no longer fail. A failure frees the module even
 * if an unfinished dump holds a reference to it.
 */
static int start_dump(struct netlink_callback *cb)
{
	rdg_dump_start(cb);
	return READ_ONCE(is_initialized) ? 0 : -EAGAIN;
}

static const struct nla_policy host_policy[RDGRAM_A_HOST_ADDRESS + 1] = {
	[RDGRAM_A_HOST_ADDRESS] = { .type = NLA_BINARY, .len = sizeof(union rdg_sockaddr) },
};

static const struct nla_policy port_policy[RDGRAM_A_PORT_ADDRESS + 1] = {
	[RDGRAM_A_PORT_IFINDEX] = NLA_POLICY_MIN(NLA_U32, 1),
	[RDGRAM_A_PORT_ADDRESS] = { .type = NLA_BINARY, .len = sizeof(union rdg_sockaddr) },
};

#define DUMP_OP(command) { .cmd = (command), .start = start_dump, .dumpit = rdg_dump }
#define HOST_OP(command) {								\
	.cmd = (command), .doit = handle_host_command, .flags = GENL_UNS_ADMIN_PERM,	\
	.policy = host_policy, .maxattr = RDGRAM_A_HOST_ADDRESS,			\
}

static const struct genl_ops ops[] = {
	DUMP_OP(RDGRAM_CMD_PEER_GET),
	HOST_OP(RDGRAM_CMD_PEER_RESET),
	HOST_OP(RDGRAM_CMD_PEER_BLOCK),
	HOST_OP(RDGRAM_CMD_PEER_UNBLOCK),
	DUMP_OP(RDGRAM_CMD_BLOCK_GET),
	DUMP_OP(RDGRAM_CMD_SOCKET_GET),
	DUMP_OP(RDGRAM_CMD_FLOW_GET),
	DUMP_OP(RDGRAM_CMD_FALLBACK_GET),
	DUMP_OP(RDGRAM_CMD_CLASS_GET),
	DUMP_OP(RDGRAM_CMD_MEMBER_GET),
	DUMP_OP(RDGRAM_CMD_LISTENER_GET),
	DUMP_OP(RDGRAM_CMD_STAT_GET),
	{
		.cmd = RDGRAM_CMD_PORT_GET, .doit = handle_port_get,
		.policy = port_policy, .maxattr = RDGRAM_A_PORT_ADDRESS,
	},
};

static const struct genl_multicast_group groups[] = { { .name = RDGRAM_MCGRP_EVENTS } };

struct genl_family rdg_genl_family __ro_after_init = {
	.name = RDGRAM_FAMILY_NAME,
	.version = RDGRAM_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

/**
 * rdg_netlink_init() - Register the generic netlink family, with dumps disabled.
 *
 * Context: Process context. May sleep.
 * Return: 0, or a negative errno.
 */
int rdg_netlink_init(void)
{
	rdg_events_set_family(&rdg_genl_family);
	return genl_register_family(&rdg_genl_family);
}

/**
 * rdg_netlink_enable_dumps() - Start to accept dump requests.
 *
 * Must be the last stage of module initialization; see start_dump().
 *
 * Return: 0.
 */
int rdg_netlink_enable_dumps(void)
{
	WRITE_ONCE(is_initialized, true);
	return 0;
}

/**
 * rdg_netlink_exit() - Unregister the generic netlink family.
 *
 * Context: Process context. May sleep.
 */
void rdg_netlink_exit(void)
{
	genl_unregister_family(&rdg_genl_family);
}
