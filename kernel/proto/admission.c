// SPDX-License-Identifier: GPL-2.0
/*
 * Admission control: limits the number of concurrent outgoing connection attempts. Each takes
 * a neighbour entry, dozens of firmware commands, and an entry in the send queue that all
 * connection requests of a port share.
 *
 * Each user has a queue of attempts, and the queues are served round-robin. Peers that have
 * replied before share one more queue. Attempts to unresponsive hosts stay admitted longest,
 * so the more such hosts there are, the less often each is retried.
 */
#include "proto/admission.h"
#include "proto/fair_share.h"
#include "proto/internal.h"

#define MAX_ADMITTED		64
#define MAX_ADMITTED_RETRIES	16

/**
 * rdg_connect_queue_init() - Initialize an empty queue of attempts.
 * @queue: A zeroed queue.
 *
 * Context: Needs no lock.
 */
void rdg_connect_queue_init(struct rdg_connect_queue *queue)
{
	INIT_LIST_HEAD(&queue->node);
	INIT_LIST_HEAD(&queue->first_attempts);
	INIT_LIST_HEAD(&queue->retries);
}

/**
 * rdg_admission_init() - Initialize a host's admission control.
 * @admission: A zeroed struct.
 *
 * Context: Needs no lock.
 */
void rdg_admission_init(struct rdg_admission *admission)
{
	INIT_LIST_HEAD(&admission->waiting_queues);
	rdg_connect_queue_init(&admission->known_peers_queue);
}

/* Return whether an attempt on @conn's rail has failed since its last success, or is pending. */
static bool is_retry(const struct rdg_conn *conn)
{
	const struct rdg_conn *other;

	list_for_each_entry(other, &conn->assoc->conns, node)
		if (other != conn && other->rail == conn->rail &&
		    other->state == RDG_CONN_CONNECTING)
			return true;
	/* retry_count includes the failure of an established connection: discount that. */
	return conn->rail->retry_count > !!conn->assoc->session.peer_nonce;
}

/**
 * rdg_admission_enqueue() - Queue an attempt, for rdg_admission_admit_next() to return.
 * @admission: The host's attempts.
 * @user_queue: The queue of the user that the peer is charged to, or NULL.
 * @attempt: The new attempt.
 * @conn: Its connection.
 *
 * Context: The lock of @conn's association is held too.
 */
void rdg_admission_enqueue(struct rdg_admission *admission, struct rdg_connect_queue *user_queue,
			   struct rdg_attempt *attempt, const struct rdg_conn *conn)
{
	struct rdg_connect_queue *queue = user_queue ? user_queue : &admission->known_peers_queue;

	attempt->queue = queue;
	list_add_tail(&attempt->node, is_retry(conn) ? &queue->retries : &queue->first_attempts);
	if (list_empty(&queue->node))
		list_add_tail(&queue->node, &admission->waiting_queues);
}

/*
 * Return the next attempt of @queue, or NULL if it has none or is at its limit. First attempts
 * go before retries.
 */
static struct rdg_attempt *get_admissible_attempt(const struct rdg_admission *admission,
						  struct rdg_connect_queue *queue)
{
	struct list_head *attempts = &queue->first_attempts;

	if (!rdg_is_within_fair_share(queue->nr_admitted, admission->nr_admitted, MAX_ADMITTED))
		return NULL;
	if (list_empty(attempts) && queue->nr_admitted < MAX_ADMITTED_RETRIES)
		attempts = &queue->retries;
	return list_first_entry_or_null(attempts, struct rdg_attempt, node);
}

static void dequeue_attempt(struct rdg_attempt *attempt)
{
	struct rdg_connect_queue *queue = attempt->queue;

	list_del_init(&attempt->node);
	if (list_empty(&queue->first_attempts) && list_empty(&queue->retries))
		list_del_init(&queue->node);
}

/**
 * rdg_admission_admit_next() - Admit one attempt from the first queue that is below its limit.
 * @admission: The host's attempts.
 *
 * After each enqueue, timeout or removal, call it until it returns NULL.
 *
 * Return: The attempt, whose connection the caller must set up, or NULL.
 */
struct rdg_attempt *rdg_admission_admit_next(struct rdg_admission *admission)
{
	struct rdg_connect_queue *queue;

	list_for_each_entry(queue, &admission->waiting_queues, node) {
		struct rdg_attempt *attempt = get_admissible_attempt(admission, queue);

		if (!attempt)
			continue;
		list_move_tail(&queue->node, &admission->waiting_queues);
		dequeue_attempt(attempt);
		attempt->is_admitted = true;
		queue->nr_admitted++;
		admission->nr_admitted++;
		return attempt;
	}
	return NULL;
}

static void release_slot(struct rdg_admission *admission, struct rdg_attempt *attempt)
{
	attempt->is_admitted = false;
	attempt->queue->nr_admitted--;
	admission->nr_admitted--;
}

/**
 * rdg_admission_handle_timeout() - Handle the lack of a reply to an attempt's request.
 * @admission: The host's attempts.
 * @attempt: The attempt. Nothing happens if it has been removed.
 *
 * The host is probably unreachable, so the attempt continues outside the limits. But while the
 * queue's timed-out attempts still succeed, their hosts are only backlogged, and admitting more
 * would lengthen that backlog until handshakes time out.
 *
 * Return: True if @attempt stays admitted, and the call must be repeated.
 */
bool rdg_admission_handle_timeout(struct rdg_admission *admission, struct rdg_attempt *attempt)
{
	if (!attempt->is_admitted)
		return false;
	attempt->has_timed_out = true;
	if (rdg_env_now_ns() >= attempt->queue->backlogged_until_ns)
		release_slot(admission, attempt);
	return attempt->is_admitted;
}

/**
 * rdg_admission_remove() - Remove an attempt that has succeeded or failed.
 * @admission: The host's attempts.
 * @attempt: The attempt.
 * @conn: Its connection, which has just left %RDG_CONN_CONNECTING.
 *
 * Context: The lock of @conn's association is held too.
 */
void rdg_admission_remove(struct rdg_admission *admission, struct rdg_attempt *attempt,
			  const struct rdg_conn *conn)
{
	if (attempt->has_timed_out && conn->state == RDG_CONN_UP)
		attempt->queue->backlogged_until_ns = rdg_env_now_ns() +
						      RDG_ADMISSION_TIMEOUT_MS * RDG_MS;
	if (attempt->is_admitted)
		release_slot(admission, attempt);
	else if (!list_empty(&attempt->node))
		dequeue_attempt(attempt);
	attempt->queue = NULL;
}
