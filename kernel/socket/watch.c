// SPDX-License-Identifier: GPL-2.0
/* RDGRAM_WATCH: events about the state of a remote host. */
#include "socket/address.h"
#include "socket/flow.h"
#include "socket/watch.h"

#define MAX_UNREAD_EVENTS 8

/* One watched host. Freed by RDGRAM_UNWATCH or at close. Holds a reference to @peer. */
struct watch {
	struct rdg_sock *rs;
	struct rdg_peer *peer;
	struct watch *predecessor;	/* the watch that it replaces; only during attach */
	struct list_head peer_node;	/* this and the next under the peer's lock */
	int route_generation;
	struct list_head sock_node;	/* under the state lock */
	struct list_head pending_node;	/* this and the rest under rs->lock */
	u8 unread[MAX_UNREAD_EVENTS];
	u8 count;
};

static_assert(RDGRAM_PEER_UP == (int)RDG_PEER_UP && RDGRAM_PEER_DOWN == (int)RDG_PEER_DOWN &&
	      RDGRAM_PEER_RESTARTED == (int)RDG_PEER_RESTARTED);

static u8 remove_event(struct watch *watch, u8 index)
{
	u8 event = watch->unread[index];

	memmove(&watch->unread[index], &watch->unread[index + 1], --watch->count - index);
	return event;
}

/* If the queue is full, drop the oldest event, or the second oldest if that is a restart. */
static void queue_event(struct watch *watch, enum rdg_peer_event event)
{
	struct rdg_sock *rs = watch->rs;

	spin_lock_bh(&rs->lock);
	if (watch->count == MAX_UNREAD_EVENTS)
		remove_event(watch, watch->unread[0] == RDG_PEER_RESTARTED);
	watch->unread[watch->count++] = event;
	if (list_empty(&watch->pending_node))
		list_add_tail(&watch->pending_node, &rs->watches.pending);
	spin_unlock_bh(&rs->lock);
	sk_error_report(&rs->sk);
}

void rdg_watches_notify(struct rdg_peer *peer, enum rdg_peer_event event)
{
	struct watch *watch;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry(watch, &peer->watches, peer_node)
		queue_event(watch, event);
}

/* Dequeue the oldest event into @report, which is zeroed. Returns -EAGAIN if there is none. */
int rdg_watches_dequeue_event(struct rdg_sock *rs, struct rdgram_event_report *report)
{
	struct watch *watch;

	spin_lock_bh(&rs->lock);
	watch = list_first_entry_or_null(&rs->watches.pending, struct watch, pending_node);
	if (watch) {
		rdg_addr_to_sockaddr(&watch->peer->remote, rs->binding.family,
				     (union rdg_sockaddr *)&report->host);
		report->event = remove_event(watch, 0);
		if (!watch->count)
			list_del_init(&watch->pending_node);
	}
	spin_unlock_bh(&rs->lock);
	return watch ? 0 : -EAGAIN;
}

/* Take over the unread events. A move to or from this host is reported as a restart. */
static void inherit_events(struct watch *watch, struct watch *predecessor)
{
	struct rdg_sock *rs = watch->rs;

	spin_lock_bh(&rs->lock);
	memcpy(watch->unread, predecessor->unread, sizeof(watch->unread));
	swap(watch->count, predecessor->count);
	if (watch->count)
		list_replace_init(&predecessor->pending_node, &watch->pending_node);
	spin_unlock_bh(&rs->lock);
	if (watch->peer->assoc.is_loopback != predecessor->peer->assoc.is_loopback)
		queue_event(watch, RDG_PEER_RESTARTED);
}

static int attach_watch(struct rdg_peer *peer, void *context)
{
	struct watch *watch = context;
	enum rdg_peer_event state;

	watch->peer = rdg_peer_hold(peer);
	rdg_assoc_update_watchers(&peer->assoc, true);
	list_add(&watch->peer_node, &peer->watches);
	if (watch->predecessor)
		inherit_events(watch, watch->predecessor);
	state = peer->assoc.is_loopback ? RDG_PEER_UP : peer->assoc.last_event;
	if (state == RDG_PEER_UP || state == RDG_PEER_DOWN)
		queue_event(watch, state);
	return 0;
}

