/* SPDX-License-Identifier: GPL-2.0 */
/* Datagram buffers: a datagram's metadata, and its payload in one of several kinds of storage. */
#ifndef RDG_BASE_BUF_H
#define RDG_BASE_BUF_H

#include <linux/bvec.h>
#include <linux/rbtree.h>
#include <linux/uio.h>

#include "base/addr.h"
#include "base/pins.h"
#include "base/pool.h"
#include "proto/msg.h"

enum rdg_buf_kind {
	RDG_BUF_INLINE,
	RDG_BUF_PAGED,
	RDG_BUF_ZEROCOPY,	/* pinned user pages; never used for loopback delivery */
	RDG_BUF_CLONE,		/* refers to another buffer's payload */
	RDG_BUF_HEADER_ONLY,	/* the payload has been freed */
};

/* The last fragment accessed and its offset in the payload, so that sequential access is O(1). */
struct rdg_fragment_cursor {
	const struct rdg_fragment *fragment;
	u32 offset;
} __packed __aligned(4);

/* A payload in a list of fragments, which total @capacity bytes. */
struct rdg_fragment_list {
	struct rdg_fragment *first;
	struct rdg_fragment *last;
	struct rdg_fragment_cursor cursor;
	u32 capacity;
};

/**
 * struct rdg_buf_account - What a clone is charged to until it is freed.
 * @uncharge: The clone's destructor, called with no lock held. @truesize is the clone's.
 */
struct rdg_buf_account {
	void (*uncharge)(struct rdg_buf_account *account, u32 truesize);
};

struct rdg_clone_info {
	struct rdg_buf *original;
	struct rdg_buf_account *account;	/* or NULL */
	struct rdg_fragment_cursor cursor;
};

/**
 * struct rdg_buf - A datagram that is being sent, is queued for a reader, or has failed.
 * @msg: The protocol's part, with the list node and the payload length.
 * @pool: The pool that the buffer and its fragments come from, or NULL.
 * @addr: The destination while sending, and the source after delivery.
 * @local_ip: After delivery, the address that it was sent to.
 * @token: The sender's token, while sending and after a failure.
 * @timestamp: The arrival time, after delivery to a user's socket.
 * @peer_handle: After delivery to port 0, the handle of the peer that it came from.
 * @reset_count: After delivery to port 0, that peer's session reset count on arrival.
 * @port_bitmap: In an error record, a bit for each failed port, starting at @addr's port.
 * @deadline_us: Until it is queued, the time allowed for delivery, or 0 for no limit.
 * @serial: Once it is queued, its serial number in its flow.
 * @clone_refs: If @is_cloned, one reference for each clone and one for the buffer's owner.
 * @error: The positive errno with which it failed.
 * @kind: Selects the member of the last union that holds the payload.
 * @size_class: The buffer's size class in @pool.
 * @is_cloned: Clones share the payload.
 * @is_sync: sendmsg() waits for the result and returns the error itself.
 * @is_mergeable: Later sends may add datagrams, each of which has its own error report.
 * @data: The payload of RDG_BUF_INLINE.
 * @pages: The payload of RDG_BUF_PAGED.
 * @pins: The payload of RDG_BUF_ZEROCOPY.
 * @clone: For RDG_BUF_CLONE, the buffer that holds the payload.
 * @error_node: For RDG_BUF_HEADER_ONLY as an error record, its node in the socket's tree.
 * @dest_host: For RDG_BUF_HEADER_ONLY as an error report, the host that it was sent to.
 *
 * A failed datagram is reused as its own error record or report, so reporting an error needs no
 * allocation.
 *
 * A buffer has no lock: like @msg, it is guarded by the lock of the list that it is on. A work
 * request that refers to the payload holds a reference to the page or to @pins, not to the
 * buffer. rdg_buf_free() frees it.
 */
struct rdg_buf {
	struct rdg_msg msg;
	struct rdg_pool *pool;
	struct rdg_addr addr;
	struct in6_addr local_ip;
	union {
		u64 token;
		ktime_t timestamp;
		struct {
			u32 peer_handle;
			u32 reset_count;
		};
		u64 port_bitmap;
	};
	union {
		u32 deadline_us;
		u32 serial;
		refcount_t clone_refs;
	};
	u16 error;
	enum rdg_buf_kind kind:8;
	u8 size_class:4;
	bool is_cloned:1;
	bool is_sync:1;
	bool is_mergeable:1;
	union {
		DECLARE_FLEX_ARRAY(u8, data);
		struct rdg_fragment_list pages;
		struct rdg_pins *pins;
		struct rdg_clone_info clone;
		struct rb_node error_node;
		struct rdg_addr dest_host;
	} __aligned(8);
};

