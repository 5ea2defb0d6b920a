/* SPDX-License-Identifier: GPL-2.0 */
/* The state of an RDMA connection, and the functions that this transport's files share. */
#ifndef RDG_RDMA_CONN_H
#define RDG_RDMA_CONN_H

#include <linux/list.h>
#include <linux/irq_poll.h>
#include <linux/semaphore.h>
#include <rdma/rdma_cm.h>

#include "base/pins.h"
#include "peer/transport.h"
#include "transport/rdma/hw.h"

#define RDG_MAX_SGES		32
#define RDG_POLL_BATCH		16
#define RDG_MAX_CHUNK_PAGES	(DIV_ROUND_UP(RDG_MAX_CHUNK, PAGE_SIZE) + 1)
/* Send queue entries reserved for transfers, and rdma_rw contexts that may need an MR. */
#define RDG_MAX_TRANSFER_WRS	40
#define RDG_MAX_RW_CTXS		8

/**
 * struct rdg_rdma_device - The module's state for an RDMA device.
 * @node: Entry in the list of devices.
 * @device: The device.
 * @conns: The connections that hold resources of @device.
 * @event_handler: Receives its port and GID events.
 * @setup_sem: Held while a queue pair is created.
 * @max_inline: The most inline data that it is not known to refuse, in bytes.
 * @uses_bounce_buffers: Its DMA goes through swiotlb, a small pool that all devices share.
 * @port_scheds: The class scheduler of each port, indexed by port number.
 *
 * devices_lock in device.c guards @node and @conns. @max_inline is learned from refusals,
 * with no lock. The removal of @device frees this once @conns is empty.
 */
struct rdg_rdma_device {
	struct list_head node;
	struct ib_device *device;
	struct list_head conns;
	struct ib_event_handler event_handler;
	struct semaphore setup_sem;
	u32 max_inline;
	bool uses_bounce_buffers;
	struct rdg_port_sched port_scheds[];
};

/* A queue pair, and the completion queue of both its send and its receive queue. */
struct rdg_rdma_queues {
	struct ib_qp *qp;
	struct ib_cq *cq;
	u32 send_depth;
};

/* A buffer for one frame. It stays DMA-mapped until it is resized or freed. */
struct rdg_ring_buffer {
	struct list_head node;
	struct rdg_dma_mapping dma;
};

/**
 * struct rdg_ring - The frame buffers of a connection's send or receive queue.
 * @posted: Buffers in use, in the order in which they complete.
 * @free_list: Unused buffers.
 * @count: Number of buffers on those two lists.
 * @detached: Receive buffers that were shared with a socket, and may still be, oldest first.
 * @nr_detached: Number of buffers on @detached.
 * @min_count: Number of short buffers that are not charged to the ring_bytes setting.
 * @depth: Maximum for @count.
 * @entry_size: Size of the struct that has a &struct rdg_ring_buffer as its first member.
 * @next_resize_jiffies: Earliest time at which a buffer may be resized.
 * @next_release_jiffies: Earliest time at which unshared buffers of @detached are freed again.
 * @needs_page: The ring could not grow, and tries again only from the connection's ring_work.
 * @spare_page: What ring_work has allocated for the next buffer, or NULL.
 */
struct rdg_ring {
	struct list_head posted;
	struct list_head free_list;
	u32 count;
	struct list_head detached;
	u32 nr_detached;
	u32 min_count;
	u32 depth;
	size_t entry_size;
	unsigned long next_resize_jiffies;
	unsigned long next_release_jiffies;
	bool needs_page;
	struct page *spare_page;
};

/**
 * struct rdg_transfer_state - The transfers that a connection executes as the target.
 * @pending: Transfers that are not mapped yet.
 * @prepared: Transfers that are mapped, and wait to be posted.
 * @posted: Transfers on the send queue.
 * @count: Number of transfers on the three lists.
 * @nr_posted_wrs: Number of work requests that @posted takes.
 * @unreported_channels: Bitmap of channels whose results are held back to share a frame.
 * @draining: The connection closed with transfers left, and is counted in the peer's
 *	nr_draining_conns.
 * @prepare_work: Maps the transfers on @pending, and moves them to @prepared.
 */
