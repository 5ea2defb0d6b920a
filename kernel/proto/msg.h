/* SPDX-License-Identifier: GPL-2.0 */
/* The protocol's view of a datagram. */
#ifndef RDG_PROTO_MSG_H
#define RDG_PROTO_MSG_H

#include "proto/wire.h"

/**
 * struct rdg_msg - A datagram. The environment embeds this beside the payload.
 * @node: On the list that owns it. The code that takes it off its last list frees it.
 * @deadline_ns: It is dropped unless transmission starts by then. 0 for no deadline, as for
 *	every datagram of an operation.
 * @len: The payload's length, including any cookie header.
 * @segment_len: If not 0, this is a *run*: the payload is datagrams of this length, which is less
 *	than @len, and possibly a shorter last one. The protocol handles a run as one datagram.
 * @oversize: It occupies the oversize slot of its receive queue.
 * @waits_for_op: It may not be sent until its operation completes.
 * @has_cookie_header: The payload starts with a &struct rdg_wire_cookie_header.
 */
struct rdg_msg {
	struct list_head node;
	u64 deadline_ns;
	u32 len;
	u16 segment_len;
	bool oversize;
	bool waits_for_op:1;
	bool has_cookie_header:1;
};

/**
 * rdg_msg_truesize() - Get the size that a datagram is accounted with.
 * @len: Its length.
 *
 * Return: The sequence numbers, and the bytes of any socket buffer, that it consumes.
 */
static inline u32 rdg_msg_truesize(u32 len)
{
	return len + RDG_MSG_OVERHEAD;
}

#endif
