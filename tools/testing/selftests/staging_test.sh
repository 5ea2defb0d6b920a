#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# `make install` into a staging directory, and the use of what it installs.
# shellcheck source=tools/testing/selftests/lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

STAGE="$TMP/a stage"
# Compiler flags cannot contain the space in $STAGE, so they use a symbolic link to it.
ROOT=$TMP/root/opt/rd
ln -s "$STAGE" "$TMP/root"

# Uses a copy of the build directory, since PREFIX is compiled in.
make_staged() {
	make -s "$@" KERNEL=6.12 PREFIX=/opt/rd DESTDIR="$STAGE" \
		USERSPACE="-C userspace O=$TMP/build"
}

installs_after_a_build_for_another_prefix() {
	cp -a build/userspace "$TMP/build"
	make_staged install install-dkms > "$TMP/log"
	grep -qF /opt/rd/lib/librdgram-preload.so "$ROOT/bin/rdgram"
	test -f "$ROOT/lib/librdgram-preload.so"
	cmp build/6.12/rdgram.ko "$STAGE"/lib/modules/6.12*/updates/rdgram.ko
}

versions_match() {
	local version

	version=$(modinfo -F version build/6.12/rdgram.ko)
	expect_equal "rdgram $version" "$("$ROOT/bin/rdgram" --version)"
	test -f "$STAGE/usr/src/rdgram-$version/dkms.conf"
	head -n 1 userspace/packaging/debian/changelog | grep -qF "($version)"
}

dkms_has_every_source() {
	"$LAB"/mirror.sh "$TMP/sources"
	diff -r --exclude=dkms.conf "$TMP/sources" "$STAGE"/usr/src/rdgram-*
}

manual_example_builds_with_pkg_config() {
	local flags

	read -ra flags < <(PKG_CONFIG_SYSROOT_DIR=$TMP/root PKG_CONFIG_PATH=$ROOT/lib/pkgconfig \
		pkg-config --cflags --libs rdgram)
	sed -n '/^  #include <errno.h>/,/^  }/p' Documentation/library.rst > "$TMP/hello.c"
	cc -Wall -Werror -o "$TMP/hello" "$TMP/hello.c" "${flags[@]}"
	LD_LIBRARY_PATH=$ROOT/lib ldd "$TMP/hello" | grep -F "librdgram.so.0 => $ROOT/lib/"
}

pages_are_typeset_without_warnings() {
	local page

	for page in "$ROOT"/share/man/{man3/librdgram.3,man[578]/*}; do
		expect_equal "" \
			"$(LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings -l "$page" 2>&1 > "$TMP/page")"
		grep -q '^SEE ALSO' "$TMP/page"
		expect_equal "" "$(grep -E '``|:doc:|System Message' "$TMP/page" || true)"
	done
}

every_function_has_a_page() {
	local name

	grep -oP '\brdgram_\w+(?=\()' userspace/lib/rdgram.h | sort -u | while read -r name; do
		expect_equal "$ROOT/share/man/man3/librdgram.3" \
			"$(man -M "$ROOT/share/man" -w 3 "$name" | sed "s|^$STAGE|$TMP/root|")"
		grep -qF "$name(" "$ROOT/share/man/man3/librdgram.3"
	done
}

# get_completions LINE: print bash's completions for the end of LINE.
get_completions() {
	# shellcheck disable=SC2016 # for the inner shell
	PATH=$ROOT/bin:$PATH XDG_DATA_DIRS=$ROOT/share COMP_LINE=$1 bash -c '
		. /usr/share/bash-completion/bash_completion
		__load_completion rdgram
		read -ra COMP_WORDS <<< "$COMP_LINE"
		[[ $COMP_LINE != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE}
		_rdgram rdgram 2> /dev/null
		echo "${COMPREPLY[*]}"'
}

bash_completes() {
	expect_equal bench "$(get_completions 'rdgram ben')"
	expect_equal unblock "$(get_completions 'rdgram peer un')"
	expect_equal --quick "$(get_completions 'rdgram bench --qu')"
	expect_equal "" "$(get_completions 'rdgram ping --count ')"
	expect_equal "" "$(get_completions 'rdgram nonsense ')"
	get_completions 'rdgram peer block localh' | grep -w localhost
	get_completions 'rdgram run --udp 4000 unam' | grep -w uname
}

rejects_an_old_compiler() {
	if make -s -C userspace O="$TMP/old" CC=gcc-12 2> "$TMP/log"; then
		false
	fi
	grep 'needs GCC 16 or later, but CC=gcc-12' "$TMP/log"
}

module_uses_the_kernel_compiler() {
	local headers

	headers=$("$LAB"/kernel.sh 6.12)/build
	make -s module KERNEL=6.12 CC=false
	expect_equal "$(grep -oP '^CONFIG_CC_VERSION_TEXT=.* \K[^"]+' "$headers/.config")" \
		"$(readelf -p .comment build/6.12/rdgram.ko | grep -oP 'GCC: .* \K\S+$' | sort -u)"
}

uninstall_leaves_nothing() {
	make_staged uninstall uninstall-dkms
	expect_equal "" "$(find "$STAGE" ! -type d -o -name '*rdgram*')"
	make_staged uninstall
}

run_tests installs_after_a_build_for_another_prefix versions_match dkms_has_every_source \
	manual_example_builds_with_pkg_config pages_are_typeset_without_warnings \
	every_function_has_a_page bash_completes rejects_an_old_compiler \
	module_uses_the_kernel_compiler uninstall_leaves_nothing
