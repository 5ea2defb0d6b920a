// SPDX-License-Identifier: GPL-2.0
/* Rails: which pairs of RDMA ports an association uses, and when each is connected. */
#include "proto/internal.h"

#define MIN_RETRY_NS		(10 * RDG_MS)
/* Short enough that traffic resumes within a second after a path recovers. */
#define MAX_RETRY_NS		(500 * RDG_MS)
/* For a peer that has never responded: just under that second, since there may be many. */
#define MAX_NEW_PEER_RETRY_NS	(900 * RDG_MS)
/* For a rail that no datagram waits for. */
#define MAX_IDLE_RETRY_NS	(2000 * RDG_MS)
#define SECONDARY_DELAY_NS	(200 * RDG_MS)
#define MAX_RETRY_SHIFT		8
#define MIN_HOLD_DOWN_NS	(1000 * RDG_MS)
#define MAX_FLAPS		6
#define FLAP_RESET_NS		(60000 * RDG_MS)

static bool is_same_ip(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct rdg_ip));
}

struct rdg_rail *rdg_rail_find(struct rdg_assoc *assoc, const struct rdg_ip *local,
			       const struct rdg_ip *remote)
{
	struct rdg_rail *rail;

	for (rail = assoc->paths.rails; rail < assoc->paths.rails + RDG_MAX_RAILS; rail++)
		if (rail->role != RDG_RAIL_UNUSED && is_same_ip(&rail->local, local) &&
		    is_same_ip(&rail->remote, remote))
			return rail;
	return NULL;
}

/* Subtract up to a quarter, so that the hosts of a cluster do not all connect together. */
static u64 apply_jitter(u64 delay_ns)
{
	return delay_ns - (delay_ns * (rdg_env_get_random() & 0xff) >> 10);
}

static u64 get_max_retry_ns(const struct rdg_assoc *assoc)
{
	if (rdg_assoc_find_up_conn(assoc))
		return MAX_IDLE_RETRY_NS;
	if (rdg_env_now_ns() < assoc->paths.fast_retry_until_ns)
		return RDG_TIMEOUT_GRACE_NS / 2;
	if (assoc->session.peer_nonce)
		return MAX_RETRY_NS;
	return assoc->flows.nr_sending ? MAX_NEW_PEER_RETRY_NS : MAX_IDLE_RETRY_NS;
}

void rdg_rail_back_off(struct rdg_assoc *assoc, struct rdg_rail *rail, u64 start_ns)
{
	u64 delay_ns = rail->retry_count ? MIN_RETRY_NS << rail->retry_count : 0;

	rail->next_connect_ns = start_ns + apply_jitter(min(delay_ns, get_max_retry_ns(assoc)));
	if (rail->retry_count < MAX_RETRY_SHIFT)
		rail->retry_count++;
}

/* An attempt on @rail has started. Delay the next one, to give it time to complete. */
void rdg_rail_delay_connect(struct rdg_assoc *assoc, struct rdg_rail *rail, u64 now_ns)
{
	rail->next_connect_ns = now_ns + apply_jitter(get_max_retry_ns(assoc));
	rdg_arm_timer(assoc, rail->next_connect_ns);
}

/* @conn was up and has failed. Failures during its hold-down count as the same outage. */
void rdg_rail_record_flap(const struct rdg_conn *conn, u64 now_ns)
{
	struct rdg_rail *rail = conn->rail;

	if (now_ns > rail->last_failure_ns + FLAP_RESET_NS)
		rail->flap_count = 0;
	if (rail->flap_count < MAX_FLAPS && conn->hold_down_end_ns <= now_ns)
		rail->flap_count++;
	rail->last_failure_ns = now_ns;
}

/* How long a recovered rail must stay up before flows treat it like the others. */
u64 rdg_rail_get_hold_down_ns(const struct rdg_rail *rail)
{
	return rail->flap_count ? MIN_HOLD_DOWN_NS << (rail->flap_count - 1) : 0;
}

/* Both ends connect the first rail, since only it shows whether the address has moved. */
static bool should_connect_rail(const struct rdg_assoc *assoc, const struct rdg_rail *rail,
				u64 now_ns)
{
	if (rail->role == RDG_RAIL_UNUSED)
		return false;
	if (!rdg_assoc_find_up_conn(assoc))
		return assoc->flows.nr_sending || assoc->nr_watchers ||
		       now_ns < assoc->paths.connect_until_ns;
	if (assoc->is_leader)
		return rail->role == RDG_RAIL_ACTIVE;
	return rail == assoc->paths.rails;
}

/*
 * A connection that has just become silent gets time to recover before it is replaced, and an
 * attempt that the peer has queued is not repeated, unless a flow is about to time out.
 */
