// SPDX-License-Identifier: GPL-2.0
/*
 * Tests that a peer which violates the protocol is rejected or disconnected, and that
 * other peers are unaffected. The mock connects to the other guest over IPv6, while
 * real sockets use IPv4.
 */
#include "mock/mock.h"
#include "lib/fixture.h"

#define FIRST_LOW_PORT	100
#define LOW_PORT_COUNT	400
#define HIGH_PORT	1024
#define MOCK_PORT	77
#define DAY_MS		86400000
#define TEXT		"mock"

/* A frame with one whole datagram. */
struct data_frame {
	struct rdg_wire_frame header;
	struct rdg_wire_data data;
	struct rdg_wire_prefix prefix;
	char payload[sizeof(TEXT)];
} __packed;

FIXTURE(mock) {
	struct mock mock;
	struct rdg_wire_hello hello;
	struct peer peer;
	struct data_frame frame;
};

/* The generation is the current time, so that it increases from one test to the next. */
static struct data_frame make_data_frame(const struct peer *to)
{
	return (struct data_frame){
		.data.record.type = RDG_RECORD_DATA,
		.data.record.length = htobe32(sizeof(struct data_frame) -
					      sizeof(struct rdg_wire_frame)),
		.data.generation = htobe64(get_time_ms()),
		.data.src_port = htobe16(MOCK_PORT),
		.data.dst_port = htobe16(get_port(&to->addr)),
		.prefix.length = htobe32(sizeof(TEXT)),
		.payload = TEXT,
	};
}

FIXTURE_SETUP(mock)
{
	self->hello = mock_make_hello();
	self->peer = peer_open(true, parse_address("::", 0));
	self->frame = make_data_frame(&self->peer);
	/* The mock answers no probes, so keep dead_ms from being what disconnects it. */
	peer_start(&self->peer, (struct peer_request){ .op = PEER_SET_DEAD_MS, .value = DAY_MS });
	ASSERT_OK(peer_wait(&self->peer));
}

static int send_and_verify(struct peer *peer, struct stream stream)
{
	union address to = parse_address(get_lab_variable("LAB_PEER"), get_port(&peer->addr));
	int err = send_stream(open_socket(), &to, stream, 0);

	if (err)
		return err;
	return peer_receive(peer, stream);
}

/* The peer's next datagram must be this valid one: the mock may leave none queued. */
FIXTURE_TEARDOWN(mock)
{
	EXPECT_EQ(0, send_and_verify(&self->peer, make_datagram(0, 100)));
	clean_up_test();
}

static int connect_from_port(unsigned int port, struct mock *mock, const void *hello, size_t size)
{
	return mock_connect(mock, parse_address(get_lab_variable("LAB_ADDR6"), port),
			    parse_address(get_lab_variable("LAB_PEER6"), 0), hello, size);
}

/* Uses a new source port each time, because iWARP's ports stay in TIME_WAIT. */
static int connect_with_private_data(struct mock *mock, const void *hello, size_t size)
{
	static const char path[] = "/tmp/mock-connects";
	long connect_count;

	run_shell("test -e /tmp/mock-connects || echo 0 > /tmp/mock-connects");
	connect_count = read_number(path);
	write_number(path, connect_count + 1);
	return connect_from_port(FIRST_LOW_PORT + connect_count % LOW_PORT_COUNT, mock, hello,
				 size);
}

static int connect_with_hello(struct mock *mock, struct rdg_wire_hello hello)
{
	return connect_with_private_data(mock, &hello, sizeof(hello));
}

TEST_F(mock, that_follows_the_protocol_is_served)
{
	ASSERT_EQ(RDG_HELLO_OK, connect_with_hello(&self->mock, self->hello));
	self->frame.header.flags = RDG_FRAME_PING;
	mock_send(&self->mock, &self->frame, sizeof(self->frame));
	EXPECT_TRUE(mock_wait_for_pong(&self->mock));
	EXPECT_TRUE(wait_until(!peer_call(&self->peer, PEER_RECEIVE_NOW)));
	EXPECT_FALSE(mock_is_disconnected(&self->mock));
}

TEST_F(mock, of_a_later_release_is_served)
{
	struct { struct rdg_wire_hello hello; u8 extension[8]; } extended = {
		self->hello, "unknown",
	};

	extended.hello.version_max = 200;
	extended.hello.features = htobe32(0xffff0000);
	EXPECT_EQ(RDG_HELLO_OK,
		  connect_with_private_data(&self->mock, &extended, sizeof(extended)));
}

TEST_F(mock, without_privilege_is_denied)
{
	EXPECT_EQ(RDG_HELLO_DENIED,
		  connect_from_port(HIGH_PORT, &self->mock, &self->hello, sizeof(self->hello)));
}

TEST_F(mock, with_a_short_hello_is_refused)
{
	EXPECT_EQ(RDG_HELLO_BAD_VERSION, connect_with_private_data(&self->mock, NULL, 0));
	EXPECT_EQ(RDG_HELLO_BAD_VERSION, connect_with_private_data(&self->mock, &self->hello, 8));
}

