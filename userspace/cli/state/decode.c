// SPDX-License-Identifier: GPL-2.0
/* Converts netlink attributes to JSON. Unknown ones, from a newer module, are ignored. */
#include <linux/genetlink.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

enum field_type {
	FIELD_NUMBER = 1,
	FIELD_FLAG,
	FIELD_STRING,
	FIELD_ADDRESS,
	FIELD_ENUM,
	FIELD_ERRNO,
	FIELD_CONN
};

struct field {
	const char *key;
	enum field_type type;
	const char * const *names;	/* for FIELD_ENUM: indexed by value, ends with nullptr */
};

struct fields {
	const struct field *field;
	size_t count;
};

#define FIELDS(array) { (array), sizeof(array) / sizeof(struct field) }

static const char * const states[] = {
	"down", "connecting", "silent", "up", "local", "spare", nullptr
};

static const char * const socket_states[] = { "open", "full", "lingering", nullptr };
static const char * const protocols[] = { "default", "native", "rds", "udp", nullptr };
static const char * const wait_reasons[] = {
	"none", "path", "reader", "transfer", "link", "ack", nullptr
};

static const char * const member_states[] = { "joining", "joined", "slow", "dropped", nullptr };
static const char * const events[] = {
	"peer-up", "peer-down", "peer-restarted", "conn-up", "conn-silent", "conn-closed",
	"conn-denied", "blocked", "unblocked", "send-failed", "linger-discard", "member-dropped",
	nullptr
};

static const struct field peer_fields[] = {
	[RDGRAM_A_PEER_LOCAL] = { "local", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_PEER_REMOTE] = { "remote", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_PEER_STATE] = { "state", FIELD_ENUM, states },
	[RDGRAM_A_PEER_DENIED] = { "denied", FIELD_FLAG, nullptr },
	[RDGRAM_A_PEER_FLOWS] = { "flows", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_BUSY_FLOWS] = { "busy_flows", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_TX_DATAGRAMS] = { "tx_datagrams", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_TX_BYTES] = { "tx_bytes", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_RX_DATAGRAMS] = { "rx_datagrams", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_RX_BYTES] = { "rx_bytes", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_FAILURE] = { "last_failure", FIELD_ERRNO, nullptr },
	[RDGRAM_A_PEER_FAILURE_AGE] = { "last_failure_age_s", FIELD_NUMBER, nullptr },
	[RDGRAM_A_PEER_CONN] = { "connections", FIELD_CONN, nullptr },
};

static const struct field conn_fields[] = {
	[RDGRAM_A_CONN_LOCAL] = { "local", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_CONN_REMOTE] = { "remote", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_CONN_STATE] = { "state", FIELD_ENUM, states },
	[RDGRAM_A_CONN_CLASS] = { "class", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CONN_DELAY_US] = { "delay_us", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CONN_BUSY_FLOWS] = { "busy_flows", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CONN_LANE] = { "lane", FIELD_NUMBER, nullptr },
};

static const struct field host_fields[] = {
	[RDGRAM_A_HOST_ADDRESS] = { "remote", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_HOST_BLOCKED_AS] = { "blocked_as", FIELD_ADDRESS, nullptr },
};

static const struct field socket_fields[] = {
	[RDGRAM_A_SOCKET_INODE] = { "inode", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_UID] = { "uid", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_STATE] = { "state", FIELD_ENUM, socket_states },
	[RDGRAM_A_SOCKET_PROTOCOL] = { "protocol", FIELD_ENUM, protocols },
	[RDGRAM_A_SOCKET_LOCAL] = { "local", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_SOCKET_REMOTE] = { "remote", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_SOCKET_CLASS] = { "class", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_TARGET_RATE] = { "target_rate", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_SNDBUF] = { "sndbuf", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_RCVBUF] = { "rcvbuf", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_RCVBUF_USED] = { "rcvbuf_used", FIELD_NUMBER, nullptr },
	[RDGRAM_A_SOCKET_FALLBACK] = { "fallback", FIELD_ENUM, protocols },
};

static const struct field flow_fields[] = {
	[RDGRAM_A_FLOW_INODE] = { "inode", FIELD_NUMBER, nullptr },
	[RDGRAM_A_FLOW_LOCAL] = { "local", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_FLOW_REMOTE] = { "remote", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_FLOW_GROUP] = { "group", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_FLOW_CLASS] = { "class", FIELD_NUMBER, nullptr },
	[RDGRAM_A_FLOW_DATAGRAMS] = { "queued_datagrams", FIELD_NUMBER, nullptr },
	[RDGRAM_A_FLOW_BYTES] = { "queued_bytes", FIELD_NUMBER, nullptr },
	[RDGRAM_A_FLOW_WAIT] = { "waits_for", FIELD_ENUM, wait_reasons },
	[RDGRAM_A_FLOW_BUSY_MS] = { "busy_ms", FIELD_NUMBER, nullptr },
};

static const struct field class_fields[] = {
	[RDGRAM_A_CLASS_ID] = { "class", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CLASS_TOS] = { "tos", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CLASS_WEIGHT] = { "weight", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CLASS_MAX_RATE] = { "max_rate", FIELD_NUMBER, nullptr },
	[RDGRAM_A_CLASS_GID] = { "group", FIELD_NUMBER, nullptr },
};

static const struct field member_fields[] = {
	[RDGRAM_A_MEMBER_GROUP] = { "group", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_MEMBER_SOURCE] = { "source", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_MEMBER_INODE] = { "inode", FIELD_NUMBER, nullptr },
	[RDGRAM_A_MEMBER_STATE] = { "state", FIELD_ENUM, member_states },
	[RDGRAM_A_MEMBER_UNREAD] = { "unread", FIELD_NUMBER, nullptr },
};

