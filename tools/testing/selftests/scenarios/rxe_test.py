# SPDX-License-Identifier: GPL-2.0
"""One failed transmission stops soft-RoCE's GSI queue pair. The module must not cause that."""

from rdlab import Guest, Lab

from . import faults, traffic
from .doctor import PEER, apply_fixes, expect_findings
from .inspection import run_expecting_failure
from .marks import only_with
from .networks import (IN_CONTAINER, attach_container, format_add_addresses, wait_for_carrier,
                       wait_for_port_state)

GSI_HAS_FAILED = "rdma resource show qp | grep -q 'GSI state ERR'"


def expect_working_gsi(guest: Guest) -> None:
    run_expecting_failure(guest, GSI_HAS_FAILED)


@only_with(driver="rxe", kernel="6.12")
def test_macvlan_container(lab: Lab) -> None:
    guest1 = lab.guests[0]
    with attach_container(lab, "macvlan"):
        run_expecting_failure(guest1, f"{IN_CONTAINER} rdgram ping -c 1 -W 1 $LAB_PEER")
        expect_working_gsi(guest1)
        expect_findings(guest1, "error:soft-roce-namespace", wrapper=IN_CONTAINER)


@only_with(driver="rxe")
def test_connection_attempt_without_carrier(lab: Lab) -> None:
    """With a static neighbour, the request needs no ARP reply."""
    guest1 = lab.guests[0]
    neighbour = "$LAB_PEER lladdr 02:00:00:00:00:02 dev eth0"
    with faults.carrier_loss(guest1, 0):
        wait_for_port_state(guest1, "DOWN")
        with faults.run_around(guest1, f"ip neighbour replace {neighbour}",
                               f"ip neighbour delete {neighbour}"):
            traffic.expect_outage(lab)
            expect_working_gsi(guest1)
    wait_for_carrier(guest1, "eth0")
    traffic.expect_transfer(lab)


@only_with(driver="rxe", kernel="6.12")
def test_doctor_names_a_failed_gsi(lab: Lab) -> None:
    guest1 = lab.guests[0]
    guest1.run("ip link set eth0 down")
    guest1.wait_until(GSI_HAS_FAILED)
    guest1.run(f"ip link set eth0 up; {format_add_addresses()}")
    wait_for_carrier(guest1, "eth0")
    apply_fixes(guest1, expect_findings(guest1, "error:gsi-error error:route-unusable",
                                        "-W 0.3 $LAB_PEER"))
    expect_findings(guest1, "", PEER)
