// SPDX-License-Identifier: GPL-2.0
/* The settings of each traffic class, in /sys/kernel/rdgram/classes/<id>. */
#include <linux/capability.h>
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "admin/admin.h"
#include "base/settings.h"
#include "socket/qos.h"

#define MIN_RATE	1000
#define MAX_RATE	BIT_ULL(40)

static struct kobject *classes_kobj;
static struct kobject *class_kobjs[RDG_CLASSES];

/* The name of a class's directory is its ID, which has one digit. */
static int get_class_id(const struct kobject *kobj)
{
	return kobject_name(kobj)[0] - '0';
}

static struct rdg_class *get_class(const struct kobject *kobj)
{
	return &rdg_classes.class[get_class_id(kobj)];
}

static void reclassify_peers(void)
{
	struct rdg_peer *peer;

	rdg_for_each_peer(peer) {
		if (rdg_peer_lock(peer))
			rdg_assoc_reclassify(&peer->assoc);
		rdg_peer_transmit(peer);
		rdg_peer_unlock(peer);
	}
}

static ssize_t tos_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(get_class(kobj)->tos));
}

/* Accepts decimal, or hexadecimal with the prefix 0x. */
static ssize_t tos_store(struct kobject *kobj, struct kobj_attribute *attr, const char *text,
			 size_t len)
{
	u8 tos;
	int err = kstrtou8(text, strncasecmp(text, "0x", 2) ? 10 : 16, &tos);

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	if (err)
		return err;
	WRITE_ONCE(get_class(kobj)->tos, tos);
	reclassify_peers();
	return len;
}

static ssize_t weight_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(get_class(kobj)->weight));
}

static ssize_t weight_store(struct kobject *kobj, struct kobj_attribute *attr, const char *text,
			    size_t len)
{
	u64 weight;
	int err = rdg_parse_number(text, false, 1, RDG_MAX_WEIGHT, &weight);

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	if (err)
		return err;
	WRITE_ONCE(get_class(kobj)->weight, weight);
	return len;
}

static ssize_t max_rate_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return sysfs_emit(page, "%llu\n", READ_ONCE(get_class(kobj)->max_rate));
}

static ssize_t max_rate_store(struct kobject *kobj, struct kobj_attribute *attr, const char *text,
			      size_t len)
{
	u64 rate;
	int err = rdg_parse_number(text, true, 0, MAX_RATE, &rate);

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	if (err)
		return err;
	if (rate && rate < MIN_RATE)
		return -ERANGE;
	WRITE_ONCE(get_class(kobj)->max_rate, rate);
	reclassify_peers();
	return len;
}

static ssize_t group_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	kgid_t group = READ_ONCE(rdg_class_gids[get_class_id(kobj)]);

	if (!gid_valid(group))
		return sysfs_emit(page, "any\n");
	return sysfs_emit(page, "%u\n", from_kgid_munged(current_user_ns(), group));
}

/* Class 0 cannot be restricted, since it is the fallback for sockets that may use no other. */
static ssize_t group_store(struct kobject *kobj, struct kobj_attribute *attr, const char *text,
			   size_t len)
{
	kgid_t group = INVALID_GID;
	u64 gid;
	int err;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	if (!sysfs_streq(text, "any")) {
		err = rdg_parse_number(text, false, 0, U32_MAX - 1, &gid);
		if (err)
			return err;
		group = make_kgid(current_user_ns(), gid);
		if (!gid_valid(group) || !get_class_id(kobj))
			return -EINVAL;
	}
	WRITE_ONCE(rdg_class_gids[get_class_id(kobj)], group);
	rdg_qos_revalidate_classes();
	return len;
}

static struct kobj_attribute tos_attr = __ATTR_RW(tos);
static struct kobj_attribute weight_attr = __ATTR_RW(weight);
static struct kobj_attribute max_rate_attr = __ATTR_RW(max_rate);
static struct kobj_attribute group_attr = __ATTR_RW(group);

static struct attribute *class_attrs[] = {
	&tos_attr.attr, &weight_attr.attr, &max_rate_attr.attr, &group_attr.attr, NULL
};

static const struct attribute_group class_group = { .attrs = class_attrs };

/* After a failure, the caller removes the partial state with rdg_class_sysfs_remove(). */
int rdg_class_sysfs_add(struct kobject *root)
{
	int err = 0, i;

	classes_kobj = kobject_create_and_add("classes", root);
	if (!classes_kobj)
		return -ENOMEM;
	for (i = 0; i < RDG_CLASSES && !err; i++) {
		class_kobjs[i] = kobject_create_and_add((char[]){ '0' + i, 0 }, classes_kobj);
		err = class_kobjs[i] ? sysfs_create_group(class_kobjs[i], &class_group) : -ENOMEM;
	}
	return err;
}

void rdg_class_sysfs_remove(void)
{
	int i;

	for (i = 0; i < RDG_CLASSES; i++)
		kobject_put(class_kobjs[i]);
	kobject_put(classes_kobj);
}
