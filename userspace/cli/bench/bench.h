/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark's configuration and results. A case is one workload at one size. */
#ifndef BENCH_H
#define BENCH_H

#include <stdio.h>

#include "control.h"

constexpr double BYTES_PER_MB = 1e6;
#define SOFTWARE_CAVEAT	"The adapter is emulated in software, so only the ratios mean anything."

constexpr int MAX_ROUNDS = 99;
constexpr int MAX_EXTRA_HOSTS = 15;
constexpr int MAX_SIZES = 64;
constexpr int MAX_CASES = MAX_SIZES * NR_WORKLOADS;

/* A value is NAN where it was not measured. */
enum metric {
	RATE,		/* datagrams, round trips or blocks per second */
	P50,		/* microseconds */
	P99,
	CPU,		/* microseconds per message, summed over both hosts */
	CLIENT_CPU,
	SERVER_CPU,
	BULK_RATE,	/* bytes per second */
	LOSS,		/* percent */
	FRAMES,		/* per rdgram datagram, on both hosts; in the order of enum cost */
	WORK_REQUESTS,
	DOORBELLS,
	COMPLETIONS,
	ALLOCATIONS,
	WAKEUPS,
	COPIES,		/* bytes copied by rdgram per byte transferred, on both hosts */
	CLIENT_COPIES,
	SHARE_ERROR,	/* maximum relative error of a class's share of the rate */
	REACTION_TIME,	/* seconds until changed weights affect the server's rates */
	IDLE_FILL,	/* total rate with one class idle / total rate before */
	LIMIT_ERROR,	/* relative error of a class's rate against its max_rate */
	TARGET_HELD,	/* rate 1 s after a competing stream starts / target rate */
	TAIL_RATIO,	/* p99 latency during a bulk stream / p50 latency when idle */
	OVERLOAD_RATIO,	/* offered rate / link capacity */
	AGE_RATIO,	/* p99 age of delivered datagrams / deadline */
	GROUP_CPU,	/* sender's CPU time for a group send / that for separate sends */
	NR_METRICS
};

enum run_status {
	RUN_OK,
	RUN_TOO_LARGE,		/* the size exceeds the transport's max_size */
	RUN_UNSUPPORTED,	/* the transport has no such operation */
	RUN_UNAVAILABLE,	/* the transport cannot be opened */
	RUN_FAILED,
};

/* One transport's results in one case. */
struct result {
	enum run_status status;
	struct error_message error;
	unsigned int rounds;
	double samples[MAX_ROUNDS][NR_METRICS];
};

struct bench_case {
	enum workload_id workload;
	size_t size;
	struct result *results;	/* indexed by enum transport_id */
};

struct bench {
	const char *host;
	const char *extra_hosts[MAX_EXTRA_HOSTS];	/* more servers, for the group workload */
	unsigned int nr_extra_hosts;
	__u16 port;
	unsigned int transport_mask;
	unsigned int rounds;
	__u64 duration_ns;
	unsigned int nr_cases;
	struct bench_case cases[MAX_CASES];

	struct control control;
	struct host_info client, server;
	/* For each transport, the smallest buffer size that a socket got on either host. */
	__u64 sndbuf[NR_TRANSPORTS], rcvbuf[NR_TRANSPORTS];
};

static inline bool is_transport_selected(const struct bench *bench, enum transport_id transport)
{
	return bench->transport_mask & 1U << transport;
}

/* server.c, session.c */
[[noreturn]] void run_server(__u16 port);
void serve_session(const struct control *control);

/* client.c */
void client_connect_control(struct control *control, const char *host, __u16 port,
			    struct control_message *hello);
void client_connect(struct bench *bench);
/* Send the request @message, and overwrite it with the reply. Return 0 or -1. */
int client_call(const struct control *control, struct control_message *message,
		struct error_message *error);
struct control_message make_open_request(const struct run *run, const struct run_spec *spec);
struct control_message make_stop_request(const struct run *run);
enum run_status client_run(struct bench *bench, const struct run_spec *spec,
			   double sample[NR_METRICS], struct error_message *error);

/* results.c */
constexpr int CASE_NAME_LEN = 48;

const char *format_case_name(const struct bench_case *c, char name[CASE_NAME_LEN]);
double get_median(const struct bench_case *c, enum transport_id transport, enum metric metric);
enum metric get_primary_metric(const struct bench_case *c);
double get_ratio(const struct bench_case *c, enum transport_id transport, enum transport_id base,
		 enum metric metric);

/* targets.c */
struct target_check {
	const struct bench_case *c;
	const char *level;
	char description[48];
	bool at_most;
	double bound, ratio;
	bool met;
};

void evaluate_targets(const struct bench *bench,
		      void (*callback)(const struct target_check *check, void *arg), void *arg);

/* report-table.c, report-json.c, report-svg.c */
void print_table_report(const struct bench *bench);
void print_json_report(const struct bench *bench);
void write_svg_report(const struct bench *bench, FILE *file);

#endif /* BENCH_H */
