/* SPDX-License-Identifier: GPL-2.0 */
/* Socket options and ioctls. */
#ifndef RDG_SOCKET_OPTIONS_H
#define RDG_SOCKET_OPTIONS_H

#include "socket/sock.h"

int rdg_sock_check_options(const struct rdg_sock *rs);
int rdg_option_parse_destination(struct rdg_sock *rs, sockptr_t value, unsigned int len,
				 struct rdg_addr *to);
int rdg_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int rdg_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len);
int rdg_query_queue(struct sock *sk, int command, int *result);
int rdg_ioctl(struct socket *sock, unsigned int command, unsigned long argument);

#endif
