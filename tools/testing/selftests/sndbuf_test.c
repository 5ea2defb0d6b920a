// SPDX-License-Identifier: GPL-2.0
/* Tests that SO_SNDBUF bounds each destination, and that 65 times SO_SNDBUF bounds the socket. */
#include "lib/fixture.h"
#include "lib/scale.h"

#define SNDBUF		(16 * KIB)
#define MAX_STALLED	64
#define SOCKET_BUDGET	((MAX_STALLED + 1) * SNDBUF)
#define LARGE_SIZE	(16 * SNDBUF)
#define PORT_COUNT	70

/* Sends an oversize datagram to each of @count ports. Returns the last errno other than 0. */
static int send_oversize_to_ports(int fd, union address host, int count)
{
	int err = 0;

	for (int i = 0; i < count; i++) {
		union address to = replace_port(host, FIRST_PORT + i);

		err = send_stream(fd, &to, make_datagram(1, LARGE_SIZE), MSG_DONTWAIT) ?: err;
	}
	return err;
}

PAIR_FIXTURE(budget);
ADD_ROUTE(budget, remote4);

TEST_F(budget, bounds_oversize_datagrams_to_an_absent_host)
{
	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SNDBUF / 2);
	EXPECT_EQ(EAGAIN,
		  send_oversize_to_ports(self->fd, get_host_address(self->route, ABSENT_HOST, 0),
					 PORT_COUNT));
	EXPECT_LE(get_outq_bytes(self->fd), SOCKET_BUDGET + LARGE_SIZE);
	EXPECT_GT(get_outq_bytes(self->fd), SOCKET_BUDGET - LARGE_SIZE);
}

TEST_F(budget, admits_one_datagram_of_any_size)
{
	union address absent = get_host_address(self->route, ABSENT_HOST, FIRST_PORT);
	struct stream stream = make_datagram(0, 2 * SOCKET_BUDGET);

	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SNDBUF / 2);
	ASSERT_OK(send_stream(self->fd, &absent, stream, MSG_DONTWAIT));
	absent = replace_port(absent, FIRST_PORT + 1);
	EXPECT_EQ(EAGAIN, send_stream(self->fd, &absent, stream, MSG_DONTWAIT));
}

TEST_F(budget, spent_on_an_absent_host_does_not_block_a_healthy_one)
{
	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SNDBUF / 2);
	send_oversize_to_ports(self->fd, get_host_address(self->route, ABSENT_HOST, 0), PORT_COUNT);
	set_timeout(self->fd, SO_SNDTIMEO, get_wait_timeout_ms());
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(0, 8), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, 8)));
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(1, LARGE_SIZE), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, LARGE_SIZE)));
}

/* The first datagram takes each receiver's oversize slot, so that the second stays queued. */
TEST_F(budget, admits_oversize_datagrams_for_65_stalled_readers)
{
	int *fds = open_bound_sockets(replace_port(self->addr, FIRST_PORT), PORT_COUNT, 1);

	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SNDBUF / 2);
	for (int i = 0; i < PORT_COUNT; i++)
		set_option(fds[i], SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER / 2);
	ASSERT_OK(send_oversize_to_ports(self->fd, self->addr, PORT_COUNT));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(EAGAIN, send_oversize_to_ports(self->fd, self->addr, PORT_COUNT));
	EXPECT_EQ((MAX_STALLED + 1) * LARGE_SIZE, get_outq_bytes(self->fd));
	close_sockets(fds, PORT_COUNT);
}

ON_TWO_ROUTES(resize);

TEST_F(resize, lowering_with_one_stalled_destination_leaves_space_for_others)
{
	struct stream backlog = make_stream(1, 2 * SOCKET_BUDGET / OVERSIZE_BYTES, OVERSIZE_BYTES);
	struct peer other = open_route_peer(self->route);

	set_option(self->fd, SOL_SOCKET, SO_SNDBUFFORCE, 2 * SOCKET_BUDGET);
	fill_oversize_slot(self->fd, &self->peer);
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, backlog, MSG_DONTWAIT));
	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SNDBUF / 2);
	ASSERT_OK(send_stream(self->fd, &other.addr, make_datagram(0, 8), MSG_DONTWAIT));
	ASSERT_OK(peer_receive(&other, make_datagram(0, 8)));
	EXPECT_EQ(EAGAIN,
		  send_stream(self->fd, &self->peer.addr, make_datagram(0, 8), MSG_DONTWAIT));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, backlog.count + 1, OVERSIZE_BYTES)));
}

TEST_HARNESS_MAIN
