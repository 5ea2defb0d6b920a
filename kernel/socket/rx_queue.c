// SPDX-License-Identifier: GPL-2.0
/* The environment hooks that find an incoming flow's socket and fill its receive queue. */
#include <linux/sched/mm.h>
#include <linux/sizes.h>

#include "base/stats.h"
#include "base/trace.h"
#include "base/workqueue.h"
#include "proto/env.h"
#include "socket/address.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/group.h"
#include "socket/ports.h"
#include "socket/rx_queue.h"

/* The limits on sharing a receive buffer that is mostly unused. */
#define MAX_SPARSE_SHARED_BYTES		SZ_1M
#define READER_TIMEOUT_JIFFIES		(HZ / 10)

static struct rdg_sock *rx_queue_to_sock(const struct rdg_rx_queue *rx_queue)
{
	return container_of(rx_queue, struct rdg_sock, rx.queue);
}

/*
 * Return the source address of @flow if @source, or else its destination. On loopback both
 * ends use the sender's association, so local and remote are swapped. A loopback ping is
 * delivered as its own reply, so that only its sender is charged.
 */
static inline struct rdg_addr get_flow_addr(const struct rdg_rxflow *flow, bool source)
{
	const struct rdg_peer *peer = rdg_assoc_to_peer(flow->assoc);
	bool is_sender = source != (flow->assoc->is_loopback && !flow->dst_port);
	struct rdg_addr addr = is_sender == flow->assoc->is_loopback ? peer->local : peer->remote;

	addr.port = is_sender ? flow->src_port : flow->dst_port;
	return addr;
}

bool rdg_sock_is_sender_allowed(struct rdg_sock *rs, const struct rdg_addr *from)
{
	struct rdg_addr remote;

	return !rdg_sock_get_remote(rs, &remote) || rdg_addr_equal(&remote, from);
}

static struct rdg_sock *find_relay_sock(const struct rdg_rxflow *flow)
{
	struct rdg_subscription *subscription = rdg_subscription_find(flow->assoc,
								      flow->group_handle);
	struct rdg_sock *rs;

	if (!subscription)
		return NULL;
	rs = rdg_relay(subscription)->rs;
	sock_hold(&rs->sk);
	return rs;
}

static struct rdg_sock *find_bound_sock(struct rdg_rxflow *flow)
{
	struct rdg_addr from = get_flow_addr(flow, true), to = get_flow_addr(flow, false);

	/* Pings and group messages use lane 0, so that a peer gets each limit on them only once. */
	if (flow->assoc->lane && !flow->dst_port)
		return NULL;
	flow->lookup_generation = atomic_read_acquire(&rdg_connect_generation);
	return rdg_port_lookup(rdg_assoc_to_peer(flow->assoc), &to, &from);
}

struct rdg_rx_queue *rdg_env_rx_queue_lookup(struct rdg_rxflow *flow)
{
	struct rdg_sock *rs = flow->group_handle ? find_relay_sock(flow) : find_bound_sock(flow);

	flow->pinned = rs && rs->binding.sharing;
	return rs ? &rs->rx.queue : NULL;
}

/*
 * Repeat the lookup if it is stale. Returns true if another socket has taken over the sender: by
 * connecting to it, or by a bind with only SO_REUSEADDR.
 */
static bool check_takeover(struct rdg_rxflow *flow)
{
	struct rdg_sock *rs;
	bool is_taken_over;

	if (flow->lookup_generation == (u32)atomic_read(&rdg_connect_generation))
		return false;
	rs = find_bound_sock(flow);
	if (!rs)
		return false;
	is_taken_over = &rs->rx.queue != flow->reservation.rx_queue &&
			(READ_ONCE(rs->remote.is_connected) ||
			 rs->binding.sharing == RDG_SHARE_REUSEADDR);
	sock_put(&rs->sk);
	return is_taken_over;
}

