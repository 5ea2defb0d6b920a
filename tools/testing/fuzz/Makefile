# SPDX-License-Identifier: GPL-2.0
include ../model/model.mk

CLANG ?= clang-22
TARGETS := frames hellos
SECONDS ?= 15

$(eval $(call flavour,fuzzed,$(CLANG) -O1 $(SANITIZE) -fsanitize=fuzzer-no-link))

all: $(addprefix $(O)/,$(TARGETS))

$(addprefix $(O)/,$(TARGETS)): $(O)/%: $(O)/fuzzed/%.o $(call objects,fuzzed,input.c)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ -o $@

check: all
	@./run.sh $(O) $(SECONDS) $(TARGETS)
