// SPDX-License-Identifier: GPL-2.0
/* Runs on each guest, and forks a peer for each connection. See lib/peer.h. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/group.h"
#include "lib/host.h"
#include "lib/peer.h"
#include "lib/sock.h"

static int control_fd;
static int fd = -1;

static int execute_request(const struct peer_request *request, union address *addr)
{
	switch (request->op) {
	case PEER_BIND:
		fd = open_bound_socket(request->addr);
		*addr = get_local_address(fd);
		return 0;
	case PEER_CLOSE:
		return get_errno(close(fd));
	case PEER_SET_RCVBUF:
		return try_set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, request->value / 2);
	case PEER_SEND:
		return send_stream(fd, &request->addr, request->stream, 0);
	case PEER_FLUSH:
		return try_flush(fd);
	case PEER_RECEIVE:
		return receive_stream(fd, addr, request->stream);
	case PEER_RECEIVE_MANY:
		return receive_streams(fd, request->value, request->stream);
	case PEER_RECEIVE_NOW:
		return try_recv_now(fd);
	case PEER_EXCHANGE:
		return exchange_stream(fd, &request->addr, request->stream);
	case PEER_JOIN:
		return try_join(fd, get_group_address(request->addr), request->addr);
	case PEER_LEAVE:
		return try_leave(fd, get_group_address(request->addr), request->addr);
	case PEER_DROP_CONNECTIONS:
		drop_connections();
		return 0;
	case PEER_SET_DEAD_MS:
		set_tunable("dead_ms", request->value);
		return 0;
	}
	return EINVAL;
}

static void *serve_requests(void *unused)
{
	struct peer_request request;

	while (recv(control_fd, &request, sizeof(request), MSG_WAITALL) == sizeof(request)) {
		struct peer_reply reply = {};

		reply.err = execute_request(&request, &reply.addr);
		send(control_fd, &reply, sizeof(reply), MSG_NOSIGNAL);
	}
	return NULL;
}

/* Exits when the test closes the control connection, even during a blocking request. */
static void run_peer(void)
{
	struct pollfd hangup = { .fd = control_fd, .events = POLLRDHUP };
	pthread_t thread;

	check_ok(pthread_create(&thread, NULL, serve_requests, NULL));
	poll(&hangup, 1, -1);
	cancel_on_close(fd);
	_exit(0);
}

int main(void)
{
	control_fd = fork_per_client(AGENT_PORT);
	run_peer();
}
