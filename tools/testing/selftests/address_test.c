// SPDX-License-Identifier: GPL-2.0
/* Tests bind(), connect() and the validation of destination addresses. */
#include "lib/fixture.h"

#define PORT 4300

HOST_FIXTURE(ports);

TEST_F(ports, wildcard_and_address_conflict)
{
	int wildcard = open_bound_socket(parse_address("0.0.0.0", PORT));

	EXPECT_EQ(EADDRINUSE, try_bind(self->fd, parse_address("127.0.0.1", PORT)));
	close(wildcard);
	ASSERT_OK(try_bind(self->fd, parse_address("127.0.0.1", PORT)));
	EXPECT_EQ(EADDRINUSE, try_bind(open_socket(), parse_address("0.0.0.0", PORT)));
	EXPECT_EQ(EADDRINUSE, try_bind(open_socket(), parse_address("::", PORT)));
	EXPECT_EQ(EADDRINUSE, try_bind(open_socket(), parse_address("::ffff:127.0.0.1", PORT)));
}

TEST_F(ports, addresses_share_a_port)
{
	union address addrs[] = {
		parse_address("127.0.0.1", PORT), parse_address("127.0.0.2", PORT),
		parse_address("192.0.2.1", PORT), parse_address("::1", PORT),
		parse_address("fe80::1", PORT),
	};
	int fds[ARRAY_SIZE(addrs)];

	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		fds[i] = open_bound_socket(addrs[i]);
	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		ASSERT_OK(send_stream(open_socket(), &addrs[i], make_datagram(i, 8), 0));
	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		ASSERT_OK(receive_stream(fds[i], NULL, make_datagram(i, 8)));
}

TEST_F(ports, are_not_udp_ports)
{
	ASSERT_OK(try_bind(check_syscall(socket(AF_INET, SOCK_DGRAM, 0)),
			   parse_address("0.0.0.0", PORT)));
	ASSERT_OK(try_bind(self->fd, parse_address("0.0.0.0", PORT)));
}

TEST_F(ports, belong_to_a_namespace_that_needs_no_device)
{
	union address addr = parse_address("127.0.0.1", PORT);
	int netns_fd;

	ASSERT_OK(try_bind(self->fd, addr));
	enter_new_netns();
	netns_fd = open_bound_socket(addr);
	ASSERT_OK(send_stream(open_socket(), &addr, make_datagram(0, 100), 0));
	ASSERT_OK(receive_stream(netns_fd, NULL, make_datagram(0, 100)));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
	EXPECT_EQ(0, try_ping(addr));
	EXPECT_EQ(ENETUNREACH, try_ping(parse_address("192.0.2.2", 0)));
}

TEST_F(ports, low_ports_need_privilege)
{
	ASSERT_OK(try_bind(self->fd, parse_address("127.0.0.1", 1022)));
	check_syscall(setuid(NOBODY));
	EXPECT_EQ(EACCES, try_bind(open_socket(), parse_address("127.0.0.1", 1023)));
	EXPECT_EQ(0, try_bind(open_socket(), parse_address("127.0.0.1", 1024)));
}

TEST_F(ports, bad_addresses_are_refused)
{
	union address v4 = parse_address("192.0.2.1", PORT);
	union address v6 = parse_address("2001:db8::1", PORT);
	union address unscoped = parse_address("fe80::1", PORT), wrong_family = v6;

	unscoped.v6.sin6_scope_id = 0;
	wrong_family.sa.sa_family = AF_UNIX;
	EXPECT_EQ(EINVAL, get_errno(bind(self->fd, &v4.sa, 0)));
	EXPECT_EQ(EINVAL, get_errno(bind(self->fd, &v4.sa, sizeof(v4.v4) - 1)));
	EXPECT_EQ(EINVAL, get_errno(bind(self->fd, &v6.sa, sizeof(v4.v4))));
	EXPECT_EQ(EINVAL, get_errno(connect(self->fd, &v4.sa, sizeof(v4.v4) - 1)));
	EXPECT_EQ(EINVAL, get_errno(sendto(self->fd, "", 0, 0, &v4.sa, sizeof(v4.v4) - 1)));
	EXPECT_EQ(EINVAL, get_errno(sendto(self->fd, "", 0, 0, &v6.sa, sizeof(v4.v4))));
	EXPECT_EQ(EINVAL, try_bind(self->fd, unscoped));
	EXPECT_EQ(EINVAL, try_connect(self->fd, unscoped));
	EXPECT_EQ(EAFNOSUPPORT, try_bind(self->fd, wrong_family));
	EXPECT_EQ(EAFNOSUPPORT, try_connect(self->fd, wrong_family));
	EXPECT_EQ(EAFNOSUPPORT, send_stream(self->fd, &wrong_family, make_datagram(0, 1), 0));
	EXPECT_EQ(EADDRNOTAVAIL, try_bind(self->fd, parse_address("192.0.2.2", PORT)));
	EXPECT_EQ(EADDRNOTAVAIL, try_bind(self->fd, parse_address("2001:db8::2", PORT)));
	EXPECT_EQ(EDESTADDRREQ, get_errno(send(self->fd, "", 0, 0)));
}

