// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 5 of Documentation/guarantees.rst: no user, namespace or peer can exhaust
 * a cap for the others.
 */
#include <limits.h>
#include <sched.h>
#include <sys/syscall.h>

#include "lib/fixture.h"
#include "lib/group.h"
#include "lib/scale.h"
#include "lib/watch.h"

#define CAP			20
#define MEMBERSHIPS_PER_SOCKET	32
#define SUBSCRIPTIONS_PER_HOST	16384
#define LOCAL_SOURCES_PER_USER	16
/* A peer may have this many incoming flows outside the shared cap of 8 * max_flows. */
#define RESERVED_RX_FLOWS	1024
#define FIRST_MAPPED_UID	100000

static int send_nonblocking(int fd, union address to)
{
	return send_stream(fd, &to, make_datagram(0, 8), MSG_DONTWAIT);
}

/* The number of consecutive hosts from @first that @fd can send to before ENOBUFS, or -1. */
static int count_accepted_hosts(int fd, union address first)
{
	int count = 0, err;

	do {
		err = send_nonblocking(fd, offset_address(first, count));
	} while (!err && ++count <= CAP);
	return err == ENOBUFS ? count : -1;
}

/* A block of loopback addresses for each @index. */
static union address get_loopback_block(unsigned int index, unsigned int port)
{
	return offset_address(parse_address("127.1.0.0", port), index << 8);
}

HOST_FIXTURE(local_peers);

TEST_F(local_peers, are_capped_for_each_user_only)
{
	int receiver = open_bound_socket(parse_address("0.0.0.0", FIRST_PORT));

	set_tunable("max_peers", CAP);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(CAP / 2, count_accepted_hosts(open_user_socket(NOBODY - i),
							get_loopback_block(i, FIRST_PORT)));
	EXPECT_EQ(0, send_nonblocking(self->fd, get_loopback_block(4, FIRST_PORT)));
	close(receiver);
}

TEST_F(local_peers, of_pings_are_charged_to_the_caller)
{
	int fd = open_user_socket(NOBODY - 4);

	set_tunable("max_peers", CAP);
	ASSERT_OK(try_bind(fd, parse_address("127.0.0.1", 0)));
	EXPECT_EQ(CAP / 2, count_accepted_hosts(fd, get_loopback_block(5, 0)));
	wait_for_stable_counter("live_peers");
	EXPECT_EQ(0, send_nonblocking(self->fd, get_loopback_block(6, 0)));
}

/* As fork(), but the child shares the descriptor table, so that its sockets outlive it. */
static pid_t fork_with_shared_files(void)
{
	return check_syscall(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
}

/* Maps two users into a namespace that @creator makes. Returns a socket of each in @fds. */
static void open_namespace_sockets(uid_t creator, int fds[2])
{
	char path[PATH_MAX], map[32];
	pid_t child;

	/* Reserves the descriptors, which the child replaces. */
	fds[0] = open_socket();
	fds[1] = open_socket();
	child = fork_with_shared_files();
	if (!child) {
		check_syscall(setresuid(creator, creator, creator));
		check_syscall(unshare(CLONE_NEWUSER));
		kill(getpid(), SIGSTOP);
		for (int uid = 1; uid <= 2; uid++) {
			check_syscall(setresuid(uid, uid, 0));
			check_syscall(dup2(open_socket(), fds[uid - 1]));
			check_syscall(setresuid(0, 0, 0));
		}
		_exit(0);
	}
	check_syscall(waitpid(child, nullptr, WUNTRACED));
	snprintf(path, sizeof(path), "/proc/%d/uid_map", child);
	snprintf(map, sizeof(map), "0 %d 3", FIRST_MAPPED_UID);
	check_ok(try_write_file(path, map));
	kill(child, SIGCONT);
	check_true(wait_for_exit(child) == 0);
}

static void exhaust_flows(int fd, union address host)
{
	for (int i = 0; i < CAP; i++)
		check_ok(send_nonblocking(fd, replace_port(host, FIRST_PORT + i)));
}

PAIR_FIXTURE(flows);
ADD_ROUTE(flows, remote4);

TEST_F(flows, of_a_user_namespace_count_for_its_unprivileged_creator)
{
	uid_t creator = NOBODY - 5;
	int fds[2];

	open_namespace_sockets(creator, fds);
	set_tunable("max_flows", CAP);
	exhaust_flows(fds[0], self->peer.addr);
	EXPECT_EQ(ENOBUFS, send_nonblocking(fds[1], self->peer.addr));
	EXPECT_EQ(ENOBUFS, send_nonblocking(open_user_socket(creator), self->peer.addr));
	EXPECT_EQ(0, send_nonblocking(self->fd, self->peer.addr));
}

TEST_F(flows, of_a_user_namespace_that_root_created_do_not_count_for_root)
{
	int fds[2];

	open_namespace_sockets(0, fds);
	set_tunable("max_flows", CAP);
	exhaust_flows(fds[0], self->peer.addr);
	EXPECT_EQ(ENOBUFS, send_nonblocking(fds[1], self->peer.addr));
	EXPECT_EQ(0, send_nonblocking(self->fd, self->peer.addr));
}

TEST_F(flows, of_local_pings_leave_other_users_pings_answered)
{
	union address ping_addr = replace_port(self->addr, 0);

	set_tunable("max_flows", CAP);
	for (int i = 0; i < 2 * CAP; i++)
		ASSERT_OK(send_nonblocking(open_user_socket(NOBODY - 6 - i % 4), ping_addr));
	ASSERT_OK(send_nonblocking(self->fd, ping_addr));
	EXPECT_EQ(POLLIN, poll_wait(self->fd, POLLIN));
}

/* Sends from one socket to @count ports, and returns the result of the flush. */
static int deliver_to_ports(struct peer *sender, union address host, int count)
{
	struct peer_request flush = { .op = PEER_FLUSH };

	for (int i = 0; i < count; i++)
		check_ok(peer_send(sender, replace_port(host, FIRST_PORT + i),
				   make_datagram(0, 8)));
	peer_start(sender, flush);
	return poll_wait(sender->control_fd, POLLIN) ? peer_wait(sender) : ETIMEDOUT;
}

TEST_F(flows, beyond_the_receivers_cap_fail_alone)
{
	int port_count = RESERVED_RX_FLOWS + 64, delivered_count = 0;
	int *fds = open_bound_sockets(replace_port(self->addr, FIRST_PORT), port_count, 1);
	struct peer sender = open_route_peer(self->route);
	long error_count;

	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 8)));
	error_count = read_counter("conn_errors");
	set_tunable("max_flows", 1);
	ASSERT_EQ(ENOBUFS, deliver_to_ports(&sender, self->addr, port_count));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 8)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_stream(0, 2, 8)));
	EXPECT_EQ(error_count, read_counter("conn_errors"));
	for (int i = 0; i < port_count; i++)
		delivered_count += !try_recv_now(fds[i]);
	EXPECT_GT(delivered_count, RESERVED_RX_FLOWS / 2);
	EXPECT_LE(delivered_count, RESERVED_RX_FLOWS + 8);
	close_sockets(fds, port_count);
}

