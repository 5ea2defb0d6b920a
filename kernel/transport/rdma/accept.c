// SPDX-License-Identifier: GPL-2.0
/* Incoming connection requests: validates the source, and finds the association. */
#include <rdma/ib_cm.h>

#include "base/event.h"
#include "base/stats.h"
#include "peer/allowlist.h"
#include "transport/rdma/conn.h"

/*
 * Any user on the remote host can send a request, and the sender supplies the source address.
 * So require a privileged port and, on RoCE, an address that equals the remote GID.
 */
static bool is_source_valid(struct rdma_cm_id *id, const struct rdg_addr *remote)
{
	if (ntohs(remote->port) >= PROT_SOCK)
		return false;
	return !rdma_protocol_roce(id->device, id->port_num) ||
	       !memcmp(&id->route.path_rec->dgid, &remote->ip, sizeof(remote->ip));
}

static int parse_cm_address(struct rdma_cm_id *id, const struct sockaddr_storage *sockaddr,
			    struct rdg_addr *addr)
{
	int err = rdg_addr_from_sockaddr(addr, sockaddr, sizeof(*sockaddr));

	if (!err)
		*addr = rdg_addr_make(&addr->ip, id->route.addr.dev_addr.bound_dev_if, addr->port);
	return err;
}

/* Fill in @path from the request on @id. Returns 0 if its addresses are acceptable. */
static int check_source_address(struct rdma_cm_id *id, struct rdg_path *path)
{
	const struct rdma_addr *addr = &id->route.addr;

	path->domain = rdg_get_l3_domain(addr->dev_addr.net, addr->dev_addr.bound_dev_if);
	if (parse_cm_address(id, &addr->src_addr, &path->local) ||
	    parse_cm_address(id, &addr->dst_addr, &path->remote) ||
	    rdg_ip_is_v4(&path->local.ip) != rdg_ip_is_v4(&path->remote.ip) ||
	    !is_source_valid(id, &path->remote))
		return -EACCES;
	/* The device's GID table lags behind the interface's addresses. */
	if (!rdg_addr_is_local(path->domain, &path->local) ||
	    rdg_addr_is_local(path->domain, &path->remote))
		return -ENETUNREACH;
	return rdg_allowlist_check(path->domain, &path->local, &path->remote);
}

/*
 * Make @rconn the owner of @id. Its setup_work takes the handler mutex before it accepts on
 * @id, and so waits for the current handler to return.
 */
static void attach_cm_id(struct rdg_rdma_conn *rconn, struct rdma_cm_id *id,
			 const struct rdma_conn_param *param)
{
	rconn->initiator_depth = min(rconn->initiator_depth, param->initiator_depth);
	rconn->responder_resources = min(rconn->responder_resources, param->responder_resources);
	rconn->cm_id = id;
	id->context = rconn;
	id->event_handler = rdg_rdma_handle_cm_event;
}

/* Return a reference to the peer with the handle of @hello, or else for @path. May return NULL. */
static struct rdg_peer *get_requested_peer(const struct rdg_path *path,
					   const struct rdg_wire_hello *hello)
{
	struct rdg_peer *primary, *lane;

	if (hello->handle)
		return rdg_peer_get_by_handle(path->domain.net, be32_to_cpu(hello->handle));
	primary = rdg_peer_get_or_create(path, NULL);
	if (IS_ERR(primary))
		return NULL;
	lane = rdg_peer_get_or_create_lane(primary, rdg_hello_get_lane(hello));
	rdg_peer_put(primary);
	return lane;
}

static enum rdg_hello_status accept_request(struct rdma_cm_id *id,
					    const struct rdma_conn_param *param,
					    const struct rdg_conn_request *request,
					    const struct rdg_path *path)
{
	struct rdg_peer *peer = get_requested_peer(path, &request->hello);
	struct rdg_conn *conn = NULL;
	enum rdg_hello_status status;

	if (!peer)
		return rdg_assoc_accept(NULL, NULL, request);
	if (rdg_peer_lock(peer))
		conn = rdg_rdma_alloc_conn(peer, &path->local, &path->remote);
	status = rdg_assoc_accept(&peer->assoc, conn, request);
	if (status == RDG_HELLO_OK)
		attach_cm_id(rdg_conn_to_rdma(conn), id, param);
	else if (conn)
		rdg_rdma_free_conn(rdg_conn_to_rdma(conn));
	rdg_peer_transmit(peer);
	rdg_peer_unlock(peer);
	rdg_peer_put(peer);
	return status;
}

/* Returns nonzero after a reject, which makes the connection manager destroy @id. */
int rdg_rdma_handle_connect_request(struct rdma_cm_id *id, const struct rdma_conn_param *param)
{
	struct rdg_path path = {};
	struct rdg_conn_request request = {
		.local = rdg_addr_get_ip(&path.local),
		.remote = rdg_addr_get_ip(&path.remote),
		.source_error = check_source_address(id, &path),
		.max_mtu = rdg_rdma_get_mtu_limit(id),
	};
	struct rdg_wire_hello reject;
	enum rdg_hello_status status;

	rdg_rdma_copy_hello(&request.hello, param->private_data, param->private_data_len);
	status = rdg_conn_request_check(&request);
	if (status == RDG_HELLO_OK)
		status = accept_request(id, param, &request, &path);
	if (status == RDG_HELLO_OK)
		return 0;
	if (status == RDG_HELLO_DENIED) {
		rdg_stat_inc(RDG_STAT_CONN_DENIED);
		rdg_event_emit_for_host(path.domain.net, RDGRAM_EVENT_CONN_DENIED, &path.remote);
	}
	rdg_conn_request_write_reject(&request, status, &reject);
	rdma_reject(id, &reject, sizeof(reject), IB_CM_REJ_CONSUMER_DEFINED);
	return -ECONNREFUSED;
}
