// SPDX-License-Identifier: GPL-2.0
/*
 * Makes calls on AF_RDS sockets and prints each result, so that in-tree RDS and rdgram
 * can be compared. The calls include those of rds-ping, rds-info and rds-stress. The
 * other guest runs rds_server.c.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "lib/host.h"
#include "lib/rds.h"
#include "lib/sock.h"

static union address local, server;

static void print_result(const char *name, long result)
{
	if (result < 0)
		printf("%s %s\n", name, strerrorname_np(errno));
	else
		printf("%s %ld\n", name, result);
}

static void print_errno(const char *name, int err)
{
	errno = err;
	print_result(name, -!!err);
}

static void print_option(const char *name, int fd, int level, int option)
{
	socklen_t len = sizeof(int);
	int value;

	if (getsockopt(fd, level, option, &value, &len))
		print_result(name, -1);
	else
		printf("%s %d\n", name, value);
}

static ssize_t send_to(int fd, union address to, const void *buf, size_t len)
{
	return sendto(fd, buf, len, 0, &to.sa, get_address_size(&to));
}

static void probe_addressing(void)
{
	int fd = open_rds_socket(), first = open_bound_rds_socket(local);
	union address peer;

	print_result("socket.dgram", socket(AF_RDS, SOCK_DGRAM, 0) < 0 ? -1 : 0);
	print_result("socket.stream", socket(AF_RDS, SOCK_STREAM, 0));
	print_option("socket.type", fd, SOL_SOCKET, SO_TYPE);
	print_option("socket.domain", fd, SOL_SOCKET, SO_DOMAIN);
	print_result("name.unbound", get_local_address(fd).sa.sa_family);
	print_result("name.no_peer", getpeername(fd, &peer.sa, &(socklen_t){ sizeof(peer) }));
	print_errno("bind.taken", try_bind(fd, get_local_address(first)));
	print_errno("bind.foreign", try_bind(open_rds_socket(), server));
	print_errno("bind.twice", try_bind(first, local));
	print_errno("bind.wildcard", try_bind(open_rds_socket(), parse_address("0.0.0.0", 0)));
	print_errno("connect.wildcard",
		    try_connect(open_bound_rds_socket(local), parse_address("0.0.0.0", 9)));
	print_result("send.unbound",
		     send_to(open_rds_socket(), replace_port(server, UNREAD_PORT + 1), "", 0));
	print_result("send.no_address", send(first, "", 0, 0));
	print_result("listen", listen(first, 1));
	print_errno("connect", try_connect(first, server));
	print_result("shutdown", shutdown(first, SHUT_RDWR));
}

static void probe_options(void)
{
	struct rds_rx_trace_so trace = { 1, { RDS_MSG_RX_DGRAM_DELIVERED } };
	const int reset[3] = {};
	int fd = open_rds_socket();

	print_option("transport.unbound", fd, SOL_RDS, SO_RDS_TRANSPORT);
	print_errno("transport.none",
		    try_set_option(fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_NONE));
	print_result("transport.reset",
		     setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, reset, sizeof(reset)));
	print_errno("transport.ib", try_set_option(fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	print_errno("transport.twice", try_set_option(fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	print_errno("transport.tcp",
		    try_set_option(open_rds_socket(), SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP));
	print_errno("cancel.unbound", try_cancel(fd, server));
	fd = open_bound_rds_socket(local);
	print_option("transport.bound", fd, SOL_RDS, SO_RDS_TRANSPORT);
	print_errno("cancel.nothing", try_cancel(fd, server));
	print_result("cancel.short", setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &server, 4));
	print_errno("recverr.set", try_set_option(fd, SOL_RDS, RDS_RECVERR, 5));
	print_option("recverr.get", fd, SOL_RDS, RDS_RECVERR);
	print_result("recverr.short", setsockopt(fd, SOL_RDS, RDS_RECVERR, "", 1));
	print_errno("monitor.set", try_set_option(fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	print_option("monitor.get", fd, SOL_RDS, RDS_CONG_MONITOR);
	print_result("latency",
		     setsockopt(fd, SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, &trace, sizeof(trace)));
	print_errno("option.unknown", try_set_option(fd, SOL_RDS, 99, 1));
	print_errno("option.zerocopy", try_set_option(fd, SOL_SOCKET, SO_ZEROCOPY, 0));
}

static void probe_tos(void)
{
	int fd = open_bound_rds_socket(local);
	rds_tos_t tos = 3;

	print_result("tos.unbound", ioctl(open_rds_socket(), SIOCRDSSETTOS, &tos));
	print_result("tos.set", ioctl(fd, SIOCRDSSETTOS, &tos));
	print_result("tos.twice", ioctl(fd, SIOCRDSSETTOS, &tos));
	tos = 0;
	print_result("tos.get", ioctl(fd, SIOCRDSGETTOS, &tos) ?: tos);
}

/* The calls of rds-ping. */
static void probe_ping(void)
{
	int fd = open_bound_rds_socket(local);
	union address from = { .v6 = {} };

	print_result("poll.fresh", poll_now(fd, POLLOUT));
	print_result("ping.send", send_to(fd, replace_port(server, 0), NULL, 0));
	print_result("ping.reply",
		     recvfrom(fd, NULL, 0, 0, &from.sa, &(socklen_t){ sizeof(from) }));
	print_result("ping.source", is_same_address(replace_port(server, 0), from));
}

