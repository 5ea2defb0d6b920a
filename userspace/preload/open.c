// SPDX-License-Identifier: MIT
/* The settings from the environment, and the socket() wrapper. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "../lib/internal.h"
#include "ports.h"
#include "preload.h"

#define TYPE_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

static struct port_set ports;
static bool ports_selected, fallback_enabled;

/* Exit on an invalid list, since continuing over unreliable UDP would hide the mistake. */
[[gnu::constructor]] static void read_settings(void)
{
	const char *list = getenv(PORTS_VARIABLE), *fallback = getenv(FALLBACK_VARIABLE) ?: "0";

	ports_selected = list && *list;
	if (ports_selected && !port_set_parse(&ports, list))
		errx(EXIT_FAILURE, "invalid %s '%s': expected a list such as 4000,5000-5009",
		     PORTS_VARIABLE, list);
	fallback_enabled = !strcmp(fallback, "1");
	if (!fallback_enabled && strcmp(fallback, "0") != 0)
		errx(EXIT_FAILURE, "invalid %s '%s': expected 0 or 1", FALLBACK_VARIABLE, fallback);
}

bool has_fallback(void)
{
	return fallback_enabled;
}

bool has_selected_ports(void)
{
	return ports_selected;
}

bool is_selected_port(__u16 port)
{
	return port_set_has(&ports, port);
}

int socket(int domain, int type, int protocol)
{
	bool is_udp = (domain == AF_INET || domain == AF_INET6) &&
		      (type & ~TYPE_FLAGS) == SOCK_DGRAM;
	int fd;

	if (domain == AF_RDS && !protocol)
		fd = REAL(socket)(get_family_or_default(), type, RDGRAM_PROTO_RDS);
	else
		fd = REAL(socket)(domain, type, protocol);
	if (ports_selected)
		set_fd_state(fd, is_udp ? FD_CONVERTIBLE : FD_FINAL);
	return fd;
}
