// SPDX-License-Identifier: GPL-2.0
/*
 * Sending and receiving the messages of rdgram cat. A datagram socket has no connection whose
 * loss could be reported. So each end sends CAT_PROBE periodically while it waits, and detects
 * that the other end has exited from the probe's error report.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cat-session.h"

constexpr int CAT_MAGIC = 0x72636174;	/* "rcat" */
constexpr size_t HEADER_LEN = offsetof(struct cat_datagram, data);
constexpr __u64 PROBE_INTERVAL_NS = 500 * NSEC_PER_MSEC;

void cat_set_peer(struct cat_session *session, const struct rdgram_addr *peer, __u64 session_id)
{
	struct rdgram_addr unmapped = *peer;

	session->peer = *peer;
	session->session_id = session_id;
	session->next_probe_ns = get_time_ns() + PROBE_INTERVAL_NS;
	unmap_ipv4_addr(&unmapped);
	rdgram_addr_format(&unmapped, session->peer_name, sizeof(session->peer_name));
}

static void set_header(struct cat_session *session, enum cat_message_type type, __u64 session_id,
		       __u64 value)
{
	session->tx.magic = htobe32(CAT_MAGIC);
	session->tx.type = htobe32(type);
	session->tx.session_id = htobe64(session_id);
	session->tx.value = htobe64(value);
}

/*
 * Send a header and @len bytes of @session->tx.data. A failure is only recorded in
 * @session->error. cat_receive() reports it after reading the queued messages, because a
 * CAT_FAILED among them gives a more specific error.
 */
void cat_send(struct cat_session *session, enum cat_message_type type, __u64 value, size_t len)
{
	/*
	 * A probe need not wait for buffer space: if there is none, other datagrams are queued, and
	 * those fail if the peer has exited.
	 */
	int flags = type == CAT_PROBE ? MSG_DONTWAIT : 0;
	ssize_t sent;

	set_header(session, type, session->session_id, value);
	do {
		sent = rdgram_send(session->fd, &session->tx, HEADER_LEN + len, flags,
				   &session->peer, session->session_id);
	} while (sent < 0 && errno == EINTR);
	if (sent < 0 && !(flags && errno == EAGAIN))
		session->error = errno;
	session->next_probe_ns = get_time_ns() + PROBE_INTERVAL_NS;
}

static void send_busy(struct cat_session *session, const struct rdgram_addr *other_sender,
		      __u64 session_id)
{
	set_header(session, CAT_BUSY, session_id, 0);
	rdgram_send(session->fd, &session->tx, HEADER_LEN, MSG_DONTWAIT, other_sender, 0);
}

/*
 * Process the datagram of @len bytes in @session->rx. Return its type if the caller must
 * handle it, or 0 for a probe, an invalid datagram or one of another session.
 */
static int handle_datagram(struct cat_session *session, const struct rdgram_addr *from, size_t len)
{
	__u64 session_id = be64toh(session->rx.session_id);
	__u32 type = be32toh(session->rx.type);

	if (len < HEADER_LEN || be32toh(session->rx.magic) != CAT_MAGIC || !session_id)
		return 0;
	if (type == CAT_HELLO && !session->session_id)
		cat_set_peer(session, from, session_id);
	if (type == CAT_HELLO && session_id != session->session_id)
		send_busy(session, from, session_id);
	if (session_id != session->session_id || type >= CAT_PROBE)
		return 0;
	session->rx_value = be64toh(session->rx.value);
	session->rx_len = len - HEADER_LEN;
	return (int)type;
}

/* Read without blocking until a message needs handling. Return its type, or 0 if none does. */
static int read_queued_datagrams(struct cat_session *session)
{
	int type = 0;

	while (!type) {
		struct rdgram_addr from = { .len = sizeof(from.in6) };
		ssize_t len = recvfrom(session->fd, &session->rx, sizeof(session->rx), MSG_DONTWAIT,
				       &from.sa, &from.len);

		if (len < 0 && errno == EAGAIN)
			break;
		if (len < 0)
			exit_with_errno("cannot receive");
		type = handle_datagram(session, &from, len);
	}
	return type;
}

static void read_error_reports(struct cat_session *session)
{
	struct rdgram_report report;

	while (!rdgram_read_report(session->fd, &report))
		if (report.token == session->session_id && !session->error)
			session->error = report.error;
}

[[noreturn]] static void exit_peer_unreachable(const struct cat_session *session)
{
	if (session->accepted && session->error == ECONNREFUSED)
		errx(EXIT_FAILURE, "%s: the other end exited before the end of the stream",
		     session->peer_name);
	errno = session->error;
	exit_with_errno("%s", session->peer_name);
}

/*
 * Wait for the peer's next message, and return its type. Return CAT_INPUT_READY if @input_fd
 * (-1 for none) becomes readable first, or CAT_TIMED_OUT at @deadline_ns. Exit if the peer is
 * unreachable.
 */
int cat_receive(struct cat_session *session, int input_fd, __u64 deadline_ns)
{
	struct pollfd fds[] = { { session->fd, POLLIN, 0 }, { input_fd, POLLIN, 0 } };

	for (;;) {
		__u64 wakeup_ns = MIN(deadline_ns, session->next_probe_ns);
		struct timespec timeout = get_remaining_time(wakeup_ns);
		int type;

		if (!session->error &&
		    ppoll(fds, ARRAY_SIZE(fds), session->session_id ? &timeout : nullptr, nullptr) <
			    0 &&
		    errno != EINTR)
			err(EXIT_FAILURE, "poll");
		if (fds[0].revents & POLLERR)
			read_error_reports(session);
		/* Messages that the peer sent before it exited take priority over the error. */
		type = read_queued_datagrams(session);
		if (type)
			return type;
		if (session->error)
			exit_peer_unreachable(session);
		if (fds[1].revents)
			return CAT_INPUT_READY;
		if (get_time_ns() >= deadline_ns)
			return CAT_TIMED_OUT;
		if (session->session_id && get_time_ns() >= session->next_probe_ns)
			cat_send(session, CAT_PROBE, 0, 0);
	}
}
