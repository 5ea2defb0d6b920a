// SPDX-License-Identifier: GPL-2.0
/* rdgram peer: shows, resets, blocks and unblocks remote hosts. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "state/state.h"
#include "table.h"

static const char help[] =
	"Usage: rdgram peer [--json] [show] [HOST]\n"
	"       rdgram peer { reset | block | unblock } HOST\n"
	"Show this namespace's peers, or act on all of HOST's addresses.\n\n"
	"  show        each peer with its rails, and the blocked addresses\n"
	"  reset       close the connections to HOST; traffic resumes, and none is lost\n"
	"  block       disconnect every rail to HOST, and refuse new connections\n"
	"  unblock     remove a block\n"
	"  -j, --json  print JSON\n\n"
	"Examples:\n"
	"  rdgram peer db2\n"
	"  rdgram peer block db3\n\n"
	"Exit status: 0, or 1 if it fails or HOST is unknown, or 2 for a wrong command line.\n";

static const char *format_state(json_object *peer, char text[FIELD_LEN])
{
	snprintf(text, FIELD_LEN, "%s%s", json_get_string(peer, "state"),
		 json_get_u64(peer, "denied") ? ",denied" : "");
	return text;
}

static const struct column columns[] = {
	{ "REMOTE", "remote", SCOLS_FL_TREE, nullptr },
	{ "LOCAL", "local", 0, nullptr },
	{ "STATE", nullptr, 0, format_state },
	{ "CLASS", "class", SCOLS_FL_RIGHT, nullptr },
	{ "LANE", "lane", SCOLS_FL_RIGHT, nullptr },
	{ "DELAY us", "delay_us", SCOLS_FL_RIGHT, nullptr },
	{ "FLOWS", "flows", SCOLS_FL_RIGHT, nullptr },
	{ "BUSY", "busy_flows", SCOLS_FL_RIGHT, nullptr },
	{ "SEND-Q", "queued_bytes", SCOLS_FL_RIGHT, nullptr },
	{ "LAST FAILURE", "last_failure", 0, nullptr },
	{ "AGE s", "last_failure_age_s", SCOLS_FL_RIGHT, nullptr },
	{}
};

static void print_text(json_object *peers, json_object *blocked)
{
	struct table table = table_create(columns);
	json_object *peer, *conn, *block;

	json_for_each(peer, peers) {
		struct libscols_line *line = table_add_row(table, nullptr, peer);

		json_for_each(conn, json_object_object_get(peer, "connections"))
			table_add_row(table, line, conn);
	}
	table_print(table);
	json_for_each(block, blocked)
		printf("%s is blocked, as %s\n", json_get_string(block, "remote"),
		       json_get_string(block, "blocked_as"));
}

/* Return true if @item, a peer or a block, has the address @host. */
static bool has_address(json_object *item, const char *host)
{
	json_object *conn;

	json_for_each(conn, json_object_object_get(item, "connections"))
		if (json_has_string(conn, "remote", host))
			return true;
	return json_has_string(item, "remote", host) || json_has_string(item, "blocked_as", host);
}

/* Return true if @item has one of @hosts, or if @hosts is nullptr. */
static bool matches_hosts(json_object *item, json_object *hosts)
{
	json_object *host;

	json_for_each(host, hosts)
		if (has_address(item, json_get_string(host, "address")))
			return true;
	return !hosts;
}

/* Return an array with an object for each address of @name. */
static json_object *get_host_addresses(const char *name)
{
	struct addrinfo *list = rdgram_lookup_host(name);
	json_object *hosts = json_object_new_array();
	struct rdgram_addr host;

	if (!list)
		exit_with_errno("%s", name);
	for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
		if (rdgram_copy_addrinfo(entry, &host) && !list->ai_next)
			exit_with_errno("%s", name);
		unmap_ipv4_addr(&host);
		json_add_address(json_append_object(hosts), "address", &host);
	}
	freeaddrinfo(list);
	return hosts;
}

/* Add the @items that match @hosts to @root, as the array @key. Frees @items. */
static json_object *add_matching_items(json_object *root, const char *key, json_object *items,
				       json_object *hosts)
{
	json_object *matching = json_add_array(root, key), *item;

	json_for_each(item, items)
		if (matches_hosts(item, hosts))
			json_append(matching, json_object_get(item));
	json_object_put(items);
	return matching;
}

