# SPDX-License-Identifier: GPL-2.0
"""Traffic and `rdgram doctor` on the networks that users have, both working and broken."""

from rdlab import Guest, Lab

from . import faults, traffic
from .doctor import LONG_TIMEOUT, PEER, apply_fixes, expect_findings
from .duplex import Duplex
from .inspection import AS_NOBODY, run_expecting_failure
from .marks import for_each, only_with
from .networks import (CONTAINER_ADDRESS, IN_CONTAINER, attach_container, format_add_addresses,
                       wait_for_carrier)
from .sockets import FAMILIES, Family, Socket, start_drivers
from .traffic import PORT


def move_to_partition(target: Guest | Lab, pkey: str) -> faults.FaultContext:
    """Make the IPv4 address of rail 0 the only address, on a P_Key child of eth0."""
    return faults.run_around(target, f"""ip address flush dev eth0
        ip link add link eth0 name child up type ipoib pkey {pkey}
        ip address add $LAB_ADDR/24 dev child""", f"ip link delete child; {format_add_addresses()}")


@only_with(driver="infiniband")
def test_pkey_child_has_the_only_address(lab: Lab) -> None:
    guest1 = lab.guests[0]
    with move_to_partition(guest1, "0x8007"):
        expect_findings(guest1, "error:no-partition error:route-unusable", "-W 0.3 $LAB_PEER")
    with move_to_partition(lab, "0x8001"):
        for guest in lab.guests:
            wait_for_carrier(guest, "child")
        traffic.expect_transfer(lab)
        expect_findings(guest1, "", PEER)
        lab.reload_module()


@only_with(driver="infiniband")
def test_subnet_manager_restarts_under_load(lab: Lab) -> None:
    """An established connection needs no path query, and a new one does."""
    assert lab.adapter
    guest1 = lab.guests[0]
    traffic.set_tunables(lab, heartbeat_ms=1000 * lab.config.slowdown)
    duplex = Duplex(lab)
    duplex.wait_until_flowing()
    lab.adapter.set_subnet_administrator(0, running=False)
    duplex.wait_until_flowing()
    expect_findings(guest1, "", PEER)
    guest1.run(faults.RESET)
    expect_findings(guest1, "error:no-path-record", "$LAB_PEER")
    lab.adapter.set_subnet_administrator(0, running=True)
    duplex.wait_until_flowing()
    # This restart makes IPoIB register again while the connections are up.
    for running in (False, True):
        lab.adapter.set_subnet_administrator(0, running)
        duplex.wait_until_flowing()
    duplex.finish()
    expect_findings(guest1, "", PEER)


@only_with(driver="infiniband", kernel="6.12")
def test_path_query_is_never_cancelled(lab: Lab) -> None:
    """Cancelling one races with its reply inside ib_core."""
    assert lab.adapter
    guest1 = lab.guests[0]
    traffic.expect_transfer(lab)
    lab.adapter.set_subnet_administrator(0, running=False)
    with faults.run_around(
            guest1, "echo p:cancel ib_sa_cancel_query > /sys/kernel/tracing/kprobe_events\n"
            "echo 1 > /sys/kernel/tracing/events/kprobes/enable",
            "cd /sys/kernel/tracing; echo 0 > events/kprobes/enable; : > kprobe_events"):
        guest1.run(faults.RESET)
        run_expecting_failure(guest1, "rdgram ping -c 1 -W 0.5 $LAB_PEER")
        guest1.run(faults.RESET)
        lab.reload_module()
        hit_count = guest1.run("cat /sys/kernel/tracing/kprobe_profile").split()[1]
    lab.adapter.set_subnet_administrator(0, running=True)
    assert hit_count == "0"
    traffic.expect_transfer(lab)


