// SPDX-License-Identifier: GPL-2.0
/* Sets RDGRAM_WATCH and RDGRAM_UNWATCH, and reads peer events from the error queue. */
#include <string.h>

#include "host.h"
#include "sock.h"
#include "watch.h"

int try_watch(int fd, union address host)
{
	return get_errno(setsockopt(fd, SOL_RDGRAM, RDGRAM_WATCH, &host, get_address_size(&host)));
}

int try_unwatch(int fd, union address host)
{
	return get_errno(setsockopt(fd, SOL_RDGRAM, RDGRAM_UNWATCH, &host,
				    get_address_size(&host)));
}

int dequeue_event(int fd, union address *host)
{
	struct cmsghdr control[4];
	struct msghdr msg = {
		.msg_name = host, .msg_namelen = sizeof(*host),
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	const void *cmsg_data;
	int event = 0;

	if (recvmsg(fd, &msg, MSG_ERRQUEUE) || !(msg.msg_flags & MSG_ERRQUEUE))
		return 0;
	cmsg_data = find_cmsg(&msg, SOL_RDGRAM, RDGRAM_CMSG_PEER_EVENT, sizeof(__u32));
	if (cmsg_data)
		memcpy(&event, cmsg_data, sizeof(event));
	return event;
}
