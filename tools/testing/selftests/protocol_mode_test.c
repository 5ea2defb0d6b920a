// SPDX-License-Identifier: GPL-2.0
/* Tests sockets with protocol RDGRAM_PROTO_RDS or RDGRAM_PROTO_UDP, and RDS_CANCEL_SENT_TO. */
#include "lib/fixture.h"
#include "lib/rdma.h"

static int open_protocol_socket(const struct route *route, int protocol)
{
	int fd = check_syscall(socket(AF_RDGRAM, SOCK_SEQPACKET, protocol));

	check_ok(try_bind(fd, get_host_address(route, 1, 0)));
	return fd;
}

static int try_send(int fd, union address to, unsigned int sequence, int flags)
{
	return send_stream(fd, &to, make_datagram(sequence, OVERSIZE_BYTES), flags);
}

ON_TWO_ROUTES(mode);

TEST_F(mode, rds_and_udp_hide_delivery_errors)
{
	union address unbound = replace_port(self->peer.addr, UNBOUND_PORT);

	for (int protocol = RDGRAM_PROTO_RDS; protocol <= RDGRAM_PROTO_UDP; protocol++) {
		int fd = open_protocol_socket(self->route, protocol);

		EXPECT_EQ(protocol, get_option(fd, SOL_SOCKET, SO_PROTOCOL));
		for (int i = 0; i < 3; i++) {
			ASSERT_OK(try_send(fd, unbound, 0, 0));
			ASSERT_TRUE(wait_until(!get_outq_bytes(fd)));
		}
		EXPECT_EQ(0, poll_now(fd, POLLIN));
	}
}

TEST_F(mode, rds_and_udp_report_delivery_errors_in_flush)
{
	union address unbound = replace_port(self->peer.addr, UNBOUND_PORT);

	for (int protocol = RDGRAM_PROTO_RDS; protocol <= RDGRAM_PROTO_UDP; protocol++) {
		int fd = open_protocol_socket(self->route, protocol);

		ASSERT_OK(try_send(fd, unbound, 0, 0));
		EXPECT_EQ(ECONNREFUSED, try_flush(fd));
		EXPECT_EQ(0, try_flush(fd));
	}
}

TEST_F(mode, udp_reports_errors_on_a_connected_socket)
{
	int fd = open_protocol_socket(self->route, RDGRAM_PROTO_UDP);

	ASSERT_OK(try_connect(fd, replace_port(self->peer.addr, UNBOUND_PORT)));
	check_syscall(send(fd, "", 0, 0));
	EXPECT_EQ(ECONNREFUSED, get_errno(recv(fd, NULL, 0, 0)));
}

TEST_F(mode, rds_follows_each_enobufs_with_an_update)
{
	int fd = open_protocol_socket(self->route, RDGRAM_PROTO_RDS);

	set_option(fd, SOL_RDS, RDS_CONG_MONITOR, 1);
	for (int round = 0; round < 10; round++) {
		unsigned int sent_count = 2;
		__u64 mask = 0;
		int err;

		stall_flow(fd, &self->peer);
		ASSERT_TRUE(wait_until((err = try_send(fd, self->peer.addr, sent_count,
						       MSG_DONTWAIT), sent_count += !err,
					err == ENOBUFS)));
		EXPECT_TRUE(poll_wait(fd, POLLOUT) & POLLOUT);
		ASSERT_OK(peer_receive(&self->peer, make_stream(0, sent_count, OVERSIZE_BYTES)));
		ASSERT_EQ(POLLIN, poll_wait(fd, POLLIN));
		ASSERT_EQ(0, receive_rds_cmsg(fd, make_rds_iovec(NULL, 0), 0, RDS_CMSG_CONG_UPDATE,
					      make_rds_iovec(&mask, sizeof(mask))));
		ASSERT_EQ(RDS_CONG_MONITOR_MASK(get_port(&self->peer.addr)), mask);
		ASSERT_OK(try_flush(fd));
	}
}

