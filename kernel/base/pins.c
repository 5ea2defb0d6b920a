// SPDX-License-Identifier: GPL-2.0
/* Pinning user memory for a device, and charging it to RLIMIT_MEMLOCK. */
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/uio.h>

#include "base/pins.h"
#include "base/stats.h"
#include "base/workqueue.h"

#define PIN_BATCH_PAGES		32
#define MAX_PAGES		(INT_MAX / sizeof(struct bio_vec) - PAGE_SIZE)
/* The default for the longest DMA segment of a device. */
#define MAX_FRAGMENT_BYTES	SZ_64K
/* Maximum number of pages to unpin in atomic context. Larger sets go to rdg_release_wq. */
#define MAX_ATOMIC_UNPIN_PAGES	1024

static struct rdg_pins *alloc_pins(size_t nr_pages, enum rdg_pins_usage usage)
{
	struct rdg_pins *pins = kvmalloc(struct_size(pins, pages, nr_pages),
					 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!pins)
		return NULL;
	rdg_stat_inc(RDG_STAT_ALLOCATIONS);
	*pins = (struct rdg_pins){ .usage = usage };
	refcount_set(&pins->refs, 1);
	return pins;
}

/* Append the @pages that hold @len bytes from @offset in the first, and take their references. */
static void append_pages(struct rdg_pins *pins, struct page **pages, size_t offset, size_t len)
{
	u32 old_nr_pages = pins->nr_pages;

	pins->len += len;
	while (len) {
		u32 fragment_len = min_t(size_t, len, PAGE_SIZE - offset);

		pins->pages[pins->nr_pages++] = (struct bio_vec){
			.bv_page = *pages++, .bv_len = fragment_len, .bv_offset = offset,
		};
		len -= fragment_len;
		offset = 0;
	}
	rdg_stat_add(RDG_STAT_LIVE_PINNED_PAGES, pins->nr_pages - old_nr_pages);
}

/*
 * Pin up to @nr_pages at @addr, and return their number or a negative errno.
 *
 * An operation may wait a long time for an unreachable host, so like a region it uses
 * FOLL_LONGTERM. Unlike a region it falls back to a short-term pin, which is the only kind that
 * a shared file mapping allows.
 *
 * A read-only region is pinned for writing if its mapping allows. Linux 6.1 would otherwise pin
 * the zero page, and the process's later writes would go to a copy.
 */
static int pin_batch(const struct rdg_pins *pins, unsigned long addr, int nr_pages,
		     struct page **pages)
{
	unsigned int flags = pins->usage == RDG_PINS_SOURCE ? 0 : FOLL_WRITE;
	int result = pin_user_pages_fast(addr, nr_pages, flags | FOLL_LONGTERM, pages);

	if ((result != -EFAULT && result != -EOPNOTSUPP) || pins->usage == RDG_PINS_REGION)
		return result;
	if (pins->usage == RDG_PINS_READ_ONLY_REGION)
		return pin_user_pages_fast(addr, 1, FOLL_LONGTERM, pages);
	return pin_user_pages_fast(addr, nr_pages, flags, pages);
}

static int pin_range(struct rdg_pins *pins, unsigned long addr, size_t len)
{
	struct page *pages[PIN_BATCH_PAGES];

	while (len) {
		size_t offset = offset_in_page(addr), batch_len;
		int nr_pages = min_t(size_t, DIV_ROUND_UP(offset + len, PAGE_SIZE),
				     PIN_BATCH_PAGES);

		nr_pages = pin_batch(pins, addr - offset, nr_pages, pages);
		if (nr_pages <= 0)
			return nr_pages ?: -EFAULT;
		batch_len = min_t(size_t, len, nr_pages * PAGE_SIZE - offset);
		append_pages(pins, pages, offset, batch_len);
		addr += batch_len;
		len -= batch_len;
		if (len)
			cond_resched();
	}
	return 0;
}

