// SPDX-License-Identifier: GPL-2.0
/*
 * The inner socket of RDGRAM_FALLBACK: attaching it, and passing on every call but a send. The
 * program creates and binds it, so that the kernel's checks of those calls apply. The program can
 * also hold its lock, so it is never called under a lock that a shared work item takes.
 */
#include <linux/file.h>
#include <linux/udp.h>

#include "base/stats.h"
#include "socket/address.h"
#include "socket/fallback.h"
#include "socket/flush.h"

/* Longer than a flow with a fallback waits for a first connection. */
#define CLOSE_TIMEOUT_JIFFIES	msecs_to_jiffies(2 * RDG_FALLBACK_TIMEOUT_MS)

/* Return the RDGRAM_PROTO_* that matches @inner, or 0. With family=21, AF_RDS is this module. */
static u8 get_inner_protocol(const struct socket *inner)
{
	if (sk_is_udp(inner->sk))
		return RDGRAM_PROTO_UDP;
	if (inner->sk->sk_family == AF_RDS && inner->ops->owner != THIS_MODULE)
		return RDGRAM_PROTO_RDS;
	return 0;
}

static int get_inner_address(struct socket *inner, struct rdg_addr *addr, sa_family_t *family)
{
	struct sockaddr_storage name;
	int len = kernel_getsockname(inner, (struct sockaddr *)&name);

	*family = name.ss_family;
	return len < 0 ? len : rdg_addr_from_sockaddr(addr, &name, len);
}

static int check_inner(struct rdg_sock *rs, struct socket *inner)
{
	struct rdg_addr local;
	sa_family_t family;

	if (!get_inner_protocol(inner))
		return -EPROTOTYPE;
	if (!rdg_sock_is_bound(rs) || !net_eq(sock_net(inner->sk), rdg_sock_net(rs)) ||
	    get_inner_address(inner, &local, &family) || family != rs->binding.family ||
	    local.port != rs->binding.local.port)
		return -EINVAL;
	return 0;
}

static int create_fallback(struct rdg_sock *rs, struct socket *inner)
{
	struct rdg_fallback *fallback = kzalloc(sizeof(*fallback), GFP_KERNEL_ACCOUNT);

	if (!fallback)
		return -ENOMEM;
	fallback->rs = rs;
	fallback->inner = inner;
	fallback->protocol = get_inner_protocol(inner);
	xa_init_flags(&fallback->dests, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	mutex_init(&fallback->resend_lock);
	INIT_DELAYED_WORK(&fallback->resend_work, rdg_fallback_resend);
	/* Otherwise a disconnect would release a port that the kernel has selected. */
	lock_sock(inner->sk);
	inner->sk->sk_userlocks |= SOCK_BINDPORT_LOCK;
	release_sock(inner->sk);
	if (!cmpxchg(&rs->fallback, NULL, fallback))
		return 0;
	kfree(fallback);
	return -EEXIST;
}

/* Set RDGRAM_FALLBACK to the socket with descriptor @fd. */
int rdg_fallback_attach(struct rdg_sock *rs, int fd)
{
	struct socket *inner;
	int err;

	inner = sockfd_lookup(fd, &err);
	if (!inner)
		return err;
	err = check_inner(rs, inner);
	if (!err)
		err = create_fallback(rs, inner);
	if (err)
		sockfd_put(inner);
	else
		wake_up_interruptible_all(&rs->rx.wait);
	return err;
}

/* The inner socket cannot linger, since it holds its port. So wait for the last refusals here. */
void rdg_fallback_close(struct rdg_fallback *fallback)
{
	rdg_flush_wait(fallback->rs, CLOSE_TIMEOUT_JIFFIES);
	rdg_fallback_end_resends(fallback);
	sockfd_put(fallback->inner);
}

/* Connect the inner socket to @remote, and get its @source. With NULL, disconnect it. */
int rdg_fallback_connect(struct rdg_fallback *fallback, const struct rdg_addr *remote,
			 struct rdg_addr *source)
{
	sa_family_t family = fallback->rs->binding.family;
	union rdg_sockaddr name = {};
	int len = remote ? rdg_addr_to_sockaddr(remote, family, &name) : sizeof(name);
	int err = kernel_connect(fallback->inner, (struct sockaddr_unsized *)&name, len, 0);

	return err || !remote ? err : get_inner_address(fallback->inner, source, &family);
}

/* Repeat an option that the outer socket has accepted. The inner one may lack its level. */
int rdg_fallback_set_option(struct rdg_fallback *fallback, int level, int name, sockptr_t value,
			    unsigned int len)
{
	struct socket *inner = fallback->inner;

	if (level == SOL_SOCKET && name != SO_ZEROCOPY && name != SO_REUSEPORT)
		return sock_setsockopt(inner, level, name, value, len);
	if (fallback->protocol == RDGRAM_PROTO_RDS ? level == SOL_RDS : level != SOL_SOCKET)
		inner->ops->setsockopt(inner, level, name, value, len);
	return 0;
}

/*
 * Return the inner socket's EPOLLIN, EPOLLOUT and EPOLLERR. A UDP socket that was shut down, to end
 * the receives of other threads, still queues datagrams but always polls as readable.
 */
__poll_t rdg_fallback_poll(struct rdg_fallback *fallback, poll_table *wait)
{
	struct socket *inner = fallback->inner;
	__poll_t mask = inner->ops->poll(inner->file, inner, wait);

	if (fallback->protocol == RDGRAM_PROTO_UDP &&
	    skb_queue_empty_lockless(&inner->sk->sk_receive_queue) &&
	    skb_queue_empty_lockless(&udp_sk(inner->sk)->reader_queue))
		mask &= ~EPOLLIN;
	return mask & (EPOLLIN | EPOLLOUT | EPOLLERR);
}

bool rdg_fallback_has_rx_event(struct rdg_fallback *fallback)
{
	return (rdg_fallback_poll(fallback, NULL) & EPOLLIN) ||
	       READ_ONCE(fallback->inner->sk->sk_err);
}

/* Linux 6.1 does not pass SOL_SOCKET options to the family, so the inner socket may lack them. */
static bool has_outer_restrictions(const struct rdg_fallback *fallback)
{
	const struct sock *inner = fallback->inner->sk;

	return READ_ONCE(inner->sk_bound_dev_if) == READ_ONCE(fallback->rs->sk.sk_bound_dev_if) &&
	       (rcu_access_pointer(inner->sk_filter) || !rdg_sock_has_filter(fallback->rs));
}

/* Receive from the inner socket without blocking. */
int rdg_fallback_receive(struct rdg_fallback *fallback, struct msghdr *msg, int flags)
{
	void *caller_name = msg->msg_name;
	struct sockaddr_storage name;
	struct rdg_addr from;
	int result;

	if (!has_outer_restrictions(fallback))
		return -EOPNOTSUPP;
	msg->msg_name = caller_name ? caller_name : &name;
	msg->msg_namelen = 0;
	result = sock_recvmsg(fallback->inner, msg, flags | MSG_DONTWAIT);
	if (result >= 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE)) &&
	    !rdg_addr_from_sockaddr(&from, msg->msg_name, msg->msg_namelen)) {
		rdg_stat_inc(RDG_STAT_RX_FALLBACK);
		rdg_fallback_record_receive(fallback, &from);
	}
	msg->msg_name = caller_name;
	if (!caller_name)
		msg->msg_namelen = 0;
	return result;
}
