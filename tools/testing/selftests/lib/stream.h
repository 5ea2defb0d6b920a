/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Streams of numbered datagrams with deterministic contents, so that the receiver
 * detects loss, duplication, reordering and corruption. The functions that send and
 * receive return an errno: EBADMSG if a datagram is not the expected one.
 */
#ifndef SELFTEST_STREAM_H
#define SELFTEST_STREAM_H

#include <stddef.h>

#include "address.h"

struct stream {
	unsigned int first;	/* the sequence number of the first datagram */
	unsigned int count;
	unsigned int size;
	unsigned int size_step;	/* each datagram is this many bytes longer than the last */
	bool mixed;		/* if set, sizes vary from 0 to @size instead */
	unsigned int id;	/* distinguishes streams that share a receiver */
};

static inline struct stream make_stream(unsigned int first, unsigned int count, unsigned int size)
{
	return (struct stream){ .first = first, .count = count, .size = size };
}

static inline struct stream make_datagram(unsigned int sequence, unsigned int size)
{
	return make_stream(sequence, 1, size);
}

/* The stream's first datagram, in a buffer that the caller frees. */
void *alloc_payload(struct stream stream);
bool is_valid_payload(const void *data, size_t size, struct stream stream);

/* @to is NULL for a connected socket. @from may be NULL. */
int send_stream(int fd, const union address *to, struct stream stream, int flags);
int send_and_flush(int fd, const union address *to, struct stream stream);
int receive_stream(int fd, union address *from, struct stream stream);

/* Receives @stream_count copies of @stream, interleaved, with ids from 0. */
int receive_streams(int fd, unsigned int stream_count, struct stream stream);

/* Sends and receives @stream concurrently, and flushes. */
int exchange_stream(int fd, const union address *to, struct stream stream);

#endif
