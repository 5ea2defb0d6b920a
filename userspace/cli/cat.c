// SPDX-License-Identifier: GPL-2.0
/*
 * rdgram cat: copies a byte stream between two hosts. A delivered datagram has only reached
 * the listener's receive queue, so the listener confirms with CAT_DONE that it has also
 * written the data.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "cat-session.h"

constexpr __u64 NO_DEADLINE = ~0ULL;
constexpr __u64 SOCKET_BUFFER_BYTES = 2 * MIB;

static const char help[] =
	"Usage: rdgram cat [OPTION]... --listen PORT\n"
	"       rdgram cat [OPTION]... HOST PORT\n"
	"Write one sender's stream to standard output, or send standard input.\n"
	"\n"
	"  -l, --listen PORT      receive on PORT\n"
	"  -W, --timeout SECONDS  give up on a host that does not answer (default 30)\n"
	"\n"
	"Example:\n"
	"  db2$ rdgram cat --listen 4000 | tar x\n"
	"  db1$ tar c data | rdgram cat db2 4000\n"
	"\n"
	"Exit status, at both ends: 0 if all was delivered and written, 1 if not,\n"
	"2 for a wrong command line.\n";

/* Report errno, the error of this end's input or output, to the peer, and exit. */
[[noreturn]] static void abort_transfer(struct cat_session *session, const char *context)
{
	int error = errno;

	cat_send(session, CAT_FAILED, error, 0);
	rdgram_flush(session->fd);
	errx(EXIT_FAILURE, "%s: %s", context, strerror(error));
}

/* Exit with an error for a message of the wrong @type. @peer_action is for CAT_FAILED. */
[[noreturn]] static void exit_unexpected_message(const struct cat_session *session, int type,
						 const char *peer_action)
{
	const char *peer = session->peer_name;

	if (type == CAT_FAILED)
		errx(EXIT_FAILURE, "%s cannot %s: %s", peer, peer_action,
		     strerror((int)session->rx_value));
	if (type == CAT_BUSY)
		errx(EXIT_FAILURE, "%s: the listener has another sender", peer);
	if (type == CAT_TIMED_OUT)
		errx(EXIT_FAILURE, "%s: no answer; is 'rdgram cat --listen' running there?", peer);
	errx(EXIT_FAILURE, "%s: unexpected message of type %d, with value %llu", peer, type,
	     session->rx_value);
}

static void require_message(struct cat_session *session, int expected, int input_fd,
			    __u64 deadline_ns)
{
	int type = cat_receive(session, input_fd, deadline_ns);

	if (type != expected)
		exit_unexpected_message(session, type, "write its output");
}

static size_t read_input(struct cat_session *session)
{
	ssize_t len;

	do {
		require_message(session, CAT_INPUT_READY, STDIN_FILENO, NO_DEADLINE);
		len = read(STDIN_FILENO, session->tx.data, sizeof(session->tx.data));
	} while (len < 0 && (errno == EAGAIN || errno == EINTR));
	if (len < 0)
		abort_transfer(session, "cannot read standard input");
	return len;
}

static void send_stream(struct cat_session *session, const struct rdgram_addr *to, __u64 timeout_ns)
{
	__u64 session_id, offset = 0;
	size_t len;

	if (getrandom(&session_id, sizeof(session_id), GRND_INSECURE) < 0)
		session_id = get_time_ns();
	cat_set_peer(session, to, session_id | 1);
	cat_send(session, CAT_HELLO, 0, 0);
	require_message(session, CAT_ACCEPT, -1, get_time_ns() + timeout_ns);
	session->accepted = true;

	while ((len = read_input(session))) {
		cat_send(session, CAT_DATA, offset, len);
		offset += len;
	}
	cat_send(session, CAT_END, offset, 0);
	require_message(session, CAT_DONE, -1, NO_DEADLINE);
}

static void write_output(struct cat_session *session)
{
	size_t written = 0;

	while (written < session->rx_len) {
		ssize_t len = write(STDOUT_FILENO, session->rx.data + written,
				    session->rx_len - written);

		if (len >= 0)
			written += len;
		else if (errno == EAGAIN)
			wait_for_fd(STDOUT_FILENO, POLLOUT, get_time_ns() + NSEC_PER_SEC);
		else if (errno != EINTR)
			abort_transfer(session, "cannot write standard output");
	}
}

static void receive_stream(struct cat_session *session, __u16 port)
{
	__u64 offset = 0;
	int type;

	/* Get an errno from write() instead, which can be reported to the sender. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (bind_any(session->fd, AF_INET6, port) &&
	    (errno != EAFNOSUPPORT || bind_any(session->fd, AF_INET, port)))
		exit_with_errno("cannot listen on port %u", port);
	require_message(session, CAT_HELLO, -1, NO_DEADLINE);
	cat_send(session, CAT_ACCEPT, 0, 0);
	session->accepted = true;

	while ((type = cat_receive(session, -1, NO_DEADLINE)) == CAT_DATA &&
	       session->rx_value == offset) {
		write_output(session);
		offset += session->rx_len;
	}
	if (type != CAT_END || session->rx_value != offset)
		exit_unexpected_message(session, type, "read its input");
	/* Some file systems report a failed write only at close(). */
	if (close(STDOUT_FILENO))
		abort_transfer(session, "cannot write standard output");
	cat_send(session, CAT_DONE, 0, 0);
	rdgram_flush(session->fd);
}

static void open_session_socket(struct cat_session *session, int stream_fd, __u64 timeout_ns)
{
	/* If @stream_fd were closed, the socket would get its descriptor number. */
	if (fcntl(stream_fd, F_GETFD) < 0)
		err(EXIT_FAILURE, "standard %s", stream_fd == STDIN_FILENO ? "input" : "output");
	session->fd = open_recverr_socket();
	if (set_int_option(session->fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT,
			   (int)(timeout_ns / NSEC_PER_MSEC)))
		exit_with_errno("cannot set the timeout");
	set_int_option(session->fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES);
	set_int_option(session->fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES);
}

int cmd_cat(int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, nullptr, 'l' },
		{ "timeout", required_argument, nullptr, 'W' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	static struct cat_session session;
	__u64 timeout_ns = 30 * NSEC_PER_SEC;
	struct rdgram_addr to;
	__u16 port = 0;
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'l')
			port = parse_port(optarg);
		else if (option == 'W')
			timeout_ns = parse_seconds("timeout", optarg, 0.1, 86400);
	}
	require_operands(argc, argv, port ? 0 : 2, "HOST and PORT, or --listen PORT");
	if (port) {
		open_session_socket(&session, STDOUT_FILENO, timeout_ns);
		receive_stream(&session, port);
	} else {
		parse_host(argv[optind], parse_port(argv[optind + 1]), 0, &to);
		open_session_socket(&session, STDIN_FILENO, timeout_ns);
		send_stream(&session, &to, timeout_ns);
	}
	return EXIT_SUCCESS;
}
