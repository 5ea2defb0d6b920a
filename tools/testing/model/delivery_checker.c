// SPDX-License-Identifier: GPL-2.0
/*
 * Verifies that each datagram either arrives exactly once, intact and in order, or is reported to
 * its sender as failed. Uses only what the applications at both ends can observe, and none of the
 * protocol's sequence numbers.
 */
#include "remote_memory.h"

static void require_datagram(const struct sender *sender, u32 number, bool condition,
			     const char *message)
{
	require(condition, "datagram %u from n%u:%u to n%u:%u %s", number, sender->node->id,
		sender->port, sender->to->id, sender->to_port, message);
}

/* A tag is the datagram number XOR this salt, so that tags differ between senders. */
static u32 get_tag_salt(const struct sender *sender)
{
	return (sender->node->id << 16 | sender->port) * 0x9e3779b1U;
}

static bool is_operation_error(int error)
{
	return error == ENOKEY || error == ERANGE || error == EINVAL || error == EROFS;
}

static enum outcome get_outcome(int error)
{
	if (error == ECONNREFUSED || error == EACCES || error == EPROTO || error == ENOBUFS ||
	    error == ETIME || is_operation_error(error))
		return OUTCOME_UNDELIVERED;
	return error ? OUTCOME_UNKNOWN : OUTCOME_DELIVERED;
}

/* Return the bit for @error in sim.error_mask. Fails if no sender should ever get @error. */
u32 get_error_bit(int error)
{
	static const int errors[] = {
		ECONNREFUSED, EACCES, EPROTO, ENOBUFS, EHOSTUNREACH, ECONNRESET, ECANCELED,
		ENOKEY, ERANGE, EINVAL, EROFS, ETIME,
	};

	for (u32 i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i] == error)
			return BIT(i);
	model_fail("error %d is not one that a sender may get", error);
}

static u64 choose_deadline(const struct sender *sender)
{
	if (!sender->deadline_ns || (sender->random_deadlines && get_random_bool(300)))
		return 0;
	return get_time_ns() + (sender->random_deadlines ? get_random_below(sender->deadline_ns) :
							   sender->deadline_ns);
}

/*
 * Create and record the next datagram of @sender. A datagram shorter than a tag can be identified
 * only by its arrival order, so @len is raised to the tag's size whenever that order could be
 * ambiguous.
 */
struct datagram *checker_record_send(struct sender *sender, u32 len,
				     const struct operation *operation)
{
	struct delivery_checker *checker = &sender->checker;
	struct datagram *datagram;

	if (checker->outcome_unknown || sender->continue_on_op_error || sender->to_floating ||
	    sender->from_floating)
		len = max_t(u32, len, sizeof(datagram->tag));
	if (checker->completed_count == checker->sent_count)
		checker->busy_since_ns = get_time_ns();
	checker->records = array_extend(checker->records, checker->sent_count,
					sizeof(*checker->records));
	checker->records[checker->sent_count] = (struct delivery_record){
		.sent_at_ns = get_time_ns(),
		.deadline_ns = operation ? 0 : choose_deadline(sender),
		.len = len,
		.former_owners = sender->to_floating ? floating_get_former_owners(sender) : 0,
		.has_cookie_header = operation && len >= sizeof(struct rdg_wire_cookie_header),
		.operation = operation,
	};
	datagram = datagram_new(len, checker->sent_count ^ get_tag_salt(sender));
	datagram->msg.deadline_ns = checker->records[checker->sent_count].deadline_ns;
	datagram->msg.has_cookie_header = checker->records[checker->sent_count++].has_cookie_header;
	datagram->filled_bytes = len;
	sim.pending_count++;
	return datagram;
}

/* Use the tag if @datagram holds all of it, and otherwise the next number that can arrive. */
static u32 get_datagram_number(const struct sender *sender, const struct datagram *datagram)
{
	const struct delivery_checker *checker = &sender->checker;
	u32 number = checker->next_number;

	if (datagram->msg.len >= sizeof(datagram->tag))
		return datagram->tag ^ get_tag_salt(sender);
	while (number < checker->sent_count &&
	       checker->records[number].outcome == OUTCOME_UNDELIVERED)
		number++;
	return number;
}

