// SPDX-License-Identifier: MIT
/*
 * server-epoll PORT: sends each datagram back, to any number of clients.
 *
 *	cc -o server-epoll server-epoll.c $(pkg-config --cflags --libs rdgram)
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include <rdgram.h>

static char data[RDGRAM_MAX_DATAGRAM];

static void check_call(long result, const char *context)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", context, rdgram_explain(errno));
}

static void echo_all(int fd)
{
	for (;;) {
		struct rdgram_addr from = { .len = sizeof(from.in6) };
		ssize_t len = recvfrom(fd, data, sizeof(data), 0, &from.sa, &from.len);

		if (len < 0 && errno == EAGAIN)
			return;
		check_call(len, "receive");
		/*
		 * A client that does not read causes EAGAIN. Drop its reply, to serve the others.
		 */
		if (sendto(fd, data, len, 0, &from.sa, from.len) < 0)
			warnx("no reply: %s", rdgram_explain(errno));
	}
}

static void print_reports(int fd)
{
	struct rdgram_report report;

	while (!rdgram_read_report(fd, &report))
		warnx("a reply was lost: %s", rdgram_explain(report.error));
}

int main(int argc, char **argv)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	long port = argc == 2 ? strtol(argv[1], nullptr, 10) : 0;
	int fd, epoll, on = 1;
	struct rdgram_addr wildcard;

	if (port < 1 || port > 65535)
		errx(2, "usage: server-epoll PORT");
	fd = rdgram_socket(SOCK_NONBLOCK);
	check_call(fd, "socket");
	/* Otherwise a lost reply would fail the next one to the same address and port. */
	check_call(setsockopt(fd, SOL_RDGRAM, RDGRAM_RECVERR, &on, sizeof(on)), "RDGRAM_RECVERR");
	check_call(rdgram_resolve("::", port, &wildcard), "::");
	check_call(bind(fd, &wildcard.sa, wildcard.len), "bind");
	fputs("bound\n", stderr);

	epoll = epoll_create1(0);
	check_call(epoll, "epoll_create1");
	check_call(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
	for (;;) {
		if (epoll_wait(epoll, &event, 1, -1) < 0 && errno != EINTR)
			check_call(-1, "epoll_wait");
		if (event.events & EPOLLERR)
			print_reports(fd);
		if (event.events & EPOLLIN)
			echo_all(fd);
	}
}
