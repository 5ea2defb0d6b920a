// SPDX-License-Identifier: GPL-2.0
/*
 * Tests groups. scenarios/members_test.py and scenarios/gap_test.py have the tests
 * that need more hosts, or the loss of one.
 */
#include "lib/fixture.h"
#include "lib/group.h"
#include "lib/report.h"

#define MEMBER_COUNT		3
#define MAX_MEMBERSHIPS		32
#define MAX_SOURCES		16
#define MEMBER_TIMEOUT_MS	(400 * get_slowdown())

static int open_member(union address source)
{
	int fd = open_bound_socket(get_group_address(source));

	check_ok(try_join(fd, get_group_address(source), source));
	return fd;
}

static int set_peer_membership(struct peer *peer, enum peer_op op, int source_fd)
{
	peer_start(peer, (struct peer_request){ .op = op, .addr = get_local_address(source_fd) });
	return peer_wait(peer);
}

/* Returns a peer that has joined the group that @source_fd sends to. */
static struct peer open_peer_member(const struct route *route, int source_fd)
{
	struct peer peer = peer_open(route->remote,
				     get_group_address(get_local_address(source_fd)));

	peer_set_rcvbuf(&peer, SMALL_BUFFER);
	check_ok(set_peer_membership(&peer, PEER_JOIN, source_fd));
	return peer;
}

static int send_to_group(int fd, struct stream stream)
{
	union address group = get_group_address(get_local_address(fd));

	return send_stream(fd, &group, stream, 0);
}

static int deliver_to_group(int fd, struct stream stream)
{
	union address group = get_group_address(get_local_address(fd));

	return send_and_flush(fd, &group, stream);
}

HOST_FIXTURE(joining);

TEST_F(joining, bad_requests_are_refused)
{
	union address source = parse_address("192.0.2.2", 0), group = get_group_address(source);

	EXPECT_EQ(EINVAL, try_join(self->fd, group, source));
	ASSERT_OK(try_bind(self->fd, parse_address("::", GROUP_PORT)));
	EXPECT_EQ(EINVAL, try_join(self->fd, source, source));
	EXPECT_EQ(EINVAL, try_join(self->fd, group, group));
	EXPECT_EQ(EINVAL, try_join(self->fd, group, parse_address("2001:db8::2", 0)));
	EXPECT_EQ(EINVAL, try_set_option(self->fd, IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP, 0));
	EXPECT_EQ(EADDRNOTAVAIL, try_leave(self->fd, group, source));
	ASSERT_OK(try_join(self->fd, group, source));
	EXPECT_EQ(EADDRINUSE, try_join(self->fd, group, source));
	ASSERT_OK(try_leave(self->fd, group, source));
	EXPECT_EQ(EADDRNOTAVAIL, try_leave(self->fd, group, source));
	EXPECT_TRUE(wait_until(!read_counter("live_subscriptions")));
}

TEST_F(joining, memberships_share_the_buffer)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);
	int sender = open_bound_socket(source), count = 0;
	const int group_count = 8, size = 1000;

	ASSERT_OK(try_bind(self->fd, parse_address("0.0.0.0", GROUP_PORT)));
	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, 32 * KIB);
	for (int i = 0; i < group_count; i++, group.v4.sin_addr.s_addr += htonl(1))
		ASSERT_OK(try_join(self->fd, group, source));
	for (int i = 0; i < group_count; i++) {
		group.v4.sin_addr.s_addr -= htonl(1);
		ASSERT_OK(send_stream(sender, &group, make_stream(0, 100, size), 0));
	}
	cancel_on_close(sender);
	close(sender);
	while (!try_recv_now(self->fd))
		count++;
	EXPECT_GE(count, group_count);
	EXPECT_LE(count * size, get_option(self->fd, SOL_SOCKET, SO_RCVBUF) + group_count * size);
}

TEST_F(joining, absent_source_times_out)
{
	union address source = parse_address("192.0.2.200", 0), group = get_group_address(source);

	ASSERT_OK(try_bind(self->fd, group));
	set_option(self->fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, 200);
	EXPECT_EQ(EHOSTUNREACH, try_join(self->fd, group, source));
	EXPECT_EQ(EADDRNOTAVAIL, try_leave(self->fd, group, source));
}

