// SPDX-License-Identifier: GPL-2.0
/*
 * The tables of bound sockets. An incoming flow does one lookup and caches its socket.
 *
 * bind_table is keyed by port, under a mutex. lookup_table, for delivery, also keys a
 * connected socket by its remote address, so that connected sockets do not slow lookups.
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <net/netns/hash.h>

#include "socket/ports.h"
#include "socket/rx_queue.h"

#define FIRST_EPHEMERAL_PORT	32768
#define NR_EPHEMERAL_PORTS	32768

static DEFINE_HASHTABLE(bind_table, 12);
static DEFINE_MUTEX(bind_lock);
static DEFINE_HASHTABLE(lookup_table, 12);
static DEFINE_SPINLOCK(lookup_lock);

/* Incremented when a socket may take over senders of a shared port, so flows repeat the lookup. */
atomic_t rdg_connect_generation;

/* @remote is NULL for a socket that is not connected. */
static u32 get_hash_key(struct net *net, __be16 port, const struct rdg_addr *remote)
{
	u32 key = ntohs(port) + net_hash_mix(net);

	return remote ? jhash(remote, sizeof(*remote), key) : key;
}

static bool is_on_port(const struct rdg_sock *rs, struct net *net, __be16 port)
{
	return rs->binding.source.port == port && net_eq(rdg_sock_net(rs), net);
}

/* "0.0.0.0" covers its own family, and "::" both unless its socket is @v6only. */
static bool is_addr_covered(const struct rdg_addr *bound, bool v6only, const struct rdg_addr *addr)
{
	if (!rdg_ip_is_any(&bound->ip))
		return rdg_addr_is_same_host(bound, addr);
	return rdg_ip_is_v4(&addr->ip) ? !v6only : !rdg_ip_is_v4(&bound->ip);
}

static bool can_share_port(const struct rdg_sock *a, const struct rdg_sock *b)
{
	return (a->binding.sharing & b->binding.sharing) && uid_eq(a->sk.sk_uid, b->sk.sk_uid);
}

/* A VRF overlaps its own interfaces, since a socket on either sends from their addresses. */
static bool has_interface_overlap(const struct rdg_sock *a, const struct rdg_sock *b)
{
	int a_index = READ_ONCE(a->sk.sk_bound_dev_if), b_index = READ_ONCE(b->sk.sk_bound_dev_if);
	struct net *net = rdg_sock_net(a);

	return !a_index || !b_index || a_index == b_index ||
	       rdg_get_l3_domain(net, a_index).vrf == b_index ||
	       rdg_get_l3_domain(net, b_index).vrf == a_index;
}

static bool is_same_binding(const struct rdg_sock *rs, const struct rdg_addr *addr,
			    const struct rdg_sock *other)
{
	return rdg_addr_equal(addr, &other->binding.source) &&
	       rs->binding.v6only == other->binding.v6only &&
	       rs->binding.sharing == other->binding.sharing &&
	       READ_ONCE(rs->sk.sk_bound_dev_if) == READ_ONCE(other->sk.sk_bound_dev_if);
}

static bool is_addr_in_use(const struct rdg_sock *rs, const struct rdg_addr *addr,
			   bool allow_sharing)
{
	struct net *net = rdg_sock_net(rs);
	const struct rdg_sock *other;

	lockdep_assert_held(&bind_lock);
	hash_for_each_possible(bind_table, other, binding.bind_node,
			       get_hash_key(net, addr->port, NULL)) {
		if (!is_on_port(other, net, addr->port) ||
		    !(is_addr_covered(&other->binding.source, other->binding.v6only, addr) ||
		      is_addr_covered(addr, rs->binding.v6only, &other->binding.source)) ||
		    !has_interface_overlap(rs, other))
			continue;
		if (!allow_sharing || !can_share_port(rs, other))
			return true;
		/* @other conflicts with no remaining socket, so an equal binding cannot. */
		if (is_same_binding(rs, addr, other))
			break;
	}
	return false;
}

