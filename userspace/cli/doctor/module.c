// SPDX-License-Identifier: GPL-2.0
/*
 * Checks that the module is loaded, and if it is not, finds out why. libkmod reads the
 * installed module files, which needs no privilege.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <syslog.h>
#include <unistd.h>

#include <libkmod.h>

#include "doctor.h"

/*
 * Return a reference to the module @name, whether or not it is installed. If it is not,
 * kmod_module_get_path() returns nullptr, and its lists of symbols are empty.
 */
static struct kmod_module *get_module(struct kmod_ctx *kmod, const char *name)
{
	struct kmod_module *module;

	if (kmod_module_new_from_name(kmod, name, &module) < 0)
		errx(EXIT_FAILURE, "out of memory");
	return module;
}

/* Add each symbol that @module exports to @checksums, with its CRC as the value. */
static void add_exports(json_object *checksums, const struct kmod_module *module)
{
	struct kmod_list *exports = nullptr, *entry;

	kmod_module_get_symbols(module, &exports);
	kmod_list_foreach(entry, exports)
		json_add_u64(checksums, kmod_module_symbol_get_symbol(entry),
			     kmod_module_symbol_get_crc(entry));
	kmod_module_symbols_free_list(exports);
}

/*
 * Compare the CRCs that @module was built with against @checksums, as the kernel does when it
 * loads a module. If one differs, copy its name to @symbol and return true.
 */
static bool find_crc_mismatch(const struct kmod_module *module, json_object *checksums,
			      char symbol[FIELD_LEN])
{
	struct kmod_list *imports = nullptr, *entry;

	*symbol = '\0';
	kmod_module_get_versions(module, &imports);
	kmod_list_foreach(entry, imports) {
		const char *name = kmod_module_version_get_symbol(entry);
		__u64 exported_crc = json_get_u64(checksums, name);

		if (exported_crc && exported_crc != kmod_module_version_get_crc(entry)) {
			snprintf(symbol, FIELD_LEN, "%s", name);
			break;
		}
	}
	kmod_module_versions_free_list(imports);
	return *symbol;
}

/* Return true if @module was built for the installed ib_core and rdma_cm. */
static bool check_symbol_versions(struct kmod_ctx *kmod, const struct kmod_module *module)
{
	struct kmod_module *ib_core = get_module(kmod, "ib_core");
	struct kmod_module *rdma_cm = get_module(kmod, "rdma_cm");
	json_object *checksums = json_object_new_object();
	char symbol[FIELD_LEN];
	bool mismatch;

	add_exports(checksums, ib_core);
	add_exports(checksums, rdma_cm);
	mismatch = find_crc_mismatch(module, checksums, symbol);
	if (mismatch) {
		add_finding(SEVERITY_ERROR, "ofed-mismatch",
			    "The module was built for another RDMA stack than the installed one, %s: they disagree about %s. That happens when OFED is installed, upgraded or removed.",
			    kmod_module_get_path(ib_core) ?: "(builtin)", symbol);
		add_advice("Rebuild it, with OFED's kernel headers if you use OFED. With DKMS:");
		add_fix_command("dkms remove rdgram/" VERSION " -k \"$(uname -r)\"");
		add_fix_command("dkms install rdgram/" VERSION);
	}
	json_object_put(checksums);
	kmod_module_unref(rdma_cm);
	kmod_module_unref(ib_core);
	return !mismatch;
}

static bool is_signature_enforced(void)
{
	char text[FIELD_LEN];

	if (*read_file(text, sizeof(text), "/sys/module/module/parameters/sig_enforce") == 'Y')
		return true;
	return *read_file(text, sizeof(text), "/sys/kernel/security/lockdown") &&
	       !strstr(text, "[none]");
}

static bool is_signed(const struct kmod_module *module)
{
	struct kmod_list *fields = nullptr, *entry;
	bool found = false;

	kmod_module_get_info(module, &fields);
	kmod_list_foreach(entry, fields)
		found |= !strcmp(kmod_module_info_get_key(entry), "sig_id");
	kmod_module_info_free_list(fields);
	return found;
}

/* Return false if the kernel requires a signature and @module has none. */
static bool check_signature(const struct kmod_module *module)
{
	if (!is_signature_enforced() || is_signed(module))
		return true;
	add_finding(SEVERITY_ERROR, "module-unsigned",
		    "The module is not signed, and this kernel loads only signed ones (Secure Boot).");
	add_advice("Install it with DKMS, which signs it. Enrol DKMS's key, and then reboot:");
	add_fix_command("mokutil --import /var/lib/dkms/mok.pub");
	return false;
}

static void report_not_installed(void)
{
	struct utsname names = {};

	uname(&names);
	add_finding(SEVERITY_ERROR, "module-missing",
		    "The module is not loaded, and not installed for Linux %s.", names.release);
	add_advice("Install this kernel's headers. Then run 'make install', or with DKMS:");
	add_fix_command("dkms autoinstall && modprobe rdgram");
}

static void diagnose_installed_module(struct kmod_ctx *kmod, const struct kmod_module *module)
{
	bool versions_match = check_symbol_versions(kmod, module);

	if (!check_signature(module) || !versions_match)
		return;
	add_finding(SEVERITY_ERROR, "module-not-loaded", "The module is not loaded.");
	if (is_signature_enforced())
		add_advice("Load it. If its key is rejected, enrol that with 'mokutil --import'.");
	else
		add_advice("Load it. If that fails, 'dmesg' says why.");
	add_fix_command("modprobe rdgram");
}

static void diagnose_not_loaded(void)
{
	static const char * const no_config_paths[] = { nullptr };
	struct kmod_ctx *kmod = kmod_new(nullptr, no_config_paths);
	struct kmod_module *module;

	if (!kmod)
		errx(EXIT_FAILURE, "cannot initialize libkmod");
	/* A missing file becomes a finding, so libkmod need not print it too. */
	kmod_set_log_priority(kmod, LOG_CRIT);
	module = get_module(kmod, "rdgram");
	if (kmod_module_get_path(module))
		diagnose_installed_module(kmod, module);
	else
		report_not_installed();
	kmod_module_unref(module);
	kmod_unref(kmod);
}

/* Return true if the module is loaded. */
bool check_module(void)
{
	char version[FIELD_LEN];

	if (rdgram_family() < 0) {
		diagnose_not_loaded();
		return false;
	}
	add_finding(SEVERITY_OK, "module", "The module is loaded, in version %s.",
		    read_file(version, sizeof(version), "/sys/module/rdgram/version"));
	return true;
}

/* Return true if this process can open a socket of the loaded module. */
bool check_socket(void)
{
	int fd = rdgram_socket(SOCK_CLOEXEC), error = errno;

	if (fd >= 0) {
		close(fd);
		return true;
	}
	add_finding(SEVERITY_ERROR, "socket-denied",
		    "This process cannot open a socket of address family %d: %s. A seccomp filter or a security module may deny it.",
		    rdgram_family(), strerror(error));
	add_advice("Permit it in the container's profile, or in RestrictAddressFamilies.");
	return false;
}
