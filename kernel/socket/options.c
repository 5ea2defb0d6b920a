// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls. */
#include <asm/ioctls.h>
#include <linux/udp.h>

#include "socket/address.h"
#include "socket/error.h"
#include "socket/fallback.h"
#include "socket/flow.h"
#include "socket/flush.h"
#include "socket/group.h"
#include "socket/options.h"
#include "socket/qos.h"
#include "socket/rds.h"
#include "socket/receive.h"
#include "socket/sndbuf.h"
#include "socket/udp.h"
#include "socket/watch.h"

static int read_int(sockptr_t value, unsigned int len, int *result)
{
	if (len < sizeof(*result))
		return -EINVAL;
	return copy_from_sockptr(result, value, sizeof(*result)) ? -EFAULT : 0;
}

int rdg_option_parse_destination(struct rdg_sock *rs, sockptr_t value, unsigned int len,
				 struct rdg_addr *to)
{
	union rdg_sockaddr name;

	len = min_t(size_t, len, sizeof(name));
	if (copy_from_sockptr(&name, value, len))
		return -EFAULT;
	return rdg_sock_parse_destination(rs, &name, len, to);
}

static int set_watch(struct rdg_sock *rs, sockptr_t value, unsigned int len, bool on)
{
	struct rdg_addr host;
	int err;

	err = rdg_option_parse_destination(rs, value, len, &host);
	if (err)
		return err;
	return rdg_watch_set(rs, &host, on);
}

static int flush_sock(struct rdg_sock *rs)
{
	int err = rdg_flush_wait(rs, sock_sndtimeo(&rs->sk, false));

	if (err)
		return err;
	return -rdg_errors_dequeue_any(rs);
}

static int set_peer_timeout(struct rdg_sock *rs, int timeout_ms)
{
	struct rdg_flow *flow;

	WRITE_ONCE(rs->opts.peer_timeout_ms, timeout_ms);
	rdg_for_each_flow(flow, rs) {
		rdg_peer_lock(flow->peer);
		rdg_txflow_set_timeout(&flow->tx, rdg_flow_get_timeout_ms(flow));
		rdg_peer_transmit(flow->peer);
		rdg_peer_unlock(flow->peer);
	}
	return 0;
}

static int get_peer_timeout(struct rdg_sock *rs)
{
	return READ_ONCE(rs->opts.peer_timeout_ms);
}

static int set_reuseport(struct rdg_sock *rs, int on)
{
	lock_sock(&rs->sk);
	rs->sk.sk_reuseport = !!on;
	release_sock(&rs->sk);
	return 0;
}

static int get_reuseport(struct rdg_sock *rs)
{
	return rs->sk.sk_reuseport;
}

static int set_v6only(struct rdg_sock *rs, int on)
{
	int err;

	mutex_lock(&rs->state_lock);
	err = rs->binding.is_bound ? -EINVAL : 0;
	if (!err)
		rs->binding.v6only = !!on;
	mutex_unlock(&rs->state_lock);
	return err;
}

static int set_zerocopy(struct rdg_sock *rs, int on)
{
	if (on < 0 || on > 1)
		return -EINVAL;
	lock_sock(&rs->sk);
	sock_valbool_flag(&rs->sk, SOCK_ZEROCOPY, on);
	release_sock(&rs->sk);
	return 0;
}

static int get_zerocopy(struct rdg_sock *rs)
{
	return sock_flag(&rs->sk, SOCK_ZEROCOPY);
}

static int set_deadline(struct rdg_sock *rs, int deadline_us)
{
	WRITE_ONCE(rs->opts.deadline_us, deadline_us);
	return 0;
}

static int get_deadline(struct rdg_sock *rs)
{
	return READ_ONCE(rs->opts.deadline_us);
}

static int set_member_timeout(struct rdg_sock *rs, int timeout_ms)
{
	WRITE_ONCE(rs->opts.member_timeout_ms, timeout_ms);
	return 0;
}

static int get_member_timeout(struct rdg_sock *rs)
{
	return READ_ONCE(rs->opts.member_timeout_ms);
}

static int set_segment_len(struct rdg_sock *rs, int len)
{
	if (len < 0 || len > U16_MAX)
		return -EINVAL;
	WRITE_ONCE(rs->opts.segment_len, len);
	return 0;
}

static int get_segment_len(struct rdg_sock *rs)
{
	return READ_ONCE(rs->opts.segment_len);
}

static int set_target_rate(struct rdg_sock *rs, sockptr_t value, unsigned int len)
{
	u64 rate;

	if (len < sizeof(rate))
		return -EINVAL;
	if (copy_from_sockptr(&rate, value, sizeof(rate)))
		return -EFAULT;
	rdg_qos_set_target_rate(rs, rate);
	return 0;
}

static int get_fallback_protocol(struct rdg_sock *rs)
{
	const struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);

	return fallback ? fallback->protocol : 0;
}

static int get_transport(struct rdg_sock *rs)
{
	if (rdg_sock_is_bound(rs) || READ_ONCE(rs->opts.is_transport_set))
		return RDS_TRANS_IB;
	return RDS_TRANS_NONE;
}

