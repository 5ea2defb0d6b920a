// SPDX-License-Identifier: GPL-2.0
/* Tests traffic classes and target rates. */
#include <arpa/inet.h>
#include <grp.h>
#include <linux/if_ether.h>
#include <linux/rds.h>
#include <sys/ioctl.h>

#include "lib/fixture.h"

#define CLASSES		"/sys/kernel/rdgram/classes/"
#define STAFF_GID	50
#define DATA_SIZE	1000

static int try_set_class(int fd, int class)
{
	return try_set_option(fd, SOL_RDGRAM, RDGRAM_CLASS, class);
}

static int get_class(int fd)
{
	return get_option(fd, SOL_RDGRAM, RDGRAM_CLASS);
}

static int try_set_target_rate(int fd, __u64 rate)
{
	return get_errno(setsockopt(fd, SOL_RDGRAM, RDGRAM_TARGET_RATE, &rate, sizeof(rate)));
}

static int try_set_tos(int fd, rds_tos_t tos)
{
	return get_errno(ioctl(fd, SIOCRDSSETTOS, &tos));
}

/* Sets the effective user to NOBODY, with supplementary group @group, until seteuid(0). */
static void drop_privileges(gid_t group)
{
	check_syscall(seteuid(0));
	check_syscall(setgroups(1, &group));
	check_syscall(seteuid(NOBODY));
}

static void set_class_6_group(const char *group)
{
	check_syscall(seteuid(0));
	check_ok(try_write_file(CLASSES "6/group", group));
}

HOST_FIXTURE(settings);

TEST_F(settings, bad_values_change_nothing)
{
	static const char * const cases[][2] = {
		{ "1/weight", "0" }, { "1/weight", "10001" }, { "1/weight", "-1" },
		{ "1/weight", "1k" }, { "1/tos", "256" }, { "1/tos", "0x100" }, { "1/tos", "low" },
		{ "1/max_rate", "999" }, { "1/max_rate", "1025G" }, { "1/max_rate", "1M/s" },
		{ "1/group", "staff" }, { "1/group", "4294967295" }, { "0/group", "50" },
	};
	char path[64], before[32], after[32];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int err;

		snprintf(path, sizeof(path), CLASSES "%s", cases[i][0]);
		read_text(path, before, sizeof(before));
		err = try_write_file(path, cases[i][1]);
		EXPECT_TRUE(err == EINVAL || err == ERANGE)
			TH_LOG("%s to %s: %s", cases[i][1], path, strerror(err));
		read_text(path, after, sizeof(after));
		EXPECT_STREQ(before, after);
	}
}

TEST_F(settings, bad_options_change_nothing)
{
	EXPECT_EQ(0, get_class(self->fd));
	ASSERT_OK(try_set_class(self->fd, 3));
	EXPECT_EQ(EINVAL, try_set_class(self->fd, -1));
	EXPECT_EQ(EINVAL, try_set_class(self->fd, RDGRAM_CLASSES));
	EXPECT_EQ(EINVAL, try_set_option(self->fd, SOL_RDGRAM, RDGRAM_TARGET_RATE, 1));
	EXPECT_EQ(3, get_class(self->fd));
}

TEST_F(settings, class_7_and_sysfs_need_privilege)
{
	ASSERT_OK(try_set_class(self->fd, 7));
	drop_privileges(STAFF_GID);
	ASSERT_OK(try_set_class(self->fd, 6));
	EXPECT_EQ(EPERM, try_set_class(self->fd, 7));
	EXPECT_EQ(6, get_class(self->fd));
	EXPECT_EQ(EACCES, try_write_file(CLASSES "6/weight", "1"));
}

TEST_F(settings, group_refuses_and_evicts_non_members)
{
	set_class_6_group("50");
	drop_privileges(STAFF_GID + 1);
	EXPECT_EQ(EPERM, try_set_class(self->fd, 6));
	EXPECT_EQ(EPERM, try_set_tos(self->fd, 6));
	drop_privileges(STAFF_GID);
	EXPECT_EQ(0, try_set_class(self->fd, 6));
	set_class_6_group("51");
	EXPECT_EQ(0, get_class(self->fd));
	EXPECT_EQ(0, try_set_class(self->fd, 6));
	set_class_6_group("any");
	EXPECT_EQ(6, get_class(self->fd));
}

TEST_F(settings, rds_tos_selects_a_class)
{
	static const int cases[][2] = { { 0x68, 5 }, { 2, 2 }, { 0x60, 3 }, { 0xff, 6 }, { 0, 0 } };
	rds_tos_t tos;

	set_tunable("classes/5/tos", 0x68);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_OK(try_set_tos(self->fd, cases[i][0]));
		EXPECT_EQ(cases[i][1], get_class(self->fd));
		check_syscall(ioctl(self->fd, SIOCRDSGETTOS, &tos));
		EXPECT_EQ(cases[i][0], tos);
	}
}

PAIR_FIXTURE(marking);
ADD_ROUTE(marking, remote4);
ADD_ROUTE(marking, remote6);

