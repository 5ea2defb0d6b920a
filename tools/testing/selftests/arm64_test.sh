#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The module cross-compiles for arm64 with 16 KiB pages. It is not run there.
# shellcheck source=tools/testing/selftests/lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

builds_without_warnings() {
	local headers

	"$LAB"/deps.sh arm64
	headers=$("$LAB"/kernel.sh arm64)/build
	grep -x CONFIG_ARM64_16K_PAGES=y "$headers/.config"
	"$LAB"/mirror.sh "$TMP"
	expect_equal "" "$(make -s -j"$(nproc)" -C "$headers" M="$TMP" W=1 OFED=none \
		CROSS_COMPILE=aarch64-linux-gnu- CONFIG_DEBUG_INFO_BTF_MODULES= modules 2>&1)"
	readelf -h "$TMP/rdgram.ko" | grep AArch64
}

run_tests builds_without_warnings
