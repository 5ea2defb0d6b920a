// SPDX-License-Identifier: GPL-2.0
/* Event rings and interrupts. */
#include <err.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "adapter.h"

/* Returns false if the ring of @vector is full. */
bool raise_event(struct port *port, unsigned int vector, uint32_t type, uint32_t number)
{
	struct emu_event_ring *ring = &port->shared->event_rings[vector];

	if (ring->tail - load_acquire(&ring->head) >= EMU_EVENT_RING_SIZE)
		return false;
	ring->entries[ring->tail % EMU_EVENT_RING_SIZE] = (struct emu_event){ type, number };
	store_release(&ring->tail, ring->tail + 1);
	port->interrupts[vector].is_pending = true;
	return true;
}

void raise_async_event(struct port *port, enum ibv_event_type type, uint32_t number)
{
	if (!raise_event(port, EMU_CONTROL_VECTOR, type, number))
		warnx("guest %u, rail %u: dropped event %d, as the event ring is full",
		      port->guest, port->rail, type);
}

/* Called once for each batch of work, so that its events share one interrupt on each vector. */
void send_interrupts(struct port *port)
{
	for (unsigned int vector = 0; vector < vector_count; vector++) {
		struct interrupt *interrupt = &port->interrupts[vector];

		if (interrupt->is_pending && eventfd_write(interrupt->fd, 1))
			err(EXIT_FAILURE, "cannot interrupt guest %u", port->guest);
		interrupt->is_pending = false;
	}
}
