# SPDX-License-Identifier: GPL-2.0
"""A service address moves between guests 2 and 3, which both have a second rail to guest 1."""

from collections.abc import Iterator
from contextlib import contextmanager

from rdlab import Guest, Lab

from . import faults
from .marks import for_each
from .rails import two_subnets
from .service import ServiceAddress, expect_new_owner, serve_address
from .sockets import (FAMILIES, IPV4, IPV6, Family, Socket, open_member, open_receiver,
                      open_watcher, repeat_until, start_drivers)
from .traffic import wait_for_counter

GUESTS = 3


@contextmanager
def serve_on_two_rails(lab: Lab, family: Family) -> Iterator[ServiceAddress]:
    with two_subnets(lab), serve_address(lab, family, lab.guests[1]) as service:
        yield service


def wait_for_second_rail(guest: Guest) -> None:
    wait_for_counter(guest, "live_conns", "-ge 2")
    wait_for_counter(guest, "connects", "-ge 2")


@for_each(FAMILIES)
def test_old_and_new_sockets_reach_the_new_owner(lab: Lab, family: Family) -> None:
    driver1, driver2, driver3 = start_drivers(lab)
    with serve_on_two_rails(lab, family) as service:
        old_receiver, new_receiver = open_receiver(driver2, family), open_receiver(driver3, family)
        sender = Socket(driver1)
        sender.deliver(service.host, 0)
        old_receiver.expect_queued(0)
        wait_for_second_rail(driver1.guest)
        service.move(driver3.guest)
        expect_new_owner(sender, service.host, new_receiver, old_receiver)
        expect_new_owner(Socket(driver1), service.host, new_receiver, old_receiver)


def test_only_transmitted_datagrams_fail(lab: Lab) -> None:
    """At the move, one socket has an unacknowledged datagram, the other only untransmitted ones."""
    driver1, driver2, driver3 = start_drivers(lab)
    with serve_on_two_rails(lab, IPV4) as service:
        old_receiver, new_receiver = open_receiver(driver2, IPV4), open_receiver(driver3, IPV4)
        old_receiver.shrink_receive_buffer()
        blocked, idle = Socket(driver1), Socket(driver1)
        idle.deliver(service.host, 0)
        blocked.deliver(service.host, 1, size=16384)
        blocked.send(service.host, 2, size=65536)
        watcher = open_watcher(driver1, service.host)
        service.remove()
        watcher.expect_events("down")
        blocked.send(service.host, 3)
        idle.send(service.host, 4, count=2)
        service.add(driver3.guest)

        idle.expect_flush("ok")
        blocked.expect_flush("ECONNRESET")
        blocked.deliver(service.host, 6)
        new_receiver.expect_queued(4, 5, 6)
        old_receiver.expect_queued(0, 1)
        watcher.expect_events("restarted", "up")


def test_old_owner_keeps_the_address_but_loses_carrier(lab: Lab) -> None:
    """Until the sender reconnects rail 0, the second rail leads to the old owner."""
    driver1, driver2, driver3 = start_drivers(lab)
    with serve_on_two_rails(lab, IPV4) as service:
        old_receiver, new_receiver = open_receiver(driver2, IPV4), open_receiver(driver3, IPV4)
        sender = Socket(driver1)
        sender.deliver(service.host, 0)
        wait_for_second_rail(driver1.guest)

        def reaches_new_owner(sequence: int) -> bool:
            assert sender.try_deliver(service.host, sequence) in ("ok", "ECONNRESET")
            return bool(new_receiver.drain())

        with faults.carrier_loss(driver2.guest, 0):
            service.add(driver3.guest)
            repeat_until(lab, reaches_new_owner, "the new owner receives no datagram")
            old_receiver.drain()
            expect_new_owner(sender, service.host, new_receiver, old_receiver)
            service.remove(driver2.guest)


def test_member_gets_econnreset_when_its_source_moves(lab: Lab) -> None:
    """A move between remote hosts is handled as a restart. The old owner keeps publishing."""
    driver1, driver2, driver3 = start_drivers(lab)
    with serve_on_two_rails(lab, IPV6) as service:
        member = open_member(driver1, IPV6, service.host)
        wait_for_second_rail(driver1.guest)
        service.move(driver3.guest)
        Socket(driver2).send(IPV6.group, 0)
        member.wait_for_error()
        member.expect_queued("ECONNRESET")