static void update_statistics(struct delivery_checker *checker,
			      const struct delivery_record *record)
{
	u64 stall_ns = get_time_ns() - max(record->sent_at_ns, checker->last_arrival_at_ns);

	checker->arrived_count++;
	checker->bytes += record->len;
	checker->max_latency_ns = max(checker->max_latency_ns, get_time_ns() - record->sent_at_ns);
	checker->max_stall_ns = max(checker->max_stall_ns, stall_ns);
	checker->last_arrival_at_ns = get_time_ns();
}

static bool has_succeeded(const struct operation *operation)
{
	return !operation->op && !operation->error;
}

/*
 * Ordering is guaranteed per association. After an address move, a datagram with an unknown
 * outcome may therefore arrive after later ones that used another association.
 */
static bool is_in_order(const struct sender *sender, u32 number, u32 handle)
{
	const struct delivery_checker *checker = &sender->checker;

	if (number >= checker->next_number)
		return true;
	for (u32 later = number + 1; later < checker->next_number; later++)
		if (checker->records[later].assoc_handle == handle)
			return false;
	return sim.floating.owner && checker->records[number].outcome == OUTCOME_UNKNOWN;
}

/* Record that @flow has datagrams waiting for a socket that is being closed. */
void checker_record_orphans(struct sender *sender, const struct rdg_rxflow *flow)
{
	sender->checker.orphans = (typeof(sender->checker.orphans)){
		.end = sender->checker.sent_count,
		.uid = flow->reservation.rx_queue->owner_uid,
		.generation = flow->generation,
		.nonce = flow->assoc->session.peer_nonce,
	};
}

static void check_recipient(const struct sender *sender, u32 number, const struct rdg_rxflow *flow)
{
	const struct delivery_checker *checker = &sender->checker;
	const struct delivery_record *record = &checker->records[number];
	const struct node *node = to_peer(flow->assoc)->node;

	require_datagram(sender, number,
			 !record->former_owners || !(record->former_owners & BIT(node->id)) ||
			 node->floating_gained_at_ns >= record->sent_at_ns,
			 "reached the address's former owner");
	require_datagram(sender, number,
			 number >= checker->orphans.end ||
			 flow->generation != checker->orphans.generation ||
			 flow->assoc->session.peer_nonce != checker->orphans.nonce ||
			 flow->reservation.rx_queue->owner_uid == checker->orphans.uid,
			 "reached another user's socket");
}

/* Verify and record @datagram, which @flow is about to add to a receive queue. */
void checker_record_arrival(struct sender *sender, const struct datagram *datagram,
			    const struct rdg_rxflow *flow)
{
	struct delivery_checker *checker = &sender->checker;
	u32 number = get_datagram_number(sender, datagram);
	struct delivery_record *record;

	trace_event(to_peer(flow->assoc)->node, "queues datagram %u of n%u:%u", number,
		    sender->node->id, sender->port);
	require_datagram(sender, number, number < checker->sent_count,
			 "arrived, but was never sent");
	record = &checker->records[number];
	require_datagram(sender, number, !record->arrived, "arrived twice");
	require_datagram(sender, number, is_in_order(sender, number, flow->assoc->handle),
			 "arrived out of order");
	check_recipient(sender, number, flow);
	require_datagram(sender, number,
			 datagram->msg.len == record->len &&
			 datagram->filled_bytes == record->len &&
			 datagram->msg.has_cookie_header == record->has_cookie_header &&
			 !datagram->corrupt,
			 "arrived corrupted");
	require_datagram(sender, number, record->outcome != OUTCOME_UNDELIVERED,
			 "arrived after it was reported as not delivered");
	require_datagram(sender, number,
			 !record->operation ||
			 (has_succeeded(record->operation) && !record->operation->silent),
			 "arrived, but its operation is silent or has not succeeded");
	for (u32 skipped = checker->next_number; skipped < number; skipped++)
		require_datagram(sender, number,
				 checker->records[skipped].outcome != OUTCOME_PENDING,
				 "overtook a datagram that is still pending");
	record->arrived = true;
	record->assoc_handle = flow->assoc->handle;
	checker->next_number = max(checker->next_number, number + 1);
	update_statistics(checker, record);
}

