// SPDX-License-Identifier: GPL-2.0
/* The settings and their defaults. admin/ lets an administrator change them. */
#include <linux/sizes.h>

#include "base/settings.h"

struct rdg_settings rdg_settings __read_mostly = {
	.proto = RDG_TUNABLES_DEFAULT,
	.linger_ms = 60000,
	.linger_bytes = SZ_256M,
	.max_peers = 4096,
	.max_flows = RDG_MAX_SLOTS / 2,
	.max_lanes = RDG_LANES,
	.lane_rate_bytes = SZ_32M,
	.ring_bytes = SZ_1G,
	.frame_bytes = SZ_128K,
	.copy_bytes = SZ_4K,
	.sndbuf_bytes = SZ_2M,
	.rcvbuf_bytes = SZ_4M,
};

struct rdg_classes rdg_classes;
kgid_t rdg_class_gids[RDG_CLASSES];

/**
 * rdg_settings_init() - Set the traffic classes to their defaults.
 *
 * Return: Always 0.
 */
int rdg_settings_init(void)
{
	int i;

	rdg_classes_init(&rdg_classes);
	for (i = 0; i < RDG_CLASSES; i++)
		rdg_class_gids[i] = INVALID_GID;
	return 0;
}
