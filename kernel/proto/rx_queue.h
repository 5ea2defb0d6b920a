/* SPDX-License-Identifier: GPL-2.0 */
/* Receive queues, and the space that each receiving flow reserves in one. */
#ifndef RDG_PROTO_RX_QUEUE_H
#define RDG_PROTO_RX_QUEUE_H

#include "proto/msg.h"

/**
 * struct rdg_rx_queue - A socket's receive queue, and the flows that wait to fill it.
 * @lock: Guards the other members and the reservations. Nests inside an association's lock,
 *	since flows of many associations share the queue.
 * @msgs: Complete datagrams, oldest first.
 * @first_msg: The first of @msgs, or NULL if not known. Owned by the reader.
 * @limit: Points to its capacity in bytes, which the environment may change at any time.
 * @used_bytes: Bytes that are queued, arriving or reserved.
 * @arriving_bytes: The part of @used_bytes for payloads that are still arriving.
 * @owner_uid: Its user. The environment sets it before a lookup can return the queue.
 * @forwarded_bytes: Bytes passed on to group members, and not yet read there.
 * @oversize_in_use: The oversize slot, which holds one datagram beyond @limit, is taken.
 * @closed: rdg_rx_queue_close() was called.
 * @memory_pressure: An allocation failed, so no window is advertised. Written without @lock.
 * @read_count: Changes when the program reads. Written by the environment, without @lock.
 * @nr_backlogged: Number of reservations that have a backlog.
 * @reservations: Reservations that are not waiting.
 * @space_waiters: Reservations that wait for space within @limit.
 * @oversize_waiters: Reservations that wait for the oversize slot.
 * @large_waiters: Reservations that wait for @arriving_bytes to fall, or for the oversize slot.
 * @memory_waiters: Reservations that have their space, and wait for memory.
 *
 * The environment keeps it alive from rdg_env_rx_queue_lookup() to rdg_env_rx_queue_put().
 * After rdg_rx_queue_close(), every flow soon drops its reference.
 */
struct rdg_rx_queue {
	spinlock_t lock;		/* guards the queue and its reservations */
	struct list_head msgs;
	struct rdg_msg *first_msg;
	const int *limit;
	u64 used_bytes;
	u64 arriving_bytes;
	u32 owner_uid;
	u32 forwarded_bytes;
	bool oversize_in_use;
	bool closed;
	bool memory_pressure;
	u32 read_count;
	u32 nr_backlogged;
	struct list_head reservations;
	struct list_head space_waiters;
	struct list_head oversize_waiters;
	struct list_head large_waiters;
	struct list_head memory_waiters;
};

/**
 * struct rdg_rx_reservation - One flow's state in a receive queue. Embedded in the flow.
 * @rx_queue: The queue, or NULL. Guarded by the association's lock; the queue's lock guards
 *	the other members.
 * @node: On one of the queue's lists of reservations.
 * @needed_bytes: The truesize of the datagram that waits, or 0.
 * @backlog: Bytes that the sender has queued behind that datagram.
 * @reserved_bytes: Space granted to the flow and not yet used.
 * @arriving_bytes: Its part of the queue's arriving_bytes.
 * @preallocated_msg: The memory that it waited for, or NULL.
 * @oversize_reserved: The oversize slot is granted to the flow.
 */
struct rdg_rx_reservation {
	struct rdg_rx_queue *rx_queue;
	struct list_head node;
	u32 needed_bytes;
	u32 backlog;
	u32 reserved_bytes;
	u32 arriving_bytes;
	struct rdg_msg *preallocated_msg;
	bool oversize_reserved;
};

void rdg_rx_queue_init(struct rdg_rx_queue *rx_queue, const int *limit);
void rdg_rx_queue_close(struct rdg_rx_queue *rx_queue);
void rdg_rx_queue_recheck_waiters(struct rdg_rx_queue *rx_queue, __be16 src_port);
struct rdg_msg *rdg_rx_queue_peek(struct rdg_rx_queue *rx_queue);
void rdg_rx_queue_consume(struct rdg_rx_queue *rx_queue, struct rdg_msg *msg);
bool rdg_rx_queue_push(struct rdg_rx_queue *rx_queue, struct rdg_msg *msg);
void rdg_rx_queue_set_forwarded(struct rdg_rx_queue *rx_queue, u32 forwarded_bytes);
bool rdg_rx_queue_has_waiters(struct rdg_rx_queue *rx_queue);
u32 rdg_rx_queue_get_alloc_size(struct rdg_rx_queue *rx_queue);
void rdg_rx_queue_complete_alloc(struct rdg_rx_queue *rx_queue, struct rdg_msg *msg);
u32 rdg_rx_queue_get_member_timeout_ms(struct rdg_rx_queue *rx_queue, u32 default_ms);

bool rdg_rx_reservation_attach(struct rdg_rx_reservation *resv, struct rdg_rx_queue *rx_queue);
void rdg_rx_reservation_detach(struct rdg_rx_reservation *resv);
bool rdg_rx_reservation_admit(struct rdg_rx_reservation *resv, u32 truesize, bool *oversize);
struct rdg_msg *rdg_rx_reservation_alloc_msg(struct rdg_rx_reservation *resv, u32 len);
void rdg_rx_reservation_defer_alloc(struct rdg_rx_reservation *resv, u32 truesize, bool oversize);
void rdg_rx_reservation_cancel(struct rdg_rx_reservation *resv, u32 truesize, bool oversize);
void rdg_rx_reservation_commit(struct rdg_rx_reservation *resv, struct list_head *msgs,
			       u32 backlog, u32 arriving);
u32 rdg_rx_reservation_get_window(struct rdg_rx_reservation *resv);
bool rdg_rx_reservation_release_unused(struct rdg_rx_reservation *resv);

#endif
