// SPDX-License-Identifier: GPL-2.0
/* A socket's group memberships: the options that join and leave, and delivery to a member. */
#include <net/compat.h>

#include "base/event.h"
#include "base/settings.h"
#include "base/stats.h"
#include "proto/env.h"
#include "socket/address.h"
#include "socket/error.h"
#include "socket/group.h"
#include "socket/receive.h"
#include "socket/rx_queue.h"

#define MAX_MEMBERSHIPS 32

static DEFINE_XARRAY_ALLOC1(all_memberships);

/**
 * rdg_membership_put() - Drop a reference to a membership
 * @membership: freed with its last reference
 */
void rdg_membership_put(struct rdg_membership *membership)
{
	if (!refcount_dec_and_test(&membership->refs))
		return;
	atomic_dec(&membership->rs->groups.nr_members);
	rdg_relay_put(membership->relay);
	kfree(membership);
}

/**
 * rdg_membership_get_next() - Iterate over group memberships
 * @net: the namespace
 * @id: the lowest id to return; set to the id of the result
 *
 * Context: May sleep.
 * Return: a membership, or NULL at the end. The caller puts it, and then its socket.
 */
struct rdg_membership *rdg_membership_get_next(struct net *net, unsigned long *id)
{
	for (;; ++*id) {
		struct rdg_membership *membership;
		bool matches;

		cond_resched();
		xa_lock(&all_memberships);
		membership = xa_find(&all_memberships, id, ULONG_MAX, XA_PRESENT);
		matches = membership && membership->relay->peer->net == net;
		if (matches) {
			refcount_inc(&membership->refs);
			sock_hold(&membership->rs->sk);
		}
		xa_unlock(&all_memberships);
		if (matches || !membership)
			return membership;
	}
}

/* The receive buffer is divided equally among the socket's memberships. */
u32 rdg_env_member_get_buffer_size(const struct rdg_member *member)
{
	const struct rdg_sock *rs = rdg_membership(member)->rs;

	return max(READ_ONCE(rs->sk.sk_rcvbuf) / max(atomic_read(&rs->groups.nr_members), 1), 1);
}

bool rdg_env_member_deliver(struct rdg_member *member, struct rdg_msg *msg, bool more)
{
	struct rdg_membership *membership = rdg_membership(member);
	struct rdg_rx_queue *rx_queue = &membership->rs->rx.queue;
	struct rdg_buf *buf = rdg_sock_clone_buf(membership->rs, rdg_msg_to_buf(msg));

	if (!buf)
		return false;
	refcount_inc(&membership->refs);
	buf->clone.account = &membership->account;
	/* Wake a reader that may be asleep even with @more: the next round may be late. */
	if (rdg_rx_queue_push(rx_queue, &buf->msg) || !more)
		rdg_env_wake_reader(rx_queue);
	return true;
}

/* A member has read or discarded a datagram. */
static void uncharge_datagram(struct rdg_buf_account *account, u32 truesize)
{
	struct rdg_membership *membership = container_of(account, struct rdg_membership, account);
	struct rdg_peer *peer = membership->relay->peer;

	rdg_peer_lock(peer);
	rdg_member_consume(&membership->member, truesize);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	rdg_membership_put(membership);
}

static void emit_dropped_event(const struct rdg_membership *membership, int error)
{
	const struct rdg_relay *relay = membership->relay;

	rdg_event_emit(relay->peer->net, &(struct rdg_event){
		.type = RDGRAM_EVENT_MEMBER_DROPPED,
		.remote = &relay->peer->remote,
		.group = &relay->group,
		.socket = rdg_sock_get_event_id(membership->rs),
		.error = error,
	});
}

/* Until has_joined is set, the join call returns the error and no data counts as lost. */
void rdg_env_member_report_error(struct rdg_member *member, int error)
{
	struct rdg_membership *membership = rdg_membership(member);

	if (!membership->has_joined)
		return;
	if (!member->active) {
		rdg_stat_inc(RDG_STAT_MEMBERS_DROPPED);
		emit_dropped_event(membership, error);
	}
	rdg_errors_raise(membership->rs, error);
}

/*
 * A large group's datagram is acknowledged before it is delivered to every member. A
 * non-blocking receive must still find it, so run the remaining fan-out in its context.
 */
void rdg_groups_finish_fanout(struct rdg_sock *rs)
{
	struct rdg_membership *membership;

	mutex_lock(&rs->state_lock);
	list_for_each_entry(membership, &rs->groups.memberships, sock_node)
		while (READ_ONCE(membership->relay->subscription.next_to_deliver) &&
		       READ_ONCE(membership->member.active) && !rdg_sock_is_readable(rs) &&
		       rdg_relay_run_fanout(membership->relay) == -EAGAIN)
			;
	mutex_unlock(&rs->state_lock);
}

