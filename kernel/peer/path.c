// SPDX-License-Identifier: GPL-2.0
/*
 * Selecting the local address, and thus the association, for a destination, and applying the
 * allowlist and blocklist to it.
 */
#include <net/l3mdev.h>

#include "peer/allowlist.h"
#include "peer/blocklist.h"
#include "peer/transport.h"

#define MAX_CANDIDATES 16

static bool is_usable(const struct rdg_peer *peer, int ifindex)
{
	return !rdg_peer_has_lost_addr(peer) && rdg_peer_is_on_interface(peer, ifindex);
}

/*
 * Test whether @peer has had a session and the interface with its local address is now missing
 * or down, so that routes avoid that address.
 */
static bool is_local_interface_down(const struct rdg_peer *peer)
{
	struct net_device *dev;
	bool is_down;

	rcu_read_lock();
	dev = rdg_addr_find_interface(rdg_peer_get_domain(peer), &peer->local);
	is_down = !dev || !netif_running(dev) || !netif_oper_up(dev);
	rcu_read_unlock();
	return is_down && READ_ONCE(peer->assoc.session.peer_nonce);
}

/*
 * Test whether a wildcard socket must use @peer regardless of the route's source address. A
 * host that initiated the association expects replies from the address that it connected to,
 * and a failover must not change the local address.
 */
static bool should_override_route(const struct rdg_peer *peer, int ifindex)
{
	return is_usable(peer, ifindex) && (peer->is_passive || is_local_interface_down(peer));
}

/*
 * Set @path->local from the first existing peer that satisfies @predicate, and return whether
 * there is one. Unless @local is NULL, only peers with that local address are considered.
 */
static bool select_from_peers(struct rdg_path *path, const struct rdg_addr *local, int ifindex,
			      bool (*predicate)(const struct rdg_peer *peer, int ifindex))
{
	struct rdg_peer *peers[MAX_CANDIDATES];
	u32 count = rdg_peers_find(path->domain, &path->remote, local, peers, MAX_CANDIDATES), i;
	bool found = false;

	for (i = 0; i < count; i++) {
		if (!found && predicate(peers[i], ifindex)) {
			path->local = peers[i]->local;
			found = true;
		}
		rdg_peer_put(peers[i]);
	}
	return found;
}

static struct rdg_addr get_scoped_addr(const struct rdg_route *route, const struct in6_addr *ip)
{
	return rdg_addr_make(ip, route->ifindex, 0);
}

/*
 * Set @path->local to the source of @route, and return true, if the transport can use both the
 * source address and the egress interface. May sleep.
 */
static bool select_from_route(struct rdg_path *path, const struct rdg_route *route)
{
	struct rdg_addr source = get_scoped_addr(route, &route->source);
	struct rdg_addr egress = get_scoped_addr(route, &route->egress_addr);

	if (!rdg_transport_has_address(path->domain, &source) ||
	    (!rdg_addr_is_same_host(&source, &egress) &&
	     !rdg_transport_has_address(path->domain, &egress)))
		return false;
	path->local = source;
	return true;
}

/* For a preferred route that the transport cannot use: try the domain's other interfaces. */
static bool select_from_other_routes(struct rdg_path *path, const struct rdg_addr *wildcard)
{
	struct net *net = path->domain.net;
	int ifindexes[MAX_CANDIDATES];
	struct rdg_route route;
	struct net_device *dev;
	u32 count = 0, i;

	rcu_read_lock();
	for_each_netdev_rcu(net, dev)
		if (count < MAX_CANDIDATES && l3mdev_master_ifindex_rcu(dev) == path->domain.vrf &&
		    !rdg_route_find_by_ifindex(net, dev->ifindex, wildcard, &path->remote, &route))
			ifindexes[count++] = dev->ifindex;
	rcu_read_unlock();
	for (i = 0; i < count; i++)
		if (!rdg_route_find_by_ifindex(net, ifindexes[i], wildcard, &path->remote,
					       &route) &&
		    select_from_route(path, &route))
			return true;
	return false;
}

/*
 * Set @path->local for a destination on another host. An existing association is the last
 * resort even without a route or without its address, since it can wait for them to return.
 */
static int select_local_addr(const struct rdg_binding *binding, struct rdg_path *path)
{
	const struct rdg_addr *from = &binding->addr;
	const struct rdg_addr *local = rdg_ip_is_any(&from->ip) ? NULL : from;
	int ifindex = binding->ifindex, err;
	bool any_interface = ifindex == path->domain.vrf;
	struct rdg_route route;
	struct rdg_addr source;

	if (any_interface)
		err = rdg_route_find(path->domain, from, &path->remote, &route);
	else
		err = rdg_route_find_by_ifindex(binding->net, ifindex, from, &path->remote, &route);
	if (!err) {
		source = get_scoped_addr(&route, &route.source);
		if (select_from_peers(path, &source, ifindex, is_usable))
			return 0;
	}
	if (select_from_peers(path, local, ifindex, should_override_route))
		return 0;
	if (!err && select_from_route(path, &route))
		return 0;
	if (select_from_peers(path, local, ifindex, is_usable) ||
	    (!err && !local && any_interface && select_from_other_routes(path, from)) ||
	    select_from_peers(path, local, ifindex, rdg_peer_is_on_interface))
		return 0;
	return -ENETUNREACH;
}

