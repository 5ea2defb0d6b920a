// SPDX-License-Identifier: GPL-2.0
/* Tests that an option, flag or control message that restricts delivery applies or is refused. */
#include <linux/filter.h>
#include <linux/net_tstamp.h>
#include <netinet/udp.h>
#include <time.h>

#include "lib/fixture.h"
#include "lib/group.h"

#define PORT		4600
#define RDMA_DEVICE	"eth0"
#define OTHER_DEVICE	"eth1"
/* The gateway is absent, so that no connection request is in flight when the route is deleted. */
#define GATEWAY_ROUTE	"203.0.113.0/24 via 192.0.2.200"
/* The kernel's MSG_PROBE, which glibc names MSG_PROXY. */
#define MSG_PROBE	MSG_PROXY

static int try_deliver(int fd, union address to, unsigned int sequence)
{
	return send_and_flush(fd, &to, make_datagram(sequence, 8));
}

static void bind_to_device(int fd, const char *device)
{
	check_syscall(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, strlen(device)));
}

static int open_device_socket(const char *device)
{
	int fd = open_socket();

	bind_to_device(fd, device);
	return fd;
}

PAIR_FIXTURE(device);
ADD_ROUTE(device, remote4);
ADD_ROUTE(device, remote6);

TEST_F(device, receives_only_for_its_own_addresses)
{
	union address loopback = parse_address(self->addr.sa.sa_family == AF_INET ? "127.0.0.1" :
					       "::1", PORT);
	int fd = open_device_socket(RDMA_DEVICE);

	ASSERT_OK(try_bind(fd, get_wildcard_address(self->route, PORT)));
	EXPECT_EQ(ECONNREFUSED, try_deliver(open_socket(), loopback, 9));
	ASSERT_OK(peer_deliver(&self->peer, replace_port(self->addr, PORT), make_datagram(0, 8)));
	ASSERT_OK(try_deliver(self->fd, replace_port(self->addr, PORT), 1));
	ASSERT_OK(receive_stream(fd, nullptr, make_stream(0, 2, 8)));
}

TEST_F(device, applies_to_an_established_incoming_flow)
{
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 8)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(0, 8)));
	bind_to_device(self->fd, OTHER_DEVICE);
	EXPECT_EQ(ECONNREFUSED, peer_deliver(&self->peer, self->addr, make_datagram(1, 8)));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(device, sends_only_through_that_interface)
{
	EXPECT_EQ(ENETUNREACH, try_deliver(open_device_socket(OTHER_DEVICE), self->peer.addr, 9));
	ASSERT_OK(try_deliver(open_device_socket(RDMA_DEVICE), self->peer.addr, 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, 8)));
}

TEST_F(device, applies_to_an_established_outgoing_flow)
{
	int fd = open_socket();

	ASSERT_OK(try_deliver(fd, self->peer.addr, 0));
	bind_to_device(fd, OTHER_DEVICE);
	EXPECT_EQ(ENETUNREACH, try_deliver(fd, self->peer.addr, 9));
}

/* Otherwise it could send as the socket that has this address and port on RDMA_DEVICE. */
TEST_F(device, cannot_send_from_an_address_of_another_interface)
{
	union address loopback = parse_address(self->addr.sa.sa_family == AF_INET ? "127.0.0.1" :
					       "::1", UNBOUND_PORT);
	int fd = open_device_socket("lo");

	ASSERT_OK(try_bind(fd, replace_port(self->addr, PORT)));
	EXPECT_EQ(ENETUNREACH, try_deliver(fd, loopback, 0));
}

TEST_F(device, separates_sockets_on_one_port)
{
	union address wildcard = get_wildcard_address(self->route, PORT);
	int first = open_device_socket(OTHER_DEVICE), second = open_device_socket(RDMA_DEVICE);
	int third = open_device_socket("lo");

	ASSERT_OK(try_bind(first, wildcard));
	ASSERT_OK(try_bind(second, wildcard));
	ASSERT_OK(try_bind(third, wildcard));
	EXPECT_EQ(EADDRINUSE, try_bind(open_device_socket(RDMA_DEVICE), wildcard));
	EXPECT_EQ(EADDRINUSE, try_bind(open_socket(), wildcard));
	ASSERT_OK(peer_deliver(&self->peer, replace_port(self->addr, PORT), make_datagram(0, 8)));
	EXPECT_EQ(0, try_recv_now(second));
	EXPECT_EQ(EAGAIN, try_recv_now(first));
	EXPECT_EQ(EAGAIN, try_recv_now(third));
}

static void attach_filter(int fd, struct sock_filter *code, size_t length)
{
	struct sock_fprog program = { length, code };

	check_syscall(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
}

/* Drops each datagram for which the load of @width at @offset gives @value. */
static void drop_matching(int fd, __u16 width, __u32 offset, __u32 value)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | width | BPF_ABS, offset),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};

	attach_filter(fd, code, ARRAY_SIZE(code));
}

