// SPDX-License-Identifier: GPL-2.0
/* RDGRAM_FALLBACK on a native socket, with plain UDP sockets of this host at the other end. */
#include <linux/rds.h>
#include <sys/ioctl.h>

#include "lib/fixture.h"

static int open_udp_socket(union address addr)
{
	int fd = check_syscall(socket(AF_INET, SOCK_DGRAM, 0));

	check_ok(try_bind(fd, addr));
	return fd;
}

static int try_attach(int fd, int inner_fd)
{
	return try_set_option(fd, SOL_RDGRAM, RDGRAM_FALLBACK, inner_fd);
}

static void attach_udp_socket(int fd)
{
	int inner_fd = open_udp_socket(get_local_address(fd));

	check_ok(try_attach(fd, inner_fd));
	close(inner_fd);
}

PAIR_FIXTURE(fallback);
ADD_ROUTE(fallback, local4);

TEST_F(fallback, needs_one_udp_socket_on_the_same_port)
{
	int inner_fd = open_udp_socket(self->addr);

	EXPECT_EQ(EBADF, try_attach(self->fd, -1));
	EXPECT_EQ(EPROTOTYPE, try_attach(self->fd, self->fd));
	EXPECT_EQ(EINVAL, try_attach(self->fd, open_udp_socket(replace_port(self->addr, 4000))));
	EXPECT_EQ(0, get_option(self->fd, SOL_RDGRAM, RDGRAM_FALLBACK));
	ASSERT_OK(try_attach(self->fd, inner_fd));
	EXPECT_EQ(EEXIST, try_attach(self->fd, inner_fd));
	EXPECT_EQ(RDGRAM_PROTO_UDP, get_option(self->fd, SOL_RDGRAM, RDGRAM_FALLBACK));
}

TEST_F(fallback, refused_datagrams_keep_their_order)
{
	union address to = replace_port(self->addr, 4000);
	int udp_fd = open_udp_socket(to);

	attach_udp_socket(self->fd);
	ASSERT_OK(send_and_flush(self->fd, &to, make_stream(0, 50, 100)));
	ASSERT_OK(receive_stream(udp_fd, nullptr, make_stream(0, 50, 100)));
}

TEST_F(fallback, size_and_peek_describe_the_next_receive)
{
	int udp_fd = open_udp_socket(replace_port(self->addr, 4000)), size;

	attach_udp_socket(self->fd);
	ASSERT_OK(send_stream(udp_fd, &self->addr, make_stream(0, 3, 10), 0));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 3, 20)));
	for (int i = 0; i < 6; i++) {
		EXPECT_EQ(POLLIN, poll_now(self->fd, POLLIN));
		check_syscall(ioctl(self->fd, FIONREAD, &size));
		EXPECT_EQ(i % 2 ? 10 : 20, size);
		EXPECT_EQ(size, recv(self->fd, nullptr, 0, MSG_PEEK | MSG_TRUNC));
		EXPECT_EQ(size, recv(self->fd, nullptr, 0, MSG_TRUNC));
	}
	EXPECT_EQ(0, poll_now(self->fd, POLLIN));
}

TEST_F(fallback, error_of_the_inner_socket_is_read_once)
{
	attach_udp_socket(self->fd);
	ASSERT_OK(try_connect(self->fd, replace_port(self->addr, 4000)));
	ASSERT_OK(send_stream(self->fd, nullptr, make_datagram(0, 1), 0));
	EXPECT_EQ(POLLERR, poll_wait(self->fd, 0));
	EXPECT_EQ(ECONNREFUSED, get_option(self->fd, SOL_SOCKET, SO_ERROR));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_F(fallback, remote_memory_is_refused)
{
	alignas(CMSG_ALIGN(1)) char control[CMSG_SPACE(sizeof(__u64))] = {};
	union address to = parse_address("203.0.113.9", 4000);
	struct msghdr msg = {
		.msg_name = &to, .msg_namelen = sizeof(to),
		.msg_control = control, .msg_controllen = sizeof(control),
	};

	*(struct cmsghdr *)control = (struct cmsghdr){
		CMSG_LEN(sizeof(__u64)), SOL_RDS, RDS_CMSG_RDMA_DEST
	};
	control[CMSG_LEN(0)] = 1;
	attach_udp_socket(self->fd);
	EXPECT_EQ(EOPNOTSUPP, get_errno(sendmsg(self->fd, &msg, 0)));
}

TEST_HARNESS_MAIN
