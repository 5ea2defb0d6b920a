// SPDX-License-Identifier: GPL-2.0
/* Copying datagrams from a receive queue to the user: one at a time, or several with UDP_GRO. */
#include <linux/udp.h>

#include "socket/address.h"
#include "socket/receive.h"
#include "socket/udp.h"

static void write_timestamp_cmsg(struct sock *sk, struct msghdr *msg, ktime_t stamp)
{
	struct timespec64 time = ktime_to_timespec64(stamp ?: ktime_get_real());
	bool nanoseconds = sock_flag(sk, SOCK_RCVTSTAMPNS);
	long fraction = nanoseconds ? time.tv_nsec : time.tv_nsec / NSEC_PER_USEC;
	struct __kernel_timespec new_time = { time.tv_sec, fraction };
	struct __kernel_old_timespec old_time = { time.tv_sec, fraction };

	/* A timeval has the layout of the timespec of the same width. */
	if (sock_flag(sk, SOCK_TSTAMP_NEW))
		put_cmsg(msg, SOL_SOCKET, nanoseconds ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMP_NEW,
			 sizeof(new_time), &new_time);
	else
		put_cmsg(msg, SOL_SOCKET, nanoseconds ? SO_TIMESTAMPNS_OLD : SO_TIMESTAMP_OLD,
			 sizeof(old_time), &old_time);
}

static void write_cookie_cmsg(struct msghdr *msg,
			      const struct rdg_wire_cookie_header *cookie_header)
{
	rds_rdma_cookie_t cookie = be64_to_cpu(cookie_header->offered_cookie);

	if (cookie)
		put_cmsg(msg, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(cookie), &cookie);
}

static inline void write_metadata(struct rdg_sock *rs, struct rdg_buf *buf, struct msghdr *msg)
{
	rdg_sock_write_msg_name(rs, &buf->addr, msg);
	if (buf->msg.has_cookie_header)
		write_cookie_cmsg(msg, rdg_buf_get_cookie_header(buf));
	if (sock_flag(&rs->sk, SOCK_RCVTSTAMP))
		write_timestamp_cmsg(&rs->sk, msg, buf->timestamp);
	if (READ_ONCE(rs->opts.pktinfo4) || READ_ONCE(rs->opts.pktinfo6))
		rdg_pktinfo_write(rs, buf, msg);
}

/* Set @datagram to the first unread one. Returns false if there is none. */
static inline bool get_first_datagram(struct rdg_sock *rs, struct rdg_datagram *datagram)
{
	struct rdg_msg *msg = rdg_rx_queue_peek(&rs->rx.queue);

	lockdep_assert_held(&rs->rx.lock);
	if (!msg)
		return false;
	datagram->buf = rdg_msg_to_buf(msg);
	datagram->offset = rdg_buf_get_user_offset(datagram->buf) + rs->rx.read_offset;
	datagram->len = msg->len - datagram->offset;
	if (msg->segment_len)
		datagram->len = min_t(u32, datagram->len, msg->segment_len);
	return true;
}

/* Consume the first unread @datagrams, which are all in one buffer. */
static inline void consume_datagrams(struct rdg_sock *rs, const struct rdg_datagram *datagrams)
{
	struct rdg_buf *buf = datagrams->buf;

	WRITE_ONCE(rs->rx.queue.read_count, rs->rx.queue.read_count + 1);
	if (datagrams->offset + datagrams->len < buf->msg.len) {
		rs->rx.read_offset += datagrams->len;
		return;
	}
	rs->rx.read_offset = 0;
	rdg_rx_queue_consume(&rs->rx.queue, &buf->msg);
	rdg_buf_free(buf);
}

/*
 * Set @datagram to the first that the socket's filter keeps, and return its size, which the
 * filter may have reduced. Returns -EAGAIN if there is none among the first RDG_WORK_BUDGET.
 */
static inline int peek_datagram(struct rdg_sock *rs, struct rdg_datagram *datagram, gfp_t gfp)
{
	u32 budget = RDG_WORK_BUDGET;

	while (budget-- && get_first_datagram(rs, datagram)) {
		int size = rdg_sock_has_filter(rs) ? rdg_filter_run(rs, datagram, gfp) :
						     datagram->len;

		if (size != -EPERM)
			return size;
		consume_datagrams(rs, datagram);
	}
	return -EAGAIN;
}

/* Return the size of the next datagram, as peek_datagram() does. The caller holds rx.lock. */
int rdg_sock_peek_size(struct rdg_sock *rs, gfp_t gfp)
{
	struct rdg_datagram datagram;

	return peek_datagram(rs, &datagram, gfp);
}

