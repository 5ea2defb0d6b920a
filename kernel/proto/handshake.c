// SPDX-License-Identifier: GPL-2.0
/*
 * The connection handshake. Two nonces identify an association, and an end that discards its
 * state generates a new one. So if both nonces match, both ends still have their state.
 */
#include "proto/internal.h"

/* A request that arrives this soon after this end's own is a simultaneous connect. */
#define CONNECT_COLLISION_NS	(250 * RDG_MS)

static u8 get_hello_class(const struct rdg_wire_hello *hello)
{
	return hello->lane_and_class % RDG_HELLO_LANE_UNIT;
}

static enum rdg_hello_status check_hello(const struct rdg_wire_hello *hello)
{
	u32 credits = be16_to_cpu(hello->credits);

	if (hello->magic != cpu_to_be32(RDG_WIRE_MAGIC) ||
	    hello->version_min > RDG_WIRE_VERSION_MAX || hello->version_max < RDG_WIRE_VERSION_MIN)
		return RDG_HELLO_BAD_VERSION;
	if (!hello->src_nonce || get_hello_class(hello) >= RDG_CLASSES ||
	    rdg_hello_get_lane(hello) >= RDG_LANES ||
	    be32_to_cpu(hello->frame_bytes) < RDG_MIN_FRAME || credits < RDG_MIN_CREDITS ||
	    credits > RDG_MAX_CREDITS)
		return RDG_HELLO_BAD_VERSION;
	return RDG_HELLO_OK;
}

/**
 * rdg_hello_init() - Initialize a hello with only its magic, versions and status.
 * @hello: Output.
 * @status: The status.
 *
 * Context: Needs no lock.
 */
void rdg_hello_init(struct rdg_wire_hello *hello, enum rdg_hello_status status)
{
	*hello = (struct rdg_wire_hello){
		.magic = cpu_to_be32(RDG_WIRE_MAGIC),
		.version_min = RDG_WIRE_VERSION_MIN,
		.version_max = RDG_WIRE_VERSION_MAX,
		.status = status,
	};
}

/**
 * rdg_conn_write_hello() - Write the private data for a connect or an accept.
 * @conn: A connection that is not closed.
 * @hello: Output.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_write_hello(const struct rdg_conn *conn, struct rdg_wire_hello *hello)
{
	const struct rdg_assoc *assoc = conn->assoc;

	rdg_hello_init(hello, RDG_HELLO_OK);
	hello->lane_and_class = assoc->lane * RDG_HELLO_LANE_UNIT + conn->class;
	hello->tos = conn->tos;
	hello->features = cpu_to_be32(RDG_WIRE_FEATURES);
	if (conn->rail != assoc->paths.rails)
		hello->handle = cpu_to_be32(assoc->session.peer_handle);
	hello->src_nonce = cpu_to_be64(assoc->session.nonce);
	hello->dst_nonce = cpu_to_be64(assoc->session.peer_nonce);
	hello->frame_bytes = cpu_to_be32(assoc->frame_bytes);
	hello->credits = cpu_to_be16(RDG_MIN_CREDITS);
}

static void apply_hello(struct rdg_conn *conn, const struct rdg_wire_hello *hello)
{
	conn->assoc->session.peer_nonce = be64_to_cpu(hello->src_nonce);
	conn->assoc->last_used_ns = rdg_env_now_ns();
	conn->features = be32_to_cpu(hello->features) & RDG_WIRE_FEATURES;
	conn->long_frame_bytes = min(conn->assoc->frame_bytes, be32_to_cpu(hello->frame_bytes));
	conn->short_frame_bytes = min(conn->long_frame_bytes, RDG_MAX_SHORT_FRAME);
	conn->tx_credits = be16_to_cpu(hello->credits);
	conn->tx_short_credits = conn->tx_credits;
}

/**
 * rdg_assoc_probe_peer() - Check whether the peer still has its state.
 * @assoc: The association.
 *
 * The secondary rails keep responding when the address has moved to another host, so this also
 * connects the first rail.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_probe_peer(struct rdg_assoc *assoc)
{
	struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->state == RDG_CONN_UP)
			rdg_conn_probe(conn, rdg_env_now_ns());
	assoc->paths.rails[0].next_connect_ns = 0;
	rdg_assoc_request_path(assoc);
}

/*
 * A hello indicates that the peer has lost its state. If no connection is up, reset @assoc and
 * return true. Otherwise probe the connections and return false.
 */
