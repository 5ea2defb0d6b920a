// SPDX-License-Identifier: GPL-2.0
/*
 * Reporting of send errors to the application.
 *
 * A failed datagram's buffer can serve as its own error record, so no error is lost for lack
 * of memory. Records are never evicted. Each covers one errno and 64 ports of one host, which
 * bounds their number on a server with many short-lived clients.
 */
#include "base/event.h"
#include "base/stats.h"
#include "base/trace.h"
#include "socket/address.h"
#include "socket/error.h"
#include "socket/flow.h"
#include "socket/rx_queue.h"

#define PORTS_PER_RECORD 64

static void error_set_add(struct rdg_error_set *set, int error)
{
	if (memchr(set->errors, error, set->count) ||
	    WARN_ON_ONCE(set->count == ARRAY_SIZE(set->errors)))
		return;
	set->errors[set->count] = error;
	WRITE_ONCE(set->count, set->count + 1);
}

/* Remove and return the oldest errno in @set. Returns 0 if @set is empty. */
static int error_set_pop(struct rdg_error_set *set)
{
	int error = set->errors[0];

	if (!set->count)
		return 0;
	WRITE_ONCE(set->count, set->count - 1);
	memmove(set->errors, set->errors + 1, set->count);
	return error;
}

void rdg_errors_init(struct rdg_sock_errors *errors)
{
	errors->by_addr = RB_ROOT;
	INIT_LIST_HEAD(&errors->by_age);
	INIT_LIST_HEAD(&errors->reports);
}

/* Free all records and reports at close, and prevent new ones. */
void rdg_errors_purge(struct rdg_sock *rs)
{
	struct rdg_sock_errors *errors = &rs->errors;
	LIST_HEAD(records);

	spin_lock_bh(&rs->lock);
	rs->is_closed = true;
	list_splice_init(&errors->by_age, &records);
	list_splice_init(&errors->reports, &records);
	errors->by_addr = RB_ROOT;
	spin_unlock_bh(&rs->lock);
	rdg_buf_free_list(&records);
}

static struct rdg_addr get_record_key(const struct rdg_addr *to)
{
	return rdg_addr_make(&to->ip, to->scope_id, to->port & ~htons(PORTS_PER_RECORD - 1));
}

static u64 get_port_bit(const struct rdg_addr *to)
{
	return BIT_ULL(ntohs(to->port) % PORTS_PER_RECORD);
}

static int compare_key(const void *addr, const struct rb_node *node)
{
	return memcmp(addr, &rb_entry(node, struct rdg_buf, error_node)->addr,
		      sizeof(struct rdg_addr));
}

static bool has_lower_key(struct rb_node *a, const struct rb_node *b)
{
	return compare_key(&rb_entry(a, struct rdg_buf, error_node)->addr, b) < 0;
}

/*
 * Find the oldest record for the 64-port block of @to that has any bit of @ports set. If
 * @error is not 0, the record must also have that errno.
 */
static struct rdg_buf *find_record(struct rdg_sock_errors *errors, const struct rdg_addr *to,
				   u64 ports, int error)
{
	struct rdg_addr key = get_record_key(to);
	struct rb_node *node;

	rb_for_each(node, &key, &errors->by_addr, compare_key) {
		struct rdg_buf *record = rb_entry(node, struct rdg_buf, error_node);

		if ((record->port_bitmap & ports) && (!error || record->error == error))
			return record;
	}
	return NULL;
}

/* Clear @port_bit in @record, and free @record if no bit remains. Returns its errno. */
static int remove_error(struct rdg_sock_errors *errors, struct rdg_buf *record, u64 port_bit)
{
	int error = record->error;

	record->port_bitmap &= ~port_bit;
	if (record->port_bitmap)
		return error;
	rb_erase(&record->error_node, &errors->by_addr);
	list_del(&record->msg.node);
	rdg_buf_free(record);
	return error;
}

/* Record @buf->error for @to. If allocation fails, @buf is unlinked and becomes the record. */
static void insert_error(struct rdg_sock *rs, const struct rdg_addr *to, struct rdg_buf *buf)
{
	struct rdg_sock_errors *errors = &rs->errors;
	struct rdg_buf *record = find_record(errors, to, U64_MAX, buf->error);

	if (!record) {
		/* Prefer a new empty buffer: @buf keeps the memory of an inline payload. */
		record = rdg_sock_alloc_buf(rs, 0);
		if (!record) {
			record = buf;
			list_del(&buf->msg.node);
		}
		record->kind = RDG_BUF_HEADER_ONLY;
		record->error = buf->error;
		record->addr = get_record_key(to);
		record->port_bitmap = 0;
		rb_add(&record->error_node, &errors->by_addr, has_lower_key);
		list_add_tail(&record->msg.node, &errors->by_age);
	}
	record->port_bitmap |= get_port_bit(to);
}

