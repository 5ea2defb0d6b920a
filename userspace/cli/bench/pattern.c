// SPDX-License-Identifier: GPL-2.0
/*
 * The payload pattern. Writing and comparing every byte would dominate the measurement. So a
 * payload is a pseudo-random body that is written once, plus a stamp at each KiB and at the
 * end. A stamp encodes the sequence number and its own offset. The stamps are always verified,
 * and detect a lost, stale or misplaced fragment. The body is compared in short datagrams, and
 * in a sample of the long ones.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pattern.h"

constexpr size_t STAMP_BYTES = sizeof(__u64);
constexpr __u64 STAMP_STRIDE = KIB;
constexpr int FULL_COMPARE_MAX_BYTES = 256;
/* A prime, so that the sampled datagrams cover every slot of a ring. */
constexpr int FULL_COMPARE_PERIOD = 17;
constexpr __u64 GOLDEN_RATIO = 0x9e3779b97f4a7c15ULL;

int pattern_init(struct pattern *pattern, __u64 key, size_t size)
{
	size_t words = size / STAMP_BYTES + 1;
	__le64 *body = malloc(words * STAMP_BYTES);
	__u64 state = key;

	if (!body)
		return -1;
	for (size_t i = 0; i < words; i++) {
		state = (state ^ state >> 29) * GOLDEN_RATIO + i;
		body[i] = htole64(state);
	}
	pattern->key = key;
	pattern->body = (char *)body;
	return 0;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->body);
	pattern->body = nullptr;
}

static __le64 compute_stamp(const struct pattern *pattern, size_t offset, __u64 seq)
{
	return htole64((seq + offset * GOLDEN_RATIO) ^ pattern->key);
}

/* Return the offset of the stamp after the one at @offset, or @len if no more fit. */
static size_t get_next_stamp_offset(size_t offset, size_t len)
{
	if (offset + STAMP_STRIDE + 2 * STAMP_BYTES <= len)
		return offset + STAMP_STRIDE;
	return offset + 2 * STAMP_BYTES <= len ? len - STAMP_BYTES : len;
}

void pattern_stamp(const struct pattern *pattern, char *data, size_t len, __u64 seq)
{
	__le64 stamp = compute_stamp(pattern, 0, seq);

	if (len < STAMP_BYTES) {
		memcpy(data, &stamp, len);
		return;
	}
	for (size_t offset = 0; offset < len; offset = get_next_stamp_offset(offset, len)) {
		stamp = compute_stamp(pattern, offset, seq);
		memcpy(data + offset, &stamp, STAMP_BYTES);
	}
}

__u64 pattern_get_seq(const struct pattern *pattern, const char *data, size_t len,
		      __u64 expected_seq)
{
	__le64 stamp = compute_stamp(pattern, 0, expected_seq);
	__u64 seq;

	if (len >= STAMP_BYTES) {
		memcpy(&stamp, data, STAMP_BYTES);
		return le64toh(stamp) ^ pattern->key;
	}
	/* Only the low @len bytes are present. Take the first match from @expected_seq on. */
	memcpy(&stamp, data, len);
	seq = le64toh(stamp) ^ pattern->key;
	return seq < expected_seq ? seq + (1ULL << 8 * len) : seq;
}

bool pattern_is_valid(const struct pattern *pattern, const char *data, size_t len, __u64 seq)
{
	bool compare = len <= FULL_COMPARE_MAX_BYTES || seq % FULL_COMPARE_PERIOD == 0;
	__le64 stamp = compute_stamp(pattern, 0, seq);
	size_t next;

	if (len < STAMP_BYTES)
		return !memcmp(data, &stamp, len);
	for (size_t offset = 0; offset < len; offset = next) {
		size_t body = offset + STAMP_BYTES;

		stamp = compute_stamp(pattern, offset, seq);
		next = get_next_stamp_offset(offset, len);
		if (memcmp(data + offset, &stamp, STAMP_BYTES))
			return false;
		if (compare && memcmp(data + body, pattern->body + body, next - body))
			return false;
	}
	return true;
}
