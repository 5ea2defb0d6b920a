// SPDX-License-Identifier: GPL-2.0
/* Socket and address helpers. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

/*
 * Open an rdgram socket with RDGRAM_RECVERR, so that a failed datagram raises POLLERR and can
 * be read with rdgram_read_report(). Exits on failure.
 */
int open_recverr_socket(void)
{
	int fd = rdgram_socket(SOCK_CLOEXEC);

	if (fd < 0 && errno == EAFNOSUPPORT && rdgram_family() >= 0)
		errx(EXIT_FAILURE,
		     "cannot open a socket: the module is loaded, but this process may not use address family %d; see 'rdgram doctor'",
		     rdgram_family());
	if (fd < 0 || set_int_option(fd, SOL_RDGRAM, RDGRAM_RECVERR, 1))
		exit_with_errno("cannot open a socket");
	return fd;
}

/*
 * Like open_recverr_socket(), but close() also cancels undelivered datagrams. The socket is bound
 * to the interface or VRF with the index @interface, unless that is 0.
 */
int open_ping_socket(unsigned int interface)
{
	const struct linger cancel_on_close = { .l_onoff = 1 };
	int fd = open_recverr_socket();

	if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &cancel_on_close, sizeof(cancel_on_close)))
		exit_with_errno("cannot set SO_LINGER");
	if (interface && set_int_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)interface))
		exit_with_errno("cannot bind to interface %u", interface);
	return fd;
}

/* Return 0 for a reply, the negative errno of an error report, or -EAGAIN for neither. */
int read_ping_result(int fd)
{
	struct rdgram_addr from = { .len = sizeof(from.in6) };
	struct rdgram_report report;

	/* A reply comes from port 0, which only the kernel can send from. */
	if (recvfrom(fd, nullptr, 0, MSG_DONTWAIT, &from.sa, &from.len) >= 0)
		return rdgram_addr_port(&from) ? -EAGAIN : 0;
	return rdgram_read_report(fd, &report) ? -errno : -report.error;
}

/* Bind @fd to the wildcard address of @family. For AF_INET6 that includes IPv4. */
int bind_any(int fd, int family, __u16 port)
{
	struct rdgram_addr any = { .in6.sin6_family = family };

	rdgram_addr_set_port(&any, port);
	return bind(fd, &any.sa, family == AF_INET6 ? sizeof(any.in6) : sizeof(any.in));
}

/* Convert ::ffff:a.b.c.d to a.b.c.d. RDS and rdma_cm do not accept mapped addresses. */
void unmap_ipv4_addr(struct rdgram_addr *addr)
{
	struct sockaddr_in in = { .sin_family = AF_INET, .sin_port = addr->in6.sin6_port };

	if (addr->sa.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&addr->in6.sin6_addr))
		return;
	in.sin_addr.s_addr = addr->in6.sin6_addr.s6_addr32[3];
	memset(addr, 0, sizeof(*addr));
	addr->in = in;
	addr->len = sizeof(in);
}

/* connect() looks up the route, and sends nothing. */
static bool has_route(const struct rdgram_addr *addr, unsigned int interface)
{
	int fd = rdgram_socket(SOCK_CLOEXEC);
	bool is_routed;

	if (fd < 0)
		return false;
	is_routed = (!interface ||
		     !set_int_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)interface)) &&
		    !connect(fd, &addr->sa, addr->len);
	close(fd);
	return is_routed;
}

/*
 * Set @addr to the first address of @name that rdgram has a route to, through @interface unless
 * that is 0. If there is none, use the first address. Returns 0, or -1 with errno set.
 */
int resolve_host(const char *name, unsigned int interface, struct rdgram_addr *addr)
{
	struct addrinfo *list = rdgram_lookup_host(name);
	const struct addrinfo *entry = list;
	int result;

	if (!list)
		return -1;
	while (entry && (rdgram_copy_addrinfo(entry, addr) || !has_route(addr, interface)))
		entry = entry->ai_next;
	result = rdgram_copy_addrinfo(entry ?: list, addr);
	freeaddrinfo(list);
	unmap_ipv4_addr(addr);
	return result;
}
