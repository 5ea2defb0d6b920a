#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Run each fuzz target for SECONDS, on the corpus of earlier runs. Prints TAP.
# Usage: run.sh BUILD_DIRECTORY SECONDS TARGET...
set -u

cd "$1" || exit
seconds=$2
shift 2
number=0
status=0

echo "1..$#"
for target; do
	number=$((number + 1))
	mkdir -p "$target.corpus"
	if "./$target" -seed=1 -max_total_time="$seconds" -timeout=20 -max_len=1024 \
		-len_control=0 -artifact_prefix="$PWD/$target-" "$target.corpus" \
		> "$target.log" 2>&1; then
		sed -n 's/^#\([0-9]*\).DONE *\(cov: [0-9]*\).*/# \1 inputs, \2/p' "$target.log"
		echo "ok $number - $target"
	else
		tail -n 50 "$target.log" | sed 's/^/# /'
		echo "not ok $number - $target"
		status=1
	fi
done
exit $status
