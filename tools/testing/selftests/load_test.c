// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 1 of Documentation/guarantees.rst: each datagram is delivered once, intact
 * and in order. Tests this under load and across reconnects.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "lib/fixture.h"

#define THREAD_COUNT 8
#define SOCKET_COUNT 400

struct worker {
	pthread_t thread;
	int fd;
	const union address *to;
	struct stream stream;
	atomic_uint *receive_counts;
	int err;
};

static void *run_sender(void *arg)
{
	struct worker *worker = arg;

	worker->err = send_stream(worker->fd, worker->to, worker->stream, 0);
	return NULL;
}

/* Receives stream.count datagrams in any order, and fails on an invalid or duplicate one. */
static void *run_receiver(void *arg)
{
	struct worker *worker = arg;
	unsigned int words[KIB];

	for (unsigned int i = 0; i < worker->stream.count && !worker->err; i++) {
		size_t size = check_syscall(recv(worker->fd, words, sizeof(words), 0));

		if (words[0] >= THREAD_COUNT * worker->stream.count ||
		    !is_valid_payload(words, size, make_datagram(words[0], worker->stream.size)) ||
		    worker->receive_counts[words[0]]++)
			worker->err = EBADMSG;
	}
	return NULL;
}

static int run_workers(struct worker prototype, void *(*thread_function)(void *))
{
	struct worker workers[THREAD_COUNT];
	int err = 0;

	for (int i = 0; i < THREAD_COUNT; i++) {
		workers[i] = prototype;
		workers[i].stream.id = i;
		check_ok(pthread_create(&workers[i].thread, NULL, thread_function, &workers[i]));
	}
	for (int i = 0; i < THREAD_COUNT; i++) {
		pthread_join(workers[i].thread, NULL);
		if (!err)
			err = workers[i].err;
	}
	return err;
}

static int exchange_with_peer(int fd, struct peer *peer, struct stream stream)
{
	int err;

	peer_start_exchange(peer, get_local_address(fd), stream);
	err = exchange_stream(fd, &peer->addr, stream);
	if (err)
		return err;
	return peer_wait(peer);
}

ON_TWO_ROUTES(load);

