/* SPDX-License-Identifier: GPL-2.0 */
/* The per-namespace list of blocked hosts. */
#ifndef RDG_PEER_BLOCKLIST_H
#define RDG_PEER_BLOCKLIST_H

#include "base/addr.h"

/**
 * struct rdg_blocklist_entry - One blocked address.
 * @addr: The address.
 * @blocked_as: The address of the same host that was passed to rdg_blocklist_add().
 */
struct rdg_blocklist_entry {
	struct rdg_addr addr;
	struct rdg_addr blocked_as;
};

bool rdg_is_blocked(struct net *net, const struct rdg_addr *addr);
int rdg_blocklist_add(struct net *net, const struct rdg_addr *host);
int rdg_blocklist_remove(struct net *net, const struct rdg_addr *host);
bool rdg_blocklist_get_next(struct net *net, unsigned long *index,
			    struct rdg_blocklist_entry *block);
int rdg_blocklist_init(void);
void rdg_blocklist_exit(void);

#endif
