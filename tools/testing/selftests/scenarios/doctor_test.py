# SPDX-License-Identifier: GPL-2.0
"""`rdgram doctor` identifies each injected fault, and the commands that it prints fix it."""

import struct

from rdlab import Guest, Lab
from rdlab.guest import LOAD

from . import faults
from .doctor import PEER, SHORT_TIMEOUT, apply_fixes, expect_findings
from .ingress import attach_ingress_qdisc
from .marks import only_with
from .inspection import ABSENT_HOST, AS_NOBODY, run_expecting_failure
from .networks import wait_for_carrier, wait_for_port_state
from .rails import SPARE_RAIL, one_subnet, two_subnets
from .traffic import set_tunables


def test_healthy_host_and_low_memlock(lab: Lab) -> None:
    guest1 = lab.guests[0]
    expect_findings(guest1, "", PEER, AS_NOBODY)
    expect_findings(guest1, "warning:low-memlock", wrapper="ulimit -l 64;")
    text = guest1.run("ulimit -l 64; rdgram doctor")
    assert "64 KiB" in text and "LimitMEMLOCK" in text, text


def install_module_tree(guest: Guest) -> str:
    """Create a module tree with rdgram. Return a command prefix that makes libkmod use it.

    The host may have no /lib/modules to mount on, so the prefix replaces all of /lib with
    a directory of links to the host's entries.
    """
    root = f"/host{guest.config.kernel_directory}/root"
    guest.run(f"""rm -rf /tmp/root; mkdir -p /tmp/root/lib/modules/$(uname -r)
        cd /tmp/root/lib/modules/$(uname -r)
        cp {root}/lib/modules/$(uname -r)/kernel/drivers/infiniband/core/ib_core.ko* .
        ln -s "$LAB_MODULE" rdgram.ko; depmod -b /tmp/root 2> /dev/null
        find /host/lib/ -mindepth 1 -maxdepth 1 ! -name modules -exec ln -st ../.. {{}} +""")
    return "unshare -m sh -c 'mount --bind /tmp/root/lib /lib; exec \"$@\"' -"


def copy_module_with_wrong_crc(guest: Guest) -> str:
    """Copy the module with a wrong CRC for an ib_core symbol. Return its path in guest."""
    module = bytearray(guest.config.module_file.read_bytes())
    entry = module.index(b"ib_register_client".ljust(56, b"\0")) - 8
    struct.pack_into("I", module, entry, 0x0fed0fed)
    (guest.directory / "other.ko").write_bytes(module)
    return f"/run/lab/guest{guest.number}/other.ko"


# The debug kernel has neither symbol versions nor module signatures.
@only_with(kernel="6.12")
def test_module_that_does_not_load(lab: Lab) -> None:
    guest1 = lab.guests[0]
    guest1.unload_module()
    expect_findings(guest1, "error:module-missing", "$LAB_PEER")
    kmod = install_module_tree(guest1)
    assert expect_findings(guest1, "error:module-not-loaded", wrapper=kmod) == ["modprobe rdgram"]

    mismatched, installed = copy_module_with_wrong_crc(guest1), "/tmp/root/lib/modules/*/rdgram.ko"
    guest1.run(f"ln -sf {mismatched} {installed}; if insmod {mismatched}; then exit 1; fi")
    expect_findings(guest1, "error:ofed-mismatch", wrapper=kmod)

    guest1.run(f'ln -sf "$LAB_MODULE" {installed}; '
               'echo 1 > /sys/module/module/parameters/sig_enforce'
               f"\nif {LOAD}; then exit 1; fi")
    expect_findings(guest1, "error:module-unsigned", wrapper=kmod)
    guest1.reboot()


@only_with(driver="rxe")
def test_port_faults(lab: Lab) -> None:
    guest1 = lab.guests[0]
    guest1.remove_device()
    commands = expect_findings(guest1, "error:no-device")
    assert commands == ["modprobe rdma_rxe", *map(guest1.add_device_command, (0, SPARE_RAIL))]
    apply_fixes(guest1, commands[:2])
    with faults.carrier_loss(guest1, 0):
        guest1.wait_until("grep -q DOWN /sys/class/infiniband/rxe0/ports/1/state")
        expect_findings(guest1, "error:no-link")
    guest1.wait_until("grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state")

    # Give the spare interface a name with shell metacharacters, to test the commands' quoting.
    name = "'$(x);\"'\\''\\'"
    misconfigure = f"""ip link set eth1 down; ip link set eth1 name {name} mtu 1500
        ip address flush dev {name}; rdma link add rxe1 type rxe netdev {name}"""
    restore = f"""rdma link delete rxe1; ip link set {name} down; ip address flush dev {name}
        ip link set {name} name eth1\n{guest1.address_script(SPARE_RAIL)}"""
    with faults.run_around(guest1, misconfigure, restore):
        apply_fixes(guest1, expect_findings(guest1, "warning:port-down"))
        guest1.wait_until("grep -q ACTIVE /sys/class/infiniband/rxe1/ports/1/state")
        command, = expect_findings(guest1, "warning:no-address")
        add_vlan = (f"modprobe 8021q; ip link add link {name} eth9 type vlan id 9\n"
                    "ip address add 198.18.9.1/24 dev eth9")
        with faults.run_around(guest1, add_vlan, "ip link delete eth9"):
            apply_fixes(guest1, expect_findings(guest1, "warning:port-down warning:small-mtu")[:1])
            wait_for_carrier(guest1, "eth9")
            expect_findings(guest1, "warning:small-mtu")
        apply_fixes(guest1,
                    [command.replace("ADDRESS/PREFIX", f"{guest1.address4(SPARE_RAIL)}/24")])
        apply_fixes(guest1, expect_findings(guest1, "warning:small-mtu"))
        expect_findings(guest1, "")


