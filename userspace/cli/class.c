// SPDX-License-Identifier: GPL-2.0
/* rdgram class: shows and changes the traffic classes, with their usage in this namespace. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state/state.h"
#include "table.h"

static const char help[] =
	"Usage: rdgram class [--json] [show]\n"
	"       rdgram class set CLASS { SETTING VALUE }...\n"
	"Show the traffic classes, 0 to 7, or change one for the whole host, at once.\n\n"
	"  tos N           the IP header's byte, or InfiniBand's QoS class: 0 to 255\n"
	"  dscp N          sets tos to 4 times N: 0 to 63, or a name such as EF or AF41\n"
	"  weight N        its share against the other busy classes: 1 to 10000\n"
	"  max_rate RATE   bytes a second such as 100M, bits such as 10Gbit, or 'none'\n"
	"  group GROUP     the only group of users that may use it, or 'any'\n"
	"  -j, --json      print JSON\n\n"
	"Examples:\n"
	"  rdgram class\n"
	"  rdgram class set 1 weight 1 max_rate 100M group backup\n\n"
	"Exit status: 0, or 1 if it fails, or 2 for a wrong command line.\n";

constexpr __u64 MIN_RATE = 1000;
constexpr __u64 MAX_RATE = MIB * MIB;
constexpr __u64 MAX_WEIGHT = 10000;
constexpr int DSCP_SHIFT = 2;

/* A file in the directory of a class, and the text to write to it. */
struct setting {
	const char *name;
	char value[24];
};

/* A rate is never shown in kB, which would mean 1024 bytes if it were typed back. */
static const char *format_rate(json_object *class, char text[FIELD_LEN])
{
	__u64 rate = json_get_u64(class, "max_rate");

	if (!(rate % KIB))
		return rate ? format_size(rate, text) : "none";
	snprintf(text, FIELD_LEN, "%llu B", rate);
	return text;
}

static const char *format_group(json_object *class, char text[FIELD_LEN])
{
	return format_field(class, "group", text) ?: "any";
}

static const struct column columns[] = {
	{ "CLASS", "class", SCOLS_FL_RIGHT, nullptr },
	{ "TOS", "tos", SCOLS_FL_RIGHT, nullptr },
	{ "WEIGHT", "weight", SCOLS_FL_RIGHT, nullptr },
	{ "MAX RATE /s", nullptr, SCOLS_FL_RIGHT, format_rate },
	{ "GROUP", nullptr, SCOLS_FL_RIGHT, format_group },
	{ "SOCKETS", "sockets", SCOLS_FL_RIGHT, nullptr },
	{ "SEND-Q", "queued_bytes", SCOLS_FL_RIGHT, nullptr },
	{}
};

static void count_sockets(json_object *classes)
{
	json_object *sockets = netlink_dump(RDGRAM_CMD_SOCKET_GET), *socket, *class;

	json_for_each(class, classes)
		json_add_u64(class, "sockets", 0);
	json_for_each(socket, sockets)
		json_increment(json_get_element(classes, json_get_u64(socket, "class")), "sockets",
			       1);
	json_object_put(sockets);
}

static int show_classes(bool as_json)
{
	json_object *flows = netlink_dump(RDGRAM_CMD_FLOW_GET), *root = json_object_new_object();
	json_object *classes = json_add(root, "classes", read_classes(flows));

	json_object_put(flows);
	count_sockets(classes);
	if (as_json) {
		json_print(root);
		return EXIT_SUCCESS;
	}
	print_rows(columns, classes);
	json_object_put(root);
	return EXIT_SUCCESS;
}

static __u64 parse_group(const char *text)
{
	const struct group *group = getgrnam(text);

	if (!group && text[strspn(text, "0123456789")])
		exit_with_usage_error("unknown group '%s': expected a group name, a GID or 'any'",
				      text);
	return group ? group->gr_gid : parse_number("group", text, 0, UINT32_MAX - 1);
}

/* The names are those of RFC 2474 (CS), RFC 2597 (AF) and RFC 3246 (EF). */
static __u64 parse_dscp(const char *text)
{
	size_t len = strlen(text);

	if (!strcasecmp(text, "EF"))
		return 46;
	if (len == 3 && !strncasecmp(text, "CS", 2) && strchr("01234567", text[2]))
		return 8ULL * (text[2] - '0');
	if (len == 4 && !strncasecmp(text, "AF", 2) && strchr("1234", text[2]) &&
	    strchr("123", text[3]))
		return 8ULL * (text[2] - '0') + 2ULL * (text[3] - '0');
	return parse_number("dscp", text, 0, UINT8_MAX >> DSCP_SHIFT);
}

static __u64 parse_value(const char *name, const char *text)
{
	if (!strcmp(name, "tos"))
		return parse_number(name, text, 0, UINT8_MAX);
	if (!strcmp(name, "dscp"))
		return parse_dscp(text) << DSCP_SHIFT;
	if (!strcmp(name, "weight"))
		return parse_number(name, text, 1, MAX_WEIGHT);
	if (!strcmp(name, "max_rate"))
		return parse_rate(name, text, MIN_RATE, MAX_RATE);
	if (!strcmp(name, "group"))
		return parse_group(text);
	exit_with_usage_error("unknown setting '%s': expected %s", name,
			      "tos, dscp, weight, max_rate or group");
}

static struct setting parse_setting(__u64 class, const char *name, const char *text)
{
	struct setting setting = { strcmp(name, "dscp") ? name : "tos", "any" };

	if (!strcmp(name, "group") && !strcmp(text, "any"))
		return setting;
	if (!strcmp(name, "group") && !class)
		exit_with_usage_error("class 0 cannot have a group, since every user may use it");
	snprintf(setting.value, sizeof(setting.value), "%llu", parse_value(name, text));
	return setting;
}

static void write_setting(__u64 class, struct setting setting)
{
	char path[FIELD_LEN];
	int fd;

	snprintf(path, sizeof(path), SYSFS_DIR "/classes/%llu/%s", class, setting.name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd >= 0 && dprintf(fd, "%s\n", setting.value) > 0) {
		close(fd);
		return;
	}
	if (errno == EACCES || errno == EPERM)
		errx(EXIT_FAILURE, "cannot set the %s: that needs root, with CAP_NET_ADMIN",
		     setting.name);
	errno = errno == ENOENT ? EAFNOSUPPORT : errno;
	exit_with_errno("cannot set the %s", setting.name);
}

static int set_class(int arg_count, char **args)
{
	__u64 class;

	if (arg_count < 3 || !(arg_count % 2))
		exit_with_usage_error("expected CLASS, and then a VALUE for each SETTING");
	class = parse_number("class", args[0], 0, RDGRAM_CLASSES - 1);
	/* Parse all arguments first, so that an invalid one changes no setting. */
	for (int i = 1; i < arg_count; i += 2)
		parse_setting(class, args[i], args[i + 1]);
	for (int i = 1; i < arg_count; i += 2)
		write_setting(class, parse_setting(class, args[i], args[i + 1]));
	return EXIT_SUCCESS;
}

int cmd_class(int argc, char **argv)
{
	bool as_json = parse_json_option(argc, argv, help);
	const char *verb = get_next_verb(argc, argv);

	if (!strcmp(verb, "set"))
		return set_class(argc - optind, argv + optind);
	require_show_verb(verb);
	require_operands(argc, argv, 0, "");
	return show_classes(as_json);
}