ON_TWO_ROUTES(filter);

/* A payload's first byte is the datagram's sequence number. */
TEST_F(filter, drops_by_payload)
{
	static const unsigned int sizes[] = { 8, 5000, 100000 };

	drop_matching(self->fd, BPF_B, sizeof(struct udphdr), 1);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		ASSERT_OK(peer_deliver(&self->peer, self->addr, make_stream(0, 3, sizes[i])));
		ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(0, sizes[i])));
		ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(2, sizes[i])));
	}
}

TEST_F(filter, sees_a_udp_header)
{
	const struct { __u32 offset, value; } fields[] = {
		{ offsetof(struct udphdr, source), get_port(&self->peer.addr) },
		{ offsetof(struct udphdr, dest), get_port(&self->addr) },
		{ offsetof(struct udphdr, len), sizeof(struct udphdr) + 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		drop_matching(self->fd, BPF_H, fields[i].offset, fields[i].value);
		ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 100)));
		EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
	}
	set_option(self->fd, SOL_SOCKET, SO_DETACH_FILTER, 0);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 100)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_datagram(1, 100)));
}

TEST_F(filter, trims)
{
	struct sock_filter keep_16_bytes = BPF_STMT(BPF_RET | BPF_K, sizeof(struct udphdr) + 16);

	attach_filter(self->fd, &keep_16_bytes, 1);
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(0, 100)));
	ASSERT_OK(peer_deliver(&self->peer, self->addr, make_datagram(1, 100000)));
	ASSERT_OK(receive_stream(self->fd, nullptr, make_stream(0, 2, 16)));
}

TEST_F(filter, applies_to_one_member_of_a_group)
{
	union address source = self->peer.addr, group = get_group_address(source);
	int filtered = open_bound_socket(group), unfiltered = open_bound_socket(group);

	drop_matching(filtered, BPF_B, sizeof(struct udphdr), 0);
	ASSERT_OK(try_join(filtered, group, source));
	ASSERT_OK(try_join(unfiltered, group, source));
	ASSERT_OK(peer_deliver(&self->peer, group, make_stream(0, 2, 100)));
	ASSERT_OK(receive_stream(filtered, nullptr, make_datagram(1, 100)));
	ASSERT_OK(receive_stream(unfiltered, nullptr, make_stream(0, 2, 100)));
}

FIXTURE(gateway) {
	int fd;
	union address routed_host;
};

FIXTURE_SETUP(gateway)
{
	run_shell("ip route add " GATEWAY_ROUTE);
	check_ok(try_write_file("/sys/kernel/rdgram/allow", "attached 203.0.113.0/24"));
	self->fd = open_socket();
	self->routed_host = parse_address("203.0.113.200", UNBOUND_PORT);
}

FIXTURE_TEARDOWN(gateway)
{
	cancel_on_close(self->fd);
	close(self->fd);
	check_ok(try_write_file("/sys/kernel/rdgram/allow", "attached"));
	run_shell("ip route delete " GATEWAY_ROUTE);
}

TEST_F(gateway, is_excluded_by_dontroute)
{
	union address ping_addr = parse_address(get_lab_variable("LAB_PEER"), 0);
	struct stream empty = make_datagram(0, 0);

	EXPECT_EQ(ENETUNREACH, send_stream(self->fd, &self->routed_host, empty, MSG_DONTROUTE));
	EXPECT_EQ(0, send_stream(self->fd, &self->routed_host, empty, 0));
	EXPECT_EQ(ENETUNREACH, send_stream(self->fd, &self->routed_host, empty, MSG_DONTROUTE));
	set_option(self->fd, SOL_SOCKET, SO_DONTROUTE, 1);
	EXPECT_EQ(ENETUNREACH, send_stream(self->fd, &self->routed_host, empty, 0));
	ASSERT_OK(send_stream(self->fd, &ping_addr, empty, 0));
	ASSERT_OK(receive_stream(self->fd, nullptr, empty));
}

HOST_FIXTURE(unsupported);

/* Linux 6.1 does not pass SOL_SOCKET to the module, which then refuses the bind or the send. */
static int try_use_option(int name, const void *value, socklen_t size, bool bind_first)
{
	union address loopback = parse_address("127.0.0.1", 0);
	int fd = open_socket();

	set_option(fd, SOL_RDGRAM, RDGRAM_REUSEPORT, 1);
	if (setsockopt(fd, SOL_SOCKET, name, value, size) < 0)
		return errno;
	if (bind_first)
		return try_bind(fd, loopback);
	return send_stream(fd, &loopback, make_datagram(0, 0), 0);
}

