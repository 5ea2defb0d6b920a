// SPDX-License-Identifier: GPL-2.0
/* Recycled memory and shared receive buffers: they stay charged, bounded and private. */
#include <linux/filter.h>

#include "lib/cgroup.h"
#include "lib/fixture.h"
#include "lib/scale.h"

#define MEMORY_MAX	(256 * MIB)
#define BULK_SIZE	(50 * KIB)
#define BULK_COUNT	160
#define BULK_BYTES	(BULK_COUNT * BULK_SIZE)
#define DENSE_SIZE	(125 * KIB)
#define VISIBLE_BYTES	65507
#define MAX_FRAME_BYTES	(128 * KIB)
/* For the test's own memory, and for the cgroup's per-CPU batches of charges. */
#define SLACK_BYTES	(2 * MIB)

static long read_shared_bytes(void)
{
	return read_cgroup_field("memory.stat", "sock");
}

/* Returns a socket in a new cgroup, with a receive buffer of @rcvbuf bytes. */
static int open_receiver(const struct route *route, int rcvbuf)
{
	int fd;

	enter_limited_cgroup(MEMORY_MAX);
	fd = open_route_socket(route);
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, rcvbuf / 2);
	return fd;
}

PAIR_FIXTURE(recycling);
ADD_ROUTE(recycling, remote4);

/* Each datagram fills most of a frame. A frame that is sent less than half full is copied. */
TEST_F(recycling, bulk_is_shared_and_charged_until_it_is_read)
{
	struct stream stream = make_stream(0, BULK_BYTES / DENSE_SIZE, DENSE_SIZE);
	int fd = open_receiver(self->route, 2 * BULK_BYTES);
	long copied_bytes = read_counter("copied_bytes");

	ASSERT_OK(peer_deliver(&self->peer, get_local_address(fd), stream));
	EXPECT_LT(read_counter("copied_bytes") - copied_bytes, BULK_BYTES * 3 / 4);
	EXPECT_GE(read_cgroup_value("memory.current"), BULK_BYTES);
	EXPECT_LT(read_cgroup_value("memory.current"), 2 * BULK_BYTES + SLACK_BYTES);
	ASSERT_OK(receive_stream(fd, nullptr, stream));
	EXPECT_TRUE(wait_until(read_cgroup_value("memory.current") < SLACK_BYTES));
}

/* The transport must not reuse a buffer for the second socket while the first refers to it. */
TEST_F(recycling, unread_datagrams_survive_other_traffic_and_the_connection)
{
	struct stream unread = make_stream(0, BULK_COUNT / 2, BULK_SIZE);
	struct stream other = make_stream(1000, scale_count(4 * BULK_COUNT), BULK_SIZE + 1);
	int fd = open_receiver(self->route, BULK_BYTES);

	ASSERT_OK(peer_deliver(&self->peer, get_local_address(fd), unread));
	peer_start_sending(&self->peer, self->addr, other);
	ASSERT_OK(receive_stream(self->fd, nullptr, other));
	ASSERT_OK(peer_wait(&self->peer));
	drop_connections();
	ASSERT_TRUE(wait_until(read_counter("live_ring_bytes") < MIB));
	ASSERT_OK(receive_stream(fd, nullptr, unread));
}

static long read_ring_bytes_after_datagram(struct peer *peer, int fd)
{
	check_ok(peer_deliver(peer, get_local_address(fd), make_datagram(0, 1)));
	check_ok(receive_stream(fd, nullptr, make_datagram(0, 1)));
	return read_counter("live_ring_bytes");
}

/* The stream leaves at least 4 MiB of detached buffers, and short frames need under 2 MiB. */
TEST_F(recycling, unshared_buffers_are_freed_on_a_busy_connection)
{
	struct stream stream = make_stream(0, 2 * BULK_COUNT, BULK_SIZE);
	int fd = open_receiver(self->route, 4 * BULK_BYTES);

	ASSERT_OK(peer_deliver(&self->peer, get_local_address(fd), stream));
	ASSERT_OK(receive_stream(fd, nullptr, stream));
	EXPECT_TRUE(wait_until(read_ring_bytes_after_datagram(&self->peer, fd) < 3 * MIB));
}

TEST_F(recycling, filter_sees_all_visible_bytes_of_shared_buffers)
{
	/* A load beyond the packet, which starts at the UDP header, drops the datagram. */
	struct sock_filter keep_all[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 8 + VISIBLE_BYTES - 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog program = { ARRAY_SIZE(keep_all), keep_all };
	struct stream stream = make_stream(0, BULK_BYTES / DENSE_SIZE / 2, DENSE_SIZE);
	int fd = open_receiver(self->route, BULK_BYTES);

	check_syscall(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
	ASSERT_OK(peer_deliver(&self->peer, get_local_address(fd), stream));
	EXPECT_GT(read_shared_bytes(), 0);
	ASSERT_OK(receive_stream(fd, nullptr, stream));
}

/* Each datagram has a frame of its own, and one copy, to this program. */
TEST_F(recycling, active_reader_shares_sparse_frames)
{
	const unsigned int size = 5000, count = 20;
	long copied_bytes = read_counter("copied_bytes");

	for (unsigned int i = 0; i < count; i++) {
		peer_start_sending(&self->peer, self->addr, make_datagram(i, size));
		ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(i, size)));
		ASSERT_OK(peer_wait(&self->peer));
	}
	EXPECT_LT(read_counter("copied_bytes") - copied_bytes, size * count * 3 / 2);
}

