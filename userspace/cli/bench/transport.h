/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the workloads and the transports. */
#ifndef BENCH_TRANSPORT_H
#define BENCH_TRANSPORT_H

#include <string.h>
#include <sys/param.h>

#include "error-message.h"

/* The size of each socket buffer, and the bytes that a verbs stream keeps in flight. */
constexpr __u64 BUFFER_BYTES = 2 * MIB;
/* Maximum number of datagrams that one receive() returns. */
constexpr int MAX_BATCH = 64;
/* On a lossy transport, outstanding datagrams count as lost after this long without input. */
constexpr __u64 LOSS_TIMEOUT_NS = 100 * NSEC_PER_MSEC;

/* These values are part of the control protocol. */
enum transport_id { RDGRAM, RDS, UDP, VERBS, TCP, UDP_ACKED, UNIX, NR_TRANSPORTS };

/* The other transports run only if --transport names them. */
constexpr unsigned int DEFAULT_TRANSPORTS = (1U << UDP_ACKED) - 1;

enum role {
	ROLE_SOURCE,	/* only sends */
	ROLE_SINK,	/* only receives */
	ROLE_INITIATOR,	/* keeps a window of requests outstanding */
	ROLE_RESPONDER,	/* replies to each request */
	ROLE_TARGET,	/* exposes its one send buffer as a region, and is passive */
};

/*
 * The operation that send() performs on its buffer. Remote memory operations have no replies:
 * receive() returns the buffers of the completed operations.
 */
enum operation {
	SEND,
	SEND_ZEROCOPY,	/* same as SEND on transports without zero-copy */
	SEND_SEGMENTED,	/* with UDP_SEGMENT and UDP_GRO; same as SEND without them */
	SEND_FOR_READ,	/* a request registers the data, which the responder reads */
	SEND_FOR_WRITE,	/* a request registers a buffer, to which the responder writes the reply */
	REMOTE_READ,
	REMOTE_WRITE,
	REMOTE_ADD,	/* atomic fetch-and-add of 1 */
	NR_OPERATIONS
};

static inline bool is_remote(enum operation operation)
{
	return operation >= REMOTE_READ;
}

static inline bool has_region_per_request(enum operation operation)
{
	return operation == SEND_FOR_READ || operation == SEND_FOR_WRITE;
}

/* Return the number of buffers of @size to keep in flight, which is a multiple of 4. */
static inline unsigned int get_ring_depth(size_t size)
{
	return MIN(MAX(BUFFER_BYTES / MAX(size, 1) / 4 * 4, 4), 512);
}

static inline bool is_same_addr(const struct rdgram_addr *a, const struct rdgram_addr *b)
{
	return a->len == b->len && !memcmp(&a->sa, &b->sa, a->len);
}

struct endpoint_config {
	struct rdgram_addr local;	/* with port 0; for a member, the group address */
	bool is_group_member;		/* joins @local, with the peer as the source */
	bool allows_gaps;		/* datagrams may expire and be missing */
	int class;			/* rdgram traffic class */
	int busy_poll_us;		/* rdgram's SO_BUSY_POLL */
	enum role role;
	enum operation operation;
	size_t tx_size, rx_size;	/* of every datagram */
	unsigned int window;		/* maximum outstanding requests */
	const void *tx_fill;		/* initial content of each send buffer */
};

struct datagram {
	const void *data;
	size_t len;
};

/* Common endpoint state. It is the first member of each transport's own struct. */
struct endpoint {
	struct endpoint_config config;
	__u16 port;
	int sndbuf, rcvbuf;	/* socket buffer sizes that the kernel granted */
};

/*
 * The operations of one transport. open() and connect() return 0, or -1 with @error set. The
 * data transfer operations block, and return a negative errno on failure. -EINTR and -EAGAIN
 * mean only that a wait was interrupted or timed out.
 */
struct transport {
	const char *name;
	const char *title;
	size_t min_size, max_size;
	bool lossy;
	bool needs_replies;
	const char *unsupported[NR_OPERATIONS];	/* the reason, or nullptr if supported */

	size_t endpoint_size;		/* the caller zeroes this many bytes, and sets config */
	int (*open)(struct endpoint *ep, struct error_message *error);
	/* Both hosts call this at the same time. */
	int (*connect)(struct endpoint *ep, const struct rdgram_addr *peer,
		       struct error_message *error);
	/* Called after open(), even one that failed. */
	void (*close)(struct endpoint *ep);

	/* Get the buffer that send() will send next. */
	int (*get_tx_buffer)(struct endpoint *ep, void **buffer);
	int (*send)(struct endpoint *ep);
	/* Optional. Send the datagrams that send() has held back. */
	int (*flush)(struct endpoint *ep);
	/* Returns the number of datagrams, which are valid until the next call. */
	int (*receive)(struct endpoint *ep, struct datagram batch[MAX_BATCH]);
};

extern const struct transport rdgram_transport, rds_transport, udp_transport, verbs_transport;
extern const struct transport tcp_transport, udp_acked_transport, unix_transport;
extern const struct transport *const transports[NR_TRANSPORTS];

#endif /* BENCH_TRANSPORT_H */
