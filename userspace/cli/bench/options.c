// SPDX-License-Identifier: GPL-2.0
/* Parses the benchmark's options, and builds the list of cases from them. */
#include <string.h>

#include "options.h"

constexpr int DEFAULT_ROUNDS = 3;
constexpr __u64 DEFAULT_DURATION_NS = NSEC_PER_SEC;
constexpr __u64 QUICK_DURATION_NS = 400 * NSEC_PER_MSEC;

static const char help[] =
	"Usage: rdgram bench --server [--port PORT]\n"
	"       rdgram bench [OPTION]... HOST[,HOST]...\n"
	"Compare rdgram with in-tree RDS, UDP, TCP and raw RC verbs.\n"
	"Only the group workload uses any HOST but the first.\n"
	"\n"
	"  -S, --server          serve clients, one at a time, until killed\n"
	"  -p, --port PORT       the server's TCP port (default 18700)\n"
	"  -q, --quick           four cases, in about half a minute\n"
	"  -w, --workload LIST   stream, ping-pong, block-fetch, ping-pong-beside-bulk,\n"
	"                        zero-copy, segmented, read, write, atomic, busy-poll,\n"
	"                        read-once, write-once; and only if named: classes,\n"
	"                        target-rate, priority, deadline, group\n"
	"  -s, --size LIST       datagram sizes, from 0 to 16MiB\n"
	"  -T, --transport LIST  rdgram, rds, udp, verbs, tcp; and only if named:\n"
	"                        udp-acked, unix\n"
	"  -r, --rounds N        take the median of N rounds (default 3)\n"
	"  -t, --time SECONDS    the length of each run (default 1; with --quick, 0.4)\n"
	"  -j, --json            print JSON\n"
	"  -g, --svg FILE        also draw rate and latency against size\n"
	"\n"
	"Examples, with HOST's address on the RDMA network:\n"
	"  db2$ rdgram bench --server\n"
	"  db1$ rdgram bench db2\n"
	"  db1$ rdgram bench -w stream -s 64,8k,1MiB -T rdgram,rds --json db2\n"
	"\n"
	"Exit status: 1 if a run failed, or if rdgram or a transport that was named could\n"
	"not run; 2 for a wrong command line; else 0, even if a target was missed.\n";

static const struct {
	enum workload_id workload;
	unsigned int size;
	bool quick;
} standard_cases[] = {
	{ STREAM, 64, true },
	{ STREAM, 256, false },
	{ STREAM, 700, false },
	{ STREAM, KIB, false },
	{ STREAM, 8 * KIB, true },
	{ STREAM, 50000, false },
	{ STREAM, BULK_SIZE, false },
	{ STREAM, MIB, true },
	{ BLOCK_FETCH, 8 * KIB, false },
	{ PING_PONG, 64, true },
	{ PING_PONG, 8 * KIB, false },
	{ PING_PONG, BULK_SIZE, false },
	{ PING_PONG, MIB, false },
	{ BESIDE_BULK, 64, false },
	{ ZERO_COPY, 64 * KIB, false },
	{ ZERO_COPY, MIB, false },
	{ SEGMENTED, 64, false },
	{ READ, 4 * KIB, false },
	{ READ, 64 * KIB, false },
	{ READ, MIB, false },
	{ WRITE, 4 * KIB, false },
	{ WRITE, 64 * KIB, false },
	{ WRITE, MIB, false },
	{ ATOMIC, WORD_SIZE, false },
	{ BUSY_POLL, 64, false },
	{ READ_ONCE, 8 * KIB, false },
	{ READ_ONCE, MIB, false },
	{ WRITE_ONCE, 8 * KIB, false },
	{ WRITE_ONCE, MIB, false },
	{ CLASSES, 8 * KIB, false },
	{ TARGET_RATE, 8 * KIB, false },
	{ PRIORITY, 64, false },
	{ DEADLINE, 8 * KIB, false },
	{ GROUP, 8 * KIB, false },
};

static void add_workload(struct options *options, const char *name)
{
	for (enum workload_id w = 0; w < NR_WORKLOADS; w++) {
		if (!strcmp(name, workloads[w].name)) {
			options->workload_mask |= 1U << w;
			return;
		}
	}
	exit_with_usage_error("unknown workload '%s'", name);
}

static void add_transport(struct options *options, const char *name)
{
	for (enum transport_id t = 0; t < NR_TRANSPORTS; t++) {
		if (!strcasecmp(name, transports[t]->name)) {
			options->transport_mask |= 1U << t;
			return;
		}
	}
	exit_with_usage_error("unknown transport '%s'", name);
}

static void add_size(struct options *options, const char *text)
{
	if (options->nr_sizes == MAX_SIZES)
		exit_with_usage_error("more than %d sizes", MAX_SIZES);
	options->sizes[options->nr_sizes++] = parse_size("size", text, RDGRAM_MAX_DATAGRAM);
}

