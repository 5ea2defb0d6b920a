// SPDX-License-Identifier: GPL-2.0
/* Sends requests to an rdma_target process over TCP. */
#include <netinet/tcp.h>
#include <unistd.h>

#include "route.h"
#include "sock.h"
#include "target.h"

struct target target_open(bool remote, union address addr)
{
	union address server = parse_address(get_lab_variable(remote ? "LAB_PEER" : "LAB_ADDR"),
					     TARGET_PORT);
	struct target target = {
		.control_fd = check_syscall(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)),
	};

	set_option(target.control_fd, IPPROTO_TCP, TCP_NODELAY, 1);
	check_ok(try_connect(target.control_fd, server));
	target_call_checked(&target, TARGET_BIND, .addr = addr);
	return target;
}

void target_start(struct target *target, struct target_message request)
{
	check_syscall(send(target->control_fd, &request, sizeof(request), 0));
}

int target_wait(struct target *target)
{
	ssize_t len = recv(target->control_fd, &target->reply, sizeof(target->reply), MSG_WAITALL);

	return len == sizeof(target->reply) ? target->reply.err : ESRCH;
}

int target_execute(struct target *target, struct target_message request)
{
	target_start(target, request);
	return target_wait(target);
}

__u64 target_execute_checked(struct target *target, struct target_message request)
{
	check_ok(target_execute(target, request));
	return target->reply.value;
}

rds_rdma_cookie_t target_create_region(struct target *target, size_t len, __u64 flags)
{
	target_call_checked(target, TARGET_MAP, .len = len);
	target_call_checked(target, TARGET_FILL, .len = len, .value = INITIAL_SEED);
	return target_call_checked(target, TARGET_REGISTER, .value = flags);
}

int target_check_pattern(struct target *target, size_t offset, size_t len, unsigned int seed)
{
	return target_call(target, TARGET_CHECK, .offset = offset, .len = len, .value = seed);
}

void target_close(struct target *target, int fd)
{
	close(fd);
	target_call(target, TARGET_CLOSE);
	target_call_checked(target, TARGET_WAIT_RELEASE);
	check_true(wait_until(has_no_rdma_resources()));
	clean_up_test();
}
