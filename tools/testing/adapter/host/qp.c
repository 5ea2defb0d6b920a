// SPDX-License-Identifier: GPL-2.0
/* Queue pairs and their states. The driver checks which attributes each transition needs. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "adapter.h"

/* Longer than a teardown, which waits for its disconnect request to pass any link delay. */
#define LATE_READ_DELAY_NS	(1000 * NS_PER_MS)

static void set_state(struct qp *qp, enum ibv_qp_state state)
{
	qp->state = state;
	store_release(&qp->port->shared->qp_states[qp->number], state);
}

int create_qp(struct port *port, const struct emu_command *command)
{
	struct cq *send_cq = port->cqs[command->qp.send_cq % EMU_MAX_OBJECTS];
	struct cq *receive_cq = port->cqs[command->qp.receive_cq % EMU_MAX_OBJECTS];
	struct qp *qp;

	if (port->qps[command->number] || !send_cq || !receive_cq)
		return -EINVAL;
	qp = allocate_zeroed(sizeof(*qp));
	qp->port = port;
	qp->number = command->number;
	qp->pd_number = command->qp.pd_number;
	qp->is_datagram = command->qp.is_datagram;
	qp->send_cq = send_cq;
	qp->receive_cq = receive_cq;
	send_cq->qp_count++;
	receive_cq->qp_count++;
	STAILQ_INIT(&qp->sends);
	STAILQ_INIT(&qp->receives);
	set_state(qp, IBV_QPS_RESET);
	port->qps[qp->number] = qp;
	return 0;
}

/* Move @qp to ERR. The scheduler flushes it later, so the caller's requests stay allocated. */
void fail_qp(struct qp *qp)
{
	set_state(qp, IBV_QPS_ERR);
	schedule_qp(qp, now_ns);
}

static void reset_qp(struct qp *qp)
{
	schedule_qp(qp, NEVER);
	discard_requests(qp);
	qp->is_established = false;
	qp->has_late_read = false;
	set_state(qp, IBV_QPS_RESET);
}

/* If a READ is outstanding, let it write to memory after the move to ERR has returned. */
static void defer_read(struct qp *qp)
{
	struct request *request = qp->next_send;

	if (qp->state != IBV_QPS_RTS || !request || request->status ||
	    request->wqe.opcode != EMU_OP_READ)
		return;
	request->due_ns = MAX(request->due_ns, now_ns + LATE_READ_DELAY_NS);
	qp->has_late_read = true;
	warnx("QP %u has a late READ", qp->number);
}

int modify_qp(struct qp *qp, const struct emu_command *command)
{
	switch (command->modify.new_state) {
	case IBV_QPS_RESET:
		reset_qp(qp);
		return 0;
	case IBV_QPS_ERR:
		if (command->modify.finishes_read)
			defer_read(qp);
		fail_qp(qp);
		return 0;
	case IBV_QPS_INIT:
	case IBV_QPS_RTR:
	case IBV_QPS_RTS:
		/* The QP may have failed since the driver validated the transition. */
		if (command->modify.old_state != qp->state)
			return -EINVAL;
		qp->attributes = command->modify.attributes;
		set_state(qp, command->modify.new_state);
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

int destroy_qp(struct qp *qp)
{
	if (qp->has_late_read)
		warnx("QP %u was destroyed before its late READ", qp->number);
	while (!detach_multicast(qp, nullptr))
		;
	reset_qp(qp);
	qp->send_cq->qp_count--;
	qp->receive_cq->qp_count--;
	qp->port->qps[qp->number] = nullptr;
	free(qp);
	return 0;
}

bool can_receive(const struct qp *qp)
{
	return qp->state == IBV_QPS_RTR || qp->state == IBV_QPS_RTS;
}

uint16_t get_pkey(const struct qp *qp)
{
	return qp->port->shared->pkeys[qp->attributes.pkey_index % EMU_PKEY_COUNT];
}
