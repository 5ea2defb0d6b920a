// SPDX-License-Identifier: GPL-2.0
/* Allocating, filling, reading, cloning and freeing datagram buffers. */
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "base/buf.h"
#include "base/stats.h"
#include "proto/env.h"

/**
 * rdg_buf_alloc() - Allocate a buffer with an uninitialized payload.
 * @pool: The pool to take memory from, or NULL.
 * @len: The payload length in bytes.
 * @gfp: The allocation flags.
 *
 * A payload above RDG_BUF_INLINE_MAX is stored in pages, which are allocated as it is filled.
 *
 * Return: The buffer, or NULL.
 */
struct rdg_buf *rdg_buf_alloc(struct rdg_pool *pool, u32 len, gfp_t gfp)
{
	bool is_paged = len > RDG_BUF_INLINE_MAX;
	size_t size = is_paged ? 0 : offsetof(struct rdg_buf, data) + len;
	unsigned int size_class = rdg_pool_get_class(max(size, sizeof(struct rdg_buf)));
	struct rdg_buf *buf = rdg_pool_alloc(pool, size_class, gfp);

	if (!buf)
		return NULL;
	memset(buf, 0, offsetof(struct rdg_buf, data));
	buf->msg.len = len;
	buf->pool = pool;
	buf->size_class = size_class;
	if (is_paged) {
		buf->kind = RDG_BUF_PAGED;
		buf->pages = (struct rdg_fragment_list){};
	}
	rdg_stat_inc(RDG_STAT_LIVE_BUFFERS);
	return buf;
}

/**
 * rdg_buf_clone() - Allocate a buffer that shares another's payload.
 * @buf: A completely filled buffer, not RDG_BUF_ZEROCOPY. Its payload must not change afterwards.
 * @pool: The pool to take the clone from, or NULL.
 * @gfp: The allocation flags.
 *
 * Return: The clone, or NULL.
 */
struct rdg_buf *rdg_buf_clone(struct rdg_buf *buf, struct rdg_pool *pool, gfp_t gfp)
{
	struct rdg_buf *original = rdg_buf_get_original(buf), *clone = rdg_buf_alloc(pool, 0, gfp);

	if (!clone)
		return NULL;
	if (!original->is_cloned) {
		original->is_cloned = true;
		refcount_set(&original->clone_refs, 1);
	}
	refcount_inc(&original->clone_refs);
	clone->kind = RDG_BUF_CLONE;
	clone->clone = (struct rdg_clone_info){ .original = original };
	clone->msg.len = buf->msg.len;
	clone->msg.segment_len = buf->msg.segment_len;
	clone->msg.has_cookie_header = buf->msg.has_cookie_header;
	clone->addr = buf->addr;
	clone->local_ip = buf->local_ip;
	return clone;
}

/**
 * rdg_buf_free_payload() - Release a buffer's payload, and make it RDG_BUF_HEADER_ONLY.
 * @buf: The buffer. No clone may refer to it.
 */
void rdg_buf_free_payload(struct rdg_buf *buf)
{
	struct rdg_fragment *fragment, *next;

	if (buf->kind == RDG_BUF_PAGED) {
		for (fragment = buf->pages.first; fragment; fragment = next) {
			next = fragment->next;
			rdg_fragment_free(buf->pool, fragment);
		}
	} else if (buf->kind == RDG_BUF_ZEROCOPY) {
		rdg_pins_put(buf->pins);
	} else if (buf->kind == RDG_BUF_CLONE) {
		struct rdg_buf_account *account = buf->clone.account;

		rdg_buf_free(buf->clone.original);
		if (account)
			account->uncharge(account, rdg_msg_truesize(buf->msg.len));
	}
	buf->kind = RDG_BUF_HEADER_ONLY;
}

/**
 * rdg_buf_free() - Free a buffer and its payload.
 * @buf: The buffer. If it has clones, it is freed with the last of them.
 *
 * Context: Does not sleep.
 */
