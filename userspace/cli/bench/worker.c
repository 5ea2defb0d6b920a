// SPDX-License-Identifier: GPL-2.0
/*
 * Starting, monitoring and stopping a worker's thread. The controlling thread enforces all
 * timeouts, so that the measured loop needs neither a clock nor timeouts for them.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "worker.h"

constexpr int STALL_TIMEOUT_S = 10;
/* Interval between progress checks. It bounds the error in a stream's measured time. */
constexpr __u64 POLL_INTERVAL_NS = 4 * NSEC_PER_MSEC;

int worker_open(struct worker *worker, const struct transport *transport,
		const struct endpoint_config *config, __u64 key, struct error_message *error)
{
	if (pattern_init(&worker->pattern, key, MAX(config->tx_size, config->rx_size)))
		return set_error(error, "out of memory");
	worker->ep = calloc(1, transport->endpoint_size);
	if (!worker->ep)
		return set_error(error, "out of memory");
	worker->transport = transport;
	worker->ep->config = *config;
	worker->ep->config.tx_fill = worker->pattern.body;
	if (config->role == ROLE_TARGET)
		prepare_region(worker);
	return transport->open(worker->ep, error);
}

static void *worker_thread_main(void *arg)
{
	struct worker *worker = arg;

	run_worker(worker);
	worker->done_ns = get_time_ns();
	worker->done = true;
	return nullptr;
}

static void handle_wakeup_signal(int signo)
{
	(void)signo;
}

/* Start the thread. A source or an initiator sends @count datagrams, which may be NO_LIMIT. */
int worker_start(struct worker *worker, __u64 count, struct error_message *error)
{
	/* Without SA_RESTART, SIGUSR1 interrupts any system call that the thread blocks in. */
	const struct sigaction action = { .sa_handler = handle_wakeup_signal };
	int err;

	sigaction(SIGUSR1, &action, nullptr);
	memset(&worker->latency, 0, sizeof(worker->latency));
	worker->tx_limit = count == NO_LIMIT ? NO_LIMIT : worker->tx_count + count;
	worker->stop_requested = false;
	worker->done = false;
	err = pthread_create(&worker->thread, nullptr, worker_thread_main, worker);
	worker->running = !err;
	return err ? set_error(error, "cannot start a thread: %s", strerror(err)) : 0;
}

/* Stop and join the thread. If it failed, copy its message to @error and return -1. */
static int worker_stop(struct worker *worker, struct error_message *error)
{
	worker->stop_requested = true;
	if (worker->running) {
		/* Repeat the signal, because one may arrive just before the thread blocks. */
		while (!worker->done) {
			pthread_kill(worker->thread, SIGUSR1);
			sleep_ns(NSEC_PER_MSEC);
		}
		pthread_join(worker->thread, nullptr);
		worker->running = false;
	}
	return worker->error.text[0] ? set_error(error, "%s", worker->error.text) : 0;
}

/*
 * Wait until the thread returns or has received @total datagrams. Store the time of its last
 * progress in @last_progress_ns. Return false if it makes none for @stall_timeout_ns.
 */
static bool wait_for_worker(struct worker *worker, __u64 total, __u64 stall_timeout_ns,
			    __u64 *last_progress_ns)
{
	__u64 previous_progress = NO_LIMIT;

	for (;;) {
		bool finished = worker->done || worker->rx_count >= total;
		__u64 progress = worker->tx_count + worker->rx_count;
		__u64 now_ns = get_time_ns();

		if (progress != previous_progress)
			*last_progress_ns = now_ns;
		if (finished || now_ns - *last_progress_ns > stall_timeout_ns)
			return finished;
		previous_progress = progress;
		sleep_ns(POLL_INTERVAL_NS);
	}
}

/* Wait for a source or an initiator to reach its tx_limit, then stop it. */
int worker_finish(struct worker *worker, struct error_message *error)
{
	__u64 last_progress_ns = 0;
	bool finished = wait_for_worker(worker, NO_LIMIT, STALL_TIMEOUT_S * NSEC_PER_SEC,
					&last_progress_ns);

	if (worker_stop(worker, error))
		return -1;
	if (finished)
		return 0;
	return set_error(error, "stalled for %d s, with %llu sent and %llu received",
			 STALL_TIMEOUT_S, worker->tx_count, worker->rx_count);
}

/*
 * Wait for a sink or a responder to receive the @total datagrams that its peer sent, then stop
 * it. For a target, stop it and verify its region after @total operations.
 */
int worker_drain(struct worker *worker, __u64 total, __u64 *last_rx_ns, struct error_message *error)
{
	bool lossy = worker->transport->lossy;

	if (worker->ep->config.role == ROLE_TARGET) {
		if (worker_stop(worker, error))
			return -1;
		return check_region(worker, total, error);
	}
	wait_for_worker(worker, total, lossy ? LOSS_TIMEOUT_NS : STALL_TIMEOUT_S * NSEC_PER_SEC,
			last_rx_ns);
	if (worker_stop(worker, error))
		return -1;
	if (!lossy && worker->rx_count != total)
		return set_error(error, "received %llu datagrams, expected %llu", worker->rx_count,
				 total);
	return 0;
}

void worker_close(struct worker *worker)
{
	struct error_message ignored = {};

	worker_stop(worker, &ignored);
	if (worker->ep)
		worker->transport->close(worker->ep);
	free(worker->ep);
	pattern_free(&worker->pattern);
	memset(worker, 0, sizeof(*worker));
}
