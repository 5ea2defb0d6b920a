/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The unit tests' fixture. Each test starts with a new node under test, and a mock peer that has
 * not yet connected.
 */
#ifndef UNIT_UNIT_H
#define UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "mock_peer.h"

#define UNIT(test)	cmocka_unit_test_setup_teardown(test, unit_setup, unit_teardown)
#define RUN(tests)	cmocka_run_group_tests(tests, NULL, NULL)

#define RCVBUF		(8 * KIB)
#define ACK_DELAY_NS	(5 * MS)

/* A DATA record under construction. Length prefixes and payloads are appended to @body. */
struct data_record {
	struct rdg_wire_data header;
	u8 body[2 * RCVBUF];
} __packed;

extern struct mock_peer mock_peer;
extern struct node *node_under_test;
extern struct receiver *receiver;	/* on port 0 of the node under test; stopped */

int unit_setup(void **state);
int unit_teardown(void **state);
struct rdg_assoc *get_assoc(void);
void connect_mock_peer(void);
void run_with_keepalive(u64 duration_ns);
struct rdg_wire_record make_record(enum rdg_record_type type, u32 length);
void send_empty_record(enum rdg_record_type type);
void data_record_init(struct data_record *data, u64 generation, u32 epoch, u64 seq);
void data_record_add_prefix(struct data_record *data, u32 len);
void data_record_add_payload(struct data_record *data, u32 len);
void data_record_send(const struct data_record *data);
void send_datagram(u64 generation, u32 epoch, u64 seq, u32 len);
u32 read_all(void);
void assert_protocol_error(void);

int run_frame_tests(void);
int run_handshake_tests(void);
int run_lane_tests(void);
int run_operation_tests(void);
int run_receive_tests(void);
int run_send_tests(void);

#endif
