// SPDX-License-Identifier: GPL-2.0
/* Text tables whose rows are JSON objects, printed with libsmartcols. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "table.h"

/* Return @row's value of @key, or nullptr. If "KEY_port" is set, return ADDRESS:PORT. */
const char *format_field(json_object *row, const char *key, char text[FIELD_LEN])
{
	const char *value = json_object_get_string(json_object_object_get(row, key));
	__u64 port;

	snprintf(text, FIELD_LEN, "%s_port", key);
	port = json_get_u64(row, text);
	if (!value || !port)
		return value;
	snprintf(text, FIELD_LEN, strchr(value, ':') ? "[%s]:%llu" : "%s:%llu", value, port);
	return text;
}

struct table table_create(const struct column *columns)
{
	struct table table = { columns, scols_new_table() };

	for (const struct column *column = columns; column->title; column++)
		if (!scols_table_new_column(table.scols, column->title, 0, column->flags))
			errx(EXIT_FAILURE, "out of memory");
	scols_table_set_column_separator(table.scols, "  ");
	scols_table_set_termforce(table.scols, SCOLS_TERMFORCE_NEVER);
	return table;
}

struct libscols_line *table_add_row(struct table table, struct libscols_line *parent,
				    json_object *row)
{
	struct libscols_line *line = scols_table_new_line(table.scols, parent);
	char text[FIELD_LEN];

	for (const struct column *column = table.columns; column->title; column++)
		if (scols_line_set_data(line, column - table.columns,
					column->key ? format_field(row, column->key, text) :
						      column->format(row, text)))
			errx(EXIT_FAILURE, "out of memory");
	return line;
}

/* Print @table, unless it has no rows, and free it. */
void table_print(struct table table)
{
	if (!scols_table_is_empty(table.scols))
		scols_print_table(table.scols);
	scols_unref_table(table.scols);
}

void print_rows(const struct column *columns, json_object *rows)
{
	struct table table = table_create(columns);
	json_object *row;

	json_for_each(row, rows)
		table_add_row(table, nullptr, row);
	table_print(table);
}
