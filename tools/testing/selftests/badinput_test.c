// SPDX-License-Identifier: GPL-2.0
/* Tests that a call with invalid arguments has no effect, and leaves the socket usable. */
#include "lib/fixture.h"

#define PAGE_BYTES (4 * KIB)

/* Returns @size accessible bytes that are followed by a PROT_NONE page. */
static char *map_before_guard_page(size_t size)
{
	size_t mapped_bytes = (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
	char *start = mmap(NULL, mapped_bytes + PAGE_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check_syscall(mprotect(start + mapped_bytes, PAGE_BYTES, PROT_NONE));
	return start + mapped_bytes - size;
}

/* Sends a marker datagram. Returns an errno unless it is the next one that @peer receives. */
static int check_nothing_was_sent(int fd, struct peer *peer)
{
	int err = send_stream(fd, &peer->addr, make_datagram(77, 77), 0);

	if (err)
		return err;
	return peer_receive(peer, make_datagram(77, 77));
}

static int send_with_cmsg(int fd, int type, size_t size)
{
	struct cmsghdr control[4] = {
		{ .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_RDGRAM, .cmsg_type = type },
	};
	struct msghdr msg = { .msg_control = control, .msg_controllen = CMSG_SPACE(8) };

	return get_errno(sendmsg(fd, &msg, 0));
}

ON_EVERY_ROUTE(bad);

TEST_F(bad, payload_pointer)
{
	static const size_t sizes[] = { 0, 100, 5000, 70000, MIB };

	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		EXPECT_EQ(EFAULT, get_errno(send(self->fd, map_before_guard_page(sizes[i]),
						 sizes[i] + 1, 0)));
	EXPECT_EQ(0, get_outq_bytes(self->fd));
	ASSERT_OK(check_nothing_was_sent(self->fd, &self->peer));
}

TEST_F(bad, pointer_between_queued_datagrams)
{
	fill_receive_buffer(self->fd, &self->peer);
	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	for (int i = 0; i < 4; i++) {
		ASSERT_OK(send_stream(self->fd, NULL, make_datagram(i, 40), 0));
		EXPECT_EQ(EFAULT, get_errno(send(self->fd, map_before_guard_page(20), 40, 0)));
	}
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, EXACT_FIT_BYTES)));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, 4, 40)));
}

TEST_F(bad, address_pointer)
{
	struct sockaddr *guard_page = (struct sockaddr *)map_before_guard_page(0);
	socklen_t size = get_address_size(&self->addr);

	EXPECT_EQ(EFAULT, get_errno(sendto(self->fd, "", 0, 0, guard_page, size)));
	EXPECT_EQ(EFAULT, get_errno(connect(self->fd, guard_page, size)));
	EXPECT_EQ(EFAULT, get_errno(bind(open_socket(), guard_page, size)));
	EXPECT_EQ(EFAULT, get_errno(getsockname(self->fd, guard_page, &size)));
	ASSERT_OK(check_nothing_was_sent(self->fd, &self->peer));
}

/* Unlike in UDP, the datagram stays queued after EFAULT. */
TEST_F(bad, receive_buffer)
{
	char *short_buffer = map_before_guard_page(3000);

	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 3, 6000)));
	EXPECT_EQ(EFAULT, get_errno(recv(self->fd, short_buffer, 6000, MSG_PEEK)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(0, 6000)));
	EXPECT_EQ(EFAULT, get_errno(recv(self->fd, short_buffer, 6000, 0)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_stream(1, 2, 6000)));
}

TEST_F(bad, size)
{
	size_t size = RDGRAM_MAX_DATAGRAM + 1;

	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	EXPECT_EQ(EMSGSIZE, get_errno(send(self->fd, map_before_guard_page(size), size, 0)));
	ASSERT_OK(check_nothing_was_sent(self->fd, &self->peer));
}

TEST_F(bad, control_message)
{
	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	EXPECT_EQ(EINVAL, send_with_cmsg(self->fd, 9999, 8));
	EXPECT_EQ(EINVAL, send_with_cmsg(self->fd, RDGRAM_CMSG_TOKEN, 4));
	EXPECT_EQ(EINVAL, send_with_cmsg(self->fd, RDGRAM_CMSG_TOKEN, 4096));
	EXPECT_EQ(EINVAL, send_with_cmsg(self->fd, RDGRAM_CMSG_WAIT, 0));
	ASSERT_OK(check_nothing_was_sent(self->fd, &self->peer));
}

TEST_HARNESS_MAIN
