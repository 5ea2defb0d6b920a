/* SPDX-License-Identifier: GPL-2.0 */
/* The initiator's state for a remote memory operation. */
#ifndef RDG_MEMORY_OPERATION_H
#define RDG_MEMORY_OPERATION_H

#include "base/pins.h"
#include "peer/peer.h"

struct rdg_sock;

/**
 * struct rdg_operation - A remote read, write or atomic that a socket has requested.
 * @op: The protocol's state, guarded by the lock of @peer.
 * @pins: The local memory of the transfer.
 * @rs: The socket. A reference is held from submission to completion.
 * @peer: The target's peer. A reference is held from submission to completion.
 * @dest: The target's address.
 * @token: The user's token, which the notification returns.
 * @should_notify: Queue a notification even on success.
 * @is_sync: A thread waits for @done, and then frees the operation. Guarded by the socket's lock.
 * @done: Wakes that thread.
 * @node: In the socket's list of pending or completed operations, guarded by the socket's lock.
 * @loopback_work: Executes the operation if the target is in this host.
 *
 * If a completed operation needs a notification, it serves as that notification, and is freed
 * when the notification is read or the socket closes.
 */
struct rdg_operation {
	struct rdg_op op;
	struct rdg_pins *pins;
	struct rdg_sock *rs;
	struct rdg_peer *peer;
	struct rdg_addr dest;
	u64 token;
	bool should_notify;
	bool is_sync;
	struct completion done;
	struct list_head node;
	struct work_struct loopback_work;
};

/**
 * rdg_op_to_operation() - Get the operation that contains the protocol's state.
 * @op: The protocol's state.
 *
 * Return: The operation.
 */
static inline struct rdg_operation *rdg_op_to_operation(const struct rdg_op *op)
{
	return container_of(op, struct rdg_operation, op);
}

#endif
