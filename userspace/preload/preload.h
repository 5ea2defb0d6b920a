/* SPDX-License-Identifier: MIT */
/*
 * librdgram-preload.so. A request for an RDS socket creates an rdgram socket directly. A
 * UDP socket is created as UDP, since its ports are not yet known. When it first binds,
 * connects or sends to a port in RDGRAM_UDP_PORTS, it is converted: an rdgram socket
 * replaces it under the same descriptor.
 */
#ifndef PRELOAD_H
#define PRELOAD_H

#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>

#include <rdgram.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* The next definition of @name, usually libc's, which this library's wrapper overrides. */
#define REAL(name) ({						\
	static void *next_;					\
								\
	(typeof(name) *)find_next_symbol(&next_, #name);	\
})

static inline void *find_next_symbol(void **cache, const char *name)
{
	void *next = __atomic_load_n(cache, __ATOMIC_RELAXED);

	if (!next) {
		next = dlsym(RTLD_NEXT, name);
		__atomic_store_n(cache, next, __ATOMIC_RELAXED);
	}
	return next;
}

enum fd_state {
	FD_UNKNOWN,		/* not created by the socket() wrapper */
	FD_CONVERTIBLE,		/* created as an IP datagram socket, and not yet converted */
	FD_FINAL,		/* already converted, or not a UDP socket */
};

/*
 * Cached information about a descriptor. @state only saves a system call in each send: a
 * conversion first checks with the kernel that the socket is UDP.
 */
struct fd_info {
	atomic_int state;
	atomic_uint receiver_count;	/* threads in a receive call while FD_CONVERTIBLE */
};

static inline int get_local_address(int fd, struct rdgram_addr *local)
{
	*local = (struct rdgram_addr){ .len = sizeof(local->in6) };
	return getsockname(fd, &local->sa, &local->len);
}

/* fd_table.c. get_fd_info() returns nullptr if @fd is out of the table's range. */
struct fd_info *get_fd_info(int fd);
enum fd_state get_fd_state(int fd);
void set_fd_state(int fd, enum fd_state state);
void clear_receiver_counts(void);
void close_preserving_errno(int fd);

/* open.c */
bool has_fallback(void);
bool has_selected_ports(void);
bool is_selected_port(__u16 port);

/*
 * convert.c. Convert @fd and bind it to @bind_addr, or if that is nullptr, to its current
 * address. With @keep_peer, it stays connected. Returns 1 if it was converted, 0 if it is
 * not a UDP socket or stays one, or -1 with errno set.
 */
int convert_udp_socket(int fd, const struct rdgram_addr *bind_addr, bool keep_peer);

/*
 * descriptors.c. replace_descriptor() is like dup2(@new_fd, @fd), but @fd keeps its close-on-exec
 * flag and its epoll registrations. replace_socket() does that for each duplicate of @fd too.
 */
int replace_descriptor(int fd, int new_fd);
int replace_socket(int fd, int new_fd);

/*
 * options.c. copy_options() fails if @new_fd refuses an option that the program has set on @fd.
 * get_rdgram_protocol() returns an RDGRAM_PROTO_*, or -1 for another family, and preserves errno.
 */
int get_int_option(int fd, int level, int name);
int get_rdgram_protocol(int fd);
int copy_options(int fd, int new_fd);

/* rds.c. Takes the place of bind(). */
int bind_with_rds_fallback(int fd, const struct sockaddr *name, socklen_t len);

/* restrictions.c. Each returns 0, or -1 with errno set. */
int copy_restrictions(int fd, int new_fd);
int copy_peer_address(int fd, int new_fd);

/* waiters.c: the variants that programs built with _FORTIFY_SOURCE call. */
void __chk_fail(void);
ssize_t __recv_chk(int fd, void *buf, size_t n, size_t buffer_size, int flags);
ssize_t __recvfrom_chk(int fd, void *buf, size_t n, size_t buffer_size, int flags,
		       __SOCKADDR_ARG addr, socklen_t *len);
int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t buffer_size);

#endif /* PRELOAD_H */
