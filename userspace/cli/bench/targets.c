// SPDX-License-Identifier: GPL-2.0
/* rdgram's performance targets, as ratios within one benchmark report, and their evaluation. */
#include <math.h>
#include <stdio.h>

#include "bench.h"

#define FLOOR	"floor"		/* missing it is a bug */
#define GOAL	"goal"
/* As a target's @base: @bound applies to the metric itself, not to a ratio. */
#define NO_BASE	NR_TRANSPORTS
constexpr int MAX_SIZE = RDGRAM_MAX_DATAGRAM;

/*
 * rdgram's @metric divided by that of @base must be at least @bound if is_higher_better(), and
 * otherwise at most @bound.
 */
struct target {
	const char *level;
	enum workload_id workload;
	enum metric metric;
	size_t min_size, max_size;
	enum transport_id base;	/* RDGRAM means its bulk stream, run alone */
	double bound;
};

/* Where the CPU does the adapter's work, each packet is expensive, and that is what limits. */
static const struct target software_targets[] = {
	{ FLOOR, STREAM,	RATE,		64, 64,			RDS,	5 },
	{ FLOOR, STREAM,	RATE,		8 * KIB, 8 * KIB,	RDS,	1.5 },
	{ FLOOR, STREAM,	RATE,		MIB, MIB,		RDS,	1.5 },
	{ FLOOR, PING_PONG,	P50,		64, 64,			RDS,	1.1 },

	{ GOAL, STREAM,		RATE,		64, 64,			RDS,	10 },
	{ GOAL, STREAM,		RATE,		64, 64,			UDP,	3 },
	{ GOAL, STREAM,		RATE,		256, KIB,		RDS,	4 },
	{ GOAL, STREAM,		RATE,		8 * KIB, MIB,		RDS,	1.8 },
	{ GOAL, BLOCK_FETCH,	RATE,		8 * KIB, 8 * KIB,	RDS,	2.5 },
	{ GOAL, PING_PONG,	P50,		64, 64,			RDS,	1 },
	{ GOAL, PING_PONG,	P50,		64, 64,			VERBS,	1.05 },
	{ GOAL, PING_PONG,	P50,		8 * KIB, 8 * KIB,	RDS,	0.75 },
	{ GOAL, BESIDE_BULK,	P50,		64, 64,			RDS,	0.1 },
	{ GOAL, BESIDE_BULK,	BULK_RATE,	64, 64,			RDGRAM,	0.9 },
	{ GOAL, STREAM,		CPU,		0, MIB,			RDS,	0.5 },
	{ GOAL, BLOCK_FETCH,	CPU,		8 * KIB, 8 * KIB,	RDS,	0.5 },
	{ GOAL, STREAM,		CPU,		0, 256,			UDP,	0.5 },

	{ GOAL, READ,		RATE,		MIB, MIB,		VERBS,	0.9 },
	{ GOAL, WRITE,		RATE,		MIB, MIB,		VERBS,	0.9 },
	{ GOAL, READ,		RATE,		4 * KIB, MIB,		RDS,	1 },
	{ GOAL, WRITE,		RATE,		4 * KIB, MIB,		RDS,	1 },
	{}
};

