// SPDX-License-Identifier: GPL-2.0
/*
 * The lab's commands. Each is a line "ACTION GUEST RAIL" on standard input, and the reply is a
 * line on standard output: "ok", or an error message. The lab sends one command at a time.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "adapter.h"

static void plug_cable(struct port *port)
{
	port->has_cable = true;
	update_port_state(port);
}

static void unplug_cable(struct port *port)
{
	port->has_cable = false;
	update_port_state(port);
}

static void stop_sa(struct port *port)
{
	port->is_sa_stopped = true;
}

/* A subnet manager that starts has no multicast state, so it asks its clients to join again. */
static void start_sa(struct port *port)
{
	port->is_sa_stopped = false;
	if (port->is_active)
		raise_async_event(port, IBV_EVENT_CLIENT_REREGISTER, 0);
	update_port_state(port);
}

static const struct action {
	const char *name;
	void (*apply)(struct port *port);
} actions[] = {
	{ "plug", plug_cable },
	{ "unplug", unplug_cable },
	{ "stop-sa", stop_sa },
	{ "start-sa", start_sa },
	{ "fail", fail_port },
	{ "reset", reset_port },
	{}
};

static struct port *parse_port(char *text)
{
	unsigned long guest = strtoul(text, &text, 10);
	unsigned long rail = strtoul(text, &text, 10);
	struct port *port;

	STAILQ_FOREACH(port, &ports, node)
		if (port->guest == guest && port->rail == rail)
			return port;
	return nullptr;
}

static const char *execute_line(char *line)
{
	const char *name = strsep(&line, " ");
	struct port *port = line ? parse_port(line) : nullptr;

	if (!port)
		return "no port has this guest and rail";
	for (const struct action *action = actions; action->name; action++) {
		if (!strcmp(action->name, name)) {
			action->apply(port);
			return "ok";
		}
	}
	return "unknown action";
}

/* Returns false at the end of the input. */
bool handle_lab_command(void)
{
	char line[80];

	return fgets(line, sizeof(line), stdin) && puts(execute_line(line)) >= 0 && !fflush(stdout);
}
