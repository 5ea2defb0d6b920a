// SPDX-License-Identifier: GPL-2.0
/* Generic netlink dumps: one message for each peer, socket, flow or other item. */
#include <linux/rdgram_netlink.h>
#include <linux/sizes.h>

#include "admin/admin.h"
#include "base/netlink.h"
#include "base/settings.h"
#include "base/stats.h"
#include "peer/allowlist.h"
#include "peer/blocklist.h"
#include "proto/env.h"
#include "socket/address.h"
#include "socket/fallback.h"
#include "socket/flow.h"
#include "socket/group.h"
#include "socket/qos.h"

/* Enough for RDG_MAX_CONNS_PER_LANE connections. */
#define PEER_MESSAGE_BYTES (24 * SZ_1K)

/* The position at which a dump resumes. Stored in cb->ctx, under netlink's own lock. */
struct dump_cursor {
	unsigned long index;
	unsigned long handle;		/* the peer or socket that @index refers to */
};

static struct dump_cursor *get_cursor(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct dump_cursor) > sizeof(cb->ctx));
	return (struct dump_cursor *)cb->ctx;
}

static unsigned long *get_index(struct netlink_callback *cb)
{
	return &get_cursor(cb)->index;
}

static u8 get_command(const struct netlink_callback *cb)
{
	return ((const struct genlmsghdr *)nlmsg_data(cb->nlh))->cmd;
}

static struct net *get_dump_net(const struct netlink_callback *cb)
{
	return sock_net(cb->skb->sk);
}

static struct user_namespace *get_dump_user_ns(const struct netlink_callback *cb)
{
	return sk_user_ns(NETLINK_CB(cb->skb).sk);
}

/*
 * Puts the attributes of the first item at or after the cursor, and moves the cursor to it.
 * Returns 0, -EMSGSIZE, or -ENOENT if there is none. An item's index never changes, so a dump
 * is complete and takes linear time although no lock is held between items.
 */
typedef int put_next_fn(struct sk_buff *skb, struct netlink_callback *cb);

static enum rdgram_state get_conn_state(const struct rdg_conn *conn)
{
	if (conn->state == RDG_CONN_UP)
		return RDGRAM_STATE_UP;
	return conn->state == RDG_CONN_SILENT ? RDGRAM_STATE_SILENT : RDGRAM_STATE_CONNECTING;
}

static enum rdgram_state get_peer_state(const struct rdg_peer *peer)
{
	enum rdgram_state state = peer->assoc.is_loopback ? RDGRAM_STATE_LOCAL : RDGRAM_STATE_DOWN;
	const struct rdg_conn *conn;

	list_for_each_entry(conn, &peer->assoc.conns, node)
		state = max(state, get_conn_state(conn));
	return state;
}

static int put_conn_details(struct sk_buff *skb, const struct rdg_conn *conn)
{
	u32 srtt_us = min_t(u64, DIV_ROUND_UP_ULL(conn->srtt_ns, NSEC_PER_USEC), U32_MAX);

	if (nla_put_u32(skb, RDGRAM_A_CONN_STATE, get_conn_state(conn)) ||
	    nla_put_u32(skb, RDGRAM_A_CONN_CLASS, conn->class) ||
	    nla_put_u32(skb, RDGRAM_A_CONN_LANE, conn->assoc->lane) ||
	    nla_put_u32(skb, RDGRAM_A_CONN_BUSY_FLOWS, conn->flow_queue.nr_sending) ||
	    (srtt_us && nla_put_u32(skb, RDGRAM_A_CONN_DELAY_US, srtt_us)))
		return -EMSGSIZE;
	return 0;
}

