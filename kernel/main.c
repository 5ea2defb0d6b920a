// SPDX-License-Identifier: GPL-2.0
/* Module initialization and exit. */
#include <linux/module.h>

#include "admin/admin.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/workqueue.h"
#include "peer/blocklist.h"
#include "peer/peer.h"
#include "socket/family.h"
#include "socket/flow.h"
#include "socket/group.h"
#include "socket/linger.h"
#include "socket/netns.h"
#include "transport/rdma/rdma.h"

/* Initialized in this order and exited in reverse, so a stage may use those above it. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} stages[] = {
	{ rdg_settings_init, NULL },
	{ rdg_proto_init, rdg_proto_exit },
	{ rdg_workqueues_init, rdg_workqueues_exit },
	{ NULL, rdg_cgroups_exit },
	{ rdg_blocklist_init, rdg_blocklist_exit },
	{ rdg_netlink_init, rdg_netlink_exit },
	{ rdg_flows_init, rdg_flows_exit },
	{ rdg_region_table_init, rdg_region_table_exit },
	{ rdg_subscribers_init, rdg_subscribers_exit },
	{ rdg_peer_nets_init, rdg_peer_nets_exit },
	{ rdg_sock_notifier_init, NULL },
	{ rdg_rdma_init, rdg_rdma_exit },
	{ NULL, rdg_peers_exit },
	{ rdg_nets_init, rdg_nets_exit },
	{ NULL, rdg_linger_exit },
	{ rdg_sysfs_init, rdg_sysfs_exit },
	{ rdg_debugfs_init, rdg_debugfs_exit },
	{ rdg_family_init, rdg_family_exit },
	{ rdg_netlink_enable_dumps, NULL },
};

/* Exit the first @count stages. */
static void exit_stages(size_t count)
{
	while (count--)
		if (stages[count].exit)
			stages[count].exit();
	rdg_stats_check_leaks();
}

static int __init rdg_init(void)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		int err = stages[i].init ? stages[i].init() : 0;

		if (err) {
			exit_stages(i);
			return err;
		}
	}
	return 0;
}

static void __exit rdg_exit(void)
{
	exit_stages(ARRAY_SIZE(stages));
}

module_init(rdg_init);
module_exit(rdg_exit);

MODULE_DESCRIPTION("Reliable datagram sockets over RDMA");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
