// SPDX-License-Identifier: GPL-2.0
/*
 * Protection domains and memory regions. The device has no global local key, so ib_core creates
 * a DMA MR for each PD, and the adapter checks the PD of every local access too.
 */
#include <linux/slab.h>

#include "driver.h"

static int emu_allocate_pd(struct ib_pd *ib, struct ib_udata *udata)
{
	to_emu(pd, ib)->number = atomic_inc_return(&to_emu(device, ib->device)->last_pd_number);
	return 0;
}

static int emu_deallocate_pd(struct ib_pd *ib, struct ib_udata *udata)
{
	return 0;
}

static void free_mr(struct emu_device *device, struct emu_mr *mr)
{
	if (mr->number)
		xa_erase(&device->mrs.array, mr->number);
	if (mr->pages)
		dma_free_coherent(&device->pci->dev, mr->max_pages * sizeof(*mr->pages), mr->pages,
				  mr->pages_address);
	kfree(mr);
}

/* After a failure, free_mr() releases what has been allocated. */
static int init_mr(struct emu_mr *mr, struct ib_pd *pd, int access)
{
	struct emu_device *device = to_emu(device, pd->device);
	struct emu_command command = {
		.type = EMU_CREATE_MR,
		.mr = { to_emu(pd, pd)->number, mr->max_pages, access },
	};
	int err;

	if (mr->max_pages) {
		mr->pages = dma_alloc_coherent(&device->pci->dev,
					       mr->max_pages * sizeof(*mr->pages),
					       &mr->pages_address, GFP_KERNEL);
		if (!mr->pages)
			return -ENOMEM;
	}
	err = emu_allocate_number(&device->mrs, mr, &command.number);
	if (err)
		return err;
	mr->number = command.number;
	mr->ib.lkey = mr->number << EMU_KEY_SHIFT;
	mr->ib.rkey = mr->ib.lkey;
	return emu_execute(device, &command);
}

static struct ib_mr *create_mr(struct ib_pd *pd, u32 max_pages, int access)
{
	struct emu_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->max_pages = max_pages;
	err = init_mr(mr, pd, access);
	if (err) {
		free_mr(to_emu(device, pd->device), mr);
		return ERR_PTR(err);
	}
	return &mr->ib;
}

static struct ib_mr *emu_get_dma_mr(struct ib_pd *pd, int access)
{
	return create_mr(pd, 0, access);
}

static struct ib_mr *emu_allocate_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	if (type != IB_MR_TYPE_MEM_REG || !max_pages || max_pages > EMU_MAX_MR_PAGES)
		return ERR_PTR(-EINVAL);
	return create_mr(pd, max_pages, 0);
}

/* ib_core offers a device to kernel clients only if it has this operation. */
static struct ib_mr *emu_register_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address,
					  int access,
#ifdef HAVE_IB_DMAH
					  struct ib_dmah *dmah,
#endif
					  struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int emu_deregister_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct emu_device *device = to_emu(device, ib->device);
	struct emu_mr *mr = to_emu(mr, ib);
	int err = emu_execute_simple(device, EMU_DESTROY_MR, mr->number);

	if (err)
		return err;
	free_mr(device, mr);
	return 0;
}

static int append_page(struct ib_mr *ib, u64 address)
{
	struct emu_mr *mr = to_emu(mr, ib);

	if (mr->page_count == mr->max_pages)
		return -ENOMEM;
	mr->pages[mr->page_count++] = address;
	return 0;
}

static int emu_map_mr_sg(struct ib_mr *ib, struct scatterlist *sg, int count, unsigned int *offset)
{
	if (ib->page_size != EMU_PAGE_SIZE)
		return -EINVAL;
	to_emu(mr, ib)->page_count = 0;
	return ib_sg_to_pages(ib, sg, count, offset, append_page);
}

const struct ib_device_ops emu_mr_ops = {
	.alloc_pd = emu_allocate_pd,
	.dealloc_pd = emu_deallocate_pd,
	.get_dma_mr = emu_get_dma_mr,
	.alloc_mr = emu_allocate_mr,
	.reg_user_mr = emu_register_user_mr,
	.dereg_mr = emu_deregister_mr,
	.map_mr_sg = emu_map_mr_sg,
	INIT_RDMA_OBJ_SIZE(ib_pd, emu_pd, ib),
};
