# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# TAP helpers for tests that run on the host. Changes to the checkout's root, and creates a
# temporary directory in $TMP.

cd "$(dirname "$0")/../../.." || exit
unset MAKEFLAGS MAKELEVEL MFLAGS KERNEL PREFIX DESTDIR
export PATH=$PATH:/sbin LAB=tools/testing/lab
TMP=$(mktemp -d) || exit
trap 'rm -rf "$TMP"' EXIT

# expect_equal EXPECTED ACTUAL
expect_equal() {
	diff <(echo "$1") <(echo "$2")
}

# run_tests FUNCTION...: run each in order. A test fails at its first failing command.
run_tests() {
	local count=0 status=0 test

	echo "1..$#"
	for test; do
		(
			set -eE -o pipefail
			trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR
			"$test"
		)
		# shellcheck disable=SC2181 # inside a condition, set -e would have no effect
		[ $? = 0 ] || { printf 'not '; status=1; }
		echo "ok $((++count)) $test"
	done
	return $status
}
