# SPDX-License-Identifier: GPL-2.0
# The adapter process. ../build.sh runs this with O set to the output directory.

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu23 -Wall -Wextra -Wshadow -Wmissing-prototypes -flto

$(O)/adapter: $(wildcard *.[ch]) ../interface.h Makefile
	$(CC) -D_GNU_SOURCE $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) -o $@
