// SPDX-License-Identifier: GPL-2.0
/* UDP_SEGMENT and UDP_GRO. Datagram N of a run is the one that make_datagram(N) describes. */
#include <linux/filter.h>
#include <netinet/udp.h>
#include <sys/mman.h>

#include "lib/fixture.h"
#include "lib/group.h"
#include "lib/report.h"

#define SEGMENT_SIZE	100

static char receive_buffer[RDGRAM_MAX_DATAGRAM];

/* The datagrams of @run, and then one of @last_size bytes, in a buffer that the caller frees. */
static char *alloc_run(struct stream run, unsigned int last_size)
{
	char *data = malloc((size_t)run.count * run.size + last_size + 1);

	for (size_t i = 0; i <= run.count; i++) {
		unsigned int size = i < run.count ? run.size : last_size;
		void *payload = alloc_payload(make_datagram(run.first + i, size));

		memcpy(data + i * run.size, payload, size);
		free(payload);
	}
	return data;
}

/* Sends what alloc_run() returns, with a control message unless @segment_size is negative. */
static int send_run(int fd, union address to, struct stream run, unsigned int last_size,
		    int segment_size)
{
	alignas(CMSG_ALIGN(1)) char control[CMSG_SPACE(sizeof(__u16))] = {};
	struct iovec iov = { alloc_run(run, last_size), (size_t)run.count * run.size + last_size };
	struct msghdr msg = {
		.msg_name = &to, .msg_namelen = sizeof(to), .msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = segment_size < 0 ? 0 : sizeof(control),
	};
	int err;

	*(struct cmsghdr *)control = (struct cmsghdr){
		CMSG_LEN(sizeof(__u16)), SOL_UDP, UDP_SEGMENT
	};
	memcpy(control + CMSG_LEN(0), &(__u16){ segment_size }, sizeof(__u16));
	err = get_errno(sendmsg(fd, &msg, 0));
	free(iov.iov_base);
	return err;
}

static void deliver_run(int fd, union address to, struct stream run, unsigned int last_size)
{
	check_ok(send_run(fd, to, run, last_size, (int)run.size));
	check_ok(try_flush(fd));
}

/* Returns whether one receive of up to @size bytes gives @run and a last datagram, if any. */
static bool receive_run(int fd, size_t size, int flags, struct stream run, unsigned int last_size)
{
	alignas(CMSG_ALIGN(1)) char control[CMSG_SPACE(sizeof(int))];
	struct iovec iov = { receive_buffer, size };
	struct msghdr msg = {
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	size_t len = check_syscall(recvmsg(fd, &msg, flags | MSG_DONTWAIT));
	const int *segment_size = find_cmsg(&msg, SOL_UDP, UDP_GRO, sizeof(int));
	char *expected = alloc_run(run, last_size);
	bool is_equal = len == (size_t)run.count * run.size + last_size &&
			!memcmp(receive_buffer, expected, len);

	free(expected);
	if (len == run.size)
		return is_equal && !segment_size;
	return is_equal && segment_size && *segment_size == (int)run.size && !msg.msg_flags;
}

static bool receive_whole_run(int fd, struct stream run, unsigned int last_size)
{
	return receive_run(fd, sizeof(receive_buffer), 0, run, last_size);
}

ON_TWO_ROUTES(segments);

TEST_F(segments, arrive_as_separate_datagrams)
{
	static const unsigned int sizes[] = { 1, 64, 700, 8192, 65535 };
	long datagram_count = read_counter("tx_datagrams");

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		deliver_run(self->fd, self->peer.addr, make_stream(0, 20, sizes[i]), 1);
		ASSERT_OK(peer_receive(&self->peer, make_stream(0, 20, sizes[i])));
		ASSERT_OK(peer_receive(&self->peer, make_datagram(20, 1)));
	}
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
	EXPECT_EQ(21 * (long)ARRAY_SIZE(sizes), read_counter("tx_datagrams") - datagram_count);
}

TEST_F(segments, option_applies_unless_a_control_message_overrides_it)
{
	struct stream run = make_stream(0, 5, SEGMENT_SIZE);

	set_option(self->fd, SOL_UDP, UDP_SEGMENT, SEGMENT_SIZE);
	EXPECT_EQ(SEGMENT_SIZE, get_option(self->fd, SOL_UDP, UDP_SEGMENT));
	ASSERT_OK(send_run(self->fd, self->peer.addr, run, 0, -1));
	ASSERT_OK(send_run(self->fd, self->peer.addr, make_datagram(5, 300), 0, 0));
	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(6, 0), 0));
	ASSERT_OK(peer_receive(&self->peer, run));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(5, 300)));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(6, 0)));
}

