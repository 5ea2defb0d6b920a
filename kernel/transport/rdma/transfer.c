// SPDX-License-Identifier: GPL-2.0
/*
 * The target's side of a transfer: moves data between a region and the initiator's segment
 * with rdma_rw. A read operation takes an RDMA WRITE, and a write operation an RDMA READ.
 */
#include <rdma/rw.h>

#include "base/stats.h"
#include "base/workqueue.h"
#include "memory/region.h"
#include "transport/rdma/conn.h"

/*
 * The result of a read operation is sent before its RDMA WRITE completes, so the initiator can
 * reuse a channel that still has a transfer.
 */
#define MAX_TRANSFERS		(4 * RDG_CHANNELS)
#define MAX_BATCHED_RESULTS	8

/*
 * One chunk of an operation. It moves through the lists of struct rdg_transfer_state under the
 * peer's lock, and holds a reference to @region.
 */
struct transfer {
	struct list_head node;
	struct rdg_region *region;
	u64 offset;
	struct rdg_rdma_segment segment;
	u32 channel;
	enum dma_data_direction dir;
	struct ib_cqe cqe;
	struct rdma_rw_ctx ctx;
	int nr_wrs;			/* 0 until @ctx is set up */
	int nr_sg;			/* entries of @sg */
	struct scatterlist sg[];
};

static void unmap_transfer(struct rdg_rdma_conn *rconn, struct transfer *transfer)
{
	if (transfer->nr_wrs)
		rdma_rw_ctx_destroy(&transfer->ctx, rconn->queues.qp, rconn->queues.qp->port,
				    transfer->sg, transfer->nr_sg, transfer->dir);
	transfer->nr_wrs = 0;
}

static void free_transfer(struct rdg_rdma_conn *rconn, struct transfer *transfer)
{
	rdg_region_put(transfer->region);
	list_del(&transfer->node);
	rconn->transfers.count--;
	kfree(transfer);
}

/* On success, takes over the caller's reference to @region. */
int rdg_rdma_queue_transfer(struct rdg_conn *conn, u32 channel, struct rdg_region *region,
			    const struct rdg_op_request *request,
			    const struct rdg_rdma_segment *segment)
{
	size_t max_pages = DIV_ROUND_UP(segment->len, PAGE_SIZE) + 1;
	struct rdg_transfer_state *transfers = &rdg_conn_to_rdma(conn)->transfers;
	struct transfer *transfer;

	if (transfers->count == MAX_TRANSFERS)
		return -EPROTO;
	transfer = kmalloc(struct_size(transfer, sg, max_pages), GFP_ATOMIC | __GFP_NOWARN);
	if (!transfer)
		return -ENOMEM;
	rdg_stat_inc(RDG_STAT_ALLOCATIONS);
	*transfer = (struct transfer){
		.region = region,
		.offset = request->offset,
		.segment = *segment,
		.channel = channel,
		.dir = request->kind == RDG_OP_READ ? DMA_TO_DEVICE : DMA_FROM_DEVICE,
	};
	list_add_tail(&transfer->node, &transfers->pending);
	transfers->count++;
	queue_work(rdg_fast_wq, &transfers->prepare_work);
	return 0;
}

/*
 * Report the results of completed write operations. A frame costs as much as a short transfer,
 * so batch up to MAX_BATCHED_RESULTS while the next posted transfer is a short write too.
 */
static void report_write_results(struct rdg_rdma_conn *rconn)
{
	struct rdg_transfer_state *transfers = &rconn->transfers;
	struct transfer *next;

	next = list_first_entry_or_null(&transfers->posted, struct transfer, node);
	if (next && next->dir == DMA_FROM_DEVICE && next->segment.len <= RDG_MAX_SHORT_FRAME &&
	    hweight32(transfers->unreported_channels) < MAX_BATCHED_RESULTS)
		return;
	for (; transfers->unreported_channels;
	     transfers->unreported_channels &= transfers->unreported_channels - 1)
		rdg_conn_complete_request(&rconn->conn, __ffs(transfers->unreported_channels),
					  RDG_OP_STATUS_OK);
}

static void complete_transfer(struct ib_cq *cq, struct ib_wc *wc)
{
	struct transfer *transfer = container_of(wc->wr_cqe, struct transfer, cqe);
	struct rdg_rdma_conn *rconn = cq->cq_context;

	rconn->transfers.nr_posted_wrs -= transfer->nr_wrs;
	rdg_stat_add(RDG_STAT_SERVED_BYTES, transfer->segment.len);
	unmap_transfer(rconn, transfer);
	if (transfer->dir == DMA_FROM_DEVICE)
		rconn->transfers.unreported_channels |= BIT(transfer->channel);
	free_transfer(rconn, transfer);
	report_write_results(rconn);
	if (!list_empty(&rconn->transfers.pending))
		queue_work(rdg_fast_wq, &rconn->transfers.prepare_work);
}

