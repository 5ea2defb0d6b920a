// SPDX-License-Identifier: GPL-2.0
/*
 * Workarounds for soft-RoCE (rxe). After Linux 6.1, one packet that it fails to transmit puts
 * the queue pair into the error state. If that is QP1, which carries the connection manager's
 * packets, the device makes no more connections for any of its users.
 */
#include <linux/cpu.h>
#include <linux/delay.h>
#include <net/bonding.h>
#include <rdma/ib_cache.h>

#include "compat/compat.h"
#include "proto/env.h"
#include "transport/rdma/conn.h"

#define CM_PATH_TIMEOUT_NS	NSEC_PER_SEC
#define POLL_INTERVAL_MS	20

static bool is_rxe(const struct ib_device *device)
{
	return device->ops.driver_id == RDMA_DRIVER_RXE;
}

/* GID 0 is that of the port's own interface. */
static bool is_port_in_namespace(const struct rdma_cm_id *id, const struct net *net)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(id->device, id->port_num, 0);
	struct net_device *dev;
	bool is_in_namespace;

	if (IS_ERR(gid))
		return false;
	rcu_read_lock();
	dev = rdma_read_gid_attr_ndev_rcu(gid);
	is_in_namespace = !IS_ERR(dev) && net_eq(dev_net(dev), net);
	rcu_read_unlock();
	rdma_put_gid_attr(gid);
	return is_in_namespace;
}

/*
 * Return whether the device that @id is bound to works in the namespace of @id. rxe routes and
 * receives in the initial namespace or, in later kernels, in that of its own interface.
 */
bool rdg_rdma_can_use_namespace(const struct rdma_cm_id *id)
{
	const struct net *net = id->route.addr.dev_addr.net;

	if (!is_rxe(id->device) || net_eq(net, &init_net))
		return true;
	return RDG_RXE_HAS_NAMESPACES && is_port_in_namespace(id, net);
}

static bool has_link(const struct net_device *dev)
{
	return netif_running(dev) && netif_carrier_ok(dev);
}

/* A bond keeps its carrier, and drops packets, until it notices that its active port is down. */
static bool can_transmit(struct net_device *dev)
{
	struct net_device *lower = rdma_vlan_dev_real_dev(dev) ?: dev;

	if (netif_is_bond_master(lower))
		lower = bond_option_active_slave_get_rcu(netdev_priv(lower)) ?: lower;
	return has_link(dev) && has_link(lower);
}

/*
 * Return false if a CM packet for @rconn would now fail QP1. A GID is removed shortly after its
 * IP address; from then on, the CM posts no packet from it.
 */
bool rdg_rdma_can_send_cm_packet(const struct rdg_rdma_conn *rconn)
{
	const struct ib_gid_attr *gid = rconn->cm_id->route.addr.dev_addr.sgid_attr;
	struct net_device *dev;
	bool can_send;

	if (!gid || !is_rxe(rconn->cm_id->device))
		return true;
	rcu_read_lock();
	dev = rdma_read_gid_attr_ndev_rcu(gid);
	can_send = IS_ERR(dev) ||
		   (can_transmit(dev) &&
		    rdg_addr_is_local(rdg_peer_get_domain(rconn->peer), &rconn->local));
	rcu_read_unlock();
	return can_send;
}

/*
 * Delay the disconnect request of the closed @rconn until it can be sent. The timeout runs from
 * the close, so that the waits of queued teardowns do not add up.
 */
void rdg_rdma_wait_for_cm_path(const struct rdg_rdma_conn *rconn)
{
	u64 deadline_ns = rconn->conn.state_since_ns + CM_PATH_TIMEOUT_NS;

	if (rdg_rdma_can_send_cm_packet(rconn))
		return;
	while (!rdg_rdma_can_send_cm_packet(rconn) && rdg_env_now_ns() < deadline_ns)
		msleep(POLL_INTERVAL_MS);
	/* After a bond's failover, ib_core replaces the GIDs from a work item. */
	if (rdg_env_now_ns() < deadline_ns)
		msleep(POLL_INTERVAL_MS);
}

static long run_pending_softirqs(void *unused)
{
	local_bh_disable();
	local_bh_enable();
	return 0;
}

/*
 * Before Linux 6.4, rxe calls a CQ's handler from a tasklet, and ib_destroy_cq() frees that even
 * if it is scheduled. Call this once no queue pair can schedule it. There are two passes, since
 * a tasklet that is still running on one CPU stays scheduled on another.
 */
void rdg_rdma_flush_cq_tasklets(const struct ib_device *device)
{
	int pass, cpu;

	if (!RDG_RXE_HAS_CQ_TASKLET || !is_rxe(device))
		return;
	cpus_read_lock();
	for (pass = 0; pass < 2; pass++)
		for_each_online_cpu(cpu)
			work_on_cpu(cpu, run_pending_softirqs, NULL);
	cpus_read_unlock();
}
