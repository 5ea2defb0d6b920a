// SPDX-License-Identifier: GPL-2.0
/* rdgram monitor: prints the module's netlink events as they arrive. */
#include <limits.h>
#include <stdlib.h>

#include "state/state.h"
#include "table.h"

static const char help[] =
	"Usage: rdgram monitor [OPTION]...\n"
	"Print this namespace's events as they happen: peers and connections that come\n"
	"and go, refusals, blocks, failed and discarded datagrams, and dropped members.\n\n"
	"  -c, --count N  stop after N events (default: when interrupted)\n"
	"  -j, --json     print JSON, one line for each event\n\n"
	"Example:\n"
	"  rdgram monitor --json | grep send-failed\n\n"
	"Exit status: 0, or 1 if it fails or the module is unloaded, or 2 for a wrong\n"
	"command line.\n";

/* Add the current time to @event. That is later than the event if the output blocks. */
static void add_time(json_object *event)
{
	char date[32], zone[8], text[64];
	struct timespec now;
	struct tm parts;

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &parts);
	strftime(date, sizeof(date), "%FT%T", &parts);
	strftime(zone, sizeof(zone), "%z", &parts);
	snprintf(text, sizeof(text), "%s.%03llu%s", date, now.tv_nsec / NSEC_PER_MSEC, zone);
	json_add_string(event, "time", text);
}

/* Print @event as one line, and free it. */
static void print_text(json_object *event)
{
	static const char * const keys[] = {
		"remote", "local", "group", "class", "uid", "inode", "datagrams"
	};
	char text[FIELD_LEN];

	printf("%s %s", json_get_string(event, "time"), json_get_string(event, "type"));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *value = format_field(event, keys[i], text);

		if (value)
			printf(" %s %s", keys[i], value);
	}
	printf("%s%s\n", *json_get_string(event, "cause") ? ": " : "",
	       json_get_string(event, "cause"));
	json_object_put(event);
}

int cmd_monitor(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", required_argument, nullptr, 'c' },
		{ "json", no_argument, nullptr, 'j' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	void (*print)(json_object *event) = print_text;
	__u64 remaining_events = ULLONG_MAX;
	struct mnl_socket *nl;
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'c')
			remaining_events = parse_number("count", optarg, 1, UINT_MAX);
		else if (option == 'j')
			print = json_print_line;
	}
	require_operands(argc, argv, 0, "");
	nl = netlink_open_events();
	while (remaining_events-- && !ferror(stdout)) {
		json_object *event = netlink_read_event(nl);

		add_time(event);
		print(event);
	}
	mnl_socket_close(nl);
	return EXIT_SUCCESS;
}
