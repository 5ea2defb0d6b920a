// SPDX-License-Identifier: GPL-2.0
/* Temporary changes to this host's traffic classes, which are undone after a run or at exit. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "qos-benchmark.h"

constexpr int MAX_CHANGES = 16;

static struct change {
	int fd;
	char old_value[32];
} changes[MAX_CHANGES];
static unsigned int nr_changes;

static void mask_fatal_signals(int how)
{
	sigset_t fatal;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGHUP);
	sigaddset(&fatal, SIGINT);
	sigaddset(&fatal, SIGTERM);
	pthread_sigmask(how, &fatal, nullptr);
}

/* Block fatal signals. Call this before starting workers, whose threads inherit the mask. */
void begin_class_changes(void)
{
	static bool registered;

	if (!registered)
		registered = !atexit(restore_class_settings);
	mask_fatal_signals(SIG_BLOCK);
}

int change_class_setting(int class, const char *name, __u64 value, struct error_message *error)
{
	struct change *change = &changes[nr_changes];
	char path[64];

	snprintf(path, sizeof(path), "/sys/kernel/rdgram/classes/%d/%s", class, name);
	if (nr_changes == MAX_CHANGES)
		return set_error(error, "more than %d changes to the classes", MAX_CHANGES);
	*change = (struct change){ .fd = open(path, O_RDWR | O_CLOEXEC) };
	if (change->fd < 0)
		return set_error(error, "%s: %m; this workload needs root", path);
	nr_changes++;
	if (read(change->fd, change->old_value, sizeof(change->old_value) - 1) < 0 ||
	    dprintf(change->fd, "%llu\n", value) < 0)
		return set_error(error, "%s: %m", path);
	return 0;
}

void restore_class_settings(void)
{
	while (nr_changes) {
		const struct change *change = &changes[--nr_changes];

		dprintf(change->fd, "%s", change->old_value);
		close(change->fd);
	}
	mask_fatal_signals(SIG_UNBLOCK);
}
