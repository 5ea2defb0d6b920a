// SPDX-License-Identifier: GPL-2.0
/*
 * Checks hosts that have two RDMA ports on one IPv4 subnet. Linux treats an address as
 * belonging to the host and not to an interface. So by default either port answers ARP
 * requests for both addresses, and one port carries all traffic.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "doctor.h"

constexpr int MAX_ROUTE_LOOKUPS = 16;
constexpr int ROUTE_TABLE_BASE = 1000;

static __u32 get_ipv4(const struct sockaddr *addr)
{
	return ntohl(((const struct sockaddr_in *)addr)->sin_addr.s_addr);
}

static struct rdgram_addr make_ipv4_addr(__u32 ip)
{
	return (struct rdgram_addr){
		.in = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(ip) },
		.len = sizeof(struct sockaddr_in),
	};
}

static const char *format_ipv4(__u32 ip, char text[INET_ADDRSTRLEN])
{
	return inet_ntop(AF_INET, &(struct in_addr){ htonl(ip) }, text, INET_ADDRSTRLEN);
}

static bool is_ipv4(const struct ifaddrs *entry)
{
	return entry->ifa_addr && entry->ifa_netmask && entry->ifa_addr->sa_family == AF_INET;
}

static __u32 get_subnet(const struct ifaddrs *entry)
{
	return get_ipv4(entry->ifa_addr) & get_ipv4(entry->ifa_netmask);
}

/* Return the interface of @entry if it is an IPv4 address on an RDMA interface, or nullptr. */
static const struct interface *find_rdma_interface(const struct fabric *fabric,
						   const struct ifaddrs *entry)
{
	const struct interface *interface = find_interface_by_name(fabric, entry->ifa_name);

	return is_ipv4(entry) && interface && interface->port ? interface : nullptr;
}

/* Return the name of another RDMA interface in the subnet and VRF of @entry, or nullptr. */
static const char *find_subnet_sibling(const struct fabric *fabric, const struct ifaddrs *entry,
				       const struct interface *interface)
{
	for (const struct ifaddrs *other = fabric->addresses; other; other = other->ifa_next) {
		const struct interface *sibling = find_rdma_interface(fabric, other);

		if (sibling && sibling != interface && get_subnet(other) == get_subnet(entry) &&
		    get_vrf_index(fabric, sibling) == get_vrf_index(fabric, interface))
			return sibling->name;
	}
	return nullptr;
}

static long read_ipv4_conf(const char *interface, const char *name)
{
	char text[32];

	read_file(text, sizeof(text), "/proc/sys/net/ipv4/conf/%s/%s", interface, name);
	return strtol(text, nullptr, 10);
}

/* Return the effective value of a sysctl: the maximum of @interface's and that of "all". */
static long read_effective_conf(const char *interface, const char *name)
{
	long own = read_ipv4_conf(interface, name), all = read_ipv4_conf("all", name);

	return MAX(own, all);
}

static void check_arp(const char *interface, const char *sibling)
{
	long ignore = read_effective_conf(interface, "arp_ignore");
	long announce = read_effective_conf(interface, "arp_announce");
	bool filters_replies = ignore == 1 || ignore == 2 ||
			       read_effective_conf(interface, "arp_filter");
	char text[QUOTED_LEN];
	const char *quoted = quote_for_shell(interface, text);

	if (filters_replies && announce == 2)
		return;
	add_finding(SEVERITY_WARNING, "arp",
		    "%s shares a subnet with %s, and has arp_ignore=%ld and arp_announce=%ld. If their switches are joined, other hosts may resolve one port's address to the other port.",
		    interface, sibling, ignore, announce);
	add_advice("Restrict its ARP to its own addresses, and repeat that in /etc/sysctl.d:");
	add_fix_command("sysctl net/ipv4/conf/%s/arp_ignore=1 net/ipv4/conf/%s/arp_announce=2",
			quoted, quoted);
}

/* Return true if packets from @entry's address to its subnet leave by another interface. */
static bool is_misrouted(const struct ifaddrs *entry, unsigned int vrf)
{
	struct rdgram_addr from = make_ipv4_addr(get_ipv4(entry->ifa_addr));
	__u32 hosts = MIN(~get_ipv4(entry->ifa_netmask), MAX_ROUTE_LOOKUPS);
	struct route route;

	for (__u32 host = 1; host < hosts; host++) {
		struct rdgram_addr to = make_ipv4_addr(get_subnet(entry) + host);

		if (!find_route(&from, &to, vrf, &route) && route.unicast)
			return route.interface != if_nametoindex(entry->ifa_name);
	}
	return false;
}

/*
 * Describe the effect of a route that bypasses @interface, or return nullptr if it has none.
 * RoCE and InfiniBand select the port when they send, so only ARP and iWARP depend on the
 * route.
 */
static const char *get_misroute_effect(const struct port *port, const char *interface)
{
	if (read_effective_conf(interface, "rp_filter") == 1)
		return "rp_filter=1 drops the ARP requests that reach it";
	if (read_effective_conf(interface, "arp_filter"))
		return "arp_filter=1 keeps it from answering ARP";
	return port->iwarp ? "iWARP does not use it" : nullptr;
}

static void check_routes(const struct port *port, const struct ifaddrs *entry, unsigned int vrf,
			 const char *sibling)
{
	const char *effect = get_misroute_effect(port, entry->ifa_name);
	unsigned int table = ROUTE_TABLE_BASE + if_nametoindex(entry->ifa_name);
	char ip[INET_ADDRSTRLEN], quoted[QUOTED_LEN];

	if (!effect || !is_misrouted(entry, vrf))
		return;
	add_finding(SEVERITY_WARNING, "routing",
		    "%s shares a subnet with %s, and the route from its address uses another interface. So %s.",
		    entry->ifa_name, sibling, effect);
	add_advice("Route by source address:");
	add_fix_command("ip route add %s/%d dev %s table %u", format_ipv4(get_subnet(entry), ip),
			__builtin_popcount(get_ipv4(entry->ifa_netmask)),
			quote_for_shell(entry->ifa_name, quoted), table);
	add_fix_command("ip rule add from %s table %u", format_ipv4(get_ipv4(entry->ifa_addr), ip),
			table);
}

void check_subnets(const struct fabric *fabric)
{
	const char *last_checked = "";

	for (const struct ifaddrs *entry = fabric->addresses; entry; entry = entry->ifa_next) {
		const struct interface *interface = find_rdma_interface(fabric, entry);
		const char *sibling;

		sibling = interface ? find_subnet_sibling(fabric, entry, interface) : nullptr;
		if (!sibling)
			continue;
		if (strcmp(entry->ifa_name, last_checked))
			check_arp(entry->ifa_name, sibling);
		last_checked = entry->ifa_name;
		check_routes(interface->port, entry, get_vrf_index(fabric, interface), sibling);
	}
}
