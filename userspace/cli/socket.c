// SPDX-License-Identifier: GPL-2.0
/* rdgram socket: shows sockets, their processes, and what their flows wait for. */
#include <stdio.h>
#include <stdlib.h>

#include "state/state.h"
#include "table.h"

static const char help[] =
	"Usage: rdgram socket [OPTION]... [show]\n"
	"Show this namespace's sockets, and under each the destinations that it waits for.\n\n"
	"  -p, --port PORT  only those that are bound to PORT\n"
	"  -w, --waiting    only those with unsettled datagrams, or that senders wait for\n"
	"  -j, --json       print JSON\n\n"
	"Examples:\n"
	"  rdgram socket --waiting\n"
	"  rdgram socket --port 4000 --json\n\n"
	"Exit status: 0, or 1 if it fails, or 2 for a wrong command line.\n";

/* A destination's row shows its protocol. */
static const char *format_state(json_object *row, char text[FIELD_LEN])
{
	if (!json_object_object_get(row, "via"))
		return format_field(row, "state", text);
	snprintf(text, FIELD_LEN, "via %s", json_get_string(row, "via"));
	return text;
}

static const struct column columns[] = {
	{ "LOCAL", "local", SCOLS_FL_TREE, nullptr },
	{ "REMOTE", "remote", 0, nullptr },
	{ "STATE", nullptr, 0, format_state },
	{ "CLASS", "class", SCOLS_FL_RIGHT, nullptr },
	{ "RECV-Q", "rcvbuf_used", SCOLS_FL_RIGHT, nullptr },
	{ "SEND-Q", "queued_bytes", SCOLS_FL_RIGHT, nullptr },
	{ "WAITS FOR", "waits_for", 0, nullptr },
	{ "BUSY ms", "busy_ms", SCOLS_FL_RIGHT, nullptr },
	{ "UID", "uid", SCOLS_FL_RIGHT, nullptr },
	{ "PROCESS", nullptr, 0, format_processes },
	{}
};

struct socket_options {
	__u16 port;
	bool waiting;
	bool as_json;
};

static struct socket_options parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "port", required_argument, nullptr, 'p' },
		{ "waiting", no_argument, nullptr, 'w' },
		{ "json", no_argument, nullptr, 'j' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	struct socket_options selection = {};
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'p')
			selection.port = parse_port(optarg);
		selection.waiting |= option == 'w';
		selection.as_json |= option == 'j';
	}
	require_show_verb(get_next_verb(argc, argv));
	require_operands(argc, argv, 0, "");
	return selection;
}

static bool matches_filter(json_object *socket, struct socket_options selection)
{
	if (selection.port && json_get_u64(socket, "local_port") != selection.port)
		return false;
	return !selection.waiting || json_get_u64(socket, "queued_datagrams") ||
	       json_has_string(socket, "state", "full");
}

static void print_text(json_object *sockets)
{
	struct table table = table_create(columns);
	json_object *socket, *flow;

	json_for_each(socket, sockets) {
		struct libscols_line *line = table_add_row(table, nullptr, socket);

		json_for_each(flow, json_object_object_get(socket, "flows"))
			if (json_get_u64(flow, "queued_datagrams"))
				table_add_row(table, line, flow);
		json_for_each(flow, json_object_object_get(socket, "destinations"))
			table_add_row(table, line, flow);
	}
	table_print(table);
}

int cmd_socket(int argc, char **argv)
{
	struct socket_options selection = parse_arguments(argc, argv);
	json_object *flows = netlink_dump(RDGRAM_CMD_FLOW_GET), *all_sockets = read_sockets(flows);
	json_object *root = json_object_new_object(), *sockets = json_add_array(root, "sockets");
	json_object *socket;

	json_for_each(socket, all_sockets)
		if (matches_filter(socket, selection))
			json_append(sockets, json_object_get(socket));
	json_object_put(all_sockets);
	json_object_put(flows);
	add_destinations(sockets);
	add_processes(sockets);
	if (selection.as_json) {
		json_print(root);
		return EXIT_SUCCESS;
	}
	print_text(sockets);
	json_object_put(root);
	return EXIT_SUCCESS;
}
