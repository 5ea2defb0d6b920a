// SPDX-License-Identifier: GPL-2.0
/* The simulated clock, and a binary min-heap of pending events. */
#include <stdlib.h>

#include "event.h"

/* Nonzero, like a real clock at module load, because 0 means "unset" in timestamps. */
#define START_TIME_NS	(100 * SECOND)

struct heap_entry {
	u64 time_ns;
	u64 serial;
	struct event *event;
};

static struct heap_entry *heap;	/* the root is at index 1 */
static u32 heap_count, capacity;
static u64 current_ns, next_serial, run_count;

void event_queue_reset(void)
{
	heap_count = 0;
	run_count = 0;
	current_ns = START_TIME_NS;
}

u64 get_time_ns(void)
{
	return current_ns;
}

u64 get_event_count(void)
{
	return run_count;
}

static bool is_earlier(const struct heap_entry *a, const struct heap_entry *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

static void heap_store(u32 heap_index, struct heap_entry entry)
{
	heap[heap_index] = entry;
	entry.event->heap_index = heap_index;
}

/* Store @entry in the heap, sifting up or down from the vacant @heap_index. */
static void heap_sift(u32 heap_index, struct heap_entry entry)
{
	u32 child;

	for (; heap_index > 1 && is_earlier(&entry, &heap[heap_index / 2]); heap_index /= 2)
		heap_store(heap_index, heap[heap_index / 2]);
	for (; (child = 2 * heap_index) <= heap_count; heap_index = child) {
		if (child < heap_count && is_earlier(&heap[child + 1], &heap[child]))
			child++;
		if (!is_earlier(&heap[child], &entry))
			break;
		heap_store(heap_index, heap[child]);
	}
	heap_store(heap_index, entry);
}

/* Schedule @event for @time_ns, or for now if that has passed. Replaces any pending expiry. */
void event_schedule(struct event *event, u64 time_ns)
{
	if (heap_count + 1 >= capacity) {
		capacity = 2 * capacity + 64;
		heap = reallocarray(heap, capacity, sizeof(*heap));
		require(heap, "cannot grow the event heap to %u entries", capacity);
	}
	heap_sift(event->heap_index ?: ++heap_count,
		  (struct heap_entry){ max(time_ns, current_ns), next_serial++, event });
}

void event_cancel(struct event *event)
{
	if (event->heap_index && event->heap_index != heap_count--)
		heap_sift(event->heap_index, heap[heap_count + 1]);
	event->heap_index = 0;
}

/* Run the next event. Returns false if none is due by @deadline_ns. */
bool run_next_event(u64 deadline_ns)
{
	struct event *event;

	if (!heap_count || heap[1].time_ns > deadline_ns)
		return false;
	event = heap[1].event;
	current_ns = heap[1].time_ns;
	run_count++;
	event_cancel(event);
	event->handler(event);
	return true;
}

void run_for(u64 duration_ns)
{
	u64 deadline_ns = current_ns + duration_ns;

	while (run_next_event(deadline_ns))
		;
	current_ns = deadline_ns;
}
