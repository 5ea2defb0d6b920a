// SPDX-License-Identifier: GPL-2.0
/*
 * Admission to a receive queue.
 *
 * A datagram is admitted whole, at its first byte, so partial datagrams cannot deadlock each
 * other. Those that fit the limit share it. A larger one takes the oversize slot, which holds
 * one datagram beyond the limit, and so never blocks small ones. So does a datagram that would
 * leave them too little space while it arrives.
 */
#include "proto/env.h"

static u32 get_limit(const struct rdg_rx_queue *rx_queue)
{
	return READ_ONCE(*rx_queue->limit);
}

static u32 get_free_space(const struct rdg_rx_queue *rx_queue)
{
	u32 limit = get_limit(rx_queue);

	return limit - min_t(u64, limit, rx_queue->used_bytes + rx_queue->forwarded_bytes);
}

/* An oversize datagram that was forwarded has left the slot, but may still exceed the limit. */
static bool is_oversize_slot_free(const struct rdg_rx_queue *rx_queue)
{
	return !rx_queue->oversize_in_use &&
	       (!rx_queue->forwarded_bytes ||
		rx_queue->used_bytes + rx_queue->forwarded_bytes <= get_limit(rx_queue));
}

/* A datagram with a larger truesize takes long enough to arrive to block others. */
static u32 get_max_small_size(const struct rdg_rx_queue *rx_queue)
{
	return max(get_limit(rx_queue) / 8, RDG_INITIAL_WINDOW);
}

/* How much of the queue may be reserved for large datagrams that are arriving. */
static u32 get_arrival_limit(const struct rdg_rx_queue *rx_queue)
{
	return get_limit(rx_queue) - get_limit(rx_queue) / 4;
}

static u32 get_arrival_space(const struct rdg_rx_reservation *resv)
{
	u32 limit = get_arrival_limit(resv->rx_queue);

	return limit - min_t(u64, limit, resv->rx_queue->arriving_bytes - resv->arriving_bytes);
}

static bool needs_oversize(const struct rdg_rx_queue *rx_queue, u32 truesize)
{
	return truesize > get_limit(rx_queue) ||
	       truesize > max(get_max_small_size(rx_queue), get_arrival_limit(rx_queue));
}

static bool exceeds_arrival_space(const struct rdg_rx_reservation *resv, u32 truesize)
{
	return truesize > max(get_max_small_size(resv->rx_queue), get_arrival_space(resv));
}

static void set_arriving_bytes(struct rdg_rx_reservation *resv, u32 arriving)
{
	resv->rx_queue->arriving_bytes += (u64)arriving - resv->arriving_bytes;
	resv->arriving_bytes = arriving;
}

static bool has_waiters(const struct rdg_rx_queue *rx_queue)
{
	return !list_empty(&rx_queue->space_waiters) || !list_empty(&rx_queue->oversize_waiters) ||
	       !list_empty(&rx_queue->large_waiters) || !list_empty(&rx_queue->memory_waiters);
}

static u32 get_fair_share(const struct rdg_rx_queue *rx_queue, u32 bytes)
{
	return bytes / max_t(u32, rx_queue->nr_backlogged, 1);
}

static void wake_waiter(struct rdg_rx_reservation *resv)
{
	resv->needed_bytes = 0;
	list_move_tail(&resv->node, &resv->rx_queue->reservations);
	rdg_rxflow_wake(resv);
}

/* Each waiter is granted up to a fair share, so its throughput does not depend on its RTT. */
static void serve_space_waiters(struct rdg_rx_queue *rx_queue)
{
	struct rdg_rx_reservation *resv, *next;
	u32 limit = get_limit(rx_queue);

	list_for_each_entry_safe(resv, next, &rx_queue->space_waiters, node) {
		u32 space = get_free_space(rx_queue);
		u32 max_bytes;

		if (needs_oversize(rx_queue, resv->needed_bytes)) {
			list_move_tail(&resv->node, &rx_queue->oversize_waiters);
			continue;
		}
		if (exceeds_arrival_space(resv, resv->needed_bytes)) {
			set_arriving_bytes(resv, 0);
			list_move_tail(&resv->node, &rx_queue->large_waiters);
			continue;
		}
		if (resv->needed_bytes > space)
			break;
		max_bytes = min(space, max(resv->needed_bytes, get_fair_share(rx_queue, limit)));
		resv->reserved_bytes = min_t(u64, max_bytes,
					     (u64)resv->needed_bytes + resv->backlog);
		rx_queue->used_bytes += resv->reserved_bytes;
		set_arriving_bytes(resv, resv->needed_bytes);
		wake_waiter(resv);
	}
}

