// SPDX-License-Identifier: GPL-2.0
/*
 * Which destinations use the inner socket. One that is not listed here is tried with rdgram, so the
 * table is only a cache.
 *
 * A destination that sends by the inner protocol is answered by it. The end whose datagram was
 * refused tries rdgram again periodically, and the other end follows once such a datagram arrives.
 */
#include <linux/sched/mm.h>

#include "base/workqueue.h"
#include "socket/fallback.h"
#include "socket/flush.h"

#define MAX_DESTS		16384
#define RETRY_PERIOD_JIFFIES	HZ
/* After this pause, RDS is taken to have delivered what it was given. */
#define PAUSE_JIFFIES		(HZ / 50)
/* A destination is no longer shown after this long without a datagram. */
#define IDLE_TIMEOUT_JIFFIES	(60 * HZ)
/* Bounds the receives that drain the inner socket, so that it cannot starve the outer one. */
#define MAX_DRAIN_READS		65536

static int compare_addr(const void *addr, const struct rb_node *node)
{
	return memcmp(addr, &rb_entry(node, struct rdg_fallback_dest, node)->addr,
		      sizeof(struct rdg_addr));
}

static bool has_lower_addr(struct rb_node *a, const struct rb_node *b)
{
	return compare_addr(&rb_entry(a, struct rdg_fallback_dest, node)->addr, b) < 0;
}

static struct rdg_fallback_dest *find_dest(struct rdg_fallback *fallback,
					   const struct rdg_addr *addr)
{
	lockdep_assert_held(&fallback->dests.xa_lock);
	return rb_entry_safe(rb_find(addr, &fallback->tree, compare_addr), struct rdg_fallback_dest,
			     node);
}

static void remove_dest(struct rdg_fallback *fallback, struct rdg_fallback_dest *dest)
{
	__xa_erase(&fallback->dests, dest->id);
	rb_erase(&dest->node, &fallback->tree);
	fallback->nr_dests--;
	kfree(dest);
}

static struct rdg_fallback_dest *add_dest(struct rdg_fallback *fallback,
					  const struct rdg_addr *addr)
{
	gfp_t gfp = rdg_cgroup_get_gfp(fallback->rs->cgroup, GFP_ATOMIC);
	struct mem_cgroup *old_memcg = set_active_memcg(fallback->rs->cgroup->memcg);
	struct rdg_fallback_dest *dest = kzalloc(sizeof(*dest), gfp);

	if (dest && __xa_alloc_cyclic(&fallback->dests, &dest->id, dest, xa_limit_31b,
				      &fallback->next_id, gfp) < 0) {
		kfree(dest);
		dest = NULL;
	}
	set_active_memcg(old_memcg);
	if (!dest)
		return NULL;
	dest->addr = *addr;
	dest->retry_jiffies = jiffies + RETRY_PERIOD_JIFFIES;
	dest->last_send_jiffies = jiffies;
	INIT_LIST_HEAD(&dest->refused);
	rb_add(&dest->node, &fallback->tree, has_lower_addr);
	fallback->nr_dests++;
	return dest;
}

static struct rdg_fallback_dest *find_or_add_dest(struct rdg_fallback *fallback,
						  const struct rdg_addr *addr)
{
	struct rdg_fallback_dest *oldest, *dest = find_dest(fallback, addr);
	unsigned long id;

	if (dest)
		return dest;
	xa_for_each(&fallback->dests, id, oldest) {
		if (fallback->nr_dests < MAX_DESTS)
			break;
		if (list_empty(&oldest->refused))
			remove_dest(fallback, oldest);
	}
	return fallback->nr_dests < MAX_DESTS ? add_dest(fallback, addr) : NULL;
}

void rdg_fallback_free(struct rdg_fallback *fallback)
{
	struct rdg_fallback_dest *dest, *next;

	if (!fallback)
		return;
	rbtree_postorder_for_each_entry_safe(dest, next, &fallback->tree, node)
		kfree(dest);
	xa_destroy(&fallback->dests);
	kfree(fallback);
}

static bool uses_inner(const struct rdg_fallback_dest *dest)
{
	return dest && dest->state != RDG_FALLBACK_ENDED;
}