/* For a device that moves the bytes itself. */
static const struct target offload_targets[] = {
	{ GOAL, STREAM,		RATE,		64, 700,		RDS,	6 },
	{ GOAL, STREAM,		RATE,		8 * KIB, 8 * KIB,	RDS,	3 },
	{ GOAL, STREAM,		RATE,		50000, 50000,		RDS,	2.5 },
	{ GOAL, STREAM,		RATE,		MIB, MIB,		RDS,	2 },
	{ GOAL, SEGMENTED,	RATE,		64, 64,			RDS,	30 },
	{ GOAL, BLOCK_FETCH,	RATE,		8 * KIB, 8 * KIB,	RDS,	2 },
	{ GOAL, PING_PONG,	P50,		64, 8 * KIB,		RDS,	0.9 },
	{ GOAL, BESIDE_BULK,	P50,		64, 64,			RDS,	1 },
	{ GOAL, READ,		RATE,		4 * KIB, 64 * KIB,	RDS,	2 },
	{ GOAL, WRITE,		RATE,		4 * KIB, 64 * KIB,	RDS,	2 },
	{ GOAL, READ,		RATE,		64 * KIB + 1, MIB,	RDS,	1 },
	{ GOAL, WRITE,		RATE,		64 * KIB + 1, MIB,	RDS,	1 },
	{ GOAL, READ_ONCE,	RATE,		4 * KIB, 64 * KIB,	RDS,	2 },
	{ GOAL, WRITE_ONCE,	RATE,		4 * KIB, 64 * KIB,	RDS,	2 },
	{ GOAL, READ_ONCE,	RATE,		64 * KIB + 1, MIB,	RDS,	1 },
	{ GOAL, WRITE_ONCE,	RATE,		64 * KIB + 1, MIB,	RDS,	1 },
	{ GOAL, BUSY_POLL,	P50,		64, 64,			RDS,	0.5 },

	{ GOAL, STREAM,		CPU,		64, 64,			RDS,	0.25 },
	{ GOAL, STREAM,		CPU,		700, 700,		RDS,	0.3 },
	{ GOAL, STREAM,		CPU,		8 * KIB, MIB,		RDS,	0.5 },
	{ GOAL, BLOCK_FETCH,	CPU,		8 * KIB, 8 * KIB,	RDS,	0.5 },
	{ GOAL, PING_PONG,	CPU,		64, 8 * KIB,		RDS,	0.8 },
	{ GOAL, READ,		CPU,		4 * KIB, 64 * KIB,	RDS,	0.5 },
	{ GOAL, WRITE,		CPU,		4 * KIB, 64 * KIB,	RDS,	0.5 },
	{ GOAL, READ_ONCE,	CPU,		4 * KIB, 64 * KIB,	RDS,	0.5 },
	{ GOAL, WRITE_ONCE,	CPU,		4 * KIB, 64 * KIB,	RDS,	0.5 },
	{}
};

static const struct target common_targets[] = {
	{ GOAL, STREAM,		RATE,		0, MAX_SIZE,		UNIX,	1 },
	{ GOAL, PING_PONG,	P50,		0, MAX_SIZE,		UNIX,	1 },

	/* The gains that were claimed for RDS when it replaced UDP in databases. */
	{ GOAL, BLOCK_FETCH,	CPU,		8 * KIB, 8 * KIB,	UDP_ACKED, 0.5 },
	{ GOAL, BLOCK_FETCH,	P50,		8 * KIB, 8 * KIB,	UDP_ACKED, 0.5 },
	{ GOAL, BLOCK_FETCH,	RATE,		8 * KIB, 8 * KIB,	UDP_ACKED, 1.5 },

	{ GOAL, READ,		COPIES,		4 * KIB, MAX_SIZE,	NO_BASE, 0 },
	{ GOAL, WRITE,		COPIES,		4 * KIB, MAX_SIZE,	NO_BASE, 0 },
	{ GOAL, ZERO_COPY,	CLIENT_COPIES,	64 * KIB, MAX_SIZE,	NO_BASE, 0 },

	{ GOAL, CLASSES,	SHARE_ERROR,	0, MAX_SIZE,		NO_BASE, 0.1 },
	{ GOAL, CLASSES,	REACTION_TIME,	0, MAX_SIZE,		NO_BASE, 0.2 },
	{ GOAL, CLASSES,	IDLE_FILL,	0, MAX_SIZE,		NO_BASE, 0.9 },
	{ GOAL, CLASSES,	LIMIT_ERROR,	0, MAX_SIZE,		NO_BASE, 0.05 },
	{ GOAL, TARGET_RATE,	TARGET_HELD,	0, MAX_SIZE,		NO_BASE, 0.9 },
	{ GOAL, PRIORITY,	TAIL_RATIO,		0, KIB,			NO_BASE, 4 },
	{ GOAL, DEADLINE,	OVERLOAD_RATIO,	0, MAX_SIZE,		NO_BASE, 1.9 },
	{ GOAL, DEADLINE,	AGE_RATIO,		0, MAX_SIZE,		NO_BASE, 1.5 },
	{ GOAL, GROUP,		GROUP_CPU,	0, MAX_SIZE,		NO_BASE, 0.333 },
	{}
};

