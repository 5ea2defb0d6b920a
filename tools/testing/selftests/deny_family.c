// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: deny_family PROGRAM [ARGUMENT]...
 *
 * Runs PROGRAM under a seccomp filter that refuses rdgram's sockets with EAFNOSUPPORT, as
 * systemd's RestrictAddressFamilies does.
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/rdgram.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

int main(int argc, char **argv)
{
	struct sock_filter instructions[] = {
		LOAD(nr),
		SKIP_UNLESS(SYS_socket, 3),
		LOAD(args[0]),
		SKIP_UNLESS(AF_RDGRAM, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(instructions) / sizeof(*instructions), instructions };

	if (argc < 2)
		errx(EXIT_FAILURE, "usage: deny_family PROGRAM [ARGUMENT]...");
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		err(EXIT_FAILURE, "cannot install the seccomp filter");
	execvp(argv[1], argv + 1);
	err(EXIT_FAILURE, "%s", argv[1]);
}
