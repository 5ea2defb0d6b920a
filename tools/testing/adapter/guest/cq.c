// SPDX-License-Identifier: GPL-2.0
/* Completion queues. */
#include "driver.h"

static const enum ib_wc_opcode wc_opcodes[] = {
	[EMU_OP_RECV] = IB_WC_RECV,
	[EMU_OP_SEND] = IB_WC_SEND,
	[EMU_OP_WRITE] = IB_WC_RDMA_WRITE,
	[EMU_OP_READ] = IB_WC_RDMA_READ,
	[EMU_OP_REGISTER] = IB_WC_REG_MR,
	[EMU_OP_INVALIDATE] = IB_WC_LOCAL_INV,
};

static void free_ring(struct emu_device *device, struct emu_cq *cq)
{
	dma_free_coherent(&device->pci->dev, struct_size(cq->ring, entries, cq->ring_size),
			  cq->ring, cq->ring_address);
}

static int add_cq(struct emu_device *device, struct emu_cq *cq, u32 comp_vector)
{
	struct emu_command command = {
		.type = EMU_CREATE_CQ,
		.cq.ring_address = cq->ring_address,
		.cq.ring_size = cq->ring_size,
		.cq.capacity = cq->ib.cqe,
		.cq.vector = comp_vector + 1,
	};
	int err = emu_allocate_number(&device->cqs, cq, &cq->number);

	if (err)
		return err;
	command.number = cq->number;
	err = emu_execute(device, &command);
	if (err)
		xa_erase(&device->cqs.array, cq->number);
	return err;
}

/* The capacity is exactly @attr->cqe, so that rounding up does not hide a CQ that is too small. */
static int emu_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
			 struct uverbs_attr_bundle *bundle)
{
	struct emu_device *device = to_emu(device, ib->device);
	struct emu_cq *cq = to_emu(cq, ib);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > EMU_MAX_CQES ||
	    attr->comp_vector >= ib->device->num_comp_vectors)
		return -EINVAL;
	spin_lock_init(&cq->lock);
	ib->cqe = attr->cqe;
	cq->ring_size = roundup_pow_of_two(attr->cqe);
	cq->ring = dma_alloc_coherent(&device->pci->dev,
				      struct_size(cq->ring, entries, cq->ring_size),
				      &cq->ring_address, GFP_KERNEL);
	if (!cq->ring)
		return -ENOMEM;
	err = add_cq(device, cq, attr->comp_vector);
	if (err)
		free_ring(device, cq);
	return err;
}

static int emu_destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	struct emu_device *device = to_emu(device, ib->device);
	struct emu_cq *cq = to_emu(cq, ib);
	int err = emu_execute_simple(device, EMU_DESTROY_CQ, cq->number);

	xa_erase(&device->cqs.array, cq->number);
	emu_synchronize_interrupts(device);
	/* After a failure, the adapter may still write to the ring. */
	if (!WARN_ON(err))
		free_ring(device, cq);
	return 0;
}

static void set_datagram_source(struct ib_wc *wc, const struct emu_cqe *cqe)
{
	wc->src_qp = cqe->source_qp;
	wc->slid = cqe->source_lid;
	wc->pkey_index = cqe->pkey_index;
	if (cqe->header_type != EMU_HEADER_NONE)
		wc->wc_flags = IB_WC_GRH;
	if (emu_is_infiniband(to_emu(device, wc->qp->device)))
		return;
	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = cqe->header_type == EMU_HEADER_IPV4 ? RDMA_NETWORK_IPV4 :
								     RDMA_NETWORK_IPV6;
	wc->vlan_id = cqe->vlan_id;
	if (cqe->vlan_id != EMU_NO_VLAN)
		wc->wc_flags |= IB_WC_WITH_VLAN;
}

/* Log the errors that a user causes, as opposed to those that a network failure does. */
static void log_error(const struct ib_wc *wc)
{
	if (wc->status != IB_WC_WR_FLUSH_ERR && wc->status != IB_WC_RETRY_EXC_ERR)
		dev_warn_ratelimited(&wc->qp->device->dev, "completion on QP %u has status %d: %s\n",
				     wc->qp->qp_num, wc->status, ib_wc_status_msg(wc->status));
}

/* Returns false, and leaves @wc unset, if the QP of @cqe has since been destroyed or reset. */
static bool convert_cqe(struct emu_device *device, const struct emu_cqe *cqe, struct ib_wc *wc)
{
	struct emu_qp *qp = xa_load(&device->qps.array, cqe->qp_number);
	struct emu_work_queue *queue;

	if (!qp)
		return false;
	queue = cqe->opcode == EMU_OP_RECV ? &qp->receives : &qp->sends;
	if ((s32)(cqe->index - queue->head) <= 0)
		return false;
	/* Pairs with check_space(): the slot is freed after the CQ entry. */
	smp_store_release(&queue->head, cqe->index);
	*wc = (struct ib_wc){
		.wr_id = cqe->wr_id,
		.status = cqe->status,
		.opcode = wc_opcodes[cqe->opcode],
		.byte_len = cqe->length,
		.qp = &qp->ib,
		.port_num = EMU_PORT,
	};
	if (unlikely(cqe->status)) {
		/* The opcode of a failed completion is undefined. */
		wc->opcode = get_random_u32();
		log_error(wc);
	} else if (qp->ib.qp_type != IB_QPT_RC && cqe->opcode == EMU_OP_RECV) {
		set_datagram_source(wc, cqe);
	}
	return true;
}

static int emu_poll_cq(struct ib_cq *ib, int max_count, struct ib_wc *wcs)
{
	struct emu_device *device = to_emu(device, ib->device);
	struct emu_cq *cq = to_emu(cq, ib);
	struct emu_cq_ring *ring = cq->ring;
	unsigned long flags;
	int count = 0;

	spin_lock_irqsave(&cq->lock, flags);
	/* Pairs with the adapter's store of the tail, which follows its write of the entry. */
	while (count < max_count && ring->head != smp_load_acquire(&ring->tail)) {
		struct emu_cqe cqe = ring->entries[ring->head & (cq->ring_size - 1)];

		/* Frees the entry before convert_cqe() lets another request be posted. */
		smp_store_release(&ring->head, ring->head + 1);
		count += convert_cqe(device, &cqe, &wcs[count]);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	return count;
}

static int emu_arm_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	u32 arm_state = flags & IB_CQ_SOLICITED ? EMU_ARMED_SOLICITED : EMU_ARMED;
	struct emu_cq_ring *ring = to_emu(cq, ib)->ring;

	if (READ_ONCE(ring->arm_state) != EMU_ARMED)
		/* Ordered before the load of the tail; pairs with post_completion(). */
		smp_store_mb(ring->arm_state, arm_state);
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) &&
	       READ_ONCE(ring->head) != READ_ONCE(ring->tail);
}

const struct ib_device_ops emu_cq_ops = {
	.create_cq = emu_create_cq,
	.destroy_cq = emu_destroy_cq,
	.poll_cq = emu_poll_cq,
	.req_notify_cq = emu_arm_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, emu_cq, ib),
};
