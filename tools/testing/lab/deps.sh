#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Install the missing Debian packages of the groups that are named as arguments.
# "check" also puts the programs of SERVER_PROGRAMS in build/bin.
set -euo pipefail

LAB=$(dirname "$(realpath "$0")")
# shellcheck source=tools/testing/lab/fetch.sh
. "$LAB/fetch.sh"

declare -A GROUP=(
	[lab]="gcc g++ make libc6-dev pkgconf libibverbs-dev librdmacm-dev ibverbs-providers
	       libjson-c-dev libmnl-dev libsmartcols-dev libkmod-dev libncurses-dev
	       rdmacm-utils libcmocka-dev liburing-dev qemu-system-x86 busybox-static kmod
	       iproute2 python3 libelf-dev xz-utils debian-archive-keyring"
	[debug]="flex bison bc libssl-dev patch perl"
	[check]="python3-yaml python3-docutils man-db bash-completion tshark"
	[languages]="golang-go gcc-12 libc6-dev-i386 lib32gcc-12-dev"
	[deb]="build-essential debhelper dh-dkms python3-docutils pkgconf libibverbs-dev
	       librdmacm-dev libjson-c-dev libmnl-dev libsmartcols-dev libkmod-dev libncurses-dev
	       libelf-dev"
	[lintian]="lintian"
	[install]="mmdebstrap squashfs-tools-ng uidmap git"
	[arm64]="gcc-aarch64-linux-gnu"
	[unmodified]="qperf default-jdk-headless iperf sockperf dnsmasq-base libiperf0
		      libevent-2.1-7 libnghttp2-14 libprotobuf-c1 libpython3.11"
	[fuzz]="clang-22 libclang-rt-22-dev"
	[editor]="bear"
	[lint]="clang-tidy-22 sparse shellcheck mypy flake8 perl git"
)

missing=()
for group in "${@:-lab}"; do
	for package in ${GROUP[$group]:?no such group}; do
		# shellcheck disable=SC2016 # dpkg expands the format
		status=$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null || true)
		grep -qx installed <<< "$status" || missing+=("$package")
	done
done

if [ ${#missing[@]} -gt 0 ]; then
	echo "Installing ${missing[*]}"
	apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
	# Continue if a third-party source fails: only Debian's own packages are needed.
	"${apt[@]}" update || true
	"${apt[@]}" install -y --no-install-recommends "${missing[@]}" > /dev/null
fi

# These are unpacked, since installing their packages would start servers.
SERVER_PROGRAMS="promtool iperf3 netperf netserver unbound"

fetch_server_programs() {
	local name

	COMPONENTS="main non-free" use_suites bookworm bookworm-security
	extract_packages deb prometheus iperf3 netperf unbound
	for name in $SERVER_PROGRAMS; do
		mv deb/usr/*bin/"$name" .
	done
	rm -r deb
}

if [[ " $* " = *" check "* ]]; then
	directory=$(build_cache servers "$SERVER_PROGRAMS" fetch_server_programs)
	mkdir -p "$LAB/../../../build/bin"
	for name in $SERVER_PROGRAMS; do
		cp -u --remove-destination "$directory/$name" "$LAB/../../../build/bin"
	done
fi
