/* SPDX-License-Identifier: GPL-2.0 */
/* The endpoint state that all socket transports share. */
#ifndef BENCH_SOCKETS_H
#define BENCH_SOCKETS_H

#include "transport.h"

constexpr int UDP_MAX_SIZE = 65507;
#define NO_REMOTE_MEMORY	{ [SEND_FOR_READ ... REMOTE_ADD] = "it has no remote memory" }

struct socket_endpoint {
	struct endpoint base;
	int fd;
	struct rdgram_region peer;	/* the cookie is used only for remote memory */
	bool zerocopy;
	bool is_segmented;
	const char *op_payload;		/* datagram to send with each remote operation */

	/* Ring of send buffers. @depth is 1 unless a buffer stays in use after the send. */
	char *tx;
	size_t tx_stride;
	unsigned int depth;
	__u64 posted, completed;

	char *rx;
	size_t rx_stride;
	unsigned int batch;
	struct iovec iovs[MAX_BATCH];
	struct mmsghdr headers[MAX_BATCH];
};

static inline struct socket_endpoint *to_socket(struct endpoint *ep)
{
	return (struct socket_endpoint *)ep;
}

static inline char *socket_get_slot(const struct socket_endpoint *sock, __u64 number)
{
	return sock->tx + number % sock->depth * sock->tx_stride;
}

/* sockets.c. These two return 0, or -1 with errno set. */
int socket_alloc_buffers(struct socket_endpoint *sock);
int socket_prepare(struct socket_endpoint *sock);
/* These follow the conventions of struct transport. */
int udp_open(struct socket_endpoint *sock, bool use_rx_timeout, struct error_message *error);
int socket_connect(struct endpoint *ep, const struct rdgram_addr *peer,
		   struct error_message *error);
void socket_close(struct endpoint *ep);
int socket_get_tx_buffer(struct endpoint *ep, void **buffer);
int socket_send(struct endpoint *ep);
int socket_receive(struct endpoint *ep, struct datagram batch[MAX_BATCH]);

#define SOCKET_OPERATIONS                                                                          \
	.endpoint_size = sizeof(struct socket_endpoint), .close = socket_close,                    \
	.get_tx_buffer = socket_get_tx_buffer, .send = socket_send, .receive = socket_receive

/* sockets-segmented.c. The first returns 0, or -1 with errno set. */
int enable_segmentation(struct socket_endpoint *sock);
/* These follow the conventions of struct transport. */
int send_segment(struct socket_endpoint *sock);
int flush_segments(struct endpoint *ep);
int receive_segments(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH]);

/* sockets-regions.c. These follow the conventions of struct transport. */
int send_with_region(struct socket_endpoint *sock);
int receive_with_region(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH]);

/* sockets-pinned.c. These three return 0, or -1 with errno set. */
int wait_until_connected(const struct socket_endpoint *sock);
int exchange_region_cookie(struct socket_endpoint *sock);
int start_operation(struct socket_endpoint *sock);
/* These return a negative errno on failure. */
int wait_for_operations(struct socket_endpoint *sock, struct datagram batch[MAX_BATCH]);
int wait_for_free_slot(struct socket_endpoint *sock);

#endif /* BENCH_SOCKETS_H */
