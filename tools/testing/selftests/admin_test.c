// SPDX-License-Identifier: GPL-2.0
/* Tests the sysfs tunables, the counters and the tracepoints. */
#include <fcntl.h>
#include <glob.h>

#include "lib/fixture.h"

#define SYSFS "/sys/kernel/rdgram/"
#define TRACING "/sys/kernel/tracing/"

static int try_write_number(const char *path, long value)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld\n", value);
	return try_write_file(path, text);
}

/* Returns the NULL-terminated paths that match @pattern, except directories. Aborts if none. */
static char **glob_files(const char *pattern)
{
	glob_t matches;
	size_t count = 0;

	check_true(glob(pattern, GLOB_MARK, NULL, &matches) == 0);
	for (char **path = matches.gl_pathv; *path; path++)
		if ((*path)[strlen(*path) - 1] != '/')
			matches.gl_pathv[count++] = *path;
	matches.gl_pathv[count] = NULL;
	return matches.gl_pathv;
}

HOST_FIXTURE(sysfs);

TEST_F(sysfs, defaults)
{
	EXPECT_EQ(60000, read_number(SYSFS "peer_timeout_ms"));
	EXPECT_EQ(60000, read_number(SYSFS "linger_ms"));
}

static void expect_range(struct __test_metadata *_metadata, const char *path, long min, long max)
{
	set_tunable(basename(path), min);
	EXPECT_EQ(min, read_number(path));
	EXPECT_EQ(0, try_write_number(path, max));
	if (min)
		EXPECT_EQ(ERANGE, try_write_number(path, min - 1));
	EXPECT_EQ(ERANGE, try_write_number(path, max + 1));
	EXPECT_EQ(max, read_number(path));
}

TEST_F(sysfs, ranges_are_exact)
{
	expect_range(_metadata, SYSFS "peer_timeout_ms", 100, 86400000);
	expect_range(_metadata, SYSFS "linger_ms", 0, 86400000);
}

TEST_F(sysfs, sizes_accept_suffixes)
{
	set_tunable("linger_bytes", 12345);
	ASSERT_OK(try_write_file(SYSFS "linger_bytes", "64k\n"));
	EXPECT_EQ(64 * KIB, read_number(SYSFS "linger_bytes"));
	ASSERT_OK(try_write_file(SYSFS "linger_bytes", "1MiB"));
	EXPECT_EQ(MIB, read_number(SYSFS "linger_bytes"));
}

TEST_F(sysfs, every_tunable_refuses_invalid_values)
{
	for (char **path = glob_files(SYSFS "*_*"); *path; path++) {
		long value = read_number(*path);

		TH_LOG("%s", *path);
		EXPECT_EQ(EINVAL, try_write_file(*path, "garbage"));
		EXPECT_EQ(EINVAL, try_write_file(*path, "1000 monkeys"));
		EXPECT_EQ(EINVAL, try_write_file(*path, "\n"));
		EXPECT_NE(0, try_write_file(*path, "-1"));
		EXPECT_EQ(ERANGE, try_write_file(*path, "18446744073709551615"));
		EXPECT_NE(0, try_write_file(*path, "18446744073709552616"));
		EXPECT_EQ(value, read_number(*path));
		EXPECT_EQ(0, try_write_number(*path, value));
	}
}

TEST_F(sysfs, tunables_need_root_and_counters_are_read_only)
{
	for (char **path = glob_files(SYSFS "stats/*"); *path; path++)
		EXPECT_EQ(EACCES, try_write_file(*path, "0"));
	check_syscall(setuid(NOBODY));
	for (char **path = glob_files(SYSFS "*"); *path; path++)
		EXPECT_EQ(EACCES, try_write_file(*path, "1000"));
}

TEST_F(sysfs, every_file_is_documented)
{
	static char abi_text[64 * KIB];
	int fd = check_syscall(open("Documentation/ABI/testing/sysfs-kernel-rdgram", O_RDONLY));
	static const char * const patterns[] = { SYSFS "*", SYSFS "stats/*" };

	check_syscall(read(fd, abi_text, sizeof(abi_text) - 1));
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		for (char **path = glob_files(patterns[i]); *path; path++) {
			EXPECT_NE(NULL, strstr(abi_text, basename(*path)))
				TH_LOG("%s is not documented", *path);
		}
}

ON_TWO_ROUTES(counters);

TEST_F(counters, follow_traffic)
{
	long tx_datagrams = read_counter("tx_datagrams");
	long rx_datagrams = read_counter("rx_datagrams");
	long tx_frames = read_counter("tx_frames"), rx_frames = read_counter("rx_frames");
	bool remote = self->route->remote;

	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_stream(0, 7, 100), 0));
	ASSERT_OK(try_flush(self->fd));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 5, 100)));
	EXPECT_EQ(tx_datagrams + (remote ? 7 : 12), read_counter("tx_datagrams"));
	EXPECT_EQ(rx_datagrams + (remote ? 5 : 12), read_counter("rx_datagrams"));
	EXPECT_GT(read_counter("live_flows"), 0);
	EXPECT_GT(read_counter("live_buffers"), 0);
	if (remote) {
		EXPECT_GT(read_counter("tx_frames"), tx_frames);
		EXPECT_GT(read_counter("rx_frames"), rx_frames);
		EXPECT_GT(read_counter("live_peers"), 0);
		EXPECT_GT(read_counter("live_conns"), 0);
	}
}

PAIR_FIXTURE(wire);
ADD_ROUTE(wire, remote4);

/* The backlog is queued before the receive buffer grows, so the result is independent of timing. */
TEST_F(wire, backlog_of_small_datagrams_shares_frames)
{
	long frame_count;

	fill_receive_buffer(self->fd, &self->peer);
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_stream(0, 400, 16), 0));
	frame_count = read_counter("tx_frames");
	peer_set_rcvbuf(&self->peer, MIB);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, EXACT_FIT_BYTES)));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, 400, 16)));
	EXPECT_LT(read_counter("tx_frames") - frame_count, 100);
}

TEST_F(wire, tracepoints_fire_and_print)
{
	long connect_count;

	ASSERT_OK(try_ping(self->peer.addr));
	connect_count = read_counter("connects");
	run_shell(": > " TRACING "trace");
	write_number(TRACING "events/rdgram/enable", 1);
	drop_connections();
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(0, 100), 0));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 100)));
	ASSERT_TRUE(wait_until(read_counter("connects") > connect_count));
	write_number(TRACING "events/rdgram/enable", 0);
	run_shell("grep -q ' rdgram_[a-z_]*: ' " TRACING "trace");
	run_shell("! grep -e UNSAFE -e 'FAILED TO PARSE' " TRACING "trace");
}

TEST_HARNESS_MAIN