bool rdg_env_rx_queue_accepts_flow(struct rdg_rx_queue *rx_queue, struct rdg_rxflow *flow)
{
	struct rdg_sock *rs = rx_queue_to_sock(rx_queue);
	struct rdg_addr from;

	if (flow->group_handle)
		return true;
	if (!rdg_sock_is_interface_allowed(rs, rdg_assoc_to_peer(flow->assoc)))
		return false;
	if (!READ_ONCE(rs->remote.is_connected))
		return !rs->binding.sharing || !check_takeover(flow);
	from = get_flow_addr(flow, true);
	return rdg_sock_is_sender_allowed(rs, &from);
}

void rdg_env_rx_queue_put(struct rdg_rx_queue *rx_queue)
{
	sock_put(&rx_queue_to_sock(rx_queue)->sk);
}

static ktime_t get_arrival_time(const struct rdg_sock *rs)
{
	return sock_flag(&rs->sk, SOCK_RCVTSTAMP) ? ktime_get_real() : 0;
}

void rdg_env_prepare_delivery(const struct rdg_rxflow *flow, struct list_head *msgs)
{
	struct rdg_sock *rs = rx_queue_to_sock(flow->reservation.rx_queue);
	ktime_t timestamp = get_arrival_time(rs);
	struct rdg_addr from = get_flow_addr(flow, true);
	struct rdg_addr to = flow->group_handle ? rs->binding.local : get_flow_addr(flow, false);
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	u32 handle = flow->assoc->handle;
	u64 count = 0, bytes = 0;
	struct rdg_buf *buf;

	list_for_each_entry(buf, msgs, msg.node) {
		trace_rdgram_deliver(flow->dst_port, &from, rdg_buf_get_user_len(buf), 0);
		if (unlikely(buf->msg.has_cookie_header)) {
			u64 cookie = be64_to_cpu(rdg_buf_get_cookie_header(buf)->used_cookie);

			rdg_region_consume_once(rdg_assoc_to_peer(flow->assoc), cookie);
		}
		buf->addr = from;
		buf->local_ip = to.ip;
		if (rs->is_kernel_sock) {
			buf->peer_handle = handle;
			buf->reset_count = flow->assoc->session.reset_count;
		} else {
			buf->timestamp = timestamp;
		}
		bytes += rdg_buf_get_user_len(buf);
		count += rdg_buf_count_datagrams(buf);
	}
	rdg_errors_handle_arrival(rs, &from);
	if (unlikely(fallback))
		rdg_fallback_handle_arrival(fallback, &from);
	WRITE_ONCE(rs->rx.last_peer_handle, handle);
	rdg_stat_add(RDG_STAT_RX_DATAGRAMS, count);
	rdg_stat_add(RDG_STAT_RX_BYTES, bytes);
	rdg_assoc_to_peer(flow->assoc)->rx_stats.datagrams += count;
	rdg_assoc_to_peer(flow->assoc)->rx_stats.bytes += bytes;
}

void rdg_env_wake_reader(struct rdg_rx_queue *rx_queue)
{
	struct rdg_sock *rs = rx_queue_to_sock(rx_queue);

	if (wq_has_sleeper(&rs->rx.wait)) {
		rdg_stat_inc(RDG_STAT_WAKEUPS);
		wake_up_interruptible_sync(&rs->rx.wait);
	}
	rs->sk.sk_data_ready(&rs->sk);
}

static bool has_waiting_reader(struct rdg_sock *rs)
{
	bool has_reader;

	rcu_read_lock();
	has_reader = test_bit(RDG_SOCK_READER_WAITING, &rs->rx.flags) ||
		     wq_has_sleeper(&rs->rx.wait) ||
		     skwq_has_sleeper(rcu_dereference(rs->sk.sk_wq));
	rcu_read_unlock();
	return has_reader;
}

/*
 * Only an empty socket with a waiting reader may use the reduced headroom, so that idle
 * sockets cannot take the memory that it needs.
 */
