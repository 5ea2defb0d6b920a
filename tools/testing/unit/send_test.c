// SPDX-License-Identifier: GPL-2.0
/* Tests of sending: the node under test sends DATA, and the mock peer replies with STATUS. */
#include "group.h"
#include "unit.h"

#define LEN		1000
#define TRUESIZE	(LEN + RDG_MSG_OVERHEAD)

static struct sender *start_sender(u32 count, u32 len)
{
	struct sender *sender = sender_new(node_under_test, mock_peer.node, 0);

	connect_mock_peer();
	run_with_keepalive(MS);
	sender_write(sender, count, len);
	run_for(MS);
	run_with_keepalive(10 * MS);
	return sender;
}

static struct rdg_wire_status make_status(u32 epoch, u64 delivered, u32 partial, u32 window)
{
	return (struct rdg_wire_status){
		.record = make_record(RDG_RECORD_STATUS, sizeof(struct rdg_wire_status)),
		.generation = mock_peer.data.generation,
		.slot = mock_peer.data.slot,
		.epoch = cpu_to_be32(epoch),
		.delivered_seq = cpu_to_be64(delivered),
		.partial_len = cpu_to_be32(partial),
		.window = cpu_to_be32(window),
	};
}

static void send_status(struct rdg_wire_status status)
{
	mock_peer_send(&mock_peer, &status, sizeof(status));
	run_with_keepalive(10 * MS);
}

static u32 get_last_data_len(void)
{
	return be32_to_cpu(mock_peer.data.record.length) - sizeof(mock_peer.data);
}

static void deferred_transmission_arms_the_timer(void **state)
{
	struct sender *sender = start_sender(1, LEN);
	struct rdg_txflow *flow = sender_get_txflow(sender);

	peer_lock(sender->flow->peer);
	assert_true(rdg_txflow_defer_transmit(flow, 0));
	assert_true(flow->assoc->timer_expiry_ns <= rdg_env_now_ns() + 4 * MS);
	peer_unlock(sender->flow->peer);
}

static void only_an_ack_completes_a_datagram(void **state)
{
	struct sender *sender = start_sender(3, LEN);

	assert_int_equal(sender->checker.completed_count, 0);
	send_status(make_status(0, 2 * TRUESIZE, 0, 0));
	assert_int_equal(sender->checker.completed_count, 2);
}

static void busy_connection_packs_datagrams(void **state)
{
	start_sender(200, 16);
	assert_int_equal(mock_peer.data.backlog, 0);
	assert_in_range(mock_peer.records[RDG_RECORD_DATA], 1,
			sim.config.tunables.eager_frames + 1);
}

static void datagram_beyond_the_window_sends_its_prefix_alone(void **state)
{
	start_sender(1, RDG_INITIAL_WINDOW);
	assert_int_equal(get_last_data_len(), sizeof(struct rdg_wire_prefix));
	send_status(make_status(0, 0, RDG_MSG_OVERHEAD, rdg_msg_truesize(RDG_INITIAL_WINDOW)));
	assert_int_equal(mock_peer.data.backlog, 0);
}

static void new_epoch_resends_from_the_reported_seq(void **state)
{
	start_sender(2, LEN);
	send_status(make_status(1, TRUESIZE, RDG_MSG_OVERHEAD + 10, TRUESIZE));
	assert_int_equal(be32_to_cpu(mock_peer.data.epoch), 1);
	assert_int_equal(be64_to_cpu(mock_peer.data.seq), TRUESIZE + RDG_MSG_OVERHEAD + 10);
	assert_int_equal(get_last_data_len(), LEN - 10);
}

static void late_status_changes_nothing(void **state)
{
	u32 records;

	start_sender(2, LEN);
	send_status(make_status(2, 0, 0, 0));
	records = mock_peer.records[RDG_RECORD_DATA];
	send_status(make_status(1, 0, 0, MIB));
	assert_int_equal(mock_peer.records[RDG_RECORD_DATA], records);
}

static void ack_of_another_generation_is_ignored(void **state)
{
	struct sender *sender = start_sender(1, LEN);
	struct rdg_wire_status status = make_status(0, TRUESIZE, 0, 0);

	sender_cancel(sender);
	sender_write(sender, 1, LEN);
	run_with_keepalive(MS);
	send_status(status);
	assert_int_equal(sender->checker.completed_count, sender->checker.failed_count);
}

