// SPDX-License-Identifier: GPL-2.0
/*
 * Generates and verifies payloads, which are not stored. A payload is its 4-byte tag, followed by
 * a pseudorandom pattern that the tag selects.
 */
#include "model.h"

#define PATTERN_PERIOD	65521U

static const u8 *get_pattern(u32 tag, u32 offset)
{
	static u8 pattern[PATTERN_PERIOD + MAX_FRAME];
	static u32 state;

	if (!state) {
		for (u32 i = 0; i < sizeof(pattern); i++) {
			state = state * 1103515245 + 12345;
			pattern[i] = i < PATTERN_PERIOD ? state >> 24 : pattern[i - PATTERN_PERIOD];
		}
	}
	return pattern + (tag * 257ULL + offset) % PATTERN_PERIOD;
}

/* Return how many of the @len payload bytes at @offset belong to the tag. */
static u32 get_tag_overlap(u32 offset, u32 len)
{
	return offset < sizeof(u32) ? min_t(u32, len, sizeof(u32) - offset) : 0;
}

struct datagram *datagram_new(u32 len, u32 tag)
{
	struct datagram *datagram = model_alloc(sizeof(*datagram));

	datagram->msg.len = len;
	datagram->tag = tag;
	return datagram;
}

u32 datagram_write_payload(struct rdg_frame *frame, struct rdg_msg *msg, u32 offset, u32 len)
{
	u32 tag = to_datagram(msg)->tag;
	u8 *to = frame->buf + frame->len;

	require(offset + len <= msg->len && frame->len + len <= frame->size,
		"fragment of %u bytes at offset %u overruns its datagram or frame", len, offset);
	if (should_inject(sim.fault_rates.short_copy))
		len = frame->len > RDG_MIN_FRAME / 2 && get_random_bool(500) ?
			      0 :
			      1 + get_random_below(len);
	memcpy(to, get_pattern(tag, offset), len);
	for (u32 i = 0; i < get_tag_overlap(offset, len); i++)
		to[i] = tag >> 8 * (offset + i);
	return len;
}

bool rdg_env_msg_fill(const struct rdg_rxflow *flow, u32 offset, const u8 *data, u32 len,
		      u32 remaining_record_len)
{
	struct rdg_msg *msg = flow->msg;
	struct datagram *datagram = to_datagram(msg);
	u32 tag_len = get_tag_overlap(offset, len);

	require(offset == datagram->filled_bytes && offset + len <= msg->len,
		"fragment of %u bytes at offset %u, expected offset %u and an end within %u", len,
		offset, datagram->filled_bytes, msg->len);
	/* Scale the failure rate by @len / msg->len, or no large datagram would complete. */
	if (!datagram->preallocated && should_inject(sim.fault_rates.alloc_failure) &&
	    get_random_below(msg->len) < len)
		return false;
	if (!datagram->preallocated && !datagram_charge(datagram, len))
		return false;
	for (u32 i = 0; i < tag_len; i++)
		datagram->tag |= (u32)data[i] << 8 * (offset + i);
	if (memcmp(data + tag_len, get_pattern(datagram->tag, offset + tag_len), len - tag_len) !=
	    0)
		datagram->corrupt = true;
	datagram->filled_bytes += len;
	return true;
}
