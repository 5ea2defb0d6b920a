// SPDX-License-Identifier: GPL-2.0
/*
 * The raw RC verbs transport, as an upper bound. Each datagram is one SEND between rings that
 * are registered once, with no copy. Small sends are inline, and only some are signaled. Like
 * the sockets, it blocks on completion events: busy polling would starve a software device.
 *
 * A receive is always posted before its SEND arrives. For requests, the window guarantees
 * that. A sink sends an empty datagram as a credit for each quarter of its ring that it
 * reposts.
 *
 * Remote memory uses the device's READ, WRITE and FETCH_ADD on the target's send ring.
 */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <rdma/rdma_verbs.h>

#include "transport.h"
#include "verbs-cm.h"

constexpr int MIN_DEPTH = 4;
constexpr int PREFERRED_INLINE_BYTES = 256;

struct ring {
	char *slots;
	size_t size, stride;
	struct ibv_mr *mr;
	__u64 posted, completed;
	bool armed;
};

struct verbs_endpoint {
	struct endpoint base;
	struct cm cm;
	struct ring tx, rx;
	unsigned int depth, quarter_depth;	/* the same at both ends */
	unsigned int max_inline;
	__u64 credits_sent;
};

static struct verbs_endpoint *to_verbs(struct endpoint *ep)
{
	return (struct verbs_endpoint *)ep;
}

static char *get_slot(const struct verbs_endpoint *v, const struct ring *ring, __u64 seq)
{
	return ring->slots + seq % v->depth * ring->stride;
}

/*
 * Wait for completions on @cq, and return their number. @ring->armed avoids rearming the CQ,
 * which is a system call.
 */
static int wait_for_completions(struct ring *ring, struct ibv_cq *cq, struct ibv_wc wcs[MAX_BATCH])
{
	void *context;
	int count;

	while (!(count = ibv_poll_cq(cq, MAX_BATCH, wcs))) {
		if (!ring->armed) {
			if (ibv_req_notify_cq(cq, 0))
				return -EIO;
		} else {
			if (ibv_get_cq_event(cq->channel, &cq, &context))
				return -errno;
			ibv_ack_cq_events(cq, 1);
		}
		ring->armed = !ring->armed;
	}
	if (count < 0)
		return -EIO;
	for (int i = 0; i < count; i++)
		if (wcs[i].status != IBV_WC_SUCCESS)
			return -ECOMM;
	ring->completed = wcs[count - 1].wr_id + 1;
	return count;
}

static int refill_receives(struct verbs_endpoint *v)
{
	struct ring *rx = &v->rx;

	for (; rx->posted < rx->completed + v->depth; rx->posted++) {
		/* siw rejects a receive without a buffer. */
		struct ibv_sge sge = {
			(uintptr_t)get_slot(v, rx, rx->posted), MAX(rx->size, 1), rx->mr->lkey
		};
		struct ibv_recv_wr wr = { .wr_id = rx->posted, .sg_list = &sge, .num_sge = 1 };
		struct ibv_recv_wr *bad_wr;
		int err;

		err = ibv_post_recv(v->cm.id->qp, &wr, &bad_wr);
		if (err)
			return -err;
	}
	return 0;
}

/* Wait until the sink has a receive posted. Each credit grants a quarter of its ring. */
static int wait_for_credit(struct verbs_endpoint *v)
{
	struct ibv_wc wcs[MAX_BATCH];
	int err;

	if (v->tx.posted < v->depth + v->rx.completed * v->quarter_depth)
		return 0;
	err = wait_for_completions(&v->rx, v->cm.id->recv_cq, wcs);
	return err < 0 ? err : refill_receives(v);
}

static int verbs_get_tx_buffer(struct endpoint *ep, void **buffer)
{
	struct verbs_endpoint *v = to_verbs(ep);
	struct ibv_wc wcs[MAX_BATCH];
	int err = ep->config.role == ROLE_SOURCE ? wait_for_credit(v) : 0;

	if (!err && v->tx.posted - v->tx.completed == v->depth)
		err = wait_for_completions(&v->tx, v->cm.id->send_cq, wcs);
	*buffer = get_slot(v, &v->tx, v->tx.posted);
	return MIN(err, 0);
}

