// SPDX-License-Identifier: GPL-2.0
/* Setup and teardown of a run, and the seeded generator that all its random numbers come from. */
#include <stdlib.h>

#include "group.h"
#include "remote_memory.h"

struct simulation sim;

const struct config default_config = {
	.node_count = 2,
	.rail_count = 1,
	.bandwidth_bps = 100 * GBIT,
	.delay_ns = 5 * US,
	.cm_delay_ns = 500 * US,
	.retry_timeout_ns = 268 * MS,
	.max_retries = 7,
	.wakeup_ns = 2 * US,
	.max_teardown_ns = MS,
	.frame_bytes = 128 * KIB,
	.sndbuf = 2 * MIB,
	.rcvbuf = 4 * MIB,
	.tunables = RDG_TUNABLES_DEFAULT,
};

u64 rdg_env_now_ns(void)
{
	return get_time_ns();
}

/* SplitMix64. */
u64 rdg_env_get_random(void)
{
	u64 bits = sim.random_state += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

void rdg_env_add_counter(enum rdg_proto_counter counter, u64 amount)
{
	sim.counters[counter] += amount;
}

u64 get_random_below(u64 bound)
{
	return bound > 1 ? rdg_env_get_random() % bound : 0;
}

/* Return true with probability @per_thousand / 1000. Draws no number if that is 0. */
bool get_random_bool(u32 per_thousand)
{
	return per_thousand && get_random_below(1000) < per_thousand;
}

/* Return the delay in nanoseconds to inject into an event, which is usually 0. */
u64 get_random_delay(void)
{
	return should_inject(sim.fault_rates.event_delay) ?
		       get_random_below(sim.fault_rates.max_event_delay_ns) :
		       0;
}

/* Start a run. Ends the previous one first, if it is still active. */
void simulation_start(const struct config *config, u64 seed)
{
	if (sim.nodes)
		simulation_end();
	sim = (struct simulation){ .config = *config, .random_state = seed };
	event_queue_reset();
	error_checker_reset();
	sim.nodes = model_alloc(config->node_count * sizeof(*sim.nodes));
	for_each_node(node) {
		node->id = node - sim.nodes;
		node->frame_bytes = config->frame_bytes;
		rdg_classes_init(&node->classes);
		rdg_admission_init(&node->admission);
		rdg_connect_queue_init(&node->connect_queue);
		node->nr_ports = config->rail_count;
		node->max_rxflows = U32_MAX;
		node->max_dormant = U32_MAX;
		node->evict_event.handler = peer_evict_dormant;
		node->path_mtu = MAX_PATH_MTU;
		node->peers = model_alloc((get_index_to_floating() + 1) * sizeof(void *));
		for (u32 rail = 0; rail < ARRAY_SIZE(node->ports); rail++)
			port_init(node, rail);
	}
}

/* Run until all datagrams are written and completed. Returns false after @timeout_ns. */
bool run_until_complete(u64 timeout_ns)
{
	u64 deadline_ns = get_time_ns() + timeout_ns;

	while (sim.pending_count && run_next_event(deadline_ns))
		;
	return !sim.pending_count;
}

static void node_free(struct node *node)
{
	require(!node->state_bytes.value && !node->buffer_bytes.value && !node->queue_bytes.value &&
		!node->cgroup.usage.value,
		"node %u leaked memory", node->id);
	require(!node->rxflow_count && !node->dormant_count,
		"node %u still counts %u receiving flows and %u dormant peers", node->id,
		node->rxflow_count, node->dormant_count);
	require(!node->admission.nr_admitted, "node %u still counts %u admitted attempts", node->id,
		node->admission.nr_admitted);
	node_require_ports_idle(node);
	for (u32 port = 0; port < node->nr_senders; port++) {
		free(node->senders[port]->checker.records);
		model_free(node->senders[port]);
	}
	for (u32 port = 0; port < MAX_RECEIVERS; port++)
		model_free(node->receivers[port]);
	groups_free(node);
	free(node->senders);
	model_free(node->peers);
}

/* Crash every node, run the remaining events, and check for leaks. */
void simulation_end(void)
{
	for_each_node(node)
		node_crash(node);
	while (run_next_event(RDG_NEVER))
		;
	for_each_node(node)
		node_free(node);
	regions_free();
	free(sim.control_messages);
	model_free(sim.nodes);
	sim.nodes = NULL;
	require(!sim.object_count, "%llu objects have leaked", sim.object_count);
}
