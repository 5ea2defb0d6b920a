// SPDX-License-Identifier: GPL-2.0
/*
 * The transmit scheduler: which connection of an RDMA port sends the next frame.
 *
 * A device serves its queue pairs equally, so weights can apply only to frames that are not
 * yet posted. While classes compete, a port has few bytes in flight, and each completion
 * grants a frame to the class that is furthest behind its share (start-time fair queueing).
 * Under a rate limit, each frame also reserves its send time.
 */
#include "proto/internal.h"

#define ONE_SECOND_NS		(1000 * RDG_MS)
/* A class that has requested no grant for this long no longer competes. */
#define ACTIVE_TIMEOUT_NS	(250 * RDG_MS)
/* Unused time that a rate-limited class may catch up on, since timers are coarse. */
#define MAX_BURST_NS		(20 * RDG_MS)
/* A port that completes nothing for this long is assumed to be blocked by a dead peer. */
#define STALL_TIMEOUT_NS	(20 * RDG_MS)
#define WEIGHT_SCALE		16384

/**
 * rdg_classes_init() - Initialize the traffic classes, with weight 2^n for class n.
 * @classes: The traffic classes.
 *
 * Context: Needs no lock.
 */
void rdg_classes_init(struct rdg_classes *classes)
{
	int i;

	memset(classes, 0, sizeof(*classes));
	spin_lock_init(&classes->lock);
	for (i = 0; i < RDG_CLASSES; i++)
		classes->class[i].weight = BIT(i);
}

/**
 * rdg_port_sched_init() - Initialize the scheduler of an RDMA port.
 * @port: The scheduler.
 *
 * Context: Needs no lock.
 */
void rdg_port_sched_init(struct rdg_port_sched *port)
{
	int i;

	memset(port, 0, sizeof(*port));
	for (i = 0; i < RDG_CLASSES; i++)
		INIT_LIST_HEAD(&port->class[i].waiters);
}

static struct rdg_class *get_class(const struct rdg_conn *conn)
{
	return &conn->assoc->classes->class[conn->class];
}

static u64 get_virtual_cost(const struct rdg_conn *conn, u32 bytes)
{
	return div64_u64((u64)bytes * WEIGHT_SCALE, READ_ONCE(get_class(conn)->weight));
}

static u64 get_send_time_ns(u32 bytes, u64 rate)
{
	return div64_u64(bytes * ONE_SECOND_NS, rate);
}

/* A bit for each class that has recently requested a grant on @port. */
static u32 get_active_classes(const struct rdg_port_sched *port, u64 now_ns)
{
	u32 classes = 0;
	int i;

	for (i = 0; i < RDG_CLASSES; i++)
		if (port->class[i].last_request_ns &&
		    port->class[i].last_request_ns + ACTIVE_TIMEOUT_NS > now_ns)
			classes |= BIT(i);
	return classes;
}

static struct rdg_conn *find_next_waiter(const struct rdg_port_sched *port)
{
	const struct rdg_port_sched_class *class, *best = NULL;

	for (class = port->class; class < port->class + RDG_CLASSES; class++)
		if (!list_empty(&class->waiters) &&
		    (!best || class->virtual_finish <= best->virtual_finish))
			best = class;
	return best ? list_first_entry(&best->waiters, struct rdg_conn, sched.node) : NULL;
}

static void add_inflight_bytes(struct rdg_conn *conn, s32 bytes)
{
	conn->sched.inflight_bytes += bytes;
	conn->sched.port_sched->inflight_bytes += bytes;
	conn->sched.port_sched->class[conn->class].inflight_bytes += bytes;
}

/* A class that uses less than its share need not queue behind those that use more. */
static bool is_below_share(const struct rdg_conn *conn)
{
	const struct rdg_port_sched *port = conn->sched.port_sched;
	const struct rdg_port_sched_class *class = &port->class[conn->class];

	return class->inflight_bytes < conn->short_frame_bytes &&
	       class->virtual_finish <=
		       port->virtual_time + get_virtual_cost(conn, conn->short_frame_bytes / 2);
}

static void grant_frame(struct rdg_conn *conn, struct rdg_assoc *locked_assoc)
{
	struct rdg_sched_entity *entity = &conn->sched;
	struct rdg_port_sched_class *class = &entity->port_sched->class[conn->class];

	class->virtual_finish = max(class->virtual_finish, entity->port_sched->virtual_time) +
				get_virtual_cost(conn, conn->short_frame_bytes);
	add_inflight_bytes(conn, conn->short_frame_bytes);
	entity->granted_frames++;
	if (--entity->requested_frames)
		list_move_tail(&entity->node, &class->waiters);
	else
		list_del(&entity->node);
	if (conn->assoc == locked_assoc)
		locked_assoc->sched_grant_pending = true;
	else
		rdg_env_kick(conn->assoc);
}

