# SPDX-License-Identifier: GPL-2.0
#
# The C dialect of userspace and the tests. The module has its kernel's.

C_STANDARD := -std=gnu23

compiler-is-supported := $(shell \
	printf '\043if __GNUC__ < 16 && __clang_major__ < 22\n\043error\n\043endif\n' | \
	$(CC) $(C_STANDARD) -E -xc - > /dev/null 2>&1 && echo y)

# Expands to nothing, or stops make. It is for recipes, so that the targets
# that compile nothing (clean, uninstall) need no compiler.
check-compiler = $(if $(compiler-is-supported),,$(error rdgram is written in C23 and needs \
	GCC 16 or later, but CC=$(CC) is "$(shell $(CC) --version 2>&1 | head -n 1)". \
	Use `make CC=gcc-16`, or `make CC=clang-22` on a system that has no GCC 16))