/* Move the large datagrams that may now arrive to space_waiters, oldest first. */
static void serve_large_waiters(struct rdg_rx_queue *rx_queue)
{
	struct rdg_rx_reservation *resv, *next;

	list_for_each_entry_safe(resv, next, &rx_queue->large_waiters, node) {
		if (exceeds_arrival_space(resv, resv->needed_bytes))
			break;
		set_arriving_bytes(resv, resv->needed_bytes);
		list_move_tail(&resv->node, &rx_queue->space_waiters);
	}
}

static void serve_oversize_waiter(struct rdg_rx_queue *rx_queue)
{
	struct list_head *waiters = &rx_queue->oversize_waiters;
	struct rdg_rx_reservation *resv;

	if (list_empty(waiters))
		waiters = &rx_queue->large_waiters;
	if (!is_oversize_slot_free(rx_queue) || list_empty(waiters))
		return;
	resv = list_first_entry(waiters, struct rdg_rx_reservation, node);
	rx_queue->oversize_in_use = true;
	resv->oversize_reserved = true;
	wake_waiter(resv);
}

static void serve_all_waiters(struct rdg_rx_queue *rx_queue)
{
	serve_large_waiters(rx_queue);
	/* While the reader has data, let space accumulate: each grant costs a round trip. */
	if (!list_empty(&rx_queue->space_waiters) &&
	    ((list_empty(&rx_queue->msgs) && !rx_queue->forwarded_bytes) ||
	     get_free_space(rx_queue) >= get_limit(rx_queue) / 4))
		serve_space_waiters(rx_queue);
	serve_oversize_waiter(rx_queue);
}

static inline void serve_waiters(struct rdg_rx_queue *rx_queue)
{
	lockdep_assert_held(&rx_queue->lock);
	if (has_waiters(rx_queue))
		serve_all_waiters(rx_queue);
}

static void release_space(struct rdg_rx_queue *rx_queue, u32 truesize, bool oversize)
{
	if (oversize)
		rx_queue->oversize_in_use = false;
	else
		rx_queue->used_bytes -= truesize;
	serve_waiters(rx_queue);
}

static void free_msgs(struct list_head *msgs)
{
	struct rdg_msg *msg, *next;

	list_for_each_entry_safe(msg, next, msgs, node)
		rdg_env_msg_free(msg);
	INIT_LIST_HEAD(msgs);
}

/**
 * rdg_rx_queue_init() - Initialize a receive queue.
 * @rx_queue: The receive queue.
 * @limit: Points to its capacity in bytes. Must outlive @rx_queue.
 *
 * Context: Needs no lock.
 */
void rdg_rx_queue_init(struct rdg_rx_queue *rx_queue, const int *limit)
{
	memset(rx_queue, 0, sizeof(*rx_queue));
	spin_lock_init(&rx_queue->lock);
	INIT_LIST_HEAD(&rx_queue->msgs);
	INIT_LIST_HEAD(&rx_queue->reservations);
	INIT_LIST_HEAD(&rx_queue->space_waiters);
	INIT_LIST_HEAD(&rx_queue->oversize_waiters);
	INIT_LIST_HEAD(&rx_queue->large_waiters);
	INIT_LIST_HEAD(&rx_queue->memory_waiters);
	rx_queue->limit = limit;
}

/**
 * rdg_rx_queue_close() - Free the unread datagrams, and wake every flow so that it detaches.
 * @rx_queue: A queue that has no reader. Its byte counts are not maintained afterwards.
 *
 * Context: Needs no association's lock. Takes @rx_queue->lock.
 */
