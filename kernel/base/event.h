/* SPDX-License-Identifier: GPL-2.0 */
/* Multicast events of the generic netlink family. */
#ifndef RDG_BASE_EVENT_H
#define RDG_BASE_EVENT_H

#include <linux/rdgram_netlink.h>

#include "base/addr.h"

struct genl_family;

/**
 * struct rdg_event_socket - How an event identifies a user's socket.
 * @inode: The socket's inode number, or 0 if the event concerns no socket.
 * @uid: The user who created the socket.
 */
struct rdg_event_socket {
	unsigned long inode;
	kuid_t uid;
};

/**
 * struct rdg_event - The attributes of an event. Those that are NULL or 0 are omitted.
 * @type: What happened.
 * @local: This host's address.
 * @remote: The other host's address.
 * @group: A group's address and port.
 * @socket: The socket that it happened to.
 * @class: A connection's traffic class.
 * @datagrams: The number of datagrams that are affected.
 * @error: A positive errno.
 */
struct rdg_event {
	enum rdgram_event type;
	const struct rdg_addr *local;
	const struct rdg_addr *remote;
	const struct rdg_addr *group;
	struct rdg_event_socket socket;
	u8 class;
	u64 datagrams;
	int error;
};

void rdg_event_emit(struct net *net, const struct rdg_event *event);
void rdg_event_emit_for_host(struct net *net, enum rdgram_event type, const struct rdg_addr *host);
void rdg_events_set_family(const struct genl_family *registered_family);

#endif