TEST_F(mode, rds_lets_read_consume_an_update)
{
	int fd = open_protocol_socket(self->route, RDGRAM_PROTO_RDS), err;
	unsigned int sent_count = 2;
	char buffer[100];

	set_option(fd, SOL_RDS, RDS_CONG_MONITOR, 1);
	stall_flow(fd, &self->peer);
	ASSERT_TRUE(wait_until((err = try_send(fd, self->peer.addr, sent_count, MSG_DONTWAIT),
				sent_count += !err, err == ENOBUFS)));
	ASSERT_OK(peer_receive(&self->peer, make_stream(0, sent_count, OVERSIZE_BYTES)));
	ASSERT_OK(try_flush(fd));
	ASSERT_EQ(POLLIN, poll_wait(fd, POLLIN));
	ASSERT_OK(peer_deliver(&self->peer, get_local_address(fd),
			       make_datagram(0, sizeof(buffer))));

	ASSERT_EQ(0, recv(fd, buffer, sizeof(buffer), MSG_PEEK));
	ASSERT_EQ(0, read(fd, buffer, sizeof(buffer)));
	ASSERT_EQ((ssize_t)sizeof(buffer), read(fd, buffer, sizeof(buffer)));
	EXPECT_TRUE(is_valid_payload(buffer, sizeof(buffer), make_datagram(0, sizeof(buffer))));
	EXPECT_EQ(0, poll_now(fd, POLLIN));
}

TEST_F(mode, rds_times_out_with_etimedout)
{
	int fd = open_protocol_socket(self->route, RDGRAM_PROTO_RDS);

	stall_flow(fd, &self->peer);
	set_timeout(fd, SO_SNDTIMEO, 20);
	set_timeout(fd, SO_RCVTIMEO, 20);
	EXPECT_EQ(ETIMEDOUT, try_send(fd, self->peer.addr, 2, 0));
	EXPECT_EQ(ETIMEDOUT, get_errno(recv(fd, NULL, 0, 0)));
}

TEST_F(mode, rds_has_no_peer_timeout)
{
	union address absent = get_host_address(&(struct route)ROUTE_remote4, ABSENT_HOST,
						UNBOUND_PORT);
	int rds_fd = open_protocol_socket(&(struct route)ROUTE_remote4, RDGRAM_PROTO_RDS);
	int native_fd = open_socket();

	set_tunable("peer_timeout_ms", 100);
	ASSERT_OK(try_send(rds_fd, absent, 0, 0));
	ASSERT_OK(try_send(native_fd, absent, 0, 0));
	ASSERT_EQ(EHOSTUNREACH, try_flush(native_fd));
	EXPECT_NE(0, get_outq_bytes(rds_fd));
	ASSERT_OK(try_cancel(rds_fd, absent));
	EXPECT_EQ(0, get_outq_bytes(rds_fd));
}

TEST_F(mode, cancel_does_not_affect_other_destinations_or_later_sends)
{
	struct peer other = open_route_peer(self->route);

	fill_oversize_slot(self->fd, &self->peer);
	fill_oversize_slot(self->fd, &other);
	ASSERT_OK(try_send(self->fd, self->peer.addr, 1, 0));
	ASSERT_OK(try_send(self->fd, other.addr, 1, 0));
	ASSERT_OK(try_cancel(self->fd, self->peer.addr));
	ASSERT_EQ(ECANCELED, try_send(self->fd, self->peer.addr, 2, 0));
	ASSERT_OK(try_send(self->fd, self->peer.addr, 2, 0));

	/*
	 * A cancelled datagram that was already transmitted may be delivered until the
	 * peer's host receives the next one. The ping's round trip waits for that.
	 */
	ASSERT_OK(try_ping(self->peer.addr));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&self->peer, make_datagram(2, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&other, make_datagram(0, OVERSIZE_BYTES)));
	ASSERT_OK(peer_receive(&other, make_datagram(1, OVERSIZE_BYTES)));
}

static socklen_t get_counters_size(void)
{
	socklen_t size = 0;

	getsockopt(open_socket(), SOL_RDS, RDS_INFO_COUNTERS, NULL, &size);
	return size;
}

TEST_F(mode, counters_are_hidden_from_other_namespaces)
{
	EXPECT_NE(0U, get_counters_size());
	enter_new_netns();
	EXPECT_EQ(0U, get_counters_size());
}

TEST_HARNESS_MAIN
