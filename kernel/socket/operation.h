/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's operations on remote memory, and their completions. */
#ifndef RDG_SOCKET_OPERATION_H
#define RDG_SOCKET_OPERATION_H

#include "memory/operation.h"
#include "socket/sock.h"

/* While this many completions are unread, sends fail with ENOBUFS. */
#define RDG_MAX_OP_COMPLETIONS 65536

static inline bool rdg_has_max_op_completions(const struct rdg_sock *rs)
{
	return READ_ONCE(rs->ops.nr_completions) >= RDG_MAX_OP_COMPLETIONS;
}

struct rdg_operation *rdg_operation_alloc(const struct rdg_op_request *request,
					  struct rdg_pins *pins);
void rdg_operation_free(struct rdg_operation *operation);
void rdg_operation_submit(struct rdg_operation *operation, struct rdg_flow *flow,
			  struct rdg_buf *buf);
int rdg_operation_wait(struct rdg_operation *operation);
void rdg_operations_wait_all(struct rdg_sock *rs, long timeout);
void rdg_operations_fence(struct rdg_sock *rs);
int rdg_op_completions_receive(struct rdg_sock *rs, struct msghdr *msg);
void rdg_op_completions_purge(struct rdg_sock *rs);

#endif
