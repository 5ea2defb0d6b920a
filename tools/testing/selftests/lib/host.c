// SPDX-License-Identifier: GPL-2.0
/* Time, processes, files and tunables of the guest that a test runs on. */
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

#define SYSFS "/sys/kernel/rdgram/"
#define MAX_SAVED_TUNABLES 8

static struct {
	int fd;
	long value;
} saved_tunables[MAX_SAVED_TUNABLES];
static int saved_count;

long check_syscall_at(long result, const char *call, const char *file, int line)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "# %s:%d: %s: %m\n", file, line, call);
	abort();
}

void check_ok_at(int err, const char *call, const char *file, int line)
{
	if (!err)
		return;
	fprintf(stderr, "# %s:%d: %s: %s\n", file, line, call, strerror(err));
	abort();
}

void abort_on_false(const char *condition, const char *file, int line)
{
	fprintf(stderr, "# %s:%d: expected %s\n", file, line, condition);
	abort();
}

const char *get_lab_variable(const char *name)
{
	const char *value = getenv(name);

	if (!value) {
		fprintf(stderr, "# environment variable %s is not set: run this in the lab\n",
			name);
		exit(EXIT_FAILURE);
	}
	return value;
}

unsigned int parse_number(const char *text)
{
	return strtoul(text, NULL, 10);
}

/* The factor by which this guest is slower than a normal one, as with a debug kernel. */
int get_slowdown(void)
{
	return (int)parse_number(get_lab_variable("LAB_SLOWDOWN"));
}

/* Divides @count by the slowdown factor, rounding up. */
unsigned int scale_count(unsigned int count)
{
	return (count + get_slowdown() - 1) / get_slowdown();
}

long get_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The timeout for an event that must occur. It expires only in a failing test. */
int get_wait_timeout_ms(void)
{
	return 15000 * get_slowdown();
}

/* Sleeps for 2 ms. Returns false once the wait timeout has passed since @start_ms. */
bool sleep_before_retry(long start_ms)
{
	usleep(2000);
	return get_time_ms() - start_ms < get_wait_timeout_ms();
}

static void ignore_signal(int signal_number)
{
}

/*
 * Raises SIGALRM every 20 ms. A single signal might arrive before the call that it is
 * meant to interrupt.
 */
void start_signal_timer(void)
{
	struct itimerval timer = { .it_value.tv_usec = 20000, .it_interval.tv_usec = 20000 };
	struct sigaction action = { .sa_handler = ignore_signal };

	check_syscall(sigaction(SIGALRM, &action, NULL));
	check_syscall(setitimer(ITIMER_REAL, &timer, NULL));
}

void stop_signal_timer(void)
{
	check_syscall(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
}

/* Returns the exit status of @child, or 128 plus the signal that killed it. */
int wait_for_exit(pid_t child)
{
	int status;

	check_syscall(waitpid(child, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void read_text(const char *path, char *text, size_t size)
{
	int fd = check_syscall(open(path, O_RDONLY));

	text[check_syscall(read(fd, text, size - 1))] = '\0';
	close(fd);
}

bool is_sleeping(pid_t task)
{
	char path[PATH_MAX], state[128];

	snprintf(path, sizeof(path), "/proc/%d/stat", task);
	read_text(path, state, sizeof(state));
	return strstr(state, ") S ");
}

void run_shell(const char *script)
{
	pid_t child = check_syscall(fork());

	if (!child)
		check_syscall(execl("/bin/sh", "sh", "-ec", script, NULL));
	if (wait_for_exit(child)) {
		fprintf(stderr, "# shell script failed: %s\n", script);
		abort();
	}
}

/* The new network namespace has only a loopback interface. */
void enter_new_netns(void)
{
	struct ifreq request = { .ifr_name = "lo" };
	int fd;

	check_syscall(unshare(CLONE_NEWNET));
	fd = check_syscall(socket(AF_INET, SOCK_DGRAM, 0));
	request.ifr_flags = IFF_UP;
	check_syscall(ioctl(fd, SIOCSIFFLAGS, &request));
	close(fd);
}

long read_number(const char *path)
{
	char text[32];

	read_text(path, text, sizeof(text));
	return strtol(text, NULL, 10);
}

int try_write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	int err;

	if (fd < 0)
		return errno;
	err = get_errno(write(fd, text, strlen(text)));
	close(fd);
	return err;
}

static void write_and_close(int fd, long value)
{
	check_syscall(dprintf(fd, "%ld\n", value));
	close(fd);
}

void write_number(const char *path, long value)
{
	write_and_close(check_syscall(open(path, O_WRONLY)), value);
}

long read_counter(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), SYSFS "stats/%s", name);
	return read_number(path);
}

/*
 * Sets the sysfs file @name until restore_tunables(). A test that then drops its
 * privileges must keep root as its saved user ID.
 */
void set_tunable(const char *name, long value)
{
	char path[PATH_MAX];

	check_true(saved_count < MAX_SAVED_TUNABLES);
	snprintf(path, sizeof(path), SYSFS "%s", name);
	saved_tunables[saved_count].value = read_number(path);
	saved_tunables[saved_count++].fd = check_syscall(open(path, O_WRONLY));
	write_number(path, value);
}

void restore_tunables(void)
{
	while (saved_count > 0) {
		check_syscall(seteuid(0));
		saved_count--;
		write_and_close(saved_tunables[saved_count].fd, saved_tunables[saved_count].value);
	}
}

/* Resets all of this host's connections, through debugfs. */
void drop_connections(void)
{
	write_number("/sys/kernel/debug/rdgram/reset", 1);
}
