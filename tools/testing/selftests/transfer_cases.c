// SPDX-License-Identifier: GPL-2.0
/* Tests remote reads and writes. scenarios/remote_test.py runs it. */
#include <sys/mman.h>

#include "lib/fixture.h"
#include "lib/target.h"

#define WRITE_SEED	2
#define MAX_VECTORS	1024
#define HUGE_PAGE_BYTES	(2 * MIB)
#define PIPELINE_DEPTH	16

/* Reads @len bytes at @offset, overwrites them with the WRITE_SEED pattern, and verifies both. */
static void check_read_and_write(struct __test_metadata *_metadata, struct initiator *initiator,
				 struct target *target, size_t offset, char *buf, size_t len)
{
	ASSERT_EQ(RDS_RDMA_SUCCESS, run_transfer(initiator, READ, offset, buf, len));
	ASSERT_TRUE(has_pattern(buf, len, INITIAL_SEED, offset))
		TH_LOG("%zu bytes at %zu", len, offset);
	fill_pattern(buf, len, WRITE_SEED, offset);
	ASSERT_EQ(RDS_RDMA_SUCCESS, run_transfer(initiator, WRITE, offset, buf, len));
	ASSERT_OK(target_check_pattern(target, offset, len, WRITE_SEED));
}

REGION_FIXTURE(transfer);

TEST_F(transfer, touches_its_range_and_no_more)
{
	static const size_t sizes[] = { 1, 7, 64, PAGE_BYTES - 1, PAGE_BYTES, PAGE_BYTES + 1, 40000,
					REGION_BYTES - PAGE_BYTES };
	char *buf = map_pages(REGION_BYTES + PAGE_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t len = sizes[i], offset = i * 431, buf_offset = 1 + i * 509;

		memset(buf, 0, REGION_BYTES + PAGE_BYTES);
		check_read_and_write(_metadata, &self->initiator, &self->target, offset,
				     buf + buf_offset, len);
		ASSERT_EQ(0, buf[buf_offset - 1] | buf[buf_offset + len]);
		ASSERT_OK(target_check_pattern(&self->target, 0, offset, INITIAL_SEED));
		ASSERT_OK(target_check_pattern(&self->target, offset + len,
					       REGION_BYTES - offset - len, INITIAL_SEED));
		target_call_checked(&self->target, TARGET_FILL, .len = REGION_BYTES,
				    .value = INITIAL_SEED);
	}
	EXPECT_EQ(EAGAIN, target_call(&self->target, TARGET_RECEIVE, .value = MSG_DONTWAIT));
}

TEST_F(transfer, in_a_region_that_starts_and_ends_inside_pages)
{
	size_t len = 3 * PAGE_BYTES + 5;

	target_call_checked(&self->target, TARGET_MAP, .offset = 1001, .len = len);
	target_call_checked(&self->target, TARGET_FILL, .len = len, .value = INITIAL_SEED);
	self->initiator.cookie = target_call_checked(&self->target, TARGET_REGISTER);
	check_read_and_write(_metadata, &self->initiator, &self->target, 0, map_pages(len), len);
}

TEST_F(transfer, larger_than_one_registration)
{
	size_t len = (scale_count(16) + 3) * MIB + 123;

	self->initiator.cookie = target_create_region(&self->target, len, 0);
	check_read_and_write(_metadata, &self->initiator, &self->target, 0, map_pages(len + 9) + 9,
			     len);
}

TEST_F(transfer, at_both_ends_of_a_gibibyte)
{
	size_t len = 1024 * MIB, offsets[] = { 0, len - REGION_BYTES };
	char *buf = map_pages(REGION_BYTES);

	target_call_checked(&self->target, TARGET_MAP, .len = len);
	self->initiator.cookie = target_call_checked(&self->target, TARGET_REGISTER);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		target_call_checked(&self->target, TARGET_FILL, .offset = offsets[i],
				    .len = REGION_BYTES, .value = INITIAL_SEED);
		check_read_and_write(_metadata, &self->initiator, &self->target, offsets[i], buf,
				     REGION_BYTES);
	}
}

/*
 * Makes @count segments of varying size, with gaps, in descending address order.
 * Returns their total size.
 */
static size_t make_sg_list(struct rds_iovec *vectors, char **segments, size_t count, size_t max_len)
{
	char *buf = map_pages(count * (max_len + 3));
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		segments[i] = buf + (count - 1 - i) * (max_len + 3);
		vectors[i] = make_rds_iovec(segments[i], 1 + i * 7919 % max_len);
		total += vectors[i].bytes;
	}
	return total;
}

static void check_sg_read_and_write(struct __test_metadata *_metadata, struct initiator *initiator,
				    struct target *target, size_t count, size_t max_len)
{
	struct rds_iovec local[MAX_VECTORS];
	char *segments[MAX_VECTORS];
	struct rds_iovec remote = { 11, make_sg_list(local, segments, count, max_len) };