static void reject_transfer(struct rdg_rdma_conn *rconn, struct transfer *transfer,
			    enum rdg_op_status status)
{
	rdg_conn_complete_request(&rconn->conn, transfer->channel, status);
	unmap_transfer(rconn, transfer);
	free_transfer(rconn, transfer);
}

static void ignore_completion(struct ib_cq *cq, struct ib_wc *wc)
{
}

/*
 * siw passes the pages of an unsignaled RDMA WRITE to TCP by reference, and TCP may read them
 * after the region is freed. The last work request is signaled already.
 */
static void signal_all_wrs(struct ib_send_wr *wr)
{
	static struct ib_cqe ignored_cqe = { .done = ignore_completion };

	for (; wr->next; wr = wr->next) {
		wr->wr_cqe = &ignored_cqe;
		wr->send_flags |= IB_SEND_SIGNALED;
	}
}

static void start_transfer(struct rdg_rdma_conn *rconn, struct transfer *transfer)
{
	struct ib_qp *qp = rconn->queues.qp;
	struct ib_send_wr *wrs = rdma_rw_ctx_wrs(&transfer->ctx, qp, qp->port, &transfer->cqe,
						 NULL);

	transfer->cqe.done = complete_transfer;
	rconn->transfers.nr_posted_wrs += transfer->nr_wrs;
	list_move_tail(&transfer->node, &rconn->transfers.posted);
	if (transfer->dir == DMA_TO_DEVICE) {
		if (ib_uses_virt_dma(rconn->device) && rdma_protocol_iwarp(rconn->device, qp->port))
			signal_all_wrs(wrs);
		/* The data of an RDMA WRITE arrives before the SEND that has the result. */
		rdg_conn_complete_request(&rconn->conn, transfer->channel, RDG_OP_STATUS_OK);
	}
	rdg_rdma_chain_send_wrs(rconn, wrs);
}

/* Chain the prepared transfers that fit in the send queue, ahead of the next frames. */
void rdg_rdma_start_transfers(struct rdg_rdma_conn *rconn)
{
	struct rdg_transfer_state *transfers = &rconn->transfers;
	struct transfer *transfer, *next;

	list_for_each_entry_safe(transfer, next, &transfers->prepared, node) {
		if (READ_ONCE(transfer->region->is_dead)) {
			reject_transfer(rconn, transfer, RDG_OP_STATUS_NO_REGION);
			queue_work(rdg_fast_wq, &transfers->prepare_work);
			continue;
		}
		if (rconn->peer->nr_draining_conns ||
		    transfers->nr_posted_wrs + transfer->nr_wrs > RDG_MAX_TRANSFER_WRS)
			return;
		start_transfer(rconn, transfer);
	}
}

/*
 * Map @transfer and build its work requests. Returns -EAGAIN if rdma_rw has no free MR, and
 * -EINVAL if the device cannot map the memory.
 */
static int prepare_transfer(struct rdg_rdma_conn *rconn, struct transfer *transfer)
{
	const struct rdg_rdma_segment *segment = &transfer->segment;
	struct ib_qp *qp = rconn->queues.qp;
	int ret;

	if (rdg_rdma_should_fail())
		return -ENOMEM;
	transfer->nr_sg = rdg_rdma_fill_sg(rconn->device, transfer->sg, transfer->region->pins,
					   transfer->offset, segment->len);
	ret = rdma_rw_ctx_init(&transfer->ctx, qp, qp->port, transfer->sg, transfer->nr_sg, 0,
			       segment->addr, segment->key, transfer->dir);
	if (ret < 0)
		return ret;
	transfer->nr_wrs = ret;
	return ret > RDG_MAX_TRANSFER_WRS ? -EINVAL : 0;
}

/*
 * rdma_rw may sleep, so the peer's lock is dropped for each transfer. Only this function
 * removes entries from the pending list while it runs, so the first one stays valid.
 */
