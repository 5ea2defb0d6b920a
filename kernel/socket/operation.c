// SPDX-License-Identifier: GPL-2.0
/* A socket's operations on remote memory, from submission to notification. */
#include <linux/compat.h>
#include <linux/highmem.h>

#include "base/stats.h"
#include "base/workqueue.h"
#include "socket/flow.h"
#include "socket/operation.h"
#include "socket/rds.h"

static void run_loopback_operation(struct work_struct *work)
{
	struct rdg_operation *operation = container_of(work, struct rdg_operation, loopback_work);
	struct rdg_peer *peer = rdg_peer_hold(operation->peer);
	enum rdg_op_status status;
	u64 value = 0;

	status = rdg_region_access_loopback(peer, &operation->op.request, operation->pins, &value);
	rdg_peer_lock(peer);
	rdg_op_complete_loopback(&operation->op, status, value);
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	rdg_peer_put(peer);
}

void rdg_env_op_run_loopback(struct rdg_op *op)
{
	queue_work(rdg_copy_wq, &rdg_op_to_operation(op)->loopback_work);
}

/* Consumes @pins, even on failure. */
struct rdg_operation *rdg_operation_alloc(const struct rdg_op_request *request,
					  struct rdg_pins *pins)
{
	struct rdg_operation *operation = kzalloc(sizeof(*operation), GFP_KERNEL_ACCOUNT);

	if (!operation) {
		rdg_pins_free(pins);
		return ERR_PTR(-ENOMEM);
	}
	operation->op.request = *request;
	operation->op.request.len = pins->len;
	operation->pins = pins;
	init_completion(&operation->done);
	INIT_WORK(&operation->loopback_work, run_loopback_operation);
	rdg_stat_inc(RDG_STAT_ALLOCATIONS);
	rdg_stat_inc(RDG_STAT_LIVE_OPERATIONS);
	return operation;
}

void rdg_operation_free(struct rdg_operation *operation)
{
	if (operation->pins)
		rdg_pins_put(operation->pins);
	kfree(operation);
	rdg_stat_dec(RDG_STAT_LIVE_OPERATIONS);
}

void rdg_operation_submit(struct rdg_operation *operation, struct rdg_flow *flow,
			  struct rdg_buf *buf)
{
	struct rdg_sock *rs = flow->key.rs;

	lockdep_assert_held(&flow->peer->lock);
	sock_hold(&rs->sk);
	operation->rs = rs;
	operation->peer = rdg_peer_hold(flow->peer);
	operation->dest = flow->key.dst;
	spin_lock(&rs->lock);
	list_add_tail(&operation->node, &rs->ops.pending);
	spin_unlock(&rs->lock);
	rdg_stat_inc(RDG_STAT_OPERATIONS);
	rdg_txflow_submit_op(&flow->tx, &operation->op, &buf->msg);
}

static void store_atomic_result(struct rdg_operation *operation)
{
	struct bio_vec fragment = rdg_pins_get_fragment(operation->pins, 0, sizeof(u64));

	memcpy_to_bvec(&fragment, (const char *)&operation->op.atomic_result);
}

void rdg_env_op_complete(struct rdg_op *op)
{
	struct rdg_operation *operation = rdg_op_to_operation(op);
	struct rdg_sock *rs = operation->rs;
	bool notify = operation->should_notify || (op->error && READ_ONCE(rs->opts.rds_recverr));
	bool is_sync;

	if (!op->error && rdg_op_is_atomic(op->request.kind))
		store_atomic_result(operation);
	rdg_pins_put(operation->pins);
	operation->pins = NULL;
	rdg_peer_put(operation->peer);

	spin_lock_bh(&rs->lock);
	is_sync = operation->is_sync;
	notify &= !rs->is_closed && !is_sync;
	list_del(&operation->node);
	if (notify) {
		list_add_tail(&operation->node, &rs->ops.completions);
		WRITE_ONCE(rs->ops.nr_completions, rs->ops.nr_completions + 1);
	}
	if (rs->ops.nr_waiters)
		wake_up_all(&rs->tx.wait);
	if (is_sync)
		complete(&operation->done);
	spin_unlock_bh(&rs->lock);
	if (notify)
		rdg_env_wake_reader(&rs->rx.queue);
	else if (!is_sync)
		rdg_operation_free(operation);
	sock_put(&rs->sk);
}

/*
 * Wait for a submitted @operation that has is_sync set, free it and return its result. On a
 * fatal signal, return -EINTR and leave it to complete asynchronously.
 */
int rdg_operation_wait(struct rdg_operation *operation)
{
	struct rdg_sock *rs = operation->rs;
	int err = wait_for_completion_killable(&operation->done);
	bool is_done;

	spin_lock_bh(&rs->lock);
	is_done = !err || completion_done(&operation->done);
	operation->is_sync = is_done;
	spin_unlock_bh(&rs->lock);
	if (!is_done)
		return -EINTR;
	err = -operation->op.error;
	rdg_operation_free(operation);
	return err;
}

