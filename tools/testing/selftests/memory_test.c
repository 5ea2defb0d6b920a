// SPDX-License-Identifier: GPL-2.0
/* Guarantee 5 of Documentation/guarantees.rst: memory is bounded, and charged to the cgroup. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/fixture.h"

#define SENDER_COUNT 8
#define RCVBUF (64 * KIB)
#define DATAGRAM_SIZE (10 * KIB)
#define CGROUP "/sys/fs/cgroup/selftest"

/*
 * Sends up to @limit datagrams without blocking, and retries after a round trip until
 * no more are accepted. Returns the number accepted.
 */
static int send_until_full(int fd, const union address *to, unsigned int size, int limit)
{
	int count = 0, previous_count;

	do {
		previous_count = count;
		while (count < limit &&
		       !send_stream(fd, to, make_datagram(count, size), MSG_DONTWAIT))
			count++;
		check_ok(try_ping(*to));
	} while (count > previous_count);
	return count;
}

ON_EVERY_ROUTE(bound);

TEST_F(bound, receive_queue_holds_rcvbuf_and_one_datagram)
{
	long accepted_bytes = 0, waiting_bytes = 0;
	int fds[SENDER_COUNT];

	peer_set_rcvbuf(&self->peer, RCVBUF);
	for (int i = 0; i < SENDER_COUNT; i++) {
		fds[i] = open_route_socket(self->route);
		set_option(fds[i], SOL_SOCKET, SO_SNDBUF, RCVBUF / 2);
		accepted_bytes += send_until_full(fds[i], &self->peer.addr, DATAGRAM_SIZE,
						  1000) * DATAGRAM_SIZE;
	}
	for (int i = 0; i < SENDER_COUNT; i++) {
		EXPECT_LE(get_outq_bytes(fds[i]), RCVBUF + DATAGRAM_SIZE);
		waiting_bytes += get_outq_bytes(fds[i]);
	}
	EXPECT_LE(accepted_bytes - waiting_bytes, RCVBUF + DATAGRAM_SIZE);
	EXPECT_GT(accepted_bytes - waiting_bytes, 0);
}

TEST_F(bound, empty_datagrams_count)
{
	int count;

	peer_set_rcvbuf(&self->peer, SMALL_BUFFER);
	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER / 2);
	count = send_until_full(self->fd, &self->peer.addr, 0, 2 * SMALL_BUFFER);
	ASSERT_LT(count, 2 * SMALL_BUFFER);
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, count, 0)));
	ASSERT_OK(try_flush(self->fd));
}

ON_TWO_ROUTES(fair);

/* Each sender queues 32 datagrams, so serving one sender at a time would reach only two. */
TEST_F(fair, waiting_senders_are_served_round_robin)
{
	unsigned int ports[SENDER_COUNT], served_mask = 0;

	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER / 2);
	for (int i = 0; i < SENDER_COUNT; i++) {
		struct peer sender = open_route_peer(self->route);

		ASSERT_OK(peer_send(&sender, self->addr, make_stream(0, 32, 4 * KIB)));
		ports[i] = get_port(&sender.addr);
	}
	ASSERT_OK(try_ping(self->peer.addr));
	for (int round = 0; round < SENDER_COUNT * 8; round++) {
		union address from = {};
		socklen_t size = sizeof(from);

		check_syscall(recvfrom(self->fd, NULL, 0, 0, &from.sa, &size));
		for (int i = 0; i < SENDER_COUNT; i++)
			served_mask |= (unsigned int)(ports[i] == get_port(&from)) << i;
	}
	EXPECT_EQ((1U << SENDER_COUNT) - 1, served_mask);
}

static void enter_new_cgroup(void)
{
	run_shell("echo +memory > /sys/fs/cgroup/cgroup.subtree_control");
	rmdir(CGROUP);
	check_syscall(mkdir(CGROUP, 0755));
	write_number(CGROUP "/cgroup.procs", 0);
}

static long read_memory_current(void)
{
	return read_number(CGROUP "/memory.current");
}

ON_TWO_ROUTES(charge);

TEST_F(charge, waiting_datagram_counts_against_the_senders_cgroup)
{
	int fd;

	enter_new_cgroup();
	fd = open_route_socket(self->route);
	fill_oversize_slot(fd, &self->peer);
	ASSERT_LT(read_memory_current(), 4 * MIB);
	ASSERT_OK(send_stream(fd, &self->peer.addr, make_datagram(1, 8 * MIB), 0));
	EXPECT_GE(read_memory_current(), 8 * MIB);
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	EXPECT_TRUE(wait_until(read_memory_current() < 4 * MIB));
}

/* A local datagram stays charged to the sender's cgroup, as on a Unix socket. */
TEST_F(charge, unread_datagram_counts_against_the_receivers_cgroup)
{
	struct stream stream = make_datagram(0, 8 * MIB);
	union address local_addr;
	int fd;

	enter_new_cgroup();
	fd = open_route_socket(self->route);
	ASSERT_LT(read_memory_current(), 4 * MIB);
	local_addr = get_local_address(fd);
	ASSERT_OK(self->route->remote ? peer_deliver(&self->peer, local_addr, stream) :
		  send_stream(fd, &local_addr, stream, 0));
	EXPECT_GE(read_memory_current(), 8 * MIB);
	ASSERT_OK(try_recv_now(fd));
	EXPECT_TRUE(wait_until(read_memory_current() < 4 * MIB));
}

TEST_F(charge, ordinary_sends_pin_nothing)
{
	check_syscall(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){}));
	check_syscall(setuid(NOBODY));
	ASSERT_OK(send_stream(open_socket(), &self->peer.addr, make_datagram(0, MIB), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, MIB)));
}

TEST_HARNESS_MAIN
