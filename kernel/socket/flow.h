/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's flows, one for each destination. */
#ifndef RDG_SOCKET_FLOW_H
#define RDG_SOCKET_FLOW_H

#include <linux/rhashtable-types.h>

#include "socket/sock.h"

/* What IP_PKTINFO sets in place of the socket's binding. Each member is 0 if it is not set. */
struct rdg_flow_source {
	struct in6_addr ip;
	int ifindex;
	u32 pad;
};

struct rdg_flow_key {
	struct rdg_sock *rs;
	struct rdg_addr dst;
	struct rdg_flow_source source;
	u32 peer_handle;		/* the handle of the peer to use, or 0 to go by route */
	__be32 group_handle;		/* that peer's handle for its subscription to @dst */
};

/**
 * struct rdg_flow_balance - A flow's state for selecting a lane, under the socket's state_lock
 * @sample_jiffies: when the next two were sampled
 * @write_seq: the flow's write_seq
 * @lane_size: rdg_peer_get_sent_size() of its lane
 * @target_handle: the lane that it moves to once it has drained, or 0
 */
struct rdg_flow_balance {
	unsigned long sample_jiffies;
	u64 write_seq;
	u64 lane_size;
	u32 target_handle;
};

/**
 * struct rdg_flow - One socket's traffic to one address and port
 * @tx: the protocol's transmit state
 * @queued_bytes: truesize of the datagrams in @tx
 * @budgeted_bytes: this flow's part of the socket's tx.budgeted_bytes
 * @is_released: the protocol has released @tx, so a sender must create a new flow
 * @has_waiter: a sender waits for space
 * @error_pending: an error may be recorded for the destination
 * @is_congested: an RDS sender waits for a congestion update
 * @is_flushing: a flush waits for the datagrams up to @flush_serial
 * @stall_progress: the progress of @tx when it was last found full
 * @stall_jiffies: when it was first found full with that progress, or 0
 * @merge_len: the length of the last datagram if another was expected to follow, or else 0
 * @last_buf_len: the length of the last queued buffer
 * @last_serial: serial number of the last queued datagram
 * @flush_serial: serial number of the last datagram that a flush waits for
 * @route_generation: the namespace's generation at the last route lookup
 * @route_ifindex: sk_bound_dev_if at the last route lookup
 * @route_expiry_jiffies: when the route must be looked up again
 * @balance: selects its lane
 * @key: the socket and the destination; holds a reference to the socket
 * @peer: the peer that carries the flow; holds a reference
 * @refs: reference count
 * @hash_node: in the global table of flows
 * @node: in the socket's tx.flows, under the socket's lock
 * @rcu: for kfree_rcu()
 *
 * The peer's lock guards the members from @tx to @flush_serial; @queued_bytes,
 * @is_released, @error_pending and @merge_len may be read without it. The route members
 * are written under the socket's state_lock, and read without a lock.
 *
 * The protocol holds one reference, and the hash table entry, until it releases the flow.
 * The flow stays on the socket's list until the last reference is dropped, and is freed
 * by RCU.
 */
struct rdg_flow {
	struct rdg_txflow tx;
	u32 queued_bytes;
	u32 budgeted_bytes;
	bool is_released;
	bool has_waiter;
	bool error_pending;
	bool is_congested;
	bool is_flushing;
	u64 stall_progress;
	unsigned long stall_jiffies;
	u32 merge_len;
	u32 last_buf_len;
	u32 last_serial;
	u32 flush_serial;

	/* The route is checked again when any of these is out of date. */
	int route_generation;
	int route_ifindex;
	unsigned long route_expiry_jiffies;
	struct rdg_flow_balance balance;

	struct rdg_flow_key key;
	struct rdg_peer *peer;
	refcount_t refs;
	struct rhash_head hash_node;
	struct list_head node;
	struct rcu_head rcu;
};

struct rdg_migration;

static inline bool rdg_flow_key_has_source(const struct rdg_flow_key *key)
{
	return key->source.ifindex || !ipv6_addr_any(&key->source.ip);
}

/* flow.c */
struct rdg_flow *rdg_flow_create(const struct rdg_flow_key *key, const struct rdg_path *path,
				 u32 peer_handle, struct rdg_migration *migration);
struct rdg_flow *rdg_flow_get(const struct rdg_flow_key *key);
void rdg_flow_free(struct rdg_flow *flow);
struct rdg_flow *rdg_flow_get_next(struct rdg_sock *rs, struct rdg_flow *previous);
struct rdg_flow *rdg_peer_get_next_flow(struct rdg_peer *peer, unsigned long *slot);
int rdg_call_with_peer(const struct rdg_path *path, struct rdg_user *charged_user,
		       int (*callback)(struct rdg_peer *, void *), void *context);
int rdg_flows_init(void);
void rdg_flows_exit(void);

/* reroute.c */
void rdg_flow_finish_migration(struct rdg_flow *flow, struct rdg_migration *migration);
struct rdg_flow *rdg_flow_route(const struct rdg_flow_key *key, struct rdg_flow *flow);
void rdg_flows_reroute(struct rdg_peer *peer);

static inline struct rdg_flow *rdg_flow_hold(struct rdg_flow *flow)
{
	refcount_inc(&flow->refs);
	return flow;
}

static inline void rdg_flow_put(struct rdg_flow *flow)
{
	if (refcount_dec_and_test(&flow->refs))
		rdg_flow_free(flow);
}

#define rdg_for_each_flow(flow, rs) for (flow = NULL; (flow = rdg_flow_get_next(rs, flow));)

#endif
