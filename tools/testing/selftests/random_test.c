// SPDX-License-Identifier: GPL-2.0
/*
 * Threads make random calls on shared sockets, some with an injected allocation
 * failure. Each errno must be in the call's allowed_errors, and no socket or buffer
 * may leak. LAB_SEED fixes each thread's calls, but not how the threads interleave.
 */
#include <fcntl.h>
#include <linux/sockios.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "lib/fixture.h"
#include "lib/watch.h"

#define THREAD_COUNT	4
#define SOCKET_COUNT	6
#define FIRST_PORT	4300
#define CALL_COUNT	16000
#define TIMEOUT_MS	2
#define BUFFER_SIZE	(256 * KIB)

struct worker {
	pthread_t thread;
	unsigned short seed[3];
	int fail_nth_fd;	/* /proc/thread-self/fail-nth, or -1 without it */
	int fd;			/* the socket of the current call */
	unsigned int success_count;
	unsigned int unexpected_count;
	char buffer[BUFFER_SIZE];
};

static int sockets[SOCKET_COUNT];
static unsigned int remote_port;

static unsigned int get_random_below(struct worker *worker, unsigned int limit)
{
	return nrand48(worker->seed) % limit;
}

#define PICK_RANDOM(worker, ...) ({					\
	const int choices_[] = { __VA_ARGS__ };				\
	choices_[get_random_below(worker, ARRAY_SIZE(choices_))];	\
})

static union address pick_random_address(struct worker *worker)
{
	static const char * const hosts[] = {
		"127.0.0.1", "127.0.0.1", "::1", "0.0.0.0", "::", "192.0.2.1", "192.0.2.2",
		"192.0.2.2", "::ffff:192.0.2.2", "2001:db8::2", "fe80::2", "192.0.2.200",
	};
	const char *host = hosts[get_random_below(worker, ARRAY_SIZE(hosts))];

	return parse_address(host, PICK_RANDOM(worker, 0, remote_port, FIRST_PORT, FIRST_PORT + 1));
}

/* One vector in 20 ends with a NULL pointer. */
static void fill_random_iovec(struct worker *worker, struct iovec iov[2])
{
	for (int i = 0; i < 2; i++) {
		size_t max_len = BUFFER_SIZE >> get_random_below(worker, 18);

		iov[i] = (struct iovec){ worker->buffer, get_random_below(worker, max_len) };
	}
	if (!get_random_below(worker, 20))
		iov[1].iov_base = NULL;
}

/* Replaces the socket. Its timeouts are short, so that no call blocks indefinitely. */
static int call_reopen(struct worker *worker)
{
	struct timeval timeout = { .tv_usec = TIMEOUT_MS * 1000L };
	int type = PICK_RANDOM(worker, SOCK_DGRAM, SOCK_SEQPACKET);
	int fd = socket(AF_RDGRAM, type, RDGRAM_PROTO_NATIVE);

	if (fd < 0)
		return errno;
	check_syscall(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)));
	check_syscall(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	check_syscall(dup2(fd, worker->fd));
	return get_errno(close(fd));
}

static int call_bind(struct worker *worker)
{
	return try_bind(worker->fd, pick_random_address(worker));
}

static int call_connect(struct worker *worker)
{
	union address to = pick_random_address(worker);

	if (!get_random_below(worker, 3))
		to.sa.sa_family = AF_UNSPEC;
	return try_connect(worker->fd, to);
}

static int call_send(struct worker *worker)
{
	union address to = pick_random_address(worker);
	int flags = MSG_NOSIGNAL | PICK_RANDOM(worker, 0, MSG_DONTWAIT, MSG_MORE, MSG_EOR);
	struct mmsghdr batch[3] = {};
	struct iovec iov[3][2];

	for (size_t i = 0; i < ARRAY_SIZE(batch); i++) {
		fill_random_iovec(worker, iov[i]);
		batch[i].msg_hdr = (struct msghdr){
			.msg_name = get_random_below(worker, 5) ? &to : NULL,
			.msg_namelen = sizeof(to),
			.msg_iov = iov[i], .msg_iovlen = 2,
		};
	}
	return get_errno(sendmmsg(worker->fd, batch,
				  1 + get_random_below(worker, ARRAY_SIZE(batch)), flags));
}