static void probe_datagrams(void)
{
	int fd = open_bound_rds_socket(local), len;
	char buf[16];

	print_result("receive.empty", recv(fd, buf, sizeof(buf), MSG_DONTWAIT));
	set_timeout(fd, SO_RCVTIMEO, 10);
	print_result("receive.timeout", recv(fd, buf, sizeof(buf), 0));
	set_timeout(fd, SO_RCVTIMEO, get_wait_timeout_ms());
	print_result("send.nobody", send_to(fd, replace_port(server, UNREAD_PORT + 1), "lost", 4));
	print_result("send.echo", send_to(fd, server, "echo this", 9));
	print_result("receive.peek", recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC));
	print_result("receive.size", ioctl(fd, SIOCINQ, &len) ?: len);
	print_result("receive.short", read(fd, buf, 4));
	print_result("send.nobody_again",
		     send_to(fd, replace_port(server, UNREAD_PORT + 1), "lost", 4));
	print_result("send.oob", sendto(fd, "", 0, MSG_OOB, &server.sa, get_address_size(&server)));
	set_option(fd, SOL_SOCKET, SO_SNDBUF, 8 * KIB);
	print_result("send.over_sndbuf",
		     send_to(fd, replace_port(server, UNREAD_PORT + 1), map_pages(MIB), 32 * KIB));
}

