// SPDX-License-Identifier: GPL-2.0
/* A namespace's listener, which follows its addresses and the transport's devices. */
#include "base/workqueue.h"
#include "peer/transport.h"

/**
 * rdg_listener_start() - Accept connections in a namespace, until rdg_listener_stop().
 * @net: The namespace.
 *
 * Context: Process context, with CAP_NET_BIND_SERVICE. May sleep.
 * Return: 0, or a negative errno. After -EADDRINUSE the other addresses are still served.
 */
int rdg_listener_start(struct net *net)
{
	struct rdg_listener *listener = rdg_transport->create_listener(net);
	struct rdg_peer_net *peer_net = rdg_peer_net_get(net);
	int err;

	if (IS_ERR(listener))
		return PTR_ERR(listener);
	mutex_lock(&peer_net->listener_lock);
	/* Pairs with the barrier in rdg_listener_schedule_update(), so that no change is missed. */
	smp_store_mb(peer_net->listener, listener);
	err = rdg_transport->update_listener(listener);
	mutex_unlock(&peer_net->listener_lock);
	return err;
}

/**
 * rdg_listener_stop() - Stop accepting connections in a namespace, if it does.
 * @net: The namespace.
 *
 * Context: Process context. Sleeps until no request is being handled.
 */
void rdg_listener_stop(struct net *net)
{
	struct rdg_peer_net *peer_net = rdg_peer_net_get(net);

	mutex_lock(&peer_net->listener_lock);
	if (peer_net->listener)
		rdg_transport->destroy_listener(peer_net->listener);
	WRITE_ONCE(peer_net->listener, NULL);
	mutex_unlock(&peer_net->listener_lock);
}

/**
 * rdg_listener_schedule_update() - Schedule the update of a namespace's listener, if it has one.
 * @net: The namespace.
 * @delay_jiffies: The longest time until the update starts.
 *
 * Context: Does not sleep.
 */
void rdg_listener_schedule_update(struct net *net, unsigned long delay_jiffies)
{
	struct rdg_peer_net *peer_net = rdg_peer_net_get(net);

	/* Order the caller's change before the read. Pairs with rdg_listener_start(). */
	smp_mb();
	if (!READ_ONCE(peer_net->listener))
		return;
	if (delay_jiffies)
		queue_delayed_work(rdg_slow_wq, &peer_net->listener_work, delay_jiffies);
	else
		mod_delayed_work(rdg_slow_wq, &peer_net->listener_work, 0);
}

/* The function of listener_work. */
void rdg_listener_update(struct work_struct *work)
{
	struct rdg_peer_net *peer_net = container_of(work, struct rdg_peer_net, listener_work.work);

	mutex_lock(&peer_net->listener_lock);
	if (peer_net->listener)
		rdg_transport->update_listener(peer_net->listener);
	mutex_unlock(&peer_net->listener_lock);
}
