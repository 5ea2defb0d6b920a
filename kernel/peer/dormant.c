// SPDX-License-Identifier: GPL-2.0
/*
 * The limit on dormant associations. Each is kept in case its peer becomes reachable again, so
 * without eviction, hosts that never return would fill the peer table.
 */
#include "base/settings.h"
#include "base/workqueue.h"
#include "peer/peer.h"
#include "proto/env.h"

/* Oldest first. A peer is removed from its list before its association is destroyed. */
struct dormant_list {
	struct list_head peers;
	u32 count;
	u32 max_peers_divisor;
};

/* Further lanes are apart, so that they evict no other host's lane 0. */
static struct dormant_list dormant_peers = { LIST_HEAD_INIT(dormant_peers.peers), 0, 2 };
static struct dormant_list dormant_lanes = { LIST_HEAD_INIT(dormant_lanes.peers), 0, 8 };
/* Guards both lists. Nests inside a peer's lock. */
static DEFINE_SPINLOCK(dormant_lock);

static bool is_over_limit(const struct dormant_list *list)
{
	lockdep_assert_held(&dormant_lock);
	return list->count > rdg_get_setting(max_peers) / list->max_peers_divisor;
}

static struct rdg_peer *get_peer_to_evict(void)
{
	struct rdg_peer *peer = NULL;
	struct dormant_list *list;

	spin_lock_bh(&dormant_lock);
	list = is_over_limit(&dormant_lanes) ? &dormant_lanes : &dormant_peers;
	if (is_over_limit(list))
		peer = rdg_peer_hold(list_first_entry(&list->peers, struct rdg_peer, dormant_node));
	spin_unlock_bh(&dormant_lock);
	return peer;
}

static void evict_oldest_peers(struct work_struct *work)
{
	struct rdg_peer *peer;

	while ((peer = get_peer_to_evict())) {
		if (rdg_peer_lock(peer))
			rdg_assoc_evict(&peer->assoc);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
		rdg_peer_put(peer);
		cond_resched();
	}
}

static DECLARE_WORK(evict_work, evict_oldest_peers);

void rdg_env_handle_dormancy_change(struct rdg_assoc *assoc)
{
	struct dormant_list *list = assoc->lane ? &dormant_lanes : &dormant_peers;
	struct rdg_peer *peer = rdg_assoc_to_peer(assoc);

	spin_lock(&dormant_lock);
	if (assoc->dormant) {
		list_add_tail(&peer->dormant_node, &list->peers);
		list->count++;
	} else {
		list_del(&peer->dormant_node);
		list->count--;
	}
	if (is_over_limit(list))
		queue_work(rdg_slow_wq, &evict_work);
	spin_unlock(&dormant_lock);
}

void rdg_dormant_exit(void)
{
	cancel_work_sync(&evict_work);
}
