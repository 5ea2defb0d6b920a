// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 3 of Documentation/guarantees.rst: close() does not cancel accepted
 * datagrams. Tests sockets that are closed with more than linger_bytes queued.
 */
#include <signal.h>

#include "lib/fixture.h"

/* At RATE, a datagram of LONG_SIZE takes 1.5 s. */
#define RATE		(256 * KIB)
#define LONG_SIZE	(384 * KIB)
#define PORT_COUNT	4
#define BACKLOG_COUNT	8
#define BACKLOG_BYTES	(BACKLOG_COUNT * OVERSIZE_BYTES)
#define READ_PERIOD_US	700000

static void limit_rate(struct peer *peer)
{
	check_ok(try_ping(peer->addr));
	set_tunable("linger_bytes", 4 * KIB);
	set_tunable("classes/0/max_rate", RATE);
}

/* Returns a child's exit status. It sends one long datagram, and raises @signal unless it is 0. */
static int send_and_exit(const struct route *route, union address to, int signal)
{
	pid_t child = check_syscall(fork());

	if (!child) {
		check_ok(send_stream(open_route_socket(route), &to, make_datagram(0, LONG_SIZE),
				     0));
		_exit(raise(signal));
	}
	return wait_for_exit(child);
}

PAIR_FIXTURE(slow_path);
ADD_ROUTE(slow_path, remote4);

/* The flows share the rate, so none completes its datagram until nearly all bytes have left. */
TEST_F(slow_path, close_waits_for_every_destination)
{
	struct stream stream = make_datagram(0, LONG_SIZE / PORT_COUNT);
	long discard_count = read_counter("linger_discards");
	struct peer peers[PORT_COUNT];

	for (int i = 0; i < PORT_COUNT; i++)
		peers[i] = open_route_peer(self->route);
	limit_rate(&self->peer);
	for (int i = 0; i < PORT_COUNT; i++)
		ASSERT_OK(send_stream(self->fd, &peers[i].addr, stream, 0));
	close(self->fd);
	ASSERT_EQ(discard_count, read_counter("linger_discards"));
	for (int i = 0; i < PORT_COUNT; i++)
		ASSERT_OK(peer_receive(&peers[i], stream));
}

TEST_F(slow_path, exit_waits)
{
	long discard_count = read_counter("linger_discards");

	limit_rate(&self->peer);
	ASSERT_EQ(0, send_and_exit(self->route, self->peer.addr, 0));
	ASSERT_EQ(discard_count, read_counter("linger_discards"));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LONG_SIZE)));
}

TEST_F(slow_path, exit_by_a_signal_waits)
{
	long discard_count = read_counter("linger_discards");

	limit_rate(&self->peer);
	ASSERT_EQ(128 + SIGKILL, send_and_exit(self->route, self->peer.addr, SIGKILL));
	ASSERT_EQ(discard_count, read_counter("linger_discards"));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LONG_SIZE)));
}

ON_TWO_ROUTES(slow_reader);

TEST_F(slow_reader, close_waits_between_reads)
{
	long discard_count = read_counter("linger_discards");
	pid_t reader;

	set_tunable("linger_bytes", 4 * KIB);
	fill_oversize_slot(self->fd, &self->peer);
	reader = check_syscall(fork());
	if (!reader) {
		close(self->fd);
		for (int i = 0; i < 2; i++) {
			usleep(READ_PERIOD_US);
			check_ok(peer_receive(&self->peer, make_datagram(i, OVERSIZE_BYTES)));
		}
		_exit(0);
	}
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_stream(1, 2, OVERSIZE_BYTES), 0));
	/* Otherwise the child's close() could be the last, and wait for its own reads. */
	ASSERT_TRUE(wait_until(is_sleeping(reader)));
	close(self->fd);
	ASSERT_EQ(discard_count, read_counter("linger_discards"));
	ASSERT_EQ(0, wait_for_exit(reader));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(2, OVERSIZE_BYTES)));
}

/* Closes a socket of @user that has @count datagrams queued for a host that does not exist. */
static void linger_for_absent_host(uid_t user, unsigned int count)
{
	union address absent = get_host_address(&(struct route)ROUTE_remote4, ABSENT_HOST,
						UNBOUND_PORT);
	int fd;

	check_syscall(setresuid(user, user, 0));
	fd = open_socket();
	check_ok(send_stream(fd, &absent, make_stream(0, count, OVERSIZE_BYTES), 0));
	close(fd);
	check_syscall(setresuid(0, 0, 0));
}

ON_TWO_ROUTES(absent_host);

/* Each route has its own users, because the other user's socket outlasts the test. */
TEST_F(absent_host, is_discarded_first_and_only_for_the_same_user)
{
	uid_t user = self->route->remote ? 1001 : 1003, other_user = user + 1;
	long discard_count = read_counter("linger_discards");
	int fd;

	set_tunable("linger_bytes", BACKLOG_BYTES * 3 / 2);
	linger_for_absent_host(other_user, BACKLOG_COUNT + 1);
	linger_for_absent_host(user, BACKLOG_COUNT + 2);

	check_syscall(setresuid(user, user, 0));
	fd = open_route_socket(self->route);
	fill_oversize_slot(fd, &self->peer);
	ASSERT_OK(send_stream(fd, &self->peer.addr, make_stream(1, BACKLOG_COUNT, OVERSIZE_BYTES),
			      0));
	close(fd);
	ASSERT_TRUE(wait_until(read_counter("linger_discards") > discard_count));
	ASSERT_EQ(discard_count + BACKLOG_COUNT + 2, read_counter("linger_discards"));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, 1 + BACKLOG_COUNT, OVERSIZE_BYTES)));
}

TEST_HARNESS_MAIN
