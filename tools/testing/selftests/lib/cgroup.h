/* SPDX-License-Identifier: GPL-2.0 */
/* A memory cgroup for the calling process. */
#ifndef SELFTEST_CGROUP_H
#define SELFTEST_CGROUP_H

/* Moves the process to a new cgroup. Sockets that it opens later are charged there. */
void enter_limited_cgroup(long memory_max);

/* The value of a file such as "memory.current". */
long read_cgroup_value(const char *file);

/* The value of @key in a file such as "memory.events". */
long read_cgroup_field(const char *file, const char *key);

#endif
