/* SPDX-License-Identifier: MIT */
/*
 * librdgram: helpers for reliable datagram sockets over RDMA.
 *
 * The sockets are ordinary descriptors. The library keeps no state, so any thread may call
 * it. A call that fails returns -1 and sets errno, which rdgram_explain() describes.
 */
#ifndef LIBRDGRAM_H
#define LIBRDGRAM_H

#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/types.h>

#include <linux/rdgram.h>
#include <linux/rds.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An address and port. Pass &addr.sa and addr.len to bind() or sendto(). */
struct rdgram_addr {
	union {
		struct sockaddr sa;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	};
	socklen_t len;
};

/* The buffer size for the text of any address, including its scope and the final NUL. */
#define RDGRAM_ADDRSTRLEN 64

/* A datagram that was not delivered, or whose outcome is unknown. */
struct rdgram_report {
	__u64 token;		/* as given to rdgram_send() */
	struct rdgram_addr to;
	__u32 len;		/* of the datagram */
	int error;		/* an errno value */
};

/* The state of a host that a socket watches with RDGRAM_WATCH, or a change of it. */
struct rdgram_watch_event {
	struct rdgram_addr host;
	enum rdgram_peer_event kind;
};

/* Memory that a socket has registered, on this host or another. */
struct rdgram_region {
	struct rdgram_addr owner;
	__u64 cookie;
};

enum rdgram_op_kind { RDGRAM_READ, RDGRAM_WRITE, RDGRAM_FETCH_ADD, RDGRAM_COMPARE_SWAP };

/* One operation on a region. */
struct rdgram_op {
	enum rdgram_op_kind kind;
	__u64 offset;		/* in the region */
	void *buf;		/* for an atomic, an aligned __u64 that gets the old value */
	size_t len;		/* of a read or write */
	__u64 value;		/* to add, or to store */
	__u64 expected;		/* the value that a compare-and-swap expects */
	__u64 token;		/* returned by rdgram_wait() */
	const void *note;	/* NULL, or a datagram sent to the region's owner on completion */
	size_t note_len;
};

/* Return the family number in use. EAFNOSUPPORT: the module is not loaded. */
int rdgram_family(void);

/* Open a socket. @flags may contain SOCK_CLOEXEC and SOCK_NONBLOCK. */
int rdgram_socket(int flags);

/*
 * Resolve a host name, or an address such as "192.0.2.1", "2001:db8::1" or
 * "fe80::1%ib0". @port is in host byte order. ENXIO: the name does not
 * resolve. EDESTADDRREQ: a link-local address lacks its interface.
 */
int rdgram_resolve(const char *host, __u16 port, struct rdgram_addr *addr);

/* Get or set the port of @addr, in host byte order. */
__u16 rdgram_addr_port(const struct rdgram_addr *addr);
void rdgram_addr_set_port(struct rdgram_addr *addr, __u16 port);

/* Write @addr to @buf as text, without its port. Returns @buf, or NULL. */
const char *rdgram_addr_format(const struct rdgram_addr *addr, char *buf, size_t size);

/*
 * Like sendto(). If the datagram fails, its error report has @token. @to is NULL on a
 * connected socket.
 */
ssize_t rdgram_send(int fd, const void *buf, size_t len, int flags,
		    const struct rdgram_addr *to, __u64 token);

/*
 * Wait until every datagram sent on @fd is delivered or has failed. Fails with the first
 * error that is not yet reported.
 */
int rdgram_flush(int fd);

/*
 * Dequeue one report (RDGRAM_RECVERR), or one event (RDGRAM_WATCH). Each leaves the error
 * queue's other entries, and never blocks (EAGAIN: there is none). poll() returns POLLERR
 * while there is an entry of any kind.
 */
int rdgram_read_report(int fd, struct rdgram_report *report);
int rdgram_read_event(int fd, struct rdgram_watch_event *event);

/*
 * Register @buf with the bound socket @fd, and store the region's cookie in *@cookie. Any
 * host with the cookie can access it, or only @allowed_host if that is not NULL. @flags
 * may contain RDS_RDMA_USE_ONCE and RDGRAM_REGION_READ_ONLY; without the latter, peers can
 * write to @buf. Once rdgram_unregister() or close() returns, no peer can access it.
 */
int rdgram_register(int fd, const void *buf, size_t len, const struct rdgram_addr *allowed_host,
		    unsigned int flags, __u64 *cookie);
int rdgram_unregister(int fd, __u64 cookie);

/*
 * Each call blocks until its operation completes, and only a fatal signal interrupts it.
 * They receive nothing from @fd, so other traffic and threads may share the socket.
 */
int rdgram_read(int fd, const struct rdgram_region *region, __u64 offset, void *buf, size_t len);
int rdgram_write(int fd, const struct rdgram_region *region, __u64 offset, const void *buf,
		 size_t len);
int rdgram_fetch_add(int fd, const struct rdgram_region *region, __u64 offset, __u64 value,
		     __u64 *old);
int rdgram_compare_swap(int fd, const struct rdgram_region *region, __u64 offset, __u64 expected,
			__u64 value, __u64 *old);

/* Start @op. @op->buf is in use until it completes. @flags are those of sendmsg(). */
int rdgram_start(int fd, const struct rdgram_region *region, const struct rdgram_op *op, int flags);

/*
 * Wait for operations to complete, store up to @max_count notifications in @done, and
 * return their number. Returns 0 if there are none and a datagram is queued; the datagram
 * stays queued. @flags is 0 or MSG_DONTWAIT.
 */
int rdgram_wait(int fd, struct rds_rdma_notify *done, unsigned int max_count, int flags);

/* Return a message with the meaning of the errno value @error on these sockets, and its fix. */
const char *rdgram_explain(int error);

#ifdef __cplusplus
}
#endif

#endif /* LIBRDGRAM_H */
