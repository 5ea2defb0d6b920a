# SPDX-License-Identifier: GPL-2.0
#
# Rules to build kernel/proto/ and the model, included by the Makefiles of sim,
# unit, fuzz and core. KERNEL_DIR may point to a modified copy of kernel/.

MODEL := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
KERNEL_DIR ?= $(MODEL)/../../../kernel
# Absolute, as the test runner passes it, so that paths in dependency files always match.
O ?= $(abspath $(MODEL)/../../../build/$(notdir $(CURDIR)))

include $(MODEL)/../../../userspace/compiler.mk

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
TEST_CFLAGS := $(C_STANDARD) -D_GNU_SOURCE -g -Wall -Wextra -Wno-unused-parameter -Werror \
	-fno-strict-aliasing -MMD -MP -I$(MODEL) -I$(KERNEL_DIR)

MODEL_SOURCES := $(wildcard $(KERNEL_DIR)/proto/*.c $(MODEL)/*.c $(MODEL)/compat/*.c)
vpath %.c $(KERNEL_DIR)/proto $(MODEL) $(MODEL)/compat

# objects FLAVOUR, SOURCES: the object files of SOURCES and of the model.
objects = $(patsubst %.c,$(O)/$(1)/%.o,$(notdir $(2) $(MODEL_SOURCES)))

# flavour NAME, COMPILER AND FLAGS: a rule that compiles objects into $(O)/NAME.
define flavour
$(O)/$(1)/%.o: %.c
	@$$(check-compiler)mkdir -p $$(@D)
	$(2) $$(TEST_CFLAGS) -c $$< -o $$@
-include $$(wildcard $(O)/$(1)/*.d)
endef

.DEFAULT_GOAL := all
.PHONY: all check
.SECONDARY:
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
MAKEFLAGS += $(JOBS)
