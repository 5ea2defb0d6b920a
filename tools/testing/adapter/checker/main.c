// SPDX-License-Identifier: GPL-2.0
/*
 * Tests the emulated adapter, which has no userspace verbs. Loading this module posts one kind
 * of request between two QPs of one port, and sets the parameter "result" to what happened. The
 * defaults make a valid request, and each other parameter changes one thing about it.
 * selftests/scenarios/adapter_test.py has the cases and their expected results.
 */
#include <linux/delay.h>
#include <linux/module.h>

#include "endpoint.h"

#define ALL_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)
#define PATTERN		0x5a
#define TIMEOUT_MS	5000
#define SETTLE_MS	30

static struct endpoint requester = {
	.state = IB_QPS_RTS, .cq_size = QUEUE_DEPTH, .max_sges = 1,
};

static struct endpoint responder = {
	.state = IB_QPS_RTS, .cq_size = QUEUE_DEPTH, .qp_access = ALL_ACCESS, .read_depth = 1,
};

static unsigned int opcode = IB_WR_SEND, send_count = 1, length = MESSAGE_SIZE;
static unsigned int receive_count = QUEUE_DEPTH, receive_length = MESSAGE_SIZE;
static unsigned int mr_access = ALL_ACCESS, register_count = 1;
static unsigned int lkey_offset, rkey_offset, address_offset;
static bool is_inline, foreign_lkey, foreign_rkey, invalidate, move_to_error;
static char result[160];

module_param(opcode, uint, 0);
module_param(send_count, uint, 0);
module_param(length, uint, 0);
module_param(is_inline, bool, 0);
module_param(receive_count, uint, 0);
module_param(receive_length, uint, 0);
module_param(mr_access, uint, 0);
module_param(register_count, uint, 0);
module_param(invalidate, bool, 0);
module_param(lkey_offset, uint, 0);
module_param(rkey_offset, uint, 0);
module_param(address_offset, uint, 0);
module_param(foreign_lkey, bool, 0);
MODULE_PARM_DESC(foreign_lkey, "Use the local key of the responder's PD");
module_param(foreign_rkey, bool, 0);
MODULE_PARM_DESC(foreign_rkey, "Access an MR of the requester's PD");
module_param(move_to_error, bool, 0);
MODULE_PARM_DESC(move_to_error, "Move the requester to ERR straight after posting");
module_param_named(requester_state, requester.state, uint, 0);
module_param_named(responder_state, responder.state, uint, 0);
module_param_named(requester_pkey_index, requester.pkey_index, uint, 0);
module_param_named(responder_pkey_index, responder.pkey_index, uint, 0);
module_param_named(cq_size, requester.cq_size, uint, 0);
module_param_named(max_sges, requester.max_sges, uint, 0);
module_param_named(qp_access, responder.qp_access, uint, 0);
module_param_named(read_depth, responder.read_depth, uint, 0);
module_param_string(result, result, sizeof(result), 0444);

static struct endpoint *get_mr_owner(void)
{
	return foreign_rkey ? &requester : &responder;
}

static int prepare_mr(void)
{
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < register_count; i++)
		err = register_buffer(get_mr_owner(), mr_access);
	return !err && invalidate ? invalidate_buffer(get_mr_owner()) : err;
}

static int post_receives(void)
{
	struct ib_sge sge = {
		.addr = responder.buffer_address,
		.length = receive_length,
		.lkey = responder.pd->local_dma_lkey,
	};
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < receive_count; i++)
		err = ib_post_recv(responder.qp, &wr, NULL);
	return err;
}

static int post_sends(void)
{
	struct ib_sge sge = {
		.addr = is_inline ? (uintptr_t)requester.buffer : requester.buffer_address,
		.length = length,
		.lkey = (foreign_lkey ? responder : requester).pd->local_dma_lkey + lkey_offset,
	};
	struct ib_rdma_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = 1, .opcode = opcode },
		.remote_addr = get_mr_owner()->buffer_address + address_offset,
		.rkey = get_mr_owner()->mr->rkey + rkey_offset,
	};
	unsigned int i;
	int err = 0;

	wr.wr.send_flags = is_inline ? IB_SEND_INLINE : 0;
	for (i = 0; !err && i < send_count; i++)
		err = ib_post_send(requester.qp, &wr.wr, NULL);
	return err;
}

static int post_requests(void)
{
	struct ib_qp_attr error_state = { .qp_state = IB_QPS_ERR };
	int err = opcode == IB_WR_SEND ? post_receives() : prepare_mr();

	if (err)
		return err;
	err = post_sends();
	if (err || !move_to_error)
		return err;
	return ib_modify_qp(requester.qp, &error_state, IB_QP_STATE);
}

static void run_check(void)
{
	bool is_read = opcode == IB_WR_RDMA_READ;
	u8 *destination = is_read ? requester.buffer : responder.buffer;
	int err, send_status, receive_status;

	memset(is_read ? responder.buffer : requester.buffer, PATTERN, MESSAGE_SIZE);
	err = post_requests();
	/* Polling at once could prevent an overrun. */
	msleep(SETTLE_MS);
	send_status = wait_for_completion_status(&requester, err ? 1 : TIMEOUT_MS);
	receive_status = wait_for_completion_status(&responder, SETTLE_MS);
	snprintf(result, sizeof(result), "error=%d send=%d receive=%d copied=%d events=%lu",
		 -err, send_status, receive_status,
		 !memchr_inv(destination, PATTERN, min(length, MESSAGE_SIZE)),
		 READ_ONCE(requester.events) | READ_ONCE(responder.events));
}

static int connect_endpoints(struct ib_device *device)
{
	int err = create_endpoint(&requester, device);

	if (err)
		return err;
	err = create_endpoint(&responder, device);
	if (err)
		return err;
	err = connect_endpoint(&requester, &responder);
	if (err)
		return err;
	return connect_endpoint(&responder, &requester);
}

/* Uses the first device only. */
static int check_device(struct ib_device *device)
{
	int err;

	if (result[0])
		return -EOPNOTSUPP;
	err = connect_endpoints(device);
	if (err)
		snprintf(result, sizeof(result), "setup_error=%d", -err);
	else
		run_check();
	destroy_endpoint(&responder);
	destroy_endpoint(&requester);
	return 0;
}

static struct ib_client client = { .name = KBUILD_MODNAME, .add = check_device };

static int __init emu_check_init(void)
{
	int err = ib_register_client(&client);

	if (!err)
		ib_unregister_client(&client);
	return err;
}
module_init(emu_check_init);

static void __exit emu_check_exit(void)
{
}
module_exit(emu_check_exit);

MODULE_DESCRIPTION("Tests for the emulated RDMA adapter of rdgram's lab");
MODULE_LICENSE("GPL");
