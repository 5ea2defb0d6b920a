/* SPDX-License-Identifier: GPL-2.0 */
/* Constants and helpers that all subcommands share. */
#ifndef CLI_H
#define CLI_H

#include <getopt.h>
#include <limits.h>
#include <time.h>

#include <json.h>
#include <rdgram.h>

#include "../lib/internal.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define __printf(string, first) __attribute((format(printf, string, first)))

constexpr __u64 KIB = 1024;
constexpr __u64 MIB = 1024 * KIB;

constexpr __u64 NSEC_PER_USEC = 1000;
constexpr __u64 NSEC_PER_MSEC = 1000000;
constexpr __u64 NSEC_PER_SEC = 1000000000;

#define SYSFS_DIR "/sys/kernel/rdgram"

/* Size of a buffer for one formatted value, such as a table cell. */
constexpr int FIELD_LEN = 160;

/* Exit status for an invalid command line. */
constexpr int EXIT_USAGE = 2;

/* The subcommands. @argv starts at the subcommand's name. Each returns the exit status. */
int cmd_ping(int argc, char **argv);
int cmd_cat(int argc, char **argv);
int cmd_peer(int argc, char **argv);
int cmd_socket(int argc, char **argv);
int cmd_class(int argc, char **argv);
int cmd_group(int argc, char **argv);
int cmd_stats(int argc, char **argv);
int cmd_monitor(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_run(int argc, char **argv);
int cmd_bench(int argc, char **argv);

/* output.c. Messages start with program_invocation_short_name, as warnx()'s do. */
constexpr int SIZE_TEXT_LEN = 24;

[[noreturn]] void exit_with_usage_error(const char *format, ...) __printf(1, 2);
[[noreturn]] void exit_with_errno(const char *format, ...) __printf(1, 2);
const char *format_size(__u64 bytes, char text[SIZE_TEXT_LEN]);
json_object *json_add(json_object *object, const char *key, json_object *value);
void json_add_string(json_object *object, const char *key, const char *value);
void json_add_u64(json_object *object, const char *key, __u64 value);
void json_add_bool(json_object *object, const char *key, bool value);
void json_add_double(json_object *object, const char *key, double value);
json_object *json_add_object(json_object *object, const char *key);
json_object *json_add_array(json_object *object, const char *key);
json_object *json_ensure_array(json_object *object, const char *key);
json_object *json_append(json_object *array, json_object *value);
json_object *json_append_object(json_object *array);
void json_increment(json_object *object, const char *key, __u64 amount);
void json_print(json_object *root);
void json_print_line(json_object *root);

/* If @object is nullptr or lacks the value, these return "", 0, false and nullptr. */
const char *json_get_string(json_object *object, const char *key);
__u64 json_get_u64(json_object *object, const char *key);
bool json_has_string(json_object *object, const char *key, const char *text);
json_object *json_get_element(json_object *array, size_t index);

#define json_for_each(item, array)                                                                 \
	for (size_t item##_index = 0; ((item) = json_get_element(array, item##_index));            \
	     item##_index++)

/* text.c */
const char *read_file(char *text, size_t size, const char *path_format, ...) __printf(3, 4);
void json_add_sanitized(json_object *object, const char *key, const char *untrusted);
void json_add_address(json_object *object, const char *key, const struct rdgram_addr *addr);

/* args.c. An invalid value is a usage error. */
int get_next_option(int argc, char **argv, const struct option *options, const char *help);
int get_leading_option(int argc, char **argv, const struct option *options, const char *help);
bool parse_json_option(int argc, char **argv, const char *help);
const char *get_next_verb(int argc, char **argv);
bool is_show_verb(const char *verb);
void require_show_verb(const char *verb);
void require_operands(int argc, char **argv, int count, const char *names);
unsigned int parse_interface(const char *name);
void parse_host(const char *text, __u16 port, unsigned int interface, struct rdgram_addr *addr);

/* numbers.c. An invalid value is a usage error, whose message names @parameter. */
__u64 parse_number(const char *parameter, const char *text, __u64 min, __u64 max);
__u16 parse_port(const char *text);
__u64 parse_size(const char *parameter, const char *text, __u64 max);
__u64 parse_rate(const char *parameter, const char *text, __u64 min, __u64 max);
__u64 parse_seconds(const char *parameter, const char *text, double min, double max);

/* program.c */
const char *check_preload_support(const char *program, char path[PATH_MAX]);

/* clock.c. Times are nanoseconds on CLOCK_MONOTONIC. */
__u64 get_time_ns(void);
struct timespec ns_to_timespec(__u64 ns);
struct timespec get_remaining_time(__u64 deadline_ns);
void sleep_ns(__u64 ns);
int wait_for_fd(int fd, short events, __u64 deadline_ns);

/* net.c */
int open_recverr_socket(void);
int open_ping_socket(unsigned int interface);
int read_ping_result(int fd);
int bind_any(int fd, int family, __u16 port);
void unmap_ipv4_addr(struct rdgram_addr *addr);
int resolve_host(const char *name, unsigned int interface, struct rdgram_addr *addr);

#endif /* CLI_H */
