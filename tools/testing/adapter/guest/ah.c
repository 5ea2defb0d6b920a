// SPDX-License-Identifier: GPL-2.0
/* Address handles and multicast. An address handle needs no command, as it may not sleep. */
#include <linux/etherdevice.h>

#include "driver.h"

void emu_convert_address(struct emu_address *address, const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	*address = (struct emu_address){ .lid = rdma_ah_get_dlid(attr) };
	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		address->has_grh = true;
		address->source_gid_index = grh->sgid_index;
		memcpy(address->gid, grh->dgid.raw, sizeof(address->gid));
	}
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(address->mac, attr->roce.dmac, ETH_ALEN);
}

static int emu_create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	emu_convert_address(&to_emu(ah, ib)->address, init->ah_attr);
	return 0;
}

/* The MAD layer uses this to match a response to its request. */
static int emu_query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	struct emu_address *address = &to_emu(ah, ib)->address;

	*attr = (struct rdma_ah_attr){ .type = ib->type, .port_num = EMU_PORT };
	rdma_ah_set_dlid(attr, address->lid);
	if (address->has_grh) {
		rdma_ah_set_grh(attr, NULL, 0, address->source_gid_index, 0, 0);
		rdma_ah_set_dgid_raw(attr, address->gid);
	}
	return 0;
}

static int emu_destroy_ah(struct ib_ah *ib, u32 flags)
{
	return 0;
}

static int change_membership(struct ib_qp *qp, enum emu_command_type type, const union ib_gid *gid)
{
	struct emu_command command = { .type = type, .number = qp->qp_num };

	memcpy(command.gid.gid, gid->raw, sizeof(command.gid.gid));
	return emu_execute(to_emu(device, qp->device), &command);
}

static int emu_attach_multicast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return change_membership(qp, EMU_ATTACH_MULTICAST, gid);
}

static int emu_detach_multicast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return change_membership(qp, EMU_DETACH_MULTICAST, gid);
}

const struct ib_device_ops emu_ah_ops = {
	.create_ah = emu_create_ah,
	.query_ah = emu_query_ah,
	.destroy_ah = emu_destroy_ah,
	.attach_mcast = emu_attach_multicast,
	.detach_mcast = emu_detach_multicast,
	INIT_RDMA_OBJ_SIZE(ib_ah, emu_ah, ib),
};
