// SPDX-License-Identifier: GPL-2.0
/*
 * Connections for traffic classes.
 *
 * Each rail has a base connection, with class 0 and type of service 0, which rail.c maintains.
 * Any other connection is opened by the end that has traffic for it, and closed by the same
 * end when idle. Until it is up its flows use another connection, so a change of class or of
 * type of service never stops them.
 */
#include "proto/internal.h"

#define RECONNECT_INTERVAL_NS		(250 * RDG_MS)
/* Idle timeout of a connection whose type of service is no longer that of its class. */
#define STALE_TOS_IDLE_TIMEOUT_NS	(1000 * RDG_MS)

static u8 get_class_tos(const struct rdg_assoc *assoc, u8 class)
{
	return READ_ONCE(assoc->classes->class[class].tos);
}

bool rdg_conn_matches_class(const struct rdg_conn *conn, u8 class)
{
	return conn->class == class && conn->tos == get_class_tos(conn->assoc, class);
}

/* Schedule a connection attempt for @class, since one of its flows has no matching connection. */
void rdg_class_request_conn(struct rdg_assoc *assoc, u8 class)
{
	u64 now_ns = rdg_env_now_ns();

	/* Class 0 with tos 0 uses a base connection, whose state change arms the timer. */
	if (assoc->class_next_connect_ns[class] > now_ns)
		rdg_arm_timer(assoc, assoc->class_next_connect_ns[class]);
	else if (class || get_class_tos(assoc, class))
		rdg_arm_timer(assoc, now_ns);
	assoc->classes_needing_conn |= BIT(class);
}

/**
 * rdg_assoc_reclassify() - Apply a change to the settings of any class.
 * @assoc: The association.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_reclassify(struct rdg_assoc *assoc)
{
	memset(assoc->class_next_connect_ns, 0, sizeof(assoc->class_next_connect_ns));
	rdg_scan_schedule(assoc, &assoc->flows.sending_scan, 0);
}

/**
 * rdg_txflow_set_class() - Change a flow's traffic class.
 * @flow: The flow.
 * @class: The new class. A flow that is sending moves once a matching connection is up.
 *
 * Context: The association's lock is held.
 */
void rdg_txflow_set_class(struct rdg_txflow *flow, u8 class)
{
	if (flow->class == class)
		return;
	flow->class = class;
	if (flow->flow_queue)
		rdg_scan_schedule(flow->assoc, &flow->assoc->flows.sending_scan, 0);
}

/* Move @flow, whose connection is up, to one that matches its class, if there is any. */
void rdg_txflow_move_to_class_conn(struct rdg_txflow *flow, u64 now_ns)
{
	struct rdg_flow_queue *queue;

	if (rdg_conn_matches_class(container_of(flow->flow_queue, struct rdg_conn, flow_queue),
				   flow->class))
		return;
	queue = rdg_flow_queue_select(flow->assoc, flow->class, now_ns);
	if (rdg_conn_matches_class(container_of(queue, struct rdg_conn, flow_queue), flow->class))
		rdg_txflow_move(flow, queue);
}

static bool has_class_conn(const struct rdg_assoc *assoc, const struct rdg_rail *rail, u8 class)
{
	const struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->rail == rail && rdg_conn_matches_class(conn, class))
			return true;
	return false;
}

static void connect_class(struct rdg_assoc *assoc, u8 class, u64 now_ns)
{
	u8 tos = get_class_tos(assoc, class);
	struct rdg_conn *base, *conn;

	if (!class && !tos)
		return;
	assoc->class_next_connect_ns[class] = now_ns + RECONNECT_INTERVAL_NS;
	list_for_each_entry(base, &assoc->conns, node) {
		if (!rdg_conn_is_base(base) || base->state != RDG_CONN_UP ||
		    has_class_conn(assoc, base->rail, class))
			continue;
		conn = rdg_env_connect(assoc, base->rail);
		if (!conn)
			continue;
		conn->class = class;
		conn->tos = tos;
		rdg_conn_start(conn, assoc, base->rail, RDG_CONN_CONNECTING);
	}
}

/* The last use of @conn's class and tos on any rail, so that a standby connection stays open. */
static u64 get_last_data_ns(const struct rdg_conn *conn)
{
	const struct rdg_conn *other;
	u64 last_data_ns = 0;

	list_for_each_entry(other, &conn->assoc->conns, node)
		if (other->class == conn->class && other->tos == conn->tos)
			last_data_ns = max(last_data_ns, other->last_data_ns);
	return last_data_ns;
}

static void close_if_idle(struct rdg_conn *conn, u64 now_ns)
{
	struct rdg_assoc *assoc = conn->assoc;
	u64 timeout_ns = STALE_TOS_IDLE_TIMEOUT_NS;

	if (rdg_conn_matches_class(conn, conn->class))
		timeout_ns = rdg_get_tunable(assoc, idle_ms) * RDG_MS;

	if (conn->is_initiator && !rdg_conn_is_base(conn) && conn->state == RDG_CONN_UP &&
	    !conn->flow_queue.nr_sending && !conn->requested_bytes &&
	    now_ns >= get_last_data_ns(conn) + timeout_ns)
		rdg_conn_close(conn, 0);
}

/* Open and close class connections. @assoc must be open, with a connection that is up. */
void rdg_classes_tick(struct rdg_assoc *assoc, u64 now_ns)
{
	u8 needed_classes = assoc->classes_needing_conn, class;
	struct rdg_conn *conn, *next;

	/* A class that is in use needs a connection on every rail. */
	list_for_each_entry(conn, &assoc->conns, node)
		if ((conn->flow_queue.nr_sending || (conn->is_initiator && !conn->data_idle)) &&
		    rdg_conn_matches_class(conn, conn->class))
			needed_classes |= BIT(conn->class);
	for (class = 0; class < RDG_CLASSES; class++) {
		if (!(needed_classes & BIT(class)) ||
		    !rdg_check_or_arm_timer(assoc, assoc->class_next_connect_ns[class], now_ns))
			continue;
		assoc->classes_needing_conn &= ~BIT(class);
		connect_class(assoc, class, now_ns);
	}
	list_for_each_entry_safe(conn, next, &assoc->conns, node)
		close_if_idle(conn, now_ns);
}