/* Put a nested RDGRAM_A_PEER_CONN for @conn, or for the unconnected @rail if @conn is NULL. */
static int put_conn(struct sk_buff *skb, const struct rdg_peer *peer, const struct rdg_rail *rail,
		    const struct rdg_conn *conn)
{
	u32 rail_state = rail->role == RDG_RAIL_SPARE ? RDGRAM_STATE_SPARE : RDGRAM_STATE_DOWN;
	struct rdg_addr local = rdg_peer_get_rail_addr(peer, &rail->local);
	struct rdg_addr remote = rdg_peer_get_rail_addr(peer, &rail->remote);
	struct nlattr *nest = nla_nest_start(skb, RDGRAM_A_PEER_CONN);

	if (!nest || rdg_nla_put_addr(skb, RDGRAM_A_CONN_LOCAL, &local) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_CONN_REMOTE, &remote) ||
	    (conn ? put_conn_details(skb, conn) :
		    nla_put_u32(skb, RDGRAM_A_CONN_STATE, rail_state)))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_rail(struct sk_buff *skb, const struct rdg_peer *peer, const struct rdg_rail *rail)
{
	const struct rdg_conn *conn;
	bool has_conn = false;

	list_for_each_entry(conn, &peer->assoc.conns, node) {
		if (conn->rail != rail)
			continue;
		if (put_conn(skb, peer, rail, conn))
			return -EMSGSIZE;
		has_conn = true;
	}
	return has_conn || rail->role == RDG_RAIL_UNUSED ? 0 : put_conn(skb, peer, rail, NULL);
}

static bool is_denied(const struct rdg_peer *peer)
{
	struct rdg_l3_domain domain = rdg_peer_get_domain(peer);

	return rdg_allowlist_check(domain, &peer->local, &peer->remote) == -EACCES;
}

static int put_remote_details(struct sk_buff *skb, const struct rdg_peer *peer)
{
	const struct rdg_rail *rail;

	for (rail = peer->assoc.paths.rails; rail < peer->assoc.paths.rails + RDG_MAX_RAILS; rail++)
		if (put_rail(skb, peer, rail))
			return -EMSGSIZE;
	if (!rdg_assoc_find_up_conn(&peer->assoc) && is_denied(peer) &&
	    nla_put_flag(skb, RDGRAM_A_PEER_DENIED))
		return -EMSGSIZE;
	if (!peer->last_error)
		return 0;
	if (nla_put_u32(skb, RDGRAM_A_PEER_FAILURE, peer->last_error) ||
	    nla_put_u32(skb, RDGRAM_A_PEER_FAILURE_AGE,
			ktime_get_seconds() - peer->last_error_sec))
		return -EMSGSIZE;
	return 0;
}

/* The sums over a peer's lanes. */
struct peer_totals {
	u32 nr_conns;
	u32 nr_flows;
	u32 nr_busy_flows;
	struct rdg_traffic_stats tx_stats;
	struct rdg_traffic_stats rx_stats;
};

static void add_to_totals(struct peer_totals *totals, const struct rdg_peer *lane)
{
	lockdep_assert_held(&lane->lock);
	totals->nr_conns += lane->nr_conns;
	totals->nr_flows += lane->assoc.flows.nr_tx;
	totals->nr_busy_flows += lane->assoc.flows.nr_sending;
	rdg_traffic_stats_add(&totals->tx_stats, &lane->tx_stats);
	rdg_traffic_stats_add(&totals->rx_stats, &lane->rx_stats);
}

static int put_totals(struct sk_buff *skb, const struct peer_totals *totals)
{
	if (nla_put_u32(skb, RDGRAM_A_PEER_FLOWS, totals->nr_flows) ||
	    nla_put_u32(skb, RDGRAM_A_PEER_BUSY_FLOWS, totals->nr_busy_flows) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_PEER_TX_DATAGRAMS, totals->tx_stats.datagrams) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_PEER_TX_BYTES, totals->tx_stats.bytes) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_PEER_RX_DATAGRAMS, totals->rx_stats.datagrams) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_PEER_RX_BYTES, totals->rx_stats.bytes))
		return -EMSGSIZE;
	return 0;
}