/* Return whether a send to @to would now use the inner socket. */
bool rdg_fallback_is_selected(struct rdg_fallback *fallback, const struct rdg_addr *to)
{
	bool is_selected;

	xa_lock_bh(&fallback->dests);
	is_selected = uses_inner(find_dest(fallback, to));
	xa_unlock_bh(&fallback->dests);
	return is_selected;
}

/* RDS keeps the order, but does not tell when it has delivered. So wait for replies or a pause. */
static bool can_retry(const struct rdg_fallback *fallback, const struct rdg_fallback_dest *dest)
{
	return time_after_eq(jiffies, dest->retry_jiffies) && list_empty(&dest->refused) &&
	       (fallback->protocol == RDGRAM_PROTO_UDP || dest->nr_unanswered <= 0 ||
		time_after(jiffies, dest->last_send_jiffies + PAUSE_JIFFIES));
}

/*
 * Return 0 if a datagram for @key would be delivered or refused promptly, and -EACCES if either
 * host denies it. Otherwise try to connect.
 */
static int check_or_request_path(const struct rdg_flow_key *key)
{
	struct rdg_flow *flow = rdg_flow_get(key);
	struct rdg_assoc *assoc;
	int err = 0;

	if (IS_ERR(flow))
		return PTR_ERR(flow);
	assoc = &flow->peer->assoc;
	rdg_peer_lock(flow->peer);
	if (!assoc->is_loopback && !rdg_assoc_find_up_conn(assoc))
		err = flow->peer->last_error == EACCES ? -EACCES : -EAGAIN;
	if (err && !flow->is_released)
		rdg_assoc_request_path(assoc);
	rdg_peer_transmit(flow->peer);
	rdg_peer_unlock(flow->peer);
	rdg_flow_put(flow);
	return err;
}

/* Select the protocol for a send with @key. Returns true for the inner socket's. May sleep. */
bool rdg_fallback_select(struct rdg_fallback *fallback, const struct rdg_flow_key *key)
{
	struct rdg_fallback_dest *dest;
	bool is_selected, should_retry;
	int err;

	xa_lock_bh(&fallback->dests);
	dest = find_dest(fallback, &key->dst);
	is_selected = uses_inner(dest);
	should_retry = is_selected && can_retry(fallback, dest);
	if (should_retry)
		dest->retry_jiffies = jiffies + RETRY_PERIOD_JIFFIES;
	xa_unlock_bh(&fallback->dests);
	if (!should_retry)
		return is_selected;
	err = check_or_request_path(key);
	xa_lock_bh(&fallback->dests);
	dest = find_dest(fallback, &key->dst);
	if (dest && list_empty(&dest->refused) &&
	    (!err || (err == -EACCES && dest->state == RDG_FALLBACK_RETRYING)))
		dest->state = RDG_FALLBACK_ENDED;
	is_selected = uses_inner(dest);
	xa_unlock_bh(&fallback->dests);
	return is_selected;
}

/* Return the destination @to if it has refused datagrams. Only the resend_lock keeps it valid. */
struct rdg_fallback_dest *rdg_fallback_find_refused(struct rdg_fallback *fallback,
						    const struct rdg_addr *to)
{
	struct rdg_fallback_dest *dest;

	xa_lock_bh(&fallback->dests);
	dest = find_dest(fallback, to);
	if (dest && list_empty(&dest->refused))
		dest = NULL;
	xa_unlock_bh(&fallback->dests);
	return dest;
}

/* The inner socket has sent a datagram to @to. */
void rdg_fallback_record_send(struct rdg_fallback *fallback, const struct rdg_addr *to)
{
	struct rdg_fallback_dest *dest;

	xa_lock_bh(&fallback->dests);
	dest = find_or_add_dest(fallback, to);
	if (dest) {
		if (time_after(jiffies, dest->last_send_jiffies + PAUSE_JIFFIES))
			dest->nr_unanswered = min(dest->nr_unanswered, 0);
		dest->nr_unanswered += dest->nr_unanswered < INT_MAX;
		dest->last_send_jiffies = jiffies;
	}
	xa_unlock_bh(&fallback->dests);
}

