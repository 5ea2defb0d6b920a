// SPDX-License-Identifier: GPL-2.0
/* Tests datagram sizes around each boundary at which the module may take another code path. */
#include "lib/fixture.h"

/* Headers move a boundary up to this far below a power of two. */
#define MARGIN 130

static struct stream make_size_range(unsigned int min_size, unsigned int max_size)
{
	unsigned int step = get_slowdown() | 1;

	return (struct stream){ .count = (max_size - min_size) / step + 1, .size = min_size,
				.size_step = step };
}

static int send_and_verify(int fd, struct peer *peer, struct stream stream)
{
	int err;

	peer_start_receiving(peer, stream);
	err = send_stream(fd, &peer->addr, stream, 0);
	if (err)
		return err;
	return peer_wait(peer);
}

/* Flushes after each datagram, so that no two share a frame. */
static int send_singly_and_verify(int fd, struct peer *peer, struct stream stream)
{
	int err = 0;

	peer_start_receiving(peer, stream);
	for (unsigned int i = 0; i < stream.count && !err; i++)
		err = send_and_flush(fd, &peer->addr,
				     make_datagram(i, stream.size + i * stream.size_step));
	if (err)
		return err;
	return peer_wait(peer);
}

ON_TWO_ROUTES(sizes);

TEST_F(sizes, small)
{
	ASSERT_OK(send_and_verify(self->fd, &self->peer, make_size_range(0, 1100)));
	ASSERT_OK(send_singly_and_verify(self->fd, &self->peer, make_size_range(0, 260)));
}

TEST_F(sizes, around_each_boundary)
{
	for (unsigned int size = 2 * KIB; size <= 64 * KIB; size *= 2) {
		ASSERT_OK(send_and_verify(self->fd, &self->peer,
					  make_size_range(size - MARGIN, size + 2)));
		ASSERT_OK(send_singly_and_verify(self->fd, &self->peer,
						 make_size_range(size - MARGIN, size + 2)));
	}
}

TEST_F(sizes, large)
{
	for (unsigned int size = 128 * KIB; size < scale_count(RDGRAM_MAX_DATAGRAM); size *= 2) {
		struct stream stream = { .count = 3, .size = size - 1, .size_step = 1 };

		ASSERT_OK(send_and_verify(self->fd, &self->peer, stream));
	}
}

TEST_F(sizes, maximum_with_minimum_buffers)
{
	struct stream stream = { .count = 2, .size = RDGRAM_MAX_DATAGRAM - 1, .size_step = 1 };

	set_option(self->fd, SOL_SOCKET, SO_SNDBUF, 0);
	peer_set_rcvbuf(&self->peer, 0);
	ASSERT_OK(send_and_verify(self->fd, &self->peer, stream));
}

ON_EVERY_ROUTE(mixed);

TEST_F(mixed, sizes_keep_their_order)
{
	struct stream stream = { .count = scale_count(300), .size = 100 * KIB, .mixed = true };

	ASSERT_OK(send_and_verify(self->fd, &self->peer, stream));
}

TEST_HARNESS_MAIN