static void update_lookup_table(struct rdg_sock *rs)
{
	lockdep_assert_held(&lookup_lock);
	hash_del(&rs->binding.lookup_node);
	hash_add(lookup_table, &rs->binding.lookup_node,
		 get_hash_key(rdg_sock_net(rs), rs->binding.source.port,
			      rs->remote.is_connected ? &rs->remote.addr : NULL));
}

static bool try_bind(struct rdg_sock *rs, __be16 port, bool allow_sharing)
{
	struct rdg_addr addr = rdg_addr_make(&rs->binding.source.ip, rs->binding.source.scope_id,
					     port);
	static u32 last_serial;
	bool is_free;

	mutex_lock(&bind_lock);
	is_free = !is_addr_in_use(rs, &addr, allow_sharing);
	if (is_free) {
		rs->binding.source.port = port;
		rs->binding.serial = ++last_serial;
		if (!rs->binding.is_bound)
			rs->binding.local.port = port;
		hash_add(bind_table, &rs->binding.bind_node,
			 get_hash_key(rdg_sock_net(rs), port, NULL));
		spin_lock_bh(&lookup_lock);
		update_lookup_table(rs);
		if (rs->binding.sharing == RDG_SHARE_REUSEADDR)
			atomic_inc(&rdg_connect_generation);
		spin_unlock_bh(&lookup_lock);
	}
	mutex_unlock(&bind_lock);
	return is_free;
}

static int bind_ephemeral(struct rdg_sock *rs)
{
	u32 first = get_random_u16(), i;

	for (i = 0; i < NR_EPHEMERAL_PORTS; i++) {
		u16 port = FIRST_EPHEMERAL_PORT + (first + i) % NR_EPHEMERAL_PORTS;

		if (try_bind(rs, htons(port), false))
			return 0;
		cond_resched();
	}
	return -EADDRINUSE;
}

/*
 * Bind @rs to @addr. Port 0 selects an ephemeral port, except for a kernel socket. A group
 * address reserves no port, so it never conflicts. The caller holds state_lock.
 */
int rdg_port_bind(struct rdg_sock *rs, const struct rdg_addr *addr, sa_family_t family)
{
	bool is_group = rdg_ip_is_multicast(&addr->ip);
	int err = 0;

	rs->binding.family = family;
	if (rs->binding.v6only && rdg_ip_is_v4(&addr->ip))
		return -EINVAL;
	rs->binding.sharing = rs->sk.sk_reuseport ? RDG_SHARE_REUSEPORT : 0;
	if (rs->sk.sk_reuse && rs->protocol == RDGRAM_PROTO_UDP)
		rs->binding.sharing |= RDG_SHARE_REUSEADDR;
	rs->binding.local = *addr;
	rs->binding.source = is_group ? rdg_addr_make_any(rdg_ip_is_v4(&addr->ip)) :
					rdg_addr_make(&addr->ip, addr->scope_id, 0);
	if (!addr->port && !rs->is_kernel_sock)
		err = bind_ephemeral(rs);
	else if (!is_group && !try_bind(rs, addr->port, true))
		err = -EADDRINUSE;
	/* Pairs with rdg_sock_is_bound(). */
	smp_store_release(&rs->binding.is_bound, !err);
	return err;
}

/* Give a socket that is bound to a group an ephemeral source port. The caller holds state_lock. */
int rdg_port_bind_source(struct rdg_sock *rs)
{
	if (!rdg_ip_is_multicast(&rs->binding.local.ip) || rs->binding.source.port)
		return 0;
	return bind_ephemeral(rs) ? -ENOBUFS : 0;
}

/*
 * A sender that is blocked on another, full socket of the port sends no frame that would
 * trigger a new lookup. Have its flow rechecked, so that it can move to @rs.
 */
static void recheck_blocked_sender(const struct rdg_sock *rs)
{
	struct net *net = rdg_sock_net(rs);
	u32 key = get_hash_key(net, rs->binding.source.port, NULL);
	struct rdg_sock *other;

	lockdep_assert_held(&lookup_lock);
	hash_for_each_possible(lookup_table, other, binding.lookup_node, key)
		if (is_on_port(other, net, rs->binding.source.port))
			rdg_rx_queue_recheck_waiters(&other->rx.queue, rs->remote.addr.port);
}

