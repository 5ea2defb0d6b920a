// SPDX-License-Identifier: GPL-2.0
/* Encoding, sending and receiving of control messages. */
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "control.h"

/* "rdbench", followed by the version of this protocol and of the payload pattern. */
constexpr __u64 CONTROL_MAGIC = 0x726462656e636806ULL;
/* The connection fails after the peer is unresponsive this long, also during a long run. */
constexpr int PEER_TIMEOUT_MS = 30000;
constexpr int KEEPALIVE_S = 5;

static_assert(offsetof(struct control_message, kernel) == 56 * sizeof(__u64),
	      "the numeric fields must fit in words[]");

int control_init(struct control *control, int fd)
{
	struct rdgram_addr *local = &control->local, *peer = &control->peer;

	*control = (struct control){ .fd = fd };
	local->len = sizeof(local->in6);
	peer->len = sizeof(peer->in6);
	if (getsockname(fd, &local->sa, &local->len) || getpeername(fd, &peer->sa, &peer->len))
		return -1;
	unmap_ipv4_addr(local);
	unmap_ipv4_addr(peer);
	set_int_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_int_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_S);
	set_int_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_S);
	set_int_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, PEER_TIMEOUT_MS);
	return set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

/* Does not block: the socket has space for one message unless the peer has stopped reading. */
int control_send(const struct control *control, const struct control_message *message)
{
	struct control_message wire = *message;
	ssize_t sent_bytes;

	wire.magic = CONTROL_MAGIC;
	for (size_t i = 0; i < ARRAY_SIZE(wire.words); i++)
		wire.words[i] = htobe64(wire.words[i]);
	sent_bytes = send(control->fd, &wire, sizeof(wire), MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent_bytes == sizeof(wire))
		return 0;
	if (sent_bytes >= 0)
		errno = ENOBUFS;
	return -1;
}

static int read_fully(int fd, char *buffer, size_t size, __u64 deadline_ns)
{
	while (size) {
		int err = wait_for_fd(fd, POLLIN, deadline_ns);
		ssize_t len;

		if (err == -ETIMEDOUT)
			return err;
		len = recv(fd, buffer, size, MSG_DONTWAIT);
		if (len < 0 && errno == EAGAIN)
			continue;
		if (len <= 0)
			return len ? -errno : -ECONNRESET;
		buffer += len;
		size -= len;
	}
	return 0;
}

/* Terminate the peer's @text and replace its control characters, as it will be printed. */
static void sanitize_text(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++)
		if (!isprint((unsigned char)*text))
			*text = '?';
}

int control_receive(const struct control *control, struct control_message *message,
		    __u64 timeout_ns)
{
	errno = -read_fully(control->fd, (char *)message, sizeof(*message),
			    get_time_ns() + timeout_ns);
	if (errno)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(message->words); i++)
		message->words[i] = be64toh(message->words[i]);
	if (message->magic != CONTROL_MAGIC) {
		errno = EPROTO;
		return -1;
	}
	sanitize_text(message->kernel, sizeof(message->kernel));
	sanitize_text(message->device, sizeof(message->device));
	sanitize_text(message->error.text, sizeof(message->error.text));
	return 0;
}

void control_set_ports(struct control_message *message, const struct run *run)
{
	for (unsigned int i = 0; i < run->nr_workers; i++)
		message->ports[i] = run->workers[i].ep->port;
}

/* A port above 65535 becomes 0, which run_connect() rejects. */
void control_get_ports(const struct control_message *message, __u16 ports[MAX_WORKERS])
{
	for (unsigned int i = 0; i < MAX_WORKERS; i++)
		ports[i] = message->ports[i] <= 65535 ? message->ports[i] : 0;
}