static void new_connection_resends_from_the_last_ack(void **state)
{
	start_sender(3, LEN);
	send_status(make_status(0, TRUESIZE, 0, 0));
	qp_close(mock_peer.qp, EIO);
	connect_mock_peer();
	assert_int_equal(be64_to_cpu(mock_peer.data.seq), TRUESIZE);
	assert_int_equal(mock_peer.data.backlog, 0);
}

static void refusal_fails_only_what_was_not_delivered(void **state)
{
	struct sender *sender = start_sender(3, LEN);
	struct rdg_wire_status status = make_status(0, TRUESIZE, 0, 0);

	status.record.flags = RDG_STATUS_REFUSED;
	send_status(status);
	assert_int_equal(sender->checker.failed_count, 2);
	assert_int_equal(sender->checker.last_error, ECONNREFUSED);
}

static void flush_requests_an_ack(void **state)
{
	struct sender *sender = start_sender(1, LEN);

	assert_false(mock_peer.data.record.flags & RDG_DATA_ACK_NOW);
	sender_flush(sender);
	assert_true(mock_peer.data.record.flags & RDG_DATA_ACK_NOW);
}

static void close_record_fails_transmitted_datagrams(void **state)
{
	struct sender *sender = start_sender(1, LEN);

	send_empty_record(RDG_RECORD_CLOSE);
	assert_int_equal(sender->checker.last_error, ECONNRESET);
}

static void invalid_status_is_rejected_and_completes_nothing(void **state)
{
	static const u32 invalid_acks[][2] = {
		{ 3 * TRUESIZE, 0 },
		{ TRUESIZE + 1, 0 },
		{ 0, RDG_MSG_OVERHEAD - 1 },
		{ 0, TRUESIZE + 1 },
		{ 2 * TRUESIZE, RDG_MSG_OVERHEAD },
	};
	struct sender *sender = start_sender(2, LEN);

	for (u32 i = 0; i < ARRAY_SIZE(invalid_acks); i++) {
		send_status(make_status(1, invalid_acks[i][0], invalid_acks[i][1], 0));
		assert_protocol_error();
		connect_mock_peer();
	}
	assert_int_equal(sender->checker.completed_count, 0);
}

static void host_that_never_drops_its_slow_member_is_expelled(void **state)
{
	const struct rdg_wire_group_msg request = {
		.type = RDG_GROUP_JOIN, .port = cpu_to_be16(1), .handle = cpu_to_be32(1)
	};
	struct publisher *publisher = publisher_new(node_under_test, 1);

	sim.config.tunables.peer_timeout_ms = 2000;
	publisher->member_timeout_ms = 1000;
	publisher->min_len = RDG_INITIAL_WINDOW;
	publisher->max_len = RDG_INITIAL_WINDOW;
	connect_mock_peer();
	mock_peer_send_group_msg(&mock_peer, &request);
	publisher_write(publisher, 1);
	run_with_keepalive(2900 * MS);
	assert_int_equal(publisher->failed_count, 0);
	run_with_keepalive(1200 * MS);
	assert_int_equal(publisher->last_error, EHOSTUNREACH);
}

static void loopback_traffic_needs_no_connection(void **state)
{
	sender_write(sender_new(node_under_test, node_under_test, 0), 100, LEN);
	receiver_set_stopped(receiver, false);
	assert_true(run_until_complete(MS));
	run_for(MS);
	assert_int_equal(receiver->datagram_count, 100);
	assert_int_equal(node_under_test->connect_count, 0);
}

static void refusal_at_the_flow_limit_is_enobufs(void **state)
{
	struct sender *sender = start_sender(1, LEN);
	struct rdg_wire_status status = make_status(0, 0, 0, 0);

	status.record.flags = RDG_STATUS_REFUSED | RDG_STATUS_FLOW_LIMIT;
	send_status(status);
	assert_int_equal(sender->checker.last_error, ENOBUFS);
}

static void expired_generation_is_resent_in_a_new_one(void **state)
{
	struct sender *sender = start_sender(1, LEN);
	struct rdg_wire_status status = make_status(0, 0, 0, 0);

	status.record.flags = RDG_STATUS_REFUSED | RDG_STATUS_EXPIRED;
	send_status(status);
	assert_int_equal(sender->checker.completed_count, 0);
	assert_true(be64_to_cpu(mock_peer.data.generation) > be64_to_cpu(status.generation));
	assert_int_equal(get_last_data_len(), sizeof(struct rdg_wire_prefix) + LEN);
}

