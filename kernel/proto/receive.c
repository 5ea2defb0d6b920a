// SPDX-License-Identifier: GPL-2.0
/* Receiving frames: the header, its credits, and the dispatch of each record. */
#include "proto/internal.h"

#define LONG_REQUEST_TIMEOUT_NS	(100 * RDG_MS)
/* A socket may keep the buffer of such a frame, if the connection has more than its minimum. */
#define MIN_KEPT_FRAME_BYTES	4096

static const struct {
	u8 min_size;		/* with the header */
	bool is_traffic;	/* shows that the association is in use */
} record_kinds[RDG_RECORD_TYPES] = {
	[RDG_RECORD_DATA] = { sizeof(struct rdg_wire_data), true },
	[RDG_RECORD_STATUS] = { sizeof(struct rdg_wire_status), true },
	[RDG_RECORD_ADDR_LIST] = { sizeof(struct rdg_wire_addr_list), false },
	[RDG_RECORD_REQUEST] = { sizeof(struct rdg_wire_request), true },
	[RDG_RECORD_RESULT] = { sizeof(struct rdg_wire_result), true },
	[RDG_RECORD_SLOTS] = { sizeof(struct rdg_wire_slots), false },
};

static int handle_record(struct rdg_conn *conn, const struct rdg_wire_record *record, u32 len)
{
	const void *body = record;

	if (record->type >= RDG_RECORD_TYPES || len < record_kinds[record->type].min_size)
		return -EPROTO;
	if (record_kinds[record->type].is_traffic) {
		conn->data_idle = false;
		conn->last_data_ns = conn->last_rx_ns;
		conn->assoc->last_used_ns = conn->last_rx_ns;
	}
	switch (record->type) {
	case RDG_RECORD_DATA:
		return rdg_rxflow_handle_data(conn, body, len);
	case RDG_RECORD_STATUS:
		return rdg_txflow_handle_status(conn, body);
	case RDG_RECORD_REQUEST:
		return rdg_conn_handle_request(conn, body);
	case RDG_RECORD_RESULT:
		return rdg_conn_handle_result(conn, body);
	case RDG_RECORD_ADDR_LIST:
		return rdg_assoc_handle_addr_list(conn->assoc, body);
	case RDG_RECORD_SLOTS:
		return rdg_slots_handle_report(conn->assoc, body);
	case RDG_RECORD_CLOSE_REQUEST:
	case RDG_RECORD_CLOSE_REJECT:
	case RDG_RECORD_CLOSE:
		rdg_assoc_handle_close_record(conn, record->type);
		return 0;
	default:
		return -EPROTO;
	}
}

static int handle_records(struct rdg_conn *conn, const u8 *buf, u32 remaining)
{
	u32 slot_reports = 0;

	while (remaining && rdg_conn_is_connected(conn)) {
		const struct rdg_wire_record *record = (const void *)buf;
		int err = 0;
		u32 len;

		if (remaining < sizeof(*record))
			return -EPROTO;
		len = be32_to_cpu(record->length);
		if (len < sizeof(*record) || len > remaining)
			return -EPROTO;
		/* Each costs RDG_SLOTS_PER_RECORD lookups. */
		if (record->type == RDG_RECORD_SLOTS && slot_reports++)
			return -EPROTO;
		/* After this end's CLOSE nothing could be acked, so other records are ignored. */
		if (conn->assoc->state != RDG_ASSOC_CLOSING || record->type == RDG_RECORD_CLOSE)
			err = handle_record(conn, record, len);
		if (err)
			return err;
		buf += len;
		remaining -= len;
	}
	return 0;
}

/* A short frame in a long buffer wastes memory, and has to be copied, so a request expires. */
static void update_long_request(struct rdg_conn *conn, u8 flags)
{
	if ((flags & RDG_FRAME_LONG_REQUEST) && conn->long_frame_bytes > conn->short_frame_bytes) {
		conn->rx_long_requested = true;
		conn->rx_long_expiry_ns = conn->last_rx_ns + LONG_REQUEST_TIMEOUT_NS;
	} else if (conn->last_rx_ns >= conn->rx_long_expiry_ns) {
		conn->rx_long_requested = false;
	}
}

static int handle_header(struct rdg_conn *conn, const struct rdg_wire_frame *header, u32 len)
{
	u32 max_buffers = rdg_get_tunable(conn->assoc, receive_frames);

	if (!conn->rx_granted)
		return -EPROTO;
	conn->rx_granted--;
	conn->rx_posted--;
	conn->rx_long_remaining -= !!conn->rx_long_remaining;
	conn->tx_credits += be16_to_cpu(header->credits);
	if (conn->tx_credits > RDG_MAX_CREDITS)
		return -EPROTO;
	if (header->credits && !(header->flags & RDG_FRAME_LONG_CREDITS))
		conn->tx_short_credits = conn->tx_credits;
	if (header->flags & RDG_FRAME_CREDIT_REQUEST)
		conn->rx_target *= 2;
	if (len >= MIN_KEPT_FRAME_BYTES)
		conn->rx_target = max(conn->rx_target, 2 * RDG_MIN_CREDITS);
	conn->rx_target = min(conn->rx_target, max_buffers);
	rdg_conn_handle_rx_activity(conn, header->flags, rdg_env_now_ns());
	update_long_request(conn, header->flags);
	return 0;
}

/**
 * rdg_conn_receive_frame() - Handle a received frame.
 * @conn: The connection. If it is outgoing, rdg_conn_handle_accept() must come first.
 * @buf: The frame. The transport may reuse the buffer on return.
 * @len: The frame's length in bytes.
 *
 * Any error closes the connection.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_receive_frame(struct rdg_conn *conn, const u8 *buf, u32 len)
{
	const struct rdg_wire_frame *header = (const void *)buf;
	int err = -EPROTO;

	if (conn->state == RDG_CONN_CLOSED)
		return;
	if (len >= sizeof(*header) && conn->state != RDG_CONN_CONNECTING)
		err = handle_header(conn, header, len);
	if (!err)
		err = handle_records(conn, buf + sizeof(*header), len - sizeof(*header));
	if (err)
		rdg_conn_close(conn, -err);
}
