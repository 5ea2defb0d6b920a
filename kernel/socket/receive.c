// SPDX-License-Identifier: GPL-2.0
/* recvmsg(): waiting, RDS notifications, the error queue, and busy polling. */
#include <linux/errqueue.h>
#include <linux/sched/clock.h>
#include <net/busy_poll.h>

#include "peer/transport.h"
#include "proto/env_socket.h"
#include "socket/address.h"
#include "socket/cork.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/group.h"
#include "socket/operation.h"
#include "socket/rds.h"
#include "socket/receive.h"
#include "socket/rx_queue.h"
#include "socket/watch.h"
#include "socket/zcopy_cookie.h"

/* How long even a non-blocking receive drops filtered datagrams to reach one that is kept. */
#define MIN_FILTER_TIMEOUT_JIFFIES	(HZ / 10)

static bool has_notifications(const struct rdg_sock *rs)
{
	return READ_ONCE(rs->ops.nr_completions) || atomic64_read(&rs->rx.uncongested_ports);
}

bool rdg_sock_is_readable(const struct rdg_sock *rs)
{
	return !list_empty(&rs->rx.queue.msgs) || has_notifications(rs);
}

static bool has_rx_event(const struct rdg_sock *rs)
{
	return rdg_sock_is_readable(rs) || READ_ONCE(rs->sk.sk_err) ||
	       READ_ONCE(rs->errors.for_receive.count) ||
	       (READ_ONCE(rs->sk.sk_shutdown) & RCV_SHUTDOWN);
}

static bool has_completions(const struct rdg_sock *rs, const struct msghdr *msg)
{
	return unlikely(rdg_sock_uses_zcopy_cookies(rs)) && rdg_zcopy_can_receive(rs, msg);
}

static u64 get_busy_poll_ns(const struct sock *sk)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	return (u64)READ_ONCE(sk->sk_ll_usec) * NSEC_PER_USEC;
#else
	return 0;
#endif
}

/* Poll the completion queues of the last sender's peer for up to @duration_ns. */
static void busy_poll_peer(struct rdg_sock *rs, u64 duration_ns)
{
	struct rdg_peer *peer = rdg_peer_get_by_handle(rdg_sock_net(rs),
						       READ_ONCE(rs->rx.last_peer_handle));
	u64 end_ns = local_clock() + duration_ns;

	if (!peer)
		return;
	do {
		if (rdg_peer_lock(peer))
			rdg_peer_poll_conns(peer);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
		cpu_relax();
	} while (!has_rx_event(rs) && local_clock() < end_ns && !need_resched() &&
		 !signal_pending(current));
	rdg_peer_put(peer);
}

/* The caller has set the task's state. A wake-up before this adds its entry keeps it running. */
static void sleep_with_fallback(struct rdg_fallback *fallback, long *timeout)
{
	wait_queue_head_t *inner_queue = sk_sleep(fallback->inner->sk);
	DECLARE_WAITQUEUE(wait, current);

	add_wait_queue(inner_queue, &wait);
	/* Pairs with the barrier in the inner socket's skwq_has_sleeper(). */
	smp_mb();
	if (!rdg_fallback_has_rx_event(fallback))
		*timeout = schedule_timeout(*timeout);
	remove_wait_queue(inner_queue, &wait);
}

static int wait_for_data(struct rdg_sock *rs, const struct msghdr *msg, long *timeout)
{
	u64 poll_ns = get_busy_poll_ns(&rs->sk);
	struct rdg_fallback *fallback;
	DEFINE_WAIT(wait);

	if (poll_ns)
		busy_poll_peer(rs, *timeout ? poll_ns : 0);
	if (!*timeout)
		return has_rx_event(rs) ? 0 : -EAGAIN;
	if (signal_pending(current))
		return sock_intr_errno(*timeout);
	prepare_to_wait_exclusive(&rs->rx.wait, &wait, TASK_INTERRUPTIBLE);
	fallback = rdg_sock_get_fallback(rs);
	if (!has_rx_event(rs) && !has_completions(rs, msg)) {
		if (unlikely(fallback))
			sleep_with_fallback(fallback, timeout);
		else
			*timeout = schedule_timeout(*timeout);
	}
	finish_wait(&rs->rx.wait, &wait);
	return 0;
}

int rdg_sock_consume_error(struct rdg_sock *rs)
{
	rdg_errors_update_sk_err(rs);
	/* Pairs with the barrier in refill_sk_err(). */
	smp_rmb();
	return sock_error(&rs->sk);
}

/* As rdg_sock_peek_size(), for the inner socket. It makes that the next to be read. */
static int peek_inner_size(struct rdg_fallback *fallback)
{
	struct msghdr msg = {};
	int size;

	if (READ_ONCE(fallback->inner->sk->sk_err))
		return -EAGAIN;
	iov_iter_kvec(&msg.msg_iter, READ, NULL, 0, 0);
	size = rdg_fallback_receive(fallback, &msg, MSG_PEEK | MSG_TRUNC);
	if (size < 0)
		WRITE_ONCE(fallback->nr_inner_reads, 0);
	else
		cmpxchg(&fallback->nr_inner_reads, 0, 1);
	return size < 0 ? -EAGAIN : size;
}

