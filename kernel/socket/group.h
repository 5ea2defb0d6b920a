/* SPDX-License-Identifier: GPL-2.0 */
/* The sockets' side of groups. proto/group.h has the protocol's. */
#ifndef RDG_SOCKET_GROUP_H
#define RDG_SOCKET_GROUP_H

#include "proto/group.h"
#include "socket/sock.h"

/**
 * struct rdg_relay - A subscription to a group, and the kernel socket that receives for it
 * @subscription: the protocol's state
 * @is_closed: @subscription is closed, and @work must not be queued again
 * @route_check_pending: an address has moved, so @work must look up the route again
 * @refs: one for @work, and one for each membership
 * @peer: the group's source; holds a reference
 * @rs: the kernel socket that queues datagrams until they are delivered to the members
 * @user: the user who opened the relay, and is charged for the subscription
 * @binding: the local address and interface of the first join
 * @group: the group's address and port
 * @join_wait: for joins that wait for the source's confirmation
 * @work: sends control messages, delivers datagrams and drops slow members
 *
 * The lock of @peer guards @subscription and the two flags. @work closes the relay and
 * drops its reference once there are no members.
 */
struct rdg_relay {
	struct rdg_subscription subscription;
	bool is_closed;
	bool route_check_pending;
	refcount_t refs;
	struct rdg_peer *peer;
	struct rdg_sock *rs;
	struct rdg_user *user;
	struct rdg_binding binding;
	struct rdg_addr group;
	wait_queue_head_t join_wait;
	struct delayed_work work;
};

/**
 * struct rdg_membership - One socket's membership of a group
 * @member: the protocol's state
 * @account: charged for the unread datagrams
 * @has_joined: the join has succeeded, so errors are reported through the socket
 * @refs: one for the socket's list, and one for each unread datagram
 * @relay: delivers the group's datagrams; holds a reference
 * @rs: the socket, which outlives the membership
 * @id: index in the table of memberships, while @sock_node is linked
 * @sock_node: in the socket's groups.memberships, under its state_lock
 *
 * The lock of the relay's peer guards @member and @has_joined. The last
 * rdg_membership_put() frees the membership.
 */
struct rdg_membership {
	struct rdg_member member;
	struct rdg_buf_account account;
	bool has_joined;
	refcount_t refs;
	struct rdg_relay *relay;
	struct rdg_sock *rs;
	u32 id;
	struct list_head sock_node;
};

/**
 * struct rdg_subscriber_info - A copy of a subscriber's addresses, for netlink dumps
 * @group: the group's address and port
 * @source: the local address to which it subscribed
 * @host: the subscriber's address
 */
struct rdg_subscriber_info {
	struct rdg_addr group;
	struct rdg_addr source;
	struct rdg_addr host;
};

static inline struct rdg_relay *rdg_relay(const struct rdg_subscription *subscription)
{
	return container_of(subscription, struct rdg_relay, subscription);
}

static inline struct rdg_membership *rdg_membership(const struct rdg_member *member)
{
	return container_of(member, struct rdg_membership, member);
}

/* group_member.c */
int rdg_ip_setsockopt(struct rdg_sock *rs, int level, int name, sockptr_t value, unsigned int len);
void rdg_groups_leave_all(struct rdg_sock *rs);
void rdg_groups_finish_fanout(struct rdg_sock *rs);
struct rdg_membership *rdg_membership_get_next(struct net *net, unsigned long *id);
void rdg_membership_put(struct rdg_membership *membership);

/* group_control.c */
int rdg_group_send_control(struct rdg_peer *peer, const struct rdg_wire_group_msg *message);
void rdg_subscribers_send_notifications(struct work_struct *work);
void rdg_group_receive_control(struct net *net, const struct rdg_buf *buf);

/* group_relay.c */
int rdg_relay_add_member(struct rdg_membership *membership, const struct rdg_binding *binding,
			 const struct rdg_addr *group, const struct rdg_addr *source);
int rdg_relay_run_fanout(struct rdg_relay *relay);
void rdg_relays_reroute(struct rdg_peer *peer);
void rdg_relay_put(struct rdg_relay *relay);

/* group_send.c */
bool rdg_subscriber_get_next(struct net *net, unsigned long *id, struct rdg_subscriber_info *info);
int rdg_subscribers_init(void);
void rdg_subscribers_exit(void);

#endif