static enum rdg_headroom get_rx_headroom(struct rdg_sock *rs)
{
	return has_waiting_reader(rs) && list_empty(&rs->rx.queue.msgs) ? RDG_HEADROOM_REDUCED :
									  RDG_HEADROOM_FULL;
}

static bool has_memory(struct rdg_sock *rs, u32 bytes)
{
	return likely(rdg_cgroup_has_space(rs->cgroup, bytes, RDG_HEADROOM_FULL)) ||
	       rdg_cgroup_has_space(rs->cgroup, bytes, get_rx_headroom(rs));
}

/* Not GFP_ATOMIC, which would force the charge. */
static gfp_t get_arrival_gfp(const struct rdg_sock *rs)
{
	return rdg_cgroup_get_gfp(rs->cgroup, GFP_NOWAIT);
}

/* Allocate a buffer that is charged to the cgroup of @rs, not the caller's. Never sleeps. */
struct rdg_buf *rdg_sock_alloc_buf(struct rdg_sock *rs, u32 len)
{
	struct mem_cgroup *old_memcg;
	struct rdg_buf *buf;

	if (!has_memory(rs, len))
		return NULL;
	old_memcg = set_active_memcg(rs->cgroup->memcg);
	buf = rdg_buf_alloc(rs->pool, len, get_arrival_gfp(rs));
	set_active_memcg(old_memcg);
	return buf;
}

struct rdg_msg *rdg_env_msg_alloc(struct rdg_rx_queue *rx_queue, u32 len)
{
	struct rdg_buf *buf = rdg_sock_alloc_buf(rx_queue_to_sock(rx_queue), len);

	return buf ? &buf->msg : NULL;
}

/* Clone a group's datagram for the receive queue of @rs, charged to its cgroup. */
struct rdg_buf *rdg_sock_clone_buf(struct rdg_sock *rs, struct rdg_buf *original)
{
	struct mem_cgroup *old_memcg;
	struct rdg_buf *buf;

	if (!rdg_cgroup_has_space(rs->cgroup, 0, RDG_HEADROOM_REDUCED))
		return NULL;
	old_memcg = set_active_memcg(rs->cgroup->memcg);
	buf = rdg_buf_clone(original, rs->pool, get_arrival_gfp(rs));
	set_active_memcg(old_memcg);
	if (buf)
		buf->timestamp = get_arrival_time(rs);
	return buf;
}

/* An epoll set counts as a waiting reader, so that alone does not show that the queue drains. */
static bool has_active_reader(struct rdg_sock *rs)
{
	return jiffies - READ_ONCE(rs->rx.last_read_jiffies) < READER_TIMEOUT_JIFFIES ||
	       (list_empty(&rs->rx.queue.msgs) && has_waiting_reader(rs));
}

/*
 * A receive buffer stays allocated until its last datagram is read. So @rs shares only up to twice
 * what its queue can hold, since a record's later datagrams may not be admitted. For a record that
 * leaves most of the buffer unused, it must also be keeping up with its senders.
 */
static bool should_share(struct rdg_sock *rs, struct page *page, u32 datagram_len,
			 u32 remaining_record_len)
{
	u64 shared_bytes = atomic_long_read(&rs->pool->shared_bytes);

	if (shared_bytes >= 2 * ((u64)READ_ONCE(rs->sk.sk_rcvbuf) + datagram_len))
		return false;
	return remaining_record_len > page_size(page) / 2 ||
	       (remaining_record_len >= PAGE_SIZE && shared_bytes < MAX_SPARSE_SHARED_BYTES &&
		has_active_reader(rs));
}

/*
 * A cookie header must be contiguous. A filter needs the visible bytes in MAX_SKB_FRAGS fragments,
 * so only the first and the last may be short.
 */
static bool can_share_fragment(const struct rdg_sock *rs, const struct rdg_buf *buf, u32 offset,
			       u32 len)
{
	return buf->pool && buf->pool == rs->pool &&
	       (len >= SZ_4K || (offset ? offset + len == buf->msg.len :
					  len >= rdg_buf_get_user_offset(buf)));
}

