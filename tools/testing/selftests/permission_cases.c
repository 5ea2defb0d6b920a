// SPDX-License-Identifier: GPL-2.0
/*
 * Tests read-only regions, unknown flags, blocking operations and how buffers are
 * pinned. scenarios/remote_test.py runs it.
 */
#include <fcntl.h>
#include <linux/version.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "lib/fixture.h"
#include "lib/target.h"

#define UNKNOWN_FLAG	0x200ULL
#define SEED		7

static __u64 old_value;

REGION_FIXTURE(read_only);

TEST_F(read_only, region_refuses_writes_and_atomics)
{
	struct rds_atomic_args swap = {
		.local_addr = (uintptr_t)&old_value, .flags = NOTIFY_SILENT,
	};
	struct initiator *initiator = &self->initiator;
	char *buf = map_pages(REGION_BYTES);

	initiator->cookie = target_create_region(&self->target, REGION_BYTES,
						 RDGRAM_REGION_READ_ONLY);
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(initiator, WRITE, 0, buf, REGION_BYTES));
	EXPECT_EQ(EROFS, try_flush(initiator->fd));
	ASSERT_OK(start_fetch_add(initiator, 0, 1, &old_value));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, wait_for_last_status(initiator));
	EXPECT_EQ(EROFS, try_flush(initiator->fd));
	ASSERT_OK(start_atomic(initiator, RDS_CMSG_ATOMIC_CSWP, swap));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, wait_for_last_status(initiator));
	EXPECT_EQ(EROFS, try_flush(initiator->fd));
	EXPECT_EQ(0, old_value);

	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(initiator, READ, 0, buf, REGION_BYTES));
	EXPECT_TRUE(has_pattern(buf, REGION_BYTES, INITIAL_SEED, 0));
	ASSERT_OK(target_check_pattern(&self->target, 0, REGION_BYTES, INITIAL_SEED));
}

TEST_F(read_only, region_may_be_a_prot_read_mapping)
{
	struct initiator to_self = {
		.fd = self->initiator.fd, .target_addr = get_local_address(self->initiator.fd),
	};
	char *pages = map_pages(REGION_BYTES), *buf = map_pages(REGION_BYTES);

	fill_pattern(pages, REGION_BYTES, SEED, 0);
	check_syscall(mprotect(pages, REGION_BYTES, PROT_READ));
	ASSERT_OK(try_register_mr(to_self.fd, make_rds_iovec(pages, REGION_BYTES),
				  &to_self.target_addr, RDGRAM_REGION_READ_ONLY, &to_self.cookie));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(&to_self, WRITE, 0, buf, REGION_BYTES));
	EXPECT_EQ(EROFS, try_flush(to_self.fd));
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&to_self, READ, 0, buf, REGION_BYTES));
	EXPECT_TRUE(has_pattern(buf, REGION_BYTES, SEED, 0));
}

/* Untouched anonymous memory is the shared zero page until it is written. */
TEST_F(read_only, region_shows_later_writes_by_the_target)
{
	struct initiator to_self = {
		.fd = self->initiator.fd, .target_addr = get_local_address(self->initiator.fd),
	};
	char *pages = mmap(nullptr, REGION_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *buf = map_pages(REGION_BYTES);

	ASSERT_OK(try_register_mr(to_self.fd, make_rds_iovec(pages, REGION_BYTES),
				  &to_self.target_addr, RDGRAM_REGION_READ_ONLY, &to_self.cookie));
	fill_pattern(pages, REGION_BYTES, SEED, 0);
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&to_self, READ, 0, buf, REGION_BYTES));
	EXPECT_TRUE(has_pattern(buf, REGION_BYTES, SEED, 0));
}

