/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the peer layer and the transports that carry its connections. */
#ifndef RDG_PEER_TRANSPORT_H
#define RDG_PEER_TRANSPORT_H

#include <linux/rds.h>

#include "peer/peer.h"
#include "proto/transport.h"

struct rdg_listener;
struct rdg_region;

/**
 * struct rdg_port_id - Identifies a port of a transport's device to userspace.
 * @device: The device's name.
 * @number: The port's number.
 */
struct rdg_port_id {
	char device[64];
	u32 number;
};

/**
 * struct rdg_transport_ops - A way to carry connections between hosts.
 * @conn: The operations that the protocol calls. Each connection points to this.
 * @find_port: Set @port to the one that serves the address @addr of the interface @ifindex.
 *	Returns 0, -ENODEV if there is none, -EXDEV if it does not work in @net, or -ENOMEM.
 *	May sleep.
 * @create_listener: Return a listener for @net that is not yet listening, or an ERR_PTR().
 *	May sleep.
 * @update_listener: Accept connection requests on the namespace's present addresses. The
 *	caller needs CAP_NET_BIND_SERVICE. Returns -EADDRINUSE if another program has the
 *	port on any of them, and otherwise 0. May sleep.
 * @destroy_listener: Free @listener. No request is being handled on return. May sleep.
 * @alloc_conn: Return a new connection between two ports of @peer, or NULL.
 * @handle_state_change: @conn has left @old_state. Set it up if it is starting, and
 *	schedule its teardown if it has closed.
 * @poll: Process a batch of completions without waiting for an interrupt.
 * @exceeds_mtu: Return whether the connection's path MTU is above its interface's.
 * @get_info: Fill in what RDS_INFO_IB_CONNECTIONS reports of a connection that is up.
 * @queue_transfer: Move the data of @request between @region and the initiator's @segment,
 *	and then call rdg_conn_complete_request(). Returns 0 and takes over the caller's
 *	use count on @region, or returns a negative errno to close the connection.
 * @uses_region: Return whether a transfer of @conn refers to @region.
 *
 * Operations that do not say that they may sleep run under the peer's lock.
 */
struct rdg_transport_ops {
	struct rdg_conn_ops conn;

	int (*find_port)(struct net *net, int ifindex, const struct rdg_addr *addr,
			 struct rdg_port_id *port);
	struct rdg_listener *(*create_listener)(struct net *net);
	int (*update_listener)(struct rdg_listener *listener);
	void (*destroy_listener)(struct rdg_listener *listener);

	struct rdg_conn *(*alloc_conn)(struct rdg_peer *peer, const struct rdg_addr *local,
				       const struct rdg_addr *remote);
	void (*handle_state_change)(struct rdg_conn *conn, enum rdg_conn_state old_state);
	void (*poll)(struct rdg_conn *conn);
	bool (*exceeds_mtu)(const struct rdg_conn *conn);
	void (*get_info)(const struct rdg_conn *conn, struct rds6_info_rdma_connection *info);

	int (*queue_transfer)(struct rdg_conn *conn, u32 channel, struct rdg_region *region,
			      const struct rdg_op_request *request,
			      const struct rdg_rdma_segment *segment);
	bool (*uses_region)(const struct rdg_conn *conn, const struct rdg_region *region);
};

/* The transport for new connections and listeners. It is set while the module loads. */
extern const struct rdg_transport_ops *rdg_transport;

/**
 * rdg_conn_get_transport() - Get the transport that carries a connection.
 * @conn: The connection.
 *
 * Return: The transport's operations.
 */
static inline const struct rdg_transport_ops *rdg_conn_get_transport(const struct rdg_conn *conn)
{
	return container_of(conn->ops, struct rdg_transport_ops, conn);
}

bool rdg_transport_has_address(struct rdg_l3_domain domain, const struct rdg_addr *addr);
void rdg_peer_poll_conns(struct rdg_peer *peer);
void rdg_peer_check_mtu(struct rdg_peer *peer);

#endif