struct rdg_transfer_state {
	struct list_head pending;
	struct list_head prepared;
	struct list_head posted;
	u32 count;
	u32 nr_posted_wrs;
	u32 unreported_channels;
	bool draining;
	struct work_struct prepare_work;
};

/**
 * struct rdg_rdma_admission - The admission state of an outgoing connection attempt.
 * @attempt: The protocol's state.
 * @user: A reference to the user that owns the queue of @attempt, or NULL.
 * @timer: Expires if the connection request gets no reply.
 *
 * admission_lock in admission.c guards @attempt, and the peer's lock guards @user.
 */
struct rdg_rdma_admission {
	struct rdg_attempt attempt;
	struct rdg_user *user;
	struct timer_list timer;
};

/**
 * struct rdg_rdma_conn - A connection over a reliable connected (RC) queue pair.
 * @rcu: Defers freeing.
 * @conn: The protocol's state.
 * @peer: The peer that the connection belongs to.
 * @queues: The queue pair and its completion queue.
 * @tx_ring: Send buffers.
 * @rx_ring: Receive buffers.
 * @send_chain: Work requests that the next doorbell posts.
 * @send_chain_tail: The last next pointer of @send_chain.
 * @send_chain_error: A negative errno if @send_chain must not be posted, or 0.
 * @nr_zerocopy_sges: Number of fragments of user memory in posted frames.
 * @solicited_only: The CQ is armed for received frames, but not for send completions.
 * @mr_pool: MRs for the operations that this end initiates. NULL until the first one.
 * @transfers: The transfers that this end executes as the target.
 * @device: The RDMA device, once attached.
 * @rdev: The state for @device.
 * @pd: A protection domain for this connection alone.
 * @max_sges: Maximum number of SGEs in a frame's work request.
 * @max_inline: Maximum length of a frame that is sent inline, in bytes.
 * @poller: Polls the CQ after an interrupt.
 * @wcs: The batch of completions that is being handled.
 * @local: Local address, with port 0.
 * @remote: Remote address, with port 0.
 * @cm_id: The connection manager's ID, or NULL before address resolution or once rdma_cm
 *	has destroyed it.
 * @initiator_depth: Maximum number of outstanding outgoing RDMA READs. On the accepting
 *	side, it is clamped to the value in the connection request.
 * @responder_resources: The same for incoming RDMA READs.
 * @is_resolving_route: A route event is due for @cm_id. Guarded by the peer's lock.
 * @connect_thread: The thread that calls rdma_connect() on iWARP, or NULL.
 * @connect_done: Completed when the connection request has succeeded or failed.
 * @admission: The state of an outgoing attempt in admission.c.
 * @device_node: Entry in the connection list of @device, under devices_lock in device.c.
 * @setup_work: Runs rdg_rdma_setup_conn().
 * @mr_pool_work: Allocates @mr_pool, and replaces the MRs that cannot be invalidated.
 * @ring_work: Allocates buffers that an atomic allocation could not provide.
 * @teardown_work: Releases all resources, and frees this struct.
 *
 * @setup_work creates the queues and the rings, and has exclusive access to them until it
 * sets @conn.has_queues. From then on the peer's lock guards them: its holder may post and
 * poll until the connection is closed.
 *
 * A connection that has been started is freed in only one way: once it is closed, and not
 * @is_resolving_route, @teardown_work is queued, which waits for all other users to finish.
 */
struct rdg_rdma_conn {
	struct rcu_head rcu;
	struct rdg_conn conn;
	struct rdg_peer *peer;
	struct rdg_rdma_queues queues;
	struct rdg_ring tx_ring;
	struct rdg_ring rx_ring;
	struct ib_send_wr *send_chain;
	struct ib_send_wr **send_chain_tail;
	int send_chain_error;
	u32 nr_zerocopy_sges;
	bool solicited_only;
	struct rdg_mr_pool *mr_pool;
	struct rdg_transfer_state transfers;
	struct ib_device *device;
	struct rdg_rdma_device *rdev;
	struct ib_pd *pd;
	u32 max_sges;
	u32 max_inline;
	struct irq_poll poller;
	struct ib_wc wcs[RDG_POLL_BATCH];

