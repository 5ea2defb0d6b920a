// SPDX-License-Identifier: GPL-2.0
/* Reduces the samples of all rounds to the reported values. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

const char *format_case_name(const struct bench_case *c, char name[CASE_NAME_LEN])
{
	char size[SIZE_TEXT_LEN];

	snprintf(name, CASE_NAME_LEN, "%s %s", workloads[c->workload].name,
		 format_size(c->size, size));
	return name;
}

static int compare_doubles(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

/* Return the median of @metric over the rounds, or NAN if @transport failed in any. */
double get_median(const struct bench_case *c, enum transport_id transport, enum metric metric)
{
	const struct result *result = &c->results[transport];
	double values[MAX_ROUNDS];
	size_t count = 0;

	for (unsigned int round = 0; round < result->rounds; round++)
		if (isfinite(result->samples[round][metric]))
			values[count++] = result->samples[round][metric];
	if (!count || result->status != RUN_OK)
		return NAN;
	qsort(values, count, sizeof(*values), compare_doubles);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Return the metric that ratios use: P50 for one round trip at a time, otherwise RATE. */
enum metric get_primary_metric(const struct bench_case *c)
{
	return workloads[c->workload].window == 1 ? P50 : RATE;
}

double get_ratio(const struct bench_case *c, enum transport_id transport, enum transport_id base,
		 enum metric metric)
{
	return get_median(c, transport, metric) / get_median(c, base, metric);
}
