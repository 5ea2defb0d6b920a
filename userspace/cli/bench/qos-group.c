// SPDX-License-Identifier: GPL-2.0
/* The group benchmark: compares the sender's CPU time for a group send and for unicast sends. */
#include <unistd.h>

#include "sockets.h"
#include "qos-benchmark.h"

constexpr __u64 WARM_UP_NS = 200 * NSEC_PER_MSEC;
/* Datagrams between flushes, so that a stage ends on time even on a slow link. */
constexpr int BURST_COUNT = 64;

struct destinations {
	unsigned int first_worker;	/* of MEMBERS_PER_HOST consecutive receivers */
	unsigned int count;
	struct rdgram_addr to[(MAX_EXTRA_HOSTS + 1) * MEMBERS_PER_HOST];
};

static int send_burst(const struct qos_benchmark *qos, const struct destinations *destinations)
{
	const struct rdgram_addr *end = destinations->to + destinations->count;
	struct worker *workers = &qos->run->workers[destinations->first_worker];
	int fd = qos_get_fd(qos, destinations->first_worker);
	size_t size = qos->spec->size;

	for (int n = 0; n < BURST_COUNT; n++) {
		pattern_stamp(&workers->pattern, workers->pattern.body, size, workers->tx_count);
		for (const struct rdgram_addr *to = destinations->to; to < end; to++)
			if (sendto(fd, workers->pattern.body, size, 0, &to->sa, to->len) < 0)
				return qos_set_errno_error(qos, "send");
		for (int i = 0; i < MEMBERS_PER_HOST; i++)
			workers[i].tx_count++;
	}
	return rdgram_flush(fd) ? qos_set_errno_error(qos, "flush") : 0;
}

/*
 * Send to @destinations for @duration_ns. Set the metrics RATE and CLIENT_CPU, in which one
 * datagram to all destinations counts as one message.
 */
static int measure_sends(const struct qos_benchmark *qos, const struct destinations *destinations,
			 __u64 duration_ns)
{
	struct host_usage before, usage;
	__u64 start_ns = get_time_ns(), count = 0;

	host_usage_read(&before);
	for (; get_time_ns() < start_ns + duration_ns; count += BURST_COUNT)
		if (send_burst(qos, destinations))
			return -1;
	host_usage_read_delta(&usage, &before);
	qos->sample[RATE] = (double)count * NSEC_PER_SEC / (double)(get_time_ns() - start_ns);
	qos->sample[CLIENT_CPU] = (double)usage.cpu_ns / NSEC_PER_USEC / (double)count;
	return 0;
}

static int compare_send_cost(const struct qos_benchmark *qos, const struct destinations *unicast)
{
	struct destinations multicast = { .count = 1 };
	__u64 duration_ns = qos->bench->duration_ns;
	double unicast_cpu_us;

	get_group_address(&qos->bench->control.local, multicast.to);
	if (measure_sends(qos, unicast, WARM_UP_NS) || measure_sends(qos, unicast, duration_ns))
		return -1;
	unicast_cpu_us = qos->sample[CLIENT_CPU];
	if (measure_sends(qos, &multicast, WARM_UP_NS) ||
	    measure_sends(qos, &multicast, duration_ns))
		return -1;
	qos->sample[GROUP_CPU] = qos->sample[CLIENT_CPU] / unicast_cpu_us;
	return 0;
}

/* Open, connect and start the run on @server, and add its unicast sinks to @unicast. */
static int start_extra_server(const struct qos_benchmark *qos, const struct control *server,
			      struct destinations *unicast)
{
	struct control_message open = make_open_request(qos->run, qos->spec);
	struct control_message connect = { .type = CONTROL_CONNECT };
	struct control_message start = {
		.type = CONTROL_START, .duration_ns = qos->bench->duration_ns,
	};
	__u16 ports[MAX_WORKERS];

	if (client_call(server, &open, qos->error) || client_call(server, &connect, qos->error))
		return -1;
	control_get_ports(&open, ports);
	for (int i = MEMBERS_PER_HOST; i < MAX_WORKERS; i++) {
		unicast->to[unicast->count] = server->peer;
		rdgram_addr_set_port(&unicast->to[unicast->count++], ports[i]);
	}
	return client_call(server, &start, qos->error);
}

/* Close the run on @server. If it has @succeeded so far, verify the counts first. */
static int stop_extra_server(const struct qos_benchmark *qos, const struct control *server,
			     bool succeeded)
{
	struct control_message stop = make_stop_request(qos->run),
			       close_request = { .type = CONTROL_CLOSE };
	int err = succeeded ? client_call(server, &stop, qos->error) : -1;

	client_call(server, &close_request, qos->error);
	close(server->fd);
	return err;
}

int benchmark_group(const struct qos_benchmark *qos)
{
	struct destinations unicast = { .first_worker = MEMBERS_PER_HOST };
	const struct bench *bench = qos->bench;
	struct control controls[MAX_EXTRA_HOSTS];
	struct control_message hello;
	unsigned int count = 0;
	int err = 0;

	for (int i = MEMBERS_PER_HOST; i < MAX_WORKERS; i++)
		unicast.to[unicast.count++] = to_socket(qos->run->workers[i].ep)->peer.owner;
	for (; count < bench->nr_extra_hosts && !err; count++) {
		client_connect_control(&controls[count], bench->extra_hosts[count], bench->port,
				       &hello);
		err = start_extra_server(qos, &controls[count], &unicast);
	}
	if (!err)
		err = compare_send_cost(qos, &unicast);
	while (count--)
		err = stop_extra_server(qos, &controls[count], !err);
	return err;
}
