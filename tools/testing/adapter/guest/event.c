// SPDX-License-Identifier: GPL-2.0
/* Interrupts: completion events, asynchronous events, and the end of a command. */
#include <linux/interrupt.h>

#include "driver.h"

static bool pop_event(struct emu_event_ring *ring, struct emu_event *event)
{
	/* Pairs with the adapter's release, which follows its write of the entry. */
	if (ring->head == smp_load_acquire(&ring->tail))
		return false;
	*event = ring->entries[ring->head % EMU_EVENT_RING_SIZE];
	/* Lets the adapter reuse the entry. */
	smp_store_release(&ring->head, ring->head + 1);
	return true;
}

static irqreturn_t handle_completion_interrupt(int irq, void *data)
{
	struct emu_vector *vector = data;
	struct emu_event event;

	while (pop_event(vector->ring, &event)) {
		struct emu_cq *cq = xa_load(&vector->device->cqs.array, event.number);

		if (cq && cq->ib.comp_handler)
			cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	}
	return IRQ_HANDLED;
}

static void dispatch_cq_event(struct emu_device *device, struct ib_event *event, u32 number)
{
	struct emu_cq *cq = xa_load(&device->cqs.array, number);

	if (!cq)
		return;
	dev_err(&device->ib.dev, "overrun of CQ %u, which has %d entries\n", number, cq->ib.cqe);
	event->element.cq = &cq->ib;
	if (cq->ib.event_handler)
		cq->ib.event_handler(event, cq->ib.cq_context);
}

static void dispatch_qp_event(struct emu_device *device, struct ib_event *event, u32 number)
{
	struct emu_qp *qp = xa_load(&device->qps.array, number);

	if (!qp || !qp->ib.event_handler)
		return;
	event->element.qp = &qp->ib;
	qp->ib.event_handler(event, qp->ib.qp_context);
}

static void dispatch_async_event(struct emu_device *device, struct emu_event entry)
{
	struct ib_event event = { .device = &device->ib, .event = entry.type };

	switch (event.event) {
	case IB_EVENT_CQ_ERR:
		dispatch_cq_event(device, &event, entry.number);
		break;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
	case IB_EVENT_COMM_EST:
		dispatch_qp_event(device, &event, entry.number);
		break;
	default:
		event.element.port_num = EMU_PORT;
		if (READ_ONCE(device->is_registered))
			ib_dispatch_event(&event);
	}
}

static irqreturn_t handle_control_interrupt(int irq, void *data)
{
	struct emu_vector *vector = data;
	struct emu_event event;

	while (pop_event(vector->ring, &event))
		dispatch_async_event(vector->device, event);
	wake_up(&vector->device->command_wait);
	return IRQ_HANDLED;
}

static int request_vector(struct emu_device *device, u32 index)
{
	struct emu_vector *vector = &device->vectors[index];
	irq_handler_t handler = index == EMU_CONTROL_VECTOR ? handle_control_interrupt :
							      handle_completion_interrupt;

	vector->device = device;
	vector->irq = pci_irq_vector(device->pci, index);
	vector->ring = &device->shared->event_rings[index];
	/* Discard the events of an earlier binding or boot. */
	WRITE_ONCE(vector->ring->head, READ_ONCE(vector->ring->tail));
	return devm_request_irq(&device->pci->dev, vector->irq, handler, 0, KBUILD_MODNAME, vector);
}

/* devres releases the vectors and the handlers. */
int emu_request_interrupts(struct emu_device *device)
{
	u32 count = device->shared->vector_count, index;
	int err;

	device->vectors = devm_kcalloc(&device->pci->dev, count, sizeof(*device->vectors),
				       GFP_KERNEL);
	if (!device->vectors)
		return -ENOMEM;
	err = pci_alloc_irq_vectors(device->pci, count, count, PCI_IRQ_MSIX);
	for (index = 0; err >= 0 && index < count; index++)
		err = request_vector(device, index);
	return err;
}

/* Wait for the handlers that may have found an object before it was erased from its table. */
void emu_synchronize_interrupts(struct emu_device *device)
{
	u32 index;

	for (index = 0; index < device->shared->vector_count; index++)
		synchronize_irq(device->vectors[index].irq);
}