static int put_primary_lane(struct sk_buff *skb, const struct rdg_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (rdg_nla_put_addr(skb, RDGRAM_A_PEER_LOCAL, &peer->local) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_PEER_REMOTE, &peer->remote) ||
	    nla_put_u32(skb, RDGRAM_A_PEER_STATE, get_peer_state(peer)))
		return -EMSGSIZE;
	return peer->assoc.is_loopback ? 0 : put_remote_details(skb, peer);
}

/* The connections are omitted if they could make the message exceed PEER_MESSAGE_BYTES. */
static int put_further_lane(struct sk_buff *skb, struct rdg_peer *lane, struct peer_totals *totals)
{
	const struct rdg_conn *conn;
	int err = 0;

	rdg_peer_lock(lane);
	add_to_totals(totals, lane);
	list_for_each_entry(conn, &lane->assoc.conns, node)
		if (!err && totals->nr_conns <= RDG_MAX_CONNS_PER_LANE)
			err = put_conn(skb, lane, conn->rail, conn);
	rdg_peer_unlock(lane);
	return err;
}

/* A peer and all its lanes are one item. */
static int put_peer(struct sk_buff *skb, struct rdg_peer *primary)
{
	struct rdg_peer *lanes[RDG_LANES];
	struct peer_totals totals = {};
	u32 count, i;
	int err;

	rdg_peer_lock(primary);
	err = put_primary_lane(skb, primary);
	add_to_totals(&totals, primary);
	count = rdg_lanes_get_all(primary, lanes);
	rdg_peer_unlock(primary);
	for (i = 0; i < count; i++) {
		if (!err)
			err = put_further_lane(skb, lanes[i], &totals);
		rdg_peer_put(lanes[i]);
	}
	return err ? err : put_totals(skb, &totals);
}

/*
 * Return a reference to the first peer in the caller's namespace whose handle is at least
 * @handle, and set @handle to that. Returns NULL if there is none.
 */
static struct rdg_peer *get_next_peer(const struct netlink_callback *cb, unsigned long *handle)
{
	struct rdg_peer *peer = rdg_peer_get_first_from(get_dump_net(cb), *handle);

	if (peer)
		*handle = peer->assoc.handle;
	return peer;
}

static int put_next_peer(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rdg_peer *peer;
	int err;

	for (; (peer = get_next_peer(cb, get_index(cb))) && peer->assoc.lane; ++*get_index(cb))
		rdg_peer_put(peer);
	if (!peer)
		return -ENOENT;
	err = put_peer(skb, peer);
	rdg_peer_put(peer);
	return err;
}

static int put_next_blocked_host(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rdg_blocklist_entry entry;

	if (!rdg_blocklist_get_next(get_dump_net(cb), get_index(cb), &entry))
		return -ENOENT;
	if (rdg_nla_put_addr(skb, RDGRAM_A_HOST_ADDRESS, &entry.addr) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_HOST_BLOCKED_AS, &entry.blocked_as))
		return -EMSGSIZE;
	return 0;
}

static enum rdgram_socket_state get_socket_state(struct rdg_sock *rs)
{
	bool is_full;

	if (sock_flag(&rs->sk, SOCK_DEAD))
		return RDGRAM_SOCKET_STATE_LINGERING;
	local_bh_disable();
	is_full = rdg_rx_queue_has_waiters(&rs->rx.queue);
	local_bh_enable();
	return is_full ? RDGRAM_SOCKET_STATE_FULL : RDGRAM_SOCKET_STATE_OPEN;
}

