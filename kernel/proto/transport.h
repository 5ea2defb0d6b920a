/* SPDX-License-Identifier: GPL-2.0 */
/* What the protocol needs from the transport that carries a connection. */
#ifndef RDG_PROTO_TRANSPORT_H
#define RDG_PROTO_TRANSPORT_H

#include "proto/assoc.h"

/**
 * struct rdg_conn_ops - A transport's operations on one connection.
 * @begin_transmit: Post the receive buffers that rdg_conn_needs_rx_buffer() asks for, and
 *	queue the transfers that must precede the next frames. Returns 0, or a negative
 *	errno to close the connection.
 * @alloc_frame: Return a frame with its buffer and size set, a long one if @is_long and
 *	memory allows. May return NULL while a frame is in flight, since its completion
 *	leads to another rdg_assoc_transmit().
 * @write_payload: Append up to @len bytes of @msg, from @offset, to @frame, which has
 *	space for them. Returns how many; the caller advances the frame's length. Fewer
 *	than @len ends the frame. An empty frame must accept at least one byte.
 * @queue_frame: Take back a frame that is complete. The transport calls
 *	rdg_conn_complete_frame() when the device has sent it.
 * @end_transmit: Post everything that is queued. Returns like @begin_transmit.
 * @prepare_mrs: Return whether @register_mr can be called. If not, allocate what it
 *	needs, and then call rdg_assoc_transmit().
 * @get_segment_len: Return how many bytes of the local memory of @op, from @offset and up
 *	to @max_len, one key can cover.
 * @register_mr: Set the address and key in @segment for the memory of @chunk. The key is
 *	valid before the frame that is being built leaves; if that fails, @end_transmit
 *	fails. The transport calls rdg_chunk_handle_mr_invalidated() once for each key: after
 *	@invalidate_mr, or after the connection has closed.
 * @invalidate_mr: Start to invalidate the key of @channel.
 *
 * All run under the association's lock, and none may sleep.
 */
struct rdg_conn_ops {
	int (*begin_transmit)(struct rdg_conn *conn);
	struct rdg_frame *(*alloc_frame)(struct rdg_conn *conn, bool is_long);
	u32 (*write_payload)(struct rdg_frame *frame, struct rdg_msg *msg, u32 offset, u32 len);
	void (*queue_frame)(struct rdg_conn *conn, struct rdg_frame *frame);
	int (*end_transmit)(struct rdg_conn *conn);

	bool (*prepare_mrs)(const struct rdg_conn *conn);
	u32 (*get_segment_len)(const struct rdg_conn *conn, struct rdg_op *op, u64 offset,
			       u32 max_len);
	void (*register_mr)(struct rdg_conn *conn, u32 channel, const struct rdg_chunk *chunk,
			    struct rdg_rdma_segment *segment);
	void (*invalidate_mr)(struct rdg_conn *conn, u32 channel);
};

#endif
