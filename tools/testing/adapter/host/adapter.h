/* SPDX-License-Identifier: GPL-2.0 */
/* The adapter process's objects. It has one thread, so none of them needs a lock. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include <infiniband/verbs.h>
#include <stdint.h>
#include <sys/queue.h>

#include "../interface.h"

#define NEVER		UINT64_MAX
#define NS_PER_US	UINT64_C(1000)
#define NS_PER_MS	UINT64_C(1000000)
#define NS_PER_SECOND	UINT64_C(1000000000)

/* For the memory that a guest accesses concurrently. */
#define load_acquire(pointer)		__atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define store_release(pointer, value)	__atomic_store_n(pointer, value, __ATOMIC_RELEASE)

/* A fetched work request. Freed when it completes, or when its QP is reset or destroyed. */
struct request {
	STAILQ_ENTRY(request) node;
	uint64_t due_ns;		/* of its next transmission, and then of its completion */
	enum ibv_wc_status status;
	uint32_t length;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	bool is_delivered;		/* so a retransmission is only acknowledged */
	struct emu_wqe wqe;
};

STAILQ_HEAD(request_queue, request);
TAILQ_HEAD(qp_list, qp);

/* The cached result of resolve_route(). */
struct route {
	struct port *port;
	unsigned int gid_index;
};

/* Freed by EMU_DESTROY_QP or reset_port(). Other QPs refer to it only by @number. */
struct qp {
	struct port *port;
	struct cq *send_cq;
	struct cq *receive_cq;
	uint32_t number;
	uint32_t pd_number;
	bool is_datagram;
	bool is_established;		/* it has received a packet */
	bool has_late_read;		/* @next_send runs although @state is ERR */
	enum ibv_qp_state state;
	struct emu_qp_attributes attributes;
	struct route route;

	struct request_queue sends;
	struct request_queue receives;
	struct request *next_send;	/* those before it only wait for their due_ns */

	TAILQ_ENTRY(qp) node;
	struct qp_list *list;		/* the scheduler's list that holds @node, if any */
	uint64_t wake_ns;
};

/* Freed by EMU_DESTROY_CQ, which fails while @qp_count is not 0, or by reset_port(). */
struct cq {
	LIST_ENTRY(cq) node;
	struct port *port;
	struct emu_cq_ring *ring;
	uint32_t number;
	uint32_t ring_size;
	uint32_t capacity;
	uint32_t vector;
	uint32_t tail;
	uint32_t solicited_tail;	/* @tail after the last solicited completion */
	unsigned int qp_count;
	bool has_overrun;
};

/* Freed by EMU_DESTROY_MR or reset_port(). Requests refer to it only by key. */
struct mr {
	bool is_valid;
	uint32_t key;
	uint32_t pd_number;
	uint32_t access;
	uint32_t max_pages;		/* 0 for a DMA MR */
	uint64_t address;
	uint64_t length;
	char *pages[];
};

/* A QP's attachment to a multicast group. Freed when the QP detaches or is destroyed. */
struct membership {
	LIST_ENTRY(membership) node;
	struct qp *qp;
	uint8_t gid[16];
};

struct interrupt {
	int fd;
	bool is_pending;
};

/* One guest's device on one rail. Never freed. */
struct port {
	STAILQ_ENTRY(port) node;
	unsigned int guest;
	unsigned int rail;
	unsigned int fabric;		/* only ports of one fabric reach each other */
	char *memory;			/* the guest's RAM */
	size_t memory_size;
	struct emu_shared *shared;
	struct interrupt *interrupts;

	bool has_cable;
	bool is_enabled;		/* by the driver */
	bool has_failed;		/* until the driver resets it */
	bool is_active;			/* see update_port_state() */
	bool is_sa_stopped;
	struct emu_impairment impairment;
	uint64_t busy_until_ns;		/* under a rate limit */

	LIST_HEAD(, cq) cq_list;
	LIST_HEAD(, membership) memberships;
	struct emu_gid gids[EMU_GID_COUNT];
	struct qp *qps[EMU_MAX_OBJECTS];
	struct cq *cqs[EMU_MAX_OBJECTS];
	struct mr *mrs[EMU_MAX_OBJECTS];
};

