/* SPDX-License-Identifier: GPL-2.0 */
/* The administrative interfaces: sysfs, generic netlink and debugfs. */
#ifndef RDG_ADMIN_ADMIN_H
#define RDG_ADMIN_ADMIN_H

#include <linux/types.h>

struct kobject;
struct netlink_callback;
struct sk_buff;

extern struct genl_family rdg_genl_family;

int rdg_parse_number(const char *text, bool allow_unit, u64 min, u64 max, u64 *result);
int rdg_class_sysfs_add(struct kobject *root);
void rdg_class_sysfs_remove(void);
int rdg_sysfs_init(void);
void rdg_sysfs_exit(void);
void rdg_dump_start(struct netlink_callback *cb);
int rdg_dump(struct sk_buff *skb, struct netlink_callback *cb);
int rdg_netlink_init(void);
int rdg_netlink_enable_dumps(void);
void rdg_netlink_exit(void);
int rdg_debugfs_init(void);
void rdg_debugfs_exit(void);

#endif
