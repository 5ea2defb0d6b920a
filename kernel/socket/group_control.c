// SPDX-License-Identifier: GPL-2.0
/* Group control messages: datagrams from port 0 to port 0, or direct calls on loopback. */
#include "base/workqueue.h"
#include "proto/env.h"
#include "socket/control_sock.h"
#include "socket/error.h"
#include "socket/flow.h"
#include "socket/group.h"

#define RETRY_DELAY_JIFFIES (HZ / 10)

/* Report a dropped member to every socket that has a flow to the subscription @handle. */
static void notify_senders(struct rdg_peer *peer, __be32 handle)
{
	unsigned long slot = 0;
	struct rdg_flow *flow;

	for (; (flow = rdg_peer_get_next_flow(peer, &slot)); rdg_flow_put(flow))
		if (flow->key.group_handle == handle)
			rdg_errors_record_member_loss(flow);
}

/* Handle @message and overwrite it with the reply. Returns false if there is no reply. */
static bool handle_control(struct rdg_peer *peer, struct rdg_wire_group_msg *message,
			   u32 reset_count)
{
	enum rdg_group_msg_type reply = RDG_GROUP_NONE;
	struct in6_addr group;

	memcpy(&group, message->group_ip, sizeof(group));
	if (!rdg_ip_is_multicast(&group) || !message->port || !message->handle)
		return false;
	if (message->type == RDG_GROUP_DROPPED)
		notify_senders(peer, message->handle);
	if (rdg_peer_lock(peer) && peer->assoc.session.reset_count == reset_count)
		reply = rdg_group_handle_control(&peer->assoc, message);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	message->type = reply;
	message->reserved = 0;
	return reply != RDG_GROUP_NONE;
}

/* May sleep. If a queued message times out, the protocol sends it again. */
int rdg_group_send_control(struct rdg_peer *peer, const struct rdg_wire_group_msg *message)
{
	struct rdg_wire_group_msg loopback_message = *message;

	if (!peer->assoc.is_loopback)
		return rdg_control_sock_send(peer, message, sizeof(*message));
	while (handle_control(peer, &loopback_message, 0))
		;
	return 0;
}

/* Handle @buf, which the control socket has checked to be inline and long enough. May sleep. */
void rdg_group_receive_control(struct net *net, const struct rdg_buf *buf)
{
	struct rdg_peer *peer = rdg_peer_get_by_handle(net, buf->peer_handle);
	struct rdg_wire_group_msg message;

	if (!peer)
		return;
	memcpy(&message, buf->data, sizeof(message));
	if (handle_control(peer, &message, buf->reset_count))
		rdg_group_send_control(peer, &message);
	rdg_peer_put(peer);
}

static void schedule_notifications(struct rdg_peer *peer, unsigned long delay_jiffies)
{
	rdg_peer_hold(peer);
	if (!queue_delayed_work(rdg_slow_wq, &peer->notification_work, delay_jiffies))
		rdg_peer_put(peer);
}

void rdg_env_subscribers_kick(struct rdg_assoc *assoc)
{
	schedule_notifications(rdg_assoc_to_peer(assoc), 0);
}

static bool dequeue_notification(struct rdg_peer *peer, struct rdg_wire_group_msg *message)
{
	bool found = rdg_peer_lock(peer) &&
		     rdg_subscribers_dequeue_expel_msg(&peer->assoc, message);

	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	return found;
}

/* A peer's notification_work: notify its subscribers that have been expelled. */
void rdg_subscribers_send_notifications(struct work_struct *work)
{
	struct rdg_peer *peer = container_of(work, struct rdg_peer, notification_work.work);
	struct rdg_wire_group_msg message;
	int err = 0;

	while (!err && dequeue_notification(peer, &message)) {
		err = rdg_group_send_control(peer, &message);
		cond_resched();
	}
	if (err) {
		/* Schedule first, so that the kick from the resend cannot skip the delay. */
		schedule_notifications(peer, RETRY_DELAY_JIFFIES);
		if (rdg_peer_lock(peer))
			rdg_subscribers_resend_expel_msgs(&peer->assoc);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	}
	rdg_peer_put(peer);
}
