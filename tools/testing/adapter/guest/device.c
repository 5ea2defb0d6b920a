// SPDX-License-Identifier: GPL-2.0
/* The device's and the port's attributes, and registration with ib_core. */
#include <linux/module.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "driver.h"

/* Both are exponents: the time is 4.096 us times 2 to their power. */
#define ACK_DELAY	15
#define SUBNET_TIMEOUT	18

static int emu_query_device(struct ib_device *ib, struct ib_device_attr *attr,
			    struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid,
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_RC_RNR_NAK_GEN,
		.max_mr_size = U64_MAX,
		.page_size_cap = EMU_PAGE_SIZE,
		.max_fast_reg_page_list_len = EMU_MAX_MR_PAGES,
		.max_qp = EMU_MAX_OBJECTS,
		.max_cq = EMU_MAX_OBJECTS,
		.max_mr = EMU_MAX_OBJECTS,
		.max_pd = EMU_MAX_OBJECTS,
		.max_ah = INT_MAX,
		.max_qp_wr = EMU_MAX_WRS,
		.max_cqe = EMU_MAX_CQES,
		.max_send_sge = emu_get_max_sges(),
		.max_recv_sge = emu_get_max_sges(),
		.max_sge_rd = emu_get_max_sges(),
		.max_qp_rd_atom = EMU_MAX_READS,
		.max_qp_init_rd_atom = EMU_MAX_READS,
		.max_pkeys = EMU_PKEY_COUNT,
		.local_ca_ack_delay = ACK_DELAY,
	};
	return 0;
}

static enum ib_mtu get_active_mtu(struct ib_device *ib)
{
	struct net_device *netdev = ib_device_get_netdev(ib, EMU_PORT);
	enum ib_mtu mtu = netdev ? iboe_get_mtu(READ_ONCE(netdev->mtu)) : IB_MTU_4096;

	dev_put(netdev);
	return mtu;
}

static int emu_get_port_immutable(struct ib_device *ib, u32 port, struct ib_port_immutable *attr)
{
	if (to_emu(device, ib)->is_iwarp) {
		*attr = (struct ib_port_immutable){
			.core_cap_flags = RDMA_CORE_PORT_IWARP,
			.gid_tbl_len = 1,
		};
		return 0;
	}
	attr->max_mad_size = IB_MGMT_MAD_SIZE;
	if (emu_is_infiniband(to_emu(device, ib))) {
		/* The adapter assigns the LIDs, so there is no QP 0. */
		attr->core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI;
		attr->pkey_tbl_len = EMU_PKEY_COUNT;
		attr->gid_tbl_len = 1;
	} else {
		attr->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
		attr->pkey_tbl_len = 1;
		attr->gid_tbl_len = EMU_GID_COUNT;
	}
	return 0;
}

static int emu_query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	struct emu_device *device = to_emu(device, ib);
	enum ib_port_state state = READ_ONCE(device->shared->port_state);
	struct ib_port_immutable immutable;

	emu_get_port_immutable(ib, port, &immutable);
	*attr = (struct ib_port_attr){
		.state = state,
		.phys_state = state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING :
						      IB_PORT_PHYS_STATE_LINK_UP,
		.max_mtu = IB_MTU_4096,
		.active_mtu = get_active_mtu(ib),
		.gid_tbl_len = immutable.gid_tbl_len,
		.pkey_tbl_len = immutable.pkey_tbl_len,
		.ip_gids = !emu_is_infiniband(device),
		.lid = device->shared->lid,
		.sm_lid = emu_is_infiniband(device) ? EMU_SA_LID : 0,
		.subnet_prefix = EMU_SUBNET_PREFIX,
		.subnet_timeout = SUBNET_TIMEOUT,
		.max_msg_sz = SZ_1G,
		.port_cap_flags = atomic_read(&device->port_capabilities),
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_EDR,
	};
	return 0;
}

static int emu_modify_port(struct ib_device *ib, u32 port, int mask, struct ib_port_modify *change)
{
	struct emu_device *device = to_emu(device, ib);

	if (mask)
		return -EOPNOTSUPP;
	atomic_or(change->set_port_cap_mask, &device->port_capabilities);
	atomic_andnot(change->clr_port_cap_mask, &device->port_capabilities);
	return 0;
}

static int emu_query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	if (index >= EMU_PKEY_COUNT)
		return -EINVAL;
	*pkey = to_emu(device, ib)->shared->pkeys[index];
	return 0;
}

/* Not for RoCE: ib_core manages the GID table of such a port. */
static int emu_query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = cpu_to_be64(EMU_SUBNET_PREFIX);
	gid->global.interface_id = ib->node_guid;
	return 0;
}

static enum rdma_link_layer emu_get_link_layer(struct ib_device *ib, u32 port)
{
	return emu_is_infiniband(to_emu(device, ib)) ? IB_LINK_LAYER_INFINIBAND :
						       IB_LINK_LAYER_ETHERNET;
}

static const struct ib_device_ops emu_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.query_device = emu_query_device,
	.query_port = emu_query_port,
	.modify_port = emu_modify_port,
	.query_pkey = emu_query_pkey,
	.query_gid = emu_query_gid,
	.get_port_immutable = emu_get_port_immutable,
	.get_link_layer = emu_get_link_layer,
};

static void set_operations(struct emu_device *device)
{
	ib_set_device_ops(&device->ib, &emu_device_ops);
	ib_set_device_ops(&device->ib, &emu_ah_ops);
	ib_set_device_ops(&device->ib, &emu_cq_ops);
	ib_set_device_ops(&device->ib, &emu_mr_ops);
	ib_set_device_ops(&device->ib, &emu_post_ops);
	ib_set_device_ops(&device->ib, &emu_qp_ops);
	ib_set_device_ops(&device->ib, &emu_sysfs_ops);
	if (device->is_iwarp)
		ib_set_device_ops(&device->ib, &emu_iwarp_ops);
	else if (!emu_is_infiniband(device))
		ib_set_device_ops(&device->ib, &emu_roce_ops);
}

/* After success, the caller must call ib_unregister_device(), and then emu_untrack_netdev(). */
int emu_register_device(struct emu_device *device)
{
	struct ib_device *ib = &device->ib;
	char name[IB_DEVICE_NAME_MAX];
	int err;

	device->is_iwarp = READ_ONCE(emu_profiles.iwarp_listener) && !emu_is_infiniband(device);
	ib->node_type = device->is_iwarp ? RDMA_NODE_RNIC : RDMA_NODE_IB_CA;
	ib->node_guid = device->shared->guid;
	ib->phys_port_cnt = 1;
	ib->num_comp_vectors = device->shared->vector_count - 1;
	ib->dev.parent = &device->pci->dev;
	set_operations(device);
	snprintf(name, sizeof(name), "%s%u", emu_is_infiniband(device) ? "infiniband" : "roce",
		 device->shared->rail);
	err = emu_track_netdev(device);
	if (err)
		return err;
	err = ib_register_device(ib, name, &device->pci->dev);
	if (err)
		emu_untrack_netdev(device);
	return err;
}