void rdg_buf_free(struct rdg_buf *buf)
{
	if (buf->is_cloned && !refcount_dec_and_test(&buf->clone_refs))
		return;
	if (buf->kind != RDG_BUF_INLINE)
		rdg_buf_free_payload(buf);
	rdg_pool_free(buf->pool, buf, buf->size_class);
	rdg_stat_dec(RDG_STAT_LIVE_BUFFERS);
}

/**
 * rdg_buf_free_list() - Free every buffer on a list.
 * @bufs: The list, linked through msg.node. It is empty on return.
 */
void rdg_buf_free_list(struct list_head *bufs)
{
	struct rdg_buf *buf, *next;

	list_for_each_entry_safe(buf, next, bufs, msg.node)
		rdg_buf_free(buf);
	INIT_LIST_HEAD(bufs);
}

void rdg_env_msg_free(struct rdg_msg *msg)
{
	rdg_buf_free(rdg_msg_to_buf(msg));
}

/* Returns false if @fragment is NULL. */
static bool add_fragment(struct rdg_buf *buf, struct rdg_fragment *fragment)
{
	struct rdg_fragment_list *list = &buf->pages;

	if (!fragment)
		return false;
	fragment->next = NULL;
	if (list->last)
		list->last->next = fragment;
	else
		list->first = fragment;
	list->last = fragment;
	list->capacity += fragment->len;
	return true;
}

/*
 * Append one page to @buf. A high order is only an optimization, so it is tried without direct
 * reclaim, with order 0 as the fallback.
 */
static bool add_page(struct rdg_buf *buf, gfp_t gfp)
{
	unsigned int order = min(get_order(buf->msg.len - buf->pages.capacity), RDG_POOL_MAX_ORDER);
	gfp_t optional_gfp = (gfp & ~__GFP_DIRECT_RECLAIM) | __GFP_NOWARN;

	return (order && add_fragment(buf, rdg_fragment_alloc(buf->pool, order, optional_gfp))) ||
	       add_fragment(buf, rdg_fragment_alloc(buf->pool, 0, gfp));
}

/**
 * rdg_buf_alloc_pages() - Allocate all of a buffer's pages, so that filling it cannot fail.
 * @buf: The buffer. Nothing is done unless it is RDG_BUF_PAGED.
 * @gfp: The allocation flags.
 *
 * Context: May sleep.
 * Return: False if an allocation failed.
 */
bool rdg_buf_alloc_pages(struct rdg_buf *buf, gfp_t gfp)
{
	while (buf->kind == RDG_BUF_PAGED && buf->pages.capacity < buf->msg.len) {
		if (!add_page(buf, gfp))
			return false;
		cond_resched();
	}
	return true;
}

/**
 * rdg_buf_get_fragment() - Get a contiguous part of a payload that is stored in pages.
 * @buf: The buffer, whose cursor is updated. Its payload must not be inline.
 * @offset: The offset in the payload. Its page must already be allocated.
 * @max_len: The maximum length of the fragment.
 *
 * Return: The fragment, which ends where the contiguous memory does, or after @max_len bytes.
 */
struct bio_vec rdg_buf_get_fragment(struct rdg_buf *buf, u32 offset, u32 max_len)
{
	struct rdg_fragment_cursor *cursor = buf->kind == RDG_BUF_CLONE ? &buf->clone.cursor :
									  &buf->pages.cursor;

	if (buf->kind == RDG_BUF_ZEROCOPY)
		return rdg_pins_get_fragment(buf->pins, offset, max_len);
	if (!cursor->fragment || offset < cursor->offset) {
		cursor->fragment = rdg_buf_get_original(buf)->pages.first;
		cursor->offset = 0;
	}
	while (offset - cursor->offset >= cursor->fragment->len) {
		cursor->offset += cursor->fragment->len;
		cursor->fragment = cursor->fragment->next;
	}
	offset -= cursor->offset;
	return (struct bio_vec){
		.bv_page = cursor->fragment->page,
		.bv_offset = cursor->fragment->offset + offset,
		.bv_len = min(max_len, cursor->fragment->len - offset),
	};
}

