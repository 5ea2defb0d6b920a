// SPDX-License-Identifier: GPL-2.0
/*
 * An RDMA adapter for every guest of a lab, and the fabric between them, as one host process.
 * It maps the guests' memory and copies the data itself. See Documentation/adapter.rst.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "adapter.h"

#define USAGE "usage: adapter roce|infiniband VECTORS SEED GUEST,RAIL,FABRIC,MEMORY_FD,SOCKET_FD..."
#define RECHECK_INTERVAL_NS	(10 * NS_PER_MS)

struct port_list ports = STAILQ_HEAD_INITIALIZER(ports);
bool is_infiniband;
unsigned int vector_count;
uint64_t now_ns;

void *allocate_zeroed(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		err(EXIT_FAILURE, "cannot allocate %zu bytes", size);
	return memory;
}

/* Parse the number at *@text, which must end with @terminator, and move past both. */
static unsigned int parse_number(char **text, char terminator)
{
	char *start = *text;
	unsigned long number = strtoul(start, text, 10);

	if (*text == start || *(*text)++ != terminator)
		errx(EXIT_FAILURE, "invalid number at '%s'; " USAGE, start);
	return number;
}

static void add_port(char *description, int doorbell_fd)
{
	struct port *port = allocate_zeroed(sizeof(*port));
	int memory_fd;

	port->guest = parse_number(&description, ',');
	port->rail = parse_number(&description, ',');
	port->fabric = parse_number(&description, ',');
	memory_fd = parse_number(&description, ',');
	attach_guest(port, memory_fd, parse_number(&description, '\0'), doorbell_fd);
	init_port(port);
	STAILQ_INSERT_TAIL(&ports, port, node);
}

static uint64_t read_clock_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* Do the work that is due. Returns the time at which more will be. */
static uint64_t serve_ports(void)
{
	static uint64_t recheck_ns;
	bool should_recheck = now_ns >= recheck_ns;
	struct port *port;
	uint64_t wake_ns;

	if (should_recheck)
		recheck_ns = now_ns + RECHECK_INTERVAL_NS;
	STAILQ_FOREACH(port, &ports, node) {
		fetch_requests(port);
		handle_driver_command(port);
		if (should_recheck)
			raise_missed_events(port);
	}
	wake_ns = run_scheduler();
	STAILQ_FOREACH(port, &ports, node)
		send_interrupts(port);
	return MIN(wake_ns, recheck_ns);
}

/* Sleep until a doorbell, a command from the lab or @wake_ns. Returns false if the lab exited. */
static bool wait_for_work(int doorbell_fd, uint64_t wake_ns)
{
	struct pollfd fds[] = { { doorbell_fd, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	struct timespec timeout = { .tv_nsec = wake_ns > now_ns ? wake_ns - now_ns : 0 };
	eventfd_t count;

	if (ppoll(fds, 2, &timeout, nullptr) < 0 && errno != EINTR)
		err(EXIT_FAILURE, "ppoll");
	now_ns = read_clock_ns();
	if (fds[0].revents)
		eventfd_read(doorbell_fd, &count);
	return !fds[1].revents || handle_lab_command();
}

int main(int argc, char **argv)
{
	int doorbell_fd = eventfd(0, EFD_NONBLOCK);

	if (doorbell_fd < 0)
		err(EXIT_FAILURE, "eventfd");
	if (argc < 4 || (strcmp(argv[1], "roce") && strcmp(argv[1], "infiniband")))
		errx(EXIT_FAILURE, USAGE);
	is_infiniband = !strcmp(argv[1], "infiniband");
	vector_count = parse_number(&argv[2], '\0') + 1;
	srand48(parse_number(&argv[3], '\0'));
	for (int i = 4; i < argc; i++)
		add_port(argv[i], doorbell_fd);
	while (wait_for_work(doorbell_fd, serve_ports()))
		;
	return EXIT_SUCCESS;
}
