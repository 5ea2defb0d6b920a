// SPDX-License-Identifier: GPL-2.0
/*
 * Tests that an invalid remote memory request fails with a specific errno, pins no
 * page and delivers no datagram. scenarios/remote_test.py runs it.
 */
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/fixture.h"
#include "lib/target.h"

#define MAX_VECTORS	1024
#define MEMLOCK_BYTES	(16 * PAGE_BYTES)

static void limit_memlock(void)
{
	check_syscall(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MEMLOCK_BYTES, MEMLOCK_BYTES }));
	check_syscall(setuid(NOBODY));
}

static char *map_read_only_page(void)
{
	char *page = map_pages(PAGE_BYTES);

	check_syscall(mprotect(page, PAGE_BYTES, PROT_READ));
	return page;
}

FIXTURE(registering) {
	int fd;
	char *pages;
	rds_rdma_cookie_t cookie;
};

FIXTURE_SETUP(registering)
{
	self->fd = open_bound_socket(parse_address(get_lab_variable("LAB_ADDR"), 0));
	self->pages = map_pages(REGION_BYTES);
}

/* Checks for leaks while the socket is still open, because close() would free them. */
FIXTURE_TEARDOWN(registering)
{
	check_true(wait_until(has_no_rdma_resources()));
}

#define try_register_range(buf, len) \
	try_register_mr(self->fd, make_rds_iovec(buf, len), NULL, 0, &self->cookie)

TEST_F(registering, on_an_unbound_socket)
{
	union address peer = parse_address(get_lab_variable("LAB_PEER"), UNBOUND_PORT);

	self->fd = open_socket();
	EXPECT_EQ(ENOTCONN, try_register_range(self->pages, PAGE_BYTES));
	EXPECT_EQ(ENOTCONN, try_register_mr(self->fd, make_rds_iovec(self->pages, PAGE_BYTES),
					    &peer, 0, &self->cookie));
}

TEST_F(registering, unmapped_or_read_only_memory)
{
	EXPECT_EQ(EFAULT, try_register_range(self->pages, REGION_BYTES + 1));
	EXPECT_EQ(EFAULT, try_register_range(NULL, PAGE_BYTES));
	EXPECT_EQ(EFAULT, try_register_range(map_read_only_page(), PAGE_BYTES));
}

TEST_F(registering, an_empty_or_overflowing_range)
{
	EXPECT_EQ(EINVAL, try_register_range(self->pages, 0));
	EXPECT_EQ(EINVAL, try_register_range(self->pages, SIZE_MAX));
}

TEST_F(registering, with_an_unwritable_cookie_address)
{
	struct rds_get_mr_args args = {
		make_rds_iovec(self->pages, PAGE_BYTES), (uintptr_t)map_read_only_page(), 0,
	};
	struct initiator to_self = { .fd = self->fd, .target_addr = get_local_address(self->fd) };

	EXPECT_EQ(EFAULT,
		  get_errno(setsockopt(self->fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args))));
	EXPECT_EQ(EFAULT, send_rds_cmsg(&to_self, RDS_CMSG_RDMA_MAP, &args, sizeof(args)));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(registering, with_a_send_that_fails)
{
	struct rds_get_mr_args args = {
		make_rds_iovec(self->pages, PAGE_BYTES), (uintptr_t)&self->cookie, 0,
	};
	struct initiator unreachable = {
		.fd = self->fd, .target_addr = parse_address("203.0.113.99", UNBOUND_PORT),
	};

	EXPECT_EQ(ENETUNREACH, send_rds_cmsg(&unreachable, RDS_CMSG_RDMA_MAP, &args, sizeof(args)));
}

TEST_F(registering, with_short_arguments)
{
	static const int options[] = { RDS_GET_MR, RDS_GET_MR_FOR_DEST, RDS_FREE_MR };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		EXPECT_EQ(EINVAL, try_set_option(self->fd, SOL_RDS, options[i], 0));
}

TEST_F(registering, and_freeing_twice_or_from_another_socket)
{
	ASSERT_OK(try_register_range(self->pages + 1, PAGE_BYTES));
	EXPECT_EQ(2, read_counter("live_pinned_pages"));
	EXPECT_EQ(EINVAL,
		  try_free_mr(open_bound_socket(replace_port(get_local_address(self->fd), 0)),
			      self->cookie));
	EXPECT_EQ(EINVAL, try_free_mr(self->fd, self->cookie ^ 1));
	ASSERT_OK(try_free_mr(self->fd, self->cookie));
	EXPECT_EQ(EINVAL, try_free_mr(self->fd, self->cookie));
}

