/* SPDX-License-Identifier: GPL-2.0 */
/* struct rdg_sock, and its allocation and lookup, which are in family.c. */
#ifndef RDG_SOCKET_SOCK_H
#define RDG_SOCKET_SOCK_H

#include <linux/rdgram.h>
#include <net/sock.h>

#include "base/buf.h"
#include "base/cgroup.h"
#include "base/event.h"
#include "compat/compat.h"
#include "memory/region.h"
#include "peer/peer.h"

struct rdg_fallback;
struct rdg_flow;

#define RDG_UDP_HINTS 18

/* The options by which a socket shares its port. */
enum rdg_port_sharing {
	RDG_SHARE_REUSEPORT = 1,
	RDG_SHARE_REUSEADDR = 2,	/* only with RDGRAM_PROTO_UDP */
};

/*
 * The local address. It is set once, under the socket's @state_lock, and published by
 * @is_bound; a socket that is bound to a group sets the port of @source later, under the
 * same lock. The tables' locks in ports.c guard the two nodes, and rdg_port_unbind()
 * unlinks them at close.
 */
struct rdg_sock_binding {
	bool is_bound;
	u8 sharing;			/* enum rdg_port_sharing, at the time of the bind */
	u32 serial;			/* higher for a later bind */
	bool v6only;
	sa_family_t family;		/* of the addresses that the socket returns */
	struct rdg_addr local;
	struct rdg_addr source;		/* of its datagrams: @local, or a wildcard for a group */
	struct hlist_node bind_node;
	struct hlist_node lookup_node;
};

/*
 * The destination that connect() set. rdg_port_connect() writes it under the socket's
 * @state_lock, the lookup table's lock and @lock. There is nothing to free.
 */
struct rdg_sock_remote {
	seqlock_t lock;
	bool is_connected;
	struct rdg_addr addr;
	struct rdg_addr route_source;	/* the local address of the route to @addr */
};

/* Options. Each is independent, and is accessed with READ_ONCE() and WRITE_ONCE(). */
struct rdg_sock_options {
	bool recverr;			/* RDGRAM_RECVERR */
	bool rds_recverr;		/* RDS_RECVERR */
	bool cong_monitor;		/* RDS_CONG_MONITOR */
	bool is_transport_set;		/* SO_RDS_TRANSPORT */
	bool gro;			/* UDP_GRO */
	bool pktinfo4;			/* IP_PKTINFO */
	bool pktinfo6;			/* IPV6_RECVPKTINFO */
	u16 segment_len;		/* UDP_SEGMENT */
	u8 tos;				/* SIOCRDSSETTOS */
	u32 peer_timeout_ms;		/* RDGRAM_PEER_TIMEOUT */
	u32 deadline_us;		/* RDGRAM_DEADLINE */
	u32 member_timeout_ms;		/* RDGRAM_GROUP_PATIENCE */
};

/*
 * The traffic class. @lock nests outside a peer's lock, and guards everything but reads
 * of @class. rdg_qos_close() stops @work at close, and the socket's destructor puts @cred.
 */
struct rdg_qos {
	u8 class;
	struct mutex lock;		/* see above */
	const struct cred *cred;	/* of the task that last set the class or the rate */
	struct rdg_rate_control rate_control;
	u64 last_sample_ns;
	struct delayed_work work;
};

enum rdg_sock_rx_flag {
	RDG_SOCK_READER_WAITING,	/* a reader found no datagram while memory was short */
};

/*
 * Receive state. @queue has its own spinlock, and is emptied at close. While
 * @is_memory_waiter is 1, @memory_node is on a cgroup's list of waiters, under that
 * cgroup's lock, and holds a reference to the socket. The rest needs no lock.
 */
struct rdg_sock_rx {
	struct rdg_rx_queue queue;
	struct mutex lock;		/* serializes the consumers of @queue */
	u32 read_offset;		/* under @lock: bytes already read of the first run */
	wait_queue_head_t wait;
	atomic64_t uncongested_ports;	/* a mask, as in RDS_CMSG_CONG_UPDATE */
	unsigned long last_read_jiffies;	/* when a receive last began */
	u32 last_peer_handle;		/* the sender of the last datagram, for busy polling */
	atomic_t is_memory_waiter;
	unsigned long flags;		/* enum rdg_sock_rx_flag */
	struct list_head memory_node;
};

enum rdg_sock_tx_flag {
	RDG_SOCK_IN_BACKOFF,		/* a send returned EAGAIN, so POLLOUT is clear */
	RDG_SOCK_OVER_BUDGET,		/* a sender waits for any flow to shrink */
};