static void parse_list(struct options *options, char *list,
		       void (*add)(struct options *options, const char *item))
{
	while (list)
		add(options, strsep(&list, ","));
}

static void add_hosts(struct bench *bench, char *list)
{
	bench->host = strsep(&list, ",");
	while (list) {
		if (bench->nr_extra_hosts == MAX_EXTRA_HOSTS)
			exit_with_usage_error("more than %d hosts", MAX_EXTRA_HOSTS + 1);
		bench->extra_hosts[bench->nr_extra_hosts++] = strsep(&list, ",");
	}
}

static void apply_client_option(struct options *options, struct bench *bench, int option)
{
	if (option == 'q')
		options->quick = true;
	else if (option == 'j')
		options->json = true;
	else if (option == 'g')
		options->svg = optarg;
	else if (option == 'w')
		parse_list(options, optarg, add_workload);
	else if (option == 's')
		parse_list(options, optarg, add_size);
	else if (option == 'T')
		parse_list(options, optarg, add_transport);
	else if (option == 'r')
		bench->rounds = parse_number("rounds", optarg, 1, MAX_ROUNDS);
	else if (option == 't')
		bench->duration_ns = parse_seconds("time", optarg, 0.05, MAX_RUN_SECONDS);
}

static void add_case(struct bench *bench, enum workload_id workload, size_t size)
{
	char limit[SIZE_TEXT_LEN];

	if (size < workloads[workload].min_size || size > workloads[workload].max_size)
		exit_with_usage_error("%s takes sizes from %zu B to %s", workloads[workload].name,
				      workloads[workload].min_size,
				      format_size(workloads[workload].max_size, limit));
	bench->cases[bench->nr_cases++] = (struct bench_case){ workload, size, nullptr };
}

static void plan_given_sizes(const struct options *options, struct bench *bench)
{
	unsigned int mask = options->workload_mask ?: 1U << STREAM | 1U << PING_PONG;

	for (enum workload_id w = 0; w < NR_WORKLOADS; w++) {
		if (!(mask & 1U << w))
			continue;
		if (workloads[w].min_size == workloads[w].max_size)
			add_case(bench, w, workloads[w].min_size);
		else
			for (unsigned int i = 0; i < options->nr_sizes; i++)
				add_case(bench, w, options->sizes[i]);
	}
}

static void plan_standard_sizes(const struct options *options, struct bench *bench)
{
	for (size_t i = 0; i < ARRAY_SIZE(standard_cases); i++) {
		bool selected = options->quick ? standard_cases[i].quick :
						 !is_qos_workload(standard_cases[i].workload);

		if (options->workload_mask)
			selected = options->workload_mask & 1U << standard_cases[i].workload;
		if (selected)
			add_case(bench, standard_cases[i].workload, standard_cases[i].size);
	}
}

static void plan_cases(const struct options *options, struct bench *bench)
{
	bench->transport_mask = options->transport_mask ?: DEFAULT_TRANSPORTS;
	if (!bench->rounds)
		bench->rounds = DEFAULT_ROUNDS;
	if (!bench->duration_ns)
		bench->duration_ns = options->quick ? QUICK_DURATION_NS : DEFAULT_DURATION_NS;
	if (options->nr_sizes)
		plan_given_sizes(options, bench);
	else
		plan_standard_sizes(options, bench);
}

void parse_bench_options(struct options *options, struct bench *bench, int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "server", no_argument, nullptr, 'S' },
		{ "port", required_argument, nullptr, 'p' },
		{ "quick", no_argument, nullptr, 'q' },
		{ "workload", required_argument, nullptr, 'w' },
		{ "size", required_argument, nullptr, 's' },
		{ "transport", required_argument, nullptr, 'T' },
		{ "rounds", required_argument, nullptr, 'r' },
		{ "time", required_argument, nullptr, 't' },
		{ "json", no_argument, nullptr, 'j' },
		{ "svg", required_argument, nullptr, 'g' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	bool has_client_option = false;
	int option;

	options->port = CONTROL_PORT;
	while ((option = get_next_option(argc, argv, long_options, help)) != -1) {
		if (option == 'S') {
			options->server = true;
		} else if (option == 'p') {
			options->port = parse_port(optarg);
		} else {
			apply_client_option(options, bench, option);
			has_client_option = true;
		}
	}
	if (options->server && has_client_option)
		exit_with_usage_error("--server takes only --port; the client chooses the rest");
	require_operands(argc, argv, options->server ? 0 : 1, "HOST, or --server");
	bench->port = options->port;
	if (!options->server)
		add_hosts(bench, argv[optind]);
	plan_cases(options, bench);
}
