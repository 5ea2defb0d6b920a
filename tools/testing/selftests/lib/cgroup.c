// SPDX-License-Identifier: GPL-2.0
/* Creates a memory cgroup with a limit, and reads its files. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup.h"
#include "host.h"

#define CGROUP "/sys/fs/cgroup/limited"

void enter_limited_cgroup(long memory_max)
{
	check_ok(try_write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	check_true(wait_until(!rmdir(CGROUP) || errno == ENOENT));
	check_syscall(mkdir(CGROUP, 0755));
	write_number(CGROUP "/memory.max", memory_max);
	write_number(CGROUP "/cgroup.procs", 0);
}

long read_cgroup_value(const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), CGROUP "/%s", file);
	return read_number(path);
}

long read_cgroup_field(const char *file, const char *key)
{
	char path[PATH_MAX], prefix[64], text[4096] = "\n";
	const char *line;

	snprintf(path, sizeof(path), CGROUP "/%s", file);
	snprintf(prefix, sizeof(prefix), "\n%s ", key);
	read_text(path, text + 1, sizeof(text) - 1);
	line = strstr(text, prefix);
	if (!line) {
		fprintf(stderr, "# %s has no key %s\n", path, key);
		abort();
	}
	return strtol(line + strlen(prefix), nullptr, 10);
}