#define RDG_BUF_INLINE_MAX	(PAGE_SIZE - offsetof(struct rdg_buf, data))

/**
 * rdg_msg_to_buf() - Get the buffer that contains a protocol message.
 * @msg: The message.
 *
 * Return: The buffer.
 */
static inline struct rdg_buf *rdg_msg_to_buf(struct rdg_msg *msg)
{
	return container_of(msg, struct rdg_buf, msg);
}

/**
 * rdg_buf_get_user_offset() - Get the offset of the user's data in the payload.
 * @buf: The buffer.
 *
 * Return: The size of the cookie header, or 0 if there is none.
 */
static inline u32 rdg_buf_get_user_offset(const struct rdg_buf *buf)
{
	return buf->msg.has_cookie_header ? sizeof(struct rdg_wire_cookie_header) : 0;
}

/**
 * rdg_buf_get_user_len() - Get the length of the user's data.
 * @buf: The buffer.
 *
 * Return: The payload length in bytes, without the cookie header.
 */
static inline u32 rdg_buf_get_user_len(const struct rdg_buf *buf)
{
	return buf->msg.len - rdg_buf_get_user_offset(buf);
}

/**
 * rdg_buf_count_datagrams() - Count the user's datagrams in a buffer.
 * @buf: The buffer.
 *
 * Return: 1, unless it is a run.
 */
static inline u32 rdg_buf_count_datagrams(const struct rdg_buf *buf)
{
	return buf->msg.segment_len ? DIV_ROUND_UP(buf->msg.len, buf->msg.segment_len) : 1;
}

/**
 * rdg_buf_get_original() - Get the buffer that holds a payload.
 * @buf: The buffer, or a clone of it.
 *
 * Return: @buf, unless that is a clone.
 */
static inline struct rdg_buf *rdg_buf_get_original(struct rdg_buf *buf)
{
	return buf->kind == RDG_BUF_CLONE ? buf->clone.original : buf;
}

/**
 * rdg_buf_get_inline_data() - Get the address of an inline payload.
 * @buf: The buffer, or a clone of it.
 *
 * Return: The payload, or NULL if it is stored in pages.
 */
static inline u8 *rdg_buf_get_inline_data(struct rdg_buf *buf)
{
	buf = rdg_buf_get_original(buf);
	return buf->kind == RDG_BUF_INLINE ? buf->data : NULL;
}

struct rdg_buf *rdg_buf_alloc(struct rdg_pool *pool, u32 len, gfp_t gfp);
struct rdg_buf *rdg_buf_clone(struct rdg_buf *buf, struct rdg_pool *pool, gfp_t gfp);
bool rdg_buf_alloc_pages(struct rdg_buf *buf, gfp_t gfp);
void rdg_buf_free_payload(struct rdg_buf *buf);
void rdg_buf_free(struct rdg_buf *buf);
void rdg_buf_free_list(struct list_head *bufs);

struct rdg_buf *rdg_buf_create_from_iter(struct rdg_pool *pool, struct iov_iter *from,
					 const struct rdg_wire_cookie_header *cookie_header,
					 u32 capacity);
bool rdg_buf_try_copy_to_tail(struct rdg_buf *buf, struct iov_iter *from);
struct rdg_buf *rdg_buf_create_zerocopy(struct iov_iter *from, struct ubuf_info *ubuf);
const struct rdg_wire_cookie_header *rdg_buf_get_cookie_header(struct rdg_buf *buf);
int rdg_buf_copy_to_iter(struct rdg_buf *buf, u32 offset, u32 len, struct iov_iter *to);
bool rdg_buf_append(struct rdg_buf *buf, u32 offset, const u8 *data, u32 len, gfp_t gfp);
bool rdg_buf_append_shared(struct rdg_buf *buf, u32 offset, const u8 *data, u32 len,
			   struct rdg_shared_page *shared, gfp_t gfp);
struct bio_vec rdg_buf_get_fragment(struct rdg_buf *buf, u32 offset, u32 max_len);

#endif