/* Show the peers and blocks of the host @name, or all of them if @name is nullptr. */
static int show_peers(const char *name, bool as_json)
{
	json_object *root = json_object_new_object(), *flows, *peers, *blocked;
	json_object *hosts = name ? get_host_addresses(name) : nullptr;

	if (name)
		json_add_string(root, "host",
				json_get_string(json_get_element(hosts, 0), "address"));
	flows = netlink_dump(RDGRAM_CMD_FLOW_GET);
	peers = add_matching_items(root, "peers", read_peers(flows), hosts);
	blocked = add_matching_items(root, "blocked", netlink_dump(RDGRAM_CMD_BLOCK_GET), hosts);
	json_object_put(flows);
	json_object_put(hosts);
	if (name && !json_get_element(peers, 0) && !json_get_element(blocked, 0))
		errx(EXIT_FAILURE, "%s is not a peer", name);
	if (as_json) {
		json_print(root);
		return EXIT_SUCCESS;
	}
	print_text(peers, blocked);
	json_object_put(root);
	return EXIT_SUCCESS;
}

static const struct verb {
	const char *name;
	__u8 command;
	const char *enoent_message;
} verbs[] = {
	{ "reset", RDGRAM_CMD_PEER_RESET, "it is not a peer" },
	{ "block", RDGRAM_CMD_PEER_BLOCK, nullptr },
	{ "unblock", RDGRAM_CMD_PEER_UNBLOCK, "no block was made with that address" },
};

static const char *describe_error(const struct verb *verb, int error)
{
	switch (error) {
	case ENOENT:
		return verb->enoent_message ?: strerror(error);
	case ENOSPC:
		return "too many addresses are blocked";
	case EINVAL:
		return "it is not the address of another host";
	case EPERM:
		return "that needs CAP_NET_ADMIN";
	case EDESTADDRREQ:
		return rdgram_explain(error);
	default:
		return strerror(error);
	}
}

/*
 * Apply @verb to one address of @name, and return 0 or a positive errno. Print any error but
 * ENOENT, which is a failure only if every address gives it.
 */
static int apply_to_address(const struct verb *verb, const char *name, const struct addrinfo *entry)
{
	char text[RDGRAM_ADDRSTRLEN] = "";
	struct rdgram_addr host;
	int error = rdgram_copy_addrinfo(entry, &host) ? errno : 0;

	unmap_ipv4_addr(&host);
	if (!error)
		error = netlink_send_peer_command(verb->command, &host);
	if (!error || error == ENOENT)
		return error;
	rdgram_addr_format(&host, text, sizeof(text));
	if (strcmp(text, name))
		warnx("cannot %s %s (%s): %s", verb->name, name, text, describe_error(verb, error));
	else
		warnx("cannot %s %s: %s", verb->name, name, describe_error(verb, error));
	return error;
}

/*
 * Apply @verb to every address of @name, and return the exit status. A failure does not stop
 * the loop, so that a block covers as many addresses as possible.
 */
static int apply_to_host(const struct verb *verb, const char *name)
{
	struct addrinfo *list = rdgram_lookup_host(name);
	bool applied = false, failed = false;

	if (!list)
		exit_with_errno("%s", name);
	for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
		int error = apply_to_address(verb, name, entry);

		applied |= !error;
		failed |= error && error != ENOENT;
	}
	freeaddrinfo(list);
	if (!applied && !failed)
		errx(EXIT_FAILURE, "cannot %s %s: %s", verb->name, name,
		     describe_error(verb, ENOENT));
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cmd_peer(int argc, char **argv)
{
	bool as_json = parse_json_option(argc, argv, help);
	const char *verb_name = get_next_verb(argc, argv);

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (strcmp(verb_name, verbs[i].name))
			continue;
		require_operands(argc, argv, 1, "HOST");
		return apply_to_host(&verbs[i], argv[optind]);
	}
	if (!is_show_verb(verb_name) && optind == argc)
		return show_peers(verb_name, as_json);
	require_show_verb(verb_name);
	require_operands(argc, argv, optind < argc, "");
	return show_peers(argv[optind], as_json);
}
