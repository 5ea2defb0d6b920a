// SPDX-License-Identifier: GPL-2.0
/* Tests RDGRAM_WATCH on one socket. scenarios/peer_test.py tests hosts that fail and restart. */
#include "lib/fixture.h"
#include "lib/watch.h"

static void expect_event(struct __test_metadata *_metadata, int fd, union address host, int event)
{
	union address event_host = { .v6 = {} };

	ASSERT_EQ(POLLERR, poll_wait(fd, 0));
	EXPECT_EQ(event, dequeue_event(fd, &event_host));
	EXPECT_TRUE(is_same_address(replace_port(host, 0), event_host));
}

/* Skips other events, because a host that is slow to connect may first be reported as down. */
static bool wait_for_up_event(int fd)
{
	union address event_host;

	return wait_until(dequeue_event(fd, &event_host) == RDGRAM_PEER_UP);
}

ON_EVERY_ROUTE(watch);

TEST_F(watch, first_report_is_the_current_state)
{
	ASSERT_OK(try_ping(self->peer.addr));
	ASSERT_OK(try_watch(self->fd, self->peer.addr));
	ASSERT_TRUE(wait_for_up_event(self->fd));
	for (int i = 0; i < 3; i++) {
		int fd = open_route_socket(self->route);

		ASSERT_OK(try_watch(fd, self->peer.addr));
		expect_event(_metadata, fd, self->peer.addr, RDGRAM_PEER_UP);
		EXPECT_EQ(0, poll_now(fd, POLLIN));
	}
}

TEST_F(watch, needs_no_privilege_and_no_bind)
{
	int fd;

	check_syscall(setuid(NOBODY));
	fd = open_socket();
	ASSERT_OK(try_watch(fd, self->peer.addr));
	EXPECT_TRUE(wait_for_up_event(fd));
}

TEST_F(watch, is_of_a_host_and_not_of_a_port)
{
	union address other_port = replace_port(self->peer.addr, UNBOUND_PORT);

	EXPECT_EQ(ENOENT, try_unwatch(self->fd, self->peer.addr));
	ASSERT_OK(try_watch(self->fd, self->peer.addr));
	EXPECT_EQ(EEXIST, try_watch(self->fd, other_port));
	ASSERT_OK(try_unwatch(self->fd, other_port));
	EXPECT_EQ(ENOENT, try_unwatch(self->fd, self->peer.addr));
}

TEST_F(watch, unwatch_discards_unread_reports)
{
	ASSERT_OK(try_watch(self->fd, self->peer.addr));
	ASSERT_EQ(POLLERR, poll_wait(self->fd, 0));
	ASSERT_OK(try_unwatch(self->fd, self->peer.addr));
	EXPECT_EQ(0, poll_now(self->fd, 0));
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, MSG_ERRQUEUE)));
}

TEST_F(watch, unread_report_affects_no_datagram)
{
	ASSERT_OK(try_watch(self->fd, self->peer.addr));
	ASSERT_EQ(POLLERR, poll_wait(self->fd, 0));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 100)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 100)));
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(0, 100), 0));
	EXPECT_EQ(0, try_flush(self->fd));
}

PAIR_FIXTURE(remote);
ADD_ROUTE(remote, remote4);
ADD_ROUTE(remote, remote6);

TEST_F(remote, absent_host_is_down_and_freed_once_unwatched)
{
	union address absent = get_host_address(self->route, ABSENT_HOST, 0);
	long peer_count;

	ASSERT_OK(try_watch(self->fd, absent));
	expect_event(_metadata, self->fd, absent, RDGRAM_PEER_DOWN);
	peer_count = read_counter("live_peers");
	ASSERT_OK(try_unwatch(self->fd, absent));
	EXPECT_TRUE(wait_until(read_counter("live_peers") < peer_count));
}

TEST_F(remote, reconnect_raises_no_event)
{
	union address event_host;
	long connect_count;

	ASSERT_OK(try_watch(self->fd, self->peer.addr));
	ASSERT_TRUE(wait_for_up_event(self->fd));
	connect_count = read_counter("connects");
	drop_connections();
	ASSERT_TRUE(wait_until(read_counter("connects") > connect_count));
	ASSERT_OK(try_ping(self->peer.addr));
	EXPECT_EQ(0, dequeue_event(self->fd, &event_host));
}

HOST_FIXTURE(bad);

TEST_F(bad, address)
{
	union address host = parse_address("192.0.2.2", 0);

	EXPECT_EQ(EFAULT, get_errno(setsockopt(self->fd, SOL_RDGRAM, RDGRAM_WATCH, NULL, 16)));
	EXPECT_EQ(EINVAL, get_errno(setsockopt(self->fd, SOL_RDGRAM, RDGRAM_WATCH, &host, 0)));
	EXPECT_EQ(EINVAL, get_errno(setsockopt(self->fd, SOL_RDGRAM, RDGRAM_WATCH, &host, 7)));
	host.sa.sa_family = AF_UNIX;
	EXPECT_EQ(EAFNOSUPPORT, try_watch(self->fd, host));
	EXPECT_EQ(ENETUNREACH, try_watch(self->fd, parse_address("198.19.0.1", 0)));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_HARNESS_MAIN