static void prepare_transfers(struct work_struct *work)
{
	struct rdg_rdma_conn *rconn = container_of(work, struct rdg_rdma_conn,
						   transfers.prepare_work);
	struct rdg_transfer_state *transfers = &rconn->transfers;
	struct transfer *transfer;
	int err = 0;

	rdg_peer_lock(rconn->peer);
	/*
	 * A bounce buffer starts as a copy of the region, so even mapping must wait until no
	 * draining connection can write to that.
	 */
	while (!err && rdg_rdma_is_open(rconn) && !list_empty(&transfers->pending) &&
	       !rconn->peer->nr_draining_conns) {
		transfer = list_first_entry(&transfers->pending, struct transfer, node);
		/* No rdg_peer_transmit() yet, so that the whole batch shares frames. */
		rdg_peer_unlock(rconn->peer);
		err = prepare_transfer(rconn, transfer);
		rdg_peer_lock(rconn->peer);
		if (!err) {
			list_move_tail(&transfer->node, &transfers->prepared);
		} else if (err == -EINVAL && rdg_rdma_is_open(rconn)) {
			/* Closing would not help: it would fail on the next connection too. */
			reject_transfer(rconn, transfer, RDG_OP_STATUS_UNMAPPABLE);
			err = 0;
		}
	}
	/* After -EAGAIN, complete_transfer() requeues this work when it has freed an MR. */
	if (err && err != -EAGAIN)
		rdg_conn_close(&rconn->conn, -err);
	rdg_peer_transmit(rconn->peer);
	rdg_peer_unlock(rconn->peer);
}

void rdg_rdma_init_transfers(struct rdg_transfer_state *transfers)
{
	INIT_LIST_HEAD(&transfers->pending);
	INIT_LIST_HEAD(&transfers->prepared);
	INIT_LIST_HEAD(&transfers->posted);
	INIT_WORK(&transfers->prepare_work, prepare_transfers);
}

/*
 * Called when @rconn closes. Until its queue pair is destroyed, a transfer or its bounce
 * buffer may still write to a region, so the peer's other connections must start no transfer.
 */
void rdg_rdma_mark_draining(struct rdg_rdma_conn *rconn)
{
	struct rdg_transfer_state *transfers = &rconn->transfers;

	lockdep_assert_held(&rconn->peer->lock);
	transfers->draining = transfers->count;
	rconn->peer->nr_draining_conns += transfers->draining;
}

/*
 * Unmap all transfers. rdma_rw_ctx_destroy() needs the queue pair, so that is flushed
 * first, and destroyed only later.
 */
void rdg_rdma_stop_transfers(struct rdg_rdma_conn *rconn)
{
	struct rdg_transfer_state *transfers = &rconn->transfers;
	struct transfer *transfer;

	cancel_work_sync(&transfers->prepare_work);
	if (!list_empty(&transfers->posted))
		rdg_rdma_flush_send_queue(rconn);
	list_splice_init(&transfers->pending, &transfers->posted);
	list_splice_init(&transfers->prepared, &transfers->posted);
	list_for_each_entry(transfer, &transfers->posted, node)
		unmap_transfer(rconn, transfer);
}

/*
 * Free all transfers, and resume those of the peer's other connections. Call after the queue
 * pair is destroyed.
 */
void rdg_rdma_destroy_transfers(struct rdg_rdma_conn *rconn)
{
	struct rdg_transfer_state *transfers = &rconn->transfers;
	struct transfer *transfer, *next;
	struct rdg_conn *conn;

	list_for_each_entry_safe(transfer, next, &transfers->posted, node)
		free_transfer(rconn, transfer);
	rdg_peer_lock(rconn->peer);
	rconn->peer->nr_draining_conns -= transfers->draining;
	list_for_each_entry(conn, &rconn->peer->assoc.conns, node)
		if (!list_empty(&rdg_conn_to_rdma(conn)->transfers.pending))
			queue_work(rdg_fast_wq, &rdg_conn_to_rdma(conn)->transfers.prepare_work);
	rdg_peer_transmit(rconn->peer);
	rdg_peer_unlock(rconn->peer);
}

static bool list_uses_region(struct list_head *transfers, const struct rdg_region *region)
{
	struct transfer *transfer;

	list_for_each_entry(transfer, transfers, node)
		if (transfer->region == region)
			return true;
	return false;
}

bool rdg_rdma_uses_region(const struct rdg_conn *conn, const struct rdg_region *region)
{
	struct rdg_transfer_state *transfers = &rdg_conn_to_rdma(conn)->transfers;

	return list_uses_region(&transfers->pending, region) ||
	       list_uses_region(&transfers->prepared, region) ||
	       list_uses_region(&transfers->posted, region);
}
