// SPDX-License-Identifier: GPL-2.0
/* The passive side of the connection manager. */
#include "model.h"

/* On RDG_HELLO_OK, @accepted is a connection that has posted nothing yet. */
static enum rdg_hello_status accept_connection(struct peer *peer, struct port *local,
					       struct port *remote,
					       const struct rdg_conn_request *request,
					       struct qp **accepted)
{
	struct qp *qp = qp_new(peer, local, remote);
	enum rdg_hello_status status = rdg_assoc_accept(&peer->assoc, qp ? &qp->conn : nullptr,
							request);

	if (status == RDG_HELLO_OK)
		*accepted = qp;
	else if (qp)
		qp_free(qp);
	return status;
}

/* Return the index of the association whose first rail connects @local and @remote. */
static u32 get_peer_index(const struct port *local, const struct port *remote)
{
	if (local == &local->node->ports[FLOATING_PORT])
		return get_index_from_floating(remote->node);
	return remote == &remote->node->ports[FLOATING_PORT] ? get_index_to_floating() :
							       remote->node->id;
}

static struct peer *find_by_handle(const struct node *node, const struct node *remote, u32 handle)
{
	const u32 indexes[] = {
		remote->id, get_index_from_floating(remote), get_index_to_floating()
	};

	for (u32 i = 0; i < ARRAY_SIZE(indexes); i++)
		if (node->peers[indexes[i]] && node->peers[indexes[i]]->assoc.handle == handle)
			return node->peers[indexes[i]];
	return nullptr;
}

static int check_source(const struct node *node, u32 peer_index)
{
	/* A node rejects requests from an address that is also configured locally. */
	if (peer_index == get_index_to_floating() && node->has_floating_address)
		return -ENETUNREACH;
	return node->denies_connections ? -EACCES : 0;
}

/*
 * Check @request, whose hello and MTU limit the caller has set, and accept it if possible. On
 * success the peer is left locked: the caller links @accepted to the other end, and then unlocks
 * the peer.
 */
enum rdg_hello_status listener_try_accept(struct port *local, struct port *remote,
					  struct rdg_conn_request *request, struct qp **accepted)
{
	u32 handle = be32_to_cpu(request->hello.handle);
	u32 index = get_peer_index(local, remote);
	enum rdg_hello_status status;
	struct peer *peer;

	request->local = &local->ip;
	request->remote = &remote->ip;
	request->source_error = check_source(local->node, index);
	status = rdg_conn_request_check(request);
	if (status != RDG_HELLO_OK)
		return status;
	if (handle)
		peer = find_by_handle(local->node, remote->node, handle);
	else
		peer = peer_get_by_index(local->node, index);
	if (!peer)
		return rdg_assoc_accept(nullptr, nullptr, request);

	peer_lock(peer);
	status = accept_connection(peer, local, remote, request, accepted);
	if (status != RDG_HELLO_OK)
		peer_unlock(peer);
	return status;
}

/* Handle the connection request of @initiator at its destination, and accept or reject it. */
void listener_handle_request(struct qp *initiator, const struct rdg_wire_hello *hello)
{
	const struct node *node = initiator->to->node;
	struct rdg_conn_request request = {
		.hello = *hello,
		.max_mtu = initiator->path_mtu > node->path_mtu ? node->path_mtu : 0,
	};
	struct rdg_wire_hello refusal = {};
	enum rdg_hello_status status;
	struct qp *accepted = nullptr;

	if (node->state == NODE_UP) {
		status = listener_try_accept(initiator->to, initiator->from, &request, &accepted);
		if (accepted) {
			accepted->remote = initiator;
			initiator->remote = accepted;
			peer_unlock(accepted->peer);
			return;
		}
		rdg_conn_request_write_reject(&request, status, &refusal);
	}
	if (initiator->peer)
		packet_queue_push(&initiator->receive_queue,
				  packet_new(PACKET_REJECT, &refusal, sizeof(refusal)),
				  get_time_ns() + sim.config.delay_ns + sim.config.cm_delay_ns +
				  get_random_delay());
}
