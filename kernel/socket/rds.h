/* SPDX-License-Identifier: GPL-2.0 */
/* The options, notifications and queries that are compatible with RDS. */
#ifndef RDG_SOCKET_RDS_H
#define RDG_SOCKET_RDS_H

#include "socket/sock.h"

int rdg_rds_setsockopt(struct rdg_sock *rs, int name, sockptr_t value, unsigned int len);
bool rdg_has_cmsg_space(const struct msghdr *msg, int len);
int rdg_put_rds_cmsg(struct msghdr *msg, int type, void *data, int len);
void rdg_congestion_queue_update(struct rdg_sock *rs, __be16 port);
int rdg_congestion_receive_update(struct rdg_sock *rs, struct msghdr *msg, bool peek);
int rdg_rds_get_info(struct rdg_sock *rs, int name, char __user *value, int __user *value_len);

#endif
