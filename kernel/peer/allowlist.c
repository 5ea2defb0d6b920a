// SPDX-License-Identifier: GPL-2.0
/*
 * The "allow" setting, which selects the remote hosts that may be connected. RDMA bypasses
 * netfilter, so this and the blocklist are the only firewall.
 */
#include <linux/inet.h>
#include <linux/sysfs.h>

#include "peer/allowlist.h"
#include "peer/blocklist.h"
#include "peer/peer.h"
#include "peer/route.h"

#define MAX_SUBNETS		64
#define V4_MAPPED_PREFIX_LEN	96
#define SEPARATORS		", \t\n"

struct subnet {
	struct in6_addr ip;
	u8 prefix_len;		/* of the v4-mapped form */
};

/*
 * The parsed setting. @allow_attached admits the hosts on directly attached subnets. A
 * published policy is immutable, and replace_policy() frees it by RCU.
 */
struct policy {
	struct rcu_head rcu;
	bool allow_attached;
	u32 nr_subnets;
	struct subnet subnets[MAX_SUBNETS];
};

static struct policy default_policy = { .allow_attached = true };
static struct policy __rcu *current_policy = RCU_INITIALIZER(&default_policy);

static bool is_in_subnet(const struct subnet *subnet, const struct in6_addr *ip)
{
	return rdg_ip_is_v4(ip) == rdg_ip_is_v4(&subnet->ip) &&
	       ipv6_prefix_equal(ip, &subnet->ip, subnet->prefix_len);
}

/*
 * Return 0 if @remote is reached without a gateway. While the interface of @local is down, its
 * subnet has no route, or only the default route through another interface. That is an outage
 * and gives -ENETUNREACH. Only a gateway on the interface of @local gives -EACCES.
 */
static int check_attached(struct rdg_l3_domain domain, const struct rdg_addr *local,
			  const struct rdg_addr *remote)
{
	struct rdg_route route;
	int err = rdg_route_find(domain, local, remote, &route);

	if (err || route.is_on_link)
		return err;
	return route.ifindex == rdg_addr_get_ifindex(domain, local) ? -EACCES : -ENETUNREACH;
}

/**
 * rdg_allowlist_check() - Check a remote address against the blocklist and the allowlist.
 * @domain: The routing domain.
 * @local: The local address of the connection.
 * @remote: The address to check.
 *
 * Context: Does not sleep.
 * Return: 0 if it is allowed, -EACCES if it is denied, or -ENETUNREACH if there is no route to
 *	decide by. The last is an outage, and must not fail any datagram.
 */
int rdg_allowlist_check(struct rdg_l3_domain domain, const struct rdg_addr *local,
			const struct rdg_addr *remote)
{
	const struct policy *policy;
	bool is_listed = false, allow_attached;
	u32 i;

	if (rdg_is_blocked(domain.net, remote))
		return -EACCES;
	rcu_read_lock();
	policy = rcu_dereference(current_policy);
	allow_attached = policy->allow_attached;
	for (i = 0; i < policy->nr_subnets && !is_listed; i++)
		is_listed = is_in_subnet(&policy->subnets[i], &remote->ip);
	rcu_read_unlock();
	if (is_listed)
		return 0;
	return allow_attached ? check_attached(domain, local, remote) : -EACCES;
}

static int parse_subnet(char *token, struct subnet *subnet)
{
	char *ip = strsep(&token, "/");
	u8 prefix_len = 128, base_len = 0;
	const char *end;
	__be32 v4;

	if (in4_pton(ip, -1, (u8 *)&v4, -1, &end) && !*end) {
		ipv6_addr_set_v4mapped(v4, &subnet->ip);
		base_len = V4_MAPPED_PREFIX_LEN;
	} else if (!in6_pton(ip, -1, subnet->ip.s6_addr, -1, &end) || *end) {
		return -EINVAL;
	}
	prefix_len -= base_len;
	if (token && (kstrtou8(token, 10, &prefix_len) || prefix_len > 128 - base_len))
		return -EINVAL;
	subnet->prefix_len = base_len + prefix_len;
	return rdg_ip_is_v4(&subnet->ip) && subnet->prefix_len < V4_MAPPED_PREFIX_LEN ? -EINVAL : 0;
}

static int parse_token(char *token, struct policy *policy)
{
	if (!strcmp(token, "attached")) {
		policy->allow_attached = true;
		return 0;
	}
	if (!strcmp(token, "none"))
		return 0;
	if (policy->nr_subnets == MAX_SUBNETS)
		return -E2BIG;
	return parse_subnet(token, &policy->subnets[policy->nr_subnets++]);
}

static int parse_policy(char *text, struct policy *policy)
{
	/* Reject empty input, which is probably a mistake. "none" denies every host. */
	int err = -EINVAL;
	char *token;

	while ((token = strsep(&text, SEPARATORS))) {
		if (!*token)
			continue;
		err = parse_token(token, policy);
		if (err)
			break;
	}
	return err;
}

static void replace_policy(struct policy *policy)
{
	policy = unrcu_pointer(xchg(&current_policy, RCU_INITIALIZER(policy)));
	if (policy != &default_policy)
		kfree_rcu(policy, rcu);
}

/**
 * rdg_allowlist_set() - Replace the allowlist, and close the connections that it denies.
 * @text: Subnets, "attached" or "none", separated by commas or white space.
 *
 * Context: May sleep.
 * Return: 0, -EINVAL, -E2BIG for more than MAX_SUBNETS subnets, or -ENOMEM.
 */
int rdg_allowlist_set(const char *text)
{
	struct policy *policy = kzalloc(sizeof(*policy), GFP_KERNEL);
	char *copy = kstrdup(text, GFP_KERNEL);
	int err = policy && copy ? parse_policy(copy, policy) : -ENOMEM;

	kfree(copy);
	if (err) {
		kfree(policy);
		return err;
	}
	replace_policy(policy);
	rdg_peers_enforce_policy(NULL);
	return 0;
}

static int show_subnet(char *page, int offset, const struct subnet *subnet)
{
	if (rdg_ip_is_v4(&subnet->ip))
		return sysfs_emit_at(page, offset, "%pI4/%u ", &subnet->ip.s6_addr32[3],
				     subnet->prefix_len - V4_MAPPED_PREFIX_LEN);
	return sysfs_emit_at(page, offset, "%pI6c/%u ", &subnet->ip, subnet->prefix_len);
}

/**
 * rdg_allowlist_show() - Format the allowlist for sysfs.
 * @page: The sysfs buffer.
 *
 * Return: The number of bytes written.
 */
ssize_t rdg_allowlist_show(char *page)
{
	const struct policy *policy;
	int len = 0;
	u32 i;

	rcu_read_lock();
	policy = rcu_dereference(current_policy);
	if (policy->allow_attached || !policy->nr_subnets)
		len = sysfs_emit(page, policy->allow_attached ? "attached " : "none ");
	for (i = 0; i < policy->nr_subnets; i++)
		len += show_subnet(page, len, &policy->subnets[i]);
	rcu_read_unlock();
	page[len - 1] = '\n';
	return len;
}

/**
 * rdg_allowlist_exit() - Restore the default allowlist, and free the current one.
 */
void rdg_allowlist_exit(void)
{
	replace_policy(&default_policy);
}
