/* SPDX-License-Identifier: GPL-2.0 */
/* The "allow" setting, which selects the remote hosts that may be connected. */
#ifndef RDG_PEER_ALLOWLIST_H
#define RDG_PEER_ALLOWLIST_H

#include "peer/route.h"

int rdg_allowlist_check(struct rdg_l3_domain domain, const struct rdg_addr *local,
			const struct rdg_addr *remote);
int rdg_allowlist_set(const char *text);
ssize_t rdg_allowlist_show(char *page);
void rdg_allowlist_exit(void);

#endif
