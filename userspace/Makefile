# SPDX-License-Identifier: GPL-2.0
#
# make [O=DIR] builds DIR/rdgram, both libraries, DIR/rdgram.pc and the examples.
# packaging/install.mk has the targets man, install and uninstall.

O ?= ../build/userspace
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PRELOADDIR ?= $(LIBDIR)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

include compiler.mk

VERSION := $(shell sed -n 's/^PACKAGE_VERSION=//p' ../dkms.conf)
SONAME := librdgram.so.$(firstword $(subst ., ,$(VERSION)))
PACKAGES := json-c smartcols libmnl librdmacm libibverbs libkmod libelf ncursesw

override CPPFLAGS += -D_GNU_SOURCE -D__SANE_USERSPACE_TYPES__ -I../include/uapi -Ilib
override CFLAGS += $(C_STANDARD) -Wall -Wextra -Wshadow -Wmissing-prototypes -MMD -MP

lib-objs := $(patsubst %.c,$(O)/%.o,$(wildcard lib/*.c))
cli-objs := $(patsubst %.c,$(O)/%.o,$(wildcard cli/*.c cli/*/*.c))
preload-objs := $(patsubst %.c,$(O)/%.o,$(wildcard preload/*.c))
examples := $(patsubst %.c,$(O)/%,$(wildcard examples/*.c))
objs := $(lib-objs) $(cli-objs) $(preload-objs) $(examples:=.o)

all: $(O)/rdgram $(O)/librdgram.so $(O)/librdgram-preload.so $(O)/rdgram.pc $(examples)

$(lib-objs) $(preload-objs): override CFLAGS += -fPIC
# Fortified headers would define the libc functions that the preload library overrides.
$(preload-objs): override CFLAGS += -U_FORTIFY_SOURCE
$(cli-objs): override CFLAGS += -pthread
$(cli-objs): override CPPFLAGS += -Icli -DVERSION='"$(VERSION)"' -DLIBDIR='"$(PRELOADDIR)"' \
	$(shell $(PKG_CONFIG) --cflags $(PACKAGES))

# Records the values that are compiled in. The file is replaced only if they differ, so
# `make; make install PREFIX=/usr` rebuilds just the targets that use them.
$(O)/settings: FORCE
	@mkdir -p $(@D)
	@echo '$(VERSION) $(PREFIX) $(LIBDIR) $(PRELOADDIR)' >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(O)/cli/main.o $(O)/cli/run.o $(O)/rdgram.pc: $(O)/settings

$(O)/%.o: %.c Makefile
	@$(check-compiler)mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# The command links the library's objects statically, so that it runs without installation.
$(O)/rdgram: $(cli-objs) $(lib-objs) $(O)/preload/ports.o
	$(CC) $(LDFLAGS) -pthread -o $@ $^ $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

$(O)/librdgram.so.$(VERSION): $(lib-objs) lib/librdgram.map
	$(CC) $(LDFLAGS) -shared -o $@ $(lib-objs) \
		-Wl,-soname,$(SONAME),--version-script,lib/librdgram.map,-z,defs

$(O)/librdgram.so: $(O)/librdgram.so.$(VERSION)
	ln -sf $(<F) $(O)/$(SONAME)
	ln -sf $(SONAME) $@

$(O)/librdgram-preload.so: $(preload-objs) $(O)/lib/socket.o $(O)/lib/address.o preload/preload.map
	$(CC) $(LDFLAGS) -shared -pthread -o $@ $(filter %.o,$^) -ldl \
		-Wl,--version-script,preload/preload.map,-z,defs

$(examples): %: %.o $(lib-objs)
	$(CC) $(LDFLAGS) -pthread -o $@ $^

$(O)/rdgram.pc: lib/rdgram.pc.in Makefile
	@mkdir -p $(@D)
	sed -e '/^#/d' -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' $< >$@

clean:
	$(RM) $(objs:.o=.[od]) $(examples)
	$(RM) -r $(O)/rdgram $(O)/librdgram*.so* $(O)/rdgram.pc $(O)/settings $(O)/man

include packaging/install.mk

.PHONY: all clean FORCE
.DELETE_ON_ERROR:

-include $(objs:.o=.d)
