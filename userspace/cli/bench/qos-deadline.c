// SPDX-License-Identifier: GPL-2.0
/*
 * The deadline benchmark, which sends at twice the link's capacity. The hosts' clocks are not
 * synchronized, so a datagram's age is measured when the server's short reply arrives.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "qos-benchmark.h"

constexpr int DEADLINE_US = 100000;
constexpr __u64 WARM_UP_NS = 500 * NSEC_PER_MSEC;
constexpr __u64 STALL_TIMEOUT_NS = 10 * NSEC_PER_SEC;
/* Size of the ring of send times. It far exceeds the datagrams that a send buffer holds. */
constexpr unsigned int SEND_TIME_SLOTS = 1U << 18;

struct overload {
	const struct qos_benchmark *qos;
	struct worker *worker;
	int fd;
	__u64 tx_count, reply_count, expired_count;
	struct histogram ages;
	__u64 send_time_ns[SEND_TIME_SLOTS];
};

static int send_next_datagram(struct overload *load)
{
	struct worker *worker = load->worker;
	__u64 seq = worker->tx_count + load->tx_count++;
	void *buffer;

	worker->transport->get_tx_buffer(worker->ep, &buffer);
	pattern_stamp(&worker->pattern, buffer, worker->ep->config.tx_size, seq);
	load->send_time_ns[seq % SEND_TIME_SLOTS] = get_time_ns();
	errno = -worker->transport->send(worker->ep);
	return errno ? qos_set_errno_error(load->qos, "send") : 0;
}

/* Read the queued replies and error reports. Any error but ETIME fails the benchmark. */
static int receive_replies_and_reports(struct overload *load)
{
	struct rdgram_report report;
	char reply[WORD_SIZE];

	while (recv(load->fd, reply, sizeof(reply), MSG_DONTWAIT) > 0) {
		__u64 seq = pattern_get_seq(&load->worker->pattern, reply, sizeof(reply), 0);

		histogram_add(&load->ages,
			      get_time_ns() - load->send_time_ns[seq % SEND_TIME_SLOTS]);
		load->reply_count++;
	}
	for (; !rdgram_read_report(load->fd, &report); load->expired_count++) {
		errno = report.error;
		if (errno != ETIME)
			return qos_set_errno_error(load->qos, "a datagram failed");
	}
	return 0;
}

static int send_at_rate(struct overload *load, double per_second)
{
	__u64 start_ns = get_time_ns(), duration_ns = load->qos->bench->duration_ns, elapsed_ns;

	while ((elapsed_ns = get_time_ns() - start_ns) < duration_ns) {
		__u64 expected_count = (__u64)(per_second * (double)elapsed_ns / NSEC_PER_SEC);

		while (load->tx_count < expected_count)
			if (send_next_datagram(load))
				return -1;
		if (receive_replies_and_reports(load))
			return -1;
		sleep_ns(NSEC_PER_MSEC);
	}
	load->qos->sample[OVERLOAD_RATIO] = 2 * (double)load->tx_count * NSEC_PER_SEC /
					    (double)elapsed_ns / per_second;
	return 0;
}

/* Wait until every datagram sent has either a reply or an ETIME report. */
static int wait_for_outstanding(struct overload *load)
{
	while (load->reply_count + load->expired_count != load->tx_count) {
		if (wait_for_fd(load->fd, POLLIN, get_time_ns() + STALL_TIMEOUT_NS))
			return set_error(load->qos->error,
					 "%llu delivered and %llu expired, of %llu sent",
					 load->reply_count, load->expired_count, load->tx_count);
		if (receive_replies_and_reports(load))
			return -1;
	}
	return 0;
}

static int measure_overload(struct overload *load)
{
	const struct qos_benchmark *qos = load->qos;
	struct rates capacity;

	if (qos_run_requests(qos, MAIN_WORKER, WARM_UP_NS) || qos_start_worker(qos, MAIN_WORKER) ||
	    qos_measure_rates(qos, WARM_UP_NS, &capacity) || qos_stop_worker(qos, MAIN_WORKER) ||
	    qos_set_option(qos, MAIN_WORKER, RDGRAM_RECVERR, 1) ||
	    qos_set_option(qos, MAIN_WORKER, RDGRAM_DEADLINE, DEADLINE_US) ||
	    send_at_rate(load, 2 * capacity.total / (double)qos->spec->size) ||
	    wait_for_outstanding(load))
		return -1;
	load->worker->tx_count += load->tx_count - load->expired_count;
	qos_record_latency(qos, &load->ages);
	qos->sample[AGE_RATIO] = qos->sample[P99] / DEADLINE_US;
	qos->sample[LOSS] = 100 * (double)load->expired_count / (double)load->tx_count;
	return 0;
}

int benchmark_deadline(const struct qos_benchmark *qos)
{
	struct overload *load = calloc(1, sizeof(*load));
	int err;

	if (!load)
		return set_error(qos->error, "out of memory");
	load->qos = qos;
	load->worker = &qos->run->workers[MAIN_WORKER];
	load->fd = qos_get_fd(qos, MAIN_WORKER);
	err = measure_overload(load);
	free(load);
	return err;
}
