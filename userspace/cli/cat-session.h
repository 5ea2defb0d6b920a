/* SPDX-License-Identifier: GPL-2.0 */
/* The protocol between the sender and the listener of rdgram cat. */
#ifndef CAT_SESSION_H
#define CAT_SESSION_H

#include "cli.h"

constexpr __u64 CAT_CHUNK_BYTES = 256 * KIB;

enum cat_message_type {
	CAT_HELLO = 1,	/* sender: request to start a session */
	CAT_ACCEPT,	/* listener: the session is accepted */
	CAT_BUSY,	/* listener: another session is in progress */
	CAT_DATA,	/* sender: stream data at offset @value */
	CAT_END,	/* sender: end of a stream of @value bytes */
	CAT_DONE,	/* listener: all data was written to the output */
	CAT_FAILED,	/* either: input or output failed with errno @value */
	CAT_PROBE,	/* either: no-op, which fails if the peer's socket is closed */
};

/* Results of cat_receive() that are not message types. */
constexpr int CAT_INPUT_READY = 0;
constexpr int CAT_TIMED_OUT = -1;

struct cat_datagram {
	__be32 magic;
	__be32 type;
	__be64 session_id;
	__be64 value;
	char data[CAT_CHUNK_BYTES];
};

struct cat_session {
	int fd;
	__u64 session_id;	/* random, chosen by the sender; 0 before CAT_HELLO */
	struct rdgram_addr peer;
	char peer_name[RDGRAM_ADDRSTRLEN];
	bool accepted;		/* the listener has sent CAT_ACCEPT */
	int error;		/* errno of a failed send to the peer, or 0 */
	__u64 next_probe_ns;

	struct cat_datagram rx, tx;
	__u64 rx_value;		/* @rx.value, in host byte order */
	size_t rx_len;		/* number of bytes in @rx.data */
};

void cat_set_peer(struct cat_session *session, const struct rdgram_addr *peer, __u64 session_id);
void cat_send(struct cat_session *session, enum cat_message_type type, __u64 value, size_t len);
int cat_receive(struct cat_session *session, int input_fd, __u64 deadline_ns);

#endif /* CAT_SESSION_H */
