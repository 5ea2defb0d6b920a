/* SPDX-License-Identifier: GPL-2.0 */
/* The wire format. Documentation/wire-protocol.rst explains it. */
#ifndef RDG_PROTO_WIRE_H
#define RDG_PROTO_WIRE_H

#include "compat/env.h"

#define RDG_WIRE_MAGIC		0x52444752	/* "RDGR" */
#define RDG_WIRE_VERSION_MIN	1
#define RDG_WIRE_VERSION_MAX	1
#define RDG_FEATURE_SLOTS	0x01		/* SLOTS records */
#define RDG_FEATURE_RUNS	0x02		/* prefixes with RDG_PREFIX_RUN */
#define RDG_FEATURE_LANES	0x04		/* hellos with a lane other than 0 */
#define RDG_WIRE_FEATURES	(RDG_FEATURE_SLOTS | RDG_FEATURE_RUNS | RDG_FEATURE_LANES)

#define RDG_MAX_DATAGRAM	(16U << 20)
/* Sequence numbers that a datagram consumes in addition to its length. */
#define RDG_MSG_OVERHEAD		128U
/* The window of a new flow, before its first STATUS. */
#define RDG_INITIAL_WINDOW	(128U << 10)
#define RDG_MAX_SLOTS		(256U << 10)
#define RDG_MIN_FRAME		1024U
/* A longer frame needs a credit that came with RDG_FRAME_LONG_CREDITS. */
#define RDG_MAX_SHORT_FRAME	(32U << 10)
#define RDG_MIN_CREDITS		4U
#define RDG_MAX_CREDITS		1024U
#define RDG_MAX_ADDRS		4
#define RDG_CLASSES		8
#define RDG_LANES		8
/* A lane other than 0 carries at most this many flows in each direction, and none to port 0. */
#define RDG_MAX_LANE_FLOWS	1024U
#define RDG_CHANNELS		32
#define RDG_MAX_CHUNK		(256U << 10)

enum rdg_hello_status {
	RDG_HELLO_OK,
	RDG_HELLO_BUSY,
	RDG_HELLO_STALE,
	RDG_HELLO_DENIED,
	RDG_HELLO_BAD_VERSION,
	RDG_HELLO_QUEUED,
};

#define RDG_HELLO_LANE_UNIT	16

/**
 * struct rdg_wire_hello - The private data of a connect, an accept or a reject.
 * @magic: RDG_WIRE_MAGIC.
 * @version_min: The oldest version that the sender supports.
 * @version_max: The newest version that the sender supports.
 * @status: An &enum rdg_hello_status. RDG_HELLO_OK except in a reject.
 * @lane_and_class: The association's lane times RDG_HELLO_LANE_UNIT, plus the connection's class.
 * @features: RDG_FEATURE_* bits.
 * @handle: 0 on the first rail, and otherwise the receiver's handle for the association.
 * @src_nonce: The sender's nonce.
 * @dst_nonce: The receiver's nonce, or 0 if it is not known.
 * @frame_bytes: The longest frame that the sender accepts.
 * @credits: Short receive buffers that the sender has posted.
 * @tos: The connection's type of service.
 * @max_mtu: With RDG_HELLO_BUSY, the path MTU to request, or 0.
 */
struct rdg_wire_hello {
	__be32 magic;
	u8 version_min;
	u8 version_max;
	u8 status;
	u8 lane_and_class;
	__be32 features;
	__be32 handle;
	__be64 src_nonce;
	__be64 dst_nonce;
	__be32 frame_bytes;
	__be16 credits;
	u8 tos;
	u8 max_mtu;
} __packed;

#define RDG_FRAME_PING			0x01
#define RDG_FRAME_PONG			0x02
#define RDG_FRAME_CREDIT_REQUEST	0x04
#define RDG_FRAME_LONG_REQUEST		0x08
#define RDG_FRAME_LONG_CREDITS		0x10

/* One SEND is this header and any number of records. */
struct rdg_wire_frame {
	__be16 credits;
	u8 flags;
	u8 reserved;
} __packed;

enum rdg_record_type {
	RDG_RECORD_DATA = 1,
	RDG_RECORD_STATUS,
	RDG_RECORD_ADDR_LIST,
	RDG_RECORD_CLOSE_REQUEST,
	RDG_RECORD_CLOSE_REJECT,
	RDG_RECORD_CLOSE,
	RDG_RECORD_REQUEST,
	RDG_RECORD_RESULT,
	RDG_RECORD_SLOTS,
	RDG_RECORD_TYPES
};

struct rdg_wire_record {
	u8 type;
	u8 flags;
	__be16 loss_count;	/* in a group's DATA; otherwise 0 */
	__be32 length;		/* with this header */
} __packed;

#define RDG_DATA_ACK_NOW	0x01

/* Followed by a fragment of the flow's stream of prefixes and payloads. */
struct rdg_wire_data {
	struct rdg_wire_record record;
	__be64 generation;
	__be64 seq;
	__be32 slot;
	__be32 epoch;
	__be32 backlog;
	__be16 src_port;
	__be16 dst_port;
	__be32 group_handle;		/* the receiver's handle for a subscription, or 0 */
	__be32 member_timeout_ms;	/* how long a slow member may block that group */
} __packed;