static struct rdg_membership *add_membership(struct rdg_sock *rs, const struct rdg_binding *binding,
					     const struct rdg_addr *group,
					     const struct rdg_addr *source)
{
	struct rdg_membership *membership = kzalloc(sizeof(*membership), GFP_KERNEL_ACCOUNT);
	int err;

	if (!membership)
		return ERR_PTR(-ENOMEM);
	refcount_set(&membership->refs, 1);
	membership->rs = rs;
	membership->account.uncharge = uncharge_datagram;
	atomic_inc(&rs->groups.nr_members);
	err = rdg_relay_add_member(membership, binding, group, source);
	if (err) {
		atomic_dec(&rs->groups.nr_members);
		kfree(membership);
		return ERR_PTR(err);
	}
	list_add(&membership->sock_node, &rs->groups.memberships);
	return membership;
}

static void remove_membership(struct rdg_membership *membership)
{
	struct rdg_peer *peer = membership->relay->peer;

	rdg_peer_lock(peer);
	if (membership->member.active)
		rdg_member_remove(&membership->member);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	xa_cmpxchg(&all_memberships, membership->id, membership, NULL, 0);
	list_del_init(&membership->sock_node);
	rdg_membership_put(membership);
}

static struct rdg_membership *find_membership(struct rdg_sock *rs, const struct rdg_addr *group,
					      const struct rdg_addr *source)
{
	struct rdg_membership *membership;

	list_for_each_entry(membership, &rs->groups.memberships, sock_node)
		if (rdg_addr_equal(&membership->relay->group, group) &&
		    rdg_addr_is_same_host(&membership->relay->peer->remote, source))
			return membership;
	return NULL;
}

/* Returns -EINPROGRESS while the source has not confirmed the subscription. */
static int try_finish_join(struct rdg_membership *membership)
{
	struct rdg_subscription *subscription = &membership->relay->subscription;
	int status;

	rdg_peer_lock(membership->relay->peer);
	status = subscription->status;
	if (!status && !membership->member.active)
		status = -ETIMEDOUT;
	if (!status) {
		membership->has_joined = true;
		rdg_member_ignore_past_gaps(&membership->member);
	}
	rdg_peer_unlock(membership->relay->peer);
	return status == -ESHUTDOWN ? -ECANCELED : status;
}

static bool is_joining(const struct rdg_relay *relay)
{
	return READ_ONCE(relay->subscription.status) == -EINPROGRESS;
}

static int wait_for_join(struct rdg_membership *membership)
{
	u32 timeout_ms = READ_ONCE(membership->rs->opts.peer_timeout_ms) ?:
		 rdg_get_setting(proto.peer_timeout_ms);
	long remaining = min_t(unsigned long, msecs_to_jiffies(timeout_ms), MAX_SCHEDULE_TIMEOUT);
	struct rdg_relay *relay = membership->relay;
	int err;

	while ((err = try_finish_join(membership)) == -EINPROGRESS) {
		remaining = wait_event_interruptible_timeout(relay->join_wait, !is_joining(relay),
							     remaining);
		if (remaining <= 0)
			return remaining ? remaining : -EHOSTUNREACH;
	}
	return err;
}

/* Wait until the source confirms the subscription. A dropped member may join again. */
static int join_source_group(struct rdg_sock *rs, const struct rdg_binding *binding,
			     const struct rdg_addr *group, const struct rdg_addr *source)
{
	struct rdg_membership *membership;
	int err;

	mutex_lock(&rs->state_lock);
	membership = find_membership(rs, group, source);
	if (membership && !READ_ONCE(membership->member.active)) {
		remove_membership(membership);
		membership = NULL;
	}
	if (membership)
		membership = ERR_PTR(-EADDRINUSE);
	else if (atomic_read(&rs->groups.nr_members) >= MAX_MEMBERSHIPS)
		membership = ERR_PTR(-ENOBUFS);
	else
		membership = add_membership(rs, binding, group, source);
	if (!IS_ERR(membership)) {
		refcount_inc(&membership->refs);
		err = xa_alloc(&all_memberships, &membership->id, membership, xa_limit_31b,
			       GFP_KERNEL);
	}
	mutex_unlock(&rs->state_lock);
	if (IS_ERR(membership))
		return PTR_ERR(membership);

	if (!err)
		err = wait_for_join(membership);
	mutex_lock(&rs->state_lock);
	if (err && !list_empty(&membership->sock_node))
		remove_membership(membership);
	mutex_unlock(&rs->state_lock);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): we hold a reference of our own. */
	rdg_membership_put(membership);
	return err;
}

static int leave_source_group(struct rdg_sock *rs, const struct rdg_addr *group,
			      const struct rdg_addr *source)
{
	struct rdg_membership *membership;

	mutex_lock(&rs->state_lock);
	membership = find_membership(rs, group, source);
	if (membership)
		remove_membership(membership);
	mutex_unlock(&rs->state_lock);
	return membership ? 0 : -EADDRNOTAVAIL;
}

