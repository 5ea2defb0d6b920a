// SPDX-License-Identifier: GPL-2.0
/* Generates, sends and verifies streams of numbered datagrams. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"
#include "sock.h"
#include "stream.h"

#define WORD_BYTES sizeof(uint64_t)
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static size_t get_datagram_size(const struct stream *stream, unsigned int index)
{
	uint64_t hash = (stream->first + index + 1) * HASH_MULTIPLIER;

	/* Short datagrams are as likely as long ones on a logarithmic scale. */
	if (stream->mixed)
		return (hash >> 32) % ((stream->size >> ((hash >> 16) % 12)) + 1);
	return stream->size + (size_t)index * stream->size_step;
}

/* The size of the longest datagram of @stream, plus a word to detect a longer one. */
static size_t get_buffer_size(const struct stream *stream)
{
	return stream->size + (size_t)stream->count * stream->size_step + WORD_BYTES;
}

static void *alloc_zeroed(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	return memory;
}

/* The first word holds the stream id and sequence number. Each later one adds HASH_MULTIPLIER. */
static uint64_t get_first_word(const struct stream *stream, unsigned int index)
{
	return (uint64_t)stream->id << 32 | (stream->first + index);
}

static size_t fill_payload(uint64_t *words, const struct stream *stream, unsigned int index)
{
	uint64_t word = get_first_word(stream, index);
	size_t size = get_datagram_size(stream, index);

	for (size_t i = 0; i * WORD_BYTES < size; i++, word += HASH_MULTIPLIER)
		words[i] = word;
	return size;
}

/* The offset of the first word that is wrong, or @size. */
static size_t find_first_mismatch(const char *data, size_t size, uint64_t word)
{
	size_t offset;

	for (offset = 0; offset + WORD_BYTES <= size; offset += WORD_BYTES, word += HASH_MULTIPLIER)
		if (memcmp(data + offset, &word, WORD_BYTES) != 0)
			return offset;
	return memcmp(data + offset, &word, size - offset) != 0 ? offset : size;
}

static int verify_payload(const void *data, size_t size, const struct stream *stream,
			  unsigned int index)
{
	size_t valid_bytes = find_first_mismatch(data, size, get_first_word(stream, index));
	uint64_t actual_word = 0;

	if (size == get_datagram_size(stream, index) && valid_bytes == size)
		return 0;
	memcpy(&actual_word, data, size < WORD_BYTES ? size : WORD_BYTES);
	fprintf(stderr, "# expected id:sequence %u:%u, size %zu; got %u:%u, size %zu, %zu valid\n",
		stream->id, stream->first + index, get_datagram_size(stream, index),
		(unsigned int)(actual_word >> 32), (unsigned int)actual_word, size, valid_bytes);
	return EBADMSG;
}

void *alloc_payload(struct stream stream)
{
	void *data = alloc_zeroed(get_buffer_size(&stream));

	fill_payload(data, &stream, 0);
	return data;
}

bool is_valid_payload(const void *data, size_t size, struct stream stream)
{
	return !verify_payload(data, size, &stream, 0);
}

int send_stream(int fd, const union address *to, struct stream stream, int flags)
{
	void *data = alloc_zeroed(get_buffer_size(&stream));
	int err = 0;

	for (unsigned int i = 0; i < stream.count && !err; i++) {
		size_t size = fill_payload(data, &stream, i);
		ssize_t sent = sendto(fd, data, size, flags, to ? &to->sa : NULL,
				      to ? get_address_size(to) : 0);

		err = get_errno(sent);
		if (!err && (size_t)sent != size)
			err = EBADMSG;
	}
	free(data);
	return err;
}

int send_and_flush(int fd, const union address *to, struct stream stream)
{
	int err = send_stream(fd, to, stream, 0);

	if (err)
		return err;
	return try_flush(fd);
}

int receive_stream(int fd, union address *from, struct stream stream)
{
	void *data = alloc_zeroed(get_buffer_size(&stream));
	int err = 0;

	for (unsigned int i = 0; i < stream.count && !err; i++) {
		socklen_t from_size = sizeof(*from);
		ssize_t size = recvfrom(fd, data, get_buffer_size(&stream), 0,
					from ? &from->sa : NULL, from ? &from_size : NULL);

		err = size < 0 ? errno : verify_payload(data, size, &stream, i);
		if (!err && from && from_size != get_address_size(from))
			err = EBADMSG;
	}
	free(data);
	return err;
}

int receive_streams(int fd, unsigned int stream_count, struct stream stream)
{
	unsigned int *next_index = alloc_zeroed(stream_count * sizeof(*next_index));
	uint64_t *words = alloc_zeroed(get_buffer_size(&stream));
	int err = 0;

	for (unsigned int i = 0; i < stream_count * stream.count && !err; i++) {
		ssize_t size = recv(fd, words, get_buffer_size(&stream), 0);

		stream.id = (words[0] >> 32) % stream_count;
		err = size < 0 ? errno :
				 verify_payload(words, size, &stream, next_index[stream.id]++);
	}
	free(words);
	free(next_index);
	return err;
}

struct receiver {
	int fd;
	struct stream stream;
	int err;
};

static void *run_receiver(void *arg)
{
	struct receiver *receiver = arg;

	receiver->err = receive_stream(receiver->fd, NULL, receiver->stream);
	return NULL;
}

int exchange_stream(int fd, const union address *to, struct stream stream)
{
	struct receiver receiver = { .fd = fd, .stream = stream };
	pthread_t thread;
	int err;

	check_ok(pthread_create(&thread, NULL, run_receiver, &receiver));
	err = send_and_flush(fd, to, stream);
	if (err)
		pthread_cancel(thread);
	pthread_join(thread, NULL);
	return err ? err : receiver.err;
}
