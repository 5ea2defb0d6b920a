// SPDX-License-Identifier: GPL-2.0
/* Remote memory operations through socket options and control messages, and test patterns. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "host.h"
#include "rdma.h"
#include "sock.h"

/* A prime, so that nearby pages have different contents. */
#define PATTERN_PERIOD	65521
#define SEED_STRIDE	977

union control {
	char bytes[CMSG_SPACE(sizeof(struct rds_atomic_args))];
	struct cmsghdr header;
};

/* Returns the pattern of @seed at @offset, and reduces *@len to its contiguous length. */
static const char *get_pattern_chunk(unsigned int seed, size_t offset, size_t *len)
{
	static unsigned char table[PATTERN_PERIOD];
	size_t start = (offset + seed * SEED_STRIDE) % PATTERN_PERIOD;
	__u32 state = 1;

	for (size_t i = table[0] ? PATTERN_PERIOD : 0; i < PATTERN_PERIOD; i++) {
		state = state * 1664525 + 1013904223;
		table[i] = MAX(state >> 24, 1);
	}
	*len = MIN(*len, PATTERN_PERIOD - start);
	return (char *)table + start;
}

void fill_pattern(void *buf, size_t len, unsigned int seed, size_t pattern_offset)
{
	for (size_t done = 0, chunk_len; (chunk_len = len - done); done += chunk_len) {
		const char *pattern = get_pattern_chunk(seed, pattern_offset + done, &chunk_len);

		memcpy((char *)buf + done, pattern, chunk_len);
	}
}

bool has_pattern(const void *buf, size_t len, unsigned int seed, size_t pattern_offset)
{
	for (size_t done = 0, chunk_len; (chunk_len = len - done); done += chunk_len) {
		const char *pattern = get_pattern_chunk(seed, pattern_offset + done, &chunk_len);

		if (memcmp((const char *)buf + done, pattern, chunk_len) != 0)
			return false;
	}
	return true;
}

char *map_pages(size_t len)
{
	size_t size = roundup(len, PAGE_BYTES);
	char *pages = mmap(NULL, size + PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check_syscall(mprotect(pages, size, PROT_READ | PROT_WRITE));
	return pages;
}

int try_register_mr(int fd, struct rds_iovec memory, const union address *allowed_host, __u64 flags,
		    rds_rdma_cookie_t *cookie)
{
	struct rds_get_mr_args args_any_host = { memory, (uintptr_t)cookie, flags };
	struct rds_get_mr_for_dest_args args_one_host = {
		.vec = memory, .cookie_addr = args_any_host.cookie_addr, .flags = flags,
	};

	if (!allowed_host)
		return get_errno(setsockopt(fd, SOL_RDS, RDS_GET_MR, &args_any_host,
					    sizeof(args_any_host)));
	memcpy(&args_one_host.dest_addr, allowed_host, sizeof(*allowed_host));
	return get_errno(setsockopt(fd, SOL_RDS, RDS_GET_MR_FOR_DEST, &args_one_host,
				    sizeof(args_one_host)));
}

int try_free_mr(int fd, rds_rdma_cookie_t cookie)
{
	struct rds_free_mr_args args = { .cookie = cookie };

	return get_errno(setsockopt(fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args)));
}

int try_cancel(int fd, union address to)
{
	return get_errno(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &to, get_address_size(&to)));
}

int send_rds_cmsg(const struct initiator *initiator, int type, const void *args, size_t size)
{
	union control control = { .header = { CMSG_LEN(size), SOL_RDS, type } };
	struct iovec iov = {
		(void *)initiator->payload, initiator->payload ? strlen(initiator->payload) : 0,
	};
	struct msghdr msg = {
		.msg_name = (void *)&initiator->target_addr,
		.msg_namelen = get_address_size(&initiator->target_addr),
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = CMSG_SPACE(size),
	};

	memcpy(CMSG_DATA(&control.header), args, size);
	return get_errno(sendmsg(initiator->fd, &msg, 0));
}

int start_sg_transfer(struct initiator *initiator, __u64 flags, struct rds_iovec remote,
		      const struct rds_iovec *local, size_t count)
{
	struct rds_rdma_args args = {
		initiator->cookie, remote, (uintptr_t)local, count, flags, ++initiator->token,
	};

	return send_rds_cmsg(initiator, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

int start_transfer(struct initiator *initiator, __u64 flags, __u64 offset, void *buf, size_t len)
{
	struct rds_iovec local = make_rds_iovec(buf, len);

	return start_sg_transfer(initiator, flags, (struct rds_iovec){ offset, len }, &local, 1);
}

int start_atomic(struct initiator *initiator, int type, struct rds_atomic_args args)
{
	args.cookie = initiator->cookie;
	args.user_token = ++initiator->token;
	return send_rds_cmsg(initiator, type, &args, sizeof(args));
}

int start_fetch_add(struct initiator *initiator, __u64 offset, __u64 add, __u64 *old)
{
	return start_atomic(initiator, RDS_CMSG_ATOMIC_FADD, (struct rds_atomic_args){
		.local_addr = (uintptr_t)old, .remote_addr = offset, .fadd.add = add,
		.flags = NOTIFY_SILENT,
	});
}

static void *get_iovec_base(struct rds_iovec vec)
{
	return (void *)(uintptr_t)vec.addr;
}

ssize_t receive_rds_cmsg(int fd, struct rds_iovec data, int flags, int type, struct rds_iovec value)
{
	struct iovec iov = { get_iovec_base(data), data.bytes };
	union control control;
	struct msghdr msg = {
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = CMSG_SPACE(value.bytes),
	};
	ssize_t len = recvmsg(fd, &msg, flags);
	const void *cmsg_data = len < 0 ? NULL : find_cmsg(&msg, SOL_RDS, type, value.bytes);

	if (cmsg_data)
		memcpy(get_iovec_base(value), cmsg_data, value.bytes);
	return len;
}

struct rds_rdma_notify receive_notification(int fd)
{
	struct rds_rdma_notify notification = {};
	char byte = 0;
	ssize_t len;

	check_true(poll_wait(fd, POLLIN) & POLLIN);
	len = receive_rds_cmsg(fd, make_rds_iovec(&byte, 1), MSG_DONTWAIT, RDS_CMSG_RDMA_STATUS,
			       make_rds_iovec(&notification, sizeof(notification)));
	check_true(len == 0);
	return notification;
}

int wait_for_status(const struct initiator *initiator, __u64 token)
{
	struct rds_rdma_notify notification = receive_notification(initiator->fd);

	check_true(notification.user_token == token);
	return notification.status;
}

int wait_for_last_status(const struct initiator *initiator)
{
	return wait_for_status(initiator, initiator->token);
}

int run_transfer(struct initiator *initiator, __u64 flags, __u64 offset, void *buf, size_t len)
{
	check_ok(start_transfer(initiator, flags | NOTIFY_SILENT, offset, buf, len));
	return wait_for_last_status(initiator);
}

bool has_no_rdma_resources(void)
{
	return !read_counter("live_pinned_pages") && !read_counter("live_regions") &&
	       !read_counter("live_operations");
}
