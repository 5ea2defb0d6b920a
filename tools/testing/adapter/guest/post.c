// SPDX-License-Identifier: GPL-2.0
/* Posting work requests. All QPs of a device share one ring, which the adapter always drains. */
#include <linux/iopoll.h>

#include "driver.h"

#define RING_POLL_US	10

static bool has_ring_space(const struct emu_shared *shared)
{
	/* Pairs with the adapter's release, which follows its reads of the entries. */
	return shared->wqe_tail - smp_load_acquire(&shared->wqe_head) < EMU_WQE_RING_SIZE;
}

static int wait_for_ring_space(struct emu_device *device)
{
	bool has_space;

	emu_ring_doorbell(device);
	return read_poll_timeout_atomic(has_ring_space, has_space, has_space, RING_POLL_US,
					EMU_TIMEOUT_SECONDS * USEC_PER_SEC, false, device->shared);
}

/* A user that overflows a queue may hide that by reconnecting, so log it for the lab. */
static int check_space(const struct emu_qp *qp, const struct emu_work_queue *queue, u32 capacity)
{
	/* Pairs with convert_cqe(). */
	if (likely(queue->tail - smp_load_acquire(&queue->head) < capacity))
		return 0;
	dev_err_ratelimited(&qp->ib.device->dev, "work queue overflow by %s, on QP %u\n",
			    qp->ib.res.kern_name, qp->ib.qp_num);
	return -ENOMEM;
}

/* Returns the next entry of the ring, for commit_wqe(), or NULL if the adapter has stopped. */
static struct emu_wqe *begin_wqe(struct emu_device *device, const struct emu_qp *qp, u64 wr_id)
{
	struct emu_shared *shared = device->shared;
	struct emu_wqe *wqe = &shared->wqes[shared->wqe_tail % EMU_WQE_RING_SIZE];

	lockdep_assert_held(&device->post_lock);
	if (unlikely(!has_ring_space(shared)) && wait_for_ring_space(device))
		return NULL;
	wqe->qp_number = qp->ib.qp_num;
	wqe->wr_id = wr_id;
	wqe->flags = 0;
	wqe->count = 0;
	return wqe;
}

static void commit_wqe(struct emu_shared *shared, struct emu_work_queue *queue, struct emu_wqe *wqe)
{
	wqe->index = queue->tail + 1;
	WRITE_ONCE(queue->tail, wqe->index);
	/* Publishes @wqe to the adapter. */
	smp_store_release(&shared->wqe_tail, shared->wqe_tail + 1);
}

static void write_sges(struct emu_wqe *wqe, const struct ib_sge *sges, int count)
{
	int i;

	for (i = 0; i < count; i++)
		wqe->sges[i] = (struct emu_sge){ sges[i].addr, sges[i].length, sges[i].lkey };
	wqe->count = count;
}

/* The SGEs of an inline request hold CPU addresses. */
static int write_inline_data(struct emu_wqe *wqe, const struct emu_qp *qp,
			     const struct ib_send_wr *wr)
{
	u32 limit = min(qp->capacity.max_inline_data, emu_get_max_inline_accepted());
	const struct ib_sge *sge;

	wqe->flags |= EMU_WQE_INLINE;
	for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		if (sge->length > limit - wqe->count)
			return -EINVAL;
		memcpy(wqe->inline_data + wqe->count, (void *)(uintptr_t)sge->addr, sge->length);
		wqe->count += sge->length;
	}
	return 0;
}

static int write_payload(struct emu_wqe *wqe, const struct emu_qp *qp, const struct ib_send_wr *wr)
{
	if ((u32)wr->num_sge > qp->capacity.max_send_sge)
		return -EINVAL;
	if (wr->send_flags & IB_SEND_INLINE)
		return wr->opcode == IB_WR_RDMA_READ ? -EINVAL : write_inline_data(wqe, qp, wr);
	write_sges(wqe, wr->sg_list, wr->num_sge);
	return 0;
}

static int write_datagram(struct emu_wqe *wqe, const struct emu_qp *qp, const struct ib_send_wr *wr)
{
	if (wr->opcode != IB_WR_SEND)
		return -EINVAL;
	wqe->opcode = EMU_OP_SEND;
	wqe->datagram.destination = to_emu(ah, ud_wr(wr)->ah)->address;
	wqe->datagram.qp_number = ud_wr(wr)->remote_qpn;
	wqe->datagram.qkey = ud_wr(wr)->remote_qkey;
	wqe->datagram.pkey_index = ud_wr(wr)->pkey_index;
	return write_payload(wqe, qp, wr);
}

