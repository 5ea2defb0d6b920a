/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory layout that the guest driver and the adapter process share.
 *
 * Completion statuses, queue-pair states, event types and access flags have the values of the
 * verbs ABI, which are the same in the kernel (IB_*) and in libibverbs (IBV_*). Ring indexes
 * increase without wrapping at the ring's size. Each has one writer, which stores it with
 * release semantics after it has written or read the entries.
 */
#ifndef EMU_INTERFACE_H
#define EMU_INTERFACE_H

#include <linux/types.h>

#define EMU_MAX_SGES		30
#define EMU_MAX_INLINE		480
#define EMU_MAX_OBJECTS		65536	/* of each type: QPs, CQs and MRs */
#define EMU_MAX_MR_PAGES	512
#define EMU_PAGE_SIZE		4096
#define EMU_MTU			4096
#define EMU_KEY_SHIFT		8	/* a key is an MR number above 8 bits of the user's */
#define EMU_GID_COUNT		1024
#define EMU_PKEY_COUNT		3
#define EMU_WQE_RING_SIZE	8192
#define EMU_EVENT_RING_SIZE	4096
#define EMU_ADAPTER_PEER	0	/* the adapter's ivshmem peer ID */
#define EMU_CONTROL_VECTOR	0	/* completion vector N is interrupt vector N + 1 */
#define EMU_GSI_QP		1
#define EMU_SA_LID		0x1000
#define EMU_SUBNET_PREFIX	0xfe80000000000000ULL
#define EMU_NO_VLAN		0xffff
#define EMU_LOSS_SCALE		1000000

enum emu_opcode {
	EMU_OP_RECV,
	EMU_OP_SEND,
	EMU_OP_WRITE,
	EMU_OP_READ,
	EMU_OP_REGISTER,
	EMU_OP_INVALIDATE,
};

enum emu_wqe_flag {
	EMU_WQE_SIGNALED = 1,
	EMU_WQE_SOLICITED = 2,
	EMU_WQE_INLINE = 4,
};

/* A destination: @lid on InfiniBand, @mac and @gid on RoCE, and @gid for multicast. */
struct emu_address {
	__u8 gid[16];
	__u8 mac[6];
	__u16 lid;
	__u16 source_gid_index;
	__u8 has_grh;
};

struct emu_sge {
	__u64 address;
	__u32 length;
	__u32 key;
};

/* A work request. */
struct emu_wqe {
	__u8 opcode;
	__u8 flags;
	__u16 count;		/* entries in @sges, or bytes in @inline_data */
	__u32 qp_number;
	__u64 wr_id;
	__u32 index;		/* counts the requests of its work queue, from 1 */
	__u32 key;		/* to access, register or invalidate */
	__u64 address;		/* to access or register */
	union {
		struct {
			__u64 length;
			__u64 page_list;	/* DMA address of an array of DMA addresses */
			__u32 access;
		} registration;
		struct {
			struct emu_address destination;
			__u16 pkey_index;
			__u32 qp_number;
			__u32 qkey;
		} datagram;
	};
	union {
		struct emu_sge sges[EMU_MAX_SGES];
		__u8 inline_data[EMU_MAX_INLINE];
	};
};

enum emu_header_type {
	EMU_HEADER_NONE,
	EMU_HEADER_GRH,		/* or IPv6, which has the same layout */
	EMU_HEADER_IPV4,
};

/* A completion. The members from @header_type on are for received datagrams. */
struct emu_cqe {
	__u64 wr_id;
	__u32 qp_number;
	__u32 index;
	__u32 length;
	__u8 opcode;
	__u8 status;
	__u8 header_type;
	__u8 pkey_index;
	__u32 source_qp;
	__u16 source_lid;
	__u16 vlan_id;
};

enum emu_arm_state {
	EMU_UNARMED,
	EMU_ARMED_SOLICITED,
	EMU_ARMED,
};

/*
 * In guest memory, from EMU_CREATE_CQ to EMU_DESTROY_CQ. The driver writes @head and sets
 * @arm_state. The adapter writes @tail, and clears @arm_state when it raises an event.
 */