STAILQ_HEAD(port_list, port);

/* @length bytes from @offset in @pages, or in @base if @pages is null. */
struct segment {
	char *base;
	char *const *pages;
	size_t offset;
	size_t length;
};

/* Memory whose keys have been checked. It is valid until the next command or registration. */
struct buffer {
	size_t length;
	unsigned int count;
	struct segment segments[EMU_MAX_SGES];
};

/* main.c */
extern struct port_list ports;
extern bool is_infiniband;
extern unsigned int vector_count;
extern uint64_t now_ns;
void *allocate_zeroed(size_t size);

/* ivshmem.c */
void attach_guest(struct port *port, int memory_fd, int socket_fd, int doorbell_fd);

/* control.c */
bool handle_lab_command(void);

/* command.c */
void handle_driver_command(struct port *port);

/* port.c */
void init_port(struct port *port);
void update_port_state(struct port *port);
void reset_port(struct port *port);
void fail_port(struct port *port);

/* fabric.c */
const struct emu_gid *get_source_gid(const struct port *source, const struct emu_address *address);
bool resolve_route(const struct port *source, const struct emu_address *destination,
		   struct route *route);
bool draw_transmission(const struct port *port);
uint64_t reserve_transmission(struct port *port, size_t length);
bool are_pkeys_compatible(uint16_t first, uint16_t second);
int find_pkey_index(const struct port *port, uint16_t pkey);

/* event.c */
bool raise_event(struct port *port, unsigned int vector, uint32_t type, uint32_t number);
void raise_async_event(struct port *port, enum ibv_event_type type, uint32_t number);
void send_interrupts(struct port *port);

/* cq.c */
int create_cq(struct port *port, const struct emu_command *command);
int destroy_cq(struct port *port, uint32_t number);
bool post_completion(struct cq *cq, const struct emu_cqe *cqe, bool is_solicited);
void raise_missed_events(struct port *port);

/* mr.c */
void *translate_dma_address(const struct port *port, uint64_t address, uint64_t length);
int create_mr(struct port *port, const struct emu_command *command);
int destroy_mr(struct port *port, uint32_t number);
bool register_mr(const struct qp *qp, const struct emu_wqe *wqe);
bool invalidate_mr(const struct qp *qp, uint32_t key);
bool append_sge(struct buffer *buffer, const struct qp *qp, const struct emu_sge *sge,
		uint32_t access);

/* buffer.c */
void init_buffer(struct buffer *buffer, void *data, size_t length);
bool map_wqe(struct buffer *buffer, const struct qp *qp, struct emu_wqe *wqe, uint32_t access);
void copy_buffer(const struct buffer *destination, size_t offset, const struct buffer *source);

/* qp.c */
int create_qp(struct port *port, const struct emu_command *command);
int modify_qp(struct qp *qp, const struct emu_command *command);
int destroy_qp(struct qp *qp);
void fail_qp(struct qp *qp);
bool can_receive(const struct qp *qp);
uint16_t get_pkey(const struct qp *qp);

/* queue.c */
void fetch_requests(struct port *port);
void complete_send(struct qp *qp, enum ibv_wc_status status);
void complete_receive(struct qp *qp, struct emu_cqe cqe, bool is_solicited);
void flush_requests(struct qp *qp);
void discard_requests(struct qp *qp);

/* scheduler.c */
void schedule_qp(struct qp *qp, uint64_t wake_ns);
uint64_t run_scheduler(void);

/* requester.c */
uint64_t run_qp(struct qp *qp);

/* responder.c */
struct request *get_receive(struct qp *qp);
enum ibv_wc_status map_receive(struct buffer *buffer, struct qp *qp, size_t length);
enum ibv_wc_status execute_at_responder(struct qp *responder, const struct emu_wqe *wqe,
					const struct buffer *local);

/* datagram.c */
int attach_multicast(struct qp *qp, const uint8_t *gid);
int detach_multicast(struct qp *qp, const uint8_t *gid);
void send_datagram(struct qp *qp, const struct emu_wqe *wqe, const struct buffer *payload);

/* sa.c */
#define MAD_SIZE 256
bool build_sa_response(const struct port *port, void *mad);

#endif
