// SPDX-License-Identifier: GPL-2.0
/*
 * Makes socket calls for scenarios/sockets.py. It executes each line that is
 * appended to a file, "COMMAND FD ARGUMENT...", and prints one line for it: the
 * command's results, and then "ok" or the name of an errno.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/group.h"
#include "lib/host.h"
#include "lib/rdma.h"
#include "lib/sock.h"
#include "lib/stream.h"
#include "lib/watch.h"

#define MAX_ARGUMENTS	5
#define MAX_LINE	256
#define POLL_PERIOD_US	10000

struct command {
	const char *name;
	int argument_count;
	int (*execute)(int fd, char **arguments);
};

/* Bounds every call that blocks. */
static int timeout_ms;
static union address last_source;

static union address parse_endpoint(char **arguments)
{
	return parse_address(arguments[0], parse_number(arguments[1]));
}

/* PROTOCOL. Prints the descriptor. */
static int execute_open(int, char **arguments)
{
	int fd = check_syscall(socket(AF_RDGRAM, SOCK_SEQPACKET, parse_number(arguments[0])));

	set_timeout(fd, SO_SNDTIMEO, timeout_ms);
	set_timeout(fd, SO_RCVTIMEO, timeout_ms);
	printf("%d ", fd);
	return 0;
}

static int execute_close(int fd, char **)
{
	return get_errno(close(fd));
}

/* Closes with SO_LINGER { 1, 0 }. */
static int execute_abort(int fd, char **)
{
	cancel_on_close(fd);
	return get_errno(close(fd));
}

/* LEVEL NAME VALUE */
static int execute_option(int fd, char **arguments)
{
	return try_set_option(fd, (int)parse_number(arguments[0]), (int)parse_number(arguments[1]),
			      (int)parse_number(arguments[2]));
}

/* INTERFACE */
static int execute_device(int fd, char **arguments)
{
	return get_errno(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, arguments[0],
				    strlen(arguments[0])));
}

/* HOST PORT */
static int execute_bind(int fd, char **arguments)
{
	return try_bind(fd, parse_endpoint(arguments));
}

/* HOST PORT */
static int execute_cancel(int fd, char **arguments)
{
	return try_cancel(fd, parse_endpoint(arguments));
}

/* HOST PORT FIRST COUNT SIZE */
static int execute_send(int fd, char **arguments)
{
	struct stream stream = make_stream(parse_number(arguments[2]), parse_number(arguments[3]),
					   parse_number(arguments[4]));
	union address to = parse_endpoint(arguments);

	return send_stream(fd, &to, stream, 0);
}

static int execute_flush(int fd, char **)
{
	return try_flush(fd);
}

/* Prints the sequence number of an intact datagram, or the name of an errno. */
static int print_datagram(int fd, int flags)
{
	static unsigned int words[MIB / sizeof(int)];
	socklen_t source_size = sizeof(last_source);
	ssize_t size = recvfrom(fd, words, sizeof(words), flags, &last_source.sa, &source_size);
	int err = get_errno(size);

	if (!err && !is_valid_payload(words, size, make_datagram(words[0], size)))
		err = EBADMSG;
	if (!err)
		printf("%u ", words[0]);
	else if (err != EAGAIN)
		printf("%s ", strerrorname_np(err));
	return err;
}

/* COUNT. Stops early if a call times out. */
static int execute_receive(int fd, char **arguments)
{
	unsigned int remaining = parse_number(arguments[0]);

	while (remaining && print_datagram(fd, 0) != EAGAIN)
		remaining--;
	return 0;
}

/* Receives until EAGAIN, without blocking. */
static int execute_drain(int fd, char **)
{
	while (print_datagram(fd, MSG_DONTWAIT) != EAGAIN)
		;
	return 0;
}

/* Prints the host that the last datagram came from. */
static int execute_source(int, char **)
{
	int family = last_source.sa.sa_family;
	void *host = family == AF_INET ? (void *)&last_source.v4.sin_addr :
					 (void *)&last_source.v6.sin6_addr;
	char text[INET6_ADDRSTRLEN];

	if (!inet_ntop(family, host, text, sizeof(text)))
		return errno;
	printf("%s ", text);
	return 0;
}

/* Waits for POLLERR. */
static int execute_poll(int fd, char **)
{
	struct pollfd entry = { .fd = fd };
	long start_ms = get_time_ms();

	check_syscall(poll(&entry, 1, timeout_ms));
	return entry.revents == POLLERR && get_time_ms() - start_ms < timeout_ms ? 0 : ETIME;
}

/* SOURCE PORT */
static int execute_join(int fd, char **arguments)
{
	union address source = parse_endpoint(arguments);

	return try_join(fd, replace_port(get_group_address(source), get_port(&source)), source);
}

/* HOST */
static int execute_watch(int fd, char **arguments)
{
	return try_watch(fd, parse_address(arguments[0], 0));
}

/* Waits for a peer event, and prints it. */
static int execute_event(int fd, char **arguments)
{
	static const char * const names[] = { "malformed", "up", "down", "restarted" };
	int err = execute_poll(fd, arguments);
	union address host;

	if (!err)
		printf("%s ", names[dequeue_event(fd, &host)]);
	return err;
}

static const struct command commands[] = {
	{ "open", 1, execute_open },		{ "close", 0, execute_close },
	{ "abort", 0, execute_abort },		{ "option", 3, execute_option },
	{ "device", 1, execute_device },	{ "bind", 2, execute_bind },
	{ "cancel", 2, execute_cancel },	{ "send", 5, execute_send },
	{ "flush", 0, execute_flush },		{ "receive", 1, execute_receive },
	{ "drain", 0, execute_drain },		{ "source", 0, execute_source },
	{ "poll", 0, execute_poll },		{ "join", 2, execute_join },
	{ "watch", 1, execute_watch },		{ "event", 0, execute_event },
	{}
};

static int execute_line(char *line)
{
	char *name = strsep(&line, " "), *fd = strsep(&line, " "), *arguments[MAX_ARGUMENTS];
	int argument_count = 0;

	while (line && argument_count < MAX_ARGUMENTS)
		arguments[argument_count++] = strsep(&line, " ");
	for (const struct command *command = commands; fd && command->name; command++)
		if (!strcmp(command->name, name) && command->argument_count == argument_count)
			return command->execute((int)parse_number(fd), arguments);
	return EBADRQC;
}

/* Waits for a whole line at @offset, and returns its length, including the newline. */
static size_t read_line(int file, off_t offset, char line[static MAX_LINE])
{
	char *end;

	while (!(end = memchr(line, '\n', check_syscall(pread(file, line, MAX_LINE, offset)))))
		usleep(POLL_PERIOD_US);
	*end = '\0';
	return end + 1 - line;
}

int main(int argc, char **argv)
{
	char line[MAX_LINE];
	off_t offset = 0;
	int file, err;

	if (argc != 3) {
		fputs("usage: socket_driver COMMAND_FILE TIMEOUT_MS\n", stderr);
		return 2;
	}
	file = check_syscall(open(argv[1], O_RDONLY));
	timeout_ms = (int)parse_number(argv[2]);
	for (;;) {
		offset += (off_t)read_line(file, offset, line);
		err = execute_line(line);
		puts(err ? strerrorname_np(err) : "ok");
		fflush(stdout);
	}
}
