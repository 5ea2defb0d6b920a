/* SPDX-License-Identifier: GPL-2.0 */
/* RDGRAM_WATCH, and its reports. */
#ifndef SELFTEST_WATCH_H
#define SELFTEST_WATCH_H

#include "address.h"

int try_watch(int fd, union address host);
int try_unwatch(int fd, union address host);

/* Returns the next enum rdgram_peer_event, or 0 if there is none or it is malformed. */
int dequeue_event(int fd, union address *host);

#endif