static s32 get_rds_status(const struct rdg_op *op)
{
	if (!op->error)
		return RDS_RDMA_SUCCESS;
	if (op->is_remote_error)
		return RDS_RDMA_REMOTE_ERROR;
	return op->error == ECANCELED ? RDS_RDMA_CANCELED : RDS_RDMA_DROPPED;
}

static struct rdg_operation *peek_completion(struct rdg_sock *rs)
{
	struct rdg_operation *operation;

	spin_lock_bh(&rs->lock);
	operation = list_first_entry_or_null(&rs->ops.completions, struct rdg_operation, node);
	spin_unlock_bh(&rs->lock);
	return operation;
}

static void free_completion(struct rdg_sock *rs, struct rdg_operation *operation)
{
	spin_lock_bh(&rs->lock);
	list_del(&operation->node);
	WRITE_ONCE(rs->ops.nr_completions, rs->ops.nr_completions - 1);
	spin_unlock_bh(&rs->lock);
	rdg_operation_free(operation);
}

/*
 * Write as many completions to @msg as fit. As in RDS, if none fits, return -EINVAL and leave
 * them queued. Returns -EAGAIN if there are none.
 */
int rdg_op_completions_receive(struct rdg_sock *rs, struct msghdr *msg)
{
	/* i386 does not pad the struct's end. */
	int len = (msg->msg_flags & MSG_CMSG_COMPAT) && compat_need_64bit_alignment_fixup() ?
		  offsetofend(struct rds_rdma_notify, status) : sizeof(struct rds_rdma_notify);
	struct rdg_operation *operation;
	struct rds_rdma_notify notification;
	u32 count = 0;
	int err = 0;

	lockdep_assert_held(&rs->rx.lock);
	while (!err && (operation = peek_completion(rs))) {
		memset(&notification, 0, sizeof(notification));
		notification.user_token = operation->token;
		notification.status = get_rds_status(&operation->op);
		err = rdg_put_rds_cmsg(msg, RDS_CMSG_RDMA_STATUS, &notification, len);
		if (!err) {
			free_completion(rs, operation);
			count++;
		}
	}
	if (!count)
		return err ? err : -EAGAIN;
	WRITE_ONCE(rs->tx.cork.nr_expected_ops, count);
	return 0;
}

/* Free the unread completions. is_closed is set, so no more can be queued. */
void rdg_op_completions_purge(struct rdg_sock *rs)
{
	struct rdg_operation *operation;

	while ((operation = peek_completion(rs)))
		free_completion(rs, operation);
}

/* Get the peer of a failed operation whose memory the device may still access, or NULL. */
static struct rdg_peer *get_unfenced_peer(struct rdg_sock *rs)
{
	struct rdg_operation *operation;
	struct rdg_peer *peer = NULL;

	spin_lock_bh(&rs->lock);
	list_for_each_entry(operation, &rs->ops.pending, node) {
		if (READ_ONCE(operation->op.error) && !READ_ONCE(operation->op.flow)) {
			peer = rdg_peer_hold(operation->peer);
			break;
		}
	}
	spin_unlock_bh(&rs->lock);
	return peer;
}

static bool is_fenced(struct rdg_sock *rs)
{
	struct rdg_peer *peer = get_unfenced_peer(rs);

	if (peer)
		rdg_peer_put(peer);
	return !peer;
}

static void update_waiter_count(struct rdg_sock *rs, int delta)
{
	spin_lock_bh(&rs->lock);
	rs->ops.nr_waiters += delta;
	spin_unlock_bh(&rs->lock);
}

/*
 * Wait until the device cannot access the memory of any cancelled operation. After
 * RDG_FENCE_TIMEOUT_JIFFIES the connections are closed, so a peer cannot prolong the wait.
 */
void rdg_operations_fence(struct rdg_sock *rs)
{
	struct rdg_peer *peer;

	update_waiter_count(rs, 1);
	while (!wait_event_timeout(rs->tx.wait, is_fenced(rs), RDG_FENCE_TIMEOUT_JIFFIES) &&
	       (peer = get_unfenced_peer(rs))) {
		rdg_peer_lock(peer);
		rdg_assoc_close_conns(&peer->assoc, ECANCELED);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
		rdg_peer_put(peer);
	}
	update_waiter_count(rs, -1);
}

/* Wait up to @timeout jiffies for all pending operations to complete. */
void rdg_operations_wait_all(struct rdg_sock *rs, long timeout)
{
	update_waiter_count(rs, 1);
	wait_event_killable_timeout(rs->tx.wait, list_empty(&rs->ops.pending), timeout);
	update_waiter_count(rs, -1);
}
