#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Print a GCC of the major version that built the kernel in KDIR, which is often
# older than the one that userspace needs. Prints nothing if none is installed,
# or if the build names its own toolchain: the choice is then kbuild's.
set -uo pipefail

config=${1:?usage: kernel-cc.sh KDIR}/.config
[ -f "$config" ] && [ -z "${CROSS_COMPILE-}${LLVM-}" ] || exit 0
name=$(sed -n 's/^CONFIG_CC_VERSION_TEXT="\([^ ]*\) .*/\1/p' "$config")
major=$(sed -n 's/^CONFIG_GCC_VERSION=\([0-9]\+\)[0-9]\{4\}$/\1/p' "$config")

while read -r compiler; do
	version=$("$compiler" -dumpversion)
	if [ "${version%%.*}" = "$major" ]; then
		echo "$compiler"
		break
	fi
done < <(type -aP "$name" "gcc-$major" gcc)
