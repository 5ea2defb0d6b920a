// SPDX-License-Identifier: GPL-2.0
/* Collects the findings of the checks, and prints them as text or JSON. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "doctor.h"

constexpr int TEXT_LEN = 1024;
constexpr int INDENT = 9;
constexpr int WIDTH = 80;

static json_object *findings, *last_finding;
static enum severity max_severity;

static __printf(3, 0) void add_formatted(json_object *object, const char *key, const char *format,
					 va_list args)
{
	char text[TEXT_LEN];

	vsnprintf(text, sizeof(text), format, args);
	json_add_sanitized(object, key, text);
}

/* Start a new finding. @cause is a stable identifier that scripts can match. */
void add_finding(enum severity severity, const char *cause, const char *format, ...)
{
	static const char * const names[] = { "ok", "warning", "error" };
	va_list args;

	findings = findings ?: json_object_new_array();
	last_finding = json_append_object(findings);
	max_severity = severity > max_severity ? severity : max_severity;
	json_add_string(last_finding, "severity", names[severity]);
	json_add_string(last_finding, "cause", cause);
	va_start(args, format);
	add_formatted(last_finding, "text", format, args);
	va_end(args);
}

void add_advice(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_formatted(last_finding, "fix", format, args);
	va_end(args);
}

/* Add a shell command for root to run. Names in it must be quoted with quote_for_shell(). */
void add_fix_command(const char *format, ...)
{
	json_object *scratch = json_object_new_object();
	va_list args;

	va_start(args, format);
	add_formatted(scratch, "command", format, args);
	va_end(args);
	json_append(json_ensure_array(last_finding, "commands"),
		    json_object_get(json_object_object_get(scratch, "command")));
	json_object_put(scratch);
}

/*
 * Return @text as one shell word, using @quoted if it needs quotes. An interface name can
 * contain shell syntax, such as "$(reboot)".
 */
const char *quote_for_shell(const char *text, char quoted[QUOTED_LEN])
{
	static const char safe_chars[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:%/";
	char *end = quoted;

	if (!text[strspn(text, safe_chars)])
		return text;
	*end++ = '\'';
	for (; *text && end < quoted + QUOTED_LEN - sizeof("'\\'''"); text++) {
		if (*text == '\'')
			end = stpcpy(end, "'\\'");
		*end++ = *text;
	}
	stpcpy(end, "'");
	return quoted;
}

static void print_wrapped(const char *label, const char *text)
{
	while (*text) {
		size_t len = strnlen(text, WIDTH - INDENT);

		while (len && text[len] && text[len] != ' ')
			len--;
		len = len ?: strcspn(text, " ");
		printf("%-*s%.*s\n", INDENT, label, (int)len, text);
		text += len + strspn(text + len, " ");
		label = "";
	}
}

static void print_finding(json_object *finding)
{
	json_object *command;

	print_wrapped(json_get_string(finding, "severity"), json_get_string(finding, "text"));
	print_wrapped("  fix", json_get_string(finding, "fix"));
	json_for_each(command, json_object_object_get(finding, "commands"))
		printf("%*s  %s\n", INDENT, "", json_object_get_string(command));
}

/* Print and free the findings. Return true if none has SEVERITY_ERROR. */
bool print_findings(bool as_json)
{
	json_object *root = json_object_new_object(), *finding;

	json_add_bool(root, "healthy", max_severity != SEVERITY_ERROR);
	json_add(root, "findings", findings);
	if (as_json) {
		json_print(root);
	} else {
		json_for_each(finding, findings)
			print_finding(finding);
		json_object_put(root);
	}
	return max_severity != SEVERITY_ERROR;
}
