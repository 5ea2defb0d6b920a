// SPDX-License-Identifier: MIT
/* Finding the address family number, and opening sockets. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

#define FAMILY_PATH "/sys/module/rdgram/parameters/family"

/* Not cached: the module may be loaded again with another number. */
int rdgram_family(void)
{
	int fd = open(FAMILY_PATH, O_RDONLY | O_CLOEXEC);
	char text[16] = "";
	long family = 0;

	if (fd < 0) {
		if (errno == ENOENT)
			errno = EAFNOSUPPORT;
		return -1;
	}
	if (read(fd, text, sizeof(text) - 1) > 0)
		family = strtol(text, nullptr, 10);
	close(fd);
	if (family <= 0) {
		errno = EAFNOSUPPORT;
		return -1;
	}
	return (int)family;
}

int rdgram_socket(int flags)
{
	if (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) {
		errno = EINVAL;
		return -1;
	}
	return socket(get_family_or_default(), SOCK_SEQPACKET | flags, RDGRAM_PROTO_NATIVE);
}
