// SPDX-License-Identifier: GPL-2.0
/* Parsing of the control messages of sendmsg(). */
#include <linux/udp.h>
#include <linux/uio.h>

#include "socket/operation.h"
#include "socket/send.h"

static int read_value(const struct cmsghdr *cmsg, void *value, size_t size)
{
	if (cmsg->cmsg_len != CMSG_LEN(size))
		return -EINVAL;
	memcpy(value, CMSG_DATA(cmsg), size);
	return 0;
}

/* Store @cmsg in @saved. Returns -EINVAL for a duplicate, or for fewer than @size bytes. */
static int save_unique_cmsg(const struct cmsghdr *cmsg, size_t size, const struct cmsghdr **saved)
{
	if (*saved || cmsg->cmsg_len < CMSG_LEN(size))
		return -EINVAL;
	*saved = cmsg;
	return 0;
}

static int parse_rds_cmsg(struct rdg_send_cmsgs *cmsgs, const struct cmsghdr *cmsg)
{
	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_DEST:
		return cmsgs->offered_cookie ? -EINVAL :
		       read_value(cmsg, &cmsgs->offered_cookie, sizeof(u64));
	case RDS_CMSG_RDMA_MAP:
		return save_unique_cmsg(cmsg, sizeof(struct rds_get_mr_args), &cmsgs->rdma_map);
	case RDS_CMSG_RDMA_ARGS:
		return save_unique_cmsg(cmsg, sizeof(struct rds_rdma_args), &cmsgs->operation);
	case RDS_CMSG_ATOMIC_FADD:
	case RDS_CMSG_ATOMIC_CSWP:
	case RDS_CMSG_MASKED_ATOMIC_FADD:
	case RDS_CMSG_MASKED_ATOMIC_CSWP:
		return save_unique_cmsg(cmsg, sizeof(struct rds_atomic_args), &cmsgs->operation);
	case RDS_CMSG_ZCOPY_COOKIE:
		cmsgs->zcopy_cookie = CMSG_DATA(cmsg);
		return cmsg->cmsg_len < CMSG_LEN(sizeof(u32)) ? -EINVAL : 0;
	default:
		return -EINVAL;
	}
}

static int parse_rdgram_cmsg(struct rdg_send_cmsgs *cmsgs, const struct cmsghdr *cmsg)
{
	switch (cmsg->cmsg_type) {
	case RDGRAM_CMSG_TOKEN:
		return read_value(cmsg, &cmsgs->token, sizeof(cmsgs->token));
	case RDGRAM_CMSG_DEADLINE:
		return read_value(cmsg, &cmsgs->deadline_us, sizeof(cmsgs->deadline_us));
	case RDGRAM_CMSG_WAIT:
		cmsgs->wait_for_op = true;
		return cmsg->cmsg_len == CMSG_LEN(0) ? 0 : -EINVAL;
	default:
		return -EINVAL;
	}
}

/* IP header fields that UDP programs set as hints. Our datagrams have no IP header. */
static bool is_header_hint(const struct cmsghdr *cmsg)
{
	if (cmsg->cmsg_level == SOL_IP)
		return cmsg->cmsg_type == IP_TOS || cmsg->cmsg_type == IP_TTL;
	return cmsg->cmsg_level == SOL_IPV6 &&
	       (cmsg->cmsg_type == IPV6_TCLASS || cmsg->cmsg_type == IPV6_HOPLIMIT);
}

static bool is_pktinfo(const struct cmsghdr *cmsg)
{
	return (cmsg->cmsg_level == SOL_IP && cmsg->cmsg_type == IP_PKTINFO) ||
	       (cmsg->cmsg_level == SOL_IPV6 && cmsg->cmsg_type == IPV6_PKTINFO);
}

int rdg_cmsgs_parse(struct rdg_send_cmsgs *cmsgs, const struct rdg_sock *rs, struct msghdr *msg)
{
	struct cmsghdr *cmsg;
	int err = 0;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level == SOL_RDGRAM)
			err = parse_rdgram_cmsg(cmsgs, cmsg);
		else if (cmsg->cmsg_level == SOL_RDS)
			err = parse_rds_cmsg(cmsgs, cmsg);
		else if (cmsg->cmsg_level == SOL_UDP && cmsg->cmsg_type == UDP_SEGMENT)
			err = read_value(cmsg, &cmsgs->segment_len, sizeof(cmsgs->segment_len));
		else if (is_pktinfo(cmsg))
			cmsgs->pktinfo = cmsg;
		else if (rs->protocol != RDGRAM_PROTO_UDP || !is_header_hint(cmsg))
			err = -EOPNOTSUPP;
		if (err)
			return err;
	}
	if ((cmsgs->rdma_map && cmsgs->offered_cookie) ||
	    (cmsgs->wait_for_op && !cmsgs->operation) ||
	    (cmsgs->zcopy_cookie && (!(msg->msg_flags & MSG_ZEROCOPY) || !msg_data_left(msg) ||
				     msg->msg_ubuf || !sock_flag(&rs->sk, SOCK_ZEROCOPY))))
		return -EINVAL;
	return 0;
}

