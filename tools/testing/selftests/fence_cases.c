// SPDX-License-Identifier: GPL-2.0
/*
 * Guarantee 7 of Documentation/guarantees.rst: no peer accesses a region after
 * RDS_FREE_MR or close() returns. Also tests that an interrupted transfer leaves no
 * page pinned. scenarios/remote_test.py runs it.
 */
#include <signal.h>

#include "lib/fixture.h"
#include "lib/target.h"

#define WRITE_SEED		2
#define REUSE_SEED		3
#define LARGE_SIZE		((2 + scale_count(6)) * 256 * KIB)
#define BACKLOG_COUNT		6

/* Starts BACKLOG_COUNT transfers. Returns the local buffer once the first has moved a page. */
static char *start_backlog(struct initiator *initiator, struct target *target, __u64 direction)
{
	char *buf = map_pages(LARGE_SIZE);

	fill_pattern(buf, LARGE_SIZE, WRITE_SEED, 0);
	initiator->cookie = target_create_region(target, LARGE_SIZE, 0);
	for (int i = 0; i < BACKLOG_COUNT; i++)
		check_ok(start_transfer(initiator, direction | NOTIFY_SILENT, 0, buf, LARGE_SIZE));
	if (direction == WRITE)
		target_call_checked(target, TARGET_WAIT_PATTERN, .len = PAGE_BYTES,
				    .value = WRITE_SEED);
	else
		check_true(wait_until(has_pattern(buf, PAGE_BYTES, INITIAL_SEED, 0)));
	return buf;
}

/*
 * Expects one notification for each transfer. Failures may be notified in any order,
 * and no transfer succeeds after an earlier one has failed.
 */
static void expect_backlog_notifications(struct __test_metadata *_metadata,
					 struct initiator *initiator)
{
	unsigned int notified_mask = 0, success_mask = 0;

	for (int i = 0; i < BACKLOG_COUNT; i++) {
		struct rds_rdma_notify notification = receive_notification(initiator->fd);

		notified_mask |= 1U << (notification.user_token - 1);
		success_mask |= (notification.status ==
				 RDS_RDMA_SUCCESS) << (notification.user_token - 1);
	}
	ASSERT_EQ((1U << BACKLOG_COUNT) - 1, notified_mask);
	ASSERT_EQ(0U, success_mask & (success_mask + 1));
	try_flush(initiator->fd);
}

static void fence_and_reuse(struct target *target, enum target_op fence_op)
{
	target_start(target, TARGET_REQUEST(fence_op));
	target_start(target, TARGET_REQUEST(TARGET_FILL, .len = LARGE_SIZE, .value = REUSE_SEED));
	check_ok(target_wait(target));
	check_ok(target_wait(target));
}

static void expect_writes_fenced(struct __test_metadata *_metadata, struct initiator *initiator,
				 struct target *target, enum target_op fence_op)
{
	char *buf = start_backlog(initiator, target, WRITE);

	fence_and_reuse(target, fence_op);
	expect_backlog_notifications(_metadata, initiator);
	EXPECT_NE(RDS_RDMA_SUCCESS, run_transfer(initiator, WRITE, 0, buf, PAGE_BYTES));
	ASSERT_OK(target_check_pattern(target, 0, LARGE_SIZE, REUSE_SEED));
}

static void expect_reads_fenced(struct __test_metadata *_metadata, struct initiator *initiator,
				struct target *target, enum target_op fence_op)
{
	char *buf = start_backlog(initiator, target, READ);

	fence_and_reuse(target, fence_op);
	expect_backlog_notifications(_metadata, initiator);
	for (size_t offset = 0; offset < LARGE_SIZE; offset += KIB)
		ASSERT_FALSE(has_pattern(buf + offset, 16, REUSE_SEED, offset));
}

REGION_FIXTURE(fencing);

TEST_F(fencing, by_freeing_stops_writes)
{
	expect_writes_fenced(_metadata, &self->initiator, &self->target, TARGET_FREE);
}

TEST_F(fencing, by_closing_stops_writes)
{
	expect_writes_fenced(_metadata, &self->initiator, &self->target, TARGET_CLOSE);
}

TEST_F(fencing, by_freeing_stops_reads)
{
	expect_reads_fenced(_metadata, &self->initiator, &self->target, TARGET_FREE);
}

TEST_F(fencing, by_closing_stops_reads)
{
	expect_reads_fenced(_metadata, &self->initiator, &self->target, TARGET_CLOSE);
}

TEST_F(fencing, one_region_does_not_affect_others)
{
	rds_rdma_cookie_t first_cookie = self->initiator.cookie;
	char *buf = start_backlog(&self->initiator, &self->target, READ);

	fence_and_reuse(&self->target, TARGET_FREE);
	expect_backlog_notifications(_metadata, &self->initiator);
	self->initiator.cookie = first_cookie;
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, READ, 0, buf, REGION_BYTES));
}

