/* SPDX-License-Identifier: GPL-2.0 */
/* Delivery of queued datagrams after close(). */
#ifndef RDG_SOCKET_LINGER_H
#define RDG_SOCKET_LINGER_H

#include "socket/sock.h"

void rdg_linger_start(struct rdg_sock *rs);
void rdg_linger_end(struct work_struct *work);
void rdg_linger_exit(void);

#endif
