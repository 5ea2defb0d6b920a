// SPDX-License-Identifier: GPL-2.0
/* Tests the system calls and flags that send and receive datagrams. */
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "lib/fixture.h"

#define BATCH_SIZE 8
#define TIMEOUT_MS 30
/* A timeout may expire up to one tick early. */
#define TICK_MS 10

static char buffer[128 * KIB];

ON_EVERY_ROUTE(io);

TEST_F(io, read_and_write)
{
	ssize_t size;

	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	ASSERT_EQ(300, write(self->fd, alloc_payload(make_datagram(1, 300)), 300));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, 300)));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(2, 2, 200)));
	size = check_syscall(read(self->fd, buffer, sizeof(buffer)));
	EXPECT_TRUE(is_valid_payload(buffer, size, make_datagram(2, 200)));
}

TEST_F(io, vectors_make_one_datagram)
{
	struct stream stream = make_datagram(1, 100001);
	char *data = alloc_payload(stream);
	struct iovec send_iov[] = {
		{ data, 1 }, { NULL, 0 }, { data + 1, 70000 }, { data + 70001, 30000 },
	};
	struct iovec receive_iov[] = { { buffer, 4097 }, { NULL, 0 }, { buffer + 4097, 100000 } };

	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	ASSERT_EQ(stream.size, writev(self->fd, send_iov, ARRAY_SIZE(send_iov)));
	ASSERT_OK(peer_receive(&self->peer, stream));
	ASSERT_OK(peer_send(&self->peer, self->addr, stream));
	EXPECT_TRUE(is_valid_payload(buffer, check_syscall(readv(self->fd, receive_iov,
								 ARRAY_SIZE(receive_iov))),
				     stream));
	free(data);
}

TEST_F(io, batches)
{
	struct mmsghdr batch[BATCH_SIZE] = {};
	struct iovec iov[BATCH_SIZE];

	for (int i = 0; i < BATCH_SIZE; i++) {
		iov[i] = (struct iovec){ alloc_payload(make_datagram(i, 500)), 500 };
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &iov[i], .msg_iovlen = 1 };
	}
	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	ASSERT_EQ(BATCH_SIZE, sendmmsg(self->fd, batch, BATCH_SIZE, 0));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, BATCH_SIZE, 500)));

	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(50, BATCH_SIZE - 1, 400)));
	ASSERT_EQ(BATCH_SIZE - 1, recvmmsg(self->fd, batch, BATCH_SIZE, MSG_WAITFORONE, NULL));
	for (int i = 0; i < BATCH_SIZE - 1; i++)
		EXPECT_TRUE(is_valid_payload(iov[i].iov_base, batch[i].msg_len,
					     make_datagram(50 + i, 400)));
}

TEST_F(io, empty_datagrams_are_delivered)
{
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 2, 0)));
	EXPECT_EQ(POLLIN, poll_now(self->fd, POLLIN));
	ASSERT_OK(receive_stream(self->fd, NULL, make_stream(0, 2, 0)));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(io, peek_leaves_the_datagram)
{
	struct stream stream = make_datagram(1, 70000);

	ASSERT_OK(peer_send(&self->peer, self->addr, stream));
	EXPECT_EQ(stream.size, recv(self->fd, NULL, 0, MSG_PEEK | MSG_TRUNC));
	EXPECT_EQ(10, recv(self->fd, buffer, 10, MSG_PEEK));
	EXPECT_TRUE(is_valid_payload(buffer, check_syscall(recv(self->fd, buffer, 80000, MSG_PEEK)),
				     stream));
	ASSERT_OK(receive_stream(self->fd, NULL, stream));
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT)));
}

TEST_F(io, short_buffer_truncates)
{
	struct iovec iov = { buffer, 100 };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };

	ASSERT_OK(peer_send(&self->peer, self->addr, make_stream(0, 4, 5000)));
	EXPECT_TRUE(is_valid_payload(buffer, check_syscall(recvmsg(self->fd, &msg, 0)),
				     make_datagram(0, 100)));
	EXPECT_TRUE(msg.msg_flags & MSG_TRUNC);
	EXPECT_EQ(5000, recvmsg(self->fd, &msg, MSG_TRUNC));
	EXPECT_EQ(0, buffer[100]);
	EXPECT_EQ(0, recvfrom(self->fd, NULL, 0, 0, NULL, NULL));
	iov.iov_len = 5000;
	EXPECT_TRUE(is_valid_payload(buffer, check_syscall(recvmsg(self->fd, &msg, 0)),
				     make_datagram(3, 5000)));
	EXPECT_FALSE(msg.msg_flags & MSG_TRUNC);
}

