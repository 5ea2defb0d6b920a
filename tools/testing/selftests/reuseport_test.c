// SPDX-License-Identifier: GPL-2.0
/* Tests SO_REUSEPORT and RDGRAM_REUSEPORT: several sockets on one port. */
#include <sys/utsname.h>

#include "lib/fixture.h"

#define MEMBER_COUNT 4
#define SENDER_COUNT 12
#define PORT 4300

static int open_reuseport_socket(void)
{
	int fd = open_socket();

	set_option(fd, SOL_RDGRAM, RDGRAM_REUSEPORT, 1);
	return fd;
}

HOST_FIXTURE(sharing);

TEST_F(sharing, needs_the_option_on_both_sockets)
{
	union address shared = parse_address("127.0.0.1", PORT);
	union address exclusive = replace_port(shared, PORT + 1);

	ASSERT_OK(try_bind(open_reuseport_socket(), shared));
	EXPECT_EQ(EADDRINUSE, try_bind(self->fd, shared));
	ASSERT_OK(try_bind(self->fd, exclusive));
	EXPECT_EQ(EADDRINUSE, try_bind(open_reuseport_socket(), exclusive));
}

TEST_F(sharing, needs_the_same_user)
{
	union address addr = parse_address("127.0.0.1", PORT);

	ASSERT_OK(try_bind(open_reuseport_socket(), addr));
	check_syscall(setuid(NOBODY));
	EXPECT_EQ(EADDRINUSE, try_bind(open_reuseport_socket(), addr));
}

/* Linux 6.1 does not pass SO_REUSEPORT to a family, and may refuse it. */
TEST_F(sharing, generic_name_works_or_is_refused)
{
	union address addr = parse_address("127.0.0.1", PORT);
	int err = try_set_option(self->fd, SOL_SOCKET, SO_REUSEPORT, 1);
	struct utsname kernel;

	check_syscall(uname(&kernel));
	if (err && !strncmp(kernel.release, "6.1.", 4)) {
		EXPECT_EQ(EOPNOTSUPP, err);
		return;
	}
	ASSERT_OK(err);
	EXPECT_EQ(1, get_option(self->fd, SOL_SOCKET, SO_REUSEPORT));
	ASSERT_OK(try_bind(self->fd, addr));
	EXPECT_EQ(0, try_bind(open_reuseport_socket(), addr));
}

ON_EVERY_ROUTE(group);

static void open_members(struct pollfd *members, union address addr)
{
	for (int i = 0; i < MEMBER_COUNT; i++) {
		members[i] = (struct pollfd){ .fd = open_reuseport_socket(), .events = POLLIN };
		check_ok(try_bind(members[i].fd, addr));
	}
}

/* Returns the index of the only readable member, or -1 unless there is exactly one. */
static int find_only_readable(struct pollfd *members)
{
	if (poll(members, MEMBER_COUNT, 0) == 1)
		for (int i = 0; i < MEMBER_COUNT; i++)
			if (members[i].revents)
				return i;
	return -1;
}

TEST_F(group, senders_are_spread_and_each_stays_with_one_receiver)
{
	union address addr = replace_port(self->addr, PORT);
	struct pollfd members[MEMBER_COUNT];
	unsigned int used_mask = 0;

	open_members(members, addr);
	for (int i = 0; i < SENDER_COUNT || __builtin_popcount(used_mask) < 2; i++) {
		int reader;

		ASSERT_LT(i, 4 * SENDER_COUNT);
		ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
		peer_bind(&self->peer, replace_port(self->peer.addr, 0));
		ASSERT_OK(peer_deliver(&self->peer, addr, make_stream(0, 3, 100)));
		ASSERT_OK(peer_deliver(&self->peer, addr, make_stream(3, 3, 100)));
		reader = find_only_readable(members);
		ASSERT_GE(reader, 0);
		ASSERT_OK(receive_stream(members[reader].fd, NULL, make_stream(0, 6, 100)));
		used_mask |= 1U << reader;
	}
}

TEST_F(group, sender_keeps_its_receiver_when_others_bind)
{
	union address addr = replace_port(self->addr, PORT);
	struct pollfd later_members[MEMBER_COUNT];
	int first = open_reuseport_socket();

	ASSERT_OK(try_bind(first, addr));
	ASSERT_OK(peer_deliver(&self->peer, addr, make_datagram(0, 100)));
	open_members(later_members, addr);
	ASSERT_OK(peer_deliver(&self->peer, addr, make_datagram(1, 100)));
	ASSERT_EQ(0, poll(later_members, MEMBER_COUNT, 0));
	ASSERT_OK(receive_stream(first, NULL, make_stream(0, 2, 100)));
}

/* Returns a socket on @addr that has received datagram 0 from @client. */
static int open_listener(union address addr, struct peer *client)
{
	int fd = open_reuseport_socket();

	set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
	check_ok(try_bind(fd, addr));
	check_ok(peer_deliver(client, addr, make_datagram(0, 100)));
	check_ok(receive_stream(fd, nullptr, make_datagram(0, 100)));
	return fd;
}

static int open_connected(union address addr, union address client)
{
	int fd = open_reuseport_socket();

	set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
	check_ok(try_bind(fd, addr));
	check_ok(try_connect(fd, client));
	return fd;
}

TEST_F(group, connected_socket_takes_over_its_sender_until_it_closes)
{
	union address addr = replace_port(self->addr, PORT);
	int listener = open_listener(addr, &self->peer), connected;
	struct peer other = open_route_peer(self->route);

	ASSERT_OK(peer_deliver(&other, addr, make_datagram(50, 100)));
	connected = open_connected(addr, self->peer.addr);
	ASSERT_OK(peer_deliver(&self->peer, addr, make_stream(1, 10, 100)));
	ASSERT_OK(peer_deliver(&other, addr, make_datagram(51, 100)));
	ASSERT_OK(receive_stream(listener, nullptr, make_stream(50, 2, 100)));
	ASSERT_OK(receive_stream(connected, nullptr, make_stream(1, 10, 100)));
	EXPECT_EQ(EAGAIN, try_recv_now(connected));

	close(connected);
	ASSERT_OK(peer_deliver(&self->peer, addr, make_datagram(11, 100)));
	ASSERT_OK(receive_stream(listener, nullptr, make_datagram(11, 100)));
}

/* The listener is never read, so only connect() can restart the sender. */
TEST_F(group, connected_socket_takes_over_a_blocked_sender)
{
	union address addr = replace_port(self->addr, PORT);
	int listener = open_listener(addr, &self->peer), connected;

	set_option(listener, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER / 2);
	ASSERT_OK(peer_deliver(&self->peer, addr, make_datagram(1, OVERSIZE_BYTES)));
	ASSERT_OK(peer_send(&self->peer, addr, make_stream(2, 5, OVERSIZE_BYTES)));
	ASSERT_OK(try_ping(self->peer.addr));
	connected = open_connected(addr, self->peer.addr);
	ASSERT_OK(receive_stream(connected, nullptr, make_stream(2, 5, OVERSIZE_BYTES)));
	ASSERT_OK(receive_stream(listener, nullptr, make_datagram(1, OVERSIZE_BYTES)));
	EXPECT_EQ(EAGAIN, try_recv_now(listener));
}

TEST_HARNESS_MAIN
