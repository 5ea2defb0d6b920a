/* SPDX-License-Identifier: GPL-2.0 */
/* A fixed-size logarithmic histogram of latencies, accurate to 0.2%. */
#ifndef BENCH_HISTOGRAM_H
#define BENCH_HISTOGRAM_H

#include "cli.h"

/* Each power of two is split into this many buckets. */
constexpr __u64 BUCKETS_PER_OCTAVE = 256;
constexpr int OCTAVES = 32;

struct histogram {
	__u64 total;
	__u64 buckets[OCTAVES * BUCKETS_PER_OCTAVE];
};

void histogram_add(struct histogram *histogram, __u64 value);
/* Returns NAN if @histogram is empty. */
double histogram_get_percentile(const struct histogram *histogram, unsigned int percent);

#endif /* BENCH_HISTOGRAM_H */
