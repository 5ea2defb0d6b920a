/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Controls the target of remote memory operations: a process that ../rdma_target.c
 * forks, which has one socket and registers regions on it.
 */
#ifndef SELFTEST_TARGET_H
#define SELFTEST_TARGET_H

#include "rdma.h"

#define TARGET_PORT 4101

/* The seed of a new region's pattern. */
#define INITIAL_SEED 1

enum target_op {
	TARGET_BIND,		/* open the socket, bound to @addr */
	TARGET_MAP,		/* map @len bytes that start @offset bytes into a page */
	TARGET_REGISTER,	/* register the mapping with flags @value, for @addr if set */
	TARGET_FREE,
	TARGET_CLOSE,
	TARGET_KILL,
	TARGET_FILL,		/* fill @len bytes at @offset with the pattern of seed @value */
	TARGET_CHECK,		/* EBADMSG unless the range has that pattern */
	TARGET_WAIT_PATTERN,	/* wait until the range has that pattern */
	TARGET_RECEIVE,		/* recv() with flags @value; reply with the length */
	TARGET_READ_WORD,	/* reply with the 64-bit word at @offset */
	TARGET_GET_COPIED_BYTES,
	TARGET_WAIT_RELEASE,	/* wait until has_no_rdma_resources() */
};

struct target_message {
	enum target_op op;
	int err;
	size_t offset, len;
	__u64 value;
	union address addr;
};

struct target {
	int control_fd;
	struct target_message reply;
};

/* Starts a target on the other guest if @remote, or else on this one, bound to @addr. */
struct target target_open(bool remote, union address addr);

#define TARGET_REQUEST(...) ((struct target_message){ .op = __VA_ARGS__ })

/* Requests run in order. Each target_start() needs a target_wait(), which returns an errno. */
void target_start(struct target *target, struct target_message request);
int target_wait(struct target *target);

/* Sends a request and returns its errno. The arguments are the op, then other fields. */
#define target_call(target, ...) target_execute(target, TARGET_REQUEST(__VA_ARGS__))
int target_execute(struct target *target, struct target_message request);

/* As target_call(), but aborts on an error and returns the reply's value. */
#define target_call_checked(target, ...) target_execute_checked(target, TARGET_REQUEST(__VA_ARGS__))
__u64 target_execute_checked(struct target *target, struct target_message request);

/* Maps and registers @len bytes, filled with the INITIAL_SEED pattern. Returns the cookie. */
rds_rdma_cookie_t target_create_region(struct target *target, size_t len, __u64 flags);
int target_check_pattern(struct target *target, size_t offset, size_t len, unsigned int seed);

/* Closes @fd and the target's socket. Aborts unless both hosts then free all RDMA resources. */
void target_close(struct target *target, int fd);

#define REGION_BYTES (64 * PAGE_BYTES)

/* A fixture with an initiator and a region of REGION_BYTES, on a remote and a local route. */
#define REGION_FIXTURE(name)									\
	FIXTURE(name) { struct initiator initiator; struct target target; };			\
	FIXTURE_VARIANT(name) { struct route route; };						\
	FIXTURE_SETUP(name)									\
	{											\
		bool remote = variant->route.remote;						\
												\
		self->target = target_open(remote,						\
					   get_host_address(&variant->route, 1 + remote, 0));	\
		self->initiator.fd = open_route_socket(&variant->route);			\
		self->initiator.target_addr = self->target.reply.addr;				\
		self->initiator.cookie = target_create_region(&self->target, REGION_BYTES, 0);	\
	}											\
	FIXTURE_TEARDOWN(name) { target_close(&self->target, self->initiator.fd); }		\
	ADD_ROUTE(name, remote4);								\
	ADD_ROUTE(name, local6)

#endif
