/* SPDX-License-Identifier: GPL-2.0 */
/* Sends with a token, and their RDGRAM_RECVERR reports. Each function returns an errno. */
#ifndef SELFTEST_REPORT_H
#define SELFTEST_REPORT_H

#include <time.h>
#include <linux/errqueue.h>

#include "address.h"

struct report {
	union address to;
	union address member;	/* only for a group */
	struct sock_extended_err error;
	__u64 token;
};

/* @token is also the datagram's sequence number. */
int send_with_token(int fd, union address to, unsigned int size, __u64 token);
int send_with_deadline(int fd, union address to, unsigned int size, __u64 token, __u32 deadline_us);

/* Waits for a report. EBADMSG means that it is malformed. */
int read_report(int fd, struct report *report);

#endif
