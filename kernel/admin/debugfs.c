// SPDX-License-Identifier: GPL-2.0
/* Controls for tests, in /sys/kernel/debug/rdgram. They are not part of the ABI. */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "admin/admin.h"
#include "peer/peer.h"
#include "transport/rdma/hw.h"

static struct dentry *directory;

static int reset_all_conns(void *unused, u64 value)
{
	struct rdg_peer *peer;

	rdg_for_each_peer(peer) {
		if (rdg_peer_lock(peer))
			rdg_assoc_close_conns(&peer->assoc, ECONNABORTED);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	}
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(reset_fops, NULL, reset_all_conns, "%llu\n");

/**
 * rdg_debugfs_init() - Create /sys/kernel/debug/rdgram.
 *
 * Context: Process context. May sleep.
 * Return: 0, since the module works without debugfs.
 */
int rdg_debugfs_init(void)
{
	directory = debugfs_create_dir("rdgram", NULL);
	debugfs_create_file_unsafe("reset", 0200, directory, NULL, &reset_fops);
#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
	fault_create_debugfs_attr("fail_device", directory, &rdg_fail_device);
#endif
	return 0;
}

/**
 * rdg_debugfs_exit() - Remove /sys/kernel/debug/rdgram.
 *
 * Context: Process context. May sleep.
 */
void rdg_debugfs_exit(void)
{
	debugfs_remove(directory);
}
