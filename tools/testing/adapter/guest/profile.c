// SPDX-License-Identifier: GPL-2.0
/* Profiles: limits and misbehaviours of real drivers, as module parameters. */
#include <linux/moduleparam.h>
#include <rdma/iw_cm.h>

#include "driver.h"

#define SHORT_INLINE_GRANTED	128
#define SHORT_INLINE_ACCEPTED	96

struct emu_profiles emu_profiles;

module_param_named(no_local_inv, emu_profiles.no_local_inv, bool, 0644);
MODULE_PARM_DESC(no_local_inv, "Refuse to post IB_WR_LOCAL_INV");
module_param_named(short_inline, emu_profiles.short_inline, bool, 0644);
MODULE_PARM_DESC(short_inline, "Grant up to 128 bytes of inline data, but post at most 96");
module_param_named(three_sges, emu_profiles.three_sges, bool, 0644);
MODULE_PARM_DESC(three_sges, "Allow three SGEs in a request; set it before binding a device");
module_param_named(late_read, emu_profiles.late_read, bool, 0644);
MODULE_PARM_DESC(late_read, "Finish an outstanding READ after its QP has been moved to ERR");
module_param_named(slow_commands, emu_profiles.slow_commands, bool, 0644);
MODULE_PARM_DESC(slow_commands, "Take 1 ms more for each control command");
module_param_named(iwarp_listener, emu_profiles.iwarp_listener, bool, 0644);
MODULE_PARM_DESC(iwarp_listener, "Bind RoCE devices as iWARP ones that refuse some listeners");

/* The port of the last listener on the IPv4 wildcard address, or 0. */
static __be16 wildcard_port;

static bool is_wildcard(const struct sockaddr_in *address)
{
	return address->sin_addr.s_addr == htonl(INADDR_ANY);
}

/* Refuse IPv6 as erdma does, and the port of a wildcard as irdma does. No request arrives. */
static int emu_create_listen(struct iw_cm_id *id, int backlog)
{
	const struct sockaddr_in *address = (const struct sockaddr_in *)&id->local_addr;

	if (address->sin_family != AF_INET)
		return -EAFNOSUPPORT;
	if (address->sin_port == READ_ONCE(wildcard_port))
		return -ENOMEM;
	if (is_wildcard(address))
		WRITE_ONCE(wildcard_port, address->sin_port);
	return 0;
}

static int emu_destroy_listen(struct iw_cm_id *id)
{
	if (is_wildcard((const struct sockaddr_in *)&id->local_addr))
		WRITE_ONCE(wildcard_port, 0);
	return 0;
}

/* This makes every attempt to connect fail. */
static struct ib_qp *emu_find_no_qp(struct ib_device *ib, int number)
{
	return NULL;
}

const struct ib_device_ops emu_iwarp_ops = {
	.iw_create_listen = emu_create_listen,
	.iw_destroy_listen = emu_destroy_listen,
	.iw_get_qp = emu_find_no_qp,
};

u32 emu_get_max_sges(void)
{
	return READ_ONCE(emu_profiles.three_sges) ? 3 : EMU_MAX_SGES;
}

/* The largest max_inline_data with which a QP can be created. */
u32 emu_get_max_inline_granted(void)
{
	return READ_ONCE(emu_profiles.short_inline) ? SHORT_INLINE_GRANTED : EMU_MAX_INLINE;
}

/* The largest inline request that can be posted, whatever its QP was granted. */
u32 emu_get_max_inline_accepted(void)
{
	return READ_ONCE(emu_profiles.short_inline) ? SHORT_INLINE_ACCEPTED : EMU_MAX_INLINE;
}
