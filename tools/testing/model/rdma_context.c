// SPDX-License-Identifier: GPL-2.0
/* Lifetime of a connection's RDMA resources, from the first operation to the deferred teardown. */
#include "remote_memory.h"

/* Keys can now be registered. peer_unlock() sends the requests that were waiting for that. */
static void handle_ready(struct event *event)
{
	struct peer *peer = container_of(event, struct rdma_context, ready_event)->peer;

	peer_lock(peer);
	peer_unlock(peer);
}

static void handle_teardown(struct event *event)
{
	struct rdma_context *context = container_of(event, struct rdma_context, teardown_event);
	struct peer *peer = context->peer;

	packet_queue_clear(&context->read_responses);
	peer->draining_count -= !!context->pending_read_count;
	peer_lock(peer);
	for (u32 channel = 0; channel < RDG_CHANNELS; channel++)
		if (context->mrs[channel].operation)
			mr_release(context, channel);
	peer_unlock(peer);
	peer_put(peer);
	context->qp->rdma = NULL;
	if (context->qp->drained)
		qp_free(context->qp);
	model_free(context);
}

/* Return the context of @qp, creating it on first use. */
struct rdma_context *rdma_context_get(struct qp *qp)
{
	struct rdma_context *context = qp->rdma;

	if (context)
		return context;
	context = model_alloc(sizeof(*context));
	context->qp = qp;
	context->peer = peer_hold(qp->peer);
	context->ready_event.handler = handle_ready;
	context->teardown_event.handler = handle_teardown;
	transfers_init(context);
	event_schedule(&context->ready_event,
		       get_time_ns() + sim.config.wakeup_ns + get_random_delay());
	qp->rdma = context;
	return context;
}

/* Schedule the teardown. Until then, keys stay valid and RDMA READ responses still reach memory. */
void rdma_context_close(struct rdma_context *context)
{
	event_cancel(&context->ready_event);
	packet_queue_clear(&context->pending_transfers);
	context->peer->draining_count += !!context->pending_read_count;
	event_schedule(&context->teardown_event,
		       get_time_ns() + get_random_below(sim.config.max_teardown_ns) +
		       get_random_delay());
}
