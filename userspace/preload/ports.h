/* SPDX-License-Identifier: MIT */
/* The set of UDP ports to convert. `rdgram run` validates it, and the preload library uses it. */
#ifndef PRELOAD_PORTS_H
#define PRELOAD_PORTS_H

#include <limits.h>
#include <stdint.h>

#define PORTS_VARIABLE "RDGRAM_UDP_PORTS"
#define FALLBACK_VARIABLE "RDGRAM_FALLBACK"

struct port_set {
	unsigned char bits[(UINT16_MAX + 1) / CHAR_BIT];
};

/* Add @list, such as "4000,5000-5009", to @set. Returns false if it is malformed. */
bool port_set_parse(struct port_set *set, const char *list);

static inline bool port_set_has(const struct port_set *set, uint16_t port)
{
	return set->bits[port / CHAR_BIT] >> port % CHAR_BIT & 1;
}

#endif /* PRELOAD_PORTS_H */