/*
 * Deferred transmission; see cork.c. @corked_handle changes only by xchg(), and the rest are
 * hints that need no lock. There is nothing to free.
 */
struct rdg_cork {
	u32 corked_handle;		/* of the peer whose transmission is deferred, or 0 */
	u32 last_handle;		/* of the peer of the last send */
	u32 stream_score;		/* rises while sends follow each other closely */
	u64 stream_expiry_ns;		/* a later send starts a new stream */
	u32 nr_expected_ops;		/* completions last read, less operations started since */
};

/*
 * Transmit state; every send uses the members down to @batches. The socket's @lock guards
 * @batches and @flows, and the counters and @flags are atomic. Close frees @batches and
 * stops @backoff_timer. A flow removes itself from @flows and @last_flow when it is freed.
 */
struct rdg_sock_tx {
	struct rdg_flow __rcu *last_flow;	/* caches the last lookup; holds no reference */
	atomic_long_t budgeted_bytes;		/* queued on the flows, up to SO_SNDBUF for each */
	atomic_long_t excess_bytes;		/* queued on the flows beyond SO_SNDBUF */
	atomic_t nr_busy_flows;			/* flows that are not empty */
	atomic_t wakeup_seq;			/* changes whenever a rejected send might succeed */
	unsigned long flags;			/* enum rdg_sock_tx_flag */
	struct rdg_cork cork;
	struct list_head batches;		/* the threads that are inside sendmmsg() */
	wait_queue_head_t wait;			/* for space, for a flush, or for operations */
	struct timer_list backoff_timer;
	struct mutex zerocopy_lock;		/* held while a MSG_ZEROCOPY id can be undone */
	struct list_head flows;
};

/* Distinct errno values, oldest first. @errors can hold all that a datagram can fail with. */
struct rdg_error_set {
	u8 count;
	u8 errors[23];
};

/*
 * The errors that the application has not yet seen. The socket's @lock guards them, and
 * rdg_errors_purge() frees the records and the reports at close.
 */
struct rdg_sock_errors {
	struct rb_root by_addr;		/* records that fail the next send to their address */
	struct list_head by_age;	/* the same records, oldest first */
	struct rdg_error_set for_flush;	/* errors that fail only a flush */
	struct rdg_error_set for_receive; /* errors that wait until sk_err is 0 */
	struct rdg_addr sk_err_addr;	/* the destination that sk_err refers to, */
	int sk_err_value;		/* if sk_err has this value */
	struct list_head reports;	/* with RDGRAM_RECVERR, one for each failed datagram */
	u32 report_bytes;
};

/*
 * Operations on remote memory, under the socket's @lock. Each of @pending holds a reference
 * to the socket, and close waits for or cancels it. Close frees @completions.
 */
struct rdg_sock_operations {
	struct list_head pending;
	struct list_head completions;	/* finished, with an unread RDS_CMSG_RDMA_STATUS */
	u32 nr_completions;
	u32 nr_waiters;			/* threads that wait for @pending to shrink */
};

/*
 * RDS's zero-copy cookies. The socket's @tx.zerocopy_lock guards additions to @cookies and the
 * setting of @is_used, and its @rx.lock removals and the unread range. Close frees @cookies.
 */
struct rdg_sock_zcopy {
	bool is_used;
	struct xarray cookies;		/* by the ID of the send's notification */
	u32 first_unread_id;		/* IDs that are off the error queue, and not yet read */
	u32 nr_unread;
	void (*error_report)(struct sock *sk);	/* the core's sk_error_report */
};

/* The progress of flushes, under the socket's @lock. There is nothing to free. */
struct rdg_sock_flush {
	u32 nr_pending;			/* flows and callers that delay the current flush */
	u32 generation;			/* incremented when @nr_pending reaches 0 */
};

/* RDGRAM_WATCH. rdg_watches_remove_all() frees the watches at close. */
struct rdg_sock_watches {
	struct list_head list;		/* all of them, under the socket's @state_lock */
	struct list_head pending;	/* those with unread events, under the socket's @lock */
};

/* Group memberships. rdg_groups_leave_all() removes them at close. */
struct rdg_sock_groups {
	struct list_head memberships;	/* under the socket's @state_lock */
	atomic_t nr_members;		/* includes removed ones that have unread datagrams */
};

/*
 * Delivery after close. The list's mutex in linger.c guards @node, and @is_active is written
 * under both that mutex and the socket's @lock. @work holds a reference to the socket; it
 * discards what is still queued, and returns @charged_bytes to the user's account.
 */
struct rdg_sock_linger {
	bool is_active;
	long charged_bytes;
	struct list_head node;
	struct delayed_work work;
};

