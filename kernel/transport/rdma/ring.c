// SPDX-License-Identifier: GPL-2.0
/*
 * Rings of frame buffers. An idle connection has a few short buffers. Under load they grow in
 * number and in length, within the module-wide ring_bytes setting.
 */
#include <linux/sizes.h>

#include "base/settings.h"
#include "base/stats.h"
#include "base/workqueue.h"
#include "transport/rdma/conn.h"

/* Delay after a failed allocation, since memory shortage and fragmentation tend to persist. */
#define BACKOFF_JIFFIES		(HZ / 10)
/* An eighth of swiotlb's default size. */
#define MAX_BOUNCED_RING_BYTES	SZ_8M
/* Enough for the default SO_RCVBUF in short frames. */
#define MAX_DETACHED_BUFFERS	128
#define RELEASE_PERIOD_JIFFIES	(HZ / 2)

/* Bytes in all rings, except for each ring's first min_count short buffers. */
static atomic_long_t charged_ring_bytes;

static enum dma_data_direction get_dma_direction(const struct rdg_rdma_conn *rconn,
						 const struct rdg_ring *ring)
{
	return ring == &rconn->tx_ring ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

static u32 get_short_len(const struct rdg_rdma_conn *rconn)
{
	return min(rconn->peer->assoc.frame_bytes, RDG_MAX_SHORT_FRAME);
}

static u32 get_ring_limit(const struct rdg_rdma_conn *rconn)
{
	u32 limit = rdg_get_setting(ring_bytes);

	return rconn->rdev->uses_bounce_buffers ? min_t(u32, limit, MAX_BOUNCED_RING_BYTES) : limit;
}

void rdg_rdma_init_ring(struct rdg_ring *ring, u32 min_count)
{
	ring->min_count = min_count;
	ring->next_resize_jiffies = jiffies;
	INIT_LIST_HEAD(&ring->posted);
	INIT_LIST_HEAD(&ring->free_list);
	INIT_LIST_HEAD(&ring->detached);
}

static struct page *alloc_compound_page(const struct rdg_rdma_conn *rconn, u32 len, gfp_t gfp)
{
	return alloc_pages_node(ibdev_to_node(rconn->device), gfp | __GFP_COMP | __GFP_NOWARN,
				get_order(len));
}

/* Set up @dma for @len bytes of @page. Fails if @page is NULL, and frees @page on failure. */
static bool map_buffer_pages(struct rdg_rdma_conn *rconn, struct rdg_ring *ring,
			     struct rdg_dma_mapping *dma, struct page *page, u32 len)
{
	if (!page)
		return false;
	dma->bvec = (struct bio_vec){ .bv_page = page, .bv_len = len };
	if (rdg_rdma_map_page(rconn->device, dma, get_dma_direction(rconn, ring))) {
		put_page(page);
		return false;
	}
	rdg_stat_add(RDG_STAT_LIVE_RING_BYTES, len);
	return true;
}

static void free_buffer_pages(struct rdg_rdma_conn *rconn, struct rdg_ring *ring,
			      struct rdg_dma_mapping *dma)
{
	rdg_rdma_unmap_page(rconn->device, dma, get_dma_direction(rconn, ring));
	put_page(dma->bvec.bv_page);
	rdg_stat_add(RDG_STAT_LIVE_RING_BYTES, -(s64)dma->bvec.bv_len);
}

static struct rdg_ring_buffer *alloc_short_buffer(struct rdg_rdma_conn *rconn,
						  struct rdg_ring *ring, gfp_t gfp)
{
	u32 len = get_short_len(rconn);
	struct rdg_ring_buffer *buffer;
	struct page *page;

	buffer = kzalloc_node(ring->entry_size, gfp | __GFP_NOWARN, ibdev_to_node(rconn->device));
	if (!buffer)
		return NULL;
	page = ring->spare_page ? ring->spare_page : alloc_compound_page(rconn, len, gfp);
	ring->spare_page = NULL;
	if (map_buffer_pages(rconn, ring, &buffer->dma, page, len))
		return buffer;
	kfree(buffer);
	return NULL;
}

/* Add a short buffer to @ring->free_list. Returns 0, -ENOSPC at a limit, or -ENOMEM. */
int rdg_rdma_grow_ring(struct rdg_rdma_conn *rconn, struct rdg_ring *ring, gfp_t gfp)
{
	u32 charge = ring->count >= ring->min_count ? get_short_len(rconn) : 0;
	struct rdg_ring_buffer *buffer;

	if (ring->count == ring->depth ||
	    (charge && !rdg_account_charge(&charged_ring_bytes, charge, get_ring_limit(rconn))))
		return -ENOSPC;
	buffer = alloc_short_buffer(rconn, ring, gfp);
	if (!buffer) {
		atomic_long_sub(charge, &charged_ring_bytes);
		return -ENOMEM;
	}
	list_add(&buffer->node, &ring->free_list);
	ring->count++;
	return 0;
}

/*
 * On a fragmented host only an allocation that may sleep finds contiguous pages, so leave a
 * failure to ring_work. If even its page did not help, it waits before the next attempt.
 */
static bool grow_ring_atomic(struct rdg_rdma_conn *rconn, struct rdg_ring *ring)
{
	unsigned long delay_jiffies = ring->spare_page ? BACKOFF_JIFFIES : 0;
	int err = ring->needs_page ? -EAGAIN : rdg_rdma_grow_ring(rconn, ring, GFP_ATOMIC);

	if (err == -ENOMEM) {
		WRITE_ONCE(ring->needs_page, true);
		queue_delayed_work(rdg_slow_wq, &rconn->ring_work, delay_jiffies);
	}
	return !err;
}

/* Allocate a page for @ring, and offer it to the next transmission. */
static void supply_ring(struct rdg_rdma_conn *rconn, struct rdg_ring *ring)
{
	struct page *page = alloc_compound_page(rconn, get_short_len(rconn),
						GFP_KERNEL | __GFP_RETRY_MAYFAIL);

	rdg_peer_lock(rconn->peer);
	if (page) {
		ring->spare_page = page;
		ring->needs_page = false;
		rdg_peer_transmit(rconn->peer);
		page = ring->spare_page;
		ring->spare_page = NULL;
	} else if (rdg_rdma_is_open(rconn)) {
		queue_delayed_work(rdg_slow_wq, &rconn->ring_work, BACKOFF_JIFFIES);
	}
	rdg_peer_unlock(rconn->peer);
	if (page)
		put_page(page);
}

/* The function of ring_work. */
void rdg_rdma_supply_rings(struct work_struct *work)
{
	struct rdg_rdma_conn *rconn = container_of(work, struct rdg_rdma_conn, ring_work.work);

	if (READ_ONCE(rconn->rx_ring.needs_page))
		supply_ring(rconn, &rconn->rx_ring);
	if (READ_ONCE(rconn->tx_ring.needs_page))
		supply_ring(rconn, &rconn->tx_ring);
}

/*
 * Reallocate @buffer with @len bytes. Long buffers are only an optimization, so use GFP_NOWAIT
 * and stay within ring_bytes / 2.
 */
static bool resize_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring *ring,
			  struct rdg_ring_buffer *buffer, u32 len)
{
	u32 old_len = rdg_rdma_get_buffer_len(buffer), growth = len - min(len, old_len);
	struct rdg_dma_mapping dma;
	struct page *page;

