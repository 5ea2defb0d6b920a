/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel interfaces that proto/ may use. Userspace builds put a header of the same name
 * first on the include path.
 */
#ifndef RDG_COMPAT_ENV_H
#define RDG_COMPAT_ENV_H

#include <linux/atomic.h>
#include <linux/bits.h>
#include <linux/bug.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/llist.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/rbtree.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <linux/types.h>
#include <linux/xarray.h>
#include <asm/byteorder.h>

#endif
