// SPDX-License-Identifier: GPL-2.0
/* The TCP transport. Messages have a fixed size in each direction, so they need no framing. */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "sockets.h"

constexpr __u64 CONNECT_TIMEOUT_NS = 10 * NSEC_PER_SEC;

struct tcp_endpoint {
	struct socket_endpoint sock;
	size_t sent_bytes;			/* of a partially sent message */
	size_t filled_bytes, consumed_bytes;	/* of the receive buffer */
};

static struct tcp_endpoint *to_tcp(struct endpoint *ep)
{
	return (struct tcp_endpoint *)ep;
}

static bool is_passive(const struct endpoint *ep)
{
	return ep->config.role == ROLE_SINK || ep->config.role == ROLE_RESPONDER;
}

static int tcp_open(struct endpoint *ep, struct error_message *error)
{
	struct socket_endpoint *sock = to_socket(ep);

	sock->fd = socket(ep->config.local.sa.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (sock->fd < 0 || socket_prepare(sock) ||
	    set_int_option(sock->fd, IPPROTO_TCP, TCP_NODELAY, 1) ||
	    set_int_option(sock->fd, IPPROTO_TCP, TCP_USER_TIMEOUT,
			   CONNECT_TIMEOUT_NS / NSEC_PER_MSEC) ||
	    (is_passive(ep) && listen(sock->fd, 1)))
		return set_error(error, "%m");
	return 0;
}

/* Replace the listening socket with an accepted one. Fail with EACCES unless it is @peer. */
static int accept_from_peer(struct socket_endpoint *sock, const struct rdgram_addr *peer)
{
	struct rdgram_addr from = { .len = sizeof(from.in6) };
	int fd;

	errno = -wait_for_fd(sock->fd, POLLIN, get_time_ns() + CONNECT_TIMEOUT_NS);
	fd = errno ? -1 : accept4(sock->fd, &from.sa, &from.len, SOCK_CLOEXEC);
	if (fd < 0)
		return -1;
	close(sock->fd);
	sock->fd = fd;
	errno = EACCES;
	return is_same_addr(&from, peer) ? 0 : -1;
}

static int tcp_connect(struct endpoint *ep, const struct rdgram_addr *peer,
		       struct error_message *error)
{
	struct socket_endpoint *sock = to_socket(ep);

	if (is_passive(ep) ? accept_from_peer(sock, peer) : connect(sock->fd, &peer->sa, peer->len))
		return set_error(error, "%m");
	return 0;
}

static int tcp_send(struct endpoint *ep)
{
	struct tcp_endpoint *tcp = to_tcp(ep);
	ssize_t len = send(tcp->sock.fd, tcp->sock.tx + tcp->sent_bytes,
			   ep->config.tx_size - tcp->sent_bytes, MSG_NOSIGNAL);

	if (len < 0)
		return -errno;
	tcp->sent_bytes = (tcp->sent_bytes + len) % ep->config.tx_size;
	return tcp->sent_bytes ? -EAGAIN : 0;
}

/* Read as many messages as are available in one call, as a typical TCP application does. */
static int tcp_receive(struct endpoint *ep, struct datagram batch[MAX_BATCH])
{
	struct tcp_endpoint *tcp = to_tcp(ep);
	size_t size = ep->config.rx_size;
	char *rx = tcp->sock.rx;
	int count = 0;

	tcp->filled_bytes -= tcp->consumed_bytes;
	memmove(rx, rx + tcp->consumed_bytes, tcp->filled_bytes);
	tcp->consumed_bytes = 0;
	while (tcp->filled_bytes < size) {
		ssize_t len = recv(tcp->sock.fd, rx + tcp->filled_bytes,
				   tcp->sock.batch * size - tcp->filled_bytes, 0);

		if (len <= 0)
			return len ? -errno : -ECONNRESET;
		tcp->filled_bytes += len;
	}
	for (; tcp->consumed_bytes + size <= tcp->filled_bytes; tcp->consumed_bytes += size)
		batch[count++] = (struct datagram){ rx + tcp->consumed_bytes, size };
	return count;
}

const struct transport tcp_transport = {
	.name = "tcp",
	.title = "TCP",
	.min_size = 1,
	.max_size = RDGRAM_MAX_DATAGRAM,
	.unsupported = NO_REMOTE_MEMORY,
	.endpoint_size = sizeof(struct tcp_endpoint),
	.open = tcp_open,
	.connect = tcp_connect,
	.close = socket_close,
	.get_tx_buffer = socket_get_tx_buffer,
	.send = tcp_send,
	.receive = tcp_receive,
};
