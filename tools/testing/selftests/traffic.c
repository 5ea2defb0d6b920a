// SPDX-License-Identifier: GPL-2.0
/*
 * One end of a verified stream, for scenarios. It prints "bound", then
 * "done" or the name of the errno that stopped it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/group.h"
#include "lib/host.h"
#include "lib/sock.h"
#include "lib/stream.h"
#include "lib/watch.h"

static const char usage[] =
	"usage: traffic [-r] [-b PORT] [-f FIRST] [-n COUNT] [-s SIZE] [-t PEER_TIMEOUT_MS]\n"
	"               [-p MEMBER_TIMEOUT_MS] [-w START_FILE]\n"
	"               receive | send|abandon|exchange|scatter|watch|subscribe HOST PORT\n";

/* Sends one datagram to each of stream.count consecutive IPv6 addresses, starting at @to. */
static int send_to_consecutive_hosts(int fd, union address to, struct stream stream)
{
	uint32_t *host = &to.v6.sin6_addr.s6_addr32[3];
	int err = 0;

	for (unsigned int i = 0; i < stream.count && !err; i++, *host = htonl(ntohl(*host) + 1))
		err = send_stream(fd, &to, make_datagram(i, stream.size), 0);
	if (err)
		return err;
	return try_flush(fd);
}

static int print_events(int fd, union address host)
{
	static const char * const names[] = { "malformed", "up", "down", "restarted" };
	int err = try_watch(fd, host);

	if (err)
		return err;
	for (;;)
		if (poll_wait(fd, 0))
			fprintf(stderr, "%s\n", names[dequeue_event(fd, &host)]);
}

static int join_and_receive(int fd, union address source, struct stream stream)
{
	union address group = replace_port(get_group_address(source), get_port(&source));
	int err = try_bind(fd, group);

	if (err)
		return err;
	err = try_join(fd, group, source);
	if (err)
		return err;
	fputs("joined\n", stderr);
	return receive_stream(fd, NULL, stream);
}

static int run_command(int fd, struct stream stream, int argc, char **argv)
{
	union address to;

	if (argc == 1 && !strcmp(argv[0], "receive"))
		return receive_stream(fd, NULL, stream);
	if (argc != 3)
		return -1;
	to = parse_address(argv[1], parse_number(argv[2]));
	if (!strcmp(argv[0], "send"))
		return send_and_flush(fd, &to, stream);
	if (!strcmp(argv[0], "abandon"))
		return send_stream(fd, &to, stream, 0);
	if (!strcmp(argv[0], "exchange"))
		return exchange_stream(fd, &to, stream);
	if (!strcmp(argv[0], "scatter"))
		return send_to_consecutive_hosts(fd, to, stream);
	if (!strcmp(argv[0], "subscribe"))
		return join_and_receive(fd, to, stream);
	if (!strcmp(argv[0], "watch"))
		return print_events(fd, to);
	return -1;
}

int main(int argc, char **argv)
{
	int family = read_number("/sys/module/rdgram/parameters/family");
	int fd = check_syscall(socket(family, SOCK_SEQPACKET, RDGRAM_PROTO_NATIVE));
	struct stream stream = make_datagram(0, 1000);
	const char *signal_file = "/";
	int option, err;

	while ((option = getopt(argc, argv, "b:f:n:p:rs:t:w:")) != -1) {
		if (option == 'r')
			set_option(fd, SOL_RDGRAM, RDGRAM_REUSEPORT, 1);
		else if (option == 'b')
			check_ok(try_bind(fd, parse_address("::", parse_number(optarg))));
		else if (option == 'f')
			stream.first = parse_number(optarg);
		else if (option == 'n')
			stream.count = parse_number(optarg);
		else if (option == 'p')
			set_option(fd, SOL_RDGRAM, RDGRAM_GROUP_PATIENCE,
				   (int)parse_number(optarg));
		else if (option == 's')
			stream.size = parse_number(optarg);
		else if (option == 't')
			set_option(fd, SOL_RDGRAM, RDGRAM_PEER_TIMEOUT, parse_number(optarg));
		else if (option == 'w')
			signal_file = optarg;
		else
			return fputs(usage, stderr), 2;
	}
	fputs("bound\n", stderr);
	while (access(signal_file, F_OK))
		usleep(10000);

	err = run_command(fd, stream, argc - optind, argv + optind);
	if (err < 0)
		return fputs(usage, stderr), 2;
	puts(err ? strerrorname_np(err) : "done");
	return !!err;
}
