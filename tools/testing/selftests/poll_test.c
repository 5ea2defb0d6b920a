// SPDX-License-Identifier: GPL-2.0
/* Tests the events that poll() and epoll report. */
#include <sys/epoll.h>

#include "lib/fixture.h"

static int create_epoll(int fd, unsigned int events)
{
	struct epoll_event event = { .events = events };
	int epoll_fd = check_syscall(epoll_create1(0));

	check_syscall(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event));
	return epoll_fd;
}

static int wait_for_events(int epoll_fd, int timeout_ms)
{
	struct epoll_event event = {};

	check_syscall(epoll_wait(epoll_fd, &event, 1, timeout_ms));
	return (int)event.events;
}

ON_EVERY_ROUTE(ready);

TEST_F(ready, arrival_wakes_poll)
{
	EXPECT_EQ(0, poll_now(self->fd, POLLIN));
	peer_start_sending(&self->peer, self->addr, make_datagram(0, 100));
	ASSERT_EQ(POLLIN, poll_wait(self->fd, POLLIN));
	ASSERT_OK(try_recv_now(self->fd));
	EXPECT_EQ(0, poll_now(self->fd, POLLIN));
}

TEST_F(ready, level_lasts_until_read)
{
	int epoll_fd = create_epoll(self->fd, EPOLLIN);

	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 2, 100)));
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(EPOLLIN, wait_for_events(epoll_fd, get_wait_timeout_ms()));
		ASSERT_OK(try_recv_now(self->fd));
	}
	EXPECT_EQ(0, wait_for_events(epoll_fd, 0));
}

TEST_F(ready, each_arrival_is_an_edge)
{
	int epoll_fd = create_epoll(self->fd, EPOLLIN | EPOLLET);

	for (int i = 0; i < 3; i++) {
		ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(i, 100)));
		EXPECT_EQ(EPOLLIN, wait_for_events(epoll_fd, get_wait_timeout_ms()));
	}
	ASSERT_OK(receive_stream(self->fd, NULL, make_stream(0, 3, 100)));
	EXPECT_EQ(0, wait_for_events(epoll_fd, 0));
}

TEST_F(ready, edge_triggered_sender_misses_no_wakeup)
{
	int epoll_fd = create_epoll(self->fd, EPOLLOUT | EPOLLET);
	unsigned int count = scale_count(100);

	stall_flow(self->fd, &self->peer);
	peer_start_receiving(&self->peer, make_stream(0, 2 + count, OVERSIZE_BYTES));
	for (unsigned int i = 2; i < 2 + count;) {
		int err = send_stream(self->fd, &self->peer.addr, make_datagram(i, OVERSIZE_BYTES),
				      MSG_DONTWAIT);

		if (!err) {
			i++;
			continue;
		}
		ASSERT_EQ(EAGAIN, err);
		ASSERT_EQ(EPOLLOUT, wait_for_events(epoll_fd, get_wait_timeout_ms()));
	}
	ASSERT_OK(peer_wait(&self->peer));
}

/* Retries, because the back-off may end before a slow guest calls poll(). */
static bool send_until_pollout_clears(int fd, const union address *to)
{
	return wait_until(send_stream(fd, to, make_datagram(9, 8), MSG_DONTWAIT) == EAGAIN &&
			  !poll_now(fd, POLLOUT));
}

TEST_F(ready, pollout_returns_after_a_back_off)
{
	stall_flow(self->fd, &self->peer);
	EXPECT_EQ(POLLOUT, poll_now(self->fd, POLLOUT));
	ASSERT_TRUE(send_until_pollout_clears(self->fd, &self->peer.addr));
	EXPECT_EQ(POLLOUT, poll_wait(self->fd, POLLOUT));
}

TEST_F(ready, pollout_returns_when_another_send_succeeds)
{
	struct peer other = open_route_peer(self->route);

	stall_flow(self->fd, &self->peer);
	ASSERT_TRUE(send_until_pollout_clears(self->fd, &self->peer.addr));
	ASSERT_OK(send_stream(self->fd, &other.addr, make_datagram(0, 8), MSG_DONTWAIT));
	EXPECT_EQ(POLLOUT, poll_now(self->fd, POLLOUT));
}

TEST_F(ready, pollout_returns_with_send_space)
{
	stall_flow(self->fd, &self->peer);
	ASSERT_TRUE(send_until_pollout_clears(self->fd, &self->peer.addr));
	ASSERT_OK(drain_stalled_flow(&self->peer));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(POLLOUT, poll_now(self->fd, POLLOUT));
}

TEST_HARNESS_MAIN
