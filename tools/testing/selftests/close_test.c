// SPDX-License-Identifier: GPL-2.0
/* Guarantee 3 of Documentation/guarantees.rst: close() does not cancel accepted datagrams. */
#include <signal.h>

#include "lib/fixture.h"

#define BACKLOG_COUNT 5

/* Delivers datagram 0, which blocks datagrams 1 to BACKLOG_COUNT in the send queue of @fd. */
static void queue_backlog(int fd, struct peer *peer)
{
	fill_oversize_slot(fd, peer);
	check_ok(send_stream(fd, &peer->addr, make_stream(1, BACKLOG_COUNT, OVERSIZE_BYTES), 0));
}

static int receive_backlog(struct peer *peer)
{
	return peer_receive(peer, make_stream(0, 1 + BACKLOG_COUNT, OVERSIZE_BYTES));
}

/* After datagram 0, @peer must receive only the datagram of a new sender. */
static void expect_backlog_discarded(struct __test_metadata *_metadata, struct peer *peer)
{
	ASSERT_OK(try_ping(peer->addr));
	ASSERT_OK(peer_receive(peer, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(send_stream(open_socket(), &peer->addr, make_datagram(99, OVERSIZE_BYTES), 0));
	ASSERT_OK(peer_receive(peer, make_datagram(99, OVERSIZE_BYTES)));
	ASSERT_OK(try_ping(peer->addr));
	EXPECT_EQ(EAGAIN, peer_call(peer, PEER_RECEIVE_NOW));
}

ON_EVERY_ROUTE(closing);

TEST_F(closing, right_after_a_send_delivers)
{
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(0, MIB), 0));
	close(self->fd);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, MIB)));
	EXPECT_TRUE(is_same_address(self->addr, self->peer.last_source));
}

TEST_F(closing, with_a_backlog_delivers_and_frees_the_port)
{
	long discard_count = read_counter("linger_discards");

	queue_backlog(self->fd, &self->peer);
	close(self->fd);
	EXPECT_EQ(0, try_bind(open_socket(), self->addr));
	ASSERT_OK(receive_backlog(&self->peer));
	EXPECT_EQ(discard_count, read_counter("linger_discards"));
}

TEST_F(closing, by_sigkill_delivers)
{
	pid_t child = check_syscall(fork());

	if (!child) {
		queue_backlog(open_route_socket(self->route), &self->peer);
		raise(SIGKILL);
	}
	ASSERT_EQ(128 + SIGKILL, wait_for_exit(child));
	ASSERT_OK(receive_backlog(&self->peer));
}

TEST_F(closing, with_a_linger_time_delivers)
{
	struct linger linger = { .l_onoff = 1, .l_linger = 30 };

	queue_backlog(self->fd, &self->peer);
	check_syscall(setsockopt(self->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	peer_start_receiving(&self->peer, make_stream(0, 1 + BACKLOG_COUNT, OVERSIZE_BYTES));
	ASSERT_OK(get_errno(close(self->fd)));
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(closing, with_zero_linger_cancels)
{
	queue_backlog(self->fd, &self->peer);
	cancel_on_close(self->fd);
	close(self->fd);
	expect_backlog_discarded(_metadata, &self->peer);
}

TEST_F(closing, discards_and_counts_after_linger_ms)
{
	long discard_count = read_counter("linger_discards");

	set_tunable("linger_ms", 50);
	queue_backlog(self->fd, &self->peer);
	close(self->fd);
	ASSERT_TRUE(wait_until(read_counter("linger_discards") > discard_count));
	restore_tunables();
	expect_backlog_discarded(_metadata, &self->peer);
}

TEST_F(closing, discards_and_counts_over_the_users_cap)
{
	struct peer over_cap_peer = open_route_peer(self->route);
	struct peer other_users_peer = open_route_peer(self->route);
	long discard_count = read_counter("linger_discards");
	int fd = open_route_socket(self->route);

	set_tunable("linger_bytes", BACKLOG_COUNT * OVERSIZE_BYTES * 3 / 2);
	queue_backlog(self->fd, &self->peer);
	close(self->fd);
	queue_backlog(fd, &over_cap_peer);
	close(fd);
	ASSERT_TRUE(wait_until(read_counter("linger_discards") > discard_count));

	check_syscall(setresuid(NOBODY, NOBODY, 0));
	fd = open_route_socket(self->route);
	queue_backlog(fd, &other_users_peer);
	close(fd);
	ASSERT_OK(receive_backlog(&other_users_peer));
	ASSERT_OK(receive_backlog(&self->peer));
	expect_backlog_discarded(_metadata, &over_cap_peer);
}

TEST_F(closing, with_unread_datagrams_refuses_the_rest)
{
	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER / 2);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_datagram(1, OVERSIZE_BYTES)));
	close(self->fd);
	EXPECT_EQ(ECONNREFUSED, peer_call(&self->peer, PEER_FLUSH));
}

TEST_HARNESS_MAIN
