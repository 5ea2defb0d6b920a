// SPDX-License-Identifier: MIT
/*
 * A stream processor. Start the stage, then the readers, then the sources:
 *
 *	stream-processor stage STAGE_HOST SOURCES
 *	stream-processor reader STAGE_HOST
 *	stream-processor source STAGE_HOST TUPLES_PER_THREAD
 *
 * Each thread of a source sends a stream of small tuples. The stage's threads
 * share one port, and each stream goes to only one of them, so they need no lock.
 * They sum each window of a stream and publish it to a group, which readers join.
 *
 * There is no code for loss or for flow control. A slow reader blocks the stage's
 * sends, the stage then stops receiving, and that blocks the sources.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <rdgram.h>

constexpr int STAGE_PORT = 4800;
constexpr int RESULT_PORT = 4801;
constexpr int THREAD_COUNT = 4;
constexpr int WINDOW_TUPLES = 16;
constexpr int MAX_STREAMS = 256;

/* All hosts must have the same byte order. */
struct tuple {
	__u64 stream;
	__u64 value;		/* 1, 2, 3 and so on, so that readers can check the sums */
	__u64 is_last;
};

/* The sum of one window. A result with a count of 0 marks the end of all streams. */
struct result {
	__u64 stream;
	__u64 offset;		/* the stream's tuples in earlier windows */
	__u64 count, sum;
};

struct stream_table {
	struct result streams[MAX_STREAMS];
	unsigned int stream_count;
};

static struct rdgram_addr stage, group;
static unsigned long tuples_per_thread;
static atomic_ulong open_streams;

static long check_call(long result, const char *context)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", context, rdgram_explain(errno));
	return result;
}

static struct rdgram_addr resolve_host(const char *host, __u16 port)
{
	struct rdgram_addr addr;

	check_call(rdgram_resolve(host, port, &addr), host);
	return addr;
}

static void resolve_stage(const char *host)
{
	stage = resolve_host(host, STAGE_PORT);
	group = resolve_host(stage.sa.sa_family == AF_INET ? "233.252.0.1" : "ff3e::db8:0:1",
			     RESULT_PORT);
}

static int open_bound_socket(struct rdgram_addr addr)
{
	int fd = (int)check_call(rdgram_socket(0), "socket"), on = 1;

	check_call(setsockopt(fd, SOL_RDGRAM, RDGRAM_REUSEPORT, &on, sizeof(on)), "setsockopt");
	check_call(bind(fd, &addr.sa, addr.len), "bind");
	return fd;
}

static struct result *find_stream(struct stream_table *table, __u64 stream)
{
	for (unsigned int i = 0; i < table->stream_count; i++)
		if (table->streams[i].stream == stream)
			return &table->streams[i];
	if (table->stream_count == MAX_STREAMS)
		errx(EXIT_FAILURE, "more than %d streams", MAX_STREAMS);
	table->streams[table->stream_count].stream = stream;
	return &table->streams[table->stream_count++];
}

static void start_thread(void *(*thread_main)(void *), void *arg)
{
	pthread_t thread;

	errno = pthread_create(&thread, nullptr, thread_main, arg);
	check_call(-errno, "pthread_create");
}

static void *produce_tuples(void *unused)
{
	int fd = (int)check_call(rdgram_socket(0), "socket");
	struct tuple tuple = {};

	check_call(getrandom(&tuple.stream, sizeof(tuple.stream), 0), "getrandom");
	while (!tuple.is_last) {
		tuple.is_last = ++tuple.value >= tuples_per_thread;
		check_call(sendto(fd, &tuple, sizeof(tuple), 0, &stage.sa, stage.len), "send");
	}
	check_call(rdgram_flush(fd), "flush");
	return unused;
}

static void publish_result(int fd, const struct result *result)
{
	check_call(sendto(fd, result, sizeof(*result), 0, &group.sa, group.len), "publish");
}

/* Ordering is per socket, so every thread flushes before the last one sends the end marker. */
static void end_stream(int fd)
{
	check_call(rdgram_flush(fd), "flush");
	if (--open_streams)
		return;
	publish_result(fd, &(struct result){});
	check_call(rdgram_flush(fd), "flush");
	exit(EXIT_SUCCESS);
}

static void *process_tuples(void *fd_pointer)
{
	struct stream_table table = {};
	int fd = *(int *)fd_pointer;
	struct tuple tuple;

	while (check_call(recv(fd, &tuple, sizeof(tuple), MSG_TRUNC), "receive") == sizeof(tuple)) {
		struct result *window = find_stream(&table, tuple.stream);

		window->sum += tuple.value;
		if (++window->count < WINDOW_TUPLES && !tuple.is_last)
			continue;
		publish_result(fd, window);
		*window = (struct result){ tuple.stream, window->offset + window->count, 0, 0 };
		if (tuple.is_last)
			end_stream(fd);
	}
	errx(EXIT_FAILURE, "received a datagram of the wrong size, expected %zu bytes",
	     sizeof(tuple));
}

static void run_stage(const char *address, unsigned long source_count)
{
	static int sockets[THREAD_COUNT];

	resolve_stage(address);
	open_streams = source_count * THREAD_COUNT;
	for (int i = 0; i < THREAD_COUNT; i++) {
		sockets[i] = open_bound_socket(stage);
		start_thread(process_tuples, &sockets[i]);
	}
	warnx("ready");
}

static void run_source(const char *address, unsigned long tuple_count)
{
	resolve_stage(address);
	tuples_per_thread = tuple_count;
	for (int i = 0; i < THREAD_COUNT; i++)
		start_thread(produce_tuples, nullptr);
}

static int join_group(void)
{
	struct group_source_req request = {};
	int fd = open_bound_socket(group);

	memcpy(&request.gsr_group, &group.sa, group.len);
	memcpy(&request.gsr_source, &stage.sa, stage.len);
	check_call(setsockopt(fd, IPPROTO_IP, MCAST_JOIN_SOURCE_GROUP, &request, sizeof(request)),
		   "join");
	return fd;
}

static void run_reader(const char *address)
{
	struct stream_table table = {};
	struct result result;
	__u64 total = 0;
	int fd;

	resolve_stage(address);
	fd = join_group();
	warnx("ready");
	while (check_call(recv(fd, &result, sizeof(result), 0), "receive") && result.count) {
		struct result *totals = find_stream(&table, result.stream);

		if (result.offset != totals->count ||
		    result.sum != result.count * (2 * result.offset + result.count + 1) / 2)
			errx(EXIT_FAILURE, "stream %llx: missing or wrong window at tuple %llu",
			     result.stream, totals->count);
		totals->count += result.count;
		total += result.count;
	}
	printf("%llu tuples in %u streams\n", total, table.stream_count);
}

int main(int argc, char **argv)
{
	unsigned long count = argc == 4 ? strtoul(argv[3], nullptr, 10) : 0;

	if (count && !strcmp(argv[1], "stage"))
		run_stage(argv[2], count);
	else if (count && !strcmp(argv[1], "source"))
		run_source(argv[2], count);
	else if (argc == 3 && !strcmp(argv[1], "reader"))
		run_reader(argv[2]);
	else
		errx(2, "usage: stage HOST SOURCES | reader HOST | source HOST TUPLES_PER_THREAD");
	/* The process keeps running until its other threads exit. */
	pthread_exit(nullptr);
}