TEST_F(fencing, by_use_once)
{
	char *buf = map_pages(REGION_BYTES);

	target_call_checked(&self->target, TARGET_FREE);
	self->initiator.cookie = target_create_region(&self->target, REGION_BYTES,
						      RDS_RDMA_USE_ONCE);
	self->initiator.payload = "used";
	ASSERT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, READ, 0, buf, REGION_BYTES));
	EXPECT_TRUE(has_pattern(buf, REGION_BYTES, INITIAL_SEED, 0));
	ASSERT_OK(target_call(&self->target, TARGET_WAIT_RELEASE));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
		  run_transfer(&self->initiator, READ, 0, buf, REGION_BYTES));
	EXPECT_EQ(ENOKEY, try_flush(self->initiator.fd));
}

TEST_F(fencing, by_use_once_completes_across_a_reconnect)
{
	char *buf = map_pages(LARGE_SIZE);

	self->initiator.cookie = target_create_region(&self->target, LARGE_SIZE, RDS_RDMA_USE_ONCE);
	ASSERT_OK(start_transfer(&self->initiator, READ | NOTIFY_SILENT, 0, buf, LARGE_SIZE));
	ASSERT_TRUE(wait_until(has_pattern(buf, PAGE_BYTES, INITIAL_SEED, 0)));
	drop_connections();
	ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));
	EXPECT_TRUE(has_pattern(buf, LARGE_SIZE, INITIAL_SEED, 0));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(&self->initiator, READ, 0, buf, 1));
}

TEST_F(fencing, by_cancelling_releases_the_local_buffer)
{
	char *buf = start_backlog(&self->initiator, &self->target, READ), byte;

	ASSERT_OK(try_cancel(self->initiator.fd, self->initiator.target_addr));
	fill_pattern(buf, LARGE_SIZE, REUSE_SEED, 0);
	expect_backlog_notifications(_metadata, &self->initiator);
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, READ, 0, &byte, 1));
	EXPECT_TRUE(has_pattern(buf, LARGE_SIZE, REUSE_SEED, 0));
}

TEST_F(fencing, the_target_is_killed)
{
	start_backlog(&self->initiator, &self->target, WRITE);
	ASSERT_EQ(ESRCH, target_call(&self->target, TARGET_KILL));
	expect_backlog_notifications(_metadata, &self->initiator);
	self->target = target_open(variant->route.remote,
				   replace_port(self->initiator.target_addr, 0));
}

TEST_F(fencing, the_initiator_is_killed)
{
	for (__u64 direction = READ; direction <= WRITE; direction++) {
		pid_t child = check_syscall(fork());

		if (!child) {
			struct initiator child_initiator = self->initiator;

			child_initiator.fd = open_route_socket(&variant->route);
			start_backlog(&child_initiator, &self->target, direction);
			raise(SIGKILL);
		}
		ASSERT_EQ(128 + SIGKILL, wait_for_exit(child));
	}
	EXPECT_EQ(RDS_RDMA_SUCCESS,
		  run_transfer(&self->initiator, READ, 0, map_pages(PAGE_BYTES), PAGE_BYTES));
}

HOST_FIXTURE(absent);

static struct initiator make_initiator_to_absent_host(int fd)
{
	return (struct initiator){
		.fd = fd,
		.target_addr = get_host_address(&(struct route)ROUTE_remote4, ABSENT_HOST,
						UNBOUND_PORT),
		.cookie = 1,
	};
}

TEST_F(absent, target_has_its_operations_cancelled)
{
	struct initiator initiator = make_initiator_to_absent_host(self->fd);
	__u64 old;

	ASSERT_OK(start_transfer(&initiator, READ | NOTIFY_SILENT, 0, map_pages(REGION_BYTES),
				 REGION_BYTES));
	ASSERT_OK(start_fetch_add(&initiator, 0, 1, &old));
	EXPECT_FALSE(has_no_rdma_resources());
	ASSERT_OK(try_cancel(self->fd, initiator.target_addr));
	EXPECT_EQ(RDS_RDMA_CANCELED, wait_for_status(&initiator, 1));
	EXPECT_EQ(RDS_RDMA_CANCELED, wait_for_status(&initiator, 2));
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

TEST_F(absent, target_has_its_operations_dropped)
{
	struct initiator initiator = make_initiator_to_absent_host(self->fd);

	set_option(self->fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, 200);
	EXPECT_EQ(RDS_RDMA_DROPPED,
		  run_transfer(&initiator, WRITE, 0, map_pages(PAGE_BYTES), PAGE_BYTES));
	EXPECT_EQ(EHOSTUNREACH, try_flush(self->fd));
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

TEST_HARNESS_MAIN