static void set_remote_operation(const struct verbs_endpoint *v, struct ibv_send_wr *wr)
{
	enum operation operation = v->base.config.operation;

	wr->send_flags = IBV_SEND_SIGNALED;
	if (operation == REMOTE_ADD) {
		wr->opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
		wr->wr.atomic.remote_addr = be64toh(v->cm.remote.addr);
		wr->wr.atomic.rkey = be64toh(v->cm.remote.rkey);
		wr->wr.atomic.compare_add = 1;
	} else {
		wr->opcode = operation == REMOTE_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
		wr->wr.rdma.remote_addr = be64toh(v->cm.remote.addr);
		wr->wr.rdma.rkey = be64toh(v->cm.remote.rkey);
	}
}

static int verbs_send(struct endpoint *ep)
{
	struct verbs_endpoint *v = to_verbs(ep);
	struct ring *tx = &v->tx;
	struct ibv_sge sge = { (uintptr_t)get_slot(v, tx, tx->posted), tx->size, tx->mr->lkey };
	struct ibv_send_wr wr = {
		.wr_id = tx->posted++,
		.sg_list = &sge,
		.num_sge = tx->size > 0,
		.opcode = IBV_WR_SEND,
	};
	struct ibv_send_wr *bad_wr;

	if (tx->size <= v->max_inline)
		wr.send_flags |= IBV_SEND_INLINE;
	if (tx->posted % v->quarter_depth == 0)
		wr.send_flags |= IBV_SEND_SIGNALED;
	if (is_remote(ep->config.operation))
		set_remote_operation(v, &wr);
	return -ibv_post_send(v->cm.id->qp, &wr, &bad_wr);
}

static int grant_credit(struct verbs_endpoint *v)
{
	void *unused;

	for (; v->credits_sent < v->rx.completed / v->quarter_depth; v->credits_sent++) {
		int err = verbs_get_tx_buffer(&v->base, &unused);

		if (!err)
			err = verbs_send(&v->base);
		if (err)
			return err;
	}
	return 0;
}

static int verbs_receive(struct endpoint *ep, struct datagram batch[MAX_BATCH])
{
	struct verbs_endpoint *v = to_verbs(ep);
	struct ibv_wc wcs[MAX_BATCH];
	bool remote = is_remote(ep->config.operation);
	struct ring *ring = remote ? &v->tx : &v->rx;
	int err = refill_receives(v);
	int count;

	if (!err && ep->config.role == ROLE_SINK)
		err = grant_credit(v);
	if (err)
		return err;
	count = wait_for_completions(ring, remote ? v->cm.id->send_cq : v->cm.id->recv_cq, wcs);
	for (int i = 0; i < count; i++)
		batch[i] = (struct datagram){ get_slot(v, ring, wcs[i].wr_id), wcs[i].byte_len };
	return count;
}

static unsigned int choose_depth(const struct endpoint_config *config)
{
	if (is_remote(config->operation))
		return config->window;
	/* A full window can arrive while the caller still uses the previous batch. */
	if (config->role == ROLE_INITIATOR || config->role == ROLE_RESPONDER)
		return MAX(2 * config->window, MIN_DEPTH);
	return get_ring_depth(MAX(config->tx_size, config->rx_size));
}

static bool has_atomics(struct ibv_context *device)
{
	struct ibv_device_attr attr;

	return !ibv_query_device(device, &attr) && attr.atomic_cap != IBV_ATOMIC_NONE;
}

