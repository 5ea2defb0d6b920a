/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The TCP control channel between the client and the server. The server sends one reply to
 * each request: a message of the same type, or CONTROL_ERROR, which ends the run. The order of
 * requests is:
 *
 *	HELLO { OPEN CONNECT { START SAMPLE... STOP }... CLOSE }...
 */
#ifndef BENCH_CONTROL_H
#define BENCH_CONTROL_H

#include "host.h"
#include "run.h"

constexpr int CONTROL_PORT = 18700;
constexpr int MAX_RUN_SECONDS = 600;

enum control_type {
	CONTROL_HELLO = 1,
	CONTROL_OPEN,
	CONTROL_CONNECT,
	CONTROL_START,
	CONTROL_STOP,
	CONTROL_CLOSE,
	CONTROL_ERROR,
	CONTROL_SAMPLE,
};

/* Every message has every field. Numbers are big-endian on the wire. */
struct control_message {
	union {
		struct {
			__u64 magic;
			__u64 type;
			/* HELLO's reply */
			__u64 cpus, software;
			/* OPEN, and its reply */
			__u64 transport, workload, size, key;
			__u64 ports[MAX_WORKERS];
			__u64 sndbuf, rcvbuf;
			/* START, SAMPLE: time to add to the timeout for the next request */
			__u64 duration_ns;
			/*
			 * Datagrams per worker. In STOP: sent since OPEN. In the replies to STOP
			 * and SAMPLE: received since START.
			 */
			__u64 counts[MAX_WORKERS];
			__u64 elapsed_ns[MAX_WORKERS];
			struct host_usage usage;
		};
		__u64 words[56];
	};
	char kernel[72], device[64];	/* HELLO's reply */
	struct error_message error;	/* ERROR */
};

struct control {
	int fd;
	struct rdgram_addr local, peer;
};

/* Each returns 0, or -1 with errno set. */
int control_init(struct control *control, int fd);
int control_send(const struct control *control, const struct control_message *message);
int control_receive(const struct control *control, struct control_message *message,
		    __u64 timeout_ns);

void control_set_ports(struct control_message *message, const struct run *run);
void control_get_ports(const struct control_message *message, __u16 ports[MAX_WORKERS]);

#endif /* BENCH_CONTROL_H */
