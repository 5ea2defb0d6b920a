# SPDX-License-Identifier: GPL-2.0
include ../model/model.mk

$(eval $(call flavour,checked,$(CC) -O1 $(SANITIZE)))

all: $(O)/unit

$(O)/unit: $(call objects,checked,$(wildcard *.c))
	$(CC) $(SANITIZE) $^ -lcmocka -o $@

check: all
	@CMOCKA_MESSAGE_OUTPUT=TAP $(O)/unit
