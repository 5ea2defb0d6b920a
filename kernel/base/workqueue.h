/* SPDX-License-Identifier: GPL-2.0 */
/* The module's workqueues, and the kind of work that belongs on each. */
#ifndef RDG_BASE_WORKQUEUE_H
#define RDG_BASE_WORKQUEUE_H

#include <linux/workqueue.h>

/* For work that may sleep for long, such as connecting. */
extern struct workqueue_struct *rdg_slow_wq;
/* For latency-sensitive work on the data path. */
extern struct workqueue_struct *rdg_fast_wq;
/* For work that waits for rdg_slow_wq, or for a user's pages. */
extern struct workqueue_struct *rdg_release_wq;
/* For loopback transfers, which can occupy a CPU for a long time. */
extern struct workqueue_struct *rdg_copy_wq;
/* For sends on a user's fallback socket, whose lock that user can hold. */
extern struct workqueue_struct *rdg_resend_wq;

int rdg_workqueues_init(void);
void rdg_workqueues_exit(void);

#endif
