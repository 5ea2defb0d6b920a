// SPDX-License-Identifier: GPL-2.0
/* Guarantee 2 of Documentation/guarantees.rst: every undelivered datagram is reported. */
#include <time.h>

#include "lib/fixture.h"
#include "lib/report.h"

#define SHORT_TIMEOUT_MS 200

static void expect_report(struct __test_metadata *_metadata, int fd, union address to,
			  unsigned int expected_error, unsigned int size, __u64 token)
{
	struct report report = {};

	ASSERT_OK(read_report(fd, &report));
	EXPECT_TRUE(is_same_address(to, report.to));
	EXPECT_EQ(expected_error, report.error.ee_errno);
	EXPECT_EQ(SO_EE_ORIGIN_LOCAL, report.error.ee_origin);
	EXPECT_EQ(size, report.error.ee_info);
	ASSERT_EQ(token, report.token);
}

/* Leaves ECONNREFUSED pending on @fd for an unbound port, and returns that destination. */
static union address trigger_refusal(int fd, const struct peer *peer)
{
	union address unbound = replace_port(peer->addr, UNBOUND_PORT);

	check_ok(send_stream(fd, &unbound, make_datagram(0, 100), 0));
	check_true(wait_until(get_outq_bytes(fd) == 0));
	return unbound;
}

ON_EVERY_ROUTE(refused);

TEST_F(refused, next_send_fails_once_and_nothing_is_resent)
{
	long failed_count = read_counter("tx_failed");
	union address unbound = trigger_refusal(self->fd, &self->peer);

	EXPECT_EQ(failed_count + 1, read_counter("tx_failed"));
	peer_bind(&self->peer, unbound);
	EXPECT_EQ(ECONNREFUSED, send_stream(self->fd, &unbound, make_datagram(1, 100), 0));
	ASSERT_OK(send_stream(self->fd, &unbound, make_datagram(2, 100), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(2, 100)));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(refused, other_destinations_are_unaffected)
{
	union address unbound = trigger_refusal(self->fd, &self->peer);

	EXPECT_EQ(0, poll_now(self->fd, POLLIN));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(1, 100), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, 100)));
	EXPECT_EQ(ECONNREFUSED, send_stream(self->fd, &unbound, make_datagram(2, 100), 0));
}

TEST_F(refused, connected_socket_reports_it_in_poll_and_recv)
{
	ASSERT_OK(try_connect(self->fd, replace_port(self->peer.addr, UNBOUND_PORT)));
	ASSERT_OK(send_stream(self->fd, NULL, make_datagram(0, 100), 0));
	EXPECT_EQ(POLLERR, poll_wait(self->fd, 0));
	EXPECT_EQ(ECONNREFUSED, try_recv_now(self->fd));
	EXPECT_EQ(0, poll_now(self->fd, 0));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));

	ASSERT_OK(send_stream(self->fd, NULL, make_datagram(1, 100), 0));
	EXPECT_EQ(ECONNREFUSED, get_errno(recv(self->fd, NULL, 0, 0)));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(refused, connected_socket_reports_it_in_so_error)
{
	ASSERT_OK(try_connect(self->fd, replace_port(self->peer.addr, UNBOUND_PORT)));
	trigger_refusal(self->fd, &self->peer);
	EXPECT_EQ(POLLERR, poll_wait(self->fd, 0));
	EXPECT_EQ(ECONNREFUSED, get_option(self->fd, SOL_SOCKET, SO_ERROR));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_F(refused, error_in_mid_batch_stays_pending)
{
	union address unbound = trigger_refusal(self->fd, &self->peer);
	socklen_t size = get_address_size(&unbound);
	struct mmsghdr batch[] = {
		{ .msg_hdr = { .msg_name = &self->peer.addr, .msg_namelen = size } },
		{ .msg_hdr = { .msg_name = &unbound, .msg_namelen = size } },
		{ .msg_hdr = { .msg_name = &self->peer.addr, .msg_namelen = size } },
	};

	EXPECT_EQ(1, sendmmsg(self->fd, batch, 3, 0));
	EXPECT_EQ(1, sendmmsg(self->fd, batch, 2, 0));
	EXPECT_EQ(ECONNREFUSED, get_errno(sendmmsg(self->fd, batch + 1, 2, 0)));
	EXPECT_EQ(2, sendmmsg(self->fd, batch + 1, 2, 0));
}

TEST_F(refused, flush_reports_it_once)
{
	union address unbound = replace_port(self->peer.addr, UNBOUND_PORT);

	ASSERT_OK(send_stream(self->fd, &unbound, make_datagram(0, MIB), 0));
	EXPECT_EQ(ECONNREFUSED, try_flush(self->fd));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(0, send_stream(self->fd, &unbound, make_datagram(1, 0), 0));
	EXPECT_EQ(ECONNREFUSED, try_flush(self->fd));
}

TEST_F(refused, blocked_sender_wakes_when_the_reader_closes)
{
	pid_t sender;

	stall_flow(self->fd, &self->peer);
	sender = check_syscall(fork());
	if (!sender)
		_exit(send_stream(self->fd, &self->peer.addr, make_datagram(2, 100), 0));
	ASSERT_TRUE(wait_until(is_sleeping(sender)));
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	EXPECT_EQ(ECONNREFUSED, wait_for_exit(sender));
}

ON_EVERY_ROUTE(errqueue);

TEST_F(errqueue, reports_instead_of_failing_a_send)
{
	union address unbound = replace_port(self->peer.addr, UNBOUND_PORT);

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	ASSERT_OK(send_with_token(self->fd, self->peer.addr, 100, 1));
	ASSERT_OK(send_with_token(self->fd, unbound, 70000, 0xfedcba9876543210));
	ASSERT_EQ(POLLERR, poll_wait(self->fd, 0));
	ASSERT_OK(send_stream(self->fd, &unbound, make_datagram(0, 0), 0));
	expect_report(_metadata, self->fd, unbound, ECONNREFUSED, 70000, 0xfedcba9876543210);
	expect_report(_metadata, self->fd, unbound, ECONNREFUSED, 0, 0);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, 100)));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_F(errqueue, failure_also_fails_all_later_queued_datagrams)
{
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	fill_receive_buffer(self->fd, &self->peer);
	for (int i = 1; i <= 20; i++)
		ASSERT_OK(send_with_token(self->fd, self->peer.addr, 100 + i, i));
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	for (int i = 1; i <= 20; i++)
		expect_report(_metadata, self->fd, self->peer.addr, ECONNREFUSED, 100 + i, i);

	peer_bind(&self->peer, self->peer.addr);
	ASSERT_OK(send_with_token(self->fd, self->peer.addr, 100, 21));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(21, 100)));
}

