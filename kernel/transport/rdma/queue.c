// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's queue pair and completion queue (CQ): creation, polling and destruction.
 *
 * ib_alloc_cq() is not used, since it makes one callback for each completion and cannot share
 * the CQ with a busy poller. Here a whole batch is handled under the peer's lock, which keeps
 * completions in order whichever context polls, and the resulting work requests share one
 * doorbell.
 */
#include <linux/delay.h>

#include "base/settings.h"
#include "base/stats.h"
#include "transport/rdma/conn.h"

#define POLL_WEIGHT		64
#define MIN_INLINE_BYTES	64
#define FLUSH_TIMEOUT_JIFFIES	(10 * HZ)

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
DECLARE_FAULT_ATTR(rdg_fail_device);
#endif

static void handle_completion(struct rdg_rdma_conn *rconn, struct ib_wc *wc)
{
	/* A reject flushes the queues before its CM event. Wait for that, as it has the reason. */
	if (wc->status == IB_WC_WR_FLUSH_ERR && rconn->conn.state == RDG_CONN_CONNECTING)
		return;
	/* Teardown frees the buffers that are still posted, so closing suffices on an error. */
	if (wc->status != IB_WC_SUCCESS)
		rdg_conn_close(&rconn->conn, wc->status == IB_WC_RETRY_EXC_ERR ? ETIMEDOUT : EIO);
	else if (wc->opcode == IB_WC_RECV)
		rdg_rdma_complete_recv(rconn, wc->byte_len);
	else if (wc->opcode == IB_WC_SEND)
		rdg_rdma_complete_send(rconn);
	else if (wc->wr_cqe)
		wc->wr_cqe->done(rconn->queues.cq, wc);
	else
		rdg_conn_close(&rconn->conn, EPROTO);
}

/* Handle up to RDG_POLL_BATCH completions under the peer's lock. Returns their number. */
static int poll_batch(struct rdg_rdma_conn *rconn)
{
	int count, i;

	if (!rconn->conn.has_queues || !rdg_rdma_is_open(rconn))
		return 0;
	/* The peer's revalidate_work also suspends it, but may run only after the next frame. */
	if (unlikely(READ_ONCE(rconn->peer->local_addr_deleted))) {
		rdg_assoc_set_suspended(&rconn->peer->assoc, true);
		return 0;
	}
	count = ib_poll_cq(rconn->queues.cq, RDG_POLL_BATCH, rconn->wcs);
	if (count < 0) {
		rdg_conn_close(&rconn->conn, EIO);
		return 0;
	}
	for (i = 0; i < count && rdg_rdma_is_open(rconn); i++)
		handle_completion(rconn, &rconn->wcs[i]);
	rdg_stat_add(RDG_STAT_COMPLETIONS, count);
	return count;
}

/* Handle all queued completions. The peer has disconnected, so their number is bounded. */
void rdg_rdma_drain_cq(struct rdg_rdma_conn *rconn)
{
	while (poll_batch(rconn))
		;
}

void rdg_rdma_poll(struct rdg_conn *conn)
{
	poll_batch(rdg_conn_to_rdma(conn));
}

static void arm_cq(struct rdg_rdma_conn *rconn, bool solicited_only)
{
	enum ib_cq_notify_flags flags = solicited_only ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP;

	rconn->solicited_only = solicited_only;
	if (ib_req_notify_cq(rconn->queues.cq, flags | IB_CQ_REPORT_MISSED_EVENTS) > 0)
		irq_poll_sched(&rconn->poller);
}

/* Make send completions raise an interrupt too. */
void rdg_rdma_arm_cq_all(struct rdg_rdma_conn *rconn)
{
	if (rconn->solicited_only)
		arm_cq(rconn, false);
}

/*
 * iWARP is excluded: siw never marks a receive as solicited, and in-tree RDS has exercised
 * solicited-only interrupts on InfiniBand and RoCE alone.
 */
