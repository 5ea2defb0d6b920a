# SPDX-License-Identifier: GPL-2.0
#
# Builds the programs that ./run starts in the lab.

TOP := ../../..
O ?= $(TOP)/build/selftests
HARNESS := $(shell ../lab/kernel.sh tools)/tools/testing/selftests

include $(TOP)/userspace/compiler.mk

CFLAGS ?= -O2 -g
FLAGS := $(C_STANDARD) -D_GNU_SOURCE -pthread -Wall -Wextra -Wno-unused-parameter -Werror \
	 -I$(TOP)/include/uapi -isystem $(HARNESS)

PROGRAMS := $(patsubst %.c,$(O)/%,$(filter-out compat_test.c,$(wildcard *.c)))
LIBRARY := $(patsubst %.c,$(O)/%.o,$(wildcard lib/*.c))

LIBRDGRAM := $(patsubst $(TOP)/userspace/lib/%.c,$(O)/librdgram-%.o,\
	       $(wildcard $(TOP)/userspace/lib/*.c))
COMPAT_OBJECTS := $(patsubst $(O)/%,$(O)/32/%,$(O)/compat_test.o $(LIBRARY) $(LIBRDGRAM))
LINKER32 ?= gcc-12
ECHO := $(TOP)/userspace/examples/echo
EXAMPLES := $(O)/server-epoll $(O)/client-uring

vpath %.java unmodified $(ECHO)

all: $(PROGRAMS) $(O)/compat_test $(O)/Channels.class $(EXAMPLES) $(O)/client-go $(O)/Client.class

$(O)/uring_test $(O)/zerocopy_test $(O)/speed $(O)/client-uring: LDLIBS += -luring

# Static, because a guest starts such a program in a fraction of the time.
LINKING := -static

# Dynamic, because speed runs with the preload library and library_test calls getaddrinfo().
$(O)/speed $(O)/library_test: LINKING :=

# libibverbs loads its providers at run time.
$(O)/protocol_test $(O)/old_peer: LINKING :=
$(O)/protocol_test $(O)/old_peer: LDLIBS += -lrdmacm -libverbs
$(O)/protocol_test: $(O)/mock/mock.o
$(O)/protocol_test.o $(O)/old_peer.o $(O)/mock/mock.o: FLAGS += -I../model -I$(TOP)/kernel

$(PROGRAMS): %: %.o $(LIBRARY)
	@echo "  LD      $(@F)"
	@$(CC) $(LINKING) -pthread $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(O)/library_test: $(LIBRDGRAM)
$(O)/library_test.o: FLAGS += -I$(TOP)/userspace/lib

$(O)/librdgram-%.o: $(TOP)/userspace/lib/%.c $(wildcard $(TOP)/userspace/lib/*.h)
	@$(check-compiler)mkdir -p $(@D)
	@$(CC) $(FLAGS) $(CFLAGS) -c -o $@ $<

packages:
	@../lab/deps.sh unmodified languages

# Debian's compiler links it, because $(CC) may have no 32-bit libgcc.
$(O)/compat_test: $(COMPAT_OBJECTS) | packages
	@echo "  LD32    $(@F)"
	@$(LINKER32) -m32 -pthread -o $@ $^

# The kernel's x86-64 headers also work with -m32. gcc-multilib would add them
# to the include path, but conflicts with the cross-compiler's package.
COMPILE32 = $(CC) -m32 -idirafter /usr/include/x86_64-linux-gnu $(FLAGS) \
	    -I$(TOP)/userspace/lib -MMD -MP -c

$(O)/32/%.o: %.c Makefile | packages
	@$(check-compiler)mkdir -p $(@D)
	@$(COMPILE32) -o $@ $<

$(O)/32/librdgram-%.o: $(TOP)/userspace/lib/%.c Makefile | packages
	@$(check-compiler)mkdir -p $(@D)
	@$(COMPILE32) -o $@ $<

$(EXAMPLES): $(O)/%: $(ECHO)/%.c $(LIBRDGRAM)
	@echo "  CC      $(@F)"
	@$(CC) $(FLAGS) -I$(TOP)/userspace/lib $(CFLAGS) -o $@ $^ $(LDLIBS)

$(O)/client-go: $(ECHO)/client.go | packages
	@echo "  GO      $(@F)"
	@GOCACHE=$(abspath $(O))/go go build -o $@ $<

$(O)/%.class: %.java | packages
	@echo "  JAVAC   $(@F)"
	@javac -Xlint -Werror -d $(O) $<

$(O)/%.o: %.c Makefile
	@$(check-compiler)mkdir -p $(@D)
	@$(CC) $(FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(PROGRAMS:=.d) $(LIBRARY:.o=.d) $(COMPAT_OBJECTS:.o=.d) $(O)/mock/mock.d

.PHONY: all packages
