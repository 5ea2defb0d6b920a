// SPDX-License-Identifier: GPL-2.0
/* Sends requests to an agent's peer process over TCP. */
#include <netinet/tcp.h>

#include "host.h"
#include "peer.h"
#include "sock.h"

struct peer peer_open(bool remote, union address addr)
{
	union address agent_addr = parse_address(get_lab_variable(remote ? "LAB_PEER" : "LAB_ADDR"),
						 AGENT_PORT);
	struct peer peer = {
		.control_fd = check_syscall(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)),
	};

	set_option(peer.control_fd, IPPROTO_TCP, TCP_NODELAY, 1);
	check_ok(try_connect(peer.control_fd, agent_addr));
	peer_bind(&peer, addr);
	return peer;
}

void peer_start(struct peer *peer, struct peer_request request)
{
	check_syscall(send(peer->control_fd, &request, sizeof(request), 0));
}

int peer_wait(struct peer *peer)
{
	struct peer_reply reply;

	if (recv(peer->control_fd, &reply, sizeof(reply), MSG_WAITALL) != sizeof(reply))
		return ESRCH;
	peer->last_source = reply.addr;
	return reply.err;
}

bool peer_is_busy(const struct peer *peer)
{
	return !poll_now(peer->control_fd, POLLIN);
}

int peer_call(struct peer *peer, enum peer_op op)
{
	peer_start(peer, (struct peer_request){ .op = op });
	return peer_wait(peer);
}

static void wait_for_success(struct peer *peer)
{
	check_ok(peer_wait(peer));
}

void peer_bind(struct peer *peer, union address addr)
{
	peer_start(peer, (struct peer_request){ .op = PEER_BIND, .addr = addr });
	wait_for_success(peer);
	peer->addr = peer->last_source;
}

void peer_set_rcvbuf(struct peer *peer, int bytes)
{
	peer_start(peer, (struct peer_request){ .op = PEER_SET_RCVBUF, .value = bytes });
	wait_for_success(peer);
}

void peer_start_sending(struct peer *peer, union address to, struct stream stream)
{
	peer_start(peer, (struct peer_request){ .op = PEER_SEND, .addr = to, .stream = stream });
}

void peer_start_receiving(struct peer *peer, struct stream stream)
{
	peer_start(peer, (struct peer_request){ .op = PEER_RECEIVE, .stream = stream });
}

void peer_start_receiving_many(struct peer *peer, int stream_count, struct stream stream)
{
	struct peer_request request = { .op = PEER_RECEIVE_MANY, .value = stream_count };

	request.stream = stream;
	peer_start(peer, request);
}

void peer_start_exchange(struct peer *peer, union address to, struct stream stream)
{
	struct peer_request request = { .op = PEER_EXCHANGE, .addr = to, .stream = stream };

	peer_start(peer, request);
}

int peer_send(struct peer *peer, union address to, struct stream stream)
{
	peer_start_sending(peer, to, stream);
	return peer_wait(peer);
}

int peer_receive(struct peer *peer, struct stream stream)
{
	peer_start_receiving(peer, stream);
	return peer_wait(peer);
}

int peer_deliver(struct peer *peer, union address to, struct stream stream)
{
	int err = peer_send(peer, to, stream);

	if (err)
		return err;
	return peer_call(peer, PEER_FLUSH);
}
