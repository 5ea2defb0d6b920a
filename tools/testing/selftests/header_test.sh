#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The UAPI header compiles as C and C++, alone and before or after the system headers.
# The library's header also compiles in standards older than C23.
set -u

cd "$(dirname "$0")/../../.." || exit
system_headers="sys/socket.h netinet/in.h linux/rds.h"
count=0
status=0

# check_headers NAME STANDARD HEADERS
check_headers() {
	local header

	count=$((count + 1))
	if {
		for header in $3; do
			echo "#include <$header>"
		done
		echo "char abi[AF_RDGRAM == 18 && RDGRAM_MAX_DATAGRAM == 16777216 ? 1 : -1];"
	} | "${CC:-gcc}" -x "${2%??}" -std="$2" -Wall -Wextra -Wpedantic -Werror -fsyntax-only \
		-Iinclude/uapi -Iuserspace/lib -; then
		echo "ok $count $2.$1"
	else
		echo "not ok $count $2.$1"
		status=1
	fi
}

for standard in c89 c17 c23 c++11 c++20 c++23; do
	check_headers alone $standard "linux/rdgram.h"
	check_headers first $standard "linux/rdgram.h $system_headers"
	check_headers last $standard "$system_headers linux/rdgram.h"
done
for standard in c11 c23 c++11 c++23; do
	check_headers library $standard rdgram.h
done
echo "1..$count"
exit $status