static void write_registration(struct emu_wqe *wqe, const struct ib_reg_wr *wr)
{
	wqe->opcode = EMU_OP_REGISTER;
	wqe->key = wr->key;
	wqe->address = wr->mr->iova;
	wqe->registration.length = wr->mr->length;
	wqe->registration.page_list = to_emu(mr, wr->mr)->pages_address;
	wqe->registration.access = wr->access;
}

static int write_reliable(struct emu_wqe *wqe, const struct emu_qp *qp, const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_SEND:
		wqe->opcode = EMU_OP_SEND;
		return write_payload(wqe, qp, wr);
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_READ:
		wqe->opcode = wr->opcode == IB_WR_RDMA_READ ? EMU_OP_READ : EMU_OP_WRITE;
		wqe->address = rdma_wr(wr)->remote_addr;
		wqe->key = rdma_wr(wr)->rkey;
		return write_payload(wqe, qp, wr);
	case IB_WR_REG_MR:
		write_registration(wqe, reg_wr(wr));
		return 0;
	case IB_WR_LOCAL_INV:
		wqe->opcode = EMU_OP_INVALIDATE;
		wqe->key = wr->ex.invalidate_rkey;
		return READ_ONCE(emu_profiles.no_local_inv) ? -EINVAL : 0;
	default:
		return -EINVAL;
	}
}

static int post_one_send(struct emu_device *device, struct emu_qp *qp, const struct ib_send_wr *wr)
{
	struct emu_wqe *wqe;
	int err;

	if (emu_get_qp_state(qp) < IB_QPS_RTS)
		return -EINVAL;
	if (check_space(qp, &qp->sends, qp->capacity.max_send_wr))
		return -ENOMEM;
	wqe = begin_wqe(device, qp, wr->wr_id);
	if (!wqe)
		return -EIO;
	if (qp->signals_all || (wr->send_flags & IB_SEND_SIGNALED))
		wqe->flags |= EMU_WQE_SIGNALED;
	if (wr->send_flags & IB_SEND_SOLICITED)
		wqe->flags |= EMU_WQE_SOLICITED;
	if (qp->ib.qp_type == IB_QPT_RC)
		err = write_reliable(wqe, qp, wr);
	else
		err = write_datagram(wqe, qp, wr);
	if (err)
		return err;
	commit_wqe(device->shared, &qp->sends, wqe);
	return 0;
}

static int emu_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr)
{
	struct emu_device *device = to_emu(device, ib->device);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&device->post_lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = post_one_send(device, to_emu(qp, ib), wr);
		if (err)
			*bad_wr = wr;
	}
	spin_unlock_irqrestore(&device->post_lock, flags);
	emu_ring_doorbell(device);
	return err;
}

static int post_one_receive(struct emu_device *device, struct emu_qp *qp,
			    const struct ib_recv_wr *wr)
{
	struct emu_wqe *wqe;

	if (emu_get_qp_state(qp) == IB_QPS_RESET || (u32)wr->num_sge > qp->capacity.max_recv_sge)
		return -EINVAL;
	if (check_space(qp, &qp->receives, qp->capacity.max_recv_wr))
		return -ENOMEM;
	wqe = begin_wqe(device, qp, wr->wr_id);
	if (!wqe)
		return -EIO;
	wqe->opcode = EMU_OP_RECV;
	write_sges(wqe, wr->sg_list, wr->num_sge);
	commit_wqe(device->shared, &qp->receives, wqe);
	return 0;
}

/* The adapter fetches receives when it needs one, so only a flush needs the doorbell. */
static int emu_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	struct emu_device *device = to_emu(device, ib->device);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&device->post_lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = post_one_receive(device, to_emu(qp, ib), wr);
		if (err)
			*bad_wr = wr;
	}
	spin_unlock_irqrestore(&device->post_lock, flags);
	if (emu_get_qp_state(to_emu(qp, ib)) == IB_QPS_ERR)
		emu_ring_doorbell(device);
	return err;
}

const struct ib_device_ops emu_post_ops = {
	.post_send = emu_post_send,
	.post_recv = emu_post_recv,
};