TEST_F(read_only, flag_applies_to_a_region_sent_with_a_datagram)
{
	struct initiator to_self = {
		.fd = self->initiator.fd, .target_addr = get_local_address(self->initiator.fd),
	};
	struct rds_get_mr_args args = {
		make_rds_iovec(map_pages(PAGE_BYTES), PAGE_BYTES), (uintptr_t)&to_self.cookie,
		RDGRAM_REGION_READ_ONLY,
	};

	ASSERT_OK(send_rds_cmsg(&to_self, RDS_CMSG_RDMA_MAP, &args, sizeof(args)));
	ASSERT_EQ(0, recv(to_self.fd, nullptr, 0, 0));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR,
		  run_transfer(&to_self, WRITE, 0, map_pages(PAGE_BYTES), PAGE_BYTES));
	EXPECT_EQ(EROFS, try_flush(to_self.fd));
}

REGION_FIXTURE(unknown_flags);

TEST_F(unknown_flags, are_refused_for_a_region)
{
	static const __u64 flags[] = { UNKNOWN_FLAG, RDGRAM_REGION_READ_ONLY << 1, 1ULL << 63 };
	struct initiator *initiator = &self->initiator;
	struct rds_iovec page = make_rds_iovec(map_pages(PAGE_BYTES), PAGE_BYTES);
	rds_rdma_cookie_t cookie;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct rds_get_mr_args args = { page, (uintptr_t)&cookie, flags[i] };
		struct rds_free_mr_args free_args = { .flags = flags[i] };

		EXPECT_EQ(EINVAL, try_register_mr(initiator->fd, page, nullptr, flags[i], &cookie));
		EXPECT_EQ(EINVAL, try_register_mr(initiator->fd, page, &initiator->target_addr,
						  flags[i], &cookie));
		EXPECT_EQ(EINVAL, send_rds_cmsg(initiator, RDS_CMSG_RDMA_MAP, &args, sizeof(args)));
		ASSERT_OK(try_register_mr(initiator->fd, page, nullptr, 0, &free_args.cookie));
		EXPECT_EQ(EINVAL, get_errno(setsockopt(initiator->fd, SOL_RDS, RDS_FREE_MR,
						       &free_args, sizeof(free_args))));
	}
}

TEST_F(unknown_flags, are_refused_for_an_operation)
{
	static const __u64 flags[] = { UNKNOWN_FLAG, RDGRAM_REGION_READ_ONLY, 1ULL << 63 };
	char *buf = map_pages(PAGE_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct rds_atomic_args add = {
			.local_addr = (uintptr_t)buf, .fadd.add = 1, .flags = flags[i],
		};

		EXPECT_EQ(EINVAL,
			  start_transfer(&self->initiator, WRITE | flags[i], 0, buf, PAGE_BYTES));
		EXPECT_EQ(EINVAL, start_atomic(&self->initiator, RDS_CMSG_ATOMIC_FADD, add));
	}
	ASSERT_OK(try_flush(self->initiator.fd));
	ASSERT_OK(target_check_pattern(&self->target, 0, REGION_BYTES, INITIAL_SEED));
}

/* Transfers one page with RDGRAM_CMSG_WAIT, whose value has @value_size bytes. */
static int try_blocking_transfer(struct initiator *initiator, __u64 flags, char *page,
				 size_t value_size)
{
	struct rds_iovec local = make_rds_iovec(page, PAGE_BYTES);
	struct rds_rdma_args args = {
		initiator->cookie, { 0, PAGE_BYTES }, (uintptr_t)&local, 1, flags, 0,
	};
	struct iovec iov = {
		(void *)initiator->payload, initiator->payload ? strlen(initiator->payload) : 0,
	};
	struct cmsghdr control[8] = { { CMSG_LEN(sizeof(args)), SOL_RDS, RDS_CMSG_RDMA_ARGS } };
	struct msghdr msg = {
		.msg_name = &initiator->target_addr,
		.msg_namelen = get_address_size(&initiator->target_addr),
		.msg_iov = &iov, .msg_iovlen = 1, .msg_control = control,
		.msg_controllen = CMSG_SPACE(sizeof(args)) + CMSG_SPACE(value_size),
	};

	memcpy(CMSG_DATA(control), &args, sizeof(args));
	*CMSG_NXTHDR(&msg, control) = (struct cmsghdr){
		CMSG_LEN(value_size), SOL_RDGRAM, RDGRAM_CMSG_WAIT,
	};
	return get_errno(sendmsg(initiator->fd, &msg, 0));
}

