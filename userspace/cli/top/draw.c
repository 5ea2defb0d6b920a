// SPDX-License-Identifier: GPL-2.0
/* Formats one frame of rdgram top: two graphs, a table of peers and a table of sockets. */
#include <err.h>
#include <langinfo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "table.h"
#include "top.h"

constexpr int HISTORY_LEN = 256;
constexpr int GRAPH_ROWS = 3;
constexpr int LEVELS_PER_ROW = 8;
constexpr int TREND_COLUMNS = 16;
/* Rows for the summary, both graphs, each table's blank line and heading, and the cursor. */
constexpr int FIXED_ROWS = 1 + 2 * (1 + GRAPH_ROWS) + 2 * 2 + 1;

/* Arrays of byte rates, oldest first. The keys are "tx", "rx" and each format_peer_key(). */
static json_object *histories;

/* Add the history of @key to @new_histories, with @rate appended. */
static void append_rate(json_object *new_histories, const char *key, double rate)
{
	json_object *history = json_object_get(json_object_object_get(histories, key));

	history = json_add(new_histories, key, history ?: json_object_new_array());
	json_append(history, json_object_new_double(rate));
	if (json_object_array_length(history) > HISTORY_LEN)
		json_object_array_del_idx(history, 0, 1);
}

/* Append the rates of @sample to the histories, and drop those of peers not in @sample. */
void update_rate_history(json_object *sample)
{
	json_object *new_histories = json_object_new_object(), *peer;
	char key[FIELD_LEN];

	append_rate(new_histories, "tx", json_get_double(sample, "tx_bytes_per_s"));
	append_rate(new_histories, "rx", json_get_double(sample, "rx_bytes_per_s"));
	json_for_each(peer, json_object_object_get(sample, "peers"))
		append_rate(new_histories, format_peer_key(peer, key), get_peer_byte_rate(peer));
	json_object_put(histories);
	histories = new_histories;
}

/* Return the rate of @age samples ago, or 0 if @history is shorter than that. */
static double get_past_rate(json_object *history, size_t age)
{
	size_t len = json_object_array_length(history);

	return age < len ? json_object_get_double(json_get_element(history, len - 1 - age)) : 0;
}

static double get_peak_rate(json_object *history, unsigned int width)
{
	double peak = 0;

	for (size_t age = 0; age < width; age++)
		peak = fmax(peak, get_past_rate(history, age));
	return peak;
}

static const char *get_bar_glyph(double level)
{
	static const char * const blocks[] = {
		" ", "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588"
	};
	static const char * const ascii[] = { " ", "_", "_", ".", ".", ":", ":", "#", "#" };
	bool utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");

	return (utf8 ? blocks : ascii)[(int)fmin(fmax(ceil(level), 0), LEVELS_PER_ROW)];
}

/*
 * Format row @row of a graph that is @rows high and @width wide. Row 0 is the bottom, and the
 * newest rate is on the right. @text needs 3 bytes for each column, plus 1.
 */
static const char *format_graph_row(json_object *history, unsigned int width, unsigned int row,
				    unsigned int rows, char *text)
{
	double scale = rows * LEVELS_PER_ROW / fmax(get_peak_rate(history, width), 1);
	char *end = text;

	*end = '\0';
	while (width--)
		end = stpcpy(end, get_bar_glyph(get_past_rate(history, width) * scale -
						row * LEVELS_PER_ROW));
	return text;
}

static const char *format_bytes(double bytes, char text[FIELD_LEN])
{
	static const char * const units[] = { "B", "kB", "MB", "GB", "TB" };
	size_t unit = 0;

	for (; bytes >= 999.5 && unit < ARRAY_SIZE(units) - 1; unit++)
		bytes /= 1000;
	snprintf(text, FIELD_LEN, "%.*f %s", unit && bytes < 99.95, bytes, units[unit]);
	return text;
}

static void draw_graph(FILE *out, const char *title, const char *key, double datagram_rate,
		       unsigned int width)
{
	json_object *history = json_object_object_get(histories, key);
	char current[FIELD_LEN], peak[FIELD_LEN], line[3 * HISTORY_LEN + 1];

	fprintf(out, "%s %s/s, %.0f datagrams/s (peak %s/s)\n", title,
		format_bytes(get_past_rate(history, 0), current), datagram_rate,
		format_bytes(get_peak_rate(history, width), peak));
	for (unsigned int row = GRAPH_ROWS; row--;)
		fprintf(out, "|%s|\n", format_graph_row(history, width, row, GRAPH_ROWS, line));
}

