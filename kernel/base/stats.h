/* SPDX-License-Identifier: GPL-2.0 */
/* The module's per-CPU counters and gauges. */
#ifndef RDG_BASE_STATS_H
#define RDG_BASE_STATS_H

#include <linux/percpu.h>

#include "proto/env.h"

/*
 * Documentation/ABI/testing/sysfs-kernel-rdgram describes each. The values continue those of
 * enum rdg_proto_counter.
 */
enum rdg_stat {
	RDG_STAT_TX_DATAGRAMS = RDG_PROTO_COUNTERS,
	RDG_STAT_TX_BYTES,
	RDG_STAT_TX_FAILED,
	RDG_STAT_TX_DROPPED,
	RDG_STAT_TX_FALLBACK,
	RDG_STAT_TX_FRAMES,
	RDG_STAT_TX_DOORBELLS,
	RDG_STAT_RX_DATAGRAMS,
	RDG_STAT_RX_BYTES,
	RDG_STAT_RX_FALLBACK,
	RDG_STAT_RX_FRAMES,
	RDG_STAT_COPIED_BYTES,
	RDG_STAT_OPERATIONS,
	RDG_STAT_SERVED_BYTES,
	RDG_STAT_ACCESS_REFUSED,
	RDG_STAT_WORK_REQUESTS,
	RDG_STAT_COMPLETIONS,
	RDG_STAT_ALLOCATIONS,
	RDG_STAT_WAKEUPS,
	RDG_STAT_LINGER_DISCARDS,
	RDG_STAT_MEMBERS_DROPPED,
	RDG_STAT_CONNECT_ATTEMPTS,
	RDG_STAT_CONNECTS,
	RDG_STAT_CONN_ERRORS,
	RDG_STAT_CONN_DENIED,

	/* Gauges, which are all 0 once everything is freed. */
	RDG_STAT_LIVE_SOCKETS,
	RDG_STAT_LIVE_FLOWS,
	RDG_STAT_LIVE_RX_FLOWS,
	RDG_STAT_LIVE_PEERS,
	RDG_STAT_LIVE_CONNS,
	RDG_STAT_LIVE_BUFFERS,
	RDG_STAT_LIVE_RING_BYTES,
	RDG_STAT_LIVE_PINNED_PAGES,
	RDG_STAT_LIVE_REGIONS,
	RDG_STAT_LIVE_OPERATIONS,
	RDG_STAT_LIVE_SUBSCRIPTIONS,
	RDG_NR_STATS
};

#define RDG_STAT_FIRST_GAUGE RDG_STAT_LIVE_SOCKETS

struct rdg_stats {
	s64 values[RDG_NR_STATS];
};

DECLARE_PER_CPU(struct rdg_stats, rdg_stats);
extern const char * const rdg_stat_names[RDG_NR_STATS];

/**
 * rdg_stat_add() - Add to a counter or gauge.
 * @stat: The counter or gauge.
 * @amount: The increment, which may be negative for a gauge.
 */
static inline void rdg_stat_add(enum rdg_stat stat, s64 amount)
{
	this_cpu_add(rdg_stats.values[stat], amount);
}

/**
 * rdg_stat_inc() - Add 1 to a counter or gauge.
 * @stat: The counter or gauge.
 */
static inline void rdg_stat_inc(enum rdg_stat stat)
{
	rdg_stat_add(stat, 1);
}

/**
 * rdg_stat_dec() - Subtract 1 from a gauge.
 * @stat: The gauge.
 */
static inline void rdg_stat_dec(enum rdg_stat stat)
{
	rdg_stat_add(stat, -1);
}

u64 rdg_stat_read(enum rdg_stat stat);
void rdg_stats_check_leaks(void);

#endif
