# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Unpack Debian packages into the cache. apt runs with private lists, so this
# needs no privilege and changes nothing on the machine.

CACHE=$(realpath -m "${RDGRAM_CACHE:-$HOME/.cache/rdgram}")
# The architecture of any package that is named as PACKAGE:ARCH.
FOREIGN_ARCH=amd64

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# get_mirror SUITE: print the URI from which this machine's apt fetches SUITE.
get_mirror() {
	# shellcheck disable=SC2016 # apt expands the format
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
		awk -v suite="$1" '$1 == suite && $2 ~ /debian/ && !seen++ { print $2 }'
}

run_private_apt() {
	local tool=$1

	shift
	"$tool" -qq -o Dir::Etc::SourceList="$APT/sources.list" \
		-o Dir::Etc::SourceParts=/nonexistent -o Dir::State::Lists="$APT/lists" \
		-o Dir::State::Status=/dev/null -o Dir::Cache="$APT" \
		-o APT::Architectures="amd64,$FOREIGN_ARCH" \
		-o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 "$@"
}

# use_suites SUITE...: take packages from these suites from now on.
use_suites() {
	local suite uri

	APT=$PWD/apt
	mkdir -p "$APT/lists/partial"
	for suite; do
		uri=$(get_mirror "$suite")
		[ -n "$uri" ] || uri=$(get_mirror bookworm)
		[ -n "$uri" ] || die "apt has no source for $suite or bookworm (Debian 12)"
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
			"$uri $suite ${COMPONENTS:-main}"
	done > "$APT/sources.list"
	run_private_apt apt-get update
}

# list_dependencies PACKAGE PATTERN: print those that match PATTERN, without any :ARCH.
list_dependencies() {
	run_private_apt apt-cache depends "$1" | awk -v pattern="$2" '
		{ gsub(/^<|[:>].*/, "", $2) }
		$1 ~ /Depends:/ && $2 ~ pattern { print $2 }'
}

# extract_packages DIR PACKAGE...
extract_packages() {
	local dir=$1 deb

	shift
	run_private_apt apt-get download "$@"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" "$dir"
		rm "$deb"
	done
}

# build_cache NAME STAMP COMMAND...: run COMMAND in an empty $CACHE/NAME, unless it
# has already succeeded there with the same STAMP. Prints the directory.
build_cache() {
	local dir=$CACHE/$1 stamp=$2

	shift 2
	mkdir -p "$CACHE"
	(
		flock 9
		[ "$(cat "$dir/stamp" 2> /dev/null)" != "$stamp" ] || exit 0
		echo "Preparing $dir"
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir" || exit
		"$@"
		rm -rf apt
		echo "$stamp" > stamp
	) 9> "$dir.lock" >&2
	echo "$dir"
}
