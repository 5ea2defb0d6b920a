// SPDX-License-Identifier: GPL-2.0
/* Bucket arithmetic of the latency histogram. */
#include <math.h>
#include <sys/param.h>

#include "histogram.h"

void histogram_add(struct histogram *histogram, __u64 value)
{
	__u64 shift = 63 - __builtin_clzll(value | BUCKETS_PER_OCTAVE) -
		      __builtin_ctzll(BUCKETS_PER_OCTAVE);
	__u64 bucket = shift * BUCKETS_PER_OCTAVE + (value >> shift);

	histogram->buckets[MIN(bucket, ARRAY_SIZE(histogram->buckets) - 1)]++;
	histogram->total++;
}

static double get_bucket_midpoint(size_t bucket)
{
	size_t shift = MAX(bucket / BUCKETS_PER_OCTAVE, 1) - 1;

	return ldexp((double)(bucket - shift * BUCKETS_PER_OCTAVE) + 0.5, (int)shift);
}

double histogram_get_percentile(const struct histogram *histogram, unsigned int percent)
{
	__u64 rank = howmany(histogram->total * percent, 100);
	__u64 cumulative_count = 0;

	for (size_t i = 0; rank && i < ARRAY_SIZE(histogram->buckets); i++) {
		cumulative_count += histogram->buckets[i];
		if (cumulative_count >= rank)
			return get_bucket_midpoint(i);
	}
	return NAN;
}
