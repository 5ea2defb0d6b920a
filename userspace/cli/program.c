// SPDX-License-Identifier: GPL-2.0
/* Finds out whether the dynamic loader would apply the preload library to a program. */
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli.h"

/* What execvp() searches if PATH is not set. */
#define DEFAULT_PATH	"/bin:/usr/bin"
/* The kernel's limits on scripts as interpreters, and on the "#!" line. */
constexpr int MAX_INTERPRETER_DEPTH = 4;
constexpr int MAX_SCRIPT_LINE_LEN = 256;

static bool is_executable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

/* Set @path to the file that execvp() would run for @program. Returns false if there is none. */
static bool find_in_path(const char *program, char path[PATH_MAX])
{
	const char *directory = strchr(program, '/') ? "" : getenv("PATH") ?: DEFAULT_PATH;

	do {
		int len = (int)strcspn(directory, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", len, directory, len ? "/" : "", program);
		if (is_executable(path))
			return true;
		directory += len;
	} while (*directory++);
	return false;
}

/* If @path is a script, replace it by its interpreter and return true. */
static bool follow_interpreter(char path[PATH_MAX])
{
	char line[MAX_SCRIPT_LINE_LEN];

	return is_executable(path) &&
	       sscanf(read_file(line, sizeof(line), "%s", path), "#!%255s", path) == 1;
}

/* The loader ignores LD_PRELOAD's paths if the program gains a user, group or capability. */
static bool gains_privileges(const char *path)
{
	struct statvfs filesystem;
	struct stat status;

	if (stat(path, &status) || statvfs(path, &filesystem) || (filesystem.f_flag & ST_NOSUID))
		return false;
	return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	       ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", nullptr, 0) > 0);
}

static bool has_interpreter(Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_INTERP)
			return true;
	return false;
}

static bool has_section(Elf *elf, const char *name)
{
	Elf_Scn *section = nullptr;
	size_t names_index;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names_index))
		return false;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header))
		if (!strcmp(elf_strptr(elf, names_index, header.sh_name) ?: "", name))
			return true;
	return false;
}

static const char *check_elf_preload_support(Elf *elf)
{
	if (elf_kind(elf) != ELF_K_ELF)
		return nullptr;
	if (has_section(elf, ".go.buildinfo"))
		return "is a Go program, which makes its system calls without the C library";
	if (!has_interpreter(elf))
		return "is statically linked";
	if (gelf_getclass(elf) != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
		return "has another word size than the preload library";
	return nullptr;
}

/*
 * Return why preloading would have no effect on @program, as a phrase about the file in @path.
 * Return nullptr if there is no reason, or if @program cannot be found or read.
 */
const char *check_preload_support(const char *program, char path[PATH_MAX])
{
	const char *reason;
	Elf *elf;
	int fd;

	if (!find_in_path(program, path))
		return nullptr;
	for (int depth = 0; depth <= MAX_INTERPRETER_DEPTH && follow_interpreter(path); depth++)
		;
	if (gains_privileges(path))
		return "is set-user-ID, is set-group-ID or has file capabilities";
	fd = is_executable(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return nullptr;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr);
	reason = check_elf_preload_support(elf);
	elf_end(elf);
	close(fd);
	return reason;
}
