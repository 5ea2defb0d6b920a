// SPDX-License-Identifier: GPL-2.0
/* Tests that consecutive datagrams share a doorbell, and that none stays untransmitted. */
#include "lib/fixture.h"

/* An idle connection has the credits to send each of these in a frame of its own. */
#define BATCH_SIZE	3
#define ROUND_COUNT	20
#define DATAGRAM_SIZE	100

static struct mmsghdr batch[BATCH_SIZE];

/* Fill the batch with datagrams from 1. With the long heartbeat, no probe rings a doorbell. */
static void prepare_batch(int fd, struct peer *peer)
{
	static struct iovec vectors[BATCH_SIZE];

	for (int i = 0; i < BATCH_SIZE; i++) {
		vectors[i].iov_base = alloc_payload(make_datagram(1 + i, DATAGRAM_SIZE));
		vectors[i].iov_len = DATAGRAM_SIZE;
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &vectors[i], .msg_iovlen = 1 };
	}
	check_ok(try_ping(peer->addr));
	set_tunable("heartbeat_ms", 60000);
	set_tunable("eager_frames", BATCH_SIZE);
	check_ok(try_connect(fd, peer->addr));
	check_ok(send_and_flush(fd, NULL, make_datagram(0, DATAGRAM_SIZE)));
	check_ok(peer_receive(peer, make_datagram(0, DATAGRAM_SIZE)));
}

static void restore_connection(void)
{
	restore_tunables();
	drop_connections();
}

PAIR_FIXTURE(cork);
ADD_ROUTE(cork, remote4);

/* Send the batch, and return the number of doorbells until the call has returned. */
static long count_batch_doorbells(int fd)
{
	long doorbell_count = read_counter("tx_doorbells");

	check_true(sendmmsg(fd, batch, BATCH_SIZE, 0) == BATCH_SIZE);
	return read_counter("tx_doorbells") - doorbell_count;
}

/* A timer or a received frame may transmit in the middle of some batches. */
TEST_F(cork, batch_shares_a_doorbell)
{
	int shared_count = 0;

	prepare_batch(self->fd, &self->peer);
	for (int i = 0; i < ROUND_COUNT; i++) {
		shared_count += count_batch_doorbells(self->fd) == 1;
		ASSERT_OK(peer_receive(&self->peer, make_stream(1, BATCH_SIZE, DATAGRAM_SIZE)));
		ASSERT_OK(try_flush(self->fd));
	}
	EXPECT_GE(shared_count, ROUND_COUNT * 3 / 4 / get_slowdown());
	restore_connection();
}

TEST_F(cork, batch_may_end_with_another_destination)
{
	prepare_batch(self->fd, &self->peer);
	batch[2].msg_hdr.msg_name = &self->addr;
	batch[2].msg_hdr.msg_namelen = sizeof(self->addr);
	EXPECT_GE(count_batch_doorbells(self->fd), 1);
	ASSERT_OK(peer_receive(&self->peer, make_stream(1, 2, DATAGRAM_SIZE)));
	restore_connection();
}

/* The module is not called for the invalid header, so it cannot see that the batch has ended. */
TEST_F(cork, batch_may_end_with_an_invalid_header)
{
	prepare_batch(self->fd, &self->peer);
	batch[2].msg_hdr.msg_iov = NULL;
	ASSERT_EQ(2, sendmmsg(self->fd, batch, BATCH_SIZE, 0));
	ASSERT_OK(peer_receive(&self->peer, make_stream(1, 2, DATAGRAM_SIZE)));
	restore_connection();
}

/* No further call on the socket ends the delay of the last datagrams. */
TEST_F(cork, stream_ends_without_another_call)
{
	prepare_batch(self->fd, &self->peer);
	set_tunable("eager_frames", 1);
	for (unsigned int count = 100; count < 100 + ROUND_COUNT; count++) {
		ASSERT_OK(send_stream(self->fd, NULL, make_stream(0, count, DATAGRAM_SIZE), 0));
		ASSERT_OK(peer_receive(&self->peer, make_stream(0, count, DATAGRAM_SIZE)));
	}
	restore_connection();
}

TEST_HARNESS_MAIN
