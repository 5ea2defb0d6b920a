#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Link the module's sources into DIR. Before Linux 6.13, kbuild writes objects
# beside the sources, so each kernel needs a tree of its own.
set -euo pipefail

mkdir -p "${1:?usage: mirror.sh DIR}"
dir=$(realpath "$1")
cd "$(dirname "$0")/../../.."

find "$dir" -xtype l -delete
find Kbuild kernel include -type f \( -name '*.[ch]' -o -name Kbuild -o -name Makefile \) \
	! -name '*.mod.c' | while read -r file; do
	[ ! -L "$dir/$file" ] || continue
	mkdir -p "$(dirname "$dir/$file")"
	ln -sr "$file" "$dir/$file"
done
