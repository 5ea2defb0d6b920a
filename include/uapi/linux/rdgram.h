/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * rdgram: reliable datagram sockets over RDMA.
 *
 *	socket(AF_RDGRAM, SOCK_SEQPACKET, 0)
 *
 * Addresses are struct sockaddr_in and struct sockaddr_in6. A datagram is
 * "accepted" when its send succeeds, and "settled" when it is either acknowledged
 * as delivered or has failed.
 */
#ifndef _UAPI_LINUX_RDGRAM_H
#define _UAPI_LINUX_RDGRAM_H

#include <linux/socket.h>
#include <linux/types.h>

/* The default; /sys/module/rdgram/parameters/family has the number in use. */
#define AF_RDGRAM		18
#define PF_RDGRAM		AF_RDGRAM

/*
 * The protocol selects a socket's error semantics; all kinds interoperate. 0 means
 * RDGRAM_PROTO_NATIVE, or RDGRAM_PROTO_RDS where the family number is AF_RDS.
 *
 * RDGRAM_PROTO_RDS: no delivery errors, no peer timeout while it is open,
 *	ENOBUFS for a congested port and ETIMEDOUT for a timeout.
 * RDGRAM_PROTO_UDP: delivery errors only for the connected address, UDP's size
 *	limit and SO_REUSEADDR. If it is not connected, it drops what a reader that
 *	has stopped cannot take.
 */
#define RDGRAM_PROTO_NATIVE	1
#define RDGRAM_PROTO_RDS	2
#define RDGRAM_PROTO_UDP	3

/* Features that RDS also has, such as remote memory, are at SOL_RDS: see <linux/rds.h>. */
#define SOL_RDGRAM		318

/* The largest datagram, regardless of the buffer sizes. */
#define RDGRAM_MAX_DATAGRAM	(16U << 20)

/*
 * Socket options at level SOL_RDGRAM.
 *
 * RDGRAM_RECVERR (int): report each undelivered datagram on MSG_ERRQUEUE.
 *	A report holds no data. Its msg_name is the destination, and it has an
 *	RDGRAM_CMSG_ERROR and an RDGRAM_CMSG_TOKEN.
 * RDGRAM_FLUSH (no value, set only): wait until every accepted datagram is
 *	settled, and fail with the first error that is not yet reported.
 * RDGRAM_PEER_TIMEOUT (__u32, milliseconds): how long this socket's datagrams
 *	wait for a path. 0 selects the module's peer_timeout_ms.
 * RDGRAM_REUSEPORT (int): SO_REUSEPORT, on every kernel.
 * RDGRAM_WATCH, RDGRAM_UNWATCH (a socket address, set only; its port is
 *	ignored): probe that host even when idle, and report its changes on
 *	MSG_ERRQUEUE. A report holds no data. Its msg_name is the host, and it
 *	has an RDGRAM_CMSG_PEER_EVENT. The first one gives the current state.
 * RDGRAM_ZEROCOPY (int): SO_ZEROCOPY, on every kernel. A completion arrives on
 *	MSG_ERRQUEUE, as an RDGRAM_CMSG_ERROR from SO_EE_ORIGIN_ZEROCOPY.
 * RDGRAM_CLASS (int, 0 to 7): the traffic class, also for datagrams that are
 *	already queued. EPERM if the caller may not use it. Reading it gives the class
 *	in use, which RDGRAM_TARGET_RATE may have raised.
 * RDGRAM_TARGET_RATE (__u64, bytes per second, 0 for none): while the socket is
 *	backlogged and below this rate, promote it to classes of higher weight that
 *	the caller may use. Demote it again when a lower weight is enough.
 * RDGRAM_DEADLINE (__u32, microseconds, 0 for none): drop a datagram whose
 *	transmission has not started this long after it was accepted, and report ETIME.
 * RDGRAM_GROUP_PATIENCE (__u32, milliseconds): how long a slow member may block
 *	this socket's datagrams to a group before it is dropped from the
 *	group. 0 selects the module's peer_timeout_ms.
 * RDGRAM_NEXT_REPORT (struct rdgram_error_report, get only), RDGRAM_NEXT_EVENT
 *	(struct rdgram_event_report, get only): dequeue the oldest entry of that
 *	kind from the error queue, and leave the other kinds. They never block:
 *	EAGAIN if there is none, and EINVAL if the buffer is too short.
 * RDGRAM_FALLBACK (int, set once): the descriptor of a UDP or RDS socket that
 *	is bound to the same port as this one. This socket then receives from both, and
 *	sends through that one to destinations that have no rdgram socket. The descriptor
 *	may be closed. Set it before this socket is connected or added to an epoll set.
 *	Reading it gives RDGRAM_PROTO_UDP, RDGRAM_PROTO_RDS or 0.
 */
