/* SPDX-License-Identifier: GPL-2.0 */
/* Peers: the kernel's wrapper around each association, and the paths that identify them. */
#ifndef RDG_PEER_PEER_H
#define RDG_PEER_PEER_H

#include <linux/hrtimer.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "base/addr.h"
#include "base/user.h"
#include "peer/route.h"
#include "proto/lane.h"

#define RDG_ADDR_CACHE_SIZE 4
/* Includes closed connections, and so bounds the teardown backlog that a peer can cause. */
#define RDG_MAX_CONNS_PER_LANE 192

/*
 * The addresses to advertise to the peers with the local address @local in @vrf. The entry is
 * valid while @generation equals the namespace's.
 */
struct rdg_addr_cache_entry {
	struct in6_addr local;
	int vrf;
	int generation;
	u32 nr_addrs;
	struct rdg_wire_addr addrs[RDG_MAX_ADDRS];
};

/* One namespace's peers. Each peer holds a reference to @net, so this outlives them. */
struct rdg_peer_net {
	struct net *net;
	struct xarray peers;		/* by handle; changed under the peer table's lock */
	atomic_long_t nr_remote_peers;
	atomic_long_t nr_further_lanes;
	atomic_t generation;		/* incremented by any address or interface change */
	struct delayed_work revalidate_work;
	struct mutex addr_cache_lock;	/* guards @addr_cache and @next_cache_index */
	struct rdg_addr_cache_entry addr_cache[RDG_ADDR_CACHE_SIZE];
	u32 next_cache_index;
	struct mutex listener_lock;	/* guards @listener, which may be tested without it */
	struct rdg_listener *listener;	/* or NULL */
	struct delayed_work listener_work;
};

/**
 * struct rdg_path - The key that identifies an association. Ports are ignored.
 * @domain: The routing domain.
 * @local: The source address.
 * @remote: The destination address.
 * @is_loopback: Both addresses belong to this host.
 */
struct rdg_path {
	struct rdg_l3_domain domain;
	struct rdg_addr local;
	struct rdg_addr remote;
	bool is_loopback;
};

/**
 * struct rdg_binding - The state of a socket that affects path selection.
 * @net: The socket's namespace.
 * @addr: The bound address, which may be a wildcard.
 * @ifindex: The interface or VRF from SO_BINDTODEVICE, or 0.
 */
struct rdg_binding {
	struct net *net;
	struct rdg_addr addr;
	int ifindex;
};

/**
 * struct rdg_traffic_stats - The traffic of a peer in one direction.
 * @datagrams: The number of datagrams.
 * @bytes: Their payload.
 *
 * It is part of the peer, whose lock guards it.
 */
struct rdg_traffic_stats {
	u64 datagrams;
	u64 bytes;
};

/**
 * rdg_traffic_stats_add() - Add one set of traffic counters to another.
 * @total: The sum.
 * @part: The counters to add.
 */
static inline void rdg_traffic_stats_add(struct rdg_traffic_stats *total,
					 const struct rdg_traffic_stats *part)
{
	total->datagrams += part->datagrams;
	total->bytes += part->bytes;
}

/**
 * struct rdg_lane_table - The lanes of a peer, and their loads.
 * @lanes: The further lanes, by index. Each removes itself before it drops the table's reference.
 * @loads: The load of each lane in the last period.
 * @sampled_sizes: The result of rdg_peer_get_sent_size() for each lane at @sample_jiffies.
 * @sample_jiffies: When the current period began.
 *
 * It is part of lane 0, whose lock guards it.
 */
struct rdg_lane_table {
	struct rdg_peer *lanes[RDG_LANES];
	struct rdg_lane_loads loads;
	u64 sampled_sizes[RDG_LANES];
	unsigned long sample_jiffies;
};

/**
 * struct rdg_rx_frame - The memory of the frame that the protocol is handling.
 * @page: Its compound page if sockets may share that, and otherwise NULL.
 * @shared: Set by the last socket that does. The transport drops this reference after the frame.
 */
struct rdg_rx_frame {
	struct page *page;
	struct rdg_shared_page *shared;
};

