# SPDX-License-Identifier: GPL-2.0
#
# Everything is built under build/. See Documentation/install.rst and testing.rst.

LAB := tools/testing/lab
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
MAKEFLAGS += --no-print-directory

# KERNEL names one of the lab's kernels. Without it, the module is built for
# the kernel in KDIR, and the lab boots 6.12.
KDIR ?= /lib/modules/$(shell uname -r)/build
LAB_KERNEL := $(or $(KERNEL),6.12)

VERSION := $(shell sed -n 's/^PACKAGE_VERSION=//p' dkms.conf)
MODULE := build/$(or $(KERNEL),host)/rdgram.ko
DKMS_DIR := $(DESTDIR)/usr/src/rdgram-$(VERSION)
USERSPACE := -C userspace O="$(CURDIR)/build/userspace"

# CC is for userspace. Other makes still inherit it from the environment, which
# kbuild ignores, but not as a command-line override, which kbuild would obey.
MAKEOVERRIDES := $(subst \_,\ ,$(filter-out CC=%,$(subst \ ,\_,$(MAKEOVERRIDES))))

# kbuild-cc KDIR: MODULE_CC or that kernel's own compiler, as an argument for kbuild.
kbuild-cc = $(if $(MODULE_CC),CC="$(MODULE_CC)",$$($(LAB)/kernel-cc.sh $(1) | sed 's/^/CC=/'))

all: module userspace

ifdef KERNEL
# The lab's kernels need no BTF, which would take pahole.
module:
	@$(LAB)/mirror.sh build/$(KERNEL)
	@kernel=$$($(LAB)/kernel.sh $(KERNEL)) && \
	$(MAKE) $(JOBS) -C "$$kernel/build" M="$(CURDIR)/build/$(KERNEL)" W=1 OFED=none \
		$(call kbuild-cc,"$$kernel/build") CONFIG_DEBUG_INFO_BTF_MODULES= modules
else
module:
	@test -d "$(KDIR)" || { echo "$(KDIR) is missing: install this kernel's headers," \
		"or try \`make demo\`, which needs none." >&2; exit 1; }
	@$(LAB)/mirror.sh build/host
	@$(MAKE) $(JOBS) -C "$(KDIR)" M="$(CURDIR)/build/host" $(call kbuild-cc,"$(KDIR)") modules
endif

userspace:
	@$(MAKE) $(JOBS) $(USERSPACE)

install: install-module install-userspace
uninstall: uninstall-module uninstall-userspace

# Not kbuild's modules_install, which would sign it again with a key that only
# the kernel's maker has, and skips depmod where there is no System.map.
install-module: module
	release=$$(PATH=$$PATH:/sbin modinfo -F vermagic $(MODULE)) && release=$${release%% *} && \
	install -D -m 644 -t "$(DESTDIR)/lib/modules/$$release/updates" $(MODULE) \
	$(if $(DESTDIR),,&& depmod "$$release")

# From every kernel, since the one that it was installed for may not be running.
uninstall-module:
	for file in "$(DESTDIR)"/lib/modules/*/updates/rdgram.ko; do \
		[ -e "$$file" ] || continue; \
		rm "$$file" && rmdir --ignore-fail-on-non-empty "$${file%/*}" \
		$(if $(DESTDIR),,&& depmod "$$(basename "$${file%/updates/*}")") || exit; \
	done

install-userspace uninstall-userspace:
	@$(MAKE) $(JOBS) $(USERSPACE) $(@:-userspace=)

# Only the sources: `dkms install` builds them.
install-dkms: uninstall-dkms
	find dkms.conf Kbuild kernel include ! -name '*.mod.c' \
		\( -name '*.[ch]' -o -name Kbuild -o -name dkms.conf \) | \
		xargs -I{} install -D -m 644 {} "$(DKMS_DIR)/{}"

uninstall-dkms:
	rm -rf "$(DKMS_DIR)"

deb:
	@$(LAB)/deps.sh deb
	@userspace/packaging/build-deb.sh build/deb

selftests:
	@$(MAKE) $(JOBS) -C tools/testing/selftests O="$(CURDIR)/build/selftests"

# All that the guests run.
lab:
	@$(LAB)/deps.sh lab $(filter debug,$(KERNEL))
	@echo "Building the module for Linux $(LAB_KERNEL), and userspace"
	@$(MAKE) -s module userspace KERNEL=$(LAB_KERNEL)

demo: lab
	@$(LAB)/demo --kernel $(LAB_KERNEL) $(LAB_OPTIONS)

bench: lab
	@$(LAB)/bench --kernel $(LAB_KERNEL) $(LAB_OPTIONS) --bench="$(BENCH_OPTIONS)"

bench-qos: lab
	@$(LAB)/bench-qos --kernel $(LAB_KERNEL) $(LAB_OPTIONS) --bench="$(BENCH_OPTIONS)"

check: lab
	@$(LAB)/deps.sh check
	@$(MAKE) selftests
	@PATH="$(CURDIR)/build/bin:$$PATH" \
		tools/testing/selftests/run --kernel $(LAB_KERNEL) $(LAB_OPTIONS) $(TESTS)

measure: lab
	@$(MAKE) selftests
	@tools/testing/selftests/measure --kernel $(LAB_KERNEL) $(LAB_OPTIONS) $(FIGURES)

lint:
	@$(LAB)/deps.sh lab lint
	@tools/testing/lint/run $(LINTERS)

# For editors. bear records only what is compiled, and sees the module's sources by their links.
compile_commands.json:
	@$(LAB)/deps.sh lab editor
	rm -rf build/$(LAB_KERNEL) build/userspace build/selftests build/sim
	bear -- sh -c 'make module userspace selftests KERNEL=$(LAB_KERNEL) && \
		make -s -C tools/testing/sim'
	sed -i 's|/build/$(LAB_KERNEL)/kernel|/kernel|' $@

clean:
	rm -rf build

.PHONY: all module userspace selftests lab demo bench bench-qos check measure lint clean
.PHONY: install install-module install-userspace install-dkms deb
.PHONY: compile_commands.json
.PHONY: uninstall uninstall-module uninstall-userspace uninstall-dkms
