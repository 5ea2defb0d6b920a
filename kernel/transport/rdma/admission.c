// SPDX-License-Identifier: GPL-2.0
/* Applies proto/admission.c to the module's connection attempts: its lock, timers and work. */
#include "base/stats.h"
#include "base/workqueue.h"
#include "transport/rdma/conn.h"

/* Guards host_admission, and every queue and attempt in it. Nests inside a peer's lock. */
static DEFINE_SPINLOCK(admission_lock);
static struct rdg_admission host_admission;

static void start_admissible_attempts(void)
{
	struct rdg_attempt *attempt;

	lockdep_assert_held(&admission_lock);
	while ((attempt = rdg_admission_admit_next(&host_admission))) {
		struct rdg_rdma_conn *rconn = container_of(attempt, struct rdg_rdma_conn,
							   admission.attempt);

		rdg_stat_inc(RDG_STAT_CONNECT_ATTEMPTS);
		queue_work(rdg_slow_wq, &rconn->setup_work);
	}
}

/* Queue @rconn->setup_work as soon as the attempt is admitted, which may be at once. */
void rdg_rdma_request_admission(struct rdg_rdma_conn *rconn)
{
	struct rdg_user *user = rconn->peer->charged_user;

	lockdep_assert_held(&rconn->peer->lock);
	rconn->admission.user = user ? rdg_user_hold(user) : NULL;
	spin_lock(&admission_lock);
	rdg_admission_enqueue(&host_admission, user ? &user->connect_queue : NULL,
			      &rconn->admission.attempt, &rconn->conn);
	start_admissible_attempts();
	spin_unlock(&admission_lock);
}

/* First called just before the connection request is sent. */
void rdg_rdma_start_admission_timer(struct rdg_rdma_conn *rconn)
{
	mod_timer(&rconn->admission.timer, jiffies + msecs_to_jiffies(RDG_ADMISSION_TIMEOUT_MS));
}

/* Called once, when @rconn leaves RDG_CONN_CONNECTING. */
void rdg_rdma_end_admission(struct rdg_rdma_conn *rconn)
{
	lockdep_assert_held(&rconn->peer->lock);
	spin_lock(&admission_lock);
	rdg_admission_remove(&host_admission, &rconn->admission.attempt, &rconn->conn);
	start_admissible_attempts();
	spin_unlock(&admission_lock);
	if (rconn->admission.user)
		rdg_user_put(rconn->admission.user);
}

static void handle_reply_timeout(struct timer_list *timer)
{
	struct rdg_rdma_conn *rconn = container_of(timer, struct rdg_rdma_conn, admission.timer);

	spin_lock(&admission_lock);
	if (rdg_admission_handle_timeout(&host_admission, &rconn->admission.attempt))
		rdg_rdma_start_admission_timer(rconn);
	start_admissible_attempts();
	spin_unlock(&admission_lock);
}

void rdg_rdma_init_admission(struct rdg_rdma_admission *admission)
{
	timer_setup(&admission->timer, handle_reply_timeout, 0);
}

void rdg_rdma_init_host_admission(void)
{
	rdg_admission_init(&host_admission);
}