/*
 * Return the page of the arriving frame if @buf is to refer to it, and otherwise NULL. Each socket
 * that shares a page is charged for all of it.
 */
static struct rdg_shared_page *share_frame_page(struct rdg_sock *rs, struct rdg_rx_frame *frame,
						const struct rdg_buf *buf, u32 remaining_record_len)
{
	struct rdg_shared_page *shared = frame->shared;

	if (shared && shared->pool == rs->pool)
		return shared;
	if (!should_share(rs, frame->page, buf->msg.len, remaining_record_len))
		return NULL;
	shared = rdg_shared_page_create(rs->pool, rs->cgroup, frame->page, get_arrival_gfp(rs));
	if (!shared)
		return NULL;
	if (frame->shared)
		rdg_shared_page_put(frame->shared);
	frame->shared = shared;
	return shared;
}

static bool fill_pages(const struct rdg_rxflow *flow, u32 offset, const u8 *data, u32 len,
		       u32 remaining_record_len)
{
	struct rdg_sock *rs = rx_queue_to_sock(flow->reservation.rx_queue);
	struct rdg_rx_frame *frame = &rdg_assoc_to_peer(flow->assoc)->rx_frame;
	struct rdg_buf *buf = rdg_msg_to_buf(flow->msg);
	struct mem_cgroup *old_memcg = set_active_memcg(rs->cgroup->memcg);
	struct rdg_shared_page *shared = NULL;
	gfp_t gfp = get_arrival_gfp(rs);
	bool is_filled;

	if (frame->page && can_share_fragment(rs, buf, offset, len))
		shared = share_frame_page(rs, frame, buf, remaining_record_len);
	if (shared)
		is_filled = rdg_buf_append_shared(buf, offset, data, len, shared, gfp);
	else
		is_filled = (offset + len <= buf->pages.capacity || has_memory(rs, len)) &&
			    rdg_buf_append(buf, offset, data, len, gfp);
	set_active_memcg(old_memcg);
	return is_filled;
}

bool rdg_env_msg_fill(const struct rdg_rxflow *flow, u32 offset, const u8 *data, u32 len,
		      u32 remaining_record_len)
{
	struct rdg_buf *buf = rdg_msg_to_buf(flow->msg);

	if (buf->kind == RDG_BUF_PAGED)
		return fill_pages(flow, offset, data, len, remaining_record_len);
	memcpy(buf->data + offset, data, len);
	rdg_stat_add(RDG_STAT_COPIED_BYTES, len);
	return true;
}

/*
 * Deferred allocation. A softirq cannot reclaim, and must not exceed a cgroup's limit. When
 * its allocation fails, the sender is blocked while a work item allocates the whole datagram.
 * Each cgroup allocates one datagram at a time, so that two partial allocations cannot
 * deadlock.
 */

/* Modules get no notification when a cgroup's usage falls, so waiters poll. */
#define POLL_PERIOD_JIFFIES (HZ / 50)

/* Takes over a reference to @cgroup, which the work item keeps unless it was queued already. */
static void schedule_waiters(struct rdg_cgroup *cgroup, unsigned long delay_jiffies)
{
	struct delayed_work *work = &cgroup->waiters_work;
	bool was_queued;

	if (delay_jiffies)
		was_queued = !queue_delayed_work(rdg_release_wq, work, delay_jiffies);
	else
		was_queued = mod_delayed_work(rdg_release_wq, work, 0);
	if (was_queued)
		rdg_cgroup_put(cgroup);
}

/* Called when a reader finds no datagram. Under memory pressure, retry with reduced headroom. */
void rdg_sock_mark_reader_waiting(struct rdg_sock *rs)
{
	if (unlikely(READ_ONCE(rs->rx.queue.memory_pressure)) && list_empty(&rs->rx.queue.msgs) &&
	    !test_and_set_bit(RDG_SOCK_READER_WAITING, &rs->rx.flags))
		schedule_waiters(rdg_cgroup_hold(rs->cgroup), 0);
}

