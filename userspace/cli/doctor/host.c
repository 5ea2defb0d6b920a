// SPDX-License-Identifier: GPL-2.0
/* Pings a remote host, and diagnoses a failure. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"

/* Large enough for several packets of the maximum RDMA MTU. */
constexpr __u64 LARGE_PING_BYTES = 16 * KIB;

struct remote_host {
	const struct fabric *fabric;
	struct rdgram_addr addr;
	unsigned int interface;	/* the index of the interface or VRF to use, or 0 */
	const char *text;	/* @addr, formatted as in netlink dumps */
	int fd;
	__u64 timeout_ns;
	bool send_succeeded;	/* sendto() accepted the last ping */
};

/* Send a ping of @size bytes, and wait for the reply. Return 0 or a positive errno. */
static int ping_host(struct remote_host *host, size_t size)
{
	static char payload[LARGE_PING_BYTES];
	__u64 deadline_ns = get_time_ns() + host->timeout_ns;
	int result;

	host->send_succeeded = sendto(host->fd, payload, size, MSG_DONTWAIT, &host->addr.sa,
				      host->addr.len) >= 0;
	if (!host->send_succeeded)
		return errno;
	do {
		result = wait_for_fd(host->fd, POLLIN, deadline_ns);
		if (!result)
			result = read_ping_result(host->fd);
	} while (result == -EAGAIN || result == -EINTR);
	return -result;
}

/* Return @host's entry in the dump @command, or nullptr. The caller frees it. */
static json_object *find_host_entry(const struct remote_host *host, __u8 command)
{
	json_object *items = netlink_dump(command), *item, *found = nullptr;

	json_for_each(item, items)
		if (!found && json_has_string(item, "remote", host->text))
			found = json_object_get(item);
	json_object_put(items);
	return found;
}

/* Return the interface of the route to @host through the interface or VRF @index, or nullptr. */
static const struct interface *find_egress(const struct remote_host *host, unsigned int index)
{
	struct route route;

	if (find_route(nullptr, &host->addr, index, &route))
		return nullptr;
	return find_interface(host->fabric, route.interface);
}

/* Return a VRF, other than the one in use, that reaches @host by an RDMA interface, or nullptr. */
static const struct interface *find_other_vrf(const struct remote_host *host)
{
	for_each_interface(vrf, host->fabric) {
		const struct interface *egress;

		if (!vrf->is_vrf || vrf->index == host->interface)
			continue;
		egress = find_egress(host, vrf->index);
		if (egress && egress->port && egress->master_index == vrf->index)
			return vrf;
	}
	return nullptr;
}

static void diagnose_no_route(const struct remote_host *host)
{
	const struct interface *egress = find_egress(host, host->interface);
	const struct interface *vrf = find_other_vrf(host);
	char quoted_vrf[QUOTED_LEN], quoted[QUOTED_LEN];

	if (vrf) {
		add_finding(SEVERITY_ERROR, "other-vrf", "%s is reachable only in the VRF %s.",
			    host->text, vrf->name);
		add_advice("Bind the sockets to it, with SO_BINDTODEVICE. To check:");
		add_fix_command("rdgram doctor -I %s %s", quote_for_shell(vrf->name, quoted_vrf),
				quote_for_shell(host->text, quoted));
		return;
	}
	if (egress && !egress->port)
		add_finding(SEVERITY_ERROR, "no-route",
			    "The route to %s is by %s, which has no working RDMA device.",
			    host->text, egress->name);
	else
		add_finding(SEVERITY_ERROR, "no-route", "There is no route to %s.", host->text);
	add_advice("Use the host's address on the RDMA network, or add a route to that network.");
}

static void add_allow_command(const char *address)
{
	add_fix_command("f=" SYSFS_DIR "/allow; echo \"$(cat $f) %.*s\" > $f",
			(int)strcspn(address, "%"), address);
}

static void diagnose_local_denial(const struct remote_host *host)
{
	json_object *block = find_host_entry(host, RDGRAM_CMD_BLOCK_GET);
	char quoted[QUOTED_LEN];
	struct route route;
	bool uses_gateway;

	if (block) {
		add_finding(SEVERITY_ERROR, "blocked-here", "This host has blocked %s.",
			    host->text);
		add_advice("If the block is no longer needed:");
		add_fix_command("rdgram peer unblock %s",
				quote_for_shell(json_get_string(block, "blocked_as"), quoted));
		json_object_put(block);
		return;
	}
	uses_gateway = !find_route(nullptr, &host->addr, host->interface, &route) &&
		       route.uses_gateway;
	add_finding(SEVERITY_ERROR, "denied-here", "This host's 'allow' does not cover %s%s.",
		    host->text, uses_gateway ? ", which is behind a gateway" : "");
	add_advice("If you trust it, add it or its subnet, and repeat that in /etc/modprobe.d:");
	add_allow_command(host->text);
}

static void diagnose_peer_denial(const struct remote_host *host, const char *local_address)
{
	add_finding(SEVERITY_ERROR, "peer-denies", "%s refuses this host's address %s.", host->text,
		    local_address);
	add_advice("Check 'rdgram peer' there for a block. If there is none, run there:");
	add_allow_command(local_address);
}

