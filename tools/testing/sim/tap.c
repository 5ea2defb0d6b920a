// SPDX-License-Identifier: GPL-2.0
/* TAP output. Each test runs in a child process, so that a failure ends only that test. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim.h"

static char replay_arguments[128];

/* Set the command-line arguments that a failure prints for reproducing the next run. */
void set_replay_arguments(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(replay_arguments, sizeof(replay_arguments), format, args);
	va_end(args);
}

static void print_comment(const char *format, va_list args)
{
	fputs("# ", stdout);
	vprintf(format, args);
	putchar('\n');
}

void tap_print_comment(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_comment(format, args);
	va_end(args);
}

static void print_replay_command(void)
{
	if (*replay_arguments)
		tap_print_comment("at %.6f s; to replay: rdgram-sim %s --trace",
				  (double)get_time_ns() / SECOND, replay_arguments);
	fflush(stdout);
}

void model_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_comment(format, args);
	va_end(args);
	print_replay_command();
	_exit(EXIT_FAILURE);
}

/* The address sanitizer calls this, if it is linked in. */
void __asan_on_error(void)
{
	print_replay_command();
}

bool tap_run(const char *name, void (*test)(const void *argument), const void *argument)
{
	static u32 number;
	int status;
	pid_t child;

	fflush(stdout);
	child = fork();
	if (!child) {
		test(argument);
		exit(EXIT_SUCCESS);
	}
	require(child > 0 && waitpid(child, &status, 0) == child,
		"fork() or waitpid() failed for %s: %s", name, strerror(errno));
	printf("%sok %u - %s\n", status ? "not " : "", ++number, name);
	return !status;
}