static u64 get_next_connect_ns(const struct rdg_assoc *assoc, const struct rdg_rail *rail,
			       u64 now_ns)
{
	bool is_urgent = now_ns < assoc->paths.fast_retry_until_ns;
	const struct rdg_conn *conn;
	u64 next_ns = rail->next_connect_ns, retry_ns;

	list_for_each_entry(conn, &assoc->conns, node) {
		if (conn->rail != rail || !rdg_conn_is_base(conn))
			continue;
		if (conn->state == RDG_CONN_UP || rdg_conn_is_in_setup(conn))
			return RDG_NEVER;
		if (conn->state == RDG_CONN_CONNECTING && conn->is_queued_at_peer && !is_urgent)
			return RDG_NEVER;
		retry_ns = conn->state_since_ns + MAX_RETRY_NS / 2;
		if (conn->state == RDG_CONN_SILENT && !is_urgent)
			retry_ns += MAX_RETRY_NS;
		next_ns = max(next_ns, retry_ns);
	}
	return next_ns;
}

/*
 * Data was queued after a period with no path and no attempt, in which the address may have
 * moved. Its former owner would accept on the secondary rails, so connect those later.
 */
void rdg_rails_delay_secondary(struct rdg_assoc *assoc, u64 now_ns)
{
	u32 i;

	if (now_ns - assoc->paths.down_since_ns < MAX_IDLE_RETRY_NS)
		return;
	for (i = 1; i < RDG_MAX_RAILS; i++) {
		struct rdg_rail *rail = &assoc->paths.rails[i];

		if (rail->role == RDG_RAIL_UNUSED ||
		    rail->next_connect_ns + SECONDARY_DELAY_NS > now_ns)
			continue;
		rail->next_connect_ns = now_ns + SECONDARY_DELAY_NS;
		/* The data may miss its deadline before then. */
		rdg_assoc_request_path(assoc);
	}
}

void rdg_rails_connect(struct rdg_assoc *assoc, u64 now_ns)
{
	struct rdg_rail *rail;
	struct rdg_conn *conn;

	if (assoc->state == RDG_ASSOC_CLOSING || assoc->suspended)
		return;
	for (rail = assoc->paths.rails; rail < assoc->paths.rails + RDG_MAX_RAILS; rail++) {
		if (!should_connect_rail(assoc, rail, now_ns))
			continue;
		/* The back-off may have been computed while another rail was up. */
		rail->next_connect_ns = min(rail->next_connect_ns,
					    now_ns + get_max_retry_ns(assoc));
		if (!rdg_check_or_arm_timer(assoc, get_next_connect_ns(assoc, rail, now_ns),
					    now_ns))
			continue;
		conn = rdg_env_connect(assoc, rail);
		if (conn)
			rdg_conn_start(conn, assoc, rail, RDG_CONN_CONNECTING);
		rdg_rail_delay_connect(assoc, rail, now_ns);
	}
}

static bool is_same_subnet(const struct rdg_wire_addr *a, const struct rdg_wire_addr *b)
{
	u32 bits = max(a->prefix_len, b->prefix_len);
	u32 bytes = bits / 8;

	if (memcmp(a->addr, b->addr, bytes) != 0)
		return false;
	return !(bits % 8) || !((a->addr[bytes] ^ b->addr[bytes]) >> (8 - bits % 8));
}

/* On a routed fabric, no port of one host is on a subnet of the other. */
static bool is_routed(const struct rdg_assoc *assoc)
{
	u32 i, j;

	for (i = 0; i < assoc->paths.local_addrs.count; i++)
		for (j = 0; j < assoc->paths.peer_addrs.count; j++)
			if (is_same_subnet(&assoc->paths.local_addrs.addrs[i],
					   &assoc->paths.peer_addrs.addrs[j]))
				return false;
	return true;
}

static bool has_shared_port(const struct rdg_rail *plan, u32 count, const struct rdg_rail *rail)
{
	u32 i;

	for (i = 0; i < count; i++)
		if (plan[i].role == RDG_RAIL_ACTIVE && (is_same_ip(&plan[i].local, &rail->local) ||
							is_same_ip(&plan[i].remote, &rail->remote)))
			return true;
	return false;
}

static bool is_planned(const struct rdg_rail *plan, u32 count, const struct rdg_rail *rail)
{
	u32 i;

	for (i = 0; i < count; i++)
		if (is_same_ip(&plan[i].local, &rail->local) &&
		    is_same_ip(&plan[i].remote, &rail->remote))
			return true;
	return false;
}

/*
 * Append the address pairs that qualify for @role to the @count rails in @plan, and return the
 * new count. The leader's addresses are the outer loop, so both ends get the same plan.
 */
static u32 plan_rails(const struct rdg_assoc *assoc, struct rdg_rail *plan, u32 count,
		      enum rdg_rail_role role)
{
	bool routed = is_routed(assoc);
	u32 pair;

