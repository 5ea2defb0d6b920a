// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 4 of Documentation/guarantees.rst: bulk traffic and large numbers of
 * objects do not delay other work.
 */
#include <limits.h>
#include <sched.h>
#include <sys/param.h>

#include "lib/fixture.h"
#include "lib/group.h"
#include "lib/scale.h"

#define BULK_FLOWS	200
#define QUEUED_FLOWS	8000

PAIR_FIXTURE(small_datagram);
ADD_ROUTE(small_datagram, remote4);

/* At this rate the large datagram would take 16 s. */
TEST_F(small_datagram, overtakes_one_that_almost_fills_the_receive_buffer)
{
	struct stream large = make_datagram(1, 4 * MIB - 128), small = make_datagram(0, 64);
	int slow_sender = open_route_socket(self->route);
	long frame_count;

	peer_set_rcvbuf(&self->peer, 4 * MIB);
	ASSERT_OK(try_ping(self->peer.addr));
	set_tunable("classes/1/max_rate", 256 * KIB);
	set_option(slow_sender, SOL_RDGRAM, RDGRAM_CLASS, 1);
	frame_count = read_counter("tx_frames");
	ASSERT_OK(send_stream(slow_sender, &self->peer.addr, large, 0));
	ASSERT_TRUE(wait_until(read_counter("tx_frames") - frame_count > 8));
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, small, 0));
	ASSERT_OK(peer_receive(&self->peer, small));
	restore_tunables();
	ASSERT_OK(peer_receive(&self->peer, large));
}

static long count_frames_during_ping(int fd, union address host)
{
	union address ping_addr = replace_port(host, 0);
	long frame_count = read_counter("tx_frames");

	check_ok(send_stream(fd, &ping_addr, make_datagram(0, 0), 0));
	check_ok(receive_stream(fd, nullptr, make_datagram(0, 0)));
	return read_counter("tx_frames") - frame_count;
}

/* A ping that waited for one frame of each bulk flow would see BULK_FLOWS frames. */
TEST_F(small_datagram, does_not_wait_for_every_backlogged_flow)
{
	int *fds = open_bound_sockets(replace_port(self->addr, 0), BULK_FLOWS, 0);
	long frame_count, minimum_count = LONG_MAX;

	peer_set_rcvbuf(&self->peer, 256 * MIB);
	set_tunable("classes/0/max_rate", 4 * MIB / get_slowdown());
	for (int i = 0; i < BULK_FLOWS; i++)
		ASSERT_OK(send_stream(fds[i], &self->peer.addr, make_datagram(0, 384 * KIB), 0));
	frame_count = read_counter("tx_frames");
	ASSERT_TRUE(wait_until(read_counter("tx_frames") - frame_count > 2 * BULK_FLOWS));
	for (int i = 0; i < 3; i++) {
		frame_count = count_frames_during_ping(self->fd, self->peer.addr);
		minimum_count = MIN(minimum_count, frame_count);
	}
	EXPECT_LT(minimum_count, BULK_FLOWS / 4);
	EXPECT_GT(get_outq_bytes(fds[BULK_FLOWS - 1]), 0);
	close_sockets(fds, BULK_FLOWS);
}

static void set_realtime_priority(void)
{
	check_syscall(sched_setscheduler(0, SCHED_FIFO,
					 &(struct sched_param){ .sched_priority = 1 }));
}

/*
 * Samples the counter @name until it reaches @end, and returns its largest increase between
 * samples. For a real-time caller that is the work which the kernel did without preemption.
 */
static long measure_largest_increase(const char *name, long start, long end)
{
	long largest = 0, value = start;

	for (long start_ms = get_time_ms(); value < end; ) {
		long previous = value;

		if (!sleep_before_retry(start_ms))
			return LONG_MAX;
		value = read_counter(name);
		largest = MAX(largest, value - previous);
	}
	return largest;
}

HOST_FIXTURE(fanout);

/* A quadratic cost would give a ratio of 20. */
TEST_F(fanout, cost_for_each_member_is_constant)
{
	long small_us = measure_fanout_us(100, 10), large_us = measure_fanout_us(2000, 5);

	EXPECT_LT(large_us / 20, 4 * small_us);
}

TEST_F(fanout, of_a_backlog_is_preemptible)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);
	int member_count = 200, backlog = 500, *members = open_group_members(source, member_count);
	long buffer_count, copy_count = (long)member_count * (backlog - 100);

	ASSERT_OK(try_bind(self->fd, group));
	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, 1);
	ASSERT_OK(try_join(self->fd, group, source));
	ASSERT_OK(send_stream(open_socket(), &group, make_stream(0, backlog, 8), 0));
	buffer_count = wait_for_stable_counter("live_buffers");
	set_realtime_priority();
	close(self->fd);
	EXPECT_LT(measure_largest_increase("live_buffers", buffer_count, buffer_count + copy_count),
		  copy_count / 2);
	ASSERT_OK(receive_stream(members[member_count - 1], nullptr, make_stream(0, backlog, 8)));
	close_sockets(members, member_count);
}

static void queue_for_absent_host(int fd, unsigned int host_index)
{
	for (int i = 0; i < QUEUED_FLOWS; i++) {
		union address to = replace_port(get_absent_host(host_index), FIRST_PORT + i);

		check_syscall(sendto(fd, "", 1, 0, &to.sa, get_address_size(&to)));
	}
}

HOST_FIXTURE(many_flows);

/* Creating the flows is the linear baseline. It costs several times more than updating each. */
TEST_F(many_flows, setting_the_peer_timeout_takes_linear_time)
{
	long start_us = get_time_us(CLOCK_THREAD_CPUTIME_ID), creation_us, minimum_us = LONG_MAX;

	queue_for_absent_host(self->fd, 0);
	creation_us = get_time_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
	for (int i = 0; i < 3; i++) {
		long elapsed_us;

		start_us = get_time_us(CLOCK_THREAD_CPUTIME_ID);
		set_option(self->fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, 100000 + i);
		elapsed_us = get_time_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
		minimum_us = MIN(minimum_us, elapsed_us);
	}
	EXPECT_LT(minimum_us, creation_us);
}

TEST_F(many_flows, expire_in_preemptible_batches)
{
	long failed_count;

	queue_for_absent_host(self->fd, 1);
	failed_count = wait_for_stable_counter("tx_failed");
	set_realtime_priority();
	set_tunable("peer_timeout_ms", 100);
	EXPECT_LT(measure_largest_increase("tx_failed", failed_count, failed_count + QUEUED_FLOWS),
		  QUEUED_FLOWS / 2);
	EXPECT_EQ(EHOSTUNREACH, try_flush(self->fd));
}

TEST_HARNESS_MAIN
