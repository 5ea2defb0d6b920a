// SPDX-License-Identifier: GPL-2.0
/* The tables of transports and workloads, and the setup of a run's workers. */
#include "run.h"

constexpr int GROUP_PORT = 18700;
#define QOS_SIZES	.min_size = WORD_SIZE, .max_size = 64 * KIB
#define ONCE_OPTIONS	.window = MAX_WINDOW, .min_size = WORD_SIZE, .max_size = MIB

const struct transport *const transports[NR_TRANSPORTS] = {
	[RDGRAM] = &rdgram_transport,
	[RDS] = &rds_transport,
	[UDP] = &udp_transport,
	[VERBS] = &verbs_transport,
	[TCP] = &tcp_transport,
	[UDP_ACKED] = &udp_acked_transport,
	[UNIX] = &unix_transport,
};

const struct workload workloads[NR_WORKLOADS] = {
	[STREAM] = { .name = "stream", .max_size = RDGRAM_MAX_DATAGRAM },
	[PING_PONG] = { .name = "ping-pong", .max_size = RDGRAM_MAX_DATAGRAM, .window = 1 },
	[BLOCK_FETCH] = {
		.name = "block-fetch",
		.max_size = MIB,
		.window = MAX_WINDOW,
		.request_size = 64,
	},
	[BESIDE_BULK] = {
		.name = "ping-pong-beside-bulk",
		.max_size = RDGRAM_MAX_DATAGRAM,
		.window = 1,
		.beside_bulk = true,
	},
	[ZERO_COPY] = { "zero-copy", SEND_ZEROCOPY, .max_size = RDGRAM_MAX_DATAGRAM },
	[SEGMENTED] = { "segmented", SEND_SEGMENTED, .min_size = 1, .max_size = 8 * KIB },
	[READ] = { "read", REMOTE_READ, MAX_WINDOW, WORD_SIZE, .max_size = RDGRAM_MAX_DATAGRAM },
	[WRITE] = { "write", REMOTE_WRITE, MAX_WINDOW, WORD_SIZE, .max_size = RDGRAM_MAX_DATAGRAM },
	[ATOMIC] = { "atomic", REMOTE_ADD, MAX_WINDOW, WORD_SIZE, .max_size = WORD_SIZE },
	[BUSY_POLL] = { "busy-poll", .window = 1, .max_size = MIB, .busy_poll_us = 1000 },
	[READ_ONCE] = { "read-once", SEND_FOR_READ, ONCE_OPTIONS },
	[WRITE_ONCE] = { "write-once", SEND_FOR_WRITE, ONCE_OPTIONS, .request_size = 64 },
	[CLASSES] = { "classes", QOS_SIZES, .nr_workers = 3 },
	[TARGET_RATE] = { "target-rate", QOS_SIZES, .nr_workers = 2 },
	[PRIORITY] = { "priority", QOS_SIZES, .window = 1, .beside_bulk = true, .class = 6 },
	[DEADLINE] = { "deadline", QOS_SIZES, .window = MAX_WINDOW, .reply_size = WORD_SIZE },
	[GROUP] = { "group", QOS_SIZES, .nr_workers = MAX_WORKERS },
};

const char *get_unsupported_reason(enum transport_id transport, enum workload_id workload)
{
	if (is_qos_workload(workload) && transport != RDGRAM)
		return "it has no classes, deadlines or groups";
	if (transports[transport]->needs_replies &&
	    (!workloads[workload].window || workloads[workload].beside_bulk))
		return "it carries only requests and replies";
	return transports[transport]->unsupported[workloads[workload].operation];
}

void get_group_address(const struct rdgram_addr *host, struct rdgram_addr *group)
{
	rdgram_resolve(host->sa.sa_family == AF_INET ? "233.252.0.1" : "ff3e::db8:0:1", GROUP_PORT,
		       group);
}

static void configure_endpoint(struct endpoint_config *config, const struct workload *workload,
			       size_t size, bool is_server)
{
	size_t to_server = workload->request_size ?: size;
	size_t to_client = workload->window ? workload->reply_size ?: size : 0;

	config->operation = workload->operation;
	config->class = workload->class;
	config->busy_poll_us = workload->busy_poll_us;
	if (is_remote(workload->operation)) {
		config->role = is_server ? ROLE_TARGET : ROLE_INITIATOR;
		config->window = is_server ? 1 : MIN(workload->window, get_ring_depth(size));
		config->tx_size = size;
		return;
	}
	if (workload->operation == SEND_FOR_READ)
		to_client = 0;
	if (workload->window)
		config->role = is_server ? ROLE_RESPONDER : ROLE_INITIATOR;
	else
		config->role = is_server ? ROLE_SINK : ROLE_SOURCE;
	config->window = workload->window;
	if (has_region_per_request(workload->operation))
		config->window = MIN(workload->window, get_ring_depth(size));
	config->tx_size = is_server ? to_client : to_server;
	config->rx_size = is_server ? to_server : to_client;
}

int run_open(struct run *run, const struct run_spec *spec, const struct rdgram_addr *local,
	     bool is_server, struct error_message *error)
{
	const struct workload *workload = &workloads[spec->workload];

	run->nr_workers = workload->beside_bulk ? BULK_WORKER + 1 : workload->nr_workers ?: 1;
	for (unsigned int i = 0; i < run->nr_workers; i++) {
		struct endpoint_config config = {
			.local = *local,
			.allows_gaps = spec->workload == DEADLINE,
			.is_group_member = spec->workload == GROUP && is_server &&
					   i < MEMBERS_PER_HOST,
		};

		if (workload->beside_bulk && i == BULK_WORKER)
			configure_endpoint(&config, &workloads[STREAM], BULK_SIZE, is_server);
		else
			configure_endpoint(&config, workload, spec->size, is_server);
		rdgram_addr_set_port(&config.local, 0);
		if (config.is_group_member)
			get_group_address(local, &config.local);
		if (worker_open(&run->workers[i], transports[spec->transport], &config,
				spec->key + (spec->workload == GROUP ? 0 : i), error))
			return -1;
	}
	return 0;
}

int run_connect(struct run *run, const struct rdgram_addr *peer, const __u16 ports[MAX_WORKERS],
		struct error_message *error)
{
	for (unsigned int i = 0; i < run->nr_workers; i++) {
		struct worker *worker = &run->workers[i];
		struct rdgram_addr to = *peer;

		if (!ports[i])
			return set_error(error, "the peer sent no valid port for worker %u", i);
		rdgram_addr_set_port(&to, ports[i]);
		if (worker->transport->connect(worker->ep, &to, error))
			return -1;
	}
	return 0;
}

void run_close(struct run *run)
{
	for (unsigned int i = 0; i < run->nr_workers; i++)
		worker_close(&run->workers[i]);
	run->nr_workers = 0;
}
