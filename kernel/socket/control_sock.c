// SPDX-License-Identifier: GPL-2.0
/*
 * The control socket, a kernel socket on port 0. A datagram from a remote port 0 is a group
 * control message. Any other is a ping, and gets an empty reply.
 */
#include <linux/sizes.h>

#include "base/workqueue.h"
#include "socket/control_sock.h"
#include "socket/flow.h"
#include "socket/group.h"
#include "socket/ports.h"
#include "socket/sndbuf.h"

/* The limit for each destination. It must fit a control message for each of a peer's groups. */
#define CONTROL_SNDBUF_BYTES SZ_1M

/* Consumes @buf. Holding rx.lock prevents the creation of a flow while the socket closes. */
static int submit_or_free_buf(const struct rdg_flow_key *key, struct rdg_buf *buf)
{
	struct rdg_sock *rs = key->rs;
	int err = -ESTALE;

	mutex_lock(&rs->rx.lock);
	while (err == -ESTALE && !rs->sk.sk_shutdown) {
		struct rdg_flow *flow = rdg_flow_get(key);

		if (IS_ERR(flow)) {
			err = PTR_ERR(flow);
			break;
		}
		err = rdg_flow_submit(flow, buf, NULL, 0);
		rdg_flow_put(flow);
	}
	mutex_unlock(&rs->rx.lock);
	if (err)
		rdg_buf_free(buf);
	return err;
}

static int send_datagram(struct rdg_sock *rs, u32 peer_handle, const struct rdg_addr *to,
			 const void *data, u32 len)
{
	struct rdg_flow_key key = { .rs = rs, .dst = *to, .peer_handle = peer_handle };
	struct rdg_buf *buf = rdg_buf_alloc(NULL, len, GFP_KERNEL | __GFP_NOWARN);

	if (!buf)
		return -ENOMEM;
	rdg_buf_append(buf, 0, data, len, GFP_KERNEL);
	return submit_or_free_buf(&key, buf);
}

/* Send a short message from port 0 to @peer's port 0. May sleep. */
int rdg_control_sock_send(struct rdg_peer *peer, const void *data, u32 len)
{
	struct rdg_sock *rs = rdg_port_lookup(peer, &(struct rdg_addr){}, &peer->remote);
	int err;

	if (!rs)
		return -ESHUTDOWN;
	err = send_datagram(rs, peer->assoc.handle, &peer->remote, data, len);
	sock_put(&rs->sk);
	return err;
}

static struct rdg_buf *dequeue_datagram(struct rdg_sock *rs)
{
	struct rdg_msg *msg;

	mutex_lock(&rs->rx.lock);
	msg = rs->sk.sk_shutdown ? NULL : rdg_rx_queue_peek(&rs->rx.queue);
	if (msg)
		rdg_rx_queue_consume(&rs->rx.queue, msg);
	mutex_unlock(&rs->rx.lock);
	return msg ? rdg_msg_to_buf(msg) : NULL;
}

static void handle_datagrams(struct work_struct *work)
{
	struct rdg_sock *rs = container_of(work, struct rdg_sock, control_work);
	struct rdg_buf *buf;

	while ((buf = dequeue_datagram(rs))) {
		if (buf->addr.port)
			send_datagram(rs, buf->peer_handle, &buf->addr, NULL, 0);
		else if (buf->kind == RDG_BUF_INLINE &&
			 buf->msg.len >= sizeof(struct rdg_wire_group_msg))
			rdg_group_receive_control(rdg_sock_net(rs), buf);
		rdg_buf_free(buf);
		cond_resched();
	}
	sock_put(&rs->sk);
}

static void schedule_control_work(struct sock *sk)
{
	sock_hold(sk);
	if (!queue_work(rdg_fast_wq, &rdg_sock(sk)->control_work))
		__sock_put(sk);
}

struct rdg_sock *rdg_control_sock_open(struct net *net)
{
	struct rdg_sock *rs = rdg_sock_alloc(net, NULL, false);

	if (!rs)
		return NULL;
	INIT_WORK(&rs->control_work, handle_datagrams);
	rs->sk.sk_data_ready = schedule_control_work;
	rs->sk.sk_sndbuf = CONTROL_SNDBUF_BYTES;
	sock_no_linger(&rs->sk);
	rdg_port_bind(rs, &(struct rdg_addr){}, AF_INET6);
	return rs;
}

void rdg_control_sock_close(struct rdg_sock *rs)
{
	mutex_lock(&rs->rx.lock);
	rs->sk.sk_shutdown = SHUTDOWN_MASK;
	mutex_unlock(&rs->rx.lock);
	rdg_sock_close(rs);
}