static struct rdg_pins *pin_vectors(const struct rds_rdma_args *args, enum rdg_pins_usage usage)
{
	struct rds_iovec stack_vectors[UIO_FASTIOV], *vectors = stack_vectors;
	struct rdg_pins *pins = ERR_PTR(-EFAULT);

	if (!args->nr_local || args->nr_local > UIO_MAXIOV)
		return ERR_PTR(args->nr_local ? -EMSGSIZE : -EINVAL);
	if (args->nr_local > ARRAY_SIZE(stack_vectors))
		vectors = kmalloc_array(args->nr_local, sizeof(*vectors), GFP_KERNEL_ACCOUNT);
	if (!vectors)
		return ERR_PTR(-ENOMEM);
	if (!copy_from_user(vectors, u64_to_user_ptr(args->local_vec_addr),
			    args->nr_local * sizeof(*vectors)))
		pins = rdg_pins_create_from_ranges(vectors, args->nr_local, usage);
	if (vectors != stack_vectors)
		kfree(vectors);
	return pins;
}

/* Fill @request from @args. Returns the pinned local buffers, or an ERR_PTR(). */
static struct rdg_pins *parse_rdma_args(const struct rds_rdma_args *args,
					struct rdg_op_request *request)
{
	bool write = args->flags & RDS_RDMA_READWRITE;
	struct rdg_pins *pins;
	u64 end;

	request->kind = write ? RDG_OP_WRITE : RDG_OP_READ;
	request->cookie = args->cookie;
	request->offset = args->remote_vec.addr;
	if (check_add_overflow(args->remote_vec.addr, args->remote_vec.bytes, &end))
		return ERR_PTR(-EINVAL);
	pins = pin_vectors(args, write ? RDG_PINS_SOURCE : RDG_PINS_SINK);
	if (IS_ERR(pins) || pins->len <= args->remote_vec.bytes)
		return pins;
	rdg_pins_free(pins);
	return ERR_PTR(-EINVAL);
}

/* Fill @request from @args. Returns the pinned buffer for the result, or an ERR_PTR(). */
static struct rdg_pins *parse_atomic_args(const struct rds_atomic_args *args, int type,
					  struct rdg_op_request *request)
{
	bool masked = type == RDS_CMSG_MASKED_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_CSWP;
	struct rds_iovec result_range = { args->local_addr, sizeof(u64) };
	u64 *operand = request->operand;

	request->cookie = args->cookie;
	request->offset = args->remote_addr;
	if (type == RDS_CMSG_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_FADD) {
		request->kind = RDG_OP_FADD;
		operand[RDG_OPERAND_VALUE] = args->m_fadd.add;
		operand[RDG_OPERAND_MASK] = masked ? args->m_fadd.nocarry_mask : 0;
	} else {
		request->kind = RDG_OP_CSWP;
		operand[RDG_OPERAND_VALUE] = args->m_cswp.swap;
		operand[RDG_OPERAND_MASK] = masked ? args->m_cswp.swap_mask : U64_MAX;
		operand[RDG_OPERAND_COMPARE] = args->m_cswp.compare;
		operand[RDG_OPERAND_COMPARE_MASK] = masked ? args->m_cswp.compare_mask : U64_MAX;
	}
	if (!IS_ALIGNED(args->local_addr | args->remote_addr, sizeof(u64)))
		return ERR_PTR(-EINVAL);
	return rdg_pins_create_from_ranges(&result_range, 1, RDG_PINS_SINK);
}

/*
 * Create the operation that @cmsg describes, and pin its local memory. RDS_RDMA_FENCE is
 * ignored, since every operation is fenced. RDS_RDMA_SILENT suppresses the accompanying
 * datagram unless @has_content, which means that it has a payload or a cookie.
 */
struct rdg_operation *rdg_cmsg_create_operation(const struct cmsghdr *cmsg, bool has_content)
{
	const struct rds_atomic_args *atomic = CMSG_DATA(cmsg);
	const struct rds_rdma_args *transfer = CMSG_DATA(cmsg);
	bool is_transfer = cmsg->cmsg_type == RDS_CMSG_RDMA_ARGS;
	u64 flags = is_transfer ? transfer->flags : atomic->flags;
	struct rdg_operation *operation;
	struct rdg_op_request request = {};
	struct rdg_pins *pins;

	if (flags & ~RDG_RDS_RDMA_FLAGS)
		return ERR_PTR(-EINVAL);
	pins = is_transfer ? parse_rdma_args(transfer, &request) :
			     parse_atomic_args(atomic, cmsg->cmsg_type, &request);
	if (IS_ERR(pins))
		return ERR_CAST(pins);
	operation = rdg_operation_alloc(&request, pins);
	if (IS_ERR(operation))
		return operation;
	operation->token = is_transfer ? transfer->user_token : atomic->user_token;
	operation->should_notify = flags & RDS_RDMA_NOTIFY_ME;
	operation->op.silent = (flags & RDS_RDMA_SILENT) && !has_content;
	return operation;
}