static bool can_arm_solicited_only(const struct rdg_rdma_conn *rconn)
{
	return rconn->conn.has_queues && !rdg_rdma_is_send_irq_needed(rconn) &&
	       !rdma_protocol_iwarp(rconn->device, rconn->queues.qp->port);
}

static void stop_polling(struct rdg_rdma_conn *rconn)
{
	irq_poll_complete(&rconn->poller);
	if (rdg_rdma_is_open(rconn))
		arm_cq(rconn, can_arm_solicited_only(rconn));
}

static int run_poller(struct irq_poll *poller, int budget)
{
	struct rdg_rdma_conn *rconn = container_of(poller, struct rdg_rdma_conn, poller);
	struct rdg_peer *peer = rconn->peer;
	int total = 0, count;

	do {
		rdg_peer_lock(peer);
		count = poll_batch(rconn);
		total += count;
		if (count < RDG_POLL_BATCH)
			stop_polling(rconn);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	} while (count == RDG_POLL_BATCH && total < budget);
	return total;
}

static void handle_cq_interrupt(struct ib_cq *cq, void *context)
{
	struct rdg_rdma_conn *rconn = context;

	irq_poll_sched(&rconn->poller);
}

/*
 * The lanes of a peer get consecutive vectors. Drivers give their first vectors to the CPUs of the
 * device's NUMA node, with cpumask_local_spread(), so only those are used.
 */
static u32 select_vector(const struct rdg_rdma_conn *rconn)
{
	int node = ibdev_to_node(rconn->device);
	u32 nr_local_cpus = node == NUMA_NO_NODE ? 0 : nr_cpus_node(node);

	return (rconn->peer->primary->assoc.handle + rconn->peer->assoc.lane) %
	       min_not_zero(nr_local_cpus, (u32)rconn->device->num_comp_vectors);
}

