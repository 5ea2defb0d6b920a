// SPDX-License-Identifier: MIT
/*
 * The per-descriptor table, and the wrappers for the calls that make its entries stale. It is in
 * .bss, so only the pages in use take memory.
 */
#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "preload.h"

static struct fd_info fd_table[1 << 16];
/* No entry from this one on has been written. */
static atomic_uint used_count;

struct fd_info *get_fd_info(int fd)
{
	return (size_t)fd < ARRAY_SIZE(fd_table) ? &fd_table[fd] : nullptr;
}

enum fd_state get_fd_state(int fd)
{
	const struct fd_info *info = get_fd_info(fd);

	return info ? info->state : FD_UNKNOWN;
}

void set_fd_state(int fd, enum fd_state state)
{
	struct fd_info *info = get_fd_info(fd);
	unsigned int count = used_count;

	if (!info || info->state == (int)state)
		return;
	while (count <= (unsigned int)fd &&
	       !atomic_compare_exchange_weak(&used_count, &count, fd + 1))
		;
	info->state = state;
}

void clear_receiver_counts(void)
{
	for (unsigned int fd = 0; fd < used_count; fd++)
		if (fd_table[fd].receiver_count)
			fd_table[fd].receiver_count = 0;
}

/* FD_CONVERTIBLE stays, so that a thread which is blocked in a receive does not restart it. */
static void forget_range(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < used_count; fd++)
		if (fd_table[fd].state == FD_FINAL)
			fd_table[fd].state = FD_UNKNOWN;
}

/* FD_FINAL is not copied, since a child of vfork() writes its parent's table. */
static int copy_state(int fd, int new_fd)
{
	set_fd_state(new_fd, get_fd_state(fd) == FD_CONVERTIBLE ? FD_CONVERTIBLE : FD_UNKNOWN);
	return new_fd;
}

void close_preserving_errno(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
}

int close(int fd)
{
	forget_range(fd, fd);
	return REAL(close)(fd);
}

int close_range(unsigned int fd, unsigned int max_fd, int flags)
{
	forget_range(fd, max_fd);
	return REAL(close_range)(fd, max_fd, flags);
}

void closefrom(int lowfd)
{
	forget_range(MAX(lowfd, 0), UINT_MAX);
	REAL(closefrom)(lowfd);
}

int dup(int fd)
{
	return copy_state(fd, REAL(dup)(fd));
}

int dup2(int fd, int fd2)
{
	return copy_state(fd, REAL(dup2)(fd, fd2));
}

int dup3(int fd, int fd2, int flags)
{
	return copy_state(fd, REAL(dup3)(fd, fd2, flags));
}
