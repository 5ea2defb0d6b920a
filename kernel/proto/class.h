/* SPDX-License-Identifier: GPL-2.0 */
/* Traffic classes and their scheduler: the state that all associations of a host share. */
#ifndef RDG_PROTO_CLASS_H
#define RDG_PROTO_CLASS_H

#include "proto/wire.h"

#define RDG_MAX_WEIGHT 10000

/**
 * struct rdg_class - The settings and the rate accounting of one traffic class.
 * @tos: The type of service of its connections.
 * @weight: Its relative share of a port, 1 to RDG_MAX_WEIGHT.
 * @max_rate: Its rate limit in bytes per second, or 0 for none.
 * @reserved_rate: The @max_rate for which @next_send_ns was computed.
 * @next_send_ns: The earliest send time that is not reserved.
 * @last_request_ns: When one of its connections last requested a grant.
 *
 * The environment may change @tos, @weight and @max_rate, and then calls
 * rdg_assoc_reclassify() on each association.
 */
struct rdg_class {
	u32 tos;
	u32 weight;
	u64 max_rate;

	u64 reserved_rate;
	u64 next_send_ns;
	u64 last_request_ns;
};

/**
 * struct rdg_classes - All traffic classes of a host. Outlives the associations.
 * @lock: Guards the rate accounting, every &struct rdg_port_sched and every &struct
 *	rdg_sched_entity. Nests inside an association's lock.
 * @class: The classes.
 *
 * Traffic of class 0 without a rate limit takes @lock only on a port that other classes use.
 */
struct rdg_classes {
	spinlock_t lock;		/* guards all scheduler state */
	struct rdg_class class[RDG_CLASSES];
};

/**
 * struct rdg_port_sched_class - The state of one class on one RDMA port.
 * @waiters: Connections that wait for a grant, served round-robin.
 * @virtual_finish: The virtual time at which its last frame ends.
 * @last_request_ns: When it last requested a grant.
 * @inflight_bytes: Its part of the port's bytes in flight.
 */
struct rdg_port_sched_class {
	struct list_head waiters;
	u64 virtual_finish;
	u64 last_request_ns;
	u32 inflight_bytes;
};

/**
 * struct rdg_port_sched - The scheduler that divides one RDMA port among the classes.
 * @is_shared: A class other than 0 is active, so class 0 needs grants too.
 * @inflight_bytes: Bytes granted or in flight.
 * @virtual_time: The virtual start time of the last frame granted in order.
 * @last_progress_ns: Time of the last completion, or when @inflight_bytes became non-zero.
 * @class: The state of each class.
 *
 * Guarded by the lock of &struct rdg_classes. The environment keeps it until the port's
 * connections are closed.
 */
struct rdg_port_sched {
	bool is_shared;
	u32 inflight_bytes;
	u64 virtual_time;
	u64 last_progress_ns;
	struct rdg_port_sched_class class[RDG_CLASSES];
};

/**
 * struct rdg_sched_entity - A connection's state in its port's scheduler.
 * @port_sched: The scheduler. The environment sets it before the connection is up.
 * @node: On the waiters of its class, while @requested_frames is not 0.
 * @requested_frames: Frames for which it waits for a grant.
 * @granted_frames: Frames that it may send.
 * @inflight_bytes: Its part of the port's bytes in flight, including @granted_frames.
 * @reserved_bytes: Bytes reserved under its class's rate limit.
 * @reserved_rate: The rate at which they were reserved.
 * @reserved_send_ns: When they may be sent.
 * @is_active: It may hold requests, grants or a reservation. Guarded by the association's lock.
 * @is_unconstrained: At its last request, its class had no rate limit and was alone on the port.
 *	Guarded by the association's lock.
 */
struct rdg_sched_entity {
	struct rdg_port_sched *port_sched;
	struct list_head node;
	u32 requested_frames;
	u32 granted_frames;
	u32 inflight_bytes;
	u32 reserved_bytes;
	u64 reserved_rate;
	u64 reserved_send_ns;
	bool is_active;
	bool is_unconstrained;
};

/**
 * struct rdg_rate_control - Moves one socket between classes to maintain a target rate.
 * @target_rate: The target, in bytes per second.
 * @base_class: The class that the socket was given. It is never demoted below that.
 * @class: Its current class.
 * @below_target_count: Consecutive samples below @target_rate.
 * @demotable_count: Consecutive samples for which a lower class would have been enough.
 * @demotion_backoff_shift: Number of demotions that had to be undone.
 * @last_demotion_ns: Time of the last demotion, or 0 after a promotion.
 *
 * The environment serializes access to it.
 */
struct rdg_rate_control {
	u64 target_rate;
	u8 base_class;
	u8 class;
	u8 below_target_count;
	u16 demotable_count;
	u8 demotion_backoff_shift;
	u64 last_demotion_ns;
};

#define RDG_RATE_CONTROL_PERIOD_MS 100

void rdg_classes_init(struct rdg_classes *classes);
void rdg_port_sched_init(struct rdg_port_sched *port);
void rdg_rate_control_update(struct rdg_rate_control *control, struct rdg_classes *classes,
			     u8 allowed_classes, u64 rate, bool backlogged);

#endif
