# SPDX-License-Identifier: GPL-2.0
include ../model/model.mk

# The benchmark has its own environment, and uses only compat/ from the model.
MODEL_SOURCES := $(wildcard $(KERNEL_DIR)/proto/*.c $(MODEL)/compat/*.c)
UNIMPLEMENTED := trace_failover op_run_loopback op_complete execute_request subscriber_alloc \
	subscriber_free subscribers_kick subscription_kick subscription_report_status \
	member_get_buffer_size member_deliver member_report_error rx_queue_schedule_alloc \
	handle_dormancy_change
SIZES ?= 0 64 1024 8192
TRACED := 1000000

$(eval $(call flavour,fast,$(CC) -O2))

all: $(O)/rdgram-core

$(O)/rdgram-core: $(call objects,fast,main.c minimal_env.c)
	$(CC) $^ $(UNIMPLEMENTED:%=-Wl,--defsym=rdg_env_%=abort_unimplemented) -o $@

bench: all
	@for size in $(SIZES); do \
		$(O)/rdgram-core $$size 5000000 1 && $(O)/rdgram-core $$size 5000000 2 && \
		valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=$(O)/counts \
			$(O)/rdgram-core $$size $(TRACED) 1 > /dev/null 2>&1 && \
		awk '/^summary:/ { printf "%8s  %.0f instructions\n", "", $$2 / $(TRACED) }' \
			$(O)/counts || exit; \
	done

.PHONY: bench
