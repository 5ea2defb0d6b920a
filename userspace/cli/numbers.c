// SPDX-License-Identifier: GPL-2.0
/* Parsing of integers, and of sizes, rates and times with their units. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

struct unit {
	const char *name;
	double multiplier;
};

/* Parse a decimal integer, or a hexadecimal one after "0x". strtoull() alone accepts "-1". */
__u64 parse_number(const char *parameter, const char *text, __u64 min, __u64 max)
{
	__u64 value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || errno || *end || value < min || value > max)
		exit_with_usage_error("invalid %s '%s': expected an integer from %llu to %llu",
				      parameter, text, min, max);
	return value;
}

__u16 parse_port(const char *text)
{
	return parse_number("port", text, 1, 65535);
}

/* Return the number at the start of @text, or NaN. Set @unit to the rest, without spaces. */
static double scan_quantity(const char *text, const char **unit)
{
	char *end;
	double value = strtod(text, &end);

	*unit = end + strspn(end, " ");
	return end != text && isfinite(value) && !signbit(value) ? value : NAN;
}

/* Return the multiplier of @name in @units, which ends with an empty entry, or NaN. */
static double find_multiplier(const struct unit *units, const char *name,
			      int (*compare)(const char *, const char *))
{
	for (; units->name; units++)
		if (!compare(name, units->name))
			return units->multiplier;
	return NAN;
}

/* A fraction is rounded only if it has a multiplier: "1.000" may be meant as a thousand. */
static bool is_whole_or_scaled(const char *text, double multiplier)
{
	return multiplier != 1 || !strchr(text, '.');
}

__u64 parse_size(const char *parameter, const char *text, __u64 max)
{
	static const struct unit units[] = {
		{ "", 1 }, { "B", 1 },
		{ "k", KIB }, { "KiB", KIB }, { "kB", 1e3 },
		{ "M", MIB }, { "MiB", MIB }, { "MB", 1e6 },
		{ "G", KIB * MIB }, { "GiB", KIB * MIB }, { "GB", 1e9 },
		{}
	};
	char limit[SIZE_TEXT_LEN];
	const char *unit;
	double value = scan_quantity(text, &unit);
	double multiplier = find_multiplier(units, unit, strcasecmp);

	value = round(value * multiplier);
	if (isnan(value) || !is_whole_or_scaled(text, multiplier))
		exit_with_usage_error("invalid %s '%s': expected a size such as 512, 60kB or 1.5M",
				      parameter, text);
	if (value > (double)max)
		exit_with_usage_error("invalid %s '%s': expected at most %s", parameter, text,
				      format_size(max, limit));
	return (__u64)value;
}

/*
 * Return the bytes a second of the rate unit @unit, or NaN. A prefix is a power of 1024 for bytes,
 * as in sysfs, and of 1000 for bits. "mbps" is refused, since it means bytes to tc(8).
 */
static double get_rate_multiplier(const char *unit)
{
	static const struct unit byte_units[] = {
		{ "", 1 }, { "/s", 1 }, { "B", 1 }, { "B/s", 1 }, { "Bps", 1 },
		{ "iB", 1 }, { "iB/s", 1 }, {}
	};
	static const struct unit bit_units[] = {
		{ "bit", 0.125 }, { "bit/s", 0.125 }, { "b/s", 0.125 }, { "bps", 0.125 }, {}
	};
	static const char prefixes[] = "KMGT";
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : nullptr;
	int exponent = prefix ? (int)(prefix - prefixes) + 1 : 0;
	const char *name = unit + !!prefix;
	double multiplier = find_multiplier(byte_units, name, strcmp);

	if (!isnan(multiplier))
		return pow(KIB, exponent);
	if (!strcmp(name, "bps") && !isupper((unsigned char)*unit))
		return NAN;
	return find_multiplier(bit_units, name, strcmp) * pow(1000, exponent);
}

/* Parse a rate of @min to @max bytes a second, or "none" or 0, which both give 0. */
__u64 parse_rate(const char *parameter, const char *text, __u64 min, __u64 max)
{
	const char *unit;
	double value = scan_quantity(text, &unit), multiplier = get_rate_multiplier(unit);

	if (!strcasecmp(text, "none"))
		return 0;
	value *= multiplier;
	if (isnan(value) || !is_whole_or_scaled(text, multiplier))
		exit_with_usage_error("invalid %s '%s': expected bytes such as 100M or 1.5GB/s, %s",
				      parameter, text, "bits such as 10Gbit, or 'none'");
	if (value != 0 && (value < (double)min || value > (double)max))
		exit_with_usage_error("invalid %s '%s': expected %llu to %llu bytes a second",
				      parameter, text, min, max);
	return (__u64)round(value);
}

/* Parse a time of @min to @max seconds, and return it in nanoseconds. */
__u64 parse_seconds(const char *parameter, const char *text, double min, double max)
{
	static const struct unit units[] = {
		{ "", 1e9 }, { "s", 1e9 }, { "sec", 1e9 }, { "ms", 1e6 }, { "us", 1e3 },
		{ "\u00b5s", 1e3 }, { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }, {}
	};
	const char *unit;
	double time_ns = scan_quantity(text, &unit);

	time_ns = round(time_ns * find_multiplier(units, unit, strcmp));
	if (isnan(time_ns))
		exit_with_usage_error("invalid %s '%s': expected a time such as 2, 0.5s or 100ms",
				      parameter, text);
	if (time_ns < round(min * NSEC_PER_SEC) || time_ns > max * NSEC_PER_SEC)
		exit_with_usage_error("invalid %s '%s': expected %g to %g seconds", parameter, text,
				      min, max);
	return (__u64)time_ns;
}
