// SPDX-License-Identifier: GPL-2.0
/* A 32-bit program on a 64-bit kernel: each call whose arguments differ between the two. */
#include <rdgram.h>
#include <sys/ioctl.h>

#include "lib/fixture.h"
#include "lib/group.h"
#include "lib/report.h"

#define VALUE_64BIT 0x1122334455667788ULL

FIXTURE(compat) {
	int fd;
	union address addr;
};

FIXTURE_SETUP(compat)
{
	self->fd = open_bound_socket(parse_address("127.0.0.1", GROUP_PORT));
	self->addr = get_local_address(self->fd);
}

FIXTURE_TEARDOWN(compat)
{
	clean_up_test();
}

/*
 * Receives with a control buffer for exactly one message of @size bytes, and copies
 * its data to @value. Returns false if the message is missing or truncated.
 */
static bool receive_cmsg(int fd, int level, int type, void *value, size_t size)
{
	struct cmsghdr control[4];
	struct msghdr msg = { .msg_control = control, .msg_controllen = CMSG_SPACE(size) };
	void *cmsg_data;

	if (recvmsg(fd, &msg, 0) < 0 || (msg.msg_flags & MSG_CTRUNC))
		return false;
	cmsg_data = find_cmsg(&msg, level, type, size);
	return cmsg_data && memcpy(value, cmsg_data, size);
}

TEST_F(compat, reaches_a_64_bit_host)
{
	ASSERT_EQ(4U, sizeof(long));
	ASSERT_OK(try_ping(parse_address(get_lab_variable("LAB_PEER"), 0)));
	ASSERT_OK(try_ping(parse_address(get_lab_variable("LAB_PEER6"), 0)));
}

TEST_F(compat, datagrams_and_queue_size_ioctls_work)
{
	ASSERT_OK(send_stream(self->fd, &self->addr, make_stream(0, 3, 70000), 0));
	ASSERT_OK(try_flush(self->fd));
	EXPECT_EQ(70000, get_next_size(self->fd));
	EXPECT_EQ(0, get_outq_bytes(self->fd));
	ASSERT_OK(receive_stream(self->fd, NULL, make_stream(0, 3, 70000)));
}

TEST_F(compat, ioctls_of_rds_work)
{
	rds_tos_t tos = 3, actual_tos = 0;

	ASSERT_OK(get_errno(ioctl(self->fd, SIOCRDSSETTOS, &tos)));
	ASSERT_OK(get_errno(ioctl(self->fd, SIOCRDSGETTOS, &actual_tos)));
	EXPECT_EQ(tos, actual_tos);
}

TEST_F(compat, reports_hold_64_bit_tokens)
{
	struct report report;

	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	ASSERT_OK(send_with_token(self->fd, replace_port(self->addr, UNBOUND_PORT), 10,
				  VALUE_64BIT));
	ASSERT_OK(read_report(self->fd, &report));
	EXPECT_EQ(VALUE_64BIT, report.token);
	EXPECT_EQ(ECONNREFUSED, (int)report.error.ee_errno);
}

TEST_F(compat, time_values_have_the_callers_width)
{
	struct timespec timestamp;

	set_option(self->fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
	ASSERT_OK(send_stream(self->fd, &self->addr, make_datagram(0, 0), 0));
	ASSERT_TRUE(receive_cmsg(self->fd, SOL_SOCKET, SCM_TIMESTAMPNS, &timestamp,
				 sizeof(timestamp)));
	EXPECT_GT(60, labs(time(NULL) - timestamp.tv_sec));
	set_timeout(self->fd, SO_RCVTIMEO, 10);
	EXPECT_EQ(EAGAIN, get_errno(recv(self->fd, NULL, 0, 0)));
}

TEST_F(compat, groups_are_joined)
{
	union address source = replace_port(self->addr, 0), group = get_group_address(source);
	int member = open_bound_socket(group);

	ASSERT_OK(try_join(member, group, source));
	ASSERT_OK(send_stream(self->fd, &group, make_datagram(0, 100), 0));
	ASSERT_OK(receive_stream(member, NULL, make_datagram(0, 100)));
}

TEST_F(compat, remote_memory_works_and_is_notified)
{
	struct rdgram_region region = { .owner = { .in = self->addr.v4, sizeof(self->addr.v4) } };
	__aligned_u64 word = VALUE_64BIT, old = 0;
	struct rdgram_op op = { .kind = RDGRAM_READ, .buf = &old, .len = 8, .token = VALUE_64BIT };
	struct rds_rdma_notify notification;
	int fd = open_socket();

	check_syscall(rdgram_register(self->fd, &word, sizeof(word), &region.owner, 0,
				      &region.cookie));
	check_syscall(rdgram_start(fd, &region, &op, 0));
	ASSERT_TRUE(receive_cmsg(fd, SOL_RDS, RDS_CMSG_RDMA_STATUS, &notification,
				 sizeof(notification)));
	EXPECT_EQ(VALUE_64BIT, notification.user_token);
	EXPECT_EQ(RDS_RDMA_SUCCESS, notification.status);
	EXPECT_EQ(VALUE_64BIT, old);
	check_syscall(rdgram_fetch_add(fd, &region, 0, VALUE_64BIT, &old));
	EXPECT_EQ(2 * VALUE_64BIT, word);
	check_syscall(rdgram_unregister(self->fd, region.cookie));
}

/* i386 puts a __u64 on any multiple of four. */
TEST_F(compat, atomics_accept_a_4_byte_aligned_result)
{
	struct rdgram_region region = { .owner = { .in = self->addr.v4, sizeof(self->addr.v4) } };
	struct { __aligned_u64 word; __u32 padding; __u64 old; } data = { .word = VALUE_64BIT };

	check_syscall(rdgram_register(self->fd, &data.word, sizeof(data.word), NULL, 0,
				      &region.cookie));
	ASSERT_OK(get_errno(rdgram_fetch_add(open_socket(), &region, 0, 1, &data.old)));
	EXPECT_EQ(VALUE_64BIT, data.old);
}

TEST_HARNESS_MAIN