/* Validate @ranges, and return the number of pages that they span or a negative errno. */
static long count_pages(const struct rds_iovec *ranges, u32 nr_ranges)
{
	u64 nr_pages = 0, end;
	u32 i;

	for (i = 0; i < nr_ranges; i++) {
		if (!ranges[i].bytes || check_add_overflow(ranges[i].addr, ranges[i].bytes, &end))
			return -EINVAL;
		if (end > ULONG_MAX || !access_ok(u64_to_user_ptr(ranges[i].addr), ranges[i].bytes))
			return -EFAULT;
		nr_pages += ((end - 1) >> PAGE_SHIFT) - (ranges[i].addr >> PAGE_SHIFT) + 1;
	}
	return nr_pages > min_t(u64, MAX_PAGES, totalram_pages()) ? -ENOMEM : nr_pages;
}

/* mm_account_pinned_pages() adds two pages for unaligned ends, which @nr_pages includes. */
static int charge_pages(struct mmpin *charge, size_t nr_pages)
{
	return mm_account_pinned_pages(charge, nr_pages > 2 ? (nr_pages - 2) << PAGE_SHIFT : 1);
}

/**
 * rdg_pins_create_from_ranges() - Pin ranges of the current process's memory.
 * @ranges: The ranges, none of which may be empty.
 * @nr_ranges: Their number.
 * @usage: What the pages are for.
 *
 * Context: May sleep.
 * Return: The set, with one reference, or an ERR_PTR(). As with mlock(), exceeding RLIMIT_MEMLOCK
 *	gives -ENOMEM.
 */
struct rdg_pins *rdg_pins_create_from_ranges(const struct rds_iovec *ranges, u32 nr_ranges,
					     enum rdg_pins_usage usage)
{
	long nr_pages = count_pages(ranges, nr_ranges);
	struct mmpin charge = {};
	struct rdg_pins *pins;
	int err = 0;
	u32 i;

	if (nr_pages < 0)
		return ERR_PTR(nr_pages);
	if (charge_pages(&charge, nr_pages))
		return ERR_PTR(-ENOMEM);
	pins = alloc_pins(nr_pages, usage);
	if (!pins) {
		mm_unaccount_pinned_pages(&charge);
		return ERR_PTR(-ENOMEM);
	}
	pins->memlock_charge = charge;
	pins->is_single_range = nr_ranges == 1;
	for (i = 0; i < nr_ranges && !err; i++)
		err = pin_range(pins, ranges[i].addr, ranges[i].bytes);
	if (!err)
		return pins;
	rdg_pins_free(pins);
	return ERR_PTR(err);
}

/*
 * Consume @from and take references to its pages, for a zero-copy send. @ubuf already holds the
 * RLIMIT_MEMLOCK charge, and is referenced until the pages are released.
 */
struct rdg_pins *rdg_pins_create_from_iter(struct iov_iter *from, struct ubuf_info *ubuf)
{
	struct rdg_pins *pins = alloc_pins(iov_iter_npages(from, INT_MAX), RDG_PINS_ZEROCOPY);
	struct page *pages[PIN_BATCH_PAGES];

	if (!pins)
		return ERR_PTR(-ENOMEM);
	while (iov_iter_count(from)) {
		size_t offset;
		ssize_t len = iov_iter_get_pages2(from, pages, iov_iter_count(from),
						  PIN_BATCH_PAGES, &offset);

		if (len <= 0) {
			rdg_pins_free(pins);
			return ERR_PTR(len ?: -EFAULT);
		}
		append_pages(pins, pages, offset, len);
	}
	net_zcopy_get(ubuf);
	pins->ubuf = ubuf;
	return pins;
}

/* Return the entry that contains @offset, and make @offset relative to that entry. */
static const struct bio_vec *find_page(struct rdg_pins *pins, u64 *offset)
{
	if (pins->is_single_range) {
		u64 from_page_start = *offset + pins->pages[0].bv_offset;
		const struct bio_vec *page = &pins->pages[from_page_start >> PAGE_SHIFT];

		*offset = offset_in_page(from_page_start) - page->bv_offset;
		return page;
	}
	while (*offset < pins->cursor_offset)
		pins->cursor_offset -= pins->pages[--pins->cursor_index].bv_len;
	while (*offset - pins->cursor_offset >= pins->pages[pins->cursor_index].bv_len)
		pins->cursor_offset += pins->pages[pins->cursor_index++].bv_len;
	*offset -= pins->cursor_offset;
	return &pins->pages[pins->cursor_index];
}

