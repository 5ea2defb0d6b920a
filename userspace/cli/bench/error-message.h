/* SPDX-License-Identifier: GPL-2.0 */
/* An error message that can be printed in the report or sent to the other host. */
#ifndef BENCH_ERROR_MESSAGE_H
#define BENCH_ERROR_MESSAGE_H

#include "cli.h"

struct error_message {
	char text[200];
};

/* Set @error unless it is already set: later errors usually follow from the first. Return -1. */
int set_error(struct error_message *error, const char *format, ...) __printf(2, 3);

#endif /* BENCH_ERROR_MESSAGE_H */