	struct rdg_addr local;
	struct rdg_addr remote;
	struct rdma_cm_id *cm_id;
	u8 initiator_depth;
	u8 responder_resources;
	bool is_resolving_route;
	struct task_struct *connect_thread;
	struct completion connect_done;
	struct rdg_rdma_admission admission;
	struct list_head device_node;
	struct work_struct setup_work;
	struct work_struct mr_pool_work;
	struct delayed_work ring_work;
	struct work_struct teardown_work;
};

static inline struct rdg_rdma_conn *rdg_conn_to_rdma(const struct rdg_conn *conn)
{
	return container_of(conn, struct rdg_rdma_conn, conn);
}

static inline bool rdg_rdma_is_open(const struct rdg_rdma_conn *rconn)
{
	lockdep_assert_held(&rconn->peer->lock);
	return rconn->conn.state != RDG_CONN_CLOSED;
}

static inline u8 *rdg_rdma_get_buffer_data(const struct rdg_ring_buffer *buffer)
{
	return page_address(buffer->dma.bvec.bv_page);
}

static inline u32 rdg_rdma_get_buffer_len(const struct rdg_ring_buffer *buffer)
{
	return buffer->dma.bvec.bv_len;
}

/* conn.c */
extern const struct rdg_transport_ops rdg_rdma_ops;
struct rdg_conn *rdg_rdma_alloc_conn(struct rdg_peer *peer, const struct rdg_addr *local,
				     const struct rdg_addr *remote);
void rdg_rdma_free_conn(struct rdg_rdma_conn *rconn);
void rdg_rdma_schedule_teardown(struct rdg_rdma_conn *rconn);
void rdg_rdma_fail_conn(struct rdg_rdma_conn *rconn, int error);

/* accept.c */
int rdg_rdma_handle_connect_request(struct rdma_cm_id *id, const struct rdma_conn_param *param);

/* admission.c */
void rdg_rdma_init_host_admission(void);
void rdg_rdma_init_admission(struct rdg_rdma_admission *admission);
void rdg_rdma_request_admission(struct rdg_rdma_conn *rconn);
void rdg_rdma_start_admission_timer(struct rdg_rdma_conn *rconn);
void rdg_rdma_end_admission(struct rdg_rdma_conn *rconn);

/* connect.c */
extern u16 rdg_cm_port;
void rdg_rdma_setup_conn(struct work_struct *work);
int rdg_rdma_handle_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event);
void rdg_rdma_disconnect(struct rdg_rdma_conn *rconn);
void rdg_rdma_copy_hello(struct rdg_wire_hello *hello, const void *data, size_t len);

/* device.c */
int rdg_rdma_find_port(struct net *net, int ifindex, const struct rdg_addr *addr,
		       struct rdg_port_id *port);
bool rdg_rdma_has_iwarp_device(bool include_siw);
bool rdg_rdma_is_gid_valid(const struct ib_gid_attr *gid);
int rdg_rdma_attach_device(struct rdg_rdma_conn *rconn);
void rdg_rdma_detach_device(struct rdg_rdma_conn *rconn);
void rdg_rdma_set_bound_interface(struct rdma_cm_id *id, struct rdg_l3_domain domain,
				  const struct rdg_addr *local);
u8 rdg_rdma_get_mtu_limit(struct rdma_cm_id *id);

/* frwr.c */
int rdg_rdma_fill_sg(const struct ib_device *device, struct scatterlist *sg, struct rdg_pins *pins,
		     u64 offset, u32 len);
bool rdg_rdma_prepare_mrs(const struct rdg_conn *conn);
u32 rdg_rdma_get_segment_len(const struct rdg_conn *conn, struct rdg_op *op, u64 offset,
			     u32 max_len);
void rdg_rdma_register_mr(struct rdg_conn *conn, u32 channel, const struct rdg_chunk *chunk,
			  struct rdg_rdma_segment *segment);
void rdg_rdma_invalidate_mr(struct rdg_conn *conn, u32 channel);
void rdg_rdma_handle_refused_invalidation(struct rdg_rdma_conn *rconn, struct ib_send_wr *wr);
void rdg_rdma_update_mr_pool(struct work_struct *work);
void rdg_rdma_destroy_mr_pool(struct rdg_rdma_conn *rconn);

