/* SPDX-License-Identifier: GPL-2.0 */
/* Many sockets, users and destinations, for tests of isolation. */
#ifndef SELFTEST_SCALE_H
#define SELFTEST_SCALE_H

#include <sys/types.h>
#include <time.h>

#include "address.h"

/* The first of a range of ports that is below the ephemeral range. */
#define FIRST_PORT 10000

/* The socket belongs to @user, and discards its queued datagrams on close. */
int open_user_socket(uid_t user);

/* @count sockets bound to @addr, in an array that the caller frees. Raises RLIMIT_NOFILE. */
int *open_bound_sockets(union address addr, int count, int port_step);
void close_sockets(int *fds, int count);

/* @count members of get_group_address(@source), as from open_bound_sockets(). */
int *open_group_members(union address source, int count);

/* @addr, with @offset added to the last 32 bits of its IP address. */
union address offset_address(union address addr, unsigned int offset);

/* An address on the first rail's subnet that no guest has. */
union address get_absent_host(unsigned int index);

/* Waits until the counter @name has been constant for 300 ms, and returns its value. */
long wait_for_stable_counter(const char *name);

long get_time_us(clockid_t clock);

/* The minimum over @round_count datagrams of the time to send one and read all its copies. */
long measure_fanout_us(int member_count, int round_count);

#endif