static int call_receive(struct worker *worker)
{
	int flags = PICK_RANDOM(worker, 0, MSG_DONTWAIT, MSG_PEEK, MSG_TRUNC, MSG_ERRQUEUE);
	struct cmsghdr control[8];
	union address from;
	struct iovec iov[2];
	struct msghdr msg = {
		.msg_name = &from, .msg_namelen = get_random_below(worker, sizeof(from) + 1),
		.msg_control = control, .msg_controllen = get_random_below(worker, sizeof(control)),
		.msg_iov = iov, .msg_iovlen = 2,
	};

	fill_random_iovec(worker, iov);
	return get_errno(recvmsg(worker->fd, &msg, flags));
}

static int call_set_option(struct worker *worker)
{
	int value = PICK_RANDOM(worker, 0, 1, 100, 64 * KIB);

	if (get_random_below(worker, 2))
		return try_set_option(worker->fd, SOL_SOCKET,
				      PICK_RANDOM(worker, SO_SNDBUF, SO_RCVBUF, SO_TIMESTAMP),
				      value);
	return try_set_option(worker->fd,
			      SOL_RDGRAM, PICK_RANDOM(worker, RDGRAM_RECVERR, RDGRAM_PEER_TIMEOUT,
						      RDGRAM_REUSEPORT), value);
}

static int call_query(struct worker *worker)
{
	int value;

	poll_now(worker->fd, POLLIN | POLLOUT);
	get_option(worker->fd, SOL_SOCKET, SO_ERROR);
	return get_errno(ioctl(worker->fd, PICK_RANDOM(worker, FIONREAD, SIOCOUTQ), &value));
}

static int call_flush(struct worker *worker)
{
	return try_flush(worker->fd);
}

static int call_watch(struct worker *worker)
{
	union address host = pick_random_address(worker);

	return get_random_below(worker, 2) ? try_watch(worker->fd, host) :
					     try_unwatch(worker->fd, host);
}

static int call_shutdown(struct worker *worker)
{
	return get_errno(shutdown(worker->fd, PICK_RANDOM(worker, SHUT_RD, SHUT_WR, SHUT_RDWR)));
}

static int call_cancel(struct worker *worker)
{
	cancel_on_close(worker->fd);
	return call_reopen(worker);
}

static int call_reset(struct worker *worker)
{
	drop_connections();
	return 0;
}

#define ROUTING_ERRORS	EINVAL, EAFNOSUPPORT, ENETUNREACH
/* A local send whose allocation fails is accepted, and then reported with ENOMEM. */
#define DELIVERY_ERRORS	EAGAIN, ECONNREFUSED, EHOSTUNREACH, ENOMEM

static const struct call {
	const char *name;
	int (*execute)(struct worker *worker);
	unsigned int per_mille;
	bool allows_fault_injection;
	int allowed_errors[12];
} calls[] = {
	{ "send", call_send, 400, true,
	  { ROUTING_ERRORS, DELIVERY_ERRORS, EDESTADDRREQ, EFAULT, EPIPE, ENOBUFS } },
	{ "receive", call_receive, 250, false, { DELIVERY_ERRORS, EFAULT } },
	{ "set_option", call_set_option, 70, false, {} },
	{ "bind", call_bind, 70, true, { EINVAL, EADDRINUSE, EADDRNOTAVAIL } },
	{ "watch", call_watch, 50, true, { ROUTING_ERRORS, EEXIST, ENOENT } },
	{ "query", call_query, 50, false, {} },
	{ "connect", call_connect, 40, true, { ROUTING_ERRORS } },
	{ "flush", call_flush, 30, false, { DELIVERY_ERRORS } },
	{ "reopen", call_reopen, 25, true, { ENFILE, ENOBUFS } },
	{ "cancel", call_cancel, 10, false, {} },
	{ "shutdown", call_shutdown, 4, false, { ENOTCONN } },
	{ "reset", call_reset, 1, false, {} },
};