TEST_F(io, flags_never_merge_or_delay_datagrams)
{
	static const int flags[] = { MSG_EOR, MSG_NOSIGNAL, MSG_DONTWAIT, MSG_MORE };
	ssize_t size;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_stream(0, 3, 50), flags[i]));
		ASSERT_OK(peer_receive(&self->peer, make_stream(0, 3, 50)));
	}
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 2, 50)));
	size = check_syscall(recv(self->fd, buffer, 100, MSG_WAITALL));
	EXPECT_TRUE(is_valid_payload(buffer, size, make_datagram(0, 50)));
}

TEST_F(io, msg_oob_is_refused)
{
	EXPECT_EQ(EOPNOTSUPP,
		  send_stream(self->fd, &self->peer.addr, make_datagram(0, 1), MSG_OOB));
}

TEST_F(io, fionread_is_the_next_size)
{
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 70000)));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 11)));
	EXPECT_EQ(70000, get_next_size(self->fd));
	ASSERT_OK(try_recv_now(self->fd));
	EXPECT_EQ(11, get_next_size(self->fd));
	ASSERT_OK(try_recv_now(self->fd));
	EXPECT_EQ(0, get_next_size(self->fd));
}

TEST_F(io, siocoutq_is_the_undelivered_bytes)
{
	fill_oversize_slot(self->fd, &self->peer);
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_stream(1, 3, OVERSIZE_BYTES), 0));
	EXPECT_EQ(3 * OVERSIZE_BYTES, get_outq_bytes(self->fd));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, 4, OVERSIZE_BYTES)));
	EXPECT_TRUE(wait_until(get_outq_bytes(self->fd) == 0));
}

TEST_F(io, receive_ends_on_timeout_signal_or_nonblock)
{
	long start_ms = get_time_ms();

	set_timeout(self->fd, SO_RCVTIMEO, TIMEOUT_MS);
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, 0)));
	EXPECT_GE(get_time_ms() - start_ms, TIMEOUT_MS - TICK_MS);
	set_timeout(self->fd, SO_RCVTIMEO, 0);
	start_signal_timer();
	EXPECT_EQ(EINTR, get_errno(recv(self->fd, NULL, 0, 0)));
	stop_signal_timer();
	check_syscall(fcntl(self->fd, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, 0)));
}

TEST_F(io, send_ends_on_timeout_signal_or_nonblock_and_sends_nothing)
{
	const union address *to = &self->peer.addr;
	long start_ms;

	stall_flow(self->fd, &self->peer);
	EXPECT_EQ(EAGAIN, send_stream(self->fd, to, make_datagram(7, 100), MSG_DONTWAIT));
	start_signal_timer();
	EXPECT_EQ(EINTR, send_stream(self->fd, to, make_datagram(7, 100), 0));
	stop_signal_timer();
	set_timeout(self->fd, SO_SNDTIMEO, TIMEOUT_MS);
	start_ms = get_time_ms();
	EXPECT_EQ(EAGAIN, send_stream(self->fd, to, make_datagram(7, 100), 0));
	EXPECT_GE(get_time_ms() - start_ms, TIMEOUT_MS - TICK_MS);
	set_timeout(self->fd, SO_SNDTIMEO, 0);
	check_syscall(fcntl(self->fd, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(EAGAIN, send_stream(self->fd, to, make_datagram(7, 100), 0));

	ASSERT_OK(drain_stalled_flow(&self->peer));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
}

static long long get_realtime_us(void)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	return now.tv_sec * 1000000LL + now.tv_usec;
}

/* The next datagram's timestamp in microseconds, or -1. Both formats are a pair of longs. */
static long long read_timestamp_us(int fd, int option)
{
	long control[CMSG_SPACE(sizeof(struct timespec)) / sizeof(long)];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	const long *timestamp;

	check_syscall(recvmsg(fd, &msg, 0));
	timestamp = find_cmsg(&msg, SOL_SOCKET, option, sizeof(struct timespec));
	if (!timestamp)
		return -1;
	return timestamp[0] * 1000000LL + timestamp[1] / (option == SO_TIMESTAMPNS ? 1000 : 1);
}

TEST_F(io, timestamps_give_the_arrival_time)
{
	static const int options[] = { SO_TIMESTAMP, SO_TIMESTAMPNS };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		long long before_us = get_realtime_us(), queued_us, timestamp;

		set_option(self->fd, SOL_SOCKET, options[i], 1);
		ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 8)));
		queued_us = get_realtime_us();
		timestamp = read_timestamp_us(self->fd, options[i]);
		EXPECT_GE(timestamp, before_us);
		EXPECT_LE(timestamp, queued_us);
	}
}