/* Return whether UDP_GRO may return @datagram with others, within @remaining_bytes. */
static bool can_coalesce(const struct rdg_datagram *datagram, size_t remaining_bytes)
{
	return datagram->len && datagram->len <= remaining_bytes &&
	       !datagram->buf->msg.has_cookie_header;
}

/*
 * If @datagram has @segment_len bytes, extend it over as much of its run as fits in
 * @remaining_bytes. Then copy it to @msg.
 */
static int copy_segments(struct rdg_datagram *datagram, u32 segment_len, u32 remaining_bytes,
			 struct msghdr *msg)
{
	u32 unread_len = datagram->buf->msg.len - datagram->offset;

	if (datagram->buf->msg.segment_len == segment_len)
		datagram->len = unread_len <= remaining_bytes ?
				unread_len : rounddown(remaining_bytes, segment_len);
	return rdg_buf_copy_to_iter(datagram->buf, datagram->offset, datagram->len, &msg->msg_iter);
}

/* UDP_GRO returns a group's datagram or run alone, since a gap may have to be reported. */
static bool can_append_datagram(const struct rdg_datagram *datagram, const struct rdg_addr *from,
				const struct in6_addr *local_ip, u32 segment_len,
				u32 remaining_bytes)
{
	return can_coalesce(datagram, remaining_bytes) && datagram->len <= segment_len &&
	       datagram->buf->kind != RDG_BUF_CLONE && rdg_addr_equal(&datagram->buf->addr, from) &&
	       ipv6_addr_equal(&datagram->buf->local_ip, local_ip);
}

/* Receive @datagram and those of the same sender and size that follow. The last may be shorter. */
static int receive_coalesced(struct rdg_sock *rs, struct rdg_datagram *datagram, struct msghdr *msg,
			     int flags)
{
	u32 max_len = min_t(size_t, msg_data_left(msg), RDGRAM_MAX_DATAGRAM), len = 0;
	bool is_from_group = datagram->buf->kind == RDG_BUF_CLONE;
	struct in6_addr local_ip = datagram->buf->local_ip;
	struct rdg_addr from = datagram->buf->addr;
	int segment_len = datagram->len;

	do {
		if (copy_segments(datagram, segment_len, max_len - len, msg))
			break;
		if (!len)
			write_metadata(rs, datagram->buf, msg);
		len += datagram->len;
		if (flags & MSG_PEEK)
			break;
		consume_datagrams(rs, datagram);
		cond_resched();
	} while (!is_from_group && !(len % segment_len) && get_first_datagram(rs, datagram) &&
		 can_append_datagram(datagram, &from, &local_ip, segment_len, max_len - len));
	if (len > segment_len)
		put_cmsg(msg, SOL_UDP, UDP_GRO, sizeof(segment_len), &segment_len);
	return len ? len : -EFAULT;
}

/* @size is that of @datagram, or less if a filter has trimmed it. */
static int receive_single(struct rdg_sock *rs, const struct rdg_datagram *datagram, u32 size,
			  struct msghdr *msg, int flags)
{
	u32 len = min_t(size_t, msg_data_left(msg), size);
	int err = rdg_buf_copy_to_iter(datagram->buf, datagram->offset, len, &msg->msg_iter);

	if (err)
		return err;
	if (len < size)
		msg->msg_flags |= MSG_TRUNC;
	write_metadata(rs, datagram->buf, msg);
	if (!(flags & MSG_PEEK))
		consume_datagrams(rs, datagram);
	return flags & MSG_TRUNC ? size : len;
}

/*
 * Return what recvmsg() does, or -EAGAIN. A datagram stays queued until it is copied, so a bad
 * buffer loses nothing. The caller holds rx.lock.
 */
int rdg_sock_receive_datagrams(struct rdg_sock *rs, struct msghdr *msg, int flags)
{
	struct rdg_datagram datagram;
	int err, size = peek_datagram(rs, &datagram, GFP_KERNEL);

	if (size < 0)
		return size;
	/* A group's gap error is raised before the next datagram is queued, so check again. */
	err = datagram.buf->kind == RDG_BUF_CLONE ? rdg_sock_consume_error(rs) : 0;
	if (err)
		return err;
	if (READ_ONCE(rs->opts.gro) && !rdg_sock_has_filter(rs) &&
	    can_coalesce(&datagram, msg_data_left(msg)))
		return receive_coalesced(rs, &datagram, msg, flags);
	return receive_single(rs, &datagram, size, msg, flags);
}
