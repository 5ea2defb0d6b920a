// SPDX-License-Identifier: GPL-2.0
/* Prints the results as text tables. */
#include <err.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libsmartcols.h>

#include "bench.h"

enum {
	COL_CASE, COL_TRANSPORT, COL_RATE, COL_MB, COL_P50, COL_P99, COL_CPU,
	COL_RDS, COL_VERBS, COL_NOTES, NR_COLUMNS
};

/* Create a table with @count columns. A title that starts with '>' is right-aligned. */
static struct libscols_table *create_table(const char *const *titles, size_t count)
{
	struct libscols_table *table = scols_new_table();

	for (size_t i = 0; i < count; i++) {
		bool right = *titles[i] == '>';

		if (!scols_table_new_column(table, titles[i] + right, 0,
					    right ? SCOLS_FL_RIGHT : 0))
			errx(EXIT_FAILURE, "out of memory");
	}
	scols_table_set_column_separator(table, "  ");
	/* On a narrow terminal, wrap lines instead of truncating values. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	return table;
}

static void print_table(struct libscols_table *table)
{
	if (!scols_table_is_empty(table)) {
		putchar('\n');
		scols_print_table(table);
	}
	scols_unref_table(table);
}

static __printf(3, 4) void set_cell(struct libscols_line *line, int column, const char *format, ...)
{
	char text[64];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	scols_line_set_data(line, column, text);
}

/* Set a cell to @value with at least three significant digits, or to "-" if not finite. */
static void set_number(struct libscols_line *line, int column, double value, const char *unit)
{
	if (isfinite(value))
		set_cell(line, column, "%.*f%s", (value < 100) + (value < 10) + (value < 1),
			 value, unit);
	else
		set_cell(line, column, "-");
}

static void set_notes(struct libscols_line *line, const struct bench_case *c, enum transport_id t)
{
	double bulk = get_median(c, t, BULK_RATE) / BYTES_PER_MB;
	double loss = get_median(c, t, LOSS);

	if (c->results[t].status != RUN_OK)
		set_cell(line, COL_NOTES,
			 c->results[t].status == RUN_FAILED ? "FAILED" : "not run");
	else if (isfinite(bulk) && loss > 0)
		set_cell(line, COL_NOTES, "bulk %.1f MB/s, %.1f%% lost", bulk, loss);
	else if (isfinite(bulk))
		set_cell(line, COL_NOTES, "bulk %.1f MB/s", bulk);
	else if (loss > 0)
		set_cell(line, COL_NOTES, "%.1f%% lost", loss);
}

static void add_case(struct libscols_table *table, const struct bench *bench,
		     const struct bench_case *c)
{
	enum metric primary = get_primary_metric(c);
	char name[CASE_NAME_LEN];

	format_case_name(c, name);
	for (enum transport_id t = 0; t < NR_TRANSPORTS; t++) {
		double rate = get_median(c, t, RATE);
		struct libscols_line *line;

		if (!is_transport_selected(bench, t) ||
		    (is_qos_workload(c->workload) && t != RDGRAM))
			continue;
		line = scols_table_new_line(table, nullptr);
		set_cell(line, COL_CASE, "%s", name);
		name[0] = '\0';
		set_cell(line, COL_TRANSPORT, "%s", transports[t]->title);
		set_number(line, COL_RATE, rate, "");
		set_number(line, COL_MB, rate * (double)c->size / BYTES_PER_MB, "");
		set_number(line, COL_P50, get_median(c, t, P50), "");
		set_number(line, COL_P99, get_median(c, t, P99), "");
		set_number(line, COL_CPU, get_median(c, t, CPU), "");
		set_number(line, COL_RDS, get_ratio(c, t, RDS, primary), "x");
		set_number(line, COL_VERBS, get_ratio(c, t, VERBS, primary), "x");
		set_notes(line, c, t);
	}
}

static void print_results(const struct bench *bench)
{
	static const char *const titles[NR_COLUMNS] = {
		"WORKLOAD", "OVER", ">MSG/S", ">MB/S", ">P50 us", ">P99 us", ">CPU us",
		">/RDS", ">/VERBS", "NOTES",
	};
	struct libscols_table *table = create_table(titles, NR_COLUMNS);

	for (unsigned int i = 0; i < bench->nr_cases; i++)
		add_case(table, bench, &bench->cases[i]);
	print_table(table);
	puts("\nRatios are of rate (more is better), or for ping-pong of p50 (less is better).\n"
	     "CPU is for each message, over all of both hosts.");
}

static void print_costs(const struct bench *bench)
{
	static const char *const titles[] = {
		"RDGRAM, FOR EACH DATAGRAM", ">FRAMES", ">WRS", ">DOORBELLS", ">CQES", ">ALLOCS",
		">WAKEUPS", ">COPIES",
	};
	struct libscols_table *table = create_table(titles, ARRAY_SIZE(titles));
	char name[CASE_NAME_LEN];

	for (const struct bench_case *c = bench->cases; c < bench->cases + bench->nr_cases; c++) {
		struct libscols_line *line;

		if (!isfinite(get_median(c, RDGRAM, FRAMES)))
			continue;
		line = scols_table_new_line(table, nullptr);
		set_cell(line, 0, "%s", format_case_name(c, name));
		for (enum metric m = FRAMES; m <= COPIES; m++)
			set_number(line, 1 + (int)(m - FRAMES), get_median(c, RDGRAM, m), "");
	}
	print_table(table);
}

static void add_target_check(const struct target_check *check, void *table)
{
	struct libscols_line *line = scols_table_new_line(table, nullptr);
	char name[CASE_NAME_LEN];

	set_cell(line, 0, "%s", check->level);
	set_cell(line, 1, "%s", format_case_name(check->c, name));
	set_cell(line, 2, "%s", check->description);
	set_cell(line, 3, "%s %gx", check->at_most ? "<=" : ">=", check->bound);
	set_number(line, 4, check->ratio, "x");
	set_cell(line, 5, check->met ? "met" : "missed");
}

static void print_targets(const struct bench *bench)
{
	static const char *const titles[] = {
		"TARGET", "WORKLOAD", "RDGRAM'S", "EXPECTED", ">ACTUAL", "RESULT",
	};
	struct libscols_table *table = create_table(titles, ARRAY_SIZE(titles));

	evaluate_targets(bench, add_target_check, table);
	print_table(table);
}

/* Print why transport @t lacks results. Omit a "not run" message that repeats the last. */
static void print_errors(const struct bench *bench, enum transport_id t)
{
	const char *last_message = "";

	for (const struct bench_case *c = bench->cases; c < bench->cases + bench->nr_cases; c++) {
		const struct result *result = &c->results[t];
		char name[CASE_NAME_LEN];

		if (result->status == RUN_FAILED)
			printf("%s FAILED in %s: %s\n", transports[t]->title,
			       format_case_name(c, name), result->error.text);
		else if (result->status != RUN_OK && strcmp(last_message, result->error.text))
			printf("%s was not run: %s\n", transports[t]->title, result->error.text);
		if (result->status != RUN_OK)
			last_message = result->error.text;
	}
}

static void print_host(const char *side, const struct rdgram_addr *addr,
		       const struct host_info *info)
{
	static const char *const kinds[] = {
		[NOT_SOFTWARE] = "", [SOFT_ROCE] = " (soft-RoCE)", [SOFT_IWARP] = " (soft-iWARP)",
		[EMULATED_ADAPTER] = " (emulated adapter)",
	};
	char address[RDGRAM_ADDRSTRLEN] = "";

	rdgram_addr_format(addr, address, sizeof(address));
	printf("%s: %s, Linux %s, %u CPU%s, device %s%s\n", side, address, info->kernel,
	       info->cpus, info->cpus == 1 ? "" : "s", *info->device ? info->device : "unknown",
	       info->software < ARRAY_SIZE(kinds) ? kinds[info->software] : "");
}

static void print_buffers(const struct bench *bench)
{
	char send[SIZE_TEXT_LEN], receive[SIZE_TEXT_LEN];

	printf("Median of %u round%s of %g s. Socket buffers: %s", bench->rounds,
	       bench->rounds == 1 ? "" : "s", (double)bench->duration_ns / NSEC_PER_SEC,
	       format_size(BUFFER_BYTES, send));
	for (enum transport_id t = 0; t < NR_TRANSPORTS; t++)
		if (bench->sndbuf[t] &&
		    (bench->sndbuf[t] != BUFFER_BYTES || bench->rcvbuf[t] != BUFFER_BYTES))
			printf(";\n  but %s got %s to send and %s to receive",
			       transports[t]->title, format_size(bench->sndbuf[t], send),
			       format_size(bench->rcvbuf[t], receive));
	puts(".");
}

void print_table_report(const struct bench *bench)
{
	print_host("Client", &bench->control.local, &bench->client);
	print_host("Server", &bench->control.peer, &bench->server);
	if (bench->client.software || bench->server.software)
		puts(SOFTWARE_CAVEAT);
	print_buffers(bench);
	print_results(bench);
	for (enum transport_id t = 0; t < NR_TRANSPORTS; t++)
		print_errors(bench, t);
	print_costs(bench);
	print_targets(bench);
}