/**
 * struct rdg_peer - An association, with its lock, timer and addresses.
 * @rcu: Frees it.
 * @lock: Guards @assoc, every object that the protocol reaches from it, and the members from
 *	@is_dead to @watches. Nests outside the locks of sockets, receive queues and tables.
 * @assoc: The protocol's state.
 * @is_dead: @assoc has been destroyed, and the peer is no longer in the tables.
 * @nr_conns: The number of connections, including those that are being torn down.
 * @nr_closing_conns: The number of connections that are being torn down.
 * @nr_draining_conns: Nonzero while one of those may still write to a region.
 * @last_error: The positive errno that last closed a connection.
 * @last_error_sec: The time of that error, from ktime_get_seconds().
 * @tx_stats: The datagrams sent. Those of a further lane are added to lane 0 when it dies.
 * @rx_stats: The datagrams received, likewise.
 * @rx_frame: The frame that is being received.
 * @charged_user: The user that it is charged to, or NULL. A remote peer is charged until it
 *	responds.
 * @nr_reply_flows: The number of flows that carry replies to its pings.
 * @lane_table: In lane 0, the other lanes.
 * @watches: The sockets' watches on it.
 * @ifindex: The interface with the address that its datagrams are delivered to, or -1.
 * @local_addr_deleted: @local has been deleted.
 * @vrf_changed: The interface of @local has left @vrf.
 * @has_restarted_lane: In lane 0, one lane has found a restart, which the others must check.
 * @net: The namespace, to which it holds a reference.
 * @peer_net: The peer layer's state for @net.
 * @primary: Lane 0 between the same addresses, which may be this one. It outlives a further lane.
 * @vrf: The interface index of the VRF, or 0.
 * @is_passive: The remote host initiated the association.
 * @local: The local address, with port 0.
 * @remote: The remote address, with port 0.
 * @refs: One for the table until @is_dead is set, and one for each flow, watch and connection.
 * @hash_node: For lane 0, in the hash table by remote address, under the peer table's lock.
 * @timer: Runs rdg_assoc_tick().
 * @transmit_timer: Runs rdg_assoc_transmit(), sooner than @timer could. Started under @lock.
 * @resume_work: Runs rdg_assoc_resume_rxflows().
 * @dormant_node: In the list of dormant peers, under the lock in dormant.c.
 * @revalidate_work: Runs rdg_peer_revalidate().
 * @notification_work: Sends group notifications. Holds a reference while it is queued.
 * @free_work: After the last reference, stops the timers and the other work, and frees it by RCU.
 *
 * The members from @ifindex to @has_restarted_lane are accessed without a lock, and those from
 * @net to @remote are constant. rdg_peer_unlock() sets @is_dead and drops the table's reference
 * once the association can be destroyed.
 */
struct rdg_peer {
	struct rcu_head rcu;
	spinlock_t lock;		/* guards @assoc, and @is_dead to @watches */
	struct rdg_assoc assoc;
	bool is_dead;
	u32 nr_conns;
	u32 nr_closing_conns;
	u32 nr_draining_conns;
	int last_error;
	time64_t last_error_sec;
	struct rdg_traffic_stats tx_stats;
	struct rdg_traffic_stats rx_stats;
	struct rdg_rx_frame rx_frame;
	struct rdg_user *charged_user;
	u32 nr_reply_flows;
	struct rdg_lane_table lane_table;
	struct list_head watches;

	int ifindex;
	bool local_addr_deleted;
	bool vrf_changed;
	bool has_restarted_lane;

	struct net *net;
	struct rdg_peer_net *peer_net;
	struct rdg_peer *primary;
	int vrf;
	bool is_passive;
	struct rdg_addr local;
	struct rdg_addr remote;

	refcount_t refs;
	struct hlist_node hash_node;
	struct timer_list timer;
	struct hrtimer transmit_timer;
	struct work_struct resume_work;
	struct list_head dormant_node;
	struct work_struct revalidate_work;
	struct delayed_work notification_work;
	struct work_struct free_work;
};

