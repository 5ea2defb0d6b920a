// SPDX-License-Identifier: GPL-2.0
/*
 * Reliable connected queue pairs. A dropped packet blocks those behind it until a retry succeeds
 * or the retries are exhausted. Packets in flight still arrive after their sender has closed.
 */
#include "mock_peer.h"
#include "remote_memory.h"

/* The connection manager's retry timeout, as a multiple of the device's. */
#define CM_TIMEOUT_FACTOR	16
/* Passes over an association's connections in one call. More indicate an endless loop. */
#define MAX_TRANSMIT_PASSES	1000U

static u32 get_buffer_len(const struct qp *qp, bool is_long)
{
	return is_long ? qp->conn.long_frame_bytes :
			 min(qp->from->node->frame_bytes, RDG_MAX_SHORT_FRAME);
}

static void post_buffer(struct qp *qp, bool is_long)
{
	u32 index = (qp->consumed_count + qp->posted_count++) % RDG_MAX_CREDITS;

	qp->is_long[index / 8] &= ~BIT(index % 8);
	qp->is_long[index / 8] |= is_long << index % 8;
	gauge_add(&qp->from->node->buffer_bytes, get_buffer_len(qp, is_long));
	rdg_conn_account_rx_buffer(&qp->conn, get_buffer_len(qp, is_long));
}

/* Return the length of the next receive buffer, or 0 if none is posted. */
u32 qp_get_next_buffer_len(const struct qp *qp)
{
	u32 index = qp->consumed_count % RDG_MAX_CREDITS;

	return qp->posted_count ? get_buffer_len(qp, qp->is_long[index / 8] & BIT(index % 8)) : 0;
}

void qp_consume_buffer(struct qp *qp, u32 len)
{
	require(qp->posted_count && len <= qp_get_next_buffer_len(qp),
		"no receive buffer for a frame of %u bytes on node %u", len, qp->from->node->id);
	gauge_add(&qp->from->node->buffer_bytes, -(long)qp_get_next_buffer_len(qp));
	qp->posted_count--;
	qp->consumed_count++;
}

/* Free @qp, or leave that to the teardown of its RDMA context if it still has one. */
void qp_free(struct qp *qp)
{
	packet_queue_clear(&qp->send_queue);
	qp->drained = true;
	if (qp->rdma)
		return;
	if (qp->remote)
		qp->remote->remote = NULL;
	kfree(qp);
}

void qp_close(struct qp *qp, int error)
{
	struct peer *peer = qp->peer;

	peer_lock(peer);
	rdg_conn_close(&qp->conn, error);
	peer_unlock(peer);
}

/* Queue a completion. @argument is the frame's sched_bytes for a send, and otherwise a channel. */
void qp_complete(struct qp *qp, enum packet_type type, u32 argument)
{
	u64 ack_delay_ns = type == PACKET_SEND_COMPLETION ? sim.config.delay_ns : 0;

	if (qp->peer)
		packet_queue_push(&qp->completion_queue,
				  packet_new(type, &argument, sizeof(argument)),
				  get_time_ns() + ack_delay_ns + get_random_delay());
}

static bool is_rdma(const struct packet *packet)
{
	return packet->type == PACKET_RDMA_READ || packet->type == PACKET_RDMA_WRITE;
}

static void retry_packet(struct qp *qp, const struct packet *packet)
{
	bool by_device = packet->type == PACKET_FRAME || is_rdma(packet);
	u64 timeout_ns = sim.config.retry_timeout_ns * (by_device ? 1 : CM_TIMEOUT_FACTOR);

	if (!qp->peer) {
		qp_free(qp);
	} else if (qp->retry_count++ < sim.config.max_retries) {
		event_schedule(&qp->send_queue.event, get_time_ns() + timeout_ns);
	} else {
		packet_queue_clear(&qp->send_queue);
		qp->suppress_disconnect = true;
		qp_close(qp, ETIMEDOUT);
	}
}

/* Return true if @packet reaches the other end. Draws a random number for packet loss. */
static bool try_delivery(const struct qp *qp, const struct packet *packet)
{
	if (!fabric_is_reachable(qp->from, qp->to) || should_inject(sim.fault_rates.packet_loss))
		return false;
	if (sim.fault_rates.mtu && packet->len > sim.fault_rates.mtu)
		return false;
	/* A closed queue pair does not retransmit its connection request. */
	if (packet->type == PACKET_REQUEST)
		return qp->peer || !qp->retry_count;
	if (is_rdma(packet))
		return qp->remote && qp->remote->rdma;
	return qp->remote && qp->remote->peer &&
	       !(packet->type == PACKET_DISCONNECT && qp->suppress_disconnect);
}

