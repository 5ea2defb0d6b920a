// SPDX-License-Identifier: GPL-2.0
/* The region table, and the registration, lookup and destruction of regions. */
#include <linux/rdgram.h>
#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "base/stats.h"
#include "base/workqueue.h"
#include "memory/region.h"
#include "peer/transport.h"

static const struct rhashtable_params table_params = {
	.key_len = sizeof(u64),
	.key_offset = offsetof(struct rdg_region, cookie),
	.head_offset = offsetof(struct rdg_region, hash_node),
	.automatic_shrinking = true,
};

static struct rhashtable region_table;

/**
 * rdg_region_put() - End an access to a region.
 * @region: The region, which may be freed as soon as its use count drops.
 *
 * Context: Does not sleep.
 */
void rdg_region_put(struct rdg_region *region)
{
	/* wake_up_var() does not dereference @region, which may already be freed. */
	if (atomic_dec_and_test(&region->use_count))
		wake_up_var(region);
}

/* Return the live region of @net with @cookie and increment its use count, or return NULL. */
struct rdg_region *rdg_region_get(struct net *net, u64 cookie)
{
	struct rdg_region *region;

	rcu_read_lock();
	region = rhashtable_lookup(&region_table, &cookie, table_params);
	if (region) {
		atomic_inc(&region->use_count);
		/* Pairs with the barrier in free_region(). */
		smp_mb__after_atomic();
		if (READ_ONCE(region->is_dead) || region->net != net) {
			rdg_region_put(region);
			region = NULL;
		}
	}
	rcu_read_unlock();
	return region;
}

/* Mark @region as dead and move it to @free_list. Return false if it was already dead. */
static bool mark_region_dead(struct rdg_region *region, struct list_head *free_list)
{
	lockdep_assert_held(&region->set->lock);
	if (region->is_dead)
		return false;
	WRITE_ONCE(region->is_dead, true);
	list_move_tail(&region->node, free_list);
	return true;
}

/* Close every connection that has a transfer to or from @region. */
static void abort_transfers(const struct rdg_region *region)
{
	struct rdg_conn *conn, *next;
	struct rdg_peer *peer;

	rdg_for_each_peer(peer) {
		rdg_peer_lock(peer);
		list_for_each_entry_safe(conn, next, &peer->assoc.conns, node)
			if (rdg_conn_get_transport(conn)->uses_region(conn, region))
				rdg_conn_close(conn, ECANCELED);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	}
}

/*
 * Wait for the accesses to the dead @region to end, and free it. A peer cannot delay this
 * indefinitely: a transfer's connection is closed after RDG_FENCE_TIMEOUT_JIFFIES.
 */
static void free_region(struct rdg_region *region)
{
	rhashtable_remove_fast(&region_table, &region->hash_node, table_params);
	/* Pairs with the barrier in rdg_region_get(). */
	smp_mb();
	while (!wait_var_event_timeout(region, !atomic_read_acquire(&region->use_count),
				       RDG_FENCE_TIMEOUT_JIFFIES))
		abort_transfers(region);
	rdg_pins_free(region->pins);
	kfree_rcu(region, rcu);
	rdg_stat_dec(RDG_STAT_LIVE_REGIONS);
}

static void free_regions(struct list_head *free_list)
{
	struct rdg_region *region, *next;

	list_for_each_entry_safe(region, next, free_list, node)
		free_region(region);
}

static void free_consumed_regions(struct work_struct *work)
{
	struct rdg_region_set *set = container_of(work, struct rdg_region_set, free_work);
	LIST_HEAD(free_list);

	spin_lock_bh(&set->lock);
	list_splice_init(&set->consumed, &free_list);
	spin_unlock_bh(&set->lock);
	free_regions(&free_list);
}

/**
 * rdg_region_consume_once() - Schedule the destruction of a use-once region after its operation.
 * @peer: The initiator. Nothing is done unless its operation has acquired the region.
 * @cookie: The region's cookie.
 *
 * Call this when the datagram that follows the operation arrives, since the operation cannot be
 * retransmitted after that.
 *
 * Context: Does not sleep.
 */
void rdg_region_consume_once(struct rdg_peer *peer, u64 cookie)
{
	struct rdg_region *region = rdg_region_get(peer->net, cookie);
	struct rdg_region_set *set;

	if (!region)
		return;
	set = region->set;
	spin_lock_bh(&set->lock);
	if (region->consumer_handle == peer->assoc.handle &&
	    mark_region_dead(region, &set->consumed))
		queue_work(rdg_release_wq, &set->free_work);
	spin_unlock_bh(&set->lock);
	rdg_region_put(region);
}

/**
 * rdg_region_destroy() - Deregister a region and unpin its memory.
 * @set: The set that the region must belong to.
 * @cookie: The region's cookie.
 *
 * Context: Sleeps until no access to the region is in progress.
 * Return: 0, or -EINVAL if @set has no live region with @cookie.
 */
