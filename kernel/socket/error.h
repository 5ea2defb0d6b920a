/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's pending errors and error reports. */
#ifndef RDG_SOCKET_ERROR_H
#define RDG_SOCKET_ERROR_H

#include <linux/sizes.h>

#include "socket/sock.h"

/* While unread error reports take more bytes than this, sends fail with ENOBUFS. */
#define RDG_MAX_REPORT_BYTES SZ_16M

static inline bool rdg_has_max_error_reports(const struct rdg_sock *rs)
{
	return READ_ONCE(rs->errors.report_bytes) > RDG_MAX_REPORT_BYTES;
}

void rdg_errors_init(struct rdg_sock_errors *errors);
void rdg_errors_purge(struct rdg_sock *rs);
void rdg_errors_record(struct rdg_sock *rs, const struct rdg_addr *to, const struct rdg_addr *host,
		       struct list_head *bufs, int error);
void rdg_errors_record_member_loss(struct rdg_flow *flow);
void rdg_errors_handle_arrival(struct rdg_sock *rs, const struct rdg_addr *from);
void rdg_errors_raise(struct rdg_sock *rs, int error);
void rdg_errors_refill_sk_err(struct rdg_sock *rs);
int rdg_errors_dequeue(struct rdg_sock *rs, const struct rdg_addr *to, bool keep);
int rdg_errors_dequeue_any(struct rdg_sock *rs);
int rdg_errors_dequeue_report(struct rdg_sock *rs, struct rdgram_error_report *report);

/* Make sk_err show the next error for a receive or a poll, if it shows none. */
static inline void rdg_errors_update_sk_err(struct rdg_sock *rs)
{
	if (unlikely(READ_ONCE(rs->errors.for_receive.count) ||
		     (READ_ONCE(rs->remote.is_connected) && !RB_EMPTY_ROOT(&rs->errors.by_addr))))
		rdg_errors_refill_sk_err(rs);
}

#endif
