// SPDX-License-Identifier: GPL-2.0
/*
 * rdgram ping: measures round trips to a host's kernel.
 *
 * A reply has no sequence number. So only one ping is outstanding at a time, and the socket is
 * replaced after a failure. Otherwise a late reply could be counted as a fast reply to the
 * next ping.
 */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli.h"

static const char help[] =
	"Usage: rdgram ping [OPTION]... HOST\n"
	"Send datagrams that HOST's kernel answers, and time the round trips.\n"
	"\n"
	"  -c, --count N           stop after N pings (default: when interrupted)\n"
	"  -i, --interval SECONDS  time from one ping to the next (default 1)\n"
	"  -I, --interface NAME    send through this interface or VRF\n"
	"  -s, --size SIZE         bytes in each ping, up to 16MiB (default 0)\n"
	"  -W, --timeout SECONDS   time to wait for each reply (default 5)\n"
	"  -j, --json              print one JSON object at the end\n"
	"\n"
	"Examples:\n"
	"  rdgram ping -c 3 db2\n"
	"  rdgram ping -c 100 -i 10ms -s 64k --json fe80::2%ib0\n"
	"\n"
	"Exit status: 0 if every ping was answered, 1 if not, 2 for a wrong command line.\n";

struct ping {
	const char *host;
	struct rdgram_addr to;
	char address[RDGRAM_ADDRSTRLEN];
	__u64 max_count, interval_ns, timeout_ns;
	size_t size;
	unsigned int interface;
	json_object *json, *json_pings;	/* nullptr for text */

	void *payload;
	int fd, signal_fd;
	__u64 sent_count, reply_count;
	double min_ms, max_ms, total_ms;
};

static void parse_arguments(struct ping *ping, int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", required_argument, nullptr, 'c' },
		{ "interval", required_argument, nullptr, 'i' },
		{ "interface", required_argument, nullptr, 'I' },
		{ "size", required_argument, nullptr, 's' },
		{ "timeout", required_argument, nullptr, 'W' },
		{ "json", no_argument, nullptr, 'j' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'c')
			ping->max_count = parse_number("count", optarg, 1, UINT_MAX);
		else if (option == 'i')
			ping->interval_ns = parse_seconds("interval", optarg, 0, 86400);
		else if (option == 'I')
			ping->interface = parse_interface(optarg);
		else if (option == 's')
			ping->size = parse_size("size", optarg, RDGRAM_MAX_DATAGRAM);
		else if (option == 'W')
			ping->timeout_ns = parse_seconds("timeout", optarg, 0.001, 86400);
		else if (option == 'j' && !ping->json)
			ping->json = json_object_new_object();
	}
	require_operands(argc, argv, 1, "HOST");
	ping->host = argv[optind];
	parse_host(ping->host, 0, ping->interface, &ping->to);
	rdgram_addr_format(&ping->to, ping->address, sizeof(ping->address));
}

static int open_signal_fd(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, nullptr);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "signalfd");
	return fd;
}

/* Return 0 for a reply, -EINTR for a signal, -ETIMEDOUT, or the ping's negative errno. */
static int wait_for_reply(const struct ping *ping, __u64 deadline_ns)
{
	struct pollfd fds[] = { { ping->fd, POLLIN, 0 }, { ping->signal_fd, POLLIN, 0 } };
	int error;

	do {
		struct timespec timeout = get_remaining_time(deadline_ns);

		if (!ppoll(fds, ARRAY_SIZE(fds), &timeout, nullptr))
			return -ETIMEDOUT;
		if (fds[1].revents)
			return -EINTR;
		error = read_ping_result(ping->fd);
	} while (error == -EAGAIN);
	return error;
}

static json_object *append_json_ping(const struct ping *ping)
{
	json_object *entry = json_append_object(ping->json_pings);

	json_add_u64(entry, "seq", ping->sent_count);
	return entry;
}

static void record_reply(struct ping *ping, double ms)
{
	ping->reply_count++;
	ping->total_ms += ms;
	ping->min_ms = fmin(ping->min_ms, ms);
	ping->max_ms = fmax(ping->max_ms, ms);
	if (ping->json)
		json_add_double(append_json_ping(ping), "time_ms", ms);
	else
		printf("reply from %s: seq=%llu time=%.3f ms\n", ping->address, ping->sent_count,
		       ms);
}

static void record_failure(struct ping *ping, int error)
{
	const char *message = rdgram_explain(error == ETIMEDOUT ? EHOSTUNREACH : error);

	if (ping->json)
		json_add_string(append_json_ping(ping), "error", message);
	else
		printf("no reply from %s: seq=%llu: %s\n", ping->address, ping->sent_count,
		       message);
	close(ping->fd);
	ping->fd = open_ping_socket(ping->interface);
}

/* Send one ping and record its result. Return false, recording nothing, if interrupted. */
static bool run_one_ping(struct ping *ping, __u64 start_ns)
{
	int error;

	if (sendto(ping->fd, ping->payload, ping->size, MSG_DONTWAIT,
		   &ping->to.sa, ping->to.len) >= 0)
		error = wait_for_reply(ping, start_ns + ping->timeout_ns);
	else if (ping->sent_count)
		error = -errno;
	else
		exit_with_errno("%s", ping->host);
	if (error == -EINTR)
		return false;

	ping->sent_count++;
	if (error)
		record_failure(ping, -error);
	else
		record_reply(ping, (double)(get_time_ns() - start_ns) / NSEC_PER_MSEC);
	return true;
}

static void print_heading(struct ping *ping)
{
	if (!ping->json) {
		printf("PING %s (%s): %zu bytes\n", ping->host, ping->address, ping->size);
		return;
	}
	json_add_string(ping->json, "host", ping->host);
	json_add_string(ping->json, "address", ping->address);
	json_add_u64(ping->json, "size", ping->size);
	ping->json_pings = json_add_array(ping->json, "pings");
}

static void print_summary(const struct ping *ping)
{
	double mean_ms = ping->reply_count ? ping->total_ms / (double)ping->reply_count : NAN;

	if (ping->json) {
		json_add_u64(ping->json, "sent", ping->sent_count);
		json_add_u64(ping->json, "received", ping->reply_count);
		json_add_double(ping->json, "min_ms", ping->min_ms);
		json_add_double(ping->json, "avg_ms", mean_ms);
		json_add_double(ping->json, "max_ms", ping->max_ms);
		json_print(ping->json);
		return;
	}
	printf("%llu sent, %llu answered", ping->sent_count, ping->reply_count);
	if (ping->reply_count)
		printf(", min/avg/max %.3f/%.3f/%.3f ms", ping->min_ms, mean_ms, ping->max_ms);
	putchar('\n');
}

int cmd_ping(int argc, char **argv)
{
	struct ping ping = {
		.interval_ns = NSEC_PER_SEC,
		.timeout_ns = 5 * NSEC_PER_SEC,
		.min_ms = NAN,
		.max_ms = NAN,
	};
	__u64 start_ns;

	parse_arguments(&ping, argc, argv);
	ping.fd = open_ping_socket(ping.interface);
	ping.signal_fd = open_signal_fd();
	ping.payload = calloc(1, ping.size + 1);
	if (!ping.payload)
		errx(EXIT_FAILURE, "out of memory");

	print_heading(&ping);
	do {
		start_ns = get_time_ns();
	} while (run_one_ping(&ping, start_ns) && ping.sent_count != ping.max_count &&
		 wait_for_fd(ping.signal_fd, POLLIN, start_ns + ping.interval_ns));
	print_summary(&ping);

	free(ping.payload);
	return ping.sent_count && ping.reply_count == ping.sent_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
