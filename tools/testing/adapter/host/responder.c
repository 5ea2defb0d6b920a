// SPDX-License-Identifier: GPL-2.0
/* The receiving side of a request: SEND, WRITE and READ. */
#include "adapter.h"

/* Returns the oldest receive of @qp, or null. Posting one rings no doorbell, so fetch if needed. */
struct request *get_receive(struct qp *qp)
{
	if (STAILQ_EMPTY(&qp->receives))
		fetch_requests(qp->port);
	return STAILQ_FIRST(&qp->receives);
}

/* Map the oldest receive of @qp for a message of @length bytes. Returns the receive's status. */
enum ibv_wc_status map_receive(struct buffer *buffer, struct qp *qp, size_t length)
{
	if (!map_wqe(buffer, qp, &STAILQ_FIRST(&qp->receives)->wqe, IBV_ACCESS_LOCAL_WRITE))
		return IBV_WC_LOC_PROT_ERR;
	return length > buffer->length ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

static enum ibv_wc_status receive_message(struct qp *responder, const struct buffer *payload,
					  bool is_solicited)
{
	struct emu_cqe cqe = { .length = payload->length };
	struct buffer buffer;

	if (!get_receive(responder))
		return IBV_WC_RNR_RETRY_EXC_ERR;
	cqe.status = map_receive(&buffer, responder, payload->length);
	if (cqe.status == IBV_WC_SUCCESS)
		copy_buffer(&buffer, 0, payload);
	complete_receive(responder, cqe, is_solicited);
	if (cqe.status == IBV_WC_SUCCESS)
		return IBV_WC_SUCCESS;
	return cqe.status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

static enum ibv_wc_status reject_request(struct qp *responder, enum ibv_wc_status status)
{
	enum ibv_event_type event = status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR :
								      IBV_EVENT_QP_REQ_ERR;

	fail_qp(responder);
	raise_async_event(responder->port, event, responder->number);
	return status;
}

static enum ibv_wc_status access_memory(struct qp *responder, const struct emu_wqe *wqe,
					const struct buffer *local)
{
	bool is_read = wqe->opcode == EMU_OP_READ;
	uint32_t access = is_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
	struct emu_sge range = { wqe->address, local->length, wqe->key };
	struct buffer remote;

	if (is_read && !responder->attributes.responder_resources)
		return reject_request(responder, IBV_WC_REM_INV_REQ_ERR);
	init_buffer(&remote, nullptr, 0);
	if (!(responder->attributes.access & access) ||
	    !append_sge(&remote, responder, &range, access))
		return reject_request(responder, IBV_WC_REM_ACCESS_ERR);
	if (is_read)
		copy_buffer(local, 0, &remote);
	else
		copy_buffer(&remote, 0, local);
	return IBV_WC_SUCCESS;
}

/*
 * Execute @wqe, whose memory at the requester is @local. Returns the status for the requester.
 * IBV_WC_RNR_RETRY_EXC_ERR stands for one RNR NAK; any other error moves @responder to ERR.
 */
enum ibv_wc_status execute_at_responder(struct qp *responder, const struct emu_wqe *wqe,
					const struct buffer *local)
{
	if (!responder->is_established && responder->state == IBV_QPS_RTR)
		raise_async_event(responder->port, IBV_EVENT_COMM_EST, responder->number);
	responder->is_established = true;
	if (wqe->opcode == EMU_OP_SEND)
		return receive_message(responder, local, wqe->flags & EMU_WQE_SOLICITED);
	return access_memory(responder, wqe, local);
}
