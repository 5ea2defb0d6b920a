// SPDX-License-Identifier: GPL-2.0
/* The driver's control commands, which a hardware adapter's firmware would execute. */
#include <errno.h>

#include "adapter.h"

static int execute_qp_command(struct qp *qp, const struct emu_command *command)
{
	if (!qp)
		return -ENOENT;
	switch (command->type) {
	case EMU_MODIFY_QP:
		return modify_qp(qp, command);
	case EMU_DESTROY_QP:
		return destroy_qp(qp);
	case EMU_ATTACH_MULTICAST:
		return attach_multicast(qp, command->gid.gid);
	case EMU_DETACH_MULTICAST:
		return detach_multicast(qp, command->gid.gid);
	default:
		return -EOPNOTSUPP;
	}
}

static int execute_object_command(struct port *port, const struct emu_command *command)
{
	if (command->number >= EMU_MAX_OBJECTS)
		return -EINVAL;
	switch (command->type) {
	case EMU_CREATE_CQ:
		return create_cq(port, command);
	case EMU_DESTROY_CQ:
		return destroy_cq(port, command->number);
	case EMU_CREATE_MR:
		return create_mr(port, command);
	case EMU_DESTROY_MR:
		return destroy_mr(port, command->number);
	case EMU_CREATE_QP:
		return create_qp(port, command);
	default:
		return execute_qp_command(port->qps[command->number], command);
	}
}

static int execute_command(struct port *port, const struct emu_command *command)
{
	switch (command->type) {
	case EMU_RESET:
		reset_port(port);
		return 0;
	case EMU_ENABLE_PORT:
	case EMU_DISABLE_PORT:
		port->is_enabled = command->type == EMU_ENABLE_PORT;
		update_port_state(port);
		return 0;
	case EMU_SET_GID:
		if (command->number >= EMU_GID_COUNT)
			return -EINVAL;
		port->gids[command->number] = command->gid;
		return 0;
	case EMU_SET_IMPAIRMENT:
		port->impairment = command->impairment;
		return 0;
	default:
		return execute_object_command(port, command);
	}
}

/* Execute the command that the driver of @port has submitted, if there is one. */
void handle_driver_command(struct port *port)
{
	struct emu_shared *shared = port->shared;
	uint32_t sequence = load_acquire(&shared->command_sequence);
	struct emu_command command;

	if (sequence == shared->completed_sequence)
		return;
	fetch_requests(port);
	command = shared->command;
	shared->command_result = execute_command(port, &command);
	store_release(&shared->completed_sequence, sequence);
	port->interrupts[EMU_CONTROL_VECTOR].is_pending = true;
}
