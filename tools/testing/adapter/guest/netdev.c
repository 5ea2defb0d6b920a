// SPDX-License-Identifier: GPL-2.0
/* RoCE: the port follows the state of its Ethernet interface, and has that interface's GIDs. */
#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_cache.h>

#include "driver.h"

/* Enable the port of a registered device, unless its interface is missing or down. */
int emu_update_port(struct emu_device *device)
{
	bool is_up = emu_is_infiniband(device) || (device->netdev && netif_running(device->netdev));

	ASSERT_RTNL();
	if (!device->is_registered)
		return 0;
	return emu_execute_simple(device, is_up ? EMU_ENABLE_PORT : EMU_DISABLE_PORT, 0);
}

static int set_netdev(struct emu_device *device, struct net_device *netdev)
{
	int err = ib_device_set_netdev(&device->ib, netdev, EMU_PORT);

	if (err)
		return err;
	device->netdev = netdev;
	return emu_update_port(device);
}

/* An interface that moves to another namespace is unregistered, and then registered again. */
static int handle_netdev_event(struct notifier_block *notifier, unsigned long event, void *info)
{
	struct emu_device *device = container_of(notifier, struct emu_device, netdev_notifier);
	struct net_device *netdev = netdev_notifier_info_to_dev(info);

	if (event == NETDEV_REGISTER && !device->netdev &&
	    ether_addr_equal_unaligned(netdev->perm_addr, device->shared->mac))
		return notifier_from_errno(set_netdev(device, netdev));
	if (netdev != device->netdev)
		return NOTIFY_DONE;
	if (event == NETDEV_UNREGISTER)
		set_netdev(device, NULL);
	else if (event == NETDEV_UP || event == NETDEV_DOWN)
		emu_update_port(device);
	return NOTIFY_OK;
}

/* Registering a notifier replays NETDEV_REGISTER, and unregistering it NETDEV_UNREGISTER. */
int emu_track_netdev(struct emu_device *device)
{
	if (emu_is_infiniband(device))
		return 0;
	device->netdev_notifier.notifier_call = handle_netdev_event;
	return register_netdevice_notifier(&device->netdev_notifier);
}

void emu_untrack_netdev(struct emu_device *device)
{
	if (!emu_is_infiniband(device))
		unregister_netdevice_notifier(&device->netdev_notifier);
}

static int emu_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct emu_command command = { .type = EMU_SET_GID, .number = attr->index };
	int err = rdma_read_gid_l2_fields(attr, &command.gid.vlan_id, command.gid.mac);

	if (err)
		return err;
	memcpy(command.gid.gid, attr->gid.raw, sizeof(command.gid.gid));
	return emu_execute(to_emu(device, attr->device), &command);
}

static int emu_delete_gid(const struct ib_gid_attr *attr, void **context)
{
	return emu_execute_simple(to_emu(device, attr->device), EMU_SET_GID, attr->index);
}

const struct ib_device_ops emu_roce_ops = {
	.add_gid = emu_add_gid,
	.del_gid = emu_delete_gid,
};
