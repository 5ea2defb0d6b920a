// SPDX-License-Identifier: GPL-2.0
/* The lab's files in /sys/class/infiniband/DEVICE. */
#include "driver.h"

static struct emu_device *get_emu_device(struct device *dev)
{
	return rdma_device_to_drv_device(dev, struct emu_device, ib);
}

/* The payload bytes that the port has transmitted. */
static ssize_t tx_bytes_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%llu\n", READ_ONCE(get_emu_device(dev)->shared->tx_bytes));
}
static DEVICE_ATTR_RO(tx_bytes);

/* @text is "DELAY_US LOSS_PER_MILLION BYTES_PER_SECOND". */
static int parse_impairment(const char *text, struct emu_impairment *impairment)
{
	int count;
	char **words = argv_split(GFP_KERNEL, text, &count);
	bool is_valid;

	if (!words)
		return -ENOMEM;
	is_valid = count == 3 && !kstrtou32(words[0], 10, &impairment->delay_us) &&
		   !kstrtou32(words[1], 10, &impairment->loss) &&
		   !kstrtou64(words[2], 10, &impairment->bytes_per_second);
	argv_free(words);
	return is_valid && impairment->loss <= EMU_LOSS_SCALE ? 0 : -EINVAL;
}

static ssize_t impairment_store(struct device *dev, struct device_attribute *attr,
				const char *text, size_t length)
{
	struct emu_command command = { .type = EMU_SET_IMPAIRMENT };
	int err = parse_impairment(text, &command.impairment);

	if (err)
		return err;
	err = emu_execute(get_emu_device(dev), &command);
	return err ? err : length;
}
static DEVICE_ATTR_WO(impairment);

static struct attribute *attributes[] = {
	&dev_attr_tx_bytes.attr,
	&dev_attr_impairment.attr,
	NULL
};

static const struct attribute_group attribute_group = { .attrs = attributes };

const struct ib_device_ops emu_sysfs_ops = {
	.device_group = &attribute_group,
};