/* Drains @capture_fd until it finds a packet of at least DATA_SIZE bytes with DSCP bits @tos. */
static bool find_captured_tos(int capture_fd, int tos)
{
	__u8 header[2];
	ssize_t size;

	while ((size = recv(capture_fd, header, sizeof(header), MSG_DONTWAIT | MSG_TRUNC)) >= 0) {
		int packet_tos = header[0] >> 4 == 4 ? header[1] : header[0] << 4 | header[1] >> 4;

		if (size >= DATA_SIZE && (packet_tos & 0xfc) == tos)
			return true;
	}
	return false;
}

static bool wait_for_tos_on_wire(int fd, struct peer *peer, int tos)
{
	int capture_fd = check_syscall(socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_ALL)));
	bool found = wait_until(!send_stream(fd, &peer->addr, make_datagram(0, DATA_SIZE), 0) &&
				!peer_receive(peer, make_datagram(0, DATA_SIZE)) &&
				find_captured_tos(capture_fd, tos));

	close(capture_fd);
	return found;
}

TEST_F(marking, capture_shows_each_new_dscp)
{
	set_tunable("classes/0/tos", 0x20);
	set_tunable("classes/2/tos", 0x48);
	EXPECT_TRUE(wait_for_tos_on_wire(self->fd, &self->peer, 0x20));
	ASSERT_OK(try_set_class(self->fd, 2));
	EXPECT_TRUE(wait_for_tos_on_wire(self->fd, &self->peer, 0x48));
	set_tunable("classes/2/tos", 0xb8);
	EXPECT_TRUE(wait_for_tos_on_wire(self->fd, &self->peer, 0xb8));
	set_tunable("classes/2/tos", 0);
	EXPECT_TRUE(wait_for_tos_on_wire(self->fd, &self->peer, 0));
}

ON_TWO_ROUTES(changing);

TEST_F(changing, class_and_tos_keeps_the_order)
{
	struct stream whole_stream = {
		.count = 32 * scale_count(40), .size = 60000, .mixed = true,
	};
	struct stream chunk = whole_stream;

	set_tunable("classes/1/tos", 0);
	chunk.count = whole_stream.count / 32;
	peer_start_receiving(&self->peer, whole_stream);
	for (int step = 0; step < 32; step++, chunk.first += chunk.count) {
		ASSERT_OK(send_stream(self->fd, &self->peer.addr, chunk, 0));
		if (step % 8 < 4)
			ASSERT_OK(try_set_class(self->fd, (step + 6) % 8));
		else
			write_number(CLASSES "1/tos", 4L * step);
	}
	ASSERT_OK(try_flush(self->fd));
	ASSERT_OK(peer_wait(&self->peer));
}

PAIR_FIXTURE(rate_limit);
ADD_ROUTE(rate_limit, remote4);

/* At the minimum max_rate, 1000 bytes/s, this stream takes 200 s. */
static const struct stream backlog = { .count = 100, .size = 2000 };

static void queue_rate_limited_backlog(int fd, struct peer *peer)
{
	check_ok(send_stream(fd, &peer->addr, make_datagram(0, 0), 0));
	check_ok(peer_receive(peer, make_datagram(0, 0)));
	set_tunable("classes/0/max_rate", 1000);
	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, MIB);
	check_ok(send_stream(fd, &peer->addr, backlog, 0));
	peer_start_receiving(peer, backlog);
}

TEST_F(rate_limit, max_rate_delays_traffic_until_it_is_cleared)
{
	queue_rate_limited_backlog(self->fd, &self->peer);
	set_timeout(self->fd, SO_SNDTIMEO, 300);
	EXPECT_EQ(EAGAIN, try_flush(self->fd));
	set_tunable("classes/0/max_rate", 0);
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(rate_limit, new_class_applies_to_queued_datagrams)
{
	queue_rate_limited_backlog(self->fd, &self->peer);
	ASSERT_OK(try_set_class(self->fd, 4));
	ASSERT_OK(peer_wait(&self->peer));
}

TEST_F(rate_limit, target_rate_promotes_and_then_demotes)
{
	int promoted_class;

	queue_rate_limited_backlog(self->fd, &self->peer);
	ASSERT_OK(try_set_target_rate(self->fd, MIB));
	ASSERT_TRUE(wait_until((promoted_class = get_class(self->fd))));
	ASSERT_OK(peer_wait(&self->peer));
	EXPECT_TRUE(wait_until(get_class(self->fd) < promoted_class));
	ASSERT_OK(try_set_target_rate(self->fd, 0));
	EXPECT_EQ(0, get_class(self->fd));
}

TEST_F(rate_limit, target_rate_uses_only_permitted_classes)
{
	queue_rate_limited_backlog(self->fd, &self->peer);
	set_class_6_group("50");
	drop_privileges(STAFF_GID + 1);
	EXPECT_EQ(0, try_set_target_rate(self->fd, ~0ULL));
	EXPECT_TRUE(wait_until(get_class(self->fd)));
	EXPECT_EQ(5, get_class(self->fd));
	set_class_6_group("any");
}

TEST_HARNESS_MAIN
