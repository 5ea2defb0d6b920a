// SPDX-License-Identifier: GPL-2.0
/* Runs a QoS benchmark, and provides the steps that the benchmarks share. */
#include <errno.h>

#include "sockets.h"
#include "qos-benchmark.h"

static int (*const benchmarks[NR_WORKLOADS])(const struct qos_benchmark *qos) = {
	[CLASSES] = benchmark_classes,
	[TARGET_RATE] = benchmark_target_rate,
	[PRIORITY] = benchmark_priority,
	[DEADLINE] = benchmark_deadline,
	[GROUP] = benchmark_group,
};

int qos_get_fd(const struct qos_benchmark *qos, unsigned int index)
{
	return to_socket(qos->run->workers[index].ep)->fd;
}

int qos_set_errno_error(const struct qos_benchmark *qos, const char *context)
{
	return set_error(qos->error, "%s: %s", context, rdgram_explain(errno));
}

int qos_set_option(const struct qos_benchmark *qos, unsigned int index, int option, int value)
{
	if (set_int_option(qos_get_fd(qos, index), SOL_RDGRAM, option, value))
		return qos_set_errno_error(qos, "cannot set an option");
	return 0;
}

int qos_start_worker(const struct qos_benchmark *qos, unsigned int index)
{
	return worker_start(&qos->run->workers[index], NO_LIMIT, qos->error);
}

int qos_stop_worker(const struct qos_benchmark *qos, unsigned int index)
{
	qos->run->workers[index].tx_limit = 0;
	if (worker_finish(&qos->run->workers[index], qos->error))
		return -1;
	return rdgram_flush(qos_get_fd(qos, index)) ? qos_set_errno_error(qos, "flush") : 0;
}

static int request_sample(const struct qos_benchmark *qos, struct control_message *sample)
{
	*sample = (struct control_message){
		.type = CONTROL_SAMPLE, .duration_ns = qos->bench->duration_ns,
	};
	return client_call(&qos->bench->control, sample, qos->error);
}

int qos_run_requests(const struct qos_benchmark *qos, unsigned int index, __u64 duration_ns)
{
	struct control_message keepalive;

	if (qos_start_worker(qos, index))
		return -1;
	sleep_ns(duration_ns);
	if (qos_stop_worker(qos, index))
		return -1;
	/* Any request restarts the server's timeout. */
	return request_sample(qos, &keepalive);
}

void qos_record_latency(const struct qos_benchmark *qos, const struct histogram *latency)
{
	qos->sample[P50] = histogram_get_percentile(latency, 50) / NSEC_PER_USEC;
	qos->sample[P99] = histogram_get_percentile(latency, 99) / NSEC_PER_USEC;
}

int qos_measure_rates(const struct qos_benchmark *qos, __u64 duration_ns, struct rates *rates)
{
	struct control_message before, after;

	*rates = (struct rates){};
	if (request_sample(qos, &before))
		return -1;
	sleep_ns(duration_ns);
	if (request_sample(qos, &after))
		return -1;
	for (unsigned int i = 0; i < qos->run->nr_workers; i++) {
		__u64 bytes = (after.counts[i] - before.counts[i]) *
			      qos->run->workers[i].ep->config.tx_size;

		rates->per_worker[i] = (double)bytes * NSEC_PER_SEC /
				       (double)(after.elapsed_ns[i] - before.elapsed_ns[i]);
		rates->total += rates->per_worker[i];
	}
	return 0;
}

/*
 * Run the benchmark. At CONTROL_STOP, the server fails it unless each of its workers has
 * received the tx_count of the corresponding client worker.
 */
int run_qos_benchmark(const struct qos_benchmark *qos)
{
	struct control_message message = {
		.type = CONTROL_START, .duration_ns = qos->bench->duration_ns,
	};
	int err;

	if (client_call(&qos->bench->control, &message, qos->error))
		return -1;
	err = benchmarks[qos->spec->workload](qos);
	if (err)
		run_close(qos->run);
	restore_class_settings();
	if (err)
		return err;
	message = make_stop_request(qos->run);
	return client_call(&qos->bench->control, &message, qos->error);
}
