// SPDX-License-Identifier: GPL-2.0
/*
 * Starting and stopping of a network namespace's listener, control socket and peers. Each of
 * these holds a reference to the namespace, so any namespace but init_net is started only
 * while it has sockets.
 */
#include <net/netns/generic.h>

#include "base/workqueue.h"
#include "peer/peer.h"
#include "socket/control_sock.h"
#include "socket/netns.h"

/* Lets consecutive short-lived programs reuse connections. */
#define STOP_DELAY_JIFFIES HZ

/* Per-namespace state, freed with the namespace or at module unload. */
struct rdg_net {
	struct net *net;
	atomic_t users;			/* sockets, open or lingering */
	struct delayed_work work;	/* a kworker has the privilege to listen */
	struct mutex lock;		/* guards @control_sock */
	struct rdg_sock *control_sock;	/* NULL while stopped */
};

static unsigned int net_id __read_mostly;

static int start_net(struct rdg_net *rnet)
{
	lockdep_assert_held(&rnet->lock);
	rnet->control_sock = rdg_control_sock_open(rnet->net);
	if (!rnet->control_sock)
		return -ENOMEM;
	return rdg_listener_start(rnet->net);
}

static void stop_net(struct rdg_net *rnet)
{
	lockdep_assert_held(&rnet->lock);
	if (!rnet->control_sock)
		return;
	rdg_listener_stop(rnet->net);
	rdg_control_sock_close(rnet->control_sock);
	rnet->control_sock = NULL;
	rdg_peers_shutdown(rnet->net);
}

/* A failure to listen is ignored: outgoing connections and loopback still work. */
static void update_net_state(struct work_struct *work)
{
	struct rdg_net *rnet = container_of(work, struct rdg_net, work.work);

	if (!maybe_get_net(rnet->net))
		return;
	mutex_lock(&rnet->lock);
	if (!atomic_read(&rnet->users))
		stop_net(rnet);
	else if (!rnet->control_sock)
		start_net(rnet);
	mutex_unlock(&rnet->lock);
	put_net(rnet->net);
}

static bool is_net_started(struct rdg_net *rnet)
{
	bool is_started;

	mutex_lock(&rnet->lock);
	is_started = rnet->control_sock;
	mutex_unlock(&rnet->lock);
	return is_started;
}

/* Count a new socket in @net, and start the namespace if it is stopped. May sleep. */
int rdg_net_get(struct net *net)
{
	struct rdg_net *rnet = net_generic(net, net_id);

	atomic_inc(&rnet->users);
	if (is_net_started(rnet))
		return 0;
	mod_delayed_work(rdg_slow_wq, &rnet->work, 0);
	flush_delayed_work(&rnet->work);
	if (is_net_started(rnet))
		return 0;
	rdg_net_put(net);
	return -ENOMEM;
}

void rdg_net_put(struct net *net)
{
	struct rdg_net *rnet = net_generic(net, net_id);

	if (atomic_dec_and_test(&rnet->users))
		mod_delayed_work(rdg_slow_wq, &rnet->work, STOP_DELAY_JIFFIES);
}

static int __net_init init_net_state(struct net *net)
{
	struct rdg_net *rnet = net_generic(net, net_id);

	rnet->net = net;
	mutex_init(&rnet->lock);
	INIT_DELAYED_WORK(&rnet->work, update_net_state);
	return 0;
}

/* A started namespace cannot be destroyed, so stop_net() has work only at module unload. */
static void __net_exit exit_net_state(struct net *net)
{
	struct rdg_net *rnet = net_generic(net, net_id);

	cancel_delayed_work_sync(&rnet->work);
	mutex_lock(&rnet->lock);
	stop_net(rnet);
	mutex_unlock(&rnet->lock);
}

static struct pernet_operations net_ops = {
	.init = init_net_state,
	.exit = exit_net_state,
	.id = &net_id,
	.size = sizeof(struct rdg_net),
};

/**
 * rdg_nets_init() - Register the per-namespace state, and start listening in init_net
 *
 * Return: 0, or a negative errno.
 */
int rdg_nets_init(void)
{
	int err = register_pernet_subsys(&net_ops);
	struct rdg_net *rnet;

	if (err)
		return err;
	rnet = net_generic(&init_net, net_id);
	atomic_inc(&rnet->users);
	mutex_lock(&rnet->lock);
	err = start_net(rnet);
	mutex_unlock(&rnet->lock);
	if (err)
		rdg_nets_exit();
	return err;
}

/**
 * rdg_nets_exit() - Stop every namespace, and unregister the per-namespace state
 */
void rdg_nets_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}
