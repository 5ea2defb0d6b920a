// SPDX-License-Identifier: GPL-2.0
/* Socket operations on pinned user buffers: remote memory and zero-copy sends. */
#include <errno.h>
#include <poll.h>

#include <linux/errqueue.h>

#include "../../lib/internal.h"
#include "sockets.h"

constexpr int RECEIVE_TIMEOUT_S = 10;

/* Receive one message, and copy its control message of @level and @type to @value. */
static int receive_cmsg(int fd, int flags, int level, int type, void *value, size_t size)
{
	union {
		char bytes[CMSG_SPACE(sizeof(struct sock_extended_err))];
		struct cmsghdr align;
	} control;
	struct msghdr msg = { .msg_control = &control, .msg_controllen = sizeof(control) };

	if (recvmsg(fd, &msg, flags) < 0)
		return -1;
	if (rdgram_copy_control(&msg, level, type, value, size))
		return 0;
	errno = ENOMSG;
	return -1;
}

static int send_region_cookie(const struct socket_endpoint *sock)
{
	struct rds_get_mr_args args = { .vec = { (uintptr_t)sock->tx, sock->base.config.tx_size } };
	struct control_value map = { SOL_RDS, RDS_CMSG_RDMA_MAP, &args, sizeof(args) };
	const struct rdgram_addr *to = &sock->peer.owner;

	if (recv(sock->fd, nullptr, 0, 0) < 0)
		return -1;
	return rdgram_send_control(sock->fd, "", 1, 0, to, map, false) < 0 ? -1 : 0;
}

static int request_region_cookie(struct socket_endpoint *sock)
{
	const struct rdgram_addr *to = &sock->peer.owner;

	if (sendto(sock->fd, "", 1, 0, &to->sa, to->len) < 0)
		return -1;
	return receive_cmsg(sock->fd, 0, SOL_RDS, RDS_CMSG_RDMA_DEST, &sock->peer.cookie,
			    sizeof(sock->peer.cookie));
}

/*
 * RDS registers memory only as part of a send over an established connection. A datagram can
 * arrive before the connection is up, so make one plain round trip.
 */
int wait_until_connected(const struct socket_endpoint *sock)
{
	const struct timeval timeout = { .tv_sec = RECEIVE_TIMEOUT_S };
	bool is_initiator = sock->base.config.role == ROLE_INITIATOR;
	const struct rdgram_addr *to = &sock->peer.owner;

	if (setsockopt(sock->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
	    (!is_initiator && recv(sock->fd, nullptr, 0, 0) < 0) ||
	    sendto(sock->fd, "", 1, 0, &to->sa, to->len) < 0)
		return -1;
	return is_initiator && recv(sock->fd, nullptr, 0, 0) < 0 ? -1 : 0;
}

/* Register the target's region, and pass its cookie to the initiator. */
int exchange_region_cookie(struct socket_endpoint *sock)
{
	if (wait_until_connected(sock))
		return -1;
	return sock->base.config.role == ROLE_TARGET ? send_region_cookie(sock) :
						       request_region_cookie(sock);
}

int start_operation(struct socket_endpoint *sock)
{
	static const enum rdgram_op_kind kinds[NR_OPERATIONS] = {
		[REMOTE_READ] = RDGRAM_READ,
		[REMOTE_WRITE] = RDGRAM_WRITE,
		[REMOTE_ADD] = RDGRAM_FETCH_ADD,
	};
	struct rdgram_op op = {
		.kind = kinds[sock->base.config.operation],
		.buf = socket_get_slot(sock, sock->posted),
		.len = sock->base.config.tx_size,
		.value = 1,
		.note = sock->op_payload,
		.token = sock->posted,
	};

	return rdgram_start(sock->fd, &sock->peer, &op, 0);
}

int wait_for_operations(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH])
{
	struct rds_rdma_notify completions[MAX_BATCH];
	int count = rdgram_wait(sock->fd, completions, MAX_BATCH, 0);

	for (int i = 0; i < count; i++) {
		if (completions[i].status != RDS_RDMA_SUCCESS)
			return -EREMOTEIO;
		batch[i].data = socket_get_slot(sock, completions[i].user_token);
	}
	return count < 0 ? -errno : count;
}

/* Wait until the next send buffer is free. Sends to one destination complete in order. */
int wait_for_free_slot(struct socket_endpoint *sock)
{
	struct sock_extended_err completion;
	struct pollfd entry = { .fd = sock->fd };

	while (sock->posted - sock->completed == sock->depth) {
		if (!receive_cmsg(sock->fd, MSG_ERRQUEUE, SOL_RDGRAM, RDGRAM_CMSG_ERROR,
				  &completion, sizeof(completion)))
			sock->completed += completion.ee_data - completion.ee_info + 1;
		else if (errno != EAGAIN || poll(&entry, 1, -1) < 0)
			return -errno;
	}
	return 0;
}
