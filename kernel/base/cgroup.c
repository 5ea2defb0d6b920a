// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping datagrams below a memory cgroup's limit. Datagrams cannot be reclaimed, so if they
 * filled the cgroup, the next page fault of the process that should read them would invoke the
 * OOM killer. Their allocations therefore leave a headroom below the limit.
 */
#include <linux/hashtable.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <net/sock.h>

#include "base/cgroup.h"

#define MAX_HEADROOM_PAGES	(SZ_4M >> PAGE_SHIFT)
/* How long reclaim is not attempted again after it has freed too little. */
#define RECLAIM_BACKOFF_JIFFIES	HZ

static DEFINE_HASHTABLE(cgroups, 8);
static DEFINE_SPINLOCK(cgroups_lock);
static atomic_t nr_cgroups;

/*
 * A module can charge a page that is already allocated only as socket memory. That goes through
 * a private socket, since SO_RESERVE_MEM would let a user change the charge of a real one.
 */
static atomic_long_t charged_pages;
static DEFINE_PER_CPU(int, per_cpu_charged_pages);
static long no_page_limits[] = { LONG_MAX, LONG_MAX, LONG_MAX };
/* The sock_exceed_buf_limit tracepoint reads the buffer limits. */
static int no_buffer_limit;
static struct proto charge_proto = {
	.name = "RDGRAM_CHARGE",
	.obj_size = sizeof(struct sock),
	.memory_allocated = &charged_pages,
	.per_cpu_fw_alloc = &per_cpu_charged_pages,
	.sysctl_mem = no_page_limits,
	.sysctl_rmem = &no_buffer_limit,
	.sysctl_wmem = &no_buffer_limit,
};

/* In cgroup v1, socket memory has a counter of its own, outside the cgroup's limit. */
static struct mem_cgroup *get_sock_memcg(const struct sock *sk)
{
#ifdef CONFIG_MEMCG
	return cgroup_subsys_on_dfl(memory_cgrp_subsys) ? sk->sk_memcg : NULL;
#else
	return NULL;
#endif
}

static bool is_root_cgroup(const struct rdg_cgroup *cgroup)
{
	return !cgroup->memcg || !parent_mem_cgroup(cgroup->memcg);
}

/* sk_alloc() takes the current task's cgroup, if socket memory is accounted there. */
static void create_charge_sock(struct rdg_cgroup *cgroup)
{
	struct sock *sk = sk_alloc(&init_net, PF_UNSPEC, GFP_KERNEL, &charge_proto, true);

	if (!sk)
		return;
	spin_lock_bh(&cgroup->lock);
	if (get_sock_memcg(sk) == cgroup->memcg)
		swap(cgroup->charge_sock, sk);
	spin_unlock_bh(&cgroup->lock);
	if (sk)
		sk_free(sk);
}

static struct rdg_cgroup *find_or_add_cgroup(struct rdg_cgroup *new_cgroup)
{
	struct rdg_cgroup *cgroup;

	lockdep_assert_held(&cgroups_lock);
	hash_for_each_possible(cgroups, cgroup, node, (unsigned long)new_cgroup->memcg)
		if (cgroup->memcg == new_cgroup->memcg && refcount_inc_not_zero(&cgroup->refs))
			return cgroup;
	hash_add(cgroups, &new_cgroup->node, (unsigned long)new_cgroup->memcg);
	atomic_inc(&nr_cgroups);
	return new_cgroup;
}

/**
 * rdg_cgroup_get() - Find or create the state for a memory cgroup.
 * @mm: Selects the cgroup. With NULL, the result has no limit.
 * @waiters_func: The function of waiters_work, if the state is created.
 *
 * Context: May sleep.
 * Return: A reference, or NULL if the allocation failed.
 */
struct rdg_cgroup *rdg_cgroup_get(struct mm_struct *mm, work_func_t waiters_func)
{
	struct rdg_cgroup *cgroup, *new_cgroup = kzalloc(sizeof(*new_cgroup), GFP_KERNEL);

