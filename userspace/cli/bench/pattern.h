/* SPDX-License-Identifier: GPL-2.0 */
/* Generating and verifying datagram payloads. */
#ifndef BENCH_PATTERN_H
#define BENCH_PATTERN_H

#include "cli.h"

struct pattern {
	__u64 key;	/* differs from run to run */
	char *body;
};

int pattern_init(struct pattern *pattern, __u64 key, size_t size);
void pattern_free(struct pattern *pattern);
/* Write the stamps for @seq. @data must hold the body; earlier stamps are overwritten. */
void pattern_stamp(const struct pattern *pattern, char *data, size_t len, __u64 seq);
/*
 * Return the sequence number in @data. If @len is too short for a whole stamp, return the
 * first number from @expected_seq on that matches the bytes present.
 */
__u64 pattern_get_seq(const struct pattern *pattern, const char *data, size_t len,
		      __u64 expected_seq);
bool pattern_is_valid(const struct pattern *pattern, const char *data, size_t len, __u64 seq);

#endif /* BENCH_PATTERN_H */
