// SPDX-License-Identifier: GPL-2.0
/* Connection setup and disconnection through the RDMA connection manager (CM). */
#include <linux/kthread.h>
#include <linux/sched/task.h>
#include <rdma/ib_cm.h>

#include "base/settings.h"
#include "base/workqueue.h"
#include "transport/rdma/conn.h"

/* Short, since the neighbour entry outlives the attempt and records a late reply. */
#define ADDRESS_TIMEOUT_MS		500
/* Below the 5 s for which 'rdgram doctor' waits, so that it sees the failure. */
#define ROUTE_TIMEOUT_MS		3000
/* The maximum is 7, but rxe treats that as infinite. */
#define RETRY_COUNT			6
/* Source ports are this many that follow the listener's. */
#define NR_SOURCE_PORTS			32
#define MAX_CLOSING_CONNS		4
#define CONNECT_GRACE_JIFFIES		(HZ / 4)
#define REPLY_GRACE_JIFFIES		(3 * HZ)

/* Copy the CM private data, which may be shorter or longer than @hello. Zero the remainder. */
void rdg_rdma_copy_hello(struct rdg_wire_hello *hello, const void *data, size_t len)
{
	memset(hello, 0, sizeof(*hello));
	if (data)
		memcpy(hello, data, min(len, sizeof(*hello)));
}

/*
 * A privileged source port proves to the peer that the request is not from an unprivileged
 * process. No other program can listen on a port that is in use as a source, so the range is
 * small. Connections take turns through it, since the port selects the ECMP path on RoCEv2,
 * and on iWARP must differ for each connection between two addresses.
 */
static int bind_privileged_port(struct rdg_rdma_conn *rconn)
{
	static atomic_t port_counter;
	u32 index = atomic_inc_return(&port_counter);
	struct rdg_addr local = rconn->local;
	int tries = NR_SOURCE_PORTS;
	union rdg_sockaddr sockaddr;
	int err;

	do {
		local.port = htons(1 + (rdg_cm_port + index++ % NR_SOURCE_PORTS) % (PROT_SOCK - 1));
		rdg_addr_to_sockaddr(&local, AF_INET, &sockaddr);
		/* For IPv6, an InfiniBand path query takes its class from sin6_flowinfo. */
		if (sockaddr.sa.sa_family == AF_INET6)
			sockaddr.v6.sin6_flowinfo = htonl(rconn->conn.tos << IPV6_TCLASS_SHIFT);
		err = rdma_bind_addr(rconn->cm_id, &sockaddr.sa);
	} while ((err == -EADDRINUSE || err == -EADDRNOTAVAIL) && --tries);
	return err;
}

/* Create and bind the CM ID of an outgoing connection, and start address resolution. */
static int resolve_address(struct rdg_rdma_conn *rconn)
{
	struct rdg_l3_domain domain = rdg_peer_get_domain(rconn->peer);
	struct rdg_addr remote = rconn->remote;
	struct rdg_route route;
	union rdg_sockaddr sockaddr;
	struct rdma_cm_id *id;
	int err;

	/* Without a route, rdma_cm would assume that the remote host is on-link. */
	if (rdg_route_find(domain, &rconn->local, &remote, &route))
		return -ENETUNREACH;
	rdg_route_probe_next_hop(domain.net, route.ifindex, &rconn->local, &remote);
	id = rdma_create_id(rconn->peer->net, rdg_rdma_handle_cm_event, rconn, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	rconn->cm_id = id;
	rdg_rdma_set_bound_interface(id, domain, &rconn->local);
	if (rconn->conn.tos)
		rdma_set_service_type(id, rconn->conn.tos);
	remote.port = htons(rdg_cm_port);
	rdg_addr_to_sockaddr(&remote, AF_INET, &sockaddr);
	err = rdma_set_reuseaddr(id, 1);
	if (err)
		return err;
	err = rdma_set_ack_timeout(id, rdg_get_setting(proto.ack_timeout));
	if (err)
		return err;
	err = bind_privileged_port(rconn);
	if (err)
		return err;
	return rdma_resolve_addr(id, NULL, &sockaddr.sa, ADDRESS_TIMEOUT_MS);
}

static void prepare_connect_request(struct rdg_rdma_conn *rconn)
{
	struct sa_path_rec *path = rconn->cm_id->route.path_rec;
	u8 max_mtu = rconn->conn.rail->max_mtu;

	if (path && max_mtu)
		path->mtu = min(path->mtu, max_mtu);
	rdg_conn_handle_connect_sent(&rconn->conn);
	rdg_rdma_start_admission_timer(rconn);
}

/*
 * Post the initial receive buffers, and then call @send, which connects or accepts, with the
 * hello as private data.
 */
static int send_hello(struct rdg_rdma_conn *rconn,
		      int (*send)(struct rdma_cm_id *, struct rdma_conn_param *))
{
	const struct ib_device_attr *limits = &rconn->device->attrs;
	struct rdg_wire_hello hello;
	struct rdma_conn_param param = {
		.initiator_depth = min_t(u32, rconn->initiator_depth, limits->max_qp_init_rd_atom),
		.responder_resources = min_t(u32, rconn->responder_resources,
					     limits->max_qp_rd_atom),
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		.retry_count = RETRY_COUNT,
		.rnr_retry_count = RETRY_COUNT,
	};
	bool is_open;

	rdg_peer_lock(rconn->peer);
	rconn->conn.has_queues = true;
	rdg_peer_transmit(rconn->peer);
	is_open = rdg_rdma_is_open(rconn);
	if (is_open && rconn->conn.is_initiator)
		prepare_connect_request(rconn);
	if (is_open)
		rdg_conn_write_hello(&rconn->conn, &hello);
	rdg_peer_transmit(rconn->peer);
	rdg_peer_unlock(rconn->peer);
	return is_open ? send(rconn->cm_id, &param) : -ECANCELED;
}

static int send_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	int err;

	rdma_lock_handler(id);
	err = rdma_set_ack_timeout(id, rdg_get_setting(proto.ack_timeout));
	if (!err)
		err = rdma_accept(id, param);
	rdma_unlock_handler(id);
	return err;
}

