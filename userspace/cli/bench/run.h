/* SPDX-License-Identifier: GPL-2.0 */
/* A run is one workload, at one size, over one transport. Each host has a struct run for it. */
#ifndef BENCH_RUN_H
#define BENCH_RUN_H

#include "worker.h"

/* Indexes of the measured worker, and of the optional concurrent bulk stream. */
enum { MAIN_WORKER, BULK_WORKER };

/* The group workload has this many members on each server, and as many unicast sinks. */
constexpr int MEMBERS_PER_HOST = 4;
constexpr int MAX_WORKERS = 2 * MEMBERS_PER_HOST;

/* A round number just below the maximum UDP payload. */
constexpr int BULK_SIZE = 60000;
/* The size of an atomic operation, and the smallest payload that holds a whole stamp. */
constexpr size_t WORD_SIZE = sizeof(__u64);

/* These values are part of the control protocol. */
enum workload_id {
	STREAM, PING_PONG, BLOCK_FETCH, BESIDE_BULK, ZERO_COPY, SEGMENTED, READ, WRITE, ATOMIC,
	BUSY_POLL, READ_ONCE, WRITE_ONCE, CLASSES, TARGET_RATE, PRIORITY, DEADLINE, GROUP,
	NR_WORKLOADS
};

struct workload {
	const char *name;
	enum operation operation;
	unsigned int window;		/* maximum outstanding requests; 0 for a stream */
	size_t min_size, max_size;
	size_t request_size;		/* 0 to use the case's size */
	bool beside_bulk;
	size_t reply_size;		/* 0 to use the case's size */
	int class;			/* traffic class, at both ends */
	int busy_poll_us;		/* for rdgram, at both ends */
	unsigned int nr_workers;	/* identically configured workers; 0 means 1 */
};

extern const struct workload workloads[NR_WORKLOADS];

/* QoS workloads have their own stages, and run only over rdgram. See qos-benchmark.h. */
static inline bool is_qos_workload(enum workload_id workload)
{
	return workload >= CLASSES;
}

struct run_spec {
	enum transport_id transport;
	enum workload_id workload;
	size_t size;
	__u64 key;
};

struct run {
	unsigned int nr_workers;
	struct worker workers[MAX_WORKERS];
};

/* Return why @transport cannot run @workload, or nullptr if it can. */
const char *get_unsupported_reason(enum transport_id transport, enum workload_id workload);
/* Call run_close() after run_open(), even if that failed. It leaves @run zeroed. */
int run_open(struct run *run, const struct run_spec *spec, const struct rdgram_addr *local,
	     bool is_server, struct error_message *error);
int run_connect(struct run *run, const struct rdgram_addr *peer, const __u16 ports[MAX_WORKERS],
		struct error_message *error);
void run_close(struct run *run);
/* Set @group to the group workload's multicast address in the family of @host. */
void get_group_address(const struct rdgram_addr *host, struct rdgram_addr *group);

#endif /* BENCH_RUN_H */
