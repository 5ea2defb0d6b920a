// SPDX-License-Identifier: GPL-2.0
/* The resources of one send: its copied or zero-copy payload, operation and region. */
#include "base/settings.h"
#include "base/stats.h"
#include "socket/operation.h"
#include "socket/send.h"
#include "socket/sndbuf.h"
#include "socket/zcopy_cookie.h"

/* Return the ubuf_info to complete when the pages are released, or NULL without zero-copy. */
static struct ubuf_info *get_zerocopy_uarg(struct rdg_send_context *send)
{
	struct rdg_send_resources *resources = &send->resources;
	struct sock *sk = &send->key.rs->sk;
	struct msghdr *msg = send->msg;
	int err;

	if (!(msg->msg_flags & MSG_ZEROCOPY) || !msg_data_left(msg))
		return NULL;
	if (msg->msg_ubuf || !sock_flag(sk, SOCK_ZEROCOPY))
		return msg->msg_ubuf;
	resources->zerocopy_uarg = rdg_zerocopy_alloc(sk, msg_data_left(msg));
	if (!resources->zerocopy_uarg)
		return ERR_PTR(-ENOBUFS);
	err = rdg_zcopy_store_cookie(send->key.rs, resources->zerocopy_uarg,
				     send->cmsgs.zcopy_cookie);
	return err ? ERR_PTR(err) : resources->zerocopy_uarg;
}

static void mark_copied(struct rdg_send_resources *resources)
{
	if (resources->zerocopy_uarg)
		uarg_to_msgzc(resources->zerocopy_uarg)->zerocopy = 0;
}

/* Consume the payload of @send, which has no resources, without queueing it. */
int rdg_send_skip_payload(struct rdg_send_context *send)
{
	struct ubuf_info *uarg = get_zerocopy_uarg(send);

	if (IS_ERR(uarg))
		return PTR_ERR(uarg);
	mark_copied(&send->resources);
	iov_iter_advance(&send->msg->msg_iter, send->len);
	return 0;
}

/* Accounting is by length, so a payload scattered over many pages must be copied, not pinned. */
static bool should_use_zerocopy(const struct iov_iter *payload)
{
	size_t len = iov_iter_count(payload);

	return len >= rdg_get_setting(copy_bytes) &&
	       iov_iter_npages(payload, INT_MAX) <= 2 * (len / PAGE_SIZE) + 2;
}

/*
 * At its cgroup's limit a sender waits, since an allocation would invoke the OOM killer. A
 * loopback ping fails instead, since only its own sender can free the replies.
 */
static int check_memory(const struct rdg_send_context *send, u32 len, bool is_loopback_ping)
{
	struct rdg_sock *rs = send->key.rs;
	bool is_first = !is_loopback_ping && !atomic_read(&rs->tx.nr_busy_flows);

	if (rdg_cgroup_reclaim_space(rs->cgroup, len,
				     is_first ? RDG_HEADROOM_REDUCED : RDG_HEADROOM_FULL))
		return 0;
	if (is_loopback_ping || !rdg_cgroup_can_ever_fit(rs->cgroup, len))
		return -ENOMEM;
	return RDG_RETRY_LATER;
}

/* A loopback ping is delivered as its own reply, which has no payload and offers no cookie. */
static struct rdg_buf *create_loopback_ping(struct rdg_send_context *send,
					    struct rdg_wire_cookie_header *cookie_header)
{
	struct iov_iter empty;

	iov_iter_advance(&send->msg->msg_iter, send->len);
	iov_iter_kvec(&empty, WRITE, NULL, 0, 0);
	if (cookie_header)
		cookie_header->offered_cookie = 0;
	return rdg_buf_create_from_iter(NULL, &empty, cookie_header, 0);
}

/* A send is charged to the sender, who may have got the socket from another cgroup. */
static struct rdg_pool *get_pool(const struct rdg_sock *rs)
{
	return rdg_cgroup_is_current(rs->cgroup) ? rs->pool : NULL;
}