/* Connect @rs to @remote, or with NULL disconnect it. The caller holds the state lock. */
void rdg_port_connect(struct rdg_sock *rs, const struct rdg_addr *remote,
		      const struct rdg_addr *source)
{
	spin_lock_bh(&lookup_lock);
	write_seqlock(&rs->remote.lock);
	rs->remote.addr = remote ? *remote : (struct rdg_addr){};
	rs->remote.route_source = remote ? *source : (struct rdg_addr){};
	WRITE_ONCE(rs->remote.is_connected, remote);
	write_sequnlock(&rs->remote.lock);
	if (hash_hashed(&rs->binding.lookup_node))
		update_lookup_table(rs);
	if (rs->binding.sharing)
		atomic_inc(&rdg_connect_generation);
	if (rs->binding.sharing && remote)
		recheck_blocked_sender(rs);
	spin_unlock_bh(&lookup_lock);
}

void rdg_port_unbind(struct rdg_sock *rs)
{
	mutex_lock(&bind_lock);
	hash_del(&rs->binding.bind_node);
	spin_lock_bh(&lookup_lock);
	hash_del(&rs->binding.lookup_node);
	spin_unlock_bh(&lookup_lock);
	mutex_unlock(&bind_lock);
}

/* Whether the interface that @peer's datagrams arrive by is one that @rs receives on. */
bool rdg_sock_is_interface_allowed(const struct rdg_sock *rs, const struct rdg_peer *peer)
{
	int ifindex = READ_ONCE(rs->sk.sk_bound_dev_if);

	if (likely(rdg_peer_is_on_interface(peer, ifindex)) || rs->is_kernel_sock)
		return true;
#ifdef CONFIG_NET_L3_MASTER_DEV
	return !ifindex && READ_ONCE(peer->net->ipv4.sysctl_udp_l3mdev_accept);
#else
	return false;
#endif
}

/*
 * Score @rs for datagrams from @from. The most specific binding wins. With SO_REUSEPORT, ties are
 * broken by rendezvous hashing, so adding or removing a socket moves only that socket's senders.
 * Otherwise the last bind wins, as in UDP.
 */
static u64 compute_score(const struct rdg_sock *rs, const struct rdg_addr *from)
{
	u64 specificity = 1 + 4 * !rdg_ip_is_any(&rs->binding.source.ip) +
			2 * !!READ_ONCE(rs->sk.sk_bound_dev_if) +
			rdg_ip_is_v4(&rs->binding.source.ip);

	if (!(rs->binding.sharing & RDG_SHARE_REUSEPORT))
		return specificity << 32 | rs->binding.serial;
	return specificity << 32 | jhash(from, sizeof(*from), hash_ptr(rs, 32));
}

static struct rdg_sock *find_best_sock(const struct rdg_peer *peer, const struct rdg_addr *to,
				       const struct rdg_addr *from, bool connected)
{
	u32 key = get_hash_key(peer->net, to->port, connected ? from : NULL);
	struct rdg_sock *rs, *best = NULL;
	u64 best_score = 0;

	lockdep_assert_held(&lookup_lock);
	hash_for_each_possible(lookup_table, rs, binding.lookup_node, key) {
		if (!is_on_port(rs, peer->net, to->port) || rs->remote.is_connected != connected ||
		    !is_addr_covered(&rs->binding.source, rs->binding.v6only, to) ||
		    !rdg_sock_is_interface_allowed(rs, peer) ||
		    !rdg_sock_is_sender_allowed(rs, from) || compute_score(rs, from) <= best_score)
			continue;
		best = rs;
		best_score = compute_score(rs, from);
	}
	return best;
}

/* Returns a reference to the socket that takes @peer's datagrams from @from to @to, or NULL. */
struct rdg_sock *rdg_port_lookup(const struct rdg_peer *peer, const struct rdg_addr *to,
				 const struct rdg_addr *from)
{
	struct rdg_sock *rs;

	spin_lock_bh(&lookup_lock);
	rs = find_best_sock(peer, to, from, true);
	if (!rs)
		rs = find_best_sock(peer, to, from, false);
	if (rs)
		sock_hold(&rs->sk);
	spin_unlock_bh(&lookup_lock);
	return rs;
}