static const struct field subscriber_fields[] = {
	[RDGRAM_A_LISTENER_GROUP] = { "group", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_LISTENER_SOURCE] = { "source", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_LISTENER_HOST] = { "host", FIELD_ADDRESS, nullptr },
};

static const struct field stat_fields[] = {
	[RDGRAM_A_STAT_NAME] = { "name", FIELD_STRING, nullptr },
	[RDGRAM_A_STAT_VALUE] = { "value", FIELD_NUMBER, nullptr },
	[RDGRAM_A_STAT_GAUGE] = { "gauge", FIELD_FLAG, nullptr },
};

static const struct field event_fields[] = {
	[RDGRAM_A_EVENT_TYPE] = { "type", FIELD_ENUM, events },
	[RDGRAM_A_EVENT_LOCAL] = { "local", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_EVENT_REMOTE] = { "remote", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_EVENT_GROUP] = { "group", FIELD_ADDRESS, nullptr },
	[RDGRAM_A_EVENT_CLASS] = { "class", FIELD_NUMBER, nullptr },
	[RDGRAM_A_EVENT_INODE] = { "inode", FIELD_NUMBER, nullptr },
	[RDGRAM_A_EVENT_UID] = { "uid", FIELD_NUMBER, nullptr },
	[RDGRAM_A_EVENT_DATAGRAMS] = { "datagrams", FIELD_NUMBER, nullptr },
	[RDGRAM_A_EVENT_CAUSE] = { "cause", FIELD_ERRNO, nullptr },
};

static const struct fields fields_by_command[] = {
	[RDGRAM_CMD_PEER_GET] = FIELDS(peer_fields),
	[RDGRAM_CMD_BLOCK_GET] = FIELDS(host_fields),
	[RDGRAM_CMD_SOCKET_GET] = FIELDS(socket_fields),
	[RDGRAM_CMD_FLOW_GET] = FIELDS(flow_fields),
	[RDGRAM_CMD_FALLBACK_GET] = FIELDS(flow_fields),
	[RDGRAM_CMD_CLASS_GET] = FIELDS(class_fields),
	[RDGRAM_CMD_MEMBER_GET] = FIELDS(member_fields),
	[RDGRAM_CMD_LISTENER_GET] = FIELDS(subscriber_fields),
	[RDGRAM_CMD_STAT_GET] = FIELDS(stat_fields),
	[RDGRAM_CMD_EVENT_NTF] = FIELDS(event_fields),
};

/* Add @value to @object under the name "KEY_SUFFIX". */
static void add_suffixed_key(json_object *object, const char *key, const char *suffix, __u64 value)
{
	char name[64];

	snprintf(name, sizeof(name), "%s_%s", key, suffix);
	json_add_u64(object, name, value);
}

static void add_address(json_object *object, const char *key, const struct nlattr *attr)
{
	struct rdgram_addr addr = { .len = mnl_attr_get_payload_len(attr) };

	if (addr.len > sizeof(addr.in6))
		return;
	memcpy(&addr.in6, mnl_attr_get_payload(attr), addr.len);
	json_add_address(object, key, &addr);
	if (rdgram_addr_port(&addr))
		add_suffixed_key(object, key, "port", rdgram_addr_port(&addr));
}

static const char *get_enum_name(const char * const *names, __u64 value)
{
	for (; *names && value; value--)
		names++;
	return *names ?: "unknown";
}

static __u64 get_attr_number(const struct nlattr *attr)
{
	return mnl_attr_get_payload_len(attr) == sizeof(__u64) ? mnl_attr_get_u64(attr) :
								 mnl_attr_get_u32(attr);
}

static void add_value(json_object *object, const struct field *field, const struct nlattr *attr)
{
	switch (field->type) {
	case FIELD_NUMBER:
		json_add_u64(object, field->key, get_attr_number(attr));
		break;
	case FIELD_FLAG:
		json_add_bool(object, field->key, true);
		break;
	case FIELD_STRING:
		json_add_string(object, field->key, mnl_attr_get_str(attr));
		break;
	case FIELD_ADDRESS:
		add_address(object, field->key, attr);
		break;
	case FIELD_ENUM:
		json_add_string(object, field->key,
				get_enum_name(field->names, get_attr_number(attr)));
		break;
	case FIELD_ERRNO:
		json_add_string(object, field->key, strerror((int)get_attr_number(attr)));
		add_suffixed_key(object, field->key, "errno", get_attr_number(attr));
		break;
	default:
		break;
	}
}

/* Return the field for @attr. An unknown type gives entry 0, which is always empty. */
static const struct field *find_field(struct fields fields, const struct nlattr *attr)
{
	return &fields.field[mnl_attr_get_type(attr) < fields.count ? mnl_attr_get_type(attr) : 0];
}

static void add_conn(json_object *conn, const struct nlattr *nest)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, nest)
		add_value(conn, find_field((struct fields)FIELDS(conn_fields), attr), attr);
}

void decode_message(json_object *object, const struct nlmsghdr *message)
{
	const struct genlmsghdr *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attr;

	if (header->cmd >= ARRAY_SIZE(fields_by_command) || !fields_by_command[header->cmd].count)
		return;
	mnl_attr_for_each(attr, message, sizeof(*header)) {
		const struct field *field = find_field(fields_by_command[header->cmd], attr);

		if (field->type == FIELD_CONN)
			add_conn(json_append_object(json_ensure_array(object, field->key)), attr);
		else
			add_value(object, field, attr);
	}
}
