/* SPDX-License-Identifier: MIT */
/* Internal declarations, shared by librdgram, the preload library and the command. */
#ifndef LIBRDGRAM_INTERNAL_H
#define LIBRDGRAM_INTERNAL_H

#include <netdb.h>

#include "rdgram.h"

/* Fall back to AF_RDGRAM, since the module may be loaded but sysfs hidden, as in a container. */
static inline int get_family_or_default(void)
{
	int family = rdgram_family();

	return family < 0 ? AF_RDGRAM : family;
}

/* The two steps of rdgram_resolve(), for callers that need every address of @host. */
struct addrinfo *rdgram_lookup_host(const char *host);
int rdgram_copy_addrinfo(const struct addrinfo *entry, struct rdgram_addr *addr);

static inline int set_int_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/* A control message to send. @size is at most sizeof(struct rds_atomic_args). */
struct control_value {
	int level, type;
	const void *data;
	size_t size;
};

/* sendmsg() with @value, and with RDGRAM_CMSG_WAIT if @wait is true. */
ssize_t rdgram_send_control(int fd, const void *buf, size_t len, int flags,
			    const struct rdgram_addr *to, struct control_value value, bool wait);

/* rdgram_start(). With @wait, it returns the operation's result, and queues no notification. */
int rdgram_submit_op(int fd, const struct rdgram_region *region, const struct rdgram_op *op,
		     int flags, bool wait);

/*
 * Copy @size bytes of @msg's control message with @level and @type to @value. Returns
 * false if there is none.
 */
bool rdgram_copy_control(struct msghdr *msg, int level, int type, void *value, size_t size);

#endif /* LIBRDGRAM_INTERNAL_H */
