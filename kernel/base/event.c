// SPDX-License-Identifier: GPL-2.0
/* Multicast events of the generic netlink family. */
#include "base/event.h"
#include "base/netlink.h"

#define EVENTS_GROUP	0
#define EVENT_BYTES	256

static const struct genl_family *family __ro_after_init;

static int put_socket_id(struct sk_buff *skb, const struct net *net, const struct rdg_event *event)
{
	if (rdg_nla_put_u64(skb, RDGRAM_A_EVENT_INODE, event->socket.inode))
		return -EMSGSIZE;
	return nla_put_u32(skb, RDGRAM_A_EVENT_UID,
			   from_kuid_munged(net->user_ns, event->socket.uid));
}

static int put_event(struct sk_buff *skb, const struct net *net, const struct rdg_event *event)
{
	void *header = genlmsg_put(skb, 0, 0, family, 0, RDGRAM_CMD_EVENT_NTF);

	if (!header || nla_put_u32(skb, RDGRAM_A_EVENT_TYPE, event->type) ||
	    (event->local && rdg_nla_put_addr(skb, RDGRAM_A_EVENT_LOCAL, event->local)) ||
	    (event->remote && rdg_nla_put_addr(skb, RDGRAM_A_EVENT_REMOTE, event->remote)) ||
	    (event->group && rdg_nla_put_addr(skb, RDGRAM_A_EVENT_GROUP, event->group)) ||
	    (event->class && nla_put_u32(skb, RDGRAM_A_EVENT_CLASS, event->class)) ||
	    (event->socket.inode && put_socket_id(skb, net, event)) ||
	    (event->datagrams &&
	     rdg_nla_put_u64(skb, RDGRAM_A_EVENT_DATAGRAMS, event->datagrams)) ||
	    (event->error && nla_put_u32(skb, RDGRAM_A_EVENT_CAUSE, event->error)))
		return -EMSGSIZE;
	genlmsg_end(skb, header);
	return 0;
}

/**
 * rdg_event_emit() - Multicast an event to a namespace's netlink listeners.
 * @net: The namespace.
 * @event: The event.
 *
 * Listeners get ENOBUFS if the message cannot be allocated.
 *
 * Context: Does not sleep, and allocates nothing unless there is a listener.
 */
void rdg_event_emit(struct net *net, const struct rdg_event *event)
{
	struct sk_buff *skb;

	if (!genl_has_listeners(family, net, EVENTS_GROUP))
		return;
	skb = genlmsg_new(EVENT_BYTES, GFP_ATOMIC | __GFP_NOWARN);
	if (skb && !put_event(skb, net, event)) {
		genlmsg_multicast_netns(family, net, skb, 0, EVENTS_GROUP, GFP_ATOMIC);
		return;
	}
	nlmsg_free(skb);
	genl_set_err(family, net, 0, EVENTS_GROUP, -ENOBUFS);
}

/**
 * rdg_event_emit_for_host() - Multicast an event whose only attribute is a remote host.
 * @net: The namespace.
 * @type: The event's type.
 * @host: The host. Its port is ignored.
 */
void rdg_event_emit_for_host(struct net *net, enum rdgram_event type, const struct rdg_addr *host)
{
	struct rdg_addr remote = rdg_addr_make(&host->ip, host->scope_id, 0);

	rdg_event_emit(net, &(struct rdg_event){ .type = type, .remote = &remote });
}

/**
 * rdg_events_set_family() - Name the family that carries the events.
 * @registered_family: Stays registered for as long as events can be emitted.
 *
 * Context: Module initialization.
 */
void rdg_events_set_family(const struct genl_family *registered_family)
{
	family = registered_family;
}
