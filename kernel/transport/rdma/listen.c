// SPDX-License-Identifier: GPL-2.0
/*
 * A namespace's listening CM IDs.
 *
 * A wildcard ID listens on every device, and fails if one refuses: erdma refuses IPv6, and
 * irdma whatever overlaps a wildcard. A device that refuses when it is added later loses
 * rdma_cm for all its users. So there are wildcards only while no iWARP adapter is present:
 * one for the initial namespace's IPv4, and one for each family that has an address on several
 * RDMA interfaces. Each other address that has an RDMA device gets its own ID.
 */
#include <linux/inetdevice.h>
#include <linux/moduleparam.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "transport/rdma/conn.h"

#define LISTEN_BACKLOG		1024
#define RETRY_DELAY_JIFFIES	HZ

/* Has no padding, and sorts by address first. A wildcard's @ifindex is 0. */
struct listen_key {
	struct rdg_addr addr;
	int ifindex;
};

/**
 * struct listen_id - A listening CM ID.
 * @node: Entry in the listener's tree.
 * @key: The address and its interface.
 * @cm_id: The ID, or NULL if no RDMA device accepts @key.
 * @update_serial: The last update that found @key.
 * @is_stale: A CM event has made @cm_id unusable. Written by the ID's handler, with no lock.
 *
 * Freed by the first update that does not find @key, or with the listener.
 */
struct listen_id {
	struct rb_node node;
	struct listen_key key;
	struct rdma_cm_id *cm_id;
	u32 update_serial;
	bool is_stale;
};

/**
 * struct rdg_listener - The listening CM IDs of a network namespace.
 * @net: The namespace.
 * @ids: Each &struct listen_id, by key.
 * @update_serial: Incremented by each update.
 *
 * The namespace's listener_lock guards it, until rdg_rdma_destroy_listener() frees it.
 */
struct rdg_listener {
	struct net *net;
	struct rb_root ids;
	u32 update_serial;
};

u16 rdg_cm_port = 918;
module_param_named(port, rdg_cm_port, ushort, 0444);
MODULE_PARM_DESC(port, "Connection-manager port, below 1024 and the same on every host (918)");

static struct listen_id *node_to_id(const struct rb_node *node)
{
	return rb_entry_safe(node, struct listen_id, node);
}

#define for_each_id(id, listener) \
	for (id = node_to_id(rb_first(&(listener)->ids)); id; id = node_to_id(rb_next(&id->node)))

static int compare_key(const void *key, const struct rb_node *node)
{
	return memcmp(key, &node_to_id(node)->key, sizeof(struct listen_key));
}

static int compare_addr(const void *addr, const struct rb_node *node)
{
	return memcmp(addr, &node_to_id(node)->key.addr, sizeof(struct rdg_addr));
}

static bool is_key_less(struct rb_node *a, const struct rb_node *b)
{
	return compare_key(&node_to_id(a)->key, b) < 0;
}

/* The removal of a device waits until the update has destroyed its IDs. */
static int handle_cm_event(struct rdma_cm_id *cm_id, struct rdma_cm_event *event)
{
	struct listen_id *id = cm_id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rdg_rdma_handle_connect_request(cm_id, &event->param.conn);
	WRITE_ONCE(id->is_stale, true);
	rdg_listener_schedule_update(cm_id->route.addr.dev_addr.net, 0);
	return 0;
}

static int bind_and_listen(struct rdma_cm_id *cm_id, const struct listen_id *id)
{
	struct rdg_addr addr = id->key.addr;
	union rdg_sockaddr sockaddr;
	int err;

	addr.port = htons(rdg_cm_port);
	rdg_addr_to_sockaddr(&addr, AF_INET, &sockaddr);
	cm_id->route.addr.dev_addr.bound_dev_if = id->key.ifindex;
	err = rdma_set_afonly(cm_id, 1);
	if (err)
		return err;
	err = rdma_bind_addr(cm_id, &sockaddr.sa);
	/* That is how rdma_cm reports a conflict with a wildcard. */
	if (err == -EADDRNOTAVAIL)
		return -EADDRINUSE;
	return err ? err : rdma_listen(cm_id, LISTEN_BACKLOG);
}