static bool confirm_restart(struct rdg_assoc *assoc)
{
	if (rdg_assoc_find_up_conn(assoc)) {
		rdg_assoc_probe_peer(assoc);
		return false;
	}
	rdg_assoc_handle_peer_restart(assoc);
	return true;
}

/*
 * Record @nonce, and return true if the previous mismatched request had the same one. A single
 * request may be a delayed packet from before the peer restarted.
 */
static bool record_peer_nonce(struct rdg_assoc *assoc, u64 nonce)
{
	bool is_repeated = nonce == assoc->session.pending_peer_nonce;

	assoc->session.pending_peer_nonce = nonce;
	return is_repeated;
}

/* Check the nonces of a connection request. A new peer nonce may probe or reset @assoc. */
static enum rdg_hello_status handle_nonces(struct rdg_assoc *assoc,
					   const struct rdg_wire_hello *hello)
{
	u64 src_nonce = be64_to_cpu(hello->src_nonce);
	u64 dst_nonce = be64_to_cpu(hello->dst_nonce);

	/* A secondary rail has another source address, so only the nonces authenticate it. */
	if (hello->handle) {
		if (src_nonce != assoc->session.peer_nonce || dst_nonce != assoc->session.nonce)
			return RDG_HELLO_STALE;
		return RDG_HELLO_OK;
	}
	if (dst_nonce && dst_nonce != assoc->session.nonce)
		return RDG_HELLO_STALE;
	if (assoc->session.peer_nonce && src_nonce != assoc->session.peer_nonce &&
	    !(record_peer_nonce(assoc, src_nonce) && confirm_restart(assoc)))
		return RDG_HELLO_BUSY;
	return RDG_HELLO_OK;
}

/* An attempt that is in setup is not a collision, as it may still await admission. */
static bool has_connect_collision(const struct rdg_assoc *assoc, const struct rdg_rail *rail)
{
	const struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->rail == rail && rdg_conn_is_base(conn) &&
		    conn->state == RDG_CONN_CONNECTING && conn->connect_sent &&
		    rdg_env_now_ns() < conn->state_since_ns + CONNECT_COLLISION_NS)
			return !rail->retry_count;
	return false;
}

/* Return whether a request for the base connection of @rail still waits for its queue pair. */
static bool has_queued_request(const struct rdg_assoc *assoc, const struct rdg_rail *rail)
{
	const struct rdg_conn *conn;

	list_for_each_entry(conn, &assoc->conns, node)
		if (conn->rail == rail && rdg_conn_is_base(conn) &&
		    conn->state == RDG_CONN_ACCEPTING && !conn->has_queues)
			return true;
	return false;
}

/**
 * rdg_conn_request_check() - Check a connection request, before any state is created for it.
 * @request: The request.
 *
 * The source is checked first, so a denied host gets that status whatever its hello holds.
 *
 * Context: Needs no lock.
 * Return: %RDG_HELLO_OK if rdg_assoc_accept() may follow, or the status to reject with.
 */
enum rdg_hello_status rdg_conn_request_check(const struct rdg_conn_request *request)
{
	enum rdg_hello_status status;

	if (request->source_error == -ENETUNREACH)
		return RDG_HELLO_BUSY;
	if (request->source_error)
		return RDG_HELLO_DENIED;
	status = check_hello(&request->hello);
	if (status != RDG_HELLO_OK)
		return status;
	return request->max_mtu ? RDG_HELLO_BUSY : RDG_HELLO_OK;
}