static int run_connect_thread(void *context)
{
	struct rdg_rdma_conn *rconn = context;
	int err = send_hello(rconn, rdma_connect);

	if (err) {
		rdg_rdma_fail_conn(rconn, -err);
		complete_all(&rconn->connect_done);
	}
	return err;
}

/*
 * A siw listener silently stops working if a TCP connection closes before it is accepted. So
 * give an abandoned attempt CONNECT_GRACE_JIFFIES to finish before interrupting the thread,
 * and REPLY_GRACE_JIFFIES more if its request was sent.
 */
static void stop_connect_thread(struct rdg_rdma_conn *rconn)
{
	wait_for_completion_timeout(&rconn->connect_done, CONNECT_GRACE_JIFFIES);
	if (!kthread_stop(rconn->connect_thread))
		wait_for_completion_timeout(&rconn->connect_done, REPLY_GRACE_JIFFIES);
	put_task_struct(rconn->connect_thread);
}

/*
 * On siw, rdma_connect() blocks for minutes if the remote host is down. Call it from a
 * kthread, which unlike a work item can be interrupted.
 */
static int start_connect_thread(struct rdg_rdma_conn *rconn)
{
	struct task_struct *task;

	/* On hardware an attempt cannot be interrupted, and each abandoned one blocks a worker. */
	if (READ_ONCE(rconn->peer->nr_closing_conns) >= MAX_CLOSING_CONNS)
		return -EBUSY;
	task = kthread_create(run_connect_thread, rconn, "rdgram_connect");
	if (IS_ERR(task))
		return PTR_ERR(task);
	rconn->connect_thread = get_task_struct(task);
	wake_up_process(task);
	return 0;
}

static int attach_and_create_queues(struct rdg_rdma_conn *rconn)
{
	int err = rdg_rdma_attach_device(rconn);

	if (err)
		return err;
	down(&rconn->rdev->setup_sem);
	if (READ_ONCE(rconn->conn.state) == RDG_CONN_CLOSED)
		err = -ECANCELED;
	else
		err = rdg_rdma_create_queues(rconn);
	up(&rconn->rdev->setup_sem);
	return err;
}

static int run_setup_step(struct rdg_rdma_conn *rconn, enum rdg_conn_state state)
{
	int err;

	if (!rconn->cm_id)
		return resolve_address(rconn);
	err = attach_and_create_queues(rconn);
	if (err)
		return err;
	if (!rdg_rdma_can_send_cm_packet(rconn))
		return -ENETDOWN;
	if (state == RDG_CONN_ACCEPTING)
		return send_hello(rconn, send_accept);
	if (rdma_protocol_iwarp(rconn->device, rconn->cm_id->port_num))
		return start_connect_thread(rconn);
	return send_hello(rconn, rdma_connect);
}

/* Simulate a reject from the peer, so that waiting senders fail at once with the same error. */
static void reject_locally(struct rdg_rdma_conn *rconn)
{
	struct rdg_wire_hello hello;

	rdg_hello_init(&hello, RDG_HELLO_DENIED);
	rdg_conn_handle_reject(&rconn->conn, &hello);
}

/*
 * Runs once for an incoming connection, and twice for an outgoing one: to start address
 * resolution, and again when the route is resolved.
 */