static int send_with_region(struct initiator *client, const char *payload, char *buf, __u64 flags)
{
	struct rds_get_mr_args args = {
		make_rds_iovec(buf, TRANSFER_BYTES), (uintptr_t)&client->cookie, flags,
	};

	client->payload = payload;
	return send_rds_cmsg(client, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

/* As in rds-stress, the request carries a cookie, and the transfer accompanies the reply. */
static void probe_transfer(const char *name, const char *request, __u64 flags)
{
	struct initiator client = { .fd = open_bound_rds_socket(local), .target_addr = server };
	char *buf = map_pages(TRANSFER_BYTES), reply[16], result[16] = "";

	fill_pattern(buf, TRANSFER_BYTES, CLIENT_SEED, 0);
	check_ok(send_with_region(&client, request, buf, RDS_RDMA_READWRITE | flags));
	check_syscall(recv(client.fd, reply, sizeof(reply), 0));
	printf("%s.written %d\n", name, has_pattern(buf, TRANSFER_BYTES, SERVER_SEED, 0));
	check_syscall(recv(client.fd, result, sizeof(result) - 1, 0));
	printf("%s.result %s\n", name, result);
	printf("%s.free %s\n", name, strerrorname_np(try_free_mr(client.fd, client.cookie)));
}

/* RDS sends only cookies of the sending socket's regions, so RDS_CMSG_RDMA_MAP creates one. */
static void probe_cookie_passing(void)
{
	struct initiator client = { .fd = open_bound_rds_socket(local), .target_addr = server };
	__u64 echoed_cookie = 0;

	check_ok(send_with_region(&client, "cookie?", map_pages(TRANSFER_BYTES), 0));
	check_syscall(recv(client.fd, &echoed_cookie, sizeof(echoed_cookie), 0));
	print_errno("cookie.send", send_rds_cmsg(&client, RDS_CMSG_RDMA_DEST, &client.cookie,
						 sizeof(echoed_cookie)));
	check_syscall(recv(client.fd, &echoed_cookie, sizeof(echoed_cookie), 0));
	print_result("cookie.arrives", echoed_cookie == client.cookie);
}

static void probe_remote_memory(void)
{
	struct initiator client = { .fd = open_bound_rds_socket(local), .target_addr = server };
	char *buf = map_pages(2 * MIB);
	__u64 cookie;

	print_errno("free.probe", try_free_mr(client.fd, 0));
	print_errno("free.unknown", try_free_mr(client.fd, 12345));
	print_errno("register.unbound",
		    try_register_mr(open_rds_socket(), make_rds_iovec(buf, PAGE_BYTES), NULL, 0,
				    &cookie));
	print_errno("register.empty",
		    try_register_mr(client.fd, make_rds_iovec(buf, 0), NULL, 0, &cookie));
	print_errno("register.plain",
		    try_register_mr(client.fd, make_rds_iovec(buf, PAGE_BYTES), NULL, 0, &cookie));
	print_errno("register.large",
		    try_register_mr(client.fd, make_rds_iovec(buf, 2 * MIB), NULL, 0, &cookie));
	print_errno("transfer.no_vectors",
		    start_sg_transfer(&client, READ, make_rds_iovec(NULL, 8), NULL, 0));
	print_errno("transfer.too_many",
		    start_sg_transfer(&client, READ, make_rds_iovec(NULL, 8), NULL, 1025));
	print_errno("atomic.misaligned", start_fetch_add(&client, 0, 1, (__u64 *)(buf + 4)));
	print_errno("control.unknown", send_rds_cmsg(&client, 99, "four", 4));
	print_errno("control.zcopy_cookie",
		    send_rds_cmsg(&client, RDS_CMSG_ZCOPY_COOKIE, "four", 4));
	probe_cookie_passing();
	probe_transfer("write", "w", 0);
	probe_transfer("read", "r", 0);
	probe_transfer("write_once", "w", RDS_RDMA_USE_ONCE);
	probe_transfer("read_once", "r", RDS_RDMA_USE_ONCE);
}

/* As in rds-stress: sends after POLLOUT until ENOBUFS, then waits for the congestion update. */
static void probe_congestion(void)
{
	int fd = open_bound_rds_socket(local), err;
	char *buf = map_pages(PAGE_BYTES);
	__u64 mask = 0;

	set_option(fd, SOL_RDS, RDS_CONG_MONITOR, 1);
	check_syscall(fcntl(fd, F_SETFL, O_NONBLOCK));
	do {
		poll_wait(fd, POLLOUT);
		err = get_errno(send_to(fd, replace_port(server, UNREAD_PORT), buf, PAGE_BYTES));
	} while (!err || err == EAGAIN);
	print_errno("congestion.send", err);
	print_result("congestion.other_port",
		     send_to(open_bound_rds_socket(local), server, "d", 1));
	poll_wait(fd, POLLIN);
	print_result("congestion.receive",
		     receive_rds_cmsg(fd, make_rds_iovec(buf, PAGE_BYTES), 0, RDS_CMSG_CONG_UPDATE,
				      make_rds_iovec(&mask, sizeof(mask))));
	print_result("congestion.update", mask == RDS_CONG_MONITOR_MASK(UNREAD_PORT));
}

/* Reads @option as rds-info does, retrying on ENOSPC. Returns the size of an element. */
static int read_info(int option, void *buf, socklen_t *len)
{
	int fd = open_rds_socket(), element_size;

	*len = 0;
	do {
		element_size = getsockopt(fd, SOL_RDS, option, buf, len);
	} while (element_size < 0 && errno == ENOSPC && *len <= MIB);
	return element_size;
}

static void probe_info_options(void)
{
	struct rds_info_connection *connections = (void *)map_pages(MIB);
	struct rds_info_socket *sockets = (void *)connections;
	union address name = get_local_address(open_bound_rds_socket(local));
	int match_count = 0;
	socklen_t len;
	char label[32];

	for (int option = RDS_INFO_FIRST; option <= RDS_INFO_LAST; option++) {
		snprintf(label, sizeof(label), "info.%d", option);
		print_result(label, read_info(option, sockets, &len));
	}
	check_syscall(read_info(RDS_INFO_SOCKETS, sockets, &len));
	for (size_t i = 0; i < len / sizeof(*sockets); i++)
		match_count += sockets[i].bound_port == name.v4.sin_port &&
			sockets[i].bound_addr == name.v4.sin_addr.s_addr;
	print_result("info.lists_socket", match_count);
	check_syscall(read_info(RDS_INFO_CONNECTIONS, connections, &len));
	match_count = 0;
	for (size_t i = 0; i < len / sizeof(*connections); i++)
		match_count |= connections[i].faddr == server.v4.sin_addr.s_addr &&
			connections[i].flags & RDS_INFO_CONNECTION_FLAG_CONNECTED;
	print_result("info.lists_connection", match_count);
}

int main(void)
{
	setlinebuf(stdout);
	local = parse_address(get_lab_variable("LAB_ADDR"), 0);
	server = parse_address(get_lab_variable("LAB_PEER"), SERVER_PORT);
	probe_ping();
	probe_addressing();
	probe_options();
	probe_tos();
	probe_datagrams();
	probe_remote_memory();
	probe_congestion();
	probe_info_options();
	return 0;
}
