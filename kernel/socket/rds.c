// SPDX-License-Identifier: GPL-2.0
/* RDS-compatible options and notifications, which are available in every protocol mode. */
#include <linux/nospec.h>
#include <net/compat.h>

#include "proto/env.h"
#include "socket/address.h"
#include "socket/fallback.h"
#include "socket/flow.h"
#include "socket/operation.h"
#include "socket/options.h"
#include "socket/rds.h"

static int read_exact_option(void *to, size_t size, sockptr_t value, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	return copy_from_sockptr(to, value, size) ? -EFAULT : 0;
}

static int add_region(struct rdg_sock *rs, const struct rds_get_mr_args *args,
		      const struct rdg_addr *host)
{
	u64 cookie;

	return rdg_region_create(&rs->regions, rdg_sock_net(rs), args, host, &cookie);
}

static int get_mr(struct rdg_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_args args;
	int err = read_exact_option(&args, sizeof(args), value, len);

	if (err)
		return err;
	return add_region(rs, &args, NULL);
}

static int get_mr_for_dest(struct rdg_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_for_dest_args args;
	struct rdg_addr host;
	int err = read_exact_option(&args, sizeof(args), value, len);

	if (err)
		return err;
	err = rdg_sock_parse_destination(rs, &args.dest_addr, sizeof(args.dest_addr), &host);
	if (err)
		return err;
	return add_region(rs, &(struct rds_get_mr_args){ args.vec, args.cookie_addr, args.flags },
			  &host);
}

/* In RDS, cookie 0 flushes the keys of freed regions. Ours are invalidated when freed. */
static int free_mr(struct rdg_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_free_mr_args args;
	int err = read_exact_option(&args, sizeof(args), value, len);

	if (err)
		return err;
	if (args.flags & ~RDG_RDS_RDMA_FLAGS)
		return -EINVAL;
	return args.cookie ? rdg_region_destroy(&rs->regions, args.cookie) : 0;
}

static int cancel_sent_to(struct rdg_sock *rs, sockptr_t value, unsigned int len)
{
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	struct rdg_flow *flow;
	struct rdg_addr to;
	int err = rdg_option_parse_destination(rs, value, len, &to);

	if (err)
		return err;
	mutex_lock(&rs->state_lock);
	rdg_for_each_flow(flow, rs) {
		if (!rdg_addr_equal(&flow->key.dst, &to))
			continue;
		rdg_peer_lock(flow->peer);
		rdg_txflow_fail(&flow->tx, ECANCELED);
		rdg_peer_transmit(flow->peer);
		rdg_peer_unlock(flow->peer);
	}
	mutex_unlock(&rs->state_lock);
	if (fallback)
		rdg_fallback_cancel(fallback, &to);
	rdg_operations_fence(rs);
	return 0;
}

/* Oracle's RDS uses this option number, with a 12-byte value, to reset a connection. */
static int set_transport(struct rdg_sock *rs, sockptr_t value, unsigned int len)
{
	int transport, err = read_exact_option(&transport, sizeof(transport), value, len);

	if (rdg_sock_is_bound(rs) || READ_ONCE(rs->opts.is_transport_set))
		return -EOPNOTSUPP;
	if (err)
		return err;
	if (transport < 0 || transport >= RDS_TRANS_COUNT)
		return -EINVAL;
	if (transport != RDS_TRANS_IB)
		return -ENOPROTOOPT;
	WRITE_ONCE(rs->opts.is_transport_set, true);
	return 0;
}

int rdg_rds_setsockopt(struct rdg_sock *rs, int name, sockptr_t value, unsigned int len)
{
	static int (* const handlers[])(struct rdg_sock *, sockptr_t, unsigned int) = {
		[RDS_CANCEL_SENT_TO] = cancel_sent_to,
		[RDS_GET_MR] = get_mr,
		[RDS_FREE_MR] = free_mr,
		[RDS_GET_MR_FOR_DEST] = get_mr_for_dest,
	};

	if (name == SO_RDS_TRANSPORT)
		return set_transport(rs, value, len);
	if (name < 0 || name >= ARRAY_SIZE(handlers))
		return -ENOPROTOOPT;
	name = array_index_nospec(name, ARRAY_SIZE(handlers));
	if (!handlers[name])
		return -ENOPROTOOPT;
	return rdg_sock_is_bound(rs) ? handlers[name](rs, value, len) : -ENOTCONN;
}

bool rdg_has_cmsg_space(const struct msghdr *msg, int len)
{
	size_t header = msg->msg_flags & MSG_CMSG_COMPAT ? sizeof(struct compat_cmsghdr) :
							   sizeof(struct cmsghdr);

	return msg->msg_control && msg->msg_controllen >= header + len;
}

/* Unlike put_cmsg(), returns -EINVAL instead of truncating the message. */
int rdg_put_rds_cmsg(struct msghdr *msg, int type, void *data, int len)
{
	return rdg_has_cmsg_space(msg, len) ? put_cmsg(msg, SOL_RDS, type, len, data) : -EINVAL;
}

/* Notify the application that it can retry a send to @port that returned ENOBUFS. */
void rdg_congestion_queue_update(struct rdg_sock *rs, __be16 port)
{
	atomic64_or(RDS_CONG_MONITOR_MASK(ntohs(port)), &rs->rx.uncongested_ports);
	rdg_env_wake_reader(&rs->rx.queue);
}

/*
 * Write the pending RDS_CMSG_CONG_UPDATE to @msg. Without RDS_CONG_MONITOR the update is
 * discarded, and only made the socket poll readable. As in RDS, a receive whose control buffer
 * is too short returns 0 with MSG_CTRUNC.
 */
int rdg_congestion_receive_update(struct rdg_sock *rs, struct msghdr *msg, bool peek)
{
	u64 ports = atomic64_xchg(&rs->rx.uncongested_ports, 0);
	int err;

	if (!ports || !READ_ONCE(rs->opts.cong_monitor))
		return -EAGAIN;
	err = put_cmsg(msg, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(ports), &ports);
	if (err || peek)
		atomic64_or(ports, &rs->rx.uncongested_ports);
	return err;
}
