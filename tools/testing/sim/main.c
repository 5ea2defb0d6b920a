// SPDX-License-Identifier: GPL-2.0
/* rdgram-sim: runs the protocol on a simulated cluster. See Documentation/simulator.rst. */
#include <stdio.h>

#include "sim.h"

int main(int argc, char **argv)
{
	struct options options;
	const char *command = options_parse(&options, argc, argv);

	if (!strcmp(command, "faults"))
		return !run_faults_command(&options);
	if (!strcmp(command, "scenarios"))
		return !run_scenarios_command(&options);
	if (!strcmp(command, "size"))
		return !run_size_command(&options);
	fprintf(stderr, "rdgram-sim: unknown command \"%s\", expected size, faults or scenarios\n",
		command);
	return 2;
}
