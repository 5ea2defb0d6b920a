// SPDX-License-Identifier: GPL-2.0
/* Streams with UDP_SEGMENT and UDP_GRO. The ring of send buffers is one run. */
#include <errno.h>
#include <netinet/udp.h>

#include "sockets.h"

/* A run stays within UDP's limits, so that both transports make the same calls. */
int enable_segmentation(struct socket_endpoint *sock)
{
	const struct endpoint_config *config = &sock->base.config;

	if (config->role == ROLE_SINK)
		return set_int_option(sock->fd, SOL_UDP, UDP_GRO, 1);
	sock->tx_stride = config->tx_size;
	sock->depth = MIN(UDP_MAX_SIZE / config->tx_size, MAX_BATCH);
	return set_int_option(sock->fd, SOL_UDP, UDP_SEGMENT, (int)config->tx_size);
}

static int send_run(struct socket_endpoint *sock, __u64 count)
{
	const struct rdgram_addr *to = &sock->peer.owner;

	if (sendto(sock->fd, sock->tx, count * sock->tx_stride, 0, &to->sa, to->len) < 0)
		return -errno;
	sock->posted = 0;
	return 0;
}

int send_segment(struct socket_endpoint *sock)
{
	if (sock->posted + 1 == sock->depth)
		return send_run(sock, sock->depth);
	sock->posted++;
	return 0;
}

int flush_segments(struct endpoint *ep)
{
	struct socket_endpoint *sock = to_socket(ep);

	return sock->is_segmented && sock->posted ? send_run(sock, sock->posted) : 0;
}

/* Every datagram should have rx_size bytes. If not, verification fails, so no cmsg is read. */
int receive_segments(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH])
{
	size_t size = sock->base.config.rx_size;
	ssize_t len = recv(sock->fd, sock->rx, sock->batch * size, 0);
	int count = 0;

	if (len < 0)
		return -errno;
	for (size_t offset = 0; offset < (size_t)len; offset += size)
		batch[count++] = (struct datagram){ sock->rx + offset, MIN(size, len - offset) };
	return count;
}
