// SPDX-License-Identifier: GPL-2.0
/*
 * Measures datagrams per second with each kind of system call, for figures/throughput.py. It
 * uses only calls that both RDS and rdgram support, so both run the same code, except with -g
 * and -q. The receiver prints the rate and exits. A sender runs until it is killed.
 */
#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "lib/group.h"
#include "lib/host.h"
#include "lib/sock.h"

#define BATCH_SIZE		64
#define SENDS_PER_EVENT		8
#define BUFFER_BYTES		(2 * MIB)
#define POLL_PERIOD_US		10000
#define CONGESTION_DELAY_US	100

static const char usage[] =
	"usage: speed [-f FAMILY] [-c sendto|sendmmsg|epoll|io_uring] [-k SOCKETS] [-s SIZE]\n"
	"             [-g GROUP_SOURCE] [-p PORT] [-q CLASS] [-t MILLISECONDS] [-w WARM_UP_MS]\n"
	"             receive OWN_HOST | send|idle OWN_HOST HOST | meet OWN_HOST HOST...\n";

static unsigned int family = AF_RDS, socket_count = 1, datagram_size = 64;
static unsigned int traffic_class, measure_ms = 1000, batch_size;
static unsigned int base_port = 20000, warm_up_ms = 300;
static const char *group_source;
static int *fds;
static union address peer;
static struct mmsghdr headers[BATCH_SIZE];
static atomic_ulong received_count;

static double get_monotonic_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* The sockets split BUFFER_BYTES of send buffer, so that filling it does not dominate the time. */
static void open_sockets(union address local)
{
	struct rlimit file_limit = { socket_count + BATCH_SIZE, socket_count + BATCH_SIZE };
	int sndbuf = MAX(BUFFER_BYTES / socket_count, datagram_size);
	unsigned int first_port = get_port(&local);

	check_syscall(setrlimit(RLIMIT_NOFILE, &file_limit));
	fds = calloc(socket_count, sizeof(*fds));
	for (unsigned int i = 0; i < socket_count; i++) {
		fds[i] = check_syscall(socket(family, SOCK_SEQPACKET, 0));
		set_option(fds[i], SOL_SOCKET, SO_SNDBUFFORCE, sndbuf);
		set_option(fds[i], SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES);
		check_ok(try_bind(fds[i], replace_port(local, first_port ? first_port + i : 0)));
		if (traffic_class)
			set_option(fds[i], SOL_RDGRAM, RDGRAM_CLASS, traffic_class);
	}
}

static void init_headers(bool sending)
{
	static struct iovec iovs[BATCH_SIZE];

	/* Long datagrams are counted in smaller batches, which also fit in the guest's memory. */
	batch_size = MIN(BATCH_SIZE, 1 + BUFFER_BYTES / (datagram_size + 1));
	for (unsigned int i = 0; i < batch_size; i++) {
		iovs[i] = (struct iovec){ calloc(1, datagram_size + 1), datagram_size };
		headers[i].msg_hdr = (struct msghdr){
			.msg_name = sending ? &peer : NULL,
			.msg_namelen = sending ? get_address_size(&peer) : 0,
			.msg_iov = &iovs[i],
			.msg_iovlen = 1,
		};
	}
}

/* Returns whether @err is 0. Sleeps on ENOBUFS, as RDS cannot wait for congestion to end. */
static bool handle_send_result(int err)
{
	if (err == ENOBUFS)
		usleep(CONGESTION_DELAY_US);
	else if (err != EAGAIN)
		check_ok(err);
	return !err;
}

static bool send_from(unsigned int i, int flags)
{
	union address to = replace_port(peer, base_port + i);

	return handle_send_result(get_errno(sendto(fds[i], headers[0].msg_hdr.msg_iov->iov_base,
						   datagram_size, flags, &to.sa,
						   get_address_size(&to))));
}

static void receive_from(unsigned int i, int flags)
{
	received_count += check_syscall(recvmmsg(fds[i], headers, batch_size, flags, NULL));
}

static void run_sendto_loop(bool sending)
{
	for (;;)
		if (sending)
			send_from(0, 0);
		else
			receive_from(0, MSG_WAITFORONE);
}

static void run_sendmmsg_loop(bool sending)
{
	if (!sending)
		run_sendto_loop(false);
	for (;;)
		handle_send_result(get_errno(sendmmsg(fds[0], headers, batch_size, 0)));
}

/* Handles one EPOLLOUT event of socket @i. */
static void send_burst(unsigned int i)
{
	for (int count = 0; count < SENDS_PER_EVENT; count++)
		if (!send_from(i, MSG_DONTWAIT))
			return;
}

/* The sender's socket i sends to the receiver's socket i. */
static void run_epoll_loop(bool sending)
{
	int epoll_fd = check_syscall(epoll_create1(0));
	struct epoll_event events[BATCH_SIZE];

	for (unsigned int i = 0; i < socket_count; i++) {
		events[0] = (struct epoll_event){ sending ? EPOLLOUT : EPOLLIN, { .u32 = i } };
		check_syscall(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fds[i], events));
	}
	for (;;) {
		int count = check_syscall(epoll_wait(epoll_fd, events, BATCH_SIZE, -1));

		for (struct epoll_event *event = events; event < events + count; event++) {
			if (sending)
				send_burst(event->data.u32);
			else
				receive_from(event->data.u32, MSG_DONTWAIT);
		}
	}
}

