// SPDX-License-Identifier: GPL-2.0
/* Work queues: fetching requests from a port's ring, and completing them. */
#include <err.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "adapter.h"

static struct request *create_request(const struct emu_wqe *wqe)
{
	bool is_inline = wqe->flags & EMU_WQE_INLINE;
	size_t size = wqe->count * (is_inline ? 1 : sizeof(struct emu_sge));
	struct request *request = malloc(sizeof(*request));

	if (!request)
		err(EXIT_FAILURE, "cannot allocate a work request");
	if (size > sizeof(wqe->sges))
		errx(EXIT_FAILURE, "work request has %zu bytes of data, expected at most %zu",
		     size, sizeof(wqe->sges));
	/* Most of a WQE is unused, so it is neither cleared nor copied whole. */
	memset(request, 0, offsetof(struct request, wqe));
	memcpy(&request->wqe, wqe, offsetof(struct emu_wqe, sges) + size);
	request->length = is_inline ? wqe->count : 0;
	for (unsigned int i = 0; !is_inline && i < wqe->count; i++)
		request->length += wqe->sges[i].length;
	return request;
}

static void queue_send(struct qp *qp, struct request *request)
{
	enum emu_opcode opcode = request->wqe.opcode;

	if (opcode == EMU_OP_SEND || opcode == EMU_OP_WRITE)
		request->due_ns = reserve_transmission(qp->port, request->length);
	else if (opcode == EMU_OP_READ)
		request->due_ns = reserve_transmission(qp->port, 0);
	STAILQ_INSERT_TAIL(&qp->sends, request, node);
	if (!qp->next_send)
		qp->next_send = request;
	schedule_qp(qp, now_ns);
}

static void queue_receive(struct qp *qp, struct request *request)
{
	STAILQ_INSERT_TAIL(&qp->receives, request, node);
	if (qp->state == IBV_QPS_ERR)
		schedule_qp(qp, now_ns);
}

/* Move the posted requests of @port to their QPs. This executes and frees nothing. */
void fetch_requests(struct port *port)
{
	struct emu_shared *shared = port->shared;
	uint32_t tail = load_acquire(&shared->wqe_tail);

	if (shared->wqe_head == tail)
		return;
	for (uint32_t head = shared->wqe_head; head != tail; head++) {
		const struct emu_wqe *wqe = &shared->wqes[head % EMU_WQE_RING_SIZE];
		struct qp *qp = port->qps[wqe->qp_number % EMU_MAX_OBJECTS];

		if (qp && wqe->opcode == EMU_OP_RECV)
			queue_receive(qp, create_request(wqe));
		else if (qp)
			queue_send(qp, create_request(wqe));
	}
	store_release(&shared->wqe_head, tail);
}

static void report_completion(struct qp *qp, const struct emu_wqe *wqe, struct emu_cqe *cqe,
			      bool is_solicited)
{
	struct cq *cq = wqe->opcode == EMU_OP_RECV ? qp->receive_cq : qp->send_cq;

	cqe->wr_id = wqe->wr_id;
	cqe->qp_number = qp->number;
	cqe->index = wqe->index;
	cqe->opcode = wqe->opcode;
	if (!post_completion(cq, cqe, is_solicited) && qp->state != IBV_QPS_ERR) {
		fail_qp(qp);
		raise_async_event(qp->port, IBV_EVENT_QP_FATAL, qp->number);
	}
}

static void free_first_request(struct request_queue *queue)
{
	struct request *request = STAILQ_FIRST(queue);

	STAILQ_REMOVE_HEAD(queue, node);
	free(request);
}

/* Complete the oldest send of @qp. A failure moves @qp to ERR, and is reported if unsignaled. */
void complete_send(struct qp *qp, enum ibv_wc_status status)
{
	struct request *request = STAILQ_FIRST(&qp->sends);
	struct emu_cqe cqe = { .status = status, .length = request->length };

	if (status && qp->state != IBV_QPS_ERR)
		fail_qp(qp);
	if (status || (request->wqe.flags & EMU_WQE_SIGNALED))
		report_completion(qp, &request->wqe, &cqe, false);
	if (qp->next_send == request)
		qp->next_send = STAILQ_NEXT(request, node);
	free_first_request(&qp->sends);
}

/* Complete the oldest receive of @qp with the status, length and source in @cqe. */
void complete_receive(struct qp *qp, struct emu_cqe cqe, bool is_solicited)
{
	if (cqe.status && qp->state != IBV_QPS_ERR)
		fail_qp(qp);
	report_completion(qp, &STAILQ_FIRST(&qp->receives)->wqe, &cqe, is_solicited);
	free_first_request(&qp->receives);
}

void flush_requests(struct qp *qp)
{
	while (!STAILQ_EMPTY(&qp->sends))
		complete_send(qp, IBV_WC_WR_FLUSH_ERR);
	while (!STAILQ_EMPTY(&qp->receives))
		complete_receive(qp, (struct emu_cqe){ .status = IBV_WC_WR_FLUSH_ERR }, true);
}

/* Free the requests of @qp without completions. */
void discard_requests(struct qp *qp)
{
	while (!STAILQ_EMPTY(&qp->sends))
		free_first_request(&qp->sends);
	while (!STAILQ_EMPTY(&qp->receives))
		free_first_request(&qp->receives);
	qp->next_send = nullptr;
}
