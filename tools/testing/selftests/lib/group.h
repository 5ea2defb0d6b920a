/* SPDX-License-Identifier: GPL-2.0 */
/* Joining and leaving groups. The try_* functions return an errno. */
#ifndef SELFTEST_GROUP_H
#define SELFTEST_GROUP_H

#include "address.h"

#define GROUP_PORT 4500

/* The tests' group address in the family of @source, with port GROUP_PORT. */
union address get_group_address(union address source);

int try_join(int fd, union address group, union address source);
int try_leave(int fd, union address group, union address source);

#endif
