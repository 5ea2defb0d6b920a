// SPDX-License-Identifier: GPL-2.0
/* Draws rate and latency against size as an SVG chart, with logarithmic axes. */
#include <math.h>
#include <stdio.h>

#include "bench.h"

constexpr int PANEL_WIDTH = 470;
constexpr int HEIGHT = 400;
/* Coordinates of the plot area within a panel. */
constexpr int LEFT = 60;
constexpr int RIGHT = 445;
constexpr int TOP = 40;
constexpr int BOTTOM = 310;
constexpr int LEGEND_STEP = 110;

/* These are distinguishable with red-green colour blindness. */
static const char *const colours[NR_TRANSPORTS] = {
	[RDGRAM] = "#d55e00", [RDS] = "#0072b2", [UDP] = "#009e73", [VERBS] = "#000000",
	[TCP] = "#cc79a7", [UDP_ACKED] = "#e69f00", [UNIX] = "#56b4e9",
};

static const struct chart {
	enum workload_id workload;
	enum metric metric;
	const char *title;
} charts[] = {
	{ STREAM, RATE, "Stream, MB/s (more is better)" },
	{ PING_PONG, P50, "Round trip, median microseconds (less is better)" },
};

/* The axes run from 2^x_min to 2^x_max, and from 10^y_min to 10^y_max. */
struct panel {
	FILE *file;
	const struct bench *bench;
	const struct chart *chart;
	int x_min, x_max, y_min, y_max;
};

/* Return the y value of case @c over transport @t, or NAN if it is not on this chart. */
static double get_chart_value(const struct panel *panel, const struct bench_case *c,
			      enum transport_id t)
{
	double value = get_median(c, t, panel->chart->metric);

	if (c->workload != panel->chart->workload || !c->size || !(value > 0))
		return NAN;
	return panel->chart->metric == RATE ? value * (double)c->size / BYTES_PER_MB : value;
}

/* Set the axis ranges of @panel to cover its points. Return false if it has none. */
static bool fit_axes(struct panel *panel)
{
	double x_min = INFINITY, x_max = -INFINITY, y_min = INFINITY, y_max = -INFINITY;

	for (unsigned int i = 0; i < panel->bench->nr_cases * NR_TRANSPORTS; i++) {
		const struct bench_case *c = &panel->bench->cases[i / NR_TRANSPORTS];
		double y = log10(get_chart_value(panel, c, i % NR_TRANSPORTS));

		if (isnan(y))
			continue;
		x_min = fmin(x_min, log2((double)c->size));
		x_max = fmax(x_max, log2((double)c->size));
		y_min = fmin(y_min, y);
		y_max = fmax(y_max, y);
	}
	if (x_min > x_max)
		return false;
	panel->x_min = (int)floor(x_min);
	panel->x_max = MAX((int)ceil(x_max), panel->x_min + 1);
	panel->y_min = (int)floor(y_min);
	panel->y_max = MAX((int)ceil(y_max), panel->y_min + 1);
	return true;
}

static double get_x_coordinate(const struct panel *panel, double size)
{
	return LEFT + (RIGHT - LEFT) * (log2(size) - panel->x_min) / (panel->x_max - panel->x_min);
}

static double get_y_coordinate(const struct panel *panel, double value)
{
	return BOTTOM -
	       (BOTTOM - TOP) * (log10(value) - panel->y_min) / (panel->y_max - panel->y_min);
}

/* @text is not escaped: it is always a constant or a formatted number. */
static void draw_text(FILE *file, double x, double y, const char *anchor, const char *colour,
		      const char *text)
{
	fprintf(file, "<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y,
		anchor, colour, text);
}

static void draw_axes(const struct panel *panel)
{
	char label[SIZE_TEXT_LEN];

	draw_text(panel->file, LEFT, TOP - 15, "start", "black", panel->chart->title);
	for (int e = panel->x_min; e <= panel->x_max; e += (panel->x_max - panel->x_min + 6) / 7) {
		double x = get_x_coordinate(panel, exp2(e));

		fprintf(panel->file, "<path d='M%.0f %dV%d' stroke='#ddd'/>\n", x, TOP, BOTTOM);
		draw_text(panel->file, x, BOTTOM + 18, "middle", "black",
			  format_size(1ULL << e, label));
	}
	for (int e = panel->y_min; e <= panel->y_max; e++) {
		double y = get_y_coordinate(panel, exp10(e));

		fprintf(panel->file, "<path d='M%d %.0fH%d' stroke='#ddd'/>\n", LEFT, y, RIGHT);
		snprintf(label, sizeof(label), "%.10g", exp10(e));
		draw_text(panel->file, LEFT - 6, y + 4, "end", "black", label);
	}
}

/* Return the plotted case with the smallest size above @size. The cases are not sorted. */
static const struct bench_case *find_next_larger_case(const struct panel *panel,
						      enum transport_id t, size_t size)
{
	const struct bench_case *c = panel->bench->cases, *next = nullptr;

	for (; c < panel->bench->cases + panel->bench->nr_cases; c++)
		if (c->size > size && (!next || c->size < next->size) &&
		    !isnan(get_chart_value(panel, c, t)))
			next = c;
	return next;
}

static void draw_line(const struct panel *panel, enum transport_id t)
{
	const struct bench_case *c = find_next_larger_case(panel, t, 0);

	if (!c)
		return;
	fprintf(panel->file, "<polyline fill='none' stroke='%s' stroke-width='%d' points='",
		colours[t], t == RDGRAM ? 3 : 1);
	for (; c; c = find_next_larger_case(panel, t, c->size))
		fprintf(panel->file, "%.1f,%.1f ", get_x_coordinate(panel, (double)c->size),
			get_y_coordinate(panel, get_chart_value(panel, c, t)));
	fputs("' marker-start='url(#dot)' marker-mid='url(#dot)' marker-end='url(#dot)'/>\n",
	      panel->file);
}

static void draw_legend(FILE *file, const struct bench *bench)
{
	int x = LEFT;

	for (enum transport_id t = 0; t < NR_TRANSPORTS; t++) {
		if (!is_transport_selected(bench, t))
			continue;
		fprintf(file, "<path d='M%d %dh20' stroke='%s' stroke-width='3'/>\n", x,
			BOTTOM + 46, colours[t]);
		draw_text(file, x + 26, BOTTOM + 50, "start", "black", transports[t]->title);
		x += LEGEND_STEP;
	}
	if (bench->client.software || bench->server.software)
		draw_text(file, LEFT, BOTTOM + 75, "start", "#555", SOFTWARE_CAVEAT);
}

void write_svg_report(const struct bench *bench, FILE *file)
{
	fprintf(file, "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%d'\n",
		ARRAY_SIZE(charts) * PANEL_WIDTH, HEIGHT);
	fputs("font-family='sans-serif' font-size='12'>\n"
	      "<marker id='dot' overflow='visible' markerUnits='userSpaceOnUse'>\n"
	      "<circle r='1.5'/></marker>\n"
	      "<rect width='100%' height='100%' fill='white'/>\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(charts); i++) {
		struct panel panel = { .file = file, .bench = bench, .chart = &charts[i] };

		if (!fit_axes(&panel))
			continue;
		fprintf(file, "<g transform='translate(%zu)'>\n", i * PANEL_WIDTH);
		draw_axes(&panel);
		for (enum transport_id t = NR_TRANSPORTS; t--;)
			draw_line(&panel, t);
		fputs("</g>\n", file);
	}
	draw_legend(file, bench);
	fputs("</svg>\n", file);
}
