/* SPDX-License-Identifier: GPL-2.0 */
/* RDGRAM_WATCH: events about the state of a remote host. */
#ifndef RDG_SOCKET_WATCH_H
#define RDG_SOCKET_WATCH_H

#include "socket/sock.h"

int rdg_watch_set(struct rdg_sock *rs, const struct rdg_addr *host, bool on);
void rdg_watches_notify(struct rdg_peer *peer, enum rdg_peer_event event);
void rdg_watches_reroute(struct rdg_peer *peer);
void rdg_watches_remove_all(struct rdg_sock *rs);
int rdg_watches_dequeue_event(struct rdg_sock *rs, struct rdgram_event_report *report);

#endif
