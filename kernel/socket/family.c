// SPDX-License-Identifier: GPL-2.0
/* Registration of the address family, and socket creation, poll, shutdown and close. */
#include <linux/compat.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "base/settings.h"
#include "base/stats.h"
#include "socket/address.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/family.h"
#include "socket/flow.h"
#include "socket/group.h"
#include "socket/linger.h"
#include "socket/netns.h"
#include "socket/operation.h"
#include "socket/options.h"
#include "socket/ports.h"
#include "socket/qos.h"
#include "socket/receive.h"
#include "socket/rx_queue.h"
#include "socket/send.h"
#include "socket/sndbuf.h"
#include "socket/udp.h"
#include "socket/watch.h"
#include "socket/zcopy_cookie.h"

static struct net_proto_family rdg_family;
static int family = AF_RDGRAM;
module_param(family, int, 0444);
MODULE_PARM_DESC(family, "Address family number (18)");

/* .owner is unset, since lingering sockets would otherwise prevent module unload. */
static struct proto rdg_proto = {
	.name = "RDGRAM",
	.obj_size = sizeof(struct rdg_sock),
	RDG_PROTO_IOCTL(rdg_query_queue)
};

/* All application sockets, indexed by id, until they are freed. */
static DEFINE_XARRAY_FLAGS(sockets, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_BH);

/**
 * rdg_sock_get_next() - Iterate over application sockets, including lingering ones
 * @net: the namespace, or NULL for all
 * @id: the lowest id to return; advanced past the result
 *
 * Context: May sleep.
 * Return: a socket that the caller releases with sock_put(), or NULL at the end.
 */
struct rdg_sock *rdg_sock_get_next(struct net *net, unsigned long *id)
{
	struct rdg_sock *rs;
	bool has_reference;

	do {
		cond_resched();
		xa_lock_bh(&sockets);
		rs = xa_find(&sockets, id, ULONG_MAX, XA_PRESENT);
		has_reference = rs && (!net || net_eq(rdg_sock_net(rs), net)) &&
		       refcount_inc_not_zero(&rs->sk.sk_refcnt);
		xa_unlock_bh(&sockets);
		++*id;
	} while (rs && !has_reference);
	return rs;
}

static void destroy_sock(struct sock *sk)
{
	struct rdg_sock *rs = rdg_sock(sk);

	if (rs->id)
		xa_erase_bh(&sockets, rs->id);
	skb_queue_purge(&sk->sk_error_queue);
	rdg_fallback_free(rs->fallback);
	put_cred(rs->qos.cred);
	rdg_pool_put(rs->pool);
	rdg_cgroup_put(rs->cgroup);
	rdg_user_put(rs->user);
	rdg_stat_add(RDG_STAT_LIVE_SOCKETS, rs->is_kernel_sock ? 0 : -1);
}

static void init_sock(struct rdg_sock *rs)
{
	rs->sk.sk_destruct = destroy_sock;
	rs->sk.sk_write_space = rdg_write_space;
	rs->sk.sk_sndbuf = rdg_get_setting(sndbuf_bytes);
	rs->sk.sk_rcvbuf = rdg_get_setting(rcvbuf_bytes);
	seqlock_init(&rs->remote.lock);
	rdg_rx_queue_init(&rs->rx.queue, &rs->sk.sk_rcvbuf);
	rs->rx.queue.owner_uid = __kuid_val(rs->sk.sk_uid);
	rs->rx.last_read_jiffies = jiffies - HZ;
	mutex_init(&rs->state_lock);
	mutex_init(&rs->rx.lock);
	mutex_init(&rs->tx.zerocopy_lock);
	init_waitqueue_head(&rs->rx.wait);
	init_waitqueue_head(&rs->tx.wait);
	timer_setup(&rs->tx.backoff_timer, rdg_backoff_handle_timeout, 0);
	spin_lock_init(&rs->lock);
	INIT_LIST_HEAD(&rs->tx.flows);
	rdg_errors_init(&rs->errors);
	INIT_LIST_HEAD(&rs->tx.batches);
	INIT_LIST_HEAD(&rs->watches.list);
	INIT_LIST_HEAD(&rs->groups.memberships);
	INIT_LIST_HEAD(&rs->watches.pending);
	INIT_LIST_HEAD(&rs->ops.pending);
	INIT_LIST_HEAD(&rs->ops.completions);
	rdg_qos_init(&rs->qos);
	rdg_region_set_init(&rs->regions);
	rdg_udp_init_hints(rs);
	xa_init(&rs->zcopy.cookies);
	rs->zcopy.error_report = rs->sk.sk_error_report;
	INIT_LIST_HEAD(&rs->linger.node);
	INIT_DELAYED_WORK(&rs->linger.work, rdg_linger_end);
}

