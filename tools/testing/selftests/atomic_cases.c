// SPDX-License-Identifier: GPL-2.0
/* Tests remote atomic operations. scenarios/remote_test.py runs it. */
#include <sys/mman.h>

#include "lib/fixture.h"
#include "lib/target.h"

#define WORD_OFFSET		(PAGE_BYTES + 24)
#define PROCESS_COUNT		4
#define BATCH_SIZE		10

static void write_remote_word(struct initiator *initiator, __u64 value)
{
	int status = run_transfer(initiator, WRITE, WORD_OFFSET, &value, sizeof(value));

	check_true(status == RDS_RDMA_SUCCESS);
}

static __u64 read_remote_word(struct target *target)
{
	return target_call_checked(target, TARGET_READ_WORD, .offset = WORD_OFFSET);
}

REGION_FIXTURE(atomics);

static const struct atomic_case {
	int type;
	__u64 before, after;
	struct rds_atomic_args args;
} cases[] = {
	{ RDS_CMSG_ATOMIC_FADD, 0xffffffff, 0x100000001, { .fadd = { 2 } } },
	{ RDS_CMSG_ATOMIC_FADD, 5, 4, { .fadd = { ~0ULL } } },
	{ RDS_CMSG_ATOMIC_CSWP, 7, ~0ULL, { .cswp = { 7, ~0ULL } } },
	{ RDS_CMSG_ATOMIC_CSWP, 7, 7, { .cswp = { 7 + (1ULL << 63), 9 } } },
	/* A carry out of a bit that is set in nocarry_mask is discarded. */
	{ RDS_CMSG_MASKED_ATOMIC_FADD, 0x01ff80, 0x020100, { .m_fadd = { 0x010280, 0x008080 } } },
	{ RDS_CMSG_MASKED_ATOMIC_FADD, 0x7f, 0x80, { .m_fadd = { 1, 0x80 } } },
	{ RDS_CMSG_MASKED_ATOMIC_FADD, 0xff, 0x100, { .m_fadd = { 1, 0 } } },
	{ RDS_CMSG_MASKED_ATOMIC_CSWP, 0xab, 0x1b, { .m_cswp = { 0xfb, 0x12, 0x0f, 0xf0 } } },
	{ RDS_CMSG_MASKED_ATOMIC_CSWP, 0xab, 0xab, { .m_cswp = { 0xac, 0x12, 0x0f, 0xf0 } } },
	{ RDS_CMSG_MASKED_ATOMIC_CSWP, 0xabcd, 0xabc4, { .m_cswp = { 0, 0x1234, 0, 0xf } } },
};

TEST_F(atomics, change_one_word_and_fetch_its_old_value)
{
	for (const struct atomic_case *entry = cases; entry < cases + ARRAY_SIZE(cases); entry++) {
		struct rds_atomic_args args = entry->args;
		__u64 old = 0;

		args.local_addr = (uintptr_t)&old;
		args.remote_addr = WORD_OFFSET;
		args.flags = NOTIFY_SILENT;
		write_remote_word(&self->initiator, entry->before);
		ASSERT_OK(start_atomic(&self->initiator, entry->type, args));
		ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));
		EXPECT_EQ(entry->before, old);
		EXPECT_EQ(entry->after, read_remote_word(&self->target));
	}
	ASSERT_OK(target_check_pattern(&self->target, 0, WORD_OFFSET, INITIAL_SEED));
	ASSERT_OK(target_check_pattern(&self->target, WORD_OFFSET + 8,
				       REGION_BYTES - WORD_OFFSET - 8, INITIAL_SEED));
}

TEST_F(atomics, are_ordered_after_a_preceding_write)
{
	__u64 old = 1;

	ASSERT_OK(start_transfer(&self->initiator, WRITE | RDS_RDMA_SILENT, 0,
				 map_pages(REGION_BYTES), REGION_BYTES));
	ASSERT_OK(start_fetch_add(&self->initiator, REGION_BYTES - 8, 5, &old));
	ASSERT_EQ(RDS_RDMA_SUCCESS, wait_for_last_status(&self->initiator));
	EXPECT_EQ(0U, old);
	EXPECT_EQ(5U,
		  target_call_checked(&self->target, TARGET_READ_WORD, .offset = REGION_BYTES - 8));
}

/* Adds 1 to the remote word repeatedly, and counts each fetched value in @fetch_counts. */
static void run_increments(struct initiator initiator, unsigned int batch_count, char *fetch_counts,
			   bool reset_connections)
{
	__u64 old[BATCH_SIZE];

	for (unsigned int round = 0; round < batch_count; round++) {
		__u64 first_token = initiator.token + 1;

		for (int i = 0; i < BATCH_SIZE; i++)
			check_ok(start_fetch_add(&initiator, WORD_OFFSET, 1, &old[i]));
		if (reset_connections && round % 8 == 1)
			drop_connections();
		for (int i = 0; i < BATCH_SIZE; i++) {
			int status = wait_for_status(&initiator, first_token + i);

			check_true(status == RDS_RDMA_SUCCESS);
			fetch_counts[old[i]]++;
		}
	}
}

TEST_F(atomics, are_applied_once_across_reconnects)
{
	unsigned int batch_count = 4 + scale_count(40);
	unsigned int total = PROCESS_COUNT * batch_count * BATCH_SIZE;
	char *fetch_counts = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
				  -1, 0);
	pid_t children[PROCESS_COUNT];

	write_remote_word(&self->initiator, 0);
	for (int i = 0; i < PROCESS_COUNT; i++) {
		children[i] = check_syscall(fork());
		if (!children[i]) {
			struct initiator child_initiator = self->initiator;

			child_initiator.fd = open_route_socket(&variant->route);
			run_increments(child_initiator, batch_count, fetch_counts, !i);
			_exit(0);
		}
	}
	for (int i = 0; i < PROCESS_COUNT; i++)
		ASSERT_EQ(0, wait_for_exit(children[i]));
	EXPECT_EQ(total, read_remote_word(&self->target));
	EXPECT_EQ(NULL, memchr(fetch_counts, 0, total));
}

TEST_HARNESS_MAIN
