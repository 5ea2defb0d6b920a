// SPDX-License-Identifier: MIT
/* Conversion: replacing a UDP socket with an rdgram socket under the same descriptors. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "../lib/internal.h"
#include "preload.h"

/* Serializes conversions, since two threads may make a socket's first send concurrently. */
static pthread_mutex_t convert_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_conversions(void)
{
	pthread_mutex_lock(&convert_lock);
}

static void unlock_conversions(void)
{
	pthread_mutex_unlock(&convert_lock);
}

static void reset_child(void)
{
	clear_receiver_counts();
	unlock_conversions();
}

/* A child has none of its parent's other threads, so it must not inherit their state. */
[[gnu::constructor]] static void register_fork_handlers(void)
{
	pthread_atfork(lock_conversions, unlock_conversions, reset_child);
}

static bool is_udp(int fd)
{
	int error = errno, domain = get_int_option(fd, SOL_SOCKET, SO_DOMAIN);

	errno = error;
	return (domain == AF_INET || domain == AF_INET6) &&
	       get_int_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM &&
	       get_int_option(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP;
}

/* Bind @new_fd to @bind_addr, or if that is nullptr, to the local address of @fd. */
static int bind_new_socket(int fd, int new_fd, const struct rdgram_addr *bind_addr)
{
	struct rdgram_addr local;

	if (get_local_address(fd, &local))
		return -1;
	if (bind_addr &&
	    (rdgram_addr_port(&local) || bind_addr->sa.sa_family != local.sa.sa_family)) {
		errno = EINVAL;
		return -1;
	}
	if (bind_addr)
		return REAL(bind)(new_fd, &bind_addr->sa, bind_addr->len);
	if (!REAL(bind)(new_fd, &local.sa, local.len))
		return 0;
	if (errno != EADDRINUSE || has_fallback())
		return -1;
	/* The port was free for UDP but is in use by an rdgram socket, so take an ephemeral one. */
	rdgram_addr_set_port(&local, 0);
	return REAL(bind)(new_fd, &local.sa, local.len);
}

/* As bind_new_socket(), and make @fd the fallback. UDP selects the port if there is none. */
static int bind_with_fallback(int fd, int new_fd, const struct rdgram_addr *bind_addr)
{
	struct rdgram_addr local;

	if (get_local_address(fd, &local) ||
	    (!bind_addr && !rdgram_addr_port(&local) && REAL(bind)(fd, &local.sa, local.len)) ||
	    bind_new_socket(fd, new_fd, bind_addr) ||
	    (bind_addr && REAL(bind)(fd, &bind_addr->sa, bind_addr->len)))
		return -1;
	return set_int_option(new_fd, SOL_RDGRAM, RDGRAM_FALLBACK, fd);
}

static int convert_socket(int fd, const struct rdgram_addr *bind_addr, bool keep_peer)
{
	int new_fd = REAL(socket)(get_family_or_default(), SOCK_DGRAM | SOCK_CLOEXEC,
				  RDGRAM_PROTO_UDP);
	int err;

	if (new_fd < 0)
		return -1;
	err = copy_options(fd, new_fd) || copy_restrictions(fd, new_fd) ||
	      fcntl(new_fd, F_SETOWN, fcntl(fd, F_GETOWN)) ||
	      fcntl(new_fd, F_SETFL, fcntl(fd, F_GETFL)) ||
	      (has_fallback() ? bind_with_fallback : bind_new_socket)(fd, new_fd, bind_addr) ||
	      (keep_peer && copy_peer_address(fd, new_fd)) || replace_socket(fd, new_fd);
	close_preserving_errno(new_fd);
	/* A port that UDP selected is taken in rdgram. The other end's fallback serves it. */
	if (err && !bind_addr && errno == EADDRINUSE && has_fallback())
		return 0;
	return err ? -1 : 1;
}

int convert_udp_socket(int fd, const struct rdgram_addr *bind_addr, bool keep_peer)
{
	int cancel_state, result;

	if (!is_udp(fd)) {
		set_fd_state(fd, FD_FINAL);
		return 0;
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lock_conversions();
	result = is_udp(fd) ? convert_socket(fd, bind_addr, keep_peer) : 0;
	if (!result)
		set_fd_state(fd, FD_FINAL);
	unlock_conversions();
	pthread_setcancelstate(cancel_state, nullptr);
	return result;
}
