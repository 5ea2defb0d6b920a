// SPDX-License-Identifier: GPL-2.0
/*
 * The server's side of one client's session. All requests are untrusted. A client supplies
 * ports but never an address: the server sends only to the source address of the control
 * connection.
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

constexpr __u64 HELLO_TIMEOUT_NS = 5 * NSEC_PER_SEC;
constexpr __u64 IDLE_TIMEOUT_NS = 60 * NSEC_PER_SEC;

enum state { NEW, IDLE, OPENED, CONNECTED, RUNNING };

struct session {
	const struct control *control;
	enum state state;
	__u64 timeout_ns;	/* for the next request */
	struct control_message request, reply;

	struct run run;
	__u16 ports[MAX_WORKERS];
	__u64 start_ns, rx_count_at_start[MAX_WORKERS];
	struct host_usage usage_at_start;
};

static int handle_hello(struct session *s)
{
	struct host_info info;

	host_info_read(&info, &s->control->local);
	s->reply.cpus = info.cpus;
	s->reply.software = info.software;
	memcpy(s->reply.kernel, info.kernel, sizeof(info.kernel));
	memcpy(s->reply.device, info.device, sizeof(info.device));
	return 0;
}

static int handle_open(struct session *s)
{
	const struct control_message *request = &s->request;
	struct run_spec spec = {
		request->transport, request->workload, request->size, request->key
	};

	if (request->transport >= NR_TRANSPORTS || request->workload >= NR_WORKLOADS)
		return set_error(&s->reply.error, "unknown transport %llu or workload %llu",
				 request->transport, request->workload);
	if (get_unsupported_reason(spec.transport, spec.workload))
		return set_error(&s->reply.error, "transport %s cannot run workload %s",
				 transports[spec.transport]->name, workloads[spec.workload].name);
	if (request->size > transports[spec.transport]->max_size ||
	    request->size < transports[spec.transport]->min_size ||
	    request->size > workloads[spec.workload].max_size ||
	    request->size < workloads[spec.workload].min_size)
		return set_error(&s->reply.error, "size %llu is out of range for %s over %s",
				 request->size, workloads[spec.workload].name,
				 transports[spec.transport]->name);
	if (run_open(&s->run, &spec, &s->control->local, true, &s->reply.error))
		return -1;
	control_get_ports(request, s->ports);
	control_set_ports(&s->reply, &s->run);
	s->reply.sndbuf = s->run.workers[MAIN_WORKER].ep->sndbuf;
	s->reply.rcvbuf = s->run.workers[MAIN_WORKER].ep->rcvbuf;
	return 0;
}

static int handle_connect(struct session *s)
{
	return run_connect(&s->run, &s->control->peer, s->ports, &s->reply.error);
}

/* Add the request's duration_ns to the timeout for the next request. */
static int extend_timeout(struct session *s)
{
	if (s->request.duration_ns > MAX_RUN_SECONDS * NSEC_PER_SEC)
		return set_error(&s->reply.error, "the duration of %llu ns exceeds %d s",
				 s->request.duration_ns, MAX_RUN_SECONDS);
	s->timeout_ns += s->request.duration_ns;
	return 0;
}

static int handle_start(struct session *s)
{
	if (extend_timeout(s))
		return -1;
	for (unsigned int i = 0; i < s->run.nr_workers; i++) {
		s->rx_count_at_start[i] = s->run.workers[i].rx_count;
		if (worker_start(&s->run.workers[i], 0, &s->reply.error))
			return -1;
	}
	host_usage_read(&s->usage_at_start);
	s->start_ns = get_time_ns();
	return 0;
}

static int handle_sample(struct session *s)
{
	for (unsigned int i = 0; i < s->run.nr_workers; i++) {
		s->reply.counts[i] = s->run.workers[i].rx_count - s->rx_count_at_start[i];
		s->reply.elapsed_ns[i] = get_time_ns() - s->start_ns;
	}
	return extend_timeout(s);
}

static int handle_stop(struct session *s)
{
	/* Drain BULK_WORKER before MAIN_WORKER: only a stream's time is measured here. */
	for (unsigned int i = s->run.nr_workers; i--;) {
		struct worker *worker = &s->run.workers[i];
		__u64 last_rx_ns = 0;

		if (worker_drain(worker, s->request.counts[i], &last_rx_ns, &s->reply.error))
			return -1;
		s->reply.counts[i] = worker->rx_count - s->rx_count_at_start[i];
		s->reply.elapsed_ns[i] = last_rx_ns - s->start_ns;
	}
	host_usage_read_delta(&s->reply.usage, &s->usage_at_start);
	return 0;
}

static int handle_close(struct session *s)
{
	run_close(&s->run);
	return 0;
}

static const struct transition {
	int (*handle)(struct session *s);
	enum state min_state, max_state;	/* range of states that accept the request */
	enum state next_state;
} transitions[] = {
	[CONTROL_HELLO] = { handle_hello, NEW, NEW, IDLE },
	[CONTROL_OPEN] = { handle_open, IDLE, IDLE, OPENED },
	[CONTROL_CONNECT] = { handle_connect, OPENED, OPENED, CONNECTED },
	[CONTROL_START] = { handle_start, CONNECTED, CONNECTED, RUNNING },
	[CONTROL_SAMPLE] = { handle_sample, RUNNING, RUNNING, RUNNING },
	[CONTROL_STOP] = { handle_stop, RUNNING, RUNNING, CONNECTED },
	[CONTROL_CLOSE] = { handle_close, IDLE, RUNNING, IDLE },
};

static int serve_request(struct session *s)
{
	const struct transition *transition;

	if (control_receive(s->control, &s->request, s->timeout_ns))
		return -1;
	transition = &transitions[s->request.type < ARRAY_SIZE(transitions) ? s->request.type : 0];
	if (!transition->handle || s->state < transition->min_state ||
	    s->state > transition->max_state) {
		errno = EPROTO;
		return -1;
	}

	s->reply = (struct control_message){ .type = s->request.type };
	s->timeout_ns = IDLE_TIMEOUT_NS;
	s->state = transition->next_state;
	if (transition->handle(s)) {
		run_close(&s->run);
		s->state = IDLE;
		s->reply.type = CONTROL_ERROR;
	}
	return control_send(s->control, &s->reply);
}

/* Serve a client until it disconnects. Each session runs in its own process. */
void serve_session(const struct control *control)
{
	static struct session s = { .timeout_ns = HELLO_TIMEOUT_NS };
	char name[RDGRAM_ADDRSTRLEN] = "";

	s.control = control;
	rdgram_addr_format(&control->peer, name, sizeof(name));
	while (!serve_request(&s))
		;
	if (errno != ECONNRESET || s.state > IDLE)
		warn("closed the session of %s", name);
	run_close(&s.run);
}
