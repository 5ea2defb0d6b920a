// SPDX-License-Identifier: GPL-2.0
/* Allocation, state changes and teardown of an RDMA connection, and the transport's ops. */
#include "base/stats.h"
#include "base/workqueue.h"
#include "compat/compat.h"
#include "transport/rdma/conn.h"

#define MAX_OUTSTANDING_READS	16

static void tear_down_conn(struct work_struct *work)
{
	struct rdg_rdma_conn *rconn = container_of(work, struct rdg_rdma_conn, teardown_work);
	struct rdg_peer *peer = rconn->peer;

	/* Wait for the caller of rdg_conn_close(), which may use @rconn until it unlocks. */
	rdg_peer_lock(peer);
	rdg_peer_unlock(peer);

	cancel_work_sync(&rconn->setup_work);
	cancel_work_sync(&rconn->mr_pool_work);
	cancel_delayed_work_sync(&rconn->ring_work);
	rdg_rdma_stop_transfers(rconn);
	rdg_rdma_disconnect(rconn);
	timer_delete_sync(&rconn->admission.timer);
	rdg_rdma_destroy_queues(rconn);
	rdg_rdma_detach_device(rconn);

	rdg_peer_lock(peer);
	peer->nr_closing_conns--;
	rdg_rdma_free_conn(rconn);
	rdg_peer_unlock(peer);
	rdg_peer_put(peer);
}

/* The connection takes a reference to @peer only when it leaves RDG_CONN_NEW. */
struct rdg_conn *rdg_rdma_alloc_conn(struct rdg_peer *peer, const struct rdg_addr *local,
				     const struct rdg_addr *remote)
{
	struct rdg_rdma_conn *rconn;

	lockdep_assert_held(&peer->lock);
	if (peer->nr_conns == RDG_MAX_CONNS_PER_LANE)
		return NULL;
	rconn = kzalloc(sizeof(*rconn), GFP_ATOMIC | __GFP_NOWARN);
	if (!rconn)
		return NULL;
	rconn->conn.ops = &rdg_rdma_ops.conn;
	rconn->peer = peer;
	rconn->local = rdg_addr_make(&local->ip, local->scope_id, 0);
	rconn->remote = rdg_addr_make(&remote->ip, remote->scope_id, 0);
	rdg_rdma_init_ring(&rconn->tx_ring, 1);
	rdg_rdma_init_ring(&rconn->rx_ring, RDG_MIN_CREDITS);
	rconn->send_chain_tail = &rconn->send_chain;
	rconn->initiator_depth = MAX_OUTSTANDING_READS;
	rconn->responder_resources = MAX_OUTSTANDING_READS;
	rdg_rdma_init_transfers(&rconn->transfers);
	rdg_rdma_init_admission(&rconn->admission);
	init_completion(&rconn->connect_done);
	INIT_LIST_HEAD(&rconn->device_node);
	INIT_WORK(&rconn->mr_pool_work, rdg_rdma_update_mr_pool);
	INIT_DELAYED_WORK(&rconn->ring_work, rdg_rdma_supply_rings);
	INIT_WORK(&rconn->setup_work, rdg_rdma_setup_conn);
	INIT_WORK(&rconn->teardown_work, tear_down_conn);
	peer->nr_conns++;
	rdg_stat_inc(RDG_STAT_LIVE_CONNS);
	return &rconn->conn;
}

/* Freeing waits for an RCU grace period, since the irq_poll softirq may still access @rconn. */
void rdg_rdma_free_conn(struct rdg_rdma_conn *rconn)
{
	lockdep_assert_held(&rconn->peer->lock);
	rconn->peer->nr_conns--;
	rdg_stat_dec(RDG_STAT_LIVE_CONNS);
	kfree_rcu(rconn, rcu);
}

/*
 * Destroying the CM ID would cancel its path query, and ib_sa_cancel_query() uses the query's
 * buffer even if a reply has just freed it. So the route event calls this again.
 */
void rdg_rdma_schedule_teardown(struct rdg_rdma_conn *rconn)
{
	if (!rdg_rdma_is_open(rconn) && !rconn->is_resolving_route)
		queue_work(rdg_slow_wq, &rconn->teardown_work);
}

/* Close @rconn with the positive errno @error. The caller must not hold the peer's lock. */
void rdg_rdma_fail_conn(struct rdg_rdma_conn *rconn, int error)
{
	struct rdg_peer *peer = rconn->peer;

	rdg_peer_lock(peer);
	rdg_conn_close(&rconn->conn, error);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
}

/*
 * Start the setup of a connection that leaves RDG_CONN_NEW, and the teardown of a closed one.
 *
 * rdma_notify() is deliberately not called when a frame arrives before the CM handshake has
 * finished; the handshake completes without it. After rdma_notify(), a prompt disconnect would
 * leave ib_cm retransmitting its reply, and rdma_destroy_id() blocked, for over a minute.
 */
static void handle_state_change(struct rdg_conn *conn, enum rdg_conn_state old_state)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);

	if (old_state == RDG_CONN_CONNECTING)
		rdg_rdma_end_admission(rconn);
	if (old_state == RDG_CONN_NEW) {
		rdg_peer_hold(rconn->peer);
		if (conn->is_initiator)
			rdg_rdma_request_admission(rconn);
		else
			queue_work(rdg_slow_wq, &rconn->setup_work);
	} else if (conn->state == RDG_CONN_CLOSED) {
		rconn->peer->nr_closing_conns++;
		rdg_rdma_mark_draining(rconn);
		rdg_rdma_schedule_teardown(rconn);
	}
}

static void get_conn_info(const struct rdg_conn *conn, struct rds6_info_rdma_connection *info)
{
	const struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);

	rdma_read_gids(rconn->cm_id, (union ib_gid *)info->src_gid, (union ib_gid *)info->dst_gid);
	info->tos = conn->tos;
	info->max_send_wr = rconn->queues.send_depth;
	info->max_recv_wr = rconn->rx_ring.depth;
	info->max_send_sge = rconn->max_sges;
	info->rdma_mr_max = RDG_CHANNELS;
	info->rdma_mr_size = RDG_MAX_CHUNK_PAGES;
}

static bool exceeds_mtu(const struct rdg_conn *conn)
{
	return rdg_rdma_get_mtu_limit(rdg_conn_to_rdma(conn)->cm_id);
}

const struct rdg_transport_ops rdg_rdma_ops = {
	.conn = {
		.begin_transmit = rdg_rdma_begin_transmit,
		.alloc_frame = rdg_rdma_alloc_frame,
		.write_payload = rdg_rdma_write_payload,
		.queue_frame = rdg_rdma_queue_frame,
		.end_transmit = rdg_rdma_end_transmit,
		.prepare_mrs = rdg_rdma_prepare_mrs,
		.get_segment_len = rdg_rdma_get_segment_len,
		.register_mr = rdg_rdma_register_mr,
		.invalidate_mr = rdg_rdma_invalidate_mr,
	},
	.find_port = rdg_rdma_find_port,
	.create_listener = rdg_rdma_create_listener,
	.update_listener = rdg_rdma_update_listener,
	.destroy_listener = rdg_rdma_destroy_listener,
	.alloc_conn = rdg_rdma_alloc_conn,
	.handle_state_change = handle_state_change,
	.poll = rdg_rdma_poll,
	.exceeds_mtu = exceeds_mtu,
	.get_info = get_conn_info,
	.queue_transfer = rdg_rdma_queue_transfer,
	.uses_region = rdg_rdma_uses_region,
};
