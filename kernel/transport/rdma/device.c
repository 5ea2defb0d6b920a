// SPDX-License-Identifier: GPL-2.0
/* The ib_client: addition and removal of RDMA devices, and queries about their interfaces. */
#include <rdma/ib_cache.h>

#include "transport/rdma/conn.h"
#include "transport/rdma/rdma.h"

#define MAX_INLINE_BYTES	256

static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_lock);
static DECLARE_WAIT_QUEUE_HEAD(detach_waitq);
static struct ib_client client;

/*
 * Set @rconn->device from its CM ID. Removal of the device then blocks until
 * rdg_rdma_detach_device(). Returns -ENODEV if removal has already begun.
 */
int rdg_rdma_attach_device(struct rdg_rdma_conn *rconn)
{
	struct rdg_rdma_device *rdev;

	mutex_lock(&devices_lock);
	list_for_each_entry(rdev, &devices, node) {
		if (rdev->device != rconn->cm_id->device)
			continue;
		rconn->device = rdev->device;
		rconn->rdev = rdev;
		rconn->conn.sched.port_sched = &rdev->port_scheds[rconn->cm_id->port_num];
		list_add(&rconn->device_node, &rdev->conns);
	}
	mutex_unlock(&devices_lock);
	return rconn->device ? 0 : -ENODEV;
}

void rdg_rdma_detach_device(struct rdg_rdma_conn *rconn)
{
	mutex_lock(&devices_lock);
	list_del(&rconn->device_node);
	mutex_unlock(&devices_lock);
	wake_up_all(&detach_waitq);
}

/*
 * Bind @id to the interface that has @local in @domain. By default rdma_cm takes the first
 * interface with that address, which may be in another VRF.
 */
void rdg_rdma_set_bound_interface(struct rdma_cm_id *id, struct rdg_l3_domain domain,
				  const struct rdg_addr *local)
{
	id->route.addr.dev_addr.bound_dev_if = rdg_addr_get_ifindex(domain, local);
}

/*
 * Return the largest MTU (enum ib_mtu) that the local interface supports if the path MTU of
 * @id exceeds it, and otherwise 0. On RoCE, the path MTU comes from the connecting side's
 * interface, and the RDMA core does not check it against the accepting side's.
 */
u8 rdg_rdma_get_mtu_limit(struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *addr = &id->route.addr.dev_addr;
	struct net_device *dev;
	u8 limit;

	if (!rdma_protocol_roce(id->device, id->port_num))
		return 0;
	rcu_read_lock();
	dev = dev_get_by_index_rcu(addr->net, addr->bound_dev_if);
	limit = dev ? iboe_get_mtu(READ_ONCE(dev->mtu)) : 0;
	rcu_read_unlock();
	return limit < id->route.path_rec->mtu ? limit : 0;
}

bool rdg_rdma_has_iwarp_device(bool include_siw)
{
	struct rdg_rdma_device *rdev;
	bool is_found = false;
	u32 port;

	mutex_lock(&devices_lock);
	list_for_each_entry(rdev, &devices, node)
		rdma_for_each_port(rdev->device, port)
			is_found |= rdma_protocol_iwarp(rdev->device, port) &&
				    (include_siw || rdev->device->ops.driver_id != RDMA_DRIVER_SIW);
	mutex_unlock(&devices_lock);
	return is_found;
}

/* Return whether @gid is still in its port's table, with an interface. */
bool rdg_rdma_is_gid_valid(const struct ib_gid_attr *gid)
{
	bool is_valid;

	rcu_read_lock();
	is_valid = !IS_ERR(rdma_read_gid_attr_ndev_rcu(gid));
	rcu_read_unlock();
	return is_valid;
}

static int ignore_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

static int bind_to_port(struct rdma_cm_id *id, const struct rdg_addr *addr,
			struct rdg_port_id *port)
{
	union rdg_sockaddr sockaddr;

	rdg_addr_to_sockaddr(addr, AF_INET, &sockaddr);
	if (rdma_bind_addr(id, &sockaddr.sa) || !id->device)
		return -ENODEV;
	if (!rdg_rdma_can_use_namespace(id))
		return -EXDEV;
	strscpy(port->device, id->device->name, sizeof(port->device));
	port->number = id->port_num;
	return 0;
}

