// SPDX-License-Identifier: GPL-2.0
/* Unreliable datagrams, unicast and multicast. They carry connection management and IPoIB. */
#include <endian.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <stdlib.h>
#include <string.h>

#include "adapter.h"

#define MULTICAST_QP		0xffffff
#define QKEY_FROM_QP		0x80000000
#define IP_VERSION_6		(6 << 28)
#define IPV4_IN_GID_OFFSET	12

/* The first 40 bytes of a receive buffer. */
union network_header {
	struct ibv_grh grh;
	struct {
		uint8_t padding[sizeof(struct ibv_grh) - sizeof(struct iphdr)];
		struct iphdr ipv4;
	};
};

/* A datagram in transit. It exists only on the stack. */
struct datagram {
	union network_header header;
	const struct buffer *payload;
	struct emu_cqe cqe;		/* with the source and the header type */
	uint32_t qkey;
	uint16_t pkey;
	bool is_solicited;
};

int attach_multicast(struct qp *qp, const uint8_t *gid)
{
	struct membership *membership = allocate_zeroed(sizeof(*membership));

	/* Attaching twice is the same as attaching once. */
	detach_multicast(qp, gid);
	membership->qp = qp;
	memcpy(membership->gid, gid, sizeof(membership->gid));
	LIST_INSERT_HEAD(&qp->port->memberships, membership, node);
	return 0;
}

/* Detach @qp from the group @gid, or from any one group if @gid is null. */
int detach_multicast(struct qp *qp, const uint8_t *gid)
{
	struct membership *membership;

	LIST_FOREACH(membership, &qp->port->memberships, node) {
		if (membership->qp == qp && (!gid || !memcmp(membership->gid, gid, 16))) {
			LIST_REMOVE(membership, node);
			free(membership);
			return 0;
		}
	}
	return -EINVAL;
}

/* Returns the index of the P_Key with which @qp accepts @pkey, or -1. QP 1 has all of them. */
static int match_pkey(const struct qp *qp, uint16_t pkey)
{
	if (qp->number == EMU_GSI_QP)
		return find_pkey_index(qp->port, pkey);
	return are_pkeys_compatible(get_pkey(qp), pkey) ? qp->attributes.pkey_index : -1;
}

/* Deliver @datagram to @qp, which may be null, or drop it. */
static void deliver_datagram(struct qp *qp, struct datagram *datagram)
{
	struct emu_cqe cqe = datagram->cqe;
	struct buffer header, buffer;
	int pkey_index;

	if (!qp || !qp->is_datagram || !can_receive(qp) || qp->attributes.qkey != datagram->qkey)
		return;
	pkey_index = match_pkey(qp, datagram->pkey);
	if (pkey_index < 0 || !get_receive(qp))
		return;
	init_buffer(&header, &datagram->header, sizeof(datagram->header));
	cqe.pkey_index = pkey_index;
	cqe.length = header.length + datagram->payload->length;
	cqe.status = map_receive(&buffer, qp, cqe.length);
	if (cqe.status == IBV_WC_SUCCESS) {
		copy_buffer(&buffer, 0, &header);
		copy_buffer(&buffer, header.length, datagram->payload);
	}
	complete_receive(qp, cqe, datagram->is_solicited);
}

static void deliver_multicast(unsigned int fabric, const uint8_t *gid, struct datagram *datagram)
{
	struct membership *membership;
	struct port *port;

	STAILQ_FOREACH(port, &ports, node) {
		if (port->fabric != fabric || !port->is_active)
			continue;
		LIST_FOREACH(membership, &port->memberships, node)
			if (!memcmp(membership->gid, gid, sizeof(membership->gid)))
				deliver_datagram(membership->qp, datagram);
	}
}

/* Deliver the subnet administrator's response to @request, if there is one, to @qp. */
static void query_sa(struct qp *qp, const struct datagram *request)
{
	uint8_t mad[MAD_SIZE];
	struct buffer payload;
	struct datagram response = {
		.payload = &payload,
		.cqe = { .source_qp = EMU_GSI_QP, .source_lid = EMU_SA_LID },
		.qkey = request->qkey,
		.pkey = request->pkey,
	};

	if (qp->port->is_sa_stopped || request->payload->length != sizeof(mad))
		return;
	init_buffer(&payload, mad, sizeof(mad));
	copy_buffer(&payload, 0, request->payload);
	if (build_sa_response(qp->port, mad))
		deliver_datagram(qp, &response);
}

static enum emu_header_type build_header(union network_header *header, const uint8_t *source_gid,
					 const struct emu_address *destination)
{
	struct in6_addr address;

	if (!destination->has_grh)
		return EMU_HEADER_NONE;
	memcpy(&address, destination->gid, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address)) {
		header->ipv4 = (struct iphdr){ .version = IPVERSION, .ihl = 5, .ttl = IPDEFTTL };
		memcpy(&header->ipv4.saddr, source_gid + IPV4_IN_GID_OFFSET, 4);
		memcpy(&header->ipv4.daddr, destination->gid + IPV4_IN_GID_OFFSET, 4);
		return EMU_HEADER_IPV4;
	}
	header->grh.version_tclass_flow = htobe32(IP_VERSION_6);
	header->grh.hop_limit = IPDEFTTL;
	memcpy(header->grh.sgid.raw, source_gid, sizeof(header->grh.sgid));
	memcpy(header->grh.dgid.raw, destination->gid, sizeof(header->grh.dgid));
	return EMU_HEADER_GRH;
}

static void init_datagram(struct datagram *datagram, const struct qp *qp, const struct emu_wqe *wqe)
{
	const struct emu_address *destination = &wqe->datagram.destination;
	const struct emu_gid *source = get_source_gid(qp->port, destination);
	const struct emu_shared *shared = qp->port->shared;

	datagram->cqe.header_type = build_header(&datagram->header, source->gid, destination);
	datagram->cqe.source_qp = qp->number;
	datagram->cqe.source_lid = shared->lid;
	datagram->cqe.vlan_id = source->vlan_id;
	datagram->is_solicited = wqe->flags & EMU_WQE_SOLICITED;
	datagram->qkey = wqe->datagram.qkey;
	if (datagram->qkey & QKEY_FROM_QP)
		datagram->qkey = qp->attributes.qkey;
	datagram->pkey = get_pkey(qp);
	if (qp->number == EMU_GSI_QP)
		datagram->pkey = shared->pkeys[wqe->datagram.pkey_index % EMU_PKEY_COUNT];
}

void send_datagram(struct qp *qp, const struct emu_wqe *wqe, const struct buffer *payload)
{
	const struct emu_address *destination = &wqe->datagram.destination;
	uint32_t qp_number = wqe->datagram.qp_number;
	struct datagram datagram = { .payload = payload };

	if (!draw_transmission(qp->port))
		return;
	qp->port->shared->tx_bytes += payload->length;
	init_datagram(&datagram, qp, wqe);
	if (qp_number == MULTICAST_QP)
		deliver_multicast(qp->port->fabric, destination->gid, &datagram);
	else if (is_infiniband && destination->lid == EMU_SA_LID)
		query_sa(qp, &datagram);
	else if (qp_number < EMU_MAX_OBJECTS && resolve_route(qp->port, destination, &qp->route))
		deliver_datagram(qp->route.port->qps[qp_number], &datagram);
}