	if (!new_cgroup)
		return NULL;
	new_cgroup->memcg = mm ? get_mem_cgroup_from_mm(mm) : NULL;
	new_cgroup->next_reclaim_jiffies = jiffies;
	refcount_set(&new_cgroup->refs, 1);
	spin_lock_init(&new_cgroup->lock);
	INIT_LIST_HEAD(&new_cgroup->waiters);
	INIT_DELAYED_WORK(&new_cgroup->waiters_work, waiters_func);
	spin_lock_bh(&cgroups_lock);
	cgroup = find_or_add_cgroup(new_cgroup);
	spin_unlock_bh(&cgroups_lock);
	if (cgroup != new_cgroup) {
		mem_cgroup_put(new_cgroup->memcg);
		kfree(new_cgroup);
	} else if (!is_root_cgroup(cgroup)) {
		create_charge_sock(cgroup);
	}
	return cgroup;
}

/**
 * rdg_cgroup_put() - Drop a reference to a cgroup.
 * @cgroup: The cgroup.
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rdg_cgroup_put(struct rdg_cgroup *cgroup)
{
	if (!refcount_dec_and_test(&cgroup->refs))
		return;
	spin_lock_bh(&cgroups_lock);
	hash_del(&cgroup->node);
	spin_unlock_bh(&cgroups_lock);
	if (cgroup->charge_sock)
		sk_free(cgroup->charge_sock);
	mem_cgroup_put(cgroup->memcg);
	kfree_rcu(cgroup, rcu);
	if (atomic_dec_and_test(&nr_cgroups))
		wake_up_var(&nr_cgroups);
}

/**
 * rdg_cgroups_exit() - Wait until pending work has dropped the last cgroup references.
 *
 * Context: Module unload, after every socket is closed. Sleeps.
 */
void rdg_cgroups_exit(void)
{
	wait_var_event(&nr_cgroups, !atomic_read(&nr_cgroups));
}

/**
 * rdg_cgroup_is_current() - Test whether the current task's allocations go to a cgroup.
 * @cgroup: The cgroup.
 *
 * Context: Process context.
 * Return: True if the task is in @cgroup, or if @cgroup has no memcg.
 */
bool rdg_cgroup_is_current(const struct rdg_cgroup *cgroup)
{
	bool is_current = true;

#ifdef CONFIG_MEMCG
	rcu_read_lock();
	is_current = !cgroup->memcg || task_css(current, memory_cgrp_id) == &cgroup->memcg->css;
	rcu_read_unlock();
#endif
	return is_current;
}

/* Charge @bytes, a multiple of PAGE_SIZE, if they leave the full headroom. Does not sleep. */
bool rdg_cgroup_charge(struct rdg_cgroup *cgroup, u32 bytes)
{
	bool is_charged;

	if (is_root_cgroup(cgroup))
		return true;
	spin_lock_bh(&cgroup->lock);
	is_charged = cgroup->charge_sock &&
		     rdg_cgroup_has_space(cgroup, bytes, RDG_HEADROOM_FULL) &&
		     __sk_mem_schedule(cgroup->charge_sock, bytes, SK_MEM_RECV);
	spin_unlock_bh(&cgroup->lock);
	return is_charged;
}

void rdg_cgroup_uncharge(struct rdg_cgroup *cgroup, u32 bytes)
{
	if (is_root_cgroup(cgroup))
		return;
	spin_lock_bh(&cgroup->lock);
	__sk_mem_reclaim(cgroup->charge_sock, bytes);
	spin_unlock_bh(&cgroup->lock);
}

/* The lowest limit, and the least unused memory, among a cgroup and its ancestors. */
struct memory_limit {
	long max_pages;
	long unused_pages;
};

static long get_headroom_pages(long max_pages, enum rdg_headroom headroom)
{
	long full_pages = min_t(long, max_pages / 8, MAX_HEADROOM_PAGES);

	return headroom == RDG_HEADROOM_FULL ? full_pages : full_pages >> 2;
}

static struct memory_limit get_limit(const struct rdg_cgroup *cgroup)
{
	struct memory_limit limit = { LONG_MAX, LONG_MAX };
#ifdef CONFIG_MEMCG
	struct mem_cgroup *memcg;

	for (memcg = cgroup->memcg; memcg; memcg = parent_mem_cgroup(memcg)) {
		long max = READ_ONCE(memcg->memory.max);

		if (max == PAGE_COUNTER_MAX)
			continue;
		limit.max_pages = min(limit.max_pages, max);
		limit.unused_pages = min(limit.unused_pages,
					 max - (long)page_counter_read(&memcg->memory));
	}
#endif
	return limit;
}