TEST_F(unsupported, socket_options_are_refused)
{
	struct sock_filter select_first = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { 1, &select_first };
	struct sock_txtime txtime = { .clockid = CLOCK_MONOTONIC };
	int mark = 1, rate = 1000, timestamp_flags = SOF_TIMESTAMPING_TX_SOFTWARE;
	const struct { int name; const void *value; socklen_t size; } options[] = {
		{ SO_MARK, &mark, sizeof(mark) },
		{ SO_MAX_PACING_RATE, &rate, sizeof(rate) },
		{ SO_TXTIME, &txtime, sizeof(txtime) },
		{ SO_TIMESTAMPING, &timestamp_flags, sizeof(timestamp_flags) },
		{ SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program) },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(options); i++) {
		auto option = &options[i / 2];
		int err = try_use_option(option->name, option->value, option->size, i % 2);

		EXPECT_EQ(EOPNOTSUPP, err)
			TH_LOG("option %d, bind_first %zu", option->name, i % 2);
	}
}

TEST_F(unsupported, msg_probe_is_refused)
{
	int receiver = open_bound_socket(parse_address("127.0.0.1", PORT));
	union address to = get_local_address(receiver);

	EXPECT_EQ(EOPNOTSUPP, send_stream(self->fd, &to, make_datagram(0, 8), MSG_PROBE));
	EXPECT_EQ(EAGAIN, try_recv_now(receiver));
}

struct control_message {
	int level, type;
	size_t size;
};

static int send_control_message(int fd, union address to, struct control_message message)
{
	union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } control = {
		.header = { CMSG_LEN(message.size), message.level, message.type },
	};
	struct iovec iov = { "abcd", 4 };
	struct msghdr msg = {
		.msg_name = &to, .msg_namelen = get_address_size(&to),
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = CMSG_SPACE(message.size),
	};

	memcpy(control.bytes + CMSG_LEN(0), &(int){ 2 }, message.size);
	return get_errno(sendmsg(fd, &msg, 0));
}

TEST_F(unsupported, control_messages_of_other_levels_are_refused)
{
	static const struct control_message messages[] = {
		{ SOL_UDP, UDP_CORK, sizeof(int) },
		{ SOL_SOCKET, SO_MARK, sizeof(int) },
		{ SOL_SOCKET, SCM_RIGHTS, sizeof(int) },
		{ SOL_IP, IP_RETOPTS, sizeof(int) },
		{ 9999, 1, sizeof(int) },
	};
	int udp_fd = check_syscall(socket(AF_RDGRAM, SOCK_DGRAM, RDGRAM_PROTO_UDP));
	union address to = parse_address("127.0.0.1", PORT);
	int receiver = open_bound_socket(to);

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		EXPECT_EQ(EOPNOTSUPP, send_control_message(self->fd, to, messages[i]));
		EXPECT_EQ(EOPNOTSUPP, send_control_message(udp_fd, to, messages[i]));
	}
	EXPECT_EQ(EAGAIN, try_recv_now(receiver));
}

TEST_F(unsupported, ip_header_fields_are_accepted_only_for_udp_programs)
{
	static const struct control_message messages[] = {
		{ SOL_IP, IP_TOS, sizeof(int) },
		{ SOL_IP, IP_TTL, sizeof(int) },
		{ SOL_IPV6, IPV6_TCLASS, sizeof(int) },
		{ SOL_IPV6, IPV6_HOPLIMIT, sizeof(int) },
	};
	int udp_fd = check_syscall(socket(AF_RDGRAM, SOCK_DGRAM, RDGRAM_PROTO_UDP));
	union address to = parse_address("127.0.0.1", PORT);
	int receiver = open_bound_socket(to);

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		EXPECT_EQ(EOPNOTSUPP, send_control_message(self->fd, to, messages[i]));
		ASSERT_OK(send_control_message(udp_fd, to, messages[i]));
		EXPECT_EQ(4, recv(receiver, nullptr, 0, MSG_TRUNC));
	}
	EXPECT_EQ(EAGAIN, try_recv_now(receiver));
}

ON_TWO_ROUTES(group_socket);

/* Any user can bind a group's address on a port that another user's service holds. */
TEST_F(group_socket, sends_from_a_port_of_its_own)
{
	int service = open_bound_socket(get_wildcard_address(self->route, GROUP_PORT)), fd;
	unsigned int source_port;

	check_syscall(setresuid(NOBODY, NOBODY, 0));
	fd = open_bound_socket(get_group_address(self->addr));
	ASSERT_OK(try_deliver(fd, self->peer.addr, 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, 8)));
	source_port = get_port(&self->peer.last_source);
	ASSERT_NE(GROUP_PORT, source_port);
	ASSERT_NE(0, source_port);
	EXPECT_EQ(EADDRINUSE,
		  try_bind(open_socket(), get_wildcard_address(self->route, source_port)));
	EXPECT_TRUE(is_same_address(get_group_address(self->addr), get_local_address(fd)));

	ASSERT_OK(try_deliver(fd, self->peer.addr, 1));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, 8)));
	EXPECT_EQ(source_port, get_port(&self->peer.last_source));
	close(service);
}

TEST_HARNESS_MAIN
