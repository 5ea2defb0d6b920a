/* SPDX-License-Identifier: GPL-2.0 */
/* The module-wide settings and traffic classes. */
#ifndef RDG_BASE_SETTINGS_H
#define RDG_BASE_SETTINGS_H

#include <linux/uidgid.h>

#include "proto/assoc.h"

/* Documentation/ABI/testing/sysfs-kernel-rdgram describes them. Each may change at any time. */
struct rdg_settings {
	struct rdg_tunables proto;
	u32 linger_ms;
	u32 linger_bytes;
	u32 max_peers;
	u32 max_flows;
	u32 max_lanes;
	u32 lane_rate_bytes;
	u32 ring_bytes;
	u32 frame_bytes;
	u32 copy_bytes;
	u32 sndbuf_bytes;
	u32 rcvbuf_bytes;
};

extern struct rdg_settings rdg_settings;
extern struct rdg_classes rdg_classes;
/* The group that may use each class, or INVALID_GID if the class is unrestricted. */
extern kgid_t rdg_class_gids[RDG_CLASSES];

#define rdg_get_setting(name) READ_ONCE(rdg_settings.name)

int rdg_settings_init(void);

#endif
