// SPDX-License-Identifier: GPL-2.0
/* Feature probes. Kbuild compiles each block alone, and defines HAVE_<name> if it compiles. */
#include <linux/hrtimer.h>
#include <linux/net.h>
#include <linux/skbuff.h>
#include <linux/socket.h>
#include <linux/timer.h>
#include <net/sock.h>
#include <rdma/rdma_netlink.h>

#ifdef PROBE_SOCKADDR_UNSIZED
static_assert(sizeof(struct sockaddr_unsized));
#endif

#ifdef PROBE_CUSTOM_SOCKOPT
static_assert(SOCK_CUSTOM_SOCKOPT >= 0);
#endif

#ifdef PROBE_TIMER_DELETE_SYNC
static_assert(sizeof(&timer_delete_sync));
#endif

#ifdef PROBE_HRTIMER_SETUP
static_assert(sizeof(&hrtimer_setup));
#endif

#ifdef PROBE_ZEROCOPY_DEVMEM
static_assert(sizeof(msg_zerocopy_realloc(NULL, 0, NULL, false)));
#endif

#ifdef PROBE_PROTO_IOCTL_KARG
static_assert(__same_type(((struct proto *)0)->ioctl, int (*)(struct sock *, int, int *)));
#endif

#ifdef PROBE_RDMA_DELLINK
static_assert(sizeof_field(struct rdma_link_ops, dellink));
#endif
