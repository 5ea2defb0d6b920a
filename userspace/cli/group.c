// SPDX-License-Identifier: GPL-2.0
/* rdgram group: shows the local group members, and the hosts subscribed to local sources. */
#include <stdlib.h>

#include "state/state.h"
#include "table.h"

static const char help[] =
	"Usage: rdgram group [--json] [show]\n"
	"Show the sockets here that have joined a group, and the hosts that have joined\n"
	"one whose source is here. A member is 'slow' while its group waits for it.\n\n"
	"  -j, --json  print JSON\n\n"
	"Example:\n"
	"  rdgram group | grep slow\n\n"
	"Exit status: 0, or 1 if it fails, or 2 for a wrong command line.\n";

static const struct column member_columns[] = {
	{ "GROUP", "group", 0, nullptr },
	{ "SOURCE", "source", 0, nullptr },
	{ "STATE", "state", 0, nullptr },
	{ "UNREAD", "unread", SCOLS_FL_RIGHT, nullptr },
	{ "MEMBER", nullptr, 0, format_processes },
	{}
};

static const struct column subscriber_columns[] = {
	{ "GROUP", "group", 0, nullptr },
	{ "SOURCE", "source", 0, nullptr },
	{ "SENT TO", "host", 0, nullptr },
	{}
};

int cmd_group(int argc, char **argv)
{
	bool as_json = parse_json_option(argc, argv, help);
	json_object *root, *members, *subscribers;

	require_show_verb(get_next_verb(argc, argv));
	require_operands(argc, argv, 0, "");
	root = json_object_new_object();
	members = json_add(root, "members", netlink_dump(RDGRAM_CMD_MEMBER_GET));
	subscribers = json_add(root, "listeners", netlink_dump(RDGRAM_CMD_LISTENER_GET));
	add_processes(members);
	if (as_json) {
		json_print(root);
		return EXIT_SUCCESS;
	}
	print_rows(member_columns, members);
	if (json_get_element(members, 0) && json_get_element(subscribers, 0))
		putchar('\n');
	print_rows(subscriber_columns, subscribers);
	json_object_put(root);
	return EXIT_SUCCESS;
}