void rdg_groups_leave_all(struct rdg_sock *rs)
{
	struct rdg_membership *membership, *next;

	list_for_each_entry_safe(membership, next, &rs->groups.memberships, sock_node)
		remove_membership(membership);
}

struct membership_args {
	union rdg_sockaddr group;
	union rdg_sockaddr source;
	__be32 interface_addr;		/* this or @ifindex selects the interface; 0 if unset */
	u32 ifindex;
};

static int read_ip_mreq_source(sockptr_t value, unsigned int len, struct membership_args *args)
{
	struct ip_mreq_source request;

	if (len < sizeof(request))
		return -EINVAL;
	if (copy_from_sockptr(&request, value, sizeof(request)))
		return -EFAULT;
	args->group.v4 = (struct sockaddr_in){ AF_INET, .sin_addr = { request.imr_multiaddr } };
	args->source.v4 = (struct sockaddr_in){ AF_INET, .sin_addr = { request.imr_sourceaddr } };
	args->interface_addr = request.imr_interface;
	return 0;
}

static int read_group_source_req(sockptr_t value, unsigned int len, struct membership_args *args)
{
	const size_t size = sizeof(struct __kernel_sockaddr_storage);
	size_t start = in_compat_syscall() ? offsetof(struct compat_group_source_req, gsr_group) :
					     offsetof(struct group_source_req, gsr_group);

	if (len < start + 2 * size)
		return -EINVAL;
	if (copy_from_sockptr(&args->ifindex, value, sizeof(args->ifindex)) ||
	    copy_from_sockptr_offset(&args->group, value, start, sizeof(args->group)) ||
	    copy_from_sockptr_offset(&args->source, value, start + size, sizeof(args->source)))
		return -EFAULT;
	return 0;
}

/* As in UDP, the interface in @args is the one on which the group is received. */
static int join_group(struct rdg_sock *rs, const struct membership_args *args,
		      const struct rdg_addr *group, const struct rdg_addr *source)
{
	struct rdg_binding binding = rdg_sock_get_binding(rs);
	struct rdg_l3_domain domain = rdg_get_l3_domain(binding.net, binding.ifindex);
	struct rdg_addr interface = {};
	int ifindex = args->ifindex;

	if (args->interface_addr) {
		ipv6_addr_set_v4mapped(args->interface_addr, &interface.ip);
		ifindex = rdg_addr_get_ifindex(domain, &interface);
		if (!ifindex)
			return -ENODEV;
	}
	if (ifindex && binding.ifindex && binding.ifindex != ifindex &&
	    binding.ifindex != rdg_get_l3_domain(binding.net, ifindex).vrf)
		return -EINVAL;
	/* The interface does not apply to a source on this host. */
	if (ifindex && !rdg_addr_is_local(domain, source))
		binding.ifindex = ifindex;
	return join_source_group(rs, &binding, group, source);
}

/* The group's port is the socket's own, so it must be bound first. */
static int change_membership(struct rdg_sock *rs, const struct membership_args *args, bool join)
{
	struct rdg_addr group, source;
	int err;

	if (!rdg_sock_is_bound(rs))
		return -EINVAL;
	err = rdg_sock_parse_destination(rs, &args->group, sizeof(args->group), &group);
	if (err)
		return err;
	err = rdg_sock_parse_destination(rs, &args->source, sizeof(args->source), &source);
	if (err)
		return err;
	if (!rdg_ip_is_multicast(&group.ip) || rdg_ip_is_multicast(&source.ip) ||
	    rdg_ip_is_v4(&group.ip) != rdg_ip_is_v4(&source.ip))
		return -EINVAL;
	group.port = rs->binding.local.port;
	if (join)
		return join_group(rs, args, &group, &source);
	return leave_source_group(rs, &group, &source);
}

int rdg_ip_setsockopt(struct rdg_sock *rs, int level, int name, sockptr_t value, unsigned int len)
{
	struct membership_args args = {};
	int err;

	if (name == MCAST_JOIN_SOURCE_GROUP || name == MCAST_LEAVE_SOURCE_GROUP) {
		err = read_group_source_req(value, len, &args);
		if (err)
			return err;
		return change_membership(rs, &args, name == MCAST_JOIN_SOURCE_GROUP);
	}
	if (level == SOL_IP &&
	    (name == IP_ADD_SOURCE_MEMBERSHIP || name == IP_DROP_SOURCE_MEMBERSHIP)) {
		err = read_ip_mreq_source(value, len, &args);
		if (err)
			return err;
		return change_membership(rs, &args, name == IP_ADD_SOURCE_MEMBERSHIP);
	}
	return -ENOPROTOOPT;
}