void rdg_rx_queue_close(struct rdg_rx_queue *rx_queue)
{
	struct rdg_rx_reservation *resv;
	LIST_HEAD(unread);

	spin_lock_bh(&rx_queue->lock);
	WRITE_ONCE(rx_queue->closed, true);
	list_splice_init(&rx_queue->msgs, &unread);
	rx_queue->first_msg = NULL;
	list_splice_init(&rx_queue->space_waiters, &rx_queue->reservations);
	list_splice_init(&rx_queue->oversize_waiters, &rx_queue->reservations);
	list_splice_init(&rx_queue->large_waiters, &rx_queue->reservations);
	list_splice_init(&rx_queue->memory_waiters, &rx_queue->reservations);
	list_for_each_entry(resv, &rx_queue->reservations, node)
		rdg_rxflow_wake(resv);
	spin_unlock_bh(&rx_queue->lock);
	free_msgs(&unread);
}

static void wake_flows_from_port(struct list_head *waiters, __be16 src_port)
{
	struct rdg_rxflow *flow;

	list_for_each_entry(flow, waiters, reservation.node)
		if (flow->src_port == src_port)
			rdg_rxflow_wake(&flow->reservation);
}

/**
 * rdg_rx_queue_recheck_waiters() - Make waiting flows check that a queue still accepts them.
 * @rx_queue: The receive queue.
 * @src_port: Only flows from this port are woken.
 *
 * Context: Needs no association's lock. Takes @rx_queue->lock.
 */
void rdg_rx_queue_recheck_waiters(struct rdg_rx_queue *rx_queue, __be16 src_port)
{
	spin_lock_bh(&rx_queue->lock);
	wake_flows_from_port(&rx_queue->space_waiters, src_port);
	wake_flows_from_port(&rx_queue->oversize_waiters, src_port);
	wake_flows_from_port(&rx_queue->large_waiters, src_port);
	wake_flows_from_port(&rx_queue->memory_waiters, src_port);
	spin_unlock_bh(&rx_queue->lock);
}

/**
 * rdg_rx_queue_peek() - Get the first datagram, and cache it in first_msg.
 * @rx_queue: The receive queue.
 *
 * Context: The caller serializes this with rdg_rx_queue_consume(). May take @rx_queue->lock.
 * Return: The datagram, which stays queued, or NULL.
 */
struct rdg_msg *rdg_rx_queue_peek(struct rdg_rx_queue *rx_queue)
{
	if (rx_queue->first_msg)
		return rx_queue->first_msg;
	spin_lock_bh(&rx_queue->lock);
	rx_queue->first_msg = list_first_entry_or_null(&rx_queue->msgs, struct rdg_msg, node);
	spin_unlock_bh(&rx_queue->lock);
	return rx_queue->first_msg;
}

/**
 * rdg_rx_queue_consume() - Dequeue a datagram, and grant its space to waiting flows.
 * @rx_queue: The receive queue.
 * @msg: A datagram on @rx_queue. The caller frees it.
 *
 * Context: The caller serializes this with rdg_rx_queue_peek(). Takes @rx_queue->lock.
 */
void rdg_rx_queue_consume(struct rdg_rx_queue *rx_queue, struct rdg_msg *msg)
{
	spin_lock_bh(&rx_queue->lock);
	list_del(&msg->node);
	rx_queue->first_msg = list_first_entry_or_null(&rx_queue->msgs, struct rdg_msg, node);
	release_space(rx_queue, rdg_msg_truesize(msg->len), msg->oversize);
	spin_unlock_bh(&rx_queue->lock);
}

/**
 * rdg_rx_queue_push() - Queue a datagram without admission.
 * @rx_queue: A queue that is not closed.
 * @msg: A datagram for which another queue holds the space.
 *
 * Context: Bottom halves are disabled. Takes @rx_queue->lock.
 * Return: True if the queue was empty.
 */
bool rdg_rx_queue_push(struct rdg_rx_queue *rx_queue, struct rdg_msg *msg)
{
	bool was_empty;

	spin_lock(&rx_queue->lock);
	was_empty = list_empty(&rx_queue->msgs);
	rx_queue->used_bytes += rdg_msg_truesize(msg->len);
	list_add_tail(&msg->node, &rx_queue->msgs);
	spin_unlock(&rx_queue->lock);
	return was_empty;
}

