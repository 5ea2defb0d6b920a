// SPDX-License-Identifier: GPL-2.0
/* Tests that max_peers, max_flows and ring_bytes limit one user without blocking others. */
#include "lib/fixture.h"
#include "lib/watch.h"

#define CAP 20
#define IDLE_RING_BYTES (5 * (32 * KIB))

static int open_socket_as(uid_t user)
{
	int fd;

	check_syscall(setresuid(user, user, 0));
	fd = open_socket();
	check_syscall(setresuid(0, 0, 0));
	return fd;
}

static int send_nonblocking(int fd, union address to)
{
	return send_stream(fd, &to, make_datagram(0, 8), MSG_DONTWAIT);
}

/*
 * Calls @add_peer for one absent host after another, each time on a new socket of
 * @user. Returns the number of successes before ENOBUFS, or -1.
 */
static int count_accepted_hosts(const struct route *route, uid_t user,
				int (*add_peer)(int, union address))
{
	static int host = ABSENT_HOST;
	int count = 0, err;

	do {
		err = add_peer(open_socket_as(user), get_host_address(route, host++, UNBOUND_PORT));
	} while (!err && ++count <= CAP);
	return err == ENOBUFS ? count : -1;
}

/* Waits until @peer's host is the only live peer, as it should be between tests. */
static bool wait_for_single_peer(const struct peer *peer)
{
	return !try_ping(peer->addr) && wait_until(read_counter("live_peers") == 1);
}

PAIR_FIXTURE(cap);
ADD_ROUTE(cap, remote4);

TEST_F(cap, each_user_gets_half_of_the_free_peers)
{
	ASSERT_TRUE(wait_for_single_peer(&self->peer));
	set_tunable("max_peers", CAP);
	EXPECT_EQ(CAP / 2, count_accepted_hosts(self->route, NOBODY, send_nonblocking));
	EXPECT_EQ(0, count_accepted_hosts(self->route, NOBODY, try_watch));
	EXPECT_EQ(CAP / 4, count_accepted_hosts(self->route, NOBODY - 1, try_watch));
	EXPECT_EQ(CAP / 8, count_accepted_hosts(self->route, NOBODY - 2, send_nonblocking));
	EXPECT_EQ(1, count_accepted_hosts(self->route, NOBODY - 3, send_nonblocking));
	EXPECT_EQ(1, count_accepted_hosts(self->route, NOBODY - 4, send_nonblocking));
	EXPECT_EQ(0, count_accepted_hosts(self->route, NOBODY - 5, send_nonblocking));
	EXPECT_EQ(CAP, read_counter("live_peers"));

	ASSERT_OK(send_nonblocking(open_socket_as(NOBODY), self->peer.addr));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, 8)));
}

TEST_F(cap, close_does_not_free_a_peer_with_lingering_datagrams)
{
	int err = 0, count;

	ASSERT_TRUE(wait_for_single_peer(&self->peer));
	set_tunable("max_peers", CAP);
	set_tunable("linger_ms", 2000L * get_slowdown());
	for (count = 0; !err && count <= CAP; count += !err) {
		int fd = open_socket_as(NOBODY);

		err = send_nonblocking(fd, get_host_address(self->route, ABSENT_HOST + count,
							    UNBOUND_PORT));
		close(fd);
	}
	EXPECT_EQ(ENOBUFS, err);
	EXPECT_EQ(CAP / 2, count);
	EXPECT_TRUE(wait_for_single_peer(&self->peer));
}

TEST_F(cap, flows_are_counted_for_each_user)
{
	int first = open_socket_as(NOBODY), second = open_socket_as(NOBODY);

	set_tunable("max_flows", CAP);
	for (int i = 0; i < CAP; i++)
		ASSERT_OK(send_nonblocking(first, replace_port(self->peer.addr, UNBOUND_PORT + i)));
	EXPECT_EQ(ENOBUFS, send_nonblocking(first, self->peer.addr));
	EXPECT_EQ(ENOBUFS, send_nonblocking(second, self->peer.addr));
	ASSERT_OK(send_nonblocking(self->fd, self->peer.addr));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, 8)));

	close(first);
	EXPECT_TRUE(wait_until(!send_nonblocking(second, self->peer.addr)));
}

static bool has_minimum_rings(void)
{
	return read_counter("live_ring_bytes") <= read_counter("live_conns") * IDLE_RING_BYTES;
}

TEST_F(cap, rings_grow_under_load_and_shrink_after_it)
{
	struct stream stream = make_datagram(0, 4 * MIB);

	ASSERT_OK(peer_deliver(&self->peer, self->addr, stream));
	EXPECT_GT(read_counter("live_ring_bytes"), IDLE_RING_BYTES);
	EXPECT_TRUE(wait_until(has_minimum_rings()));
}

/* Long frames require a minimum rate for each heartbeat_ms, which is raised for slow guests. */
TEST_F(cap, bulk_traffic_uses_long_frames)
{
	struct stream stream = make_datagram(0, 8 * MIB);
	long frame_count = read_counter("tx_frames");

	set_tunable("heartbeat_ms", 500L * get_slowdown());
	peer_start_receiving_many(&self->peer, 1, stream);
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, stream, 0));
	ASSERT_OK(peer_wait(&self->peer));
	EXPECT_LT(read_counter("tx_frames") - frame_count, (long)stream.size / (48 * KIB));
	restore_tunables();
	EXPECT_TRUE(wait_until(has_minimum_rings()));
}

TEST_F(cap, traffic_is_delivered_with_ring_bytes_zero)
{
	struct stream stream = make_datagram(0, 2 * MIB);

	ASSERT_TRUE(wait_until(has_minimum_rings()));
	set_tunable("ring_bytes", 0);
	peer_start_exchange(&self->peer, self->addr, stream);
	ASSERT_OK(exchange_stream(self->fd, &self->peer.addr, stream));
	EXPECT_TRUE(has_minimum_rings());
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_HARNESS_MAIN
