# SPDX-License-Identifier: GPL-2.0
"""A group member that may have missed datagrams gets an error before it reads past the gap."""

from collections.abc import Callable
from contextlib import nullcontext

from rdlab import Lab

from . import faults
from .marks import for_each
from .sockets import (FAMILIES, IPV4, IPV6, Driver, Family, Socket, open_member, repeat_until,
                      start_drivers)
from .traffic import PORT, set_tunables, wait_for_counter

LONG_SIZE = 16384
# Far more datagrams than the source can transmit while a member's queue is full.
BACKLOG_COUNT = 40
SEQUENCE_AFTER_GAP = 1000


def cancel_by_option(publisher: Socket, family: Family) -> None:
    publisher.call("cancel", family.group, PORT)
    publisher.expect_flush("ECANCELED")


def cancel_by_close(publisher: Socket, family: Family) -> None:
    publisher.call("abort")


def expire_linger(publisher: Socket, family: Family) -> None:
    set_tunables(publisher.driver.guest, linger_ms=50)
    publisher.call("close")
    wait_for_counter(publisher.driver.guest, "linger_discards", "-gt 0")


Discard = Callable[[Socket, Family], None]
DISCARDS: dict[Discard, Family] = {
    cancel_by_option: IPV4, cancel_by_close: IPV6, expire_linger: IPV4}


def expect_one_reset_before_gap(member: Socket) -> None:
    """ECONNRESET may be returned ahead of datagrams that were queued before the gap."""
    results: list[int | str] = []
    while SEQUENCE_AFTER_GAP not in results:
        result = member.receive()
        assert result, f"timed out after {results}"
        results += result
    assert results.count("ECONNRESET") == 1, results
    results.remove("ECONNRESET")
    assert results == [*range(len(results) - 1), SEQUENCE_AFTER_GAP], results
    member.expect_queued()


@for_each(DISCARDS)
def test_discarded_datagrams(lab: Lab, discard: Discard) -> None:
    """One member is on the source's host, and one on another."""
    family, drivers = DISCARDS[discard], start_drivers(lab)
    members = [open_member(driver, family, family.make_address(1)) for driver in drivers]
    for member in members:
        member.shrink_receive_buffer()
    publisher = Socket(drivers[0])
    publisher.send(family.group, 0, BACKLOG_COUNT, LONG_SIZE)
    discard(publisher, family)
    Socket(drivers[0]).send(family.group, SEQUENCE_AFTER_GAP, size=LONG_SIZE)
    for member in members:
        expect_one_reset_before_gap(member)


def expect_reset_then_datagrams(lab: Lab, source: Driver, members: dict[Family, Socket]) -> None:
    """Datagrams sent before the join is renewed reach no member, so send until one arrives."""
    for family, member in members.items():
        member.wait_for_error()
        publisher = Socket(source)
        results: list[int | str] = []

        def publish_and_receive(sequence: int) -> bool:
            publisher.deliver(family.group, sequence)
            results.extend(member.drain())
            return any(isinstance(result, int) for result in results)

        last = repeat_until(lab, publish_and_receive, "the member receives no datagram")
        assert results[0] == "ECONNRESET", results
        assert results[1:] == [*range(int(results[1]), last + 1)][:len(results) - 1], results


@for_each(["connected", "disconnected"])
def test_join_survives_a_reload_of_the_source(lab: Lab, link: str) -> None:
    """With link "disconnected", the member's host gets no notification of the unload."""
    source, driver2 = lab.guests[0], Driver(lab.guests[1])
    members = {family: open_member(driver2, family, family.make_address(1)) for family in FAMILIES}
    with faults.carrier_loss(source, 0) if link == "disconnected" else nullcontext():
        source.unload_module()
        source.load_module()
    expect_reset_then_datagrams(lab, Driver(source), members)


def test_reconnect_reports_no_gap(lab: Lab) -> None:
    driver1, driver2 = start_drivers(lab)
    member, publisher = open_member(driver2, IPV4, IPV4.make_address(1)), Socket(driver1)
    publisher.deliver(IPV4.group, 0)
    publisher.call("abort")
    lab.run(faults.RESET)
    Socket(driver1).deliver(IPV4.group, 1)
    assert member.receive(2) == [0, 1]
    member.expect_queued()


def test_loss_of_a_host_fails_no_send(lab: Lab) -> None:
    """The member on the source's own host misses nothing."""
    driver1, driver2 = start_drivers(lab)
    local_member, _ = (open_member(driver, IPV4, IPV4.make_address(1))
                       for driver in (driver1, driver2))
    publisher = Socket(driver1)
    publisher.set_timeouts(200)
    with faults.carrier_loss(driver2.guest, 0):
        publisher.send(IPV4.group, 0)
        wait_for_counter(driver1.guest, "tx_failed", "-gt 0")
        publisher.send(IPV4.group, 1)
        publisher.expect_flush("EHOSTUNREACH")
        publisher.deliver(IPV4.group, 2)
    assert local_member.receive(3) == [0, 1, 2]
