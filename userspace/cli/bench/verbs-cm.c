// SPDX-License-Identifier: GPL-2.0
/* The librdmacm calls and events that establish the verbs transport's connection. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "verbs-cm.h"

constexpr int RESOLVE_TIMEOUT_MS = 3000;
constexpr __u64 EVENT_TIMEOUT_NS = 5 * NSEC_PER_SEC;
/* The highest finite value: soft-RoCE treats 7 as unlimited. */
constexpr int RETRY_COUNT = 6;

int cm_open(struct cm *cm, const struct rdgram_addr *local, struct error_message *error)
{
	struct rdgram_addr addr = *local;

	cm->channel = rdma_create_event_channel();
	if (!cm->channel)
		return set_error(error,
				 "%m; raw verbs need an RDMA device, rdma_ucm and its provider");
	if (rdma_create_id(cm->channel, &cm->id, nullptr, RDMA_PS_TCP))
		return set_error(error, "rdma_create_id: %m");
	if (rdma_bind_addr(cm->id, &addr.sa) || !cm->id->verbs)
		return set_error(error, "no RDMA device has the local address; see 'rdma link'");
	return 0;
}

int cm_listen(struct cm *cm, struct error_message *error)
{
	cm->listener = cm->id;
	cm->id = nullptr;
	return rdma_listen(cm->listener, 1) ? set_error(error, "rdma_listen: %m") : 0;
}

/* Wait for the event @expected. A connection request has a new ID, stored in @cm->id. */
static int wait_for_event(struct cm *cm, enum rdma_cm_event_type expected,
			  struct error_message *error)
{
	struct rdma_cm_event *event;
	int err = 0;

	if (wait_for_fd(cm->channel->fd, POLLIN, get_time_ns() + EVENT_TIMEOUT_NS))
		return set_error(error, "timed out waiting for %s", rdma_event_str(expected));
	if (rdma_get_cm_event(cm->channel, &event))
		return set_error(error, "rdma_get_cm_event: %m");
	if (event->event != expected)
		err = set_error(error, "%s, status %d", rdma_event_str(event->event),
				event->status);
	else if (expected == RDMA_CM_EVENT_CONNECT_REQUEST)
		cm->id = event->id;
	else if (event->param.conn.private_data_len >= sizeof(cm->remote))
		memcpy(&cm->remote, event->param.conn.private_data, sizeof(cm->remote));
	rdma_ack_cm_event(event);
	return err;
}

static bool is_from_peer(struct rdma_cm_id *id, const struct rdgram_addr *peer)
{
	const struct rdma_addr *addr = &id->route.addr;

	if (addr->dst_addr.sa_family != peer->sa.sa_family ||
	    ntohs(rdma_get_dst_port(id)) != rdgram_addr_port(peer))
		return false;
	if (peer->sa.sa_family == AF_INET)
		return addr->dst_sin.sin_addr.s_addr == peer->in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&addr->dst_sin6.sin6_addr, &peer->in6.sin6_addr);
}

static int wait_for_request(struct cm *cm, const struct rdgram_addr *peer,
			    struct error_message *error)
{
	char actual[RDGRAM_ADDRSTRLEN] = "", expected[RDGRAM_ADDRSTRLEN] = "";
	struct rdgram_addr from = { .len = sizeof(from.in6) };

	if (wait_for_event(cm, RDMA_CM_EVENT_CONNECT_REQUEST, error))
		return -1;
	if (is_from_peer(cm->id, peer))
		return 0;
	from.in6 = cm->id->route.addr.dst_sin6;
	rdgram_addr_format(&from, actual, sizeof(actual));
	rdgram_addr_format(peer, expected, sizeof(expected));
	return set_error(error, "connection request from %s port %u, expected %s port %u", actual,
			 rdgram_addr_port(&from), expected, rdgram_addr_port(peer));
}

static int resolve_route(struct cm *cm, const struct rdgram_addr *peer, struct error_message *error)
{
	struct rdgram_addr addr = *peer;

	if (rdma_resolve_addr(cm->id, nullptr, &addr.sa, RESOLVE_TIMEOUT_MS))
		return set_error(error, "rdma_resolve_addr: %m");
	if (wait_for_event(cm, RDMA_CM_EVENT_ADDR_RESOLVED, error))
		return -1;
	if (rdma_resolve_route(cm->id, RESOLVE_TIMEOUT_MS))
		return set_error(error, "rdma_resolve_route: %m");
	return wait_for_event(cm, RDMA_CM_EVENT_ROUTE_RESOLVED, error);
}

int cm_resolve_peer(struct cm *cm, const struct rdgram_addr *peer, struct error_message *error)
{
	return cm->listener ? wait_for_request(cm, peer, error) : resolve_route(cm, peer, error);
}

int cm_establish(struct cm *cm, struct error_message *error)
{
	struct rdma_conn_param param = {
		.private_data = &cm->local,
		.private_data_len = sizeof(cm->local),
		.responder_resources = RDMA_MAX_RESP_RES,
		.initiator_depth = RDMA_MAX_INIT_DEPTH,
		.retry_count = RETRY_COUNT,
		.rnr_retry_count = RETRY_COUNT,
	};

	if (cm->listener ? rdma_accept(cm->id, &param) : rdma_connect(cm->id, &param))
		return set_error(error, "cannot connect: %m");
	return wait_for_event(cm, RDMA_CM_EVENT_ESTABLISHED, error);
}

void cm_close(struct cm *cm)
{
	if (cm->id)
		rdma_destroy_id(cm->id);
	if (cm->listener)
		rdma_destroy_id(cm->listener);
	if (cm->channel)
		rdma_destroy_event_channel(cm->channel);
}
