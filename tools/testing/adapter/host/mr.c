// SPDX-License-Identifier: GPL-2.0
/* Memory regions, and the checks of key, protection domain, access rights and bounds. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapter.h"

/* RAM beyond the max-ram-below-4g that rdlab/adapter.py sets continues at 4 GiB. */
#define LOW_MEMORY_SIZE		(UINT64_C(2) << 30)
#define HIGH_MEMORY_START	(UINT64_C(4) << 30)

static bool is_within(uint64_t address, uint64_t length, uint64_t start, uint64_t size)
{
	return address >= start && length <= size && address - start <= size - length;
}

/* Returns null unless the whole range is RAM. */
void *translate_dma_address(const struct port *port, uint64_t address, uint64_t length)
{
	uint64_t low_size = MIN(port->memory_size, LOW_MEMORY_SIZE);

	if (is_within(address, length, 0, low_size))
		return port->memory + address;
	if (is_within(address, length, HIGH_MEMORY_START, port->memory_size - low_size))
		return port->memory + low_size + (address - HIGH_MEMORY_START);
	return nullptr;
}

int create_mr(struct port *port, const struct emu_command *command)
{
	struct mr *mr;

	if (port->mrs[command->number] || command->mr.max_pages > EMU_MAX_MR_PAGES)
		return -EINVAL;
	mr = allocate_zeroed(sizeof(*mr) + command->mr.max_pages * sizeof(*mr->pages));
	mr->key = command->number << EMU_KEY_SHIFT;
	mr->pd_number = command->mr.pd_number;
	mr->access = command->mr.access;
	mr->max_pages = command->mr.max_pages;
	mr->is_valid = !mr->max_pages;
	port->mrs[command->number] = mr;
	return 0;
}

int destroy_mr(struct port *port, uint32_t number)
{
	if (!port->mrs[number])
		return -ENOENT;
	free(port->mrs[number]);
	port->mrs[number] = nullptr;
	return 0;
}

/* Returns the MR whose number is in @key, if it is in the protection domain of @qp. */
static struct mr *find_mr(const struct qp *qp, uint32_t key)
{
	uint32_t number = key >> EMU_KEY_SHIFT;
	struct mr *mr = number < EMU_MAX_OBJECTS ? qp->port->mrs[number] : nullptr;

	return mr && mr->pd_number == qp->pd_number ? mr : nullptr;
}

static bool load_pages(struct mr *mr, const struct port *port, const struct emu_wqe *wqe)
{
	uint64_t count = howmany(wqe->address % EMU_PAGE_SIZE + wqe->registration.length,
				 EMU_PAGE_SIZE);
	const uint64_t *addresses = translate_dma_address(port, wqe->registration.page_list,
							  count * sizeof(*addresses));

	if (!addresses || count > mr->max_pages)
		return false;
	for (uint64_t i = 0; i < count; i++) {
		mr->pages[i] = translate_dma_address(port, addresses[i], EMU_PAGE_SIZE);
		if (!mr->pages[i])
			return false;
	}
	return true;
}

/* Execute a REG_MR. The MR must be invalid, and remote write access needs local write access. */
bool register_mr(const struct qp *qp, const struct emu_wqe *wqe)
{
	uint32_t access = wqe->registration.access;
	struct mr *mr = find_mr(qp, wqe->key);

	if ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_LOCAL_WRITE))
		return false;
	if (!mr || mr->is_valid || !load_pages(mr, qp->port, wqe))
		return false;
	mr->key = wqe->key;
	mr->access = access;
	mr->address = wqe->address;
	mr->length = wqe->registration.length;
	mr->is_valid = true;
	return true;
}

/* Execute a LOCAL_INV. An MR that is already invalid is no error, but a DMA MR is. */
bool invalidate_mr(const struct qp *qp, uint32_t key)
{
	struct mr *mr = find_mr(qp, key);

	if (!mr || !mr->max_pages || (mr->is_valid && mr->key != key))
		return false;
	mr->is_valid = false;
	return true;
}

/* Add @sge to @buffer. Returns false unless its key lets @qp use the whole range for @access. */
bool append_sge(struct buffer *buffer, const struct qp *qp, const struct emu_sge *sge,
		uint32_t access)
{
	const struct mr *mr = find_mr(qp, sge->key);
	struct segment segment = { .length = sge->length };

	if (!sge->length)
		return true;
	if (!mr || !mr->is_valid || mr->key != sge->key || (access & ~mr->access))
		return false;
	if (!mr->max_pages) {
		segment.base = translate_dma_address(qp->port, sge->address, sge->length);
	} else if (is_within(sge->address, sge->length, mr->address, mr->length)) {
		segment.pages = mr->pages;
		segment.offset = sge->address - mr->address + mr->address % EMU_PAGE_SIZE;
	}
	if (!segment.base && !segment.pages)
		return false;
	buffer->segments[buffer->count++] = segment;
	buffer->length += sge->length;
	return true;
}
