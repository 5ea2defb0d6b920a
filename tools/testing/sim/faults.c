// SPDX-License-Identifier: GPL-2.0
/*
 * The faults command. For each seed it builds a random cluster, runs random traffic under random
 * faults, clears the faults, and verifies that the cluster recovers.
 */
#include <stdio.h>

#include "sim.h"

#define RECOVERY_TIMEOUT_NS	(300 * SECOND)
/* After this time, every connection that failed silently has been detected. */
#define DETECTION_NS		(2 * SECOND)
/* A dormant association probes its peer at least this often. */
#define PROBE_INTERVAL_NS	(3600 * SECOND)
/* A sender finds the floating address's new owner within this time. */
#define DISCOVERY_NS		(4 * SECOND)
/* Enough senders for their STATUS records to overflow a small frame. */
#define MANY_SENDERS		80

static void choose_tunables(struct rdg_tunables *tunables)
{
	if (get_random_bool(500))
		tunables->peer_timeout_ms = get_random_log_uniform(500, 8000);
	tunables->idle_ms = get_random_log_uniform(20, 4000);
	tunables->dead_ms = get_random_log_uniform(200, 3000);
	tunables->eager_frames = get_random_log_uniform(1, 4);
	tunables->inflight_frames = get_random_log_uniform(1, 32);
	tunables->receive_frames = get_random_log_uniform(RDG_MIN_CREDITS, 64);
	tunables->transfer_bytes = get_random_log_uniform(4 * KIB, 4 * MIB);
	tunables->port_bytes = get_random_log_uniform(4 * KIB, MIB);
}

static void add_receiver(struct node *node, u16 port)
{
	struct receiver *receiver;

	sim.config.rcvbuf = get_random_log_uniform(256, MIB);
	receiver = receiver_new(node, port);
	receiver->interval_ns = get_random_bool(400) ? get_random_log_uniform(US, 8 * MS) : 0;
	receiver->in_cgroup = get_random_bool(700);
	receiver_rebind(receiver, 0);
}

static void build_cluster(u64 seed, bool trace)
{
	struct config config = default_config;

	sim.random_state = ~seed;
	config.trace = trace;
	config.verify_errors = true;
	config.node_count = 2 + get_random_below(3);
	config.rail_count = 1 + get_random_below(3);
	config.one_subnet = get_random_bool(300);
	config.routed = get_random_bool(100);
	config.bandwidth_bps = get_random_log_uniform(GBIT / 10, 400 * GBIT);
	config.delay_ns = get_random_log_uniform(US, 4 * MS);
	config.cm_delay_ns = get_random_log_uniform(10 * US, 40 * MS);
	config.retry_timeout_ns = get_random_log_uniform(MS, 500 * MS);
	config.max_teardown_ns = get_random_log_uniform(10 * US, 200 * MS);
	config.max_retries = get_random_bool(200) ? U32_MAX : 7;
	choose_tunables(&config.tunables);
	config.command_ns = get_random_bool(200) ? get_random_log_uniform(10 * US, 4 * MS) : 0;
	simulation_start(&config, seed);

	for_each_node(node) {
		node->frame_bytes = get_random_log_uniform(RDG_MIN_FRAME, 256 * KIB);
		node->path_mtu = MAX_PATH_MTU -
				 (get_random_bool(200) ? get_random_below(MAX_PATH_MTU) : 0);
		add_receiver(node, 0);
		add_receiver(node, 1);
	}
	if (get_random_bool(300)) {
		struct node *owner = get_node(get_random_below(config.node_count));

		floating_create(owner, get_random_bool(500));
	}
	paths_update();
}

static void add_sender(void)
{
	struct node *from = get_node(get_random_below(sim.config.node_count));
	struct node *to = get_node(get_random_bool(400) ? 0 :
							  get_random_below(sim.config.node_count));
	struct sender *sender = sender_new(from, to, get_random_bool(300));

	sender->max_len = get_random_bool(2) ? RDG_MAX_DATAGRAM :
					       get_random_log_uniform(1, 256 * KIB) - 1;
	sender->min_len = get_random_bool(300) ? sender->max_len : 0;
	sender->interval_ns = get_random_bool(500) ? get_random_log_uniform(US, 100 * MS) : 0;
	sender->sndbuf = get_random_log_uniform(KIB, 2 * MIB);
	sender->timeout_ms = choose_timeout_ms();
	sender->operation_rate = get_random_bool(500) ? get_random_log_uniform(125, 1000) : 0;
	sender->cell_bytes = sizeof(u64) << get_random_below(14);
	sender->continue_on_op_error = get_random_bool(400);
	if (sim.floating.owner && get_random_bool(600)) {
		sender->to_floating = true;
		sender->to = sim.floating.owner;
	} else if (sim.floating.owner) {
		sender->from_floating = get_random_bool(600);
	}
	sender_set_class(sender, get_random_bool(300) ? get_random_below(RDG_CLASSES) : 0);
}

