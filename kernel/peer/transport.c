// SPDX-License-Identifier: GPL-2.0
/* The transport-independent handling of a peer's connections. */
#include "base/event.h"
#include "base/stats.h"
#include "base/trace.h"
#include "base/workqueue.h"
#include "peer/transport.h"

const struct rdg_transport_ops *rdg_transport __ro_after_init;

/* Return whether @addr is on an interface that the transport can use. May sleep. */
bool rdg_transport_has_address(struct rdg_l3_domain domain, const struct rdg_addr *addr)
{
	int ifindex = rdg_addr_get_ifindex(domain, addr);
	struct rdg_port_id port;

	return !rdg_transport->find_port(domain.net, ifindex, addr, &port);
}

struct rdg_conn *rdg_env_connect(struct rdg_assoc *assoc, const struct rdg_rail *rail)
{
	struct rdg_peer *peer = rdg_assoc_to_peer(assoc);
	struct rdg_addr local = rdg_peer_get_rail_addr(peer, &rail->local);
	struct rdg_addr remote = rdg_peer_get_rail_addr(peer, &rail->remote);

	return rdg_transport->alloc_conn(peer, &local, &remote);
}

/* A connection attempt raises an event only when it succeeds, or fails with an @error. */
static void emit_conn_event(const struct rdg_conn *conn, enum rdg_conn_state old_state, int error)
{
	const struct rdg_peer *peer = rdg_assoc_to_peer(conn->assoc);
	struct rdg_addr local = rdg_peer_get_rail_addr(peer, &conn->rail->local);
	struct rdg_addr remote = rdg_peer_get_rail_addr(peer, &conn->rail->remote);
	struct rdg_event event = {
		.local = &local, .remote = &remote, .class = conn->class, .error = error,
	};

	if (conn->state == RDG_CONN_UP)
		event.type = RDGRAM_EVENT_CONN_UP;
	else if (conn->state == RDG_CONN_SILENT)
		event.type = RDGRAM_EVENT_CONN_SILENT;
	else if (error || old_state == RDG_CONN_UP || old_state == RDG_CONN_SILENT)
		event.type = RDGRAM_EVENT_CONN_CLOSED;
	else
		return;
	rdg_event_emit(peer->net, &event);
}

static void record_conn_error(struct rdg_peer *peer, int error)
{
	rdg_stat_inc(RDG_STAT_CONN_ERRORS);
	peer->last_error = error;
	peer->last_error_sec = ktime_get_seconds();
}

void rdg_env_handle_conn_state(struct rdg_conn *conn, enum rdg_conn_state old_state, int error)
{
	trace_rdgram_conn_state(conn, old_state, error);
	emit_conn_event(conn, old_state, error);
	if (error)
		record_conn_error(rdg_assoc_to_peer(conn->assoc), error);
	if (conn->state == RDG_CONN_UP && old_state != RDG_CONN_SILENT)
		rdg_stat_inc(RDG_STAT_CONNECTS);
	/* The lane may be about to lose its session, and its flows must then leave it. */
	if (conn->state == RDG_CONN_CLOSED && conn->assoc->lane && conn->assoc->flows.nr_sending)
		queue_work(rdg_slow_wq, &rdg_assoc_to_peer(conn->assoc)->revalidate_work);
	rdg_conn_get_transport(conn)->handle_state_change(conn, old_state);
}

/**
 * rdg_peer_poll_conns() - Process a batch of each connection's completions, for SO_BUSY_POLL.
 * @peer: The peer, whose lock the caller holds.
 */
void rdg_peer_poll_conns(struct rdg_peer *peer)
{
	struct list_head *conns = &peer->assoc.conns;
	struct rdg_conn *conn, *next;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe(conn, next, conns, node) {
		rdg_conn_get_transport(conn)->poll(conn);
		/* One frame can close any number of connections. */
		if (!list_entry_is_head(next, conns, node) && next->state == RDG_CONN_CLOSED)
			break;
	}
}

/**
 * rdg_peer_check_mtu() - Close the connections whose path MTU their interface no longer carries.
 * @peer: The peer, whose lock the caller holds.
 *
 * A connection's path MTU cannot be changed.
 */
void rdg_peer_check_mtu(struct rdg_peer *peer)
{
	struct rdg_conn *conn, *next;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe(conn, next, &peer->assoc.conns, node)
		if (conn->has_queues && rdg_conn_get_transport(conn)->exceeds_mtu(conn))
			rdg_conn_close(conn, EMSGSIZE);
}
