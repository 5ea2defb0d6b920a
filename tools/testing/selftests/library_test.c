// SPDX-License-Identifier: GPL-2.0
/* Tests librdgram's calls for remote memory and the error queue, inside one host. */
#include <pthread.h>
#include <rdgram.h>

#include "lib/fixture.h"
#include "lib/watch.h"

constexpr unsigned int THREAD_COUNT = 4;
constexpr unsigned int ADDS_PER_THREAD = 200;

FIXTURE(library) {
	int target_fd, fd;
	struct rdgram_region region;
	__u64 words[4];
};

FIXTURE_SETUP(library)
{
	struct rdgram_addr *addr = &self->region.owner;

	self->target_fd = check_syscall(rdgram_socket(0));
	self->fd = check_syscall(rdgram_socket(SOCK_NONBLOCK));
	addr->in6 = parse_address("::1", 0).v6;
	addr->len = sizeof(addr->in6);
	check_syscall(bind(self->target_fd, &addr->sa, addr->len));
	check_syscall(getsockname(self->target_fd, &addr->sa, &addr->len));
	check_syscall(rdgram_register(self->target_fd, self->words, sizeof(self->words), addr, 0,
				      &self->region.cookie));
}

FIXTURE_TEARDOWN(library)
{
	close(self->target_fd);
}

TEST_F(library, blocks_through_signals_and_keeps_datagrams)
{
	union address local = parse_address("::1", UNBOUND_PORT);
	__u64 value = 40, old = 0;

	ASSERT_OK(try_bind(self->fd, local));
	ASSERT_OK(send_stream(self->target_fd, &local, make_datagram(0, 10), 0));
	start_signal_timer();
	check_syscall(rdgram_write(self->fd, &self->region, 8, &value, sizeof(value)));
	check_syscall(rdgram_fetch_add(self->fd, &self->region, 8, 2, &old));
	EXPECT_EQ(40U, old);
	check_syscall(rdgram_compare_swap(self->fd, &self->region, 8, 41, 7, &old));
	check_syscall(rdgram_compare_swap(self->fd, &self->region, 8, old, 9, &old));
	EXPECT_EQ(42U, old);
	check_syscall(rdgram_read(self->fd, &self->region, 8, &value, sizeof(value)));
	EXPECT_EQ(9U, value);
	EXPECT_EQ(9U, self->words[1]);
	stop_signal_timer();
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 10)));
}

static int try_read(int fd, const struct rdgram_region *region, __u64 offset)
{
	char byte;

	return get_errno(rdgram_read(fd, region, offset, &byte, 1));
}

TEST_F(library, returns_each_error_once)
{
	const struct rdgram_region *region = &self->region;

	EXPECT_EQ(ERANGE, try_read(self->fd, region, sizeof(self->words)));
	EXPECT_EQ(0, try_read(self->fd, region, 0));
	check_syscall(connect(self->fd, &region->owner.sa, region->owner.len));
	EXPECT_EQ(ERANGE, try_read(self->fd, region, sizeof(self->words)));
	EXPECT_EQ(0, try_read(self->fd, region, 0));
	check_syscall(rdgram_unregister(self->target_fd, region->cookie));
	EXPECT_EQ(ENOKEY, try_read(self->fd, region, 0));
}

TEST_F(library, keeps_the_completions_that_do_not_fit)
{
	struct rdgram_op op = { .kind = RDGRAM_FETCH_ADD, .value = 1, .note = "hi", .note_len = 2 };
	struct rds_rdma_notify notifications[2];
	__u64 old[3];

	for (op.token = 0; op.token < ARRAY_SIZE(old); op.token++) {
		op.buf = &old[op.token];
		check_syscall(rdgram_start(self->fd, &self->region, &op, 0));
	}
	check_syscall(rdgram_flush(self->fd));
	ASSERT_EQ(2, rdgram_wait(self->fd, notifications, 2, 0));
	ASSERT_EQ(1, rdgram_wait(self->fd, notifications, 2, 0));
	EXPECT_EQ(2U, notifications[0].user_token);
	EXPECT_EQ(2U, old[2]);
	EXPECT_EQ(2, get_next_size(self->target_fd));
	EXPECT_EQ(EAGAIN, get_errno(rdgram_wait(self->fd, notifications, 2, 0)));
}

