// SPDX-License-Identifier: GPL-2.0
/* Tests MSG_ZEROCOPY sends and their completions. */
#include <liburing.h>
#include <linux/errqueue.h>
#include <pthread.h>
#include <sys/resource.h>

#include "lib/fixture.h"
#include "lib/rdma.h"

#define LARGE_SIZE		(256 * KIB)
#define COOKIE_SEND_SIZE	(8 * KIB)

static void enable_zerocopy(int fd)
{
	set_option(fd, SOL_RDGRAM, RDGRAM_ZEROCOPY, 1);
}

static int try_send_zerocopy(int fd, const union address *to, const void *buf, size_t len)
{
	return get_errno(sendto(fd, buf, len, MSG_ZEROCOPY, &to->sa, get_address_size(to)));
}

static struct sock_extended_err read_completion_range(int fd)
{
	char control[256] __attribute((aligned(8)));
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	const struct sock_extended_err *completion;

	check_true(poll_wait(fd, 0) & POLLERR);
	check_syscall(recvmsg(fd, &msg, MSG_ERRQUEUE));
	completion = find_cmsg(&msg, SOL_RDGRAM, RDGRAM_CMSG_ERROR, sizeof(*completion));
	check_true(completion);
	check_true(completion->ee_origin == SO_EE_ORIGIN_ZEROCOPY && !completion->ee_errno);
	return *completion;
}

/* Reads the completions of sends @first to @last. Returns whether any of them was copied. */
static bool consume_completions(int fd, __u32 first, __u32 last)
{
	bool copied = false;

	while (first <= last) {
		struct sock_extended_err completion = read_completion_range(fd);

		check_true(completion.ee_info == first && completion.ee_data <= last);
		copied |= completion.ee_code & SO_EE_CODE_ZEROCOPY_COPIED;
		first = completion.ee_data + 1;
	}
	return copied;
}

ON_TWO_ROUTES(zerocopy);

TEST_F(zerocopy, delivers_every_size_in_order_with_plain_sends)
{
	static const unsigned int sizes[] = { 1, 100, PAGE_BYTES, 16 * KIB + 1, LARGE_SIZE - 1,
					      5 * MIB + 3 };

	enable_zerocopy(self->fd);
	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *buf = alloc_payload(make_datagram(0, sizes[i]));

		peer_start_receiving(&self->peer, make_stream(0, 2, sizes[i]));
		ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr, buf, sizes[i]));
		ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(1, sizes[i]), 0));
		consume_completions(self->fd, i, i);
		memset(buf, 0, sizes[i]);
		ASSERT_OK(peer_wait(&self->peer));
		free(buf);
	}
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

TEST_F(zerocopy, reports_whether_it_copied)
{
	long copied_bytes = read_counter("copied_bytes");

	enable_zerocopy(self->fd);
	ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr,
				    alloc_payload(make_datagram(0, LARGE_SIZE)), LARGE_SIZE));
	EXPECT_EQ(!self->route->remote, consume_completions(self->fd, 0, 0));
	EXPECT_EQ(!self->route->remote, read_counter("copied_bytes") > copied_bytes);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LARGE_SIZE)));
	ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr, "short", 5));
	EXPECT_TRUE(consume_completions(self->fd, 1, 1));
}

TEST_F(zerocopy, gathers_unaligned_vectors)
{
	char *buf = alloc_payload(make_datagram(0, LARGE_SIZE));
	struct iovec iov[] = {
		{ buf, 5 }, { buf + 5, 0 }, { buf + 5, 70000 }, { buf + 70005, LARGE_SIZE - 70005 },
	};
	struct msghdr msg = {
		.msg_name = &self->peer.addr, .msg_namelen = get_address_size(&self->peer.addr),
		.msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov),
	};

	enable_zerocopy(self->fd);
	ASSERT_EQ(LARGE_SIZE, sendmsg(self->fd, &msg, MSG_ZEROCOPY));
	consume_completions(self->fd, 0, 0);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LARGE_SIZE)));
}

TEST_F(zerocopy, is_a_plain_send_until_it_is_enabled)
{
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(0, LARGE_SIZE),
			      MSG_ZEROCOPY));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LARGE_SIZE)));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

