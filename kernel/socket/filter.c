// SPDX-License-Identifier: GPL-2.0
/* Socket filters. A program sees a datagram as it would in UDP, from the UDP header on. */
#include <linux/filter.h>
#include <linux/ip.h>
#include <linux/udp.h>

#include "socket/receive.h"

#define MAX_VISIBLE_BYTES (U16_MAX - sizeof(struct udphdr) - sizeof(struct iphdr))

static void write_ip_header(struct sk_buff *skb, const struct rdg_addr *from,
			    const struct rdg_addr *to, u16 udp_len)
{
	skb_reset_network_header(skb);
	if (rdg_ip_is_v4(&from->ip)) {
		struct iphdr *header = skb_put_zero(skb, sizeof(*header));

		skb->protocol = htons(ETH_P_IP);
		header->version = 4;
		header->ihl = sizeof(*header) / 4;
		header->tot_len = htons(sizeof(*header) + udp_len);
		header->protocol = IPPROTO_UDP;
		header->saddr = rdg_ip_to_v4(&from->ip);
		header->daddr = rdg_ip_to_v4(&to->ip);
	} else {
		struct ipv6hdr *header = skb_put_zero(skb, sizeof(*header));

		skb->protocol = htons(ETH_P_IPV6);
		header->version = 6;
		header->payload_len = htons(udp_len);
		header->nexthdr = IPPROTO_UDP;
		header->saddr = from->ip;
		header->daddr = to->ip;
	}
	skb_pull(skb, skb->len);
}

static void attach_pages(struct sk_buff *skb, const struct rdg_datagram *datagram, u32 len)
{
	u32 offset = 0;
	int i;

	for (i = 0; offset < len && i < MAX_SKB_FRAGS; i++) {
		struct bio_vec fragment = rdg_buf_get_fragment(datagram->buf,
							       datagram->offset + offset,
							       len - offset);

		get_page(fragment.bv_page);
		skb_add_rx_frag(skb, i, fragment.bv_page, fragment.bv_offset, fragment.bv_len, 0);
		offset += fragment.bv_len;
	}
}

static struct sk_buff *build_packet(struct rdg_sock *rs, const struct rdg_datagram *datagram,
				    gfp_t gfp)
{
	u32 len = min_t(u32, datagram->len, MAX_VISIBLE_BYTES);
	struct rdg_buf *buf = datagram->buf;
	const u8 *data = rdg_buf_get_inline_data(buf);
	struct udphdr header = {
		buf->addr.port, rs->binding.local.port, htons(sizeof(header) + len)
	};
	struct sk_buff *skb;

	skb = alloc_skb(sizeof(struct ipv6hdr) + sizeof(header) + (data ? len : 0), gfp);
	if (!skb)
		return NULL;
	write_ip_header(skb, &buf->addr, &rs->binding.local, sizeof(header) + len);
	skb_reset_transport_header(skb);
	skb_put_data(skb, &header, sizeof(header));
	if (data)
		skb_put_data(skb, data + datagram->offset, len);
	else
		attach_pages(skb, datagram, len);
	return skb;
}

/*
 * Run the socket's filter on @datagram. Returns the number of its bytes to keep, -EPERM if the
 * filter drops it, or -ENOMEM. A filter may see only a prefix of a large datagram;
 * accepting all of that prefix keeps the whole datagram.
 */
int rdg_filter_run(struct rdg_sock *rs, const struct rdg_datagram *datagram, gfp_t gfp)
{
	struct sk_filter *filter;
	struct sk_buff *skb;
	u32 accepted_len, packet_len;

	lockdep_assert_held(&rs->rx.lock);
	skb = build_packet(rs, datagram, gfp | __GFP_NOWARN);
	if (!skb)
		return -ENOMEM;
	packet_len = skb->len;
	skb->sk = &rs->sk;
	rcu_read_lock();
	filter = rcu_dereference(rs->sk.sk_filter);
	accepted_len = filter ? bpf_prog_run_save_cb(filter->prog, skb) : packet_len;
	rcu_read_unlock();
	skb->sk = NULL;
	consume_skb(skb);
	if (!accepted_len)
		return -EPERM;
	if (accepted_len >= packet_len)
		return datagram->len;
	return accepted_len - min_t(u32, accepted_len, sizeof(struct udphdr));
}
