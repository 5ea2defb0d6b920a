/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Code shared by the fuzzers. An input is a script of steps. Each step is one byte that selects an
 * action, followed by the arguments that the action consumes.
 */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include "mock_peer.h"

#define GROUP_PORT	1

extern struct mock_peer mock_peer;

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* These return zeroes once the input is exhausted. */
u8 consume_byte(void);
void consume_bytes(void *to, u32 len);
u64 consume_number(void);

void send_raw_frame(void);
__be32 consume_group_handle(void);
void run_local_action(void);
void run_group_action(void);
void run_script(const u8 *data, size_t size, void (*step)(void));

#endif
