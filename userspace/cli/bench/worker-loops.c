// SPDX-License-Identifier: GPL-2.0
/* The send and receive loops that are measured. All transports share them. */
#include <errno.h>
#include <string.h>

#include "worker.h"

/*
 * Sequence number in the stamps of a region for REMOTE_READ. No datagram has it, so a local
 * buffer contains it only after a successful read.
 */
constexpr __u64 REGION_SEQ = NO_LIMIT - 1;

/* Only this thread writes the counters, so they need no locked instruction. */
static void add_to_counter(atomic_ullong *counter, __u64 amount)
{
	atomic_store_explicit(counter, *counter + amount, memory_order_relaxed);
}

static int set_transport_error(struct worker *worker, const char *operation, int errnum)
{
	return set_error(&worker->error, "%s: %s", operation,
			 worker->transport == &rdgram_transport ? rdgram_explain(errnum) :
								  strerror(errnum));
}

/* Send datagram @seq. Like the functions below, return -1 if the thread must exit. */
static int send_datagram(struct worker *worker, __u64 seq)
{
	struct endpoint *ep = worker->ep;
	void *buffer;
	int err;

	do {
		if (worker->stop_requested)
			return -1;
		err = worker->transport->get_tx_buffer(ep, &buffer);
		if (!err) {
			pattern_stamp(&worker->pattern, buffer, ep->config.tx_size, seq);
			err = worker->transport->send(ep);
		}
	} while (err == -EINTR || err == -EAGAIN);
	if (err)
		return set_transport_error(worker, "send", -err);
	add_to_counter(&worker->tx_count, 1);
	return 0;
}

/* Return the number of datagrams received, 0 after a timeout, or -1. */
static int receive_batch(struct worker *worker, struct datagram batch[MAX_BATCH])
{
	int batch_count;

	do {
		if (worker->stop_requested)
			return -1;
		batch_count = worker->transport->receive(worker->ep, batch);
	} while (batch_count == -EINTR);
	if (batch_count == -EAGAIN)
		return 0;
	return batch_count < 0 ? set_transport_error(worker, "receive", -batch_count) : batch_count;
}

void prepare_region(struct worker *worker)
{
	const struct endpoint_config *config = &worker->ep->config;

	if (config->operation == REMOTE_ADD)
		memset(worker->pattern.body, 0, config->tx_size);
	else
		pattern_stamp(&worker->pattern, worker->pattern.body, config->tx_size, REGION_SEQ);
}

/* Return true if @data is the expected content of the region after @count operations. */
static bool is_region_valid(const struct worker *worker, const void *data, __u64 count)
{
	const struct endpoint_config *config = &worker->ep->config;

	if (config->operation == REMOTE_ADD)
		return !memcmp(data, &count, sizeof(count));
	return pattern_is_valid(&worker->pattern, data, config->tx_size,
				config->operation == REMOTE_READ ? REGION_SEQ : count - 1);
}

int check_region(struct worker *worker, __u64 total, struct error_message *error)
{
	void *region;

	if (worker->transport->get_tx_buffer(worker->ep, &region) ||
	    !is_region_valid(worker, region, total))
		return set_error(error, "the region has wrong data after %llu operations", total);
	return 0;
}

/* Verify the data that a read or an atomic fetched. check_region() verifies writes. */
static int verify_operation(struct worker *worker, const void *buffer)
{
	if (worker->ep->config.operation == REMOTE_WRITE ||
	    is_region_valid(worker, buffer, worker->expected_seq))
		return 0;
	return set_error(&worker->error, "operation %llu fetched wrong data", worker->expected_seq);
}