@only_with(kernel="6.12")
def test_network_restart(lab: Lab) -> None:
    """Soft-RoCE itself stops its GSI queue pair when its interface is set down."""
    guest1 = lab.guests[0]
    duplex = Duplex(lab)
    duplex.wait_until_flowing()
    guest1.run("ip link set eth0 down; ip address flush dev eth0")
    apply_fixes(guest1, expect_findings(guest1, "error:port-down"))
    wait_for_carrier(guest1, "eth0")
    if lab.config.driver == "rxe":
        apply_fixes(guest1, expect_findings(guest1, "error:gsi-error"))
    expect_findings(guest1, "error:no-address")
    guest1.run(format_add_addresses())
    duplex.wait_until_flowing()
    duplex.finish()
    expect_findings(guest1, "", PEER)


@only_with(has_adapter=True, kernel="6.12")
def test_vrf(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    create = "modprobe vrf; ip link add blue up type vrf table 10; ip link set eth0 master blue"
    with faults.run_around(lab, create, f"ip link delete blue; {format_add_addresses()}"):
        driver1, driver2 = start_drivers(lab)
        receiver = Socket(driver2, guest2.address4(), PORT, device="blue")
        Socket(driver1, device="blue").deliver(guest2.address4(), 0)
        assert Socket(driver1).try_deliver(guest2.address4(), 1) == "ENETUNREACH"
        receiver.expect_queued(0)
        commands = expect_findings(guest1, "error:other-vrf", PEER)
        assert commands == [f"rdgram doctor -I blue {guest2.address4()}"]
        expect_findings(guest1, "", f"-I blue {PEER}", AS_NOBODY)
        guest1.run("rdgram ping -c 1 -I blue $LAB_PEER6; rdgram ping -c 1 -I eth0 $LAB_PEER")
        run_expecting_failure(guest1, "rdgram ping -I absent0 $LAB_PEER", status=2)
        lab.reload_module()
    for guest in lab.guests:
        wait_for_carrier(guest, "eth0")


@only_with(driver="roce")
@for_each(FAMILIES)
def test_peer_has_a_new_mac_address(lab: Lab, family: Family) -> None:
    """It is not announced, as when a container is recreated. Only RDMA uses the stale entry."""
    guest1, host = lab.guests[0], family.make_address(2)
    set_probes = (f"cd /proc/sys/net/{family}/neigh/eth0\n"
                  "echo {} > delay_first_probe_time; echo {} > ucast_solicit")
    with faults.run_around(guest1, set_probes.format(0, 1), set_probes.format(5, 3)):
        guest1.run(f"ip neighbour replace {host} lladdr 02:00:00:00:00:77 dev eth0 nud stale")
        guest1.run(f"rdgram ping -c 1 {LONG_TIMEOUT} {host}")


def expect_working_container(lab: Lab, kind: str) -> None:
    """The container accepts one connection, and then makes one."""
    guest1, guest2 = lab.guests
    size = "-n 50 -s 8000"
    with attach_container(lab, kind):
        receiver = traffic.start(guest1, f"-b {PORT} {size} receive", IN_CONTAINER)
        lab.wait([traffic.start(guest2, f"{size} send {CONTAINER_ADDRESS} {PORT}"), receiver])
        lab.reload_module()
        expect_findings(guest1, "", PEER, f"{IN_CONTAINER} {AS_NOBODY}")


# The debug kernel has neither macvlan nor ipvlan.
@only_with(driver="roce", kernel="6.12")
@for_each(["macvlan", "ipvlan"])
def test_container(lab: Lab, kind: str) -> None:
    expect_working_container(lab, kind)


@only_with(driver="infiniband")
def test_ipoib_container(lab: Lab) -> None:
    expect_working_container(lab, "ipoib")


def test_veth_container(lab: Lab) -> None:
    with attach_container(lab, "veth"):
        expect_findings(lab.guests[0], "error:other-namespace error:no-route", PEER, IN_CONTAINER)


@only_with(has_adapter=True, kernel_arguments="swiotlb=force")
def test_bounce_buffers(lab: Lab) -> None:
    expect_findings(lab.guests[0], "", PEER)