/* Return how many pages can be charged without reclaim and leave @headroom. May be negative. */
long rdg_cgroup_get_available_pages(const struct rdg_cgroup *cgroup, enum rdg_headroom headroom)
{
	struct memory_limit limit = get_limit(cgroup);

	return limit.unused_pages - get_headroom_pages(limit.max_pages, headroom);
}

/**
 * rdg_cgroup_can_ever_fit() - Test whether an allocation could fit in an otherwise empty cgroup.
 * @cgroup: The cgroup to be charged.
 * @bytes: The size of the allocation.
 *
 * Return: True if @bytes are below the limit minus RDG_HEADROOM_REDUCED.
 */
bool rdg_cgroup_can_ever_fit(const struct rdg_cgroup *cgroup, u32 bytes)
{
	long max_pages = get_limit(cgroup).max_pages;

	return max_pages - get_headroom_pages(max_pages, RDG_HEADROOM_REDUCED) >
	       (long)(bytes >> PAGE_SHIFT);
}

/*
 * Allocate a page of @order that is charged to the active memcg, or return NULL if the charge
 * fails. An uncharged allocation distinguishes that from a host that has no free page of
 * @order, in which case @order is lowered.
 */
static struct page *alloc_charged_pages(unsigned int *order)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_COMP | __GFP_NORETRY | __GFP_NOWARN;

	for (;; --*order) {
		struct page *page = alloc_pages(gfp | __GFP_ACCOUNT, *order);

		if (page || !*order)
			return page;
		page = alloc_pages(gfp, *order);
		if (page) {
			put_page(page);
			return NULL;
		}
	}
}

/*
 * A module can trigger reclaim in a cgroup only by charging it, so allocate @nr_pages and free
 * them. A page of @order is charged entirely or not at all, so usage stays below the limit
 * unless reclaim succeeds. A step that would end just below the limit is halved.
 */
static void force_reclaim(struct rdg_cgroup *cgroup, long nr_pages, unsigned int order)
{
	struct mem_cgroup *old_memcg = set_active_memcg(cgroup->memcg);
	struct page *page;
	LIST_HEAD(pages);

	for (; nr_pages > 0; nr_pages -= compound_nr(page)) {
		long pages_left = get_limit(cgroup).unused_pages - (1L << order);
		bool ends_near_limit = pages_left >= 0 && pages_left < (1L << order) / 4;
		unsigned int half_order = order - 1;

		page = alloc_charged_pages(ends_near_limit ? &half_order : &order);
		if (!page)
			break;
		list_add(&page->lru, &pages);
	}
	set_active_memcg(old_memcg);
	while ((page = list_first_entry_or_null(&pages, struct page, lru))) {
		list_del(&page->lru);
		put_page(page);
	}
}

/**
 * rdg_cgroup_reclaim_space() - Test whether an allocation fits, and reclaim memory if necessary.
 * @cgroup: The cgroup to be charged.
 * @bytes: The size of the allocation.
 * @headroom: How much must remain free.
 *
 * Context: May sleep. Never invokes the OOM killer.
 * Return: True if @bytes fit.
 */
bool rdg_cgroup_reclaim_space(struct rdg_cgroup *cgroup, u32 bytes, enum rdg_headroom headroom)
{
	long headroom_pages;

	if (likely(rdg_cgroup_has_space(cgroup, bytes, headroom)))
		return true;
	if (!rdg_cgroup_can_ever_fit(cgroup, bytes) ||
	    time_in_range(READ_ONCE(cgroup->next_reclaim_jiffies), jiffies + 1,
			  jiffies + RECLAIM_BACKOFF_JIFFIES))
		return false;
	/* Reclaim twice the headroom, so that the following datagrams need no reclaim. */
	headroom_pages = get_headroom_pages(get_limit(cgroup).max_pages, RDG_HEADROOM_FULL);
	force_reclaim(cgroup, (bytes >> PAGE_SHIFT) + 2 * headroom_pages + 1,
		      ilog2(headroom_pages / 2 | 1));
	if (rdg_cgroup_has_space(cgroup, bytes, headroom))
		return true;
	WRITE_ONCE(cgroup->next_reclaim_jiffies, jiffies + RECLAIM_BACKOFF_JIFFIES);
	return false;
}
