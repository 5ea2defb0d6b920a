#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The Debian packages build, and lintian has no error or warning.
# shellcheck source=tools/testing/selftests/lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

packages_build() {
	make -s deb > "$TMP/log" 2>&1 || { tail -n 30 "$TMP/log"; false; }
}

lintian_has_no_warnings() {
	"$LAB"/deps.sh lintian
	lintian --allow-root --fail-on error,warning build/deb/*.changes
}

run_tests packages_build lintian_has_no_warnings