void rdg_rx_queue_set_forwarded(struct rdg_rx_queue *rx_queue, u32 forwarded_bytes)
{
	spin_lock(&rx_queue->lock);
	rx_queue->forwarded_bytes = forwarded_bytes;
	serve_waiters(rx_queue);
	spin_unlock(&rx_queue->lock);
}

/**
 * rdg_rx_queue_has_waiters() - Test whether any flow is blocked on a queue.
 * @rx_queue: The receive queue.
 *
 * Context: Bottom halves are disabled. Takes @rx_queue->lock.
 * Return: True if a flow waits for space or memory.
 */
bool rdg_rx_queue_has_waiters(struct rdg_rx_queue *rx_queue)
{
	bool result;

	spin_lock(&rx_queue->lock);
	result = has_waiters(rx_queue);
	spin_unlock(&rx_queue->lock);
	return result;
}

static void release_reserved_space(struct rdg_rx_reservation *resv)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;

	rx_queue->used_bytes -= resv->reserved_bytes;
	resv->reserved_bytes = 0;
	if (resv->oversize_reserved)
		rx_queue->oversize_in_use = false;
	resv->oversize_reserved = false;
}

/**
 * rdg_rx_queue_get_alloc_size() - Get the size of the first datagram that waits for memory.
 * @rx_queue: The receive queue.
 *
 * Context: Needs no association's lock. Takes @rx_queue->lock.
 * Return: Its rdg_msg_truesize(), or 0 if no datagram waits.
 */
u32 rdg_rx_queue_get_alloc_size(struct rdg_rx_queue *rx_queue)
{
	struct rdg_rx_reservation *resv;
	u32 truesize;

	spin_lock_bh(&rx_queue->lock);
	resv = list_first_entry_or_null(&rx_queue->memory_waiters, struct rdg_rx_reservation, node);
	truesize = resv ? resv->needed_bytes : 0;
	spin_unlock_bh(&rx_queue->lock);
	return truesize;
}

/* The allocation may never succeed, so @resv must not keep space that others wait for. */
static void requeue_memory_waiter(struct rdg_rx_reservation *resv)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;
	struct list_head *waiters = &rx_queue->space_waiters;

	if (resv->oversize_reserved)
		waiters = &rx_queue->oversize_waiters;
	if (list_empty(waiters)) {
		list_move_tail(&resv->node, &rx_queue->memory_waiters);
		return;
	}
	release_reserved_space(resv);
	set_arriving_bytes(resv, 0);
	list_move_tail(&resv->node, waiters);
	serve_waiters(rx_queue);
}

/**
 * rdg_rx_queue_complete_alloc() - Supply the memory for the first datagram that waits for it.
 * @rx_queue: The receive queue.
 * @msg: A fully allocated datagram of the size from rdg_rx_queue_get_alloc_size(). The queue
 *	takes ownership. If NULL, the waiter moves to the back, since a smaller one may succeed.
 *
 * Context: Needs no association's lock. Takes @rx_queue->lock.
 */
void rdg_rx_queue_complete_alloc(struct rdg_rx_queue *rx_queue, struct rdg_msg *msg)
{
	struct rdg_rx_reservation *resv;

	spin_lock_bh(&rx_queue->lock);
	resv = list_first_entry_or_null(&rx_queue->memory_waiters, struct rdg_rx_reservation, node);
	if (resv && !msg) {
		requeue_memory_waiter(resv);
	} else if (resv && resv->needed_bytes == rdg_msg_truesize(msg->len)) {
		resv->preallocated_msg = msg;
		msg = NULL;
		wake_waiter(resv);
	}
	spin_unlock_bh(&rx_queue->lock);
	if (msg)
		rdg_env_msg_free(msg);
}

/* The lowest member timeout among the first RDG_WORK_BUDGET of @waiters, the oldest. */
static u32 get_min_timeout_ms(const struct list_head *waiters, u32 default_ms)
{
	u32 min_ms = U32_MAX, budget = RDG_WORK_BUDGET;
	const struct rdg_rxflow *flow;

	list_for_each_entry(flow, waiters, reservation.node) {
		min_ms = min(min_ms, flow->member_timeout_ms ?: default_ms);
		if (!--budget)
			break;
	}
	return min_ms;
}