	ASSERT_OK(start_sg_transfer(initiator, READ | NOTIFY_SILENT, remote, local, count));
	ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(initiator));
	for (size_t i = 0, offset = remote.addr; i < count; offset += local[i++].bytes) {
		ASSERT_TRUE(has_pattern(segments[i], local[i].bytes, INITIAL_SEED, offset));
		ASSERT_EQ(0, segments[i][local[i].bytes]);
		fill_pattern(segments[i], local[i].bytes, WRITE_SEED, offset);
	}
	ASSERT_OK(start_sg_transfer(initiator, WRITE | NOTIFY_SILENT, remote, local, count));
	ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(initiator));
	ASSERT_OK(target_check_pattern(target, remote.addr, remote.bytes, WRITE_SEED));
}

TEST_F(transfer, scattered_over_pages)
{
	check_sg_read_and_write(_metadata, &self->initiator, &self->target, 12, 5 * PAGE_BYTES);
}

TEST_F(transfer, scattered_over_the_maximum_vector_count)
{
	check_sg_read_and_write(_metadata, &self->initiator, &self->target, MAX_VECTORS, 200);
}

TEST_F(transfer, shorter_than_the_remote_vector)
{
	struct rds_iovec local = make_rds_iovec(map_pages(PAGE_BYTES), 100);
	struct rds_iovec remote = { 0, PAGE_BYTES };

	ASSERT_OK(start_sg_transfer(&self->initiator, WRITE | NOTIFY_SILENT, remote, &local, 1));
	ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));
	EXPECT_EQ(0U, target_call_checked(&self->target, TARGET_READ_WORD, .offset = 92));
	ASSERT_OK(target_check_pattern(&self->target, 100, REGION_BYTES - 100, INITIAL_SEED));
}

TEST_F(transfer, from_read_only_memory)
{
	char *buf = map_pages(PAGE_BYTES);

	fill_pattern(buf, PAGE_BYTES, WRITE_SEED, 0);
	check_syscall(mprotect(buf, PAGE_BYTES, PROT_READ));
	ASSERT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, WRITE, 0, buf, PAGE_BYTES));
	ASSERT_OK(target_check_pattern(&self->target, 0, PAGE_BYTES, WRITE_SEED));
}

TEST_F(transfer, takes_effect_in_order)
{
	enum { ROUND_COUNT = 8 };
	char *write_buf = map_pages(ROUND_COUNT * REGION_BYTES);
	char *read_buf = map_pages(ROUND_COUNT * REGION_BYTES);

	/* Short transfers alternate with long ones, which they could overtake. */
	for (int i = 0; i < ROUND_COUNT; i++) {
		size_t len = REGION_BYTES >> i % 2 * 10, offset = REGION_BYTES - len;

		fill_pattern(write_buf + i * REGION_BYTES, len, WRITE_SEED + i, offset);
		ASSERT_OK(start_transfer(&self->initiator, WRITE | RDS_RDMA_SILENT, offset,
					 write_buf + i * REGION_BYTES, len));
		ASSERT_OK(start_transfer(&self->initiator, READ | NOTIFY_SILENT, offset,
					 read_buf + i * REGION_BYTES, len));
	}
	for (int i = 0; i < ROUND_COUNT; i++)
		ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_status(&self->initiator, 2 * i + 2));
	EXPECT_EQ(0, memcmp(read_buf, write_buf, ROUND_COUNT * REGION_BYTES));
	EXPECT_EQ(EAGAIN, try_recv_now(self->initiator.fd));
}

TEST_F(transfer, completes_before_its_datagram_and_the_next)
{
	char *buf = map_pages(REGION_BYTES);

	fill_pattern(buf, REGION_BYTES, WRITE_SEED, 0);
	target_start(&self->target, TARGET_REQUEST(TARGET_RECEIVE));
	target_start(&self->target,
		     TARGET_REQUEST(TARGET_CHECK, .len = REGION_BYTES, .value = WRITE_SEED));
	self->initiator.payload = "written";
	ASSERT_OK(start_transfer(&self->initiator, WRITE, 0, buf, REGION_BYTES));
	ASSERT_OK(send_stream(self->initiator.fd, &self->initiator.target_addr,
			      make_datagram(0, 99), 0));
	ASSERT_OK(target_wait(&self->target));
	EXPECT_EQ(strlen(self->initiator.payload), self->target.reply.value);
	ASSERT_OK(target_wait(&self->target));
	EXPECT_EQ(99U, target_call_checked(&self->target, TARGET_RECEIVE));
}

TEST_F(transfer, with_a_fence_lets_the_target_reuse_the_memory)
{
	char *buf = map_pages(REGION_BYTES);

	target_start(&self->target, TARGET_REQUEST(TARGET_RECEIVE));
	target_start(&self->target,
		     TARGET_REQUEST(TARGET_FILL, .len = REGION_BYTES, .value = WRITE_SEED));
	ASSERT_OK(start_transfer(&self->initiator, READ | RDS_RDMA_FENCE | RDS_RDMA_NOTIFY_ME, 0,
				 buf, REGION_BYTES));
	ASSERT_OK(target_wait(&self->target));
	EXPECT_EQ(0U, self->target.reply.value);
	ASSERT_OK(target_wait(&self->target));
	ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));
	EXPECT_TRUE(has_pattern(buf, REGION_BYTES, INITIAL_SEED, 0));
}

