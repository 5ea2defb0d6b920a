/* SPDX-License-Identifier: GPL-2.0 */
/* A host's description, and its resource usage during a run. */
#ifndef BENCH_HOST_H
#define BENCH_HOST_H

#include "cli.h"

struct host_info {
	char kernel[72];
	char device[64];	/* empty if none is known */
	__u32 cpus;
	__u32 software;		/* an enum software_device */
};

enum software_device { NOT_SOFTWARE, SOFT_ROCE, SOFT_IWARP, EMULATED_ADAPTER };

/* The module's counters of work, which do not depend on the device's speed. */
enum cost {
	COST_FRAMES, COST_WORK_REQUESTS, COST_DOORBELLS, COST_COMPLETIONS, COST_ALLOCATIONS,
	COST_WAKEUPS, NR_COSTS
};

/* Cumulative counters for the whole host. */
struct host_usage {
	__u64 cpu_ns;
	__u64 costs[NR_COSTS];
	__u64 datagrams;	/* sent by rdgram */
	__u64 copied_bytes;	/* by rdgram */
};

void host_info_read(struct host_info *info, const struct rdgram_addr *local);
void host_usage_read(struct host_usage *usage);
void host_usage_read_delta(struct host_usage *usage, const struct host_usage *start);

#endif /* BENCH_HOST_H */