/* The inner socket has received a datagram. Just after a retry, that may be a late reply. */
void rdg_fallback_record_receive(struct rdg_fallback *fallback, const struct rdg_addr *from)
{
	struct rdg_fallback_dest *dest;

	xa_lock_bh(&fallback->dests);
	dest = find_or_add_dest(fallback, from);
	if (dest) {
		if (dest->state == RDG_FALLBACK_ENDED && time_after(jiffies, dest->retry_jiffies))
			dest->state = RDG_FALLBACK_ANSWERING;
		if (dest->state == RDG_FALLBACK_ANSWERING)
			dest->retry_jiffies = jiffies + RETRY_PERIOD_JIFFIES;
		dest->is_drained = false;
		dest->nr_unanswered = max(dest->nr_unanswered - 1, -1);
	}
	xa_unlock_bh(&fallback->dests);
}

/* Datagrams from @from arrive by rdgram. Its earlier ones in the inner socket are read first. */
void rdg_fallback_handle_arrival(struct rdg_fallback *fallback, const struct rdg_addr *from)
{
	struct rdg_fallback_dest *dest;

	xa_lock_bh(&fallback->dests);
	dest = find_dest(fallback, from);
	if (dest && !dest->is_drained) {
		WRITE_ONCE(fallback->nr_inner_reads, MAX_DRAIN_READS);
		dest->is_drained = true;
	}
	if (uses_inner(dest)) {
		dest->state = RDG_FALLBACK_RETRYING;
		dest->retry_jiffies = jiffies;
	}
	xa_unlock_bh(&fallback->dests);
}

/* A cookie, or an operation that uses one, means nothing in another protocol. */
static void take_bufs(struct rdg_fallback *fallback, struct rdg_fallback_dest *dest,
		      struct list_head *bufs)
{
	struct rdg_buf *buf, *next;

	list_for_each_entry_safe(buf, next, bufs, msg.node) {
		if (buf->msg.has_cookie_header)
			continue;
		if (!fallback->refused_bytes)
			rdg_flush_hold(fallback->rs);
		WRITE_ONCE(fallback->refused_bytes,
			   fallback->refused_bytes + rdg_msg_truesize(buf->msg.len));
		list_move_tail(&buf->msg.node, &dest->refused);
	}
	if (list_empty(&dest->refused))
		return;
	__xa_set_mark(&fallback->dests, dest->id, RDG_FALLBACK_HAS_REFUSED);
	mod_delayed_work(rdg_resend_wq, &fallback->resend_work, 0);
}

/* rdgram has not delivered @bufs to @to. Take those that the inner socket can send. */
void rdg_fallback_handle_refusal(struct rdg_fallback *fallback, const struct rdg_addr *to,
				 struct list_head *bufs)
{
	struct rdg_fallback_dest *dest;

	xa_lock_bh(&fallback->dests);
	dest = fallback->is_closed ? NULL : find_or_add_dest(fallback, to);
	if (dest) {
		dest->state = RDG_FALLBACK_RETRYING;
		dest->retry_jiffies = jiffies + RETRY_PERIOD_JIFFIES;
		take_bufs(fallback, dest, bufs);
	}
	xa_unlock_bh(&fallback->dests);
}

/**
 * rdg_fallback_get_next_dest() - Iterate over the destinations that have recently fallen back
 * @fallback: the fallback
 * @id: the lowest id to return; set to that of the result
 * @addr: receives the destination
 *
 * Context: Process context.
 * Return: false at the end.
 */
bool rdg_fallback_get_next_dest(struct rdg_fallback *fallback, unsigned long *id,
				struct rdg_addr *addr)
{
	struct rdg_fallback_dest *dest;

	xa_lock_bh(&fallback->dests);
	xa_for_each_start(&fallback->dests, *id, dest, *id) {
		*addr = dest->addr;
		if (uses_inner(dest) &&
		    time_before(jiffies, dest->retry_jiffies + IDLE_TIMEOUT_JIFFIES))
			break;
	}
	xa_unlock_bh(&fallback->dests);
	return dest;
}
