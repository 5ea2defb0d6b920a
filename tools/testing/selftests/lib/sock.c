// SPDX-License-Identifier: GPL-2.0
/* Wrappers for socket calls, and the TCP server loop of the tests' helper processes. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "host.h"
#include "sock.h"

int open_socket(void)
{
	return check_syscall(socket(AF_RDGRAM, SOCK_SEQPACKET, RDGRAM_PROTO_NATIVE));
}

int open_bound_socket(union address addr)
{
	int fd = open_socket();

	check_syscall(bind(fd, &addr.sa, get_address_size(&addr)));
	return fd;
}

/* Sets SO_LINGER { 1, 0 }. Has no effect on a descriptor that is not a socket. */
void cancel_on_close(int fd)
{
	struct linger zero_linger = { .l_onoff = 1 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &zero_linger, sizeof(zero_linger));
}

union address get_local_address(int fd)
{
	union address addr = { .v6 = {} };
	socklen_t size = sizeof(addr);

	check_syscall(getsockname(fd, &addr.sa, &size));
	return addr;
}

int try_bind(int fd, union address addr)
{
	return get_errno(bind(fd, &addr.sa, get_address_size(&addr)));
}

int try_connect(int fd, union address addr)
{
	return get_errno(connect(fd, &addr.sa, get_address_size(&addr)));
}

int try_flush(int fd)
{
	return get_errno(setsockopt(fd, SOL_RDGRAM, RDGRAM_FLUSH, NULL, 0));
}

int try_ping(union address host)
{
	int fd = open_socket();
	int err = try_connect(fd, replace_port(host, 0));

	if (!err)
		err = get_errno(send(fd, "", 0, 0));
	if (!err)
		err = get_errno(recv(fd, NULL, 0, 0));
	close(fd);
	return err;
}

int try_recv_now(int fd)
{
	return get_errno(recv(fd, NULL, 0, MSG_DONTWAIT));
}

int try_set_option(int fd, int level, int name, int value)
{
	return get_errno(setsockopt(fd, level, name, &value, sizeof(value)));
}

void set_option(int fd, int level, int name, int value)
{
	check_ok(try_set_option(fd, level, name, value));
}

int get_option(int fd, int level, int name)
{
	int value = -1;
	socklen_t size = sizeof(value);

	check_syscall(getsockopt(fd, level, name, &value, &size));
	return value;
}

void set_timeout(int fd, int name, int timeout_ms)
{
	struct timeval timeout = {
		.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000L,
	};

	check_syscall(setsockopt(fd, SOL_SOCKET, name, &timeout, sizeof(timeout)));
}

static int read_ioctl_value(int fd, unsigned long request)
{
	int value = -1;

	check_syscall(ioctl(fd, request, &value));
	return value;
}

int get_next_size(int fd)
{
	return read_ioctl_value(fd, FIONREAD);
}

int get_outq_bytes(int fd)
{
	return read_ioctl_value(fd, SIOCOUTQ);
}

static int poll_with_timeout(int fd, short events, int timeout_ms)
{
	struct pollfd entry = { .fd = fd, .events = events };

	check_syscall(poll(&entry, 1, timeout_ms));
	return entry.revents;
}

int poll_now(int fd, short events)
{
	return poll_with_timeout(fd, events, 0);
}

/* Returns 0 after a timeout, because poll() then checks once more and hides a lost wake-up. */
int poll_wait(int fd, short events)
{
	long start_ms = get_time_ms();
	int revents = poll_with_timeout(fd, events, get_wait_timeout_ms());

	return get_time_ms() - start_ms < get_wait_timeout_ms() ? revents : 0;
}

void *find_cmsg(struct msghdr *msg, int level, int type, size_t size)
{
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg))
		if (cmsg->cmsg_level == level && cmsg->cmsg_type == type)
			return cmsg->cmsg_len == CMSG_LEN(size) ? CMSG_DATA(cmsg) : NULL;
	return NULL;
}

int fork_per_client(int port)
{
	int listener = check_syscall(socket(AF_INET, SOCK_STREAM, 0)), control_fd;

	signal(SIGCHLD, SIG_IGN);
	set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
	check_ok(try_bind(listener, parse_address(get_lab_variable("LAB_ADDR"), port)));
	check_syscall(listen(listener, SOMAXCONN));
	fputs("listening\n", stderr);
	for (;;) {
		control_fd = check_syscall(accept(listener, NULL, NULL));
		if (!check_syscall(fork()))
			break;
		close(control_fd);
	}
	close(listener);
	set_option(control_fd, IPPROTO_TCP, TCP_NODELAY, 1);
	return control_fd;
}
