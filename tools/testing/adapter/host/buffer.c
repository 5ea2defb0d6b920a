// SPDX-License-Identifier: GPL-2.0
/* Scatter-gather buffers, and copying between them. */
#include <string.h>
#include <sys/param.h>

#include "adapter.h"

/* A position in a buffer. @offset may be beyond the end of @segment until get_chunk(). */
struct cursor {
	const struct segment *segment;
	size_t offset;
};

/* Make @buffer describe the @length bytes at @data, or nothing if @length is 0. */
void init_buffer(struct buffer *buffer, void *data, size_t length)
{
	buffer->segments[0] = (struct segment){ .base = data, .length = length };
	buffer->count = length > 0;
	buffer->length = length;
}

/* Make @buffer describe the local memory of @wqe. Returns false if a key denies @access. */
bool map_wqe(struct buffer *buffer, const struct qp *qp, struct emu_wqe *wqe, uint32_t access)
{
	if (wqe->flags & EMU_WQE_INLINE) {
		init_buffer(buffer, wqe->inline_data, wqe->count);
		return true;
	}
	init_buffer(buffer, nullptr, 0);
	for (unsigned int i = 0; i < wqe->count; i++)
		if (!append_sge(buffer, qp, &wqe->sges[i], access))
			return false;
	return true;
}

/* Returns the memory at @cursor, and reduces *@length to the part that is contiguous. */
static char *get_chunk(struct cursor *cursor, size_t *length)
{
	const struct segment *segment = cursor->segment;
	size_t offset;

	for (; cursor->offset >= segment->length; segment++)
		cursor->offset -= segment->length;
	cursor->segment = segment;
	offset = segment->offset + cursor->offset;
	*length = MIN(*length, segment->length - cursor->offset);
	if (!segment->pages)
		return segment->base + offset;
	*length = MIN(*length, EMU_PAGE_SIZE - offset % EMU_PAGE_SIZE);
	return segment->pages[offset / EMU_PAGE_SIZE] + offset % EMU_PAGE_SIZE;
}

/* Copy all of @source to @offset in @destination, which must be long enough. */
void copy_buffer(const struct buffer *destination, size_t offset, const struct buffer *source)
{
	struct cursor writer = { destination->segments, offset };
	struct cursor reader = { source->segments, 0 };

	for (size_t remaining = source->length; remaining;) {
		size_t length = remaining;
		const char *from = get_chunk(&reader, &length);
		char *to = get_chunk(&writer, &length);

		memmove(to, from, length);
		reader.offset += length;
		writer.offset += length;
		remaining -= length;
	}
}
