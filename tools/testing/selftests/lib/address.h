/* SPDX-License-Identifier: GPL-2.0 */
/* IPv4 and IPv6 socket addresses. */
#ifndef SELFTEST_ADDRESS_H
#define SELFTEST_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

union address {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Aborts if @text is invalid. A link-local address gets the scope of eth0, the first rail. */
union address parse_address(const char *text, unsigned int port);
union address replace_port(union address addr, unsigned int port);
unsigned int get_port(const union address *addr);
socklen_t get_address_size(const union address *addr);
/* Prints both addresses if they differ. */
bool is_same_address(union address expected, union address actual);

#endif
