/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Controls a test's peer: a process with one socket, which the agent (../agent.c) of
 * this guest or of the other one forks, and which executes requests sent over TCP.
 */
#ifndef SELFTEST_PEER_H
#define SELFTEST_PEER_H

#include "stream.h"

#define AGENT_PORT 4100

enum peer_op {
	PEER_BIND,		/* open the socket, bound to @addr */
	PEER_CLOSE,
	PEER_SET_RCVBUF,	/* set it to @value bytes, ignoring rmem_max */
	PEER_SEND,		/* send @stream to @addr */
	PEER_FLUSH,
	PEER_RECEIVE,		/* receive @stream; the reply has its source address */
	PEER_RECEIVE_MANY,	/* receive @value interleaved copies of @stream */
	PEER_RECEIVE_NOW,	/* discard one queued datagram, or fail with EAGAIN */
	PEER_EXCHANGE,		/* send @stream to @addr while receiving it */
	PEER_JOIN,		/* join get_group_address(@addr), with source @addr */
	PEER_LEAVE,
	PEER_DROP_CONNECTIONS,
	PEER_SET_DEAD_MS,	/* set dead_ms to @value until the module is reloaded */
};

struct peer_request {
	enum peer_op op;
	int value;
	union address addr;
	struct stream stream;
};

struct peer_reply {
	int err;
	union address addr;
};

struct peer {
	int control_fd;
	union address addr;
	union address last_source;	/* the source address of the last PEER_RECEIVE */
};

/* Starts a peer on the other guest if @remote, or else on this one, bound to @addr. */
struct peer peer_open(bool remote, union address addr);

/* Requests run in order. Each peer_start() needs a peer_wait(), which returns an errno. */
void peer_start(struct peer *peer, struct peer_request request);
int peer_wait(struct peer *peer);
bool peer_is_busy(const struct peer *peer);
int peer_call(struct peer *peer, enum peer_op op);

void peer_bind(struct peer *peer, union address addr);
void peer_set_rcvbuf(struct peer *peer, int bytes);
void peer_start_sending(struct peer *peer, union address to, struct stream stream);
void peer_start_receiving(struct peer *peer, struct stream stream);
void peer_start_receiving_many(struct peer *peer, int stream_count, struct stream stream);
void peer_start_exchange(struct peer *peer, union address to, struct stream stream);
int peer_send(struct peer *peer, union address to, struct stream stream);
int peer_receive(struct peer *peer, struct stream stream);

/* Sends and flushes: returns once all of @stream is in the receive queue of @to. */
int peer_deliver(struct peer *peer, union address to, struct stream stream);

#endif
