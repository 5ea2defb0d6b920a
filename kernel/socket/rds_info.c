// SPDX-License-Identifier: GPL-2.0
/*
 * The RDS_INFO_* queries that rds-info uses. They list the socket's namespace in RDS's
 * structs. Each item is built in its IPv6 form, and converted for the IPv4 queries.
 */
#include "base/stats.h"
#include "peer/transport.h"
#include "socket/address.h"
#include "socket/flow.h"
#include "socket/rds.h"

/* The result of a query. @count includes the items beyond @capacity, which are not stored. */
struct listing {
	struct net *net;
	int name;			/* the IPv4 query */
	bool v6;
	size_t item_size;
	size_t count;
	size_t capacity;
	u8 *items;
};

static void add_item(struct listing *list, const void *item)
{
	if (list->count < list->capacity)
		memcpy(list->items + list->count * list->item_size, item, list->item_size);
	list->count++;
}

static void add_item_by_family(struct listing *list, const struct rdg_addr *local, const void *v4,
			       const void *v6)
{
	if (list->v6 || rdg_ip_is_v4(&local->ip))
		add_item(list, list->v6 ? v6 : v4);
}

static void list_counters(struct listing *list)
{
	enum rdg_stat stat;

	/* The counters are global, so only init_net may read them. */
	for (stat = 0; stat < RDG_NR_STATS && net_eq(list->net, &init_net); stat++) {
		struct rds_info_counter item = { .value = rdg_stat_read(stat) };

		strscpy(item.name, rdg_stat_names[stat], sizeof(item.name));
		add_item(list, &item);
	}
}

static void add_connection(struct listing *list, const struct rdg_peer *peer)
{
	struct rds6_info_connection v6 = { .laddr = peer->local.ip, .faddr = peer->remote.ip };
	struct rds_info_connection v4 = {
		.laddr = rdg_ip_to_v4(&peer->local.ip),
		.faddr = rdg_ip_to_v4(&peer->remote.ip),
	};

	if (peer->assoc.is_loopback || rdg_assoc_find_up_conn(&peer->assoc))
		v6.flags = RDS_INFO_CONNECTION_FLAG_CONNECTED;
	else if (!list_empty(&peer->assoc.conns))
		v6.flags = RDS_INFO_CONNECTION_FLAG_CONNECTING;
	v4.flags = v6.flags;
	strscpy(v6.transport, peer->assoc.is_loopback ? "loopback" : "infiniband", TRANSNAMSIZ);
	memcpy(v4.transport, v6.transport, TRANSNAMSIZ);
	add_item_by_family(list, &peer->local, &v4, &v6);
}

static void add_queue_pair(struct listing *list, const struct rdg_conn *conn)
{
	const struct rdg_peer *peer = rdg_assoc_to_peer(conn->assoc);
	struct rds6_info_rdma_connection v6;
	struct rds_info_rdma_connection v4;

	static_assert(sizeof(v6) - offsetof(typeof(v6), src_gid) ==
		      sizeof(v4) - offsetof(typeof(v4), src_gid));
	memset(&v6, 0, sizeof(v6));
	v6.src_addr = peer->local.ip;
	v6.dst_addr = peer->remote.ip;
	rdg_conn_get_transport(conn)->get_info(conn, &v6);
	v4.src_addr = rdg_ip_to_v4(&peer->local.ip);
	v4.dst_addr = rdg_ip_to_v4(&peer->remote.ip);
	memcpy((u8 *)&v4 + offsetof(typeof(v4), src_gid), (u8 *)&v6 + offsetof(typeof(v6), src_gid),
	       sizeof(v4) - offsetof(typeof(v4), src_gid));
	add_item_by_family(list, &peer->local, &v4, &v6);
}

static void list_peers(struct listing *list)
{
	struct rdg_conn *conn;
	struct rdg_peer *peer;

	rdg_for_each_net_peer(peer, list->net) {
		if (rdg_peer_lock(peer) && list->name == RDS_INFO_CONNECTIONS && !peer->assoc.lane)
			add_connection(list, peer);
		list_for_each_entry(conn, &peer->assoc.conns, node)
			if (list->name == RDS_INFO_IB_CONNECTIONS && conn->state == RDG_CONN_UP)
				add_queue_pair(list, conn);
		rdg_peer_unlock(peer);
	}
}

static void add_message(struct listing *list, const struct rdg_buf *buf,
			const struct rdg_addr *local, __be16 port, const struct rdg_addr *remote)
{
	struct rds6_info_message v6 = {
		.seq = buf->serial,
		.len = rdg_buf_get_user_len(buf),
		.lport = port,
		.fport = remote->port,
		.laddr = local->ip,
		.faddr = remote->ip,
	};
	struct rds_info_message v4 = {
		.seq = v6.seq,
		.len = v6.len,
		.lport = v6.lport,
		.fport = v6.fport,
		.laddr = rdg_ip_to_v4(&local->ip),
		.faddr = rdg_ip_to_v4(&remote->ip),
	};

	add_item_by_family(list, remote, &v4, &v6);
}

