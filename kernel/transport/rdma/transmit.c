// SPDX-License-Identifier: GPL-2.0
/*
 * The send queue. Small payloads are copied into the frame's buffer. For a large one, that
 * range of the buffer stays unused, and the device gathers the data from the datagram's own
 * pages.
 *
 * Every frame is signaled, since its completion triggers the transmission of the datagrams
 * that have been queued since. Under load, that is one completion for many datagrams.
 */
#include <linux/highmem.h>

#include "base/buf.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/trace.h"
#include "transport/rdma/conn.h"

#define MAX_PATH_MTU		4096
#define INLINE_STEP_BYTES	32

/*
 * A frame and its work request. @fragments are the payload pages that are sent without a copy.
 * Each holds a reference: to its entry in @fragment_pins for user memory, or else to its page.
 */
struct tx_buffer {
	struct rdg_ring_buffer buffer;
	struct rdg_rdma_conn *rconn;
	struct rdg_frame frame;
	u32 sge_bytes;			/* bytes of @frame that @sges cover */
	u32 nr_fragments;
	struct ib_send_wr wr;
	struct ib_sge sges[RDG_MAX_SGES];
	struct rdg_dma_mapping fragments[RDG_MAX_SGES];
	struct rdg_pins *fragment_pins[RDG_MAX_SGES];
};

static void recycle_tx_buffer(struct tx_buffer *tx)
{
	struct rdg_rdma_conn *rconn = tx->rconn;

	while (tx->nr_fragments) {
		struct rdg_dma_mapping *dma = &tx->fragments[--tx->nr_fragments];

		rdg_rdma_unmap_page(rconn->device, dma, DMA_TO_DEVICE);
		rconn->nr_zerocopy_sges -= !!tx->fragment_pins[tx->nr_fragments];
		if (tx->fragment_pins[tx->nr_fragments])
			rdg_pins_put(tx->fragment_pins[tx->nr_fragments]);
		else
			put_page(dma->bvec.bv_page);
	}
	if (!(tx->wr.send_flags & IB_SEND_INLINE))
		ib_dma_sync_single_for_cpu(rconn->device, tx->buffer.dma.addr, tx->frame.len,
					   DMA_TO_DEVICE);
	list_move(&tx->buffer.node, &rconn->tx_ring.free_list);
}

int rdg_rdma_create_tx_ring(struct rdg_rdma_conn *rconn)
{
	rconn->tx_ring.entry_size = sizeof(struct tx_buffer);
	return rdg_rdma_grow_ring(rconn, &rconn->tx_ring, GFP_KERNEL);
}

void rdg_rdma_destroy_tx_ring(struct rdg_rdma_conn *rconn)
{
	struct tx_buffer *tx, *next;

	list_for_each_entry_safe(tx, next, &rconn->tx_ring.posted, buffer.node)
		recycle_tx_buffer(tx);
	rdg_rdma_trim_ring(rconn, &rconn->tx_ring, 0);
}

static void add_sge(struct tx_buffer *tx, u64 addr, u32 len)
{
	tx->sges[tx->wr.num_sge++] = (struct ib_sge){ addr, len, tx->rconn->pd->local_dma_lkey };
	tx->sge_bytes += len;
}

/* Add an SGE for the bytes of the frame's own buffer from @tx->sge_bytes to @end, if any. */
static void add_buffer_sge(struct tx_buffer *tx, u32 end)
{
	if (end > tx->sge_bytes)
		add_sge(tx, tx->buffer.dma.addr + tx->sge_bytes, end - tx->sge_bytes);
}

/* A fragment needs up to three SGEs: for the bytes before it, itself, and the bytes after it. */
static bool can_add_fragment(const struct tx_buffer *tx)
{
	return tx->wr.num_sge + 3 <= tx->rconn->max_sges;
}

/*
 * Add @fragment to the frame at @frame_offset without a copy. @pins is NULL unless it is user
 * memory. Returns false if the caller must copy it instead.
 */
static bool map_fragment(struct tx_buffer *tx, u32 frame_offset, const struct bio_vec *fragment,
			 struct rdg_pins *pins)
{
	struct rdg_dma_mapping *dma = &tx->fragments[tx->nr_fragments];

