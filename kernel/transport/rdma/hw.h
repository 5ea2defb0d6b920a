/* SPDX-License-Identifier: GPL-2.0 */
/* The verbs that map and post, with the kernel's fault injection in front of each. */
#ifndef RDG_RDMA_HW_H
#define RDG_RDMA_HW_H

#include <linux/bvec.h>
#include <linux/fault-inject.h>
#include <rdma/ib_verbs.h>

/* The memory in @bvec, mapped at DMA address @addr for one device. */
struct rdg_dma_mapping {
	struct bio_vec bvec;
	u64 addr;
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
extern struct fault_attr rdg_fail_device;
#define rdg_rdma_should_fail() should_fail(&rdg_fail_device, 1)
#else
#define rdg_rdma_should_fail() false
#endif

static inline int rdg_rdma_map_page(struct ib_device *device, struct rdg_dma_mapping *dma,
				    enum dma_data_direction dir)
{
	if (rdg_rdma_should_fail())
		return -ENOMEM;
	dma->addr = ib_dma_map_page(device, dma->bvec.bv_page, dma->bvec.bv_offset,
				    dma->bvec.bv_len, dir);
	return ib_dma_mapping_error(device, dma->addr);
}

static inline void rdg_rdma_unmap_page(struct ib_device *device, struct rdg_dma_mapping *dma,
				       enum dma_data_direction dir)
{
	ib_dma_unmap_page(device, dma->addr, dma->bvec.bv_len, dir);
}

static inline int rdg_rdma_post_send(struct ib_qp *qp, const struct ib_send_wr *chain,
				     const struct ib_send_wr **bad_wr)
{
	return rdg_rdma_should_fail() ? -ENOMEM : ib_post_send(qp, chain, bad_wr);
}

static inline int rdg_rdma_post_recv(struct ib_qp *qp, const struct ib_recv_wr *chain)
{
	return rdg_rdma_should_fail() ? -ENOMEM : ib_post_recv(qp, chain, NULL);
}

#endif
