// SPDX-License-Identifier: GPL-2.0
/* The Unix datagram transport, for a server on the client's host. Ports map to abstract names. */
#include <errno.h>
#include <stdio.h>
#include <sys/un.h>

#include "sockets.h"

/* A datagram must be smaller than the send buffer, and fit one kernel allocation. */
constexpr __u64 UNIX_MAX_SIZE = MIB;

static struct sockaddr_un make_abstract_name(__u16 port)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "rdgram-bench-%u", port);
	return name;
}

static int unix_open(struct endpoint *ep, struct error_message *error)
{
	struct socket_endpoint *sock = to_socket(ep);
	struct sockaddr_un name;

	sock->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (sock->fd < 0 || socket_alloc_buffers(sock))
		return set_error(error, "%m");
	do {
		name = make_abstract_name(++ep->port);
		if (!bind(sock->fd, (struct sockaddr *)&name, sizeof(name)))
			return 0;
	} while (errno == EADDRINUSE && ep->port);
	return set_error(error, "%m");
}

/* Connect the socket. The peer address stays empty, so sendto() uses the connection. */
static int unix_connect(struct endpoint *ep, const struct rdgram_addr *peer,
			struct error_message *error)
{
	struct sockaddr_un name = make_abstract_name(rdgram_addr_port(peer));
	struct rdgram_addr host = *peer;

	rdgram_addr_set_port(&host, 0);
	if (!is_same_addr(&host, &ep->config.local))
		return set_error(error, "the server is on another host");
	if (connect(to_socket(ep)->fd, (struct sockaddr *)&name, sizeof(name)))
		return set_error(error, "%m");
	return 0;
}

const struct transport unix_transport = {
	.name = "unix",
	.title = "Unix",
	.max_size = UNIX_MAX_SIZE,
	.unsupported = NO_REMOTE_MEMORY,
	.open = unix_open,
	.connect = unix_connect,
	SOCKET_OPERATIONS,
};
