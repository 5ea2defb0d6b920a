/* SPDX-License-Identifier: GPL-2.0 */
/* A worker is one transport endpoint and the thread that sends and receives on it. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include <pthread.h>
#include <stdatomic.h>

#include "histogram.h"
#include "pattern.h"
#include "transport.h"

constexpr int MAX_WINDOW = 16;
constexpr __u64 NO_LIMIT = ~0ULL;

struct worker {
	const struct transport *transport;
	struct endpoint *ep;
	struct pattern pattern;

	pthread_t thread;
	bool running;
	/* Set by the controlling thread: send only sequence numbers below this. */
	atomic_ullong tx_limit;
	/* Set by the controlling thread: return, even with requests outstanding. */
	atomic_bool stop_requested;
	/* Set by the worker thread: datagrams sent and received since worker_open(). */
	atomic_ullong tx_count, rx_count;
	atomic_bool done;

	/* Accessed only by the worker thread while it runs. */
	__u64 expected_seq;	/* of the next datagram to receive */
	__u64 send_time_ns[MAX_WINDOW];
	__u64 done_ns;
	struct histogram latency;
	struct error_message error;
};

/* worker.c. worker_close() also accepts a zeroed worker, or one that failed to open. */
int worker_open(struct worker *worker, const struct transport *transport,
		const struct endpoint_config *config, __u64 key, struct error_message *error);
void worker_close(struct worker *worker);
int worker_start(struct worker *worker, __u64 count, struct error_message *error);
int worker_finish(struct worker *worker, struct error_message *error);
int worker_drain(struct worker *worker, __u64 total, __u64 *last_rx_ns,
		 struct error_message *error);

/* worker-loops.c */
void run_worker(struct worker *worker);
/* For ROLE_TARGET: initialize the region, and verify it after @total operations. */
void prepare_region(struct worker *worker);
int check_region(struct worker *worker, __u64 total, struct error_message *error);

#endif /* BENCH_WORKER_H */