REGION_FIXTURE(blocking);

TEST_F(blocking, operation_returns_its_own_result_once)
{
	struct initiator *initiator = &self->initiator;
	char *page = map_pages(PAGE_BYTES);

	initiator->cookie = target_create_region(&self->target, REGION_BYTES,
						 RDGRAM_REGION_READ_ONLY);
	EXPECT_EQ(EROFS, try_blocking_transfer(initiator, WRITE | NOTIFY_SILENT, page, 0));
	ASSERT_OK(try_blocking_transfer(initiator, READ | RDS_RDMA_SILENT, page, 0));
	EXPECT_TRUE(has_pattern(page, PAGE_BYTES, INITIAL_SEED, 0));

	set_option(initiator->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	initiator->cookie ^= 1;
	EXPECT_EQ(ENOKEY, try_blocking_transfer(initiator, READ | RDS_RDMA_SILENT, page, 0));
	EXPECT_EQ(0, poll_now(initiator->fd, POLLIN));
	EXPECT_EQ(0, try_flush(initiator->fd));
}

TEST_F(blocking, operation_must_be_silent_and_have_no_payload)
{
	struct initiator *initiator = &self->initiator;
	char *page = map_pages(PAGE_BYTES);

	ASSERT_OK(try_blocking_transfer(initiator, READ | RDS_RDMA_SILENT, map_pages(PAGE_BYTES),
					0));
	EXPECT_EQ(EINVAL, try_blocking_transfer(initiator, WRITE, page, 0));
	EXPECT_EQ(EINVAL, try_blocking_transfer(initiator, WRITE | RDS_RDMA_SILENT, page, 4));
	initiator->payload = "payload";
	EXPECT_EQ(EINVAL, try_blocking_transfer(initiator, WRITE | RDS_RDMA_SILENT, page, 0));
	ASSERT_OK(try_flush(initiator->fd));
	EXPECT_EQ(EAGAIN, target_call(&self->target, TARGET_RECEIVE, .value = MSG_DONTWAIT));
	ASSERT_OK(target_check_pattern(&self->target, 0, REGION_BYTES, INITIAL_SEED));
}

static bool is_exclusively_mapped(const char *page)
{
	int fd = check_syscall(open("/proc/self/pagemap", O_RDONLY));
	__u64 entry;

	check_syscall(pread(fd, &entry, sizeof(entry),
			    (uintptr_t)page / PAGE_BYTES * sizeof(entry)));
	close(fd);
	return entry & 1ULL << 56;
}

static unsigned long get_kernel_version(void)
{
	struct utsname system;
	unsigned long major;
	char *end;

	check_syscall(uname(&system));
	major = strtoul(system.release, &end, 10);
	return KERNEL_VERSION(major, strtoul(end + 1, nullptr, 10), 0);
}

REGION_FIXTURE(pinning);

/* Since Linux 6.2 a read pin replaces the shared zero page, but only with FOLL_LONGTERM. */
TEST_F(pinning, of_an_operations_buffer_is_long_term)
{
	char *page = map_pages(PAGE_BYTES);

	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, WRITE, 0, page, PAGE_BYTES));
	EXPECT_TRUE(is_exclusively_mapped(page) || get_kernel_version() < KERNEL_VERSION(6, 2, 0));
}

/* Since Linux 6.5 FOLL_LONGTERM refuses to write to a mapping that needs dirty tracking. */
TEST_F(pinning, falls_back_for_a_shared_file_mapping)
{
	char *page;
	int fd;

	run_shell("modprobe loop; truncate -s 64k /tmp/disk; losetup /dev/loop0 /tmp/disk");
	fd = check_syscall(open("/dev/loop0", O_RDWR));
	run_shell("losetup -d /dev/loop0; rm /tmp/disk");
	page = mmap(nullptr, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, page);
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&self->initiator, READ, 0, page, PAGE_BYTES));
	EXPECT_TRUE(has_pattern(page, PAGE_BYTES, INITIAL_SEED, 0));
}

TEST_HARNESS_MAIN
