// SPDX-License-Identifier: GPL-2.0
/*
 * Sending to a group: the table of subscribed hosts, and the send path, which copies the
 * payload once and queues a clone of it for each host.
 */
#include <linux/rhashtable.h>

#include "proto/env.h"
#include "socket/address.h"
#include "socket/error.h"
#include "socket/flow.h"
#include "socket/group.h"
#include "socket/send.h"
#include "socket/sndbuf.h"

/* For each group and each peer or local user, since senders queue a clone for each subscriber. */
#define MAX_SUBSCRIBERS_PER_OWNER 16
#define NR_STACK_DESTS 16

/* One subscriber's part of a flow key. */
struct group_dest {
	u32 peer_handle;
	__be32 group_handle;
};

struct entry_key {
	struct net *net;
	struct rdg_addr group;
};

/*
 * A subscriber in the by_group and by_id tables. The peer's lock guards @subscriber; the rest
 * is constant. The entry is freed by RCU when the protocol frees @subscriber. @peer outlives
 * it, and is also freed by RCU.
 */
struct entry {
	struct rdg_subscriber subscriber;
	struct entry_key key;
	struct rhlist_head node;
	const struct rdg_peer *peer;
	const void *owner;		/* from get_owner(); never dereferenced */
	struct group_dest dest;
	u32 id;
	struct rcu_head rcu;
};

static const struct rhashtable_params table_params = {
	.key_len = sizeof(struct entry_key),
	.key_offset = offsetof(struct entry, key),
	.head_offset = offsetof(struct entry, node),
	.automatic_shrinking = true,
};

static struct rhltable by_group;
static DEFINE_XARRAY_FLAGS(by_id, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);

static u32 count_owner_entries(const struct entry *entry)
{
	struct rhlist_head *list, *pos;
	const struct entry *other;
	u32 count = 0;

	rcu_read_lock();
	list = rhltable_lookup(&by_group, &entry->key, table_params);
	rhl_for_each_entry_rcu(other, pos, list, node)
		count += other->owner == entry->owner;
	rcu_read_unlock();
	return count;
}

/* The key for MAX_SUBSCRIBERS_PER_OWNER: the subscribing user on loopback, or else @assoc. */
static const void *get_owner(struct rdg_assoc *assoc, __be32 handle)
{
	struct rdg_subscription *subscription;

	subscription = assoc->is_loopback ? rdg_subscription_find(assoc, handle) : NULL;
	if (subscription)
		return rdg_relay(subscription)->user;
	return assoc;
}

struct rdg_subscriber *rdg_env_subscriber_alloc(struct rdg_assoc *assoc,
						const struct rdg_group_addr *group, __be32 handle)
{
	const gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct entry *entry = kzalloc(sizeof(*entry), gfp);

	if (!entry)
		return NULL;
	entry->peer = rdg_assoc_to_peer(assoc);
	entry->key.net = entry->peer->net;
	entry->key.group.port = group->port;
	memcpy(&entry->key.group.ip, &group->ip, sizeof(group->ip));
	entry->owner = get_owner(assoc, handle);
	entry->dest = (struct group_dest){ assoc->handle, handle };
	if (count_owner_entries(entry) >= MAX_SUBSCRIBERS_PER_OWNER ||
	    xa_alloc_bh(&by_id, &entry->id, entry, xa_limit_31b, gfp)) {
		kfree(entry);
		return NULL;
	}
	if (!rhltable_insert(&by_group, &entry->node, table_params))
		return &entry->subscriber;
	xa_erase_bh(&by_id, entry->id);
	kfree_rcu(entry, rcu);
	return NULL;
}

void rdg_env_subscriber_free(struct rdg_subscriber *subscriber)
{
	struct entry *entry = container_of(subscriber, struct entry, subscriber);

	rhltable_remove(&by_group, &entry->node, table_params);
	xa_erase_bh(&by_id, entry->id);
	kfree_rcu(entry, rcu);
}

/**
 * rdg_subscriber_get_next() - Iterate over the subscribers to this host's groups
 * @net: the namespace
 * @id: the lowest id to return; set to the id of the result
 * @info: receives the subscriber's addresses
 *
 * Context: May sleep.
 * Return: true if @info was filled, false at the end.
 */
bool rdg_subscriber_get_next(struct net *net, unsigned long *id, struct rdg_subscriber_info *info)
{
	for (;; ++*id) {
		const struct entry *entry;
		bool matches;

		cond_resched();
		rcu_read_lock();
		entry = xa_find(&by_id, id, ULONG_MAX, XA_PRESENT);
		matches = entry && entry->key.net == net && !READ_ONCE(entry->subscriber.expelled);
		if (matches)
			*info = (struct rdg_subscriber_info){
				entry->key.group, entry->peer->local, entry->peer->remote
			};
		rcu_read_unlock();
		if (matches || !entry)
			return matches;
	}
}

/* Whether the subscriber named an address that a socket with @binding sends from. */
static bool is_served_by(const struct entry *entry, const struct rdg_binding *binding)
{
	return !READ_ONCE(entry->subscriber.expelled) &&
	       rdg_peer_is_on_interface(entry->peer, binding->ifindex) &&
	       (rdg_ip_is_any(&binding->addr.ip) ||
		rdg_addr_is_same_host(&entry->peer->local, &binding->addr));
}

/* Store up to @capacity subscribers of @group in @dests. Returns their total number. */
static u32 get_group_dests(const struct rdg_sock *rs, const struct rdg_addr *group,
			   struct group_dest *dests, u32 capacity)
{
	struct rdg_binding binding = rdg_sock_get_binding(rs);
	struct entry_key key = { binding.net, *group };
	struct rhlist_head *list, *pos;
	const struct entry *entry;
	u32 count = 0;

