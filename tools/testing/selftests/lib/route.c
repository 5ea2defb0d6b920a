// SPDX-License-Identifier: GPL-2.0
/* Addresses, sockets and peers for a route, and helpers that fill a peer's receive queue. */
#include <stdio.h>

#include "route.h"
#include "sock.h"

#define MAX_DESCRIPTORS 1024

union address get_host_address(const struct route *route, unsigned int host_number,
			       unsigned int port)
{
	char text[INET6_ADDRSTRLEN];

	snprintf(text, sizeof(text), "%s%u", route->prefix, host_number);
	return parse_address(text, port);
}

union address get_wildcard_address(const struct route *route, unsigned int port)
{
	return parse_address(get_host_address(route, 1,
					      0).sa.sa_family == AF_INET ? "0.0.0.0" : "::", port);
}

int open_route_socket(const struct route *route)
{
	return open_bound_socket(get_host_address(route, 1, 0));
}

struct peer open_route_peer(const struct route *route)
{
	return peer_open(route->remote, get_host_address(route, route->remote ? 2 : 1, 0));
}

static void send_and_wait_for_delivery(int fd, struct peer *peer, unsigned int size)
{
	int initial_bytes = get_outq_bytes(fd);

	check_ok(send_stream(fd, &peer->addr, make_datagram(0, size), 0));
	check_true(wait_until(get_outq_bytes(fd) == initial_bytes));
}

void fill_oversize_slot(int fd, struct peer *peer)
{
	peer_set_rcvbuf(peer, SMALL_BUFFER);
	send_and_wait_for_delivery(fd, peer, OVERSIZE_BYTES);
}

void fill_receive_buffer(int fd, struct peer *peer)
{
	peer_set_rcvbuf(peer, SMALL_BUFFER);
	send_and_wait_for_delivery(fd, peer, EXACT_FIT_BYTES);
}

void stall_flow(int fd, struct peer *peer)
{
	set_option(fd, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER / 2);
	fill_oversize_slot(fd, peer);
	check_ok(send_stream(fd, &peer->addr, make_datagram(1, OVERSIZE_BYTES), 0));
}

int drain_stalled_flow(struct peer *peer)
{
	return peer_receive(peer, make_stream(0, 2, OVERSIZE_BYTES));
}

void clean_up_test(void)
{
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		cancel_on_close(fd);
	restore_tunables();
}