/* Allocate a socket. If @sock is NULL, it is a kernel socket with no file. */
struct rdg_sock *rdg_sock_alloc(struct net *net, struct socket *sock, bool kern)
{
	struct rdg_user *user = sock ? rdg_user_get_current(net) : rdg_user_get_kernel();
	struct rdg_cgroup *cgroup;
	struct rdg_pool *pool;
	struct rdg_sock *rs;
	struct sock *sk;

	if (!user)
		return NULL;
	cgroup = rdg_cgroup_get(sock ? current->mm : NULL, rdg_cgroup_serve_waiters);
	if (!cgroup)
		goto put_user;
	pool = sock ? rdg_pool_create(cgroup, user) : NULL;
	if (sock && !pool)
		goto put_cgroup;
	sk = sk_alloc(net, family, GFP_KERNEL_ACCOUNT, &rdg_proto, kern);
	if (!sk)
		goto put_pool;
	sock_init_data(sock, sk);
	rs = rdg_sock(sk);
	rs->user = user;
	rs->uid = current_uid();
	rs->cgroup = cgroup;
	rs->pool = pool;
	rs->is_kernel_sock = !sock;
	init_sock(rs);
	rdg_stat_add(RDG_STAT_LIVE_SOCKETS, !rs->is_kernel_sock);
	return rs;

put_pool:
	rdg_pool_put(pool);
put_cgroup:
	rdg_cgroup_put(cgroup);
put_user:
	rdg_user_put(user);
	return NULL;
}

/* Unbind @rs, free its receive state and start lingering. Consumes the caller's reference. */
void rdg_sock_close(struct rdg_sock *rs)
{
	rdg_port_unbind(rs);
	rdg_pool_close(rs->pool);
	rdg_region_set_destroy(&rs->regions);
	rdg_groups_leave_all(rs);
	rdg_rx_queue_close(&rs->rx.queue);
	if (rs->fallback)
		rdg_fallback_close(rs->fallback);
	rdg_qos_close(&rs->qos);
	rdg_watches_remove_all(rs);
	rdg_batches_free(rs);
	rdg_errors_purge(rs);
	rdg_op_completions_purge(rs);
	rdg_zcopy_free_cookies(rs);
	timer_delete_sync(&rs->tx.backoff_timer);
	sock_orphan(&rs->sk);
	rdg_linger_start(rs);
}

static int rdg_release(struct socket *sock)
{
	if (sock->sk)
		rdg_sock_close(rdg_sock(sock->sk));
	sock->sk = NULL;
	return 0;
}

static bool has_error_event(const struct rdg_sock *rs)
{
	return READ_ONCE(rs->sk.sk_err) || !list_empty(&rs->errors.reports) ||
	       !list_empty(&rs->watches.pending) ||
	       (!skb_queue_empty_lockless(&rs->sk.sk_error_queue) &&
		!rdg_sock_uses_zcopy_cookies(rs));
}

static __poll_t rdg_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct sock *sk = sock->sk;
	struct rdg_sock *rs = rdg_sock(sk);
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	__poll_t inner_mask, mask = 0;
	u8 shutdown;

	sock_poll_wait(file, sock, wait);
	inner_mask = fallback ? rdg_fallback_poll(fallback, wait) : EPOLLOUT;
	rdg_sock_prepare_poll(rs);
	shutdown = READ_ONCE(sk->sk_shutdown);
	if (has_error_event(rs) || (inner_mask & EPOLLERR))
		mask |= EPOLLERR;
	if (rdg_sock_is_readable(rs) || rdg_has_zcopy_completions(rs) || (inner_mask & EPOLLIN))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (shutdown & RCV_SHUTDOWN)
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLRDHUP;
	if (shutdown == SHUTDOWN_MASK)
		mask |= EPOLLHUP;
	if (!test_bit(RDG_SOCK_IN_BACKOFF, &rs->tx.flags) && (inner_mask & EPOLLOUT))
		mask |= EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND;
	return mask;
}

/* As in UDP, an unconnected socket is shut down too, although the call returns -ENOTCONN. */
static int rdg_shutdown(struct socket *sock, int how)
{
	struct sock *sk = sock->sk;
	struct rdg_sock *rs = rdg_sock(sk);

	if (how < SHUT_RD || how > SHUT_RDWR)
		return -EINVAL;
	lock_sock(sk);
	WRITE_ONCE(sk->sk_shutdown, sk->sk_shutdown | (how + 1));
	release_sock(sk);
	wake_up_interruptible_all(&rs->rx.wait);
	rdg_write_space(sk);
	sk->sk_state_change(sk);
	return READ_ONCE(rs->remote.is_connected) ? 0 : -ENOTCONN;
}

