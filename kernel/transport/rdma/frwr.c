// SPDX-License-Identifier: GPL-2.0
/*
 * The initiator's side of a transfer: registers the memory of one chunk with a fast
 * registration work request (FRWR), and invalidates it afterwards. Each connection has its own
 * protection domain, so only its peer can use the rkey.
 */
#include "base/workqueue.h"
#include "memory/operation.h"
#include "transport/rdma/conn.h"

/* The MR of one channel, and the state of its current registration. */
struct frwr {
	struct ib_mr *mr;
	struct ib_cqe inv_cqe;
	struct ib_reg_wr reg_wr;
	struct ib_send_wr inv_wr;
	enum dma_data_direction dir;
	bool in_use;
	bool unmappable;		/* ib_map_mr_sg() failed; a retry would fail too */
	int nr_sg;			/* entries of @sg, or 0 if it is not mapped */
	struct scatterlist sg[RDG_MAX_CHUNK_PAGES];
};

/* Allocated at a connection's first operation, and guarded by the peer's lock. */
struct rdg_mr_pool {
	bool refuses_local_inv;		/* the driver cannot post IB_WR_LOCAL_INV */
	u32 channels_to_replace;	/* a bit for each MR that mr_pool_work has to replace */
	struct frwr frwrs[RDG_CHANNELS];
};

/*
 * A bounce buffer does not keep the offset in a page, and is page-aligned only if it has a page or
 * more. So an MR can join only fragments of whole pages, and any other is a segment of its own.
 */
static u32 get_bounced_segment_len(struct rdg_pins *pins, u64 offset, u32 max_len)
{
	u32 len = 0;

	while (len < max_len) {
		struct bio_vec fragment = rdg_pins_get_fragment(pins, offset + len, max_len - len);

		if (offset_in_page(fragment.bv_offset | fragment.bv_len))
			return len ? len : fragment.bv_len;
		len += fragment.bv_len;
	}
	return len;
}

u32 rdg_rdma_get_segment_len(const struct rdg_conn *conn, struct rdg_op *op, u64 offset,
			     u32 max_len)
{
	struct rdg_pins *pins = rdg_op_to_operation(op)->pins;
	u32 len = 0;

	if (rdg_conn_to_rdma(conn)->rdev->uses_bounce_buffers)
		return get_bounced_segment_len(pins, offset, max_len);
	while (len < max_len && !pins->is_single_range) {
		struct bio_vec fragment = rdg_pins_get_fragment(pins, offset + len, max_len - len);

		/* An MR cannot have gaps, so inner boundaries must be page-aligned. */
		if (len && fragment.bv_offset)
			return len;
		len += fragment.bv_len;
		if (offset_in_page(fragment.bv_offset + fragment.bv_len))
			return len;
	}
	return max_len;
}

/* Return whether one MR of @device can cover any chunk. */
static bool has_long_mrs(const struct ib_device *device)
{
	return device->attrs.max_fast_reg_page_list_len >= RDG_MAX_CHUNK_PAGES;
}

/*
 * Fill @sg with @len bytes of @pins from @offset. Returns the number of entries, which is at most
 * RDG_MAX_CHUNK_PAGES. If rdma_rw may need several MRs, it takes each entry to be one page.
 */
int rdg_rdma_fill_sg(const struct ib_device *device, struct scatterlist *sg, struct rdg_pins *pins,
		     u64 offset, u32 len)
{
	int nr_sg = 0;

	while (len) {
		struct bio_vec fragment = rdg_pins_get_fragment(pins, offset, len);

		if (!has_long_mrs(device))
			fragment.bv_len = min_t(u32, fragment.bv_len,
						PAGE_SIZE - fragment.bv_offset);
		memset(&sg[nr_sg], 0, sizeof(*sg));
		sg_set_page(&sg[nr_sg++], fragment.bv_page, fragment.bv_len, fragment.bv_offset);
		offset += fragment.bv_len;
		len -= fragment.bv_len;
	}
	sg_mark_end(&sg[nr_sg - 1]);
	return nr_sg;
}

bool rdg_rdma_prepare_mrs(const struct rdg_conn *conn)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);

	if (!rconn->mr_pool)
		queue_work(rdg_slow_wq, &rconn->mr_pool_work);
	return rconn->mr_pool;
}

static void unmap_frwr(struct rdg_rdma_conn *rconn, struct frwr *frwr)
{
	if (!frwr->nr_sg)
		return;
	ib_dma_unmap_sg(rconn->device, frwr->sg, frwr->nr_sg, frwr->dir);
	frwr->nr_sg = 0;
}

