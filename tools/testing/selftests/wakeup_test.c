// SPDX-License-Identifier: GPL-2.0
/* Tests that no sender misses a wake-up or starves while minimum-size buffers fill and drain. */
#include <pthread.h>
#include <stdatomic.h>

#include "lib/fixture.h"

#define SENDER_COUNT 6
#define DATAGRAM_SIZE 1500

struct sender {
	pthread_t thread;
	int fd;
	union address to;
	struct stream stream;
	bool uses_poll;
	atomic_uint sent_count;
	unsigned int min_sent_at_end;	/* the lowest sent_count when this sender finished */
	int err;
};

static struct sender senders[SENDER_COUNT];

static int send_next_datagram(struct sender *sender)
{
	struct stream next = make_datagram(sender->sent_count, DATAGRAM_SIZE);
	int err;

	next.id = sender->stream.id;
	while ((err = send_stream(sender->fd, &sender->to, next,
				  sender->uses_poll ? MSG_DONTWAIT : 0)) == EAGAIN)
		if (!sender->uses_poll || poll_wait(sender->fd, POLLOUT) != POLLOUT)
			return ETIMEDOUT;
	sender->sent_count++;
	return err;
}

static void *run_sender(void *arg)
{
	struct sender *sender = arg;

	while (!sender->err && sender->sent_count < sender->stream.count)
		sender->err = send_next_datagram(sender);
	sender->min_sent_at_end = sender->sent_count;
	for (int i = 0; i < SENDER_COUNT; i++)
		if (senders[i].sent_count < sender->min_sent_at_end)
			sender->min_sent_at_end = senders[i].sent_count;
	return NULL;
}

ON_TWO_ROUTES(minimum_buffer);

TEST_F(minimum_buffer, wakes_blocked_and_polling_senders_fairly)
{
	struct stream stream = make_stream(0, scale_count(400), DATAGRAM_SIZE);

	peer_set_rcvbuf(&self->peer, 0);
	for (int i = 0; i < SENDER_COUNT; i++) {
		stream.id = i;
		senders[i].fd = open_route_socket(self->route);
		senders[i].to = self->peer.addr;
		senders[i].stream = stream;
		senders[i].uses_poll = i % 2;
		set_option(senders[i].fd, SOL_SOCKET, SO_SNDBUF, 0);
		set_timeout(senders[i].fd, SO_SNDTIMEO, get_wait_timeout_ms());
		check_ok(pthread_create(&senders[i].thread, NULL, run_sender, &senders[i]));
	}
	for (int i = 0; i < SENDER_COUNT; i++)
		ASSERT_TRUE(wait_until(senders[i].sent_count));
	peer_start_receiving_many(&self->peer, SENDER_COUNT, stream);
	for (int i = 0; i < SENDER_COUNT; i++) {
		pthread_join(senders[i].thread, NULL);
		ASSERT_OK(senders[i].err);
		EXPECT_GT(senders[i].min_sent_at_end, stream.count / 4);
	}
	ASSERT_OK(peer_wait(&self->peer));
}

PAIR_FIXTURE(idle);
ADD_ROUTE(idle, remote4);

/* heartbeat_ms is long, because a probe's completion would hide a lost interrupt. */
TEST_F(idle, each_frame_interrupts)
{
	ASSERT_OK(try_ping(self->peer.addr));
	set_tunable("heartbeat_ms", 60000);
	for (int i = 0; i < 10; i++) {
		ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(i, 8)));
		ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(i, 8)));
		usleep(20000);
	}
	restore_tunables();
	drop_connections();
}

TEST_HARNESS_MAIN
