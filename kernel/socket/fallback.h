/* SPDX-License-Identifier: GPL-2.0 */
/* RDGRAM_FALLBACK: a UDP or RDS socket that serves the destinations which lack an rdgram socket. */
#ifndef RDG_SOCKET_FALLBACK_H
#define RDG_SOCKET_FALLBACK_H

#include "socket/send.h"

enum rdg_fallback_state {
	RDG_FALLBACK_ANSWERING,		/* it sends by the inner socket's protocol */
	RDG_FALLBACK_RETRYING,		/* rdgram is tried again periodically */
	RDG_FALLBACK_ENDED,		/* rdgram is in use again */
};

/**
 * struct rdg_fallback_dest - A destination that has used the inner socket
 * @node: in the tree of destinations
 * @addr: its address and port
 * @id: its index in the xarray of destinations
 * @state: which protocol it uses
 * @is_drained: a receive has been told to read its datagrams in the inner socket first
 * @retry_jiffies: when rdgram may be tried again
 * @last_send_jiffies: when the inner socket last sent to it
 * @nr_unanswered: datagrams sent since the last pause, less those received
 * @refused: datagrams that rdgram could not deliver, and the inner socket has yet to send
 * @resent_bytes: how much of the first of @refused has been sent; under the resend_lock
 *
 * The lock of the xarray guards it. It is freed with the socket, or to make space for a newer one,
 * but not while @refused has datagrams.
 */
struct rdg_fallback_dest {
	struct rb_node node;
	struct rdg_addr addr;
	u32 id;
	enum rdg_fallback_state state;
	bool is_drained;
	unsigned long retry_jiffies;
	unsigned long last_send_jiffies;
	int nr_unanswered;
	struct list_head refused;
	u32 resent_bytes;
};

/**
 * struct rdg_fallback - A socket's inner socket, and the destinations that use it
 * @rs: the outer socket
 * @inner: the inner socket, whose file it holds until close
 * @protocol: RDGRAM_PROTO_UDP or RDGRAM_PROTO_RDS
 * @dests: the destinations, oldest first. RDG_FALLBACK_HAS_REFUSED marks those with datagrams
 * @tree: the same, by address
 * @nr_dests: their number
 * @next_id: for the cyclic allocation in @dests
 * @refused_bytes: the truesize of all their refused datagrams; may be read without the lock
 * @is_closed: no further datagram may be added to a destination
 * @nr_inner_reads: how many receives try @inner first; a hint that needs no lock
 * @resend_lock: held while refused datagrams are sent, or removed from their list
 * @resend_work: sends them
 *
 * The lock of @dests guards the members from @dests to @is_closed, and nests inside a peer's lock.
 * The destructor of @rs frees it.
 */
struct rdg_fallback {
	struct rdg_sock *rs;
	struct socket *inner;
	u8 protocol;
	struct xarray dests;
	struct rb_root tree;
	u32 nr_dests;
	u32 next_id;
	unsigned long refused_bytes;
	bool is_closed;
	u32 nr_inner_reads;
	struct mutex resend_lock;	/* see above */
	struct delayed_work resend_work;
};

#define RDG_FALLBACK_HAS_REFUSED XA_MARK_1

/**
 * rdg_sock_get_fallback() - Get a socket's fallback
 * @rs: the socket
 *
 * Return: the fallback, or NULL. Its inner socket may be used only until @rs is closed.
 */
static inline struct rdg_fallback *rdg_sock_get_fallback(const struct rdg_sock *rs)
{
	/* Pairs with the cmpxchg() in create_fallback(). */
	return smp_load_acquire(&rs->fallback);
}

/* fallback.c */
int rdg_fallback_attach(struct rdg_sock *rs, int fd);
void rdg_fallback_close(struct rdg_fallback *fallback);
int rdg_fallback_connect(struct rdg_fallback *fallback, const struct rdg_addr *remote,
			 struct rdg_addr *source);
int rdg_fallback_set_option(struct rdg_fallback *fallback, int level, int name, sockptr_t value,
			    unsigned int len);
__poll_t rdg_fallback_poll(struct rdg_fallback *fallback, poll_table *wait);
bool rdg_fallback_has_rx_event(struct rdg_fallback *fallback);
int rdg_fallback_receive(struct rdg_fallback *fallback, struct msghdr *msg, int flags);

/* fallback_dest.c */
void rdg_fallback_free(struct rdg_fallback *fallback);
bool rdg_fallback_is_selected(struct rdg_fallback *fallback, const struct rdg_addr *to);
bool rdg_fallback_select(struct rdg_fallback *fallback, const struct rdg_flow_key *key);
struct rdg_fallback_dest *rdg_fallback_find_refused(struct rdg_fallback *fallback,
						    const struct rdg_addr *to);
void rdg_fallback_record_send(struct rdg_fallback *fallback, const struct rdg_addr *to);
void rdg_fallback_record_receive(struct rdg_fallback *fallback, const struct rdg_addr *from);
void rdg_fallback_handle_arrival(struct rdg_fallback *fallback, const struct rdg_addr *from);
void rdg_fallback_handle_refusal(struct rdg_fallback *fallback, const struct rdg_addr *to,
				 struct list_head *bufs);
bool rdg_fallback_get_next_dest(struct rdg_fallback *fallback, unsigned long *id,
				struct rdg_addr *addr);

/* fallback_send.c */
int rdg_fallback_send(struct rdg_fallback *fallback, struct rdg_send_context *send);
void rdg_fallback_cancel(struct rdg_fallback *fallback, const struct rdg_addr *to);
void rdg_fallback_resend(struct work_struct *work);
void rdg_fallback_end_resends(struct rdg_fallback *fallback);

#endif