	for (pair = 0; pair < RDG_MAX_ADDRS * RDG_MAX_ADDRS && count < RDG_MAX_RAILS; pair++) {
		u32 outer = pair / RDG_MAX_ADDRS, inner = pair % RDG_MAX_ADDRS;
		u32 local_index = assoc->is_leader ? outer : inner;
		u32 peer_index = assoc->is_leader ? inner : outer;
		const struct rdg_wire_addr *remote = &assoc->paths.peer_addrs.addrs[peer_index];
		const struct rdg_wire_addr *local = &assoc->paths.local_addrs.addrs[local_index];
		struct rdg_rail rail = { .role = role };

		if (local_index >= assoc->paths.local_addrs.count ||
		    peer_index >= assoc->paths.peer_addrs.count ||
		    is_same_ip(local->addr, remote->addr) ||
		    !(routed || is_same_subnet(local, remote)))
			continue;
		memcpy(&rail.local, local->addr, sizeof(rail.local));
		memcpy(&rail.remote, remote->addr, sizeof(rail.remote));
		if (role == RDG_RAIL_ACTIVE ? !has_shared_port(plan, count, &rail) :
		    !is_planned(plan, count, &rail))
			plan[count++] = rail;
	}
	return count;
}

static void remove_rail(struct rdg_assoc *assoc, struct rdg_rail *rail)
{
	struct rdg_conn *conn, *next;

	list_for_each_entry_safe(conn, next, &assoc->conns, node)
		if (conn->rail == rail)
			rdg_conn_close(conn, 0);
	rail->role = RDG_RAIL_UNUSED;
}

static void add_rail(struct rdg_assoc *assoc, const struct rdg_rail *planned)
{
	struct rdg_rail *rail = rdg_rail_find(assoc, &planned->local, &planned->remote);

	if (rail) {
		rail->role = planned->role;
		return;
	}
	/* A free entry exists: the plan fits the table, and rails outside it were removed. */
	for (rail = assoc->paths.rails; rail->role != RDG_RAIL_UNUSED; rail++)
		;
	*rail = *planned;
}

static void replan_rails(struct rdg_assoc *assoc)
{
	struct rdg_rail plan[RDG_MAX_RAILS] = { assoc->paths.rails[0] };
	u32 count, i;

	count = plan_rails(assoc, plan, 1, RDG_RAIL_ACTIVE);
	count = plan_rails(assoc, plan, count, RDG_RAIL_SPARE);
	for (i = 1; i < RDG_MAX_RAILS; i++)
		if (assoc->paths.rails[i].role != RDG_RAIL_UNUSED &&
		    !is_planned(plan, count, &assoc->paths.rails[i]))
			remove_rail(assoc, &assoc->paths.rails[i]);
	for (i = 1; i < count; i++)
		add_rail(assoc, &plan[i]);
	rdg_arm_timer(assoc, 0);
}

/**
 * rdg_assoc_set_local_addrs() - Set the local addresses that an association's rails may use.
 * @assoc: The association.
 * @addrs: The addresses of this host's RDMA ports.
 * @count: Number of @addrs, at most RDG_MAX_ADDRS.
 *
 * Context: The association's lock is held.
 */
void rdg_assoc_set_local_addrs(struct rdg_assoc *assoc, const struct rdg_wire_addr *addrs,
			       u32 count)
{
	struct rdg_addr_list *list = &assoc->paths.local_addrs;
	struct rdg_conn *conn;

	if (count == list->count && !memcmp(list->addrs, addrs, count * sizeof(*addrs)))
		return;
	memset(list->addrs, 0, sizeof(list->addrs));
	memcpy(list->addrs, addrs, count * sizeof(*addrs));
	list->count = count;
	list->serial++;
	list_for_each_entry(conn, &assoc->conns, node)
		conn->records_pending |= BIT(RDG_RECORD_ADDR_LIST);
	replan_rails(assoc);
}

void rdg_rails_clear_peer_addrs(struct rdg_assoc *assoc)
{
	memset(&assoc->paths.peer_addrs, 0, sizeof(assoc->paths.peer_addrs));
	assoc->session.peer_handle = 0;
	replan_rails(assoc);
}

void rdg_assoc_write_addr_list(const struct rdg_assoc *assoc, struct rdg_wire_addr_list *wire)
{
	wire->handle = cpu_to_be32(assoc->handle);
	wire->serial = cpu_to_be32(assoc->paths.local_addrs.serial);
	wire->count = assoc->paths.local_addrs.count;
	memcpy(wire->addrs, assoc->paths.local_addrs.addrs, sizeof(wire->addrs));
}

int rdg_assoc_handle_addr_list(struct rdg_assoc *assoc, const struct rdg_wire_addr_list *wire)
{
	struct rdg_addr_list *list = &assoc->paths.peer_addrs;
	u32 i;

	if (wire->count > RDG_MAX_ADDRS || !wire->handle)
		return -EPROTO;
	for (i = 0; i < wire->count; i++)
		if (wire->addrs[i].prefix_len > 8 * sizeof(wire->addrs[i].addr))
			return -EPROTO;
	if (be32_to_cpu(wire->serial) <= list->serial)
		return 0;

	assoc->session.peer_handle = be32_to_cpu(wire->handle);
	list->serial = be32_to_cpu(wire->serial);
	list->count = wire->count;
	memcpy(list->addrs, wire->addrs, sizeof(list->addrs));
	replan_rails(assoc);
	return 0;
}
