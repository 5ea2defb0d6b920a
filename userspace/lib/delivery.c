// SPDX-License-Identifier: MIT
/* Sending with control messages, flushing, and reading the error queue. */
#include <errno.h>
#include <string.h>

#include "internal.h"

constexpr size_t MAX_CONTROL_SIZE = CMSG_SPACE(sizeof(struct rds_atomic_args)) + CMSG_SPACE(0);

/* Append a message to @msg's control buffer, and return the address of its data. */
static void *append_control(struct msghdr *msg, int level, int type, size_t size)
{
	struct cmsghdr *header = msg->msg_control + msg->msg_controllen;

	header->cmsg_level = level;
	header->cmsg_type = type;
	header->cmsg_len = CMSG_LEN(size);
	msg->msg_controllen += CMSG_SPACE(size);
	return CMSG_DATA(header);
}

ssize_t rdgram_send_control(int fd, const void *buf, size_t len, int flags,
			    const struct rdgram_addr *to, struct control_value value, bool wait)
{
	union {
		char bytes[MAX_CONTROL_SIZE];
		struct cmsghdr align;
	} control = {};
	struct iovec iov = { .iov_base = (void *)buf, .iov_len = len };
	struct msghdr msg = {
		.msg_name = to ? (void *)&to->sa : nullptr,
		.msg_namelen = to ? to->len : 0,
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
	};

	memcpy(append_control(&msg, value.level, value.type, value.size), value.data, value.size);
	if (wait)
		append_control(&msg, SOL_RDGRAM, RDGRAM_CMSG_WAIT, 0);
	return sendmsg(fd, &msg, flags);
}

ssize_t rdgram_send(int fd, const void *buf, size_t len, int flags,
		    const struct rdgram_addr *to, __u64 token)
{
	struct control_value value = { SOL_RDGRAM, RDGRAM_CMSG_TOKEN, &token, sizeof(token) };

	return rdgram_send_control(fd, buf, len, flags, to, value, false);
}

int rdgram_flush(int fd)
{
	return setsockopt(fd, SOL_RDGRAM, RDGRAM_FLUSH, nullptr, 0);
}

bool rdgram_copy_control(struct msghdr *msg, int level, int type, void *value, size_t size)
{
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg)) {
		if (cmsg->cmsg_level == level && cmsg->cmsg_type == type &&
		    cmsg->cmsg_len >= CMSG_LEN(size)) {
			memcpy(value, CMSG_DATA(cmsg), size);
			return true;
		}
	}
	return false;
}

static struct rdgram_addr convert_address(const struct __kernel_sockaddr_storage *storage)
{
	struct rdgram_addr addr = {};

	addr.len = storage->ss_family == AF_INET6 ? sizeof(addr.in6) : sizeof(addr.in);
	memcpy(&addr.in6, storage, addr.len);
	return addr;
}

/* Uses RDGRAM_NEXT_REPORT, since MSG_ERRQUEUE would dequeue the next entry of any kind. */
int rdgram_read_report(int fd, struct rdgram_report *report)
{
	struct rdgram_error_report entry;
	socklen_t len = sizeof(entry);

	*report = (struct rdgram_report){};
	if (getsockopt(fd, SOL_RDGRAM, RDGRAM_NEXT_REPORT, &entry, &len))
		return -1;
	report->token = entry.token;
	report->to = convert_address(&entry.destination);
	report->len = entry.length;
	report->error = (int)entry.error;
	return 0;
}

int rdgram_read_event(int fd, struct rdgram_watch_event *event)
{
	struct rdgram_event_report entry;
	socklen_t len = sizeof(entry);

	*event = (struct rdgram_watch_event){};
	if (getsockopt(fd, SOL_RDGRAM, RDGRAM_NEXT_EVENT, &entry, &len))
		return -1;
	event->host = convert_address(&entry.host);
	event->kind = entry.event;
	return 0;
}
