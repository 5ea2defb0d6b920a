// SPDX-License-Identifier: GPL-2.0
/* The xarray interface, implemented as an array of entries sorted by index. */
#include "compat/env.h"

void xa_init_flags(struct xarray *xa, int flags)
{
	*xa = (struct xarray){};
}

void xa_destroy(struct xarray *xa)
{
	kfree(xa->entries);
	xa_init_flags(xa, 0);
}

/* Return the number of entries whose index is below @index. */
static u32 find_lower_bound(const struct xarray *xa, unsigned long index)
{
	u32 low = 0, high = xa->count;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (xa->entries[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *xa_first_from(const struct xarray *xa, unsigned long *index)
{
	u32 entry_index = find_lower_bound(xa, *index);

	if (entry_index == xa->count)
		return NULL;
	*index = xa->entries[entry_index].index;
	return xa->entries[entry_index].value;
}

void *xa_load(const struct xarray *xa, unsigned long index)
{
	unsigned long found = index;
	void *value = xa_first_from(xa, &found);

	return found == index ? value : NULL;
}

static bool grow_array(struct xarray *xa, int flags)
{
	u32 capacity = 2 * xa->capacity + 1;
	struct xa_entry *entries = kzalloc(capacity * sizeof(*entries), flags);

	if (!entries)
		return false;
	if (xa->count)
		memcpy(entries, xa->entries, xa->count * sizeof(*entries));
	kfree(xa->entries);
	xa->entries = entries;
	xa->capacity = capacity;
	return true;
}

int xa_insert(struct xarray *xa, unsigned long index, void *value, int flags)
{
	u32 entry_index = find_lower_bound(xa, index);

	if (xa_load(xa, index))
		return -EBUSY;
	if (xa->count == xa->capacity && !grow_array(xa, flags))
		return -ENOMEM;
	memmove(xa->entries + entry_index + 1, xa->entries + entry_index,
		(xa->count++ - entry_index) * sizeof(*xa->entries));
	xa->entries[entry_index] = (struct xa_entry){ index, value };
	return 0;
}

int xa_alloc(struct xarray *xa, u32 *index, void *value, struct xa_limit limit, int flags)
{
	u32 entry_index = find_lower_bound(xa, limit.first);

	for (*index = limit.first;
	     entry_index < xa->count && xa->entries[entry_index].index == *index; entry_index++)
		++*index;
	return *index > limit.last ? -EBUSY : xa_insert(xa, *index, value, flags);
}

void xa_erase(struct xarray *xa, unsigned long index)
{
	u32 entry_index = find_lower_bound(xa, index);

	require(xa_load(xa, index), "%s() on empty index %lu", __func__, index);
	memmove(xa->entries + entry_index, xa->entries + entry_index + 1,
		(--xa->count - entry_index) * sizeof(*xa->entries));
}