/* Each frame is mostly empty, and the socket is not being read, so its datagram must be copied. */
TEST_F(recycling, sparse_datagrams_pin_no_buffer)
{
	struct stream bulk = make_stream(0, BULK_COUNT / 4, BULK_SIZE);
	int fd = open_receiver(self->route, BULK_BYTES);

	ASSERT_OK(peer_deliver(&self->peer, self->addr, bulk));
	for (unsigned int i = 0; i < 100; i++)
		ASSERT_OK(peer_deliver(&self->peer, get_local_address(fd), make_datagram(i, 5000)));
	EXPECT_LT(read_cgroup_value("memory.current"), 100 * 8 * KIB + SLACK_BYTES / 2);
	ASSERT_OK(receive_stream(fd, nullptr, make_stream(0, 100, 5000)));
}

TEST_F(recycling, slow_reader_shares_at_most_twice_its_buffer)
{
	const unsigned int rcvbuf = 512 * KIB, size = 5000, count = scale_count(2000);
	int fd = open_receiver(self->route, rcvbuf);

	peer_start_sending(&self->peer, get_local_address(fd), make_stream(0, count, size));
	for (unsigned int i = 0; i < count; i++) {
		ASSERT_OK(receive_stream(fd, nullptr, make_datagram(i, size)));
		if (i % 10 == 0)
			ASSERT_LE(read_shared_bytes(), 2 * (rcvbuf + size) + 3 * MAX_FRAME_BYTES);
	}
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(recycling, sharing_stops_at_the_limit)
{
	struct stream stream = make_stream(0, 2 * BULK_COUNT, BULK_SIZE);
	int fd;

	enter_limited_cgroup(BULK_BYTES);
	fd = open_route_socket(self->route);
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, 4 * BULK_BYTES);
	peer_start_sending(&self->peer, get_local_address(fd), stream);
	ASSERT_TRUE(wait_until(read_cgroup_value("memory.current") > BULK_BYTES * 3 / 4));
	wait_for_stable_counter("rx_datagrams");
	/* An eighth is headroom, all of which this process may use for a time. */
	EXPECT_TRUE(wait_until(read_cgroup_value("memory.current") -
			       read_cgroup_field("memory.stat", "file") < BULK_BYTES * 15 / 16));
	ASSERT_OK(receive_stream(fd, nullptr, stream));
	ASSERT_OK(peer_wait(&self->peer));
	EXPECT_LE(read_cgroup_value("memory.peak"), BULK_BYTES);
}

PAIR_FIXTURE(pool);
ADD_ROUTE(pool, local4);

static void send_to_self(int fd, struct stream stream)
{
	union address addr = get_local_address(fd);

	check_ok(send_stream(fd, &addr, stream, 0));
	check_ok(receive_stream(fd, nullptr, stream));
}

TEST_F(pool, saves_allocations)
{
	long allocation_count = read_counter("allocations");

	for (unsigned int i = 0; i < 200; i++)
		send_to_self(self->fd, make_datagram(i, 5000));
	EXPECT_LT(read_counter("allocations") - allocation_count, 200);
}

TEST_F(pool, is_freed_while_the_socket_is_idle)
{
	int fd = open_receiver(self->route, 2 * BULK_BYTES);

	send_to_self(fd, make_stream(0, BULK_COUNT, BULK_SIZE));
	EXPECT_TRUE(wait_until(read_cgroup_value("memory.current") < SLACK_BYTES));
}

TEST_F(pool, shows_no_byte_of_an_earlier_datagram)
{
	static char data[BULK_SIZE], zeros[BULK_SIZE];

	for (unsigned int size = 200; size < BULK_SIZE; size *= 2) {
		send_to_self(self->fd, make_datagram(1, size));
		check_syscall(sendto(self->fd, zeros, size - 9, 0, (void *)&self->addr,
				     sizeof(self->addr)));
		ASSERT_EQ(size - 9, recv(self->fd, data, sizeof(data), 0));
		ASSERT_EQ(0, memcmp(data, zeros, sizeof(data)));
	}
}

/* The pool's memory is charged to the cgroup that the process has left. */
TEST_F(pool, is_not_used_by_a_sender_in_another_cgroup)
{
	struct stream stream = make_stream(0, 20, 5000);
	long allocation_count;

	enter_limited_cgroup(MEMORY_MAX);
	send_to_self(self->fd, stream);
	allocation_count = read_counter("allocations");
	send_to_self(self->fd, stream);
	EXPECT_EQ(2 * stream.count, read_counter("allocations") - allocation_count);
}

TEST_HARNESS_MAIN