/* Returns -EEXIST if @predecessor, which may be NULL, is on the right association already. */
static int add_watch(struct rdg_sock *rs, const struct rdg_addr *host, struct watch *predecessor)
{
	struct rdg_peer *current_peer = predecessor ? predecessor->peer : NULL;
	struct rdg_binding binding = rdg_sock_get_binding(rs);
	struct rdg_path path;
	struct watch *watch;
	int err = rdg_path_resolve(&binding, host, current_peer, &path);

	if (err)
		return err;
	if (current_peer && rdg_peer_has_path(current_peer, &path))
		return -EEXIST;
	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (!watch)
		return -ENOMEM;
	watch->rs = rs;
	INIT_LIST_HEAD(&watch->pending_node);
	watch->predecessor = predecessor;
	err = rdg_call_with_peer(&path, rs->user, attach_watch, watch);
	if (err)
		kfree(watch);
	else
		list_add(&watch->sock_node, &rs->watches.list);
	return err;
}

static void remove_watch(struct watch *watch)
{
	struct rdg_peer *peer = watch->peer;

	rdg_peer_lock(peer);
	list_del(&watch->peer_node);
	rdg_assoc_update_watchers(&peer->assoc, false);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);

	spin_lock_bh(&watch->rs->lock);
	list_del(&watch->pending_node);
	spin_unlock_bh(&watch->rs->lock);
	list_del(&watch->sock_node);
	rdg_peer_put(peer);
	kfree(watch);
}

static struct watch *find_watch(struct rdg_sock *rs, const struct rdg_addr *host)
{
	struct watch *watch;

	list_for_each_entry(watch, &rs->watches.list, sock_node)
		if (rdg_addr_is_same_host(&watch->peer->remote, host))
			return watch;
	return NULL;
}

int rdg_watch_set(struct rdg_sock *rs, const struct rdg_addr *host, bool on)
{
	struct watch *watch;
	int err = 0;

	mutex_lock(&rs->state_lock);
	watch = find_watch(rs, host);
	if (on)
		err = watch ? -EEXIST : add_watch(rs, host, NULL);
	else if (watch)
		remove_watch(watch);
	else
		err = -ENOENT;
	mutex_unlock(&rs->state_lock);
	return err;
}

void rdg_watches_remove_all(struct rdg_sock *rs)
{
	struct watch *watch, *next;

	mutex_lock(&rs->state_lock);
	list_for_each_entry_safe(watch, next, &rs->watches.list, sock_node)
		remove_watch(watch);
	mutex_unlock(&rs->state_lock);
}

/* Mark the next watch on @peer with @generation. Returns a reference to its socket, or NULL. */
static struct rdg_sock *get_next_watcher(struct rdg_peer *peer, int generation)
{
	struct rdg_sock *rs = NULL;
	struct watch *watch;

	rdg_peer_lock(peer);
	watch = list_first_entry_or_null(&peer->watches, struct watch, peer_node);
	if (watch && watch->route_generation != generation) {
		watch->route_generation = generation;
		list_move_tail(&watch->peer_node, &peer->watches);
		rs = watch->rs;
		sock_hold(&rs->sk);
	}
	rdg_peer_unlock(peer);
	return rs;
}

/* After an address of @peer has moved, attach its watches to the new peer for the host. */
void rdg_watches_reroute(struct rdg_peer *peer)
{
	int generation = atomic_read(&peer->peer_net->generation);
	struct rdg_sock *rs;

	for (; (rs = get_next_watcher(peer, generation)); sock_put(&rs->sk)) {
		struct watch *watch;

		mutex_lock(&rs->state_lock);
		watch = find_watch(rs, &peer->remote);
		if (watch && !add_watch(rs, &peer->remote, watch))
			remove_watch(watch);
		mutex_unlock(&rs->state_lock);
		cond_resched();
	}
}
