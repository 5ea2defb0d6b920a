// SPDX-License-Identifier: GPL-2.0
/*
 * Measures the CPU cost per datagram of the protocol core, for one flow with both endpoints on one
 * CPU. Includes the copies into and out of frames, but no system call, lock or device. Each further
 * thread runs another flow, on another lane between the same two hosts.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "minimal_env.h"

/* The datagrams sent while one frame is in the device, and the simulated time that takes. */
#define BATCH		64
#define BATCH_NS	5000

static const struct rdg_tunables tunables = RDG_TUNABLES_DEFAULT;
static const int rcvbuf = 4 << 20;
/* What the lanes of each of the two hosts share. */
static struct host {
	struct rdg_classes classes;
	struct rdg_port_sched port;
} hosts[2];
static unsigned long datagram_len, datagram_count;
static thread_local struct endpoint sender, receiver;
static thread_local struct rdg_txflow flow;

static struct endpoint *get_other_end(const struct rdg_conn *conn)
{
	return conn == &sender.conn ? &receiver : &sender;
}

static void post_buffers(struct endpoint *endpoint)
{
	while (rdg_conn_needs_rx_buffer(&endpoint->conn))
		rdg_conn_account_rx_buffer(&endpoint->conn, FRAME_BYTES);
}

static int return_success(struct rdg_conn *conn)
{
	return 0;
}

static struct rdg_frame *alloc_frame(struct rdg_conn *conn, bool is_long)
{
	static thread_local u8 buf[FRAME_BYTES];
	static thread_local struct rdg_frame frame;

	frame = (struct rdg_frame){ .buf = buf, .size = sizeof(buf) };
	return &frame;
}

static u32 write_payload(struct rdg_frame *frame, struct rdg_msg *msg, u32 offset, u32 len)
{
	memcpy(frame->buf + frame->len, get_payload(msg) + offset, len);
	return len;
}

/* Each frame is received and completed at once. */
static void deliver_frame(struct rdg_conn *conn, struct rdg_frame *frame)
{
	struct endpoint *to = get_other_end(conn);

	rdg_conn_receive_frame(&to->conn, frame->buf, frame->len);
	post_buffers(to);
	rdg_conn_complete_frame(conn, frame->sched_bytes);
}

static const struct rdg_conn_ops conn_ops = {
	.begin_transmit = return_success,
	.alloc_frame = alloc_frame,
	.write_payload = write_payload,
	.queue_frame = deliver_frame,
	.end_transmit = return_success,
};

static void endpoint_init(struct endpoint *endpoint, u8 local, u8 remote, u8 lane)
{
	rdg_assoc_init(&endpoint->assoc, &tunables, &(struct rdg_ip){ { local } },
		       &(struct rdg_ip){ { remote } }, FRAME_BYTES);
	endpoint->assoc.classes = &hosts[local - 1].classes;
	endpoint->assoc.lane = lane;
	endpoint->assoc.handle = local;
	endpoint->conn.ops = &conn_ops;
	endpoint->conn.has_queues = true;
	endpoint->conn.sched.port_sched = &hosts[local - 1].port;
}

/* Complete the connection that the sender's first datagram initiated. */
static void run_handshake(void)
{
	struct rdg_rail *rail = receiver.assoc.paths.rails;
	struct rdg_conn_request request = { .local = &rail->local, .remote = &rail->remote };
	struct rdg_wire_hello hello;

	post_buffers(&sender);
	rdg_conn_handle_connect_sent(&sender.conn);
	rdg_conn_write_hello(&sender.conn, &request.hello);
	require(!rdg_assoc_accept(&receiver.assoc, &receiver.conn, &request),
		"the receiver rejected the connection");
	post_buffers(&receiver);
	rdg_conn_write_hello(&receiver.conn, &hello);
	rdg_conn_handle_accept(&sender.conn, &hello);
}

static void run_endpoint(struct endpoint *endpoint)
{
	if (endpoint->timer_at_ns <= clock_ns)
		rdg_assoc_tick(&endpoint->assoc);
	rdg_assoc_resume_rxflows(&endpoint->assoc);
	rdg_assoc_transmit(&endpoint->assoc);
}

static u64 read_all(void)
{
	struct rdg_msg *msg;
	u64 count;

	for (count = 0; (msg = rdg_rx_queue_peek(&socket_rx_queue)); count++) {
		rdg_rx_queue_consume(&socket_rx_queue, msg);
		rdg_env_msg_free(msg);
	}
	return count;
}

static void run_stream(u32 len, u64 count)
{
	u64 received_count = 0;

	while (received_count < count) {
		for (int i = 0; i < BATCH && rdg_txflow_get_queued_bytes(&flow) <
						     4ULL * flow.options.ack_interval_bytes;
		     i++)
			rdg_txflow_send(&flow, datagram_alloc(len));
		clock_ns += BATCH_NS;
		run_endpoint(&sender);
		received_count += read_all();
		run_endpoint(&receiver);
	}
}

static void *run_lane(void *lane)
{
	INIT_LIST_HEAD(&free_datagrams);
	endpoint_init(&sender, 1, 2, *(u8 *)lane);
	endpoint_init(&receiver, 2, 1, *(u8 *)lane);
	rdg_rx_queue_init(&socket_rx_queue, &rcvbuf);
	require(!rdg_txflow_open(&flow, &sender.assoc, 1, 1), "cannot open a flow");
	flow.options.ack_interval_bytes = 128 << 10;
	rdg_txflow_send(&flow, datagram_alloc(datagram_len));
	run_handshake();
	run_stream(datagram_len, datagram_count);
	return nullptr;
}

static double read_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

/* Return the elapsed time for each datagram, in nanoseconds. */
static double run_lanes(unsigned int lane_count)
{
	double start_ns = read_clock_ns();
	pthread_t threads[RDG_LANES];
	u8 lanes[RDG_LANES];

	for (unsigned int i = 0; i < lane_count; i++) {
		lanes[i] = i;
		require(!pthread_create(&threads[i], nullptr, run_lane, &lanes[i]),
			"cannot start thread %u", i);
	}
	for (unsigned int i = 0; i < lane_count; i++)
		pthread_join(threads[i], nullptr);
	return (read_clock_ns() - start_ns) / (double)(datagram_count * lane_count);
}

int main(int argc, char **argv)
{
	unsigned long lane_count = argc == 4 ? strtoul(argv[3], nullptr, 10) : 0;
	double ns;

	datagram_len = lane_count ? strtoul(argv[1], nullptr, 10) : 0;
	datagram_count = lane_count ? strtoul(argv[2], nullptr, 10) : 0;
	require(datagram_count && datagram_len <= MAX_PAYLOAD && lane_count <= RDG_LANES,
		"usage: rdgram-core BYTES COUNT THREADS, up to %u bytes and %u threads",
		MAX_PAYLOAD, RDG_LANES);
	for (unsigned int i = 0; i < 2; i++) {
		rdg_classes_init(&hosts[i].classes);
		rdg_port_sched_init(&hosts[i].port);
	}
	ns = run_lanes(lane_count);
	printf("%6lu B, %lu lanes: %.1f ns, %.1f million a second\n", datagram_len, lane_count, ns,
	       1000 / ns);
	return 0;
}
