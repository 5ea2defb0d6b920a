// SPDX-License-Identifier: GPL-2.0
/* Creating, modifying and destroying queue pairs. */
#include "driver.h"

static int check_init_attributes(const struct ib_qp_init_attr *attr)
{
	const struct ib_qp_cap *capacity = &attr->cap;

	if (attr->qp_type != IB_QPT_RC && attr->qp_type != IB_QPT_UD && attr->qp_type != IB_QPT_GSI)
		return -EOPNOTSUPP;
	if (attr->srq || attr->create_flags)
		return -EOPNOTSUPP;
	if (max(capacity->max_send_wr, capacity->max_recv_wr) > EMU_MAX_WRS ||
	    max(capacity->max_send_sge, capacity->max_recv_sge) > emu_get_max_sges() ||
	    capacity->max_inline_data > emu_get_max_inline_granted())
		return -EINVAL;
	return 0;
}

static int allocate_qp_number(struct emu_device *device, struct emu_qp *qp)
{
	if (qp->ib.qp_type != IB_QPT_GSI)
		return emu_allocate_number(&device->qps, qp, &qp->ib.qp_num);
	qp->ib.qp_num = EMU_GSI_QP;
	return xa_insert(&device->qps.array, EMU_GSI_QP, qp, GFP_KERNEL);
}

static int emu_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct emu_device *device = to_emu(device, ib->device);
	struct emu_command command = { .type = EMU_CREATE_QP };
	struct emu_qp *qp = to_emu(qp, ib);
	int err = check_init_attributes(attr);

	if (err)
		return err;
	qp->capacity = attr->cap;
	qp->signals_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	err = allocate_qp_number(device, qp);
	if (err)
		return err;
	command.number = ib->qp_num;
	command.qp.pd_number = to_emu(pd, ib->pd)->number;
	command.qp.send_cq = to_emu(cq, attr->send_cq)->number;
	command.qp.receive_cq = to_emu(cq, attr->recv_cq)->number;
	command.qp.is_datagram = attr->qp_type != IB_QPT_RC;
	err = emu_execute(device, &command);
	if (err)
		xa_erase(&device->qps.array, ib->qp_num);
	return err;
}

static bool are_values_valid(struct ib_device *ib, const struct ib_qp_attr *attr, int mask)
{
	u32 pkey_count = ib_port_immutable_read(ib, EMU_PORT)->pkey_tbl_len;

	return (!(mask & IB_QP_PORT) || attr->port_num == EMU_PORT) &&
	       (!(mask & IB_QP_PKEY_INDEX) || attr->pkey_index < pkey_count) &&
	       (!(mask & IB_QP_TIMEOUT) || attr->timeout <= 31) &&
	       (!(mask & IB_QP_MIN_RNR_TIMER) || attr->min_rnr_timer <= 31) &&
	       (!(mask & IB_QP_RETRY_CNT) || attr->retry_cnt <= 7) &&
	       (!(mask & IB_QP_RNR_RETRY) || attr->rnr_retry <= 7) &&
	       (!(mask & IB_QP_MAX_QP_RD_ATOMIC) || attr->max_rd_atomic <= EMU_MAX_READS) &&
	       (!(mask & IB_QP_MAX_DEST_RD_ATOMIC) || attr->max_dest_rd_atomic <= EMU_MAX_READS);
}

static void merge_attributes(struct emu_qp_attributes *to, const struct ib_qp_attr *from, int mask)
{
	if (mask & IB_QP_AV)
		emu_convert_address(&to->destination, &from->ah_attr);
	if (mask & IB_QP_DEST_QPN)
		to->destination_qp = from->dest_qp_num;
	if (mask & IB_QP_SQ_PSN)
		to->send_psn = from->sq_psn;
	if (mask & IB_QP_RQ_PSN)
		to->receive_psn = from->rq_psn;
	if (mask & IB_QP_QKEY)
		to->qkey = from->qkey;
	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = from->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		to->pkey_index = from->pkey_index;
	if (mask & IB_QP_TIMEOUT)
		to->timeout = from->timeout;
	if (mask & IB_QP_RETRY_CNT)
		to->retry_count = from->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->rnr_retry_count = from->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = from->min_rnr_timer;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->responder_resources = from->max_dest_rd_atomic;
}

/* Free all slots of @queue, which makes emu_poll_cq() discard its remaining completions. */
static void reset_work_queue(struct emu_work_queue *queue, struct ib_cq *ib_cq)
{
	struct emu_cq *cq = to_emu(cq, ib_cq);

	spin_lock_irq(&cq->lock);
	WRITE_ONCE(queue->head, READ_ONCE(queue->tail));
	spin_unlock_irq(&cq->lock);
}

/* This also waits for the pollers that are using @qp. */
static void reset_work_queues(struct emu_qp *qp)
{
	reset_work_queue(&qp->sends, qp->ib.send_cq);
	reset_work_queue(&qp->receives, qp->ib.recv_cq);
}

static int emu_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			 struct ib_udata *udata)
{
	struct emu_qp *qp = to_emu(qp, ib);
	enum ib_qp_state old_state = emu_get_qp_state(qp);
	enum ib_qp_state new_state = mask & IB_QP_STATE ? attr->qp_state : old_state;
	struct emu_command command = {
		.type = EMU_MODIFY_QP,
		.number = ib->qp_num,
		.modify.attributes = qp->attributes,
		.modify.old_state = old_state,
		.modify.new_state = new_state,
		.modify.finishes_read = READ_ONCE(emu_profiles.late_read),
	};
	int err;

	if (!ib_modify_qp_is_ok(old_state, new_state, ib->qp_type, mask) ||
	    !are_values_valid(ib->device, attr, mask))
		return -EINVAL;
	merge_attributes(&command.modify.attributes, attr, mask);
	err = emu_execute(to_emu(device, ib->device), &command);
	if (err)
		return err;
	qp->attributes = command.modify.attributes;
	if (new_state == IB_QPS_RESET)
		reset_work_queues(qp);
	return 0;
}

/* Reports the state, the capacity and the attributes that identify the connection. */
static int emu_query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			struct ib_qp_init_attr *init)
{
	struct emu_qp *qp = to_emu(qp, ib);

	*attr = (struct ib_qp_attr){
		.qp_state = emu_get_qp_state(qp),
		.cap = qp->capacity,
		.port_num = EMU_PORT,
		.pkey_index = qp->attributes.pkey_index,
		.dest_qp_num = qp->attributes.destination_qp,
		.sq_psn = qp->attributes.send_psn,
		.rq_psn = qp->attributes.receive_psn,
	};
	*init = (struct ib_qp_init_attr){ .qp_type = ib->qp_type, .cap = qp->capacity };
	return 0;
}

static int emu_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct emu_device *device = to_emu(device, ib->device);

	WARN_ON(emu_execute_simple(device, EMU_DESTROY_QP, ib->qp_num));
	xa_erase(&device->qps.array, ib->qp_num);
	reset_work_queues(to_emu(qp, ib));
	emu_synchronize_interrupts(device);
	return 0;
}

const struct ib_device_ops emu_qp_ops = {
	.create_qp = emu_create_qp,
	.modify_qp = emu_modify_qp,
	.query_qp = emu_query_qp,
	.destroy_qp = emu_destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, emu_qp, ib),
};
