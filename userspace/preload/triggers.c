// SPDX-License-Identifier: MIT
/* Wrappers for the calls that take a port, and so may trigger a conversion. */
#include <string.h>
#include <sys/param.h>

#include "preload.h"

static bool is_multicast_or_broadcast(const struct rdgram_addr *addr)
{
	const struct in6_addr *ip6 = &addr->in6.sin6_addr;
	in_addr_t ip4 = addr->in.sin_addr.s_addr;

	if (addr->sa.sa_family == AF_INET6) {
		if (!IN6_IS_ADDR_V4MAPPED(ip6))
			return IN6_IS_ADDR_MULTICAST(ip6);
		ip4 = ip6->s6_addr32[3];
	}
	return IN_MULTICAST(ntohl(ip4)) || ip4 == INADDR_BROADCAST;
}

/* Return true if using the address @name converts a UDP socket. @name is then copied to @addr. */
static bool parse_trigger_address(const struct sockaddr *name, socklen_t len,
				  struct rdgram_addr *addr)
{
	if (!has_selected_ports() || !name || len < sizeof(addr->in) ||
	    (name->sa_family != AF_INET && name->sa_family != AF_INET6))
		return false;
	*addr = (struct rdgram_addr){ .len = MIN(len, sizeof(addr->in6)) };
	memcpy(&addr->in6, name, addr->len);
	return is_selected_port(rdgram_addr_port(addr)) && !is_multicast_or_broadcast(addr);
}

/* Convert @fd if the destination @name requires it. Returns 0, or -1 with errno set. */
static int convert_before_send(int fd, const struct sockaddr *name, socklen_t len)
{
	struct rdgram_addr to;

	if (get_fd_state(fd) == FD_FINAL || !parse_trigger_address(name, len, &to))
		return 0;
	return MIN(convert_udp_socket(fd, nullptr, true), 0);
}

/* Others will send to the port that a bind to port 0 has got, if the program tells them. */
static int convert_after_bind(int fd)
{
	struct rdgram_addr local, trigger;

	if (!has_selected_ports() || get_local_address(fd, &local) ||
	    !parse_trigger_address(&local.sa, local.len, &trigger))
		return 0;
	return MIN(convert_udp_socket(fd, nullptr, false), 0);
}

int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct rdgram_addr local;
	int converted = 0;

	if (has_fallback() && get_rdgram_protocol(fd) == RDGRAM_PROTO_RDS)
		return bind_with_rds_fallback(fd, addr.__sockaddr__, len);
	if (parse_trigger_address(addr.__sockaddr__, len, &local))
		converted = convert_udp_socket(fd, &local, false);
	if (converted)
		return MIN(converted, 0);
	return REAL(bind)(fd, addr, len) ? -1 : convert_after_bind(fd);
}

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct rdgram_addr to;

	if (parse_trigger_address(addr.__sockaddr__, len, &to) &&
	    convert_udp_socket(fd, nullptr, false) < 0)
		return -1;
	return REAL(connect)(fd, addr, len);
}

ssize_t sendto(int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,
	       socklen_t len)
{
	if (convert_before_send(fd, addr.__sockaddr__, len))
		return -1;
	return REAL(sendto)(fd, buf, n, flags, addr, len);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	if (convert_before_send(fd, message->msg_name, message->msg_namelen))
		return -1;
	return REAL(sendmsg)(fd, message, flags);
}

int sendmmsg(int fd, struct mmsghdr *messages, unsigned int len, int flags)
{
	for (struct mmsghdr *message = messages; message < messages + len; message++)
		if (convert_before_send(fd, message->msg_hdr.msg_name,
					message->msg_hdr.msg_namelen))
			return -1;
	return REAL(sendmmsg)(fd, messages, len, flags);
}
