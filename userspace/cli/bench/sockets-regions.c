// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that each register a region for one use, as a database's do. The responder reads or
 * writes the region, and the operation's datagram is the reply.
 */
#include <errno.h>

#include "sockets.h"

constexpr size_t NOTIFICATION_BYTES = CMSG_SPACE(sizeof(struct rds_rdma_notify));

static bool is_for_read(const struct socket_endpoint *sock)
{
	return sock->base.config.operation == SEND_FOR_READ;
}

static char *get_rx_slot(const struct socket_endpoint *sock, __u64 number)
{
	return sock->rx + number % sock->batch * sock->rx_stride;
}

static int send_request(struct socket_endpoint *sock)
{
	const struct endpoint_config *config = &sock->base.config;
	char *tx_slot = socket_get_slot(sock, sock->posted);
	struct rds_get_mr_args args = {
		.vec = { (uintptr_t)tx_slot, config->tx_size },
		.flags = RDS_RDMA_USE_ONCE,
	};
	struct control_value map = { SOL_RDS, RDS_CMSG_RDMA_MAP, &args, sizeof(args) };

	if (!is_for_read(sock))
		args.vec = (struct rds_iovec){ (uintptr_t)get_rx_slot(sock, sock->posted),
					       config->rx_size };
	return rdgram_send_control(sock->fd, tx_slot, is_for_read(sock) ? 1 : config->tx_size, 0,
				   &sock->peer.owner, map, false) < 0 ? -errno : 0;
}

/* Start the operation for the last request, with @buffer as its local memory. */
static int serve_request(struct socket_endpoint *sock, void *buffer, size_t len)
{
	struct rdgram_op op = {
		.kind = is_for_read(sock) ? RDGRAM_READ : RDGRAM_WRITE,
		.buf = buffer,
		.len = len,
		.note = "",
		.note_len = 1,
	};

	return rdgram_start(sock->fd, &sock->peer, &op, 0) ? -errno : 0;
}

int send_with_region(struct socket_endpoint *sock)
{
	int err;

	/* A server's read has sent the reply. */
	if (sock->base.config.role != ROLE_INITIATOR && is_for_read(sock))
		return 0;
	if (sock->base.config.role == ROLE_INITIATOR)
		err = send_request(sock);
	else
		err = serve_request(sock, socket_get_slot(sock, sock->posted),
				    sock->base.config.tx_size);
	sock->posted += !err;
	return err;
}

/* Return the number of notifications in @msg, or -EREMOTEIO if one reports a failure. */
static int count_notifications(struct msghdr *msg)
{
	struct rds_rdma_notify notification;
	int count = 0;

	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg)) {
		memcpy(&notification, CMSG_DATA(cmsg), sizeof(notification));
		if (notification.status != RDS_RDMA_SUCCESS)
			return -EREMOTEIO;
		count++;
	}
	return count;
}

/* For a write, return each request. For a read, start it, and return the data of completed ones. */
static int receive_request(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH])
{
	alignas(CMSG_ALIGN(1)) char control[MAX_BATCH * NOTIFICATION_BYTES];
	size_t len = sock->base.config.rx_size;
	struct iovec iov = { get_rx_slot(sock, sock->posted), is_for_read(sock) ? 1 : len };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t request_len = recvmsg(sock->fd, &msg, MSG_TRUNC);
	int count;

	if (request_len < 0)
		return -errno;
	if (!request_len) {
		count = count_notifications(&msg);
		for (int i = 0; i < count && is_for_read(sock); i++)
			batch[i] = (struct datagram){ get_rx_slot(sock, sock->completed++), len };
		return count < 0 || is_for_read(sock) ? count : 0;
	}
	if (!rdgram_copy_control(&msg, SOL_RDS, RDS_CMSG_RDMA_DEST, &sock->peer.cookie,
				 sizeof(sock->peer.cookie)))
		return -ENOMSG;
	batch[0] = (struct datagram){ iov.iov_base, request_len };
	if (!is_for_read(sock))
		return 1;
	sock->posted++;
	return serve_request(sock, iov.iov_base, len);
}

int receive_with_region(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH])
{
	if (sock->base.config.role == ROLE_RESPONDER)
		return receive_request(sock, batch);
	if (recv(sock->fd, nullptr, 0, 0) < 0)
		return -errno;
	batch[0] = (struct datagram){ get_rx_slot(sock, sock->completed++),
				      sock->base.config.rx_size };
	return 1;
}