struct emu_cq_ring {
	__u32 head;
	__u32 arm_state;
	__u32 driver_padding[14];
	__u32 tail;
	__u32 adapter_padding[15];
	struct emu_cqe entries[];
};

struct emu_event {
	__u32 type;		/* unused on a completion vector */
	__u32 number;		/* of the QP or CQ */
};

/* One for each interrupt vector. The driver writes @head, and the adapter the rest. */
struct emu_event_ring {
	__u32 head;
	__u32 tail;
	struct emu_event entries[EMU_EVENT_RING_SIZE];
};

struct emu_qp_attributes {
	struct emu_address destination;
	__u32 destination_qp;
	__u32 send_psn;
	__u32 receive_psn;
	__u32 qkey;
	__u32 access;
	__u16 pkey_index;
	__u8 timeout;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u8 min_rnr_timer;
	__u8 responder_resources;
};

/* An entry of a port's GID table. It is unused if it is all zeros. */
struct emu_gid {
	__u8 gid[16];
	__u8 mac[6];
	__u16 vlan_id;
};

/* Applies to all that a port transmits. 0 disables each member. */
struct emu_impairment {
	__u64 bytes_per_second;
	__u32 delay_us;
	__u32 loss;		/* in units of 1 / EMU_LOSS_SCALE */
};

enum emu_command_type {
	EMU_RESET,
	EMU_ENABLE_PORT,
	EMU_DISABLE_PORT,
	EMU_SET_GID,
	EMU_SET_IMPAIRMENT,
	EMU_CREATE_CQ,
	EMU_DESTROY_CQ,
	EMU_CREATE_MR,
	EMU_DESTROY_MR,
	EMU_CREATE_QP,
	EMU_MODIFY_QP,
	EMU_DESTROY_QP,
	EMU_ATTACH_MULTICAST,
	EMU_DETACH_MULTICAST,
};

/* A control command. The adapter first fetches every work request that was posted before it. */
struct emu_command {
	__u32 type;
	__u32 number;		/* of the QP, CQ, MR or GID table entry */
	union {
		struct {
			__u64 ring_address;
			__u32 ring_size;	/* a power of two */
			__u32 capacity;		/* one more completion is an overrun */
			__u32 vector;
		} cq;
		struct {
			__u32 pd_number;
			__u32 max_pages;	/* 0 for a DMA MR, which covers all memory */
			__u32 access;		/* of a DMA MR */
		} mr;
		struct {
			__u32 pd_number;
			__u32 send_cq;
			__u32 receive_cq;
			__u8 is_datagram;
		} qp;
		struct {
			struct emu_qp_attributes attributes;
			__u8 old_state;
			__u8 new_state;
			__u8 finishes_read;	/* after the move to ERR; for a profile */
		} modify;
		struct emu_gid gid;
		struct emu_impairment impairment;
	};
};

/* A port's ivshmem region. It exists as long as the adapter process, across guest reboots. */
struct emu_shared {
	/* Written by the driver. Incrementing @command_sequence submits @command. */
	__u32 wqe_tail;
	__u32 command_sequence;
	__u32 driver_padding[14];

	/* Written by the adapter. */
	__u32 wqe_head;
	__u32 completed_sequence;
	__s32 command_result;	/* 0 or a negative errno */
	__u32 port_state;	/* enum ib_port_state */
	__u64 tx_bytes;
	__u8 qp_states[EMU_MAX_OBJECTS];

	/* Constant. */
	__be64 guid;
	__u32 rail;
	__u32 vector_count;	/* including EMU_CONTROL_VECTOR */
	__u16 lid;		/* 0 on RoCE */
	__u16 pkeys[EMU_PKEY_COUNT];
	__u8 mac[6];		/* of the Ethernet interface on which RoCE runs */

	/* Written by the driver. */
	struct emu_command command;
	struct emu_wqe wqes[EMU_WQE_RING_SIZE];

	struct emu_event_ring event_rings[];
};

#endif
