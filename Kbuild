# SPDX-License-Identifier: GPL-2.0

# Outside the kernel's tree, nothing reads Kconfig.
ifdef KBUILD_EXTMOD
CONFIG_RDGRAM := m
endif
obj-$(CONFIG_RDGRAM) := rdgram.o

# One list for each layer, from the bottom up.
proto := admission assoc class_conn conn deadline fanout flow_queue handshake lane loopback op \
	op_initiator op_target packetize queue_limit rail rate_control reassemble receive rx_queue \
	rxflow sched slots subscriber subscription transmit txflow
base := addr buf cgroup event pins pool settings stats trace user workqueue
peer := allowlist blocklist dormant lane listener monitor path peer rails route transport
memory := access region
rdma := accept admission conn connect device frwr listen queue receive ring rxe transfer transmit
socket := address cmsg control_sock cork dequeue error fallback fallback_dest fallback_send family \
	filter flow flush group_control group_member group_relay group_send linger merge netns \
	operation options pktinfo ports qos rds rds_info receive reroute rx_queue send \
	send_resources sndbuf udp watch zcopy_cookie
admin := classes debugfs dump netlink sysfs

rdgram-y := $(foreach dir,proto base peer memory socket admin,$($(dir):%=kernel/$(dir)/%.o)) \
	    $(rdma:%=kernel/transport/rdma/%.o) kernel/main.o
ccflags-y += -I$(src)/kernel -I$(src)/include/uapi -I$(obj)

include $(src)/kernel/compat/Kbuild

# Distributions backport interfaces, so ask the compiler and not the version.
probes := $(src)/kernel/compat/probes.c

quiet_cmd_probe = PROBE   $@
      cmd_probe = for name in $$(sed -n 's/^.ifdef PROBE_//p' $<); do			\
			if $(CC) $(c_flags) -DPROBE_$$name -fsyntax-only $< 2> /dev/null; then	\
				echo "$(pound)define HAVE_$$name";				\
			fi;									\
		  done > $@

$(obj)/probed.h: $(probes) FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(rdgram-y)): $(obj)/probed.h
targets += probed.h
clean-files += probed.h
