/* SPDX-License-Identifier: GPL-2.0 */
/* Common fixtures. Each test program includes this instead of kselftest_harness.h. */
#ifndef SELFTEST_FIXTURE_H
#define SELFTEST_FIXTURE_H

#include <kselftest_harness.h>

#include "route.h"
#include "sock.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT (60 * get_slowdown())

/* For calls that return an errno. Unlike the harness's assertions, it is one statement. */
#define ASSERT_OK(call) do {						\
	int err_ = (call);						\
									\
	ASSERT_EQ(0, err_)						\
		TH_LOG("%s: %s", #call, strerror(err_));		\
} while (0)

/* A fixture with an unbound socket and no peer. */
#define HOST_FIXTURE(name)						\
	FIXTURE(name) { int fd; };					\
	FIXTURE_SETUP(name) { self->fd = open_socket(); }		\
	FIXTURE_TEARDOWN(name) { clean_up_test(); }			\
	FIXTURE_DATA(name)

/* A fixture with a bound socket and a peer. Each test runs once for each ADD_ROUTE(). */
#define PAIR_FIXTURE(name)						\
	FIXTURE(name) {							\
		const struct route *route;				\
		int fd;							\
		union address addr;					\
		struct peer peer;					\
	};								\
	FIXTURE_VARIANT(name) { struct route route; };			\
	FIXTURE_SETUP(name)						\
	{								\
		self->route = &variant->route;				\
		self->fd = open_route_socket(self->route);		\
		self->addr = get_local_address(self->fd);		\
		self->peer = open_route_peer(self->route);		\
	}								\
	FIXTURE_TEARDOWN(name) { clean_up_test(); }			\
	FIXTURE_DATA(name)

#define ADD_ROUTE(name, route) FIXTURE_VARIANT_ADD(name, route) { ROUTE_##route }

#define ON_REMOTE_ROUTES(name)						\
	PAIR_FIXTURE(name);						\
	ADD_ROUTE(name, remote4);					\
	ADD_ROUTE(name, remote6);					\
	ADD_ROUTE(name, linklocal);					\
	ADD_ROUTE(name, mapped)

#define ON_EVERY_ROUTE(name)						\
	ON_REMOTE_ROUTES(name);						\
	ADD_ROUTE(name, local4);					\
	ADD_ROUTE(name, local6)

/* One remote and one local route, for slow tests that do not depend on the address family. */
#define ON_TWO_ROUTES(name)						\
	PAIR_FIXTURE(name);						\
	ADD_ROUTE(name, remote4);					\
	ADD_ROUTE(name, local6)

#endif
