// SPDX-License-Identifier: GPL-2.0
/*
 * One end of several verified, bidirectional streams.
 *
 * Sending starts once the file SIGNAL.go exists and stops at SIGNAL.stop, and the
 * program exits at SIGNAL.exit. It prints its progress as a line of JSON several times
 * a second. It exits with a failure if a datagram is lost, duplicated, reordered,
 * corrupted or reported as undelivered.
 */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/host.h"
#include "lib/sock.h"
#include "lib/stream.h"

#define MAX_FLOWS		16
#define REPORT_PERIOD_US	100000

static const char usage[] = "usage: duplex SIGNAL LOCAL REMOTE FIRST_PORT FLOWS SIZE fixed|mixed\n";

struct flow {
	int fd;
	union address to;
	struct stream base_stream;
	atomic_uint sent_count;
	atomic_uint received_count;
};

static struct flow flows[MAX_FLOWS];
static unsigned int flow_count;
static atomic_bool stopping;
static atomic_uint flushed_count;
static atomic_long longest_gap_ms;

static void exit_on_error(const struct flow *flow, const char *operation, int err)
{
	if (!err)
		return;
	fprintf(stderr, "# flow %u: %s: %s\n", flow->base_stream.id, operation,
		strerrorname_np(err));
	_exit(EXIT_FAILURE);
}

static struct stream make_flow_datagram(const struct flow *flow, unsigned int sequence)
{
	struct stream stream = flow->base_stream;

	stream.first = sequence;
	return stream;
}

/* A send that fails with ENOMEM queues nothing, so the same datagram is sent again. */
static void *run_sender(void *arg)
{
	struct flow *flow = arg;

	while (!stopping) {
		int err = send_stream(flow->fd, &flow->to,
				      make_flow_datagram(flow, flow->sent_count), 0);

		exit_on_error(flow, "send", err == ENOMEM ? 0 : err);
		flow->sent_count += !err;
	}
	exit_on_error(flow, "flush", try_flush(flow->fd));
	flushed_count++;
	return NULL;
}

static void record_gap(long gap_ms)
{
	long longest_ms = longest_gap_ms;

	while (gap_ms > longest_ms &&
	       !atomic_compare_exchange_weak(&longest_gap_ms, &longest_ms, gap_ms))
		;
}

static void *run_receiver(void *arg)
{
	struct flow *flow = arg;

	for (long last_ms = 0;; last_ms = get_time_ms()) {
		exit_on_error(flow, "receive",
			      receive_stream(flow->fd, NULL,
					     make_flow_datagram(flow, flow->received_count)));
		if (flow->received_count++)
			record_gap(get_time_ms() - last_ms);
	}
	return NULL;
}

static void start_threads(void *(*thread_function)(void *))
{
	pthread_t thread;

	for (unsigned int i = 0; i < flow_count; i++)
		check_ok(pthread_create(&thread, NULL, thread_function, &flows[i]));
}

static void print_progress(void)
{
	printf("{\"ms\": %ld, \"gap_ms\": %ld, \"flushed\": %s, \"flows\": [", get_time_ms(),
	       atomic_exchange(&longest_gap_ms, 0), flushed_count == flow_count ? "true" : "false");
	for (unsigned int i = 0; i < flow_count; i++)
		printf("%s[%u, %u]", i ? ", " : "", flows[i].sent_count, flows[i].received_count);
	puts("]}");
	fflush(stdout);
}

static bool has_signal_file(const char *prefix, const char *suffix)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.%s", prefix, suffix);
	return !access(path, F_OK);
}

static void report_until(const char *prefix, const char *suffix)
{
	while (!has_signal_file(prefix, suffix)) {
		print_progress();
		usleep(REPORT_PERIOD_US * get_slowdown());
	}
}

int main(int argc, char **argv)
{
	if (argc != 8 || parse_number(argv[5]) > MAX_FLOWS)
		return fputs(usage, stderr), 2;
	flow_count = parse_number(argv[5]);
	for (unsigned int i = 0; i < flow_count; i++) {
		unsigned int port = parse_number(argv[4]) + i;

		flows[i].fd = open_bound_socket(parse_address(argv[2], port));
		flows[i].to = parse_address(argv[3], port);
		flows[i].base_stream = make_datagram(0, parse_number(argv[6]));
		flows[i].base_stream.mixed = !strcmp(argv[7], "mixed");
		flows[i].base_stream.id = i;
	}
	start_threads(run_receiver);
	report_until(argv[1], "go");
	start_threads(run_sender);
	report_until(argv[1], "stop");
	stopping = true;
	report_until(argv[1], "exit");
	return 0;
}
