// SPDX-License-Identifier: GPL-2.0
/* rdgram bench --server. It serves one client at a time: two would distort each other's results. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

/* Time to wait for the previous session's process, whose client may just have disconnected. */
constexpr __u64 GRACE_PERIOD_NS = NSEC_PER_SEC;
constexpr __u64 RETRY_DELAY_NS = 10 * NSEC_PER_MSEC;

static int open_listener(__u16 port)
{
	int family = AF_INET6;
	int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0) {
		set_int_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	} else {
		family = AF_INET;
		fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	}
	if (fd < 0 || set_int_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
	    bind_any(fd, family, port) || listen(fd, 8))
		err(EXIT_FAILURE, "cannot listen on TCP port %u", port);
	return fd;
}

/* Return true if no session is running, or if it exits within GRACE_PERIOD_NS. */
static bool wait_for_session_exit(void)
{
	__u64 deadline_ns = get_time_ns() + GRACE_PERIOD_NS;

	while (!waitpid(-1, nullptr, WNOHANG)) {
		if (get_time_ns() > deadline_ns)
			return false;
		sleep_ns(RETRY_DELAY_NS);
	}
	return true;
}

static void reject_client(const struct control *control, const char *text)
{
	struct control_message message;

	/*
	 * Read the HELLO. Closing with unread data would reset the connection and lose the reply.
	 */
	control_receive(control, &message, GRACE_PERIOD_NS);
	message = (struct control_message){ .type = CONTROL_ERROR };
	set_error(&message.error, "%s", text);
	control_send(control, &message);
}

static void fork_session(int listener, const struct control *control)
{
	pid_t pid = fork();

	if (pid < 0)
		reject_client(control, "cannot fork");
	if (pid)
		return;
	close(listener);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	serve_session(control);
	exit(EXIT_SUCCESS);
}

void run_server(__u16 port)
{
	int listener = open_listener(port);

	warnx("listening on TCP port %u", port);
	for (;;) {
		int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
		struct control control;

		if (fd < 0) {
			sleep_ns(RETRY_DELAY_NS);
			continue;
		}
		if (!control_init(&control, fd)) {
			if (wait_for_session_exit())
				fork_session(listener, &control);
			else
				reject_client(&control, "busy with another client");
		}
		close(fd);
	}
}
