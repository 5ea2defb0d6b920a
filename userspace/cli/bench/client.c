// SPDX-License-Identifier: GPL-2.0
/* The client's side of one run: setup, warm-up, measurement, and computing the metrics. */
#include <err.h>
#include <errno.h>
#include <math.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "qos-benchmark.h"

constexpr int CONNECT_TIMEOUT_S = 10;
/* The server replies to STOP only when it has drained its queues. */
constexpr __u64 REPLY_TIMEOUT_NS = 120 * NSEC_PER_SEC;
constexpr __u64 WARM_UP_BYTES = 256 * KIB;
constexpr int WARM_UP_COUNT = 32;
/* Time for the bulk stream to fill the queues before the first round trip. */
constexpr __u64 BULK_LEAD_NS = 200 * NSEC_PER_MSEC;

/* Measurements from one CONTROL_START to the following CONTROL_STOP. */
struct phase {
	__u64 tx_count, rx_count, elapsed_ns;	/* of the client's MAIN_WORKER */
	struct host_usage usage;
	struct control_message server;
};

[[noreturn]] static void exit_server_lost(const struct control *control)
{
	char host[RDGRAM_ADDRSTRLEN] = "";
	int saved_errno = errno;

	rdgram_addr_format(&control->peer, host, sizeof(host));
	if (saved_errno == EPROTO)
		errx(EXIT_FAILURE, "%s is not an 'rdgram bench --server' of this version", host);
	errx(EXIT_FAILURE, "lost the connection to the server %s: %s", host, strerror(saved_errno));
}

static void send_request(const struct control *control, const struct control_message *request)
{
	if (control_send(control, request))
		exit_server_lost(control);
}

static int receive_reply(const struct control *control, struct control_message *reply,
			 struct error_message *error)
{
	if (control_receive(control, reply, REPLY_TIMEOUT_NS))
		exit_server_lost(control);
	if (reply->type == CONTROL_ERROR)
		return set_error(error, "on the server: %s", reply->error.text);
	return 0;
}

int client_call(const struct control *control, struct control_message *message,
		struct error_message *error)
{
	send_request(control, message);
	return receive_reply(control, message, error);
}

void client_connect_control(struct control *control, const char *host, __u16 port,
			    struct control_message *hello)
{
	struct rdgram_addr server;
	struct error_message error = {};
	int fd;

	parse_host(host, port, 0, &server);
	fd = socket(server.sa.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || set_int_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, CONNECT_TIMEOUT_S * 1000) ||
	    connect(fd, &server.sa, server.len) || control_init(control, fd))
		errx(EXIT_FAILURE, "%s, TCP port %u: %m; is 'rdgram bench --server' running there?",
		     host, port);
	*hello = (struct control_message){ .type = CONTROL_HELLO };
	if (client_call(control, hello, &error))
		errx(EXIT_FAILURE, "%s", error.text);
}

void client_connect(struct bench *bench)
{
	struct control_message hello;

	client_connect_control(&bench->control, bench->host, bench->port, &hello);
	host_info_read(&bench->client, &bench->control.local);
	bench->server.cpus = hello.cpus;
	bench->server.software = hello.software;
	memcpy(bench->server.kernel, hello.kernel, sizeof(hello.kernel));
	memcpy(bench->server.device, hello.device, sizeof(hello.device));
}

/* Lower *@minimum, in which 0 means unset, to the smaller of @local and @remote. */
static void update_minimum(__u64 *minimum, __u64 local, __u64 remote)
{
	*minimum = MIN(*minimum ?: local, MIN(local, remote));
}

struct control_message make_open_request(const struct run *run, const struct run_spec *spec)
{
	struct control_message message = {
		.type = CONTROL_OPEN,
		.transport = spec->transport,
		.workload = spec->workload,
		.size = spec->size,
		.key = spec->key,
	};

	control_set_ports(&message, run);
	return message;
}

struct control_message make_stop_request(const struct run *run)
{
	struct control_message message = { .type = CONTROL_STOP };

	for (unsigned int i = 0; i < run->nr_workers; i++)
		message.counts[i] = run->workers[i].tx_count;
	return message;
}