/* Datagrams that are sent and unacknowledged form RDS's "retransmit queue". */
static void add_tx_messages(struct listing *list, struct rdg_sock *rs)
{
	struct rdg_flow *flow;
	struct rdg_buf *buf;

	rdg_for_each_flow(flow, rs) {
		bool is_sent = !flow->peer->assoc.is_loopback;

		rdg_peer_lock(flow->peer);
		list_for_each_entry(buf, &flow->tx.msgs, msg.node) {
			is_sent &= &buf->msg != flow->tx.cursor;
			if (is_sent == (list->name == RDS_INFO_RETRANS_MESSAGES))
				add_message(list, buf, &flow->peer->local, rs->binding.local.port,
					    &flow->key.dst);
		}
		rdg_peer_unlock(flow->peer);
	}
}

static void add_rx_messages(struct listing *list, struct rdg_sock *rs)
{
	struct rdg_buf *buf;

	spin_lock_bh(&rs->rx.queue.lock);
	list_for_each_entry(buf, &rs->rx.queue.msgs, msg.node)
		add_message(list, buf, &rs->binding.local, rs->binding.local.port, &buf->addr);
	spin_unlock_bh(&rs->rx.queue.lock);
}

/* As in RDS, report the requested buffer sizes, which are half of sk_sndbuf and sk_rcvbuf. */
static void add_socket(struct listing *list, struct rdg_sock *rs)
{
	struct rdg_addr local = {}, remote = {};
	struct rds6_info_socket v6 = {
		.sndbuf = READ_ONCE(rs->sk.sk_sndbuf) / 2,
		.rcvbuf = READ_ONCE(rs->sk.sk_rcvbuf) / 2,
		.inum = rs->inode,
	};
	struct rds_info_socket v4 = { .sndbuf = v6.sndbuf, .rcvbuf = v6.rcvbuf, .inum = v6.inum };

	if (rdg_sock_is_bound(rs))
		local = rs->binding.local;
	else if (!list->v6)
		ipv6_addr_set_v4mapped(0, &local.ip);
	rdg_sock_get_remote(rs, &remote);
	v6.bound_addr = local.ip;
	v6.bound_port = local.port;
	v6.connected_addr = remote.ip;
	v6.connected_port = remote.port;
	v4.bound_addr = rdg_ip_to_v4(&local.ip);
	v4.bound_port = local.port;
	v4.connected_addr = rdg_ip_to_v4(&remote.ip);
	v4.connected_port = remote.port;
	add_item_by_family(list, &local, &v4, &v6);
}

static void list_sockets(struct listing *list)
{
	unsigned long id = 0;
	struct rdg_sock *rs;

	for (; (rs = rdg_sock_get_next(list->net, &id)); sock_put(&rs->sk)) {
		if (list->name == RDS_INFO_RECV_MESSAGES)
			add_rx_messages(list, rs);
		else if (list->name != RDS_INFO_SOCKETS)
			add_tx_messages(list, rs);
		else if (!sock_flag(&rs->sk, SOCK_DEAD))
			add_socket(list, rs);
	}
}

static void list_nothing(struct listing *list)
{
}

#define QUERY(name, type, fill) { RDS_INFO_##name, RDS6_INFO_##name,			\
	sizeof(struct rds_info_##type), sizeof(struct rds6_info_##type), fill }

static const struct query {
	int name;
	int name6;
	size_t item_size;
	size_t item_size6;
	void (*fill)(struct listing *list);
} queries[] = {
	{ RDS_INFO_COUNTERS, RDS_INFO_COUNTERS, sizeof(struct rds_info_counter), 0, list_counters },
	QUERY(CONNECTIONS, connection, list_peers),
	QUERY(IB_CONNECTIONS, rdma_connection, list_peers),
	QUERY(SEND_MESSAGES, message, list_sockets),
	QUERY(RETRANS_MESSAGES, message, list_sockets),
	QUERY(RECV_MESSAGES, message, list_sockets),
	QUERY(SOCKETS, socket, list_sockets),
	QUERY(TCP_SOCKETS, tcp_socket, list_nothing),
};

/* The first pass only counts, so that the result sizes the allocation, not the user's buffer. */
static int run_query(const struct query *query, struct listing *list, size_t capacity)
{
	query->fill(list);
	while (list->count > list->capacity && list->count <= capacity) {
		kvfree(list->items);
		list->capacity = min(capacity, 2 * list->count);
		list->items = kvmalloc_array(list->capacity, list->item_size, GFP_KERNEL_ACCOUNT);
		if (!list->items)
			return -ENOMEM;
		list->count = 0;
		query->fill(list);
	}
	return list->count > capacity ? -ENOSPC : 0;
}

/* Returns the item size. For a short buffer, returns -ENOSPC with the required @value_len. */
int rdg_rds_get_info(struct rdg_sock *rs, int name, char __user *value, int __user *value_len)
{
	struct listing list = { .net = rdg_sock_net(rs) };
	const struct query *query = queries;
	int len, err;

	while (query->name != name && query->name6 != name)
		if (++query == queries + ARRAY_SIZE(queries))
			return -ENOPROTOOPT;
	if (get_user(len, value_len))
		return -EFAULT;
	if (len < 0)
		return -EINVAL;
	list.name = query->name;
	list.v6 = name != query->name;
	list.item_size = list.v6 ? query->item_size6 : query->item_size;

	err = run_query(query, &list, len / list.item_size);
	len = min_t(size_t, list.count * list.item_size, INT_MAX);
	if ((!err && copy_to_user(value, list.items, len)) || put_user(len, value_len))
		err = -EFAULT;
	kvfree(list.items);
	return err ?: list.item_size;
}
