// SPDX-License-Identifier: GPL-2.0
/*
 * The faults of a random run. Each run enables a random subset, so that severe faults do not
 * always mask the bugs that mild ones would expose.
 */
#include "remote_memory.h"
#include "sim.h"

/* Longer than the handshake, reassembly and default peer timeouts together. */
#define LONGEST_OUTAGE_NS	(256 * SECOND)

static u64 enabled_mask;
static bool had_long_outage;

/* Return a number from @low to @high, with each power-of-two range equally likely. */
u64 get_random_log_uniform(u64 low, u64 high)
{
	u64 floor = low << get_random_below(64 - __builtin_clzll(high / low));

	return min(high, floor + get_random_below(floor));
}

/* Choose a socket timeout: the default (0), short, longer than all other timers, or infinite. */
u32 choose_timeout_ms(void)
{
	if (get_random_bool(600))
		return 0;
	if (get_random_bool(300))
		return get_random_log_uniform(500, 2000);
	return get_random_bool(500) ? get_random_log_uniform(64000, 512000) : U32_MAX;
}

static void run_with_faults(u64 duration_ns)
{
	paths_update();
	run_for(duration_ns);
}

static struct node *choose_node(void)
{
	return get_node(get_random_below(sim.config.node_count));
}

static struct receiver *choose_receiver(struct node *node)
{
	return node->receivers[get_random_below(2)];
}

static void call_with_random_sender(struct node *node, void (*action)(struct sender *sender))
{
	if (node->nr_senders)
		action(node->senders[get_random_below(node->nr_senders)]);
}

static void toggle_port(struct node *node)
{
	struct port *port = &node->ports[get_random_below(sim.config.rail_count)];

	port->is_down = !port->is_down;
	trace_event(node, "port %td is %s", port - node->ports, port->is_down ? "down" : "up");
}

static void flap_port(struct node *node)
{
	struct port *port = &node->ports[get_random_below(sim.config.rail_count)];

	for (u32 i = 2 * get_random_below(4) + 2; i; i--) {
		port->is_down = i % 2 == 0;
		trace_event(node, "port %td is %s", port - node->ports,
			    port->is_down ? "down" : "up");
		run_with_faults(get_random_log_uniform(100 * US, 300 * MS));
	}
}

static void toggle_partition(struct node *node)
{
	node->partition = !node->partition;
	trace_event(node, "is in partition %u", node->partition);
}

static void fail_connections(struct node *node)
{
	struct node *remote = choose_node();

	peer_fail_connections(node, remote);
	if (get_random_bool(500))
		peer_fail_connections(remote, node);
}

static void change_ports(struct node *node)
{
	node_set_ports(node, 1 + get_random_below(sim.config.rail_count));
}

static void toggle_packet_loss(struct node *node)
{
	struct fault_rates *rates = &sim.fault_rates;

	rates->packet_loss = rates->packet_loss ? 0 : get_random_log_uniform(1, 200);
}

static void toggle_small_mtu(struct node *node)
{
	struct fault_rates *rates = &sim.fault_rates;

	rates->mtu = rates->mtu ? 0 : 1500;
}

static void inject_event_delays(struct node *node)
{
	sim.fault_rates.event_delay = get_random_log_uniform(1, 500);
	sim.fault_rates.max_event_delay_ns = get_random_log_uniform(US, 400 * MS);
}

static void toggle_alloc_failures(struct node *node)
{
	struct fault_rates *rates = &sim.fault_rates;

	rates->alloc_failure = rates->alloc_failure ? 0 : get_random_log_uniform(4, 500);
}

static void restart_node(struct node *node, void (*stop)(struct node *node))
{
	if (node->state == NODE_UP) {
		stop(node);
		if (get_random_bool(300))
			return;
		run_with_faults(get_random_log_uniform(US, SECOND));
	}
	node_boot(node);
}

static void crash_node(struct node *node)
{
	restart_node(node, node_crash);
}

static void unload_node(struct node *node)
{
	restart_node(node, node_unload);
}

static void toggle_denial(struct node *node)
{
	node->denies_connections = !node->denies_connections;
}