/* Return whether the entry after @page continues it in the same folio, and in the direct map. */
static bool is_continued(const struct rdg_pins *pins, const struct bio_vec *page)
{
	const struct bio_vec *next = page + 1;

	return next < pins->pages + pins->nr_pages && next->bv_page == page->bv_page + 1 &&
	       page->bv_offset + page->bv_len == PAGE_SIZE && !next->bv_offset &&
	       PageTail(next->bv_page) && !PageHighMem(next->bv_page);
}

/**
 * rdg_pins_get_fragment() - Get a contiguous part of pinned memory.
 * @pins: The set. Its cursor is updated unless it is a single range.
 * @offset: The byte offset, which must be below @pins->len.
 * @max_len: The maximum length of the fragment.
 *
 * Return: The fragment, which lies within one folio. It ends after @max_len bytes, or with a page
 *	or a range.
 */
struct bio_vec rdg_pins_get_fragment(struct rdg_pins *pins, u64 offset, u64 max_len)
{
	const struct bio_vec *page = find_page(pins, &offset);
	struct bio_vec fragment = {
		.bv_page = page->bv_page,
		.bv_offset = page->bv_offset + offset,
		.bv_len = page->bv_len - offset,
	};

	while (fragment.bv_len < max_len && fragment.bv_len + PAGE_SIZE <= MAX_FRAGMENT_BYTES &&
	       is_continued(pins, page))
		fragment.bv_len += (++page)->bv_len;
	fragment.bv_len = min_t(u64, fragment.bv_len, max_len);
	return fragment;
}

static bool is_writable(const struct rdg_pins *pins)
{
	return pins->usage == RDG_PINS_SINK || pins->usage == RDG_PINS_REGION;
}

static void unpin_and_free(struct rdg_pins *pins, bool may_sleep)
{
	u32 i;

	for (i = 0; i < pins->nr_pages; i++) {
		if (pins->usage == RDG_PINS_ZEROCOPY)
			put_page(pins->pages[i].bv_page);
		else
			unpin_user_pages_dirty_lock(&pins->pages[i].bv_page, 1,
						    may_sleep && is_writable(pins));
		if (may_sleep && !(i % MAX_ATOMIC_UNPIN_PAGES))
			cond_resched();
	}
	rdg_stat_add(RDG_STAT_LIVE_PINNED_PAGES, -(s64)pins->nr_pages);
	net_zcopy_put(pins->ubuf);
	kvfree(pins);
}

/**
 * rdg_pins_free() - Unpin and free a set immediately.
 * @pins: The set, to which the caller has the only reference.
 *
 * Context: May sleep.
 */
void rdg_pins_free(struct rdg_pins *pins)
{
	mm_unaccount_pinned_pages(&pins->memlock_charge);
	unpin_and_free(pins, true);
}

static void run_unpin_work(struct work_struct *work)
{
	unpin_and_free(container_of(work, struct rdg_pins, unpin_work), true);
}

/* Unpinning may sleep if the set is large, or if a page must be locked to be marked dirty. */
static bool should_defer_unpin(const struct rdg_pins *pins)
{
	u32 i;

	if (pins->nr_pages > MAX_ATOMIC_UNPIN_PAGES)
		return true;
	for (i = 0; i < pins->nr_pages && is_writable(pins); i++)
		if (!PageDirty(pins->pages[i].bv_page))
			return true;
	return false;
}

/**
 * rdg_pins_put() - Drop a reference to a set, and unpin it if that was the last.
 * @pins: The set.
 *
 * Context: Does not sleep. Unpinning is deferred to rdg_release_wq if necessary.
 */
void rdg_pins_put(struct rdg_pins *pins)
{
	if (!refcount_dec_and_test(&pins->refs))
		return;
	mm_unaccount_pinned_pages(&pins->memlock_charge);
	if (!should_defer_unpin(pins)) {
		unpin_and_free(pins, false);
		return;
	}
	INIT_WORK(&pins->unpin_work, run_unpin_work);
	queue_work(rdg_release_wq, &pins->unpin_work);
}