TEST_F(transfer, is_waited_for_by_a_flush)
{
	char *buf = map_pages(REGION_BYTES);

	ASSERT_OK(start_transfer(&self->initiator, READ | RDS_RDMA_SILENT, 0, buf, REGION_BYTES));
	ASSERT_OK(try_flush(self->initiator.fd));
	EXPECT_TRUE(has_pattern(buf, REGION_BYTES, INITIAL_SEED, 0));
}

TEST_F(transfer, with_a_cookie_for_this_host)
{
	self->initiator.cookie = target_call_checked(&self->target, TARGET_REGISTER,
						     .addr = get_local_address(self->initiator.fd));
	check_read_and_write(_metadata, &self->initiator, &self->target, 0, map_pages(PAGE_BYTES),
			     PAGE_BYTES);
}

TEST_F(transfer, between_hosts_copies_nothing)
{
	long initiator_bytes = read_counter("copied_bytes");
	__u64 target_bytes = target_call_checked(&self->target, TARGET_GET_COPIED_BYTES);

	check_read_and_write(_metadata, &self->initiator, &self->target, 0, map_pages(REGION_BYTES),
			     REGION_BYTES);
	if (variant->route.remote) {
		EXPECT_EQ(initiator_bytes, read_counter("copied_bytes"));
		EXPECT_EQ(target_bytes,
			  target_call_checked(&self->target, TARGET_GET_COPIED_BYTES));
	}
}

/* Returns memory in one transparent huge page, if the kernel has those. */
static char *map_huge_page(void)
{
	char *pages = map_pages(2 * HUGE_PAGE_BYTES);

	pages += -(uintptr_t)pages % HUGE_PAGE_BYTES;
	check_true(!madvise(pages, HUGE_PAGE_BYTES, MADV_HUGEPAGE) || errno == EINVAL);
	return pages;
}

TEST_F(transfer, in_a_huge_page)
{
	static const size_t sizes[] = { PAGE_BYTES + 1, 64 * KIB - 1, 64 * KIB + 1, REGION_BYTES };
	char *page = map_huge_page();

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		char *buf = page + PAGE_BYTES + i % 2 * 777;
		size_t len = sizes[i / 2];

		memset(page, 0, 2 * REGION_BYTES);
		check_read_and_write(_metadata, &self->initiator, &self->target, 0, buf, len);
		ASSERT_EQ(0, buf[-1] | buf[len]);
		target_call_checked(&self->target, TARGET_FILL, .len = REGION_BYTES,
				    .value = INITIAL_SEED);
	}
}

/* Read as many completions as are queued, with one call. Returns their number. */
static size_t receive_completions(int fd)
{
	const size_t size = CMSG_SPACE(sizeof(struct rds_rdma_notify));
	struct cmsghdr control[4 * PIPELINE_DEPTH];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };

	check_syscall(recvmsg(fd, &msg, 0));
	return msg.msg_controllen / size;
}

/* The module expects an operation for each completion, and may defer all but the last. */
TEST_F(transfer, fewer_operations_than_completions_need_no_further_call)
{
	const size_t len = PAGE_BYTES;
	char *buf = map_pages(PIPELINE_DEPTH * len);

	for (int i = 0; i < PIPELINE_DEPTH; i++)
		ASSERT_OK(start_transfer(&self->initiator, READ | NOTIFY_SILENT, 0, buf, len));
	ASSERT_OK(try_flush(self->initiator.fd));
	ASSERT_EQ(PIPELINE_DEPTH, receive_completions(self->initiator.fd));
	for (size_t i = 1; i < PIPELINE_DEPTH; i++)
		ASSERT_OK(start_transfer(&self->initiator, READ | RDS_RDMA_SILENT, i * len,
					 buf + i * len, len));
	EXPECT_TRUE(wait_until(has_pattern(buf, PIPELINE_DEPTH * len, INITIAL_SEED, 0)));
}

TEST_F(transfer, survives_reconnects)
{
	size_t len = (2 + scale_count(6)) * 256 * KIB;
	char *buf = map_pages(len);

	self->initiator.cookie = target_create_region(&self->target, len, 0);
	for (unsigned int seed = WRITE_SEED; seed < WRITE_SEED + 3; seed++) {
		fill_pattern(buf, len, seed, 0);
		ASSERT_OK(start_transfer(&self->initiator, WRITE | NOTIFY_SILENT, 0, buf, len));
		target_call_checked(&self->target, TARGET_WAIT_PATTERN, .len = PAGE_BYTES,
				    .value = seed);
		drop_connections();
		ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));

		memset(buf, 0, len);
		ASSERT_OK(start_transfer(&self->initiator, READ | NOTIFY_SILENT, 0, buf, len));
		ASSERT_TRUE(wait_until(has_pattern(buf, PAGE_BYTES, seed, 0)));
		drop_connections();
		ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));
		ASSERT_TRUE(has_pattern(buf, len, seed, 0));
	}
}

TEST_HARNESS_MAIN
