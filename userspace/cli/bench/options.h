/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark's command-line options. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "bench.h"

struct options {
	bool server, quick, json;
	const char *svg;
	__u16 port;
	unsigned int workload_mask, transport_mask;	/* 0 if none was named */
	unsigned int nr_sizes;
	size_t sizes[MAX_SIZES];
};

/* Fill in @options and, for a client, the configuration and cases in @bench. */
void parse_bench_options(struct options *options, struct bench *bench, int argc, char **argv);

#endif /* BENCH_OPTIONS_H */
