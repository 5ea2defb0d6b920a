// SPDX-License-Identifier: GPL-2.0
/* Command-line parsing and --help. */
#include <error.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

#define USAGE_ERROR	2

struct unit {
	const char *suffix;
	u64 factor;
};

static const struct unit count_units[] = { { "", 1 }, { "k", 1000 }, { "M", 1000000 }, {} };
static const struct unit size_units[] = {
	{ "", 1 }, { "k", KIB }, { "K", KIB }, { "m", MIB }, { "M", MIB }, {}
};

static const struct unit rate_units[] = { { "M", GBIT / 1000 }, { "G", GBIT }, {} };
static const struct unit time_units[] = {
	{ "ns", 1 }, { "us", US }, { "ms", MS }, { "s", SECOND }, {}
};

struct field {
	size_t offset;
	size_t width;
};

/* An option that takes a number. */
struct setting {
	const char *name;
	struct field field;
	const struct unit *units;
	u64 low;
	u64 high;
	const char *help;
};

#define FIELD(member) \
	{ .offset = offsetof(struct options, member), \
	  .width = sizeof(((struct options *)0)->member) }

static const struct setting settings[] = {
	{ "seed", FIELD(seed), count_units, 0, 1ULL << 52, "the first seed" },
	{ "seeds", FIELD(seeds), count_units, 1, 1ULL << 52, "number of runs for `faults`" },
	{ "nodes", FIELD(config.node_count), count_units, 2, 16384, "number of nodes" },
	{ "rails", FIELD(config.rail_count), count_units, 1, RDG_MAX_ADDRS, "ports per node" },
	{ "bandwidth", FIELD(config.bandwidth_bps), rate_units, GBIT / 1000, 10000 * GBIT,
	  "port bandwidth, in bits per second" },
	{ "delay", FIELD(config.delay_ns), time_units, 1, SECOND, "one-way delay" },
	{ "command-time", FIELD(config.command_ns), time_units, 0, SECOND,
	  "duration of each control command of a device" },
	{ "flows", FIELD(flows), count_units, 1, 1000, "flows per sender and receiver" },
	{ "size", FIELD(size), size_units, 0, RDG_MAX_DATAGRAM, "datagram size" },
	{ "count", FIELD(count), count_units, 1, 1000000000, "datagrams per flow" },
	{ "read-time", FIELD(read_time_ns), time_units, 0, SECOND,
	  "receiver's processing time per datagram" },
	{ "outage", FIELD(outage_ns), time_units, 0, 50 * SECOND,
	  "afterwards, take all links down for this long, and send again" },
	{ "sndbuf", FIELD(config.sndbuf), size_units, 1, 1024 * MIB,
	  "send buffer size per destination" },
	{ "rcvbuf", FIELD(config.rcvbuf), size_units, 1, 1024 * MIB,
	  "receive buffer size per socket" },
	{ "frame", FIELD(config.frame_bytes), size_units, RDG_MIN_FRAME, MAX_FRAME,
	  "maximum frame size" },
	{ "inflight-frames", FIELD(config.tunables.inflight_frames), count_units, 1,
	  RDG_MAX_CREDITS, "posted sends on a connection" },
	{ "receive-frames", FIELD(config.tunables.receive_frames), count_units, RDG_MIN_CREDITS,
	  RDG_MAX_CREDITS, "receive buffers on a busy connection" },
};

enum { OPTION_PATTERN = ARRAY_SIZE(settings), OPTION_TRACE, OPTION_HELP, OPTIONS };

static void *get_field(struct options *options, const struct setting *setting)
{
	return (char *)options + setting->field.offset;
}

/* Format @value in the largest unit that divides it. Alternates between two static buffers. */
static const char *format_value(const struct setting *setting, u64 value)
{
	const struct unit *best = setting->units;
	static char texts[2][32];
	static bool index;

	for (const struct unit *unit = best; unit->suffix; unit++)
		if (value && unit->factor > best->factor && !(value % unit->factor))
			best = unit;
	index = !index;
	snprintf(texts[index], sizeof(texts[index]), "%llu%s", value / best->factor, best->suffix);
	return texts[index];
}

