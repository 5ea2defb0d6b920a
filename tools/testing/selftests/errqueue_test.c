// SPDX-License-Identifier: GPL-2.0
/* RDGRAM_NEXT_REPORT and RDGRAM_NEXT_EVENT: a bad call fails, and consumes no entry. */
#include "lib/fixture.h"
#include "lib/rdma.h"
#include "lib/report.h"
#include "lib/watch.h"

#define TOKEN 77

static int try_dequeue(int fd, int option, void *entry, socklen_t size)
{
	return get_errno(getsockopt(fd, SOL_RDGRAM, option, entry, &size));
}

static void expect_bad_calls_to_fail(struct __test_metadata *_metadata, int fd, int option,
				     socklen_t size)
{
	char *page = map_pages(PAGE_BYTES), *unmapped = page + PAGE_BYTES;

	EXPECT_EQ(EINVAL, try_dequeue(fd, option, page, 0));
	EXPECT_EQ(EINVAL, try_dequeue(fd, option, page, size - 1));
	EXPECT_EQ(EINVAL, try_dequeue(fd, option, page, -1));
	EXPECT_EQ(EFAULT, try_dequeue(fd, option, unmapped, size));
	EXPECT_EQ(EFAULT, try_dequeue(fd, option, unmapped - size / 2, size));
	EXPECT_EQ(EFAULT, get_errno(getsockopt(fd, SOL_RDGRAM, option, page, (void *)unmapped)));
	EXPECT_EQ(ENOPROTOOPT, get_errno(setsockopt(fd, SOL_RDGRAM, option, page, size)));
}

ON_TWO_ROUTES(dequeue);

TEST_F(dequeue, report_survives_bad_calls)
{
	union address unbound = replace_port(self->peer.addr, UNBOUND_PORT);
	struct rdgram_error_report reports[2];
	struct rdgram_event_report event;
	socklen_t size = sizeof(reports);

	EXPECT_EQ(EAGAIN, try_dequeue(self->fd, RDGRAM_NEXT_REPORT, reports, size));
	set_option(self->fd, SOL_RDGRAM, RDGRAM_RECVERR, 1);
	ASSERT_OK(send_with_token(self->fd, unbound, 100, TOKEN));
	ASSERT_EQ(POLLERR, poll_wait(self->fd, 0));
	expect_bad_calls_to_fail(_metadata, self->fd, RDGRAM_NEXT_REPORT, sizeof(*reports));
	EXPECT_EQ(EAGAIN, try_dequeue(self->fd, RDGRAM_NEXT_EVENT, &event, sizeof(event)));

	ASSERT_OK(get_errno(getsockopt(self->fd, SOL_RDGRAM, RDGRAM_NEXT_REPORT, reports, &size)));
	EXPECT_EQ(sizeof(*reports), size);
	EXPECT_EQ(TOKEN, reports->token);
	EXPECT_EQ(ECONNREFUSED, reports->error);
	EXPECT_EQ(100, reports->length);
	EXPECT_EQ(0, memcmp(&unbound, &reports->destination, get_address_size(&unbound)));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_F(dequeue, event_survives_bad_calls)
{
	union address host = replace_port(self->peer.addr, 0);
	struct rdgram_error_report report;
	struct rdgram_event_report event;

	EXPECT_EQ(EAGAIN, try_dequeue(self->fd, RDGRAM_NEXT_EVENT, &event, sizeof(event)));
	ASSERT_OK(try_ping(host));
	ASSERT_OK(try_watch(self->fd, host));
	ASSERT_EQ(POLLERR, poll_wait(self->fd, 0));
	expect_bad_calls_to_fail(_metadata, self->fd, RDGRAM_NEXT_EVENT, sizeof(event));
	EXPECT_EQ(EAGAIN, try_dequeue(self->fd, RDGRAM_NEXT_REPORT, &report, sizeof(report)));

	memset(&event, 0xff, sizeof(event));
	ASSERT_OK(try_dequeue(self->fd, RDGRAM_NEXT_EVENT, &event, sizeof(event)));
	EXPECT_EQ(RDGRAM_PEER_UP, event.event);
	EXPECT_EQ(0, event.reserved);
	EXPECT_EQ(0, memcmp(&host, &event.host, get_address_size(&host)));
	EXPECT_EQ(0, poll_now(self->fd, 0));
}

TEST_HARNESS_MAIN