/*
 * The lowest member timeout of the waiting flows, or U32_MAX. All flows of @rx_queue must
 * belong to the association that the caller has locked.
 */
u32 rdg_rx_queue_get_member_timeout_ms(struct rdg_rx_queue *rx_queue, u32 default_ms)
{
	u32 min_ms;

	spin_lock(&rx_queue->lock);
	min_ms = min(get_min_timeout_ms(&rx_queue->space_waiters, default_ms),
		     get_min_timeout_ms(&rx_queue->oversize_waiters, default_ms));
	min_ms = min(min_ms, get_min_timeout_ms(&rx_queue->large_waiters, default_ms));
	min_ms = min(min_ms, get_min_timeout_ms(&rx_queue->memory_waiters, default_ms));
	spin_unlock(&rx_queue->lock);
	return min_ms;
}

static void set_backlog(struct rdg_rx_reservation *resv, u32 backlog)
{
	resv->rx_queue->nr_backlogged += !!backlog - !!resv->backlog;
	resv->backlog = backlog;
}

bool rdg_rx_reservation_attach(struct rdg_rx_reservation *resv, struct rdg_rx_queue *rx_queue)
{
	spin_lock(&rx_queue->lock);
	if (!rx_queue->closed) {
		resv->rx_queue = rx_queue;
		list_add_tail(&resv->node, &rx_queue->reservations);
	}
	spin_unlock(&rx_queue->lock);
	return resv->rx_queue;
}

void rdg_rx_reservation_detach(struct rdg_rx_reservation *resv)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;

	spin_lock(&rx_queue->lock);
	list_del(&resv->node);
	resv->needed_bytes = 0;
	set_backlog(resv, 0);
	set_arriving_bytes(resv, 0);
	release_reserved_space(resv);
	serve_waiters(rx_queue);
	spin_unlock(&rx_queue->lock);
	if (resv->preallocated_msg)
		rdg_env_msg_free(resv->preallocated_msg);
	resv->preallocated_msg = NULL;
	resv->rx_queue = NULL;
}

/* The list on which a new datagram of @truesize would wait. */
static struct list_head *select_wait_list(const struct rdg_rx_reservation *resv, u32 truesize)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;

	if (needs_oversize(rx_queue, truesize))
		return &rx_queue->oversize_waiters;
	if (truesize > get_max_small_size(rx_queue) &&
	    (!list_empty(&rx_queue->large_waiters) || truesize > get_arrival_space(resv)))
		return &rx_queue->large_waiters;
	return &rx_queue->space_waiters;
}

/* Take the space if no other flow waits for it. Otherwise append @resv to the wait list. */
static bool reserve_or_wait(struct rdg_rx_reservation *resv, u32 truesize, bool *oversize)
{
	struct list_head *waiters = select_wait_list(resv, truesize);
	struct rdg_rx_queue *rx_queue = resv->rx_queue;

	*oversize = waiters != &rx_queue->space_waiters;
	if (list_empty(waiters) && *oversize && is_oversize_slot_free(rx_queue)) {
		rx_queue->oversize_in_use = true;
		return true;
	}
	if (list_empty(waiters) && !*oversize && truesize <= get_free_space(rx_queue)) {
		rx_queue->used_bytes += truesize;
		return true;
	}
	resv->needed_bytes = truesize;
	list_move_tail(&resv->node, waiters);
	return false;
}

/*
 * Reserve space for one datagram. After a false return the flow is woken when the space is
 * granted, and the same call then succeeds.
 */
bool rdg_rx_reservation_admit(struct rdg_rx_reservation *resv, u32 truesize, bool *oversize)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;
	bool admitted = true;

	spin_lock(&rx_queue->lock);
	*oversize = resv->oversize_reserved;
	if (resv->needed_bytes || rx_queue->closed) {
		admitted = false;
	} else if (resv->oversize_reserved) {
		resv->oversize_reserved = false;
	} else if (resv->reserved_bytes >= truesize) {
		resv->reserved_bytes -= truesize;
	} else {
		release_reserved_space(resv);
		admitted = reserve_or_wait(resv, truesize, oversize);
	}
	spin_unlock(&rx_queue->lock);
	return admitted;
}

