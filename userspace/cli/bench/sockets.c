// SPDX-License-Identifier: GPL-2.0
/* The rdgram, RDS and UDP transports. They differ only in how the socket is opened. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "sockets.h"

constexpr __u64 RDS_MAX_SIZE = MIB;
constexpr __u64 CONGESTION_DELAY_NS = 100 * NSEC_PER_USEC;
/* Maximum size of a receive batch. A larger one is no faster, and evicts the CPU cache. */
constexpr __u64 BATCH_BYTES = 256 * KIB;

/* Request a buffer of BUFFER_BYTES. Return the size granted, without the kernel's doubling. */
static int set_buffer_size(int fd, int forced_option, int option)
{
	socklen_t len = sizeof(int);
	int doubled = 0;

	if (set_int_option(fd, SOL_SOCKET, forced_option, BUFFER_BYTES))
		set_int_option(fd, SOL_SOCKET, option, BUFFER_BYTES);
	getsockopt(fd, SOL_SOCKET, option, &doubled, &len);
	return doubled / 2;
}

int socket_alloc_buffers(struct socket_endpoint *sock)
{
	const struct endpoint_config *config = &sock->base.config;
	size_t stride = roundup(MAX(config->rx_size, 1), 64);

	sock->base.sndbuf = set_buffer_size(sock->fd, SO_SNDBUFFORCE, SO_SNDBUF);
	sock->base.rcvbuf = set_buffer_size(sock->fd, SO_RCVBUFFORCE, SO_RCVBUF);
	sock->batch = config->role == ROLE_SINK ? MIN(MAX(BATCH_BYTES / stride, 1), MAX_BATCH) : 1;
	/* A reply can overtake its operation's notification, so two windows may be in use. */
	if (has_region_per_request(config->operation))
		sock->batch = 2 * config->window;
	sock->rx_stride = stride;
	sock->tx_stride = roundup(MAX(config->tx_size, 1), getpagesize());
	if (sock->zerocopy)
		sock->depth = get_ring_depth(sock->tx_stride);
	else if (sock->is_segmented && enable_segmentation(sock))
		return -1;
	else if (is_remote(config->operation) || has_region_per_request(config->operation))
		sock->depth = config->window;
	else if (!sock->depth)
		sock->depth = 1;
	sock->tx = aligned_alloc(getpagesize(),
				 roundup(sock->depth * sock->tx_stride, getpagesize()));
	sock->rx = calloc(sock->batch, stride);
	if (!sock->tx || !sock->rx)
		return -1;
	for (unsigned int i = 0; i < sock->depth; i++)
		memcpy(socket_get_slot(sock, i), config->tx_fill, config->tx_size);
	for (unsigned int i = 0; i < sock->batch; i++) {
		sock->iovs[i] = (struct iovec){ sock->rx + i * stride, config->rx_size };
		sock->headers[i].msg_hdr.msg_iov = &sock->iovs[i];
		sock->headers[i].msg_hdr.msg_iovlen = 1;
	}
	return 0;
}

int socket_prepare(struct socket_endpoint *sock)
{
	struct rdgram_addr local = sock->base.config.local;

	if (bind(sock->fd, &local.sa, local.len) || getsockname(sock->fd, &local.sa, &local.len))
		return -1;
	sock->base.port = rdgram_addr_port(&local);
	return socket_alloc_buffers(sock);
}

static int open_rdgram(struct endpoint *ep, struct error_message *error)
{
	struct socket_endpoint *sock = to_socket(ep);

	sock->fd = rdgram_socket(SOCK_CLOEXEC);
	sock->zerocopy = ep->config.operation == SEND_ZEROCOPY && ep->config.role == ROLE_SOURCE;
	sock->is_segmented = ep->config.operation == SEND_SEGMENTED;
	if (sock->fd < 0 || socket_prepare(sock) ||
	    set_int_option(sock->fd, SOL_RDGRAM, RDGRAM_CLASS, ep->config.class) ||
	    (ep->config.busy_poll_us &&
	     set_int_option(sock->fd, SOL_SOCKET, SO_BUSY_POLL, ep->config.busy_poll_us)) ||
	    (sock->zerocopy && set_int_option(sock->fd, SOL_RDGRAM, RDGRAM_ZEROCOPY, 1)))
		return set_error(error, "%s", rdgram_explain(errno));
	return 0;
}

static int open_rds(struct endpoint *ep, struct error_message *error)
{
	struct socket_endpoint *sock = to_socket(ep);

	sock->fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	/* RDS reports no completion for an operation without a datagram. */
	sock->op_payload = "";
	if (rdgram_family() == AF_RDS)
		return set_error(error, "rdgram is loaded with RDS's family number");
	/* Without SO_RDS_TRANSPORT, RDS may fall back to TCP. */
	if (sock->fd < 0 || set_int_option(sock->fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB))
		return set_error(error, "%m; run 'modprobe rds_rdma'");
	if (!socket_prepare(sock))
		return 0;
	if (errno == EADDRNOTAVAIL)
		return set_error(error, "RDS needs an InfiniBand or RoCE interface's address");
	return set_error(error, "%m");
}