static int open_id(struct net *net, struct listen_id *id)
{
	struct rdma_cm_id *cm_id = rdma_create_id(net, handle_cm_event, id, RDMA_PS_TCP, IB_QPT_RC);
	int err;

	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);
	WRITE_ONCE(id->is_stale, false);
	err = bind_and_listen(cm_id, id);
	if (err)
		rdma_destroy_id(cm_id);
	else
		id->cm_id = cm_id;
	return err;
}

static void close_id(struct listen_id *id)
{
	if (id->cm_id)
		rdma_destroy_id(id->cm_id);
	id->cm_id = NULL;
}

/* On RoCE an address can move to another device with no CM event, as in a bond's failover. */
static bool is_id_stale(const struct listen_id *id)
{
	const struct ib_gid_attr *gid = id->cm_id->route.addr.dev_addr.sgid_attr;

	if (READ_ONCE(id->is_stale))
		return true;
	return gid && rdma_protocol_roce(gid->device, gid->port_num) && !rdg_rdma_is_gid_valid(gid);
}

/* Record that @ifindex has @ip. Returns false if memory is short. */
static bool mark_address(struct rdg_listener *listener, const struct in6_addr *ip, int ifindex)
{
	struct listen_key key = { rdg_addr_make(ip, ifindex, 0), ifindex };
	struct listen_id *id = node_to_id(rb_find(&key, &listener->ids, compare_key));

	if (!id) {
		id = kzalloc(sizeof(*id), GFP_ATOMIC | __GFP_NOWARN);
		if (!id)
			return false;
		id->key = key;
		rb_add(&id->node, &listener->ids, is_key_less);
	}
	id->update_serial = listener->update_serial;
	return true;
}

static bool mark_v4_addresses(struct rdg_listener *listener, struct net_device *dev)
{
	struct in_device *in_dev = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;
	bool is_complete = true;
	struct in6_addr ip;

	if (!in_dev)
		return true;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		ipv6_addr_set_v4mapped(ifa->ifa_local, &ip);
		is_complete &= mark_address(listener, &ip, dev->ifindex);
	}
	return is_complete;
}

static bool mark_v6_addresses(struct rdg_listener *listener, struct net_device *dev)
{
	bool is_complete = true;
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *in_dev = __in6_dev_get(dev);
	const struct inet6_ifaddr *ifa;

	if (!in_dev)
		return true;
	list_for_each_entry_rcu(ifa, &in_dev->addr_list, if_list)
		is_complete &= mark_address(listener, &ifa->addr, dev->ifindex);
#endif
	return is_complete;
}

static bool is_marked(const struct rdg_listener *listener, const struct listen_id *id)
{
	return id->update_serial == listener->update_serial;
}

/* A lack of memory must not close a wildcard that is needed. */
static bool has_port(const struct rdg_listener *listener, const struct listen_id *id)
{
	struct rdg_port_id port;
	int err = rdg_rdma_find_port(listener->net, id->key.ifindex, &id->key.addr, &port);

	return !err || err == -ENOMEM;
}

/* Return whether a marked address of the family is on several RDMA interfaces. */
static bool has_shared_address(const struct rdg_listener *listener, bool is_v4)
{
	struct listen_id *id, *previous = NULL;

	for_each_id(id, listener) {
		if (!is_marked(listener, id) || rdg_ip_is_v4(&id->key.addr.ip) != is_v4)
			continue;
		if (!previous || !rdg_addr_equal(&previous->key.addr, &id->key.addr) ||
		    !has_port(listener, previous))
			previous = id;
		else if (has_port(listener, id))
			return true;
		cond_resched();
	}
	return false;
}

