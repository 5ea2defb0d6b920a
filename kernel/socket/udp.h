/* SPDX-License-Identifier: GPL-2.0 */
/* What UDP programs expect of a socket. */
#ifndef RDG_SOCKET_UDP_H
#define RDG_SOCKET_UDP_H

#include "socket/send.h"

void rdg_udp_init_hints(struct rdg_sock *rs);
int *rdg_udp_find_hint(struct rdg_sock *rs, int level, int name);
int rdg_udp_set_hint(struct rdg_sock *rs, int *stored, sockptr_t value, unsigned int len);
int rdg_udp_check_send(struct rdg_send_context *send);
int rdg_udp_check_stall(struct rdg_flow *flow);

/* pktinfo.c */
int rdg_pktinfo_apply(struct rdg_flow_key *key, const struct cmsghdr *cmsg);
void rdg_pktinfo_write(struct rdg_sock *rs, const struct rdg_buf *buf, struct msghdr *msg);

#endif
