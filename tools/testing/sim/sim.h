/* SPDX-License-Identifier: GPL-2.0 */
/* Declarations shared by the commands and scenarios of rdgram-sim. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "group.h"

enum pattern {
	PATTERN_PAIR,
	PATTERN_INCAST,
	PATTERN_ALL_TO_ALL,
};

struct options {
	struct config config;
	u64 seed;
	u64 seeds;
	const char *scenario;	/* or NULL for all */
	enum pattern pattern;
	u32 flows;
	u32 size;
	u32 count;
	u64 read_time_ns;
	u64 outage_ns;
};

/* Statistics over all senders. */
struct totals {
	u64 sent_count;
	u64 arrived_count;
	u64 failed_count;
	u64 bytes;
	u64 max_latency_ns;
	u64 max_stall_ns;
	u64 last_arrival_at_ns;
};

struct scenario {
	const char *name;
	void (*run)(struct config *config);
};

#define SCENARIO(function)	{ #function, function }

static inline struct sender *get_sender(const struct node *node, u32 port)
{
	return port < node->nr_senders ? node->senders[port] : NULL;
}

#define for_each_sender(each, node) \
	for (struct sender *each = get_sender(node, 0); each; \
	     (each) = get_sender(node, (each)->port + 1))

/* options.c */
const char *options_parse(struct options *options, int argc, char **argv);

/* tap.c */
bool tap_run(const char *name, void (*test)(const void *argument), const void *argument);
__printf(1, 2) void tap_print_comment(const char *format, ...);
__printf(1, 2) void set_replay_arguments(const char *format, ...);

/* traffic.c */
struct sender *start_stream(u32 from, u32 to, u64 count, u32 len);
void start_pattern(enum pattern pattern, u32 flows, u64 count, u32 len);
void set_all_remaining(u64 count);
void set_all_ports_down(bool is_down);
struct totals get_totals(void);
u64 get_total_connects(void);
void require_all_delivered(u64 timeout_ns);

/* fault_injection.c */
void faults_select(void);
void faults_inject_one(void);
void faults_clear(void);
u32 choose_timeout_ms(void);
u64 get_random_log_uniform(u64 low, u64 high);

/* group_faults.c */
void groups_populate(void);
void groups_write(u32 per_thousand);
void group_toggle_membership(struct node *node);
void group_inject_member_fault(struct node *node);
void group_inject_publisher_fault(struct node *node);
void groups_clear_faults(struct node *node);
void groups_require_recovery(u64 timeout_ns);
u64 groups_leave_all(void);

/* Each command returns true on success. */
bool run_faults_command(const struct options *options);
bool run_scenarios_command(const struct options *options);
bool run_size_command(const struct options *options);

/* Each table ends with an empty entry. */
extern const struct scenario path_scenarios[], peer_scenarios[], load_scenarios[],
	class_scenarios[], outage_scenarios[], address_scenarios[], isolation_scenarios[],
	group_scenarios[], contact_scenarios[];

#endif