	if (growth && !rdg_account_charge(&charged_ring_bytes, growth, get_ring_limit(rconn) / 2))
		return false;
	page = alloc_compound_page(rconn, len, GFP_NOWAIT);
	if (!map_buffer_pages(rconn, ring, &dma, page, len)) {
		atomic_long_sub(growth, &charged_ring_bytes);
		return false;
	}
	atomic_long_sub(old_len - min(len, old_len), &charged_ring_bytes);
	free_buffer_pages(rconn, ring, &buffer->dma);
	buffer->dma = dma;
	return true;
}

/* A socket that still refers to the buffer's page keeps that page. */
static void free_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring *ring,
			struct rdg_ring_buffer *buffer, u32 uncharged_len)
{
	atomic_long_sub(rdg_rdma_get_buffer_len(buffer) - uncharged_len, &charged_ring_bytes);
	list_del(&buffer->node);
	free_buffer_pages(rconn, ring, &buffer->dma);
	kfree(buffer);
}

static struct rdg_ring_buffer *get_oldest_detached_buffer(struct rdg_ring *ring)
{
	return list_first_entry_or_null(&ring->detached, struct rdg_ring_buffer, node);
}

/* The socket's put_page() follows its reads, and the device's writes follow this test. */
static bool is_unshared(const struct rdg_ring_buffer *buffer)
{
	return page_ref_count(buffer->dma.bvec.bv_page) == 1;
}

static void release_detached_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring_buffer *buffer)
{
	free_buffer(rconn, &rconn->rx_ring, buffer, 0);
	rconn->rx_ring.nr_detached--;
}

