/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Internal interface of rdgram top.
 *
 * A sample is a JSON object with the rates "tx_bytes_per_s", "rx_bytes_per_s",
 * "tx_datagrams_per_s" and "rx_datagrams_per_s". Each element of its "peers" array has the
 * same rates, and the array is sorted by byte rate, highest first. Its "sockets" array has the
 * sockets with queued data, longest queue first.
 */
#ifndef CLI_TOP_TOP_H
#define CLI_TOP_TOP_H

#include "state/state.h"

struct screen_size {
	unsigned int rows, columns;
};

/* draw.c */
void update_rate_history(json_object *sample);
char *format_frame(json_object *sample, struct screen_size size);

/* terminal.c */
void terminal_open(void);
struct screen_size terminal_get_size(void);
void terminal_show_frame(char *frame);
bool terminal_wait(__u64 deadline_ns);

static inline double json_get_double(json_object *object, const char *key)
{
	return json_object_get_double(json_object_object_get(object, key));
}

static inline double get_peer_byte_rate(json_object *peer)
{
	return json_get_double(peer, "tx_bytes_per_s") + json_get_double(peer, "rx_bytes_per_s");
}

#endif /* CLI_TOP_TOP_H */
