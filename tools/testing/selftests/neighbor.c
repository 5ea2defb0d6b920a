// SPDX-License-Identifier: GPL-2.0
/* For figures/isolation.py: generates loads, and measures their effect on a stream of pings. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "lib/cgroup.h"
#include "lib/group.h"
#include "lib/route.h"
#include "lib/scale.h"
#include "lib/sock.h"
#include "lib/watch.h"

#define PROBE_INTERVAL_US	5000
#define BULK_SIZE		(64 * KIB)
#define FLOOD_SIZE		(64 * KIB)
#define FLOOD_MEMORY_MAX	(32 * MIB)

static atomic_bool stopped;

static void handle_sigterm(int signal_number)
{
	stopped = true;
}

static void report_ready(void)
{
	fputs("ready\n", stderr);
}

static union address get_peer_address(unsigned int port)
{
	return parse_address(get_lab_variable("LAB_PEER"), port);
}

/* Pings the other guest until SIGTERM. A stall is the interval between two replies. */
static void run_probe(int unused)
{
	union address ping_addr = get_peer_address(0), host;
	long longest_ms = 0, reply_count = 0, down_count = 0;
	int fd = open_socket(), event;

	signal(SIGTERM, handle_sigterm);
	check_ok(try_ping(ping_addr));
	check_ok(try_watch(fd, ping_addr));
	report_ready();
	for (long previous_ms = get_time_ms(); !stopped; reply_count++) {
		long reply_ms;

		usleep(PROBE_INTERVAL_US);
		check_ok(send_stream(fd, &ping_addr, make_datagram(0, 64), 0));
		check_ok(receive_stream(fd, nullptr, make_datagram(0, 0)));
		reply_ms = get_time_ms();
		longest_ms = MAX(longest_ms, reply_ms - previous_ms);
		previous_ms = reply_ms;
	}
	while ((event = dequeue_event(fd, &host)))
		down_count += event == RDGRAM_PEER_DOWN;
	printf("longest stall %ld ms in %ld round trips, %ld DOWN events\n", longest_ms,
	       reply_count, down_count);
}

static void send_to_absent_hosts(int host_count)
{
	int fd = open_user_socket(NOBODY);

	for (int i = 0; i < host_count; i++) {
		union address host = get_absent_host(i);

		check_ok(send_stream(fd, &host, make_datagram(0, 1), 0));
	}
	report_ready();
	pause();
}

static void discard_datagrams(int unused)
{
	int fd = open_bound_socket(parse_address("0.0.0.0", FIRST_PORT));

	report_ready();
	for (;;)
		check_syscall(recv(fd, nullptr, 0, 0));
}

/* Each flow holds two datagrams, so it is still backlogged at its next send. */
static void send_bulk(int flow_count)
{
	int *fds = open_bound_sockets(parse_address("0.0.0.0", 0), flow_count, 0);
	union address sink = get_peer_address(FIRST_PORT);
	static char data[BULK_SIZE];

	for (int i = 0; i < flow_count; i++)
		set_option(fds[i], SOL_SOCKET, SO_SNDBUF, BULK_SIZE);
	for (long round = 0;; round++) {
		for (int i = 0; i < flow_count; i++)
			check_syscall(sendto(fds[i], data, sizeof(data), 0, &sink.sa,
					     sizeof(sink.v4)));
		if (!round)
			report_ready();
	}
}

static void send_to_members(int member_count)
{
	union address source = parse_address("127.0.0.1", 0), group = get_group_address(source);
	int *members = open_group_members(source, member_count);
	int sender = open_bound_socket(source);

	report_ready();
	for (unsigned int sequence = 0;; sequence++) {
		check_ok(send_stream(sender, &group, make_datagram(sequence, 64), 0));
		for (int i = 0; i < member_count; i++)
			check_ok(receive_stream(members[i], nullptr, make_datagram(sequence, 64)));
	}
}

static void print_fanout_time(int member_count)
{
	printf("%.1f us\n", (double)measure_fanout_us(member_count, 10) / member_count);
}

static void flood_ports(int port_count)
{
	int fd = open_socket();

	for (int i = 0; i < port_count; i++) {
		union address to = get_peer_address(FIRST_PORT + i);

		check_ok(send_stream(fd, &to, make_datagram(i, FLOOD_SIZE), 0));
	}
	report_ready();
	check_ok(try_flush(fd));
}

/* Receives from flood_ports(), but only after SIGTERM. */
static void hold_idle_sockets(int socket_count)
{
	int *fds;

	signal(SIGTERM, handle_sigterm);
	enter_limited_cgroup(FLOOD_MEMORY_MAX);
	fds = open_bound_sockets(parse_address("0.0.0.0", FIRST_PORT), socket_count, 1);
	report_ready();
	while (!stopped)
		usleep(100000);
	printf("memory.current %ld KiB with %ld datagrams queued, ",
	       read_cgroup_value("memory.current") / KIB, wait_for_stable_counter("rx_datagrams"));
	for (int i = 0; i < socket_count; i++)
		check_ok(receive_stream(fds[i], nullptr, make_datagram(i, FLOOD_SIZE)));
	printf("memory.peak %ld KiB, memory.max %ld KiB, %ld OOM events; all %d arrived\n",
	       read_cgroup_value("memory.peak") / KIB, FLOOD_MEMORY_MAX / KIB,
	       read_cgroup_field("memory.events", "oom"), socket_count);
	close_sockets(fds, socket_count);
}

int main(int argc, char **argv)
{
	static const struct { const char *name; void (*run)(int count); } modes[] = {
		{ "probe", run_probe }, { "absent", send_to_absent_hosts },
		{ "sink", discard_datagrams }, { "bulk", send_bulk },
		{ "group", send_to_members }, { "fanout", print_fanout_time },
		{ "flood", flood_ports }, { "idle", hold_idle_sockets },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run(argc > 2 ? (int)parse_number(argv[2]) : 0);
			return 0;
		}
	}
	fputs("usage: neighbor probe|sink | absent|bulk|group|fanout|flood|idle COUNT\n", stderr);
	return 2;
}
