// SPDX-License-Identifier: MIT
/* Copying socket options during a conversion, and reporting the family that the program chose. */
#include <errno.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "preload.h"

/* The longest value is that of IP_OPTIONS. */
struct option_value {
	char bytes[40];
	socklen_t len;
};

/* What a program can set on a UDP socket and read back, except for those in restrictions.c. */
static const int socket_options[] = {
	SO_BROADCAST, SO_BUSY_POLL, SO_DONTROUTE, SO_LINGER, SO_MARK, SO_MAX_PACING_RATE,
	SO_NO_CHECK, SO_PEEK_OFF, SO_PRIORITY, SO_RCVTIMEO, SO_REUSEADDR, SO_RXQ_OVFL, SO_SNDTIMEO,
	SO_TIMESTAMP, SO_TIMESTAMPING, SO_TIMESTAMPNS, SO_TXTIME,
};

static const int ip_options[] = {
	IP_FREEBIND, IP_MINTTL, IP_MTU_DISCOVER, IP_MULTICAST_ALL, IP_MULTICAST_IF,
	IP_MULTICAST_LOOP, IP_MULTICAST_TTL, IP_OPTIONS, IP_PKTINFO, IP_RECVERR, IP_RECVFRAGSIZE,
	IP_RECVOPTS, IP_RECVORIGDSTADDR, IP_RECVTOS, IP_RECVTTL, IP_RETOPTS, IP_TOS, IP_TRANSPARENT,
	IP_TTL, IP_UNICAST_IF,
};

static const int ipv6_options[] = {
	IPV6_2292PKTINFO, IPV6_DONTFRAG, IPV6_MINHOPCOUNT, IPV6_MTU_DISCOVER, IPV6_MULTICAST_ALL,
	IPV6_MULTICAST_HOPS, IPV6_MULTICAST_IF, IPV6_MULTICAST_LOOP, IPV6_RECVDSTOPTS, IPV6_RECVERR,
	IPV6_RECVHOPLIMIT, IPV6_RECVHOPOPTS, IPV6_RECVORIGDSTADDR, IPV6_RECVPATHMTU,
	IPV6_RECVPKTINFO, IPV6_RECVRTHDR, IPV6_RECVTCLASS, IPV6_TCLASS, IPV6_UNICAST_HOPS,
	IPV6_UNICAST_IF,
};

static const int udp_options[] = { UDP_CORK, UDP_GRO, UDP_SEGMENT };
static const int rds_options[] = { RDS_CONG_MONITOR, RDS_RECVERR, SO_RDS_TRANSPORT };

static const struct option_level {
	int level;
	const int *names;
	size_t count;
} levels[] = {
	{ SOL_SOCKET, socket_options, ARRAY_SIZE(socket_options) },
	{ SOL_IP, ip_options, ARRAY_SIZE(ip_options) },
	{ SOL_IPV6, ipv6_options, ARRAY_SIZE(ipv6_options) },
	{ SOL_UDP, udp_options, ARRAY_SIZE(udp_options) },
	{ SOL_RDS, rds_options, ARRAY_SIZE(rds_options) },
};

/* Return the kernel's value of an int option, without emulation, or -1. */
int get_int_option(int fd, int level, int name)
{
	socklen_t len = sizeof(int);
	int value;

	return REAL(getsockopt)(fd, level, name, &value, &len) ? -1 : value;
}

/* An option that cannot be read has a length of 0. */
static struct option_value read_option(int fd, int level, int name)
{
	struct option_value value = { .len = sizeof(value.bytes) };

	if (REAL(getsockopt)(fd, level, name, value.bytes, &value.len))
		value.len = 0;
	return value;
}

/* Copy the options of @level whose values differ from those of the unused @default_fd. */
static int copy_level(int fd, int default_fd, int new_fd, const struct option_level *level)
{
	for (const int *name = level->names; name < level->names + level->count; name++) {
		struct option_value value = read_option(fd, level->level, *name);
		struct option_value initial = read_option(default_fd, level->level, *name);

		if (value.len && memcmp(value.bytes, initial.bytes, value.len) != 0 &&
		    setsockopt(new_fd, level->level, *name, value.bytes, value.len))
			return -1;
	}
	return 0;
}

/* Copy a buffer size if it exceeds that of @new_fd. The kernel doubles the value that is set. */
static void copy_buffer_size(int fd, int new_fd, int name, int forced_name)
{
	int size = get_int_option(fd, SOL_SOCKET, name);

	if (size > get_int_option(new_fd, SOL_SOCKET, name) &&
	    set_int_option(new_fd, SOL_SOCKET, forced_name, size / 2))
		set_int_option(new_fd, SOL_SOCKET, name, size / 2);
}

/* Linux 6.1 lets only some families have these two at SOL_SOCKET. */
static int copy_renamed_option(int fd, int new_fd, int name, int rdgram_name)
{
	return get_int_option(fd, SOL_SOCKET, name) > 0 && get_rdgram_protocol(new_fd) >= 0 ?
	       set_int_option(new_fd, SOL_RDGRAM, rdgram_name, 1) : 0;
}

int copy_options(int fd, int new_fd)
{
	int default_fd = REAL(socket)(get_int_option(fd, SOL_SOCKET, SO_DOMAIN),
				      SOCK_DGRAM | SOCK_CLOEXEC,
				      get_int_option(fd, SOL_SOCKET, SO_PROTOCOL));
	int err = default_fd < 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(levels); i++)
		err = copy_level(fd, default_fd, new_fd, &levels[i]);
	close_preserving_errno(default_fd);
	if (err || copy_renamed_option(fd, new_fd, SO_REUSEPORT, RDGRAM_REUSEPORT) ||
	    copy_renamed_option(fd, new_fd, SO_ZEROCOPY, RDGRAM_ZEROCOPY))
		return -1;
	copy_buffer_size(fd, new_fd, SO_SNDBUF, SO_SNDBUFFORCE);
	copy_buffer_size(fd, new_fd, SO_RCVBUF, SO_RCVBUFFORCE);
	return 0;
}

int get_rdgram_protocol(int fd)
{
	int error = errno, protocol = -1;

	if (get_int_option(fd, SOL_SOCKET, SO_DOMAIN) == get_family_or_default())
		protocol = get_int_option(fd, SOL_SOCKET, SO_PROTOCOL);
	errno = error;
	return protocol;
}

static int get_address_family(int fd)
{
	struct rdgram_addr local = { .len = sizeof(local.in6) };

	getsockname(fd, &local.sa, &local.len);
	return local.sa.sa_family;
}

/* Report the SO_DOMAIN or SO_PROTOCOL that the program requested, instead of rdgram's. */
int getsockopt(int fd, int level, int name, void *optval, socklen_t *len)
{
	int result = REAL(getsockopt)(fd, level, name, optval, len), value;

	if (result || level != SOL_SOCKET || (name != SO_DOMAIN && name != SO_PROTOCOL))
		return result;
	switch (get_rdgram_protocol(fd)) {
	case RDGRAM_PROTO_RDS:
		value = name == SO_DOMAIN ? AF_RDS : 0;
		break;
	case RDGRAM_PROTO_UDP:
		value = name == SO_DOMAIN ? get_address_family(fd) : IPPROTO_UDP;
		break;
	default:
		return 0;
	}
	memcpy(optval, &value, *len);
	return 0;
}
