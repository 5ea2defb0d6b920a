# SPDX-License-Identifier: GPL-2.0
include ../model/model.mk

SOURCES := $(wildcard *.c)
CHECKED_SEEDS ?= 500
FAST_SEEDS ?= 3000

$(eval $(call flavour,fast,$(CC) -O2))
$(eval $(call flavour,checked,$(CC) -O1 $(SANITIZE)))

all: $(O)/rdgram-sim $(O)/rdgram-sim-checked

$(O)/rdgram-sim: $(call objects,fast,$(SOURCES))
	$(CC) $^ -o $@

$(O)/rdgram-sim-checked: $(call objects,checked,$(SOURCES))
	$(CC) $(SANITIZE) $^ -o $@

check: all
	@$(O)/rdgram-sim-checked scenarios
	@$(O)/rdgram-sim-checked faults --seeds $(CHECKED_SEEDS)
	@$(O)/rdgram-sim faults --seed $(CHECKED_SEEDS) --seeds $(FAST_SEEDS)

mutants: $(O)/rdgram-sim
	@./mutants.sh $(O)

.PHONY: mutants
