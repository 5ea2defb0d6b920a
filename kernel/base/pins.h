/* SPDX-License-Identifier: GPL-2.0 */
/* Pinned user memory, for remote operations, regions and zero-copy sends. */
#ifndef RDG_BASE_PINS_H
#define RDG_BASE_PINS_H

#include <linux/bvec.h>
#include <linux/rds.h>
#include <linux/skbuff.h>

enum rdg_pins_usage {
	RDG_PINS_SOURCE,		/* an operation's local memory, which is read */
	RDG_PINS_SINK,			/* an operation's local memory, which is written */
	RDG_PINS_REGION,
	RDG_PINS_READ_ONLY_REGION,
	RDG_PINS_ZEROCOPY,		/* page references for MSG_ZEROCOPY */
};

/**
 * struct rdg_pins - A set of pinned user pages.
 * @refs: The reference count. The last reference unpins the pages and frees the set.
 * @usage: Determines how the pages are pinned and released.
 * @is_single_range: The memory is virtually contiguous, so an offset gives the index in @pages.
 * @len: The total length in bytes.
 * @memlock_charge: The charge against RLIMIT_MEMLOCK.
 * @ubuf: For RDG_PINS_ZEROCOPY, is notified when the pages are released.
 * @cursor_index: The entry of @pages that was accessed last.
 * @cursor_offset: The byte offset at which that entry starts.
 * @unpin_work: Releases the pages if that may have to sleep.
 * @nr_pages: The number of entries in @pages.
 * @pages: One entry for each page.
 *
 * There is no lock. Only the cursor changes after creation, so a set with several ranges must
 * have one reader at a time. A single range does not use the cursor, and may be shared.
 */
struct rdg_pins {
	refcount_t refs;
	enum rdg_pins_usage usage;
	bool is_single_range;
	u64 len;
	struct mmpin memlock_charge;
	struct ubuf_info *ubuf;
	u32 cursor_index;
	u64 cursor_offset;
	struct work_struct unpin_work;
	u32 nr_pages;
	struct bio_vec pages[];
};

struct rdg_pins *rdg_pins_create_from_ranges(const struct rds_iovec *ranges, u32 nr_ranges,
					     enum rdg_pins_usage usage);
struct rdg_pins *rdg_pins_create_from_iter(struct iov_iter *from, struct ubuf_info *ubuf);
struct bio_vec rdg_pins_get_fragment(struct rdg_pins *pins, u64 offset, u64 max_len);
void rdg_pins_free(struct rdg_pins *pins);
void rdg_pins_put(struct rdg_pins *pins);

#endif
