// SPDX-License-Identifier: GPL-2.0
/* Creates and connects RC queue pairs on one port, without a connection manager. */
#include <linux/iopoll.h>
#include <rdma/ib_cache.h>

#include "endpoint.h"

#define PORT			1
#define ACK_TIMEOUT_4_MS	10
#define RETRY_COUNT		2
#define LOCAL_TIMEOUT_MS	5000

static void record_event(struct ib_event *event, void *context)
{
	struct endpoint *endpoint = context;

	set_bit(event->event, &endpoint->events);
}

static int create_queues(struct endpoint *endpoint)
{
	struct ib_cq_init_attr cq_attr = { .cqe = endpoint->cq_size };
	struct ib_qp_init_attr attr = {
		.event_handler = record_event,
		.qp_context = endpoint,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, endpoint->max_sges, 1, MESSAGE_SIZE },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};

	endpoint->cq = ib_create_cq(endpoint->device, NULL, record_event, endpoint, &cq_attr);
	if (IS_ERR(endpoint->cq))
		return PTR_ERR(endpoint->cq);
	attr.send_cq = endpoint->cq;
	attr.recv_cq = endpoint->cq;
	endpoint->qp = ib_create_qp(endpoint->pd, &attr);
	return PTR_ERR_OR_ZERO(endpoint->qp);
}

int create_endpoint(struct endpoint *endpoint, struct ib_device *device)
{
	endpoint->device = device;
	endpoint->buffer = dma_alloc_coherent(device->dma_device, PAGE_SIZE,
					      &endpoint->buffer_address, GFP_KERNEL);
	if (!endpoint->buffer)
		return -ENOMEM;
	endpoint->pd = ib_alloc_pd(device, 0);
	if (IS_ERR(endpoint->pd))
		return PTR_ERR(endpoint->pd);
	endpoint->mr = ib_alloc_mr(endpoint->pd, IB_MR_TYPE_MEM_REG, 1);
	if (IS_ERR(endpoint->mr))
		return PTR_ERR(endpoint->mr);
	return create_queues(endpoint);
}

void destroy_endpoint(struct endpoint *endpoint)
{
	if (!IS_ERR_OR_NULL(endpoint->qp))
		ib_destroy_qp(endpoint->qp);
	if (!IS_ERR_OR_NULL(endpoint->cq))
		ib_destroy_cq(endpoint->cq);
	if (!IS_ERR_OR_NULL(endpoint->mr))
		ib_dereg_mr(endpoint->mr);
	if (!IS_ERR_OR_NULL(endpoint->pd))
		ib_dealloc_pd(endpoint->pd);
	if (endpoint->buffer)
		dma_free_coherent(endpoint->device->dma_device, PAGE_SIZE, endpoint->buffer,
				  endpoint->buffer_address);
}

static int get_own_address(struct ib_device *device, struct rdma_ah_attr *address)
{
	const struct ib_gid_attr *gid;
	struct ib_port_attr port;
	int err = ib_query_port(device, PORT, &port);

	if (err)
		return err;
	address->type = rdma_ah_find_type(device, PORT);
	rdma_ah_set_port_num(address, PORT);
	rdma_ah_set_dlid(address, port.lid);
	if (!rdma_protocol_roce(device, PORT))
		return 0;
	gid = rdma_get_gid_attr(device, PORT, 0);
	if (IS_ERR(gid))
		return PTR_ERR(gid);
	rdma_ah_set_grh(address, NULL, 0, gid->index, 1, 0);
	rdma_ah_set_dgid_raw(address, (void *)gid->gid.raw);
	err = rdma_read_gid_l2_fields(gid, NULL, address->roce.dmac);
	rdma_put_gid_attr(gid);
	return err;
}

/* Move the QP of @endpoint through each state up to its @state. */
int connect_endpoint(struct endpoint *endpoint, const struct endpoint *peer)
{
	static const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			       IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		[IB_QPS_RTS] = IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
			       IB_QP_MAX_QP_RD_ATOMIC,
	};
	struct ib_qp_attr attr = {
		.port_num = PORT,
		.pkey_index = endpoint->pkey_index,
		.qp_access_flags = endpoint->qp_access,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp->qp_num,
		.max_dest_rd_atomic = endpoint->read_depth,
		.max_rd_atomic = 1,
		.min_rnr_timer = IB_RNR_TIMER_001_28,
		.timeout = ACK_TIMEOUT_4_MS,
		.retry_cnt = RETRY_COUNT,
		.rnr_retry = RETRY_COUNT,
	};
	int err = get_own_address(endpoint->device, &attr.ah_attr);

	while (!err && attr.qp_state < min(endpoint->state, IB_QPS_RTS)) {
		attr.qp_state++;
		err = ib_modify_qp(endpoint->qp, &attr, IB_QP_STATE | masks[attr.qp_state]);
	}
	return err;
}

/* Returns the status of the next completion, or NO_COMPLETION after @timeout_ms. */
int wait_for_completion_status(struct endpoint *endpoint, unsigned int timeout_ms)
{
	struct ib_wc wc;
	int count;

	if (read_poll_timeout(ib_poll_cq, count, count > 0, USEC_PER_MSEC,
			      timeout_ms * USEC_PER_MSEC, false, endpoint->cq, 1, &wc))
		return NO_COMPLETION;
	return wc.status;
}

static int execute_local_request(struct endpoint *endpoint, const struct ib_send_wr *wr)
{
	int err = ib_post_send(endpoint->qp, wr, NULL);

	if (err)
		return err;
	return wait_for_completion_status(endpoint, LOCAL_TIMEOUT_MS) ? -EIO : 0;
}

/* Register MESSAGE_SIZE bytes. Returns -EIO if the request completes with an error. */
int register_buffer(struct endpoint *endpoint, unsigned int access)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = endpoint->mr,
		.key = endpoint->mr->rkey,
		.access = access,
	};
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = endpoint->buffer_address;
	sg_dma_len(&sg) = MESSAGE_SIZE;
	if (ib_map_mr_sg(endpoint->mr, &sg, 1, NULL, PAGE_SIZE) != 1)
		return -EINVAL;
	return execute_local_request(endpoint, &wr.wr);
}

int invalidate_buffer(struct endpoint *endpoint)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = endpoint->mr->rkey,
	};

	return execute_local_request(endpoint, &wr);
}
