// SPDX-License-Identifier: GPL-2.0
/* The names of the counters and gauges, and their sums over all CPUs. */
#include "base/stats.h"

DEFINE_PER_CPU(struct rdg_stats, rdg_stats);

const char * const rdg_stat_names[RDG_NR_STATS] = {
	[RDG_COUNT_TX_RESENT_BYTES] = "tx_resent_bytes",
	[RDG_COUNT_RX_REWINDS] = "rx_rewinds",
	[RDG_COUNT_RX_REVOKED] = "rx_revoked",
	[RDG_COUNT_RX_REFUSED] = "rx_refused",
	[RDG_COUNT_FAILOVERS] = "failovers",
	[RDG_COUNT_PEER_RESETS] = "peer_resets",
	[RDG_STAT_TX_DATAGRAMS] = "tx_datagrams",
	[RDG_STAT_TX_BYTES] = "tx_bytes",
	[RDG_STAT_TX_FAILED] = "tx_failed",
	[RDG_STAT_TX_DROPPED] = "tx_dropped",
	[RDG_STAT_TX_FALLBACK] = "tx_fallback",
	[RDG_STAT_TX_FRAMES] = "tx_frames",
	[RDG_STAT_TX_DOORBELLS] = "tx_doorbells",
	[RDG_STAT_RX_DATAGRAMS] = "rx_datagrams",
	[RDG_STAT_RX_BYTES] = "rx_bytes",
	[RDG_STAT_RX_FALLBACK] = "rx_fallback",
	[RDG_STAT_RX_FRAMES] = "rx_frames",
	[RDG_STAT_COPIED_BYTES] = "copied_bytes",
	[RDG_STAT_OPERATIONS] = "operations",
	[RDG_STAT_SERVED_BYTES] = "served_bytes",
	[RDG_STAT_ACCESS_REFUSED] = "access_refused",
	[RDG_STAT_WORK_REQUESTS] = "work_requests",
	[RDG_STAT_COMPLETIONS] = "completions",
	[RDG_STAT_ALLOCATIONS] = "allocations",
	[RDG_STAT_WAKEUPS] = "wakeups",
	[RDG_STAT_LINGER_DISCARDS] = "linger_discards",
	[RDG_STAT_MEMBERS_DROPPED] = "members_dropped",
	[RDG_STAT_CONNECT_ATTEMPTS] = "dials",
	[RDG_STAT_CONNECTS] = "connects",
	[RDG_STAT_CONN_ERRORS] = "conn_errors",
	[RDG_STAT_CONN_DENIED] = "conn_denied",
	[RDG_STAT_LIVE_SOCKETS] = "live_sockets",
	[RDG_STAT_LIVE_FLOWS] = "live_flows",
	[RDG_STAT_LIVE_RX_FLOWS] = "live_rx_flows",
	[RDG_STAT_LIVE_PEERS] = "live_peers",
	[RDG_STAT_LIVE_CONNS] = "live_conns",
	[RDG_STAT_LIVE_BUFFERS] = "live_buffers",
	[RDG_STAT_LIVE_RING_BYTES] = "live_ring_bytes",
	[RDG_STAT_LIVE_PINNED_PAGES] = "live_pinned_pages",
	[RDG_STAT_LIVE_REGIONS] = "live_regions",
	[RDG_STAT_LIVE_OPERATIONS] = "live_operations",
	[RDG_STAT_LIVE_SUBSCRIPTIONS] = "live_subscriptions",
};

void rdg_env_add_counter(enum rdg_proto_counter counter, u64 amount)
{
	rdg_stat_add((enum rdg_stat)counter, amount);
}

static s64 sum_stat(enum rdg_stat stat)
{
	s64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(rdg_stats, cpu).values[stat]);
	return sum;
}

/**
 * rdg_stat_read() - Sum a counter or gauge over all CPUs.
 * @stat: The counter or gauge.
 *
 * Return: The sum, or 0 if it is negative, as that of a concurrently changing gauge can be.
 */
u64 rdg_stat_read(enum rdg_stat stat)
{
	return max_t(s64, sum_stat(stat), 0);
}

/**
 * rdg_stats_check_leaks() - Warn about each gauge that is not 0.
 *
 * Context: Module unload, after every object has been freed.
 */
void rdg_stats_check_leaks(void)
{
	enum rdg_stat stat;

	for (stat = RDG_STAT_FIRST_GAUGE; stat < RDG_NR_STATS; stat++)
		WARN(sum_stat(stat), "rdgram: %s is %lld at unload\n", rdg_stat_names[stat],
		     sum_stat(stat));
}
