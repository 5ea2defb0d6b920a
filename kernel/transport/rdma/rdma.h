/* SPDX-License-Identifier: GPL-2.0 */
/* The RDMA transport. Other layers reach it through struct rdg_transport_ops. */
#ifndef RDG_RDMA_RDMA_H
#define RDG_RDMA_RDMA_H

int rdg_rdma_init(void);
void rdg_rdma_exit(void);

#endif
