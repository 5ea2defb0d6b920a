// SPDX-License-Identifier: GPL-2.0
/* The monotonic clock, sleeping, and polling with a deadline. */
#include <errno.h>
#include <poll.h>

#include "cli.h"

__u64 get_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

struct timespec ns_to_timespec(__u64 ns)
{
	return (struct timespec){ (time_t)(ns / NSEC_PER_SEC), (long)(ns % NSEC_PER_SEC) };
}

/* Return the time until @deadline_ns, or zero if it has passed. */
struct timespec get_remaining_time(__u64 deadline_ns)
{
	__u64 now = get_time_ns();

	return ns_to_timespec(deadline_ns > now ? deadline_ns - now : 0);
}

void sleep_ns(__u64 ns)
{
	struct timespec time = ns_to_timespec(ns);

	nanosleep(&time, nullptr);
}

/* Return 0 when @fd reports @events or an error, else -ETIMEDOUT or -EINTR. */
int wait_for_fd(int fd, short events, __u64 deadline_ns)
{
	struct pollfd pollfd = { .fd = fd, .events = events };
	struct timespec timeout = get_remaining_time(deadline_ns);
	int ready = ppoll(&pollfd, 1, &timeout, nullptr);

	if (ready < 0)
		return -errno;
	return ready ? 0 : -ETIMEDOUT;
}
