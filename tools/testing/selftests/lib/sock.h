/* SPDX-License-Identifier: GPL-2.0 */
/* Wrappers for socket calls. Those named try_* return an errno; the others abort on an error. */
#ifndef SELFTEST_SOCK_H
#define SELFTEST_SOCK_H

#include <linux/rdgram.h>
#include <poll.h>
#include <sys/socket.h>

#include "address.h"

int open_socket(void);
int open_bound_socket(union address addr);
void cancel_on_close(int fd);
union address get_local_address(int fd);

int try_bind(int fd, union address addr);
int try_connect(int fd, union address addr);
int try_flush(int fd);
int try_ping(union address host);
int try_recv_now(int fd);
int try_set_option(int fd, int level, int name, int value);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);
void set_timeout(int fd, int name, int timeout_ms);
int get_next_size(int fd);
int get_outq_bytes(int fd);

/* Accepts TCP connections on @port and forks for each. Only the children return, with its fd. */
int fork_per_client(int port);

/* Return which of @events, POLLERR and POLLHUP are set. poll_wait() waits for any of them. */
int poll_now(int fd, short events);
int poll_wait(int fd, short events);

/* The data of a control message, or NULL unless there is one with exactly @size bytes. */
void *find_cmsg(struct msghdr *msg, int level, int type, size_t size);

#endif