static int put_socket(struct sk_buff *skb, struct rdg_sock *rs, struct user_namespace *user_ns)
{
	const struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	struct rdg_addr remote;

	if (fallback && nla_put_u32(skb, RDGRAM_A_SOCKET_FALLBACK, fallback->protocol))
		return -EMSGSIZE;
	if ((rdg_sock_is_bound(rs) &&
	     rdg_nla_put_addr(skb, RDGRAM_A_SOCKET_LOCAL, &rs->binding.local)) ||
	    (rdg_sock_get_remote(rs, &remote) &&
	     rdg_nla_put_addr(skb, RDGRAM_A_SOCKET_REMOTE, &remote)))
		return -EMSGSIZE;
	if (rdg_nla_put_u64(skb, RDGRAM_A_SOCKET_INODE, rs->inode) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_UID, from_kuid_munged(user_ns, rs->uid)) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_STATE, get_socket_state(rs)) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_PROTOCOL, rs->protocol) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_CLASS, rdg_qos_get_class(rs)) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_SOCKET_TARGET_RATE, rdg_qos_get_target_rate(rs)) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_SNDBUF, READ_ONCE(rs->sk.sk_sndbuf)) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_RCVBUF, READ_ONCE(rs->sk.sk_rcvbuf)) ||
	    nla_put_u32(skb, RDGRAM_A_SOCKET_RCVBUF_USED,
			min_t(u64, READ_ONCE(rs->rx.queue.used_bytes), U32_MAX)))
		return -EMSGSIZE;
	return 0;
}

/* A closed socket without flows is about to be freed, and is omitted from the dump. */
static bool is_closed_and_drained(const struct rdg_sock *rs)
{
	return sock_flag(&rs->sk, SOCK_DEAD) && list_empty(&rs->tx.flows);
}

static int put_next_socket(struct sk_buff *skb, struct netlink_callback *cb)
{
	unsigned long id = *get_index(cb);
	struct rdg_sock *rs;
	int err;

	while ((rs = rdg_sock_get_next(get_dump_net(cb), &id)) && is_closed_and_drained(rs))
		sock_put(&rs->sk);
	if (!rs)
		return -ENOENT;
	*get_index(cb) = rs->id;
	err = put_socket(skb, rs, get_dump_user_ns(cb));
	sock_put(&rs->sk);
	return err;
}

static enum rdgram_wait get_wait_reason(const struct rdg_txflow *tx)
{
	if (!tx->nr_msgs)
		return RDGRAM_WAIT_NONE;
	if (!tx->assoc->is_loopback && !rdg_assoc_find_up_conn(tx->assoc))
		return RDGRAM_WAIT_PATH;
	if (rdg_txflow_is_congested(tx))
		return RDGRAM_WAIT_READER;
	if (tx->assoc->is_loopback || (tx->cursor && tx->cursor->waits_for_op))
		return RDGRAM_WAIT_TRANSFER;
	return tx->cursor ? RDGRAM_WAIT_LINK : RDGRAM_WAIT_ACK;
}

static int put_flow(struct sk_buff *skb, const struct rdg_txflow *tx)
{
	const struct rdg_flow *flow = container_of(tx, struct rdg_flow, tx);
	struct rdg_addr local = flow->peer->local, remote = flow->peer->remote;
	u64 bytes = rdg_txflow_get_queued_bytes(tx) - (u64)tx->nr_msgs * RDG_MSG_OVERHEAD;

	lockdep_assert_held(&flow->peer->lock);
	local.port = tx->src_port;
	remote.port = tx->dst_port;
	if (flow->key.group_handle && rdg_nla_put_addr(skb, RDGRAM_A_FLOW_GROUP, &flow->key.dst))
		return -EMSGSIZE;
	/* A loopback flow has no flow queue, and does not maintain last_progress_ns. */
	if (tx->flow_queue &&
	    rdg_nla_put_u64(skb, RDGRAM_A_FLOW_BUSY_MS,
			    div_u64(rdg_env_now_ns() - tx->last_progress_ns, NSEC_PER_MSEC)))
		return -EMSGSIZE;
	if (rdg_nla_put_u64(skb, RDGRAM_A_FLOW_INODE, flow->key.rs->inode) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_FLOW_LOCAL, &local) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_FLOW_REMOTE, &remote) ||
	    nla_put_u32(skb, RDGRAM_A_FLOW_CLASS, tx->class) ||
	    nla_put_u32(skb, RDGRAM_A_FLOW_DATAGRAMS, tx->nr_msgs) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_FLOW_BYTES, bytes) ||
	    nla_put_u32(skb, RDGRAM_A_FLOW_WAIT, get_wait_reason(tx)))
		return -EMSGSIZE;
	return 0;
}

