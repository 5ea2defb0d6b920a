// SPDX-License-Identifier: GPL-2.0
/*
 * The target of remote memory tests. Runs on each guest, and forks a process for each
 * control connection. See lib/target.h.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/host.h"
#include "lib/sock.h"
#include "lib/target.h"

static int fd = -1;
static char *memory;
static size_t memory_size;
static rds_rdma_cookie_t cookie;

static int register_region(struct target_message *message)
{
	const union address *allowed_host = message->addr.sa.sa_family ? &message->addr : NULL;
	int err = try_register_mr(fd, make_rds_iovec(memory, memory_size), allowed_host,
				  message->value, &cookie);

	message->value = cookie;
	return err;
}

static int receive_datagram(struct target_message *message)
{
	ssize_t len = recv(fd, NULL, 0, MSG_TRUNC | (int)message->value);

	message->value = len;
	return get_errno(len);
}

static bool has_expected_pattern(const struct target_message *message)
{
	return has_pattern(memory + message->offset, message->len, message->value, message->offset);
}

static int execute_request(struct target_message *message)
{
	switch (message->op) {
	case TARGET_BIND:
		fd = open_bound_socket(message->addr);
		set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
		message->addr = get_local_address(fd);
		return 0;
	case TARGET_MAP:
		memory_size = message->len;
		memory = map_pages(message->offset + memory_size) + message->offset;
		return 0;
	case TARGET_REGISTER:
		return register_region(message);
	case TARGET_FREE:
		return try_free_mr(fd, cookie);
	case TARGET_CLOSE:
		return get_errno(close(fd));
	case TARGET_KILL:
		return raise(SIGKILL);
	case TARGET_FILL:
		fill_pattern(memory + message->offset, message->len, message->value,
			     message->offset);
		return 0;
	case TARGET_CHECK:
		return has_expected_pattern(message) ? 0 : EBADMSG;
	case TARGET_WAIT_PATTERN:
		return wait_until(has_expected_pattern(message)) ? 0 : ETIMEDOUT;
	case TARGET_RECEIVE:
		return receive_datagram(message);
	case TARGET_READ_WORD:
		memcpy(&message->value, memory + message->offset, sizeof(message->value));
		return 0;
	case TARGET_GET_COPIED_BYTES:
		message->value = read_counter("copied_bytes");
		return 0;
	case TARGET_WAIT_RELEASE:
		return wait_until(has_no_rdma_resources()) ? 0 : EBUSY;
	}
	return EINVAL;
}

static void serve_requests(int control_fd)
{
	struct target_message message;

	memory = map_pages(PAGE_BYTES);
	while (recv(control_fd, &message, sizeof(message), MSG_WAITALL) == sizeof(message)) {
		message.err = execute_request(&message);
		send(control_fd, &message, sizeof(message), MSG_NOSIGNAL);
	}
	_exit(0);
}

int main(void)
{
	serve_requests(fork_per_client(TARGET_PORT));
}