/* listen.c */
struct rdg_listener *rdg_rdma_create_listener(struct net *net);
int rdg_rdma_update_listener(struct rdg_listener *listener);
void rdg_rdma_destroy_listener(struct rdg_listener *listener);

/* queue.c */
void rdg_rdma_poll(struct rdg_conn *conn);
int rdg_rdma_create_queues(struct rdg_rdma_conn *rconn);
void rdg_rdma_destroy_queues(struct rdg_rdma_conn *rconn);
void rdg_rdma_flush_send_queue(struct rdg_rdma_conn *rconn);
void rdg_rdma_drain_cq(struct rdg_rdma_conn *rconn);
void rdg_rdma_arm_cq_all(struct rdg_rdma_conn *rconn);

/* ring.c */
void rdg_rdma_init_ring(struct rdg_ring *ring, u32 min_count);
int rdg_rdma_grow_ring(struct rdg_rdma_conn *rconn, struct rdg_ring *ring, gfp_t gfp);
struct rdg_ring_buffer *rdg_rdma_acquire_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring *ring,
						bool is_long);
bool rdg_rdma_prepare_detach(struct rdg_rdma_conn *rconn);
void rdg_rdma_detach_buffer(struct rdg_rdma_conn *rconn, struct rdg_ring_buffer *buffer);
void rdg_rdma_release_detached_buffers(struct rdg_rdma_conn *rconn);
void rdg_rdma_release_unshared_buffers(struct rdg_rdma_conn *rconn);
void rdg_rdma_supply_rings(struct work_struct *work);
void rdg_rdma_trim_ring(struct rdg_rdma_conn *rconn, struct rdg_ring *ring, u32 max_count);

/* receive.c */
int rdg_rdma_create_rx_ring(struct rdg_rdma_conn *rconn);
void rdg_rdma_destroy_rx_ring(struct rdg_rdma_conn *rconn);
int rdg_rdma_refill_rx_ring(struct rdg_rdma_conn *rconn);
void rdg_rdma_complete_recv(struct rdg_rdma_conn *rconn, u32 len);

/* rxe.c */
bool rdg_rdma_can_use_namespace(const struct rdma_cm_id *id);
bool rdg_rdma_can_send_cm_packet(const struct rdg_rdma_conn *rconn);
void rdg_rdma_wait_for_cm_path(const struct rdg_rdma_conn *rconn);
void rdg_rdma_flush_cq_tasklets(const struct ib_device *device);

/* transfer.c */
int rdg_rdma_queue_transfer(struct rdg_conn *conn, u32 channel, struct rdg_region *region,
			    const struct rdg_op_request *request,
			    const struct rdg_rdma_segment *segment);
bool rdg_rdma_uses_region(const struct rdg_conn *conn, const struct rdg_region *region);
void rdg_rdma_init_transfers(struct rdg_transfer_state *transfers);
void rdg_rdma_start_transfers(struct rdg_rdma_conn *rconn);
void rdg_rdma_mark_draining(struct rdg_rdma_conn *rconn);
void rdg_rdma_stop_transfers(struct rdg_rdma_conn *rconn);
void rdg_rdma_destroy_transfers(struct rdg_rdma_conn *rconn);

/* transmit.c */
void rdg_rdma_chain_send_wrs(struct rdg_rdma_conn *rconn, struct ib_send_wr *wrs);
int rdg_rdma_create_tx_ring(struct rdg_rdma_conn *rconn);
void rdg_rdma_destroy_tx_ring(struct rdg_rdma_conn *rconn);
int rdg_rdma_begin_transmit(struct rdg_conn *conn);
struct rdg_frame *rdg_rdma_alloc_frame(struct rdg_conn *conn, bool is_long);
u32 rdg_rdma_write_payload(struct rdg_frame *frame, struct rdg_msg *msg, u32 offset, u32 len);
void rdg_rdma_queue_frame(struct rdg_conn *conn, struct rdg_frame *frame);
int rdg_rdma_end_transmit(struct rdg_conn *conn);
bool rdg_rdma_is_send_irq_needed(const struct rdg_rdma_conn *rconn);
void rdg_rdma_complete_send(struct rdg_rdma_conn *rconn);

#endif
