/* SPDX-License-Identifier: GPL-2.0 */
/* The subset of the kernel's xarray interface that the protocol uses, on a sorted array. */
#ifndef RDG_COMPAT_XARRAY_H
#define RDG_COMPAT_XARRAY_H

struct xa_entry {
	unsigned long index;
	void *value;
};

struct xarray {
	struct xa_entry *entries;
	u32 count;
	u32 capacity;
};

struct xa_limit {
	u32 first;
	u32 last;
};

#define XA_FLAGS_ALLOC		1
#define XA_LIMIT(first, last)	((struct xa_limit){ first, last })

#define xa_for_each(xa, index, entry) \
	for ((index) = 0; ((entry) = xa_first_from(xa, &(index))); (index)++)

void xa_init_flags(struct xarray *xa, int flags);
void xa_destroy(struct xarray *xa);
void *xa_first_from(const struct xarray *xa, unsigned long *index);
void *xa_load(const struct xarray *xa, unsigned long index);
int xa_insert(struct xarray *xa, unsigned long index, void *value, int flags);
int xa_alloc(struct xarray *xa, u32 *index, void *value, struct xa_limit limit, int flags);
void xa_erase(struct xarray *xa, unsigned long index);

#endif
