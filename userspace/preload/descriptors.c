// SPDX-License-Identifier: MIT
/*
 * Replacing the socket behind its descriptors. An epoll registration refers to the open file,
 * not to the descriptor, so it must be made again for the new socket. The registrations
 * are read from /proc/self/fdinfo, so epoll_ctl() need not be intercepted.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload.h"

#define EPOLL_LINK	"anon_inode:[eventpoll]"
/* The maximum number of epoll instances whose registrations of one socket are preserved. */
constexpr int MAX_REGISTRATIONS = 64;

struct registration {
	int epoll;
	struct epoll_event event;
};

static bool is_epoll(DIR *descriptors, const char *name)
{
	char link[sizeof(EPOLL_LINK) + 1] = "";

	/* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd() cannot fail. */
	return readlinkat(dirfd(descriptors), name, link, sizeof(link) - 1) > 0 &&
	       !strcmp(link, EPOLL_LINK);
}

/* Return the number after @label in @line, or ULLONG_MAX if @label is missing. */
static __u64 parse_field(const char *line, const char *label, int base)
{
	const char *start = strstr(line, label);

	return start ? strtoull(start + strlen(label), nullptr, base) : ULLONG_MAX;
}

/* If @registration->epoll has @fd with @inode, fill in @registration->event and return true. */
static bool find_event(int fd, ino_t inode, struct registration *registration)
{
	char path[PATH_MAX], line[256];
	bool found = false;
	FILE *info;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", registration->epoll);
	info = fopen(path, "re");
	if (!info)
		return false;
	while (!found && fgets(line, sizeof(line), info))
		found = parse_field(line, "tfd:", 10) == (__u64)fd &&
			parse_field(line, "ino:", 16) == inode;
	fclose(info);
	if (found) {
		registration->event.events = parse_field(line, "events:", 16);
		registration->event.data.u64 = parse_field(line, "data:", 16);
	}
	return found;
}

static size_t find_registrations(int fd, struct registration registrations[MAX_REGISTRATIONS])
{
	const struct dirent *entry;
	struct stat status;
	size_t count = 0;
	DIR *descriptors = fstat(fd, &status) ? nullptr : opendir("/proc/self/fd");

	if (!descriptors)
		return 0;
	while (count < MAX_REGISTRATIONS && (entry = readdir(descriptors))) {
		if (!is_epoll(descriptors, entry->d_name))
			continue;
		registrations[count].epoll = (int)strtol(entry->d_name, nullptr, 10);
		count += find_event(fd, status.st_ino, &registrations[count]);
	}
	closedir(descriptors);
	return count;
}

int replace_descriptor(int fd, int new_fd)
{
	struct registration registrations[MAX_REGISTRATIONS];
	size_t count = find_registrations(fd, registrations);
	int result = 0;

	for (size_t i = 0; i < count; i++)
		epoll_ctl(registrations[i].epoll, EPOLL_CTL_DEL, fd, nullptr);
	if (new_fd != fd)
		result = REAL(dup3)(new_fd, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
	for (size_t i = 0; i < count; i++)
		epoll_ctl(registrations[i].epoll, EPOLL_CTL_ADD, fd, &registrations[i].event);
	return result < 0 ? -1 : 0;
}

/* Returns whether a thread is blocked in a receive on @fd, or -1 with errno set. */
static int convert_descriptor(int fd, int new_fd)
{
	const struct fd_info *info = get_fd_info(fd);

	if (replace_descriptor(fd, new_fd))
		return -1;
	set_fd_state(fd, FD_FINAL);
	return info && info->receiver_count;
}

/* Convert every descriptor but @old_fd that has its socket. Returns true if a thread is blocked. */
static bool convert_duplicates(int old_fd, int new_fd)
{
	struct stat old_status, status;
	DIR *descriptors = fstat(old_fd, &old_status) ? nullptr : opendir("/proc/self/fd");
	const struct dirent *entry;
	bool has_receiver = false;

	if (!descriptors)
		return false;
	while ((entry = readdir(descriptors))) {
		int fd = (int)strtol(entry->d_name, nullptr, 10);

		if (fd != old_fd && !fstat(fd, &status) && status.st_dev == old_status.st_dev &&
		    status.st_ino == old_status.st_ino)
			has_receiver |= convert_descriptor(fd, new_fd) > 0;
	}
	closedir(descriptors);
	return has_receiver;
}

/* A thread that is blocked in a receive still uses the old socket. See waiters.c. */
int replace_socket(int fd, int new_fd)
{
	int old_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	int result = old_fd < 0 ? -1 : convert_descriptor(fd, new_fd);

	if (result >= 0 && (convert_duplicates(old_fd, new_fd) || result))
		shutdown(old_fd, SHUT_RD);
	close_preserving_errno(old_fd);
	return result < 0 ? -1 : 0;
}