/* Return the address of the byte at @offset, and reduce @len to the contiguous length there. */
static inline u8 *get_contiguous(struct rdg_buf *buf, u32 offset, u32 *len)
{
	u8 *data = rdg_buf_get_inline_data(buf);
	struct bio_vec fragment;

	if (data)
		return data + offset;
	fragment = rdg_buf_get_fragment(buf, offset, *len);
	*len = fragment.bv_len;
	return page_address(fragment.bv_page) + fragment.bv_offset;
}

/*
 * As get_contiguous(), for the first unfilled byte. Adds a page if @offset needs one, and
 * returns NULL if that fails.
 */
static inline u8 *get_contiguous_for_write(struct rdg_buf *buf, u32 offset, u32 *len, gfp_t gfp)
{
	if (buf->kind == RDG_BUF_PAGED && offset == buf->pages.capacity && !add_page(buf, gfp))
		return NULL;
	return get_contiguous(buf, offset, len);
}

/**
 * rdg_buf_append() - Copy data to the end of a partly filled buffer.
 * @buf: The buffer.
 * @offset: The number of bytes that are already filled.
 * @data: The source.
 * @len: The number of bytes to copy.
 * @gfp: The flags for allocating pages.
 *
 * Return: False if a page allocation failed.
 */
bool rdg_buf_append(struct rdg_buf *buf, u32 offset, const u8 *data, u32 len, gfp_t gfp)
{
	while (len) {
		u32 fragment_len = len;
		u8 *to = get_contiguous_for_write(buf, offset, &fragment_len, gfp);

		if (!to)
			return false;
		memcpy(to, data, fragment_len);
		rdg_stat_add(RDG_STAT_COPIED_BYTES, fragment_len);
		offset += fragment_len;
		data += fragment_len;
		len -= fragment_len;
	}
	return true;
}

/**
 * rdg_buf_append_shared() - Add data to the end of a partly filled buffer, by reference.
 * @buf: An RDG_BUF_PAGED buffer from the pool of @shared.
 * @offset: The number of bytes that are already filled.
 * @data: The data, which is in @shared.
 * @len: Its length in bytes. As much as fits in the pages that @buf already has is copied.
 * @shared: The page.
 * @gfp: The flags for allocating a fragment.
 *
 * Return: False if that allocation failed.
 */
bool rdg_buf_append_shared(struct rdg_buf *buf, u32 offset, const u8 *data, u32 len,
			   struct rdg_shared_page *shared, gfp_t gfp)
{
	u32 copy_len = min(len, buf->pages.capacity - offset);

	rdg_buf_append(buf, offset, data, copy_len, gfp);
	return copy_len == len ||
	       add_fragment(buf, rdg_fragment_share(shared, data + copy_len, len - copy_len, gfp));
}

static int write_cookie_header(struct rdg_buf *buf, const struct rdg_wire_cookie_header *header)
{
	u32 len = sizeof(*header);
	u8 *to = get_contiguous_for_write(buf, 0, &len, GFP_KERNEL_ACCOUNT);

	if (!to)
		return -ENOMEM;
	memcpy(to, header, sizeof(*header));
	return 0;
}

static int fill_from_iter(struct rdg_buf *buf, struct iov_iter *from)
{
	u32 offset, fragment_len;

	for (offset = rdg_buf_get_user_offset(buf); offset < buf->msg.len; offset += fragment_len) {
		u8 *to;

		if (offset)
			cond_resched();
		fragment_len = buf->msg.len - offset;
		to = get_contiguous_for_write(buf, offset, &fragment_len, GFP_KERNEL_ACCOUNT);
		if (!to)
			return -ENOMEM;
		if (!copy_from_iter_full(to, fragment_len, from))
			return -EFAULT;
	}
	return 0;
}

/**
 * rdg_buf_create_from_iter() - Allocate a buffer and copy a user's data into it.
 * @pool: The pool to take memory from, or NULL. Its cgroup must be the caller's.
 * @from: The data. All of it is consumed, or after a failure possibly a part.
 * @cookie_header: A header to put before the data, or NULL.
 * @capacity: The length that the payload may grow to, up to RDG_BUF_INLINE_MAX, or 0.
 *
 * Context: May sleep.
 * Return: The buffer, or an ERR_PTR() of -ENOMEM or -EFAULT.
 */