/* Binding a temporary CM ID is the only test that works for all of InfiniBand, RoCE and iWARP. */
int rdg_rdma_find_port(struct net *net, int ifindex, const struct rdg_addr *addr,
		       struct rdg_port_id *port)
{
	struct rdma_cm_id *id = rdma_create_id(net, ignore_cm_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	int err;

	if (IS_ERR(id))
		return PTR_ERR(id);
	id->route.addr.dev_addr.bound_dev_if = ifindex;
	err = bind_to_port(id, addr, port);
	rdma_destroy_id(id);
	return err;
}

/* Fail the port's connections over now, and not after their heartbeats. */
static void handle_link_down(struct rdg_rdma_device *rdev, u32 port)
{
	struct rdg_rdma_conn *rconn;

	mutex_lock(&devices_lock);
	list_for_each_entry(rconn, &rdev->conns, device_node) {
		if (rconn->conn.sched.port_sched != &rdev->port_scheds[port])
			continue;
		rdg_peer_lock(rconn->peer);
		rdg_conn_handle_link_down(&rconn->conn);
		rdg_peer_transmit(rconn->peer);
		rdg_peer_unlock(rconn->peer);
		cond_resched();
	}
	mutex_unlock(&devices_lock);
}

/* ib_core calls this from a work item, so it may sleep. */
static void handle_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rdg_rdma_device *rdev = container_of(handler, struct rdg_rdma_device, event_handler);

	if (event->event == IB_EVENT_GID_CHANGE || event->event == IB_EVENT_PORT_ACTIVE)
		rdg_peer_nets_invalidate();
	else if (event->event == IB_EVENT_PORT_ERR)
		handle_link_down(rdev, event->element.port_num);
}

static void detect_limits(struct rdg_rdma_device *rdev)
{
	struct ib_device *device = rdev->device;

	rdev->max_inline = MAX_INLINE_BYTES;
	rdev->uses_bounce_buffers = !ib_uses_virt_dma(device) &&
				    dma_max_mapping_size(device->dma_device) != SIZE_MAX;
}

static int add_device(struct ib_device *device)
{
	struct rdg_rdma_device *rdev;
	u32 port;

	rdev = kzalloc(struct_size(rdev, port_scheds, rdma_end_port(device) + 1), GFP_KERNEL);
	if (!rdev)
		return -ENOMEM;
	rdev->device = device;
	detect_limits(rdev);
	rdma_for_each_port(device, port)
		rdg_port_sched_init(&rdev->port_scheds[port]);
	sema_init(&rdev->setup_sem, RDG_MAX_CONCURRENT_SETUPS);
	INIT_LIST_HEAD(&rdev->conns);
	ib_set_client_data(device, &client, rdev);
	INIT_IB_EVENT_HANDLER(&rdev->event_handler, device, handle_device_event);
	ib_register_event_handler(&rdev->event_handler);

	mutex_lock(&devices_lock);
	list_add(&rdev->node, &devices);
	mutex_unlock(&devices_lock);
	rdg_peer_nets_invalidate();
	return 0;
}

static void remove_device(struct ib_device *device, void *data)
{
	struct rdg_rdma_device *rdev = data;
	struct rdg_rdma_conn *rconn;

	ib_unregister_event_handler(&rdev->event_handler);
	mutex_lock(&devices_lock);
	list_del(&rdev->node);
	list_for_each_entry(rconn, &rdev->conns, device_node)
		rdg_rdma_fail_conn(rconn, ENODEV);
	mutex_unlock(&devices_lock);

	rdg_peer_nets_invalidate();
	wait_event(detach_waitq, list_empty_careful(&rdev->conns));
	/* The last rdg_rdma_detach_device() may still be writing to @rdev->conns. */
	mutex_lock(&devices_lock);
	kfree(rdev);
	mutex_unlock(&devices_lock);
}

static struct ib_client client = {
	.name = "rdgram",
	.add = add_device,
	.remove = remove_device,
};

/**
 * rdg_rdma_init() - Select RDMA as the transport, and register for its devices.
 *
 * Context: Process context. May sleep.
 * Return: 0, or a negative errno.
 */
int rdg_rdma_init(void)
{
	rdg_transport = &rdg_rdma_ops;
	rdg_rdma_init_host_admission();
	return ib_register_client(&client);
}

/**
 * rdg_rdma_exit() - Close all RDMA connections, and unregister from the devices.
 *
 * Context: Process context. Sleeps until the connections have released their devices.
 */
void rdg_rdma_exit(void)
{
	ib_unregister_client(&client);
}