TEST_F(joining, ipv4_options_work_too)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);
	struct ip_mreq_source request = {
		.imr_multiaddr = group.v4.sin_addr, .imr_sourceaddr = source.v4.sin_addr,
	};
	int sender = open_bound_socket(source);

	ASSERT_OK(try_bind(self->fd, group));
	check_syscall(setsockopt(self->fd, IPPROTO_IP, IP_ADD_SOURCE_MEMBERSHIP, &request,
				 sizeof(request)));
	ASSERT_OK(send_to_group(sender, make_datagram(0, 100)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 100)));
	check_syscall(setsockopt(self->fd, IPPROTO_IP, IP_DROP_SOURCE_MEMBERSHIP, &request,
				 sizeof(request)));
	ASSERT_OK(deliver_to_group(sender, make_datagram(1, 100)));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(joining, unread_datagrams_keep_a_membership_counted)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);
	int sender = open_bound_socket(source);

	ASSERT_OK(try_bind(self->fd, group));
	for (int i = 0; i < MAX_MEMBERSHIPS; i++) {
		ASSERT_OK(try_join(self->fd, group, source));
		ASSERT_OK(deliver_to_group(sender, make_datagram(i, 100)));
		ASSERT_OK(try_leave(self->fd, group, source));
	}
	EXPECT_EQ(ENOBUFS, try_join(self->fd, group, source));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 100)));
	EXPECT_EQ(0, try_join(self->fd, group, source));
}

TEST_F(joining, source_addresses_of_one_host_are_capped)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);

	ASSERT_OK(try_bind(self->fd, group));
	for (int i = 0; i <= MAX_SOURCES; i++) {
		source.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + i);
		EXPECT_EQ(i < MAX_SOURCES ? 0 : ENOBUFS, try_join(self->fd, group, source));
	}
}

ON_EVERY_ROUTE(member);

TEST_F(member, only_members_receive_and_each_gets_every_datagram)
{
	union address source = self->peer.addr, group = get_group_address(source), from;
	int members[MEMBER_COUNT] = { open_member(source) }, non_member = open_bound_socket(group);
	int other_port_member = open_bound_socket(replace_port(group, GROUP_PORT + 1));

	ASSERT_OK(try_join(other_port_member, group, source));
	for (int i = 1; i < MEMBER_COUNT; i++) {
		members[i] = open_socket();
		set_option(members[i], SOL_RDGRAM, RDGRAM_REUSEPORT, 1);
		ASSERT_OK(try_bind(members[i], get_wildcard_address(self->route, GROUP_PORT)));
		ASSERT_OK(try_join(members[i], group, source));
	}
	ASSERT_OK(peer_deliver(&self->peer, group, make_stream(0, 10, 1000)));
	for (int i = 0; i < MEMBER_COUNT; i++) {
		ASSERT_OK(receive_stream(members[i], &from, make_stream(0, 10, 1000)));
		EXPECT_TRUE(is_same_address(source, from));
		EXPECT_EQ(EAGAIN, try_recv_now(members[i]));
	}
	EXPECT_EQ(EAGAIN, try_recv_now(non_member));
	EXPECT_EQ(EAGAIN, try_recv_now(other_port_member));
}

ON_TWO_ROUTES(source);

TEST_F(source, needs_no_members)
{
	ASSERT_OK(send_to_group(self->fd, make_datagram(0, 100)));
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(source, sends_every_size_with_one_copy_for_each_host)
{
	const unsigned int sizes[] = { 0, 1, 2000, 4097, 65536, MIB + 1, RDGRAM_MAX_DATAGRAM };
	struct peer peer_members[] = {
		open_peer_member(self->route, self->fd), open_peer_member(self->route, self->fd),
	};
	int local_member = open_member(self->addr);
	long tx_bytes = read_counter("tx_bytes");

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		ASSERT_OK(send_to_group(self->fd, make_datagram(i, sizes[i])));
		ASSERT_OK(receive_stream(local_member, NULL, make_datagram(i, sizes[i])));
		ASSERT_OK(peer_receive(&peer_members[0], make_datagram(i, sizes[i])));
		ASSERT_OK(peer_receive(&peer_members[1], make_datagram(i, sizes[i])));
	}
	EXPECT_EQ(1 + self->route->remote,
		  (read_counter("tx_bytes") - tx_bytes) / RDGRAM_MAX_DATAGRAM);
	EXPECT_EQ(0, try_flush(self->fd));
}

TEST_F(source, members_join_and_leave_in_mid_stream)
{
	struct stream whole_stream = {
		.count = 10 * scale_count(40), .size = 20000, .mixed = true,
	};
	struct stream chunk = whole_stream;
	struct peer permanent_member = open_peer_member(self->route, self->fd);

	chunk.count = whole_stream.count / 10;
	peer_start_receiving(&permanent_member, whole_stream);
	for (; chunk.first < whole_stream.count; chunk.first += chunk.count) {
		int temporary_member = open_member(self->addr);

		set_option(temporary_member, SOL_SOCKET, SO_RCVBUFFORCE, 4 * MIB);
		ASSERT_OK(deliver_to_group(self->fd, chunk));
		ASSERT_OK(receive_stream(temporary_member, NULL, (struct stream){
			chunk.first, chunk.count / 2, chunk.size, .mixed = true }));
		close(temporary_member);
	}
	ASSERT_OK(peer_wait(&permanent_member));
}