	if (!can_add_fragment(tx) || (!pins && fragment->bv_len < rdg_get_setting(copy_bytes)))
		return false;
	dma->bvec = *fragment;
	if (rdg_rdma_map_page(tx->rconn->device, dma, DMA_TO_DEVICE))
		return false;
	if (pins)
		refcount_inc(&pins->refs);
	else
		get_page(fragment->bv_page);
	tx->fragment_pins[tx->nr_fragments++] = pins;
	tx->rconn->nr_zerocopy_sges += !!pins;
	add_buffer_sge(tx, frame_offset);
	add_sge(tx, dma->addr, fragment->bv_len);
	return true;
}

static void copy_to_frame(struct tx_buffer *tx, u32 frame_offset, const void *data, u32 len)
{
	memcpy(tx->frame.buf + frame_offset, data, len);
	rdg_stat_add(RDG_STAT_COPIED_BYTES, len);
}

/*
 * If a long frame has run out of SGEs, starting another is cheaper than copying the rest. Then
 * truncate @fragment at the end of the packet that contains @frame_offset, and return true.
 */
static bool truncate_fragment(const struct tx_buffer *tx, u32 frame_offset,
			      struct bio_vec *fragment)
{
	u32 to_packet_end = round_up(frame_offset, MAX_PATH_MTU) - frame_offset;

	if (can_add_fragment(tx) || frame_offset < RDG_MAX_SHORT_FRAME ||
	    fragment->bv_len <= to_packet_end)
		return false;
	fragment->bv_len = to_packet_end;
	return true;
}

u32 rdg_rdma_write_payload(struct rdg_frame *frame, struct rdg_msg *msg, u32 offset, u32 len)
{
	struct tx_buffer *tx = container_of(frame, struct tx_buffer, frame);
	struct rdg_buf *buf = rdg_msg_to_buf(msg);
	struct rdg_pins *pins = buf->kind == RDG_BUF_ZEROCOPY ? buf->pins : NULL;
	const u8 *inline_data = rdg_buf_get_inline_data(buf);
	struct bio_vec fragment;
	u32 written;

	if (inline_data) {
		copy_to_frame(tx, frame->len, inline_data + offset, len);
		return len;
	}
	for (written = 0; written < len; written += fragment.bv_len) {
		void *data;

		/* The sender requested zero-copy, so the rest goes in the next frame. */
		if (pins && tx->nr_fragments && !can_add_fragment(tx))
			break;
		fragment = rdg_buf_get_fragment(buf, offset + written, len - written);
		if (truncate_fragment(tx, frame->len + written, &fragment))
			len = written + fragment.bv_len;
		if (map_fragment(tx, frame->len + written, &fragment, pins))
			continue;
		data = bvec_kmap_local(&fragment);
		copy_to_frame(tx, frame->len + written, data, fragment.bv_len);
		kunmap_local(data);
	}
	return written;
}

int rdg_rdma_begin_transmit(struct rdg_conn *conn)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);
	int err = rdg_rdma_refill_rx_ring(rconn);

	if (!err && !list_empty(&rconn->transfers.prepared))
		rdg_rdma_start_transfers(rconn);
	return err;
}

struct rdg_frame *rdg_rdma_alloc_frame(struct rdg_conn *conn, bool is_long)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);
	struct rdg_ring_buffer *buffer = rdg_rdma_acquire_buffer(rconn, &rconn->tx_ring, is_long);
	struct tx_buffer *tx;

	if (!buffer) {
		/* A frame is in flight, and its completion must restart transmission. */
		rdg_rdma_arm_cq_all(rconn);
		return NULL;
	}
	tx = container_of(buffer, struct tx_buffer, buffer);
	tx->rconn = rconn;
	tx->sge_bytes = 0;
	tx->frame.buf = rdg_rdma_get_buffer_data(&tx->buffer);
	tx->frame.size = rdg_rdma_get_buffer_len(&tx->buffer);
	tx->wr = (struct ib_send_wr){
		.opcode = IB_WR_SEND,
		.sg_list = tx->sges,
		.send_flags = IB_SEND_SIGNALED | IB_SEND_SOLICITED,
	};
	return &tx->frame;
}

/* Have the device read the frame by DMA. */
static void finish_dma_frame(struct tx_buffer *tx)
{
	add_buffer_sge(tx, tx->frame.len);
	ib_dma_sync_single_for_device(tx->rconn->device, tx->buffer.dma.addr, tx->frame.len,
				      DMA_TO_DEVICE);
}