static void diagnose_absent_peer(const struct remote_host *host, bool is_infiniband)
{
	char quoted[QUOTED_LEN];

	add_finding(SEVERITY_ERROR, "peer-absent", "%s does not answer over RDMA.", host->text);
	add_advice("%s If the host answers this, run 'rdgram doctor' there:",
		   is_infiniband ? "ARP on InfiniBand needs a subnet manager; see 'sminfo'." :
				   "RoCE needs UDP port 4791 open.");
	add_fix_command("ping -c 3 %s", quote_for_shell(host->text, quoted));
}

static void diagnose_no_reply(const struct remote_host *host, int conn_error)
{
	const struct interface *egress = find_egress(host, host->interface);
	char port[FIELD_LEN];

	if (conn_error == ECONNREFUSED) {
		add_finding(SEVERITY_ERROR, "peer-not-listening",
			    "%s is up, but no rdgram listens there on the connection manager's port %s.",
			    host->text,
			    read_file(port, sizeof(port), "/sys/module/rdgram/parameters/port"));
		add_advice("Load the module there, with the same parameter 'port':");
		add_fix_command("modprobe rdgram");
	} else if (egress && egress->port && !is_interface_usable(egress)) {
		add_finding(SEVERITY_ERROR, "route-unusable",
			    "The route to %s is by %s, which can make no connections.", host->text,
			    egress->name);
		add_advice("Fix the fault of %s port %u first.", egress->port->device,
			   egress->port->number);
	} else if (conn_error == ENOLINK) {
		add_finding(SEVERITY_ERROR, "no-path-record",
			    "The subnet manager does not answer the query for a path to %s. Established connections are not affected.",
			    host->text);
		add_advice("Check that one is running, and is not overloaded:");
		add_fix_command("sminfo");
	} else {
		diagnose_absent_peer(host, egress && egress->port && egress->port->infiniband);
	}
}

/*
 * Add a finding for the ping's @error. @host->fd is still open, which keeps the peer and its
 * last connection error in the module's dump.
 */
static void diagnose_ping_error(const struct remote_host *host, int error)
{
	json_object *peer = find_host_entry(host, RDGRAM_CMD_PEER_GET);
	bool recent = json_get_u64(peer, "last_failure_age_s") <=
		      host->timeout_ns / NSEC_PER_SEC + 1;
	int conn_error = recent ? (int)json_get_u64(peer, "last_failure_errno") : 0;

	if (error == ENETUNREACH) {
		diagnose_no_route(host);
	} else if (error == EACCES && (!host->send_succeeded || json_get_u64(peer, "denied"))) {
		diagnose_local_denial(host);
	} else if (error == EACCES) {
		diagnose_peer_denial(host, json_get_string(peer, "local"));
	} else if (error == EPROTO || (error == ETIMEDOUT && conn_error == EPROTO)) {
		add_finding(SEVERITY_ERROR, "peer-version",
			    "%s has no wire version in common with this host: one of the two modules is too old.",
			    host->text);
		add_advice("Compare /sys/module/rdgram/version on both, and upgrade the older.");
	} else if (error == ETIMEDOUT || error == EHOSTUNREACH) {
		diagnose_no_reply(host, conn_error);
	} else {
		add_finding(SEVERITY_ERROR, "ping-failed", "%s: %s.", host->text,
			    rdgram_explain(error));
	}
	json_object_put(peer);
}

static void check_pings(struct remote_host *host)
{
	int error = ping_host(host, 0);
	bool small_ping_ok;

	/* ECONNRESET reports once that the peer has restarted, so retry. */
	if (error == ECONNRESET)
		error = ping_host(host, 0);
	small_ping_ok = !error;
	if (small_ping_ok)
		error = ping_host(host, LARGE_PING_BYTES);
	if (!error) {
		add_finding(SEVERITY_OK, "peer", "%s answers small and large pings.", host->text);
	} else if (small_ping_ok && error == ETIMEDOUT) {
		add_finding(SEVERITY_ERROR, "path-mtu",
			    "%s answers small pings, but not large ones.", host->text);
		add_advice("Give both hosts the same MTU, and every switch between them no less.");
	} else {
		diagnose_ping_error(host, error);
	}
}

void check_host(const struct fabric *fabric, const char *name, unsigned int interface,
		__u64 timeout_ns)
{
	struct remote_host host = {
		.fabric = fabric, .interface = interface, .timeout_ns = timeout_ns,
	};
	json_object *scratch;

	if (resolve_host(name, interface, &host.addr)) {
		add_finding(SEVERITY_ERROR, "bad-name", "%.200s: %s.", name, rdgram_explain(errno));
		return;
	}
	scratch = json_object_new_object();
	json_add_address(scratch, "address", &host.addr);
	host.text = json_get_string(scratch, "address");
	host.fd = open_ping_socket(interface);
	check_pings(&host);
	close(host.fd);
	json_object_put(scratch);
}
