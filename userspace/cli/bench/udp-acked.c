// SPDX-License-Identifier: GPL-2.0
/*
 * UDP with application-level reliability, as databases used it before RDS. The receiver acks
 * each datagram, and the sender retransmits unacked ones after a timeout. That requires both
 * ends to call receive(), so it supports only request-reply workloads.
 */
#include <endian.h>
#include <errno.h>

#include "sockets.h"

struct header {
	__be32 seq;	/* starts at 1; 0 in a pure ack */
	__be32 ack_seq;
};

struct acked_endpoint {
	struct socket_endpoint sock;	/* its send ring holds the unacked datagrams */
	__u32 ack_seq;
};

static struct acked_endpoint *to_acked(struct endpoint *ep)
{
	return (struct acked_endpoint *)ep;
}

static int acked_open(struct endpoint *ep, struct error_message *error)
{
	to_socket(ep)->depth = ep->config.window;
	return udp_open(to_socket(ep), true, error);
}

/* Send the datagram numbered @seq, or a pure ack if @seq is 0. */
static int transmit_datagram(struct acked_endpoint *acked, __u64 seq)
{
	struct socket_endpoint *sock = &acked->sock;
	struct header header = { htobe32(seq), htobe32(acked->ack_seq) };
	struct iovec iov[] = {
		{ &header, sizeof(header) },
		{ socket_get_slot(sock, seq - 1), seq ? sock->base.config.tx_size : 0 },
	};
	struct msghdr msg = {
		.msg_name = &sock->peer.owner.sa,
		.msg_namelen = sock->peer.owner.len,
		.msg_iov = iov,
		.msg_iovlen = ARRAY_SIZE(iov),
	};

	return sendmsg(sock->fd, &msg, 0) < 0 ? -errno : 0;
}

/* The ring cannot overflow: the request or reply that permits this send also acked a slot. */
static int acked_send(struct endpoint *ep)
{
	struct socket_endpoint *sock = to_socket(ep);
	int err = transmit_datagram(to_acked(ep), sock->posted + 1);

	sock->posted += !err;
	return err;
}

static int retransmit_unacked(struct acked_endpoint *acked)
{
	int err = 0;

	for (__u64 index = acked->sock.completed; index < acked->sock.posted && !err; index++)
		err = transmit_datagram(acked, index + 1);
	return err;
}

static int acked_receive(struct endpoint *ep, struct datagram batch[MAX_BATCH])
{
	struct acked_endpoint *acked = to_acked(ep);
	struct socket_endpoint *sock = &acked->sock;
	struct header header;
	struct iovec iov[] = { { &header, sizeof(header) }, sock->iovs[0] };
	struct msghdr msg = { .msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov) };
	ssize_t len = recvmsg(sock->fd, &msg, MSG_TRUNC);
	__u32 newly_acked;
	bool in_order;

	if (len < 0)
		return errno == EAGAIN ? retransmit_unacked(acked) : -errno;
	if ((size_t)len < sizeof(header))
		return -EBADMSG;
	newly_acked = be32toh(header.ack_seq) - (__u32)sock->completed;
	if (newly_acked <= sock->posted - sock->completed)
		sock->completed += newly_acked;
	if (!header.seq)
		return 0;
	in_order = be32toh(header.seq) == acked->ack_seq + 1;
	acked->ack_seq += in_order;
	/* Ignore a failure, which has the same effect as a lost ack. */
	transmit_datagram(acked, 0);
	batch[0] = (struct datagram){ sock->rx, len - sizeof(header) };
	return in_order;
}

const struct transport udp_acked_transport = {
	.name = "udp-acked",
	.title = "UDP+acks",
	.max_size = UDP_MAX_SIZE - sizeof(struct header),
	.needs_replies = true,
	.unsupported = NO_REMOTE_MEMORY,
	.endpoint_size = sizeof(struct acked_endpoint),
	.open = acked_open,
	.connect = socket_connect,
	.close = socket_close,
	.get_tx_buffer = socket_get_tx_buffer,
	.send = acked_send,
	.receive = acked_receive,
};