static struct rdg_buf *get_oldest_record(struct list_head *records)
{
	return list_first_entry_or_null(records, struct rdg_buf, msg.node);
}

/* Return sk_err if it holds a send error for @to (any destination if NULL), or else 0. */
static int peek_sk_err(struct rdg_sock *rs, const struct rdg_addr *to)
{
	struct rdg_sock_errors *errors = &rs->errors;

	lockdep_assert_held(&rs->lock);
	if (READ_ONCE(rs->sk.sk_err) != errors->sk_err_value ||
	    (to && !rdg_addr_equal(&errors->sk_err_addr, to)))
		return 0;
	return errors->sk_err_value;
}

/* As peek_sk_err(), but clears sk_err. Uses cmpxchg() since sock_error() takes no lock. */
static int consume_sk_err(struct rdg_sock *rs, const struct rdg_addr *to)
{
	int error = peek_sk_err(rs, to);

	if (!error || cmpxchg(&rs->sk.sk_err, error, 0) != error)
		return 0;
	rs->errors.sk_err_value = 0;
	return error;
}

/* If sk_err is 0, move the next receive error or the connected address's error into it. */
static void refill_sk_err(struct rdg_sock *rs)
{
	struct rdg_sock_errors *errors = &rs->errors;
	struct rdg_buf *record;
	struct rdg_addr remote;

	lockdep_assert_held(&rs->lock);
	if (READ_ONCE(rs->sk.sk_err))
		return;
	errors->sk_err_value = 0;
	if (errors->for_receive.count) {
		/* Set sk_err first, so that a lockless reader sees it or a nonzero count. */
		WRITE_ONCE(rs->sk.sk_err, errors->for_receive.errors[0]);
		/* Pairs with the barrier in rdg_sock_consume_error(). */
		smp_wmb();
		error_set_pop(&errors->for_receive);
		return;
	}
	if (!rdg_sock_get_remote(rs, &remote))
		return;
	record = find_record(errors, &remote, get_port_bit(&remote), 0);
	if (!record)
		return;
	errors->sk_err_addr = remote;
	errors->sk_err_value = remove_error(errors, record, get_port_bit(&remote));
	WRITE_ONCE(rs->sk.sk_err, errors->sk_err_value);
}

void rdg_errors_refill_sk_err(struct rdg_sock *rs)
{
	spin_lock_bh(&rs->lock);
	refill_sk_err(rs);
	spin_unlock_bh(&rs->lock);
}

static u32 get_report_size(const struct rdg_buf *buf)
{
	return rdg_msg_truesize(buf->msg.len > RDG_BUF_INLINE_MAX ? 0 : buf->msg.len);
}

static bool is_connected_to(struct rdg_sock *rs, const struct rdg_addr *to)
{
	struct rdg_addr remote;

	return rdg_sock_get_remote(rs, &remote) && rdg_addr_equal(&remote, to);
}

/*
 * Whether @error fails the next send to @to. The failure of one group member does not, since
 * that would withhold the next datagram from the other members.
 */
static bool should_fail_next_send(struct rdg_sock *rs, const struct rdg_addr *to, int error)
{
	if (rdg_ip_is_multicast(&to->ip) && error != ETIME && error != ECANCELED)
		return false;
	return rs->protocol == RDGRAM_PROTO_NATIVE ||
	       (rs->protocol == RDGRAM_PROTO_UDP && is_connected_to(rs, to));
}

/* In RDS mode, an operation that its target rejects is reported only by its completion. */
static bool is_reported_by_completion(const struct rdg_sock *rs, int error)
{
	return rs->protocol == RDGRAM_PROTO_RDS &&
	       (error == ENOKEY || error == ERANGE || error == EINVAL || error == EIO ||
		error == EROFS);
}