TEST_F(ports, broadcast_is_refused)
{
	union address subnet_broadcast = parse_address("192.0.2.255", PORT);
	union address limited_broadcast = parse_address("255.255.255.255", PORT);

	EXPECT_NE(0, send_stream(self->fd, &subnet_broadcast, make_datagram(0, 1), 0));
	EXPECT_NE(0, send_stream(self->fd, &limited_broadcast, make_datagram(0, 1), 0));
}

TEST_F(ports, destination_without_a_route_is_unreachable)
{
	union address v4 = parse_address("203.0.113.9", PORT);
	union address v6 = parse_address("2001:db8:99::9", PORT);

	EXPECT_EQ(ENETUNREACH, send_stream(open_socket(), &v4, make_datagram(0, 1), 0));
	EXPECT_EQ(ENETUNREACH, send_stream(open_socket(), &v6, make_datagram(0, 1), 0));
	EXPECT_EQ(ENETUNREACH, try_connect(self->fd, v4));
}

TEST_F(ports, interface_without_rdma_serves_only_this_host)
{
	enter_new_netns();
	run_shell("ip link add plain up type dummy; ip address add 203.0.113.1/24 dev plain");
	EXPECT_EQ(ENETUNREACH, try_ping(parse_address("203.0.113.9", 0)));
	EXPECT_EQ(0, try_ping(parse_address("203.0.113.1", 0)));
}

HOST_FIXTURE(dual_stack);

TEST_F(dual_stack, ipv6_wildcard_serves_both_families)
{
	struct peer v4 = peer_open(true, parse_address("192.0.2.2", 0));
	struct peer v6 = peer_open(true, parse_address("2001:db8::2", 0));
	union address from;

	ASSERT_OK(try_bind(self->fd, parse_address("::", PORT)));
	ASSERT_OK(peer_send(&v4, parse_address("192.0.2.1", PORT), make_datagram(4, 8)));
	ASSERT_OK(receive_stream(self->fd, &from, make_datagram(4, 8)));
	EXPECT_TRUE(is_same_address(parse_address("::ffff:192.0.2.2", get_port(&v4.addr)), from));
	ASSERT_OK(peer_send(&v6, parse_address("2001:db8::1", PORT), make_datagram(6, 8)));
	ASSERT_OK(receive_stream(self->fd, &from, make_datagram(6, 8)));
	EXPECT_TRUE(is_same_address(v6.addr, from));

	ASSERT_OK(send_stream(self->fd, &v4.addr, make_datagram(5, 8), 0));
	ASSERT_OK(peer_receive(&v4, make_datagram(5, 8)));
	EXPECT_TRUE(is_same_address(parse_address("192.0.2.1", PORT), v4.last_source));
}

TEST_F(dual_stack, ipv4_socket_is_limited_to_ipv4)
{
	union address v6 = parse_address("::1", PORT);
	int sender = open_socket();

	ASSERT_OK(try_bind(self->fd, parse_address("0.0.0.0", PORT)));
	EXPECT_EQ(EAFNOSUPPORT, send_stream(self->fd, &v6, make_datagram(0, 1), 0));
	ASSERT_OK(send_stream(sender, &v6, make_datagram(0, 1), 0));
	EXPECT_EQ(ECONNREFUSED, try_flush(sender));
}

ON_EVERY_ROUTE(addressing);

TEST_F(addressing, port_zero_picks_a_free_port_once)
{
	union address other = get_local_address(open_route_socket(self->route));

	ASSERT_GE(get_port(&self->addr), 1024U);
	EXPECT_NE(get_port(&self->addr), get_port(&other));
	EXPECT_TRUE(is_same_address(get_host_address(self->route, 1, get_port(&self->addr)),
				    self->addr));
	EXPECT_EQ(EINVAL, try_bind(self->fd, replace_port(self->addr, 0)));
}