static int map_frwr(struct rdg_rdma_conn *rconn, struct frwr *frwr, const struct rdg_chunk *chunk)
{
	int nr_sg = rdg_rdma_fill_sg(rconn->device, frwr->sg, rdg_op_to_operation(chunk->op)->pins,
				     chunk->op_offset, chunk->len);
	int nr_mapped;

	if (rdg_rdma_should_fail())
		return -ENOMEM;
	nr_mapped = ib_dma_map_sg(rconn->device, frwr->sg, nr_sg, frwr->dir);
	if (!nr_mapped)
		return -ENOMEM;
	frwr->nr_sg = nr_sg;
	frwr->unmappable =
		ib_map_mr_sg(frwr->mr, frwr->sg, nr_mapped, NULL, PAGE_SIZE) != nr_mapped;
	if (frwr->unmappable)
		return -EIO;
	/* Do not disclose the DMA address to the peer. */
	frwr->mr->iova = offset_in_page(frwr->mr->iova);
	return 0;
}

void rdg_rdma_register_mr(struct rdg_conn *conn, u32 channel, const struct rdg_chunk *chunk,
			  struct rdg_rdma_segment *segment)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);
	struct frwr *frwr = &rconn->mr_pool->frwrs[channel];
	bool is_read = chunk->op->request.kind == RDG_OP_READ;
	struct ib_mr *mr = frwr->mr;

	frwr->in_use = true;
	frwr->dir = is_read ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	if (!rconn->send_chain_error)
		rconn->send_chain_error = map_frwr(rconn, frwr, chunk);

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	frwr->reg_wr = (struct ib_reg_wr){
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.key = mr->rkey,
		.access = is_read ? IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE :
				    IB_ACCESS_REMOTE_READ,
	};
	rdg_rdma_chain_send_wrs(rconn, &frwr->reg_wr.wr);
	segment->addr = mr->iova;
	segment->key = mr->rkey;
}

/* Return the channel of @frwr to the protocol. If the chunk was unmappable, fail its flow. */
static void release_frwr(struct rdg_rdma_conn *rconn, struct frwr *frwr)
{
	struct rdg_assoc *assoc = &rconn->peer->assoc;
	u32 channel = frwr - rconn->mr_pool->frwrs;

	if (frwr->unmappable && assoc->channels.chunks[channel].op->flow)
		rdg_txflow_fail(assoc->channels.chunks[channel].op->flow, EIO);
	frwr->in_use = false;
	rdg_chunk_handle_mr_invalidated(assoc, channel);
}

static void complete_invalidation(struct ib_cq *cq, struct ib_wc *wc)
{
	struct frwr *frwr = container_of(wc->wr_cqe, struct frwr, inv_cqe);

	unmap_frwr(cq->cq_context, frwr);
	release_frwr(cq->cq_context, frwr);
}

/* Without LOCAL_INV, only deregistration invalidates a key, and that sleeps. */
static void schedule_mr_replacement(struct rdg_rdma_conn *rconn, u32 channel)
{
	rconn->mr_pool->channels_to_replace |= BIT(channel);
	queue_work(rdg_slow_wq, &rconn->mr_pool_work);
}

/* The driver has refused to post @wr, which rdg_rdma_invalidate_mr() chained. */
void rdg_rdma_handle_refused_invalidation(struct rdg_rdma_conn *rconn, struct ib_send_wr *wr)
{
	struct frwr *frwr = container_of(wr, struct frwr, inv_wr);

	rconn->mr_pool->refuses_local_inv = true;
	schedule_mr_replacement(rconn, frwr - rconn->mr_pool->frwrs);
}

void rdg_rdma_invalidate_mr(struct rdg_conn *conn, u32 channel)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);
	struct frwr *frwr = &rconn->mr_pool->frwrs[channel];

	if (unlikely(rconn->mr_pool->refuses_local_inv)) {
		schedule_mr_replacement(rconn, channel);
		return;
	}
	frwr->inv_cqe.done = complete_invalidation;
	frwr->inv_wr = (struct ib_send_wr){
		.wr_cqe = &frwr->inv_cqe,
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = frwr->mr->rkey,
	};
	rdg_rdma_chain_send_wrs(rconn, &frwr->inv_wr);
}

static void deregister_mrs(struct rdg_mr_pool *pool)
{
	int i;

	for (i = 0; i < RDG_CHANNELS && pool->frwrs[i].mr; i++)
		ib_dereg_mr(pool->frwrs[i].mr);
}