TEST_F(errqueue, full_receive_buffer_loses_no_report)
{
	union address unbound = replace_port(self->peer.addr, UNBOUND_PORT);

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER / 2);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, OVERSIZE_BYTES)));
	for (int i = 0; i < 100; i++)
		ASSERT_OK(send_with_token(self->fd, unbound, 8, i));
	for (int i = 0; i < 100; i++)
		expect_report(_metadata, self->fd, unbound, ECONNREFUSED, 8, i);
}

ON_EVERY_ROUTE(flush);

TEST_F(flush, waits_for_delivery_and_not_for_reading)
{
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_stream(0, 10, 1000), 0));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(0, get_outq_bytes(self->fd));
	for (int i = 0; i < 10; i++)
		ASSERT_OK(peer_call(&self->peer, PEER_RECEIVE_NOW));
}

TEST_F(flush, honours_timeout_and_signals)
{
	stall_flow(self->fd, &self->peer);
	start_signal_timer();
	EXPECT_EQ(EINTR, try_flush(self->fd));
	stop_signal_timer();
	set_timeout(self->fd, SO_SNDTIMEO, 30);
	EXPECT_EQ(EAGAIN, try_flush(self->fd));
	set_timeout(self->fd, SO_SNDTIMEO, 0);
	peer_start_receiving(&self->peer, make_stream(0, 2, OVERSIZE_BYTES));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(0, peer_wait(&self->peer));
}

ON_REMOTE_ROUTES(absent_host);

TEST_F(absent_host, socket_timeout_applies)
{
	union address absent = get_host_address(self->route, ABSENT_HOST, UNBOUND_PORT);
	long start_ms = get_time_ms();

	set_tunable("peer_timeout_ms", 86400000);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, SHORT_TIMEOUT_MS);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	ASSERT_OK(send_with_token(self->fd, absent, 100, 1));
	expect_report(_metadata, self->fd, absent, EHOSTUNREACH, 100, 1);
	EXPECT_GE(get_time_ms() - start_ms, SHORT_TIMEOUT_MS * 9 / 10);
}

TEST_F(absent_host, module_timeout_applies_unless_overridden)
{
	union address absent = get_host_address(self->route, ABSENT_HOST + 1, UNBOUND_PORT);
	int long_timeout_fd = open_route_socket(self->route);

	set_tunable("peer_timeout_ms", SHORT_TIMEOUT_MS);
	set_option(long_timeout_fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, 86400000);
	ASSERT_OK(send_stream(long_timeout_fd, &absent, make_datagram(0, 100), 0));
	ASSERT_OK(send_stream(self->fd, &absent, make_datagram(0, 100), 0));
	set_timeout(self->fd, SO_SNDTIMEO, get_wait_timeout_ms());
	EXPECT_EQ(EHOSTUNREACH, try_flush(self->fd));
	EXPECT_EQ(100, get_outq_bytes(long_timeout_fd));
}

TEST_HARNESS_MAIN
