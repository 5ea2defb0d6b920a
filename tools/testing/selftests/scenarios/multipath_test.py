# SPDX-License-Identifier: GPL-2.0
"""Failover between two rails. The sockets are bound to the addresses of rail 0."""

import time

from rdlab import Guest, Lab

from . import faults, traffic
from .duplex import Duplex
from .faults import Fault
from .marks import for_each, only_with
from .rails import SPARE_RAIL, one_subnet, two_subnets, wait_for_rail_traffic
from .traffic import read_counter, set_tunables

RAILS = (0, SPARE_RAIL)


def expect_failover(lab: Lab, fault: Fault, rail: int, ipv6: bool = False) -> None:
    """Check that traffic continues during fault on rail, and uses both rails afterwards."""
    guest1, guest2 = lab.guests
    duplex = Duplex(lab, ipv6=ipv6)
    wait_for_rail_traffic(lab, *RAILS)
    with fault(guest1, rail):
        duplex.wait_until_flowing()
        for source, target in ((guest1, guest2), (guest2, guest1)):
            host = target.address6() if ipv6 else target.address4()
            assert traffic.send(source, host) == "ECONNREFUSED", f"no path to {host}"
    wait_for_rail_traffic(lab, *RAILS)
    duplex.finish()


@for_each(faults.OUTAGES, RAILS)
def test_two_subnets(lab: Lab, fault: Fault, rail: int) -> None:
    with two_subnets(lab):
        expect_failover(lab, fault, rail)


# siw leaves the choice of port to TCP, which needs routing rules for this.
@only_with(driver="rxe")
@for_each([faults.blackhole, faults.carrier_loss, faults.admin_down])
def test_one_subnet(lab: Lab, fault: Fault) -> None:
    with one_subnet(lab):
        expect_failover(lab, fault, 0)


def test_ipv6(lab: Lab) -> None:
    with two_subnets(lab):
        expect_failover(lab, faults.blackhole, 0, ipv6=True)


def test_rail_that_appears_later_is_used(lab: Lab) -> None:
    duplex = Duplex(lab)
    duplex.wait_until_flowing()
    with two_subnets(lab):
        wait_for_rail_traffic(lab, *RAILS)
    duplex.wait_until_flowing()
    duplex.finish()


def test_either_rail_ends_a_total_outage(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    with two_subnets(lab):
        duplex = Duplex(lab)
        wait_for_rail_traffic(lab, *RAILS)
        for rail, other in (RAILS, RAILS[::-1]):
            with faults.carrier_loss(guest1, other):
                with faults.carrier_loss(guest1, rail):
                    traffic.expect_outage(lab)
                duplex.wait_until_flowing()
        duplex.finish()


def lengthen_heartbeat(lab: Lab) -> None:
    """Keep an emulator that is short of CPU time from being detected as a dead rail."""
    set_tunables(lab, heartbeat_ms=200 * lab.config.slowdown)


def wait_for_rail_loss(guest: Guest) -> None:
    """Wait until one of two connections is not up. The peer has a line of its own."""
    guest.wait_until("[ $(rdgram peer | grep -c ' up ') -lt 3 ]")


def test_hold_down_doubles_for_a_flapping_rail(lab: Lab) -> None:
    guest1 = lab.guests[0]
    lengthen_heartbeat(lab)
    with two_subnets(lab):
        duplex = Duplex(lab)
        wait_for_rail_traffic(lab, *RAILS)
        for hold_down_seconds in (1, 2, 4):
            with faults.carrier_loss(guest1, SPARE_RAIL):
                wait_for_rail_loss(guest1)
                duplex.wait_until_flowing()
                restore_time = time.monotonic()
            # Several intervals exclude the initial burst, in which the device retransmits.
            wait_for_rail_traffic(lab, SPARE_RAIL, interval_count=4)
            elapsed = time.monotonic() - restore_time
            assert elapsed >= hold_down_seconds, \
                f"rail reused after {elapsed:.2f} s, expected at least {hold_down_seconds} s"
        duplex.finish()


@only_with(kernel="6.12")
def test_link_loss_does_not_wait_for_a_probe(lab: Lab) -> None:
    """Neither a probe nor a retransmission times out within the test's own timeout."""
    guest1 = lab.guests[0]
    set_tunables(lab, heartbeat_ms=60000, ack_timeout=22)
    with two_subnets(lab):
        Duplex(lab)
        wait_for_rail_traffic(lab, *RAILS)
        with faults.carrier_loss(guest1, SPARE_RAIL):
            wait_for_rail_loss(guest1)
        # This ends the streams, which would wait 17 s for each retransmission.
        lab.reload_module()


def test_busy_rail_is_not_declared_dead(lab: Lab) -> None:
    """The queueing delay of the frames in flight exceeds the probe timeout."""
    if lab.config.slowdown > 1:
        lengthen_heartbeat(lab)
    with two_subnets(lab), faults.apply_netem(lab, "rate 20mbit", 0), \
            faults.apply_netem(lab, "rate 20mbit", SPARE_RAIL):
        duplex = Duplex(lab, size="65536 fixed", buffer="256k")
        wait_for_rail_traffic(lab, *RAILS)
        duplex.wait_until_flowing()
        before = [read_counter(guest, "conn_errors") for guest in lab.guests]
        for _ in range(4):
            duplex.wait_until_flowing()
        assert [read_counter(guest, "conn_errors") for guest in lab.guests] == before
        duplex.finish()


@only_with(driver="rxe")
def test_rail_does_not_cross_into_a_vlan(lab: Lab) -> None:
    guest1 = lab.guests[0]
    untagged = "198.51.100.$LAB_GUEST/24 dev eth1"
    add = f"""modprobe 8021q; ip link add link eth1 name eth9 type vlan id 9
        ip address add 198.18.9.$LAB_GUEST/24 dev eth9; ip link set eth9 up
        ip address delete {untagged}"""
    remove = f"ip link delete eth9; ip address add {untagged}"
    with faults.run_around(lab, add, remove), two_subnets(lab):
        assert traffic.send(guest1, "198.18.9.2") == "ECONNREFUSED"
        traffic.Stream(lab, "-n 500 -s 8000").expect_complete()
        assert read_counter(guest1, "connects") == read_counter(guest1, "live_peers") == 2
