/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading the module's state as JSON, from which the tables and metrics are built. The caller
 * frees each returned object. The functions exit if the module is not loaded.
 */
#ifndef CLI_STATE_STATE_H
#define CLI_STATE_STATE_H

#include <libmnl/libmnl.h>
#include <linux/rdgram_netlink.h>

#include "cli.h"

struct port_id {
	char device[64];
	unsigned int number;
};

/* netlink.c */
int netlink_get_port(unsigned int interface, const struct sockaddr *address, struct port_id *port);
int netlink_send_peer_command(__u8 command, const struct rdgram_addr *host);
json_object *netlink_dump(__u8 command);
struct mnl_socket *netlink_open_events(void);
json_object *netlink_read_event(struct mnl_socket *nl);
int netlink_transact(int protocol, const struct nlmsghdr *request, mnl_cb_t callback,
		     void *context);

/* decode.c */
void decode_message(json_object *object, const struct nlmsghdr *message);

/* join.c. Each read_*() takes the dump of flows, and adds their queue totals to its items. */
json_object *read_peers(json_object *flows);
json_object *read_sockets(json_object *flows);
void add_destinations(json_object *sockets);
json_object *read_classes(json_object *flows);
const char *format_peer_key(json_object *item, char key[FIELD_LEN]);
double compute_rate(json_object *item, json_object *previous, const char *key, __u64 elapsed_ns);

/* processes.c */
void add_processes(json_object *items);
const char *format_processes(json_object *item, char text[FIELD_LEN]);

/* prometheus.c */
void print_metrics(void);

#endif /* CLI_STATE_STATE_H */
