/* SPDX-License-Identifier: GPL-2.0 */
/* Text tables whose rows are JSON objects. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include <libsmartcols.h>

#include "cli.h"

/* Definition of one column. An array of columns ends with an empty entry. */
struct column {
	const char *title;
	const char *key;
	int flags;	/* SCOLS_FL_* */
	/* Formats the cell if @key is nullptr. */
	const char *(*format)(json_object *row, char text[FIELD_LEN]);
};

struct table {
	const struct column *columns;
	struct libscols_table *scols;
};

const char *format_field(json_object *row, const char *key, char text[FIELD_LEN]);
struct table table_create(const struct column *columns);
struct libscols_line *table_add_row(struct table table, struct libscols_line *parent,
				    json_object *row);
void table_print(struct table table);
void print_rows(const struct column *columns, json_object *rows);

#endif /* CLI_TABLE_H */
