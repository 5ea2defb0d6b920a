// SPDX-License-Identifier: GPL-2.0
/* Tests socket creation and socket options. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "lib/fixture.h"

#define UNKNOWN 9999

HOST_FIXTURE(sock);

TEST_F(sock, so_type_is_the_requested_type)
{
	int dgram = socket(AF_RDGRAM, SOCK_DGRAM, 0);

	ASSERT_GE(dgram, 0);
	EXPECT_EQ(SOCK_DGRAM, get_option(dgram, SOL_SOCKET, SO_TYPE));
	EXPECT_EQ(SOCK_SEQPACKET, get_option(self->fd, SOL_SOCKET, SO_TYPE));
	EXPECT_EQ(AF_RDGRAM, get_option(self->fd, SOL_SOCKET, SO_DOMAIN));
}

TEST_F(sock, both_types_interoperate)
{
	int dgram = check_syscall(socket(AF_RDGRAM, SOCK_DGRAM, 0));
	union address to;

	ASSERT_OK(try_bind(dgram, parse_address("127.0.0.1", 0)));
	to = get_local_address(dgram);
	ASSERT_OK(send_stream(self->fd, &to, make_datagram(1, 100), 0));
	ASSERT_OK(receive_stream(dgram, &to, make_datagram(1, 100)));
	ASSERT_OK(send_stream(dgram, &to, make_datagram(2, 100), 0));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(2, 100)));
}

TEST_F(sock, other_types_and_protocols_are_refused)
{
	EXPECT_EQ(ESOCKTNOSUPPORT, get_errno(socket(AF_RDGRAM, SOCK_STREAM, 0)));
	EXPECT_EQ(ESOCKTNOSUPPORT, get_errno(socket(AF_RDGRAM, SOCK_RAW, 0)));
	EXPECT_EQ(EPROTONOSUPPORT, get_errno(socket(AF_RDGRAM, SOCK_SEQPACKET, 99)));
}

TEST_F(sock, creation_flags_apply)
{
	int fd = check_syscall(socket(AF_RDGRAM, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	EXPECT_EQ(EAGAIN, get_errno(recv(fd, NULL, 0, 0)));
}

TEST_F(sock, stream_calls_are_refused)
{
	int pair[2];

	EXPECT_EQ(EOPNOTSUPP, get_errno(listen(self->fd, 1)));
	EXPECT_EQ(EOPNOTSUPP, get_errno(accept(self->fd, NULL, NULL)));
	EXPECT_EQ(EOPNOTSUPP, get_errno(socketpair(AF_RDGRAM, SOCK_SEQPACKET, 0, pair)));
}

TEST_F(sock, new_socket_is_idle_and_writable)
{
	EXPECT_EQ(POLLOUT, poll_now(self->fd, POLLIN | POLLOUT));
	EXPECT_EQ(0, get_next_size(self->fd));
	EXPECT_EQ(0, get_outq_bytes(self->fd));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, MSG_ERRQUEUE)));
}

TEST_F(sock, options_start_at_zero_and_read_back)
{
	static const int options[][2] = {
		{ RDGRAM_RECVERR, 1 }, { RDGRAM_PEER_TIMEOUT, 1234 }, { RDGRAM_REUSEPORT, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		int name = options[i][0], value = options[i][1];

		EXPECT_EQ(0, get_option(self->fd, SOL_RDGRAM, name));
		set_option(self->fd, SOL_RDGRAM, name, value);
		EXPECT_EQ(value, get_option(self->fd, SOL_RDGRAM, name));
		set_option(self->fd, SOL_RDGRAM, name, 0);
		EXPECT_EQ(0, get_option(self->fd, SOL_RDGRAM, name));
	}
}

TEST_F(sock, generic_options_read_back)
{
	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, 20000);
	set_option(self->fd, SOL_SOCKET, SO_RCVBUF, 30000);
	set_option(self->fd, SOL_SOCKET, SO_REUSEADDR, 1);
	EXPECT_EQ(40000, get_option(self->fd, SOL_SOCKET, SO_SNDBUF));
	EXPECT_EQ(60000, get_option(self->fd, SOL_SOCKET, SO_RCVBUF));
	EXPECT_EQ(1, get_option(self->fd, SOL_SOCKET, SO_REUSEADDR));
}

TEST_F(sock, unknown_options_are_refused)
{
	int value;
	socklen_t size = sizeof(value);

	EXPECT_EQ(ENOPROTOOPT, try_set_option(self->fd, SOL_RDGRAM, UNKNOWN, 1));
	EXPECT_EQ(ENOPROTOOPT, try_set_option(self->fd, UNKNOWN, RDGRAM_RECVERR, 1));
	EXPECT_EQ(ENOPROTOOPT, get_errno(getsockopt(self->fd, SOL_RDGRAM, UNKNOWN, &value, &size)));
	EXPECT_EQ(ENOPROTOOPT,
		  get_errno(getsockopt(self->fd, SOL_RDGRAM, RDGRAM_FLUSH, &value, &size)));
	EXPECT_EQ(ENOTTY, get_errno(ioctl(self->fd, TIOCGWINSZ, &(struct winsize){})));
}

TEST_F(sock, bad_option_values_are_refused)
{
	int fd = self->fd, value = 1;
	socklen_t size = sizeof(value);

	EXPECT_EQ(EINVAL, get_errno(setsockopt(fd, SOL_RDGRAM, RDGRAM_RECVERR, &value, 1)));
	EXPECT_EQ(EFAULT, get_errno(setsockopt(fd, SOL_RDGRAM, RDGRAM_RECVERR, NULL, size)));
	EXPECT_EQ(EFAULT, get_errno(getsockopt(fd, SOL_RDGRAM, RDGRAM_RECVERR, NULL, &size)));
	EXPECT_EQ(EFAULT, get_errno(getsockopt(fd, SOL_RDGRAM, RDGRAM_RECVERR, &value, NULL)));
	size = -1;
	EXPECT_EQ(EINVAL, get_errno(getsockopt(fd, SOL_RDGRAM, RDGRAM_RECVERR, &value, &size)));
	EXPECT_EQ(EFAULT, get_errno(ioctl(fd, FIONREAD, NULL)));
	EXPECT_EQ(0, get_option(fd, SOL_RDGRAM, RDGRAM_RECVERR));
}

TEST_F(sock, gauge_counts_sockets)
{
	ASSERT_TRUE(wait_until(read_counter("live_sockets") == 1));
	close(self->fd);
	ASSERT_TRUE(wait_until(read_counter("live_sockets") == 0));
}

TEST_HARNESS_MAIN
