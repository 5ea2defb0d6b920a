// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet administrator: path queries and multicast joins. It keeps no state, as multicast
 * delivery follows the QPs' attachments. Layouts are those of the InfiniBand specification.
 */
#include <assert.h>
#include <endian.h>
#include <infiniband/sa.h>
#include <string.h>

#include "adapter.h"

#define CLASS_SA		0x03
#define METHOD_GET		0x01
#define METHOD_SET		0x02
#define METHOD_RESPONSE		0x80
#define CLASS_PORT_INFO		0x01
#define PATH_RECORD		0x35
#define MEMBER_RECORD		0x38
#define STATUS_UNSUPPORTED	0x000c
#define STATUS_INVALID		0x0200
#define STATUS_NO_RECORDS	0x0300

#define SELECTOR_EXACTLY	0x80
#define PATH_MTU		(SELECTOR_EXACTLY | IBV_MTU_4096)
#define PATH_RATE		(SELECTOR_EXACTLY | IBV_RATE_100_GBPS)
#define PACKET_LIFETIME		(SELECTOR_EXACTLY | 18)
#define DEFAULT_PKEY		0xffff
#define IPOIB_QKEY		0x0b1b
#define MULTICAST_LID		0xc000
#define PKEY_IN_MGID_OFFSET	4

struct member_record {
	uint8_t mgid[16];
	uint8_t port_gid[16];
	__be32 qkey;
	__be16 mlid;
	uint8_t mtu;
	uint8_t traffic_class;
	__be16 pkey;
	uint8_t rate;
	uint8_t packet_lifetime;
};

struct sa_mad {
	uint8_t base_version;
	uint8_t class;
	uint8_t class_version;
	uint8_t method;
	__be16 status;
	__be16 class_specific;
	__be64 transaction_id;
	__be16 attribute;
	uint8_t other_headers[38];
	union {
		struct ibv_path_record path;
		struct member_record member;
		uint8_t data[200];
	};
};

static_assert(sizeof(struct sa_mad) == MAD_SIZE);

static const struct port *find_port_by_gid(unsigned int fabric, const union ibv_gid *gid)
{
	const struct port *port;

	STAILQ_FOREACH(port, &ports, node)
		if (port->fabric == fabric && port->is_active &&
		    !memcmp(port->gids[0].gid, gid->raw, sizeof(gid->raw)))
			return port;
	return nullptr;
}

static uint16_t fill_path_record(const struct port *source, struct ibv_path_record *path)
{
	const struct port *destination = find_port_by_gid(source->fabric, &path->dgid);
	uint16_t pkey = path->pkey ? be16toh(path->pkey) : DEFAULT_PKEY;
	int index = find_pkey_index(source, pkey);

	if (!destination || index < 0 ||
	    find_pkey_index(destination, source->shared->pkeys[index]) < 0)
		return STATUS_NO_RECORDS;
	path->dlid = htobe16(destination->shared->lid);
	path->slid = htobe16(source->shared->lid);
	path->reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path->pkey = htobe16(pkey);
	path->qosclass_sl = 0;
	path->mtu = PATH_MTU;
	path->rate = PATH_RATE;
	path->packetlifetime = PACKET_LIFETIME;
	return 0;
}

/* Every group is taken to be IPoIB's, whose MGID contains the P_Key. */
static uint16_t fill_member_record(const struct port *port, struct member_record *member)
{
	memcpy(&member->pkey, member->mgid + PKEY_IN_MGID_OFFSET, sizeof(member->pkey));
	if (find_pkey_index(port, be16toh(member->pkey)) < 0)
		return STATUS_INVALID;
	member->qkey = htobe32(IPOIB_QKEY);
	member->mlid = htobe16(MULTICAST_LID);
	member->mtu = PATH_MTU;
	member->rate = PATH_RATE;
	member->packet_lifetime = PACKET_LIFETIME;
	return 0;
}

/* Returns the status of the response. */
static uint16_t fill_record(const struct port *port, struct sa_mad *mad)
{
	switch (be16toh(mad->attribute)) {
	case CLASS_PORT_INFO:
		/* No optional capabilities. */
		memset(mad->data, 0, sizeof(mad->data));
		return 0;
	case PATH_RECORD:
		return fill_path_record(port, &mad->path);
	case MEMBER_RECORD:
		return fill_member_record(port, &mad->member);
	default:
		return STATUS_UNSUPPORTED;
	}
}

/* Turn the request from @port in @mad into its response. Returns false if it gets none. */
bool build_sa_response(const struct port *port, void *mad)
{
	struct sa_mad response;

	memcpy(&response, mad, sizeof(response));
	if (response.class != CLASS_SA || (response.method & METHOD_RESPONSE))
		return false;
	if (response.method == METHOD_SET)
		response.method = METHOD_GET;
	response.method |= METHOD_RESPONSE;
	response.status = htobe16(fill_record(port, &response));
	memcpy(mad, &response, sizeof(response));
	return true;
}
