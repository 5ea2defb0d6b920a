// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the processes that have a socket open. Like ss(8), it scans /proc/PID/fd, which covers
 * inherited and passed descriptors, and shows only what the caller is permitted to see.
 */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state.h"

static json_object *create_process_entry(const char *pid)
{
	json_object *process = json_object_new_object();
	char name[FIELD_LEN];

	json_add_u64(process, "pid", strtoull(pid, nullptr, 10));
	json_add_sanitized(process, "name", read_file(name, sizeof(name), "/proc/%s/comm", pid));
	return process;
}

/* Append @process unless it is the last entry: it may have several descriptors for a socket. */
static void append_process_once(json_object *processes, json_object *process)
{
	size_t count = json_object_array_length(processes);

	if (!count || json_object_array_get_idx(processes, count - 1) != process)
		json_append(processes, json_object_get(process));
}

/* Add process @pid to the lists in @by_target, whose keys are "socket:[INODE]". */
static void scan_process(const char *pid, json_object *by_target)
{
	json_object *process = nullptr, *processes;
	char path[FIELD_LEN], target[32];
	struct dirent *entry;
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%.20s/fd", pid);
	fds = opendir(path);
	if (!fds)
		return;
	while ((entry = readdir(fds))) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd() cannot fail. */
		ssize_t len = readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1);

		target[len < 0 ? 0 : len] = '\0';
		processes = json_object_object_get(by_target, target);
		if (!processes)
			continue;
		process = process ?: create_process_entry(pid);
		append_process_once(processes, process);
	}
	json_object_put(process);
	closedir(fds);
}

/* Add "processes" to each of @items, by its "inode". Items of one socket share the array. */
void add_processes(json_object *items)
{
	DIR *proc = json_object_array_length(items) ? opendir("/proc") : nullptr;
	json_object *by_target = json_object_new_object(), *item;
	struct dirent *entry;
	char target[32];

	json_for_each(item, items) {
		snprintf(target, sizeof(target), "socket:[%llu]", json_get_u64(item, "inode"));
		json_add(item, "processes", json_object_get(json_ensure_array(by_target, target)));
	}
	while (proc && (entry = readdir(proc)))
		if (strspn(entry->d_name, "0123456789"))
			scan_process(entry->d_name, by_target);
	if (proc)
		closedir(proc);
	json_object_put(by_target);
}

/* Format @item's first process as NAME[PID], with " +N" if there are N more. */
const char *format_processes(json_object *item, char text[FIELD_LEN])
{
	json_object *processes = json_object_object_get(item, "processes");
	json_object *first = json_get_element(processes, 0);
	int len;

	if (!first)
		return nullptr;
	len = snprintf(text, FIELD_LEN, "%.64s[%llu]", json_get_string(first, "name"),
		       json_get_u64(first, "pid"));
	if (json_get_element(processes, 1))
		snprintf(text + len, FIELD_LEN - len, " +%zu",
			 json_object_array_length(processes) - 1);
	return text;
}
