/* SPDX-License-Identifier: GPL-2.0 */
/* The discrete-event scheduler. Events with equal times run in the order they were scheduled. */
#ifndef MODEL_EVENT_H
#define MODEL_EVENT_H

#include "compat/env.h"

#define US	1000ULL
#define MS	(1000 * US)
#define SECOND	(1000 * MS)

struct event {
	void (*handler)(struct event *event);
	u32 heap_index;	/* 0 unless pending */
};

void event_queue_reset(void);
u64 get_time_ns(void);
u64 get_event_count(void);
void event_schedule(struct event *event, u64 time_ns);
void event_cancel(struct event *event);
bool run_next_event(u64 deadline_ns);
void run_for(u64 duration_ns);

static inline bool event_is_pending(const struct event *event)
{
	return event->heap_index;
}

static inline void event_schedule_if_idle(struct event *event, u64 time_ns)
{
	if (!event_is_pending(event))
		event_schedule(event, time_ns);
}

#endif
