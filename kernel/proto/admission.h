/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Admission control for a host's outgoing connection attempts. The environment guards every
 * struct here with one lock, which it holds in every call.
 */
#ifndef RDG_PROTO_ADMISSION_H
#define RDG_PROTO_ADMISSION_H

#include "compat/env.h"

/* The period of rdg_admission_handle_timeout(), from when an attempt's request is sent. */
#define RDG_ADMISSION_TIMEOUT_MS	500
/* A device executes only a few control commands at a time, for all its users together. */
#define RDG_MAX_CONCURRENT_SETUPS	4

struct rdg_conn;

/**
 * struct rdg_connect_queue - One holder's connection attempts that await admission.
 * @node: In the list of queues that have waiting attempts.
 * @first_attempts: The waiting attempts that are not retries. They are admitted first.
 * @retries: The waiting retries.
 * @nr_admitted: The number of the holder's attempts that are admitted.
 * @backlogged_until_ns: Until this time, a timed-out attempt stays admitted.
 *
 * It may be freed once no attempt refers to it.
 */
struct rdg_connect_queue {
	struct list_head node;
	struct list_head first_attempts;
	struct list_head retries;
	u32 nr_admitted;
	u64 backlogged_until_ns;
};

/**
 * struct rdg_attempt - The admission state of an outgoing connection.
 * @queue: The queue that it waits in or was admitted from, or NULL.
 * @node: In one of the lists of @queue while it waits, and empty afterwards.
 * @is_admitted: It counts towards the limits.
 * @has_timed_out: Its request has had no reply for %RDG_ADMISSION_TIMEOUT_MS.
 *
 * It starts zeroed, and may be freed after rdg_admission_remove().
 */
struct rdg_attempt {
	struct rdg_connect_queue *queue;
	struct list_head node;
	bool is_admitted;
	bool has_timed_out;
};

/**
 * struct rdg_admission - The connection attempts of a host. It outlives them all.
 * @waiting_queues: The queues that have waiting attempts, in the order of service.
 * @known_peers_queue: For the attempts that are charged to no user.
 * @nr_admitted: The number of attempts that are admitted.
 */
struct rdg_admission {
	struct list_head waiting_queues;
	struct rdg_connect_queue known_peers_queue;
	u32 nr_admitted;
};

void rdg_connect_queue_init(struct rdg_connect_queue *queue);
void rdg_admission_init(struct rdg_admission *admission);
void rdg_admission_enqueue(struct rdg_admission *admission, struct rdg_connect_queue *user_queue,
			   struct rdg_attempt *attempt, const struct rdg_conn *conn);
struct rdg_attempt *rdg_admission_admit_next(struct rdg_admission *admission);
bool rdg_admission_handle_timeout(struct rdg_admission *admission, struct rdg_attempt *attempt);
void rdg_admission_remove(struct rdg_admission *admission, struct rdg_attempt *attempt,
			  const struct rdg_conn *conn);

#endif
