#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Building against OFED. The tree is a mock, with the layout of NVIDIA's.
# shellcheck source=tools/testing/selftests/lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

HEADERS=$("$LAB"/kernel.sh 6.12)/build || exit
TREE=$TMP/ofa_kernel/x86_64/$(cat "$HEADERS/include/config/kernel.release")
SYMBOL=ib_register_client
MOCK_CRC=0x0fed0fed

# Builds only two objects to save time, so modpost must accept undefined symbols.
build_module() {
	make -s -C "$HEADERS" M="$TMP/module" CONFIG_DEBUG_INFO_BTF_MODULES= KBUILD_MODPOST_WARN=1 \
		rdgram-y="kernel/main.o kernel/transport/rdma/device.o" \
		OFED_ROOT="$TMP/ofa_kernel" "$@" modules > "$TMP/log" 2>&1
}

get_symbol_crc() {
	modprobe --dump-modversions "$TMP/module/rdgram.ko" | awk "\$2 == \"$SYMBOL\" { print \$1 }"
}

uses_ofed_headers_and_symbols() {
	"$LAB"/mirror.sh "$TMP/module"
	mkdir -p "$TREE"/include/{linux,rdma}
	echo '#define MOCK_COMPAT "yes"' > "$TREE/include/linux/compat-2.6.h"
	printf '%s\n' '#pragma once' '#include_next <rdma/ib_verbs.h>' '#include <linux/module.h>' \
		'MODULE_INFO(mock, MOCK_COMPAT);' > "$TREE/include/rdma/ib_verbs.h"
	grep -w $SYMBOL "$HEADERS/Module.symvers" | sed "s/^0x\w*/$MOCK_CRC/" \
		> "$TREE/Module.symvers"

	build_module || { cat "$TMP/log"; false; }
	expect_equal "rdgram: building against OFED in $TREE" "$(grep ^rdgram: "$TMP/log")"
	expect_equal yes "$(modinfo -F mock "$TMP/module/rdgram.ko" | sort -u)"
	expect_equal $MOCK_CRC "$(get_symbol_crc)"
	modinfo -F depends "$TMP/module/rdgram.ko" | grep -E '(^|,)ib_core(,|$)'
}

rejects_an_incomplete_tree() {
	rm "$TREE/Module.symvers"
	if build_module; then
		false
	fi
	grep "Module.symvers is missing" "$TMP/log"
}

warns_of_a_tree_for_another_kernel() {
	mv "$TREE" "$TREE.other"
	build_module
	grep "OFED is installed, but not for" "$TMP/log"
	expect_equal "" "$(modinfo -F mock "$TMP/module/rdgram.ko")"
	expect_equal "$(grep -w $SYMBOL "$HEADERS/Module.symvers" | cut -f 1)" "$(get_symbol_crc)"
}

can_be_disabled() {
	mv "$TREE.other" "$TREE"
	build_module OFED=none
	expect_equal "" "$(grep OFED "$TMP/log" || true)"
}

run_tests uses_ofed_headers_and_symbols rejects_an_incomplete_tree \
	warns_of_a_tree_for_another_kernel can_be_disabled