TEST_F(registering, over_the_memlock_limit)
{
	rds_rdma_cookie_t first;

	limit_memlock();
	EXPECT_EQ(ENOMEM, try_register_range(self->pages, MEMLOCK_BYTES + 1));
	ASSERT_OK(try_register_mr(self->fd, make_rds_iovec(self->pages, MEMLOCK_BYTES), NULL, 0,
				  &first));
	EXPECT_EQ(ENOMEM, try_register_range(self->pages, 1));
	ASSERT_OK(try_free_mr(self->fd, first));
	ASSERT_OK(try_register_range(self->pages, MEMLOCK_BYTES));
	ASSERT_OK(try_free_mr(self->fd, self->cookie));
}

static void expect_no_effect(struct __test_metadata *_metadata, struct initiator *initiator,
			     struct target *target)
{
	ASSERT_OK(try_flush(initiator->fd));
	EXPECT_EQ(EAGAIN, try_recv_now(initiator->fd));
	EXPECT_EQ(EAGAIN, target_call(target, TARGET_RECEIVE, .value = MSG_DONTWAIT));
	ASSERT_OK(target_check_pattern(target, 0, REGION_BYTES, INITIAL_SEED));
}

REGION_FIXTURE(refused_locally);

TEST_F(refused_locally, an_unmapped_or_read_only_buffer)
{
	char *buf = map_pages(PAGE_BYTES);

	EXPECT_EQ(EFAULT, start_transfer(&self->initiator, WRITE, 0, buf, PAGE_BYTES + 1));
	EXPECT_EQ(EFAULT, start_transfer(&self->initiator, READ, 0, buf, PAGE_BYTES + 1));
	EXPECT_EQ(EFAULT,
		  start_transfer(&self->initiator, READ, 0, map_read_only_page(), PAGE_BYTES));
	EXPECT_EQ(EFAULT, start_fetch_add(&self->initiator, 0, 1, (__u64 *)map_read_only_page()));
	expect_no_effect(_metadata, &self->initiator, &self->target);
}

TEST_F(refused_locally, bad_vectors)
{
	struct rds_iovec local[MAX_VECTORS + 1], remote = { 0, REGION_BYTES };
	struct initiator *initiator = &self->initiator;
	char *buf = map_pages(PAGE_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(local); i++)
		local[i] = make_rds_iovec(buf, 8);
	EXPECT_EQ(EMSGSIZE, start_sg_transfer(initiator, WRITE, remote, local, MAX_VECTORS + 1));
	EXPECT_EQ(EINVAL, start_sg_transfer(initiator, WRITE, remote, local, 0));
	EXPECT_EQ(EFAULT,
		  start_sg_transfer(initiator, WRITE, remote, (void *)(buf + PAGE_BYTES), 1));
	EXPECT_EQ(EINVAL,
		  start_sg_transfer(initiator, WRITE, (struct rds_iovec){ 0, 15 }, local, 2));
	local[1] = make_rds_iovec(buf + PAGE_BYTES, 8);
	EXPECT_EQ(EFAULT, start_sg_transfer(initiator, WRITE, remote, local, 3));
	local[1] = make_rds_iovec(buf, SIZE_MAX - 3);
	EXPECT_EQ(EINVAL, start_sg_transfer(initiator, WRITE, remote, local, 2));
	expect_no_effect(_metadata, initiator, &self->target);
}

TEST_F(refused_locally, a_range_that_overflows)
{
	EXPECT_EQ(EINVAL, start_transfer(&self->initiator, WRITE, ~0ULL - 7, map_pages(PAGE_BYTES),
					 PAGE_BYTES));
	expect_no_effect(_metadata, &self->initiator, &self->target);
}

TEST_F(refused_locally, a_misaligned_atomic)
{
	char *buf = map_pages(PAGE_BYTES);

	EXPECT_EQ(EINVAL, start_fetch_add(&self->initiator, 4, 1, (__u64 *)buf));
	EXPECT_EQ(EINVAL, start_fetch_add(&self->initiator, 0, 1, (__u64 *)(buf + 4)));
	expect_no_effect(_metadata, &self->initiator, &self->target);
}