/* Return the size of the next datagram, or 0 if there is none, for SIOCINQ. */
int rdg_sock_get_next_size(struct rdg_sock *rs)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	int size = -EAGAIN;

	if (fallback && (READ_ONCE(fallback->nr_inner_reads) || !rdg_sock_is_readable(rs)))
		size = peek_inner_size(fallback);
	if (size != -EAGAIN)
		return size;
	if (mutex_lock_interruptible(&rs->rx.lock))
		return -ERESTARTSYS;
	size = rdg_sock_peek_size(rs, GFP_KERNEL);
	mutex_unlock(&rs->rx.lock);
	return size == -EAGAIN ? 0 : size;
}

/* Refresh sk_err and drop filtered datagrams, so that poll() is accurate. Never sleeps. */
void rdg_sock_prepare_poll(struct rdg_sock *rs)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	int err = fallback ? sock_error(fallback->inner->sk) : 0;

	/* SO_ERROR reads only this socket's error. */
	if (err)
		rdg_errors_raise(rs, -err);
	rdg_cork_flush(rs);
	rdg_errors_update_sk_err(rs);
	if (rdg_sock_has_filter(rs) && mutex_trylock(&rs->rx.lock)) {
		rdg_sock_peek_size(rs, GFP_NOWAIT);
		mutex_unlock(&rs->rx.lock);
	}
	rdg_sock_mark_reader_waiting(rs);
}

/* As in RDS, notifications precede datagrams, and are returned without one. */
static int try_receive(struct rdg_sock *rs, struct msghdr *msg, int flags)
{
	int result = -EAGAIN;

	if (!rdg_sock_is_readable(rs) && !has_completions(rs, msg))
		return result;
	if (mutex_lock_interruptible(&rs->rx.lock))
		return -ERESTARTSYS;
	if (unlikely(has_notifications(rs))) {
		result = rdg_op_completions_receive(rs, msg);
		if (result == -EAGAIN)
			result = rdg_congestion_receive_update(rs, msg, flags & MSG_PEEK);
	}
	if (result == -EAGAIN && has_completions(rs, msg))
		result = rdg_zcopy_receive_completions(rs, msg);
	if (result == -EAGAIN)
		result = rdg_sock_receive_datagrams(rs, msg, flags);
	mutex_unlock(&rs->rx.lock);
	return result;
}

/* The two sockets alternate, and a receive after a peek returns the same datagram. */
static int try_receive_with_fallback(struct rdg_sock *rs, struct rdg_fallback *fallback,
				     struct msghdr *msg, int flags)
{
	bool is_readable = rdg_sock_is_readable(rs) || has_completions(rs, msg);
	bool is_consumed = !(flags & MSG_PEEK);
	u32 nr_inner_reads;
	int result;

	/* rdg_fallback_handle_arrival() writes the count before its datagrams are queued. */
	smp_rmb();
	nr_inner_reads = READ_ONCE(fallback->nr_inner_reads);
	result = nr_inner_reads ? rdg_fallback_receive(fallback, msg, flags) : -EAGAIN;
	if (result != -EAGAIN) {
		cmpxchg(&fallback->nr_inner_reads, nr_inner_reads, nr_inner_reads - is_consumed);
		return result;
	}
	result = is_readable ? try_receive(rs, msg, flags) : -EAGAIN;
	if (result != -EAGAIN) {
		cmpxchg(&fallback->nr_inner_reads, nr_inner_reads, is_consumed);
		return result;
	}
	result = nr_inner_reads ? -EAGAIN : rdg_fallback_receive(fallback, msg, flags);
	cmpxchg(&fallback->nr_inner_reads, nr_inner_reads, result != -EAGAIN && !is_consumed);
	return result;
}

static int try_receive_any(struct rdg_sock *rs, struct msghdr *msg, int flags)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);

	return unlikely(fallback) ? try_receive_with_fallback(rs, fallback, msg, flags) :
				    try_receive(rs, msg, flags);
}

/*
 * A sender can supply datagrams for the filter to drop indefinitely. Return 0 if the receive that
 * began at @start_jiffies with @initial_timeout may drop more, and update its remaining @timeout.
 * Otherwise return its error.
 */
