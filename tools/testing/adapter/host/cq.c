// SPDX-License-Identifier: GPL-2.0
/* Completion queues. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "adapter.h"

int create_cq(struct port *port, const struct emu_command *command)
{
	size_t size = sizeof(struct emu_cq_ring) + command->cq.ring_size * sizeof(struct emu_cqe);
	struct emu_cq_ring *ring = translate_dma_address(port, command->cq.ring_address, size);
	struct cq *cq;

	if (port->cqs[command->number] || !ring || command->cq.vector >= vector_count ||
	    !powerof2(command->cq.ring_size) || command->cq.capacity > command->cq.ring_size)
		return -EINVAL;
	cq = allocate_zeroed(sizeof(*cq));
	cq->port = port;
	cq->ring = ring;
	cq->number = command->number;
	cq->ring_size = command->cq.ring_size;
	cq->capacity = command->cq.capacity;
	cq->vector = command->cq.vector;
	port->cqs[cq->number] = cq;
	LIST_INSERT_HEAD(&port->cq_list, cq, node);
	return 0;
}

int destroy_cq(struct port *port, uint32_t number)
{
	struct cq *cq = port->cqs[number];

	if (!cq)
		return -ENOENT;
	if (cq->qp_count)
		return -EBUSY;
	port->cqs[number] = nullptr;
	LIST_REMOVE(cq, node);
	free(cq);
	return 0;
}

/* If the event ring is full, @cq stays armed, and raise_missed_events() tries again. */
static void notify_if_armed(struct cq *cq, bool is_solicited)
{
	uint32_t arm_state = __atomic_load_n(&cq->ring->arm_state, __ATOMIC_SEQ_CST);

	if (arm_state == EMU_UNARMED || (arm_state == EMU_ARMED_SOLICITED && !is_solicited))
		return;
	/* Before the event is visible, as its handler may arm @cq again. */
	store_release(&cq->ring->arm_state, EMU_UNARMED);
	if (!raise_event(cq->port, cq->vector, 0, cq->number))
		store_release(&cq->ring->arm_state, EMU_ARMED);
}

/* Returns false if @cq has overrun, which is permanent. */
bool post_completion(struct cq *cq, const struct emu_cqe *cqe, bool is_solicited)
{
	if (!cq->has_overrun && cq->tail - load_acquire(&cq->ring->head) >= cq->capacity) {
		cq->has_overrun = true;
		raise_async_event(cq->port, IBV_EVENT_CQ_ERR, cq->number);
	}
	if (cq->has_overrun)
		return false;
	cq->ring->entries[cq->tail++ & (cq->ring_size - 1)] = *cqe;
	is_solicited |= cqe->status != IBV_WC_SUCCESS;
	if (is_solicited)
		cq->solicited_tail = cq->tail;
	/* Ordered before the load of arm_state; pairs with the barrier in emu_arm_cq(). */
	__atomic_store_n(&cq->ring->tail, cq->tail, __ATOMIC_SEQ_CST);
	notify_if_armed(cq, is_solicited);
	return true;
}

/*
 * Notify each armed CQ that has completions. With one vCPU, QEMU's TCG omits the guest's barrier
 * between arming a CQ and reading its tail, so each side can miss the other's store.
 */
void raise_missed_events(struct port *port)
{
	struct cq *cq;

	LIST_FOREACH(cq, &port->cq_list, node) {
		uint32_t unpolled_count = cq->tail - load_acquire(&cq->ring->head);

		if (unpolled_count)
			notify_if_armed(cq, cq->tail - cq->solicited_tail < unpolled_count);
	}
}
