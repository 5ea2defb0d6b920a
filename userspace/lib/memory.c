// SPDX-License-Identifier: MIT
/* Remote memory: registering regions, starting operations, and reading their completions. */
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "internal.h"

constexpr int MAX_NOTIFICATIONS = 64;
constexpr size_t NOTIFICATION_SIZE = CMSG_SPACE(sizeof(struct rds_rdma_notify));

int rdgram_register(int fd, const void *buf, size_t len, const struct rdgram_addr *allowed_host,
		    unsigned int flags, __u64 *cookie)
{
	struct rds_get_mr_args args = { { (uintptr_t)buf, len }, (uintptr_t)cookie, flags };
	struct rds_get_mr_for_dest_args dest_args = {
		.vec = args.vec,
		.cookie_addr = args.cookie_addr,
		.flags = args.flags,
	};

	if (!allowed_host)
		return setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args));
	memcpy(&dest_args.dest_addr, &allowed_host->in6, sizeof(allowed_host->in6));
	return setsockopt(fd, SOL_RDS, RDS_GET_MR_FOR_DEST, &dest_args, sizeof(dest_args));
}

int rdgram_unregister(int fd, __u64 cookie)
{
	struct rds_free_mr_args args = { cookie, RDS_RDMA_INVALIDATE };

	return setsockopt(fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args));
}

static __u64 get_rds_flags(const struct rdgram_op *op, bool wait)
{
	return (wait ? 0 : RDS_RDMA_NOTIFY_ME) | (op->note ? RDS_RDMA_FENCE : RDS_RDMA_SILENT) |
	       (op->kind == RDGRAM_WRITE ? RDS_RDMA_READWRITE : 0);
}

static int send_op(int fd, const struct rdgram_region *region, const struct rdgram_op *op,
		   int flags, struct control_value value, bool wait)
{
	size_t len = op->note ? op->note_len : 0;

	if (rdgram_send_control(fd, op->note, len, flags, &region->owner, value, wait) < 0)
		return -1;
	return 0;
}

static int submit_transfer(int fd, const struct rdgram_region *region, const struct rdgram_op *op,
			   int flags, bool wait)
{
	struct rds_iovec local = { (uintptr_t)op->buf, op->len };
	struct rds_rdma_args args = {
		.cookie = region->cookie,
		.remote_vec = { op->offset, op->len },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = get_rds_flags(op, wait),
		.user_token = op->token,
	};
	struct control_value value = { SOL_RDS, RDS_CMSG_RDMA_ARGS, &args, sizeof(args) };

	return send_op(fd, region, op, flags, value, wait);
}

static int submit_atomic(int fd, const struct rdgram_region *region, const struct rdgram_op *op,
			 int flags, bool wait)
{
	struct rds_atomic_args args = {
		.cookie = region->cookie,
		.local_addr = (uintptr_t)op->buf,
		.remote_addr = op->offset,
		.flags = get_rds_flags(op, wait),
		.user_token = op->token,
	};
	struct control_value value = { SOL_RDS, RDS_CMSG_ATOMIC_FADD, &args, sizeof(args) };

	if (op->kind == RDGRAM_COMPARE_SWAP) {
		value.type = RDS_CMSG_ATOMIC_CSWP;
		args.cswp.compare = op->expected;
		args.cswp.swap = op->value;
	} else {
		args.fadd.add = op->value;
	}
	return send_op(fd, region, op, flags, value, wait);
}

int rdgram_submit_op(int fd, const struct rdgram_region *region, const struct rdgram_op *op,
		     int flags, bool wait)
{
	switch (op->kind) {
	case RDGRAM_READ:
	case RDGRAM_WRITE:
		return submit_transfer(fd, region, op, flags, wait);
	case RDGRAM_FETCH_ADD:
	case RDGRAM_COMPARE_SWAP:
		return submit_atomic(fd, region, op, flags, wait);
	}
	errno = EINVAL;
	return -1;
}

int rdgram_start(int fd, const struct rdgram_region *region, const struct rdgram_op *op, int flags)
{
	return rdgram_submit_op(fd, region, op, flags, false);
}

static int copy_notifications(struct msghdr *msg, struct rds_rdma_notify *done)
{
	int count = 0;

	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg))
		if (cmsg->cmsg_level == SOL_RDS && cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS &&
		    cmsg->cmsg_len >= CMSG_LEN(sizeof(*done)))
			memcpy(&done[count++], CMSG_DATA(cmsg), sizeof(*done));
	return count;
}

/* MSG_PEEK leaves a datagram queued. Notifications are still dequeued, as many as fit. */
int rdgram_wait(int fd, struct rds_rdma_notify *done, unsigned int max_count, int flags)
{
	union {
		char bytes[MAX_NOTIFICATIONS * NOTIFICATION_SIZE];
		struct cmsghdr align;
	} control;
	struct msghdr msg = {
		.msg_control = &control,
		.msg_controllen = MIN(max_count, MAX_NOTIFICATIONS) * NOTIFICATION_SIZE,
	};

	if (!max_count) {
		errno = EINVAL;
		return -1;
	}
	return recvmsg(fd, &msg, flags | MSG_PEEK) < 0 ? -1 : copy_notifications(&msg, done);
}