/* Mark the family's wildcard in place of its addresses. Returns false if memory is short. */
static bool mark_wildcard(struct rdg_listener *listener, bool is_v4)
{
	struct rdg_addr wildcard = rdg_addr_make_any(is_v4);
	struct listen_id *id;

	for_each_id(id, listener)
		if (rdg_ip_is_v4(&id->key.addr.ip) == is_v4)
			id->update_serial = listener->update_serial - 1;
	return mark_address(listener, &wildcard.ip, 0);
}

/*
 * Only a wildcard matches a request that arrives on another device than the one that the address
 * is bound to, as with two InfiniBand ports on one subnet, or with one address in two VRFs.
 * Returns false if an address could not be recorded.
 */
static bool mark_addresses(struct rdg_listener *listener)
{
	bool is_init_net = net_eq(listener->net, &init_net), is_complete = true;
	/* siw would bind a container's wildcard in the initial namespace. */
	bool can_use_wildcard = !rdg_rdma_has_iwarp_device(!is_init_net);
	bool use_v4_wildcard = can_use_wildcard && is_init_net;
	struct net_device *dev;

	listener->update_serial++;
	rcu_read_lock();
	for_each_netdev_rcu(listener->net, dev) {
		if (dev->flags & IFF_LOOPBACK)
			continue;
		if (!use_v4_wildcard)
			is_complete &= mark_v4_addresses(listener, dev);
		is_complete &= mark_v6_addresses(listener, dev);
	}
	rcu_read_unlock();
	if (use_v4_wildcard || (can_use_wildcard && has_shared_address(listener, true)))
		is_complete &= mark_wildcard(listener, true);
	if (can_use_wildcard && has_shared_address(listener, false))
		is_complete &= mark_wildcard(listener, false);
	return is_complete;
}

/* Free the IDs that the last update did not mark, and close those that are stale. */
static void sweep_ids(struct rdg_listener *listener)
{
	struct listen_id *id, *next;

	for (id = node_to_id(rb_first(&listener->ids)); id; id = next) {
		next = node_to_id(rb_next(&id->node));
		if (!is_marked(listener, id)) {
			close_id(id);
			rb_erase(&id->node, &listener->ids);
			kfree(id);
		} else if (id->cm_id && is_id_stale(id)) {
			close_id(id);
		}
		cond_resched();
	}
}

/* rdma_cm allows only one ID for an address, even if several interfaces have it. */
static bool is_address_served(struct rdg_listener *listener, const struct rdg_addr *addr)
{
	struct rb_node *node;

	rb_for_each(node, addr, &listener->ids, compare_addr)
		if (node_to_id(node)->cm_id)
			return true;
	return false;
}

/* Any error but a conflict or a lack of memory means that no device serves the address. */
int rdg_rdma_update_listener(struct rdg_listener *listener)
{
	bool is_complete = mark_addresses(listener), has_conflict = false;
	struct listen_id *id;

	sweep_ids(listener);
	for_each_id(id, listener) {
		int err = 0;

		if (!id->cm_id && !is_address_served(listener, &id->key.addr))
			err = open_id(listener->net, id);
		has_conflict |= err == -EADDRINUSE;
		is_complete &= err != -ENOMEM;
		cond_resched();
	}
	if (!is_complete)
		rdg_listener_schedule_update(listener->net, RETRY_DELAY_JIFFIES);
	if (!has_conflict)
		return 0;
	pr_warn_ratelimited("rdgram: cannot listen on port %u, which is in use; see the parameter 'port'\n",
			    rdg_cm_port);
	return -EADDRINUSE;
}

struct rdg_listener *rdg_rdma_create_listener(struct net *net)
{
	struct rdg_listener *listener;

	if (!rdg_cm_port || rdg_cm_port >= PROT_SOCK) {
		pr_err("rdgram: invalid parameter port=%u: expected 1 to %u\n", rdg_cm_port,
		       PROT_SOCK - 1);
		return ERR_PTR(-ERANGE);
	}
	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->net = net;
	return listener;
}

void rdg_rdma_destroy_listener(struct rdg_listener *listener)
{
	listener->update_serial++;
	sweep_ids(listener);
	kfree(listener);
}
