/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A route is the kind of address that a test and its peer use, and whether the peer is
 * on another guest. Also helpers that fill the queues between the two.
 */
#ifndef SELFTEST_ROUTE_H
#define SELFTEST_ROUTE_H

#include "host.h"
#include "peer.h"

struct route {
	bool remote;
	const char *prefix;	/* of both addresses; the host number is appended */
};

/* The test runs on guest 1. */
#define ROUTE_local4	{ false, "127.0.0." }
#define ROUTE_local6	{ false, "2001:db8::" }
#define ROUTE_remote4	{ true, "192.0.2." }
#define ROUTE_remote6	{ true, "2001:db8::" }
#define ROUTE_linklocal	{ true, "fe80::" }
#define ROUTE_mapped	{ true, "::ffff:192.0.2." }

/* No guest has this host number, or a higher one. */
#define ABSENT_HOST	200

/* A port below the ephemeral range that tests leave unbound. */
#define UNBOUND_PORT	4200

/* A datagram of OVERSIZE_BYTES does not fit in a buffer of SMALL_BUFFER. */
#define SMALL_BUFFER	(8 * KIB)
#define OVERSIZE_BYTES	(16 * KIB)

/* A datagram of this size fills SMALL_BUFFER exactly, with its 128 bytes of overhead. */
#define EXACT_FIT_BYTES	(SMALL_BUFFER - 128)

union address get_host_address(const struct route *route, unsigned int host_number,
			       unsigned int port);
union address get_wildcard_address(const struct route *route, unsigned int port);
int open_route_socket(const struct route *route);
struct peer open_route_peer(const struct route *route);

/*
 * A receive queue holds SO_RCVBUF bytes, plus one larger datagram in its oversize
 * slot. These set the peer's buffer to SMALL_BUFFER and deliver datagram 0. Until the
 * peer reads it, fill_oversize_slot() blocks the datagrams that exceed SMALL_BUFFER,
 * and fill_receive_buffer() blocks those that do not.
 */
void fill_oversize_slot(int fd, struct peer *peer);
void fill_receive_buffer(int fd, struct peer *peer);

/*
 * Calls fill_oversize_slot(), and then fills the send buffer of @fd with datagram 1,
 * so that further sends to @peer block.
 */
void stall_flow(int fd, struct peer *peer);

/* Makes @peer receive the two datagrams of stall_flow(). Returns an errno. */
int drain_stalled_flow(struct peer *peer);

/* Makes every socket discard its queued datagrams on close, and restores the tunables. */
void clean_up_test(void);

#endif