@only_with(driver="infiniband")
def test_infiniband_without_a_subnet_manager(lab: Lab) -> None:
    """First IPoIB cannot join its broadcast group, and then the port stays in INIT."""
    assert lab.adapter
    guest1 = lab.guests[0]
    lab.adapter.set_subnet_administrator(0, running=False)
    guest1.run("ip link set eth0 down; ip link set eth0 up\n"
               "ip address replace fe80::1/64 dev eth0 nodad")
    expect_findings(guest1, "error:no-subnet-manager")
    with faults.carrier_loss(guest1, 0):
        wait_for_port_state(guest1, "DOWN")
        expect_findings(guest1, "error:no-link")
    wait_for_port_state(guest1, "INIT")
    expect_findings(guest1, "error:no-subnet-manager")
    lab.adapter.set_subnet_administrator(0, running=True)
    wait_for_carrier(guest1, "eth0")
    expect_findings(guest1, "", PEER)


@only_with(driver="infiniband", kernel="6.12")
def test_infiniband_without_ipoib(lab: Lab) -> None:
    guest1 = lab.guests[0]
    remove, add = guest1.remove_device_command(), guest1.add_device_command()
    guest1.run(f"{remove}; rmmod ib_ipoib; {add}")
    commands = expect_findings(guest1, "error:no-ipoib")
    assert commands == ["modprobe ib_ipoib"]
    apply_fixes(guest1, [remove, *commands, add])
    expect_findings(guest1, "")


def test_address_family_is_denied(lab: Lab) -> None:
    guest1, wrapper = lab.guests[0], "build/selftests/deny_family"
    expect_findings(guest1, "error:socket-denied", PEER, wrapper)
    output = run_expecting_failure(guest1, f"{wrapper} rdgram ping $LAB_PEER")
    assert "may not use address family" in output, output


# The debug kernel has no routing rules.
@only_with(kernel="6.12")
def test_two_ports_on_one_subnet(lab: Lab) -> None:
    guest1 = lab.guests[0]
    conf = "/proc/sys/net/ipv4/conf"
    with two_subnets(lab):
        expect_findings(guest1, "")
    with one_subnet(lab):
        apply_fixes(guest1, expect_findings(guest1, "warning:arp warning:arp"))
        guest1.run(f"echo 1 > {conf}/all/rp_filter")
        commands = expect_findings(guest1, "warning:routing")
        apply_fixes(guest1, commands)
        expect_findings(guest1, "")
        apply_fixes(guest1, [command.replace(" add ", " delete ") for command in commands])
        guest1.run(f"cd {conf}; echo 0 | tee all/rp_filter eth?/arp_ignore eth?/arp_announce")


def test_invalid_unroutable_and_denied_peers(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    expect_findings(guest1, "error:bad-name", "fe80::2")
    expect_findings(guest1, "error:no-route", guest2.address4(SPARE_RAIL))
    set_tunables(lab, allow="none")
    apply_fixes(guest1, expect_findings(guest1, "error:denied-here", PEER))
    apply_fixes(guest2, expect_findings(guest1, "error:peer-denies", PEER))
    expect_findings(guest1, "", PEER)
    guest1.run("rdgram peer block $LAB_PEER")
    apply_fixes(guest1, expect_findings(guest1, "error:blocked-here", PEER))
    expect_findings(guest1, "", PEER)


@only_with(driver="rxe")
def test_peer_is_absent_unloaded_or_too_old(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    expect_findings(guest1, "error:peer-absent", f"-W 0.3 {ABSENT_HOST}")
    guest2.unload_module()
    expect_findings(guest1, "error:peer-not-listening", f"{SHORT_TIMEOUT} $LAB_PEER")
    guest2.start("exec build/selftests/old_peer $LAB_ADDR 918").wait_for_output("listening",
                                                                                guest2.timeout)
    expect_findings(guest1, "error:peer-version", PEER)


@only_with(kernel="6.12", driver="rxe")
def test_path_drops_large_packets(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with attach_ingress_qdisc(lab, guest2):
        guest2.run("tc filter add dev eth0 ingress "
                   "matchall action police rate 10gbit burst 1m mtu 1500 drop")
        expect_findings(guest1, "error:path-mtu", f"{SHORT_TIMEOUT} $LAB_PEER")
