/* SPDX-License-Identifier: GPL-2.0 */
/* Utilities for the guest that a test runs on: time, processes and the module's sysfs files. */
#ifndef SELFTEST_HOST_H
#define SELFTEST_HOST_H

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

#define KIB	1024L
#define MIB	(1024 * KIB)
#define NOBODY	65534

/* For set-up steps: returns the result of @call, or aborts if it is negative. */
#define check_syscall(call) check_syscall_at(call, #call, __FILE__, __LINE__)
long check_syscall_at(long result, const char *call, const char *file, int line);

/* For set-up steps: aborts unless @call, which returns an errno, returns 0. */
#define check_ok(call) check_ok_at(call, #call, __FILE__, __LINE__)
void check_ok_at(int err, const char *call, const char *file, int line);

/* For set-up steps: aborts unless @condition is true. */
#define check_true(condition) \
	((condition) ? (void)0 : abort_on_false(#condition, __FILE__, __LINE__))
__attribute((noreturn)) void abort_on_false(const char *condition, const char *file, int line);

/* The errno of a call that returned @result, or 0. */
static inline int get_errno(long result)
{
	return result < 0 ? errno : 0;
}

const char *get_lab_variable(const char *name);
unsigned int parse_number(const char *text);
int get_slowdown(void);
unsigned int scale_count(unsigned int count);

long get_time_ms(void);
int get_wait_timeout_ms(void);
bool sleep_before_retry(long start_ms);

/* Polls @condition. Returns false if it is still false after get_wait_timeout_ms(). */
#define wait_until(condition) ({				\
	long start_ms_ = get_time_ms();				\
	bool met_;						\
								\
	do {							\
		met_ = (condition);				\
	} while (!met_ && sleep_before_retry(start_ms_));	\
	met_;							\
})

void start_signal_timer(void);
void stop_signal_timer(void);
int wait_for_exit(pid_t child);
bool is_sleeping(pid_t task);
void run_shell(const char *script);
void enter_new_netns(void);

void read_text(const char *path, char *text, size_t size);
int try_write_file(const char *path, const char *text);
long read_number(const char *path);
void write_number(const char *path, long value);
long read_counter(const char *name);
void set_tunable(const char *name, long value);
void restore_tunables(void);
void drop_connections(void);

#endif
