// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 5 of Documentation/guarantees.rst: at memory.max senders wait, no datagram
 * is lost, and no process is killed.
 */
#include <fcntl.h>
#include <sys/epoll.h>

#include "lib/cgroup.h"
#include "lib/fixture.h"
#include "lib/group.h"
#include "lib/scale.h"

#define MEMORY_MAX	(16 * MIB)
#define HEADROOM	(MEMORY_MAX / 8)
#define IDLE_SOCKETS	1000
#define DATAGRAM_SIZE	(32 * KIB)
#define MEMBER_COUNT	50
/*
 * Every host that runs the lab has this file, and it is larger than the memory.max
 * that it fills.
 */
#define LARGE_FILE	"/host/usr/bin/qemu-system-x86_64"

static bool is_peak_within_limit(void)
{
	long peak = read_cgroup_value("memory.peak");
	long oom_count = read_cgroup_field("memory.events", "oom");

	if (peak <= read_cgroup_value("memory.max") + DATAGRAM_SIZE && !oom_count)
		return true;
	fprintf(stderr, "# memory.peak is %ld, memory.max %ld, with %ld OOM events\n", peak,
		read_cgroup_value("memory.max"), oom_count);
	return false;
}

/* Returns the sockets, once their cgroup is full. Socket N is sent datagram N. */
static int *flood_idle_sockets(struct peer *peer, union address host)
{
	int *fds;

	enter_limited_cgroup(MEMORY_MAX);
	fds = open_bound_sockets(replace_port(host, FIRST_PORT), IDLE_SOCKETS, 1);
	for (int i = 0; i < IDLE_SOCKETS; i++)
		check_ok(peer_send(peer, replace_port(host, FIRST_PORT + i),
				   make_datagram(i, DATAGRAM_SIZE)));
	peer_start(peer, (struct peer_request){ .op = PEER_FLUSH });
	wait_for_stable_counter("rx_datagrams");
	return fds;
}

PAIR_FIXTURE(receiver);
ADD_ROUTE(receiver, remote4);

/* The last 50 are read first, so those reads block while the other sockets hold the memory. */
TEST_F(receiver, idle_sockets_block_the_sender_until_read)
{
	int *fds = flood_idle_sockets(&self->peer, self->addr);

	ASSERT_TRUE(is_peak_within_limit());
	EXPECT_TRUE(peer_is_busy(&self->peer));
	EXPECT_GT(read_cgroup_value("memory.current"), MEMORY_MAX / 2);
	EXPECT_LT(read_cgroup_value("memory.current"), MEMORY_MAX - HEADROOM / 2);
	for (int i = 0; i < IDLE_SOCKETS; i++) {
		int index = (i + IDLE_SOCKETS - 50) % IDLE_SOCKETS;

		set_timeout(fds[index], SO_RCVTIMEO, get_wait_timeout_ms());
		ASSERT_OK(receive_stream(fds[index], nullptr, make_datagram(index, DATAGRAM_SIZE)));
	}
	ASSERT_OK(peer_wait(&self->peer));
	EXPECT_TRUE(is_peak_within_limit());
	close_sockets(fds, IDLE_SOCKETS);
}

TEST_F(receiver, idle_sockets_are_drained_through_epoll)
{
	int *fds = flood_idle_sockets(&self->peer, self->addr);
	int epoll_fd = check_syscall(epoll_create1(0));
	struct epoll_event event = { .events = EPOLLIN };

	ASSERT_TRUE(is_peak_within_limit());
	for (event.data.u32 = 0; event.data.u32 < IDLE_SOCKETS; event.data.u32++)
		check_syscall(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fds[event.data.u32], &event));
	for (int i = 0; i < IDLE_SOCKETS; i++) {
		ASSERT_EQ(1, epoll_wait(epoll_fd, &event, 1, get_wait_timeout_ms()));
		ASSERT_OK(receive_stream(fds[event.data.u32], nullptr,
					 make_datagram(event.data.u32, DATAGRAM_SIZE)));
	}
	ASSERT_OK(peer_wait(&self->peer));
	EXPECT_EQ(0, epoll_wait(epoll_fd, &event, 1, 0));
	EXPECT_TRUE(is_peak_within_limit());
	close_sockets(fds, IDLE_SOCKETS);
}

