/* SPDX-License-Identifier: GPL-2.0 */
/* Single-threaded userspace replacement for kernel/compat/env.h. */
#ifndef RDG_COMPAT_ENV_H
#define RDG_COMPAT_ENV_H

#include <endian.h>
#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s16 s16;
typedef __s32 s32;

#define __packed		__attribute__((packed))
#define __aligned(bytes)	__attribute__((aligned(bytes)))
#define __printf(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define __noreturn		__attribute__((noreturn))

#define U32_MAX			0xffffffffU
#define BIT(n)			(1UL << (n))
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, value)	((x) = (value))
#define container_of(ptr, type, member) ((type *)((char *)(ptr) - offsetof(type, member)))

/* As in older kernels, comparing different types is a compile error. */
#define min(a, b) ({ __auto_type lo_a = (a); __auto_type lo_b = (b); \
		     (void)(&lo_a == &lo_b); lo_a < lo_b ? lo_a : lo_b; })
#define max(a, b) ({ __auto_type hi_a = (a); __auto_type hi_b = (b); \
		     (void)(&hi_a == &hi_b); hi_a > hi_b ? hi_a : hi_b; })
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))

#define div64_u64(a, b)		((u64)(a) / (u64)(b))

#define cpu_to_be16		htobe16
#define cpu_to_be32		htobe32
#define cpu_to_be64		htobe64
#define be16_to_cpu		be16toh
#define be32_to_cpu		be32toh
#define be64_to_cpu		be64toh

__noreturn __printf(1, 2) void model_fail(const char *format, ...);

/* Fail the run with a printf-style message unless @condition is true. */
#define require(condition, ...)	((condition) ? (void)0 : model_fail(__VA_ARGS__))

static inline bool env_warn(bool condition, const char *function)
{
	require(!condition, "warning in %s()", function);
	return false;
}

#define WARN_ON_ONCE(condition)	env_warn(condition, __func__)

#define GFP_ATOMIC		1
#define __GFP_NOWARN		2

void *kzalloc(size_t size, int flags);
void kfree(void *memory);

typedef struct { int value; } atomic_t;

static inline int atomic_read(const atomic_t *atomic)
{
	return atomic->value;
}

static inline int atomic_xchg(atomic_t *atomic, int value)
{
	int old = atomic->value;

	atomic->value = value;
	return old;
}

#define spinlock_t		bool
#define spin_lock_init(lock)	(*(lock) = false)
#define spin_lock_bh		spin_lock
#define spin_unlock_bh		spin_unlock
#define lockdep_assert_held(lock) require(*(lock), "%s() called without its lock", __func__)

static inline void spin_lock(bool *lock)
{
	require(!*lock, "%s() on a lock that is already held", __func__);
	*lock = true;
}

static inline void spin_unlock(bool *lock)
{
	lockdep_assert_held(lock);
	*lock = false;
}

#include "list.h"
#include "rbtree.h"
#include "xarray.h"

#endif
