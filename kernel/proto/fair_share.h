/* SPDX-License-Identifier: GPL-2.0 */
/* The fair-share rule for limits that several holders share. */
#ifndef RDG_PROTO_FAIR_SHARE_H
#define RDG_PROTO_FAIR_SHARE_H

#include "compat/env.h"

/**
 * rdg_is_within_fair_share() - Test whether a holder may take another unit of a shared resource.
 * @held: The units that this holder has.
 * @total: The units that all holders have.
 * @limit: The units that exist.
 *
 * Every shared limit follows this rule, so that some units always remain for other holders.
 *
 * Return: True if the holder has fewer units than are free.
 */
static inline bool rdg_is_within_fair_share(u64 held, u64 total, u64 limit)
{
	return min(held, total) + total < limit;
}

#endif