/* The watch keeps the association, which would otherwise be freed with all its flows. */
TEST_F(flows, that_the_sender_released_are_freed_at_the_receiver)
{
	int port_count = 200;
	int *fds = open_bound_sockets(replace_port(self->addr, FIRST_PORT), port_count, 1);

	ASSERT_OK(try_watch(self->fd, self->peer.addr));
	ASSERT_OK(deliver_to_ports(&self->peer, self->addr, port_count));
	EXPECT_GE(read_counter("live_rx_flows"), port_count);
	set_tunable("idle_ms", 200);
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	EXPECT_TRUE(wait_until(read_counter("live_rx_flows") < port_count / 4));
	close_sockets(fds, port_count);
}

/* Joins up to @limit groups from index @first on. Returns how many, and the last result. */
static int join_groups(uid_t user, union address source, int first, int limit, int *err)
{
	union address group = get_group_address(source);
	int count = 0, fd = -1;

	do {
		if (count % MEMBERSHIPS_PER_SOCKET == 0) {
			fd = open_user_socket(user);
			check_ok(try_bind(fd, group));
		}
		*err = try_join(fd, offset_address(group, first + count), source);
	} while (!*err && ++count < limit);
	return count;
}

HOST_FIXTURE(subscriptions);

TEST_F(subscriptions, to_a_local_source_have_no_shared_cap)
{
	union address source = parse_address("127.0.0.1", 0);
	int err, count = join_groups(NOBODY, source, 0, 4200, &err);

	EXPECT_EQ(4200, count);
	EXPECT_EQ(1, join_groups(0, source, count, 1, &err));
}

TEST_F(subscriptions, to_local_source_addresses_are_capped_for_each_user)
{
	int count = 0, err;

	while (count <= LOCAL_SOURCES_PER_USER &&
	       join_groups(NOBODY, offset_address(parse_address("127.0.0.1", 0), count), 0, 1,
			   &err))
		count++;
	EXPECT_EQ(LOCAL_SOURCES_PER_USER, count);
	EXPECT_EQ(ENOBUFS, err);
	EXPECT_EQ(1, join_groups(0, parse_address("127.0.1.1", 0), 0, 1, &err));
}

/* A join takes a round trip, so 32 processes share the work. Returns an errno. */
static int join_groups_concurrently(uid_t user, union address source, int count)
{
	pid_t children[32];
	int err = 0, count_per_child = count / ARRAY_SIZE(children);

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = fork_with_shared_files();
		if (!children[i]) {
			join_groups(user, source, (int)i * count_per_child, count_per_child, &err);
			_exit(err);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		err = wait_for_exit(children[i]) ?: err;
	return err;
}

TEST_F(subscriptions, to_a_remote_source_are_shared_among_users)
{
	union address source = parse_address(get_lab_variable("LAB_PEER"), 0);
	int err, count = SUBSCRIPTIONS_PER_HOST / 2;

	ASSERT_OK(join_groups_concurrently(NOBODY, source, count));
	EXPECT_EQ(0, join_groups(NOBODY, source, count, 1, &err));
	EXPECT_EQ(ENOBUFS, err);
	EXPECT_EQ(CAP, join_groups(NOBODY - 1, source, count, CAP, &err));
}

TEST_HARNESS_MAIN
