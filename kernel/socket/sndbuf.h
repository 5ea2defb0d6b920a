/* SPDX-License-Identifier: GPL-2.0 */
/* Send buffer accounting: admission of a datagram to a flow, and sender wake-ups. */
#ifndef RDG_SOCKET_SNDBUF_H
#define RDG_SOCKET_SNDBUF_H

#include "memory/operation.h"
#include "socket/flow.h"

/* Like -EAGAIN, for a condition whose end wakes no sender. It is never returned to a user. */
#define RDG_RETRY_LATER		(-EINPROGRESS)
/* The send succeeds without its datagram; see rdg_udp_check_stall(). Likewise internal. */
#define RDG_DROP_DATAGRAM	(-ENOSPC)
#define RDG_BACKOFF_JIFFIES	(HZ / 50)

enum rdg_submit_flags {
	RDG_SUBMIT_KEEP_ERROR = 1,		/* return a pending error without dequeuing it */
	RDG_SUBMIT_REPORT_CONGESTION = 2,	/* EBUSY, if the destination's queue is full */
	RDG_SUBMIT_FORCE = 4,			/* skip the checks; the caller just made them */
	RDG_SUBMIT_MORE = 8,			/* another send follows in the same call */
	RDG_SUBMIT_MAY_DROP = 16,		/* RDG_DROP_DATAGRAM, if the flow is stalled */
};

bool rdg_flow_has_space(const struct rdg_flow *flow, u32 len);
int rdg_flow_check_space(struct rdg_flow *flow, u32 len, unsigned int flags);
u32 rdg_flow_get_timeout_ms(const struct rdg_flow *flow);
void rdg_flow_count_send(struct rdg_flow *flow, u32 count, u32 len);
void rdg_flow_update_accounting(struct rdg_flow *flow);
int rdg_flow_submit(struct rdg_flow *flow, struct rdg_buf *buf, struct rdg_operation *operation,
		    unsigned int flags);
void rdg_write_space(struct sock *sk);
void rdg_backoff_start(struct rdg_sock *rs, int wakeup_seq);
void rdg_backoff_handle_timeout(struct timer_list *timer);

#endif
