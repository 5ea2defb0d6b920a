// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying the module's workqueues. */
#include "base/workqueue.h"

struct workqueue_struct *rdg_slow_wq;
struct workqueue_struct *rdg_fast_wq;
struct workqueue_struct *rdg_release_wq;
struct workqueue_struct *rdg_copy_wq;
struct workqueue_struct *rdg_resend_wq;

/**
 * rdg_workqueues_exit() - Drain and destroy the workqueues that exist.
 *
 * Context: May sleep.
 */
void rdg_workqueues_exit(void)
{
	struct workqueue_struct *queues[] = {
		rdg_resend_wq, rdg_copy_wq, rdg_fast_wq, rdg_slow_wq, rdg_release_wq
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(queues); i++)
		if (queues[i])
			destroy_workqueue(queues[i]);
}

/**
 * rdg_workqueues_init() - Create the workqueues.
 *
 * Return: 0 or -ENOMEM.
 */
int rdg_workqueues_init(void)
{
	rdg_slow_wq = alloc_workqueue("rdgram", WQ_UNBOUND, WQ_MAX_ACTIVE);
	rdg_fast_wq = alloc_workqueue("rdgram_fast", WQ_UNBOUND | WQ_HIGHPRI, 0);
	rdg_release_wq = alloc_workqueue("rdgram_release", WQ_UNBOUND, 0);
	rdg_copy_wq = alloc_workqueue("rdgram_copy", WQ_UNBOUND, 0);
	rdg_resend_wq = alloc_workqueue("rdgram_resend", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (rdg_slow_wq && rdg_fast_wq && rdg_release_wq && rdg_copy_wq && rdg_resend_wq)
		return 0;
	rdg_workqueues_exit();
	return -ENOMEM;
}