static const char *format_sent(json_object *peer, char text[FIELD_LEN])
{
	return format_bytes(json_get_double(peer, "tx_bytes_per_s"), text);
}

static const char *format_received(json_object *peer, char text[FIELD_LEN])
{
	return format_bytes(json_get_double(peer, "rx_bytes_per_s"), text);
}

static const char *format_trend(json_object *peer, char text[FIELD_LEN])
{
	return format_graph_row(json_object_object_get(histories, format_peer_key(peer, text)),
				TREND_COLUMNS, 0, 1, text);
}

/* Format the wait reason and the destination of @socket's flow with the most queued bytes. */
static const char *format_wait(json_object *socket, char text[FIELD_LEN])
{
	json_object *flow, *longest = nullptr;
	char remote[FIELD_LEN];

	json_for_each(flow, json_object_object_get(socket, "flows"))
		if (json_get_u64(flow, "queued_datagrams") &&
		    json_get_u64(flow, "queued_bytes") >= json_get_u64(longest, "queued_bytes"))
			longest = flow;
	if (!longest)
		return nullptr;
	snprintf(text, FIELD_LEN, "%.16s %.100s", json_get_string(longest, "waits_for"),
		 format_field(longest, "remote", remote));
	return text;
}

static const struct column peer_columns[] = {
	{ "PEER", "remote", 0, nullptr },
	{ "STATE", "state", 0, nullptr },
	{ "SENT/s", nullptr, SCOLS_FL_RIGHT, format_sent },
	{ "RECEIVED/s", nullptr, SCOLS_FL_RIGHT, format_received },
	{ "SEND-Q", "queued_bytes", SCOLS_FL_RIGHT, nullptr },
	{ "TRAFFIC", nullptr, 0, format_trend },
	{}
};

static const struct column socket_columns[] = {
	{ "SOCKET", "local", 0, nullptr },
	{ "STATE", "state", 0, nullptr },
	{ "RECV-Q", "rcvbuf_used", SCOLS_FL_RIGHT, nullptr },
	{ "SEND-Q", "queued_bytes", SCOLS_FL_RIGHT, nullptr },
	{ "WAITS FOR", nullptr, 0, format_wait },
	{ "PROCESS", nullptr, 0, format_processes },
	{}
};

/* Print up to @max_rows of @items as a table. Return the number of rows printed. */
static size_t draw_table(FILE *out, const struct column *columns, json_object *items,
			 size_t max_rows)
{
	struct table table = table_create(columns);
	size_t row_count = 0;

	for (; row_count < max_rows && json_get_element(items, row_count); row_count++)
		table_add_row(table, nullptr, json_get_element(items, row_count));
	if (row_count)
		fputc('\n', out);
	scols_table_set_stream(table.scols, out);
	table_print(table);
	return row_count;
}

static void draw_frame(FILE *out, json_object *sample, struct screen_size size)
{
	json_object *peers = json_object_object_get(sample, "peers");
	json_object *sockets = json_object_object_get(sample, "sockets");
	size_t free_rows = size.rows > FIXED_ROWS + 2 ? size.rows - FIXED_ROWS : 2;
	size_t socket_rows = MIN(json_object_array_length(sockets), free_rows / 2);
	unsigned int width = MIN(MAX(size.columns, 4) - 3, HISTORY_LEN);

	fprintf(out, "rdgram top    peers: %zu    sockets: %llu    with a queue: %zu\n",
		json_object_array_length(peers), json_get_u64(sample, "all_sockets"),
		json_object_array_length(sockets));
	draw_graph(out, "Sent", "tx", json_get_double(sample, "tx_datagrams_per_s"), width);
	draw_graph(out, "Received", "rx", json_get_double(sample, "rx_datagrams_per_s"), width);
	free_rows -= draw_table(out, peer_columns, peers, free_rows - socket_rows);
	draw_table(out, socket_columns, sockets, free_rows);
}

/* Return the text of the frame for @sample, laid out for @size. The caller frees it. */
char *format_frame(json_object *sample, struct screen_size size)
{
	char *frame = nullptr;
	size_t len;
	FILE *out = open_memstream(&frame, &len);

	if (!out)
		errx(EXIT_FAILURE, "out of memory");
	draw_frame(out, sample, size);
	if (fclose(out) || !frame)
		errx(EXIT_FAILURE, "out of memory");
	return frame;
}
