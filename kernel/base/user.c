// SPDX-License-Identifier: GPL-2.0
/* The table of per-user accounts. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/user_namespace.h>
#include <net/net_namespace.h>

#include "base/user.h"

static DEFINE_HASHTABLE(users, 6);
static DEFINE_SPINLOCK(users_lock);

static struct rdg_user *find_or_add_user(struct rdg_user *new_user)
{
	u32 key = __kuid_val(new_user->uid) + new_user->container_inum;
	struct rdg_user *user;

	lockdep_assert_held(&users_lock);
	hash_for_each_possible(users, user, node, key)
		if (uid_eq(user->uid, new_user->uid) &&
		    user->container_inum == new_user->container_inum &&
		    refcount_inc_not_zero(&user->refs))
			return user;
	hash_add(users, &new_user->node, key);
	return new_user;
}

static struct rdg_user *get_user_account(kuid_t uid, unsigned int container_inum)
{
	struct rdg_user *user, *new_user = kzalloc(sizeof(*new_user), GFP_KERNEL);

	if (!new_user)
		return NULL;
	new_user->uid = uid;
	new_user->container_inum = container_inum;
	refcount_set(&new_user->refs, 1);
	rdg_connect_queue_init(&new_user->connect_queue);
	spin_lock_bh(&users_lock);
	user = find_or_add_user(new_user);
	spin_unlock_bh(&users_lock);
	if (user != new_user)
		kfree(new_user);
	return user;
}

/**
 * rdg_user_get_current() - Find or create the account of the current task.
 * @net: The network namespace in which the task acts.
 *
 * All IDs of a user namespace count as the user who created it. A user or network namespace
 * that root created counts as a separate user.
 *
 * Context: May sleep.
 * Return: A reference, or NULL if the allocation failed.
 */
struct rdg_user *rdg_user_get_current(const struct net *net)
{
	const struct user_namespace *outermost = current_user_ns();
	kuid_t uid = current_uid();
	unsigned int container_inum = net_eq(net, &init_net) ? 0 : net->ns.inum;

	while (outermost->level > 1)
		outermost = outermost->parent;
	if (outermost->level) {
		uid = outermost->owner;
		container_inum = outermost->ns.inum;
	}
	return get_user_account(uid, uid_eq(uid, GLOBAL_ROOT_UID) ? container_inum : 0);
}

/**
 * rdg_user_get_kernel() - Find or create the account of the kernel's own sockets.
 *
 * It is separate from root's, so that these sockets do not use root's quotas.
 *
 * Context: May sleep.
 * Return: A reference, or NULL if the allocation failed.
 */
struct rdg_user *rdg_user_get_kernel(void)
{
	return get_user_account(INVALID_UID, 0);
}

/**
 * rdg_user_put() - Drop a reference to a user.
 * @user: The user.
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rdg_user_put(struct rdg_user *user)
{
	if (!refcount_dec_and_test(&user->refs))
		return;
	spin_lock_bh(&users_lock);
	hash_del(&user->node);
	spin_unlock_bh(&users_lock);
	kfree(user);
}
