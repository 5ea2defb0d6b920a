// SPDX-License-Identifier: GPL-2.0
/* Joins and leaves groups with the MCAST_*_SOURCE_GROUP options. */
#include <string.h>

#include "group.h"
#include "host.h"

union address get_group_address(union address source)
{
	if (source.sa.sa_family == AF_INET)
		return parse_address("233.252.0.1", GROUP_PORT);
	if (IN6_IS_ADDR_V4MAPPED(&source.v6.sin6_addr))
		return parse_address("::ffff:233.252.0.1", GROUP_PORT);
	return parse_address("ff3e::db8:0:1", GROUP_PORT);
}

static int set_membership(int fd, int option, union address group, union address source)
{
	int level = group.sa.sa_family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
	struct group_source_req request = {};

	memcpy(&request.gsr_group, &group, sizeof(group));
	memcpy(&request.gsr_source, &source, sizeof(source));
	return get_errno(setsockopt(fd, level, option, &request, sizeof(request)));
}

int try_join(int fd, union address group, union address source)
{
	return set_membership(fd, MCAST_JOIN_SOURCE_GROUP, group, source);
}

int try_leave(int fd, union address group, union address source)
{
	return set_membership(fd, MCAST_LEAVE_SOURCE_GROUP, group, source);
}
