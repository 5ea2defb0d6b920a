/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * rdgram's generic netlink family. It shows, and acts on, the caller's network
 * namespace. An address is a struct sockaddr_in or sockaddr_in6, with no port.
 */
#ifndef _UAPI_LINUX_RDGRAM_NETLINK_H
#define _UAPI_LINUX_RDGRAM_NETLINK_H

#define RDGRAM_FAMILY_NAME	"rdgram"
#define RDGRAM_FAMILY_VERSION	1

/*
 * RDGRAM_CMD_PEER_GET and RDGRAM_CMD_BLOCK_GET are dumps. The others take an
 * RDGRAM_A_PEER_REMOTE, and need CAP_NET_ADMIN.
 *
 * RDGRAM_CMD_PEER_RESET closes the connections to a host, and loses nothing.
 * RDGRAM_CMD_PEER_BLOCK refuses the address, and those of that host's other
 *	rails, from now on. When it returns, the host can touch no memory here.
 */
enum {
	RDGRAM_CMD_PEER_GET = 1,
	RDGRAM_CMD_PEER_RESET,
	RDGRAM_CMD_PEER_BLOCK,
	RDGRAM_CMD_PEER_UNBLOCK,
	RDGRAM_CMD_BLOCK_GET
};

enum {
	RDGRAM_A_PEER_LOCAL = 1,
	RDGRAM_A_PEER_REMOTE,
	RDGRAM_A_PEER_STATE,		/* __u32, enum rdgram_state */
	RDGRAM_A_PEER_FLOWS,		/* __u32: from sockets here, */
	RDGRAM_A_PEER_BUSY_FLOWS,	/* and those of them with unsettled datagrams */
	RDGRAM_A_PEER_FAILURE,		/* __u32: the errno that last closed a connection, */
	RDGRAM_A_PEER_FAILURE_AGE,	/* and the seconds since */
	RDGRAM_A_PEER_CONN,		/* nested, one for each connection */
	RDGRAM_A_PEER_BLOCKED_AS,	/* the address that was given to block it */

	__RDGRAM_A_PEER_MAX,
	RDGRAM_A_PEER_MAX = (__RDGRAM_A_PEER_MAX - 1)
};

enum {
	RDGRAM_A_CONN_LOCAL = 1,
	RDGRAM_A_CONN_REMOTE,
	RDGRAM_A_CONN_STATE,		/* __u32, enum rdgram_state */
	RDGRAM_A_CONN_DELAY_US,		/* __u32: the round trip, once measured */
	RDGRAM_A_CONN_BUSY_FLOWS,	/* __u32 */

	__RDGRAM_A_CONN_MAX,
	RDGRAM_A_CONN_MAX = (__RDGRAM_A_CONN_MAX - 1)
};

enum rdgram_state {
	RDGRAM_STATE_DOWN,
	RDGRAM_STATE_CONNECTING,
	RDGRAM_STATE_SILENT,		/* connected, but a probe is overdue */
	RDGRAM_STATE_UP,
	RDGRAM_STATE_LOCAL		/* both addresses are this host's */
};

#endif /* _UAPI_LINUX_RDGRAM_NETLINK_H */
