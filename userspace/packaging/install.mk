# SPDX-License-Identifier: GPL-2.0
#
# The targets man, install and uninstall. Included by ../Makefile.

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UDEVDIR ?= $(PREFIX)/lib/udev

functions := $(shell sed -n 's/^\t\(rdgram_.*\);/\1/p' lib/librdgram.map)
pages := rdgram.7 rdgram.8 librdgram.3 rdgram-sysfs.5 \
	 $(patsubst %,rdgram-%.7,compatibility guarantees install qos wire-protocol)
manual := $(addprefix $(O)/man/,$(pages) $(functions:=.3))
guides := $(wildcard ../Documentation/*.rst) ../Documentation/ABI/testing/sysfs-kernel-rdgram

man: $(manual)

$(addprefix $(O)/man/,$(pages)): packaging/manpage $(guides) lib/librdgram.map ../dkms.conf
	@mkdir -p $(@D)
	packaging/manpage --version $(VERSION) --pages '$(pages)' \
		--functions '$(functions)' $(@F) >$@

$(O)/man/rdgram_%.3:
	@mkdir -p $(@D)
	@echo '.so man3/librdgram.3' >$@

# $(call for-each-file-set,ACTION) calls ACTION with a mode, files, and their target directory.
define for-each-file-set
$(call $(1),755,$(O)/rdgram,$(BINDIR))
$(call $(1),644,$(O)/librdgram.so.$(VERSION),$(LIBDIR))
$(call $(1),644,$(O)/librdgram-preload.so,$(PRELOADDIR))
$(call $(1),644,$(O)/rdgram.pc,$(LIBDIR)/pkgconfig)
$(call $(1),644,lib/rdgram.h,$(PREFIX)/include)
$(call $(1),644,$(wildcard ../include/uapi/linux/*.h),$(PREFIX)/include/linux)
$(call $(1),644,packaging/70-rdgram.rules,$(UDEVDIR)/rules.d)
$(call $(1),644,packaging/completions/rdgram,$(DATADIR)/bash-completion/completions)
$(call $(1),644,wireshark/rdgram.lua,$(DATADIR)/rdgram)
$(call $(1),644,$(wildcard examples/*.c examples/echo/*),$(DATADIR)/doc/rdgram/examples)
$(call $(1),644,$(filter %.3,$(manual)),$(DATADIR)/man/man3)
$(call $(1),644,$(filter %.5,$(manual)),$(DATADIR)/man/man5)
$(call $(1),644,$(filter %.7,$(manual)),$(DATADIR)/man/man7)
$(call $(1),644,$(filter %.8,$(manual)),$(DATADIR)/man/man8)
endef

install-files = install -D -m $(1) -t "$(DESTDIR)$(3)" $(2)
remove-files = rm -f $(foreach file,$(notdir $(2)),"$(DESTDIR)$(3)/$(file)")
ldconfig = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

install: all man
	$(call for-each-file-set,install-files)
	ln -sf librdgram.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/librdgram.so"
	$(ldconfig)

uninstall:
	$(call for-each-file-set,remove-files)
	$(call remove-files,,$(SONAME) librdgram.so,$(LIBDIR))
	for dir in rdgram doc/rdgram/examples doc/rdgram; do \
		dir="$(DESTDIR)$(DATADIR)/$$dir"; \
		[ ! -d "$$dir" ] || rmdir --ignore-fail-on-non-empty "$$dir" || exit; \
	done
	$(ldconfig)

.PHONY: man install uninstall
