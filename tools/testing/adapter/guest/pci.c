// SPDX-License-Identifier: GPL-2.0
/* Binds to QEMU's ivshmem-doorbell device, whose peer is the adapter process. */
#include <linux/module.h>
#include <linux/rtnetlink.h>

#include "driver.h"

#define IVSHMEM_DEVICE_ID	0x1110
#define REGISTER_BAR		0
#define REGION_BAR		2

static void free_device(void *data)
{
	struct emu_device *device = data;

	xa_destroy(&device->qps.array);
	xa_destroy(&device->cqs.array);
	xa_destroy(&device->mrs.array);
	ib_dealloc_device(&device->ib);
}

static struct emu_device *allocate_device(struct pci_dev *pci)
{
	struct emu_device *device = ib_alloc_device(emu_device, ib);

	if (!device)
		return NULL;
	device->pci = pci;
	spin_lock_init(&device->post_lock);
	mutex_init(&device->command_lock);
	init_waitqueue_head(&device->command_wait);
	xa_init_flags(&device->qps.array, XA_FLAGS_ALLOC);
	xa_init_flags(&device->cqs.array, XA_FLAGS_ALLOC);
	xa_init_flags(&device->mrs.array, XA_FLAGS_ALLOC);
	pci_set_drvdata(pci, device);
	return devm_add_action_or_reset(&pci->dev, free_device, device) ? NULL : device;
}

static int map_device(struct emu_device *device)
{
	struct pci_dev *pci = device->pci;
	int err = pcim_enable_device(pci);

	if (err)
		return err;
	err = dma_set_mask_and_coherent(&pci->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(&pci->dev, SZ_1G);
	pci_set_master(pci);
	device->registers = pcim_iomap(pci, REGISTER_BAR, 0);
	if (!device->registers)
		return -ENOMEM;
	device->shared = devm_memremap(&pci->dev, pci_resource_start(pci, REGION_BAR),
				       pci_resource_len(pci, REGION_BAR), MEMREMAP_WB);
	return PTR_ERR_OR_ZERO(device->shared);
}

/* The port comes up only now, so that ib_core cannot miss a change of its state. */
static void start_events(struct emu_device *device)
{
	rtnl_lock();
	WRITE_ONCE(device->is_registered, true);
	emu_update_port(device);
	rtnl_unlock();
}

/* The port stays up, so that clients can still disconnect from their peers. */
static void stop_events(struct emu_device *device)
{
	rtnl_lock();
	WRITE_ONCE(device->is_registered, false);
	rtnl_unlock();
	emu_synchronize_interrupts(device);
}

static int start_device(struct emu_device *device)
{
	int err = emu_execute_simple(device, EMU_RESET, 0);

	if (err)
		return err;
	/* rdgram bench reads this, to mark its figures as emulated. */
	strscpy(device->ib.node_desc, "rdgram emulated adapter", sizeof(device->ib.node_desc));
	err = emu_register_device(device);
	if (err)
		return err;
	start_events(device);
	return 0;
}

static int emu_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct emu_device *device = allocate_device(pci);
	int err;

	if (!device)
		return -ENOMEM;
	err = map_device(device);
	if (err)
		return err;
	err = emu_request_interrupts(device);
	if (err)
		return err;
	return start_device(device);
}

static void emu_remove(struct pci_dev *pci)
{
	struct emu_device *device = pci_get_drvdata(pci);

	stop_events(device);
	ib_unregister_device(&device->ib);
	emu_untrack_netdev(device);
	WARN(!xa_empty(&device->qps.array) || !xa_empty(&device->cqs.array) ||
	     !xa_empty(&device->mrs.array), "a client has leaked a QP, CQ or MR");
	emu_execute_simple(device, EMU_RESET, 0);
}

static const struct pci_device_id emu_pci_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, IVSHMEM_DEVICE_ID) },
	{}
};

static struct pci_driver emu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = emu_pci_ids,
	.probe = emu_probe,
	.remove = emu_remove,
};
module_pci_driver(emu_driver);

MODULE_DESCRIPTION("Driver for the emulated RDMA adapter of rdgram's lab");
MODULE_LICENSE("GPL");
