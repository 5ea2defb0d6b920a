// SPDX-License-Identifier: GPL-2.0
/* Parsing of options, operands, interfaces and host names. */
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/*
 * Call getopt_long(), with the short options taken from each option's val field. For --help,
 * print @help and exit. An invalid option is a usage error.
 */
static int scan_option(int argc, char **argv, const struct option *options, const char *help,
		       bool stop_at_operand)
{
	char short_options[128] = { stop_at_operand ? '+' : '\0' };
	size_t len = stop_at_operand;
	int letter;

	for (const struct option *option = options; option->name; option++) {
		short_options[len++] = (char)option->val;
		if (option->has_arg)
			short_options[len++] = ':';
	}
	letter = getopt_long(argc, argv, short_options, options, nullptr);
	if (letter == '?')
		exit_with_usage_error(nullptr);
	if (letter == 'h') {
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	}
	return letter;
}

int get_next_option(int argc, char **argv, const struct option *options, const char *help)
{
	return scan_option(argc, argv, options, help, false);
}

/* Like get_next_option(), but return -1 at the first operand. */
int get_leading_option(int argc, char **argv, const struct option *options, const char *help)
{
	return scan_option(argc, argv, options, help, true);
}

/* Parse the options of a subcommand that has only --json. Return true if it was given. */
bool parse_json_option(int argc, char **argv, const char *help)
{
	static const struct option options[] = {
		{ "json", no_argument, nullptr, 'j' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	bool as_json = false;

	while (get_next_option(argc, argv, options, help) == 'j')
		as_json = true;
	return as_json;
}

/* Consume and return the next operand, or return "show" if there is none. */
const char *get_next_verb(int argc, char **argv)
{
	return optind < argc ? argv[optind++] : "show";
}

bool is_show_verb(const char *verb)
{
	return !strcmp(verb, "show") || !strcmp(verb, "list");
}

void require_show_verb(const char *verb)
{
	if (!is_show_verb(verb))
		exit_with_usage_error("unknown verb '%s'", verb);
}

/* Require exactly @count operands. @names describes them in the usage error. */
void require_operands(int argc, char **argv, int count, const char *names)
{
	if (argc - optind < count)
		exit_with_usage_error("expected %s", names);
	if (argc - optind > count)
		exit_with_usage_error("unexpected argument '%s'", argv[optind + count]);
}

/* Return the index of the interface @name. */
unsigned int parse_interface(const char *name)
{
	unsigned int index = if_nametoindex(name);

	if (!index)
		exit_with_usage_error("invalid interface '%s': expected a name from 'ip link'",
				      name);
	return index;
}

/* Resolve @text as resolve_host() does, or exit. */
void parse_host(const char *text, __u16 port, unsigned int interface, struct rdgram_addr *addr)
{
	if (resolve_host(text, interface, addr))
		exit_with_errno("%s", text);
	rdgram_addr_set_port(addr, port);
}