/* In a prefix: the payload starts with a cookie header, which the length includes. */
#define RDG_PREFIX_COOKIE_HEADER	0x80000000U
/* In a prefix: it is a &struct rdg_wire_run_prefix, and the payload is several datagrams. */
#define RDG_PREFIX_RUN			0x40000000U

struct rdg_wire_prefix {
	__be32 length;
} __packed;

struct rdg_wire_run_prefix {
	struct rdg_wire_prefix prefix;
	__be16 segment_len;	/* of each datagram but the last, which may be shorter */
} __packed;

/**
 * struct rdg_wire_cookie_header - The cookies at the start of a payload.
 * @offered_cookie: A cookie that the sender passes to the receiving program, or 0.
 * @used_cookie: The cookie that the sender's operation used, or 0.
 */
struct rdg_wire_cookie_header {
	__be64 offered_cookie;
	__be64 used_cookie;
} __packed;

#define RDG_STATUS_REFUSED	0x01
/* The reason for RDG_STATUS_REFUSED: */
#define RDG_STATUS_FLOW_LIMIT	0x02
#define RDG_STATUS_EXPIRED	0x04	/* the generation is too old; a new one may be accepted */
/* The socket has closed; only one of the same user may receive the rest of this generation. */
#define RDG_STATUS_ORPHANED	0x08
/* A new flow between the same ports might go to another socket, so this must not change lanes. */
#define RDG_STATUS_PINNED	0x10
/* The flow waits for space, but the socket's program has read since the last such report. */
#define RDG_STATUS_READING	0x20

struct rdg_wire_status {
	struct rdg_wire_record record;
	__be64 generation;
	__be64 delivered_seq;
	__be32 slot;
	__be32 epoch;
	__be32 partial_len;
	__be32 window;
} __packed;

#define RDG_SLOTS_PER_RECORD	256U

/* Which of the sender's slots hold a flow, so that the receiver can free the others. */
struct rdg_wire_slots {
	struct rdg_wire_record record;
	__be64 generation;	/* the highest so far; later flows are not covered */
	__be32 first_slot;
	u8 in_use[RDG_SLOTS_PER_RECORD / 8];
} __packed;

/**
 * struct rdg_wire_addr - The address of an RDMA port.
 * @addr: An IPv6 address, or a v4-mapped one.
 * @prefix_len: The subnet's prefix length. For IPv4 it includes the 96 bits of the mapping.
 */
struct rdg_wire_addr {
	u8 addr[16];
	u8 prefix_len;
} __packed;

struct rdg_wire_addr_list {
	struct rdg_wire_record record;
	__be32 handle;
	__be32 serial;
	u8 count;
	struct rdg_wire_addr addrs[RDG_MAX_ADDRS];
} __packed;

enum rdg_group_msg_type {
	RDG_GROUP_NONE,		/* never on the wire */
	RDG_GROUP_JOIN,		/* to the source: */
	RDG_GROUP_LEAVE,
	RDG_GROUP_DROPPED,	/* a member was too slow */
	RDG_GROUP_JOINED,	/* from the source: */
	RDG_GROUP_FULL,
	RDG_GROUP_EXPELLED,	/* datagrams to the host have failed */
};

/**
 * struct rdg_wire_group_msg - A group control message: the payload from port 0 to port 0.
 * @type: An &enum rdg_group_msg_type.
 * @reserved: Zero.
 * @port: The group's port.
 * @handle: The subscription's handle.
 * @group_ip: The group's multicast address.
 */
struct rdg_wire_group_msg {
	u8 type;
	u8 reserved;
	__be16 port;
	__be32 handle;
	u8 group_ip[16];
} __packed;

enum rdg_op_kind {
	RDG_OP_READ,
	RDG_OP_WRITE,
	RDG_OP_FADD,
	RDG_OP_CSWP,
	RDG_OP_KINDS
};

enum rdg_operand {
	RDG_OPERAND_VALUE,	/* to add, or to swap in */
	RDG_OPERAND_MASK,	/* the bits with no carry out, or the bits to swap */
	RDG_OPERAND_COMPARE,
	RDG_OPERAND_COMPARE_MASK,
	RDG_OPERANDS
};

struct rdg_wire_request {
	struct rdg_wire_record record;
	__be64 serial;
	__be64 id;
	__be64 cookie;
	__be64 offset;
	__be64 remaining_len;		/* from @offset to the operation's end */
	__be64 operand[RDG_OPERANDS];
	__be64 addr;
	__be32 key;
	__be32 length;
	u8 channel;
	u8 kind;
	__be16 reserved;
} __packed;

enum rdg_op_status {
	RDG_OP_STATUS_OK,
	RDG_OP_STATUS_NO_REGION,
	RDG_OP_STATUS_OUT_OF_RANGE,
	RDG_OP_STATUS_MISALIGNED,
	RDG_OP_STATUS_UNMAPPABLE,
	RDG_OP_STATUS_READ_ONLY,	/* on the wire, NO_REGION with RDG_RESULT_READ_ONLY */
	RDG_OP_STATUS_COUNT,
	RDG_OP_STATUS_PENDING = RDG_OP_STATUS_COUNT,	/* never on the wire */
};

#define RDG_RESULT_READ_ONLY	0x01

struct rdg_wire_result {
	struct rdg_wire_record record;
	__be64 serial;
	__be64 value;
	u8 channel;
	u8 status;
	__be16 reserved;
} __packed;

#endif