TEST_F(segments, fill_the_largest_send)
{
	struct stream run = make_stream(0, RDGRAM_MAX_DATAGRAM / (32 * KIB), 32 * KIB);

	EXPECT_EQ(EMSGSIZE, send_run(self->fd, self->peer.addr, run, 1, (int)run.size));
	deliver_run(self->fd, self->peer.addr, run, 0);
	ASSERT_OK(peer_receive(&self->peer, run));
}

TEST_F(segments, reach_a_group)
{
	struct peer_request join = { .op = PEER_JOIN, .addr = self->addr };
	union address group = get_group_address(self->addr);
	struct stream run = make_stream(0, 100, SEGMENT_SIZE);

	peer_bind(&self->peer, group);
	peer_start(&self->peer, join);
	ASSERT_OK(peer_wait(&self->peer));
	deliver_run(self->fd, group, run, 0);
	ASSERT_OK(peer_receive(&self->peer, run));
}

TEST_F(segments, fail_with_one_report)
{
	struct report report;

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	ASSERT_OK(send_run(self->fd, self->peer.addr, make_stream(0, 5, SEGMENT_SIZE), 0,
			   SEGMENT_SIZE));
	ASSERT_OK(read_report(self->fd, &report));
	EXPECT_EQ(ECONNREFUSED, (int)report.error.ee_errno);
	EXPECT_EQ(5 * SEGMENT_SIZE, (int)report.error.ee_info);
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_F(segments, invalid_requests_are_refused)
{
	EXPECT_EQ(EINVAL, try_set_option(self->fd, SOL_UDP, UDP_SEGMENT, -1));
	EXPECT_EQ(EINVAL, try_set_option(self->fd, SOL_UDP, UDP_SEGMENT, 65536));
	EXPECT_EQ(EINVAL, send_run(self->fd, replace_port(self->peer.addr, 0),
				   make_stream(0, 2, SEGMENT_SIZE), 0, SEGMENT_SIZE));
}

TEST_F(segments, gro_returns_plain_datagrams_up_to_a_shorter_or_longer_one)
{
	set_option(self->fd, SOL_UDP, UDP_GRO, 1);
	EXPECT_EQ(1, get_option(self->fd, SOL_UDP, UDP_GRO));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_stream(0, 10, 5000)));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_stream(10, 3, 40)));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_datagram(13, 41)));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(14, 0)));
	EXPECT_TRUE(receive_whole_run(self->fd, make_stream(0, 10, 5000), 40));
	EXPECT_TRUE(receive_whole_run(self->fd, make_stream(11, 2, 40), 0));
	EXPECT_TRUE(receive_whole_run(self->fd, make_datagram(13, 41), 0));
	EXPECT_TRUE(receive_whole_run(self->fd, make_datagram(14, 0), 0));
}

/* The socket sends to itself, so that the test controls both ends. */
PAIR_FIXTURE(reader);
ADD_ROUTE(reader, local4);

TEST_F(reader, gro_joins_runs_of_one_sender_only)
{
	set_option(self->fd, SOL_UDP, UDP_GRO, 1);
	deliver_run(self->fd, self->addr, make_stream(0, 3, SEGMENT_SIZE), 0);
	deliver_run(self->fd, self->addr, make_stream(3, 3, SEGMENT_SIZE), 0);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(6, SEGMENT_SIZE)));
	EXPECT_TRUE(receive_whole_run(self->fd, make_stream(0, 6, SEGMENT_SIZE), 0));
	EXPECT_TRUE(receive_whole_run(self->fd, make_datagram(6, SEGMENT_SIZE), 0));
}

