// SPDX-License-Identifier: GPL-2.0
/*
 * Recycling of datagram memory. The kernel's allocators clear each allocation (init_on_alloc)
 * and charge it to a cgroup, which costs more than copying the datagram. So a socket keeps what
 * its datagrams have freed, still charged, until it stops reusing that.
 *
 * Recycled memory holds old payloads. It never passes to another socket's pool, and only the
 * bytes of a datagram that have been written are ever sent or read.
 *
 * Every function that takes a pool also accepts NULL, and then recycles nothing.
 */
#include <linux/sizes.h>
#include <linux/slab.h>

#include "base/cgroup.h"
#include "base/pool.h"
#include "base/stats.h"
#include "base/user.h"
#include "base/workqueue.h"

#define DRAIN_PERIOD_JIFFIES	(HZ / 4)
/* Even a busy pool is drained at times, since it may no longer need all that it has. */
#define MAX_SKIPPED_DRAINS	7
#define MAX_POOL_FREE_BYTES	SZ_8M
#define MAX_HOST_FREE_BYTES	SZ_256M
/* Unused memory must not keep the largest datagram out of a cgroup. */
#define MIN_CGROUP_SPACE_BYTES	(SZ_16M + MAX_POOL_FREE_BYTES)

#define FRAGMENT_CLASS		rdg_pool_get_class(sizeof(struct rdg_fragment))
#define SHARED_PAGE_CLASS	rdg_pool_get_class(sizeof(struct rdg_shared_page))

/* The sum of all pools' max_free_bytes. */
static atomic_long_t total_max_free_bytes;

/* An object of a page class is a fragment that owns its page. */
static struct rdg_fragment *create_fragment(unsigned int order, gfp_t gfp)
{
	struct page *page = alloc_pages(gfp | __GFP_COMP, order);
	struct rdg_fragment *fragment = page ? kzalloc(sizeof(*fragment), gfp) : NULL;

	if (fragment) {
		fragment->page = page;
		fragment->len = page_size(page);
	} else if (page) {
		put_page(page);
	}
	return fragment;
}

static void destroy_object(void *object, unsigned int class)
{
	if (class >= RDG_POOL_OBJECT_CLASSES)
		put_page(((struct rdg_fragment *)object)->page);
	kfree(object);
}

static noinline void *create_object(struct rdg_pool *pool, unsigned int class, gfp_t gfp)
{
	void *object;

	if (class < RDG_POOL_OBJECT_CLASSES)
		object = kmalloc(rdg_pool_get_class_size(class), gfp);
	else
		object = create_fragment(class - RDG_POOL_OBJECT_CLASSES, gfp);
	if (object)
		rdg_stat_inc(RDG_STAT_ALLOCATIONS);
	else
		rdg_pool_put(pool);
	return object;
}

/**
 * rdg_pool_alloc() - Allocate an uninitialized object.
 * @pool: The pool, to which the caller holds a reference. The object takes another.
 * @class: The result of rdg_pool_get_class().
 * @gfp: The flags for a new object, which must be charged to the pool's cgroup.
 *
 * Return: The object, or NULL.
 */
void *rdg_pool_alloc(struct rdg_pool *pool, unsigned int class, gfp_t gfp)
{
	struct llist_node *object = NULL;

	if (likely(pool)) {
		spin_lock_bh(&pool->lock);
		pool->refs++;
		object = pool->free_lists[class];
		if (likely(object)) {
			pool->free_lists[class] = object->next;
			pool->free_bytes -= rdg_pool_get_class_size(class);
			pool->was_reused = true;
		}
		spin_unlock_bh(&pool->lock);
	}
	return likely(object) ? object : create_object(pool, class, gfp);
}

static bool can_keep_memory(const struct rdg_pool *pool)
{
	lockdep_assert_held(&pool->lock);
	return pool->cgroup &&
	       rdg_cgroup_has_space(pool->cgroup, MIN_CGROUP_SPACE_BYTES, RDG_HEADROOM_FULL);
}