static int open_both_ends(struct bench *bench, struct run *run, const struct run_spec *spec,
			  __u16 ports[MAX_WORKERS], struct error_message *error)
{
	struct control_message message;
	const struct endpoint *ep;

	if (run_open(run, spec, &bench->control.local, false, error))
		return -1;
	message = make_open_request(run, spec);
	if (client_call(&bench->control, &message, error))
		return -1;
	control_get_ports(&message, ports);
	ep = run->workers[MAIN_WORKER].ep;
	update_minimum(&bench->sndbuf[spec->transport], ep->sndbuf, message.sndbuf);
	update_minimum(&bench->rcvbuf[spec->transport], ep->rcvbuf, message.rcvbuf);
	return 0;
}

static int connect_both_ends(const struct bench *bench, struct run *run,
			     const __u16 ports[MAX_WORKERS], struct error_message *error)
{
	struct control_message message = { .type = CONTROL_CONNECT };
	int err;

	send_request(&bench->control, &message);
	err = run_connect(run, &bench->control.peer, ports, error);
	if (receive_reply(&bench->control, &message, error))
		return -1;
	return err;
}

/*
 * Sleep for @duration_ns. The server sends only replies, so if the control socket becomes
 * readable, the server has disconnected.
 */
static void sleep_while_connected(const struct bench *bench, __u64 duration_ns)
{
	if (!wait_for_fd(bench->control.fd, POLLIN, get_time_ns() + duration_ns)) {
		errno = ECONNRESET;
		exit_server_lost(&bench->control);
	}
}

static __u64 get_warm_up_count(const struct worker *worker)
{
	size_t size = MAX(worker->ep->config.tx_size, worker->ep->config.rx_size);

	return MIN(WARM_UP_BYTES / (size + 1) + 1, WARM_UP_COUNT);
}

/* Start @worker without a limit, or with a warm-up count of datagrams if @duration_ns is 0. */
static int start_phase_worker(struct worker *worker, __u64 duration_ns, struct error_message *error)
{
	return worker_start(worker, duration_ns ? NO_LIMIT : get_warm_up_count(worker), error);
}

static int finish_phase_worker(struct worker *worker, __u64 duration_ns,
			       struct error_message *error)
{
	if (duration_ns)
		worker->tx_limit = 0;
	return worker_finish(worker, error);
}

static int run_main_worker(const struct bench *bench, struct worker *worker, __u64 duration_ns,
			   struct phase *phase, struct error_message *error)
{
	__u64 tx_count = worker->tx_count, rx_count = worker->rx_count, start_ns = get_time_ns();

	if (start_phase_worker(worker, duration_ns, error))
		return -1;
	sleep_while_connected(bench, duration_ns);
	if (finish_phase_worker(worker, duration_ns, error))
		return -1;
	phase->tx_count = worker->tx_count - tx_count;
	phase->rx_count = worker->rx_count - rx_count;
	phase->elapsed_ns = worker->done_ns - start_ns;
	return 0;
}

static int run_phase_workers(const struct bench *bench, struct run *run, __u64 duration_ns,
			     struct phase *phase, struct error_message *error)
{
	struct worker *bulk = run->nr_workers > BULK_WORKER ? &run->workers[BULK_WORKER] : nullptr;
	int err;

	if (bulk && start_phase_worker(bulk, duration_ns, error))
		return -1;
	if (bulk && duration_ns)
		sleep_while_connected(bench, BULK_LEAD_NS);
	err = run_main_worker(bench, &run->workers[MAIN_WORKER], duration_ns, phase, error);
	if (bulk && finish_phase_worker(bulk, duration_ns, error))
		return -1;
	return err;
}

/* Run a phase of @duration_ns, or a warm-up if that is 0. On success, all queues are empty. */
static int run_phase(const struct bench *bench, struct run *run, __u64 duration_ns,
		     struct phase *phase, struct error_message *error)
{
	struct control_message start = { .type = CONTROL_START, .duration_ns = duration_ns };
	struct error_message local = {}, remote = {};
	struct host_usage before;

	host_usage_read(&before);
	if (client_call(&bench->control, &start, error))
		return -1;
	run_phase_workers(bench, run, duration_ns, phase, &local);

	phase->server = make_stop_request(run);
	client_call(&bench->control, &phase->server, &remote);
	host_usage_read_delta(&phase->usage, &before);

	/* Report both errors, since either may have caused the other. */
	if (local.text[0] || remote.text[0])
		return set_error(error, "%s%s%s", local.text,
				 local.text[0] && remote.text[0] ? "; " : "", remote.text);
	return 0;
}

static double divide_or_nan(__u64 dividend, __u64 divisor)
{
	return divisor ? (double)dividend / (double)divisor : NAN;
}

