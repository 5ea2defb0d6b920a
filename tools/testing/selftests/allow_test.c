// SPDX-License-Identifier: GPL-2.0
/*
 * Tests the syntax of the sysfs file "allow", and its effect on outgoing traffic.
 * scenarios/access_test.py tests incoming connections.
 */
#include "lib/fixture.h"

#define ALLOW "/sys/kernel/rdgram/allow"
#define MAX_SUBNETS 64

static const char *read_allow_list(void)
{
	static char text[4 * KIB];

	read_text(ALLOW, text, sizeof(text));
	return text;
}

static int try_allow_subnets(int count)
{
	char text[4 * KIB];
	int length = 0;

	for (int i = 0; i < count; i++)
		length += sprintf(text + length, "2001:db8:1111:2222:3333:4444:5555:%x/128 ",
				  0xf000 + i);
	return try_write_file(ALLOW, text);
}

FIXTURE(allow) { int unused; };

FIXTURE_SETUP(allow)
{
	ASSERT_STREQ("attached\n", read_allow_list());
}

FIXTURE_TEARDOWN(allow)
{
	clean_up_test();
	check_ok(try_write_file(ALLOW, "attached"));
}

TEST_F(allow, reads_back_in_canonical_form)
{
	ASSERT_OK(try_write_file(ALLOW,
				 "192.0.2.0/24,2001:db8::/32  192.0.2.7,\tattached 2001:db8::7\n"));
	EXPECT_STREQ("attached 192.0.2.0/24 2001:db8::/32 192.0.2.7/32 2001:db8::7/128\n",
		     read_allow_list());
	ASSERT_OK(try_write_file(ALLOW, "none"));
	EXPECT_STREQ("none\n", read_allow_list());
}

TEST_F(allow, bad_input_changes_nothing)
{
	static const char * const invalid_lists[] = {
		"\n", ",", "everyone", "192.0.2", "192.0.2.256", "192.0.2.1.1", "192.0.2.0/",
		"192.0.2.0/33", "192.0.2.0/-1", "192.0.2.0/280", "192.0.2.0/24/8", "192.0.2.0/24x",
		"/24", "192.0.2.1:918", "2001:db8::/129", "2001:db8:::1", "fe80::1%eth0",
		"::ffff:192.0.2.0/24", "192.0.2.0/24 garbage", "192.0.2.1x", "192.0.2.1-9",
	};

	for (size_t i = 0; i < ARRAY_SIZE(invalid_lists); i++) {
		EXPECT_EQ(EINVAL, try_write_file(ALLOW, invalid_lists[i]))
			TH_LOG("%s", invalid_lists[i]);
	}
	EXPECT_EQ(E2BIG, try_allow_subnets(MAX_SUBNETS + 1));
	EXPECT_STREQ("attached\n", read_allow_list());
}

TEST_F(allow, longest_list_is_not_truncated)
{
	ASSERT_OK(try_allow_subnets(MAX_SUBNETS));
	EXPECT_NE(NULL, strstr(read_allow_list(), ":f03f/128\n"));
}

static int try_send_to(const char *host)
{
	union address to = parse_address(host, UNBOUND_PORT);

	return send_stream(open_socket(), &to, make_datagram(0, 8), 0);
}

TEST_F(allow, prefix_matches_exactly_and_only_its_family)
{
	ASSERT_OK(try_write_file(ALLOW, "192.0.2.208/29 2001:db8::208/125"));
	EXPECT_EQ(EACCES, try_send_to("192.0.2.207"));
	EXPECT_EQ(0, try_send_to("192.0.2.208"));
	EXPECT_EQ(0, try_send_to("::ffff:192.0.2.215"));
	EXPECT_EQ(EACCES, try_send_to("::ffff:192.0.2.216"));
	EXPECT_EQ(0, try_send_to("2001:db8::20f"));
	EXPECT_EQ(EACCES, try_send_to("2001:db8::210"));
	ASSERT_OK(try_write_file(ALLOW, "::/0"));
	EXPECT_EQ(EACCES, try_send_to("192.0.2.220"));
	ASSERT_OK(try_write_file(ALLOW, "0.0.0.0/0"));
	EXPECT_EQ(EACCES, try_send_to("2001:db8::220"));
}

TEST_F(allow, attached_excludes_routes_through_a_gateway)
{
	run_shell("ip route replace 198.19.1.0/24 via $LAB_PEER");
	EXPECT_EQ(EACCES, try_send_to("198.19.1.1"));
	ASSERT_OK(try_write_file(ALLOW, "attached 198.19.1.0/24"));
	EXPECT_EQ(0, try_send_to("198.19.1.1"));
	run_shell("ip route delete 198.19.1.0/24");
}

TEST_F(allow, none_permits_local_traffic)
{
	ASSERT_OK(try_write_file(ALLOW, "none"));
	EXPECT_EQ(0, try_ping(parse_address("127.0.0.1", 0)));
	EXPECT_EQ(0, try_ping(parse_address(get_lab_variable("LAB_ADDR"), 0)));
}

TEST_F(allow, connected_host_is_refused_once_it_is_removed)
{
	union address host = parse_address(get_lab_variable("LAB_PEER"), 0);

	ASSERT_OK(try_ping(host));
	ASSERT_OK(try_write_file(ALLOW, "none"));
	EXPECT_EQ(EACCES, try_ping(host));
	ASSERT_OK(try_write_file(ALLOW, "attached"));
	EXPECT_EQ(0, try_ping(host));
}

TEST_HARNESS_MAIN
