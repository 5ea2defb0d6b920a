// SPDX-License-Identifier: GPL-2.0
/* Tests the limits on connection attempts, which keep absent hosts from delaying other peers. */
#include "lib/fixture.h"
#include "lib/scale.h"
#include "lib/watch.h"

#define ATTEMPTS_PER_HOST	64
#define ATTEMPTS_PER_USER	32
#define RETRIES_PER_USER	16
#define SAMPLE_COUNT		50

static void send_to_absent_hosts(uid_t user, unsigned int count)
{
	static unsigned int next_index;
	int fd = open_user_socket(user);

	for (unsigned int i = 0; i < count; i++) {
		union address host = get_absent_host(next_index++);

		check_ok(send_stream(fd, &host, make_datagram(0, 1), 0));
	}
}

/* Increases when an attempt starts, and decreases when one fails. */
static long read_attempt_balance(void)
{
	long started_count = read_counter("dials");

	return started_count - read_counter("conn_errors");
}

static int compare_longs(const void *a, const void *b)
{
	return (int)(*(const long *)a - *(const long *)b);
}

/* The median number of running attempts, because the two counters are not read atomically. */
static long sample_attempts(long idle_balance, int duration_ms)
{
	long samples[SAMPLE_COUNT];

	for (int i = 0; i < SAMPLE_COUNT; i++) {
		samples[i] = read_attempt_balance() - idle_balance;
		usleep(duration_ms * 1000 / SAMPLE_COUNT);
	}
	qsort(samples, SAMPLE_COUNT, sizeof(*samples), compare_longs);
	return samples[SAMPLE_COUNT / 2];
}

FIXTURE(attempts) {
	union address healthy_host;
	int watcher;
	long idle_balance;
};

/* Leaves one connection. The reset closes those of earlier tests, which nothing reopens. */
FIXTURE_SETUP(attempts)
{
	union address host;

	self->healthy_host = parse_address(get_lab_variable("LAB_PEER"), 0);
	self->watcher = open_socket();
	drop_connections();
	ASSERT_OK(try_ping(self->healthy_host));
	ASSERT_OK(try_watch(self->watcher, self->healthy_host));
	ASSERT_EQ(RDGRAM_PEER_UP, dequeue_event(self->watcher, &host));
	ASSERT_TRUE(wait_until(read_counter("live_conns") == 1));
	self->idle_balance = read_attempt_balance();
}

FIXTURE_TEARDOWN(attempts)
{
	clean_up_test();
}

/* No request can be sent to a host whose link-layer address is unknown. */
TEST_F(attempts, on_one_rail_do_not_overlap)
{
	long started_count = read_counter("dials");

	send_to_absent_hosts(NOBODY, 1);
	EXPECT_LE(sample_attempts(self->idle_balance, 2500), 1);
	EXPECT_TRUE(wait_until(read_counter("dials") - started_count > 1));
}

TEST_F(attempts, are_limited_for_each_user)
{
	long attempt_count;

	send_to_absent_hosts(NOBODY, 16 * ATTEMPTS_PER_USER);
	attempt_count = sample_attempts(self->idle_balance, 1000);
	EXPECT_GT(attempt_count, RETRIES_PER_USER);
	EXPECT_LE(attempt_count, ATTEMPTS_PER_USER);
}

TEST_F(attempts, are_limited_for_the_host)
{
	long attempt_count;

	for (int i = 0; i < 4; i++)
		send_to_absent_hosts(NOBODY - i, 4 * ATTEMPTS_PER_USER);
	attempt_count = sample_attempts(self->idle_balance, 1000);
	EXPECT_GT(attempt_count, ATTEMPTS_PER_USER);
	EXPECT_LE(attempt_count, ATTEMPTS_PER_HOST);
}

/* Opens a new association, if no test has used this pair of addresses. */
static int try_first_contact(uid_t user, const char *local, const char *remote)
{
	union address ping_addr = parse_address(remote, 0);
	int fd = open_user_socket(user), err;

	set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
	err = try_bind(fd, parse_address(local, 0));
	if (err)
		return err;
	err = send_stream(fd, &ping_addr, make_datagram(0, 0), 0);
	if (err)
		return err;
	return receive_stream(fd, nullptr, make_datagram(0, 0));
}

TEST_F(attempts, that_are_retries_yield_to_a_first_attempt)
{
	int host_count = 6 * ATTEMPTS_PER_USER;
	long started_count = read_counter("dials");

	send_to_absent_hosts(NOBODY, host_count);
	ASSERT_TRUE(wait_until(read_counter("dials") - started_count > host_count));
	EXPECT_LE(sample_attempts(self->idle_balance, 1500), RETRIES_PER_USER);
	started_count = read_counter("dials");
	EXPECT_EQ(0, try_first_contact(NOBODY, "2001:db8::1", "2001:db8::2"));
	EXPECT_LT(read_counter("dials") - started_count, host_count / 2 * get_slowdown());
}

TEST_F(attempts, of_one_user_do_not_disturb_healthy_peers)
{
	union address host;

	send_to_absent_hosts(NOBODY, scale_count(2000));
	for (long start_ms = get_time_ms(); get_time_ms() - start_ms < 3000; usleep(20000))
		ASSERT_OK(try_ping(self->healthy_host));
	EXPECT_EQ(0, try_first_contact(0, "fe80::1", "fe80::2"));
	EXPECT_EQ(0, dequeue_event(self->watcher, &host));
}

TEST_HARNESS_MAIN
