/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's pool of datagram memory, and the receive buffers that its datagrams refer to. */
#ifndef RDG_BASE_POOL_H
#define RDG_BASE_POOL_H

#include <linux/mm.h>
#include <linux/workqueue.h>

struct rdg_cgroup;
struct rdg_user;

/* The highest order that the page allocator keeps on its per-CPU lists. */
#define RDG_POOL_MAX_ORDER	PAGE_ALLOC_COSTLY_ORDER
/* A size class is an object of 2^n bytes, from 64 to PAGE_SIZE, or a page of some order. */
#define RDG_POOL_MIN_SHIFT	6
#define RDG_POOL_OBJECT_CLASSES	(PAGE_SHIFT - RDG_POOL_MIN_SHIFT + 1)
#define RDG_POOL_CLASSES	(RDG_POOL_OBJECT_CLASSES + RDG_POOL_MAX_ORDER + 1)

/**
 * struct rdg_pool - Freed datagram memory that is kept for one socket's next datagrams.
 * @lock: Guards the members up to @free_lists. No other lock of this module is taken inside it.
 * @refs: One for the socket, and one for each object that is in use.
 * @free_bytes: The total size of @free_lists.
 * @max_free_bytes: The limit of @free_bytes. It counts against a limit that users share.
 * @was_reused: An object has been taken from @free_lists since @drain_work last ran.
 * @nr_skipped_drains: How often in a row @drain_work has kept the objects.
 * @cgroup: The socket's cgroup, or NULL once the socket is closed.
 * @free_lists: The unused objects of each size class.
 * @user: The socket's user. Not used after rdg_pool_close().
 * @shared_bytes: The total size of the socket's shared pages.
 * @drain_work: Frees the unused objects, and resets @max_free_bytes to 0.
 *
 * The last reference frees it, which may be long after rdg_pool_close().
 */
struct rdg_pool {
	spinlock_t lock;		/* guards the members up to @free_lists */
	u32 refs;
	u32 free_bytes;
	u32 max_free_bytes;
	bool was_reused;
	u8 nr_skipped_drains;
	struct rdg_cgroup *cgroup;
	struct llist_node *free_lists[RDG_POOL_CLASSES];
	struct rdg_user *user;
	atomic_long_t shared_bytes;
	struct delayed_work drain_work;
};

/**
 * struct rdg_shared_page - A socket's use of a transport's receive buffer.
 * @refs: One for each fragment in @page, and one while the frame in @page is being handled.
 * @page: The whole buffer, a compound page. The transport reuses it once this reference is gone.
 * @pool: The socket's pool, from which this is allocated.
 * @cgroup: A reference to the cgroup that is charged for all of @page.
 *
 * It is constant but for @refs, and the last rdg_shared_page_put() frees it.
 */
struct rdg_shared_page {
	refcount_t refs;
	struct page *page;
	struct rdg_pool *pool;
	struct rdg_cgroup *cgroup;
};

/**
 * struct rdg_fragment - A contiguous part of a payload.
 * @next: The payload's next fragment, or NULL.
 * @page: A compound page.
 * @offset: The fragment's offset in @page.
 * @len: Its length. That of a payload's own page may extend beyond the payload.
 * @shared: If @page is shared, a reference to it. Otherwise NULL, and the fragment owns @page.
 *
 * It belongs to one &struct rdg_buf, and is freed with that buffer's payload.
 */
struct rdg_fragment {
	struct rdg_fragment *next;
	struct page *page;
	u32 offset;
	u32 len;
	struct rdg_shared_page *shared;
};

/**
 * rdg_pool_get_class() - Get the size class of an object.
 * @size: The object's size in bytes, from 1 to PAGE_SIZE.
 *
 * Return: The class.
 */
static inline unsigned int rdg_pool_get_class(u32 size)
{
	return fls((size - 1) >> RDG_POOL_MIN_SHIFT);
}

/**
 * rdg_pool_get_class_size() - Get the size of a class's objects or pages.
 * @class: The size class.
 *
 * Return: The size in bytes.
 */
static inline u32 rdg_pool_get_class_size(unsigned int class)
{
	if (class < RDG_POOL_OBJECT_CLASSES)
		return 1U << (class + RDG_POOL_MIN_SHIFT);
	return PAGE_SIZE << (class - RDG_POOL_OBJECT_CLASSES);
}

struct rdg_pool *rdg_pool_create(struct rdg_cgroup *cgroup, struct rdg_user *user);
void rdg_pool_close(struct rdg_pool *pool);
void rdg_pool_put(struct rdg_pool *pool);
void *rdg_pool_alloc(struct rdg_pool *pool, unsigned int class, gfp_t gfp);
void rdg_pool_free(struct rdg_pool *pool, void *object, unsigned int class);

struct rdg_fragment *rdg_fragment_alloc(struct rdg_pool *pool, unsigned int order, gfp_t gfp);
struct rdg_fragment *rdg_fragment_share(struct rdg_shared_page *shared, const u8 *data,
					u32 len, gfp_t gfp);
void rdg_fragment_free(struct rdg_pool *pool, struct rdg_fragment *fragment);

struct rdg_shared_page *rdg_shared_page_create(struct rdg_pool *pool, struct rdg_cgroup *cgroup,
					       struct page *page, gfp_t gfp);
void rdg_shared_page_put(struct rdg_shared_page *shared);

#endif