/* Options of type int. Without @set or @get, the value is the bool at @flag_offset in rdg_sock. */
static const struct int_option {
	int level;
	int name;
	int (*set)(struct rdg_sock *rs, int value);
	int (*get)(struct rdg_sock *rs);
	size_t flag_offset;
} int_options[] = {
	{ SOL_RDGRAM, RDGRAM_RECVERR, .flag_offset = offsetof(struct rdg_sock, opts.recverr) },
	{ SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, set_peer_timeout, get_peer_timeout },
	{ SOL_RDGRAM, RDGRAM_REUSEPORT, set_reuseport, get_reuseport },
	{ SOL_SOCKET, SO_REUSEPORT, set_reuseport, get_reuseport },
	{ SOL_IPV6, IPV6_V6ONLY, set_v6only,
	  .flag_offset = offsetof(struct rdg_sock, binding.v6only) },
	{ SOL_RDGRAM, RDGRAM_ZEROCOPY, set_zerocopy, get_zerocopy },
	{ SOL_SOCKET, SO_ZEROCOPY, set_zerocopy, get_zerocopy },
	{ SOL_RDGRAM, RDGRAM_CLASS, rdg_qos_set_class, rdg_qos_get_class },
	{ SOL_RDGRAM, RDGRAM_DEADLINE, set_deadline, get_deadline },
	{ SOL_RDGRAM, RDGRAM_GROUP_PATIENCE, set_member_timeout, get_member_timeout },
	{ SOL_RDGRAM, RDGRAM_FALLBACK, rdg_fallback_attach, get_fallback_protocol },
	{ SOL_IP, IP_PKTINFO, .flag_offset = offsetof(struct rdg_sock, opts.pktinfo4) },
	{ SOL_IPV6, IPV6_RECVPKTINFO, .flag_offset = offsetof(struct rdg_sock, opts.pktinfo6) },
	{ SOL_UDP, UDP_SEGMENT, set_segment_len, get_segment_len },
	{ SOL_UDP, UDP_GRO, .flag_offset = offsetof(struct rdg_sock, opts.gro) },
	{ SOL_RDS, RDS_RECVERR, .flag_offset = offsetof(struct rdg_sock, opts.rds_recverr) },
	{ SOL_RDS, RDS_CONG_MONITOR, .flag_offset = offsetof(struct rdg_sock, opts.cong_monitor) },
	{ SOL_RDS, SO_RDS_TRANSPORT, .get = get_transport },
};

static bool *get_flag_ptr(struct rdg_sock *rs, const struct int_option *option)
{
	return (bool *)((u8 *)rs + option->flag_offset);
}

static int set_int_option(struct rdg_sock *rs, const struct int_option *option, int value)
{
	if (option->set)
		return option->set(rs, value);
	WRITE_ONCE(*get_flag_ptr(rs, option), !!value);
	return 0;
}

static const struct int_option *find_int_option(int level, int name)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(int_options); i++)
		if (int_options[i].level == level && int_options[i].name == name)
			return &int_options[i];
	return NULL;
}

/* SOL_SOCKET options that control routing, pacing or steering in ways that RDMA cannot. */
static bool is_unsupported_option(int name)
{
	switch (name) {
	case SO_MARK:
	case SO_MAX_PACING_RATE:
	case SO_TXTIME:
	case SO_TIMESTAMPING_OLD:
	case SO_TIMESTAMPING_NEW:
	case SO_ATTACH_REUSEPORT_CBPF:
	case SO_ATTACH_REUSEPORT_EBPF:
		return true;
	default:
		return false;
	}
}

/* Detect those options on a kernel that sets SOL_SOCKET options without calling the family. */
int rdg_sock_check_options(const struct rdg_sock *rs)
{
	const struct sock *sk = &rs->sk;

	if (READ_ONCE(sk->sk_mark) || READ_ONCE(sk->sk_max_pacing_rate) != ~0UL ||
	    sock_flag(sk, SOCK_TXTIME) || READ_ONCE(sk->sk_tsflags) ||
	    rcu_access_pointer(sk->sk_reuseport_cb))
		return -EOPNOTSUPP;
	return 0;
}

static int set_option(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	const struct int_option *option = find_int_option(level, name);
	struct rdg_sock *rs = rdg_sock(sock->sk);
	int *hint = rdg_udp_find_hint(rs, level, name);
	int number, err;

	if (hint)
		return rdg_udp_set_hint(rs, hint, value, len);
	if (option && (option->set || option->flag_offset)) {
		err = read_int(value, len, &number);
		if (err)
			return err;
		return set_int_option(rs, option, number);
	}
	if (level == SOL_RDS)
		return rdg_rds_setsockopt(rs, name, value, len);
	if (level == SOL_IP || level == SOL_IPV6)
		return rdg_ip_setsockopt(rs, level, name, value, len);
	if (level == SOL_SOCKET)
		return is_unsupported_option(name) ? -EOPNOTSUPP :
					      sock_setsockopt(sock, level, name, value, len);
	if (level != SOL_RDGRAM)
		return -ENOPROTOOPT;
	switch (name) {
	case RDGRAM_FLUSH:
		return flush_sock(rs);
	case RDGRAM_TARGET_RATE:
		return set_target_rate(rs, value, len);
	case RDGRAM_WATCH:
	case RDGRAM_UNWATCH:
		return set_watch(rs, value, len, name == RDGRAM_WATCH);
	default:
		return -ENOPROTOOPT;
	}
}

