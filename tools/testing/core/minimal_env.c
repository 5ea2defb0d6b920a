// SPDX-License-Identifier: GPL-2.0
/* The protocol's environment hooks for the benchmark. The Makefile lists the unimplemented ones. */
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>

#include "minimal_env.h"

thread_local struct rdg_rx_queue socket_rx_queue;
thread_local u64 clock_ns = RDG_MS;
thread_local struct list_head free_datagrams;

void model_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	verrx(EXIT_FAILURE, format, args);
}

void abort_unimplemented(void)
{
	model_fail("unimplemented hook: only plain datagrams on one connection are supported");
}

void *kzalloc(size_t size, int flags)
{
	void *memory = calloc(1, size);

	require(memory, "cannot allocate %zu bytes", size);
	return memory;
}

void kfree(void *memory)
{
	free(memory);
}

struct rdg_msg *datagram_alloc(u32 len)
{
	struct rdg_msg *msg = list_first_entry_or_null(&free_datagrams, struct rdg_msg, node);

	if (msg)
		list_del(&msg->node);
	else
		msg = kzalloc(offsetof(struct datagram, payload) + len, 0);
	*msg = (struct rdg_msg){ .len = len };
	return msg;
}

struct rdg_msg *rdg_env_msg_alloc(struct rdg_rx_queue *rx_queue, u32 len)
{
	return datagram_alloc(len);
}

void rdg_env_msg_free(struct rdg_msg *msg)
{
	list_add_tail(&msg->node, &free_datagrams);
}

bool rdg_env_msg_fill(const struct rdg_rxflow *flow, u32 offset, const u8 *data, u32 len,
		      u32 remaining_record_len)
{
	memcpy(get_payload(flow->msg) + offset, data, len);
	return true;
}

void rdg_env_complete_msgs(struct rdg_txflow *flow, struct list_head *msgs, int error)
{
	require(!error, "a datagram failed: %s", strerror(error));
	list_splice_init(msgs, &free_datagrams);
}

struct rdg_conn *rdg_env_connect(struct rdg_assoc *assoc, const struct rdg_rail *rail)
{
	return &container_of(assoc, struct endpoint, assoc)->conn;
}

void rdg_env_handle_conn_state(struct rdg_conn *conn, enum rdg_conn_state old_state, int error)
{
	require(conn->state != RDG_CONN_CLOSED, "the connection closed: %s", strerror(error));
}

void rdg_env_set_timer(struct rdg_assoc *assoc, u64 time_ns)
{
	container_of(assoc, struct endpoint, assoc)->timer_at_ns = time_ns;
}

u64 rdg_env_now_ns(void)
{
	return clock_ns;
}

u64 rdg_env_get_random(void)
{
	return random();
}

bool rdg_env_rxflow_charge(struct rdg_assoc *assoc)
{
	return true;
}

struct rdg_rx_queue *rdg_env_rx_queue_lookup(struct rdg_rxflow *flow)
{
	return &socket_rx_queue;
}

bool rdg_env_rx_queue_accepts_flow(struct rdg_rx_queue *rx_queue, struct rdg_rxflow *flow)
{
	return true;
}

/* These notifications need no action, because the main loop polls. */
void rdg_env_prepare_delivery(const struct rdg_rxflow *flow, struct list_head *msgs) {}
void rdg_env_add_counter(enum rdg_proto_counter counter, u64 amount) {}
void rdg_env_release_txflow(struct rdg_txflow *flow) {}
void rdg_env_rx_queue_put(struct rdg_rx_queue *rx_queue) {}
void rdg_env_kick(struct rdg_assoc *assoc) {}
void rdg_env_report_peer_event(struct rdg_assoc *assoc, enum rdg_peer_event event) {}
void rdg_env_wake_reader(struct rdg_rx_queue *rx_queue) {}
void rdg_env_rxflow_uncharge(struct rdg_assoc *assoc) {}
void rdg_env_trace_flow(const struct rdg_txflow *flow, enum rdg_flow_event event, u64 bytes) {}
