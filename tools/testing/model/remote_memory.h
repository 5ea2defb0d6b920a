/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Model of remote memory operations. Memory is an array of cells. Each cell represents @cell_bytes
 * bytes but stores one 64-bit word, and every operation and chunk covers whole cells.
 */
#ifndef MODEL_REMOTE_MEMORY_H
#define MODEL_REMOTE_MEMORY_H

#include "model.h"

#define CELL_COUNT	16

/*
 * A registered memory region, used by one sender. It is freed only at the end of the run, even if
 * its node crashes.
 */
struct region {
	struct node *node;
	u32 cookie;		/* requests add the operation number in the upper 32 bits */
	u32 cell_bytes;
	bool revoked;
	bool read_only;
	u64 cells[CELL_COUNT];

	/* The contents that result from replaying the completed operations in order. */
	u64 expected[CELL_COUNT];
	bool outcome_unknown;
	u64 last_effect;	/* sim.effect_count of the last successful operation */
	struct operation **operations;
	u32 nr_operations;
	u32 oldest_pending;	/* number of the oldest uncompleted operation */
};

/* The checker's record of one operation. Freed with its region. */
struct operation {
	struct region *region;
	struct sender *sender;
	struct rdg_op_request request;
	u32 number;
	u32 bytes_per_key;		/* the most that one memory key covers */
	int expected_error;		/* the error that the target must refuse it with, or 0 */
	bool silent;
	u64 cells[CELL_COUNT];		/* the initiator's buffer, indexed like the region */
	u32 key_count;			/* keys to @cells that are not yet invalidated */
	u32 applied;			/* atomic: times applied; else bitmap of cells copied */
	const struct rdg_op *op;	/* NULL once completed */
	u64 last_effect;
	int error;
	bool refused;
};

/* Holds the protocol's struct for an operation. Freed when the operation completes. */
struct submission {
	struct rdg_op op;
	struct operation *operation;
	struct peer *peer;
	struct event run_event;
};

/* The RDMA transfer of one chunk. It is the payload of the RDMA packets. */
struct transfer {
	struct rdg_op_request request;
	struct rdg_rdma_segment segment;
	u32 channel;
	u64 cells[CELL_COUNT];
};

/* A connection's RDMA resources. They stay active from the close until @teardown_event. */
struct rdma_context {
	struct qp *qp;
	struct peer *peer;
	struct event ready_event;	/* pending until keys can be registered */
	struct event teardown_event;
	struct {
		struct operation *operation;
		u32 key;		/* 0 once invalidation has started */
	} mrs[RDG_CHANNELS];
	struct packet_queue pending_transfers;
	struct packet_queue read_responses;	/* RDMA READ data in flight to a region */
	u32 pending_read_count;			/* RDMA READs started and not yet completed */
};

static inline struct operation *to_operation(struct rdg_op *op)
{
	return container_of(op, struct submission, op)->operation;
}

/* region.c */
struct region *region_new(struct node *node, u32 cell_bytes);
struct region *region_get(const struct rdg_op_request *request);
void regions_free(void);
u32 region_get_cell_mask(const struct rdg_op_request *request, u64 len);
void copy_cells(u64 *to, const u64 *from, u32 cell_mask);
enum rdg_op_status region_start_request(struct peer *peer, const struct rdg_op_request *request,
					u64 *value);
void region_store(struct peer *peer, const struct rdg_op_request *request, const u64 *cells,
		  u32 cell_mask);

/* operation.c */
struct rdg_op *operation_prepare(struct sender *sender);

/* operation_checker.c */
void operation_record_effect(struct operation *operation, u32 cell_mask);
void operation_record_completion(struct operation *operation, const struct rdg_op *op);

/* rdma_context.c */
struct rdma_context *rdma_context_get(struct qp *qp);
void rdma_context_close(struct rdma_context *context);

/* initiator_mr.c */
void mr_handle_access(struct qp *qp, struct packet *packet);
bool mr_prepare(const struct rdg_conn *conn);
u32 mr_get_segment_len(const struct rdg_conn *conn, struct rdg_op *op, u64 offset, u32 max_len);
void mr_register(struct rdg_conn *conn, u32 channel, const struct rdg_chunk *chunk,
		 struct rdg_rdma_segment *segment);
void mr_invalidate(struct rdg_conn *conn, u32 channel);
void mr_release(struct rdma_context *context, u32 channel);

/* transfer.c */
void transfers_init(struct rdma_context *context);
void transfer_respond(struct qp *qp, struct packet *packet);
void transfer_complete(struct qp *qp, u32 channel);

#endif