/* Queue the error of @bufs as reports or a record. Returns true if waiters must be woken. */
static bool queue_error(struct rdg_sock *rs, const struct rdg_addr *to, struct list_head *bufs,
			u32 report_bytes)
{
	struct rdg_sock_errors *errors = &rs->errors;
	struct rdg_buf *first = get_oldest_record(bufs);

	lockdep_assert_held(&rs->lock);
	if (READ_ONCE(rs->opts.recverr)) {
		list_splice_tail_init(bufs, &errors->reports);
		WRITE_ONCE(errors->report_bytes, errors->report_bytes + report_bytes);
		return true;
	}
	if (is_reported_by_completion(rs, first->error))
		return false;
	if (!should_fail_next_send(rs, to, first->error)) {
		error_set_add(&errors->for_flush, first->error);
		return false;
	}
	if (peek_sk_err(rs, to) != first->error)
		insert_error(rs, to, first);
	refill_sk_err(rs);
	return READ_ONCE(rs->sk.sk_err);
}

static void wake_for_error(struct rdg_sock *rs)
{
	wake_up_interruptible(&rs->rx.wait);
	sk_error_report(&rs->sk);
}

/* Queue an @error that has no destination. A receive returns it before any further datagram. */
void rdg_errors_raise(struct rdg_sock *rs, int error)
{
	spin_lock_bh(&rs->lock);
	if (READ_ONCE(rs->sk.sk_err) != error || peek_sk_err(rs, NULL))
		error_set_add(&rs->errors.for_receive, error);
	refill_sk_err(rs);
	spin_unlock_bh(&rs->lock);
	wake_for_error(rs);
}

/* @host differs from @to if @to is a group. */
static void emit_failure_event(const struct rdg_sock *rs, const struct rdg_addr *to,
			       const struct rdg_addr *host, u64 datagrams, int error)
{
	struct rdg_addr remote = rdg_addr_make(&host->ip, host->scope_id, to->port);

	if (rs->is_kernel_sock)
		return;
	rdg_event_emit(rdg_sock_net(rs), &(struct rdg_event){
		.type = RDGRAM_EVENT_SEND_FAILED,
		.local = &rs->binding.local,
		.remote = &remote,
		.group = rdg_ip_is_multicast(&to->ip) ? to : NULL,
		.socket = rdg_sock_get_event_id(rs),
		.datagrams = datagrams,
		.error = error,
	});
}

/*
 * Record that the datagrams in @bufs, sent to @to, failed with the positive errno @error. If
 * @to is a group, @host is the subscriber. The caller frees what remains in @bufs.
 */
void rdg_errors_record(struct rdg_sock *rs, const struct rdg_addr *to, const struct rdg_addr *host,
		       struct list_head *bufs, int error)
{
	u32 report_bytes = 0, count = 0;
	struct rdg_buf *buf, *next;
	bool is_visible;

	list_for_each_entry_safe(buf, next, bufs, msg.node) {
		trace_rdgram_fail(rs->binding.local.port, to, rdg_buf_get_user_len(buf), error);
		rdg_stat_add(RDG_STAT_TX_FAILED, rdg_buf_count_datagrams(buf));
		count += rdg_buf_count_datagrams(buf);
		if (buf->is_sync) {
			list_del(&buf->msg.node);
			rdg_buf_free(buf);
			continue;
		}
		rdg_buf_free_payload(buf);
		buf->addr = *to;
		buf->dest_host = rdg_addr_make(&host->ip, host->scope_id, to->port);
		buf->error = error;
		report_bytes += get_report_size(buf);
	}
	emit_failure_event(rs, to, host, count, error);
	if (rs->is_kernel_sock || list_empty(bufs))
		return;
	spin_lock_bh(&rs->lock);
	is_visible = !rs->is_closed && queue_error(rs, to, bufs, report_bytes);
	spin_unlock_bh(&rs->lock);
	if (is_visible)
		wake_for_error(rs);
}

/*
 * Report that a group member at @flow's peer was dropped as too slow, as ETIMEDOUT on an empty
 * datagram. A peer can cause any number of these, so at the report limit the error only fails
 * the next flush.
 */
void rdg_errors_record_member_loss(struct rdg_flow *flow)
{
	struct rdg_sock *rs = flow->key.rs;
	struct rdg_buf *buf = rdg_has_max_error_reports(rs) ? NULL : rdg_sock_alloc_buf(rs, 0);
	LIST_HEAD(bufs);

	if (!buf) {
		spin_lock_bh(&rs->lock);
		error_set_add(&rs->errors.for_flush, ETIMEDOUT);
		spin_unlock_bh(&rs->lock);
		return;
	}
	list_add(&buf->msg.node, &bufs);
	rdg_errors_record(rs, &flow->key.dst, &flow->peer->remote, &bufs, ETIMEDOUT);
	rdg_buf_free_list(&bufs);
}