/**
 * rdg_conn_request_write_reject() - Write the private data that rejects a request.
 * @request: The request.
 * @status: What rdg_conn_request_check() or rdg_assoc_accept() returned.
 * @reject: Output.
 */
void rdg_conn_request_write_reject(const struct rdg_conn_request *request,
				   enum rdg_hello_status status, struct rdg_wire_hello *reject)
{
	rdg_hello_init(reject, status);
	if (status == RDG_HELLO_BUSY)
		reject->max_mtu = request->max_mtu;
}

/**
 * rdg_assoc_accept() - Accept a connection request that rdg_conn_request_check() has passed.
 * @assoc: The association with the hello's handle, or with handle 0 the one for the
 *	request's addresses and lane. NULL if it does not exist or cannot be created.
 * @conn: A new connection, or NULL if none can be allocated.
 * @request: The request.
 *
 * Return: %RDG_HELLO_OK if @conn has joined @assoc, or the status to reject with.
 */
enum rdg_hello_status rdg_assoc_accept(struct rdg_assoc *assoc, struct rdg_conn *conn,
				       const struct rdg_conn_request *request)
{
	const struct rdg_wire_hello *hello = &request->hello;
	enum rdg_hello_status status;
	struct rdg_rail *rail;

	if (!assoc || assoc->lane != rdg_hello_get_lane(hello))
		return hello->handle || rdg_hello_get_lane(hello) ? RDG_HELLO_STALE :
								    RDG_HELLO_BUSY;
	if (!conn || assoc->state == RDG_ASSOC_CLOSING || assoc->is_loopback || assoc->suspended)
		return RDG_HELLO_BUSY;
	status = handle_nonces(assoc, hello);
	if (status != RDG_HELLO_OK)
		return status;
	rail = rdg_rail_find(assoc, request->local, request->remote);
	conn->class = get_hello_class(hello);
	conn->tos = hello->tos;
	if (!rail ||
	    (assoc->is_leader && rdg_conn_is_base(conn) && has_connect_collision(assoc, rail)))
		return RDG_HELLO_BUSY;
	if (rdg_conn_is_base(conn) && has_queued_request(assoc, rail))
		return RDG_HELLO_QUEUED;

	rdg_conn_start(conn, assoc, rail, RDG_CONN_ACCEPTING);
	assoc->last_handshake_ns = rdg_env_now_ns();
	apply_hello(conn, hello);
	return RDG_HELLO_OK;
}

/**
 * rdg_conn_handle_connect_sent() - Start the timers of an outgoing connection.
 * @conn: A connection that the environment has set up, and whose request it is sending.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_handle_connect_sent(struct rdg_conn *conn)
{
	conn->connect_sent = true;
	conn->state_since_ns = rdg_env_now_ns();
	if (rdg_conn_is_base(conn))
		rdg_rail_delay_connect(conn->assoc, conn->rail, conn->state_since_ns);
	rdg_arm_timer(conn->assoc, 0);
}

/**
 * rdg_conn_handle_accept() - Handle the peer's accept of an outgoing connection.
 * @conn: The connection. It is closed if @hello is invalid or has other nonces.
 * @hello: The accept's private data.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_handle_accept(struct rdg_conn *conn, const struct rdg_wire_hello *hello)
{
	struct rdg_assoc *assoc = conn->assoc;

	if (conn->state != RDG_CONN_CONNECTING)
		return;
	if (check_hello(hello) != RDG_HELLO_OK ||
	    be64_to_cpu(hello->dst_nonce) != assoc->session.nonce) {
		rdg_conn_close(conn, EPROTO);
	} else if (assoc->session.peer_nonce &&
		   be64_to_cpu(hello->src_nonce) != assoc->session.peer_nonce) {
		/* Either the stored nonce or this one may predate a restart of the peer. */
		rdg_conn_close(conn, ECONNRESET);
		rdg_assoc_probe_peer(assoc);
	} else {
		apply_hello(conn, hello);
		rdg_conn_handle_rx_activity(conn, 0, rdg_env_now_ns());
	}
}

