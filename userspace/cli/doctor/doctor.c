// SPDX-License-Identifier: GPL-2.0
/* rdgram doctor: checks the module, the ports, the subnets, the limits and a remote host. */
#include <stdlib.h>
#include <sys/resource.h>

#include "doctor.h"

static const char help[] =
	"Usage: rdgram doctor [OPTION]... [HOST]\n"
	"Check the module, the RDMA ports, their addresses and the limits, and then whether\n"
	"HOST answers. Name the cause of each fault, and its fix. It changes nothing.\n\n"
	"  -I, --interface NAME   reach HOST through this interface or VRF\n"
	"  -W, --timeout SECONDS  time to wait for each answer of HOST (default 5)\n"
	"  -j, --json             print JSON\n\n"
	"Examples:\n"
	"  rdgram doctor\n"
	"  rdgram doctor db2\n\n"
	"Exit status: 0 if there are only warnings or none, 1 if there is an error, 2 for\n"
	"a wrong command line.\n";

constexpr __u64 RECOMMENDED_MEMLOCK_BYTES = 64 * MIB;

static void check_memlock(void)
{
	char size[SIZE_TEXT_LEN];
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= RECOMMENDED_MEMLOCK_BYTES)
		return;
	add_finding(SEVERITY_WARNING, "low-memlock",
		    "Programs started here may pin only %s, unless they have CAP_IPC_LOCK. That limits remote memory and zero-copy, but no other sends.",
		    format_size(limit.rlim_cur, size));
	add_advice("Give a service LimitMEMLOCK=infinity. For logins, from the next one on:");
	add_fix_command("echo '* - memlock unlimited' > /etc/security/limits.d/rdgram.conf");
}

int cmd_doctor(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interface", required_argument, nullptr, 'I' },
		{ "timeout", required_argument, nullptr, 'W' },
		{ "json", no_argument, nullptr, 'j' },
		{ "help", no_argument, nullptr, 'h' },
		{}
	};
	__u64 timeout_ns = 5 * NSEC_PER_SEC;
	bool as_json = false, loaded;
	unsigned int interface = 0;
	struct fabric fabric;
	int option;

	while ((option = get_next_option(argc, argv, options, help)) != -1) {
		if (option == 'W')
			timeout_ns = parse_seconds("timeout", optarg, 0.001, 86400);
		else if (option == 'I')
			interface = parse_interface(optarg);
		as_json |= option == 'j';
	}
	require_operands(argc, argv, optind < argc, "");

	loaded = check_module();
	fabric_read(&fabric, loaded);
	check_ports(&fabric);
	check_subnets(&fabric);
	check_memlock();
	if (loaded && check_socket() && argv[optind])
		check_host(&fabric, argv[optind], interface, timeout_ns);
	fabric_free(&fabric);
	return print_findings(as_json) ? EXIT_SUCCESS : EXIT_FAILURE;
}