/**
 * struct rdg_peer_notifier - How the peer layer reports to the socket layer.
 * @handle_event: @peer has come up, gone down or restarted. Runs under its lock.
 * @handle_address_move: An address of @peer has moved to or from this host, so its users
 *	must look their routes up again. May sleep.
 * @send_group_notifications: The function of each peer's notification_work.
 */
struct rdg_peer_notifier {
	void (*handle_event)(struct rdg_peer *peer, enum rdg_peer_event event);
	void (*handle_address_move)(struct rdg_peer *peer);
	work_func_t send_group_notifications;
};

/* Set during module initialization, before any peer can exist. */
extern const struct rdg_peer_notifier *rdg_peer_notifier;

/**
 * rdg_assoc_to_peer() - Get the peer that contains an association.
 * @assoc: The association.
 *
 * Return: The peer.
 */
static inline struct rdg_peer *rdg_assoc_to_peer(const struct rdg_assoc *assoc)
{
	return container_of(assoc, struct rdg_peer, assoc);
}

/**
 * rdg_peer_hold() - Take another reference to a peer.
 * @peer: The peer.
 *
 * Return: @peer.
 */
static inline struct rdg_peer *rdg_peer_hold(struct rdg_peer *peer)
{
	refcount_inc(&peer->refs);
	return peer;
}

/**
 * rdg_peer_lock() - Lock a peer and disable bottom halves.
 * @peer: The peer.
 *
 * Return: False if the association has been destroyed. The lock is held in either case.
 */
static inline bool rdg_peer_lock(struct rdg_peer *peer) __acquires(&peer->lock)
{
	spin_lock_bh(&peer->lock);
	return !peer->is_dead;
}

/**
 * rdg_peer_transmit() - Send what the association has ready.
 * @peer: The peer, whose lock the caller holds. It may be dead.
 *
 * Code that changes the association's state must call this before rdg_peer_unlock().
 */
static inline void rdg_peer_transmit(struct rdg_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	rdg_assoc_transmit(&peer->assoc);
}

/**
 * rdg_peer_get_sent_size() - Get a measure of the work that sends have given one lane.
 * @peer: The lane. Its lock need not be held.
 *
 * Return: The total rdg_msg_truesize() of its datagrams.
 */
static inline u64 rdg_peer_get_sent_size(const struct rdg_peer *peer)
{
	/* The result only guides load balancing. */
	return data_race(peer->tx_stats.bytes + peer->tx_stats.datagrams * RDG_MSG_OVERHEAD);
}

/**
 * rdg_peer_get_rail_addr() - Convert the address of one end of a rail.
 * @peer: The peer, which supplies the scope ID.
 * @ip: The rail's local or remote address.
 *
 * Return: The address, with port 0.
 */
static inline struct rdg_addr rdg_peer_get_rail_addr(const struct rdg_peer *peer,
						     const struct rdg_ip *ip)
{
	struct in6_addr in6;

	memcpy(&in6, ip, sizeof(in6));
	return rdg_addr_make(&in6, peer->remote.scope_id ?: peer->local.scope_id, 0);
}

/**
 * rdg_peer_get_domain() - Get a peer's routing domain.
 * @peer: The peer.
 *
 * Return: Its namespace and VRF.
 */
static inline struct rdg_l3_domain rdg_peer_get_domain(const struct rdg_peer *peer)
{
	return (struct rdg_l3_domain){ peer->net, peer->vrf };
}

/**
 * rdg_peer_has_lost_addr() - Test whether a peer's local address has left its routing domain.
 * @peer: The peer.
 *
 * Return: True if the address was deleted or changed VRF, but not if its interface is only down.
 */
static inline bool rdg_peer_has_lost_addr(const struct rdg_peer *peer)
{
	return READ_ONCE(peer->local_addr_deleted) || READ_ONCE(peer->vrf_changed);
}

/**
 * rdg_peer_is_on_interface() - Test whether a socket's SO_BINDTODEVICE setting allows a peer.
 * @peer: The peer.
 * @bound_ifindex: The interface or VRF that the socket is bound to, or 0.
 *
 * Return: True if @bound_ifindex is the peer's interface or VRF.
 */