/* Linked, since requests that all wait for one socket would all be woken for each datagram. */
static void submit_batch(struct io_uring *ring, bool sending)
{
	for (unsigned int i = 0; i < batch_size; i++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(ring);

		if (sending)
			io_uring_prep_sendmsg(sqe, fds[0], &headers[i].msg_hdr, 0);
		else
			io_uring_prep_recvmsg(sqe, fds[0], &headers[i].msg_hdr, 0);
		io_uring_sqe_set_flags(sqe, i < batch_size - 1 ? IOSQE_IO_LINK : 0);
	}
	check_syscall(io_uring_submit_and_wait(ring, batch_size));
}

static void run_io_uring_loop(bool sending)
{
	struct io_uring_cqe *cqe;
	struct io_uring ring;

	check_syscall(io_uring_queue_init(BATCH_SIZE, &ring, 0));
	for (;;) {
		submit_batch(&ring, sending);
		for (unsigned int i = 0; i < batch_size; i++) {
			check_syscall(io_uring_wait_cqe(&ring, &cqe));
			if (cqe->res >= 0)
				received_count++;
			else if (cqe->res != -ECANCELED)
				handle_send_result(-cqe->res);
			io_uring_cqe_seen(&ring, cqe);
		}
	}
}

static void *measure_receive_rate(void *unused)
{
	unsigned long start_count;
	double start_us;

	while (!received_count)
		usleep(POLL_PERIOD_US);
	usleep(warm_up_ms * 1000);
	start_count = received_count;
	start_us = get_monotonic_us();
	usleep(measure_ms * 1000);
	printf("%.0f\n",
	       (double)(received_count - start_count) * 1e6 / (get_monotonic_us() - start_us));
	exit(0);
}

/* Prints the round-trip time of a first ping to each of @hosts, in microseconds. */
static void measure_first_contact(char **hosts)
{
	for (; *hosts; hosts++) {
		union address to = parse_address(*hosts, 0);
		double start_us = get_monotonic_us();

		check_syscall(sendto(fds[0], "", 0, 0, &to.sa, get_address_size(&to)));
		check_syscall(recv(fds[0], NULL, 0, 0));
		printf("%.0f\n", get_monotonic_us() - start_us);
	}
}

/* Opens a flow from each socket to @host, and then sleeps. */
static void hold_idle_flows(union address host)
{
	for (unsigned int i = 0; i < socket_count; i++) {
		check_syscall(sendto(fds[i], "", 0, 0, &host.sa, get_address_size(&host)));
		if (i % BATCH_SIZE == 0)
			check_syscall(recv(fds[i], NULL, 0, 0));
	}
	fputs("idle\n", stderr);
	pause();
}

static int run_stream(const char *method, bool sending)
{
	static const struct {
		const char *name;
		void (*loop)(bool sending);
	} methods[] = {
		{ "sendto", run_sendto_loop }, { "sendmmsg", run_sendmmsg_loop },
		{ "epoll", run_epoll_loop }, { "io_uring", run_io_uring_loop },
	};
	pthread_t timer;

	init_headers(sending);
	if (!sending)
		check_ok(pthread_create(&timer, NULL, measure_receive_rate, NULL));
	fputs("bound\n", stderr);
	for (size_t i = 0; i < sizeof(methods) / sizeof(*methods); i++)
		if (!strcmp(method, methods[i].name))
			methods[i].loop(sending);
	return -1;
}

static union address get_group(void)
{
	return replace_port(get_group_address(parse_address(group_source, 0)), base_port);
}

static int run_command(const char *method, int argc, char **argv)
{
	bool receiving = argc == 2 && !strcmp(argv[0], "receive");

	if (argc < 3 && !receiving)
		return -1;
	open_sockets(parse_address(argv[1], receiving ? base_port : 0));
	if (receiving && group_source)
		check_ok(try_join(fds[0], get_group(), parse_address(group_source, 0)));
	if (receiving)
		return run_stream(method, false);
	peer = group_source ? get_group() : parse_address(argv[2], base_port);
	if (!strcmp(argv[0], "send"))
		return run_stream(method, true);
	if (!strcmp(argv[0], "idle"))
		hold_idle_flows(replace_port(peer, 0));
	else if (!strcmp(argv[0], "meet"))
		measure_first_contact(argv + 2);
	else
		return -1;
	return 0;
}

int main(int argc, char **argv)
{
	const char *method = "sendto";
	int option;

	while ((option = getopt(argc, argv, "c:f:g:k:p:q:s:t:w:")) != -1) {
		if (option == 'c')
			method = optarg;
		else if (option == 'f')
			family = parse_number(optarg);
		else if (option == 'g')
			group_source = optarg;
		else if (option == 'p')
			base_port = parse_number(optarg);
		else if (option == 'w')
			warm_up_ms = parse_number(optarg);
		else if (option == 'q')
			traffic_class = parse_number(optarg);
		else if (option == 't')
			measure_ms = parse_number(optarg);
		else if (option == 'k')
			socket_count = MAX(parse_number(optarg), 1);
		else if (option == 's')
			datagram_size = parse_number(optarg);
		else
			return fputs(usage, stderr), 2;
	}
	if (run_command(method, argc - optind, argv + optind))
		return fputs(usage, stderr), 2;
	return 0;
}
