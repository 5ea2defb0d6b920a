// SPDX-License-Identifier: GPL-2.0
/* rdgram stats: shows the host's counters and their rates. */
#include <err.h>
#include <limits.h>
#include <stdlib.h>

#include "state/state.h"
#include "table.h"

static const char help[] =
	"Usage: rdgram stats [OPTION]... [show]\n"
	"Show the whole host's counters, and their rates over an interval.\n\n"
	"  -i, --interval SECONDS  over which rates are measured (default 1; 0 for none)\n"
	"  -c, --count N           the number of intervals (default 1)\n"
	"  -j, --json              print JSON, one line for each interval\n"
	"  -p, --prometheus        print metrics at once, also by peer, class and process\n\n"
	"Examples:\n"
	"  rdgram stats -i 5 -c 12 --json\n"
	"  rdgram stats --prometheus > rdgram.new && mv rdgram.new rdgram.prom\n\n"
	"Exit status: 0, or 1 if it fails, or 2 for a wrong command line.\n";

struct stats_options {
	__u64 interval_ns, interval_count;
	bool as_json, as_metrics;
};

static struct stats_options parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, nullptr, 'i' },
		{ "count", required_argument, nullptr, 'c' },
		{ "json", no_argument, nullptr, 'j' },
		{ "prometheus", no_argument, nullptr, 'p' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	struct stats_options settings = { .interval_ns = NSEC_PER_SEC, .interval_count = 1 };
	bool has_other_option = false;
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'i')
			settings.interval_ns = parse_seconds("interval", optarg, 0, 86400);
		else if (option == 'c')
			settings.interval_count = parse_number("count", optarg, 1, UINT_MAX);
		settings.as_json |= option == 'j';
		settings.as_metrics |= option == 'p';
		has_other_option |= option != 'p';
	}
	if (settings.as_metrics && has_other_option)
		exit_with_usage_error("--prometheus cannot be combined with other options");
	require_show_verb(get_next_verb(argc, argv));
	require_operands(argc, argv, 0, "");
	return settings;
}

static json_object *read_stats(void)
{
	json_object *stats = netlink_dump(RDGRAM_CMD_STAT_GET);

	if (!json_get_element(stats, 0))
		errx(EXIT_FAILURE,
		     "the counters are for the initial network namespace; here, try 'rdgram top'");
	return stats;
}

static void add_rates(json_object *stats, json_object *previous, __u64 elapsed_ns)
{
	json_object *stat;

	for (size_t i = 0; (stat = json_get_element(stats, i)); i++)
		if (!json_get_u64(stat, "gauge"))
			json_add_double(stat, "rate",
					compute_rate(stat, json_get_element(previous, i), "value",
						     elapsed_ns));
}

static void print_json(json_object *stats)
{
	json_object *root = json_object_new_object(), *stat;
	json_object *counters = json_add_object(root, "counters");
	json_object *gauges = json_add_object(root, "gauges");
	json_object *rates = json_add_object(root, "rates");

	json_for_each(stat, stats) {
		json_object *rate = json_object_object_get(stat, "rate");
		const char *name = json_get_string(stat, "name");

		json_add_u64(json_get_u64(stat, "gauge") ? gauges : counters, name,
			     json_get_u64(stat, "value"));
		if (rate)
			json_add(rates, name, json_object_get(rate));
	}
	json_print_line(root);
}

static void print_text(json_object *stats, bool is_first)
{
	static const struct column columns[] = {
		{ "NAME", "name", 0, nullptr },
		{ "VALUE", "value", SCOLS_FL_RIGHT, nullptr },
		{ "PER SECOND", "rate", SCOLS_FL_RIGHT, nullptr },
		{}
	};

	if (!is_first)
		putchar('\n');
	print_rows(columns, stats);
}

static void print_intervals(struct stats_options settings)
{
	json_object *stats = read_stats();
	__u64 sample_ns = get_time_ns();

	for (__u64 i = 0; i < settings.interval_count && !ferror(stdout); i++) {
		json_object *previous = stats;
		__u64 previous_ns = sample_ns;

		sleep_ns(settings.interval_ns);
		stats = read_stats();
		sample_ns = get_time_ns();
		if (settings.interval_ns)
			add_rates(stats, previous, sample_ns - previous_ns);
		json_object_put(previous);
		if (settings.as_json)
			print_json(stats);
		else
			print_text(stats, !i);
	}
	json_object_put(stats);
}

int cmd_stats(int argc, char **argv)
{
	struct stats_options settings = parse_arguments(argc, argv);

	if (settings.as_metrics)
		print_metrics();
	else
		print_intervals(settings);
	return EXIT_SUCCESS;
}
