// SPDX-License-Identifier: MIT
/*
 * Wrappers for blocking calls. One thread may be blocked on a UDP socket when another
 * thread's first send converts it. The blocked call must then restart on the new socket.
 */
#include <string.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/time.h>

#include "preload.h"

/* A blocked poll() or select() cannot switch sockets, so it is restarted at this interval. */
constexpr int POLL_SLICE_MS = 100;

static bool is_convertible(int fd)
{
	return get_fd_state(fd) == FD_CONVERTIBLE;
}

/* replace_socket() shuts down the old socket, so a blocked call returns 0 and is retried. */
ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	struct fd_info *info = get_fd_info(fd);
	struct msghdr saved_message;
	ssize_t len;

	if (!is_convertible(fd))
		return REAL(recvmsg)(fd, message, flags);
	saved_message = *message;
	info->receiver_count++;
	len = REAL(recvmsg)(fd, message, flags);
	info->receiver_count--;
	if (len || is_convertible(fd))
		return len;
	*message = saved_message;
	return REAL(recvmsg)(fd, message, flags);
}

ssize_t recvfrom(int fd, void *buf, size_t n, int flags, __SOCKADDR_ARG addr, socklen_t *len)
{
	struct iovec iov = { buf, n };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	ssize_t result;

	if (!is_convertible(fd))
		return REAL(recvfrom)(fd, buf, n, flags, addr, len);
	if (addr.__sockaddr__ && len) {
		message.msg_name = addr.__sockaddr__;
		message.msg_namelen = *len;
	}
	result = recvmsg(fd, &message, flags);
	if (result >= 0 && addr.__sockaddr__ && len)
		*len = message.msg_namelen;
	return result;
}

ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	return recvfrom(fd, buf, n, flags, (struct sockaddr *)nullptr, nullptr);
}

static bool has_convertible_fd(const struct pollfd *fds, nfds_t nfds)
{
	for (nfds_t i = 0; has_selected_ports() && i < nfds; i++)
		if (is_convertible(fds[i].fd))
			return true;
	return false;
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	while ((timeout < 0 || timeout > POLL_SLICE_MS) && has_convertible_fd(fds, nfds)) {
		int ready = REAL(poll)(fds, nfds, POLL_SLICE_MS);

		if (ready)
			return ready;
		timeout = timeout < 0 ? timeout : timeout - POLL_SLICE_MS;
	}
	return REAL(poll)(fds, nfds, timeout);
}

static bool selects_convertible_fd(int nfds, const fd_set *readfds)
{
	for (int fd = 0; has_selected_ports() && readfds && nfds <= FD_SETSIZE && fd < nfds; fd++)
		if (FD_ISSET(fd, readfds) && is_convertible(fd))
			return true;
	return false;
}

/* The bytes of an fd_set that select() accesses. A program may have allocated no more. */
static size_t get_set_size(int nfds)
{
	return howmany(nfds, NFDBITS) * sizeof(fd_mask);
}

/* As select() for POLL_SLICE_MS, but a timeout leaves @sets as they were. */
static int select_for_one_slice(int nfds, fd_set *sets[3], struct timeval *timeout)
{
	const struct timeval slice = { .tv_usec = POLL_SLICE_MS * 1000L };
	struct timeval remaining = slice;
	fd_set saved_sets[3];
	int ready;

	for (int i = 0; i < 3; i++)
		if (sets[i])
			memcpy(&saved_sets[i], sets[i], get_set_size(nfds));
	ready = REAL(select)(nfds, sets[0], sets[1], sets[2], &remaining);
	for (int i = 0; i < 3; i++)
		if (sets[i] && !ready)
			memcpy(sets[i], &saved_sets[i], get_set_size(nfds));
	if (timeout) {
		timersub(timeout, &slice, timeout);
		timeradd(timeout, &remaining, timeout);
	}
	return ready;
}

int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
	while ((!timeout || timeout->tv_sec > 0 || timeout->tv_usec > POLL_SLICE_MS * 1000L) &&
	       selects_convertible_fd(nfds, readfds)) {
		int ready = select_for_one_slice(nfds, (fd_set *[]){ readfds, writefds, exceptfds },
						 timeout);

		if (ready)
			return ready;
	}
	return REAL(select)(nfds, readfds, writefds, exceptfds, timeout);
}

ssize_t __recvfrom_chk(int fd, void *buf, size_t n, size_t buffer_size, int flags,
		       __SOCKADDR_ARG addr, socklen_t *len)
{
	if (n > buffer_size)
		__chk_fail();
	return recvfrom(fd, buf, n, flags, addr, len);
}

ssize_t __recv_chk(int fd, void *buf, size_t n, size_t buffer_size, int flags)
{
	return __recvfrom_chk(fd, buf, n, buffer_size, flags, (struct sockaddr *)nullptr, nullptr);
}

int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t buffer_size)
{
	if (nfds > buffer_size / sizeof(*fds))
		__chk_fail();
	return poll(fds, nfds, timeout);
}