enum { THREAD_COUNT = 4, SENDS_PER_THREAD = 40 };

struct sender {
	int fd;
	union address to;
};

static void *run_sender(void *context)
{
	const struct sender *sender = context;
	char *buf = alloc_payload(make_datagram(0, LARGE_SIZE / 8));

	for (int i = 0; i < SENDS_PER_THREAD; i++)
		check_ok(try_send_zerocopy(sender->fd, &sender->to, buf, LARGE_SIZE / 8));
	return buf;
}

TEST_F(zerocopy, blocked_threads_use_each_completion_id_once)
{
	struct sender sender = { self->fd, self->peer.addr };
	bool completed[THREAD_COUNT * SENDS_PER_THREAD] = {};
	pthread_t threads[THREAD_COUNT];

	enable_zerocopy(self->fd);
	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER);
	for (int i = 0; i < THREAD_COUNT; i++)
		ASSERT_OK(pthread_create(&threads[i], NULL, run_sender, &sender));
	for (int i = 0; i < THREAD_COUNT * SENDS_PER_THREAD; i++)
		ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LARGE_SIZE / 8)));
	for (int i = 0; i < THREAD_COUNT; i++)
		ASSERT_OK(pthread_join(threads[i], NULL));
	for (int remaining = THREAD_COUNT * SENDS_PER_THREAD; remaining;) {
		struct sock_extended_err completion = read_completion_range(self->fd);

		ASSERT_LT(completion.ee_data, THREAD_COUNT * SENDS_PER_THREAD);
		for (__u32 id = completion.ee_info; id <= completion.ee_data; id++, remaining--) {
			ASSERT_FALSE(completed[id]);
			completed[id] = true;
		}
	}
}

TEST_F(zerocopy, survives_reconnects)
{
	enum { DATAGRAM_COUNT = 6 };

	enable_zerocopy(self->fd);
	peer_start_receiving(&self->peer, make_stream(0, DATAGRAM_COUNT, LARGE_SIZE));
	for (int i = 0; i < DATAGRAM_COUNT; i++) {
		ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr,
					    alloc_payload(make_datagram(i, LARGE_SIZE)),
					    LARGE_SIZE));
		if (i % 2)
			drop_connections();
	}
	consume_completions(self->fd, 0, DATAGRAM_COUNT - 1);
	ASSERT_OK(peer_wait(&self->peer));
}

static int send_with_cookie(int fd, union address to, const void *buf, __u32 cookie, int flags)
{
	alignas(CMSG_ALIGN(1)) char control[CMSG_SPACE(sizeof(cookie))] = {};
	struct iovec iov = { (void *)buf, COOKIE_SEND_SIZE };
	struct msghdr msg = {
		.msg_name = &to, .msg_namelen = sizeof(to), .msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};

	*(struct cmsghdr *)control = (struct cmsghdr){
		CMSG_LEN(sizeof(cookie)), SOL_RDS, RDS_CMSG_ZCOPY_COOKIE
	};
	memcpy(control + CMSG_LEN(0), &cookie, sizeof(cookie));
	return get_errno(sendmsg(fd, &msg, flags));
}

/* Blocks until there are completions, and returns a bit for each cookie's distance from ~0. */
static unsigned int receive_cookies(int fd)
{
	alignas(CMSG_ALIGN(1)) char control[CMSG_SPACE(sizeof(struct rds_zcopy_cookies))];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	const struct rds_zcopy_cookies *completed;
	unsigned int mask = 0;

	check_true(recvmsg(fd, &msg, 0) == 0);
	completed = find_cmsg(&msg, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(*completed));
	check_true(completed);
	for (unsigned int i = 0; i < completed->num; i++)
		mask += 1U << ~completed->cookies[i];
	return mask;
}

