// SPDX-License-Identifier: GPL-2.0
/* The per-namespace list of blocked hosts, which overrides the allowlist. */
#include <net/netns/generic.h>

#include "base/workqueue.h"
#include "peer/blocklist.h"
#include "peer/peer.h"

#define MAX_ENTRIES 1024

/* Immutable. It is added and removed under its table's lock, and freed by RCU. */
struct blocklist_node {
	struct rdg_blocklist_entry entry;
	struct rcu_head rcu;
};

/* One namespace's blocklist. It is freed with the namespace, or at module unload. */
struct blocklist_table {
	struct mutex lock;		/* guards changes to @entries */
	struct xarray entries;
	bool was_queried;		/* if false, no connection has ever existed */
};

static unsigned int net_id __read_mostly;

static struct blocklist_table *get_table(struct net *net)
{
	return net_generic(net, net_id);
}

/* Test for an entry with @addr and @blocked_as. A NULL @blocked_as matches any. */
static bool is_listed(struct blocklist_table *table, const struct rdg_addr *addr,
		      const struct rdg_addr *blocked_as)
{
	const struct blocklist_node *node;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&table->entries, index, node)
		if (rdg_addr_is_same_host(&node->entry.addr, addr) &&
		    (!blocked_as || rdg_addr_is_same_host(&node->entry.blocked_as, blocked_as)))
			break;
	rcu_read_unlock();
	return node;
}

/**
 * rdg_is_blocked() - Test whether a host is blocked.
 * @net: The namespace.
 * @addr: An address of the host.
 *
 * It also sets was_queried; see rdg_blocklist_add().
 *
 * Context: Does not sleep.
 * Return: True if it is.
 */
bool rdg_is_blocked(struct net *net, const struct rdg_addr *addr)
{
	WRITE_ONCE(get_table(net)->was_queried, true);
	return is_listed(get_table(net), addr, NULL);
}

static int add_entry(struct blocklist_table *table, const struct rdg_addr *addr,
		     const struct rdg_addr *blocked_as)
{
	struct blocklist_node *node;
	u32 index;
	int err;

	lockdep_assert_held(&table->lock);
	if (is_listed(table, addr, blocked_as))
		return 0;
	node = kzalloc(sizeof(*node), GFP_KERNEL_ACCOUNT);
	if (!node)
		return -ENOMEM;
	node->entry = (struct rdg_blocklist_entry){ *addr, *blocked_as };
	err = xa_alloc(&table->entries, &index, node, XA_LIMIT(0, MAX_ENTRIES - 1), GFP_KERNEL);
	if (err)
		kfree(node);
	return err == -EBUSY ? -ENOSPC : err;
}

/*
 * Fill @addrs with the remote addresses of the rails of @peer. Return their number if @host is
 * one of them, and otherwise 0.
 */
static u32 get_host_aliases(struct rdg_peer *peer, const struct rdg_addr *host,
			    struct rdg_addr *addrs)
{
	const struct rdg_rail *rail = peer->assoc.paths.rails;
	bool matches = false;
	u32 count = 0;

	rdg_peer_lock(peer);
	for (; rail < peer->assoc.paths.rails + RDG_MAX_RAILS; rail++) {
		if (rail->role == RDG_RAIL_UNUSED)
			continue;
		addrs[count] = rdg_peer_get_rail_addr(peer, &rail->remote);
		matches |= rdg_addr_is_same_host(&addrs[count++], host);
	}
	rdg_peer_unlock(peer);
	return matches ? count : 0;
}

/**
 * rdg_blocklist_add() - Block a host under all of its known addresses, and close its connections.
 * @net: The namespace.
 * @host: One of the host's addresses.
 *
 * After a failure, the addresses that were added remain blocked and are disconnected too.
 *
 * Context: Sleeps until the connections are torn down.
 * Return: 0, -ENOSPC if the list is full, or -ENOMEM.
 */
int rdg_blocklist_add(struct net *net, const struct rdg_addr *host)
{
	struct rdg_addr addrs[RDG_MAX_RAILS];
	struct blocklist_table *table = get_table(net);
	struct rdg_peer *peer;
	u32 count;
	int err;

	mutex_lock(&table->lock);
	err = add_entry(table, host, host);
	rdg_for_each_net_peer(peer, net) {
		for (count = get_host_aliases(peer, host, addrs); count; count--) {
			int alias_err = add_entry(table, &addrs[count - 1], host);

			if (alias_err)
				err = alias_err;
		}
	}
	mutex_unlock(&table->lock);
	rdg_peers_enforce_policy(net);
	/* The device can access memory until a connection's teardown work has run. */
	if (READ_ONCE(table->was_queried))
		flush_workqueue(rdg_slow_wq);
	return err;
}

/**
 * rdg_blocklist_remove() - Unblock a host under all of its addresses.
 * @net: The namespace.
 * @host: The address that was passed to rdg_blocklist_add(), or NULL for every host.
 *
 * Context: May sleep.
 * Return: 0, or -ENOENT if no entry matched.
 */
int rdg_blocklist_remove(struct net *net, const struct rdg_addr *host)
{
	struct blocklist_table *table = get_table(net);
	unsigned long index;
	struct blocklist_node *node;
	int err = -ENOENT;

	mutex_lock(&table->lock);
	xa_for_each(&table->entries, index, node) {
		if (host && !rdg_addr_is_same_host(&node->entry.blocked_as, host))
			continue;
		xa_erase(&table->entries, index);
		kfree_rcu(node, rcu);
		err = 0;
	}
	mutex_unlock(&table->lock);
	return err;
}

/**
 * rdg_blocklist_get_next() - Copy the first entry at or after an index.
 * @net: The namespace.
 * @index: The index to start at. Receives the index of the entry.
 * @entry: Receives the entry.
 *
 * Return: False if there is no such entry.
 */
bool rdg_blocklist_get_next(struct net *net, unsigned long *index,
			    struct rdg_blocklist_entry *entry)
{
	const struct blocklist_node *node;

	rcu_read_lock();
	node = xa_find(&get_table(net)->entries, index, ULONG_MAX, XA_PRESENT);
	if (node)
		*entry = node->entry;
	rcu_read_unlock();
	return node;
}

static int __net_init init_table(struct net *net)
{
	mutex_init(&get_table(net)->lock);
	xa_init_flags(&get_table(net)->entries, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	return 0;
}

static void __net_exit exit_table(struct net *net)
{
	rdg_blocklist_remove(net, NULL);
}

static struct pernet_operations table_ops = {
	.init = init_table,
	.exit = exit_table,
	.id = &net_id,
	.size = sizeof(struct blocklist_table),
};

/**
 * rdg_blocklist_init() - Give every network namespace an empty blocklist.
 *
 * Return: 0 or a negative errno.
 */
int rdg_blocklist_init(void)
{
	return register_pernet_subsys(&table_ops);
}

/**
 * rdg_blocklist_exit() - Free the blocklist of every network namespace.
 */
void rdg_blocklist_exit(void)
{
	unregister_pernet_subsys(&table_ops);
}
