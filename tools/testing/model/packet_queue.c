// SPDX-License-Identifier: GPL-2.0
/* FIFO queues of packets, each of which has a delivery time. */
#include "model.h"

struct packet *packet_new(enum packet_type type, const void *bytes, u32 len)
{
	struct packet *packet = model_alloc(sizeof(*packet) + len);

	packet->type = type;
	packet->len = len;
	if (len)
		memcpy(packet->bytes, bytes, len);
	return packet;
}

void packet_queue_init(struct packet_queue *queue, void (*handler)(struct event *event))
{
	INIT_LIST_HEAD(&queue->packets);
	queue->event.handler = handler;
}

void packet_queue_push(struct packet_queue *queue, struct packet *packet, u64 due_ns)
{
	packet->due_ns = due_ns;
	if (list_empty(&queue->packets))
		event_schedule(&queue->event, due_ns);
	list_add_tail(&packet->node, &queue->packets);
}

struct packet *packet_queue_pop(struct packet_queue *queue)
{
	struct packet *packet = list_first_entry(&queue->packets, struct packet, node);

	list_del(&packet->node);
	if (list_empty(&queue->packets))
		event_cancel(&queue->event);
	else
		event_schedule(&queue->event,
			       list_first_entry(&queue->packets, struct packet, node)->due_ns);
	return packet;
}

void packet_queue_clear(struct packet_queue *queue)
{
	while (!list_empty(&queue->packets))
		model_free(packet_queue_pop(queue));
}
