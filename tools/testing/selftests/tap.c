// SPDX-License-Identifier: GPL-2.0
/* Sends generic netlink requests, and records raw replies and events for a scenario to decode. */
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "lib/host.h"

#define ROUND_COUNT 3

static const char usage[] = "usage: tap ask|tell REQUEST_FILE FILE | listen GROUP FILE\n";
static char replies[8 * MIB] __attribute((aligned(NLMSG_ALIGNTO)));

static long get_cpu_time_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static bool has_final_message(const struct nlmsghdr *message, long len)
{
	for (; NLMSG_OK(message, len); message = NLMSG_NEXT(message, len))
		if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
			return true;
	return false;
}

/* Returns the length of the whole reply. */
static size_t exchange_request(int netlink_fd, const void *request, size_t request_len)
{
	size_t total = 0;
	long len;

	check_syscall(send(netlink_fd, request, request_len, 0));
	do {
		check_true(total + 32 * KIB <= sizeof(replies));
		len = check_syscall(recv(netlink_fd, replies + total, 32 * KIB, 0));
		total += len;
	} while (!has_final_message((const void *)(replies + total - len), len));
	return total;
}

/*
 * Writes the reply to the request in @path to @output_fd. Prints the minimum CPU time
 * of ROUND_COUNT rounds, in microseconds.
 */
static void record_reply(int netlink_fd, const char *path, int output_fd)
{
	char request[256];
	long request_len = check_syscall(read(check_syscall(open(path, O_RDONLY)), request,
					      sizeof(request)));
	long minimum_us = 0;
	size_t len = 0;

	for (int round = 0; round < ROUND_COUNT; round++) {
		long start_us = get_cpu_time_us(), elapsed_us;

		len = exchange_request(netlink_fd, request, request_len);
		elapsed_us = get_cpu_time_us() - start_us;
		minimum_us = round && minimum_us < elapsed_us ? minimum_us : elapsed_us;
	}
	check_true(write(output_fd, replies, len) == (ssize_t)len);
	printf("%ld\n", minimum_us);
}

static void send_request(int netlink_fd, const char *path)
{
	long len = check_syscall(read(check_syscall(open(path, O_RDONLY)), replies,
				      sizeof(replies)));

	check_syscall(send(netlink_fd, replies, len, 0));
}

static void record_multicast(int netlink_fd, unsigned int group, int output_fd)
{
	struct sockaddr_nl local = { .nl_family = AF_NETLINK };

	check_syscall(bind(netlink_fd, (struct sockaddr *)&local, sizeof(local)));
	check_syscall(setsockopt(netlink_fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &group,
				 sizeof(group)));
	fputs("listening\n", stderr);
	for (;;)
		check_syscall(write(output_fd, replies,
				    check_syscall(recv(netlink_fd, replies, sizeof(replies), 0))));
}

int main(int argc, char **argv)
{
	int netlink_fd = check_syscall(socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC)), output_fd;

	if (argc != 4)
		return fputs(usage, stderr), 2;
	output_fd = check_syscall(open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0644));
	if (!strcmp(argv[1], "listen"))
		record_multicast(netlink_fd, parse_number(argv[2]), output_fd);
	else if (!strcmp(argv[1], "tell"))
		send_request(netlink_fd, argv[2]);
	else
		record_reply(netlink_fd, argv[2], output_fd);
	return 0;
}