/*
 * A datagram has arrived from @from, so a pending ECONNREFUSED for that address predates its
 * current socket. That error then fails only a flush, not the next send.
 */
void rdg_errors_handle_arrival(struct rdg_sock *rs, const struct rdg_addr *from)
{
	struct rdg_sock_errors *errors = &rs->errors;
	struct rdg_buf *record;

	if (likely(RB_EMPTY_ROOT(&errors->by_addr) && !READ_ONCE(rs->sk.sk_err)))
		return;
	spin_lock_bh(&rs->lock);
	record = find_record(errors, from, get_port_bit(from), ECONNREFUSED);
	if (record)
		error_set_add(&errors->for_flush, remove_error(errors, record, get_port_bit(from)));
	if (peek_sk_err(rs, from) == ECONNREFUSED && consume_sk_err(rs, from))
		error_set_add(&errors->for_flush, ECONNREFUSED);
	spin_unlock_bh(&rs->lock);
}

/* Dequeue the oldest errno that fails a send to @to, or return 0. With @keep, only peek. */
int rdg_errors_dequeue(struct rdg_sock *rs, const struct rdg_addr *to, bool keep)
{
	struct rdg_sock_errors *errors = &rs->errors;
	struct rdg_buf *record;
	int error;

	spin_lock_bh(&rs->lock);
	error = keep ? peek_sk_err(rs, to) : consume_sk_err(rs, to);
	record = error ? NULL : find_record(errors, to, get_port_bit(to), 0);
	if (record)
		error = keep ? record->error : remove_error(errors, record, get_port_bit(to));
	spin_unlock_bh(&rs->lock);
	return error;
}

/* Dequeue any send errno, or return 0. An RDGRAM_RECVERR report stays queued. */
int rdg_errors_dequeue_any(struct rdg_sock *rs)
{
	struct rdg_sock_errors *errors = &rs->errors;
	struct rdg_buf *record;
	int error;

	spin_lock_bh(&rs->lock);
	error = consume_sk_err(rs, NULL);
	record = error ? NULL : get_oldest_record(&errors->by_age);
	if (record)
		error = remove_error(errors, record, BIT_ULL(__ffs64(record->port_bitmap)));
	if (!error)
		error = error_set_pop(&errors->for_flush);
	if (!error && !list_empty(&errors->reports))
		error = get_oldest_record(&errors->reports)->error;
	spin_unlock_bh(&rs->lock);
	return error;
}

/* Remove the report of one send from @buf, and free @buf if that was its last. */
static void consume_report(struct rdg_sock_errors *errors, struct rdg_buf *buf,
			   struct rdgram_error_report *report)
{
	if (buf->is_mergeable && rdg_buf_count_datagrams(buf) > 1) {
		report->length = buf->msg.segment_len;
		buf->msg.len -= report->length;
		WRITE_ONCE(errors->report_bytes, errors->report_bytes - report->length);
		return;
	}
	report->length = rdg_buf_get_user_len(buf);
	list_del(&buf->msg.node);
	WRITE_ONCE(errors->report_bytes, errors->report_bytes - get_report_size(buf));
	rdg_buf_free(buf);
}

/* Dequeue the oldest report into @report, which is zeroed. Returns -EAGAIN if there is none. */
int rdg_errors_dequeue_report(struct rdg_sock *rs, struct rdgram_error_report *report)
{
	struct rdg_buf *buf;

	spin_lock_bh(&rs->lock);
	buf = get_oldest_record(&rs->errors.reports);
	if (!buf) {
		spin_unlock_bh(&rs->lock);
		return -EAGAIN;
	}
	report->token = buf->token;
	report->error = buf->error;
	rdg_addr_to_sockaddr(&buf->addr, rs->binding.family,
			     (union rdg_sockaddr *)&report->destination);
	rdg_addr_to_sockaddr(&buf->dest_host, rs->binding.family,
			     (union rdg_sockaddr *)&report->host);
	consume_report(&rs->errors, buf, report);
	spin_unlock_bh(&rs->lock);
	return 0;
}
