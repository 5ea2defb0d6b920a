// SPDX-License-Identifier: GPL-2.0
/* The benchmarks of class weights, rate limits, target rates and high-priority latency. */
#include <math.h>

#include "qos-benchmark.h"

/* Time for connections to be established and queues to fill. */
constexpr __u64 WARM_UP_NS = 300 * NSEC_PER_MSEC;
constexpr __u64 SAMPLE_INTERVAL_NS = 20 * NSEC_PER_MSEC;
constexpr __u64 MAX_REACTION_NS = 2 * NSEC_PER_SEC;
constexpr double TARGET_SHARE = 0.6;
constexpr int COMPETING_CLASS = 2;

/* Worker indexes, by initial weight. Worker N uses class N + 1 and weight 2^N. */
enum { LOW_WEIGHT, MID_WEIGHT, HIGH_WEIGHT, NR_STREAMS };

static int measure_steady_rates(const struct qos_benchmark *qos, struct rates *rates)
{
	sleep_ns(WARM_UP_NS);
	return qos_measure_rates(qos, qos->bench->duration_ns, rates);
}

static int measure_shares(const struct qos_benchmark *qos, struct rates *rates)
{
	double max_error = 0;

	for (int i = 0; i < NR_STREAMS; i++)
		if (change_class_setting(i + 1, "weight", 1U << i, qos->error) ||
		    qos_set_option(qos, i, RDGRAM_CLASS, i + 1) || qos_start_worker(qos, i))
			return -1;
	if (measure_steady_rates(qos, rates))
		return -1;
	for (int i = 0; i < NR_STREAMS; i++) {
		double expected_rate = rates->total * (1 << i) / ((1 << NR_STREAMS) - 1);

		max_error = fmax(max_error, fabs(rates->per_worker[i] / expected_rate - 1));
	}
	qos->sample[SHARE_ERROR] = max_error;
	qos->sample[RATE] = rates->total / (double)qos->spec->size;
	return 0;
}

/*
 * Swap the lowest and highest weights, and measure the time until the rates follow. That time
 * includes the control round trips to the server.
 */
static int measure_reaction(const struct qos_benchmark *qos)
{
	__u64 start_ns = get_time_ns();
	struct rates rates;

	if (change_class_setting(LOW_WEIGHT + 1, "weight", 1U << HIGH_WEIGHT, qos->error) ||
	    change_class_setting(HIGH_WEIGHT + 1, "weight", 1U << LOW_WEIGHT, qos->error))
		return -1;
	do {
		if (qos_measure_rates(qos, SAMPLE_INTERVAL_NS, &rates))
			return -1;
	} while (rates.per_worker[LOW_WEIGHT] <= 2 * rates.per_worker[HIGH_WEIGHT] &&
		 get_time_ns() < start_ns + MAX_REACTION_NS);
	qos->sample[REACTION_TIME] = (double)(get_time_ns() - start_ns) / NSEC_PER_SEC;
	return 0;
}

/* Set a class's max_rate to half of @unlimited_rate, and measure the relative error. */
static int measure_limit(const struct qos_benchmark *qos, double unlimited_rate)
{
	double limit = floor(unlimited_rate / 2);
	struct rates rates;

	if (change_class_setting(MID_WEIGHT + 1, "max_rate", (__u64)limit, qos->error) ||
	    measure_steady_rates(qos, &rates))
		return -1;
	qos->sample[LIMIT_ERROR] = fabs(rates.per_worker[MID_WEIGHT] / limit - 1);
	return change_class_setting(MID_WEIGHT + 1, "max_rate", 0, qos->error);
}

int benchmark_classes(const struct qos_benchmark *qos)
{
	struct rates all_active, one_idle;

	begin_class_changes();
	if (measure_shares(qos, &all_active) || measure_reaction(qos) ||
	    qos_stop_worker(qos, LOW_WEIGHT) || measure_steady_rates(qos, &one_idle) ||
	    measure_limit(qos, one_idle.per_worker[MID_WEIGHT]))
		return -1;
	qos->sample[IDLE_FILL] = one_idle.total / all_active.total;
	if (qos_stop_worker(qos, MID_WEIGHT))
		return -1;
	return qos_stop_worker(qos, HIGH_WEIGHT);
}

/* Without a target rate, the default weights would give MAIN_WORKER a fifth of the link. */
int benchmark_target_rate(const struct qos_benchmark *qos)
{
	struct rates uncontended, contended;
	__u64 target;

	if (qos_start_worker(qos, MAIN_WORKER) || measure_steady_rates(qos, &uncontended))
		return -1;
	target = (__u64)(uncontended.total * TARGET_SHARE);
	if (setsockopt(qos_get_fd(qos, MAIN_WORKER), SOL_RDGRAM, RDGRAM_TARGET_RATE, &target,
		       sizeof(target)))
		return qos_set_errno_error(qos, "cannot set a target rate");
	if (qos_set_option(qos, BULK_WORKER, RDGRAM_CLASS, COMPETING_CLASS) ||
	    qos_start_worker(qos, BULK_WORKER))
		return -1;
	sleep_ns(NSEC_PER_SEC / 2);
	if (qos_measure_rates(qos, NSEC_PER_SEC / 2, &contended))
		return -1;
	qos->sample[TARGET_HELD] = contended.per_worker[MAIN_WORKER] / (double)target;
	qos->sample[RATE] = contended.per_worker[MAIN_WORKER] / (double)qos->spec->size;
	qos->sample[BULK_RATE] = contended.per_worker[BULK_WORKER];
	if (qos_stop_worker(qos, MAIN_WORKER))
		return -1;
	return qos_stop_worker(qos, BULK_WORKER);
}

int benchmark_priority(const struct qos_benchmark *qos)
{
	const struct histogram *latency = &qos->run->workers[MAIN_WORKER].latency;
	struct rates rates;
	double idle_p50_ns;

	/* Both the idle and the loaded measurement start with a warm-up. */
	if (qos_run_requests(qos, MAIN_WORKER, WARM_UP_NS) ||
	    qos_run_requests(qos, MAIN_WORKER, qos->bench->duration_ns))
		return -1;
	idle_p50_ns = histogram_get_percentile(latency, 50);
	if (qos_start_worker(qos, BULK_WORKER) || qos_run_requests(qos, MAIN_WORKER, WARM_UP_NS) ||
	    qos_start_worker(qos, MAIN_WORKER) ||
	    qos_measure_rates(qos, qos->bench->duration_ns, &rates) ||
	    qos_stop_worker(qos, MAIN_WORKER))
		return -1;
	qos_record_latency(qos, latency);
	qos->sample[TAIL_RATIO] = histogram_get_percentile(latency, 99) / idle_p50_ns;
	qos->sample[RATE] = rates.per_worker[MAIN_WORKER] / (double)qos->spec->size;
	qos->sample[BULK_RATE] = rates.per_worker[BULK_WORKER];
	return qos_stop_worker(qos, BULK_WORKER);
}