/* Double max_free_bytes, or add @size if that is more. Returns false at any limit. */
static noinline bool raise_max_free_bytes(struct rdg_pool *pool, u32 size)
{
	u32 increase = min(max(pool->max_free_bytes, size),
			   MAX_POOL_FREE_BYTES - pool->max_free_bytes);

	if (increase < size || !can_keep_memory(pool) ||
	    !rdg_account_charge_fair_share(&total_max_free_bytes, increase,
					   atomic_long_read(&pool->user->pool_bytes),
					   MAX_HOST_FREE_BYTES))
		return false;
	atomic_long_add(increase, &pool->user->pool_bytes);
	if (!pool->max_free_bytes)
		queue_delayed_work(rdg_release_wq, &pool->drain_work, DRAIN_PERIOD_JIFFIES);
	pool->max_free_bytes += increase;
	return true;
}

/* Drop the reference of @object, and keep it for reuse if the limits allow. */
static bool try_recycle(struct rdg_pool *pool, struct llist_node *object, unsigned int class)
{
	u32 size = rdg_pool_get_class_size(class);
	bool has_space;

	spin_lock_bh(&pool->lock);
	has_space = likely(pool->free_bytes + size <= pool->max_free_bytes) ||
		    raise_max_free_bytes(pool, size);
	if (has_space) {
		object->next = pool->free_lists[class];
		pool->free_lists[class] = object;
		pool->free_bytes += size;
		/* The pool is open, so this is not the last reference. */
		pool->refs--;
	}
	spin_unlock_bh(&pool->lock);
	return has_space;
}

/**
 * rdg_pool_free() - Free an object.
 * @pool: The pool from which it was allocated.
 * @object: The object.
 * @class: Its size class.
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rdg_pool_free(struct rdg_pool *pool, void *object, unsigned int class)
{
	if (likely(pool && try_recycle(pool, object, class)))
		return;
	destroy_object(object, class);
	rdg_pool_put(pool);
}

/**
 * rdg_pool_put() - Drop a reference to a pool.
 * @pool: The pool. The socket's reference may be dropped only after rdg_pool_close().
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rdg_pool_put(struct rdg_pool *pool)
{
	bool is_last;

	if (!pool)
		return;
	spin_lock_bh(&pool->lock);
	is_last = !--pool->refs;
	spin_unlock_bh(&pool->lock);
	if (is_last)
		kfree(pool);
}

static void drain_pool(struct rdg_pool *pool)
{
	struct llist_node *lists[RDG_POOL_CLASSES], *object, *next;
	unsigned int class;

	spin_lock_bh(&pool->lock);
	memcpy(lists, pool->free_lists, sizeof(lists));
	memset(pool->free_lists, 0, sizeof(lists));
	atomic_long_sub(pool->max_free_bytes, &total_max_free_bytes);
	atomic_long_sub(pool->max_free_bytes, &pool->user->pool_bytes);
	pool->max_free_bytes = 0;
	pool->free_bytes = 0;
	spin_unlock_bh(&pool->lock);
	for (class = 0; class < RDG_POOL_CLASSES; class++) {
		llist_for_each_safe(object, next, lists[class]) {
			destroy_object(object, class);
			cond_resched();
		}
	}
}

static void drain_unless_busy(struct work_struct *work)
{
	struct rdg_pool *pool = container_of(work, struct rdg_pool, drain_work.work);
	bool is_busy;

	spin_lock_bh(&pool->lock);
	is_busy = pool->was_reused && pool->nr_skipped_drains < MAX_SKIPPED_DRAINS &&
		  can_keep_memory(pool);
	pool->was_reused = false;
	pool->nr_skipped_drains = is_busy ? pool->nr_skipped_drains + 1 : 0;
	if (is_busy)
		queue_delayed_work(rdg_release_wq, &pool->drain_work, DRAIN_PERIOD_JIFFIES);
	spin_unlock_bh(&pool->lock);
	if (!is_busy)
		drain_pool(pool);
}

/**
 * rdg_pool_create() - Allocate a socket's pool.
 * @cgroup: The socket's cgroup, which must exist until rdg_pool_close().
 * @user: The socket's user, likewise.
 *
 * Context: May sleep.
 * Return: The pool, with one reference, or NULL.
 */