TEST_F(load, threads_share_a_sender)
{
	struct stream stream = { .count = scale_count(200), .size = 8, .size_step = 97 };
	struct worker prototype = { .fd = self->fd, .to = &self->peer.addr, .stream = stream };

	peer_start_receiving_many(&self->peer, THREAD_COUNT, stream);
	ASSERT_OK(run_workers(prototype, run_sender));
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(load, threads_share_a_receiver)
{
	static atomic_uint receive_counts[THREAD_COUNT * 1000];
	struct worker prototype = {
		.fd = self->fd, .stream = make_stream(0, scale_count(1000), 500),
	};

	prototype.receive_counts = receive_counts;
	peer_start_sending(&self->peer, self->addr,
			   make_stream(0, THREAD_COUNT * prototype.stream.count, 500));
	ASSERT_OK(run_workers(prototype, run_receiver));
	ASSERT_OK(peer_wait(&self->peer));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(load, many_sockets_send_to_one)
{
	unsigned int count = scale_count(SOCKET_COUNT);
	int fds[SOCKET_COUNT];

	peer_start_receiving_many(&self->peer, count, make_stream(0, 10, 1000));
	for (unsigned int i = 0; i < count * 10; i++) {
		struct stream stream = make_datagram(i / count, 1000);

		stream.id = i % count;
		if (i < count)
			fds[i] = open_route_socket(self->route);
		ASSERT_OK(send_stream(fds[stream.id], &self->peer.addr, stream, 0));
	}
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(load, one_socket_sends_to_many)
{
	unsigned int count = scale_count(SOCKET_COUNT);
	int fds[SOCKET_COUNT];

	for (unsigned int i = 0; i < count; i++) {
		fds[i] = open_route_socket(self->route);
		ASSERT_OK(peer_send(&self->peer, get_local_address(fds[i]),
				    make_stream(i, 3, 1000)));
	}
	for (unsigned int i = 0; i < count; i++)
		ASSERT_OK(receive_stream(fds[i], NULL, make_stream(i, 3, 1000)));
}

TEST_F(load, short_lived_sockets_all_deliver)
{
	unsigned int count = scale_count(1000);

	peer_start_receiving_many(&self->peer, count, make_stream(0, 2, 100));
	for (unsigned int i = 0; i < count; i++) {
		struct stream stream = { .count = 2, .size = 100, .id = i };
		int fd = open_socket();

		ASSERT_OK(send_stream(fd, &self->peer.addr, stream, 0));
		close(fd);
	}
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(load, both_directions_saturated)
{
	ASSERT_OK(exchange_with_peer(self->fd, &self->peer,
				     make_stream(0, scale_count(30000), 64)));
	ASSERT_OK(exchange_with_peer(self->fd, &self->peer,
				     make_stream(0, scale_count(1000), 8 * KIB)));
	ASSERT_OK(exchange_with_peer(self->fd, &self->peer, make_stream(0, scale_count(8), MIB)));
}

TEST_F(load, both_directions_saturated_with_minimum_buffers)
{
	struct stream stream = { .count = scale_count(1000), .size = 32 * KIB, .mixed = true };

	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, 0);
	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, 0);
	peer_set_rcvbuf(&self->peer, 0);
	ASSERT_OK(exchange_with_peer(self->fd, &self->peer, stream));
}

PAIR_FIXTURE(reconnect);
ADD_ROUTE(reconnect, remote4);
ADD_ROUTE(reconnect, remote6);

/* Resets the connection at the local end, the remote end or both, depending on @round. */
static void reset_connection(struct peer *remote, unsigned int round)
{
	bool reset_remote = round % 3 != 0, reset_local = round % 3 != 1;

	if (reset_remote)
		peer_start(remote, (struct peer_request){ .op = PEER_DROP_CONNECTIONS });
	if (reset_local)
		drop_connections();
	if (reset_remote)
		check_ok(peer_wait(remote));
}

TEST_F(reconnect, in_mid_stream_loses_nothing)
{
	struct stream stream = { .count = 12 * 60, .size = 128 * KIB, .mixed = true };
	struct peer remote = open_route_peer(self->route);
	long connect_count = read_counter("connects");

	peer_start_exchange(&self->peer, self->addr, stream);
	stream.count = 60;
	for (unsigned int round = 0; round < 12; round++, stream.first += stream.count) {
		ASSERT_OK(send_stream(self->fd, &self->peer.addr, stream, 0));
		reset_connection(&remote, round);
		ASSERT_OK(receive_stream(self->fd, NULL, stream));
	}
	ASSERT_OK(peer_wait(&self->peer));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_GT(read_counter("connects"), connect_count + 1);
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
}

TEST_F(reconnect, in_mid_datagram_loses_nothing)
{
	struct stream stream = make_datagram(0, RDGRAM_MAX_DATAGRAM);
	long frame_count;

	ASSERT_OK(try_ping(self->peer.addr));
	frame_count = read_counter("tx_frames");
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, stream, 0));
	ASSERT_TRUE(wait_until(read_counter("tx_frames") > frame_count + 16));
	drop_connections();
	ASSERT_OK(peer_receive(&self->peer, stream));
	ASSERT_OK(try_flush(self->fd));
}

TEST_F(reconnect, keeps_a_stalled_sender_waiting)
{
	struct peer remote = open_route_peer(self->route);

	stall_flow(self->fd, &self->peer);
	for (unsigned int round = 0; round < 3; round++) {
		reset_connection(&remote, round);
		ASSERT_OK(try_ping(self->peer.addr));
	}
	ASSERT_OK(drain_stalled_flow(&self->peer));
	ASSERT_OK(try_flush(self->fd));
}

TEST_HARNESS_MAIN
