// SPDX-License-Identifier: GPL-2.0
/*
 * The receive queue. When a frame completes, its datagrams are copied out, or sockets keep
 * its buffer and another is posted instead. So a slow socket never holds up the connection.
 */
#include "base/pool.h"
#include "base/stats.h"
#include "base/trace.h"
#include "transport/rdma/conn.h"

struct rx_buffer {
	struct rdg_ring_buffer buffer;
	struct ib_recv_wr wr;
	struct ib_sge sge;
};

int rdg_rdma_create_rx_ring(struct rdg_rdma_conn *rconn)
{
	int err = 0;

	rconn->rx_ring.entry_size = sizeof(struct rx_buffer);
	while (!err && rconn->rx_ring.count < rconn->rx_ring.min_count)
		err = rdg_rdma_grow_ring(rconn, &rconn->rx_ring, GFP_KERNEL);
	return err;
}

void rdg_rdma_destroy_rx_ring(struct rdg_rdma_conn *rconn)
{
	rdg_rdma_release_detached_buffers(rconn);
	list_splice_init(&rconn->rx_ring.posted, &rconn->rx_ring.free_list);
	rdg_rdma_trim_ring(rconn, &rconn->rx_ring, 0);
}

/* Post as many receive buffers as the protocol needs and memory allows, and free the surplus. */
int rdg_rdma_refill_rx_ring(struct rdg_rdma_conn *rconn)
{
	struct ib_recv_wr *chain = NULL, **tail = &chain;
	struct rdg_ring *ring = &rconn->rx_ring;
	struct rdg_ring_buffer *buffer;

	while (rdg_conn_needs_rx_buffer(&rconn->conn) &&
	       (buffer = rdg_rdma_acquire_buffer(rconn, ring, rconn->conn.rx_long_requested))) {
		struct rx_buffer *rx = container_of(buffer, struct rx_buffer, buffer);

		rx->sge = (struct ib_sge){
			buffer->dma.addr, rdg_rdma_get_buffer_len(buffer), rconn->pd->local_dma_lkey
		};
		rx->wr = (struct ib_recv_wr){ .sg_list = &rx->sge, .num_sge = 1 };
		rdg_conn_account_rx_buffer(&rconn->conn, rdg_rdma_get_buffer_len(buffer));
		rdg_stat_inc(RDG_STAT_WORK_REQUESTS);
		*tail = &rx->wr;
		tail = &rx->wr.next;
	}
	if (!list_empty(&ring->free_list))
		rdg_rdma_trim_ring(rconn, ring, ring->min_count);
	if (rconn->conn.data_idle)
		rdg_rdma_release_detached_buffers(rconn);
	else if (ring->nr_detached)
		rdg_rdma_release_unshared_buffers(rconn);
	return chain ? rdg_rdma_post_recv(rconn->queues.qp, chain) : 0;
}

/* Pass the frame of @len bytes in the oldest posted buffer to the protocol. */
void rdg_rdma_complete_recv(struct rdg_rdma_conn *rconn, u32 len)
{
	struct rdg_ring_buffer *buffer = list_first_entry(&rconn->rx_ring.posted,
							  struct rdg_ring_buffer, node);
	struct rdg_rx_frame *frame = &rconn->peer->rx_frame;

	trace_rdgram_frame_receive(&rconn->conn, len);
	rdg_stat_inc(RDG_STAT_RX_FRAMES);
	list_move(&buffer->node, &rconn->rx_ring.free_list);
	ib_dma_sync_single_for_cpu(rconn->device, buffer->dma.addr, len, DMA_FROM_DEVICE);
	frame->page = rdg_rdma_prepare_detach(rconn) ? buffer->dma.bvec.bv_page : NULL;
	rdg_conn_receive_frame(&rconn->conn, rdg_rdma_get_buffer_data(buffer), len);
	if (frame->shared) {
		rdg_rdma_detach_buffer(rconn, buffer);
		rdg_shared_page_put(frame->shared);
	} else {
		ib_dma_sync_single_for_device(rconn->device, buffer->dma.addr, len,
					      DMA_FROM_DEVICE);
	}
	*frame = (struct rdg_rx_frame){};
}