/* Returns a reference. Only a relay's cgroup changes. */
static struct rdg_cgroup *get_cgroup(struct rdg_sock *rs)
{
	struct rdg_cgroup *cgroup;

	rcu_read_lock();
	do {
		cgroup = READ_ONCE(rs->cgroup);
	} while (!refcount_inc_not_zero(&cgroup->refs));
	rcu_read_unlock();
	return cgroup;
}

static void add_waiter(struct rdg_sock *rs, unsigned long delay_jiffies)
{
	struct rdg_cgroup *cgroup;

	if (atomic_xchg(&rs->rx.is_memory_waiter, 1))
		return;
	cgroup = get_cgroup(rs);
	sock_hold(&rs->sk);
	spin_lock_bh(&cgroup->lock);
	list_add_tail(&rs->rx.memory_node, &cgroup->waiters);
	spin_unlock_bh(&cgroup->lock);
	schedule_waiters(cgroup, delay_jiffies);
}

void rdg_env_rx_queue_schedule_alloc(struct rdg_rx_queue *rx_queue)
{
	add_waiter(rx_queue_to_sock(rx_queue), 0);
}

static struct rdg_buf *alloc_whole_buf(struct rdg_cgroup *cgroup, u32 len)
{
	gfp_t gfp = rdg_cgroup_get_gfp(cgroup, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	struct mem_cgroup *old_memcg = set_active_memcg(cgroup->memcg);
	struct rdg_buf *buf = rdg_buf_alloc(NULL, len, gfp);

	if (buf && !rdg_buf_alloc_pages(buf, gfp)) {
		rdg_buf_free(buf);
		buf = NULL;
	}
	set_active_memcg(old_memcg);
	return buf;
}

/* Try to allocate the first datagram, of @truesize bytes, that waits for memory on @rs. */
static bool alloc_pending_datagram(struct rdg_cgroup *cgroup, struct rdg_sock *rs, u32 truesize)
{
	struct rdg_buf *buf = NULL;

	if (rdg_cgroup_reclaim_space(cgroup, truesize, get_rx_headroom(rs)))
		buf = alloc_whole_buf(cgroup, truesize - RDG_MSG_OVERHEAD);
	if (buf)
		clear_bit(RDG_SOCK_READER_WAITING, &rs->rx.flags);
	rdg_rx_queue_complete_alloc(&rs->rx.queue, buf ? &buf->msg : NULL);
	return buf;
}

/* A cgroup's waiters_work: serve its sockets round-robin, one datagram each. */
void rdg_cgroup_serve_waiters(struct work_struct *work)
{
	struct rdg_cgroup *cgroup = container_of(work, struct rdg_cgroup, waiters_work.work);
	struct rdg_sock *rs, *next;
	bool made_progress = false;
	LIST_HEAD(waiters);

	spin_lock_bh(&cgroup->lock);
	list_splice_init(&cgroup->waiters, &waiters);
	spin_unlock_bh(&cgroup->lock);
	list_for_each_entry_safe(rs, next, &waiters, rx.memory_node) {
		u32 truesize = rdg_rx_queue_get_alloc_size(&rs->rx.queue);

		if (truesize && cgroup == READ_ONCE(rs->cgroup))
			made_progress |= alloc_pending_datagram(cgroup, rs, truesize);
		list_del(&rs->rx.memory_node);
		/* Ordered before the next check, so that no new waiter is missed. */
		atomic_xchg(&rs->rx.is_memory_waiter, 0);
		if (rdg_rx_queue_get_alloc_size(&rs->rx.queue))
			add_waiter(rs, POLL_PERIOD_JIFFIES);
		sock_put(&rs->sk);
		cond_resched();
	}
	if (made_progress)
		schedule_waiters(cgroup, 0);
	else
		rdg_cgroup_put(cgroup);
}
