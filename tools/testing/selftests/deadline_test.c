// SPDX-License-Identifier: GPL-2.0
/* Tests that a datagram is dropped and reported when its deadline expires. */
#include "lib/fixture.h"
#include "lib/report.h"

#define DATAGRAM_COUNT		40
#define SHORT_DEADLINE_US	20000
#define LONG_DEADLINE_US	3000000000U

ON_TWO_ROUTES(expiry);

/* Blocks @peer's queue with datagram 0, and gives @fd enough send space for all later ones. */
static void block_receiver(int fd, struct peer *peer)
{
	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB);
	fill_oversize_slot(fd, peer);
}

/* Each of datagrams 1 to DATAGRAM_COUNT is either reported or delivered. The last is reported. */
static void expect_reported_or_delivered(struct __test_metadata *_metadata, int fd,
					 struct peer *peer)
{
	bool dropped[DATAGRAM_COUNT + 1] = {};
	struct report report = {};

	while (!dropped[DATAGRAM_COUNT]) {
		ASSERT_OK(read_report(fd, &report));
		EXPECT_EQ(ETIME, report.error.ee_errno);
		EXPECT_EQ(OVERSIZE_BYTES, report.error.ee_info);
		ASSERT_LE(report.token, DATAGRAM_COUNT);
		ASSERT_FALSE(dropped[report.token]);
		dropped[report.token] = true;
	}
	for (int i = 0; i <= DATAGRAM_COUNT; i++)
		if (!dropped[i])
			ASSERT_OK(peer_receive(peer, make_datagram(i, OVERSIZE_BYTES)));
	ASSERT_OK(try_flush(fd));
	EXPECT_EQ(EAGAIN, peer_call(peer, PEER_RECEIVE_NOW));
}

TEST_F(expiry, delivered_plus_reported_equals_sent)
{
	block_receiver(self->fd, &self->peer);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_DEADLINE, SHORT_DEADLINE_US);
	EXPECT_EQ(SHORT_DEADLINE_US, get_option(self->fd, SOL_RDGRAM, RDGRAM_DEADLINE));
	for (int i = 1; i <= DATAGRAM_COUNT; i++)
		ASSERT_OK(send_with_token(self->fd, self->peer.addr, OVERSIZE_BYTES, i));
	expect_reported_or_delivered(_metadata, self->fd, &self->peer);
}

/*
 * RDGRAM_CMSG_DEADLINE overrides the socket option. A datagram with a long deadline,
 * or with none, is not dropped, and does not keep a later one from expiring.
 */
TEST_F(expiry, control_message_is_for_one_datagram)
{
	struct report report = {};

	block_receiver(self->fd, &self->peer);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_DEADLINE, 1);
	for (int i = 1; i < DATAGRAM_COUNT; i++)
		ASSERT_OK(send_with_deadline(self->fd, self->peer.addr, OVERSIZE_BYTES, i,
					     i % 2 ? LONG_DEADLINE_US : 0));
	ASSERT_OK(send_with_deadline(self->fd, self->peer.addr, OVERSIZE_BYTES, 2 * DATAGRAM_COUNT,
				     SHORT_DEADLINE_US));
	ASSERT_OK(send_with_deadline(self->fd, self->peer.addr, OVERSIZE_BYTES, DATAGRAM_COUNT, 0));
	ASSERT_OK(read_report(self->fd, &report));
	EXPECT_EQ(ETIME, report.error.ee_errno);
	EXPECT_EQ(2 * DATAGRAM_COUNT, report.token);
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, DATAGRAM_COUNT + 1, OVERSIZE_BYTES)));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(expiry, next_send_fails_once)
{
	long failed_count = read_counter("tx_failed");

	block_receiver(self->fd, &self->peer);
	ASSERT_OK(send_stream(self->fd, &self->peer.addr,
			      make_stream(1, DATAGRAM_COUNT, OVERSIZE_BYTES), 0));
	ASSERT_OK(send_with_deadline(self->fd, self->peer.addr, 100, 0, SHORT_DEADLINE_US));
	ASSERT_TRUE(wait_until(read_counter("tx_failed") > failed_count));
	EXPECT_EQ(ETIME, send_with_token(self->fd, self->peer.addr, OVERSIZE_BYTES, 0));
	ASSERT_OK(send_with_token(self->fd, self->peer.addr, OVERSIZE_BYTES, DATAGRAM_COUNT + 1));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, DATAGRAM_COUNT + 2, OVERSIZE_BYTES)));
}

HOST_FIXTURE(local);

TEST_F(local, expired_datagram_does_not_block_later_ones)
{
	int reader = open_bound_socket(parse_address("127.0.0.1", 0));
	union address to = get_local_address(reader);
	struct report report = {};

	set_option(reader, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	/* The first datagram fills the oversize slot, and the second waits for that slot. */
	ASSERT_OK(send_with_token(self->fd, to, 256 * KIB, 0));
	ASSERT_OK(send_with_deadline(self->fd, to, 256 * KIB, 1, SHORT_DEADLINE_US));
	ASSERT_OK(send_with_token(self->fd, to, 100, 2));
	ASSERT_OK(read_report(self->fd, &report));
	EXPECT_EQ(1, report.token);
	EXPECT_TRUE(wait_until(!get_outq_bytes(self->fd)));
}

HOST_FIXTURE(absent);

TEST_F(absent, host_does_not_delay_expiry)
{
	ASSERT_OK(send_with_deadline(self->fd, parse_address("192.0.2.200", UNBOUND_PORT), 100, 0,
				     SHORT_DEADLINE_US));
	EXPECT_EQ(ETIME, try_flush(self->fd));
}

TEST_HARNESS_MAIN