static void print_help(struct options *defaults)
{
	puts("Run rdgram's protocol on a simulated cluster.\n\n"
	     "  rdgram-sim size [OPTIONS]      measure a workload\n"
	     "  rdgram-sim faults [--seeds N]  random clusters under random faults\n"
	     "  rdgram-sim scenarios [NAME]    scripted failure and load tests\n\n"
	     "  --trace            print every event\n"
	     "  --pattern          pair, incast or all-to-all (pair)");
	for (const struct setting *s = settings; s < settings + ARRAY_SIZE(settings); s++) {
		void *value = get_field(defaults, s);

		printf("  --%-16s %s (%s)\n", s->name, s->help,
		       format_value(s,
				    s->field.width == sizeof(u64) ? *(u64 *)value : *(u32 *)value));
	}
	puts("\nExample: rdgram-sim size --nodes 64 --pattern incast --bandwidth 200G --size 64k");
	exit(EXIT_SUCCESS);
}

static void set_number(struct options *options, const struct setting *setting, const char *text)
{
	const struct unit *unit = setting->units;
	char *suffix;
	double value = strtod(text, &suffix);

	while (unit->suffix && strcmp(unit->suffix, suffix) != 0)
		unit++;
	value *= unit->factor;
	if (suffix == text || !unit->suffix || !(value >= setting->low && value <= setting->high))
		error(USAGE_ERROR, 0, "invalid --%s: expected %s to %s, got \"%s\"", setting->name,
		      format_value(setting, setting->low), format_value(setting, setting->high),
		      text);
	if (setting->field.width == sizeof(u64))
		*(u64 *)get_field(options, setting) = value;
	else
		*(u32 *)get_field(options, setting) = value;
}

static enum pattern parse_pattern(const char *text)
{
	static const char * const names[] = { "pair", "incast", "all-to-all" };
	u32 i = 0;

	while (i < ARRAY_SIZE(names) && strcmp(names[i], text) != 0)
		i++;
	if (i == ARRAY_SIZE(names))
		error(USAGE_ERROR, 0,
		      "invalid --pattern: expected pair, incast or all-to-all, got \"%s\"", text);
	return i;
}

/* Fill in @options and return the command name. Exits on --help or a usage error. */
const char *options_parse(struct options *options, int argc, char **argv)
{
	const struct options initial = {
		.config = default_config, .seeds = 1, .flows = 1, .size = 8 * KIB, .count = 1000
	};
	struct option table[OPTIONS + 1] = {
		[OPTION_PATTERN] = { "pattern", required_argument, NULL, OPTION_PATTERN },
		[OPTION_TRACE] = { "trace", no_argument, NULL, OPTION_TRACE },
		[OPTION_HELP] = { "help", no_argument, NULL, OPTION_HELP },
	};
	struct options defaults = initial;
	int option;

	*options = initial;
	for (u32 i = 0; i < ARRAY_SIZE(settings); i++)
		table[i] = (struct option){ settings[i].name, required_argument, NULL, i };
	while ((option = getopt_long(argc, argv, "", table, NULL)) >= 0) {
		if (option < OPTION_PATTERN)
			set_number(options, &settings[option], optarg);
		else if (option == OPTION_PATTERN)
			options->pattern = parse_pattern(optarg);
		else if (option == OPTION_TRACE)
			options->config.trace = true;
		else if (option == OPTION_HELP)
			print_help(&defaults);
		else
			exit(USAGE_ERROR);
	}
	if (optind == argc || argc - optind > (strcmp(argv[optind], "scenarios") ? 1 : 2))
		error(USAGE_ERROR, 0,
		      "expected one command: size, faults or scenarios; see --help");
	options->scenario = argv[optind + 1];
	return argv[optind];
}