static struct rdg_buf *create_payload_buf(struct rdg_send_context *send,
					  struct rdg_wire_cookie_header *cookie_header,
					  bool allow_zerocopy)
{
	struct ubuf_info *uarg = get_zerocopy_uarg(send);
	struct iov_iter *payload = &send->msg->msg_iter;
	bool is_loopback_ping = !allow_zerocopy && !send->key.dst.port;
	bool use_zerocopy;
	int err;

	if (IS_ERR(uarg))
		return ERR_CAST(uarg);
	use_zerocopy = uarg && allow_zerocopy && !cookie_header && should_use_zerocopy(payload);
	err = check_memory(send, use_zerocopy || is_loopback_ping ? 0 : send->len,
			   is_loopback_ping);
	if (err)
		return ERR_PTR(err);
	if (use_zerocopy)
		return rdg_buf_create_zerocopy(payload, uarg);
	mark_copied(&send->resources);
	if (is_loopback_ping)
		return create_loopback_ping(send, cookie_header);
	rdg_stat_add(RDG_STAT_COPIED_BYTES, send->len);
	return rdg_buf_create_from_iter(get_pool(send->key.rs), payload, cookie_header,
					send->run_capacity);
}

/* Create the operation and the region that the control messages request, if any. */
static int acquire_rdma_resources(struct rdg_send_context *send)
{
	const struct rdg_send_cmsgs *cmsgs = &send->cmsgs;
	struct rdg_sock *rs = send->key.rs;
	struct rdg_operation *operation;

	if (cmsgs->operation) {
		operation = rdg_cmsg_create_operation(cmsgs->operation,
						      send->len || cmsgs->offered_cookie ||
						      cmsgs->rdma_map);
		if (IS_ERR(operation))
			return PTR_ERR(operation);
		send->resources.operation = operation;
		operation->is_sync = cmsgs->wait_for_op;
		if (cmsgs->wait_for_op && !operation->op.silent)
			return -EINVAL;
	}
	if (!cmsgs->rdma_map)
		return 0;
	return rdg_region_create(&rs->regions, rdg_sock_net(rs), CMSG_DATA(cmsgs->rdma_map),
				 &send->key.dst, &send->resources.mapped_cookie);
}

/*
 * Fill @send->resources. Even on failure, rdg_send_commit_resources() or
 * rdg_send_release_resources() must follow. @allow_zerocopy must be false if a local socket
 * may receive the datagram, since it could keep the pages pinned indefinitely.
 */
int rdg_send_acquire_resources(struct rdg_send_context *send, bool allow_zerocopy)
{
	struct rdg_send_resources *resources = &send->resources;
	int err = acquire_rdma_resources(send);
	u64 offered = resources->mapped_cookie ?: send->cmsgs.offered_cookie;
	u64 used = resources->operation ? resources->operation->op.request.cookie : 0;
	struct rdg_wire_cookie_header cookie_header = {
		.offered_cookie = cpu_to_be64(offered),
		.used_cookie = cpu_to_be64(used),
	};
	struct rdg_buf *buf;

	if (err)
		return err;
	buf = create_payload_buf(send, offered || used ? &cookie_header : NULL, allow_zerocopy);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	buf->msg.segment_len = send->cmsgs.segment_len;
	buf->is_mergeable = send->run_capacity;
	buf->is_sync = send->cmsgs.wait_for_op;
	buf->token = send->cmsgs.token;
	if (!resources->operation)
		buf->deadline_us = send->cmsgs.deadline_us;
	resources->buf = buf;
	return 0;
}

/* Undo rdg_send_acquire_resources(). Rewinds the iterator, since io_uring retries with it. */
void rdg_send_release_resources(struct rdg_send_context *send)
{
	struct rdg_send_resources *resources = &send->resources;

	iov_iter_revert(&send->msg->msg_iter, send->len - msg_data_left(send->msg));
	if (resources->buf)
		rdg_buf_free(resources->buf);
	if (resources->operation)
		rdg_operation_free(resources->operation);
	if (resources->mapped_cookie)
		rdg_region_destroy(&send->key.rs->regions, resources->mapped_cookie);
	net_zcopy_put_abort(resources->zerocopy_uarg, true);
	*resources = (struct rdg_send_resources){};
}
