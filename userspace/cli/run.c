// SPDX-License-Identifier: GPL-2.0
/* rdgram run: start a program with the preload library. */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../preload/ports.h"
#include "cli.h"

#define PRELOAD "librdgram-preload.so"

/* The exit statuses that a shell uses for these errors. */
constexpr int EXIT_CANNOT_RUN = 126;
constexpr int EXIT_NOT_FOUND = 127;

static const char help[] =
	"Usage: rdgram run [--udp PORTS] [--fallback] [--force] PROGRAM [ARGUMENT]...\n"
	"Run PROGRAM, and all that it starts, with rdgram sockets in place of RDS's.\n"
	"\n"
	"  -u, --udp PORTS  also carry UDP sockets that bind or send to these ports,\n"
	"                   such as 4000 or 4000,5000-5009\n"
	"  -b, --fallback   keep using UDP or RDS with those that do not use rdgram\n"
	"  -f, --force      run a static, set-user-ID or Go program, whose own sockets\n"
	"                   cannot be moved, for the programs that it starts\n"
	"\n"
	"Examples; without --fallback, do the same at both ends:\n"
	"  rdgram run qperf db2 rds_lat\n"
	"  rdgram run --udp 4000 --fallback java -jar service.jar\n"
	"\n"
	"Exit status: PROGRAM's; 126 if it cannot be run or moved; 127 if it cannot be\n"
	"found; 1 if the module is not loaded; 2 for a wrong command line.\n";

/* Prepend @prefix to the environment variable @name, with @separator if it is not empty. */
static void prepend_to_env(const char *name, const char *prefix, const char *separator)
{
	const char *old_value = getenv(name) ?: "";
	char *value;

	if (asprintf(&value, "%s%s%s", prefix, *old_value ? separator : "", old_value) < 0 ||
	    setenv(name, value, true))
		errx(EXIT_FAILURE, "out of memory");
	free(value);
}

static void add_ports(const char *list)
{
	static struct port_set ports;

	if (!port_set_parse(&ports, list))
		exit_with_usage_error("invalid ports '%s': expected a list such as 4000,5000-5009",
				      list);
	prepend_to_env(PORTS_VARIABLE, list, ",");
}

static void enable_fallback(void)
{
	if (setenv(FALLBACK_VARIABLE, "1", true))
		errx(EXIT_FAILURE, "out of memory");
}

/*
 * Return the path of the preload library. A copy in the executable's directory, as in the
 * build tree, takes priority over the installed one.
 */
static const char *find_preload(void)
{
	static char path[PATH_MAX + sizeof(PRELOAD)];
	char self[PATH_MAX];

	if (realpath("/proc/self/exe", self)) {
		snprintf(path, sizeof(path), "%s/" PRELOAD, dirname(self));
		if (!access(path, R_OK))
			return path;
	}
	if (access(LIBDIR "/" PRELOAD, R_OK))
		err(EXIT_FAILURE, LIBDIR "/" PRELOAD);
	return LIBDIR "/" PRELOAD;
}

static void add_preload(const char *path)
{
	if (strpbrk(path, " :"))
		errx(EXIT_FAILURE, "the loader cannot preload a path with a space or colon: %s",
		     path);
	prepend_to_env("LD_PRELOAD", path, ":");
}

static void require_preload_support(const char *program)
{
	char path[PATH_MAX];
	const char *reason = check_preload_support(program, path);

	if (reason)
		errx(EXIT_CANNOT_RUN,
		     "cannot move the sockets of %s: it %s.\n"
		     "For RDS sockets, load the module with family=21, and run the program directly.\n"
		     "For UDP sockets, change the program to use RDGRAM_PROTO_UDP.\n"
		     "If it only starts other programs, use --force.", path, reason);
}

int cmd_run(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "udp", required_argument, nullptr, 'u' },
		{ "fallback", no_argument, nullptr, 'b' },
		{ "force", no_argument, nullptr, 'f' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	bool is_forced = false;
	int option;

	while ((option = get_leading_option(argc, argv, long_options, help)) != -1) {
		if (option == 'f')
			is_forced = true;
		else if (option == 'b')
			enable_fallback();
		else
			add_ports(optarg);
	}
	if (optind == argc)
		exit_with_usage_error("expected PROGRAM");
	if (!is_forced)
		require_preload_support(argv[optind]);
	close(open_recverr_socket());
	add_preload(find_preload());
	execvp(argv[optind], argv + optind);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", argv[optind]);
}
