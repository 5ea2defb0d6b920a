// SPDX-License-Identifier: GPL-2.0
/*
 * Settings and statistics in /sys/kernel/rdgram. Each setting is also a module parameter, so
 * that it can be made persistent across reboots.
 */
#include <linux/capability.h>
#include <linux/kobject.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/sysfs.h>

#include "admin/admin.h"
#include "base/settings.h"
#include "base/stats.h"
#include "peer/allowlist.h"

#define DAY_MS 86400000

struct setting {
	struct kobj_attribute attr;
	u32 *value;
	u32 min;
	u32 max;
};

/* Return log2 of the multiplier for a unit such as "k", "MB" or "GiB", or -EINVAL. */
static int parse_unit(const char *text)
{
	static const char * const suffixes[] = { "", "B", "iB" };
	static const char prefixes[] = "kKmMgG";
	const char *prefix = *text ? strchr(prefixes, *text) : NULL;

	if (!prefix)
		return sysfs_streq(text, "") ? 0 : -EINVAL;
	if (sysfs_match_string(suffixes, text + 1) < 0)
		return -EINVAL;
	return 10 * (1 + (prefix - prefixes) / 2);
}

/*
 * Parse a decimal number from @min to @max into @result. Returns 0, -EINVAL or -ERANGE. Set
 * @allow_unit only for byte counts: as a time, "1m" would not mean 1048576 ms.
 */
int rdg_parse_number(const char *text, bool allow_unit, u64 min, u64 max, u64 *result)
{
	size_t nr_digits = strspn(text, "0123456789");
	int shift = parse_unit(text + nr_digits);
	char number[24];
	u64 value;
	int err;

	if (shift < 0 || (shift && !allow_unit))
		return -EINVAL;
	strscpy(number, text, min(nr_digits + 1, sizeof(number)));
	err = kstrtou64(number, 10, &value);
	if (err)
		return err;
	if (value > max >> shift || value << shift < min)
		return -ERANGE;
	*result = value << shift;
	return 0;
}

static int update_setting(const struct setting *setting, const char *text)
{
	bool allow_unit = strstr(setting->attr.attr.name, "_bytes");
	u64 value;
	int err = rdg_parse_number(text, allow_unit, setting->min, setting->max, &value);

	if (!err)
		WRITE_ONCE(*setting->value, value);
	return err;
}

static ssize_t setting_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n",
			  READ_ONCE(*container_of(attr, struct setting, attr)->value));
}

static ssize_t setting_store(struct kobject *kobj, struct kobj_attribute *attr, const char *text,
			     size_t len)
{
	int err;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	err = update_setting(container_of(attr, struct setting, attr), text);
	if (err)
		return err;
	return len;
}

static int setting_param_set(const char *text, const struct kernel_param *param)
{
	return update_setting(param->arg, text);
}

static const struct kernel_param_ops setting_param_ops = { .set = setting_param_set };

#define SETTING(name, field, min_value, max_value)				\
	static struct setting setting_##name = {				\
		__ATTR(name, 0644, setting_show, setting_store),		\
		&rdg_settings.field, (min_value), (max_value),			\
	};									\
	module_param_cb(name, &setting_param_ops, &setting_##name, 0)

SETTING(peer_timeout_ms, proto.peer_timeout_ms, 100, DAY_MS);
SETTING(heartbeat_ms, proto.heartbeat_ms, 5, 60000);
SETTING(dead_ms, proto.dead_ms, 100, DAY_MS);
SETTING(idle_ms, proto.idle_ms, 100, DAY_MS);
SETTING(eager_frames, proto.eager_frames, 1, 256);
SETTING(coalesce_us, proto.coalesce_us, 0, 1000);
SETTING(inflight_frames, proto.inflight_frames, 1, 256);
SETTING(receive_frames, proto.receive_frames, RDG_MIN_CREDITS, RDG_MAX_CREDITS);
SETTING(transfer_bytes, proto.transfer_bytes, 0, RDG_CHANNELS * RDG_MAX_CHUNK);
SETTING(port_bytes, proto.port_bytes, SZ_4K, SZ_64M);
SETTING(linger_ms, linger_ms, 0, DAY_MS);
SETTING(linger_bytes, linger_bytes, 0, SZ_2G);
SETTING(max_peers, max_peers, 1, SZ_1M);
SETTING(max_flows, max_flows, 1, SZ_1G);
SETTING(max_lanes, max_lanes, 1, RDG_LANES);
SETTING(lane_rate_bytes, lane_rate_bytes, SZ_4K, SZ_2G);
SETTING(ring_bytes, ring_bytes, 0, SZ_2G);
SETTING(frame_bytes, frame_bytes, RDG_MIN_FRAME, SZ_256K);
SETTING(copy_bytes, copy_bytes, 0, SZ_1M);
SETTING(sndbuf_bytes, sndbuf_bytes, SZ_4K, SZ_1G);
SETTING(rcvbuf_bytes, rcvbuf_bytes, SZ_4K, SZ_1G);
SETTING(ack_timeout, proto.ack_timeout, 8, 22);

static ssize_t allow_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return rdg_allowlist_show(page);
}

