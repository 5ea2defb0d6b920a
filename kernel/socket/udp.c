// SPDX-License-Identifier: GPL-2.0
/* RDGRAM_PROTO_UDP: the IP options that it stores, its limits, and when it drops a datagram. */
#include <linux/ip.h>
#include <linux/udp.h>

#include "socket/sndbuf.h"
#include "socket/udp.h"

#define MAX_IPV6_PAYLOAD	(U16_MAX - sizeof(struct udphdr))
#define MAX_IPV4_PAYLOAD	(MAX_IPV6_PAYLOAD - sizeof(struct iphdr))
/* Over two of the periods at which a receiver reports that its program reads. */
#define STALL_TIMEOUT_JIFFIES	msecs_to_jiffies(700)

/* Options that affect only IP packets, which a socket does not send. -1 sets @initial. */
static const struct hint {
	int level, name;
	int min, max, initial;
} hints[RDG_UDP_HINTS] = {
	{ SOL_IP, IP_TOS, 0, U8_MAX, 0 },
	{ SOL_IP, IP_TTL, 1, U8_MAX, IPDEFTTL },
	{ SOL_IP, IP_MTU_DISCOVER, 0, IP_PMTUDISC_OMIT, IP_PMTUDISC_WANT },
	{ SOL_IP, IP_RECVERR, 0, 1, 0 },
	{ SOL_IP, IP_FREEBIND, 0, 1, 0 },
	{ SOL_IP, IP_MULTICAST_TTL, 0, U8_MAX, 1 },
	{ SOL_IP, IP_MULTICAST_LOOP, 0, 1, 1 },
	{ SOL_IP, IP_MULTICAST_ALL, 0, 1, 1 },
	{ SOL_IPV6, IPV6_TCLASS, 0, U8_MAX, 0 },
	{ SOL_IPV6, IPV6_UNICAST_HOPS, 0, U8_MAX, IPV6_DEFAULT_HOPLIMIT },
	{ SOL_IPV6, IPV6_MTU_DISCOVER, 0, IPV6_PMTUDISC_OMIT, IPV6_PMTUDISC_WANT },
	{ SOL_IPV6, IPV6_MTU, 0, INT_MAX, 0 },
	{ SOL_IPV6, IPV6_DONTFRAG, 0, 1, 0 },
	{ SOL_IPV6, IPV6_RECVERR, 0, 1, 0 },
	{ SOL_IPV6, IPV6_FREEBIND, 0, 1, 0 },
	{ SOL_IPV6, IPV6_MULTICAST_HOPS, 0, U8_MAX, 1 },
	{ SOL_IPV6, IPV6_MULTICAST_LOOP, 0, 1, 1 },
	{ SOL_IPV6, IPV6_MULTICAST_ALL, 0, 1, 1 },
};

void rdg_udp_init_hints(struct rdg_sock *rs)
{
	int i;

	for (i = 0; i < RDG_UDP_HINTS; i++)
		rs->udp_hints[i] = hints[i].initial;
}

/* Return where @rs stores an option that has no effect, or NULL if it is no such option. */
int *rdg_udp_find_hint(struct rdg_sock *rs, int level, int name)
{
	int i;

	for (i = 0; rs->protocol == RDGRAM_PROTO_UDP && i < RDG_UDP_HINTS; i++)
		if (hints[i].level == level && hints[i].name == name)
			return &rs->udp_hints[i];
	return NULL;
}

/* As in UDP, an option of level SOL_IP may also be a single byte. */
int rdg_udp_set_hint(struct rdg_sock *rs, int *stored, sockptr_t value, unsigned int len)
{
	const struct hint *hint = &hints[stored - rs->udp_hints];
	int number;
	u8 byte;

	if (len < (hint->level == SOL_IP ? sizeof(byte) : sizeof(number)))
		return -EINVAL;
	if (len < sizeof(number) ? copy_from_sockptr(&byte, value, sizeof(byte)) :
				   copy_from_sockptr(&number, value, sizeof(number)))
		return -EFAULT;
	if (len < sizeof(number))
		number = byte;
	if (hint->max == 1)
		number = !!number;
	else if (number == -1)
		number = hint->initial;
	if (number < hint->min || number > hint->max)
		return -EINVAL;
	WRITE_ONCE(*stored, number);
	return 0;
}

/* Apply UDP's rules to the parsed @send. With MSG_MORE, UDP would join it to the next. */
int rdg_udp_check_send(struct rdg_send_context *send)
{
	const struct rdg_addr *to = &send->key.dst;
	const struct rdg_sock *rs = send->key.rs;
	size_t max_len = rdg_ip_is_v4(&to->ip) ? MAX_IPV4_PAYLOAD : MAX_IPV6_PAYLOAD;

	if (!to->port)
		return -EINVAL;
	if (send->msg->msg_flags & MSG_MORE)
		return -EOPNOTSUPP;
	if ((send->cmsgs.segment_len ? send->cmsgs.segment_len : send->len) > max_len)
		return -EMSGSIZE;
	if (!READ_ONCE(rs->remote.is_connected) && !READ_ONCE(rs->opts.recverr) &&
	    !send->cmsgs.operation && !rdg_ip_is_multicast(&to->ip))
		send->submit_flags |= RDG_SUBMIT_MAY_DROP;
	return 0;
}

/*
 * @flow is full. A server that waits for one client answers no other, so return RDG_DROP_DATAGRAM
 * once the reader has stopped or its host is unreachable, and until then RDG_RETRY_LATER.
 */
int rdg_udp_check_stall(struct rdg_flow *flow)
{
	u64 progress = flow->tx.completed_seq + flow->tx.read_report_count;
	const struct rdg_assoc *assoc = &flow->peer->assoc;

	lockdep_assert_held(&flow->peer->lock);
	if (progress != flow->stall_progress || !flow->stall_jiffies) {
		flow->stall_progress = progress;
		flow->stall_jiffies = jiffies | 1;
	}
	if (time_before(jiffies, flow->stall_jiffies + STALL_TIMEOUT_JIFFIES) ||
	    (!rdg_txflow_is_congested(&flow->tx) && rdg_assoc_find_up_conn(assoc)))
		return RDG_RETRY_LATER;
	return RDG_DROP_DATAGRAM;
}