static void change_watcher(struct node *node)
{
	struct node *remote = choose_node();

	if (node->state == NODE_UP && remote != node)
		peer_watch(node, remote, get_random_bool(700));
}

static void toggle_receiver_stopped(struct node *node)
{
	struct receiver *receiver = choose_receiver(node);

	receiver_set_stopped(receiver, !receiver->stopped);
}

static void resize_receiver(struct node *node)
{
	receiver_resize(choose_receiver(node), get_random_log_uniform(256, MIB));
}

static void close_receiver(struct node *node)
{
	struct receiver *receiver = choose_receiver(node);

	trace_event(node, "closes a receiver");
	receiver_close(receiver);
	if (get_random_bool(700))
		receiver_open(receiver);
}

static void toggle_receiver_refusing(struct node *node)
{
	struct receiver *receiver = choose_receiver(node);

	receiver_set_refusing(receiver, !receiver->is_refusing);
}

static void close_sender(struct node *node)
{
	call_with_random_sender(node, sender_close);
}

static void flush_sender(struct node *node)
{
	call_with_random_sender(node, sender_flush);
}

static void cancel_sender(struct node *node)
{
	call_with_random_sender(node, sender_cancel);
}

static void inject_short_copies(struct node *node)
{
	sim.fault_rates.short_copy = get_random_log_uniform(10, 800);
}

static void inject_invalid_requests(struct node *node)
{
	sim.fault_rates.invalid_request = get_random_log_uniform(10, 300);
}

static void revoke_sender_region(struct sender *sender)
{
	if (sender->region)
		sender->region->revoked = true;
}

static void revoke_region(struct node *node)
{
	call_with_random_sender(node, revoke_sender_region);
}

/* Prefer classes 0 to 2, so that changes to a class often affect traffic. */
static u8 choose_class(void)
{
	return get_random_below(get_random_bool(700) ? 3 : RDG_CLASSES);
}

static void set_random_class(struct sender *sender)
{
	sender_set_class(sender, choose_class());
}

static void change_sender_class(struct node *node)
{
	call_with_random_sender(node, set_random_class);
}

static void set_random_target_rate(struct sender *sender)
{
	sender->forbidden_classes = rdg_env_get_random();
	sender_set_target_rate(sender, get_random_log_uniform(KIB, GBIT));
}

static void change_sender_target_rate(struct node *node)
{
	call_with_random_sender(node, set_random_target_rate);
}

static void set_random_deadline(struct sender *sender)
{
	sender->deadline_ns = get_random_log_uniform(US, SECOND);
	sender->random_deadlines = get_random_bool(500);
}

static void change_sender_deadline(struct node *node)
{
	call_with_random_sender(node, set_random_deadline);
}

static void change_tos(struct node *node)
{
	node->classes.class[choose_class()].tos = 32 * get_random_below(4);
	node_reclassify(node);
}

static void change_weight_and_rate(struct node *node)
{
	struct rdg_class *class = &node->classes.class[choose_class()];

	class->weight = get_random_log_uniform(1, RDG_MAX_WEIGHT);
	class->max_rate = get_random_bool(700) ? get_random_log_uniform(KIB, GBIT) : 0;
	node_reclassify(node);
}

/* At most once per run, because it takes many events to simulate. */
static void inject_long_outage(struct node *node)
{
	if (had_long_outage || !get_random_bool(200))
		return;
	had_long_outage = true;
	toggle_partition(node);
	run_with_faults(get_random_log_uniform(4 * SECOND, LONGEST_OUTAGE_NS));
	toggle_partition(node);
	run_with_faults(get_random_log_uniform(MS, 4 * SECOND));
}

static void move_address(struct node *node)
{
	if (!sim.floating.owner)
		return;
	if (node != sim.floating.owner && get_random_bool(200))
		floating_delete(node);
	else
		floating_move(node, get_random_bool(500));
}

static void limit_memory(struct node *node)
{
	node->cgroup.limit = get_random_bool(800) ? get_random_log_uniform(KIB, MIB) : 0;
	trace_event(node, "has a memory limit of %llu", node->cgroup.limit);
}