/* Groups and regions exist only in rdgram. */
static bool applies_to_fallback(struct rdg_sock *rs, int level, int name)
{
	return level == SOL_SOCKET || (level == SOL_RDS && name == RDS_CANCEL_SENT_TO) ||
	       (level != SOL_RDGRAM && find_int_option(level, name)) ||
	       rdg_udp_find_hint(rs, level, name);
}

int rdg_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	struct rdg_sock *rs = rdg_sock(sock->sk);
	struct rdg_fallback *fallback = rdg_sock_get_fallback(rs);
	int err = set_option(sock, level, name, value, len);

	if (err || !fallback || !applies_to_fallback(rs, level, name))
		return err;
	return rdg_fallback_set_option(fallback, level, name, value, len);
}

static int write_value(char __user *to, int __user *to_len, const void *value, int size)
{
	int len;

	if (get_user(len, to_len))
		return -EFAULT;
	if (len < 0)
		return -EINVAL;
	len = min(len, size);
	return copy_to_user(to, value, len) || put_user(len, to_len) ? -EFAULT : 0;
}

/* RDGRAM_NEXT_REPORT and RDGRAM_NEXT_EVENT. @to is checked first, so a fault loses no report. */
static int dequeue_report_to_user(struct rdg_sock *rs, int name, char __user *to,
				  int __user *to_len)
{
	union {
		struct rdgram_error_report error;
		struct rdgram_event_report event;
	} entry;
	int size = name == RDGRAM_NEXT_REPORT ? sizeof(entry.error) : sizeof(entry.event);
	int len, err;

	if (get_user(len, to_len))
		return -EFAULT;
	if (len < size)
		return -EINVAL;
	if (clear_user(to, size) || put_user(size, to_len))
		return -EFAULT;
	memset(&entry, 0, sizeof(entry));
	err = name == RDGRAM_NEXT_REPORT ? rdg_errors_dequeue_report(rs, &entry.error) :
					   rdg_watches_dequeue_event(rs, &entry.event);
	if (err)
		return err;
	return copy_to_user(to, &entry, size) ? -EFAULT : 0;
}

int rdg_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len)
{
	const struct int_option *option = find_int_option(level, name);
	struct rdg_sock *rs = rdg_sock(sock->sk);
	const int *hint = rdg_udp_find_hint(rs, level, name);
	int number;

	if (hint)
		return write_value(value, len, &(int){ READ_ONCE(*hint) }, sizeof(int));
	if (level == SOL_RDGRAM && name == RDGRAM_TARGET_RATE)
		return write_value(value, len, &(u64){ rdg_qos_get_target_rate(rs) }, sizeof(u64));
	if (level == SOL_RDGRAM && (name == RDGRAM_NEXT_REPORT || name == RDGRAM_NEXT_EVENT))
		return dequeue_report_to_user(rs, name, value, len);
	if (!option)
		return level == SOL_RDS ? rdg_rds_get_info(rs, name, value, len) : -ENOPROTOOPT;
	number = option->get ? option->get(rs) : READ_ONCE(*get_flag_ptr(rs, option));
	return write_value(value, len, &number, sizeof(number));
}

static int set_tos(struct rdg_sock *rs, const rds_tos_t __user *argument)
{
	rds_tos_t tos;
	int err;

	if (get_user(tos, argument))
		return -EFAULT;
	err = rdg_qos_set_class(rs, rdg_tos_to_class(tos));
	if (!err)
		WRITE_ONCE(rs->opts.tos, tos);
	return err;
}

/* SIOCINQ and SIOCOUTQ, for ioctl() and for io_uring. */
int rdg_query_queue(struct sock *sk, int command, int *result)
{
	struct rdg_sock *rs = rdg_sock(sk);
	u64 datagrams;

	if (command == SIOCINQ)
		*result = rdg_sock_get_next_size(rs);
	else if (command == SIOCOUTQ)
		*result = min_t(u64, rdg_sock_get_queued_bytes(rs, &datagrams), INT_MAX);
	else
		return -ENOIOCTLCMD;
	return min(*result, 0);
}

int rdg_ioctl(struct socket *sock, unsigned int command, unsigned long argument)
{
	struct rdg_sock *rs = rdg_sock(sock->sk);
	int result, err;

	if (command == SIOCRDSSETTOS)
		return set_tos(rs, (rds_tos_t __user *)argument);
	if (command == SIOCRDSGETTOS)
		return put_user(READ_ONCE(rs->opts.tos), (rds_tos_t __user *)argument);
	err = rdg_query_queue(sock->sk, command, &result);
	return err ? err : put_user(result, (int __user *)argument);
}
