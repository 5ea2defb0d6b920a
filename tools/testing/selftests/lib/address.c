// SPDX-License-Identifier: GPL-2.0
/* Parsing and comparison of IPv4 and IPv6 socket addresses. */
#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "address.h"
#include "host.h"

union address parse_address(const char *text, unsigned int port)
{
	union address addr = { .v6.sin6_family = AF_INET6 };

	if (inet_pton(AF_INET, text, &addr.v4.sin_addr))
		addr.sa.sa_family = AF_INET;
	else
		check_true(inet_pton(AF_INET6, text, &addr.v6.sin6_addr) == 1);
	if (IN6_IS_ADDR_LINKLOCAL(&addr.v6.sin6_addr))
		addr.v6.sin6_scope_id = if_nametoindex("eth0");
	return replace_port(addr, port);
}

/* sin_port and sin6_port have the same offset. */
union address replace_port(union address addr, unsigned int port)
{
	addr.v4.sin_port = htons(port);
	return addr;
}

unsigned int get_port(const union address *addr)
{
	return ntohs(addr->v4.sin_port);
}

socklen_t get_address_size(const union address *addr)
{
	return addr->sa.sa_family == AF_INET ? sizeof(addr->v4) : sizeof(addr->v6);
}

static void print_address(const char *label, const union address *addr)
{
	bool v4 = addr->sa.sa_family == AF_INET;
	const void *host = v4 ? (const void *)&addr->v4.sin_addr : &addr->v6.sin6_addr;
	char text[INET6_ADDRSTRLEN] = "?";

	inet_ntop(addr->sa.sa_family, host, text, sizeof(text));
	fprintf(stderr, "# %s %s scope %u port %u\n", label, text, v4 ? 0 : addr->v6.sin6_scope_id,
		get_port(addr));
}

/* Padding is compared too, because the kernel must zero it. */
bool is_same_address(union address expected, union address actual)
{
	if (!memcmp(&expected.sa, &actual.sa, get_address_size(&expected)))
		return true;
	print_address("expected", &expected);
	print_address("  actual", &actual);
	return false;
}
