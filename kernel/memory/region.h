/* SPDX-License-Identifier: GPL-2.0 */
/* Registered memory regions, which are the targets of remote operations. */
#ifndef RDG_MEMORY_REGION_H
#define RDG_MEMORY_REGION_H

#include <linux/rhashtable-types.h>

#include "base/pins.h"
#include "peer/peer.h"

/* The RDS_RDMA_* flags, with the two that only Oracle's RDS has. */
#define RDG_RDS_RDMA_FLAGS 0x1ffULL

/* How long a fence waits for transfers to finish before it closes their connections. */
#define RDG_FENCE_TIMEOUT_JIFFIES HZ

/**
 * struct rdg_region_set - One socket's regions.
 * @lock: Guards both lists, and each region's is_dead, consumer_handle and consumer_op_id.
 * @active: The regions that can be accessed.
 * @consumed: The use-once regions that @free_work has yet to free.
 * @free_work: Frees the regions on @consumed.
 *
 * rdg_region_set_destroy() frees every region before the socket is freed.
 */
struct rdg_region_set {
	spinlock_t lock;		/* guards the lists and the regions' state */
	struct list_head active;
	struct list_head consumed;
	struct work_struct free_work;
};

/**
 * struct rdg_region - Memory that a peer may access by presenting a cookie.
 * @cookie: The random, nonzero key in the region table.
 * @hash_node: In the region table.
 * @use_count: The number of accesses in progress.
 * @is_dead: No further access may start.
 * @pins: The memory.
 * @net: The only namespace whose peers may access it.
 * @allowed_host: The only host that may access it, or all zeros for any.
 * @use_once: Only one operation may access it.
 * @consumer_handle: If @use_once, the handle of that operation's peer, or 0 before any access.
 * @consumer_op_id: If @use_once, the ID of that operation.
 * @set: The set that it belongs to.
 * @node: In a list of @set, or in a list of regions to free.
 * @rcu: Frees it.
 *
 * No device has a key for the memory: the module checks each access. The code that sets
 * @is_dead, under the lock of @set, is responsible for freeing the region. That waits for
 * @use_count to reach 0, unpins the memory, and frees the structure by RCU.
 */
struct rdg_region {
	u64 cookie;
	struct rhash_head hash_node;
	atomic_t use_count;
	bool is_dead;
	struct rdg_pins *pins;
	struct net *net;
	struct rdg_addr allowed_host;

	bool use_once;
	u32 consumer_handle;
	u64 consumer_op_id;

	struct rdg_region_set *set;
	struct list_head node;
	struct rcu_head rcu;
};

/* region.c */
void rdg_region_set_init(struct rdg_region_set *set);
void rdg_region_set_destroy(struct rdg_region_set *set);
int rdg_region_create(struct rdg_region_set *set, struct net *net,
		      const struct rds_get_mr_args *args, const struct rdg_addr *allowed_host,
		      u64 *cookie);
int rdg_region_destroy(struct rdg_region_set *set, u64 cookie);
struct rdg_region *rdg_region_get(struct net *net, u64 cookie);
void rdg_region_put(struct rdg_region *region);
void rdg_region_consume_once(struct rdg_peer *peer, u64 cookie);
int rdg_region_table_init(void);
void rdg_region_table_exit(void);

/* access.c */
enum rdg_op_status rdg_region_access_loopback(struct rdg_peer *peer,
					      const struct rdg_op_request *request,
					      struct rdg_pins *local_pins, u64 *value);

#endif