static int check_filter_timeout(struct rdg_sock *rs, unsigned long start_jiffies,
				long initial_timeout, long *timeout)
{
	long elapsed_jiffies = jiffies - start_jiffies;
	int err = -EAGAIN;

	cond_resched();
	if (initial_timeout != MAX_SCHEDULE_TIMEOUT)
		*timeout = max(initial_timeout - elapsed_jiffies, 0L);
	if (*timeout && signal_pending(current))
		err = sock_intr_errno(*timeout);
	else if (*timeout || elapsed_jiffies <= MIN_FILTER_TIMEOUT_JIFFIES)
		return 0;
	/* Edge-triggered pollers must learn that datagrams remain. */
	rdg_env_wake_reader(&rs->rx.queue);
	return err;
}

static int receive_or_wait(struct rdg_sock *rs, struct msghdr *msg, int flags)
{
	const long initial_timeout = sock_rcvtimeo(&rs->sk, flags & MSG_DONTWAIT);
	unsigned long start_jiffies = jiffies;
	long timeout = initial_timeout;
	int result;

	if (READ_ONCE(rs->rx.last_read_jiffies) != start_jiffies)
		WRITE_ONCE(rs->rx.last_read_jiffies, start_jiffies);
	do {
		result = rdg_sock_consume_error(rs);
		if (!result)
			result = try_receive_any(rs, msg, flags);
		if (result != -EAGAIN)
			return result;
		if (rdg_sock_has_filter(rs) && rdg_sock_is_readable(rs)) {
			result = check_filter_timeout(rs, start_jiffies, initial_timeout, &timeout);
			continue;
		}
		if (READ_ONCE(rs->sk.sk_shutdown) & RCV_SHUTDOWN)
			return 0;
		rdg_sock_mark_reader_waiting(rs);
		if (!timeout && atomic_read(&rs->groups.nr_members))
			rdg_groups_finish_fanout(rs);
		result = wait_for_data(rs, msg, &timeout);
	} while (!result);
	return result == -EAGAIN && initial_timeout ? rdg_sock_get_timeout_errno(rs) : result;
}

static int get_name_len(const struct __kernel_sockaddr_storage *name)
{
	return name->ss_family == AF_INET ? sizeof(struct sockaddr_in) :
					    sizeof(struct sockaddr_in6);
}

static void write_errqueue_name(struct msghdr *msg, const struct __kernel_sockaddr_storage *name)
{
	msg->msg_flags |= MSG_ERRQUEUE;
	if (!msg->msg_name)
		return;
	msg->msg_namelen = get_name_len(name);
	memcpy(msg->msg_name, name, msg->msg_namelen);
}

static int receive_report(struct rdg_sock *rs, struct msghdr *msg)
{
	struct sock_extended_err error = { .ee_origin = SO_EE_ORIGIN_LOCAL };
	struct rdgram_error_report report = {};
	int err = rdg_errors_dequeue_report(rs, &report);
	struct rdg_addr to;

	if (err)
		return err;
	error.ee_errno = report.error;
	error.ee_info = report.length;
	write_errqueue_name(msg, &report.destination);
	put_cmsg(msg, SOL_RDGRAM, RDGRAM_CMSG_ERROR, sizeof(error), &error);
	put_cmsg(msg, SOL_RDGRAM, RDGRAM_CMSG_TOKEN, sizeof(report.token), &report.token);
	if (!rdg_addr_from_sockaddr(&to, &report.destination, sizeof(report.destination)) &&
	    rdg_ip_is_multicast(&to.ip))
		put_cmsg(msg, SOL_RDGRAM, RDGRAM_CMSG_MEMBER, get_name_len(&report.host),
			 &report.host);
	return 0;
}

static int receive_event(struct rdg_sock *rs, struct msghdr *msg)
{
	struct rdgram_event_report report = {};
	int err = rdg_watches_dequeue_event(rs, &report);

	if (err)
		return err;
	write_errqueue_name(msg, &report.host);
	put_cmsg(msg, SOL_RDGRAM, RDGRAM_CMSG_PEER_EVENT, sizeof(report.event), &report.event);
	return 0;
}

static int receive_errqueue(struct rdg_sock *rs, struct msghdr *msg, size_t len)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	int result = receive_report(rs, msg);

	if (result == -EAGAIN)
		result = receive_event(rs, msg);
	if (result == -EAGAIN && !rdg_sock_uses_zcopy_cookies(rs))
		result = sock_recv_errqueue(&rs->sk, msg, len, SOL_RDGRAM, RDGRAM_CMSG_ERROR);
	if (result == -EAGAIN && fallback)
		result = rdg_fallback_receive(fallback, msg, MSG_ERRQUEUE);
	return result;
}

int rdg_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct rdg_sock *rs = rdg_sock(sock->sk);
	int result;

	rdg_cork_handle_receive(rs);
	if (flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (flags & MSG_ERRQUEUE)
		return receive_errqueue(rs, msg, len);
	result = receive_or_wait(rs, msg, flags);
	/* All datagrams of a frame wake only one reader, so pass the wake-up on. */
	if (has_rx_event(rs) && wq_has_sleeper(&rs->rx.wait))
		wake_up_interruptible(&rs->rx.wait);
	return result;
}