static void limit_flows(struct node *node)
{
	node->max_rxflows = get_random_bool(700) ? get_random_below(4) : U32_MAX;
}

static void limit_dormant_peers(struct node *node)
{
	node->max_dormant = get_random_bool(500) ? get_random_below(2) : U32_MAX;
}

static void rebind_receiver(struct node *node)
{
	receiver_rebind(choose_receiver(node), get_random_below(3));
}

static void toggle_setup_delay(struct node *node)
{
	struct fault_rates *rates = &sim.fault_rates;

	rates->max_setup_delay_ns = rates->max_setup_delay_ns ? 0 :
				    get_random_log_uniform(MS, SECOND);
	rates->setup_failure = get_random_below(300);
}

static void (*const injectors[])(struct node *node) = {
	toggle_port, flap_port, toggle_partition, inject_long_outage, fail_connections,
	change_ports, toggle_packet_loss, toggle_small_mtu, toggle_setup_delay,
	inject_event_delays, move_address,
	toggle_alloc_failures, limit_memory, limit_flows, limit_dormant_peers,
	crash_node, unload_node, toggle_denial, change_watcher,
	toggle_receiver_stopped, resize_receiver, close_receiver, toggle_receiver_refusing,
	rebind_receiver,
	close_sender, flush_sender, cancel_sender, inject_short_copies,
	inject_invalid_requests, revoke_region,
	change_sender_class, change_sender_target_rate, change_sender_deadline, change_tos,
	change_weight_and_rate,
	group_toggle_membership, group_inject_member_fault, group_inject_publisher_fault,
};

static_assert(ARRAY_SIZE(injectors) <= 8 * sizeof(enabled_mask));

/* Choose the subset of injectors[] for this run. */
void faults_select(void)
{
	u32 per_thousand = get_random_log_uniform(100, 800);

	had_long_outage = false;
	enabled_mask = BIT(get_random_below(ARRAY_SIZE(injectors)));
	for (u32 i = 0; i < ARRAY_SIZE(injectors); i++)
		if (get_random_bool(per_thousand))
			enabled_mask |= BIT(i);
}

/* Inject one of the selected faults on a random node. */
void faults_inject_one(void)
{
	u32 i;

	do {
		i = get_random_below(ARRAY_SIZE(injectors));
	} while (!(enabled_mask & BIT(i)));
	injectors[i](choose_node());
	paths_update();
}

/*
 * A former owner keeps the floating address configured, so make its senders stop using it as their
 * source. Likewise for senders whose destination node has it configured.
 */
static void stop_using_stale_address(struct node *node)
{
	for_each_sender(sender, node) {
		if (node != sim.floating.owner || sender->to->has_floating_address)
			sender->from_floating = false;
		sender_follow_address(sender);
	}
}

/* Clear deadlines, target rates, and the rate limits that are too low for the run to finish. */
static void clear_rate_limits(struct node *node)
{
	for (u32 class = 0; class < RDG_CLASSES; class++)
		if (node->classes.class[class].max_rate < 32ULL * MIB)
			node->classes.class[class].max_rate = 0;
	node_reclassify(node);
	for_each_sender(sender, node) {
		sender->deadline_ns = 0;
		sender_set_target_rate(sender, 0);
	}
}

/* Clear all faults that could block traffic. Memory limits stay in effect. */
void faults_clear(void)
{
	sim.fault_rates = (struct fault_rates){};
	set_all_ports_down(false);
	for_each_node(node) {
		trace_event(node, "has its faults cleared");
		node->partition = 0;
		node->denies_connections = false;
		node_boot(node);
		node->max_rxflows = U32_MAX;
		clear_rate_limits(node);
		stop_using_stale_address(node);
		groups_clear_faults(node);
		for (u32 port = 0; port < 2; port++) {
			receiver_set_refusing(node->receivers[port], false);
			receiver_open(node->receivers[port]);
			receiver_set_stopped(node->receivers[port], false);
		}
	}
	paths_update();
}
