// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 2 of Documentation/guarantees.rst: an error stays pending until it is
 * reported, and fails only a send to its own destination.
 */
#include "lib/fixture.h"
#include "lib/rdma.h"
#include "lib/report.h"

#define BACKLOG_COUNT		10
#define DEADLINE_US		20000
#define OTHER_PORT_COUNT	4200
#define FIRST_OTHER_PORT	10000

/* Queues datagrams for a full receiver, and waits until one more, behind them, has expired. */
static void expire_datagram(int fd, union address to)
{
	int queued_bytes;

	check_ok(send_stream(fd, &to, make_stream(1, BACKLOG_COUNT, OVERSIZE_BYTES), 0));
	queued_bytes = get_outq_bytes(fd);
	check_ok(send_with_deadline(fd, to, OVERSIZE_BYTES, 0, DEADLINE_US));
	check_true(wait_until(get_outq_bytes(fd) == queued_bytes));
}

/* Leaves ETIME and then ECONNREFUSED pending for the peer's port, which is then bound again. */
static void expire_then_refuse(int fd, struct peer *peer)
{
	fill_oversize_slot(fd, peer);
	expire_datagram(fd, peer->addr);
	check_ok(peer_call(peer, PEER_CLOSE));
	check_true(wait_until(!get_outq_bytes(fd)));
	peer_bind(peer, peer->addr);
}

/* Leaves ECONNREFUSED pending for @to, where no socket is bound. */
static void trigger_refusal(int fd, union address to)
{
	check_ok(send_stream(fd, &to, make_datagram(0, 100), 0));
	check_true(wait_until(!get_outq_bytes(fd)));
}

static int send_numbered(int fd, union address to, unsigned int sequence)
{
	return send_stream(fd, &to, make_datagram(sequence, 100), 0);
}

ON_TWO_ROUTES(distinct_errors);

TEST_F(distinct_errors, fail_successive_sends_in_order)
{
	expire_then_refuse(self->fd, &self->peer);
	EXPECT_EQ(ETIME, send_numbered(self->fd, self->peer.addr, 20));
	ASSERT_EQ(ECONNREFUSED, send_numbered(self->fd, self->peer.addr, 21));
	ASSERT_OK(send_numbered(self->fd, self->peer.addr, 22));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(22, 100)));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(distinct_errors, fail_successive_flushes_in_order)
{
	expire_then_refuse(self->fd, &self->peer);
	EXPECT_EQ(ETIME, try_flush(self->fd));
	EXPECT_EQ(ECONNREFUSED, try_flush(self->fd));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(distinct_errors, reach_a_connected_socket_in_order)
{
	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	expire_then_refuse(self->fd, &self->peer);
	EXPECT_EQ(POLLERR, poll_now(self->fd, 0));
	EXPECT_EQ(ETIME, try_recv_now(self->fd));
	EXPECT_EQ(POLLERR, poll_now(self->fd, 0));
	EXPECT_EQ(ECONNREFUSED, try_recv_now(self->fd));
	EXPECT_EQ(0, poll_now(self->fd, 0));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(distinct_errors, include_a_cancellation)
{
	fill_oversize_slot(self->fd, &self->peer);
	expire_datagram(self->fd, self->peer.addr);
	ASSERT_OK(try_cancel(self->fd, self->peer.addr));
	EXPECT_EQ(ETIME, try_flush(self->fd));
	EXPECT_EQ(ECANCELED, send_numbered(self->fd, self->peer.addr, 20));
	EXPECT_EQ(0, try_flush(self->fd));
}

ON_TWO_ROUTES(many_errors);

TEST_F(many_errors, evict_no_record)
{
	union address first = replace_port(self->peer.addr, UNBOUND_PORT);

	trigger_refusal(self->fd, first);
	for (int i = 0; i < OTHER_PORT_COUNT; i++)
		ASSERT_OK(send_numbered(self->fd, replace_port(first, FIRST_OTHER_PORT + i), 0));
	ASSERT_TRUE(wait_until(!get_outq_bytes(self->fd)));

	peer_bind(&self->peer, first);
	EXPECT_EQ(ECONNREFUSED, send_numbered(self->fd, first, 1));
	for (int i = 0; i < OTHER_PORT_COUNT; i++)
		ASSERT_EQ(ECONNREFUSED,
			  send_numbered(self->fd, replace_port(first, FIRST_OTHER_PORT + i), 1));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
}

ON_EVERY_ROUTE(reused_port);

TEST_F(reused_port, gets_its_reply_and_flush_reports_the_refusal)
{
	union address client = replace_port(self->peer.addr, UNBOUND_PORT);

	trigger_refusal(self->fd, client);
	peer_bind(&self->peer, client);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 100)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(1, 100)));
	ASSERT_OK(send_numbered(self->fd, client, 2));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(2, 100)));
	EXPECT_EQ(ECONNREFUSED, try_flush(self->fd));
	EXPECT_EQ(0, try_flush(self->fd));
}

ON_TWO_ROUTES(refusal);

TEST_F(refusal, is_not_cleared_by_a_datagram_from_another_port)
{
	union address client = replace_port(self->peer.addr, UNBOUND_PORT);

	trigger_refusal(self->fd, client);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 100)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(1, 100)));
	EXPECT_EQ(ECONNREFUSED, send_numbered(self->fd, client, 2));
}

/* The datagram is read after the refusal, but the socket that sent it is closed. */
TEST_F(refusal, is_not_cleared_by_an_earlier_datagram)
{
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 100)));
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	trigger_refusal(self->fd, self->peer.addr);
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(1, 100)));
	EXPECT_EQ(ECONNREFUSED, send_numbered(self->fd, self->peer.addr, 2));
}

TEST_F(refusal, fails_a_send_again_after_the_new_socket_closes)
{
	union address client = replace_port(self->peer.addr, UNBOUND_PORT);

	trigger_refusal(self->fd, client);
	peer_bind(&self->peer, client);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 100)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(1, 100)));
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	trigger_refusal(self->fd, client);
	EXPECT_EQ(ECONNREFUSED, send_numbered(self->fd, client, 2));
}

TEST_HARNESS_MAIN
