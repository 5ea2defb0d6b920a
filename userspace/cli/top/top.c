// SPDX-License-Identifier: GPL-2.0
/* rdgram top: option parsing, sampling and the main loop. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "top.h"

static const char help[] =
	"Usage: rdgram top [OPTION]...\n"
	"Watch this namespace's traffic: graphs of its rates, the busiest peers, and the\n"
	"sockets with the longest queues. Press q to quit.\n\n"
	"  -i, --interval SECONDS  time from one frame to the next (default 1)\n"
	"  -c, --count N           stop after N frames (default: when interrupted)\n"
	"  -j, --json              print JSON, one line for each frame\n\n"
	"Examples:\n"
	"  rdgram top\n"
	"  rdgram top -i 10 -c 6 > traffic.txt\n\n"
	"Exit status: 0, or 1 if it fails, or 2 for a wrong command line.\n";

struct top {
	__u64 interval_ns, remaining_samples;
	bool as_json;
	json_object *previous;	/* the previous sample's peers, by format_peer_key() */
	__u64 last_sample_ns;
};

static void parse_arguments(struct top *top, int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, nullptr, 'i' },
		{ "count", required_argument, nullptr, 'c' },
		{ "json", no_argument, nullptr, 'j' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'i')
			top->interval_ns = parse_seconds("interval", optarg, 0.05, 86400);
		else if (option == 'c')
			top->remaining_samples = parse_number("count", optarg, 1, UINT_MAX);
		top->as_json |= option == 'j';
	}
	require_operands(argc, argv, 0, "");
}

/* Add "COUNTER_per_s" to each peer of @sample, and the sum over the peers to @sample. */
static void add_rate(const struct top *top, json_object *sample, const char *counter,
		     __u64 elapsed_ns)
{
	char name[32], key[FIELD_LEN];
	json_object *peer;
	double total = 0;

	snprintf(name, sizeof(name), "%s_per_s", counter);
	json_for_each(peer, json_object_object_get(sample, "peers")) {
		json_object *previous = json_object_object_get(top->previous,
							       format_peer_key(peer, key));
		double rate = compute_rate(peer, previous, counter, elapsed_ns);

		json_add_double(peer, name, rate);
		total += rate;
	}
	json_add_double(sample, name, total);
}

static void add_rates(struct top *top, json_object *sample)
{
	static const char * const counters[] = {
		"tx_bytes", "rx_bytes", "tx_datagrams", "rx_datagrams"
	};
	__u64 now_ns = get_time_ns();
	char key[FIELD_LEN];
	json_object *peer;

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		add_rate(top, sample, counters[i], now_ns - top->last_sample_ns);
	json_object_put(top->previous);
	top->previous = json_object_new_object();
	top->last_sample_ns = now_ns;
	json_for_each(peer, json_object_object_get(sample, "peers"))
		json_add(top->previous, format_peer_key(peer, key), json_object_get(peer));
}

static __u64 get_queue_size(json_object *item)
{
	return json_get_u64(item, "queued_bytes") + json_get_u64(item, "queued_datagrams") +
	       json_get_u64(item, "rcvbuf_used");
}

/* Order by descending byte rate, which is 0 for a socket, then by descending queue size. */
static int compare_by_load(const void *left, const void *right)
{
	json_object *a = *(json_object * const *)left, *b = *(json_object * const *)right;

	if (get_peer_byte_rate(a) != get_peer_byte_rate(b))
		return get_peer_byte_rate(a) > get_peer_byte_rate(b) ? -1 : 1;
	return (get_queue_size(a) < get_queue_size(b)) - (get_queue_size(a) > get_queue_size(b));
}

static void add_sockets(json_object *sample, json_object *flows)
{
	json_object *all_sockets = read_sockets(flows),
		    *sockets = json_add_array(sample, "sockets");
	json_object *socket;

	json_for_each(socket, all_sockets)
		if (get_queue_size(socket))
			json_append(sockets, json_object_get(socket));
	json_add_u64(sample, "all_sockets", json_object_array_length(all_sockets));
	json_object_put(all_sockets);
	json_object_array_sort(sockets, compare_by_load);
	add_processes(sockets);
}

static json_object *collect_sample(struct top *top)
{
	json_object *flows = netlink_dump(RDGRAM_CMD_FLOW_GET), *sample = json_object_new_object();
	json_object *peers = json_add(sample, "peers", read_peers(flows));

	add_rates(top, sample);
	json_object_array_sort(peers, compare_by_load);
	add_sockets(sample, flows);
	json_object_put(flows);
	return sample;
}

/*
 * The loop sleeps for the full interval after each sample, however long sampling took. That
 * limits its CPU use on a host with very many sockets.
 */
int cmd_top(int argc, char **argv)
{
	struct top top = { .interval_ns = NSEC_PER_SEC, .remaining_samples = ULLONG_MAX };

	parse_arguments(&top, argc, argv);
	json_object_put(collect_sample(&top));
	if (!top.as_json)
		terminal_open();
	while (top.remaining_samples-- && !ferror(stdout) &&
	       terminal_wait(get_time_ns() + top.interval_ns)) {
		json_object *sample = collect_sample(&top);

		if (top.as_json) {
			json_print_line(sample);
			continue;
		}
		update_rate_history(sample);
		terminal_show_frame(format_frame(sample, terminal_get_size()));
		json_object_put(sample);
	}
	json_object_put(top.previous);
	return EXIT_SUCCESS;
}
