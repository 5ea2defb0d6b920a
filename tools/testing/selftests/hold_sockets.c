// SPDX-License-Identifier: GPL-2.0
/*
 * Holds COUNT sockets open for a scenario to inspect, in a process whose NAME is given
 * in hexadecimal. The sockets are bound to consecutive ports from FIRST_PORT, and each
 * sends a datagram with a token to HOST. One in every JOIN_INTERVAL joins a group. The
 * program then prints the cookie of a region, and sleeps.
 */
#include <linux/rds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/group.h"
#include "lib/host.h"
#include "lib/sock.h"

#define TOKEN		0x746f6b656e212121ULL
#define JOIN_INTERVAL	50

static void set_process_name(const char *hex)
{
	char name[16] = "";

	for (size_t i = 0; i < sizeof(name) - 1 && i < strlen(hex) / 2; i++)
		name[i] = strtol((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	check_syscall(prctl(PR_SET_NAME, name));
}

static void send_with_token(int fd, union address to)
{
	const __u64 token = TOKEN;
	union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(token))]; } control = {};
	struct iovec payload = { "payload", 7 };
	struct msghdr msg = {
		&to, get_address_size(&to), &payload, 1, &control, sizeof(control), 0,
	};
	struct cmsghdr *cmsg = &control.header;

	cmsg->cmsg_len = CMSG_LEN(sizeof(token));
	cmsg->cmsg_level = SOL_RDGRAM;
	cmsg->cmsg_type = RDGRAM_CMSG_TOKEN;
	memcpy(CMSG_DATA(cmsg), &token, sizeof(token));
	check_syscall(sendmsg(fd, &msg, 0));
}

static unsigned long long register_region(int fd)
{
	static char region[64];
	rds_rdma_cookie_t cookie = 0;
	struct rds_get_mr_args args = {
		.vec = { (unsigned long)region, sizeof(region) },
		.cookie_addr = (unsigned long)&cookie,
	};

	check_syscall(setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args)));
	return cookie;
}

int main(int argc, char **argv)
{
	union address source = parse_address("127.0.0.1", 0);
	unsigned int first_port, socket_count;
	int fd = -1;

	if (argc != 5)
		return fputs("usage: hold_sockets NAME FIRST_PORT COUNT HOST\n", stderr), 2;
	set_process_name(argv[1]);
	first_port = parse_number(argv[2]);
	socket_count = parse_number(argv[3]);
	check_syscall(setrlimit(RLIMIT_NOFILE,
				&(struct rlimit){ socket_count + 16, socket_count + 16 }));
	for (unsigned int i = 0; i < socket_count; i++) {
		fd = open_bound_socket(parse_address("0.0.0.0", first_port + i));
		cancel_on_close(fd);
		send_with_token(fd, parse_address(argv[4], first_port));
		if (i % JOIN_INTERVAL == 0)
			check_ok(try_join(fd, get_group_address(source), source));
	}
	fprintf(stderr, "%llx ready\n", register_region(fd));
	return pause();
}
