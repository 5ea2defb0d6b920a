// SPDX-License-Identifier: MIT
/*
 * client-uring HOST PORT WORD...: sends each word, and prints its echo.
 *
 *	cc -o client-uring client-uring.c $(pkg-config --cflags --libs rdgram liburing)
 */
#include <err.h>
#include <errno.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdgram.h>

static char reply[RDGRAM_MAX_DATAGRAM];

/* Exit if @result is negative. io_uring returns errors as negative errno values. */
static int check_call(int result, const char *context)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", context, rdgram_explain(-result));
	return result;
}

static int wait_for_result(struct io_uring *ring, const char *context)
{
	struct io_uring_cqe *cqe;
	int result;

	check_call(io_uring_wait_cqe(ring, &cqe), "wait");
	result = cqe->res;
	io_uring_cqe_seen(ring, cqe);
	return check_call(result, context);
}

/* The send and the receive are linked, so that one system call starts both. */
static void request_echo(struct io_uring *ring, int fd, const char *word)
{
	struct io_uring_sqe *request = io_uring_get_sqe(ring);

	io_uring_prep_send(request, fd, word, strlen(word), 0);
	request->flags |= IOSQE_IO_LINK;
	io_uring_prep_recv(io_uring_get_sqe(ring), fd, reply, sizeof(reply), 0);
	check_call(io_uring_submit(ring), "submit");
	wait_for_result(ring, "send");
	printf("%.*s\n", wait_for_result(ring, "receive"), reply);
}

int main(int argc, char **argv)
{
	long port = argc > 3 ? strtol(argv[2], nullptr, 10) : 0;
	struct rdgram_addr server;
	struct io_uring ring;
	int fd;

	if (port < 1 || port > 65535)
		errx(2, "usage: client-uring HOST PORT WORD...");
	/* On a connected socket, a receive returns the error of a failed send. */
	fd = rdgram_socket(0);
	if (fd < 0 || rdgram_resolve(argv[1], port, &server) || connect(fd, &server.sa, server.len))
		check_call(-errno, argv[1]);

	check_call(io_uring_queue_init(2, &ring, 0), "io_uring");
	for (int i = 3; i < argc; i++)
		request_echo(&ring, fd, argv[i]);
	return 0;
}