	rcu_read_lock();
	list = rhltable_lookup(&by_group, &key, table_params);
	rhl_for_each_entry_rcu(entry, pos, list, node) {
		if (!is_served_by(entry, &binding))
			continue;
		if (count < capacity)
			dests[count] = entry->dest;
		count++;
	}
	rcu_read_unlock();
	return count;
}

static struct rdg_flow *get_dest_flow(const struct rdg_flow_key *group,
				      const struct group_dest *dest)
{
	struct rdg_flow_key key = *group;

	key.peer_handle = dest->peer_handle;
	key.group_handle = dest->group_handle;
	return rdg_flow_get(&key);
}

/*
 * Queue @buf for @dest, or if @buf is NULL only check for space. Returns -ENOLINK if the
 * subscriber no longer exists.
 */
static int submit_to_dest(const struct rdg_send_context *send, const struct group_dest *dest,
			  struct rdg_buf *buf)
{
	int err;

	do {
		struct rdg_flow *flow = get_dest_flow(&send->key, dest);

		if (IS_ERR(flow))
			return PTR_ERR(flow);
		if (buf)
			err = rdg_flow_submit(flow, buf, NULL,
					      send->submit_flags | RDG_SUBMIT_FORCE);
		else if (rdg_flow_has_space(flow, send->len) && !READ_ONCE(flow->error_pending))
			err = 0;
		else
			err = rdg_flow_check_space(flow, send->len, send->submit_flags);
		rdg_flow_put(flow);
	} while (err == -ESTALE);
	return err;
}

static int create_clones(struct rdg_buf *original, u32 count, struct list_head *clones)
{
	/* Read it first: rdg_buf_clone() reuses the storage of deadline_us. */
	u32 deadline_us = original->deadline_us;

	while (count--) {
		struct rdg_buf *buf = rdg_buf_clone(original, original->pool, GFP_KERNEL_ACCOUNT);

		if (!buf) {
			rdg_buf_free_list(clones);
			return -ENOMEM;
		}
		buf->token = original->token;
		buf->deadline_us = deadline_us;
		list_add(&buf->msg.node, clones);
	}
	return 0;
}

static void count_loss(struct net *net, const struct group_dest *dest)
{
	struct rdg_peer *peer = rdg_peer_get_by_handle(net, dest->peer_handle);

	if (!peer)
		return;
	rdg_peer_lock(peer);
	rdg_subscriber_count_loss(&peer->assoc, dest->group_handle);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	rdg_peer_put(peer);
}

/* The send has already succeeded, so a failure for one subscriber is reported asynchronously. */
static void submit_clones(const struct rdg_send_context *send, const struct group_dest *dests,
			  u32 count, struct list_head *clones)
{
	const struct group_dest *dest;
	LIST_HEAD(failed);

	for (dest = dests; dest < dests + count; dest++) {
		struct rdg_buf *buf = list_first_entry(clones, struct rdg_buf, msg.node);
		int err;

		list_del(&buf->msg.node);
		err = submit_to_dest(send, dest, buf);
		if (!err)
			continue;
		list_add(&buf->msg.node, &failed);
		if (err != -ENOLINK) {
			count_loss(rdg_sock_net(send->key.rs), dest);
			rdg_errors_record(send->key.rs, &send->key.dst, &send->key.dst, &failed,
					  -err);
		}
		rdg_buf_free_list(&failed);
	}
}

/* Check that every destination has space, and only then queue a clone for each. */
static int send_to_dests(struct rdg_send_context *send, const struct group_dest *dests, u32 count)
{
	LIST_HEAD(clones);
	int err;
	u32 i;

	for (i = 0; i < count; i++) {
		err = submit_to_dest(send, &dests[i], NULL);
		if (err && err != -ENOLINK)
			return err;
	}
	err = rdg_send_acquire_resources(send, false);
	if (err)
		return err;
	err = create_clones(send->resources.buf, count, &clones);
	if (err)
		return err;
	submit_clones(send, dests, count, &clones);
	rdg_buf_free(send->resources.buf);
	return 0;
}

/* One attempt at a send to a group. As in IP multicast, it succeeds with no subscribers. */
int rdg_group_try_send(struct rdg_send_context *send)
{
	struct group_dest stack_dests[NR_STACK_DESTS], *dests = stack_dests;
	struct rdg_sock *rs = send->key.rs;
	u32 capacity = NR_STACK_DESTS, count;
	int err;

	if (send->cmsgs.operation || send->cmsgs.rdma_map)
		return -EOPNOTSUPP;
	err = -rdg_errors_dequeue(rs, &send->key.dst, send->submit_flags & RDG_SUBMIT_KEEP_ERROR);
	while (!err && (count = get_group_dests(rs, &send->key.dst, dests, capacity)) > capacity) {
		if (dests != stack_dests)
			kvfree(dests);
		capacity = count + NR_STACK_DESTS;
		dests = kvmalloc_array(capacity, sizeof(*dests), GFP_KERNEL_ACCOUNT);
		err = dests ? 0 : -ENOMEM;
	}
	if (!err)
		err = send_to_dests(send, dests, count);
	if (dests != stack_dests)
		kvfree(dests);
	return err;
}

/**
 * rdg_subscribers_init() - Create the hash table of subscribers
 *
 * Return: 0, or a negative errno.
 */
int rdg_subscribers_init(void)
{
	return rhltable_init(&by_group, &table_params);
}

/**
 * rdg_subscribers_exit() - Destroy the hash table of subscribers, which must be empty
 */
void rdg_subscribers_exit(void)
{
	rhltable_destroy(&by_group);
}
