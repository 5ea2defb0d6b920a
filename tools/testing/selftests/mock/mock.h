/* SPDX-License-Identifier: GPL-2.0 */
/* A mock of a peer's module: one librdmacm connection that sends the caller's frames. */
#ifndef SELFTEST_MOCK_H
#define SELFTEST_MOCK_H

#include <rdma/rdma_cma.h>

#include "../lib/address.h"
#include "proto/wire.h"

#define MOCK_FRAME_BYTES	4096
#define MOCK_CREDITS		64
#define MOCK_SEND_BYTES		(64 << 10)

/* What mock_connect() returns for a rejection whose private data is not a hello. */
#define MOCK_NO_STATUS		(-1)

struct mock {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct {
		u8 tx_frame[MOCK_SEND_BYTES];
		u8 rx_frames[MOCK_CREDITS][MOCK_FRAME_BYTES];
	} *memory;
};

/* Returns a valid hello. */
struct rdg_wire_hello mock_make_hello(void);

/* Sends @hello as private data. Returns the status in the module's hello, or MOCK_NO_STATUS. */
int mock_connect(struct mock *mock, union address from, union address to, const void *hello,
		 size_t size);
void mock_send(struct mock *mock, const void *frame, size_t size);

/* Waits for a frame with RDG_FRAME_PONG. Returns false on a timeout. */
bool mock_wait_for_pong(struct mock *mock);

/* Whether the module has closed the connection. */
bool mock_is_disconnected(struct mock *mock);

#endif