static int create_cq(struct rdg_rdma_conn *rconn)
{
	struct ib_cq_init_attr attr = {
		.cqe = rconn->queues.send_depth + 2 * RDG_MAX_RW_CTXS + rconn->rx_ring.depth,
		.comp_vector = select_vector(rconn),
	};
	struct ib_cq *cq;

	static_assert(POLL_WEIGHT % RDG_POLL_BATCH == 0);
	irq_poll_init(&rconn->poller, POLL_WEIGHT, run_poller);
	cq = ib_create_cq(rconn->device, handle_cq_interrupt, NULL, rconn, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	rconn->queues.cq = cq;
	return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
}

static u32 get_max_sges(const struct ib_device *device)
{
	return min_t(u32, device->attrs.max_send_sge, RDG_MAX_SGES);
}

static int try_create_qp(struct rdg_rdma_conn *rconn, u32 max_inline)
{
	struct ib_qp_init_attr attr = {
		.send_cq = rconn->queues.cq,
		.recv_cq = rconn->queues.cq,
		/* rdma_rw adds at least one work request for each context. */
		.cap.max_send_wr = rconn->queues.send_depth - RDG_MAX_RW_CTXS,
		.cap.max_rdma_ctxs = RDG_MAX_RW_CTXS,
		.cap.max_recv_wr = rconn->rx_ring.depth,
		.cap.max_send_sge = get_max_sges(rconn->device),
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = max_inline,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	int err = rdma_create_qp(rconn->cm_id, rconn->pd, &attr);

	if (err)
		return err;
	rconn->max_inline = min(max_inline, attr.cap.max_inline_data);
	rconn->queues.qp = rconn->cm_id->qp;
	return 0;
}

/*
 * No device attribute gives the inline limit, so retry with less until creation succeeds. Some
 * drivers log each refusal, so the limit is kept, unless the failure may have been transient.
 */
static int create_qp(struct rdg_rdma_conn *rconn)
{
	u32 max_inline = READ_ONCE(rconn->rdev->max_inline);
	bool was_refused = false;
	int err;

	while ((err = try_create_qp(rconn, max_inline)) && max_inline) {
		was_refused = err == -EINVAL;
		max_inline = max_inline > MIN_INLINE_BYTES ? max_inline / 2 : 0;
	}
	if (!err && was_refused)
		WRITE_ONCE(rconn->rdev->max_inline, max_inline);
	return err;
}

/* After a failure, the caller frees the partial state with rdg_rdma_destroy_queues(). */
int rdg_rdma_create_queues(struct rdg_rdma_conn *rconn)
{
	const struct ib_device_attr *limits = &rconn->device->attrs;
	struct ib_pd *pd = ib_alloc_pd(rconn->device, 0);
	int err;

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	rconn->pd = pd;
	/* A bounce buffer is a copy too, so frames are then not gathered, which maps less. */
	rconn->max_sges = rconn->rdev->uses_bounce_buffers ? 1 : get_max_sges(rconn->device);
	rconn->tx_ring.depth = rdg_get_setting(proto.inflight_frames);
	rconn->rx_ring.depth = min_t(u32, limits->max_qp_wr, rdg_get_setting(proto.receive_frames));
	/* Each channel may have a registration and an invalidation posted. A flush takes one. */
	rconn->queues.send_depth = rconn->tx_ring.depth + 2 * RDG_CHANNELS +
				   RDG_MAX_TRANSFER_WRS + 1;
	if (rconn->queues.send_depth > limits->max_qp_wr)
		return -EOPNOTSUPP;
	err = create_cq(rconn);
	if (err)
		return err;
	err = create_qp(rconn);
	if (err)
		return err;
	err = rdg_rdma_create_rx_ring(rconn);
	if (err)
		return err;
	return rdg_rdma_create_tx_ring(rconn);
}

/* Discard the completions that are queued. Returns whether that of @marker was among them. */
static bool poll_for_marker(struct rdg_rdma_conn *rconn, const struct ib_cqe *marker)
{
	struct ib_wc wc;

	while (ib_poll_cq(rconn->queues.cq, 1, &wc) > 0)
		if (wc.wr_cqe == marker)
			return true;
	return false;
}

/*
 * Stop the queue pair of a closed connection, and wait until the device has finished with
 * every send work request. On cxgb4 the move to the error state only starts that. This does
 * what ib_drain_sq() does for a CQ from ib_alloc_cq().
 */
void rdg_rdma_flush_send_queue(struct rdg_rdma_conn *rconn)
{
	static struct ib_cqe marker;
	struct ib_rdma_wr wr = {
		.wr = {
			.wr_cqe = &marker,
			.opcode = IB_WR_RDMA_WRITE,
			.send_flags = IB_SEND_SIGNALED,
		},
	};
	unsigned long deadline_jiffies = jiffies + FLUSH_TIMEOUT_JIFFIES;
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	/* cxgb4 refuses this for a queue pair that is already on its way to the error state. */
	ib_modify_qp(rconn->queues.qp, &attr, IB_QP_STATE);
	if (ib_post_send(rconn->queues.qp, &wr.wr, NULL))
		return;
	while (!poll_for_marker(rconn, &marker) && time_before(jiffies, deadline_jiffies))
		usleep_range(500, 1000);
}

/* No drain is needed: once the queue pair is destroyed, the device accesses no buffer. */
void rdg_rdma_destroy_queues(struct rdg_rdma_conn *rconn)
{
	if (rconn->queues.cq)
		irq_poll_disable(&rconn->poller);
	if (rconn->queues.qp) {
		ib_destroy_qp(rconn->queues.qp);
		rdg_rdma_flush_cq_tasklets(rconn->device);
	}
	if (rconn->queues.cq)
		ib_destroy_cq(rconn->queues.cq);
	rdg_rdma_destroy_transfers(rconn);
	rdg_rdma_destroy_mr_pool(rconn);
	rdg_rdma_destroy_tx_ring(rconn);
	rdg_rdma_destroy_rx_ring(rconn);
	if (rconn->pd)
		ib_dealloc_pd(rconn->pd);
}
