// SPDX-License-Identifier: GPL-2.0
/* Connects to the module with librdmacm, and exchanges raw frames with it. */
#include <rdma/rdma_verbs.h>
#include <stdlib.h>

#include "../lib/host.h"
#include "../lib/sock.h"
#include "mock.h"

#define NONCE 0x6d6f636b

struct rdg_wire_hello mock_make_hello(void)
{
	return (struct rdg_wire_hello){
		.magic = htobe32(RDG_WIRE_MAGIC),
		.version_min = RDG_WIRE_VERSION_MIN,
		.version_max = RDG_WIRE_VERSION_MAX,
		.src_nonce = htobe64(NONCE),
		.frame_bytes = htobe32(MOCK_FRAME_BYTES),
		.credits = htobe16(MOCK_CREDITS),
	};
}

static void create_queues(struct mock *mock)
{
	struct ibv_qp_init_attr attr = {
		.cap = { MOCK_CREDITS, MOCK_CREDITS, 1, 1 },
		.qp_type = IBV_QPT_RC,
	};

	check_syscall(rdma_create_qp(mock->id, NULL, &attr));
	mock->memory = calloc(1, sizeof(*mock->memory));
	mock->mr = rdma_reg_msgs(mock->id, mock->memory, sizeof(*mock->memory));
	check_true(mock->mr);
	for (int i = 0; i < MOCK_CREDITS; i++)
		check_syscall(rdma_post_recv(mock->id, (void *)mock->memory->rx_frames[i],
					     mock->memory->rx_frames[i], MOCK_FRAME_BYTES,
					     mock->mr));
}

static int get_hello_status(const struct rdma_cm_event *event)
{
	const struct rdg_wire_hello *hello;

	if (!event || event->param.conn.private_data_len < sizeof(*hello))
		return MOCK_NO_STATUS;
	hello = event->param.conn.private_data;
	return hello->magic == htobe32(RDG_WIRE_MAGIC) ? hello->status : MOCK_NO_STATUS;
}

int mock_connect(struct mock *mock, union address from, union address to, const void *hello,
		 size_t size)
{
	struct rdma_conn_param param = {
		.private_data = hello, .private_data_len = size,
		.retry_count = 6, .rnr_retry_count = 6,
	};

	to = replace_port(to, read_number("/sys/module/rdgram/parameters/port"));
	check_syscall(rdma_create_id(NULL, &mock->id, NULL, RDMA_PS_TCP));
	check_syscall(rdma_resolve_addr(mock->id, &from.sa, &to.sa, get_wait_timeout_ms()));
	check_syscall(rdma_resolve_route(mock->id, get_wait_timeout_ms()));
	create_queues(mock);
	rdma_connect(mock->id, &param);
	return get_hello_status(mock->id->event);
}

/* Waits for the send completion, whether or not the module accepts the frame. */
void mock_send(struct mock *mock, const void *frame, size_t size)
{
	struct ibv_wc completion;

	memcpy(mock->memory->tx_frame, frame, size);
	check_syscall(rdma_post_send(mock->id, NULL, mock->memory->tx_frame, size, mock->mr,
				     IBV_SEND_SIGNALED | IBV_SEND_SOLICITED));
	check_syscall(rdma_get_send_comp(mock->id, &completion));
}

static bool poll_for_pong(struct mock *mock)
{
	struct ibv_wc completion;

	while (ibv_poll_cq(mock->id->recv_cq, 1, &completion) == 1 &&
	       completion.status == IBV_WC_SUCCESS)
		if (((struct rdg_wire_frame *)(uintptr_t)completion.wr_id)->flags & RDG_FRAME_PONG)
			return true;
	return false;
}

bool mock_wait_for_pong(struct mock *mock)
{
	return wait_until(poll_for_pong(mock));
}

/* The only connection manager event that can follow establishment is a disconnection. */
bool mock_is_disconnected(struct mock *mock)
{
	return poll_now(mock->id->channel->fd, POLLIN);
}