int udp_open(struct socket_endpoint *sock, bool use_rx_timeout, struct error_message *error)
{
	const struct timeval timeout = { .tv_usec = LOSS_TIMEOUT_NS / NSEC_PER_USEC };

	sock->fd = socket(sock->base.config.local.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (sock->fd < 0 || socket_prepare(sock))
		return set_error(error, "%m");
	if (use_rx_timeout &&
	    setsockopt(sock->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)))
		return set_error(error, "%m");
	return 0;
}

static int open_udp(struct endpoint *ep, struct error_message *error)
{
	to_socket(ep)->is_segmented = ep->config.operation == SEND_SEGMENTED;
	return udp_open(to_socket(ep), ep->config.role == ROLE_INITIATOR, error);
}

static int join_group(struct socket_endpoint *sock)
{
	const struct rdgram_addr *group = &sock->base.config.local, *source = &sock->peer.owner;
	struct group_source_req request = {};

	memcpy(&request.gsr_group, &group->sa, group->len);
	memcpy(&request.gsr_source, &source->sa, source->len);
	return setsockopt(sock->fd, IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP, &request, sizeof(request));
}

int socket_connect(struct endpoint *ep, const struct rdgram_addr *peer, struct error_message *error)
{
	to_socket(ep)->peer.owner = *peer;
	if (ep->config.is_group_member && join_group(to_socket(ep)))
		return set_error(error, "cannot join the group: %s", rdgram_explain(errno));
	if (is_remote(ep->config.operation) && exchange_region_cookie(to_socket(ep)))
		return set_error(error, "cannot share a region: %s", rdgram_explain(errno));
	if (has_region_per_request(ep->config.operation) && wait_until_connected(to_socket(ep)))
		return set_error(error, "cannot connect: %s", rdgram_explain(errno));
	return 0;
}

void socket_close(struct endpoint *ep)
{
	const struct linger cancel = { .l_onoff = 1 };
	struct socket_endpoint *sock = to_socket(ep);

	/* Cancel any datagrams that a failed run left queued, so they do not slow the next. */
	if (sock->fd >= 0) {
		setsockopt(sock->fd, SOL_SOCKET, SO_LINGER, &cancel, sizeof(cancel));
		close(sock->fd);
	}
	free(sock->tx);
	free(sock->rx);
}

int socket_get_tx_buffer(struct endpoint *ep, void **buffer)
{
	struct socket_endpoint *sock = to_socket(ep);

	*buffer = socket_get_slot(sock, sock->posted);
	return sock->zerocopy ? wait_for_free_slot(sock) : 0;
}

static bool post_send(struct socket_endpoint *sock)
{
	const struct rdgram_addr *to = &sock->peer.owner;

	if (is_remote(sock->base.config.operation))
		return !start_operation(sock);
	return sendto(sock->fd, socket_get_slot(sock, sock->posted), sock->base.config.tx_size,
		      sock->zerocopy ? MSG_ZEROCOPY : 0, &to->sa, to->len) >= 0;
}

int socket_send(struct endpoint *ep)
{
	struct socket_endpoint *sock = to_socket(ep);

	if (sock->is_segmented)
		return send_segment(sock);
	if (has_region_per_request(ep->config.operation))
		return send_with_region(sock);
	if (post_send(sock)) {
		sock->posted++;
		return 0;
	}
	if (errno != ENOBUFS)
		return -errno;
	/* The destination port is congested, and poll() does not report when that ends. */
	sleep_ns(CONGESTION_DELAY_NS);
	return -EAGAIN;
}

/* MSG_TRUNC makes the calls return the full length of an oversized datagram. */
int socket_receive(struct endpoint *ep, struct datagram batch[MAX_BATCH])
{
	struct socket_endpoint *sock = to_socket(ep);
	ssize_t len;
	int count;

	if (is_remote(ep->config.operation))
		return wait_for_operations(sock, batch);
	if (sock->is_segmented)
		return receive_segments(sock, batch);
	if (has_region_per_request(ep->config.operation))
		return receive_with_region(sock, batch);
	if (ep->config.role != ROLE_SINK) {
		len = recv(sock->fd, sock->rx, ep->config.rx_size, MSG_TRUNC);
		batch[0] = (struct datagram){ sock->rx, len };
		return len < 0 ? -errno : 1;
	}
	count = recvmmsg(sock->fd, sock->headers, sock->batch, MSG_WAITFORONE | MSG_TRUNC, nullptr);
	for (int i = 0; i < count; i++)
		batch[i] = (struct datagram){ sock->iovs[i].iov_base, sock->headers[i].msg_len };
	return count < 0 ? -errno : count;
}

const struct transport rdgram_transport = {
	.name = "rdgram",
	.title = "rdgram",
	.max_size = RDGRAM_MAX_DATAGRAM,
	.open = open_rdgram,
	.flush = flush_segments,
	.connect = socket_connect,
	SOCKET_OPERATIONS,
};

const struct transport rds_transport = {
	.name = "rds",
	.title = "RDS",
	.max_size = RDS_MAX_SIZE,
	.unsupported[REMOTE_ADD] = "it needs masked atomics, which few devices have",
	.open = open_rds,
	.connect = socket_connect,
	SOCKET_OPERATIONS,
};

const struct transport udp_transport = {
	.name = "udp",
	.title = "UDP",
	.max_size = UDP_MAX_SIZE,
	.lossy = true,
	.unsupported = NO_REMOTE_MEMORY,
	.open = open_udp,
	.flush = flush_segments,
	.connect = socket_connect,
	SOCKET_OPERATIONS,
};