TEST_F(refused_locally, short_or_unknown_control_messages)
{
	static const int types[] = {
		RDS_CMSG_RDMA_ARGS, RDS_CMSG_RDMA_DEST, RDS_CMSG_RDMA_MAP, RDS_CMSG_ATOMIC_FADD,
		RDS_CMSG_MASKED_ATOMIC_CSWP, 99,
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		EXPECT_EQ(EINVAL, send_rds_cmsg(&self->initiator, types[i], "four", 4));
	expect_no_effect(_metadata, &self->initiator, &self->target);
}

TEST_F(refused_locally, a_transfer_over_the_memlock_limit)
{
	char *buf = map_pages(REGION_BYTES);

	limit_memlock();
	EXPECT_EQ(ENOMEM, start_transfer(&self->initiator, WRITE, 0, buf, REGION_BYTES));
	expect_no_effect(_metadata, &self->initiator, &self->target);
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(RDS_RDMA_SUCCESS,
			  run_transfer(&self->initiator, READ, 0, buf, MEMLOCK_BYTES));
}

/*
 * A write with a datagram, a read and an atomic must each fail with @expected_error,
 * and transfer no data.
 */
static void expect_refusal(struct __test_metadata *_metadata, struct initiator *initiator,
			   struct target *target, __u64 offset, int expected_error)
{
	__u64 *buf = (__u64 *)map_pages(2 * PAGE_BYTES);

	initiator->payload = "never";
	ASSERT_EQ(RDS_RDMA_REMOTE_ERROR,
		  run_transfer(initiator, WRITE, offset, buf, 2 * PAGE_BYTES));
	EXPECT_EQ(expected_error, try_flush(initiator->fd));
	initiator->payload = NULL;
	ASSERT_EQ(RDS_RDMA_REMOTE_ERROR,
		  run_transfer(initiator, READ, offset, buf, 2 * PAGE_BYTES));
	EXPECT_EQ(expected_error, try_flush(initiator->fd));
	ASSERT_OK(start_fetch_add(initiator, offset + PAGE_BYTES, 1, buf));
	ASSERT_EQ(RDS_RDMA_REMOTE_ERROR, wait_for_last_status(initiator));
	EXPECT_EQ(expected_error, try_flush(initiator->fd));
	EXPECT_EQ(0U, *buf);
	expect_no_effect(_metadata, initiator, target);
}

REGION_FIXTURE(refused_by_target);

TEST_F(refused_by_target, a_wrong_cookie)
{
	self->initiator.cookie ^= 1ULL << 40;
	expect_refusal(_metadata, &self->initiator, &self->target, 0, ENOKEY);
}

TEST_F(refused_by_target, a_freed_cookie)
{
	target_call_checked(&self->target, TARGET_FREE);
	expect_refusal(_metadata, &self->initiator, &self->target, 0, ENOKEY);
}

TEST_F(refused_by_target, another_hosts_cookie)
{
	self->initiator.cookie = target_call_checked(&self->target, TARGET_REGISTER,
						     .addr = get_host_address(&variant->route,
									      ABSENT_HOST, 1));
	expect_refusal(_metadata, &self->initiator, &self->target, 0, ENOKEY);
}

TEST_F(refused_by_target, a_range_past_the_end)
{
	expect_refusal(_metadata, &self->initiator, &self->target, REGION_BYTES - PAGE_BYTES,
		       ERANGE);
	expect_refusal(_metadata, &self->initiator, &self->target, 1ULL << 32, ERANGE);
}

TEST_F(refused_by_target, an_atomic_that_is_misaligned_in_its_memory)
{
	__u64 old;

	target_call_checked(&self->target, TARGET_MAP, .offset = 4, .len = PAGE_BYTES);
	self->initiator.cookie = target_call_checked(&self->target, TARGET_REGISTER);
	ASSERT_OK(start_fetch_add(&self->initiator, 0, 1, &old));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, wait_for_last_status(&self->initiator));
	EXPECT_EQ(EINVAL, try_flush(self->initiator.fd));
	EXPECT_EQ(0U, target_call_checked(&self->target, TARGET_READ_WORD));
}

TEST_F(refused_by_target, fails_later_operations_and_then_recovers)
{
	char *buf = map_pages(REGION_BYTES);
	int err;

	ASSERT_OK(start_transfer(&self->initiator, READ | NOTIFY_SILENT, 1, buf, REGION_BYTES));
	err = start_transfer(&self->initiator, WRITE | RDS_RDMA_SILENT, 0, buf, REGION_BYTES);
	EXPECT_EQ(ERANGE, err ?: try_flush(self->initiator.fd));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, wait_for_status(&self->initiator, 1));
	expect_no_effect(_metadata, &self->initiator, &self->target);
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, READ, 0, buf, REGION_BYTES));
}

TEST_F(refused_by_target, fails_alone_on_an_rds_socket_and_is_notified_on_request)
{
	char *buf = map_pages(PAGE_BYTES);

	close(self->initiator.fd);
	self->initiator.fd = check_syscall(socket(AF_RDGRAM, SOCK_SEQPACKET, RDGRAM_PROTO_RDS));
	ASSERT_OK(start_transfer(&self->initiator, READ, REGION_BYTES, buf, PAGE_BYTES));
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, READ, 0, buf, PAGE_BYTES));
	set_option(self->initiator.fd, SOL_RDS, RDS_RECVERR, 1);
	ASSERT_OK(start_transfer(&self->initiator, READ, REGION_BYTES, buf, PAGE_BYTES));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, wait_for_last_status(&self->initiator));
	expect_no_effect(_metadata, &self->initiator, &self->target);
}

TEST_HARNESS_MAIN