/* The peer is reachable, so cut the back-off short. Retry at once if @max_mtu is lower. */
static void handle_busy(struct rdg_conn *conn, u8 max_mtu)
{
	struct rdg_rail *rail = conn->rail;

	rdg_conn_close(conn, EBUSY);
	rail->next_connect_ns = min(rail->next_connect_ns, rdg_env_now_ns() + CONNECT_COLLISION_NS);
	if (max_mtu && (!rail->max_mtu || max_mtu < rail->max_mtu)) {
		rail->max_mtu = max_mtu;
		rail->next_connect_ns = 0;
	}
}

/* The peer will answer an earlier request on the rail of @rejected, so another is redundant. */
static void handle_queued_reject(struct rdg_conn *rejected)
{
	struct rdg_conn *conn;

	list_for_each_entry(conn, &rejected->assoc->conns, node)
		if (conn->rail == rejected->rail && rdg_conn_is_base(conn))
			conn->is_queued_at_peer = conn->connect_sent;
	rdg_conn_close(rejected, 0);
}

/* A lane is opened only to a peer that has the feature, so one that refuses it has restarted. */
static u8 get_reject_status(const struct rdg_assoc *assoc, const struct rdg_wire_hello *hello)
{
	return assoc->lane && hello->status == RDG_HELLO_BAD_VERSION ? RDG_HELLO_STALE :
								       hello->status;
}

/**
 * rdg_conn_record_missing_listener() - Let flows fall back, since the peer has no listener.
 * @conn: The connection that was rejected for that reason. rdg_conn_handle_reject() follows.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_record_missing_listener(struct rdg_conn *conn)
{
	struct rdg_assoc *assoc = conn->assoc;

	if (conn->rail != assoc->paths.rails || conn->state != RDG_CONN_CONNECTING)
		return;
	assoc->paths.no_listener_until_ns = rdg_env_now_ns() + RDG_FALLBACK_TIMEOUT_MS * RDG_MS;
	rdg_scan_schedule(assoc, &assoc->flows.sending_scan, 0);
}

/**
 * rdg_conn_handle_reject() - Handle the rejection of a connection, and close it.
 * @conn: The connection.
 * @hello: The reject's private data. All zero if it had none, as when no module listens.
 *
 * Context: The association's lock is held.
 */
void rdg_conn_handle_reject(struct rdg_conn *conn, const struct rdg_wire_hello *hello)
{
	bool has_hello = hello->magic == cpu_to_be32(RDG_WIRE_MAGIC);
	struct rdg_assoc *assoc = conn->assoc;
	bool first_rail = conn->rail == assoc->paths.rails;
	int error;

	if (!has_hello || conn->state != RDG_CONN_CONNECTING) {
		rdg_conn_close(conn, ECONNREFUSED);
		return;
	}
	switch (get_reject_status(assoc, hello)) {
	case RDG_HELLO_STALE:
		rdg_conn_close(conn, ECONNRESET);
		/* Only the first rail is certain to reach the address's current owner. */
		if (assoc->session.peer_nonce && first_rail)
			rdg_assoc_handle_peer_restart(assoc);
		else if (assoc->session.peer_nonce)
			confirm_restart(assoc);
		break;
	case RDG_HELLO_DENIED:
	case RDG_HELLO_BAD_VERSION:
		error = hello->status == RDG_HELLO_DENIED ? EACCES : EPROTO;
		rdg_conn_close(conn, error);
		if (first_rail && !rdg_assoc_find_up_conn(assoc))
			rdg_txflows_restart(assoc, error);
		break;
	case RDG_HELLO_QUEUED:
		handle_queued_reject(conn);
		break;
	default:
		handle_busy(conn, hello->max_mtu);
	}
}