void rdg_rdma_release_detached_buffers(struct rdg_rdma_conn *rconn)
{
	while (rconn->rx_ring.nr_detached)
		release_detached_buffer(rconn, get_oldest_detached_buffer(&rconn->rx_ring));
}

/* Unshared buffers are charged to no cgroup, so free them periodically. */
void rdg_rdma_release_unshared_buffers(struct rdg_rdma_conn *rconn)
{
	struct rdg_ring *ring = &rconn->rx_ring;
	struct rdg_ring_buffer *buffer, *next;

	if (time_in_range(ring->next_release_jiffies, jiffies + 1,
			  jiffies + RELEASE_PERIOD_JIFFIES))
		return;
	ring->next_release_jiffies = jiffies + RELEASE_PERIOD_JIFFIES;
	list_for_each_entry_safe(buffer, next, &ring->detached, node)
		if (is_unshared(buffer))
			release_detached_buffer(rconn, buffer);
}

/* A socket refers to @buffer. It stays mapped for reuse, within half of ring_bytes. */
void rdg_rdma_detach_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring_buffer *buffer)
{
	struct rdg_ring *ring = &rconn->rx_ring;

	list_move_tail(&buffer->node, &ring->detached);
	ring->count--;
	if (++ring->nr_detached > MAX_DETACHED_BUFFERS ||
	    atomic_long_read(&charged_ring_bytes) > get_ring_limit(rconn) / 2)
		release_detached_buffer(rconn, get_oldest_detached_buffer(ring));
}

/* Move the oldest detached buffer to @ring->free_list, if no socket refers to it. */
static bool reclaim_detached_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring *ring)
{
	struct rdg_ring_buffer *buffer = get_oldest_detached_buffer(ring);

	if (!buffer || ring->count == ring->depth || !is_unshared(buffer))
		return false;
	ib_dma_sync_single_for_device(rconn->device, buffer->dma.addr,
				      rdg_rdma_get_buffer_len(buffer), DMA_FROM_DEVICE);
	list_move(&buffer->node, &ring->free_list);
	ring->nr_detached--;
	ring->count++;
	return true;
}

/*
 * Return whether a receive buffer may be detached. The ring keeps its minimum, so that a slow
 * reader cannot stop the connection; at that size, it first gets a buffer that it would need after
 * this batch anyway. Unmapping a bounce buffer would write to a page that a socket may be reading.
 */
bool rdg_rdma_prepare_detach(struct rdg_rdma_conn *rconn)
{
	struct rdg_ring *ring = &rconn->rx_ring;

	if (rconn->rdev->uses_bounce_buffers)
		return false;
	return ring->count > ring->min_count ||
	       (rconn->conn.rx_target > ring->min_count &&
		(reclaim_detached_buffer(rconn, ring) || grow_ring_atomic(rconn, ring)));
}

/*
 * Move a free buffer to @ring->posted and return it, or return NULL. If memory allows, the
 * buffer is made long when @is_long is set. A send buffer stays long until the connection is
 * idle, since @is_long changes from frame to frame.
 */
struct rdg_ring_buffer *rdg_rdma_acquire_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring *ring,
						bool is_long)
{
	u32 len = is_long ? rconn->conn.long_frame_bytes : get_short_len(rconn);
	bool can_shrink = ring == &rconn->rx_ring || rconn->conn.data_idle;
	struct rdg_ring_buffer *buffer;

	if (list_empty(&ring->free_list) && !reclaim_detached_buffer(rconn, ring) &&
	    !grow_ring_atomic(rconn, ring))
		return NULL;
	buffer = list_first_entry(&ring->free_list, struct rdg_ring_buffer, node);
	list_move_tail(&buffer->node, &ring->posted);
	if (rdg_rdma_get_buffer_len(buffer) != len && (is_long || can_shrink) &&
	    time_after_eq(jiffies, ring->next_resize_jiffies) &&
	    !resize_buffer(rconn, ring, buffer, len))
		ring->next_resize_jiffies = jiffies + BACKOFF_JIFFIES;
	return buffer;
}

/* Free unused buffers until @ring has at most @max_count buffers, or no unused one. */
void rdg_rdma_trim_ring(struct rdg_rdma_conn *rconn, struct rdg_ring *ring, u32 max_count)
{
	while (ring->count > max_count && !list_empty(&ring->free_list)) {
		struct rdg_ring_buffer *buffer = list_last_entry(&ring->free_list,
								 struct rdg_ring_buffer, node);
		u32 uncharged_len = ring->count-- > ring->min_count ? 0 : get_short_len(rconn);

		free_buffer(rconn, ring, buffer, uncharged_len);
	}
}