static struct ib_mr *alloc_mr(struct rdg_rdma_conn *rconn)
{
	return ib_alloc_mr(rconn->pd, IB_MR_TYPE_MEM_REG, RDG_MAX_CHUNK_PAGES);
}

static struct rdg_mr_pool *alloc_mr_pool(struct rdg_rdma_conn *rconn)
{
	struct rdg_mr_pool *pool = kvzalloc(sizeof(*pool), GFP_KERNEL);
	int i;

	if (!pool)
		return NULL;
	/* hns also warns when it refuses, so it is not tried. */
	pool->refuses_local_inv = rconn->device->ops.driver_id == RDMA_DRIVER_HNS;
	for (i = 0; i < RDG_CHANNELS; i++) {
		struct ib_mr *mr = alloc_mr(rconn);

		if (IS_ERR(mr)) {
			deregister_mrs(pool);
			kvfree(pool);
			return NULL;
		}
		pool->frwrs[i].mr = mr;
	}
	return pool;
}

static void fail_flows_with_ops(struct rdg_rdma_conn *rconn)
{
	struct rdg_txflow *flow, *next;

	list_for_each_entry_safe(flow, next, &rconn->peer->assoc.channels.flows, op_node)
		if (flow->flow_queue == &rconn->conn.flow_queue)
			rdg_txflow_fail(flow, EOPNOTSUPP);
}

static void create_mr_pool(struct rdg_rdma_conn *rconn)
{
	bool has_frwr = (rconn->device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) &&
			has_long_mrs(rconn->device);
	struct rdg_mr_pool *pool;

	pool = has_frwr ? alloc_mr_pool(rconn) : NULL;
	rdg_peer_lock(rconn->peer);
	rconn->mr_pool = pool;
	if (!has_frwr)
		fail_flows_with_ops(rconn);
	else if (!pool)
		rdg_conn_close(&rconn->conn, ENOMEM);
	rdg_peer_transmit(rconn->peer);
	rdg_peer_unlock(rconn->peer);
}

/* The channel of @frwr is still busy, so nothing else uses its MR. */
static int replace_mr(struct rdg_rdma_conn *rconn, struct frwr *frwr)
{
	struct ib_mr *mr = alloc_mr(rconn);
	int err;

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	err = ib_dereg_mr(frwr->mr);
	if (err) {
		ib_dereg_mr(mr);
		return err;
	}
	frwr->mr = mr;
	unmap_frwr(rconn, frwr);
	return 0;
}

/* After a failure, the teardown of the connection releases the channels. */
static void replace_mrs(struct rdg_rdma_conn *rconn)
{
	struct rdg_mr_pool *pool = rconn->mr_pool;

	rdg_peer_lock(rconn->peer);
	while (pool->channels_to_replace && rdg_rdma_is_open(rconn)) {
		u32 channel = __ffs(pool->channels_to_replace);
		int err;

		pool->channels_to_replace &= ~BIT(channel);
		rdg_peer_unlock(rconn->peer);
		err = replace_mr(rconn, &pool->frwrs[channel]);
		rdg_peer_lock(rconn->peer);
		if (err)
			rdg_conn_close(&rconn->conn, -err);
		else
			release_frwr(rconn, &pool->frwrs[channel]);
		rdg_peer_transmit(rconn->peer);
	}
	rdg_peer_unlock(rconn->peer);
}

/* The function of mr_pool_work. */
void rdg_rdma_update_mr_pool(struct work_struct *work)
{
	struct rdg_rdma_conn *rconn = container_of(work, struct rdg_rdma_conn, mr_pool_work);

	if (rconn->mr_pool)
		replace_mrs(rconn);
	else
		create_mr_pool(rconn);
}

/*
 * Call after the queue pair is destroyed. The chunks that were still registered can then be
 * retried on another connection.
 */
void rdg_rdma_destroy_mr_pool(struct rdg_rdma_conn *rconn)
{
	struct rdg_mr_pool *pool = rconn->mr_pool;
	int i;

	if (!pool)
		return;
	deregister_mrs(pool);
	for (i = 0; i < RDG_CHANNELS; i++)
		unmap_frwr(rconn, &pool->frwrs[i]);
	rdg_peer_lock(rconn->peer);
	for (i = 0; i < RDG_CHANNELS; i++)
		if (pool->frwrs[i].in_use)
			release_frwr(rconn, &pool->frwrs[i]);
	rdg_peer_transmit(rconn->peer);
	rdg_peer_unlock(rconn->peer);
	kvfree(pool);
}
