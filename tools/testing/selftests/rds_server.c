// SPDX-License-Identifier: GPL-2.0
/*
 * The server for rds_calls.c. A request's first letter selects the action: 'r' reads
 * and 'w' writes the region of its cookie, 'c' returns the cookie, and 'd' drains
 * UNREAD_PORT. Any other request is echoed.
 */
#include <stdio.h>

#include "lib/rds.h"

static void send_reply(const struct initiator *initiator, const void *buf, size_t len)
{
	check_syscall(sendto(initiator->fd, buf, len, 0, &initiator->target_addr.sa,
			     get_address_size(&initiator->target_addr)));
}

/* The reply accompanies the transfer. A second datagram has its status and the pattern check. */
static void serve_transfer(struct initiator *initiator, __u64 flags)
{
	char *buf = map_pages(TRANSFER_BYTES), result[16];
	struct rds_iovec halves[] = {
		make_rds_iovec(buf, TRANSFER_BYTES / 2),
		make_rds_iovec(buf + TRANSFER_BYTES / 2, TRANSFER_BYTES / 2),
	};
	int status;

	fill_pattern(buf, TRANSFER_BYTES, SERVER_SEED, 0);
	initiator->payload = "answer";
	check_ok(start_sg_transfer(initiator, flags | RDS_RDMA_NOTIFY_ME,
				   make_rds_iovec(NULL, TRANSFER_BYTES), halves, 2));
	status = wait_for_last_status(initiator);
	send_reply(initiator, result, snprintf(result, sizeof(result), "%d,%d", status,
					       has_pattern(buf, TRANSFER_BYTES, CLIENT_SEED, 0)));
}

static void serve_request(int fd, int unread_fd)
{
	struct initiator initiator = { .fd = fd };
	char request[16] = "";
	ssize_t len;

	check_syscall(recvfrom(fd, NULL, 0, MSG_PEEK, &initiator.target_addr.sa,
			       &(socklen_t){ sizeof(initiator.target_addr) }));
	len = check_syscall(receive_rds_cmsg(fd, make_rds_iovec(request, sizeof(request)),
					     0, RDS_CMSG_RDMA_DEST,
					     make_rds_iovec(&initiator.cookie,
							    sizeof(initiator.cookie))));
	if (*request == 'r')
		serve_transfer(&initiator, READ | RDS_RDMA_FENCE);
	else if (*request == 'w')
		serve_transfer(&initiator, WRITE);
	else if (*request == 'c')
		send_reply(&initiator, &initiator.cookie, sizeof(initiator.cookie));
	else if (*request != 'd')
		send_reply(&initiator, request, len);
	else
		while (recv(unread_fd, NULL, 0, 0) >= 0)
			;
}

int main(void)
{
	int fd = open_bound_rds_socket(parse_address(get_lab_variable("LAB_ADDR"), SERVER_PORT));
	int unread_fd = open_bound_rds_socket(parse_address(get_lab_variable("LAB_ADDR"),
							    UNREAD_PORT));

	set_timeout(fd, SO_RCVTIMEO, 0);
	set_option(fd, SOL_RDS, RDS_CONG_MONITOR, 1);
	set_option(unread_fd, SOL_SOCKET, SO_RCVBUF, 2 * PAGE_BYTES);
	fputs("bound\n", stderr);
	for (;;)
		serve_request(fd, unread_fd);
}