struct rdg_pool *rdg_pool_create(struct rdg_cgroup *cgroup, struct rdg_user *user)
{
	struct rdg_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL_ACCOUNT);

	if (!pool)
		return NULL;
	spin_lock_init(&pool->lock);
	pool->refs = 1;
	pool->cgroup = cgroup;
	pool->user = user;
	INIT_DELAYED_WORK(&pool->drain_work, drain_unless_busy);
	return pool;
}

/**
 * rdg_pool_close() - Free a pool's unused memory, and recycle no more.
 * @pool: The pool. It can still allocate.
 *
 * Context: May sleep.
 */
void rdg_pool_close(struct rdg_pool *pool)
{
	if (!pool)
		return;
	spin_lock_bh(&pool->lock);
	pool->cgroup = NULL;
	spin_unlock_bh(&pool->lock);
	cancel_delayed_work_sync(&pool->drain_work);
	drain_pool(pool);
}

/* Allocate a fragment with an uninitialized page of @order, as rdg_pool_alloc() does. */
struct rdg_fragment *rdg_fragment_alloc(struct rdg_pool *pool, unsigned int order, gfp_t gfp)
{
	return rdg_pool_alloc(pool, RDG_POOL_OBJECT_CLASSES + order, gfp);
}

/* Allocate a fragment for the @len bytes at @data, which are in @shared. May return NULL. */
struct rdg_fragment *rdg_fragment_share(struct rdg_shared_page *shared, const u8 *data,
					u32 len, gfp_t gfp)
{
	struct rdg_fragment *fragment = rdg_pool_alloc(shared->pool, FRAGMENT_CLASS, gfp);

	if (!fragment)
		return NULL;
	refcount_inc(&shared->refs);
	fragment->page = shared->page;
	fragment->offset = data - (const u8 *)page_address(shared->page);
	fragment->len = len;
	fragment->shared = shared;
	return fragment;
}

/* A page that a work request, or TCP under siw, still refers to must not be written again. */
void rdg_fragment_free(struct rdg_pool *pool, struct rdg_fragment *fragment)
{
	if (fragment->shared) {
		rdg_shared_page_put(fragment->shared);
		rdg_pool_free(pool, fragment, FRAGMENT_CLASS);
	} else if (likely(page_ref_count(fragment->page) == 1)) {
		rdg_pool_free(pool, fragment,
			      RDG_POOL_OBJECT_CLASSES + compound_order(fragment->page));
	} else {
		destroy_object(fragment, RDG_POOL_OBJECT_CLASSES);
		rdg_pool_put(pool);
	}
}

/**
 * rdg_shared_page_create() - Let a socket keep a receive buffer, and charge it for all of it.
 * @pool: The socket's pool. Not NULL.
 * @cgroup: The socket's cgroup.
 * @page: The buffer, which is charged to no cgroup.
 * @gfp: As for rdg_pool_alloc().
 *
 * Context: Bottom halves are disabled.
 * Return: A reference, or NULL if @page cannot be charged or memory is short.
 */
struct rdg_shared_page *rdg_shared_page_create(struct rdg_pool *pool, struct rdg_cgroup *cgroup,
					       struct page *page, gfp_t gfp)
{
	struct rdg_shared_page *shared;

	if (!rdg_cgroup_charge(cgroup, page_size(page)))
		return NULL;
	shared = rdg_pool_alloc(pool, SHARED_PAGE_CLASS, gfp);
	if (!shared) {
		rdg_cgroup_uncharge(cgroup, page_size(page));
		return NULL;
	}
	refcount_set(&shared->refs, 1);
	get_page(page);
	shared->page = page;
	shared->pool = pool;
	shared->cgroup = rdg_cgroup_hold(cgroup);
	atomic_long_add(page_size(page), &pool->shared_bytes);
	return shared;
}

/**
 * rdg_shared_page_put() - Drop a reference to a shared page.
 * @shared: The page.
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rdg_shared_page_put(struct rdg_shared_page *shared)
{
	if (!refcount_dec_and_test(&shared->refs))
		return;
	atomic_long_sub(page_size(shared->page), &shared->pool->shared_bytes);
	rdg_cgroup_uncharge(shared->cgroup, page_size(shared->page));
	rdg_cgroup_put(shared->cgroup);
	put_page(shared->page);
	rdg_pool_free(shared->pool, shared, SHARED_PAGE_CLASS);
}
