// SPDX-License-Identifier: MIT
/* Remote-memory operations that block until they complete. */
#include <errno.h>

#include "internal.h"

/*
 * Retrying is safe: EINTR comes only from the wait for send-buffer space, before @op has
 * started.
 */
static int run_op(int fd, const struct rdgram_region *region, struct rdgram_op op)
{
	int result;

	do {
		result = rdgram_submit_op(fd, region, &op, 0, true);
	} while (result && errno == EINTR);
	return result;
}

int rdgram_read(int fd, const struct rdgram_region *region, __u64 offset, void *buf, size_t len)
{
	return run_op(fd, region, (struct rdgram_op){
		.kind = RDGRAM_READ, .offset = offset, .buf = buf, .len = len,
	});
}

int rdgram_write(int fd, const struct rdgram_region *region, __u64 offset, const void *buf,
		 size_t len)
{
	return run_op(fd, region, (struct rdgram_op){
		.kind = RDGRAM_WRITE, .offset = offset, .buf = (void *)buf, .len = len,
	});
}

/* The kernel needs an 8-byte aligned result, and on i386 @old may be only 4-byte aligned. */
static int run_atomic(int fd, const struct rdgram_region *region, struct rdgram_op op,
		      __u64 *old)
{
	__aligned_u64 result = 0;

	op.buf = &result;
	if (run_op(fd, region, op))
		return -1;
	if (old)
		*old = result;
	return 0;
}

int rdgram_fetch_add(int fd, const struct rdgram_region *region, __u64 offset, __u64 value,
		     __u64 *old)
{
	return run_atomic(fd, region, (struct rdgram_op){
		.kind = RDGRAM_FETCH_ADD, .offset = offset, .value = value,
	}, old);
}

int rdgram_compare_swap(int fd, const struct rdgram_region *region, __u64 offset, __u64 expected,
			__u64 value, __u64 *old)
{
	return run_atomic(fd, region, (struct rdgram_op){
		.kind = RDGRAM_COMPARE_SWAP, .offset = offset, .value = value, .expected = expected,
	}, old);
}
