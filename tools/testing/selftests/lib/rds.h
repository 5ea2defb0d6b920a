/* SPDX-License-Identifier: GPL-2.0 */
/* Constants and socket helpers that rds_calls.c and rds_server.c share. */
#ifndef SELFTEST_RDS_H
#define SELFTEST_RDS_H

#include "host.h"
#include "rdma.h"
#include "sock.h"

#define SERVER_PORT	4300
#define UNREAD_PORT	4301
#define TRANSFER_BYTES	(16 * PAGE_BYTES)
#define CLIENT_SEED	1
#define SERVER_SEED	2

static inline int open_rds_socket(void)
{
	return check_syscall(socket(AF_RDS, SOCK_SEQPACKET, 0));
}

static inline int open_bound_rds_socket(union address addr)
{
	int fd = open_rds_socket();

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
	check_ok(try_bind(fd, addr));
	return fd;
}

#endif
