// SPDX-License-Identifier: GPL-2.0
/*
 * A device's control commands. It executes one at a time. A job issues its next command
 * when the previous one has completed, so concurrent jobs alternate.
 */
#include "model.h"

static void start_job(struct device *device, struct device_job *job)
{
	list_add_tail(&job->node, &device->running_jobs);
	event_schedule_if_idle(&device->command_event, get_time_ns() + device->command_ns);
}

static void start_creation_jobs(struct device *device)
{
	while (device->creation_count < RDG_MAX_CONCURRENT_SETUPS &&
	       !list_empty(&device->waiting_jobs)) {
		struct device_job *job = list_first_entry(&device->waiting_jobs, struct device_job,
							  node);

		list_del(&job->node);
		job->is_waiting = false;
		device->creation_count++;
		start_job(device, job);
	}
}

static void finish_job(struct device *device, struct device_job *job)
{
	device->creation_count -= job->type == JOB_CREATE;
	start_creation_jobs(device);
	if (job->qp) {
		job->qp->job = nullptr;
		job->handler(job->qp);
	}
	model_free(job);
}

static void complete_command(struct event *event)
{
	struct device *device = container_of(event, struct device, command_event);
	struct device_job *job = list_first_entry(&device->running_jobs, struct device_job, node);

	list_del(&job->node);
	if (!list_empty(&device->running_jobs))
		event_schedule(event, get_time_ns() + device->command_ns);
	if (--job->command_count)
		start_job(device, job);
	else
		finish_job(device, job);
}

void device_init(struct device *device)
{
	INIT_LIST_HEAD(&device->running_jobs);
	INIT_LIST_HEAD(&device->waiting_jobs);
	device->command_ns = sim.config.command_ns;
	device->command_event.handler = complete_command;
}

/* Execute the commands of @type for @qp, and then call @handler unless it is NULL. */
void device_submit_job(struct qp *qp, enum job_type type, void (*handler)(struct qp *qp))
{
	struct device_job *job = model_alloc(sizeof(*job));
	struct device *device = qp->from->device;

	*job = (struct device_job){ .type = type, .command_count = COMMANDS_PER_JOB };
	if (handler) {
		job->handler = handler;
		job->qp = qp;
		qp->job = job;
	}
	if (type != JOB_CREATE) {
		start_job(device, job);
		return;
	}
	job->is_waiting = true;
	list_add_tail(&job->node, &device->waiting_jobs);
	start_creation_jobs(device);
}

/* @qp has closed. Cancel a creation that has not started, or destroy what was created. */
void device_release_qp(struct qp *qp)
{
	struct device_job *job = qp->job;

	qp->job = nullptr;
	if (job && job->is_waiting) {
		list_del(&job->node);
		model_free(job);
		return;
	}
	if (job)
		job->qp = nullptr;
	if (job || qp->conn.has_queues)
		device_submit_job(qp, JOB_DESTROY, nullptr);
}