void rdg_rdma_queue_frame(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct tx_buffer *tx = container_of(frame, struct tx_buffer, frame);
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);

	if (!tx->nr_fragments && tx->frame.len <= rconn->max_inline) {
		/* The CPU copies an inline frame, so the SGE has a virtual address. */
		add_sge(tx, (uintptr_t)tx->frame.buf, tx->frame.len);
		tx->wr.send_flags |= IB_SEND_INLINE;
	} else {
		finish_dma_frame(tx);
	}
	trace_rdgram_frame_send(&rconn->conn, tx->frame.len);
	rdg_stat_inc(RDG_STAT_TX_FRAMES);
	rdg_rdma_chain_send_wrs(rconn, &tx->wr);
}

/* Append the list @wrs to the work requests that the next doorbell posts. */
void rdg_rdma_chain_send_wrs(struct rdg_rdma_conn *rconn, struct ib_send_wr *wrs)
{
	*rconn->send_chain_tail = wrs;
	while (*rconn->send_chain_tail) {
		rconn->send_chain_tail = &(*rconn->send_chain_tail)->next;
		rdg_stat_inc(RDG_STAT_WORK_REQUESTS);
	}
}

/* Some bnxt_re devices grant more inline data than they post. Lower the limit, and use DMA. */
static void handle_refused_inline(struct tx_buffer *tx)
{
	struct rdg_rdma_conn *rconn = tx->rconn;
	u32 max_inline = round_down(tx->frame.len - 1, INLINE_STEP_BYTES);

	rconn->max_inline = min(rconn->max_inline, max_inline);
	tx->wr.send_flags &= ~IB_SEND_INLINE;
	tx->wr.num_sge = 0;
	tx->sge_bytes = 0;
	finish_dma_frame(tx);
}

/* Post @chain, and work around the requests that the driver refuses. It has posted those before. */
static int post_chain(struct rdg_rdma_conn *rconn, struct ib_send_wr *chain)
{
	while (chain) {
		const struct ib_send_wr *bad_wr = NULL;
		int err = rdg_rdma_post_send(rconn->queues.qp, chain, &bad_wr);
		struct ib_send_wr *refused = (struct ib_send_wr *)bad_wr;

		if (likely(err != -EINVAL) || !refused)
			return err;
		if (refused->opcode == IB_WR_LOCAL_INV) {
			chain = refused->next;
			rdg_rdma_handle_refused_invalidation(rconn, refused);
		} else if (refused->send_flags & IB_SEND_INLINE) {
			chain = refused;
			handle_refused_inline(container_of(refused, struct tx_buffer, wr));
		} else {
			return err;
		}
	}
	return 0;
}

static int ring_doorbell(struct rdg_rdma_conn *rconn)
{
	struct ib_send_wr *chain = rconn->send_chain;
	u32 max_inline = rconn->max_inline;
	int err;

	rconn->send_chain = NULL;
	rconn->send_chain_tail = &rconn->send_chain;
	rdg_stat_inc(RDG_STAT_TX_DOORBELLS);
	if (rconn->send_chain_error)
		return rconn->send_chain_error;
	err = post_chain(rconn, chain);
	/* A broken queue pair may refuse everything, which says nothing about the device. */
	if (unlikely(rconn->max_inline != max_inline) && !err)
		WRITE_ONCE(rconn->rdev->max_inline, rconn->max_inline);
	return err;
}

int rdg_rdma_end_transmit(struct rdg_conn *conn)
{
	struct rdg_rdma_conn *rconn = rdg_conn_to_rdma(conn);
	struct rdg_ring *ring = &rconn->tx_ring;

	if (conn->data_idle)
		rdg_rdma_trim_ring(rconn, ring, ring->min_count);
	if (rconn->solicited_only && rdg_rdma_is_send_irq_needed(rconn))
		rdg_rdma_arm_cq_all(rconn);
	return rconn->send_chain ? ring_doorbell(rconn) : 0;
}

/*
 * Return whether anything waits for a send completion. If not, the completion can be polled
 * when the peer's reply arrives, which saves an interrupt.
 */
bool rdg_rdma_is_send_irq_needed(const struct rdg_rdma_conn *rconn)
{
	return rdg_conn_needs_tx_completion(&rconn->conn) || rconn->nr_zerocopy_sges ||
	       rconn->transfers.count || rconn->peer->assoc.channels.busy_mask;
}

/* Handle the completion of the oldest posted frame. */
void rdg_rdma_complete_send(struct rdg_rdma_conn *rconn)
{
	struct tx_buffer *tx = list_first_entry(&rconn->tx_ring.posted, struct tx_buffer,
						buffer.node);

	recycle_tx_buffer(tx);
	rdg_conn_complete_frame(&rconn->conn, tx->frame.sched_bytes);
}
