// SPDX-License-Identifier: GPL-2.0
/* Runs the QPs of all ports in round-robin order, one request at a time. */
#include <sys/param.h>

#include "adapter.h"

/* Limits how long interrupts and control commands wait behind data. */
#define MAX_BATCH_REQUESTS	256

static struct qp_list ready_qps = TAILQ_HEAD_INITIALIZER(ready_qps);
static struct qp_list waiting_qps = TAILQ_HEAD_INITIALIZER(waiting_qps);

/* Call run_qp() for @qp at @wake_ns, which may be NEVER, instead of at any earlier setting. */
void schedule_qp(struct qp *qp, uint64_t wake_ns)
{
	if (qp->list)
		TAILQ_REMOVE(qp->list, qp, node);
	qp->list = nullptr;
	qp->wake_ns = wake_ns;
	if (wake_ns == NEVER)
		return;
	qp->list = wake_ns <= now_ns ? &ready_qps : &waiting_qps;
	TAILQ_INSERT_TAIL(qp->list, qp, node);
}

/* Make the QPs that are due ready. Returns the earliest wake_ns of the others. */
static uint64_t expire_timers(void)
{
	uint64_t wake_ns = NEVER;

	for (struct qp *qp = TAILQ_FIRST(&waiting_qps), *next; qp; qp = next) {
		next = TAILQ_NEXT(qp, node);
		if (qp->wake_ns <= now_ns)
			schedule_qp(qp, now_ns);
		else
			wake_ns = MIN(wake_ns, qp->wake_ns);
	}
	return wake_ns;
}

/* Run one batch. Returns the time by which it must be called again. */
uint64_t run_scheduler(void)
{
	uint64_t wake_ns = expire_timers();

	for (int i = 0; i < MAX_BATCH_REQUESTS && !TAILQ_EMPTY(&ready_qps); i++) {
		struct qp *qp = TAILQ_FIRST(&ready_qps);

		schedule_qp(qp, run_qp(qp));
		if (qp->list == &waiting_qps)
			wake_ns = MIN(wake_ns, qp->wake_ns);
	}
	return TAILQ_EMPTY(&ready_qps) ? wake_ns : now_ns;
}
