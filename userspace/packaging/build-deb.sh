#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Build the Debian packages in DIR, from a copy of the tree with debian/ at its top.
set -euo pipefail

cd "$(dirname "$0")/../.."
output_directory=${1:?usage: build-deb.sh DIR}
# A calling make's variables, such as PREFIX, must not affect the packages.
unset MAKEFLAGS MAKELEVEL MFLAGS PREFIX DESTDIR

rm -rf "$output_directory/source" "$output_directory"/*rdgram*
mkdir -p "$output_directory/source"
cp -a Makefile Kbuild dkms.conf README.md Documentation include kernel userspace \
	userspace/packaging/debian "$output_directory/source"
(cd "$output_directory/source" && dpkg-buildpackage --build=binary --no-sign)
ls "$output_directory"/*.deb
