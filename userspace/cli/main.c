// SPDX-License-Identifier: GPL-2.0
/* Entry point of the rdgram command, which dispatches to a subcommand. */
#include <err.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "ping", cmd_ping, "check that a host replies, and measure the round-trip time" },
	{ "cat", cmd_cat, "pipe data from one host to another" },
	{ "peer", cmd_peer, "show the peers of this host; reset or block one" },
	{ "socket", cmd_socket, "show sockets with their processes, queues and wait reasons" },
	{ "class", cmd_class, "show or change the traffic classes" },
	{ "group", cmd_group, "show group members and subscribed hosts" },
	{ "stats", cmd_stats, "show counters and rates, or metrics for Prometheus" },
	{ "monitor", cmd_monitor, "print events as they happen" },
	{ "top", cmd_top, "watch the traffic, with graphs" },
	{ "doctor", cmd_doctor, "diagnose configuration faults, and suggest fixes" },
	{ "run", cmd_run, "run a program written for RDS or UDP over rdgram" },
	{ "bench", cmd_bench, "compare rdgram with RDS, UDP and raw verbs" },
};

static void print_help(FILE *out)
{
	fputs("Usage: rdgram COMMAND [ARGUMENT]...\n"
	      "       rdgram { --help | --version }\n"
	      "Reliable datagram sockets over RDMA.\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\n'rdgram COMMAND --help' has options and examples.\n", out);
}

static int run_command(int argc, char **argv)
{
	static char name[32];

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[0], commands[i].name))
			continue;
		/* warnx() and getopt_long() take their prefixes from these two. */
		snprintf(name, sizeof(name), "rdgram %s", commands[i].name);
		program_invocation_short_name = name;
		argv[0] = name;
		return commands[i].run(argc, argv);
	}
	exit_with_usage_error("unknown command '%s'", argv[0]);
}

static int dispatch_arguments(int argc, char **argv)
{
	if (!argc) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		puts("rdgram " VERSION);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	/* As in iproute2, --json may precede the subcommand. Move it behind. */
	if (argc > 1 && (!strcmp(argv[0], "--json") || !strcmp(argv[0], "-j"))) {
		char *option = argv[0];

		argv[0] = argv[1];
		argv[1] = option;
	}
	return run_command(argc, argv);
}

int main(int argc, char **argv)
{
	int status;

	setlocale(LC_CTYPE, "");
	setlinebuf(stdout);
	/* Write whole lines, because several processes of a pipeline may share one terminal. */
	setlinebuf(stderr);
	status = dispatch_arguments(argc - 1, argv + 1);
	if (fflush(stdout) || ferror(stdout))
		errx(EXIT_FAILURE, "cannot write to standard output");
	return status;
}
