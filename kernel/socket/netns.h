/* SPDX-License-Identifier: GPL-2.0 */
/* The state of each network namespace: its control socket and its listener. */
#ifndef RDG_SOCKET_NETNS_H
#define RDG_SOCKET_NETNS_H

struct net;

int rdg_net_get(struct net *net);
void rdg_net_put(struct net *net);
int rdg_nets_init(void);
void rdg_nets_exit(void);

#endif
