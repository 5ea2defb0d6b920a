// SPDX-License-Identifier: GPL-2.0
/* Opens many sockets and group members, generates addresses, and times group delivery. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "group.h"
#include "route.h"
#include "scale.h"
#include "sock.h"

#define DESCRIPTOR_LIMIT	65536
#define STABLE_US		300000

int open_user_socket(uid_t user)
{
	int fd;

	check_syscall(setresuid(user, user, 0));
	fd = open_socket();
	check_syscall(setresuid(0, 0, 0));
	cancel_on_close(fd);
	return fd;
}

int *open_bound_sockets(union address addr, int count, int port_step)
{
	int *fds = calloc(count, sizeof(*fds));

	if (!fds)
		abort();
	check_syscall(setrlimit(RLIMIT_NOFILE,
				&(struct rlimit){ DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT }));
	for (int i = 0; i < count; i++) {
		fds[i] = open_bound_socket(replace_port(addr, get_port(&addr) + i * port_step));
		cancel_on_close(fds[i]);
	}
	return fds;
}

void close_sockets(int *fds, int count)
{
	for (int i = 0; i < count; i++)
		close(fds[i]);
	free(fds);
}

int *open_group_members(union address source, int count)
{
	int *fds = open_bound_sockets(get_group_address(source), count, 0);

	for (int i = 0; i < count; i++)
		check_ok(try_join(fds[i], get_group_address(source), source));
	return fds;
}

union address offset_address(union address addr, unsigned int offset)
{
	uint32_t *word = addr.sa.sa_family == AF_INET ? &addr.v4.sin_addr.s_addr :
							&addr.v6.sin6_addr.s6_addr32[3];

	*word = htonl(ntohl(*word) + offset);
	return addr;
}

union address get_absent_host(unsigned int index)
{
	return offset_address(parse_address("2001:db8::1:0", UNBOUND_PORT), index);
}

long wait_for_stable_counter(const char *name)
{
	long previous, value = read_counter(name);

	do {
		previous = value;
		usleep(STABLE_US * get_slowdown());
		value = read_counter(name);
	} while (value != previous);
	return value;
}

long get_time_us(clockid_t clock)
{
	struct timespec now;

	check_syscall(clock_gettime(clock, &now));
	return now.tv_sec * 1000000L + now.tv_nsec / 1000;
}

long measure_fanout_us(int member_count, int round_count)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);
	int *members = open_group_members(source, member_count);
	int sender = open_bound_socket(source);
	long minimum_us = LONG_MAX;

	for (int round = 0; round < round_count; round++) {
		long start_us = get_time_us(CLOCK_MONOTONIC), elapsed_us;

		check_ok(send_stream(sender, &group, make_datagram(round, 64), 0));
		for (int i = 0; i < member_count; i++)
			check_ok(receive_stream(members[i], nullptr, make_datagram(round, 64)));
		elapsed_us = get_time_us(CLOCK_MONOTONIC) - start_us;
		minimum_us = MIN(minimum_us, elapsed_us);
	}
	close(sender);
	close_sockets(members, member_count);
	return minimum_us;
}
