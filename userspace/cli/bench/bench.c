// SPDX-License-Identifier: GPL-2.0
/*
 * rdgram bench: the client's main loop. Each round runs every case over every transport, so
 * that a temporary slowdown of the machine does not affect only one case or transport.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "options.h"

#define ERASE_LINE "\r\033[K"

/*
 * Print progress to stderr. A terminal gets one line, rewritten for each run. Other output
 * gets one line for each case, from the call in which @transport is nullptr.
 */
static void show_progress(const struct bench *bench, unsigned int round,
			  const struct bench_case *c, const char *transport)
{
	unsigned int done = round * bench->nr_cases + (unsigned int)(c - bench->cases);
	bool is_terminal = isatty(STDERR_FILENO);
	char name[CASE_NAME_LEN], text[128];

	format_case_name(c, name);
	snprintf(text, sizeof(text), "[%2u%%] round %u of %u: %s",
		 100 * done / (bench->rounds * bench->nr_cases), round + 1, bench->rounds, name);
	if (is_terminal && transport)
		fprintf(stderr, ERASE_LINE "%s over %s", text, transport);
	else if (!is_terminal && !transport)
		fprintf(stderr, "%s\n", text);
	fflush(stderr);
}

static void measure_case(struct bench *bench, struct bench_case *c, enum transport_id t)
{
	const struct run_spec spec = { t, c->workload, c->size, get_time_ns() };
	struct result *result = &c->results[t];
	const char *unsupported = get_unsupported_reason(t, c->workload);
	char limit[SIZE_TEXT_LEN];

	if (c->size < transports[t]->min_size)
		unsupported = "it does not support empty messages";
	if (unsupported) {
		result->status = RUN_UNSUPPORTED;
		set_error(&result->error, "%s", unsupported);
		return;
	}
	if (c->size > transports[t]->max_size) {
		result->status = RUN_TOO_LARGE;
		set_error(&result->error, "its datagrams hold %s at most",
			  format_size(transports[t]->max_size, limit));
		return;
	}
	result->status = client_run(bench, &spec, result->samples[result->rounds], &result->error);
	if (result->status == RUN_OK)
		result->rounds++;
}

static void run_round(struct bench *bench, unsigned int round)
{
	for (struct bench_case *c = bench->cases; c < bench->cases + bench->nr_cases; c++) {
		show_progress(bench, round, c, nullptr);
		/* Rotate the order of the transports in each round. */
		for (unsigned int i = 0; i < NR_TRANSPORTS; i++) {
			enum transport_id t = (i + round) % NR_TRANSPORTS;

			if (!is_transport_selected(bench, t) || c->results[t].status != RUN_OK)
				continue;
			show_progress(bench, round, c, transports[t]->title);
			measure_case(bench, c, t);
		}
	}
}

/* Return EXIT_FAILURE if a run failed, or a transport in @required_mask was unavailable. */
static int get_exit_status(const struct bench *bench, unsigned int required_mask)
{
	for (const struct bench_case *c = bench->cases; c < bench->cases + bench->nr_cases; c++) {
		for (enum transport_id t = 0; t < NR_TRANSPORTS; t++) {
			enum run_status status = c->results[t].status;

			if (status == RUN_FAILED ||
			    (status == RUN_UNAVAILABLE && required_mask & 1U << t))
				return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}

int cmd_bench(int argc, char **argv)
{
	struct options options = {};
	static struct bench bench;
	FILE *svg_file;

	parse_bench_options(&options, &bench, argc, argv);
	if (options.server)
		run_server(options.port);

	for (unsigned int i = 0; i < bench.nr_cases; i++) {
		bench.cases[i].results = calloc(NR_TRANSPORTS, sizeof(struct result));
		if (!bench.cases[i].results)
			errx(EXIT_FAILURE, "out of memory");
	}
	svg_file = options.svg ? fopen(options.svg, "we") : nullptr;
	if (options.svg && !svg_file)
		err(EXIT_FAILURE, "%s", options.svg);
	client_connect(&bench);
	for (unsigned int round = 0; round < bench.rounds; round++)
		run_round(&bench, round);
	if (isatty(STDERR_FILENO))
		fputs(ERASE_LINE, stderr);
	fflush(stderr);

	if (options.json)
		print_json_report(&bench);
	else
		print_table_report(&bench);
	if (svg_file) {
		write_svg_report(&bench, svg_file);
		if (ferror(svg_file) || fclose(svg_file))
			err(EXIT_FAILURE, "%s", options.svg);
	}
	return get_exit_status(&bench, options.transport_mask ?: 1U << RDGRAM);
}
