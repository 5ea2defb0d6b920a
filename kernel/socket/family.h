/* SPDX-License-Identifier: GPL-2.0 */
/* Registration of the protocol and the address family. */
#ifndef RDG_SOCKET_FAMILY_H
#define RDG_SOCKET_FAMILY_H

int rdg_proto_init(void);
void rdg_proto_exit(void);
int rdg_sock_notifier_init(void);
int rdg_family_init(void);
void rdg_family_exit(void);

#endif
