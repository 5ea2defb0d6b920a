// SPDX-License-Identifier: GPL-2.0
/*
 * Values that combine several dumps. The queue size of a peer, a socket or a class is the sum
 * over its flows.
 */
#include <stdio.h>

#include "state.h"

const char *format_peer_key(json_object *item, char key[FIELD_LEN])
{
	snprintf(key, FIELD_LEN, "%s %s", json_get_string(item, "local"),
		 json_get_string(item, "remote"));
	return key;
}

static const char *format_socket_key(json_object *item, char key[FIELD_LEN])
{
	snprintf(key, FIELD_LEN, "%llu", json_get_u64(item, "inode"));
	return key;
}

static const char *format_class_key(json_object *item, char key[FIELD_LEN])
{
	snprintf(key, FIELD_LEN, "%llu", json_get_u64(item, "class"));
	return key;
}

/*
 * Dump @command, and add to each item the queue totals of the @flows that have the same
 * @format_key(). Unless @flows_key is nullptr, also add those flows as an array of that name.
 */
static json_object *read_with_queues(__u8 command, json_object *flows, const char *flows_key,
				     const char *(*format_key)(json_object *item,
							       char key[FIELD_LEN]))
{
	static const char * const summed_keys[] = { "queued_datagrams", "queued_bytes" };
	json_object *items = netlink_dump(command), *index = json_object_new_object();
	json_object *item, *flow;
	char key[FIELD_LEN];

	json_for_each(item, items) {
		json_add(index, format_key(item, key), json_object_get(item));
		for (size_t i = 0; i < ARRAY_SIZE(summed_keys); i++)
			json_add_u64(item, summed_keys[i], 0);
		if (flows_key)
			json_add_array(item, flows_key);
	}
	json_for_each(flow, flows) {
		item = json_object_object_get(index, format_key(flow, key));
		for (size_t i = 0; item && i < ARRAY_SIZE(summed_keys); i++)
			json_increment(item, summed_keys[i], json_get_u64(flow, summed_keys[i]));
		if (item && flows_key)
			json_append(json_ensure_array(item, flows_key), json_object_get(flow));
	}
	json_object_put(index);
	return items;
}

json_object *read_peers(json_object *flows)
{
	json_object *peers = read_with_queues(RDGRAM_CMD_PEER_GET, flows, nullptr, format_peer_key),
		    *peer;

	json_for_each(peer, peers)
		json_ensure_array(peer, "connections");
	return peers;
}

json_object *read_sockets(json_object *flows)
{
	return read_with_queues(RDGRAM_CMD_SOCKET_GET, flows, "flows", format_socket_key);
}

/* Add the remote address of @item to the destinations of @socket, unless @seen has it. */
static void add_destination(json_object *socket, json_object *item, const char *protocol,
			    json_object *seen)
{
	char key[FIELD_LEN];
	json_object *destination;

	snprintf(key, sizeof(key), "%llu %s %llu", json_get_u64(item, "inode"),
		 json_get_string(item, "remote"), json_get_u64(item, "remote_port"));
	if (json_object_object_get(seen, key))
		return;
	json_add_bool(seen, key, true);
	destination = json_append_object(json_ensure_array(socket, "destinations"));
	json_add_string(destination, "remote", json_get_string(item, "remote"));
	json_add_u64(destination, "remote_port", json_get_u64(item, "remote_port"));
	json_add_string(destination, "via", protocol);
}

/* Give each of @sockets that has a fallback the array "destinations", with each one's protocol. */
void add_destinations(json_object *sockets)
{
	json_object *fallbacks = netlink_dump(RDGRAM_CMD_FALLBACK_GET), *socket, *item;
	json_object *index = json_object_new_object(), *seen = json_object_new_object();
	char key[FIELD_LEN];

	json_for_each(socket, sockets) {
		if (!json_object_object_get(socket, "fallback"))
			continue;
		json_add_array(socket, "destinations");
		json_add(index, format_socket_key(socket, key), json_object_get(socket));
	}
	json_for_each(item, fallbacks) {
		socket = json_object_object_get(index, format_socket_key(item, key));
		if (socket)
			add_destination(socket, item, json_get_string(socket, "fallback"), seen);
	}
	json_for_each(socket, sockets)
		if (json_object_object_get(socket, "fallback"))
			json_for_each(item, json_object_object_get(socket, "flows"))
				add_destination(socket, item, "rdgram", seen);
	json_object_put(seen);
	json_object_put(index);
	json_object_put(fallbacks);
}

json_object *read_classes(json_object *flows)
{
	return read_with_queues(RDGRAM_CMD_CLASS_GET, flows, nullptr, format_class_key);
}

/*
 * Return the increase per second of the counter @key from @previous to @item. A counter that
 * is new or has decreased is assumed to have restarted from 0.
 */
double compute_rate(json_object *item, json_object *previous, const char *key, __u64 elapsed_ns)
{
	__u64 value = json_get_u64(item, key), previous_value = json_get_u64(previous, key);

	return (double)(value - (previous_value <= value ? previous_value : 0)) * NSEC_PER_SEC /
	       (double)elapsed_ns;
}
