# SPDX-License-Identifier: GPL-2.0
"""Enforcement of the "allow" setting between hosts. ../allow_test.c tests its syntax."""

from rdlab import Lab

from . import traffic
from .duplex import Duplex
from .marks import for_each
from .module_test import expect_load_to_fail
from .rails import SPARE_RAIL, TRAFFIC_BYTES, read_tx_bytes, two_subnets, wait_for_rail_traffic
from .traffic import SYSFS, read_counter, set_tunables, wait_for_counter


def test_denied_host_gets_eacces_until_allowed(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    set_tunables(guest2, allow="192.0.2.3,2001:db8::/64")
    assert traffic.send(guest1, guest2.address4()) == "EACCES"
    assert read_counter(guest2, "conn_denied") > 0 and read_counter(guest2, "live_peers") == 0
    assert traffic.send(guest1, guest2.address6()) == "ECONNREFUSED"
    set_tunables(guest2, allow=guest1.address4())
    traffic.expect_transfer(lab)


def test_parameter_applies_at_load(lab: Lab) -> None:
    guest1, guest2 = lab.guests
    guest2.unload_module()
    sender = traffic.start(guest1, f"send $LAB_PEER {traffic.PORT}")
    wait_for_counter(guest1, "conn_errors", "-gt 0")
    guest2.load_module("allow=198.51.100.0/24,2001:db8::1")
    assert traffic.wait_for_result(guest1, sender) == "EACCES", sender.output
    assert guest2.run(f"cat {SYSFS}/allow") == "198.51.100.0/24 2001:db8::1/128\n"
    assert read_counter(guest2, "connects") == 0


def test_invalid_parameter_fails_the_load(lab: Lab) -> None:
    guest = lab.guests[0]
    guest.unload_module()
    for parameters in ("allow=192.0.2.0/33", "allow=", "allow=none idle_ms=1",
                       "allow=none family=2"):
        expect_load_to_fail(guest, parameters)


@for_each([0, 1])
def test_write_disconnects_an_active_stream(lab: Lab, index: int) -> None:
    """Datagrams in flight may have arrived (ECONNRESET). Only unsent ones get EACCES."""
    guest1, guest2 = lab.guests
    stream = traffic.Stream(lab, traffic.ENDLESS)
    stream.wait_until_flowing()
    set_tunables(lab.guests[index], allow="none")
    assert traffic.wait_for_result(guest1, stream.sender) in ("EACCES", "ECONNRESET"), \
        stream.sender.output
    assert traffic.send(guest1, guest2.address4()) == "EACCES"
    wait_for_counter(guest2, "live_conns", "= 0")
    assert stream.receiver.status is None, stream.receiver.output


@for_each([0, 1])
def test_every_rail_must_be_allowed(lab: Lab, index: int) -> None:
    guest = lab.guests[index]
    with two_subnets(lab):
        duplex = Duplex(lab)
        wait_for_rail_traffic(lab, 0, SPARE_RAIL)
        set_tunables(guest, allow="192.0.2.0/24")
        duplex.wait_until_flowing()
        before = read_tx_bytes(guest, SPARE_RAIL)
        duplex.wait_until_flowing()
        assert read_tx_bytes(guest, SPARE_RAIL) - before < TRAFFIC_BYTES
        set_tunables(guest, allow="attached")
        wait_for_rail_traffic(lab, SPARE_RAIL)
        duplex.finish()