TEST_F(addressing, port_is_in_use_until_closed)
{
	int fd = open_socket();

	EXPECT_EQ(EADDRINUSE, try_bind(fd, self->addr));
	close(self->fd);
	ASSERT_OK(try_bind(fd, self->addr));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_datagram(0, 8)));
	ASSERT_OK(receive_stream(fd, NULL, make_datagram(0, 8)));
}

TEST_F(addressing, each_side_sees_the_others_address)
{
	union address from;

	ASSERT_OK(send_stream(self->fd, &self->peer.addr, make_datagram(1, 100), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, 100)));
	EXPECT_TRUE(is_same_address(self->addr, self->peer.last_source));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_datagram(2, 100)));
	ASSERT_OK(receive_stream(self->fd, &from, make_datagram(2, 100)));
	EXPECT_TRUE(is_same_address(self->peer.addr, from));
}

TEST_F(addressing, first_send_binds_to_the_wildcard)
{
	int fd = open_socket();
	union address local_addr = get_local_address(fd);

	EXPECT_EQ(0U, get_port(&local_addr));
	ASSERT_OK(send_stream(fd, &self->peer.addr, make_datagram(1, 8), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(1, 8)));
	local_addr = replace_port(self->addr, get_port(&self->peer.last_source));
	EXPECT_TRUE(is_same_address(get_wildcard_address(self->route, get_port(&local_addr)),
				    get_local_address(fd)));
	ASSERT_OK(peer_send(&self->peer, local_addr, make_datagram(2, 8)));
	ASSERT_OK(receive_stream(fd, NULL, make_datagram(2, 8)));
}

TEST_F(addressing, socket_sends_to_itself)
{
	union address from;

	ASSERT_OK(send_stream(self->fd, &self->addr, make_stream(0, 3, 100), 0));
	ASSERT_OK(receive_stream(self->fd, &from, make_stream(0, 3, 100)));
	EXPECT_TRUE(is_same_address(self->addr, from));
}

TEST_F(addressing, port_zero_answers_each_datagram_with_an_empty_one)
{
	union address ping_addr = replace_port(self->peer.addr, 0), from;

	ASSERT_OK(send_stream(self->fd, &ping_addr, make_stream(0, 4, 0), 0));
	ASSERT_OK(send_stream(self->fd, &ping_addr, make_datagram(0, 100 * KIB), 0));
	ASSERT_OK(receive_stream(self->fd, &from, make_stream(0, 5, 0)));
	EXPECT_TRUE(is_same_address(ping_addr, from));
	EXPECT_EQ(0, try_flush(self->fd));
	EXPECT_EQ(EAGAIN, try_recv_now(self->fd));
}

TEST_F(addressing, connect_sets_and_clears_the_default_destination)
{
	struct sockaddr unspecified = { .sa_family = AF_UNSPEC };
	union address peer_addr;
	socklen_t size = sizeof(peer_addr);

	EXPECT_EQ(ENOTCONN, get_errno(getpeername(self->fd, &peer_addr.sa, &size)));
	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	ASSERT_OK(get_errno(getpeername(self->fd, &peer_addr.sa, &size)));
	EXPECT_TRUE(is_same_address(self->peer.addr, peer_addr));
	ASSERT_OK(send_stream(self->fd, NULL, make_datagram(0, 8), 0));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, 8)));

	ASSERT_OK(get_errno(connect(self->fd, &unspecified, sizeof(unspecified))));
	EXPECT_EQ(ENOTCONN, get_errno(getpeername(self->fd, &peer_addr.sa, &size)));
	EXPECT_EQ(EDESTADDRREQ, send_stream(self->fd, NULL, make_datagram(1, 8), 0));
}

TEST_F(addressing, connected_socket_refuses_other_peers_but_may_send_to_them)
{
	struct peer other_peer = open_route_peer(self->route);

	ASSERT_OK(try_connect(self->fd, self->peer.addr));
	EXPECT_EQ(ECONNREFUSED, peer_deliver(&other_peer, self->addr, make_datagram(0, 8)));
	ASSERT_OK(peer_send(&self->peer, self->addr, make_datagram(1, 8)));
	ASSERT_OK(receive_stream(self->fd, NULL, make_datagram(1, 8)));
	ASSERT_OK(send_stream(self->fd, &other_peer.addr, make_datagram(2, 8), 0));
	ASSERT_OK(peer_receive(&other_peer, make_datagram(2, 8)));
}

TEST_HARNESS_MAIN
