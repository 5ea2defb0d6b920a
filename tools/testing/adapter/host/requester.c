// SPDX-License-Identifier: GPL-2.0
/*
 * The send queue: transmission, acknowledgment and retries.
 *
 * The unit is a whole message, not a packet. A request is executed at the time when it would
 * arrive, and completes at the time when its acknowledgment would.
 */
#include <sys/param.h>

#include "adapter.h"

#define ACK_TIMEOUT_UNIT_NS	UINT64_C(4096)
#define RNR_TIMER_UNIT_NS	(10 * NS_PER_US)
#define RNR_RETRY_UNLIMITED	7

/* The encoding of the InfiniBand specification: 1, 2, 3, 4, 6, 8, 12... units, with 0 last. */
static uint64_t get_rnr_delay_ns(unsigned int code)
{
	if (code == 1)
		return RNR_TIMER_UNIT_NS;
	if (!code)
		code = 32;
	return (RNR_TIMER_UNIT_NS * (2 + code % 2)) << (code / 2 - 1);
}

/* Returns the QP that accepts a message from @qp, or null if the message is lost or dropped. */
static struct qp *transmit_to_responder(struct qp *qp)
{
	struct qp *responder;

	if (!draw_transmission(qp->port) ||
	    !resolve_route(qp->port, &qp->attributes.destination, &qp->route))
		return nullptr;
	responder = qp->route.port->qps[qp->attributes.destination_qp % EMU_MAX_OBJECTS];
	if (!responder || responder->is_datagram || !can_receive(responder) ||
	    responder->attributes.destination_qp != qp->number ||
	    responder->attributes.receive_psn != qp->attributes.send_psn ||
	    !are_pkeys_compatible(get_pkey(qp), get_pkey(responder)))
		return nullptr;
	return responder;
}

/* Returns true if an acknowledgment from @responder, which may be null, reaches @qp. */
static bool transmit_acknowledgment(struct qp *responder, const struct qp *qp)
{
	return responder && draw_transmission(responder->port) &&
	       resolve_route(responder->port, &responder->attributes.destination,
			     &responder->route) && responder->route.port == qp->port;
}

/* @request or its acknowledgment was lost. */
static void handle_loss(struct qp *qp, struct request *request)
{
	unsigned int timeout = qp->attributes.timeout;

	/* The response to a later request reveals the loss without a timeout. */
	if (STAILQ_NEXT(request, node) && transmit_acknowledgment(transmit_to_responder(qp), qp)) {
		request->due_ns = reserve_transmission(qp->port, 0);
		return;
	}
	request->due_ns = timeout ? now_ns + (ACK_TIMEOUT_UNIT_NS << timeout) : NEVER;
	if (request->retry_count++ == qp->attributes.retry_count)
		request->status = IBV_WC_RETRY_EXC_ERR;
}

static void handle_rnr(const struct qp *qp, struct request *request, const struct qp *responder)
{
	unsigned int limit = qp->attributes.rnr_retry_count;

	request->retry_count = 0;
	if (limit != RNR_RETRY_UNLIMITED && request->rnr_retry_count++ == limit)
		request->status = IBV_WC_RNR_RETRY_EXC_ERR;
	else
		request->due_ns = now_ns + get_rnr_delay_ns(responder->attributes.min_rnr_timer);
}

/* Make one attempt at @request. Returns true if it was acknowledged as successful. */
static bool send_reliably(struct qp *qp, struct request *request, const struct buffer *local)
{
	bool is_read = request->wqe.opcode == EMU_OP_READ;
	struct qp *responder = transmit_to_responder(qp);
	bool is_acknowledged = transmit_acknowledgment(responder, qp);
	enum ibv_wc_status status = IBV_WC_SUCCESS;

	/* The data of a READ is in its acknowledgment. */
	if (responder && !request->is_delivered && (is_acknowledged || !is_read)) {
		status = execute_at_responder(responder, &request->wqe, local);
		request->is_delivered = status == IBV_WC_SUCCESS;
		if (request->is_delivered)
			(is_read ? responder : qp)->port->shared->tx_bytes += local->length;
	}
	if (!is_acknowledged) {
		handle_loss(qp, request);
		return false;
	}
	if (status == IBV_WC_RNR_RETRY_EXC_ERR) {
		handle_rnr(qp, request, responder);
		return false;
	}
	request->status = status;
	request->due_ns = reserve_transmission(responder->port, is_read ? local->length : 0);
	return status == IBV_WC_SUCCESS;
}

/* Returns true on success. Otherwise @request has either a status or a time for its retry. */
static bool execute_request(struct qp *qp, struct request *request)
{
	struct emu_wqe *wqe = &request->wqe;
	uint32_t access = wqe->opcode == EMU_OP_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
	struct buffer local;

	if (wqe->opcode == EMU_OP_REGISTER)
		request->status = register_mr(qp, wqe) ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR;
	else if (wqe->opcode == EMU_OP_INVALIDATE)
		request->status = invalidate_mr(qp, wqe->key) ? IBV_WC_SUCCESS : IBV_WC_MW_BIND_ERR;
	else if (!map_wqe(&local, qp, wqe, access))
		request->status = IBV_WC_LOC_PROT_ERR;
	else if (!qp->is_datagram)
		return send_reliably(qp, request, &local);
	else if (local.length > EMU_MTU)
		request->status = IBV_WC_LOC_LEN_ERR;
	else
		send_datagram(qp, wqe, &local);
	return request->status == IBV_WC_SUCCESS;
}

static void execute_next_request(struct qp *qp)
{
	struct request *request = qp->next_send;

	if (!request || request->status || request->due_ns > now_ns)
		return;
	qp->has_late_read = false;
	if (execute_request(qp, request))
		qp->next_send = STAILQ_NEXT(request, node);
}

static bool can_complete(const struct qp *qp, const struct request *request)
{
	return request && (request != qp->next_send || request->status) &&
	       request->due_ns <= now_ns;
}

static bool should_flush(const struct qp *qp)
{
	return qp->state == IBV_QPS_ERR && !qp->has_late_read;
}

/* Execute at most one request of @qp, and complete those that are due. Returns when to run next. */
uint64_t run_qp(struct qp *qp)
{
	struct request *oldest;

	if (!should_flush(qp))
		execute_next_request(qp);
	while (!should_flush(qp) && can_complete(qp, STAILQ_FIRST(&qp->sends)))
		complete_send(qp, STAILQ_FIRST(&qp->sends)->status);
	if (should_flush(qp))
		flush_requests(qp);

	oldest = STAILQ_FIRST(&qp->sends);
	if (!oldest)
		return NEVER;
	if (!qp->next_send || qp->next_send->status)
		return oldest->due_ns;
	return MIN(oldest->due_ns, qp->next_send->due_ns);
}
