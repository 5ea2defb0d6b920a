// SPDX-License-Identifier: GPL-2.0
/* Control commands, which run one at a time, and the numbers by which they name objects. */
#include <linux/delay.h>

#include "driver.h"

#define DOORBELL_REGISTER	12
#define DOORBELL_PEER_SHIFT	16
#define SLOW_COMMAND_US		1000

void emu_ring_doorbell(struct emu_device *device)
{
	writel(EMU_ADAPTER_PEER << DOORBELL_PEER_SHIFT, device->registers + DOORBELL_REGISTER);
}

static bool is_idle(const struct emu_shared *shared)
{
	/* Pairs with the adapter's release, which follows its write of command_result. */
	return smp_load_acquire(&shared->completed_sequence) == shared->command_sequence;
}

static int submit_and_wait(struct emu_device *device, const struct emu_command *command)
{
	struct emu_shared *shared = device->shared;

	lockdep_assert_held(&device->command_lock);
	/* An earlier command timed out, and the adapter may still read it. */
	if (!is_idle(shared))
		return -EIO;
	if (READ_ONCE(emu_profiles.slow_commands))
		fsleep(SLOW_COMMAND_US);
	shared->command = *command;
	/* Publishes the command to the adapter. */
	smp_store_release(&shared->command_sequence, shared->command_sequence + 1);
	emu_ring_doorbell(device);
	if (wait_event_timeout(device->command_wait, is_idle(shared), EMU_TIMEOUT_SECONDS * HZ))
		return shared->command_result;
	dev_WARN(&device->pci->dev, "command %u timed out after %d s\n", command->type,
		 EMU_TIMEOUT_SECONDS);
	return -ETIMEDOUT;
}

/* Have the adapter execute @command, and return its result. Sleeps. */
int emu_execute(struct emu_device *device, const struct emu_command *command)
{
	int err;

	mutex_lock(&device->command_lock);
	err = submit_and_wait(device, command);
	mutex_unlock(&device->command_lock);
	return err;
}

int emu_execute_simple(struct emu_device *device, enum emu_command_type type, u32 number)
{
	struct emu_command command = { .type = type, .number = number };

	return emu_execute(device, &command);
}

/*
 * Insert @object in @table, and set *@number. Allocation is cyclic, so that stale events,
 * completions and keys do not match a new object. QP numbers 0 and 1 are reserved.
 */
int emu_allocate_number(struct emu_table *table, void *object, u32 *number)
{
	int err = xa_alloc_cyclic(&table->array, number, object,
				  XA_LIMIT(EMU_GSI_QP + 1, EMU_MAX_OBJECTS - 1),
				  &table->next_number, GFP_KERNEL);

	return min(err, 0);
}