void rdg_rdma_setup_conn(struct work_struct *work)
{
	struct rdg_rdma_conn *rconn = container_of(work, struct rdg_rdma_conn, setup_work);
	struct rdg_peer *peer = rconn->peer;
	enum rdg_conn_state state;
	int err;

	/*
	 * Check under the lock, so that a concurrent policy change either is seen here or
	 * finds this connection.
	 */
	rdg_peer_lock(peer);
	err = rdg_rdma_is_open(rconn) ? rdg_peer_check_policy(peer, rconn->conn.rail) : 0;
	if (err == -EACCES)
		reject_locally(rconn);
	else if (err)
		rdg_conn_close(&rconn->conn, -err);
	state = rconn->conn.state;
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	if (state == RDG_CONN_CLOSED)
		return;
	err = run_setup_step(rconn, state);
	if (err)
		rdg_rdma_fail_conn(rconn, -err);
}

static void dispatch_cm_event(struct rdg_rdma_conn *rconn, const struct rdma_cm_event *event)
{
	struct rdg_wire_hello hello;

	switch (event->event) {
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		queue_work(rdg_slow_wq, &rconn->setup_work);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		rdg_rdma_copy_hello(&hello, event->param.conn.private_data,
				    event->param.conn.private_data_len);
		rdg_conn_handle_accept(&rconn->conn, &hello);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rdg_rdma_copy_hello(&hello, event->param.conn.private_data,
				    event->param.conn.private_data_len);
		if (!hello.magic && (event->status == IB_CM_REJ_INVALID_SERVICE_ID ||
				     event->status == -ECONNREFUSED))
			rdg_conn_record_missing_listener(&rconn->conn);
		rdg_conn_handle_reject(&rconn->conn, &hello);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		/* Handle a goodbye frame or final acks that arrived before the disconnect. */
		rdg_rdma_drain_cq(rconn);
		rdg_conn_close(&rconn->conn, ECONNRESET);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		rdg_conn_close(&rconn->conn, ENODEV);
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		/* -ETIMEDOUT means that the subnet administrator did not reply. */
		rdg_conn_close(&rconn->conn, event->status == -ETIMEDOUT ? ENOLINK : EHOSTUNREACH);
		break;
	default:
		rdg_conn_close(&rconn->conn, EHOSTUNREACH);
	}
}

static void end_route_resolution(struct rdg_rdma_conn *rconn)
{
	if (!rconn->is_resolving_route)
		return;
	rconn->is_resolving_route = false;
	rdg_rdma_schedule_teardown(rconn);
}

static void resolve_route(struct rdg_rdma_conn *rconn, struct rdma_cm_id *id)
{
	bool is_open;
	int err;

	rdg_peer_lock(rconn->peer);
	is_open = rdg_rdma_is_open(rconn);
	rconn->is_resolving_route = is_open;
	rdg_peer_unlock(rconn->peer);
	err = is_open ? rdma_resolve_route(id, ROUTE_TIMEOUT_MS) : 0;
	if (!err)
		return;
	rdg_peer_lock(rconn->peer);
	end_route_resolution(rconn);
	rdg_peer_unlock(rconn->peer);
	rdg_rdma_fail_conn(rconn, -err);
}

/* A nonzero result makes rdma_cm destroy @id. */
int rdg_rdma_handle_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdg_rdma_conn *rconn = id->context;
	int result = 0;

	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		resolve_route(rconn, id);
		return 0;
	}
	if (event->event != RDMA_CM_EVENT_ROUTE_RESOLVED)
		complete_all(&rconn->connect_done);
	rdg_peer_lock(rconn->peer);
	/* After this event rdma_cm cancels the query, which rdma_destroy_id() would race with. */
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL && rconn->is_resolving_route) {
		rconn->cm_id = NULL;
		result = -ENODEV;
	}
	/* A path query continues through an address change. */
	if (event->event != RDMA_CM_EVENT_ADDR_CHANGE)
		end_route_resolution(rconn);
	if (rdg_rdma_is_open(rconn))
		dispatch_cm_event(rconn, event);
	rdg_peer_transmit(rconn->peer);
	rdg_peer_unlock(rconn->peer);
	return result;
}

/*
 * Disconnect, and destroy the CM ID. This precedes the destruction of the queue pair, so that
 * no CM event can find that partly destroyed.
 */
void rdg_rdma_disconnect(struct rdg_rdma_conn *rconn)
{
	if (rconn->connect_thread)
		stop_connect_thread(rconn);
	/* Destroying the ID of an unanswered request sends a reject. */
	if (rconn->queues.qp || (rconn->cm_id && !rconn->conn.is_initiator))
		rdg_rdma_wait_for_cm_path(rconn);
	if (rconn->queues.qp)
		rdma_disconnect(rconn->cm_id);
	if (rconn->cm_id)
		rdma_destroy_id(rconn->cm_id);
}
