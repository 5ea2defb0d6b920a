#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Build the adapter process, and the guest's modules for one of the lab's kernels,
# in build/adapter/KERNEL. Further arguments go to kbuild.
set -euo pipefail

SOURCE=$(dirname "$(realpath "$0")")
LAB=$SOURCE/../lab
unset MAKEFLAGS MAKELEVEL MFLAGS

kernel=$("$LAB/kernel.sh" "${1:?usage: build.sh 6.12|debug [KBUILD_ARGUMENT...]}")
compiler=$("$LAB/kernel-cc.sh" "$kernel/build")
output=$(realpath -m "$SOURCE/../../../build/adapter/$1")
shift

run_kbuild() {
	make -s -j"$(nproc)" -C "$kernel/build" ${compiler:+"CC=$compiler"} \
		CONFIG_DEBUG_INFO_BTF_MODULES= "$@" modules
}

mkdir -p "$output"
exec 9> "$output/lock"
flock 9

make -s -C "$SOURCE/host" O="$output"

# Before Linux 6.13, kbuild writes objects beside the sources, so it gets links to them.
find "$output" -xtype l -delete
cp -rsf "$SOURCE"/{Kbuild,interface.h,guest,checker} "$output"
run_kbuild M="$output" W=1 "$@"

# The debug kernel is configured without IPoIB, but has its source.
if ! grep -q '^CONFIG_INFINIBAND_IPOIB=' "$kernel/build/.config"; then
	mkdir -p "$output/ipoib"
	run_kbuild M="$kernel/source/drivers/infiniband/ulp/ipoib" MO="$output/ipoib" \
		CONFIG_INFINIBAND_IPOIB=m
fi
