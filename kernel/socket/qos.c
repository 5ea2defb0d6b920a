// SPDX-License-Identifier: GPL-2.0
/* A socket's traffic class: set by the application, or adjusted to reach a target rate. */
#include <linux/cred.h>

#include "base/settings.h"
#include "base/workqueue.h"
#include "socket/flow.h"
#include "socket/qos.h"

#define PRIVILEGED_CLASS	(RDG_CLASSES - 1)
#define TOS_PRECEDENCE_SHIFT	5

static bool is_in_group(const struct cred *cred, kgid_t group)
{
	int i;

	for (i = 0; i < cred->group_info->ngroups; i++)
		if (gid_eq(cred->group_info->gid[i], group))
			return true;
	return gid_eq(cred->egid, group);
}

/*
 * Return the mask of classes that @cred may use. Classes are host-wide, so CAP_NET_ADMIN
 * counts only in the initial user namespace.
 */
static u8 get_allowed_classes(const struct cred *cred)
{
	u8 allowed = 0, class;

	if (cred->user_ns == &init_user_ns && cap_raised(cred->cap_effective, CAP_NET_ADMIN))
		return U8_MAX;
	for (class = 0; class < PRIVILEGED_CLASS; class++) {
		kgid_t group = READ_ONCE(rdg_class_gids[class]);

		if (!gid_valid(group) || is_in_group(cred, group))
			allowed |= BIT(class);
	}
	return allowed;
}

/* Apply rate_control.class to the socket, and to the datagrams that are already queued. */
static void apply_class(struct rdg_sock *rs)
{
	struct rdg_qos *qos = &rs->qos;
	struct rdg_flow *flow;

	lockdep_assert_held(&qos->lock);
	if (qos->class == qos->rate_control.class)
		return;
	WRITE_ONCE(qos->class, qos->rate_control.class);
	rdg_for_each_flow(flow, rs) {
		rdg_peer_lock(flow->peer);
		if (!flow->is_released)
			rdg_txflow_set_class(&flow->tx, qos->class);
		rdg_peer_transmit(flow->peer);
		rdg_peer_unlock(flow->peer);
	}
}

/* Return the bytes sent since the last call. Sets @backlogged if any flow has unsent data. */
static u64 sample_sent_bytes(struct rdg_sock *rs, bool *backlogged)
{
	struct rdg_flow *flow;
	u64 bytes = 0;

	rdg_for_each_flow(flow, rs) {
		rdg_peer_lock(flow->peer);
		bytes += rdg_txflow_take_sent_bytes(&flow->tx);
		*backlogged |= flow->tx.backlog > 0;
		rdg_peer_unlock(flow->peer);
	}
	return bytes;
}

static void schedule_rate_control(struct rdg_qos *qos)
{
	qos->last_sample_ns = ktime_get_ns();
	mod_delayed_work(rdg_fast_wq, &qos->work, msecs_to_jiffies(RDG_RATE_CONTROL_PERIOD_MS));
}

static void run_rate_control(struct work_struct *work)
{
	struct rdg_sock *rs = container_of(work, struct rdg_sock, qos.work.work);
	struct rdg_qos *qos = &rs->qos;
	bool backlogged = false;
	u64 bytes, rate;

	mutex_lock(&qos->lock);
	if (qos->rate_control.target_rate) {
		bytes = sample_sent_bytes(rs, &backlogged);
		rate = mul_u64_u64_div_u64(bytes, NSEC_PER_SEC,
					   ktime_get_ns() - qos->last_sample_ns + 1);
		rdg_rate_control_update(&qos->rate_control, &rdg_classes,
					get_allowed_classes(qos->cred), rate, backlogged);
		apply_class(rs);
		schedule_rate_control(qos);
	}
	mutex_unlock(&qos->lock);
}

/*
 * Set the base class and the target rate, ending any promotion. The caller's credentials are
 * used for both from now on.
 */
