// SPDX-License-Identifier: GPL-2.0
/* Small datagrams of equal length share a buffer, which neither program can tell. */
#include <sys/mman.h>

#include "lib/fixture.h"
#include "lib/report.h"

#define BATCH_SIZE	24
#define DATAGRAM_SIZE	40

static struct mmsghdr batch[BATCH_SIZE];
static struct iovec vectors[BATCH_SIZE];

static void set_datagram(unsigned int index, unsigned int size)
{
	vectors[index] = (struct iovec){ alloc_payload(make_datagram(index, size)), size };
	batch[index].msg_hdr = (struct msghdr){ .msg_iov = &vectors[index], .msg_iovlen = 1 };
}

static void prepare_batch(int fd, struct peer *peer)
{
	for (unsigned int i = 0; i < BATCH_SIZE; i++)
		set_datagram(i, DATAGRAM_SIZE);
	check_ok(try_connect(fd, peer->addr));
	check_ok(send_and_flush(fd, nullptr, make_datagram(0, 1)));
	check_ok(peer_receive(peer, make_datagram(0, 1)));
}

PAIR_FIXTURE(merge);
ADD_ROUTE(merge, remote4);

TEST_F(merge, keeps_boundaries_between_lengths)
{
	static const unsigned int sizes[] = { DATAGRAM_SIZE, 2 * DATAGRAM_SIZE, 0, 1 };
	const unsigned int group_size = BATCH_SIZE / ARRAY_SIZE(sizes);

	prepare_batch(self->fd, &self->peer);
	for (unsigned int i = 0; i < BATCH_SIZE; i++)
		set_datagram(i, sizes[i / group_size]);
	ASSERT_EQ(BATCH_SIZE, sendmmsg(self->fd, batch, BATCH_SIZE, 0));
	for (unsigned int i = 0; i < BATCH_SIZE; i++)
		ASSERT_OK(peer_receive(&self->peer, make_datagram(i, sizes[i / group_size])));
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
}

/* A failed datagram's buffer is kept as its report, so the buffers can be counted. */
TEST_F(merge, reports_each_datagram_of_a_shared_buffer)
{
	struct report report;
	long buffer_count;

	prepare_batch(self->fd, &self->peer);
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	ASSERT_OK(peer_call(&self->peer, PEER_CLOSE));
	buffer_count = read_counter("live_buffers");
	ASSERT_EQ(BATCH_SIZE, sendmmsg(self->fd, batch, BATCH_SIZE, 0));
	EXPECT_LT(read_counter("live_buffers") - buffer_count, BATCH_SIZE);
	for (unsigned int i = 0; i < BATCH_SIZE; i++) {
		ASSERT_OK(read_report(self->fd, &report));
		EXPECT_EQ(ECONNREFUSED, (int)report.error.ee_errno);
		ASSERT_EQ(DATAGRAM_SIZE, (int)report.error.ee_info);
	}
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

/* One payload is in a page that must be faulted in, and the last one ends in an unreadable page. */
TEST_F(merge, handles_page_faults)
{
	const unsigned int unmapped_index = BATCH_SIZE / 2, last_index = BATCH_SIZE - 1;
	size_t page_size = getpagesize();
	int file_fd = check_syscall(memfd_create("payload", 0));
	char *pages;

	prepare_batch(self->fd, &self->peer);
	check_syscall(write(file_fd, vectors[unmapped_index].iov_base, DATAGRAM_SIZE));
	pages = mmap(nullptr, 2 * page_size, PROT_READ, MAP_SHARED, file_fd, 0);
	ASSERT_NE(MAP_FAILED, pages);
	vectors[unmapped_index].iov_base = pages;
	vectors[last_index].iov_base = pages + page_size - DATAGRAM_SIZE / 2;
	ASSERT_EQ((int)last_index, sendmmsg(self->fd, batch, BATCH_SIZE, 0));
	ASSERT_OK(try_flush(self->fd));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, last_index, DATAGRAM_SIZE)));
	EXPECT_EQ(EAGAIN, peer_call(&self->peer, PEER_RECEIVE_NOW));
}

TEST_HARNESS_MAIN
