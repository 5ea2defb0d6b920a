/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that the module builds for. */
#ifndef RDG_COMPAT_COMPAT_H
#define RDG_COMPAT_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/net.h>
#include <linux/skbuff.h>
#include <linux/timer.h>
#include <linux/version.h>
#include <net/sock.h>

#include "probed.h"

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized sockaddr
#endif

/* Initializes the member of struct proto that io_uring's socket commands call, where they exist. */
#ifdef HAVE_PROTO_IOCTL_KARG
#define RDG_PROTO_IOCTL(function) .ioctl = (function)
#else
#define RDG_PROTO_IOCTL(...)
#endif

/* rdma_link_ops.dellink lets rxe close the UDP sockets that it has in each namespace. */
#ifdef HAVE_RDMA_DELLINK
#define RDG_RXE_HAS_NAMESPACES true
#else
#define RDG_RXE_HAS_NAMESPACES false
#endif

/* No installed header shows this, so it cannot be probed. */
#define RDG_RXE_HAS_CQ_TASKLET (LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0))

#ifndef HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync del_timer_sync
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock_id, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock_id, mode);
	timer->function = function;
}
#endif

/**
 * rdg_zerocopy_alloc() - Allocate the notification of a MSG_ZEROCOPY send.
 * @sk: The sending socket.
 * @size: The datagram's length, in bytes.
 *
 * Return: The notification, with one reference, or NULL at a limit.
 */
static inline struct ubuf_info *rdg_zerocopy_alloc(struct sock *sk, size_t size)
{
#ifdef HAVE_ZEROCOPY_DEVMEM
	return msg_zerocopy_realloc(sk, size, NULL, false);
#else
	return msg_zerocopy_realloc(sk, size, NULL);
#endif
}

/**
 * rdg_enable_custom_sockopt() - Pass SOL_SOCKET options to the family, if the kernel can.
 * @sock: A new socket.
 */
static inline void rdg_enable_custom_sockopt(struct socket *sock)
{
#ifdef HAVE_CUSTOM_SOCKOPT
	set_bit(SOCK_CUSTOM_SOCKOPT, &sock->flags);
#endif
}

#endif