#ifdef CONFIG_COMPAT
static int rdg_compat_ioctl(struct socket *sock, unsigned int command, unsigned long argument)
{
	return rdg_ioctl(sock, command, (unsigned long)compat_ptr(argument));
}
#endif

static struct proto_ops rdg_ops __ro_after_init = {
	.owner = THIS_MODULE,
	.release = rdg_release,
	.bind = rdg_bind,
	.connect = rdg_connect,
	.socketpair = sock_no_socketpair,
	.accept = sock_no_accept,
	.getname = rdg_getname,
	.poll = rdg_poll,
	.ioctl = rdg_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = rdg_compat_ioctl,
#endif
	.listen = sock_no_listen,
	.shutdown = rdg_shutdown,
	.setsockopt = rdg_setsockopt,
	.getsockopt = rdg_getsockopt,
	.sendmsg = rdg_sendmsg,
	.recvmsg = rdg_recvmsg,
	.mmap = sock_no_mmap,
};

static int rdg_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct rdg_sock *rs;
	int err;

	if (sock->type != SOCK_SEQPACKET && sock->type != SOCK_DGRAM)
		return -ESOCKTNOSUPPORT;
	if (protocol < 0 || protocol > RDGRAM_PROTO_UDP)
		return -EPROTONOSUPPORT;
	err = rdg_net_get(net);
	if (err)
		return err;
	rs = rdg_sock_alloc(net, sock, kern);
	if (!rs) {
		rdg_net_put(net);
		return -ENOMEM;
	}
	rs->protocol = protocol ?: family == AF_RDS ? RDGRAM_PROTO_RDS : RDGRAM_PROTO_NATIVE;
	rs->sk.sk_protocol = protocol;
	rs->inode = SOCK_INODE(sock)->i_ino;
	sock->ops = &rdg_ops;
	set_bit(SOCK_SUPPORT_ZC, &sock->flags);
	/* io_uring would join the datagrams of a SOCK_SEQPACKET. SO_TYPE reads sk_type. */
	sock->type = SOCK_DGRAM;
	rdg_enable_custom_sockopt(sock);
	err = xa_alloc_bh(&sockets, &rs->id, rs, xa_limit_31b, GFP_KERNEL);
	if (err)
		rdg_release(sock);
	return err;
}

/**
 * rdg_proto_init() - Validate the "family" parameter and register the struct proto
 *
 * Return: 0, or a negative errno.
 */
int rdg_proto_init(void)
{
	if (family <= AF_UNSPEC || family >= AF_MAX) {
		pr_err("rdgram: invalid parameter 'family' %d: expected 1 to %d\n", family,
		       AF_MAX - 1);
		return -ERANGE;
	}
	rdg_ops.family = family;
	return proto_register(&rdg_proto, 0);
}

/**
 * rdg_proto_exit() - Wait for the last sockets to be freed, and unregister the struct proto
 */
void rdg_proto_exit(void)
{
	/* A softirq that freed the last socket or connection may still be in module code. */
	synchronize_rcu();
	/* The core destroys some sockets by RCU. */
	rcu_barrier();
	proto_unregister(&rdg_proto);
}

static void reroute_peer_users(struct rdg_peer *peer)
{
	rdg_flows_reroute(peer);
	rdg_watches_reroute(peer);
	rdg_relays_reroute(peer);
}

static const struct rdg_peer_notifier peer_notifier = {
	.handle_event = rdg_watches_notify,
	.handle_address_move = reroute_peer_users,
	.send_group_notifications = rdg_subscribers_send_notifications,
};

/**
 * rdg_sock_notifier_init() - Install the socket layer's callbacks for peer events
 *
 * Return: 0.
 */
int rdg_sock_notifier_init(void)
{
	rdg_peer_notifier = &peer_notifier;
	return 0;
}

/**
 * rdg_family_init() - Register the address family, which enables socket()
 *
 * Return: 0, or a negative errno if the family number is in use.
 */
int rdg_family_init(void)
{
	int err;

	rdg_family = (struct net_proto_family){ family, rdg_create, THIS_MODULE };
	err = sock_register(&rdg_family);
	if (err)
		pr_err("rdgram: address family %d is in use; see the parameter 'family'\n", family);
	return err;
}

/**
 * rdg_family_exit() - Unregister the address family
 */
void rdg_family_exit(void)
{
	sock_unregister(family);
}
