// SPDX-License-Identifier: GPL-2.0
/* Prints the results as JSON. */
#include "bench.h"

static const char *const metric_keys[NR_METRICS] = {
	[RATE] = "messages_per_s",
	[P50] = "p50_us",
	[P99] = "p99_us",
	[CPU] = "cpu_us",
	[CLIENT_CPU] = "client_cpu_us",
	[SERVER_CPU] = "server_cpu_us",
	[BULK_RATE] = "bulk_bytes_per_s",
	[LOSS] = "loss_percent",
	[FRAMES] = "frames_per_datagram",
	[WORK_REQUESTS] = "work_requests_per_datagram",
	[DOORBELLS] = "doorbells_per_datagram",
	[COMPLETIONS] = "completions_per_datagram",
	[ALLOCATIONS] = "allocations_per_datagram",
	[WAKEUPS] = "wakeups_per_datagram",
	[COPIES] = "copies_per_byte",
	[CLIENT_COPIES] = "client_copies_per_byte",
	[SHARE_ERROR] = "share_error",
	[REACTION_TIME] = "reaction_s",
	[IDLE_FILL] = "idle_fill",
	[LIMIT_ERROR] = "limit_error",
	[TARGET_HELD] = "target_held",
	[TAIL_RATIO] = "p99_to_idle_p50",
	[OVERLOAD_RATIO] = "overload",
	[AGE_RATIO] = "p99_age_to_deadline",
	[GROUP_CPU] = "cpu_to_separate_sends",
};

static const char *const status_names[] = {
	[RUN_OK] = "ok",
	[RUN_TOO_LARGE] = "too-large",
	[RUN_UNSUPPORTED] = "unsupported",
	[RUN_UNAVAILABLE] = "unavailable",
	[RUN_FAILED] = "failed",
};

static void add_host(json_object *object, const struct host_info *info)
{
	json_add_string(object, "kernel", info->kernel);
	json_add_u64(object, "cpus", info->cpus);
	if (info->device[0])
		json_add_string(object, "device", info->device);
	json_add_bool(object, "soft_roce", info->software == SOFT_ROCE);
	json_add_bool(object, "soft_iwarp", info->software == SOFT_IWARP);
	json_add_bool(object, "emulated_adapter", info->software == EMULATED_ADAPTER);
}

static void add_buffers(json_object *object, const struct bench *bench)
{
	for (enum transport_id t = 0; t < NR_TRANSPORTS; t++) {
		json_object *buffers;

		if (!bench->sndbuf[t])
			continue;
		buffers = json_add_object(object, transports[t]->name);
		json_add_u64(buffers, "send", bench->sndbuf[t]);
		json_add_u64(buffers, "receive", bench->rcvbuf[t]);
	}
}

static void add_rounds(json_object *array, const struct result *result)
{
	for (unsigned int round = 0; round < result->rounds; round++) {
		json_object *object = json_append_object(array);

		for (enum metric m = 0; m < NR_METRICS; m++)
			json_add_double(object, metric_keys[m], result->samples[round][m]);
	}
}

static void add_result(json_object *object, const struct bench_case *c, enum transport_id t)
{
	const struct result *result = &c->results[t];

	json_add_string(object, "status", status_names[result->status]);
	if (result->status != RUN_OK) {
		json_add_string(object, "reason", result->error.text);
		return;
	}
	for (enum metric m = 0; m < NR_METRICS; m++)
		json_add_double(object, metric_keys[m], get_median(c, t, m));
	json_add_double(object, "bytes_per_s", get_median(c, t, RATE) * (double)c->size);
	json_add_double(object, "ratio_to_rds", get_ratio(c, t, RDS, get_primary_metric(c)));
	json_add_double(object, "ratio_to_verbs", get_ratio(c, t, VERBS, get_primary_metric(c)));
	add_rounds(json_add_array(object, "rounds"), result);
}

static json_object *append_case(json_object *array, const struct bench_case *c)
{
	json_object *object = json_append_object(array);

	json_add_string(object, "workload", workloads[c->workload].name);
	json_add_u64(object, "size", c->size);
	return object;
}

static void add_cases(json_object *array, const struct bench *bench)
{
	for (const struct bench_case *c = bench->cases; c < bench->cases + bench->nr_cases; c++) {
		json_object *object = append_case(array, c);

		json_add_string(object, "ratio_of", metric_keys[get_primary_metric(c)]);
		object = json_add_object(object, "transports");
		for (enum transport_id t = 0; t < NR_TRANSPORTS; t++)
			if (is_transport_selected(bench, t))
				add_result(json_add_object(object, transports[t]->name), c, t);
	}
}

static void add_target_check(const struct target_check *check, void *array)
{
	json_object *object = append_case(array, check->c);

	json_add_string(object, "level", check->level);
	json_add_string(object, "what", check->description);
	json_add_double(object, check->at_most ? "at_most" : "at_least", check->bound);
	json_add_double(object, "ratio", check->ratio);
	json_add_bool(object, "met", check->met);
}

void print_json_report(const struct bench *bench)
{
	json_object *root = json_object_new_object();

	json_add_string(root, "host", bench->host);
	add_host(json_add_object(root, "client"), &bench->client);
	add_host(json_add_object(root, "server"), &bench->server);
	json_add_u64(root, "rounds", bench->rounds);
	json_add_double(root, "seconds", (double)bench->duration_ns / NSEC_PER_SEC);
	add_buffers(json_add_object(root, "socket_buffers"), bench);
	add_cases(json_add_array(root, "results"), bench);
	evaluate_targets(bench, add_target_check, json_add_array(root, "targets"));
	json_print(root);
}
