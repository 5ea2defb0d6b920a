/* SPDX-License-Identifier: GPL-2.0 */
/* The state of one sendmsg() call, and the steps that share it. */
#ifndef RDG_SOCKET_SEND_H
#define RDG_SOCKET_SEND_H

#include "memory/operation.h"
#include "socket/flow.h"

/* The parsed control messages of one sendmsg(). The pointers are into its control buffer. */
struct rdg_send_cmsgs {
	u64 token;
	u32 deadline_us;
	u16 segment_len;		/* UDP_SEGMENT */
	const u32 *zcopy_cookie;	/* RDS_CMSG_ZCOPY_COOKIE */
	const struct cmsghdr *pktinfo;
	bool wait_for_op;		/* RDGRAM_CMSG_WAIT */
	u64 offered_cookie;		/* RDS_CMSG_RDMA_DEST, for the receiver */
	const struct cmsghdr *rdma_map;	/* a region to register, and offer */
	const struct cmsghdr *operation;
};

/* What a send has allocated or pinned. Only the sending thread accesses it. */
struct rdg_send_resources {
	struct rdg_buf *buf;
	struct rdg_operation *operation;
	struct ubuf_info *zerocopy_uarg;	/* of MSG_ZEROCOPY */
	u64 mapped_cookie;			/* the cookie of a region that it registered */
};

/* One sendmsg(). */
struct rdg_send_context {
	struct rdg_flow_key key;
	struct msghdr *msg;
	size_t len;
	long timeout_jiffies;
	unsigned int submit_flags;	/* enum rdg_submit_flags */
	u32 run_capacity;		/* the buffer's size if datagrams may join it, or 0 */
	bool is_loopback;		/* @resources was acquired for a loopback flow */
	struct rdg_send_cmsgs cmsgs;
	struct rdg_send_resources resources;
};

static inline void rdg_send_commit_resources(struct rdg_send_resources *resources)
{
	net_zcopy_put(resources->zerocopy_uarg);
}

/* cmsg.c */
int rdg_cmsgs_parse(struct rdg_send_cmsgs *cmsgs, const struct rdg_sock *rs, struct msghdr *msg);
struct rdg_operation *rdg_cmsg_create_operation(const struct cmsghdr *cmsg, bool has_content);

/* merge.c */
bool rdg_send_try_merge(struct rdg_send_context *send, struct rdg_flow *flow);

/* send.c */
void rdg_batches_free(struct rdg_sock *rs);
int rdg_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);

/* send_resources.c */
int rdg_send_acquire_resources(struct rdg_send_context *send, bool allow_zerocopy);
int rdg_send_skip_payload(struct rdg_send_context *send);
void rdg_send_release_resources(struct rdg_send_context *send);

/* group_send.c */
int rdg_group_try_send(struct rdg_send_context *send);

#endif