TEST_F(library, returns_each_error_with_recverr)
{
	struct rdgram_report report;

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	EXPECT_EQ(ERANGE, try_read(self->fd, &self->region, sizeof(self->words)));
	check_syscall(rdgram_unregister(self->target_fd, self->region.cookie));
	EXPECT_EQ(ENOKEY, try_read(self->fd, &self->region, 0));
	EXPECT_EQ(EAGAIN, get_errno(rdgram_read_report(self->fd, &report)));
}

TEST_F(library, wait_leaves_a_datagram_queued)
{
	struct rdgram_op op = { .kind = RDGRAM_READ, .buf = &self->words[1], .len = 8, .token = 7 };
	union address local = parse_address("::1", UNBOUND_PORT);
	struct rds_rdma_notify notification;

	ASSERT_OK(try_bind(self->fd, local));
	ASSERT_OK(send_stream(self->target_fd, &local, make_datagram(0, 10), 0));
	check_syscall(rdgram_flush(self->target_fd));
	EXPECT_EQ(0, rdgram_wait(self->fd, &notification, 1, 0));

	check_syscall(rdgram_start(self->fd, &self->region, &op, 0));
	check_syscall(rdgram_flush(self->fd));
	ASSERT_EQ(1, rdgram_wait(self->fd, &notification, 1, 0));
	EXPECT_EQ(op.token, notification.user_token);
	EXPECT_EQ(0, rdgram_wait(self->fd, &notification, 1, 0));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 10)));
}

TEST_F(library, blocking_call_leaves_other_notifications)
{
	struct rdgram_op op = { .kind = RDGRAM_READ, .buf = &self->words[1], .len = 8, .token = 7 };
	struct rds_rdma_notify notifications[2];

	check_syscall(rdgram_start(self->fd, &self->region, &op, 0));
	EXPECT_EQ(ERANGE, try_read(self->fd, &self->region, sizeof(self->words)));
	ASSERT_EQ(1, rdgram_wait(self->fd, notifications, 2, 0));
	EXPECT_EQ(op.token, notifications[0].user_token);
	EXPECT_EQ(RDS_RDMA_SUCCESS, notifications[0].status);
}

/*
 * Returns non-NULL if a call had another call's result. The reads go to another
 * port, because a failure cancels what is queued behind it for its destination.
 */
static void *alternate_adds_and_errors(void *fixture)
{
	FIXTURE_DATA(library) * self = fixture;
	struct rdgram_region unregistered = { .owner = self->region.owner, .cookie = 1 };

	rdgram_addr_set_port(&unregistered.owner, UNBOUND_PORT);
	for (unsigned int i = 0; i < ADDS_PER_THREAD; i++) {
		int add_error = get_errno(rdgram_fetch_add(self->fd, &self->region, 0, 1, NULL));
		int read_error = try_read(self->fd, &unregistered, 0);

		if (add_error || (read_error != ENOKEY && read_error != ECANCELED)) {
			printf("# errno of add %d, expected 0; of read %d, expected %d or %d\n",
			       add_error, read_error, ENOKEY, ECANCELED);
			fflush(stdout);
			return fixture;
		}
	}
	return NULL;
}

TEST_F(library, threads_share_a_socket)
{
	pthread_t threads[THREAD_COUNT];
	void *failed;

	open_bound_socket(parse_address("::1", UNBOUND_PORT));
	for (unsigned int i = 0; i < THREAD_COUNT; i++)
		ASSERT_OK(pthread_create(&threads[i], NULL, alternate_adds_and_errors, self));
	for (unsigned int i = 0; i < THREAD_COUNT; i++) {
		ASSERT_OK(pthread_join(threads[i], &failed));
		EXPECT_EQ(NULL, failed);
	}
	EXPECT_EQ(THREAD_COUNT * ADDS_PER_THREAD, self->words[0]);
}