/**
 * struct rdg_sock - An rdgram socket
 * @sk: the core's socket; must be first
 * @user: the account for per-user limits
 * @cgroup: charged for received datagrams
 * @pool: recycles the memory of its datagrams; may be NULL for a kernel socket
 * @uid: the creator's user id, for events
 * @id: index in the table of sockets; 0 for a kernel socket
 * @inode: inode number of the file; 0 for a kernel socket
 * @protocol: RDGRAM_PROTO_*
 * @is_kernel_sock: a namespace's control socket or a relay's socket, which has no file
 * @binding: the local address
 * @remote: the connected address
 * @opts: socket options
 * @fallback: RDGRAM_FALLBACK, or NULL; set once, and read with rdg_sock_get_fallback()
 * @qos: traffic class and rate control
 * @state_lock: serializes bind, connect, joins, watches, and creation and routing of flows
 * @groups: group memberships
 * @watches: watched hosts
 * @rx: receive state
 * @tx: transmit state
 * @lock: guards @is_closed, @errors, @ops, @flush, and the lists that name it
 * @is_closed: no further error or completion is queued
 * @errors: unreported errors
 * @ops: operations on remote memory
 * @flush: progress of flushes
 * @regions: registered memory regions
 * @zcopy: RDS's zero-copy cookies
 * @udp_hints: the IP options that RDGRAM_PROTO_UDP only stores; accessed like @opts
 * @linger: delivery after close
 * @control_work: the control socket's consumer of @rx.queue
 *
 * The members down to @is_kernel_sock are constant after creation, except that a relay's
 * @cgroup and @pool change under its peer's lock. Its @cgroup is also read under RCU.
 *
 * Locks nest in this order: @tx.zerocopy_lock, @rx.lock, @state_lock, a peer's lock, and then
 * any one of @lock, the lock of @rx.queue and the port table's. Work items take @state_lock,
 * so it is not the core's socket lock, which a user can hold through a page fault.
 *
 * Besides the file, references are held by each of its flows, by each flow that fills
 * @rx.queue, and by @linger.work. So it exists after close, with no port and no reader, until
 * its queued datagrams are completed or discarded. Its destructor puts @user, @cgroup and
 * @pool.
 */
struct rdg_sock {
	struct sock sk;
	struct rdg_user *user;
	struct rdg_cgroup *cgroup;
	struct rdg_pool *pool;
	kuid_t uid;
	u32 id;
	unsigned long inode;
	u8 protocol;
	bool is_kernel_sock;

	/* The fast paths only read these five. */
	struct rdg_sock_binding binding;
	struct rdg_sock_remote remote;
	struct rdg_sock_options opts;
	struct rdg_fallback *fallback;
	struct rdg_qos qos;

	struct mutex state_lock;	/* also serializes the creation and routing of flows */
	struct rdg_sock_groups groups;
	struct rdg_sock_watches watches;

	struct rdg_sock_rx rx ____cacheline_aligned_in_smp;
	struct rdg_sock_tx tx ____cacheline_aligned_in_smp;

	spinlock_t lock;		/* guards the next four, and what is noted elsewhere */
	bool is_closed;
	struct rdg_sock_errors errors;
	struct rdg_sock_operations ops;
	struct rdg_sock_flush flush;

	struct rdg_region_set regions;
	struct rdg_sock_zcopy zcopy;
	int udp_hints[RDG_UDP_HINTS];
	struct rdg_sock_linger linger;
	struct work_struct control_work;
};

static inline struct rdg_sock *rdg_sock(const struct sock *sk)
{
	return container_of(sk, struct rdg_sock, sk);
}

static inline struct net *rdg_sock_net(const struct rdg_sock *rs)
{
	return sock_net(&rs->sk);
}

/* A kernel socket has no inode, so events do not name it. */
static inline struct rdg_event_socket rdg_sock_get_event_id(const struct rdg_sock *rs)
{
	return (struct rdg_event_socket){ .inode = rs->inode, .uid = rs->uid };
}

static inline bool rdg_sock_has_filter(const struct rdg_sock *rs)
{
	return unlikely(rcu_access_pointer(rs->sk.sk_filter));
}

static inline int rdg_sock_get_timeout_errno(const struct rdg_sock *rs)
{
	return rs->protocol == RDGRAM_PROTO_RDS ? -ETIMEDOUT : -EAGAIN;
}

struct rdg_sock *rdg_sock_alloc(struct net *net, struct socket *sock, bool kern);
struct rdg_sock *rdg_sock_get_next(struct net *net, unsigned long *id);
void rdg_sock_close(struct rdg_sock *rs);

#endif
