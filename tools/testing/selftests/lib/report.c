// SPDX-License-Identifier: GPL-2.0
/* Sends datagrams with tokens and deadlines, and reads their reports from the error queue. */
#include <stdlib.h>
#include <string.h>

#include "host.h"
#include "report.h"
#include "sock.h"
#include "stream.h"

static void add_cmsg(struct msghdr *msg, int type, const void *value, size_t size)
{
	struct cmsghdr *cmsg = msg->msg_control + msg->msg_controllen;

	*cmsg = (struct cmsghdr){ CMSG_LEN(size), SOL_RDGRAM, type };
	memcpy(CMSG_DATA(cmsg), value, size);
	msg->msg_controllen += CMSG_SPACE(size);
}

static int send_with_cmsgs(int fd, union address to, unsigned int size, __u64 token,
			   const __u32 *deadline_us)
{
	struct iovec iov = { alloc_payload(make_datagram(token, size)), size };
	struct cmsghdr control[4] = {};
	struct msghdr msg = {
		.msg_name = &to, .msg_namelen = get_address_size(&to),
		.msg_iov = &iov, .msg_iovlen = 1, .msg_control = control,
	};
	int err;

	add_cmsg(&msg, RDGRAM_CMSG_TOKEN, &token, sizeof(token));
	if (deadline_us)
		add_cmsg(&msg, RDGRAM_CMSG_DEADLINE, deadline_us, sizeof(*deadline_us));
	err = get_errno(sendmsg(fd, &msg, 0));
	free(iov.iov_base);
	return err;
}

int send_with_token(int fd, union address to, unsigned int size, __u64 token)
{
	return send_with_cmsgs(fd, to, size, token, NULL);
}

int send_with_deadline(int fd, union address to, unsigned int size, __u64 token, __u32 deadline_us)
{
	return send_with_cmsgs(fd, to, size, token, &deadline_us);
}

static bool copy_cmsg(struct msghdr *msg, int type, void *value, size_t size)
{
	const void *cmsg_data = find_cmsg(msg, SOL_RDGRAM, type, size);

	if (cmsg_data)
		memcpy(value, cmsg_data, size);
	return cmsg_data;
}

int read_report(int fd, struct report *report)
{
	struct cmsghdr control[16];
	struct msghdr msg = {
		.msg_name = &report->to, .msg_namelen = sizeof(report->to),
		.msg_control = control, .msg_controllen = sizeof(control),
	};

	if (poll_wait(fd, 0) != POLLERR)
		return ETIMEDOUT;
	if (check_syscall(recvmsg(fd, &msg, MSG_ERRQUEUE)) || !(msg.msg_flags & MSG_ERRQUEUE) ||
	    !copy_cmsg(&msg, RDGRAM_CMSG_ERROR, &report->error, sizeof(report->error)) ||
	    !copy_cmsg(&msg, RDGRAM_CMSG_TOKEN, &report->token, sizeof(report->token)))
		return EBADMSG;
	copy_cmsg(&msg, RDGRAM_CMSG_MEMBER, &report->member, msg.msg_namelen);
	return 0;
}