TEST_F(reader, gro_leaves_what_does_not_fit)
{
	set_option(self->fd, SOL_UDP, UDP_GRO, 1);
	deliver_run(self->fd, self->addr, make_stream(0, 5, SEGMENT_SIZE), 7);
	EXPECT_TRUE(receive_run(self->fd, 250, MSG_PEEK, make_stream(0, 2, SEGMENT_SIZE), 0));
	EXPECT_TRUE(receive_run(self->fd, 250, 0, make_stream(0, 2, SEGMENT_SIZE), 0));
	EXPECT_EQ(SEGMENT_SIZE, recv(self->fd, receive_buffer, 10, MSG_TRUNC));
	EXPECT_TRUE(receive_whole_run(self->fd, make_stream(3, 2, SEGMENT_SIZE), 7));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(reader, fault_loses_no_datagram)
{
	long page_size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(nullptr, 2 * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check_syscall(mprotect(pages + page_size, page_size, PROT_NONE));
	set_option(self->fd, SOL_UDP, UDP_GRO, 1);
	deliver_run(self->fd, self->addr, make_stream(0, 2, SEGMENT_SIZE), 0);
	deliver_run(self->fd, self->addr, make_stream(2, 100, SEGMENT_SIZE), 0);
	EXPECT_EQ(2 * SEGMENT_SIZE, recv(self->fd, pages, 2 * page_size, 0));
	EXPECT_EQ(EFAULT, get_errno(recv(self->fd, pages, 2 * page_size, 0)));
	EXPECT_TRUE(receive_whole_run(self->fd, make_stream(2, 100, SEGMENT_SIZE), 0));
}

TEST_F(reader, next_size_and_peek_see_one_datagram)
{
	deliver_run(self->fd, self->addr, make_datagram(0, SEGMENT_SIZE), 7);
	EXPECT_EQ(SEGMENT_SIZE, get_next_size(self->fd));
	EXPECT_TRUE(receive_run(self->fd, KIB, MSG_PEEK, make_datagram(0, SEGMENT_SIZE), 0));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(0, SEGMENT_SIZE)));
	EXPECT_EQ(7, get_next_size(self->fd));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(1, 7)));
	EXPECT_EQ(0, poll_now(self->fd, POLLIN));
}

TEST_F(reader, gro_returns_a_group_run_alone)
{
	union address group = get_group_address(self->addr);
	int member = open_bound_socket(parse_address("0.0.0.0", GROUP_PORT));

	ASSERT_OK(try_join(member, group, self->addr));
	set_option(member, SOL_UDP, UDP_GRO, 1);
	deliver_run(self->fd, group, make_stream(0, 2, SEGMENT_SIZE), 0);
	ASSERT_EQ(POLLIN, poll_now(member, POLLIN));
	deliver_run(self->fd, replace_port(self->addr, GROUP_PORT), make_stream(2, 2, SEGMENT_SIZE),
		    0);
	EXPECT_TRUE(receive_whole_run(member, make_stream(0, 2, SEGMENT_SIZE), 0));
	EXPECT_TRUE(receive_whole_run(member, make_stream(2, 2, SEGMENT_SIZE), 0));
}

TEST_F(reader, shutdown_hides_no_datagram_behind_dropped_ones)
{
	struct sock_filter drop_long[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, sizeof(struct udphdr) + 7, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog program = { ARRAY_SIZE(drop_long), drop_long };

	check_syscall(setsockopt(self->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
				 sizeof(program)));
	deliver_run(self->fd, self->addr, make_stream(0, 600, 8), 7);
	check_syscall(connect(self->fd, &self->addr.sa, sizeof(self->addr)));
	check_syscall(shutdown(self->fd, SHUT_RD));
	EXPECT_EQ(7, recv(self->fd, receive_buffer, 8, 0));
	EXPECT_EQ(0, recv(self->fd, receive_buffer, 8, 0));
}

TEST_F(reader, filter_that_drops_everything_does_not_hold_a_receive)
{
	struct sock_filter drop_all[] = { BPF_STMT(BPF_RET | BPF_K, 0) };
	struct sock_fprog program = { ARRAY_SIZE(drop_all), drop_all };

	check_syscall(setsockopt(self->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
				 sizeof(program)));
	set_option(self->fd, SOL_UDP, UDP_SEGMENT, 1);
	ASSERT_OK(send_run(self->fd, self->addr, make_datagram(0, RDGRAM_MAX_DATAGRAM), 0, -1));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
	set_timeout(self->fd, SO_RCVTIMEO, 200);
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, receive_buffer, 1, 0)));
	EXPECT_EQ(POLLIN, poll_now(self->fd, POLLIN));
}

/* A payload's first byte is the datagram's sequence number. */
TEST_F(reader, filter_sees_each_datagram)
{
	struct sock_filter drop_odd[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, sizeof(struct udphdr)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog program = { ARRAY_SIZE(drop_odd), drop_odd };

	check_syscall(setsockopt(self->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
				 sizeof(program)));
	set_option(self->fd, SOL_UDP, UDP_GRO, 1);
	deliver_run(self->fd, self->addr, make_stream(0, 100, SEGMENT_SIZE), 0);
	for (unsigned int sequence = 0; sequence < 100; sequence += 2)
		ASSERT_TRUE(receive_whole_run(self->fd, make_datagram(sequence, SEGMENT_SIZE), 0));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_HARNESS_MAIN