static int put_next_peer_flow(struct sk_buff *skb, struct rdg_peer *peer, unsigned long *index)
{
	const struct rdg_txflow *tx = NULL;
	int err;

	if (rdg_peer_lock(peer))
		tx = xa_find(&peer->assoc.flows.tx, index, ULONG_MAX, XA_PRESENT);
	err = tx ? put_flow(skb, tx) : -ENOENT;
	rdg_peer_unlock(peer);
	return err;
}

/* The cursor holds a peer's handle, and an index into that peer's transmit flows. */
static int put_next_flow(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump_cursor *cursor = get_cursor(cb);
	unsigned long handle = cursor->handle;
	struct rdg_peer *peer;
	int err = -ENOENT;

	for (; err == -ENOENT && (peer = get_next_peer(cb, &handle)); handle++) {
		if (handle != cursor->handle)
			*cursor = (struct dump_cursor){ .handle = handle };
		err = put_next_peer_flow(skb, peer, &cursor->index);
		rdg_peer_put(peer);
	}
	return err;
}

static int put_fallback_dest(struct sk_buff *skb, struct rdg_sock *rs, unsigned long *index)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	struct rdg_addr remote;

	if (!fallback || !rdg_fallback_get_next_dest(fallback, index, &remote))
		return -ENOENT;
	if (rdg_nla_put_u64(skb, RDGRAM_A_FLOW_INODE, rs->inode) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_FLOW_REMOTE, &remote))
		return -EMSGSIZE;
	return 0;
}

/* The cursor holds a socket's ID, and an index into that socket's destinations. */
static int put_next_fallback_dest(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump_cursor *cursor = get_cursor(cb);
	unsigned long id = cursor->handle;
	struct rdg_sock *rs;
	int err = -ENOENT;

	while (err == -ENOENT && (rs = rdg_sock_get_next(get_dump_net(cb), &id))) {
		if (rs->id != cursor->handle)
			*cursor = (struct dump_cursor){ .handle = rs->id };
		err = put_fallback_dest(skb, rs, &cursor->index);
		sock_put(&rs->sk);
	}
	return err;
}

static enum rdgram_member_state get_member_state(const struct rdg_membership *membership)
{
	const struct rdg_member *member = &membership->member;

	if (!member->active)
		return RDGRAM_MEMBER_STATE_DROPPED;
	if (!membership->has_joined)
		return RDGRAM_MEMBER_STATE_JOINING;
	if (member->blocking_since_ns && member->read_seq < member->blocking_end_seq)
		return RDGRAM_MEMBER_STATE_SLOW;
	return RDGRAM_MEMBER_STATE_JOINED;
}

static int put_member(struct sk_buff *skb, const struct rdg_membership *membership)
{
	const struct rdg_member *member = &membership->member;
	const struct rdg_relay *relay = membership->relay;

	lockdep_assert_held(&relay->peer->lock);
	if (rdg_nla_put_addr(skb, RDGRAM_A_MEMBER_GROUP, &relay->group) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_MEMBER_SOURCE, &relay->peer->remote) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_MEMBER_INODE, membership->rs->inode) ||
	    nla_put_u32(skb, RDGRAM_A_MEMBER_STATE, get_member_state(membership)) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_MEMBER_UNREAD,
			    member->delivered_seq - member->read_seq))
		return -EMSGSIZE;
	return 0;
}

static int put_next_member(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rdg_membership *membership;
	struct rdg_sock *rs;
	int err;

	membership = rdg_membership_get_next(get_dump_net(cb), get_index(cb));
	if (!membership)
		return -ENOENT;
	rs = membership->rs;
	rdg_peer_lock(membership->relay->peer);
	err = put_member(skb, membership);
	rdg_peer_unlock(membership->relay->peer);
	rdg_membership_put(membership);
	sock_put(&rs->sk);
	return err;
}

