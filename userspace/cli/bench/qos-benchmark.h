/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The QoS benchmarks: the workloads for classes, deadlines and groups. Each runs the client's
 * workers through several stages, while the server's workers verify what arrives.
 */
#ifndef BENCH_QOS_BENCHMARK_H
#define BENCH_QOS_BENCHMARK_H

#include "bench.h"

struct qos_benchmark {
	const struct bench *bench;
	struct run *run;
	const struct run_spec *spec;
	double *sample;
	struct error_message *error;
};

/* Bytes per second, as received by the server. */
struct rates {
	double per_worker[MAX_WORKERS];
	double total;
};

/*
 * qos-benchmark.c. Except for qos_get_fd(), the int functions in this file return 0, or -1
 * with the error message set. @index selects a worker of @qos->run.
 */
int run_qos_benchmark(const struct qos_benchmark *qos);
int qos_get_fd(const struct qos_benchmark *qos, unsigned int index);
int qos_set_errno_error(const struct qos_benchmark *qos, const char *context);
int qos_set_option(const struct qos_benchmark *qos, unsigned int index, int option, int value);
int qos_start_worker(const struct qos_benchmark *qos, unsigned int index);
/* Stop a worker, and wait until all that it sent has been delivered. */
int qos_stop_worker(const struct qos_benchmark *qos, unsigned int index);
/* Run an initiator for @duration_ns. Its latency histogram then has the round-trip times. */
int qos_run_requests(const struct qos_benchmark *qos, unsigned int index, __u64 duration_ns);
void qos_record_latency(const struct qos_benchmark *qos, const struct histogram *latency);
/* Measure each worker's rate over the next @duration_ns. */
int qos_measure_rates(const struct qos_benchmark *qos, __u64 duration_ns, struct rates *rates);

/* class-settings.c. Fatal signals are blocked until the settings are restored. */
void begin_class_changes(void);
int change_class_setting(int class, const char *name, __u64 value, struct error_message *error);
void restore_class_settings(void);

/* qos-classes.c, qos-deadline.c, qos-group.c */
int benchmark_classes(const struct qos_benchmark *qos);
int benchmark_target_rate(const struct qos_benchmark *qos);
int benchmark_priority(const struct qos_benchmark *qos);
int benchmark_deadline(const struct qos_benchmark *qos);
int benchmark_group(const struct qos_benchmark *qos);

#endif /* BENCH_QOS_BENCHMARK_H */