/* Otherwise a delayed frame of the cancelled datagram could arrive after the next datagram. */
static void cancelled_flow_keeps_its_slot_while_frames_may_arrive(void **state)
{
	struct sender *sender;

	sim.config.tunables.idle_ms = 20;
	sender = start_sender(1, LEN);
	sender_cancel(sender);
	run_with_keepalive(sim.config.tunables.dead_ms * MS);
	assert_non_null(sender->flow);
	run_with_keepalive(3 * SECOND);
	assert_null(sender->flow);
}

static void release_one_flow(void)
{
	struct sender *sender = start_sender(1, LEN);

	send_status(make_status(0, TRUESIZE, 0, 0));
	sender_close(sender);
	run_with_keepalive(6 * SECOND);
}

static void released_slot_is_reported(void **state)
{
	release_one_flow();
	assert_int_equal(mock_peer.records[RDG_RECORD_SLOTS], 1);
	assert_int_equal(mock_peer.slots.generation, mock_peer.data.generation);
	assert_int_equal(mock_peer.slots.in_use[0], 0);
}

/* Queue a datagram, and behind it a run, before the mock peer's first frame. */
static struct sender *start_sender_with_run(u32 features)
{
	struct sender *sender = sender_new(node_under_test, mock_peer.node, 0);
	struct rdg_wire_hello hello = mock_peer_make_hello();
	struct rdg_txflow *flow;

	hello.features = cpu_to_be32(features);
	assert_int_equal(mock_peer_connect(&mock_peer, &hello), RDG_HELLO_OK);
	sender_write(sender, 2, LEN);
	run_for(MS);
	flow = xa_load(&get_assoc()->flows.tx, 0);
	list_last_entry(&flow->msgs, struct rdg_msg, node)->segment_len = LEN / 4;
	mock_peer_send(&mock_peer, NULL, 0);
	run_with_keepalive(10 * MS);
	return sender;
}

static void run_has_a_longer_prefix(void **state)
{
	start_sender_with_run(RDG_FEATURE_RUNS);
	assert_int_equal(get_last_data_len(), 2 * LEN + sizeof(struct rdg_wire_prefix) +
			 sizeof(struct rdg_wire_run_prefix));
}

static void run_fails_alone_if_the_peer_lacks_the_feature(void **state)
{
	struct sender *sender = start_sender_with_run(0);

	assert_int_equal(get_last_data_len(), LEN + sizeof(struct rdg_wire_prefix));
	assert_int_equal(sender->checker.completed_count, 0);
	send_status(make_status(0, TRUESIZE, 0, RDG_INITIAL_WINDOW));
	assert_int_equal(sender->checker.completed_count, 2);
	assert_int_equal(sender->checker.failed_count, 1);
	assert_int_equal(sender->checker.last_error, EPROTO);
}

static void peer_without_the_feature_gets_no_slots_record(void **state)
{
	mock_peer.features = 0;
	release_one_flow();
	assert_non_null(mock_peer.qp);
	assert_int_equal(mock_peer.records[RDG_RECORD_SLOTS], 0);
}

int run_send_tests(void)
{
	const struct CMUnitTest send[] = {
		UNIT(deferred_transmission_arms_the_timer),
		UNIT(only_an_ack_completes_a_datagram),
		UNIT(busy_connection_packs_datagrams),
		UNIT(datagram_beyond_the_window_sends_its_prefix_alone),
		UNIT(new_epoch_resends_from_the_reported_seq),
		UNIT(late_status_changes_nothing),
		UNIT(ack_of_another_generation_is_ignored),
		UNIT(new_connection_resends_from_the_last_ack),
		UNIT(refusal_fails_only_what_was_not_delivered),
		UNIT(flush_requests_an_ack),
		UNIT(close_record_fails_transmitted_datagrams),
		UNIT(invalid_status_is_rejected_and_completes_nothing),
		UNIT(host_that_never_drops_its_slow_member_is_expelled),
		UNIT(loopback_traffic_needs_no_connection),
		UNIT(refusal_at_the_flow_limit_is_enobufs),
		UNIT(expired_generation_is_resent_in_a_new_one),
		UNIT(cancelled_flow_keeps_its_slot_while_frames_may_arrive),
		UNIT(released_slot_is_reported),
		UNIT(peer_without_the_feature_gets_no_slots_record),
		UNIT(run_has_a_longer_prefix),
		UNIT(run_fails_alone_if_the_peer_lacks_the_feature),
	};

	return RUN(send);
}
