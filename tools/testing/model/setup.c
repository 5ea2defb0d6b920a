// SPDX-License-Identifier: GPL-2.0
/*
 * The steps before a connection sends its hello: admission, any injected delay, and control
 * commands. Without config.command_ns the commands are skipped.
 */
#include "model.h"

/* peer_unlock() posts the receive buffers, and sends the hello. */
static void finish_setup(struct qp *qp)
{
	struct peer *peer = qp->peer;

	peer_lock(peer);
	qp->conn.has_queues = true;
	peer_unlock(peer);
}

static void connect_accepted_qp(struct qp *qp)
{
	device_submit_job(qp, JOB_CONNECT, finish_setup);
}

static void create_queues(struct qp *qp)
{
	if (!sim.config.command_ns)
		qp->conn.has_queues = true;
	else if (qp->conn.is_initiator)
		device_submit_job(qp, JOB_CREATE, finish_setup);
	else
		device_submit_job(qp, JOB_CREATE, connect_accepted_qp);
}

static void handle_setup_event(struct event *event)
{
	struct qp *qp = container_of(event, struct qp, setup_event);
	struct peer *peer = qp->peer;

	peer_lock(peer);
	if (qp->setup_delay_ns && should_inject(sim.fault_rates.setup_failure))
		rdg_conn_close(&qp->conn, EHOSTUNREACH);
	else
		create_queues(qp);
	peer_unlock(peer);
}

/* Only @new_qp, whose peer is locked and about to transmit, can proceed without an event. */
static void start_admissible_attempts(struct node *node, const struct qp *new_qp)
{
	struct rdg_attempt *attempt;

	while ((attempt = rdg_admission_admit_next(&node->admission))) {
		struct qp *qp = container_of(attempt, struct qp, attempt);

		node->connect_count++;
		if (qp == new_qp && !qp->setup_delay_ns)
			create_queues(qp);
		else
			event_schedule(&qp->setup_event, get_time_ns() + qp->setup_delay_ns);
	}
}

static void end_admission(struct qp *qp)
{
	event_cancel(&qp->admission_timer);
	rdg_admission_remove(&qp->from->node->admission, &qp->attempt, &qp->conn);
	start_admissible_attempts(qp->from->node, nullptr);
}

void setup_start_admission_timer(struct qp *qp)
{
	event_schedule(&qp->admission_timer, get_time_ns() + RDG_ADMISSION_TIMEOUT_MS * MS);
}

static void handle_admission_timeout(struct event *event)
{
	struct qp *qp = container_of(event, struct qp, admission_timer);
	struct node *node = qp->from->node;

	if (rdg_admission_handle_timeout(&node->admission, &qp->attempt))
		setup_start_admission_timer(qp);
	start_admissible_attempts(node, nullptr);
}

/* All applications of a node count as one user, who is charged for a peer until it replies. */
static void request_admission(struct qp *qp)
{
	struct node *node = qp->from->node;
	bool is_known = qp->peer->assoc.session.peer_nonce;

	qp->setup_event.handler = handle_setup_event;
	qp->admission_timer.handler = handle_admission_timeout;
	rdg_admission_enqueue(&node->admission, is_known ? nullptr : &node->connect_queue,
			      &qp->attempt, &qp->conn);
	start_admissible_attempts(node, qp);
}

void setup_handle_conn_state(struct qp *qp, enum rdg_conn_state old_state)
{
	if (old_state == RDG_CONN_CONNECTING)
		end_admission(qp);
	if (qp->conn.state == RDG_CONN_CONNECTING) {
		request_admission(qp);
	} else if (qp->conn.state == RDG_CONN_ACCEPTING) {
		create_queues(qp);
	} else if (qp->conn.state == RDG_CONN_CLOSED) {
		event_cancel(&qp->setup_event);
		if (sim.config.command_ns)
			device_release_qp(qp);
	}
}
