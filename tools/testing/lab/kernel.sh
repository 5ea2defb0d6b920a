#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Put a guest kernel in the cache and print its directory, which holds
# vmlinuz, build (for kbuild's -C) and root/lib/modules.
# "tools" is instead the few files that tests and linters take from the source.
# "arm64" has only build. "system" has root.squashfs, a new Debian 12 with 6.12's headers.
set -euo pipefail

LAB=$(dirname "$(realpath "$0")")
# shellcheck source=tools/testing/lab/fetch.sh
. "$LAB/fetch.sh"

# A calling make's variables and job server are not meant for the kernel.
unset MAKEFLAGS MAKELEVEL MFLAGS O

# fetch_headers RELEASE ARCH: also fetches kbuild's programs for this machine.
fetch_headers() {
	local support_packages

	mapfile -t support_packages < \
		<(list_dependencies "linux-headers-$1:$2" '-common$|^linux-kbuild-')
	extract_packages root "linux-headers-$1:$2" "${support_packages[@]}"
	ln -s "root/usr/src/linux-headers-$1" build
	# The headers expect to be installed in /usr/src.
	sed -i "s| /usr/src/| $PWD/root/usr/src/|" build/Makefile
}

# fetch_stock_kernel FLAVOUR: the kernel behind Debian's linux-image-FLAVOUR.
fetch_stock_kernel() {
	local image release

	use_suites bookworm bookworm-security
	image=$(list_dependencies "linux-image-$1" '^linux-image-')
	release=${image#linux-image-}
	extract_packages root "$image"
	fetch_headers "$release" amd64

	[ -d root/lib/modules ] || ln -s usr/lib root/lib
	PATH=$PATH:/usr/sbin depmod -b root "$release"
	ln -s "root/boot/vmlinuz-$release" vmlinuz
}

# Debian's flavour with 16 KiB pages, so that the build sees another page size too.
fetch_arm64_headers() {
	local package

	FOREIGN_ARCH=arm64
	use_suites bookworm bookworm-security
	package=$(list_dependencies linux-headers-6.12-arm64-16k:arm64 '^linux-headers-')
	fetch_headers "${package#linux-headers-}" arm64
}

# What install.rst has a user install, and what applies settings at boot.
SYSTEM_PACKAGES="build-essential clang-22 pkgconf libibverbs-dev librdmacm-dev libjson-c-dev
	libsmartcols-dev libmnl-dev libkmod-dev libncurses-dev python3-docutils git dkms pahole
	libelf-dev systemd udev"

# build_system_image KERNEL_DIR: includes only the RDMA core modules, as depmod is slow in a guest.
build_system_image() {
	local release modules

	release=$(ls "$1/root/lib/modules")
	modules=usr/lib/modules/$release
	mkdir -p "kernel/$modules/kernel/drivers/infiniband"
	cp -a "$1/root/usr/src" kernel/usr
	cp -a "$1"/root/usr/lib/linux-kbuild-* kernel/usr/lib
	cp -a "$1/root/lib/modules/$release"/{build,source,modules.builtin*,modules.order} \
		"kernel/$modules"
	cp -a "$1/root/lib/modules/$release/kernel/drivers/infiniband/core" \
		"kernel/$modules/kernel/drivers/infiniband"
	sed -i "s| $1/root/| /|" "kernel/usr/src/linux-headers-$release/Makefile"
	PATH=$PATH:/usr/sbin depmod -b kernel/usr "$release"

	use_suites bookworm bookworm-security
	mmdebstrap --quiet --variant=apt --include="$(xargs <<< "$SYSTEM_PACKAGES")" \
		--customize-hook='sync-in kernel/usr /usr' bookworm - - < apt/sources.list |
		tar2sqfs --quiet --no-xattr --compressor lz4 root.squashfs
	rm -r kernel
}

build_debug_kernel() {
	use_suites trixie-backports
	extract_packages deb linux-source-7.3
	mkdir source root
	tar -xf deb/usr/src/linux-source-7.3.tar.* -C source --strip-components=1
	rm -r deb
	patch -s -d source -p1 < "$LAB/rxe-retry.patch"

	make -s -C source O="$PWD/build" tinyconfig
	cat "$LAB/debug.config" >> build/.config
	make -s -C build olddefconfig 2> /dev/null
	if grep '=y$' "$LAB/debug.config" | grep -vxFf build/.config; then
		die "olddefconfig dropped the options of debug.config that are listed above"
	fi
	echo "Building the debug kernel: about ten minutes on two cores"
	make -s -C build -j"$(nproc)" bzImage modules
	ln -s build/arch/x86/boot/bzImage vmlinuz
}

fetch_source_tools() {
	use_suites bookworm bookworm-security
	extract_packages deb linux-source-6.12
	tar -xf deb/usr/src/linux-source-6.12.tar.* --strip-components=1 --wildcards \
		--no-wildcards-match-slash '*/tools/testing/selftests/kselftest*.h' \
		'*/scripts/'{checkpatch.pl,spelling.txt,const_structs.checkpatch}
	rm -r deb
}

case ${1-} in
6.12)	build_cache linux-6.12 1 fetch_stock_kernel 6.12-amd64 ;;
6.1)	build_cache linux-6.1 1 fetch_stock_kernel amd64 ;;
debug)	stamp=$(grep -hE '^(CONFIG|\+)' "$LAB/debug.config" "$LAB/rxe-retry.patch" | cksum)
	build_cache linux-debug "$stamp" build_debug_kernel ;;
tools)	build_cache linux-tools 1 fetch_source_tools ;;
arm64)	build_cache linux-arm64 1 fetch_arm64_headers ;;
system)	kernel=$("$0" 6.12)
	build_cache system "$(readlink "$kernel/build") $SYSTEM_PACKAGES" \
		build_system_image "$kernel" ;;
*)	die "usage: kernel.sh 6.12|6.1|debug|tools|arm64|system" ;;
esac