TEST_F(zerocopy, returns_each_rds_cookie_once)
{
	const unsigned int count = 2 * RDS_MAX_ZCOOKIES + 1;
	void *payload = alloc_payload(make_datagram(0, COOKIE_SEND_SIZE));
	unsigned int mask = 0;

	EXPECT_EQ(EINVAL, send_with_cookie(self->fd, self->peer.addr, payload, 0, MSG_ZEROCOPY));
	enable_zerocopy(self->fd);
	EXPECT_EQ(EINVAL, send_with_cookie(self->fd, self->peer.addr, payload, 0, 0));
	EXPECT_EQ(EFAULT, send_with_cookie(self->fd, self->peer.addr, nullptr, 0, MSG_ZEROCOPY));
	for (unsigned int i = 0; i < count; i++)
		ASSERT_OK(send_with_cookie(self->fd, self->peer.addr, payload, ~i, MSG_ZEROCOPY));
	EXPECT_EQ(POLLIN, poll_wait(self->fd, POLLIN));
	while (mask < (1U << count) - 1)
		mask += receive_cookies(self->fd);
	EXPECT_EQ((1U << count) - 1, mask);
	EXPECT_EQ(0, poll_now(self->fd, POLLIN));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, COOKIE_SEND_SIZE)));
	free(payload);
}

TEST_F(zerocopy, is_delivered_after_close)
{
	enable_zerocopy(self->fd);
	fill_oversize_slot(self->fd, &self->peer);
	ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr,
				    alloc_payload(make_datagram(1, LARGE_SIZE)), LARGE_SIZE));
	close(self->fd);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, LARGE_SIZE)));
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

TEST_F(zerocopy, completes_when_cancelled)
{
	enable_zerocopy(self->fd);
	fill_oversize_slot(self->fd, &self->peer);
	ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr, map_pages(LARGE_SIZE), LARGE_SIZE));
	ASSERT_OK(try_cancel(self->fd, self->peer.addr));
	consume_completions(self->fd, 0, 0);
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

TEST_F(zerocopy, refuses_an_unmapped_tail_and_uses_no_completion_id)
{
	enable_zerocopy(self->fd);
	EXPECT_EQ(EFAULT, try_send_zerocopy(self->fd, &self->peer.addr, map_pages(LARGE_SIZE),
					    LARGE_SIZE + 1));
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
	ASSERT_OK(try_send_zerocopy(self->fd, &self->peer.addr,
				    alloc_payload(make_datagram(0, LARGE_SIZE)), LARGE_SIZE));
	consume_completions(self->fd, 0, 0);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LARGE_SIZE)));
}

TEST_F(zerocopy, pins_no_more_than_the_memlock_limit)
{
	enable_zerocopy(self->fd);
	check_syscall(setrlimit(RLIMIT_MEMLOCK,
				&(struct rlimit){ LARGE_SIZE / 2, LARGE_SIZE / 2 }));
	check_syscall(setuid(NOBODY));
	EXPECT_EQ(ENOBUFS,
		  try_send_zerocopy(self->fd, &self->peer.addr, map_pages(LARGE_SIZE), LARGE_SIZE));
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

/* The entry stays valid after io_uring_cqe_seen(), because the ring never wraps in this test. */
static const struct io_uring_cqe *wait_for_cqe(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;

	check_syscall(io_uring_wait_cqe(ring, &cqe));
	io_uring_cqe_seen(ring, cqe);
	return cqe;
}

TEST_F(zerocopy, through_io_uring)
{
	char *buf = alloc_payload(make_datagram(0, LARGE_SIZE));
	long copied_bytes = read_counter("copied_bytes");
	struct io_uring ring;

	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	check_syscall(io_uring_queue_init(4, &ring, 0));
	io_uring_prep_send_zc(io_uring_get_sqe(&ring), self->fd, buf, LARGE_SIZE, 0, 0);
	check_syscall(io_uring_submit(&ring));
	ASSERT_EQ(LARGE_SIZE, wait_for_cqe(&ring)->res);
	ASSERT_EQ(IORING_CQE_F_NOTIF, wait_for_cqe(&ring)->flags);
	memset(buf, 0, LARGE_SIZE);
	EXPECT_EQ(!self->route->remote, read_counter("copied_bytes") > copied_bytes);
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, LARGE_SIZE)));
	EXPECT_TRUE(wait_until(has_no_rdma_resources()));
}

TEST_HARNESS_MAIN