static const struct call *pick_random_call(struct worker *worker)
{
	unsigned int remainder = get_random_below(worker, 1000);
	const struct call *call;

	for (call = calls; remainder >= call->per_mille; call++)
		remainder -= call->per_mille;
	return call;
}

static bool is_allowed_error(const struct call *call, int err)
{
	for (size_t i = 0; i < ARRAY_SIZE(call->allowed_errors); i++)
		if (call->allowed_errors[i] == err)
			return true;
	return false;
}

/* An injected failure logs a stack trace by default, which the lab would take for a warning. */
static void silence_injection_points(void)
{
	if (access("/proc/thread-self/fail-nth", F_OK))
		return;
	write_number("/sys/kernel/debug/failslab/verbose", 0);
	write_number("/sys/kernel/debug/fail_page_alloc/verbose", 0);
	write_number("/sys/kernel/debug/rdgram/fail_device/verbose", 0);
}

/* Makes the thread's @nth allocation, DMA mapping or post from now fail, or none for 0. */
static void inject_fault_at(struct worker *worker, char nth)
{
	char digit = (char)('0' + nth);

	if (worker->fail_nth_fd >= 0)
		check_syscall(pwrite(worker->fail_nth_fd, &digit, 1, 0));
}

static void make_random_call(struct worker *worker)
{
	const struct call *call = pick_random_call(worker);
	bool inject_fault = call->allows_fault_injection && !get_random_below(worker, 5);
	int err;

	worker->fd = sockets[get_random_below(worker, SOCKET_COUNT)];
	if (inject_fault)
		inject_fault_at(worker, (char)(1 + get_random_below(worker, 9)));
	err = call->execute(worker);
	if (inject_fault)
		inject_fault_at(worker, 0);
	worker->success_count += !err;
	if (is_allowed_error(call, err) || (inject_fault && err == ENOMEM))
		return;
	if (worker->unexpected_count++ < 10)
		fprintf(stderr, "# %s: %s\n", call->name, strerrorname_np(err));
}

static void *run_worker(void *arg)
{
	struct worker *worker = arg;

	worker->fail_nth_fd = open("/proc/thread-self/fail-nth", O_WRONLY);
	for (unsigned int i = 0; i < scale_count(CALL_COUNT) / THREAD_COUNT; i++)
		make_random_call(worker);
	return NULL;
}

HOST_FIXTURE(calls);

TEST_F(calls, return_allowed_errors_and_leak_nothing)
{
	unsigned int seed = parse_number(get_lab_variable("LAB_SEED"));
	struct peer peer = peer_open(true, parse_address("::", 0));
	static struct worker workers[THREAD_COUNT];

	TH_LOG("LAB_SEED=%u", seed);
	remote_port = get_port(&peer.addr);
	set_tunable("linger_ms", 200);
	silence_injection_points();
	for (int i = 0; i < SOCKET_COUNT; i++) {
		sockets[i] = check_syscall(dup(self->fd));
		workers[0].fd = sockets[i];
		ASSERT_OK(call_reopen(&workers[0]));
	}
	for (int i = 0; i < THREAD_COUNT; i++) {
		memcpy(workers[i].seed, (unsigned short[]){ i, seed, seed >> 16 },
		       sizeof(workers[i].seed));
		check_ok(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
	}
	for (int i = 0; i < THREAD_COUNT; i++) {
		pthread_join(workers[i].thread, NULL);
		EXPECT_EQ(0, workers[i].unexpected_count);
		EXPECT_GT(workers[i].success_count, scale_count(CALL_COUNT) / THREAD_COUNT / 4);
	}
	for (int i = 0; i < SOCKET_COUNT; i++)
		close(sockets[i]);
	close(self->fd);
	EXPECT_TRUE(wait_until(!read_counter("live_sockets") && !read_counter("live_buffers")));
	EXPECT_EQ(0, try_ping(parse_address(get_lab_variable("LAB_PEER"), 0)));
}

TEST_HARNESS_MAIN