static void fill_page_cache(void)
{
	static char block[256 * KIB];
	int fd = check_syscall(open(LARGE_FILE, O_RDONLY));

	check_ok(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	while (!read_cgroup_field("memory.events", "max") &&
	       check_syscall(read(fd, block, sizeof(block))))
		;
	close(fd);
}

/* No reader waits, so the arrival itself must start the reclaim. */
TEST_F(receiver, page_cache_is_reclaimed_for_an_arrival)
{
	struct stream stream = make_datagram(0, 2 * MIB);
	int fd;

	enter_limited_cgroup(6 * MIB);
	fd = open_route_socket(self->route);
	fill_page_cache();
	ASSERT_GT(read_cgroup_value("memory.current"), 5 * MIB);
	ASSERT_OK(peer_send(&self->peer, get_local_address(fd), stream));
	ASSERT_TRUE(wait_until(get_next_size(fd) == (int)stream.size));
	ASSERT_OK(receive_stream(fd, nullptr, stream));
	EXPECT_TRUE(is_peak_within_limit());
}

/* Both datagrams exceed SO_RCVBUF, so both need the receive queue's single oversize slot. */
TEST_F(receiver, datagram_that_never_fits_blocks_no_other_sender)
{
	struct peer other = open_route_peer(self->route);
	struct stream stream = make_datagram(0, 256 * KIB);
	int fd;

	enter_limited_cgroup(4 * MIB);
	fd = open_route_socket(self->route);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, 64 * KIB);
	ASSERT_OK(peer_send(&self->peer, get_local_address(fd), make_datagram(0, 8 * MIB)));
	/* The ping's reply arrives after the start of that datagram. */
	ASSERT_OK(try_ping(self->peer.addr));
	ASSERT_OK(peer_send(&other, get_local_address(fd), stream));
	ASSERT_TRUE(wait_until(get_next_size(fd) == (int)stream.size));
	ASSERT_OK(receive_stream(fd, nullptr, stream));
}

ON_TWO_ROUTES(limit);

TEST_F(limit, group_members_block_the_sender)
{
	struct stream stream = make_stream(0, 1000, 8);
	int *members;

	enter_limited_cgroup(4 * MIB);
	members = open_group_members(self->peer.addr, MEMBER_COUNT);
	ASSERT_OK(peer_send(&self->peer, get_group_address(self->peer.addr), stream));
	wait_for_stable_counter("live_buffers");
	ASSERT_TRUE(is_peak_within_limit());
	for (unsigned int sequence = 0; sequence < stream.count; sequence++)
		for (int i = 0; i < MEMBER_COUNT; i++)
			ASSERT_OK(receive_stream(members[i], nullptr, make_datagram(sequence, 8)));
	ASSERT_OK(peer_call(&self->peer, PEER_FLUSH));
	EXPECT_TRUE(is_peak_within_limit());
	close_sockets(members, MEMBER_COUNT);
}

/* SO_SNDBUF is far above memory.max, so only the cgroup limits this socket. */
static int open_limited_sender(const struct route *route, struct peer *peer)
{
	int fd;

	enter_limited_cgroup(MEMORY_MAX / 2);
	fd = open_route_socket(route);
	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, 4 * MEMORY_MAX);
	fill_oversize_slot(fd, peer);
	return fd;
}

TEST_F(limit, nonblocking_sender_gets_eagain)
{
	int fd = open_limited_sender(self->route, &self->peer);
	struct stream stream = make_stream(1, MEMORY_MAX / DATAGRAM_SIZE, DATAGRAM_SIZE);

	ASSERT_EQ(EAGAIN, send_stream(fd, &self->peer.addr, stream, MSG_DONTWAIT));
	EXPECT_TRUE(is_peak_within_limit());
	stream.count = get_outq_bytes(fd) / DATAGRAM_SIZE;
	EXPECT_GT(stream.count * DATAGRAM_SIZE, MEMORY_MAX / 8);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&self->peer, stream));
	EXPECT_EQ(POLLOUT, poll_wait(fd, POLLOUT));
	ASSERT_OK(try_flush(fd));
}

TEST_F(limit, blocking_sender_waits_for_the_reader)
{
	int fd = open_limited_sender(self->route, &self->peer);
	struct stream stream = make_stream(1, 3 * MEMORY_MAX / 4 / DATAGRAM_SIZE, DATAGRAM_SIZE);
	pid_t sender = check_syscall(fork());

	if (!sender)
		_exit(send_stream(fd, &self->peer.addr, stream, 0));
	wait_for_stable_counter("tx_datagrams");
	ASSERT_EQ(0, waitpid(sender, nullptr, WNOHANG));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&self->peer, stream));
	ASSERT_OK(wait_for_exit(sender));
	EXPECT_TRUE(is_peak_within_limit());
}

HOST_FIXTURE(local_ping);

TEST_F(local_ping, unread_replies_are_charged_to_the_caller)
{
	union address ping_addr = parse_address("127.0.0.1", 0);
	long memory_max = 4 * MIB, reply_count = 0;
	int fd, err;

	enter_limited_cgroup(memory_max);
	fd = open_socket();
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, 4 * memory_max);
	/* A reply occupies more than 64 bytes. */
	do {
		err = send_stream(fd, &ping_addr, make_datagram(0, 0), 0);
	} while (!err && ++reply_count < memory_max / 64);
	ASSERT_EQ(ENOMEM, err);
	EXPECT_GT(read_cgroup_value("memory.current"), memory_max / 2);
	EXPECT_TRUE(is_peak_within_limit());
	ASSERT_OK(receive_stream(fd, nullptr, make_stream(0, reply_count, 0)));
	EXPECT_EQ(EAGAIN, try_recv_now(fd));
	EXPECT_TRUE(wait_until(!try_ping(ping_addr)));
}

TEST_HARNESS_MAIN