/*
 * Compute the metrics that come from the module's host-wide counters. They are NAN unless the
 * run has a single worker and uses rdgram.
 */
static void compute_cost_metrics(const struct run *run, const struct phase *phase, __u64 count,
				 double sample[NR_METRICS])
{
	const struct host_usage *local = &phase->usage, *remote = &phase->server.usage;
	const struct worker *worker = &run->workers[MAIN_WORKER];
	const struct endpoint_config *config = &worker->ep->config;
	bool has_counters = worker->transport == &rdgram_transport && run->nr_workers == 1;
	__u64 bytes = has_counters ? count * (config->tx_size + config->rx_size) : 0;
	__u64 tx_count = is_remote(config->operation) ? count :
							local->datagrams + remote->datagrams;

	for (enum cost cost = 0; cost < NR_COSTS; cost++)
		sample[FRAMES + cost] = divide_or_nan(local->costs[cost] + remote->costs[cost],
						      has_counters ? tx_count : 0);
	sample[CLIENT_COPIES] = divide_or_nan(local->copied_bytes, bytes);
	sample[COPIES] = divide_or_nan(local->copied_bytes + remote->copied_bytes, bytes);
}

static int compute_metrics(const struct run *run, const struct phase *phase,
			   double sample[NR_METRICS], struct error_message *error)
{
	const struct control_message *server = &phase->server;
	const struct worker *worker = &run->workers[MAIN_WORKER];
	bool stream = worker->ep->config.role == ROLE_SOURCE, single_worker = run->nr_workers == 1;
	__u64 count = stream ? server->counts[MAIN_WORKER] : phase->rx_count;
	__u64 elapsed_ns = stream ? server->elapsed_ns[MAIN_WORKER] : phase->elapsed_ns;
	/* CPU time is host-wide, so it cannot be attributed to one of two workers. */
	__u64 cpu_divisor = single_worker ? count : 0;

	if (!count)
		return set_error(error, "no datagram was received");
	sample[RATE] = divide_or_nan(count, elapsed_ns) * NSEC_PER_SEC;
	sample[P50] = histogram_get_percentile(&worker->latency, 50) / NSEC_PER_USEC;
	sample[P99] = histogram_get_percentile(&worker->latency, 99) / NSEC_PER_USEC;
	sample[CLIENT_CPU] = divide_or_nan(phase->usage.cpu_ns, cpu_divisor) / NSEC_PER_USEC;
	sample[SERVER_CPU] = divide_or_nan(server->usage.cpu_ns, cpu_divisor) / NSEC_PER_USEC;
	sample[CPU] = sample[CLIENT_CPU] + sample[SERVER_CPU];
	sample[BULK_RATE] = divide_or_nan(server->counts[BULK_WORKER],
					  server->elapsed_ns[BULK_WORKER]) *
			    BULK_SIZE * NSEC_PER_SEC;
	sample[LOSS] = NAN;
	if (worker->transport->lossy)
		sample[LOSS] = 100 * divide_or_nan(phase->tx_count - MIN(count, phase->tx_count),
						   phase->tx_count);
	compute_cost_metrics(run, phase, count, sample);
	return 0;
}

static int run_standard_workload(const struct bench *bench, struct run *run,
				 double sample[NR_METRICS], struct error_message *error)
{
	struct phase phase = {};

	if (run_phase(bench, run, 0, &phase, error) ||
	    run_phase(bench, run, bench->duration_ns, &phase, error))
		return -1;
	return compute_metrics(run, &phase, sample, error);
}

enum run_status client_run(struct bench *bench, const struct run_spec *spec,
			   double sample[NR_METRICS], struct error_message *error)
{
	struct control_message close_request = { .type = CONTROL_CLOSE };
	enum run_status status;
	__u16 ports[MAX_WORKERS];
	static struct run run;
	const struct qos_benchmark qos = { bench, &run, spec, sample, error };

	for (enum metric m = 0; m < NR_METRICS; m++)
		sample[m] = NAN;
	if (open_both_ends(bench, &run, spec, ports, error) ||
	    connect_both_ends(bench, &run, ports, error))
		status = RUN_UNAVAILABLE;
	else if (is_qos_workload(spec->workload))
		status = run_qos_benchmark(&qos) ? RUN_FAILED : RUN_OK;
	else
		status = run_standard_workload(bench, &run, sample, error) ? RUN_FAILED : RUN_OK;
	run_close(&run);
	client_call(&bench->control, &close_request, error);
	return status;
}
