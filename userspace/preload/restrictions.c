// SPDX-License-Identifier: MIT
/* Settings that restrict what a socket receives. A conversion copies all of them, or fails. */
#include <errno.h>
#include <stdlib.h>

#include <linux/filter.h>

#include "../lib/internal.h"
#include "preload.h"

/* Copy an int option that is 0 by default. */
static int copy_int_option(int fd, int new_fd, int level, int name)
{
	socklen_t len = sizeof(int);
	int value;

	if (REAL(getsockopt)(fd, level, name, &value, &len))
		return -1;
	return value ? set_int_option(new_fd, level, name, value) : 0;
}

/* SO_GET_FILTER counts instructions, not bytes, and returns the count for a length of 0. */
static int copy_filter(int fd, int new_fd)
{
	struct sock_fprog program = {};
	socklen_t count = 0;
	int result;

	if (REAL(getsockopt)(fd, SOL_SOCKET, SO_GET_FILTER, nullptr, &count)) {
		/* An eBPF program cannot be read back. */
		if (errno == EACCES)
			errno = EOPNOTSUPP;
		return -1;
	}
	if (!count)
		return 0;
	program.filter = calloc(count, sizeof(*program.filter));
	if (!program.filter)
		return -1;
	result = REAL(getsockopt)(fd, SOL_SOCKET, SO_GET_FILTER, program.filter, &count);
	program.len = count;
	if (!result)
		result = setsockopt(new_fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
				    sizeof(program));
	free(program.filter);
	return result;
}

/* SO_BINDTOIFINDEX also reads a device that was set with SO_BINDTODEVICE. */
int copy_restrictions(int fd, int new_fd)
{
	if (get_int_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_INET6 &&
	    copy_int_option(fd, new_fd, IPPROTO_IPV6, IPV6_V6ONLY))
		return -1;
	if (copy_int_option(fd, new_fd, SOL_SOCKET, SO_BINDTOIFINDEX) || copy_filter(fd, new_fd))
		return -1;
	return copy_int_option(fd, new_fd, SOL_SOCKET, SO_LOCK_FILTER);
}

/* A connected socket receives only from its peer. @new_fd must be bound already. */
int copy_peer_address(int fd, int new_fd)
{
	struct rdgram_addr peer = { .len = sizeof(peer.in6) };

	if (getpeername(fd, &peer.sa, &peer.len))
		return errno == ENOTCONN ? 0 : -1;
	return REAL(connect)(new_fd, &peer.sa, peer.len);
}
