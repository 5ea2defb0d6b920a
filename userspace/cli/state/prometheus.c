// SPDX-License-Identifier: GPL-2.0
/* Prints the module's state in the Prometheus text format. */
#include <stdio.h>
#include <string.h>

#include "state.h"

constexpr int LABELS_LEN = 4 * FIELD_LEN + 64;

typedef void format_labels_fn(json_object *item, char labels[LABELS_LEN]);

struct metric {
	const char *name;
	const char *key;	/* or nullptr, to count the items */
	const char *help;
};

static const struct metric peer_metrics[] = {
	{ "peer_up", "up", "Whether the peer can be reached." },
	{ "peer_connections_up", "connections_up", "Connections in the up state, on all rails." },
	{ "peer_queued_bytes", "queued_bytes", "Payload accepted for the peer, and not settled." },
	{ "peer_tx_datagrams_total", "tx_datagrams", "Datagrams accepted for the peer." },
	{ "peer_tx_bytes_total", "tx_bytes", "Payload accepted for the peer." },
	{ "peer_rx_datagrams_total", "rx_datagrams", "Datagrams received from the peer." },
	{ "peer_rx_bytes_total", "rx_bytes", "Payload received from the peer." },
	{}
};

static const struct metric class_metrics[] = {
	{ "class_queued_bytes", "queued_bytes", "Payload accepted in the class, and not settled." },
	{}
};

static const struct metric process_metrics[] = {
	{ "process_sockets", nullptr, "Sockets of the processes with this name." },
	{ "process_queued_bytes", "queued_bytes",
	  "Payload accepted on those sockets, and not settled." },
	{ "process_unread_bytes", "rcvbuf_used",
	  "Bytes in the receive buffers of those sockets." },
	{}
};

/*
 * Write NAME="VALUE" at @cursor, and return its end. @value has been sanitized, so it has no
 * newline to escape.
 */
static char *write_label(char *cursor, const char *name, const char *value)
{
	cursor = stpcpy(stpcpy(cursor, name), "=\"");
	for (size_t i = 0; value[i] && i < FIELD_LEN; i++) {
		if (value[i] == '"' || value[i] == '\\')
			*cursor++ = '\\';
		*cursor++ = value[i];
	}
	return stpcpy(cursor, "\"");
}

static void format_peer_labels(json_object *peer, char labels[LABELS_LEN])
{
	char *cursor = write_label(labels, "local", json_get_string(peer, "local"));

	write_label(stpcpy(cursor, ","), "remote", json_get_string(peer, "remote"));
}

static void format_class_labels(json_object *class, char labels[LABELS_LEN])
{
	write_label(labels, "class", json_get_string(class, "class"));
}

static void format_process_labels(json_object *socket, char labels[LABELS_LEN])
{
	json_object *first = json_get_element(json_object_object_get(socket, "processes"), 0);

	write_label(labels, "process", json_get_string(first, "name"));
}

static void print_heading(const char *name, const char *help)
{
	const char *suffix = strrchr(name, '_');

	printf("# HELP rdgram_%s %s\n# TYPE rdgram_%s %s\n", name, help, name,
	       suffix && !strcmp(suffix, "_total") ? "counter" : "gauge");
}

/* A series may appear only once, so items with equal labels are added up. */
static void print_metric(const struct metric *metric, json_object *items,
			 format_labels_fn *format_labels)
{
	json_object *series = json_object_new_object(), *item;
	char labels[LABELS_LEN];

	json_for_each(item, items) {
		format_labels(item, labels);
		json_increment(series, labels, metric->key ? json_get_u64(item, metric->key) : 1);
	}
	print_heading(metric->name, metric->help);
	json_object_object_foreach(series, key, value)
		printf("rdgram_%s{%s} %s\n", metric->name, key, json_object_get_string(value));
	json_object_put(series);
}

/* Print each of @metrics for @items, and free @items. */
static void print_labelled_metrics(const struct metric *metrics, json_object *items,
				   format_labels_fn *format_labels)
{
	for (; metrics->name; metrics++)
		print_metric(metrics, items, format_labels);
	json_object_put(items);
}

static void print_counters(void)
{
	json_object *stats = netlink_dump(RDGRAM_CMD_STAT_GET), *stat;
	char name[FIELD_LEN], help[FIELD_LEN];

	json_for_each(stat, stats) {
		snprintf(name, sizeof(name), "%s%s", json_get_string(stat, "name"),
			 json_get_u64(stat, "gauge") ? "" : "_total");
		snprintf(help, sizeof(help), "The whole host's " SYSFS_DIR "/stats/%s.",
			 json_get_string(stat, "name"));
		print_heading(name, help);
		printf("rdgram_%s %llu\n", name, json_get_u64(stat, "value"));
	}
	json_object_put(stats);
}

/* Add the values "up" and "connections_up" to @peer. */
static void add_reachability(json_object *peer)
{
	json_object *conn;

	json_add_u64(peer, "up",
		     json_has_string(peer, "state", "up") ||
			     json_has_string(peer, "state", "local"));
	json_for_each(conn, json_object_object_get(peer, "connections"))
		json_increment(peer, "connections_up", json_has_string(conn, "state", "up"));
}

void print_metrics(void)
{
	json_object *flows = netlink_dump(RDGRAM_CMD_FLOW_GET), *peer;
	json_object *peers = read_peers(flows), *classes = read_classes(flows);
	json_object *sockets = read_sockets(flows);

	json_for_each(peer, peers)
		add_reachability(peer);
	add_processes(sockets);
	print_counters();
	print_labelled_metrics(peer_metrics, peers, format_peer_labels);
	print_labelled_metrics(class_metrics, classes, format_class_labels);
	print_labelled_metrics(process_metrics, sockets, format_process_labels);
	json_object_put(flows);
}
