// SPDX-License-Identifier: GPL-2.0
/* Tests that queued datagrams never reach another user's socket when a port is bound again. */
#include <sched.h>
#include <sys/fsuid.h>

#include "lib/fixture.h"

#define PORT		4300
#define BACKLOG_COUNT	5
#define FIRST_UID	1001
#define SECOND_UID	1002
#define CHANGE_NETEM	"tc qdisc change dev eth0 root netem limit 100000 "

/* Only the fsuid differs from root's, because that is what makes a socket's owner. */
static int open_socket_as(uid_t owner)
{
	int fd;

	setfsuid(owner);
	fd = open_socket();
	setfsuid(0);
	set_option(fd, SOL_RDGRAM, RDGRAM_REUSEPORT, 1);
	set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
	return fd;
}

/* Returns a socket of FIRST_UID that holds datagram 0, and has no space for a second. */
static int open_full_reader(union address addr, struct peer *sender)
{
	int fd = open_socket_as(FIRST_UID);

	set_option(fd, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER / 2);
	check_ok(try_bind(fd, addr));
	check_ok(peer_deliver(sender, addr, make_datagram(0, OVERSIZE_BYTES)));
	return fd;
}

/* The ping uses the same connection, so after its reply the reader's host has seen the backlog. */
static void queue_backlog(struct peer *sender, union address to)
{
	check_ok(peer_send(sender, to, make_stream(1, BACKLOG_COUNT, OVERSIZE_BYTES)));
	check_ok(try_ping(sender->addr));
}

/*
 * The sender should not retry between close() and bind(). Real-time priority delays a
 * local sender on the same CPU, and packet loss delays a remote one.
 */
static void replace_reader(const struct route *route, int old_fd, int new_fd)
{
	union address addr = get_local_address(old_fd);

	if (route->remote)
		run_shell(CHANGE_NETEM "loss 100%");
	check_syscall(sched_setscheduler(0, SCHED_FIFO,
					 &(struct sched_param){ .sched_priority = 1 }));
	close(old_fd);
	check_ok(try_bind(new_fd, addr));
	check_syscall(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}));
	if (route->remote)
		run_shell(CHANGE_NETEM "rate 0bit");
}

PAIR_FIXTURE(new_reader);
ADD_ROUTE(new_reader, remote4);
ADD_ROUTE(new_reader, remote6);
ADD_ROUTE(new_reader, local4);
ADD_ROUTE(new_reader, local6);

TEST_F(new_reader, of_another_user_gets_no_queued_datagram)
{
	union address addr = replace_port(self->addr, PORT);
	int old_fd = open_full_reader(addr, &self->peer), new_fd = open_socket_as(SECOND_UID);

	queue_backlog(&self->peer, addr);
	replace_reader(self->route, old_fd, new_fd);
	EXPECT_EQ(ECONNREFUSED, peer_call(&self->peer, PEER_FLUSH));
	ASSERT_EQ(EAGAIN, try_recv_now(new_fd));
	ASSERT_OK(peer_deliver(&self->peer, addr, make_datagram(99, 100)));
	ASSERT_OK(receive_stream(new_fd, nullptr, make_datagram(99, 100)));
}

TEST_F(new_reader, of_another_user_gets_a_later_datagram_without_an_error)
{
	union address addr = replace_port(self->addr, PORT);
	int old_fd = open_full_reader(addr, &self->peer), new_fd = open_socket_as(SECOND_UID);

	close(old_fd);
	ASSERT_OK(try_bind(new_fd, addr));
	ASSERT_OK(peer_deliver(&self->peer, addr, make_datagram(1, OVERSIZE_BYTES)));
	ASSERT_OK(receive_stream(new_fd, nullptr, make_datagram(1, OVERSIZE_BYTES)));
}

/* The two sockets overlap, so the port is never unbound. */
TEST_F(new_reader, of_the_same_user_gets_the_queued_datagrams)
{
	union address addr = replace_port(self->addr, PORT);
	int old_fd = open_full_reader(addr, &self->peer), new_fd = open_socket_as(FIRST_UID);

	queue_backlog(&self->peer, addr);
	ASSERT_OK(try_bind(new_fd, addr));
	close(old_fd);
	ASSERT_OK(receive_stream(new_fd, nullptr, make_stream(1, BACKLOG_COUNT, OVERSIZE_BYTES)));
	EXPECT_EQ(0, peer_call(&self->peer, PEER_FLUSH));
}

TEST_HARNESS_MAIN