static void run_send_queue(struct event *event)
{
	struct qp *qp = container_of(event, struct qp, send_queue.event);
	struct packet *packet = list_first_entry(&qp->send_queue.packets, struct packet, node);
	enum packet_type type = packet->type;

	if (!try_delivery(qp, packet)) {
		retry_packet(qp, packet);
		return;
	}
	qp->retry_count = 0;
	packet = packet_queue_pop(&qp->send_queue);
	if (is_rdma(packet)) {
		mr_handle_access(qp->remote, packet);
		return;
	}
	if (type == PACKET_REQUEST) {
		listener_handle_request(qp, (const void *)packet->bytes);
		model_free(packet);
		return;
	}
	if (type == PACKET_FRAME) {
		qp_consume_buffer(qp->remote, packet->len);
		qp_complete(qp, PACKET_SEND_COMPLETION, packet->sched_bytes);
	}
	packet_queue_push(&qp->remote->receive_queue, packet, get_time_ns() + get_random_delay());
	if (type == PACKET_DISCONNECT)
		qp_free(qp);
}

/* Pass a received packet or a completion to the protocol. */
void qp_handle_packet(struct qp *qp, const struct packet *packet)
{
	const struct rdg_wire_hello *hello = (const void *)packet->bytes;
	const u32 *argument = (const void *)packet->bytes;
	struct peer *peer = qp->peer;

	peer_lock(peer);
	peer->is_denied = packet->type == PACKET_REJECT && hello->status == RDG_HELLO_DENIED;
	if (packet->type == PACKET_FRAME)
		rdg_conn_receive_frame(&qp->conn, packet->bytes, packet->len);
	else if (packet->type == PACKET_SEND_COMPLETION)
		rdg_conn_complete_frame(&qp->conn, *argument);
	else if (packet->type == PACKET_READ_COMPLETION)
		transfer_complete(qp, *argument);
	else if (packet->type == PACKET_INVALIDATE_COMPLETION)
		mr_release(qp->rdma, *argument);
	else if (packet->type == PACKET_ACCEPT)
		rdg_conn_handle_accept(&qp->conn, hello);
	else if (packet->type == PACKET_REJECT)
		rdg_conn_handle_reject(&qp->conn, hello);
	else
		rdg_conn_close(&qp->conn, ECONNRESET);
	peer_unlock(peer);
}

static void handle_next_packet(struct qp *qp, struct packet_queue *queue)
{
	struct packet *packet = packet_queue_pop(queue);

	if (packet->type < PACKET_SEND_COMPLETION)
		trace_packet(qp, "receives", packet);
	qp_handle_packet(qp, packet);
	model_free(packet);
}

static void handle_next_received_packet(struct qp *qp)
{
	handle_next_packet(qp, &qp->receive_queue);
}

/* An accept stays in the queue, and blocks it, until the queue pair is ready to send. */
static void run_receive_queue(struct event *event)
{
	struct qp *qp = container_of(event, struct qp, receive_queue.event);
	struct packet *packet = list_first_entry(&qp->receive_queue.packets, struct packet, node);

	if (packet->type == PACKET_ACCEPT && sim.config.command_ns)
		device_submit_job(qp, JOB_CONNECT, handle_next_received_packet);
	else
		handle_next_received_packet(qp);
}

static void run_completion_queue(struct event *event)
{
	struct qp *qp = container_of(event, struct qp, completion_queue.event);

	handle_next_packet(qp, &qp->completion_queue);
}

/* Send @packet over the fabric, where it occupies @len bytes. */
void qp_transmit(struct qp *qp, struct packet *packet, u32 len)
{
	packet_queue_push(&qp->send_queue, packet, fabric_transmit(qp->from, qp->to, len));
}

static void post_packet(struct qp *qp, enum packet_type type, const void *bytes, u32 len,
			u32 sched_bytes)
{
	struct packet *packet = packet_new(type, bytes, len);

	packet->sched_bytes = sched_bytes;
	trace_packet(qp, "sends", packet);
	if (qp->mock_peer && type != PACKET_DISCONNECT) {
		if (type == PACKET_FRAME)
			qp_complete(qp, PACKET_SEND_COMPLETION, sched_bytes);
		mock_peer_handle_packet(qp->mock_peer, packet);
	} else if (type == PACKET_FRAME) {
		qp_transmit(qp, packet, len);
	} else {
		packet_queue_push(&qp->send_queue, packet,
				  get_time_ns() + sim.config.delay_ns + sim.config.cm_delay_ns +
				  get_random_delay());
	}
}

/* The first RDG_MIN_CREDITS buffers are preallocated. Allocating any further one may fail. */
static void post_buffers(struct qp *qp)
{
	while (rdg_conn_needs_rx_buffer(&qp->conn) &&
	       (qp->conn.rx_posted < RDG_MIN_CREDITS ||
		!should_inject(sim.fault_rates.alloc_failure)))
		post_buffer(qp, qp->conn.rx_long_requested &&
			    !should_inject(sim.fault_rates.alloc_failure));
	require(qp->posted_count <= sim.config.tunables.receive_frames,
		"%u receive buffers are posted, expected at most %u", qp->posted_count,
		sim.config.tunables.receive_frames);
}

