/* SPDX-License-Identifier: GPL-2.0 */
/* Model of groups: publishing and subscribing applications, and the environment's group hooks. */
#ifndef MODEL_GROUP_H
#define MODEL_GROUP_H

#include "model.h"

/* Per node. A datagram's tag is publisher index << PUBLISHER_SHIFT | datagram number. */
#define MAX_PUBLISHERS	4
#define PUBLISHER_SHIFT	24

/* The record of one datagram that was sent to a group. */
struct publication {
	u64 sent_at_ns;
	u64 deadline_ns;
	u32 len;
	u32 expired_nodes;	/* bitmap of nodes for which its deadline expired */
};

/* An application that writes from one socket to one group. */
struct publisher {
	struct node *node;
	u32 index;
	u16 group_port;
	struct list_head flows;
	struct event write_event;
	struct publication *publications;
	u32 publication_count;
	u32 failed_count;
	int last_error;
	u32 remaining_count;	/* datagrams still to write */
	u32 min_len;
	u32 max_len;
	u64 interval_ns;
	u64 deadline_ns;
	u32 sndbuf;
	u32 timeout_ms;
	u32 member_timeout_ms;
	bool continue_on_op_error;
};

enum member_state {
	MEMBER_NOT_JOINED,
	MEMBER_JOINING,
	MEMBER_JOINED,	/* the join call has returned */
};

/* A datagram in a member's receive queue. */
struct clone {
	struct list_head node;
	u64 delivered_at_ns;
	u32 truesize;
};

/* A member's progress through the datagram numbers of one publisher. */
struct member_cursor {
	u32 next_number;	/* the lowest that may still arrive */
	u32 first_expected;	/* the first that was sent after the join returned */
};

/* An application that joins and reads one group of @source. */
struct member {
	struct rdg_member core;
	struct list_head node_link;
	struct node *node;
	struct node *source;
	u16 group_port;
	enum member_state state;
	struct event wake_event;
	struct list_head unread;	/* of clones */
	u64 unread_bytes;
	u64 max_unread_bytes;		/* may be exceeded by one datagram */
	u32 max_truesize;
	u32 rcvbuf;
	u64 interval_ns;
	bool stopped;
	bool in_cgroup;
	struct member_cursor cursors[MAX_PUBLISHERS];
	/* time of the last gap error since the join returned, or 0 */
	u64 notified_at_ns;
	u32 gap_count;
	u64 received_count;
	int last_error;			/* the error that it was dropped with */
};

/* A receiving node's state for one group, shared by its members. */
struct subscription {
	struct rdg_subscription core;
	struct peer *peer;
	struct sim_socket *socket;
	int limit;
	struct event work;
	bool is_urgent;
	bool alloc_failed;
	u64 delivered_at_ns;
};

/* The source's state for one subscription. */
struct subscriber {
	struct rdg_subscriber core;
	struct list_head node_link;
	struct peer *peer;
};

/* All group state of one node. */
struct node_groups {
	struct node *node;
	struct publisher *publishers[MAX_PUBLISHERS];
	u32 publisher_count;
	struct list_head members;
	struct list_head subscribers;
	struct sim_socket *control;	/* receives control messages; NULL until needed */
	struct event control_work;
	u32 drop_notice_count;		/* RDG_GROUP_DROPPED messages received */
};

/* group.c */
struct node_groups *groups_get(struct node *node);
void groups_stop(struct node *node);
void groups_resume(struct node *node);
void groups_free(struct node *node);

/* control.c */
struct sim_socket *control_get_socket(struct node *node);
void control_wake(struct node *node);
void control_run(struct event *event);
bool control_send(struct peer *peer, const struct rdg_wire_group_msg *message);
void control_handle(struct peer *peer, const struct rdg_wire_group_msg *message);

/* publisher.c */
struct publisher *publisher_new(struct node *node, u16 group_port);
void publisher_write(struct publisher *publisher, u32 count);
void publisher_cancel(struct publisher *publisher);
void publisher_close(struct publisher *publisher);

/* subscription_worker.c */
struct subscription *subscription_get(struct peer *peer, u16 group_port);
struct sim_socket *subscription_find_socket(struct peer *peer, __be32 handle);
struct cgroup *subscription_get_cgroup(struct subscription *subscription);
void subscription_run_fanout(struct subscription *subscription);
void subscription_free(struct subscription *subscription);

/* member.c */
struct member *member_new(struct node *node, struct node *source, u16 group_port);
void member_join(struct member *member);
void member_leave(struct member *member);
void member_set_stopped(struct member *member, bool stopped);
void member_resize(struct member *member, u32 rcvbuf);

/* group_checker.c */
void member_check_delivery(struct member *member, const struct datagram *datagram);
void member_check_drop(const struct member *member, int error);
void member_require_up_to_date(const struct member *member);

static inline struct subscription *to_subscription(struct rdg_subscription *core)
{
	return container_of(core, struct subscription, core);
}

static inline struct member *to_member(const struct rdg_member *core)
{
	return container_of(core, struct member, core);
}

#endif
