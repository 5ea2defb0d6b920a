/* SPDX-License-Identifier: GPL-2.0 */
/* Per-cgroup state for keeping queued datagrams below a memory cgroup's limit. */
#ifndef RDG_BASE_CGROUP_H
#define RDG_BASE_CGROUP_H

#include <linux/refcount.h>
#include <linux/workqueue.h>

struct sock;

/* How much of a cgroup's limit an allocation must leave free for the cgroup's processes. */
enum rdg_headroom {
	RDG_HEADROOM_FULL,		/* 1/8 of the limit, at most 4 MiB */
	RDG_HEADROOM_REDUCED,		/* 1/4 of that, when a process waits for the datagram */
};

/**
 * struct rdg_cgroup - A memory cgroup that has sockets.
 * @node: In the table of cgroups, under that table's lock.
 * @refs: One for each socket, and one while @waiters_work is queued or running.
 * @memcg: The cgroup, or NULL for the kernel's own sockets.
 * @charge_sock: Has @memcg for socket memory, or is NULL if that is not accounted.
 * @next_reclaim_jiffies: No reclaim is attempted before this time. Accessed without a lock.
 * @lock: Guards @waiters and @charge_sock. No other lock of this module is taken inside it.
 * @waiters: The sockets whose senders wait for memory.
 * @waiters_work: Serves @waiters.
 * @rcu: Frees it after the last reference is dropped.
 */
struct rdg_cgroup {
	struct hlist_node node;
	refcount_t refs;
	struct mem_cgroup *memcg;
	struct sock *charge_sock;
	unsigned long next_reclaim_jiffies;
	spinlock_t lock;		/* guards @waiters and @charge_sock */
	struct list_head waiters;
	struct delayed_work waiters_work;
	struct rcu_head rcu;
};

struct rdg_cgroup *rdg_cgroup_get(struct mm_struct *mm, work_func_t waiters_func);
void rdg_cgroup_put(struct rdg_cgroup *cgroup);
void rdg_cgroups_exit(void);
long rdg_cgroup_get_available_pages(const struct rdg_cgroup *cgroup, enum rdg_headroom headroom);
bool rdg_cgroup_reclaim_space(struct rdg_cgroup *cgroup, u32 bytes, enum rdg_headroom headroom);
bool rdg_cgroup_can_ever_fit(const struct rdg_cgroup *cgroup, u32 bytes);
bool rdg_cgroup_is_current(const struct rdg_cgroup *cgroup);
bool rdg_cgroup_charge(struct rdg_cgroup *cgroup, u32 bytes);
void rdg_cgroup_uncharge(struct rdg_cgroup *cgroup, u32 bytes);

/**
 * rdg_cgroup_hold() - Take another reference to a cgroup.
 * @cgroup: The cgroup.
 *
 * Return: @cgroup.
 */
static inline struct rdg_cgroup *rdg_cgroup_hold(struct rdg_cgroup *cgroup)
{
	refcount_inc(&cgroup->refs);
	return cgroup;
}

/**
 * rdg_cgroup_has_space() - Test whether an allocation fits without reclaim.
 * @cgroup: The cgroup to be charged.
 * @bytes: The size of the allocation.
 * @headroom: How much must remain free.
 *
 * Return: True if @bytes fit.
 */
static inline bool rdg_cgroup_has_space(const struct rdg_cgroup *cgroup, u32 bytes,
					enum rdg_headroom headroom)
{
	return rdg_cgroup_get_available_pages(cgroup, headroom) > (long)(bytes >> PAGE_SHIFT);
}

/**
 * rdg_cgroup_get_gfp() - Get the flags for an allocation that is charged to a cgroup.
 * @cgroup: The cgroup.
 * @gfp: The base flags.
 *
 * Without a memcg, __GFP_ACCOUNT is omitted, since it would charge whichever task is running.
 *
 * Return: @gfp with __GFP_NOWARN, and with __GFP_ACCOUNT if @cgroup has a memcg.
 */
static inline gfp_t rdg_cgroup_get_gfp(const struct rdg_cgroup *cgroup, gfp_t gfp)
{
	return gfp | __GFP_NOWARN | (cgroup->memcg ? __GFP_ACCOUNT : 0);
}

#endif
