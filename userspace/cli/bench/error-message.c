// SPDX-License-Identifier: GPL-2.0
/* Formatting of error messages. */
#include <stdarg.h>
#include <stdio.h>

#include "error-message.h"

int set_error(struct error_message *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!error->text[0])
		vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return -1;
}