TEST_F(source, each_member_uses_its_whole_receive_buffer)
{
	struct peer small_member = open_peer_member(self->route, self->fd);
	struct peer large_member = open_peer_member(self->route, self->fd);

	peer_set_rcvbuf(&large_member, MIB);
	peer_start_receiving(&small_member, make_stream(0, 100, 1000));
	ASSERT_OK(deliver_to_group(self->fd, make_stream(0, 100, 1000)));
	ASSERT_OK(peer_wait(&small_member));
	ASSERT_OK(peer_receive(&large_member, make_stream(0, 100, 1000)));
}

TEST_F(source, slow_member_blocks_it_until_it_leaves)
{
	struct peer slow_member = open_peer_member(self->route, self->fd);

	ASSERT_OK(send_to_group(self->fd, make_stream(0, 8, OVERSIZE_BYTES)));
	set_timeout(self->fd, SO_SNDTIMEO, 200);
	EXPECT_EQ(EAGAIN, try_flush(self->fd));
	set_timeout(self->fd, SO_SNDTIMEO, 0);
	ASSERT_OK(set_peer_membership(&slow_member, PEER_LEAVE, self->fd));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(0, send_to_group(self->fd, make_datagram(0, 100)));
}

TEST_F(source, slow_member_is_dropped_and_may_rejoin)
{
	struct peer slow_member = open_peer_member(self->route, self->fd);
	struct peer fast_member = open_peer_member(self->route, self->fd);
	struct report report = {};

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_GROUP_PATIENCE, MEMBER_TIMEOUT_MS);
	peer_start_receiving(&fast_member, make_stream(0, 9, OVERSIZE_BYTES));
	ASSERT_OK(send_to_group(self->fd, make_stream(0, 8, OVERSIZE_BYTES)));
	ASSERT_OK(read_report(self->fd, &report));
	EXPECT_EQ(ETIMEDOUT, report.error.ee_errno);
	EXPECT_TRUE(is_same_address(get_group_address(self->addr), report.to));
	EXPECT_TRUE(is_same_address(replace_port(self->peer.addr, GROUP_PORT), report.member));
	ASSERT_OK(try_flush(self->fd));

	EXPECT_EQ(ETIMEDOUT, peer_call(&slow_member, PEER_RECEIVE_NOW));
	ASSERT_OK(peer_receive(&slow_member, make_datagram(0, OVERSIZE_BYTES)));
	EXPECT_EQ(EAGAIN, peer_call(&slow_member, PEER_RECEIVE_NOW));
	ASSERT_OK(set_peer_membership(&slow_member, PEER_JOIN, self->fd));
	ASSERT_OK(send_to_group(self->fd, make_datagram(8, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&slow_member, make_datagram(8, OVERSIZE_BYTES)));
	ASSERT_OK(peer_wait(&fast_member));
}

TEST_F(source, shortest_member_timeout_applies)
{
	int default_timeout_fd = open_bound_socket(replace_port(self->addr, 0));
	struct peer slow_member = open_peer_member(self->route, self->fd);
	struct report report = {};

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_GROUP_PATIENCE, MEMBER_TIMEOUT_MS);
	ASSERT_OK(send_to_group(self->fd, make_stream(0, 8, OVERSIZE_BYTES)));
	usleep(MEMBER_TIMEOUT_MS * 1000 / 4);
	ASSERT_OK(send_to_group(default_timeout_fd, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(read_report(self->fd, &report));
	EXPECT_EQ(ETIMEDOUT, report.error.ee_errno);
	EXPECT_EQ(ETIMEDOUT, peer_call(&slow_member, PEER_RECEIVE_NOW));
}

TEST_F(source, dropped_member_fails_no_send_and_one_flush)
{
	struct peer slow_member = open_peer_member(self->route, self->fd);
	struct peer fast_member = open_peer_member(self->route, self->fd);

	set_option(self->fd, SOL_RDGRAM, RDGRAM_GROUP_PATIENCE, MEMBER_TIMEOUT_MS);
	peer_start_receiving(&fast_member, make_stream(0, 10, OVERSIZE_BYTES));
	ASSERT_OK(send_to_group(self->fd, make_stream(0, 8, OVERSIZE_BYTES)));
	ASSERT_TRUE(wait_until(!get_outq_bytes(self->fd)));
	ASSERT_OK(send_to_group(self->fd, make_datagram(8, OVERSIZE_BYTES)));
	EXPECT_EQ(ETIMEDOUT, try_flush(self->fd));
	EXPECT_EQ(0, deliver_to_group(self->fd, make_datagram(9, OVERSIZE_BYTES)));
	ASSERT_OK(peer_wait(&fast_member));
	EXPECT_EQ(ETIMEDOUT, peer_call(&slow_member, PEER_RECEIVE_NOW));
}

TEST_HARNESS_MAIN
