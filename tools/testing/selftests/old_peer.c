// SPDX-License-Identifier: GPL-2.0
/* A mock of a module with an older wire version: it rejects every connection request. */
#include <stdio.h>

#include "lib/host.h"
#include "mock/mock.h"

int main(int argc, char **argv)
{
	struct rdg_wire_hello rejection = {
		.magic = htobe32(RDG_WIRE_MAGIC),
		.version_min = RDG_WIRE_VERSION_MIN - 1,
		.version_max = RDG_WIRE_VERSION_MIN - 1,
		.status = RDG_HELLO_BAD_VERSION,
	};
	struct rdma_cm_id *listener, *request_id;
	union address local;

	if (argc != 3)
		return fputs("usage: old_peer ADDRESS PORT\n", stderr), 2;
	local = parse_address(argv[1], parse_number(argv[2]));
	check_syscall(rdma_create_id(NULL, &listener, NULL, RDMA_PS_TCP));
	check_syscall(rdma_bind_addr(listener, &local.sa));
	check_syscall(rdma_listen(listener, 8));
	fputs("listening\n", stderr);
	for (;;) {
		check_syscall(rdma_get_request(listener, &request_id));
		check_syscall(rdma_reject(request_id, &rejection, sizeof(rejection)));
	}
}
