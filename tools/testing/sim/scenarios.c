// SPDX-License-Identifier: GPL-2.0
/* The scenarios command. Each scenario starts its own simulation from default_config. */
#include <stdio.h>

#include "sim.h"

static const struct scenario * const scenario_tables[] = {
	path_scenarios, peer_scenarios, load_scenarios, class_scenarios, outage_scenarios,
	address_scenarios, isolation_scenarios, group_scenarios, contact_scenarios, NULL
};

static bool tracing;

static void run_scenario(const void *argument)
{
	const struct scenario *scenario = argument;
	struct config config = default_config;

	set_replay_arguments("scenarios %s", scenario->name);
	config.trace = tracing;
	scenario->run(&config);
	simulation_end();
}

bool run_scenarios_command(const struct options *options)
{
	u32 run_count = 0, passed_count = 0;

	tracing = options->config.trace;
	for (u32 i = 0; scenario_tables[i]; i++) {
		for (const struct scenario *scenario = scenario_tables[i]; scenario->name;
		     scenario++) {
			if (options->scenario && strcmp(options->scenario, scenario->name) != 0)
				continue;
			run_count++;
			passed_count += tap_run(scenario->name, run_scenario, scenario);
		}
	}
	require(run_count, "unknown scenario \"%s\"", options->scenario);
	printf("1..%u\n", run_count);
	return passed_count == run_count;
}