/* Grant the frames that the port has space for. Returns true if no classes compete. */
static bool serve_waiters(struct rdg_port_sched *port, struct rdg_assoc *locked_assoc, u64 now_ns)
{
	u32 classes = get_active_classes(port, now_ns);
	bool is_uncontended = !(classes & (classes - 1));
	struct rdg_conn *conn;

	lockdep_assert_held(&locked_assoc->classes->lock);
	while ((conn = find_next_waiter(port))) {
		u64 start = port->class[conn->class].virtual_finish;

		if (is_uncontended ||
		    port->inflight_bytes < rdg_get_tunable(locked_assoc, port_bytes))
			port->virtual_time = max(port->virtual_time, start);
		else if (!is_below_share(conn))
			return false;
		if (!port->inflight_bytes)
			port->last_progress_ns = now_ns;
		grant_frame(conn, locked_assoc);
	}
	WRITE_ONCE(port->is_shared, classes > BIT(0));
	return is_uncontended;
}

static void set_requested_frames(struct rdg_conn *conn, u32 frames)
{
	struct rdg_sched_entity *entity = &conn->sched;

	frames -= min(frames, entity->granted_frames);
	if (frames && !entity->requested_frames)
		list_add_tail(&entity->node, &entity->port_sched->class[conn->class].waiters);
	else if (!frames && entity->requested_frames)
		list_del(&entity->node);
	entity->requested_frames = frames;
}

/* Replace the rate reservation of @conn by a charge for @used_bytes. */
static void commit_rate_reservation(struct rdg_conn *conn, u32 used_bytes)
{
	struct rdg_class *class = get_class(conn);
	struct rdg_sched_entity *entity = &conn->sched;

	if (entity->reserved_bytes && entity->reserved_rate == class->reserved_rate)
		class->next_send_ns += get_send_time_ns(used_bytes, entity->reserved_rate) -
				       get_send_time_ns(entity->reserved_bytes,
							entity->reserved_rate);
	entity->reserved_bytes = 0;
}

/* Reserve one frame at @rate, unless @conn has one reserved. Returns when it may be sent. */
static u64 reserve_rate(struct rdg_conn *conn, u64 rate, u64 now_ns)
{
	struct rdg_class *class = get_class(conn);
	struct rdg_sched_entity *entity = &conn->sched;

	if (class->reserved_rate != rate) {
		class->reserved_rate = rate;
		class->next_send_ns = now_ns;
	}
	if (!entity->reserved_bytes || entity->reserved_rate != rate) {
		entity->reserved_bytes = rdg_sched_get_frame_size(conn);
		entity->reserved_rate = rate;
		entity->reserved_send_ns = max(class->next_send_ns,
					       now_ns - min(now_ns, MAX_BURST_NS));
		class->next_send_ns = entity->reserved_send_ns +
				      get_send_time_ns(entity->reserved_bytes, rate);
	}
	return entity->reserved_send_ns;
}

/* At a low rate limit, frames are shortened so that none is more than MAX_BURST_NS of data. */
u32 rdg_sched_get_frame_size(const struct rdg_conn *conn)
{
	u64 rate = READ_ONCE(get_class(conn)->max_rate);

	if (!rate)
		return conn->short_frame_bytes;
	return min_t(u64, conn->short_frame_bytes,
		     max_t(u64, div64_u64(rate, ONE_SECOND_NS / MAX_BURST_NS), RDG_MIN_FRAME));
}

/* True if @conn needs a grant to send data. A silent connection is not scheduled. */
bool rdg_sched_is_required(const struct rdg_conn *conn)
{
	return conn->state == RDG_CONN_UP &&
	       (conn->class || conn->sched.is_active || READ_ONCE(get_class(conn)->max_rate) ||
		READ_ONCE(conn->sched.port_sched->is_shared));
}

/*
 * Request grants for @frames. Returns true if @conn may send one now. Otherwise a kick, a tick
 * or sched_grant_pending signals when it may.
 */
