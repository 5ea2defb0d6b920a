// SPDX-License-Identifier: MIT
/* Conversion between socket addresses and text. */
#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "internal.h"

static void set_errno_from_gai(int gai_error)
{
	if (gai_error == EAI_MEMORY)
		errno = ENOMEM;
	else if (gai_error == EAI_OVERFLOW)
		errno = ENOSPC;
	else if (gai_error != EAI_SYSTEM)
		errno = ENXIO;
}

static bool is_missing_scope(const struct rdgram_addr *addr)
{
	return addr->sa.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&addr->in6.sin6_addr) &&
	       !addr->in6.sin6_scope_id;
}

/* Return the addresses of @host, reachable ones first. Free them with freeaddrinfo(). */
struct addrinfo *rdgram_lookup_host(const char *host)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct addrinfo *list;
	int err = getaddrinfo(host, nullptr, &hints, &list);

	if (err) {
		set_errno_from_gai(err);
		return nullptr;
	}
	return list;
}

/* Copy @entry to @addr. A link-local address with no scope is copied, but gives EDESTADDRREQ. */
int rdgram_copy_addrinfo(const struct addrinfo *entry, struct rdgram_addr *addr)
{
	memset(addr, 0, sizeof(*addr));
	memcpy(&addr->in6, entry->ai_addr, entry->ai_addrlen);
	addr->len = entry->ai_addrlen;
	if (is_missing_scope(addr)) {
		errno = EDESTADDRREQ;
		return -1;
	}
	return 0;
}

int rdgram_resolve(const char *host, __u16 port, struct rdgram_addr *addr)
{
	struct addrinfo *list = rdgram_lookup_host(host);
	int result;

	if (!list)
		return -1;
	result = rdgram_copy_addrinfo(list, addr);
	freeaddrinfo(list);
	rdgram_addr_set_port(addr, port);
	return result;
}

__u16 rdgram_addr_port(const struct rdgram_addr *addr)
{
	return ntohs(addr->sa.sa_family == AF_INET6 ? addr->in6.sin6_port : addr->in.sin_port);
}

void rdgram_addr_set_port(struct rdgram_addr *addr, __u16 port)
{
	if (addr->sa.sa_family == AF_INET6)
		addr->in6.sin6_port = htons(port);
	else
		addr->in.sin_port = htons(port);
}

const char *rdgram_addr_format(const struct rdgram_addr *addr, char *buf, size_t size)
{
	int err = getnameinfo(&addr->sa, addr->len, buf, size, nullptr, 0, NI_NUMERICHOST);

	if (err) {
		set_errno_from_gai(err);
		return nullptr;
	}
	return buf;
}