static int put_next_subscriber(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rdg_subscriber_info info;

	if (!rdg_subscriber_get_next(get_dump_net(cb), get_index(cb), &info))
		return -ENOENT;
	if (rdg_nla_put_addr(skb, RDGRAM_A_LISTENER_GROUP, &info.group) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_LISTENER_SOURCE, &info.source) ||
	    rdg_nla_put_addr(skb, RDGRAM_A_LISTENER_HOST, &info.host))
		return -EMSGSIZE;
	return 0;
}

static int put_next_class(struct sk_buff *skb, struct netlink_callback *cb)
{
	unsigned long id = *get_index(cb);
	const struct rdg_class *class;
	kgid_t group;

	if (id >= RDG_CLASSES)
		return -ENOENT;
	class = &rdg_classes.class[id];
	group = READ_ONCE(rdg_class_gids[id]);
	if (gid_valid(group) &&
	    nla_put_u32(skb, RDGRAM_A_CLASS_GID, from_kgid_munged(get_dump_user_ns(cb), group)))
		return -EMSGSIZE;
	if (nla_put_u32(skb, RDGRAM_A_CLASS_ID, id) ||
	    nla_put_u32(skb, RDGRAM_A_CLASS_TOS, READ_ONCE(class->tos)) ||
	    nla_put_u32(skb, RDGRAM_A_CLASS_WEIGHT, READ_ONCE(class->weight)) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_CLASS_MAX_RATE, READ_ONCE(class->max_rate)))
		return -EMSGSIZE;
	return 0;
}

static int put_next_stat(struct sk_buff *skb, struct netlink_callback *cb)
{
	unsigned long stat = *get_index(cb);

	if (stat >= RDG_NR_STATS || !net_eq(get_dump_net(cb), &init_net))
		return -ENOENT;
	if (stat >= RDG_STAT_FIRST_GAUGE && nla_put_flag(skb, RDGRAM_A_STAT_GAUGE))
		return -EMSGSIZE;
	if (nla_put_string(skb, RDGRAM_A_STAT_NAME, rdg_stat_names[stat]) ||
	    rdg_nla_put_u64(skb, RDGRAM_A_STAT_VALUE, rdg_stat_read(stat)))
		return -EMSGSIZE;
	return 0;
}

static int put_item(struct sk_buff *skb, struct netlink_callback *cb, put_next_fn *put_next)
{
	void *header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				   &rdg_genl_family, NLM_F_MULTI, get_command(cb));
	int err = header ? put_next(skb, cb) : -EMSGSIZE;

	if (err)
		genlmsg_cancel(skb, header);
	else
		genlmsg_end(skb, header);
	return err;
}

void rdg_dump_start(struct netlink_callback *cb)
{
	if (get_command(cb) == RDGRAM_CMD_PEER_GET)
		cb->min_dump_alloc = PEER_MESSAGE_BYTES;
}

int rdg_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	static put_next_fn * const dump_functions[] = {
		[RDGRAM_CMD_PEER_GET] = put_next_peer,
		[RDGRAM_CMD_BLOCK_GET] = put_next_blocked_host,
		[RDGRAM_CMD_SOCKET_GET] = put_next_socket,
		[RDGRAM_CMD_FLOW_GET] = put_next_flow,
		[RDGRAM_CMD_FALLBACK_GET] = put_next_fallback_dest,
		[RDGRAM_CMD_CLASS_GET] = put_next_class,
		[RDGRAM_CMD_MEMBER_GET] = put_next_member,
		[RDGRAM_CMD_LISTENER_GET] = put_next_subscriber,
		[RDGRAM_CMD_STAT_GET] = put_next_stat,
	};
	put_next_fn *put_next = dump_functions[get_command(cb)];
	int err;

	while (!(err = put_item(skb, cb, put_next)))
		++*get_index(cb);
	if (err == -ENOENT)
		return 0;
	return skb->len ?: err;
}
