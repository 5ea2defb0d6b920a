/* SPDX-License-Identifier: GPL-2.0 */
/* Per-user accounting, and counters for limits that several holders share. */
#ifndef RDG_BASE_USER_H
#define RDG_BASE_USER_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

#include "proto/admission.h"
#include "proto/fair_share.h"

struct net;

/**
 * struct rdg_user - One user's usage of the resources that all users share.
 * @node: In the table of users, under that table's lock.
 * @refs: Held by its sockets, and by the peers and connection attempts that are charged to it.
 * @uid: The user ID, or INVALID_UID for the kernel.
 * @container_inum: The inode number of a namespace that root created, or 0.
 * @nr_flows: Its sending flows.
 * @nr_unconfirmed_peers: The remote peers that it created and that have never responded.
 * @nr_loopback_peers: The peers that it created inside this host.
 * @nr_subscriptions: Its group subscriptions to other hosts.
 * @linger_bytes: The size of the datagrams that its closed sockets still hold.
 * @pool_bytes: The sum of its sockets' limits on recycled memory.
 * @connect_queue: Its connection attempts, under the lock in transport/rdma/admission.c.
 *
 * The counters are atomic and need no lock. The last rdg_user_put() frees it.
 */
struct rdg_user {
	struct hlist_node node;
	refcount_t refs;
	kuid_t uid;
	unsigned int container_inum;
	atomic_long_t nr_flows;
	atomic_long_t nr_unconfirmed_peers;
	atomic_long_t nr_loopback_peers;
	atomic_long_t nr_subscriptions;
	atomic_long_t linger_bytes;
	atomic_long_t pool_bytes;
	struct rdg_connect_queue connect_queue;
};

struct rdg_user *rdg_user_get_current(const struct net *net);
struct rdg_user *rdg_user_get_kernel(void);
void rdg_user_put(struct rdg_user *user);

/**
 * rdg_user_hold() - Take another reference to a user.
 * @user: The user.
 *
 * Return: @user.
 */
static inline struct rdg_user *rdg_user_hold(struct rdg_user *user)
{
	refcount_inc(&user->refs);
	return user;
}

/**
 * rdg_account_charge() - Add to a usage counter, unless that would exceed a limit.
 * @account: The counter.
 * @amount: The increment.
 * @limit: The highest value allowed.
 *
 * Return: True if @amount was added.
 */
static inline bool rdg_account_charge(atomic_long_t *account, long amount, unsigned long limit)
{
	long old = atomic_long_read(account);

	do {
		if ((unsigned long)old + amount > limit)
			return false;
	} while (!atomic_long_try_cmpxchg(account, &old, old + amount));
	return true;
}

/**
 * rdg_account_charge_fair_share() - Take units if rdg_is_within_fair_share() allows it.
 * @total: The counter of the units that all holders have.
 * @amount: The units to take.
 * @held: The units that this holder has.
 * @limit: The units that exist.
 *
 * Return: True if @amount was added to @total.
 */
static inline bool rdg_account_charge_fair_share(atomic_long_t *total, long amount, u64 held,
						 u64 limit)
{
	if (rdg_is_within_fair_share(held, atomic_long_add_return(amount, total) - 1, limit))
		return true;
	atomic_long_sub(amount, total);
	return false;
}

#endif