int rdg_region_destroy(struct rdg_region_set *set, u64 cookie)
{
	struct rdg_region *region;
	LIST_HEAD(free_list);

	rcu_read_lock();
	region = rhashtable_lookup(&region_table, &cookie, table_params);
	if (region && region->set == set) {
		spin_lock_bh(&set->lock);
		mark_region_dead(region, &free_list);
		spin_unlock_bh(&set->lock);
	}
	rcu_read_unlock();
	if (list_empty(&free_list)) {
		/*
		 * It may be a consumed use-once region. The caller assumes that the memory is
		 * no longer accessed even after this error, so wait until it is freed.
		 */
		flush_work(&set->free_work);
		return -EINVAL;
	}
	free_regions(&free_list);
	return 0;
}

/*
 * Assign a unique cookie and insert @region into the table. The cookie is first copied to the
 * user address @cookie_addr, unless that is 0, so that a fault leaves nothing to undo.
 */
static int publish_region(struct rdg_region *region, u64 cookie_addr)
{
	struct rdg_region_set *set = region->set;
	int err;

	do {
		region->cookie = get_random_u64() ?: 1;
		if (cookie_addr && copy_to_user(u64_to_user_ptr(cookie_addr), &region->cookie,
						sizeof(region->cookie)))
			return -EFAULT;
		spin_lock_bh(&set->lock);
		err = rhashtable_lookup_insert_fast(&region_table, &region->hash_node,
						    table_params);
		if (!err)
			list_add(&region->node, &set->active);
		spin_unlock_bh(&set->lock);
	} while (err == -EEXIST);
	return err ? -ENOMEM : 0;
}

/**
 * rdg_region_create() - Pin memory of the current process and register it as a region.
 * @set: The socket's regions.
 * @net: The socket's namespace.
 * @args: The user's range and flags, and an optional user address that receives the cookie.
 * @allowed_host: The only host that may access the region, or NULL for any.
 * @cookie: Receives the cookie.
 *
 * Context: May sleep.
 * Return: 0 or a negative errno.
 */
int rdg_region_create(struct rdg_region_set *set, struct net *net,
		      const struct rds_get_mr_args *args, const struct rdg_addr *allowed_host,
		      u64 *cookie)
{
	bool read_only = args->flags & RDGRAM_REGION_READ_ONLY;
	struct rdg_region *region;
	struct rdg_pins *pins;
	int err = -ENOMEM;

	if (args->flags & ~(RDG_RDS_RDMA_FLAGS | RDGRAM_REGION_READ_ONLY))
		return -EINVAL;
	pins = rdg_pins_create_from_ranges(&args->vec, 1,
					   read_only ? RDG_PINS_READ_ONLY_REGION : RDG_PINS_REGION);
	if (IS_ERR(pins))
		return PTR_ERR(pins);
	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (region) {
		region->pins = pins;
		region->net = net;
		region->set = set;
		region->use_once = args->flags & RDS_RDMA_USE_ONCE;
		if (allowed_host)
			region->allowed_host = *allowed_host;
		/* Another thread may destroy it as soon as it is published. */
		atomic_set(&region->use_count, 1);
		err = publish_region(region, args->cookie_addr);
	}
	if (err) {
		kfree(region);
		rdg_pins_free(pins);
		return err;
	}
	rdg_stat_inc(RDG_STAT_LIVE_REGIONS);
	*cookie = region->cookie;
	rdg_region_put(region);
	return 0;
}

/**
 * rdg_region_set_init() - Initialize an empty set of regions.
 * @set: The set.
 */
void rdg_region_set_init(struct rdg_region_set *set)
{
	spin_lock_init(&set->lock);
	INIT_LIST_HEAD(&set->active);
	INIT_LIST_HEAD(&set->consumed);
	INIT_WORK(&set->free_work, free_consumed_regions);
}

/**
 * rdg_region_set_destroy() - Destroy every region of a set.
 * @set: The set.
 *
 * Context: Sleeps until all of its regions are unpinned.
 */
void rdg_region_set_destroy(struct rdg_region_set *set)
{
	struct rdg_region *region, *next;
	LIST_HEAD(free_list);

	spin_lock_bh(&set->lock);
	list_for_each_entry_safe(region, next, &set->active, node)
		mark_region_dead(region, &free_list);
	spin_unlock_bh(&set->lock);
	free_regions(&free_list);
	flush_work(&set->free_work);
}

/**
 * rdg_region_table_init() - Create the table of regions by cookie.
 *
 * Return: 0 or a negative errno.
 */
int rdg_region_table_init(void)
{
	return rhashtable_init(&region_table, &table_params);
}

/**
 * rdg_region_table_exit() - Free the table of regions, which must be empty.
 */
void rdg_region_table_exit(void)
{
	rhashtable_destroy(&region_table);
}
