// SPDX-License-Identifier: GPL-2.0
/*
 * Parses a fuzzer's input, and runs it on three nodes: the node under test, the mock peer, and a
 * well-behaved sender.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "group.h"
#include "input.h"
#include "remote_memory.h"

struct mock_peer mock_peer;
static struct publisher *publisher;
static struct member *member;
static const u8 *input;
static size_t remaining_bytes;

void model_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	abort();
}

u8 consume_byte(void)
{
	if (!remaining_bytes)
		return 0;
	remaining_bytes--;
	return *input++;
}

void consume_bytes(void *to, u32 len)
{
	for (u32 i = 0; i < len; i++)
		((u8 *)to)[i] = consume_byte();
}

/* Most results are 0 to 3, because small values are the likeliest to pass validation. */
u64 consume_number(void)
{
	u64 number = consume_byte();

	if (number < 0xe0)
		return number & 3;
	for (u32 bytes = number % 8 + 1, i = 0; i < bytes; i++)
		number = (i ? number << 8 : 0) | consume_byte();
	return number;
}

void send_raw_frame(void)
{
	u8 bytes[255];
	u8 len = consume_byte();

	consume_bytes(bytes, len);
	mock_peer_send_frame(&mock_peer, bytes, len);
}

/* Run an application call or a fault on the node under test, or advance the clock. */
void run_local_action(void)
{
	struct receiver *receiver = mock_peer.node_under_test->receivers[0];
	struct sender *sender = mock_peer.node_under_test->senders[consume_byte() % 2];
	u8 argument = consume_byte();

	switch (consume_byte() % 14) {
	case 0:
		sender->operation_rate = argument % 3 * 500;
		sender_write(sender, 1 + argument % 4, argument * argument * (argument % 8) / 2);
		run_for(10 * US);
		break;
	case 1:
		(argument % 2 ? sender_close : sender_cancel)(sender);
		break;
	case 2:
		receiver_set_stopped(receiver, argument % 2);
		break;
	case 3:
		(argument % 2 ? receiver_close : receiver_open)(receiver);
		break;
	case 4:
		sim.fault_rates.alloc_failure = argument % 2 * 300;
		break;
	case 5:
		peer_watch(mock_peer.node_under_test, mock_peer.node, argument % 2);
		break;
	case 6:
		sender_set_class(sender, argument % RDG_CLASSES);
		break;
	case 7:
		mock_peer.node_under_test->classes.class[argument % 2].tos = argument & 0x30;
		node_reclassify(mock_peer.node_under_test);
		break;
	case 8:
		sender->deadline_ns = 100 * US * argument;
		break;
	case 9:
		mock_peer.node_under_test->max_rxflows = argument % 4 ? argument % 4 : U32_MAX;
		break;
	case 10:
		mock_peer.node_under_test->cgroup.limit = 64 * argument;
		break;
	case 11:
		receiver_rebind(receiver, argument % 2);
		break;
	default:
		run_for(US << argument % 22);
	}
}

/* Return the subscription's real handle, which the fuzzer could not guess, or a small number. */
__be32 consume_group_handle(void)
{
	u32 number = consume_number();

	return !number && member->core.active ? member->core.subscription->handle :
						cpu_to_be32(number + 1);
}

/* Act on the node under test's publisher, or on its member of the mock peer's group. */
void run_group_action(void)
{
	u8 argument = consume_byte();

	switch (consume_byte() % 4) {
	case 0:
		(argument % 4 ? member_join : member_leave)(member);
		break;
	case 1:
		member_set_stopped(member, argument % 2);
		break;
	case 2:
		publisher_cancel(publisher);
		break;
	default:
		publisher->max_len = argument * argument;
		publisher_write(publisher, 1 + argument % 4);
	}
	run_for(10 * US);
}

static void set_up_cluster(void)
{
	struct config config = default_config;
	struct node *node_under_test;

	config.node_count = 3;
	config.rail_count = 2;
	config.one_subnet = true;
	config.rcvbuf = 2 * KIB;
	config.frame_bytes = 4 * KIB;
	config.tunables.idle_ms = 1000;
	config.tunables.peer_timeout_ms = 3000;
	simulation_start(&config, 0);

	/* The end with the lower address leads the association, so test both roles. */
	node_under_test = get_node(consume_byte() % 2);
	mock_peer_init(&mock_peer, get_node(!node_under_test->id), node_under_test);
	receiver_new(node_under_test, 0)->in_cgroup = true;
	receiver_rebind(node_under_test->receivers[0], 0);
	publisher = publisher_new(node_under_test, GROUP_PORT);
	member = member_new(node_under_test, mock_peer.node, GROUP_PORT);
	sender_new(node_under_test, mock_peer.node, 0);
	sender_new(node_under_test, mock_peer.node, 1)->continue_on_op_error = true;
	region_new(node_under_test, KIB);
}

/* After any input, the socket must still receive a datagram from a well-behaved node. */
static void require_node_receives(void)
{
	struct sender *sender = sender_new(get_node(2), mock_peer.node_under_test, 0);

	sim.fault_rates.alloc_failure = 0;
	mock_peer.node_under_test->cgroup.limit = 0;
	receiver_open(mock_peer.node_under_test->receivers[0]);
	receiver_set_stopped(mock_peer.node_under_test->receivers[0], false);
	sender_write(sender, 1, KIB);
	while (!sender->checker.arrived_count)
		require(run_next_event(RDG_NEVER) && !sender->checker.failed_count,
			"the node under test no longer receives datagrams");
}

void run_script(const u8 *data, size_t size, void (*step)(void))
{
	input = data;
	remaining_bytes = size;
	set_up_cluster();
	while (remaining_bytes)
		step();
	require_node_receives();
	simulation_end();
}
