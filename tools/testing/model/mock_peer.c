// SPDX-License-Identifier: GPL-2.0
/* The mock peer. Its packets bypass the fabric, and are handled synchronously. */
#include "group.h"
#include "mock_peer.h"

void mock_peer_init(struct mock_peer *mock_peer, struct node *node, struct node *node_under_test)
{
	*mock_peer = (struct mock_peer){ .node = node,
					 .node_under_test = node_under_test,
					 .features = RDG_WIRE_FEATURES };
	node->state = NODE_MOCK;
}

/* Return a valid hello for a first connection. */
struct rdg_wire_hello mock_peer_make_hello(void)
{
	struct rdg_wire_hello hello;

	rdg_hello_init(&hello, RDG_HELLO_OK);
	hello.features = cpu_to_be32(RDG_WIRE_FEATURES);
	hello.src_nonce = cpu_to_be64(MOCK_PEER_NONCE);
	hello.frame_bytes = cpu_to_be32(sim.config.frame_bytes);
	hello.credits = cpu_to_be16(RDG_MIN_CREDITS);
	return hello;
}

static void mock_peer_attach(struct mock_peer *mock_peer, struct qp *qp)
{
	if (mock_peer->qp)
		mock_peer->qp->mock_peer = NULL;
	mock_peer->qp = qp;
	mock_peer->error = 0;
	mock_peer->credits = 0;
	qp->mock_peer = mock_peer;
}

enum rdg_hello_status mock_peer_connect(struct mock_peer *mock_peer,
					const struct rdg_wire_hello *hello)
{
	struct rdg_conn_request request = { .hello = *hello };
	enum rdg_hello_status status;
	struct qp *qp = nullptr;

	status = listener_try_accept(mock_peer->node_under_test->ports, mock_peer->node->ports,
				     &request, &qp);
	if (qp) {
		mock_peer_attach(mock_peer, qp);
		peer_unlock(qp->peer);
	}
	return status;
}

static void inject_packet(struct qp *qp, enum packet_type type, const void *bytes, u32 len)
{
	struct packet *packet = packet_new(type, bytes, len);

	qp_handle_packet(qp, packet);
	model_free(packet);
}

/*
 * Reply with @type to a pending connection request of the node under test, or return false if
 * there is none. If @hello->to is 0, the node's nonce is used.
 */
bool mock_peer_reply(struct mock_peer *mock_peer, enum packet_type type,
		     const struct rdg_wire_hello *hello)
{
	struct peer *peer = mock_peer->node_under_test->peers[mock_peer->node->id];
	struct rdg_wire_hello reply = *hello;
	struct rdg_conn *conn;

	if (!peer)
		return false;
	reply.dst_nonce = reply.dst_nonce ?: cpu_to_be64(peer->assoc.session.nonce);
	list_for_each_entry(conn, &peer->assoc.conns, node) {
		if (conn->state != RDG_CONN_CONNECTING)
			continue;
		packet_queue_clear(&to_qp(conn)->send_queue);
		packet_queue_clear(&to_qp(conn)->receive_queue);
		mock_peer_attach(mock_peer, to_qp(conn));
		inject_packet(mock_peer->qp, type, &reply, sizeof(reply));
		return true;
	}
	return false;
}

/* As on a real device, the connection fails if no receive buffer can hold the frame. */
void mock_peer_send_frame(struct mock_peer *mock_peer, const void *bytes, u32 len)
{
	struct qp *qp = mock_peer->qp;

	if (!qp)
		return;
	if (!qp->posted_count || len > qp_get_next_buffer_len(qp)) {
		qp_close(qp, EIO);
		return;
	}
	qp_consume_buffer(qp, len);
	inject_packet(qp, PACKET_FRAME, bytes, len);
}

/* Send @records in one frame, which also returns all outstanding credits. */
void mock_peer_send(struct mock_peer *mock_peer, const void *records, u32 len)
{
	static u8 frame[MAX_FRAME];
	struct rdg_wire_frame header = { .credits = cpu_to_be16(mock_peer->credits) };

	mock_peer->credits = 0;
	memcpy(frame, &header, sizeof(header));
	if (len)
		memcpy(frame + sizeof(header), records, len);
	mock_peer_send_frame(mock_peer, frame, sizeof(header) + len);
}

/* Deliver @message directly, since the model's datagrams cannot carry arbitrary bytes. */
void mock_peer_send_group_msg(struct mock_peer *mock_peer, const struct rdg_wire_group_msg *message)
{
	struct peer *peer = mock_peer->node_under_test->peers[mock_peer->node->id];

	if (!peer)
		return;
	peer_lock(peer);
	control_handle(peer, message);
	peer_unlock(peer);
}

static void parse_frame(struct mock_peer *mock_peer, const struct packet *packet)
{
	const struct rdg_wire_record *record;
	u32 offset = sizeof(struct rdg_wire_frame);

	mock_peer->credits++;
	for (; offset < packet->len; offset += be32_to_cpu(record->length)) {
		record = (const void *)(packet->bytes + offset);
		mock_peer->records[record->type]++;
		if (record->type == RDG_RECORD_DATA)
			memcpy(&mock_peer->data, record, sizeof(mock_peer->data));
		else if (record->type == RDG_RECORD_STATUS)
			memcpy(&mock_peer->status, record, sizeof(mock_peer->status));
		else if (record->type == RDG_RECORD_REQUEST)
			memcpy(&mock_peer->request, record, sizeof(mock_peer->request));
		else if (record->type == RDG_RECORD_RESULT)
			memcpy(&mock_peer->result, record, sizeof(mock_peer->result));
		else if (record->type == RDG_RECORD_SLOTS)
			memcpy(&mock_peer->slots, record, sizeof(mock_peer->slots));
	}
	require(offset == packet->len, "records end at offset %u, expected the frame length %u",
		offset, packet->len);
}

void mock_peer_handle_packet(struct mock_peer *mock_peer, struct packet *packet)
{
	if (packet->type == PACKET_FRAME)
		parse_frame(mock_peer, packet);
	else
		memcpy(&mock_peer->hello, packet->bytes, sizeof(mock_peer->hello));
	model_free(packet);
}

void mock_peer_handle_close(struct mock_peer *mock_peer, int error)
{
	mock_peer->qp = NULL;
	mock_peer->error = error;
}