/* Queues an RDGRAM_PEER_UP event for @to's host, and a report with token 7. */
static void queue_event_and_report(int fd, const struct rdgram_addr *to)
{
	set_option(fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	check_syscall(setsockopt(fd, SOL_RDGRAM, RDGRAM_WATCH, &to->sa, to->len));
	poll_wait(fd, 0);
	check_syscall(rdgram_send(fd, "abc", 3, 0, to, 7));
	rdgram_flush(fd);
}

TEST_F(library, read_report_leaves_events)
{
	struct rdgram_report report;
	struct rdgram_addr to;
	union address host;

	check_syscall(rdgram_resolve("127.0.0.1", UNBOUND_PORT, &to));
	queue_event_and_report(self->fd, &to);
	ASSERT_OK(get_errno(rdgram_read_report(self->fd, &report)));
	EXPECT_EQ(7U, report.token);
	EXPECT_EQ(3U, report.len);
	EXPECT_EQ(ECONNREFUSED, report.error);
	EXPECT_EQ(to.len, report.to.len);
	EXPECT_EQ(0, memcmp(&to.sa, &report.to.sa, to.len));
	EXPECT_EQ(EAGAIN, get_errno(rdgram_read_report(self->fd, &report)));
	EXPECT_EQ(RDGRAM_PEER_UP, dequeue_event(self->fd, &host));
}

TEST_F(library, read_event_leaves_reports)
{
	struct rdgram_watch_event event;
	struct rdgram_report report;
	struct rdgram_addr to;

	check_syscall(rdgram_resolve("::1", UNBOUND_PORT, &to));
	queue_event_and_report(self->fd, &to);
	ASSERT_OK(get_errno(rdgram_read_event(self->fd, &event)));
	EXPECT_EQ(RDGRAM_PEER_UP, event.kind);
	rdgram_addr_set_port(&to, 0);
	EXPECT_EQ(to.len, event.host.len);
	EXPECT_EQ(0, memcmp(&to.sa, &event.host.sa, to.len));
	EXPECT_EQ(EAGAIN, get_errno(rdgram_read_event(self->fd, &event)));
	ASSERT_OK(get_errno(rdgram_read_report(self->fd, &report)));
	EXPECT_EQ(7U, report.token);
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_F(library, registers_constant_data_as_read_only)
{
	static const __u64 constant = 42;
	struct rdgram_region region = self->region;
	__u64 value = 0;

	EXPECT_EQ(EFAULT, get_errno(rdgram_register(self->target_fd, &constant, sizeof(constant),
						    NULL, 0, &region.cookie)));
	ASSERT_OK(get_errno(rdgram_register(self->target_fd, &constant, sizeof(constant), NULL,
					    RDGRAM_REGION_READ_ONLY, &region.cookie)));
	EXPECT_EQ(EROFS, get_errno(rdgram_write(self->fd, &region, 0, &value, sizeof(value))));
	EXPECT_EQ(EROFS, get_errno(rdgram_fetch_add(self->fd, &region, 0, 1, NULL)));
	EXPECT_EQ(EROFS, get_errno(rdgram_compare_swap(self->fd, &region, 0, 42, 1, NULL)));
	ASSERT_OK(get_errno(rdgram_read(self->fd, &region, 0, &value, sizeof(value))));
	EXPECT_EQ(42U, value);
}

TEST_F(library, explains_delivery_errors)
{
	EXPECT_NE(NULL, strstr(rdgram_explain(EROFS), "region"));
	EXPECT_NE(NULL, strstr(rdgram_explain(ENOBUFS), "flows"));
	EXPECT_NE(NULL, strstr(rdgram_explain(ECONNRESET), "still a member"));
}

TEST_HARNESS_MAIN