static ssize_t allow_store(struct kobject *kobj, struct kobj_attribute *attr, const char *text,
			   size_t len)
{
	int err;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	err = rdg_allowlist_set(text);
	if (err)
		return err;
	return len;
}

static int allow_param_set(const char *text, const struct kernel_param *param)
{
	return rdg_allowlist_set(text);
}

static void allow_param_free(void *unused)
{
	rdg_allowlist_exit();
}

static struct kobj_attribute allow_attr = __ATTR_RW(allow);
static const struct kernel_param_ops allow_param_ops = {
	.set = allow_param_set,
	.free = allow_param_free,
};

module_param_cb(allow, &allow_param_ops, NULL, 0);

static struct attribute *settings_attrs[] = {
	&setting_peer_timeout_ms.attr.attr,
	&setting_heartbeat_ms.attr.attr,
	&setting_dead_ms.attr.attr,
	&setting_idle_ms.attr.attr,
	&setting_eager_frames.attr.attr,
	&setting_coalesce_us.attr.attr,
	&setting_inflight_frames.attr.attr,
	&setting_receive_frames.attr.attr,
	&setting_transfer_bytes.attr.attr,
	&setting_port_bytes.attr.attr,
	&setting_linger_ms.attr.attr,
	&setting_linger_bytes.attr.attr,
	&setting_max_peers.attr.attr,
	&setting_max_flows.attr.attr,
	&setting_max_lanes.attr.attr,
	&setting_lane_rate_bytes.attr.attr,
	&setting_ring_bytes.attr.attr,
	&setting_frame_bytes.attr.attr,
	&setting_copy_bytes.attr.attr,
	&setting_sndbuf_bytes.attr.attr,
	&setting_rcvbuf_bytes.attr.attr,
	&setting_ack_timeout.attr.attr,
	&allow_attr.attr,
	NULL
};

static struct kobj_attribute stat_files[RDG_NR_STATS];
static struct attribute *stats_attrs[RDG_NR_STATS + 1];

static ssize_t stat_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%llu\n", rdg_stat_read(attr - stat_files));
}

static const struct attribute_group settings_group = { .attrs = settings_attrs };
static const struct attribute_group stats_group = { .name = "stats", .attrs = stats_attrs };
static const struct attribute_group *groups[] = { &settings_group, &stats_group, NULL };
static struct kobject *directory;

/**
 * rdg_sysfs_init() - Create /sys/kernel/rdgram and its files.
 *
 * Context: Process context. May sleep.
 * Return: 0, or a negative errno.
 */
int rdg_sysfs_init(void)
{
	int err, i;

	for (i = 0; i < RDG_NR_STATS; i++) {
		stat_files[i].attr = (struct attribute){ .name = rdg_stat_names[i], .mode = 0444 };
		stat_files[i].show = stat_show;
		stats_attrs[i] = &stat_files[i].attr;
	}
	directory = kobject_create_and_add("rdgram", kernel_kobj);
	if (!directory)
		return -ENOMEM;
	err = rdg_class_sysfs_add(directory);
	if (!err)
		err = sysfs_create_groups(directory, groups);
	if (err) {
		rdg_class_sysfs_remove();
		kobject_put(directory);
	}
	return err;
}

/**
 * rdg_sysfs_exit() - Remove /sys/kernel/rdgram and its files.
 *
 * Context: Process context. May sleep.
 */
void rdg_sysfs_exit(void)
{
	rdg_class_sysfs_remove();
	sysfs_remove_groups(directory, groups);
	kobject_put(directory);
}