static bool has_timeout_elapsed(const struct sender *sender)
{
	u64 timeout_ns = (sender->timeout_ms ?: sim.config.tunables.peer_timeout_ms) * MS;

	return get_time_ns() >= sender->checker.busy_since_ns + timeout_ns;
}

static void complete_datagram(struct sender *sender, u32 number, int error)
{
	struct delivery_checker *checker = &sender->checker;
	struct delivery_record *record = &checker->records[number];
	bool silent = !error && record->operation && record->operation->silent;

	require_datagram(sender, number, record->outcome == OUTCOME_PENDING, "completed twice");
	require_datagram(sender, number, !silent || has_succeeded(record->operation),
			 "completed before its silent operation succeeded");
	require_datagram(sender, number,
			 error != ETIME ||
			 (record->deadline_ns && record->deadline_ns <= get_time_ns()),
			 "was dropped before its deadline");
	record->outcome = silent ? OUTCOME_UNDELIVERED : get_outcome(error);
	if (record->outcome != OUTCOME_UNKNOWN && sender->to->state != NODE_MOCK)
		require_datagram(sender, number,
				 record->arrived == (record->outcome == OUTCOME_DELIVERED),
				 error ? "arrived, but is reported as not delivered" :
					 "did not arrive, but is reported as delivered");
	if (record->outcome != OUTCOME_UNDELIVERED)
		checker->outcome_unknown = record->outcome == OUTCOME_UNKNOWN;
	checker->completed_count++;
	checker->failed_count += !!error;
	sim.pending_count--;
	while (checker->oldest_pending < checker->sent_count &&
	       checker->records[checker->oldest_pending].outcome != OUTCOME_PENDING)
		checker->oldest_pending++;
}

/* Complete the oldest @count datagrams, which were moved directly to a socket on the same node. */
void checker_record_loopback(struct sender *sender, u32 count)
{
	while (count--)
		complete_datagram(sender, sender->checker.oldest_pending, 0);
}

/* Verify that @count datagrams, starting at number @first, may fail with @error. */
static void check_failure(struct sender *sender, u32 first, u32 count, int error)
{
	struct delivery_checker *checker = &sender->checker;

	trace_event(sender->node, "port %u: %u datagrams fail: %s", sender->port, count,
		    strerror(error));
	if (is_operation_error(error) && sender->continue_on_op_error)
		require_datagram(sender, first, count == 1,
				 "failed others too, despite continue_on_op_error");
	else if (error != ETIME && !(error == ECONNRESET && sender->continue_on_op_error) &&
		 !sender->moving_count)
		for (u32 number = first; number < checker->sent_count; number++)
			require_datagram(sender, number,
					 checker->records[number].outcome != OUTCOME_PENDING,
					 "is still queued behind a failed datagram");
	require_datagram(sender, first, error != EHOSTUNREACH || has_timeout_elapsed(sender),
			 "failed with EHOSTUNREACH before its timeout");
	require_sender_error_allowed(sender, &checker->records[first], error);
	checker->last_error = error;
	sim.error_mask |= get_error_bit(error);
}

/* Record that the protocol completed @msgs with @error, which is 0 on success. */
void checker_record_completion(struct sender *sender, struct list_head *msgs, int error)
{
	u32 first = U32_MAX, count = 0;
	struct rdg_msg *msg;

	list_for_each_entry(msg, msgs, node) {
		u32 number = to_datagram(msg)->tag ^ get_tag_salt(sender);

		complete_datagram(sender, number, error);
		first = min(first, number);
		count++;
	}
	if (error)
		check_failure(sender, first, count, error);
}