static int verbs_open(struct endpoint *ep, struct error_message *error)
{
	struct verbs_endpoint *v = to_verbs(ep);

	v->depth = choose_depth(&ep->config);
	v->quarter_depth = v->depth / 4;
	if (cm_open(&v->cm, &ep->config.local, error))
		return -1;
	ep->port = ntohs(rdma_get_src_port(v->cm.id));
	if (ep->config.operation == REMOTE_ADD && !has_atomics(v->cm.id->verbs))
		return set_error(error, "the device has no atomics");
	if (ep->config.role != ROLE_SOURCE && ep->config.role != ROLE_INITIATOR)
		return cm_listen(&v->cm, error);
	return 0;
}

/* librdmacm creates a completion queue and a channel for each direction. */
static int create_qp(struct verbs_endpoint *v, unsigned int max_inline)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap.max_send_wr = v->depth,
		.cap.max_recv_wr = v->depth,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = max_inline,
	};

	v->max_inline = max_inline;
	return rdma_create_qp(v->cm.id, nullptr, &attr);
}

/* On iWARP, the local buffer of a READ also needs remote write access. */
static int get_remote_access_flags(const struct endpoint_config *config)
{
	if (!is_remote(config->operation))
		return 0;
	if (config->operation == REMOTE_ADD)
		return IBV_ACCESS_REMOTE_ATOMIC;
	return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
}

static int create_ring(struct verbs_endpoint *v, struct ring *ring, size_t size, int access)
{
	size_t bytes;

	ring->size = size;
	ring->stride = roundup(MAX(size, 1), 64);
	bytes = roundup(v->depth * ring->stride, 4096);
	ring->slots = aligned_alloc(4096, bytes);
	if (ring->slots)
		ring->mr = ibv_reg_mr(v->cm.id->pd, ring->slots, bytes,
				      IBV_ACCESS_LOCAL_WRITE | access);
	return ring->mr ? 0 : -1;
}

static void destroy_ring(struct ring *ring)
{
	if (ring->mr)
		rdma_dereg_mr(ring->mr);
	free(ring->slots);
}

static int verbs_connect(struct endpoint *ep, const struct rdgram_addr *peer,
			 struct error_message *error)
{
	struct verbs_endpoint *v = to_verbs(ep);

	if (cm_resolve_peer(&v->cm, peer, error))
		return -1;
	/* The inline limit cannot be queried, so try decreasing sizes. */
	if (create_qp(v, PREFERRED_INLINE_BYTES) && create_qp(v, PREFERRED_INLINE_BYTES / 4) &&
	    create_qp(v, 0))
		return set_error(error, "rdma_create_qp: %m");
	if (create_ring(v, &v->tx, ep->config.tx_size, get_remote_access_flags(&ep->config)) ||
	    create_ring(v, &v->rx, ep->config.rx_size, 0))
		return set_error(error, "cannot register memory: %m; see 'ulimit -l'");
	v->cm.local.addr = htobe64((uintptr_t)get_slot(v, &v->tx, 0));
	v->cm.local.rkey = htobe64(v->tx.mr->rkey);
	for (unsigned int i = 0; i < v->depth; i++)
		memcpy(get_slot(v, &v->tx, i), ep->config.tx_fill, v->tx.size);
	if (refill_receives(v))
		return set_error(error, "cannot post receives");
	return cm_establish(&v->cm, error);
}

static void verbs_close(struct endpoint *ep)
{
	struct verbs_endpoint *v = to_verbs(ep);

	if (v->cm.id && v->cm.id->qp) {
		rdma_disconnect(v->cm.id);
		rdma_destroy_qp(v->cm.id);
	}
	destroy_ring(&v->tx);
	destroy_ring(&v->rx);
	cm_close(&v->cm);
}

const struct transport verbs_transport = {
	.name = "verbs",
	.title = "verbs",
	.max_size = RDGRAM_MAX_DATAGRAM,
	.unsupported[SEND_FOR_READ ... SEND_FOR_WRITE] = "it registers its memory only once",
	.endpoint_size = sizeof(struct verbs_endpoint),
	.open = verbs_open,
	.connect = verbs_connect,
	.close = verbs_close,
	.get_tx_buffer = verbs_get_tx_buffer,
	.send = verbs_send,
	.receive = verbs_receive,
};