static const char *const metric_names[NR_METRICS] = {
	[RATE] = "rate",
	[P50] = "p50",
	[CPU] = "CPU",
	[BULK_RATE] = "bulk rate",
	[COPIES] = "copies",
	[CLIENT_COPIES] = "sender's copies",
	/* These are ratios already. */
	[SHARE_ERROR] = "error / share",
	[REACTION_TIME] = "reaction / 1 s",
	[IDLE_FILL] = "rate with one idle / before",
	[LIMIT_ERROR] = "error / max_rate",
	[TARGET_HELD] = "rate / target",
	[TAIL_RATIO] = "p99 / idle p50",
	[OVERLOAD_RATIO] = "offered / capacity",
	[AGE_RATIO] = "p99 age / deadline",
	[GROUP_CPU] = "sender's CPU / separate sends",
};

static bool is_higher_better(enum metric metric)
{
	return metric == RATE || metric == BULK_RATE || metric == IDLE_FILL ||
	       metric == TARGET_HELD || metric == OVERLOAD_RATIO;
}

static double get_standalone_bulk_rate(const struct bench *bench)
{
	for (const struct bench_case *c = bench->cases; c < bench->cases + bench->nr_cases; c++)
		if (c->workload == STREAM && c->size == BULK_SIZE)
			return get_median(c, RDGRAM, RATE) * BULK_SIZE;
	return NAN;
}

static const char *get_base_name(enum transport_id base)
{
	if (base == NO_BASE)
		return "bytes";
	return base == RDGRAM ? "alone" : transports[base]->title;
}

static double get_base_value(const struct bench *bench, const struct target *target,
			     const struct bench_case *c)
{
	if (target->base == NO_BASE)
		return 1;
	return target->base == RDGRAM ? get_standalone_bulk_rate(bench) :
					get_median(c, target->base, target->metric);
}

/* Fill in @check. Return false if @target does not apply to @c, or a value is missing. */
static bool evaluate_target(const struct bench *bench, const struct target *target,
			    const struct bench_case *c, struct target_check *check)
{
	if (c->workload != target->workload || c->size < target->min_size ||
	    c->size > target->max_size)
		return false;
	check->c = c;
	check->level = target->level;
	snprintf(check->description, sizeof(check->description),
		 is_qos_workload(c->workload) ? "%s" : "%s / %s", metric_names[target->metric],
		 get_base_name(target->base));
	check->at_most = !is_higher_better(target->metric);
	check->bound = target->bound;
	check->ratio = get_median(c, RDGRAM, target->metric) / get_base_value(bench, target, c);
	check->met = check->at_most ? check->ratio <= target->bound : check->ratio >= target->bound;
	return isfinite(check->ratio);
}

void evaluate_targets(const struct bench *bench,
		      void (*callback)(const struct target_check *check, void *arg), void *arg)
{
	bool is_software = bench->client.software == SOFT_ROCE ||
			   bench->client.software == SOFT_IWARP;
	const struct target *tables[] = {
		is_software ? software_targets : offload_targets, common_targets
	};
	struct target_check check;

	for (size_t t = 0; t < ARRAY_SIZE(tables); t++)
		for (const struct target *target = tables[t]; target->level; target++)
			for (unsigned int c = 0; c < bench->nr_cases; c++)
				if (evaluate_target(bench, target, &bench->cases[c], &check))
					callback(&check, arg);
}