static inline bool rdg_peer_is_on_interface(const struct rdg_peer *peer, int bound_ifindex)
{
	return bound_ifindex == peer->vrf || bound_ifindex == READ_ONCE(peer->ifindex);
}

/**
 * rdg_peer_has_path() - Compare a peer's key with a path.
 * @peer: The peer.
 * @path: The path.
 *
 * Return: True if @path identifies @peer.
 */
static inline bool rdg_peer_has_path(const struct rdg_peer *peer, const struct rdg_path *path)
{
	return peer->net == path->domain.net && peer->vrf == path->domain.vrf &&
	       peer->assoc.is_loopback == path->is_loopback &&
	       rdg_addr_is_same_host(&peer->remote, &path->remote) &&
	       rdg_addr_is_same_host(&peer->local, &path->local);
}

/**
 * rdg_addr_get_ip() - Get an IP address as the protocol's type.
 * @addr: The address.
 *
 * Return: A pointer into @addr.
 */
static inline const struct rdg_ip *rdg_addr_get_ip(const struct rdg_addr *addr)
{
	return (const struct rdg_ip *)&addr->ip;
}

/* peer.c */
void rdg_peer_unlock(struct rdg_peer *peer) __releases(&peer->lock);
void rdg_peer_schedule_transmit(struct rdg_peer *peer, u64 delay_ns);
void rdg_peer_put(struct rdg_peer *peer);
struct rdg_peer *rdg_peer_get_or_create(const struct rdg_path *path, struct rdg_user *charged_user);
struct rdg_peer *rdg_peer_get_or_create_lane(struct rdg_peer *primary, u8 index);
u32 rdg_peers_find(struct rdg_l3_domain domain, const struct rdg_addr *remote,
		   const struct rdg_addr *local, struct rdg_peer **peers, u32 max_count);
struct rdg_peer *rdg_peer_get_by_handle(struct net *net, u32 handle);
struct rdg_peer *rdg_peer_get_first_from(const struct net *net, unsigned long handle);
struct rdg_peer *rdg_peer_get_next(const struct net *net, struct rdg_peer *previous);
void rdg_peers_shutdown(struct net *net);
void rdg_peers_exit(void);

/*
 * Iterate over the peers of @net, or with NULL over all. May sleep between peers. A caller that
 * leaves the loop early must drop the reference to @peer.
 */
#define rdg_for_each_net_peer(peer, net) for (peer = NULL; (peer = rdg_peer_get_next(net, peer));)
#define rdg_for_each_peer(peer) rdg_for_each_net_peer(peer, NULL)

/* path.c */
int rdg_path_resolve(const struct rdg_binding *binding, const struct rdg_addr *to,
		     const struct rdg_peer *current_peer, struct rdg_path *path);
bool rdg_peer_is_on_link(const struct rdg_peer *peer);
int rdg_peer_check_policy(const struct rdg_peer *peer, const struct rdg_rail *rail);
void rdg_peers_enforce_policy(const struct net *net);

/* dormant.c */
void rdg_dormant_exit(void);

/* lane.c */
u32 rdg_lane_select(struct rdg_peer *current_lane, u64 flow_size, u64 lane_size, u8 class);
void rdg_lanes_probe(struct rdg_peer *primary);
bool rdg_lane_charge(struct rdg_peer *lane);
void rdg_lane_uncharge(struct rdg_peer *lane);
u32 rdg_lanes_get_all(struct rdg_peer *primary, struct rdg_peer **lanes);

/* listener.c */
int rdg_listener_start(struct net *net);
void rdg_listener_stop(struct net *net);
void rdg_listener_schedule_update(struct net *net, unsigned long delay_jiffies);
void rdg_listener_update(struct work_struct *work);

/* monitor.c */
struct rdg_peer_net *rdg_peer_net_get(const struct net *net);
void rdg_peer_revalidate(struct work_struct *work);
void rdg_peer_net_invalidate(struct rdg_peer_net *peer_net);
void rdg_peer_nets_invalidate(void);
int rdg_peer_nets_init(void);
void rdg_peer_nets_exit(void);

/* rails.c */
void rdg_peer_update_local_addrs(struct rdg_peer *peer);

#endif
