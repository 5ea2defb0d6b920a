// SPDX-License-Identifier: GPL-2.0
/* Reads this host's description and usage counters from /proc, sysfs and librdmacm. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "host.h"
#include "verbs-cm.h"

#define STATS_DIR "/sys/kernel/rdgram/stats/"

/* The columns of /proc/stat. */
enum { CPU_IDLE = 3, CPU_IOWAIT, CPU_STEAL = 7 };

/* Read up to @size - 1 bytes of @path into @text, which is empty on failure. */
static char *read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, text, size - 1);

	text[len < 0 ? 0 : len] = '\0';
	if (fd >= 0)
		close(fd);
	return text;
}

static __u64 read_counter(const char *path)
{
	char text[32];

	return strtoull(read_text(path, text, sizeof(text)), nullptr, 10);
}

/*
 * Return the busy time of all CPUs, as elapsed time minus idle time. A tickless kernel
 * measures idle time exactly, but only samples the busy columns, which misses short bursts.
 */
static __u64 read_busy_ns(void)
{
	char text[256];
	char *next = read_text("/proc/stat", text, sizeof(text));
	__u64 idle_ticks = 0;

	next += strcspn(next, " ");
	for (int column = 0; column <= CPU_STEAL; column++) {
		__u64 ticks = strtoull(next, &next, 10);

		if (column == CPU_IDLE || column == CPU_IOWAIT || column == CPU_STEAL)
			idle_ticks += ticks;
	}
	return get_time_ns() * sysconf(_SC_NPROCESSORS_ONLN) -
	       idle_ticks * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
}

void host_usage_read(struct host_usage *usage)
{
	static const char *const files[NR_COSTS] = {
		STATS_DIR "tx_frames", STATS_DIR "work_requests", STATS_DIR "tx_doorbells",
		STATS_DIR "completions", STATS_DIR "allocations", STATS_DIR "wakeups",
	};

	usage->cpu_ns = read_busy_ns();
	for (enum cost cost = 0; cost < NR_COSTS; cost++)
		usage->costs[cost] = read_counter(files[cost]);
	usage->datagrams = read_counter(STATS_DIR "tx_datagrams");
	usage->copied_bytes = read_counter(STATS_DIR "copied_bytes");
}

/* Set @usage to the increase of each counter since @start. */
void host_usage_read_delta(struct host_usage *usage, const struct host_usage *start)
{
	host_usage_read(usage);
	usage->cpu_ns -= start->cpu_ns;
	/* Idle time is rounded to ticks, so the difference can be negative on an idle host. */
	if ((__s64)usage->cpu_ns < 0)
		usage->cpu_ns = 0;
	for (enum cost cost = 0; cost < NR_COSTS; cost++)
		usage->costs[cost] -= start->costs[cost];
	usage->datagrams -= start->datagrams;
	usage->copied_bytes -= start->copied_bytes;
}

static void find_device(struct host_info *info, const struct rdgram_addr *local)
{
	struct rdgram_addr addr = *local;
	struct error_message ignored = {};
	struct cm cm = {};

	rdgram_addr_set_port(&addr, 0);
	if (!cm_open(&cm, &addr, &ignored))
		snprintf(info->device, sizeof(info->device), "%s",
			 ibv_get_device_name(cm.id->verbs->device));
	cm_close(&cm);
}

/*
 * Return the software driver of @device, if it has one. If @device is empty, as when userspace
 * verbs are unavailable, check all devices.
 */
static enum software_device detect_software_device(const char *device)
{
	enum software_device kind = NOT_SOFTWARE;
	char path[PATH_MAX], text[80];
	glob_t found = {};

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/node_desc", *device ? device : "*");
	glob(path, 0, nullptr, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		read_text(found.gl_pathv[i], text, sizeof(text));
		if (strstr(text, "rxe"))
			kind = SOFT_ROCE;
		else if (strstr(text, "Software iWARP") || strstr(text, "siw"))
			kind = SOFT_IWARP;
		else if (strstr(text, "emulated adapter"))
			kind = EMULATED_ADAPTER;
	}
	globfree(&found);
	return kind;
}

void host_info_read(struct host_info *info, const struct rdgram_addr *local)
{
	struct utsname names = {};

	memset(info, 0, sizeof(*info));
	uname(&names);
	snprintf(info->kernel, sizeof(info->kernel), "%s", names.release);
	info->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	find_device(info, local);
	info->software = detect_software_device(info->device);
}