TEST_F(io, busy_polling_receives_and_times_out)
{
	set_option(self->fd, SOL_SOCKET, SO_BUSY_POLL, 200);
	peer_start_sending(&self->peer, self->addr, make_stream(0, 50, 64));
	ASSERT_OK(receive_stream(self->fd, NULL, make_stream(0, 50, 64)));
	ASSERT_OK(peer_wait(&self->peer));
	set_timeout(self->fd, SO_RCVTIMEO, TIMEOUT_MS);
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, 0)));
}

TEST_F(io, dup_and_fork_share_one_order)
{
	int dup_fd = check_syscall(dup(self->fd));
	pid_t child;

	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(0, 100), 0));
	close(self->fd);
	child = check_syscall(fork());
	if (!child)
		_exit(send_stream(dup_fd, &self->peer.addr, make_datagram(1, 100), 0));
	ASSERT_OK(wait_for_exit(child));
	ASSERT_OK(send_stream(dup_fd, &self->peer.addr, make_datagram(2, 100), 0));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, 3, 100)));
	EXPECT_TRUE(is_same_address(self->addr, self->peer.last_source));
}

TEST_F(io, shutdown_for_writing_still_delivers_and_receives)
{
	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	stall_flow(self->fd, &self->peer);
	ASSERT_OK(get_errno(shutdown(self->fd, SHUT_WR)));
	EXPECT_EQ(EPIPE, send_stream(self->fd, NULL, make_datagram(2, 8), MSG_NOSIGNAL));
	ASSERT_OK(drain_stalled_flow(&self->peer));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_datagram(3, 8)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(3, 8)));
}

TEST_F(io, shutdown_for_reading_ends_after_the_queue)
{
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 8)));
	EXPECT_EQ(EINVAL, get_errno(shutdown(self->fd, 7)));
	EXPECT_EQ(ENOTCONN, get_errno(shutdown(self->fd, SHUT_RD)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 8)));
	EXPECT_EQ(0, recv(self->fd, buffer, 8, 0));
	EXPECT_EQ(POLLIN | POLLRDHUP, poll_now(self->fd, POLLIN | POLLRDHUP));
	EXPECT_EQ(ENOTCONN, get_errno(shutdown(self->fd, SHUT_WR)));
	EXPECT_EQ(POLLHUP, poll_now(self->fd, 0));
}

TEST_F(io, shutdown_wakes_readers_and_writers)
{
	pid_t reader, writer;

	stall_flow(self->fd, &self->peer);
	reader = check_syscall(fork());
	if (!reader)
		_exit(recv(self->fd, buffer, 8, 0) != 0);
	writer = check_syscall(fork());
	if (!writer)
		_exit(send_stream(self->fd, &self->peer.addr, make_datagram(2, 8), MSG_NOSIGNAL));
	ASSERT_TRUE(wait_until(is_sleeping(reader) && is_sleeping(writer)));
	shutdown(self->fd, SHUT_RDWR);
	EXPECT_EQ(0, wait_for_exit(reader));
	EXPECT_EQ(EPIPE, wait_for_exit(writer));
}

TEST_HARNESS_MAIN
