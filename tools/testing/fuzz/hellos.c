// SPDX-License-Identifier: GPL-2.0
/* Fuzzes connection requests, accepts and rejects, in every state of an association. */
#include "input.h"

/*
 * Return a valid hello with a few bytes changed. The input may select the real nonce and handle,
 * which the fuzzer could not guess.
 */
static struct rdg_wire_hello consume_hello(void)
{
	const struct peer *peer = mock_peer.node_under_test->peers[mock_peer.node->id];
	struct rdg_wire_hello hello = mock_peer_make_hello();
	u8 choices = consume_byte();

	if (peer && (choices & 1))
		hello.dst_nonce = cpu_to_be64(peer->assoc.session.nonce);
	if (peer && (choices & 2))
		hello.handle = cpu_to_be32(peer->assoc.handle);
	for (u32 changes = choices >> 4; changes; changes--) {
		u32 offset = consume_byte() % sizeof(hello);

		((u8 *)&hello)[offset] = consume_byte();
	}
	return hello;
}

/* Simulate deleting or restoring the local address of the node under test. */
static void set_suspended(bool suspended)
{
	struct peer *peer = mock_peer.node_under_test->peers[mock_peer.node->id];

	if (!peer)
		return;
	peer_lock(peer);
	rdg_assoc_set_suspended(&peer->assoc, suspended);
	peer_unlock(peer);
}

static void run_step(void)
{
	struct rdg_wire_hello hello;
	u8 action = consume_byte() % 7;

	if (action < 3)
		hello = consume_hello();
	if (action == 0)
		mock_peer_connect(&mock_peer, &hello);
	else if (action < 3)
		mock_peer_reply(&mock_peer, action == 1 ? PACKET_ACCEPT : PACKET_REJECT, &hello);
	else if (action == 3)
		mock_peer_send(&mock_peer, NULL, 0);
	else if (action == 4)
		send_raw_frame();
	else if (action == 5)
		set_suspended(consume_byte() % 4 == 1);
	else
		run_local_action();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	run_script(data, size, run_step);
	return 0;
}