bool rdg_sched_request_grant(struct rdg_conn *conn, u32 frames)
{
	u64 rate = READ_ONCE(get_class(conn)->max_rate), now_ns = rdg_env_now_ns();
	struct rdg_assoc *assoc = conn->assoc;
	struct rdg_sched_entity *entity = &conn->sched;
	bool is_rate_ok, granted;

	spin_lock(&assoc->classes->lock);
	entity->is_active = true;
	get_class(conn)->last_request_ns = now_ns;
	entity->port_sched->class[conn->class].last_request_ns = now_ns;
	if (conn->class)
		WRITE_ONCE(entity->port_sched->is_shared, true);
	is_rate_ok = !rate || rdg_check_or_arm_timer(assoc, reserve_rate(conn, rate, now_ns),
						     now_ns);
	if (!is_rate_ok)
		frames = 0;
	else if (rate)
		frames = 1;
	set_requested_frames(conn, frames);
	entity->is_unconstrained = serve_waiters(entity->port_sched, assoc, now_ns) && !rate;
	granted = is_rate_ok && entity->granted_frames;
	spin_unlock(&assoc->classes->lock);
	return granted;
}

static void return_grant(struct rdg_conn *conn)
{
	struct rdg_port_sched_class *class = &conn->sched.port_sched->class[conn->class];

	class->virtual_finish -= min(class->virtual_finish,
				     get_virtual_cost(conn, conn->short_frame_bytes));
	add_inflight_bytes(conn, -(s32)conn->short_frame_bytes);
	conn->sched.granted_frames--;
}

static u64 get_stall_deadline_ns(const struct rdg_conn *conn)
{
	return conn->sched.port_sched->last_progress_ns + max(STALL_TIMEOUT_NS, 4 * conn->srtt_ns);
}

/* Charge a grant for a frame of @len bytes whose REQUESTs transfer @requested_bytes more. */
void rdg_sched_consume_grant(struct rdg_conn *conn, u32 len, u32 requested_bytes)
{
	struct rdg_port_sched_class *class = &conn->sched.port_sched->class[conn->class];
	struct rdg_assoc *assoc = conn->assoc;

	spin_lock(&assoc->classes->lock);
	return_grant(conn);
	add_inflight_bytes(conn, len);
	class->virtual_finish += get_virtual_cost(conn, len + requested_bytes);
	commit_rate_reservation(conn, len + requested_bytes);
	rdg_arm_timer(assoc, get_stall_deadline_ns(conn));
	spin_unlock(&assoc->classes->lock);
}

/* The device has sent a frame that rdg_sched_consume_grant() charged @len bytes for. */
void rdg_sched_complete_frame(struct rdg_conn *conn, u32 len)
{
	struct rdg_assoc *assoc = conn->assoc;
	struct rdg_sched_entity *entity = &conn->sched;
	u64 now_ns = rdg_env_now_ns();
	u32 granted_bytes;

	spin_lock(&assoc->classes->lock);
	entity->port_sched->last_progress_ns = now_ns;
	/* rdg_sched_deactivate() may have discarded these bytes already. */
	granted_bytes = entity->granted_frames * conn->short_frame_bytes;
	add_inflight_bytes(conn, -(s32)min(len, entity->inflight_bytes - granted_bytes));
	serve_waiters(entity->port_sched, assoc, now_ns);
	spin_unlock(&assoc->classes->lock);
}

/*
 * Cancel the requests, grants and rate reservation of @conn. With @discard_inflight, its
 * frames in flight also stop counting against the port.
 */
void rdg_sched_deactivate(struct rdg_conn *conn, bool discard_inflight)
{
	struct rdg_assoc *assoc = conn->assoc;
	struct rdg_sched_entity *entity = &conn->sched;

	if (!entity->is_active && !(discard_inflight && entity->inflight_bytes))
		return;
	spin_lock(&assoc->classes->lock);
	entity->is_active = false;
	set_requested_frames(conn, 0);
	while (entity->granted_frames)
		return_grant(conn);
	commit_rate_reservation(conn, 0);
	if (discard_inflight)
		add_inflight_bytes(conn, -(s32)entity->inflight_bytes);
	serve_waiters(entity->port_sched, assoc, rdg_env_now_ns());
	spin_unlock(&assoc->classes->lock);
}

/* Stop counting stalled frames against the port. The heartbeat would detect that too late. */
void rdg_sched_tick(struct rdg_conn *conn, u64 now_ns)
{
	struct rdg_assoc *assoc = conn->assoc;
	bool is_stalled;

	/* No lock needed: other CPUs only raise it by a grant, and using that arms the timer. */
	if (!READ_ONCE(conn->sched.inflight_bytes))
		return;
	spin_lock(&assoc->classes->lock);
	is_stalled = rdg_check_or_arm_timer(assoc, get_stall_deadline_ns(conn), now_ns);
	spin_unlock(&assoc->classes->lock);
	if (is_stalled)
		rdg_sched_deactivate(conn, true);
}
