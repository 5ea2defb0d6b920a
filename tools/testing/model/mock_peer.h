/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A mock peer, through which a test sends arbitrary hellos and frames to the node under test, and
 * inspects the replies.
 */
#ifndef MODEL_MOCK_PEER_H
#define MODEL_MOCK_PEER_H

#include "model.h"

#define MOCK_PEER_NONCE	0x1122334455667788ULL

struct mock_peer {
	struct node *node;
	struct node *node_under_test;
	struct qp *qp;			/* the node under test's end, or NULL once closed */
	int error;			/* the error that @qp closed with */
	u32 features;			/* for the test to put in its hellos */
	u32 credits;			/* frames received whose credits are not yet returned */

	/* The last message of each type from the node under test. */
	struct rdg_wire_hello hello;
	struct rdg_wire_data data;
	struct rdg_wire_status status;
	struct rdg_wire_request request;
	struct rdg_wire_result result;
	struct rdg_wire_slots slots;
	u32 records[RDG_RECORD_TYPES];	/* number received, by record type */
};

void mock_peer_init(struct mock_peer *mock_peer, struct node *node, struct node *node_under_test);
struct rdg_wire_hello mock_peer_make_hello(void);
enum rdg_hello_status mock_peer_connect(struct mock_peer *mock_peer,
					const struct rdg_wire_hello *hello);
bool mock_peer_reply(struct mock_peer *mock_peer, enum packet_type type,
		     const struct rdg_wire_hello *hello);
void mock_peer_send_frame(struct mock_peer *mock_peer, const void *bytes, u32 len);
void mock_peer_send(struct mock_peer *mock_peer, const void *records, u32 len);
void mock_peer_send_group_msg(struct mock_peer *mock_peer,
			      const struct rdg_wire_group_msg *message);

/* Called by qp.c. */
void mock_peer_handle_packet(struct mock_peer *mock_peer, struct packet *packet);
void mock_peer_handle_close(struct mock_peer *mock_peer, int error);

#endif
