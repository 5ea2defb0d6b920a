// SPDX-License-Identifier: GPL-2.0
/* Tests sends and receives through io_uring. */
#include <liburing.h>

#include "lib/fixture.h"

/* SOCKET_URING_OP_SIOCINQ of Linux 6.7, which these headers lack. */
#define URING_SIOCINQ 0

static struct io_uring ring;
static char buffer[KIB];

static struct io_uring_sqe *get_sqe(void)
{
	if (!ring.ring_fd)
		check_syscall(io_uring_queue_init(4, &ring, 0));
	return io_uring_get_sqe(&ring);
}

static int submit_and_wait(void)
{
	struct io_uring_cqe *cqe;
	int result;

	check_syscall(io_uring_submit(&ring));
	check_syscall(io_uring_wait_cqe(&ring, &cqe));
	result = cqe->res;
	io_uring_cqe_seen(&ring, cqe);
	return result;
}

ON_EVERY_ROUTE(uring);

TEST_F(uring, receive_waits_for_a_datagram)
{
	io_uring_prep_recv(get_sqe(), self->fd, buffer, sizeof(buffer), 0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	EXPECT_EQ(0U, io_uring_cq_ready(&ring));
	peer_start_sending(&self->peer, self->addr, make_datagram(1, 300));
	EXPECT_TRUE(is_valid_payload(buffer, check_syscall(submit_and_wait()),
				     make_datagram(1, 300)));
}

TEST_F(uring, waitall_does_not_merge_datagrams)
{
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 2, 300)));
	io_uring_prep_recv(get_sqe(), self->fd, buffer, 600, MSG_WAITALL);
	EXPECT_TRUE(is_valid_payload(buffer, check_syscall(submit_and_wait()),
				     make_datagram(0, 300)));
}

TEST_F(uring, send_waits_for_space_and_is_delivered_once)
{
	struct iovec iov = { alloc_payload(make_datagram(2, OVERSIZE_BYTES)), OVERSIZE_BYTES };
	struct msghdr msg = {
		.msg_name = &self->peer.addr, .msg_namelen = get_address_size(&self->peer.addr),
		.msg_iov = &iov, .msg_iovlen = 1,
	};

	stall_flow(self->fd, &self->peer);
	io_uring_prep_sendmsg(get_sqe(), self->fd, &msg, 0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	EXPECT_EQ(0U, io_uring_cq_ready(&ring));
	peer_start_receiving(&self->peer, make_stream(0, 3, OVERSIZE_BYTES));
	ASSERT_EQ(OVERSIZE_BYTES, submit_and_wait());
	ASSERT_OK(peer_wait(&self->peer));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
}

TEST_HARNESS_MAIN

static int query_next_size(int fd)
{
	io_uring_prep_rw(IORING_OP_URING_CMD, get_sqe(), fd, nullptr, 0, URING_SIOCINQ);
	return submit_and_wait();
}

/* UDP shows whether the kernel has socket commands. */
TEST_F(uring, siocinq_gives_the_next_size)
{
	int udp_result = query_next_size(check_syscall(socket(AF_INET, SOCK_DGRAM, 0)));

	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 2, 300)));
	EXPECT_EQ(udp_result < 0 ? udp_result : 300, query_next_size(self->fd));
}