static void start_burst(struct sender *sender)
{
	u32 max_count = min(60U, 1 + 256 * KIB / (sender->max_len + 1));

	if (sender->max_len < MIB || !sender->checker.sent_count)
		sender_set_remaining(sender, 1 + get_random_below(max_count));
}

static void start_random_bursts(u32 per_thousand)
{
	for_each_node(node)
		for_each_sender(sender, node)
			if (get_random_bool(per_thousand))
				start_burst(sender);
}

/*
 * Run for a random time with probability @timed_per_thousand, and otherwise for a random number of
 * events. The latter tends to stop, and so to inject the next fault, during bursts of activity.
 */
static void run_for_random_period(u32 timed_per_thousand)
{
	u64 deadline_ns = get_time_ns() + SECOND;

	if (get_random_bool(timed_per_thousand)) {
		run_for(get_random_log_uniform(100 * US, 2 * SECOND));
		return;
	}
	for (u32 events = get_random_log_uniform(1, 256); events && run_next_event(deadline_ns);
	     events--)
		;
}

static void run_fault_phase(void)
{
	u32 timed_per_thousand = get_random_below(500);

	faults_select();
	for (u32 steps = get_random_log_uniform(8, 128); steps; steps--) {
		start_random_bursts(200);
		groups_write(300);
		run_for_random_period(timed_per_thousand);
		faults_inject_one();
	}
	faults_clear();
}

static void require_recovery(void)
{
	u64 failed_count;

	require(run_until_complete(RECOVERY_TIMEOUT_NS),
		"traffic did not complete after the faults were cleared");
	run_for(sim.floating.owner ? DISCOVERY_NS : DETECTION_NS);
	failed_count = get_totals().failed_count;
	start_random_bursts(1000);
	require(run_until_complete(RECOVERY_TIMEOUT_NS),
		"new traffic did not complete on a fault-free cluster");
	require(get_totals().failed_count == failed_count,
		"%llu datagrams failed on a fault-free cluster, expected 0",
		get_totals().failed_count - failed_count);
}

static void require_watchers_notified(struct node *node)
{
	u64 deadline_ns = get_time_ns() + RECOVERY_TIMEOUT_NS;

	for_each_node(remote) {
		struct peer *peer = node->peers[remote->id];

		if (!peer || !peer->watched)
			continue;
		while (peer->last_event != RDG_PEER_UP)
			require(run_next_event(deadline_ns),
				"watcher on n%u got no up event for n%u", node->id, remote->id);
		peer_watch(node, remote, false);
	}
}

/* With the sockets open but idle, every timer must stop and all protocol state be freed. */
static void require_reclaim(void)
{
	u64 deadline_ns = get_time_ns() + PROBE_INTERVAL_NS + RECOVERY_TIMEOUT_NS;

	/*
	 * An association with an address that has moved gets no reply, so only eviction frees it.
	 */
	for_each_node(node) {
		node->max_dormant = sim.floating.owner ? 0 : U32_MAX;
		event_schedule_if_idle(&node->evict_event, get_time_ns());
	}
	while (run_next_event(RDG_NEVER))
		require(get_time_ns() < deadline_ns, "timers are still running on an idle cluster");
	for_each_node(node) {
		require(!node->state_bytes.value,
			"idle node %u has %llu bytes of state, expected 0", node->id,
			node->state_bytes.value);
		receiver_require_idle(node->receivers[0]);
		receiver_require_idle(node->receivers[1]);
	}
}

/* Returns the number of datagrams that group members received. */
static u64 run_seed(u64 seed, bool trace)
{
	u64 group_count;
	bool has_groups;

	build_cluster(seed, trace);
	for (u32 senders = get_random_bool(20) ? MANY_SENDERS : get_random_log_uniform(1, 10);
	     senders; senders--)
		add_sender();
	has_groups = get_random_bool(400);
	if (has_groups)
		groups_populate();
	run_fault_phase();
	require_recovery();
	if (has_groups)
		groups_require_recovery(RECOVERY_TIMEOUT_NS);
	group_count = groups_leave_all();
	for_each_node(node)
		require_watchers_notified(node);
	require_reclaim();
	return group_count;
}

static void run_seeds(const void *argument)
{
	const struct options *options = argument;
	u64 arrived_count = 0, failed_count = 0, operation_count = 0, group_count = 0;

	for (u64 seed = options->seed; seed < options->seed + options->seeds; seed++) {
		set_replay_arguments("faults --seed %llu", seed);
		group_count += run_seed(seed, options->config.trace);
		arrived_count += get_totals().arrived_count;
		failed_count += get_totals().failed_count;
		operation_count += sim.succeeded_op_count;
		simulation_end();
	}
	tap_print_comment("%llu datagrams arrived, and %llu failed; %llu operations succeeded",
			  arrived_count, failed_count, operation_count);
	tap_print_comment("members of groups received %llu datagrams", group_count);
}

bool run_faults_command(const struct options *options)
{
	char name[64];

	snprintf(name, sizeof(name), "seeds_%llu_to_%llu", options->seed,
		 options->seed + options->seeds - 1);
	puts("1..1");
	return tap_run(name, run_seeds, options);
}