static void send_hello(struct qp *qp)
{
	struct rdg_wire_hello hello;

	if (qp->conn.state == RDG_CONN_CONNECTING) {
		qp->path_mtu = min_t(u8, qp->conn.rail->max_mtu ?: MAX_PATH_MTU,
				     qp->from->node->path_mtu);
		rdg_conn_handle_connect_sent(&qp->conn);
		setup_start_admission_timer(qp);
	}
	rdg_conn_write_hello(&qp->conn, &hello);
	post_packet(qp, qp->conn.state == RDG_CONN_CONNECTING ? PACKET_REQUEST : PACKET_ACCEPT,
		    &hello, sizeof(hello), 0);
	qp->hello_sent = true;
}

static int begin_transmit(struct rdg_conn *conn)
{
	struct qp *qp = to_qp(conn);

	if (conn == list_first_entry(&conn->assoc->conns, struct rdg_conn, node))
		require(++qp->peer->transmit_pass_count < MAX_TRANSMIT_PASSES,
			"rdg_assoc_transmit() has made %u passes", MAX_TRANSMIT_PASSES);
	post_buffers(qp);
	if (!qp->hello_sent)
		send_hello(qp);
	return 0;
}

/* Each frame is copied into a packet before the next is allocated. */
static struct rdg_frame *alloc_frame(struct rdg_conn *conn, bool is_long)
{
	static u8 buffer[MAX_FRAME];
	static struct rdg_frame frame;

	is_long = is_long && !should_inject(sim.fault_rates.alloc_failure);
	frame = (struct rdg_frame){ .buf = buffer, .size = get_buffer_len(to_qp(conn), is_long) };
	return &frame;
}

static void queue_frame(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct qp *qp = to_qp(conn);

	require(frame->len <= min(qp->from->node->frame_bytes, qp->to->node->frame_bytes),
		"frame of %u bytes exceeds frame_bytes of one end", frame->len);
	qp->from->node->frame_count++;
	if (!qp->failed)
		post_packet(qp, PACKET_FRAME, frame->buf, frame->len, frame->sched_bytes);
}

static int end_transmit(struct rdg_conn *conn)
{
	return to_qp(conn)->failed ? -EIO : 0;
}

static const struct rdg_conn_ops qp_ops = {
	.begin_transmit = begin_transmit,
	.alloc_frame = alloc_frame,
	.write_payload = datagram_write_payload,
	.queue_frame = queue_frame,
	.end_transmit = end_transmit,
	.prepare_mrs = mr_prepare,
	.get_segment_len = mr_get_segment_len,
	.register_mr = mr_register,
	.invalidate_mr = mr_invalidate,
};

/* Returns NULL on allocation failure. */
struct qp *qp_new(struct peer *peer, struct port *from, struct port *to)
{
	struct qp *qp = kzalloc(sizeof(*qp), GFP_ATOMIC);

	if (!qp)
		return NULL;
	qp->peer = peer;
	qp->conn.ops = &qp_ops;
	qp->conn.sched.port_sched = &from->sched;
	qp->from = from;
	qp->to = to;
	packet_queue_init(&qp->send_queue, run_send_queue);
	packet_queue_init(&qp->receive_queue, run_receive_queue);
	packet_queue_init(&qp->completion_queue, run_completion_queue);
	return qp;
}

struct rdg_conn *rdg_env_connect(struct rdg_assoc *assoc, const struct rdg_rail *rail)
{
	struct port *from = port_find(&rail->local), *to = port_find(&rail->remote);
	struct node *node = to_peer(assoc)->node;
	struct qp *qp;

	if (!to || (to == &to->node->ports[FLOATING_PORT] && node->has_floating_address))
		return NULL;
	/* Use this node's own port: the floating address may have moved to another node. */
	qp = qp_new(to_peer(assoc), &node->ports[from - from->node->ports], to);
	if (!qp)
		return NULL;
	qp->setup_delay_ns = get_random_below(sim.fault_rates.max_setup_delay_ns);
	return &qp->conn;
}

void rdg_env_handle_conn_state(struct rdg_conn *conn, enum rdg_conn_state old_state, int error)
{
	static const char *const names[] = { "new", "connecting", "accepting",
					     "up",  "silent",	  "closed" };
	struct qp *qp = to_qp(conn);
	struct node *node = qp->from->node;

	trace_event(node, "port %td, n%u, class %u, tos %u: %s -> %s, error %d",
		    qp->from - node->ports, qp->to->node->id, conn->class, conn->tos,
		    names[old_state], names[conn->state], error);
	sim.silent_conn_count += conn->state == RDG_CONN_SILENT;
	if (conn->state == RDG_CONN_UP)
		qp->peer->remote = qp->to->node;
	setup_handle_conn_state(qp, old_state);
	if (conn->state != RDG_CONN_CLOSED)
		return;
	qp->peer = NULL;
	qp->suppress_disconnect |= node->state == NODE_CRASHED;
	if (qp->mock_peer)
		mock_peer_handle_close(qp->mock_peer, error);
	if (qp->rdma)
		rdma_context_close(qp->rdma);
	while (qp->posted_count)
		qp_consume_buffer(qp, 0);
	packet_queue_clear(&qp->receive_queue);
	packet_queue_clear(&qp->completion_queue);
	post_packet(qp, PACKET_DISCONNECT, NULL, 0, 0);
}