static void reset_rate_control(struct rdg_sock *rs, u8 base_class, u64 target_rate)
{
	struct rdg_qos *qos = &rs->qos;

	put_cred(qos->cred);
	qos->cred = get_current_cred();
	if (!(get_allowed_classes(qos->cred) & BIT(base_class)))
		base_class = 0;
	qos->rate_control = (struct rdg_rate_control){ .target_rate = target_rate,
						       .base_class = base_class,
						       .class = base_class };
	apply_class(rs);
}

int rdg_qos_set_class(struct rdg_sock *rs, int class)
{
	if (class < 0 || class >= RDG_CLASSES)
		return -EINVAL;
	if (!(get_allowed_classes(current_cred()) & BIT(class)))
		return -EPERM;
	mutex_lock(&rs->qos.lock);
	reset_rate_control(rs, class, rs->qos.rate_control.target_rate);
	mutex_unlock(&rs->qos.lock);
	return 0;
}

/**
 * rdg_qos_get_class() - Get a socket's current traffic class
 * @rs: the socket
 *
 * Return: the class, including any promotion by rate control.
 */
int rdg_qos_get_class(struct rdg_sock *rs)
{
	return READ_ONCE(rs->qos.class);
}

void rdg_qos_set_target_rate(struct rdg_sock *rs, u64 rate)
{
	bool backlogged = false;

	mutex_lock(&rs->qos.lock);
	reset_rate_control(rs, rs->qos.rate_control.base_class, rate);
	if (rate) {
		sample_sent_bytes(rs, &backlogged);
		schedule_rate_control(&rs->qos);
	}
	mutex_unlock(&rs->qos.lock);
}

/**
 * rdg_qos_get_target_rate() - Get a socket's RDGRAM_TARGET_RATE
 * @rs: the socket
 *
 * Context: Takes the mutex @rs->qos.lock.
 * Return: bytes per second, or 0 if no target is set.
 */
u64 rdg_qos_get_target_rate(struct rdg_sock *rs)
{
	u64 rate;

	mutex_lock(&rs->qos.lock);
	rate = rs->qos.rate_control.target_rate;
	mutex_unlock(&rs->qos.lock);
	return rate;
}

/*
 * Map @tos to a class; RDS accepts any value. Use the class that is configured with @tos, or
 * else an unprivileged class: that of number @tos, or of its IP precedence.
 */
int rdg_tos_to_class(u8 tos)
{
	int class;

	for (class = 0; class < RDG_CLASSES && tos; class++)
		if (READ_ONCE(rdg_classes.class[class].tos) == tos)
			return class;
	return min(tos < RDG_CLASSES ? tos : tos >> TOS_PRECEDENCE_SHIFT, PRIVILEGED_CLASS - 1);
}

/**
 * rdg_qos_revalidate_classes() - Move sockets out of classes that they may no longer use
 *
 * Context: May sleep. Called after the group id of a class has changed.
 */
void rdg_qos_revalidate_classes(void)
{
	unsigned long id = 0;
	struct rdg_sock *rs;

	for (; (rs = rdg_sock_get_next(NULL, &id)); sock_put(&rs->sk)) {
		struct rdg_rate_control *control = &rs->qos.rate_control;
		u8 allowed;

		mutex_lock(&rs->qos.lock);
		allowed = rs->qos.cred ? get_allowed_classes(rs->qos.cred) : BIT(0);
		if (!(allowed & BIT(control->base_class)))
			control->base_class = 0;
		if (!(allowed & BIT(control->class)))
			control->class = control->base_class;
		apply_class(rs);
		mutex_unlock(&rs->qos.lock);
	}
}

void rdg_qos_init(struct rdg_qos *qos)
{
	mutex_init(&qos->lock);
	INIT_DELAYED_WORK(&qos->work, run_rate_control);
}

/* Stop rate control. Lingering datagrams keep their current class. */
void rdg_qos_close(struct rdg_qos *qos)
{
	cancel_delayed_work_sync(&qos->work);
}
