// SPDX-License-Identifier: MIT
/* Parsing the list of UDP ports. The command links this file too. */
#include <ctype.h>
#include <stdlib.h>

#include "ports.h"

/* Parse the port at *@text and advance past it. Returns 0 if there is no valid port. */
static unsigned long parse_port(const char **text)
{
	unsigned long port;
	char *end;

	if (!isdigit((unsigned char)**text))
		return 0;
	port = strtoul(*text, &end, 10);
	*text = end;
	return port <= UINT16_MAX ? port : 0;
}

bool port_set_parse(struct port_set *set, const char *list)
{
	do {
		unsigned long first = parse_port(&list), last = first;

		if (*list == '-') {
			list++;
			last = parse_port(&list);
		}
		if (!first || last < first)
			return false;
		for (unsigned long port = first; port <= last; port++)
			set->bits[port / CHAR_BIT] |= 1U << port % CHAR_BIT;
	} while (*list++ == ',');
	return !list[-1];
}