/* The memory for a datagram of @len bytes that has just been admitted, or NULL. */
struct rdg_msg *rdg_rx_reservation_alloc_msg(struct rdg_rx_reservation *resv, u32 len)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;
	struct rdg_msg *msg = resv->preallocated_msg;

	if (msg) {
		resv->preallocated_msg = NULL;
		return msg;
	}
	msg = rdg_env_msg_alloc(rx_queue, len);
	if (msg && READ_ONCE(rx_queue->memory_pressure))
		WRITE_ONCE(rx_queue->memory_pressure, false);
	return msg;
}

/* Keep an admitted datagram's space until rdg_rx_queue_complete_alloc() wakes the flow. */
void rdg_rx_reservation_defer_alloc(struct rdg_rx_reservation *resv, u32 truesize, bool oversize)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;

	spin_lock(&rx_queue->lock);
	WRITE_ONCE(rx_queue->memory_pressure, true);
	resv->oversize_reserved = oversize;
	resv->reserved_bytes += oversize ? 0 : truesize;
	resv->needed_bytes = truesize;
	list_move_tail(&resv->node, &rx_queue->memory_waiters);
	spin_unlock(&rx_queue->lock);
	rdg_env_rx_queue_schedule_alloc(rx_queue);
}

/* Undo an admission. */
void rdg_rx_reservation_cancel(struct rdg_rx_reservation *resv, u32 truesize, bool oversize)
{
	spin_lock(&resv->rx_queue->lock);
	set_arriving_bytes(resv, 0);
	release_space(resv->rx_queue, truesize, oversize);
	spin_unlock(&resv->rx_queue->lock);
}

/* Queue @msgs, which were admitted, and record the flow's @backlog and @arriving bytes. */
void rdg_rx_reservation_commit(struct rdg_rx_reservation *resv, struct list_head *msgs,
			       u32 backlog, u32 arriving)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;

	spin_lock(&rx_queue->lock);
	if (!rx_queue->closed)
		list_splice_tail_init(msgs, &rx_queue->msgs);
	set_backlog(resv, backlog);
	set_arriving_bytes(resv, arriving);
	serve_waiters(rx_queue);
	spin_unlock(&rx_queue->lock);
	/* Not empty only if the queue is closed: discard them like its unread datagrams. */
	free_msgs(msgs);
}

/* The window must not cover a large datagram that would have to wait, or it is sent twice. */
static u32 estimate_window(const struct rdg_rx_reservation *resv)
{
	const struct rdg_rx_queue *rx_queue = resv->rx_queue;
	u32 window = get_max_small_size(rx_queue);

	if (list_empty(&rx_queue->large_waiters))
		window = max(window, get_fair_share(rx_queue, get_arrival_space(resv)));
	return min(window, get_fair_share(rx_queue, get_free_space(rx_queue)));
}

/*
 * How many more bytes the sender may send. Only reserved_bytes is guaranteed; the rest is an
 * estimate, so that idle senders hold no space.
 */
u32 rdg_rx_reservation_get_window(struct rdg_rx_reservation *resv)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;
	u32 window;

	spin_lock(&rx_queue->lock);
	window = resv->reserved_bytes;
	if (list_empty(&rx_queue->space_waiters) && !READ_ONCE(rx_queue->memory_pressure))
		window += estimate_window(resv);
	spin_unlock(&rx_queue->lock);
	return window;
}

/*
 * Release the unused space of a flow that has made no progress. Returns true if any flow
 * waits. Also applies a limit that the environment has raised.
 */
bool rdg_rx_reservation_release_unused(struct rdg_rx_reservation *resv)
{
	struct rdg_rx_queue *rx_queue = resv->rx_queue;
	bool contended;

	spin_lock(&rx_queue->lock);
	if (!resv->needed_bytes) {
		release_reserved_space(resv);
		set_backlog(resv, 0);
	}
	serve_waiters(rx_queue);
	contended = has_waiters(rx_queue);
	spin_unlock(&rx_queue->lock);
	return contended;
}
