/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Internal interface of rdgram doctor. The checks change nothing. Each records findings, which
 * have a cause and a suggested fix.
 */
#ifndef CLI_DOCTOR_DOCTOR_H
#define CLI_DOCTOR_DOCTOR_H

#include <ifaddrs.h>
#include <net/if.h>

#include "state/state.h"

/* A warning means reduced speed or redundancy, or a missing feature. An error stops traffic. */
enum severity { SEVERITY_OK, SEVERITY_WARNING, SEVERITY_ERROR };

/* The size of an IPoIB hardware address: a queue pair number, and then a GID. */
constexpr int IPOIB_ADDRESS_LEN = 20;

/* One network interface of this namespace. */
struct interface {
	char name[IFNAMSIZ];
	unsigned int index, master_index, flags, mtu;
	unsigned short type;		/* ARPHRD_* */
	bool is_vrf;
	__u8 address[IPOIB_ADDRESS_LEN], broadcast[IPOIB_ADDRESS_LEN];
	const struct port *port;	/* the port that serves its addresses, or nullptr */
	bool is_outside_soft_roce;	/* its port does not work in this namespace */
};

/* One port of an RDMA device. */
struct port {
	char device[64];
	unsigned int device_index, number;
	unsigned int state;			/* enum ibv_port_state */
	const struct interface *interface;	/* its own, or nullptr in another namespace */
	bool infiniband, iwarp;
	bool has_failed_gsi;			/* queue pair 1 is in the error state */
	bool has_address;
};

/* Filled by fabric_read(), constant from then on, and freed by fabric_free(). */
struct fabric {
	struct interface *interfaces;
	size_t nr_interfaces;
	struct port *ports;
	size_t nr_ports;
	struct ifaddrs *addresses;	/* ifa_name has no ":label" suffix */
	bool has_address_map;		/* the module has said which port serves each address */
};

#define for_each_element(item, array, count) \
	for (typeof(*(array)) const *(item) = (array); (item) != (array) + (count); (item)++)
#define for_each_interface(item, fabric) \
	for_each_element(item, (fabric)->interfaces, (fabric)->nr_interfaces)
#define for_each_port(item, fabric) for_each_element(item, (fabric)->ports, (fabric)->nr_ports)

struct route {
	unsigned int interface;
	bool unicast;
	bool uses_gateway;
	struct rdgram_addr source;
};

/* findings.c. add_advice() and add_fix_command() apply to the most recent finding. */
constexpr int QUOTED_LEN = 272;

void add_finding(enum severity severity, const char *cause, const char *format, ...) __printf(3, 4);
void add_advice(const char *format, ...) __printf(1, 2);
void add_fix_command(const char *format, ...) __printf(1, 2);
const char *quote_for_shell(const char *text, char quoted[QUOTED_LEN]);
bool print_findings(bool as_json);

/* fabric.c */
void fabric_read(struct fabric *fabric, bool is_module_loaded);
void fabric_free(struct fabric *fabric);
void *grow_array(void *array, size_t count, size_t element_size);
bool is_assigned_address(const struct ifaddrs *entry);
bool is_interface_usable(const struct interface *interface);

/* interfaces.c. The lookups return nullptr if there is no match. */
void read_interfaces(struct fabric *fabric);
struct interface *find_interface(const struct fabric *fabric, unsigned int index);
struct interface *find_interface_by_name(const struct fabric *fabric, const char *name);
unsigned int get_vrf_index(const struct fabric *fabric, const struct interface *interface);

/* rdma.c */
void read_ports(struct fabric *fabric);
bool has_partition(const struct port *port, __u16 pkey);
bool is_soft_roce(const struct port *port);

/* route.c */
int find_route(const struct rdgram_addr *from, const struct rdgram_addr *to, unsigned int interface,
	       struct route *route);

bool check_module(void);
bool check_socket(void);
void check_ports(const struct fabric *fabric);
void diagnose_no_port(const struct fabric *fabric);
void check_subnets(const struct fabric *fabric);
void check_host(const struct fabric *fabric, const char *name, unsigned int interface,
		__u64 timeout_ns);

#endif /* CLI_DOCTOR_DOCTOR_H */
