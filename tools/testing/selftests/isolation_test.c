// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 4 of Documentation/guarantees.rst: a stopped reader, an absent host or a
 * large datagram delays only its own traffic.
 */
#include "lib/fixture.h"

#define STALLED_COUNT 64

static int exchange_datagrams(int fd, struct peer *peer)
{
	struct stream stream = make_stream(0, 20, 4 * KIB);
	int err;

	peer_start_exchange(peer, get_local_address(fd), stream);
	err = send_stream(fd, &peer->addr, stream, 0);
	if (err)
		return err;
	err = receive_stream(fd, NULL, stream);
	if (err)
		return err;
	return peer_wait(peer);
}

ON_EVERY_ROUTE(stopped_reader);

TEST_F(stopped_reader, delays_no_other_socket_or_destination)
{
	struct peer other = open_route_peer(self->route);

	stall_flow(self->fd, &self->peer);
	ASSERT_OK(exchange_datagrams(open_route_socket(self->route), &other));
	ASSERT_OK(exchange_datagrams(self->fd, &other));
	ASSERT_OK(drain_stalled_flow(&self->peer));
}

TEST_F(stopped_reader, blocks_its_sender_until_it_reads)
{
	struct peer other = open_route_peer(self->route);
	pid_t sender;

	stall_flow(self->fd, &self->peer);
	sender = check_syscall(fork());
	if (!sender)
		_exit(send_stream(self->fd, &self->peer.addr, make_datagram(2, OVERSIZE_BYTES), 0));
	ASSERT_TRUE(wait_until(is_sleeping(sender)));
	ASSERT_OK(exchange_datagrams(self->fd, &other));
	ASSERT_EQ(0, waitpid(sender, NULL, WNOHANG));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, 3, OVERSIZE_BYTES)));
	ASSERT_OK(wait_for_exit(sender));
}

ON_TWO_ROUTES(one_sender);

TEST_F(one_sender, stalled_destinations_do_not_block_others)
{
	struct peer stalled[STALLED_COUNT];

	for (int i = 0; i < STALLED_COUNT; i++) {
		stalled[i] = open_route_peer(self->route);
		stall_flow(self->fd, &stalled[i]);
	}
	ASSERT_OK(exchange_datagrams(self->fd, &self->peer));
	for (int i = 0; i < STALLED_COUNT; i++)
		ASSERT_OK(drain_stalled_flow(&stalled[i]));
	ASSERT_OK(try_flush(self->fd));
}

TEST_F(one_sender, blocked_maximum_datagram_delays_no_other_destination)
{
	struct stream largest = make_datagram(1, RDGRAM_MAX_DATAGRAM);
	struct peer other = open_route_peer(self->route);

	fill_oversize_slot(self->fd, &self->peer);
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, largest, 0));
	ASSERT_OK(exchange_datagrams(self->fd, &other));
	EXPECT_GE(get_outq_bytes(self->fd), (int)largest.size);
}

PAIR_FIXTURE(wire);
ADD_ROUTE(wire, remote4);

TEST_F(wire, absent_hosts_delay_no_other_destination)
{
	for (int i = 0; i < 8; i++) {
		union address absent = get_host_address(self->route, ABSENT_HOST + i, UNBOUND_PORT);

		ASSERT_EQ(EAGAIN, send_stream(self->fd, &absent,
					      make_stream(0, 10000, OVERSIZE_BYTES), MSG_DONTWAIT));
	}
	ASSERT_OK(exchange_datagrams(self->fd, &self->peer));
}

/* The ping needs one round trip, and the maximum-size datagram needs hundreds. */
TEST_F(wire, small_datagram_overtakes_a_maximum_size_one)
{
	union address ping_addr = replace_port(self->peer.addr, 0);

	ASSERT_OK(try_ping(ping_addr));
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(1, RDGRAM_MAX_DATAGRAM),
			      0));
	ASSERT_OK(send_stream(self->fd, &ping_addr, make_datagram(0, 0), 0));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 0)));
	EXPECT_GT(get_outq_bytes(self->fd), 0);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, RDGRAM_MAX_DATAGRAM)));
}

TEST_HARNESS_MAIN
