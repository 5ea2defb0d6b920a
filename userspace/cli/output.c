// SPDX-License-Identifier: GPL-2.0
/* Fatal error messages, formatting of sizes, and wrappers for json-c. */
#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Exit with EXIT_USAGE. @format is nullptr if getopt_long() has printed the error. */
void exit_with_usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (format)
		vwarnx(format, args);
	va_end(args);
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	exit(EXIT_USAGE);
}

/* Like err(), for an errno that came from librdgram or an rdgram socket. */
void exit_with_errno(const char *format, ...)
{
	const char *explanation = rdgram_explain(errno);
	char context[256];
	va_list args;

	va_start(args, format);
	vsnprintf(context, sizeof(context), format, args);
	va_end(args);
	errx(EXIT_FAILURE, "%s: %s", context, explanation);
}

/* Format @bytes in the largest unit that divides it exactly. */
const char *format_size(__u64 bytes, char text[SIZE_TEXT_LEN])
{
	static const struct {
		__u64 bytes;
		const char *name;
	} units[] = { { MIB, "MiB" }, { KIB, "KiB" }, { 1000, "kB" }, { 1, "B" } };
	size_t i = 0;

	while (i < ARRAY_SIZE(units) - 1 && (!bytes || bytes % units[i].bytes))
		i++;
	snprintf(text, SIZE_TEXT_LEN, "%llu %s", bytes / units[i].bytes, units[i].name);
	return text;
}

/* Add @value to @object, which takes over the reference. Return @value. */
json_object *json_add(json_object *object, const char *key, json_object *value)
{
	if (!object || !value || json_object_object_add(object, key, value))
		errx(EXIT_FAILURE, "out of memory");
	return value;
}

void json_add_string(json_object *object, const char *key, const char *value)
{
	json_add(object, key, json_object_new_string(value));
}

void json_add_u64(json_object *object, const char *key, __u64 value)
{
	json_add(object, key, json_object_new_uint64(value));
}

void json_add_bool(json_object *object, const char *key, bool value)
{
	json_add(object, key, json_object_new_boolean(value));
}

/* Add @value unless it is not finite. NAN means "not measured", and JSON has no NaN. */
void json_add_double(json_object *object, const char *key, double value)
{
	char text[32];

	if (!isfinite(value))
		return;
	snprintf(text, sizeof(text), "%.3f", value);
	json_add(object, key, json_object_new_double_s(value, text));
}

json_object *json_add_object(json_object *object, const char *key)
{
	return json_add(object, key, json_object_new_object());
}

json_object *json_add_array(json_object *object, const char *key)
{
	return json_add(object, key, json_object_new_array());
}

/* Return the array under @key, creating it if it does not exist. */
json_object *json_ensure_array(json_object *object, const char *key)
{
	return json_object_object_get(object, key) ?: json_add_array(object, key);
}

json_object *json_append(json_object *array, json_object *value)
{
	if (!array || !value || json_object_array_add(array, value))
		errx(EXIT_FAILURE, "out of memory");
	return value;
}

json_object *json_append_object(json_object *array)
{
	return json_append(array, json_object_new_object());
}

void json_increment(json_object *object, const char *key, __u64 amount)
{
	json_add_u64(object, key, json_get_u64(object, key) + amount);
}

const char *json_get_string(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

__u64 json_get_u64(json_object *object, const char *key)
{
	return json_object_get_uint64(json_object_object_get(object, key));
}

bool json_has_string(json_object *object, const char *key, const char *text)
{
	return !strcmp(json_get_string(object, key), text);
}

json_object *json_get_element(json_object *array, size_t index)
{
	return array ? json_object_array_get_idx(array, index) : nullptr;
}

/* Print @root on one line, for output that is a sequence of objects, and free it. */
void json_print_line(json_object *root)
{
	puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}

/* Print @root with indentation, and free it. */
void json_print(json_object *root)
{
	puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY |
					    JSON_C_TO_STRING_SPACED |
					    JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
}
