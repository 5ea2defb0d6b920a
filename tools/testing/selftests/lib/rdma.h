/* SPDX-License-Identifier: GPL-2.0 */
/* Remote memory without librdgram. Calls return an errno, unless they say otherwise. */
#ifndef SELFTEST_RDMA_H
#define SELFTEST_RDMA_H

#include <linux/rds.h>
#include <stddef.h>
#include <stdint.h>

#include "address.h"

#define PAGE_BYTES	4096L
#define READ		0
#define WRITE		RDS_RDMA_READWRITE
/* The flags of an operation that has a notification and no accompanying datagram. */
#define NOTIFY_SILENT	(RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT)

/* The initiator of operations: its socket, and the address and cookie of a remote region. */
struct initiator {
	int fd;
	union address target_addr;
	rds_rdma_cookie_t cookie;
	const char *payload;		/* the accompanying datagram, if any */
	__u64 token;			/* of the last operation; incremented for each one */
};

/* Writes or checks @len bytes of the pattern of @seed, starting at @pattern_offset. */
void fill_pattern(void *buf, size_t len, unsigned int seed, size_t pattern_offset);
bool has_pattern(const void *buf, size_t len, unsigned int seed, size_t pattern_offset);

/* Returns zeroed, page-aligned memory that is followed by an inaccessible guard page. */
char *map_pages(size_t len);

static inline struct rds_iovec make_rds_iovec(const void *buf, size_t len)
{
	return (struct rds_iovec){ (uintptr_t)buf, len };
}

/* Uses RDS_GET_MR_FOR_DEST, or RDS_GET_MR if @allowed_host is NULL. */
int try_register_mr(int fd, struct rds_iovec memory, const union address *allowed_host, __u64 flags,
		    rds_rdma_cookie_t *cookie);
int try_free_mr(int fd, rds_rdma_cookie_t cookie);
int try_cancel(int fd, union address to);

int send_rds_cmsg(const struct initiator *initiator, int type, const void *args, size_t size);
int start_sg_transfer(struct initiator *initiator, __u64 flags, struct rds_iovec remote,
		      const struct rds_iovec *local, size_t count);
int start_transfer(struct initiator *initiator, __u64 flags, __u64 offset, void *buf, size_t len);
/* Sets the cookie and the token of @args. */
int start_atomic(struct initiator *initiator, int type, struct rds_atomic_args args);
int start_fetch_add(struct initiator *initiator, __u64 offset, __u64 add, __u64 *old);

/*
 * Receives one message into @data, and its SOL_RDS control message of @type, if any,
 * into @value. Returns the result of recvmsg().
 */
ssize_t receive_rds_cmsg(int fd, struct rds_iovec data, int flags, int type,
			 struct rds_iovec value);

/* Waits for a notification. Aborts on a timeout, or if the message has a payload. */
struct rds_rdma_notify receive_notification(int fd);

/*
 * These return an operation's RDS_RDMA_* status, and abort unless the next message is
 * that operation's notification.
 */
int wait_for_status(const struct initiator *initiator, __u64 token);
int wait_for_last_status(const struct initiator *initiator);
int run_transfer(struct initiator *initiator, __u64 flags, __u64 offset, void *buf, size_t len);

/* Whether this host has no pinned pages, regions or operations. */
bool has_no_rdma_resources(void);

#endif