#define HELLO_WITH(field, value) ({ struct rdg_wire_hello hello_ = mock_make_hello();	\
				    hello_.field = (value); hello_; })

TEST_F(mock, with_a_bad_hello_is_refused)
{
	const struct rdg_wire_hello hellos[] = {
		HELLO_WITH(magic, 0),
		HELLO_WITH(version_min, 200),
		HELLO_WITH(version_max, 0),
		HELLO_WITH(src_nonce, 0),
		HELLO_WITH(frame_bytes, htobe32(RDG_MIN_FRAME - 1)),
		HELLO_WITH(credits, htobe16(RDG_MIN_CREDITS - 1)),
		HELLO_WITH(credits, htobe16(RDG_MAX_CREDITS + 1)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(hellos); i++)
		EXPECT_EQ(RDG_HELLO_BAD_VERSION, connect_with_hello(&self->mock, hellos[i]));
}

TEST_F(mock, cannot_join_an_association_without_its_nonces)
{
	ASSERT_OK(send_and_verify(&self->peer, make_datagram(0, 100)));
	EXPECT_EQ(RDG_HELLO_STALE,
		  connect_with_hello(&self->mock, HELLO_WITH(dst_nonce, htobe64(1))));
	for (int handle = 1; handle <= 4; handle++)
		EXPECT_EQ(RDG_HELLO_STALE,
			  connect_with_hello(&self->mock, HELLO_WITH(handle, htobe32(handle))));
}

static size_t count_connected(struct mock *mocks, size_t count)
{
	size_t connected_count = 0;

	while (count--)
		connected_count += !mock_is_disconnected(&mocks[count]);
	return connected_count;
}

TEST_F(mock, that_connects_repeatedly_keeps_two_connections)
{
	struct mock mocks[10];

	for (size_t i = 0; i < ARRAY_SIZE(mocks); i++)
		ASSERT_EQ(RDG_HELLO_OK, connect_with_hello(&mocks[i], self->hello));
	EXPECT_TRUE(wait_until(count_connected(mocks, ARRAY_SIZE(mocks)) <= 2));
}

static bool send_and_wait_for_disconnect(struct mock *mock, const void *frame, size_t size)
{
	if (connect_with_hello(mock, mock_make_hello()) != RDG_HELLO_OK)
		return false;
	mock_send(mock, frame, size);
	return wait_until(mock_is_disconnected(mock));
}

#define TEST_BAD_FIELD(name, field, value)						\
	TEST_F(mock, is_disconnected_for_##name)					\
	{										\
		self->frame.field = (value);						\
		EXPECT_TRUE(send_and_wait_for_disconnect(&self->mock, &self->frame,	\
							 sizeof(self->frame)));		\
	}

TEST_BAD_FIELD(too_much_credit, header.credits, htobe16(RDG_MAX_CREDITS))
TEST_BAD_FIELD(an_unknown_record, data.record.type, 200)
TEST_BAD_FIELD(an_empty_record, data.record.length, 0)
TEST_BAD_FIELD(a_short_record, data.record.length, htobe32(sizeof(struct rdg_wire_record)))
TEST_BAD_FIELD(a_record_beyond_its_frame, data.record.length, htobe32(U32_MAX))
TEST_BAD_FIELD(generation_zero, data.generation, 0)
TEST_BAD_FIELD(a_slot_out_of_range, data.slot, htobe32(RDG_MAX_SLOTS))
TEST_BAD_FIELD(a_datagram_too_long, prefix.length, htobe32(RDG_MAX_DATAGRAM + 1))

TEST_F(mock, is_disconnected_for_a_frame_too_short_or_too_long)
{
	static const u8 zeros[MOCK_SEND_BYTES];

	EXPECT_TRUE(send_and_wait_for_disconnect(&self->mock, zeros,
						 sizeof(struct rdg_wire_frame) - 1));
	EXPECT_TRUE(send_and_wait_for_disconnect(&self->mock, zeros, sizeof(zeros)));
}

TEST_F(mock, is_disconnected_for_too_many_addresses)
{
	struct { struct rdg_wire_frame header; struct rdg_wire_addr_list ports; } frame = {
		.ports.record.type = RDG_RECORD_ADDR_LIST,
		.ports.record.length = htobe32(sizeof(frame.ports)),
		.ports.handle = htobe32(1),
		.ports.count = RDG_MAX_ADDRS + 1,
	};

	EXPECT_TRUE(send_and_wait_for_disconnect(&self->mock, &frame, sizeof(frame)));
}

TEST_F(mock, that_never_finishes_a_datagram_loses_its_reservation)
{
	peer_set_rcvbuf(&self->peer, SMALL_BUFFER);
	ASSERT_EQ(RDG_HELLO_OK, connect_with_hello(&self->mock, self->hello));
	self->frame.header.flags = RDG_FRAME_PING;
	self->frame.prefix.length = htobe32(OVERSIZE_BYTES);
	mock_send(&self->mock, &self->frame, sizeof(self->frame));
	ASSERT_TRUE(mock_wait_for_pong(&self->mock));
	EXPECT_EQ(0, send_and_verify(&self->peer, make_datagram(0, OVERSIZE_BYTES)));
}

TEST_HARNESS_MAIN
