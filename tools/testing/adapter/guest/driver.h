/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The guest's ib_core driver for the lab's emulated adapter. Each PCI function is a device with
 * one port, for kernel users only. See Documentation/adapter.rst.
 */
#ifndef EMU_DRIVER_H
#define EMU_DRIVER_H

#include <linux/pci.h>
#include <rdma/ib_verbs.h>

#include "../interface.h"

#define EMU_PORT		1
#define EMU_MAX_WRS		16384
#define EMU_MAX_CQES		65536
#define EMU_MAX_READS		16
#define EMU_TIMEOUT_SECONDS	60

/* Maps the QP, CQ or MR numbers of a device to the objects. @array has its own lock. */
struct emu_table {
	struct xarray array;
	u32 next_number;
};

/* The context of one interrupt vector. Constant. */
struct emu_vector {
	struct emu_device *device;
	struct emu_event_ring *ring;	/* only the interrupt handler consumes it */
	int irq;
};

/*
 * Allocated by emu_probe(), and freed by devres after emu_remove() has unregistered it, when no
 * verbs object is left. Lock order: RTNL, @command_lock. The spinlocks are innermost.
 */
struct emu_device {
	struct ib_device ib;
	struct pci_dev *pci;
	void __iomem *registers;
	struct emu_shared *shared;
	struct emu_vector *vectors;
	bool is_iwarp;			/* registered with the profile iwarp_listener */

	spinlock_t post_lock;		/* guards the WQE ring, and each work queue's tail */
	struct mutex command_lock;	/* guards shared->command and command_sequence */
	wait_queue_head_t command_wait;

	struct emu_table qps;
	struct emu_table cqs;
	struct emu_table mrs;
	atomic_t last_pd_number;
	atomic_t port_capabilities;

	/* Written under RTNL. */
	struct notifier_block netdev_notifier;
	struct net_device *netdev;	/* ib_core holds the reference; NULL on InfiniBand */
	bool is_registered;		/* so events may be dispatched */
};

/* Constant. ib_core frees it after dealloc_pd. */
struct emu_pd {
	struct ib_pd ib;
	u32 number;
};

/* Constant. ib_core frees it after destroy_ah. */
struct emu_ah {
	struct ib_ah ib;
	struct emu_address address;
};

/* ib_core frees it after emu_destroy_cq(), which waits for the handlers that have found it. */
struct emu_cq {
	struct ib_cq ib;
	spinlock_t lock;		/* guards ring->head, and the heads of its work queues */
	struct emu_cq_ring *ring;
	dma_addr_t ring_address;
	u32 ring_size;
	u32 number;
};

/* As on hardware, a request holds its slot until its own or a later completion is polled. */
struct emu_work_queue {
	u32 tail;			/* the index of the last request posted */
	u32 head;			/* the index of the last completion polled */
};

/*
 * ib_core frees it after emu_destroy_qp(), which waits for the pollers and the interrupt handler
 * that have found it. The user serializes modify_qp, which alone writes @attributes.
 */
struct emu_qp {
	struct ib_qp ib;
	struct ib_qp_cap capacity;
	struct emu_work_queue sends;
	struct emu_work_queue receives;
	struct emu_qp_attributes attributes;
	bool signals_all;
};

/* Freed by emu_deregister_mr(). The user serializes map_mr_sg and the REG_MR that follows it. */
struct emu_mr {
	struct ib_mr ib;
	u64 *pages;			/* NULL for a DMA MR */
	dma_addr_t pages_address;
	u32 page_count;
	u32 max_pages;
	u32 number;
};

/* Misbehaviours of real drivers. Each is a module parameter, and is read with READ_ONCE(). */
struct emu_profiles {
	bool no_local_inv;
	bool short_inline;
	bool three_sges;
	bool late_read;
	bool slow_commands;
	bool iwarp_listener;
};

#define to_emu(type, pointer) container_of(pointer, struct emu_##type, ib)

extern struct emu_profiles emu_profiles;
extern const struct ib_device_ops emu_iwarp_ops;

static inline bool emu_is_infiniband(const struct emu_device *device)
{
	return device->shared->lid;
}

/* The adapter moves a QP to ERR by itself, so the state is in its memory. */
static inline enum ib_qp_state emu_get_qp_state(const struct emu_qp *qp)
{
	return READ_ONCE(to_emu(device, qp->ib.device)->shared->qp_states[qp->ib.qp_num]);
}

/* command.c */
void emu_ring_doorbell(struct emu_device *device);
int emu_execute(struct emu_device *device, const struct emu_command *command);
int emu_execute_simple(struct emu_device *device, enum emu_command_type type, u32 number);
int emu_allocate_number(struct emu_table *table, void *object, u32 *number);

/* event.c */
int emu_request_interrupts(struct emu_device *device);
void emu_synchronize_interrupts(struct emu_device *device);

/* device.c */
int emu_register_device(struct emu_device *device);

/* netdev.c */
int emu_track_netdev(struct emu_device *device);
void emu_untrack_netdev(struct emu_device *device);
int emu_update_port(struct emu_device *device);
extern const struct ib_device_ops emu_roce_ops;

/* profile.c */
u32 emu_get_max_sges(void);
u32 emu_get_max_inline_granted(void);
u32 emu_get_max_inline_accepted(void);

/* ah.c */
void emu_convert_address(struct emu_address *address, const struct rdma_ah_attr *attr);

/* The verbs of each file, and sysfs.c's attributes. */
extern const struct ib_device_ops emu_ah_ops, emu_cq_ops, emu_mr_ops, emu_post_ops, emu_qp_ops;
extern const struct ib_device_ops emu_sysfs_ops;

#endif
