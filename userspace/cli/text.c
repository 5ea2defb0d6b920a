// SPDX-License-Identifier: GPL-2.0
/* Reading small files, and sanitizing untrusted text such as process and interface names. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "cli.h"

/*
 * Read up to @size - 1 bytes of a file into @text, without the trailing newline. Return @text,
 * which is empty if the file cannot be read.
 */
const char *read_file(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	ssize_t len;
	int fd;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = fd < 0 ? 0 : read(fd, text, size - 1);
	if (fd >= 0)
		close(fd);
	if (len > 0 && text[len - 1] == '\n')
		len--;
	text[len < 0 ? 0 : len] = '\0';
	return text;
}

/*
 * Return the length in bytes of the first character of @text, or 0 if it is not printable.
 * Zero-width characters count as unprintable, because some of them reorder a line.
 */
static size_t get_printable_length(const char *text)
{
	mbstate_t state = {};
	wchar_t wide;
	size_t len = mbrtowc(&wide, text, strnlen(text, MB_LEN_MAX), &state);

	return len <= MB_LEN_MAX && iswprint(wide) && wcwidth(wide) > 0 ? len : 0;
}

/* Like ps(1), replace each byte that is not part of a printable UTF-8 character with '?'. */
static void replace_unprintable(char *text)
{
	static locale_t utf8;
	locale_t saved_locale;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
	if (!utf8)
		err(EXIT_FAILURE, "cannot load the locale C.UTF-8");
	saved_locale = uselocale(utf8);
	while (*text) {
		size_t len = get_printable_length(text);

		if (!len)
			*text = '?';
		text += len ?: 1;
	}
	uselocale(saved_locale);
}

/* Add a copy of @untrusted that is safe in JSON, in a metric label and on a terminal. */
void json_add_sanitized(json_object *object, const char *key, const char *untrusted)
{
	char *text = strdup(untrusted);

	if (!text)
		errx(EXIT_FAILURE, "out of memory");
	replace_unprintable(text);
	json_add_string(object, key, text);
	free(text);
}

/* Add @addr as text. It is sanitized, since a link-local address has an interface name. */
void json_add_address(json_object *object, const char *key, const struct rdgram_addr *addr)
{
	char text[RDGRAM_ADDRSTRLEN];

	json_add_sanitized(object, key, rdgram_addr_format(addr, text, sizeof(text)) ?: "?");
}