struct rdg_buf *rdg_buf_create_from_iter(struct rdg_pool *pool, struct iov_iter *from,
					 const struct rdg_wire_cookie_header *cookie_header,
					 u32 capacity)
{
	u32 header_len = cookie_header ? sizeof(*cookie_header) : 0;
	u32 len = header_len + iov_iter_count(from);
	struct rdg_buf *buf = rdg_buf_alloc(pool, max(len, capacity), GFP_KERNEL_ACCOUNT);
	int err;

	if (!buf)
		return ERR_PTR(-ENOMEM);
	buf->msg.len = len;
	buf->msg.has_cookie_header = !!cookie_header;
	err = cookie_header ? write_cookie_header(buf, cookie_header) : 0;
	if (!err)
		err = fill_from_iter(buf, from);
	if (!err)
		return buf;
	rdg_buf_free(buf);
	return ERR_PTR(err);
}

/**
 * rdg_buf_try_copy_to_tail() - Copy a user's data behind a payload, whose length stays the same.
 * @buf: An RDG_BUF_INLINE buffer.
 * @from: The data. All of it is consumed, or none.
 *
 * Context: Does not sleep.
 * Return: False if @buf lacks the space, or the copy would cause a page fault.
 */
bool rdg_buf_try_copy_to_tail(struct rdg_buf *buf, struct iov_iter *from)
{
	size_t len = iov_iter_count(from);
	bool is_copied;

	if (offsetof(struct rdg_buf, data) + buf->msg.len + len >
	    rdg_pool_get_class_size(buf->size_class))
		return false;
	pagefault_disable();
	is_copied = copy_from_iter_full(buf->data + buf->msg.len, len, from);
	pagefault_enable();
	if (is_copied)
		rdg_stat_add(RDG_STAT_COPIED_BYTES, len);
	return is_copied;
}

/**
 * rdg_buf_create_zerocopy() - Allocate a buffer that refers to a user's pages.
 * @from: The data. All of it is consumed, or after a failure possibly a part.
 * @ubuf: The MSG_ZEROCOPY notification. A reference is held until the pages are released.
 *
 * Context: May sleep.
 * Return: The buffer, or an ERR_PTR().
 */
struct rdg_buf *rdg_buf_create_zerocopy(struct iov_iter *from, struct ubuf_info *ubuf)
{
	struct rdg_buf *buf = rdg_buf_alloc(NULL, 0, GFP_KERNEL_ACCOUNT);
	struct rdg_pins *pins;

	if (!buf)
		return ERR_PTR(-ENOMEM);
	pins = rdg_pins_create_from_iter(from, ubuf);
	if (IS_ERR(pins)) {
		rdg_buf_free(buf);
		return ERR_CAST(pins);
	}
	buf->kind = RDG_BUF_ZEROCOPY;
	buf->pins = pins;
	buf->msg.len = pins->len;
	return buf;
}

/**
 * rdg_buf_get_cookie_header() - Get the header that precedes the user's data.
 * @buf: A filled buffer.
 *
 * Return: The cookie header, or NULL if there is none.
 */
const struct rdg_wire_cookie_header *rdg_buf_get_cookie_header(struct rdg_buf *buf)
{
	u32 len = rdg_buf_get_user_offset(buf);

	return len ? (const void *)get_contiguous(buf, 0, &len) : NULL;
}

/**
 * rdg_buf_copy_to_iter() - Copy part of the payload out of a buffer.
 * @buf: The buffer.
 * @offset: The part's offset in the payload.
 * @len: Its length in bytes.
 * @to: The destination.
 *
 * Context: May sleep.
 * Return: 0 or -EFAULT.
 */
int rdg_buf_copy_to_iter(struct rdg_buf *buf, u32 offset, u32 len, struct iov_iter *to)
{
	while (len) {
		u32 fragment_len = len;
		const u8 *from = get_contiguous(buf, offset, &fragment_len);

		if (copy_to_iter(from, fragment_len, to) != fragment_len)
			return -EFAULT;
		rdg_stat_add(RDG_STAT_COPIED_BYTES, fragment_len);
		offset += fragment_len;
		len -= fragment_len;
		if (len)
			cond_resched();
	}
	return 0;
}
