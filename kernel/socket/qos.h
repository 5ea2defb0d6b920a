/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's traffic class and target rate. */
#ifndef RDG_SOCKET_QOS_H
#define RDG_SOCKET_QOS_H

#include "socket/sock.h"

void rdg_qos_init(struct rdg_qos *qos);
void rdg_qos_close(struct rdg_qos *qos);
int rdg_qos_set_class(struct rdg_sock *rs, int class);
int rdg_qos_get_class(struct rdg_sock *rs);
void rdg_qos_set_target_rate(struct rdg_sock *rs, u64 rate);
u64 rdg_qos_get_target_rate(struct rdg_sock *rs);
int rdg_tos_to_class(u8 tos);
void rdg_qos_revalidate_classes(void);

#endif