#define RDGRAM_RECVERR		1
#define RDGRAM_FLUSH		2
#define RDGRAM_PEER_TIMEOUT	3
#define RDGRAM_REUSEPORT	4
#define RDGRAM_WATCH		5
#define RDGRAM_UNWATCH		6
#define RDGRAM_ZEROCOPY		7
#define RDGRAM_CLASS		8
#define RDGRAM_TARGET_RATE	9
#define RDGRAM_DEADLINE		10
#define RDGRAM_GROUP_PATIENCE	11
#define RDGRAM_NEXT_REPORT	12
#define RDGRAM_NEXT_EVENT	13
#define RDGRAM_FALLBACK		14

#define RDGRAM_CLASSES		8

/*
 * A flag for RDS_GET_MR, RDS_GET_MR_FOR_DEST and RDS_CMSG_RDMA_MAP. A write or an
 * atomic on the region fails with EROFS, and the memory may be a PROT_READ mapping.
 */
#define RDGRAM_REGION_READ_ONLY	0x10000

/*
 * Control messages at level SOL_RDGRAM.
 *
 * RDGRAM_CMSG_ERROR (struct sock_extended_err, on MSG_ERRQUEUE): ee_errno is
 *	the error, ee_origin is SO_EE_ORIGIN_LOCAL and ee_info is the length of
 *	the datagram.
 * RDGRAM_CMSG_TOKEN (__u64): passed to sendmsg(), and returned in the
 *	datagram's report. It is 0 if none was passed, and is never transmitted.
 * RDGRAM_CMSG_PEER_EVENT (__u32, on MSG_ERRQUEUE): an enum rdgram_peer_event.
 * RDGRAM_CMSG_DEADLINE (__u32, to sendmsg()): RDGRAM_DEADLINE, for one datagram.
 *	The datagram of a remote-memory operation has no deadline.
 * RDGRAM_CMSG_MEMBER (a socket address, on MSG_ERRQUEUE): in a report about a
 *	group, the host whose members it concerns.
 * RDGRAM_CMSG_WAIT (no value, to sendmsg()): return only when the remote-memory
 *	operation of this call has completed. If it fails, so does sendmsg(), and no
 *	report or notification repeats the error. Only a fatal signal ends the
 *	wait. EINVAL unless the operation has RDS_RDMA_SILENT and no payload.
 */
#define RDGRAM_CMSG_ERROR	RDGRAM_RECVERR
#define RDGRAM_CMSG_TOKEN	2
#define RDGRAM_CMSG_PEER_EVENT	3
#define RDGRAM_CMSG_DEADLINE	RDGRAM_DEADLINE
#define RDGRAM_CMSG_MEMBER	4
#define RDGRAM_CMSG_WAIT	5

enum rdgram_peer_event {
	RDGRAM_PEER_UP = 1,
	RDGRAM_PEER_DOWN,	/* module unloaded, or no response for a second */
	RDGRAM_PEER_RESTARTED	/* the peer lost its state; RDGRAM_PEER_UP follows */
};

/* A datagram that was not delivered, or whose outcome is unknown. */
struct rdgram_error_report {
	__aligned_u64 token;
	__u32 error;				/* an errno value */
	__u32 length;				/* of the datagram */
	struct __kernel_sockaddr_storage destination;
	struct __kernel_sockaddr_storage host;	/* differs from destination for a group */
};

struct rdgram_event_report {
	__u32 event;				/* an enum rdgram_peer_event */
	__u32 reserved;
	struct __kernel_sockaddr_storage host;
};

#endif /* _UAPI_LINUX_RDGRAM_H */