/* Verify the length, content and order of @datagram. Store its sequence number in @seq. */
static int verify_datagram(struct worker *worker, const struct datagram *datagram, __u64 *seq)
{
	size_t size = worker->ep->config.rx_size;

	*seq = worker->expected_seq;
	if (is_remote(worker->ep->config.operation))
		return verify_operation(worker, datagram->data);
	if (datagram->len != size)
		return set_error(&worker->error, "datagram %llu has %zu bytes, expected %zu", *seq,
				 datagram->len, size);
	*seq = pattern_get_seq(&worker->pattern, datagram->data, size, worker->expected_seq);
	if (!pattern_is_valid(&worker->pattern, datagram->data, size, *seq))
		return set_error(&worker->error, "datagram %llu is corrupt", worker->expected_seq);
	if (*seq != worker->expected_seq && !worker->transport->lossy &&
	    !(worker->ep->config.allows_gaps && *seq > worker->expected_seq))
		return set_error(&worker->error, "received datagram %llu, expected %llu", *seq,
				 worker->expected_seq);
	return 0;
}

static void run_source(struct worker *worker)
{
	int err;

	while (worker->tx_count < worker->tx_limit)
		if (send_datagram(worker, worker->tx_count))
			return;
	do {
		err = worker->transport->flush ? worker->transport->flush(worker->ep) : 0;
	} while (err == -EINTR && !worker->stop_requested);
	if (err)
		set_transport_error(worker, "send", -err);
}

/* The loop of ROLE_SINK, or of ROLE_RESPONDER if @send_replies is set. */
static void run_receiver(struct worker *worker, bool send_replies)
{
	struct datagram batch[MAX_BATCH];
	__u64 seq;
	int batch_count;

	while ((batch_count = receive_batch(worker, batch)) >= 0) {
		for (int i = 0; i < batch_count; i++) {
			if (verify_datagram(worker, &batch[i], &seq) ||
			    (send_replies && send_datagram(worker, seq)))
				return;
			worker->expected_seq = seq + 1;
		}
		add_to_counter(&worker->rx_count, batch_count);
	}
}

/* The loop of ROLE_TARGET. It discards the datagram that RDS sends with each operation. */
static void run_target(struct worker *worker)
{
	struct datagram batch[MAX_BATCH];

	while (receive_batch(worker, batch) >= 0)
		;
}

static int fill_window(struct worker *worker)
{
	while (worker->tx_count < worker->tx_limit &&
	       worker->tx_count - worker->expected_seq < worker->ep->config.window) {
		worker->send_time_ns[worker->tx_count % MAX_WINDOW] = get_time_ns();
		if (send_datagram(worker, worker->tx_count))
			return -1;
	}
	return 0;
}

/*
 * Receive a batch of replies, and record their latencies. A request counts as lost if a later
 * one gets its reply first, or if the receive times out.
 */
static int receive_replies(struct worker *worker)
{
	struct datagram batch[MAX_BATCH];
	int batch_count = receive_batch(worker, batch);
	__u64 seq, now_ns = get_time_ns();

	if (!batch_count && worker->transport->lossy)
		worker->expected_seq = worker->tx_count;
	for (int i = 0; i < batch_count; i++) {
		if (verify_datagram(worker, &batch[i], &seq))
			return -1;
		if (seq < worker->expected_seq || seq >= worker->tx_count)
			continue;
		histogram_add(&worker->latency, now_ns - worker->send_time_ns[seq % MAX_WINDOW]);
		worker->expected_seq = seq + 1;
		add_to_counter(&worker->rx_count, 1);
	}
	return batch_count < 0 ? -1 : 0;
}

static void run_initiator(struct worker *worker)
{
	while (!fill_window(worker) && worker->expected_seq < worker->tx_count)
		if (receive_replies(worker))
			return;
}

void run_worker(struct worker *worker)
{
	enum role role = worker->ep->config.role;

	if (role == ROLE_SOURCE)
		run_source(worker);
	else if (role == ROLE_INITIATOR)
		run_initiator(worker);
	else if (role == ROLE_TARGET)
		run_target(worker);
	else
		run_receiver(worker, role == ROLE_RESPONDER);
}
