// SPDX-License-Identifier: MIT
/* Giving a socket that stands in for RDS an in-tree RDS socket as its fallback. */
#include <sys/ioctl.h>

#include <linux/sockios.h>

#include "../lib/internal.h"
#include "preload.h"

/* RDS accepts a type of service only once, and only after the bind. */
static int copy_tos(int fd, int rds_fd)
{
	rds_tos_t tos = 0;

	return ioctl(fd, SIOCRDSGETTOS, &tos) || (tos && ioctl(rds_fd, SIOCRDSSETTOS, &tos));
}

int bind_with_rds_fallback(int fd, const struct sockaddr *name, socklen_t len)
{
	int rds_fd = REAL(socket)(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct rdgram_addr local;
	int err;

	if (rds_fd < 0)
		return -1;
	err = copy_options(fd, rds_fd) || REAL(bind)(rds_fd, name, len) || copy_tos(fd, rds_fd) ||
	      get_local_address(rds_fd, &local) || REAL(bind)(fd, &local.sa, local.len) ||
	      set_int_option(fd, SOL_RDGRAM, RDGRAM_FALLBACK, rds_fd);
	close_preserving_errno(rds_fd);
	/* An epoll set must also wait for the fallback, which takes a new registration. */
	return err ? -1 : replace_descriptor(fd, fd);
}