/*
 * Apply the allowlist, unless the association exists. In that case a denial is reported through
 * its connections.
 */
static int check_new_path(struct rdg_path *path, int ifindex)
{
	struct rdg_addr local = path->local;

	if (select_from_peers(path, &local, ifindex, rdg_peer_is_on_interface))
		return 0;
	return rdg_allowlist_check(path->domain, &path->local, &path->remote) ? -EACCES : 0;
}

/* Test whether a socket with @binding may use an address of the interface @ifindex. */
static bool is_on_bound_interface(const struct rdg_binding *binding, const struct rdg_path *path,
				  int ifindex)
{
	return binding->ifindex == path->domain.vrf || binding->ifindex == ifindex;
}

/*
 * Test whether the bound address may be the source. Sockets on different interfaces may share a
 * port, so neither may send from the other's address. An address that no interface has is
 * accepted for a remote destination, since an association can wait for it to return.
 */
static bool can_send_from(const struct rdg_binding *binding, const struct rdg_path *path)
{
	int ifindex = rdg_addr_get_ifindex(path->domain, &binding->addr);

	return ifindex ? is_on_bound_interface(binding, path, ifindex) : !path->is_loopback;
}

/**
 * rdg_path_resolve() - Select the path from a socket to a destination.
 * @binding: The socket's namespace, address and interface.
 * @to: The destination.
 * @current_peer: The peer that the socket has used for @to so far, or NULL.
 * @path: Receives the path.
 *
 * Context: May sleep.
 * Return: 0, -ENETUNREACH, -EACCES if the destination is denied, or -EINVAL if the scope IDs
 *	differ.
 */
int rdg_path_resolve(const struct rdg_binding *binding, const struct rdg_addr *to,
		     const struct rdg_peer *current_peer, struct rdg_path *path)
{
	const struct rdg_addr *from = &binding->addr;
	bool is_wildcard = rdg_ip_is_any(&from->ip);
	int ifindex, err;

	if (!is_wildcard && rdg_ip_is_v4(&from->ip) != rdg_ip_is_v4(&to->ip))
		return -ENETUNREACH;
	if (from->scope_id && to->scope_id && from->scope_id != to->scope_id)
		return -EINVAL;
	path->domain = rdg_get_l3_domain(binding->net, binding->ifindex);
	path->remote = *to;
	ifindex = rdg_addr_get_ifindex(path->domain, to);
	path->is_loopback = ifindex;
	if (!is_wildcard && !can_send_from(binding, path))
		return -ENETUNREACH;
	if (path->is_loopback) {
		path->local = is_wildcard ? *to : *from;
		return is_on_bound_interface(binding, path, ifindex) ? 0 : -ENETUNREACH;
	}
	if (current_peer && !current_peer->assoc.is_loopback &&
	    current_peer->vrf == path->domain.vrf &&
	    should_override_route(current_peer, binding->ifindex)) {
		path->local = current_peer->local;
		return 0;
	}
	err = select_local_addr(binding, path);
	if (err || (current_peer && rdg_peer_has_path(current_peer, path)))
		return err;
	return check_new_path(path, binding->ifindex);
}

/**
 * rdg_peer_is_on_link() - Test whether a peer may be used with SO_DONTROUTE.
 * @peer: The peer.
 *
 * Return: True if it is in this host or is reached without a gateway.
 */
bool rdg_peer_is_on_link(const struct rdg_peer *peer)
{
	struct rdg_route route;

	return peer->assoc.is_loopback ||
	       (!rdg_route_find(rdg_peer_get_domain(peer), &peer->local, &peer->remote, &route) &&
		route.is_on_link);
}

/**
 * rdg_peer_check_policy() - Check one rail of a peer against the blocklist and the allowlist.
 * @peer: The peer, whose lock the caller holds.
 * @rail: The rail.
 *
 * Blocking @peer->remote denies every rail, including those that were advertised afterwards.
 *
 * Return: As rdg_allowlist_check().
 */
int rdg_peer_check_policy(const struct rdg_peer *peer, const struct rdg_rail *rail)
{
	struct rdg_addr local = rdg_peer_get_rail_addr(peer, &rail->local);
	struct rdg_addr remote = rdg_peer_get_rail_addr(peer, &rail->remote);

	lockdep_assert_held(&peer->lock);
	if (rdg_is_blocked(peer->net, &peer->remote))
		return -EACCES;
	return rdg_allowlist_check(rdg_peer_get_domain(peer), &local, &remote);
}

static void close_forbidden_conns(struct rdg_peer *peer)
{
	struct rdg_conn *conn, *next;

	list_for_each_entry_safe(conn, next, &peer->assoc.conns, node) {
		int err = rdg_peer_check_policy(peer, conn->rail);

		if (err)
			rdg_conn_close(conn, -err);
	}
}

/* Close the connections that the policy denies, in @net or with NULL in all. May sleep. */
void rdg_peers_enforce_policy(const struct net *net)
{
	struct rdg_peer *peer;

	rdg_for_each_net_peer(peer, net) {
		rdg_peer_lock(peer);
		close_forbidden_conns(peer);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	}
}
